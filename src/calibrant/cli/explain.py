"""The options and output of ``calibrant explain``."""

from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.options import (
    DataArgument,
    ModelArgument,
    ModelTargetOption,
    OverwriteOption,
    ResampleOption,
)
from calibrant.cli.progress import open_monitor
from calibrant.cli.read_options import ReadOptions, add_read_options, read_dataset
lazy from calibrant.workflow.explain import REPORT_FILE, explain


@add_read_options
def run_command(
    context: typer.Context,
    read_options: ReadOptions,
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the page and table.")],
    sample: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this sample. Repeatable.")
    ] = None,
    target: ModelTargetOption = None,
    resample: ResampleOption = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Show where spectra depart from a model's calibration."""
    with open_monitor(context) as monitor:
        scans = read_dataset(data, read_options, monitor)
    explain(
        model, scans, sample or None, target=target, resample=resample, out=out, overwrite=overwrite
    )
    typer.echo(f"Report: {out / REPORT_FILE}")
