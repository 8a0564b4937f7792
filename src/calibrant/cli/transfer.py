"""The options and output of ``calibrant transfer``."""

from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.options import (
    ModelArgument,
    OverwriteOption,
    ReferencesOption,
)
from calibrant.cli.progress import open_monitor
from calibrant.cli.read_options import ReadOptions, add_read_options, read_dataset
lazy from calibrant.model import load
lazy from calibrant.workflow.transfer import transfer


@add_read_options
def run_command(
    context: typer.Context,
    read_options: ReadOptions,
    model: ModelArgument,
    secondary: Annotated[
        list[Path], typer.Option(metavar="DATA", help="Standards on the new instrument.")
    ],
    out: Annotated[Path, typer.Option(metavar="NEW_MODEL", help="The model file to write.")],
    primary: Annotated[
        list[Path] | None,
        typer.Option(metavar="DATA", help="The same samples on the model's own instrument."),
    ] = None,
    references: ReferencesOption = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="pds, sst or slope-bias; auto tries them all.")
    ] = "auto",
    overwrite: OverwriteOption = False,
) -> None:
    """Move a model to a second instrument, from a few samples measured on it."""
    with open_monitor(context) as monitor:
        transferred = transfer(
            load(model),
            read_dataset(secondary, read_options, monitor, references),
            primary=read_dataset(primary, read_options, monitor) if primary else None,
            method=method,
            out=out,
            overwrite=overwrite,
            monitor=monitor,
        )
    typer.echo(f"Transferred {transferred.provenance['transfers'][-1]['summary']}.")
    typer.echo(f"Model: {out}")
