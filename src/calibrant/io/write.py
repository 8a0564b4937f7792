"""Atomic file output, the overwrite check, and CSV that is safe to open in a spreadsheet."""

import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd

from calibrant.data import CalibrantError, format_list
from calibrant.data.messages import Option
from calibrant.io.csv_escaping import escape_formula
from calibrant.io.paths import expand_home

logger = logging.getLogger(__name__)

type FilePath = str | os.PathLike[str]


@contextmanager
def attach_path_to_os_errors(path: FilePath) -> Iterator[None]:
    """Set ``path`` as the ``filename`` of an OSError that has none, such as a full disk's."""
    try:
        yield
    except OSError as error:
        if error.filename is None:
            error.strerror, error.filename = error.strerror or str(error), os.fspath(path)
        raise


@contextmanager
def write_atomically(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path, which replaces ``path`` only if the block succeeds."""
    path = expand_home(path)
    if path.is_dir():
        raise CalibrantError(
            t"{path} is a folder. Give the name of a file to write.", code="output_is_directory"
        )
    if path.exists() and not path.is_file():
        with attach_path_to_os_errors(path):
            yield path  # a pipe or a device such as /dev/null must not be replaced
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        with attach_path_to_os_errors(path):
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
        temporary.replace(path)
        logger.info("Wrote %s", path)
    except OSError as error:
        if error.filename == str(temporary):
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def require_safe_output_paths(
    outputs: Iterable[FilePath | None], overwrite: bool, inputs: Iterable[FilePath | None] = ()
) -> None:
    """Raise if an output is one of ``inputs``, or exists and ``overwrite`` is False.

    ``inputs`` are files, so expand directories first. Call this before the computation starts.
    """
    existing = _list_existing_files(outputs)
    if not existing:
        return
    sources = _list_existing_files(inputs)
    for path in existing:
        if any(map(path.samefile, sources)):
            raise CalibrantError(
                t"{path} is an input, and would be lost. Give {Option('out')} another name.",
                code="output_is_input",
                source=str(path),
                option="out",
            )
    if not overwrite:
        paths, verb = format_list(existing, 3), "exist" if len(existing) > 1 else "exists"
        raise CalibrantError(
            t"{paths} already {verb}. Give {Option('out')} another name, or add "
            t"{Option('overwrite', True)}.",
            code="output_exists",
            source=str(existing[0]),
            option="overwrite",
        )


def _list_existing_files(paths: Iterable[FilePath | None]) -> list[Path]:
    return [path for path in map(expand_home, filter(None, paths)) if os.path.isfile(path)]


def write_text(text: str, path: FilePath) -> None:
    """Write ``text`` to ``path`` atomically, in UTF-8."""
    with write_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_csv(
    tables: pd.DataFrame | Iterable[pd.DataFrame],
    destination: FilePath | IO[str],
    header: bool = True,
    overwrite: bool = False,
) -> None:
    """Write a table, or a stream of tables under one header, as CSV.

    Text that a spreadsheet would evaluate as a formula is escaped with an apostrophe, which
    ``read`` removes. A file is written atomically, with a UTF-8 byte order mark for Excel.

    Parameters
    ----------
    tables : DataFrame or iterable of DataFrame
        The rows to write. The index is omitted.
    destination : path or text stream
        The file to create, or an open stream.
    header : bool, default=True
        Whether to write the column names.
    overwrite : bool, default=False
        Whether to replace an existing file.

    Examples
    --------
    >>> import sys
    >>> import pandas as pd
    >>> write_csv(pd.DataFrame({"sample": ["A1", "=A2"], "fat": [22.5, 8.1]}), sys.stdout)
    sample,fat
    A1,22.5
    '=A2,8.1
    """
    if isinstance(destination, str | os.PathLike):
        require_safe_output_paths([destination], overwrite)
        with (
            write_atomically(destination) as path,
            path.open("w", encoding="utf-8-sig", newline="") as file,
        ):
            write_csv(tables, file, header)
        return
    for number, frame in enumerate([tables] if isinstance(tables, pd.DataFrame) else tables):
        escaped = frame.copy(deep=False)
        for position, dtype in enumerate(frame.dtypes):
            if not pd.api.types.is_numeric_dtype(dtype):
                escaped.isetitem(position, frame.iloc[:, position].map(_escape_cell))
        escaped.columns = [escape_formula(str(name)) for name in frame.columns]
        escaped.to_csv(destination, index=False, header=header and not number, lineterminator="\n")


def to_strict_json(value: Any) -> str:
    """Return ``value`` as standard JSON, with NaN and infinity as null."""
    normalized = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
    return json.dumps(normalized, indent=2) + "\n"


def _escape_cell(cell: object) -> object:
    # The csv module quotes only its own line terminator, so a bare return would end the row.
    return (
        escape_formula(cell.replace("\r\n", "\n").replace("\r", "\n"))
        if isinstance(cell, str)
        else cell
    )
