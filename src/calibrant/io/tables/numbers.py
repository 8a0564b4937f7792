"""Number parsing for any decimal and thousands marks, with a fast path for large tables."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice

import numpy as np
import pandas as pd

from calibrant.data import CalibrantError, Floats, format_list
from calibrant.data.messages import Message, Option, Text, make_warning

CELL_SEPARATOR = "\x1f"
NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:[eE][-+]?\d+)?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '’])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
_NUMBER_WITH_MARK = re.compile(r"(?<!\d)\d+[.,][\d.,]*\d")
_BLANK_CELL = re.compile(f"(?<![^{CELL_SEPARATOR}]) *(?![^{CELL_SEPARATOR}])")
_ALL_NORMALIZED = re.compile(
    rf"(?:-?[0-9]{{1,20}}(?:\.[0-9]{{1,30}})?(?:{CELL_SEPARATOR}(?=.)|\Z))++"
)
# The digits 1 to 9 are equivalent for detecting marks; collapsing them leaves few distinct cells.
_COLLAPSE_DIGITS = str.maketrans("23456789", "11111111")
_OTHER_MARK = {".": ",", ",": "."}
# Below this size, Python's correctly rounded conversion is as fast as pandas.
_BULK_CHARACTERS = 1_000_000
_MAX_CACHED_AXIS_LENGTH = 20_000


class NumberParser:
    """Parser for the numbers of one table.

    Most cells identify the decimal mark by themselves. An ambiguous cell such as ``1,234`` follows
    the marks that other cells of ``rows`` establish, and raises an error if they establish none.
    """

    def __init__(self, rows: Iterable[str], decimal: str | None, comma_separated: bool) -> None:
        self._decimal_marks = {decimal} if decimal else set()
        self._grouping_marks = {_OTHER_MARK[decimal]} if decimal else set()
        if decimal:
            return
        sample = CELL_SEPARATOR.join(
            [
                text[:2000].rpartition(CELL_SEPARATOR)[0] if text[2000:] else text
                for text in islice(rows, 300)
            ]
        )
        if "," in sample:
            self._infer_number_separators(sample)
        if comma_separated and self._decimal_marks == {"."}:
            self._grouping_marks.add(",")
        if not self._decimal_marks and "." not in self._grouping_marks:
            self._decimal_marks.add(".")
        self._grouping_marks -= self._decimal_marks

    def _infer_number_separators(self, text: str) -> None:
        for decimals, groupings in set(
            map(
                _detect_number_separators,
                set(text.translate(_COLLAPSE_DIGITS).split(CELL_SEPARATOR)),
            )
        ):
            self._decimal_marks.update(decimals)
            self._grouping_marks.update(groupings)

    def adapt_to_headings(self, labels: Iterable[str]) -> NumberParser:
        """Return a parser for ``labels``, whose decimal mark may differ from the data's."""
        marked = _NUMBER_WITH_MARK.findall(CELL_SEPARATOR.join(labels))
        if len(marked) < 2:
            return self
        parser = NumberParser([], None, comma_separated=False)
        parser._decimal_marks.clear()
        parser._infer_number_separators(CELL_SEPARATOR.join(marked))
        if parser._decimal_marks:
            return parser
        if self._decimal_marks == {".", ","}:  # 1.100 and 1.102 may then be thousands.
            parser._decimal_marks.add(",")
            return parser
        return self

    def normalize(self, cell: str) -> str | None:
        """Return the number in ``cell`` with a decimal point and no grouping, or None."""
        cell = cell.strip()
        if len(cell) > 100:
            return None
        if not cell.isascii():
            if re.search("[²³¹⁰-₟]", cell):  # A footnote mark or an exponent, not a digit.
                return None
            cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
        if ambiguous := _AMBIGUOUS.fullmatch(cell):
            mark = ambiguous[1]
            if mark in self._grouping_marks:
                return cell.replace(mark, "")
            if mark not in self._decimal_marks:
                as_decimal, as_integer = cell.replace(mark, "."), cell.replace(mark, "")
                raise make_decimal_mark_error(cell, t"could mean {as_decimal} or {as_integer}")
        if NUMBER.fullmatch(cell):
            return cell.replace(",", ".")
        if grouped := _GROUPED.fullmatch(cell):
            return cell.replace(grouped[1], "").replace(",", ".")
        return None

    def is_mostly_numeric(self, cells: Sequence[str]) -> bool:
        """Return whether over three quarters of ``cells`` are numbers."""
        return sum(bool(self.normalize(cell)) for cell in cells) > 0.75 * len(cells)

    def parse_cell(self, cell: str) -> float:
        normalized = self.normalize(cell)
        return np.nan if normalized is None else float(normalized)

    def normalize_column(self, cells: list[str]) -> list[str]:
        """Return ``cells`` with the numbers normalized and other text unchanged."""
        return [self.normalize(cell) or cell for cell in cells]

    def try_parse_normalized(self, labels: Sequence[str]) -> Floats | None:
        """Return ``labels`` as floats if all are already normalized numbers, and else None."""
        if (
            self._grouping_marks
            or self._decimal_marks != {"."}
            or not _ALL_NORMALIZED.fullmatch(CELL_SEPARATOR.join(labels))
        ):
            return None
        return np.array(labels, dtype=np.float64)

    def parse_axis(self, cells: list[str]) -> Floats:
        """Like ``parse_vector``, but cached: the files of a directory usually share an axis."""
        if len(cells) > _MAX_CACHED_AXIS_LENGTH:
            return self.parse_vector(cells)
        return _parse_axis_cached(
            CELL_SEPARATOR.join(cells),
            frozenset(self._decimal_marks),
            frozenset(self._grouping_marks),
        )

    def parse_vector(self, cells: list[str]) -> Floats:
        """Parse ``cells`` as floats, with NaN for each cell that is not a number."""
        text = CELL_SEPARATOR.join(cells)
        with suppress(ValueError):
            return self._parse_bulk(text, cells)
        with suppress(ValueError):
            return self._parse_bulk(_BLANK_CELL.sub("nan", text))
        values = {cell: self.parse_cell(cell) for cell in dict.fromkeys(cells)}
        return np.array([values[cell] for cell in cells])

    def parse_matrix(self, rows: list[str], width: int) -> Floats:
        """Parse joined ``rows`` into shape (len(rows), width), with NaN for non-numeric cells."""
        with suppress(ValueError):
            return self._parse_bulk(CELL_SEPARATOR.join(rows)).reshape(len(rows), width)
        if width == 1:
            return self.parse_vector(rows)[:, None]
        matrix = np.empty((len(rows), width))
        for row, text in zip(matrix, rows, strict=True):
            row[:] = self.parse_vector(text.split(CELL_SEPARATOR))
        return matrix

    def _parse_bulk(self, text: str, cells: list[str] | None = None) -> Floats:
        """Parse joined cells in compiled code. Raise ValueError unless all are numbers."""
        if (
            "_" in text
            or text.endswith(CELL_SEPARATOR)
            or ("." not in self._decimal_marks and "." in text)
        ):
            raise ValueError
        if "," in self._decimal_marks and "," in text:
            text, cells = text.replace(",", "."), None
        if len(text) < _BULK_CHARACTERS:
            return np.array(cells or text.split(CELL_SEPARATOR), dtype=np.float64)
        # Parsing one long column avoids the per-column overhead of pandas and a transposing copy.
        column = pd.read_csv(
            io.BytesIO(text.encode()),
            sep="\x1e",
            lineterminator=CELL_SEPARATOR,
            header=None,
            dtype=np.float64,
            na_filter=False,
            skip_blank_lines=False,
            quoting=csv.QUOTE_NONE,
            low_memory=False,
        )
        return column.to_numpy().ravel()


