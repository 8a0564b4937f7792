"""The options and output of ``calibrant convert``."""

from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.options import (
    DataArgument,
    OverwriteOption,
    ReferencesOption,
)
from calibrant.cli.progress import open_monitor
from calibrant.cli.read_options import ReadOptions, add_read_options, read_dataset
lazy from calibrant.workflow.convert import convert


@add_read_options
def run_command(
    context: typer.Context,
    read_options: ReadOptions,
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table to write.")],
    references: ReferencesOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write any spectra, with their references, as one tidy CSV table."""
    with open_monitor(context) as monitor:
        dataset = read_dataset(data, read_options, monitor, references)
    dataset = convert(dataset, out, overwrite=overwrite)
    typer.echo(f"Wrote {out}. Spectra: {len(dataset)}, of {dataset.axis}.", err=True)
