"""``Grid``, the common form of the rows of a text file or a worksheet.

A row is one string with ``CELL_SEPARATOR`` between its cells, so that a wide table is never split
into millions of small strings.
"""

import datetime
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, pairwise
from operator import itemgetter

import numpy as np
import pandas as pd

from calibrant.data import CalibrantError, Floats
from calibrant.data.messages import Message
from calibrant.io.csv_escaping import unescape_formula
from calibrant.io.errors import make_empty_file_error
from calibrant.io.header_patterns import has_id_term
from calibrant.io.tables.numbers import CELL_SEPARATOR, NumberParser

type Row = tuple[int, str]  # The line number and the joined cells.
_HEAD_ROWS = 300
_MIN_POINTS = 8
_FLOAT_TYPES = (float, np.floating)


class Grid:
    """The non-empty rows of a table, in batches. Layout detection uses the first rows, ``head``."""

    def __init__(
        self,
        batches: Iterator[list[Row]],
        decimal: str | None,
        separator: str | None = None,
        sheet: str | None = None,
    ) -> None:
        first = next(filter(None, batches), None)
        if first is None:
            raise make_empty_file_error()
        indented = first if first[0][1].startswith(CELL_SEPARATOR) else first[:1]
        self._margin = CELL_SEPARATOR * min(
            len(text) - len(text.lstrip(CELL_SEPARATOR)) for _, text in indented
        )
        self._batches = map(self._strip_margin, batches)
        self._first_batch = self._strip_margin(first)
        self.head = self._first_batch[:_HEAD_ROWS]
        self.separator = separator
        self.sheet = sheet
        self.number_parser = NumberParser(
            map(itemgetter(1), self._first_batch), decimal, separator == ","
        )
        self.messages: list[Message] = []
        self.has_quoted_row_names = False

    def _strip_margin(self, rows: list[Row]) -> list[Row]:
        if not self._margin:
            return rows
        return [(line, text.removeprefix(self._margin)) for line, text in rows]

    @cached_property
    def table_width(self) -> int:
        """The column count of the table body, ignoring narrow titles and one overlong row."""
        widths = sorted([text.rstrip().count(CELL_SEPARATOR) + 1 for _, text in self.head])
        return widths[-2] if len(widths) > 3 else widths[-1]

    @property
    def cell_count(self) -> int:
        """The approximate number of cells in the first batch, which for a sheet is all rows."""
        return len(self._first_batch) * self.table_width

    def parse_head_values(self, start: int, count: int, indices: list[int]) -> Floats:
        """Parse the columns ``indices`` of ``count`` rows of ``head``, from row ``start``."""
        padding = CELL_SEPARATOR * (last := max(indices))
        rows = [
            (text + padding).split(CELL_SEPARATOR, last + 1)
            for _, text in self.head[start:][:count]
        ]
        return self.number_parser.parse_matrix(
            [CELL_SEPARATOR.join(row[index] for index in indices) for row in rows], len(indices)
        )

    def get_headings(self, index: int) -> list[str]:
        """Return row ``index`` of ``head`` as headings, aligned with the rows below it."""
        return self.align_headings(self.head[index][1], self.head[index + 1 : index + 21])

    def align_headings(self, text: str, rows: list[Row], checked_count: int = 50) -> list[str]:
        """Split ``text`` into headings, and shift them to align with the columns of ``rows``."""
        headings = split_cells(text)
        if self.has_row_names(text, rows, checked_count):
            return ["", *headings]
        filled = list(filter(None, headings))
        if rows and get_row_width(text) > len(filled) == rows[0][1].count(CELL_SEPARATOR) + 1:
            return filled  # Renishaw doubles the tabs between headings.
        return headings

    def has_row_names(self, headings: str, rows: list[Row], checked_count: int) -> bool:
        """Return whether the first column has no heading cell, as in tables written by R.

        In comma-separated text, the extra cell could instead come from a decimal comma in one of
        the
        first ``checked_count`` columns.
        """
        count = get_row_width(headings)
        rows = [row for row in rows if CELL_SEPARATOR in row[1]]
        has_extra_cell = all(
            text.count(CELL_SEPARATOR) == headings.count(CELL_SEPARATOR) + 1 for _, text in rows
        )
        is_extra_cell_filled = [get_row_width(text) == count + 1 for _, text in rows]
        if not rows or not has_extra_cell:
            return False
        if self.has_quoted_row_names:
            return True
        if not any(is_extra_cell_filled):
            return self._is_spectrum_shifted_right(split_cells(headings), rows)
        starts = [text.split(CELL_SEPARATOR, checked_count)[:checked_count] for _, text in rows]
        if [row[0].strip() for row in starts] == [
            str(number) for number in range(1, len(rows) + 1)
        ] and rows[1:]:
            return True
        is_integer_column = [
            all(cell.strip(" -").isdecimal() for cell in column)
            for column in zip(*starts, strict=False)
        ]
        return count > 1 and not (
            self.separator == "," and any(map(all, pairwise(is_integer_column)))
        )

    def _is_spectrum_shifted_right(self, headings: list[str], rows: list[Row]) -> bool:
        """Return whether the spectral values start one column to the right of their headings.

        This distinguishes row names with an empty last column from rows that end in a separator.
        """
        indices = [index for index, text in enumerate(headings) if any(map(str.isdecimal, text))]
        if len(indices) < _MIN_POINTS or indices[-1] + 1 == len(headings):
            return False
        if not headings[0] or has_id_term(headings[0]):
            return False
        last = indices[-1]
        first = next(
            index for count, index in enumerate(indices) if last - index == len(indices) - count - 1
        )
        spans = [
            CELL_SEPARATOR.join(text.split(CELL_SEPARATOR)[first : last + 2]) for _, text in rows
        ]
        steps = np.abs(np.diff(self.number_parser.parse_matrix(spans, last + 2 - first))).mean(
            axis=0
        )
        if len(steps) < _MIN_POINTS:
            return False
        largest = steps[1:-1].max()
        return bool(steps[-1] <= 2 * largest and not steps[0] <= 10 * largest)

    def iter_batches(self, start: int = 0) -> Iterator[list[Row]]:
        """Iterate over the batches, from row ``start`` of ``head``. Only one pass is possible."""
        return chain([self._first_batch[start:]], self._batches)

    def read_rows(self) -> list[Row]:
        return list(chain.from_iterable(self.iter_batches()))

    def format_location(self, line: int) -> str:
        """Return the location of ``line`` for a message, with the sheet's name if any."""
        return f"row {line} of sheet '{self.sheet}'" if self.sheet else f"line {line}"

    def make_row_width_error(self, line: int, actual: int, expected: int) -> CalibrantError:
        """Return the error for a row of ``actual`` cells, with a hint at the likely cause."""
        if actual < expected:
            hint = "Complete the row; the file may be cut short."
        elif self.separator == ",":
            hint = "If numbers have decimal commas, save the table with semicolons or tabs."
        else:
            hint = "Give every column a heading, or remove the extra cells."
        location = self.format_location(line)
        return CalibrantError(
            t"{location} has {actual} cells where {expected} are expected. {hint}",
            code="row_width_mismatch",
        )

    def make_axis_interruption_error(self, line: int, cell: str) -> CalibrantError:
        """Return the error for a ``cell`` that is not a position, in the middle of an axis."""
        location = self.format_location(line)
        return CalibrantError(
            t"{location} interrupts the axis with '{cell[:30]}'. Correct it, or remove the row.",
            code="axis_interrupted",
        )


