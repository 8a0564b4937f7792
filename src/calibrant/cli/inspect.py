"""The options and output of ``calibrant inspect``."""

from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.options import (
    ReferencesOption,
)
from calibrant.cli.progress import open_monitor
from calibrant.cli.read_options import ReadOptions, add_read_options
from calibrant.data import to_message
lazy from calibrant.workflow.inspect import inspect


@add_read_options
def run_command(
    context: typer.Context,
    read_options: ReadOptions,
    data: Annotated[
        list[Path],
        typer.Argument(metavar="DATA_OR_MODEL...", help="Spectra, or one .calibrant file."),
    ],
    references: ReferencesOption = None,
) -> None:
    """Say what was understood of some spectra, or what a model holds."""
    with open_monitor(context) as monitor:
        inspection = inspect(data, references=references, monitor=monitor, **read_options)
    typer.echo(to_message(inspection.describe()).format_for_cli())
