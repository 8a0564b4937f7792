"""The options and output of ``calibrant drift``."""

from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.options import (
    DateOrderOption,
    ModelArgument,
    ModelTargetOption,
    OverwriteOption,
    ResampleOption,
)
from calibrant.cli.progress import open_monitor
from calibrant.cli.read_options import ReadOptions, add_read_options
lazy from calibrant.workflow.drift import REPORT_FILE, drift


@add_read_options
def run_command(
    context: typer.Context,
    read_options: ReadOptions,
    model: ModelArgument,
    data: Annotated[
        list[Path], typer.Argument(metavar="DATA...", help="Spectra, or the results of watch.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the page and table.")],
    target: ModelTargetOption = None,
    date: Annotated[str | None, typer.Option(metavar="COLUMN", help="Orders the chart.")] = None,
    date_order: DateOrderOption = None,
    resample: ResampleOption = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Chart how far spectra lie from a calibration over time. Exits with status 1 on drift."""
    with open_monitor(context) as monitor:
        result = drift(
            model,
            data,
            target=target,
            date=date,
            date_order=date_order,
            resample=resample,
            out=out,
            overwrite=overwrite,
            monitor=monitor,
            **read_options,
        )
    typer.echo(f"{result.headline}.\nReport: {out / REPORT_FILE}")
    raise typer.Exit(int(result.drifting))