def get_row_width(text: str) -> int:
    """Return the number of cells up to the last non-empty one."""
    return text.rstrip().count(CELL_SEPARATOR) + 1  # The separator is whitespace to rstrip.


def split_cells(text: str, count: int = 0) -> list[str]:
    """Split a row into normalized cells, padded with empty ones to at least ``count``."""
    is_clean = text.isascii() and "'" not in text
    row = list(map(str.strip if is_clean else normalize_cell, text.split(CELL_SEPARATOR)))
    return row + [""] * (count - len(row))


def get_cell(text: str, index: int) -> str:
    """Return the normalized cell at ``index``, or an empty string if the row is shorter."""
    row = text.split(CELL_SEPARATOR, index + 1)
    return normalize_cell(row[index]) if index < len(row) else ""


def normalize_cell(cell: str) -> str:
    """Strip ``cell``, undo formula escaping, and apply Unicode normalization NFC."""
    cell = unescape_formula(cell.strip())
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell)


def is_comment(text: str) -> bool:
    """Return whether the row is a comment. ``#12`` followed by more cells is a sample."""
    return text.startswith(("# ", "```", "//")) or (
        text.startswith("#") and get_row_width(text) == 1
    )


def format_cell(value: object) -> str:
    """Format a typed cell of a workbook or frame as it would appear in a CSV file."""
    if isinstance(value, _FLOAT_TYPES):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value).replace(CELL_SEPARATOR, " ")


def make_unique_names(names: list[str]) -> list[str]:
    """Return unique column names: an empty one becomes "column N", and a repeat gets "(2)"."""
    counts: dict[str, int] = {}
    result = []
    for number, name in enumerate(names, 1):
        name = " ".join(name.split()) or f"column {number}"
        counts[name] = counts.get(name, 0) + 1
        result.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return result