def make_decimal_mark_error(cell: str, ambiguity: Text) -> CalibrantError:
    """Return the error for a ``cell`` whose value depends on the decimal mark."""
    return CalibrantError(
        t"'{cell}' {ambiguity}. Name the decimal mark with {Option('decimal', 'comma')} or "
        t"{Option('decimal', 'point')}.",
        code="ambiguous_decimal",
        option="decimal",
        choices=("comma", "point"),
    )


def make_non_numeric_message(locations: list[str]) -> Message:
    """Return the warning about spectral cells that are not numbers."""
    return make_warning("non_numeric_cells", t"not a number: {format_list(locations, 4)}.")


@lru_cache(maxsize=8)
def _parse_axis_cached(text: str, decimals: frozenset[str], groupings: frozenset[str]) -> Floats:
    numbers = NumberParser([], None, comma_separated=False)
    numbers._decimal_marks, numbers._grouping_marks = set(decimals), set(groupings)
    values = numbers.parse_vector(text.split(CELL_SEPARATOR))
    values.flags.writeable = False
    return values


@lru_cache(maxsize=4096)
def _detect_number_separators(cell: str) -> tuple[str, str]:
    """Return the decimal mark and the grouping mark that ``cell`` establishes; "" if unknown."""
    cell = cell.strip()
    if _AMBIGUOUS.fullmatch(cell):
        return "", ""
    if NUMBER.fullmatch(cell):
        return "".join(mark for mark in ".," if mark in cell), ""
    grouped = _GROUPED.fullmatch(cell)
    return (grouped[2] or "", grouped[1]) if grouped else ("", "")
