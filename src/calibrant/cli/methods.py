"""The options and output of ``calibrant methods``."""

from typing import Annotated

import typer

lazy from calibrant.workflow.methods import methods


def run_command(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Explain this method, preset or recipe.")
    ] = None,
) -> None:
    """List the methods, presets and recipes that a study can use."""
    typer.echo(methods(name))
