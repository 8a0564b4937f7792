"""The options and output of ``calibrant export``."""

from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.options import (
    ModelArgument,
    OverwriteOption,
)
from calibrant.cli.progress import open_monitor
lazy from calibrant.workflow.export import export


def run_command(
    context: typer.Context,
    model: ModelArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table to write.")],
    target: Annotated[
        str | None, typer.Option(metavar="NAME", help="Needed if the model has several.")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a linear model as plain coefficients, with its pretreatment spelled out."""
    with open_monitor(context) as monitor:
        export(model, target, out=out, overwrite=overwrite, monitor=monitor)
    typer.echo(f"Equation: {out}")
