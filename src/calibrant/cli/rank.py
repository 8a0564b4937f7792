"""The options and output of ``calibrant rank``."""

from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.options import (
    OverwriteOption,
)
from calibrant.cli.read_options import ReadOptions, add_read_options
lazy from calibrant.cli.app import print_note
lazy from calibrant.workflow.rank import rank


@add_read_options
def run_command(
    read_options: ReadOptions,
    table: Annotated[
        Path, typer.Argument(metavar="TABLE", help="Samples in rows, methods in columns.")
    ],
    reference: Annotated[
        str,
        typer.Option(metavar="COLUMN", help="A column, or each row's mean, median, min or max."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the page and tables.")],
    folds: Annotated[
        int | None,
        typer.Option(metavar="N", help="Folds for the boxes: 7, or one per row below 14 rows."),
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Rank the columns of any table by their sum of ranking differences."""
    result = rank(table, reference, folds=folds, out=out, overwrite=overwrite, **read_options)
    for message in result.notes:
        print_note(message)
    displayed = result.table[["column", "srd_percent", "p_random"]]
    typer.echo(displayed.to_string(index=False, float_format="{:.4g}".format))
    typer.echo(f"Report: {out / 'ranking.html'}", err=True)
