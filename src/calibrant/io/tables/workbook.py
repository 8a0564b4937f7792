"""Reader for the sheets of Excel and OpenDocument workbooks."""

import re
import string
import zipfile
from collections.abc import Iterator
from functools import reduce
from io import SEEK_END
from typing import IO

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from calibrant.data import CalibrantError
from calibrant.io.errors import NoSpectraError, translate_library_errors
from calibrant.io.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, check_limit
from calibrant.io.options import resolve_name_or_number
from calibrant.io.tables.grid import Grid, format_cell
from calibrant.io.tables.merged_cells import fill_merged_cells, load_worksheet
from calibrant.io.tables.numbers import CELL_SEPARATOR

_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,9}\d{1,12})"[^<>]*(?<!/)>')
_SAVE_AS_CSV_HINT = "Delete stray cells far from the table, or save the sheet as CSV."


def iter_sheet_grids(
    file: IO[bytes], sheet: str | None, option: str, decimal: str | None
) -> Iterator[Grid]:
    """Yield the grid of ``sheet``, or of each visible, non-empty sheet if it is None.

    ``option`` is the name of the option that set ``sheet``, for error messages.
    """
    with translate_library_errors("workbook"):
        file.seek(0)
        if file.read(2) == b"PK":
            _check_size(file)
        file.seek(0)
        try:
            book = CalamineWorkbook.from_filelike(file)
        except PasswordError:
            raise CalibrantError(
                "it is protected by a password. Save a copy without one.", code="password_protected"
            ) from None
    sheets = [
        metadata for metadata in book.sheets_metadata if metadata.typ == SheetTypeEnum.WorkSheet
    ]
    names = [
        metadata.name
        for metadata in sheets
        if sheet or metadata.visible == SheetVisibleEnum.Visible
    ]
    has_rows = False
    for name in [names[resolve_name_or_number(sheet, names, option)]] if sheet else names:
        with translate_library_errors("workbook"):
            worksheet, merged_ranges = load_worksheet(book, name, file)
            values, origin = worksheet.to_python(), worksheet.start or (0, 0)
            fill_merged_cells(values, origin, merged_ranges)
            lines = (CELL_SEPARATOR.join(map(format_cell, row)) for row in values)
            rows = [row for row in enumerate(lines, origin[0] + 1) if row[1].strip()]
        if rows:
            has_rows = True
            yield Grid(iter([rows]), decimal, sheet=name)
    if not has_rows:
        subject = t"sheet {sheet!r}" if sheet else t"it"
        raise NoSpectraError(t"{subject} is empty. Give one that holds data.", code="empty_file")


def _check_size(file: IO[bytes]) -> None:
    """Raise if a sheet is too large: calamine allocates all its cells, and aborts on failure."""
    with zipfile.ZipFile(file) as archive:
        if not {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
            raise NoSpectraError(
                "this is a zip archive, not a workbook. Unpack it first.",
                code="unsupported_file_type",
            )
        unpacked = sum(member.file_size for member in archive.infolist())
        limit = min(MAX_WORKBOOK_BYTES, 20_000_000 + 100 * file.seek(0, SEEK_END))
        check_limit(unpacked, limit, "bytes when unpacked", _SAVE_AS_CSV_HINT)
        for name in archive.namelist():
            if "worksheets/" not in name or not name.endswith(".xml"):
                continue
            row_count = column_count = 0
            with archive.open(name) as sheet:
                overlap = b""
                while text := sheet.read(1 << 22):
                    if filled := b" ".join(_FILLED_CELL.findall(overlap + text)):
                        letters = set(filled.translate(None, string.digits.encode()).split())
                        digits = set(
                            filled.translate(None, string.ascii_uppercase.encode()).split()
                        )
                        row_count = max(row_count, *map(int, digits))
                        column_count = max(column_count, *map(_parse_column_letters, letters))
                    overlap = text[-200:]
                    check_limit(
                        row_count * column_count,
                        MAX_SHEET_CELLS,
                        "cells in a sheet",
                        _SAVE_AS_CSV_HINT,
                    )


def _parse_column_letters(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - 64, letters, 0)
