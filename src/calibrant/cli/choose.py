"""The options and output of ``calibrant choose``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.options import (
    DataArgument,
    ModelTargetOption,
    OutputTableOption,
    OverwriteOption,
    RangeOption,
    ResampleOption,
)
from calibrant.cli.progress import open_monitor
from calibrant.cli.read_options import ReadOptions, add_read_options
lazy from calibrant.io import write_csv
lazy from calibrant.workflow.choose import choose


@add_read_options
def run_command(
    context: typer.Context,
    read_options: ReadOptions,
    data: DataArgument,
    count: Annotated[int, typer.Option(metavar="N", help="How many samples to choose.")],
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="Fill the gaps of this model.")
    ] = None,
    target: ModelTargetOption = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="variance, kennard-stone or random.")
    ] = "variance",
    seed: Annotated[int, typer.Option(metavar="N", help="For another random draw.")] = 0,
    ranges: RangeOption = None,
    resample: ResampleOption = False,
    out: OutputTableOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Choose the samples that are most worth sending to the lab."""
    with open_monitor(context) as monitor:
        selection = choose(
            data,
            count,
            model=model,
            target=target,
            method=method,
            seed=seed,
            ranges=ranges,
            resample=resample,
            out=out,
            overwrite=overwrite,
            monitor=monitor,
            **read_options,
        )
    if out is None:
        write_csv(selection.table, sys.stdout)
