"""The options and output of ``calibrant explore``."""

from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.app import format_message
from calibrant.cli.options import (
    DataArgument,
    OverwriteOption,
    RangeOption,
    ReferencesOption,
)
from calibrant.cli.progress import open_monitor
from calibrant.cli.read_options import ReadOptions, add_read_options
lazy from calibrant.report.pages.exploration import describe_findings
lazy from calibrant.workflow.explore import REPORT_FILE, explore


@add_read_options
def run_command(
    context: typer.Context,
    read_options: ReadOptions,
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the page and tables.")],
    references: ReferencesOption = None,
    ranges: RangeOption = None,
    pretreat: Annotated[
        list[str] | None,
        typer.Option(metavar="STEP", help='Such as SNV or "1st derivative". Repeat for more.'),
    ] = None,
    components: Annotated[
        int | None, typer.Option(metavar="N", help="The number of principal components.")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Look at spectra before fitting: PCA, duplicates, odd scans and poor ranges."""
    with open_monitor(context) as monitor:
        result = explore(
            data,
            references=references,
            ranges=ranges,
            pretreat=pretreat or (),
            components=components,
            out=out,
            overwrite=overwrite,
            monitor=monitor,
            **read_options,
        )
    typer.echo(f"{result.headline}.")
    for message in describe_findings(result):
        typer.echo(format_message(message))
    typer.echo(f"Report: {out / REPORT_FILE}")
