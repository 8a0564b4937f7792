"""The options and output of ``calibrant update``."""

from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.fit import print_fit_result
from calibrant.cli.options import (
    DataArgument,
    JobsOption,
    OverwriteOption,
    ReferencesOption,
    ResampleOption,
    SchedulerOption,
)
from calibrant.cli.progress import open_monitor
from calibrant.cli.read_options import ReadOptions, add_read_options
lazy from calibrant.workflow.update.command import update


@add_read_options
def run_command(
    context: typer.Context,
    read_options: ReadOptions,
    result: Annotated[
        Path, typer.Argument(metavar="RESULT_DIR", help="The folder that fit or update wrote.")
    ],
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the new results.")],
    references: ReferencesOption = None,
    resample: ResampleOption = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Add samples or corrections to an earlier result, and compare the new model with the old."""
    with open_monitor(context) as monitor:
        updated = update(
            result,
            data,
            references=references,
            resample=resample,
            jobs=jobs,
            scheduler=scheduler,
            out=out,
            overwrite=overwrite,
            monitor=monitor,
            **read_options,
        )
    print_fit_result(updated, out)
