"""The options and output of ``calibrant compare``."""

from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.options import (
    OverwriteOption,
)
lazy from calibrant.io.paths import expand_wildcards
lazy from calibrant.workflow.compare import REPORT_FILE, compare


def run_command(
    results: Annotated[
        list[Path],
        typer.Argument(metavar="RESULT_DIR...", help="Folders that fit or update wrote."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the page and table.")],
    overwrite: OverwriteOption = False,
) -> None:
    """Set runs side by side, and test each against the first on the samples that they share."""
    directories = [path for result in results for path in expand_wildcards(result) or [result]]
    typer.echo(compare(directories, out=out, overwrite=overwrite).describe())
    typer.echo(f"\nReport: {out / REPORT_FILE}")
