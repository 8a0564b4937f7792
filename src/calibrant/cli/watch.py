"""The options and output of ``calibrant watch``."""

import sys
from pathlib import Path
from typing import Annotated

import typer
lazy import pandas as pd

from calibrant.cli.options import (
    AddOption,
    ClaimedOption,
    DecimalsOption,
    KeepOption,
    ModelArgument,
    ResampleOption,
    SpecOption,
    WideOption,
)
from calibrant.cli.progress import open_monitor
from calibrant.cli.read_options import ReadOptions, add_read_options
lazy from calibrant.workflow.watch.command import watch


@add_read_options
def run_command(
    context: typer.Context,
    read_options: ReadOptions,
    model: ModelArgument,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where scans are saved.")],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The results are appended here.")],
    spec: SpecOption = None,
    claimed: ClaimedOption = None,
    add: AddOption = None,
    keep: KeepOption = None,
    decimals: DecimalsOption = None,
    wide: WideOption = False,
    resample: ResampleOption = False,
    wait: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long a file must rest before it is read.")
    ] = 0.5,
    patience: Annotated[
        float, typer.Option(metavar="SECONDS", help="How much longer, if it looks unfinished.")
    ] = 30,
    once: Annotated[
        bool, typer.Option("--once", help="Stop when the files now there are done.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Discard the results, and predict all files again.")
    ] = False,
) -> None:
    """Predict each scan that arrives in a folder, once. Stop with Ctrl-C."""

    with open_monitor(context) as monitor:
        watch(
            model,
            folder,
            out=out,
            spec=spec,
            claimed=claimed,
            add=add or "all",
            keep=keep,
            decimals=decimals,
            wide=wide,
            resample=resample,
            wait=wait,
            patience=patience,
            once=once,
            overwrite=overwrite,
            # Rows go only to a terminal: an unread pipe would fill up and block the job.
            on_results=_print_rows if sys.stdout.isatty() else None,
            monitor=monitor,
            **read_options,
        )


def _print_rows(table: pd.DataFrame) -> None:
    for row in table.to_dict("records"):
        if "unit" in row:
            row["predicted"] = f"{_format_cell('', row['predicted'])} {row.pop('unit')}".strip()
        typer.echo("  ".join(filter(None, (_format_cell(*cell) for cell in row.items()))))
    sys.stdout.flush()


def _format_cell(column: str, cell: object) -> str:
    """Return the text of ``cell``, or empty text for a column that the terminal omits."""
    if column.endswith(("lower", "upper", "_ratio")) or column in ("model", "file", "time"):
        return ""
    return f"{cell:.6g}".replace("nan", "") if isinstance(cell, float) else str(cell or "")
