"""Merged cells of a worksheet, whose value is stored only in the top left cell."""

import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, Any
from xml.etree.ElementTree import iterparse

from python_calamine import CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

type CellIndex = tuple[int, int]  # zero-based row and column
type CellRange = tuple[CellIndex, CellIndex]  # top left and bottom right, inclusive
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def load_worksheet(
    workbook: CalamineWorkbook, name: str, file: IO[bytes]
) -> tuple[CalamineSheet, list[CellRange]]:
    """Return the sheet ``name`` and its merged ranges. ``workbook`` was opened from ``file``."""
    try:
        worksheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # calamine does not report them for OpenDocument.
        with zipfile.ZipFile(file) as archive, archive.open("content.xml") as content:
            ranges = list(_parse_ods_ranges(content, name))
        return workbook.get_sheet_by_name(name, load_merged_cells=False), ranges
    return worksheet, worksheet.merged_cell_ranges


def fill_merged_cells(
    rows: list[list[Any]], origin: CellIndex, ranges: Iterable[CellRange]
) -> None:
    """Copy each range's value into its other cells. ``origin`` is the index of ``rows[0][0]``.

    Empty rows stay empty. A range with no value to its left is a title, and is only filled down.
    """
    is_filled = [any(value != "" for value in row) for row in rows]
    for corners in sorted(ranges):
        (top, left), (bottom, right) = ((y - origin[0], x - origin[1]) for y, x in corners)
        if not (0 <= top < len(rows) and 0 <= left < len(rows[top])):
            continue
        has_label = any(value != "" for value in rows[top][:left])
        stop = min(right + 1, len(rows[top])) if has_label else left + 1
        for index in range(top, min(bottom + 1, len(rows))):
            if is_filled[index]:
                rows[index][left:stop] = [rows[top][left]] * (stop - left)


def _parse_ods_ranges(content: IO[bytes], sheet_name: str) -> Iterator[CellRange]:
    row_index = 0
    ranges: list[CellRange] = []
    for _, element in iterparse(content):
        if element.tag == f"{_TABLE}table-row":
            column_index = 0
            for cell in element:
                bottom = row_index + int(cell.get(f"{_TABLE}number-rows-spanned", 1)) - 1
                right = column_index + int(cell.get(f"{_TABLE}number-columns-spanned", 1)) - 1
                if (bottom, right) != (row_index, column_index):
                    ranges.append(((row_index, column_index), (bottom, right)))
                column_index += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            row_index += int(element.get(f"{_TABLE}number-rows-repeated", 1))
            element.clear()
        elif element.tag == f"{_TABLE}table":
            if element.get(f"{_TABLE}name") == sheet_name:
                yield from ranges
                return
            row_index, ranges = 0, []
