"""The options of ``calibrant.read``, which every command that reads spectra accepts."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

lazy from calibrant.data import Dataset, Monitor
lazy from calibrant.io import read
lazy from calibrant.workflow.monitoring import send_notes

ReadOptions = dict[str, Any]

# The metavar and help text of each option. An option without a metavar is a switch.
_READ_OPTIONS = {
    "id": ("COLUMN", "The column that holds the sample IDs, or none."),
    "name_pattern": ("PATTERN", 'Take columns and IDs from names, as in "{sample}_{scan}".'),
    "unit": ("UNIT", "The unit of an axis that states none: nm, um or cm-1."),
    "quantity": ("NAME", "absorbance, transmittance, reflectance, kubelka-munk or intensity."),
    "sheet": ("NAME", "The sheet of a workbook that holds the spectra."),
    "reference_sheet": ("NAME", "The sheet of a workbook that holds the reference values."),
    "matrix": ("NAME", "The variable of a MATLAB file that holds the spectra."),
    "block": ("NAME", "The spectrum, signal or block to read of several, by name or number."),
    "orientation": ("rows|columns", "Whether each spectrum of a table is a row or a column."),
    "decimal": ("point|comma", "The decimal mark, where a table leaves it open."),
    "encoding": ("NAME", "The encoding of text files that are not Unicode or Western European."),
    "align": (None, "Interpolate differing axes onto their shared range, and merge repeats."),
    "by_row": (None, "Join the references by the order of their rows, not by ID."),
    "axis": ("FILE", "A file with the positions, for spectra that have none."),
    "channels": ("FIRST:LAST", "The columns that are the spectrum, counted from 1."),
}


def add_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give ``command`` the read options, and pass those that are set as its ``read_options``."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [
        parameter for name, parameter in signature.parameters.items() if name != "read_options"
    ]
    for name, (metavar, help_text) in _READ_OPTIONS.items():
        option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=help_text)
        parameters.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None if metavar else False,
                annotation=Annotated[str | None, option] if metavar else Annotated[bool, option],
            )
        )

    @functools.wraps(command)
    def run_with_read_options(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in _READ_OPTIONS}
        command(**arguments, read_options={name: value for name, value in values.items() if value})

    run_with_read_options.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run_with_read_options.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return run_with_read_options


def read_dataset(
    paths: Iterable[Path],
    read_options: ReadOptions,
    monitor: Monitor,
    references: Path | None = None,
) -> Dataset:
    """Read ``paths``, and send the progress and the reader's notes to ``monitor``."""
    dataset = read(*paths, references=references, monitor=monitor, **read_options)
    return send_notes(dataset, monitor)
