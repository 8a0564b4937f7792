"""The options and output of ``calibrant demo``."""

from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.fit import print_fit_result
from calibrant.cli.options import (
    OverwriteOption,
)
from calibrant.cli.progress import open_monitor
lazy from calibrant.study.execute.workers import preload_workers
lazy from calibrant.workflow.demo import demo


def run_command(
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")] = Path(
        "calibrant-demo"
    ),
    overwrite: OverwriteOption = False,
) -> None:
    """Calibrate fat in meat from Tecator's spectra, to see what a result looks like."""
    with preload_workers(None), open_monitor(context) as monitor:
        result = demo(out=out, overwrite=overwrite, monitor=monitor)
    print_fit_result(result, out)
