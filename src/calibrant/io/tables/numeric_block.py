"""``NumericBlock``, a contiguous range of data rows in a column layout."""

from functools import cached_property

import numpy as np

from calibrant.data import Bools, Floats
from calibrant.data.messages import Message
from calibrant.io.header_patterns import is_axis_heading, parse_unit
from calibrant.io.signals import parse_signal
from calibrant.io.tables.column_labels import parse_position
from calibrant.io.tables.grid import Grid, Row, get_cell, get_row_width, split_cells
from calibrant.io.tables.header import InstrumentHeader, is_setting_line
from calibrant.io.tables.numbers import CELL_SEPARATOR, NUMBER, make_non_numeric_message

# A narrow table is converted a column at a time, since most of an export's columns are not used.
_MAX_NARROW_WIDTH = 16
_BATCH_ROWS, _SUBSAMPLE_ROWS = 50_000, 200
_ROW_END = f"{CELL_SEPARATOR}\0{CELL_SEPARATOR}"


class NumericBlock:
    """Contiguous data rows ``body``, with the text rows above and below. Parsing is lazy."""

    def __init__(self, grid: Grid, above: list[Row], body: list[Row], below: list[Row]) -> None:
        self.grid, self.rows_above, self.body, self.rows_below = grid, above, body, below
        self.width = max(get_row_width(text) for _, text in body[:20])
        if (
            above
            and self.width < get_row_width(above[-1][1]) <= body[0][1].count(CELL_SEPARATOR) + 1
        ):
            self.width = get_row_width(above[-1][1])
        self._value_cache: dict[int, Floats] = {}
        self._position_cache: dict[int, Floats] = {}

    @cached_property
    def header(self) -> InstrumentHeader:
        return InstrumentHeader(self.grid, self.rows_above)

    @cached_property
    def heading_rows(self) -> list[list[str]]:
        """The cells of the rows above the data, excluding an instrument's settings."""
        start = 0
        if self.header.has_settings:
            settings = (
                index for index, (_, text) in enumerate(self.rows_above, 1) if is_setting_line(text)
            )
            start = min(max(settings, default=0), len(self.rows_above) - 1)
        rows = [split_cells(text, self.width) for _, text in self.rows_above[start:]]
        if rows and CELL_SEPARATOR in (last := self.rows_above[-1][1]):
            rows[-1] = split_cells(
                CELL_SEPARATOR.join(self.grid.align_headings(last, self.body[:20])), self.width
            )
        return rows

    @cached_property
    def headings(self) -> list[str]:
        """One heading per column, with the unit appended if a row of bracketed units follows."""
        vendor, rows = self.header.vendor, self.heading_rows
        if len(vendor.headings) == self.width:
            return list(vendor.headings)
        last = rows[-1][: self.width] if rows else [""] * self.width
        if rows[1:] and any(last) and all(cell[0] in "[(" for cell in last if cell):
            return [f"{name} {unit}".strip() for name, unit in zip(rows[-2], last, strict=False)]
        if rows[1:] and _has_unit_row(rows[-2], last):
            return rows[-2][: self.width]
        expansions = dict(vendor.abbreviations)
        return [expansions.get(name, name) for name in last]

    @cached_property
    def _flat_cells(self) -> tuple[list[str], int]:
        """All cells as one flat list, and the stride from one row to the next."""
        stride = self.body[0][1].count(CELL_SEPARATOR) + 2
        flat = _flatten_rows([text for _, text in self.body])
        ends = flat[stride - 1 :: stride]
        is_rectangular = len(flat) + 1 == stride * len(self.body) and ends.count("\0") == len(ends)
        surplus = ("".join(flat[index::stride]).strip() for index in range(self.width, stride - 1))
        if is_rectangular and stride > self.width and not any(surplus):
            return flat, stride
        return CELL_SEPARATOR.join(self._trim_rows_to_width()).split(CELL_SEPARATOR), self.width

    def _trim_rows_to_width(self) -> list[str]:
        """Return the rows without trailing empty cells. Raise for a row of another width."""

        def trim_row(line: int, text: str) -> str:
            if text.count(CELL_SEPARATOR) == self.width - 1:
                return text
            if text.count(CELL_SEPARATOR) < self.width - 1 or get_row_width(text) > self.width:
                raise self.grid.make_row_width_error(line, get_row_width(text), self.width)
            return CELL_SEPARATOR.join(text.split(CELL_SEPARATOR)[: self.width])

        return [trim_row(*row) for row in self.body]

    @cached_property
    def _matrix(self) -> Floats:
        rows = self._trim_rows_to_width()
        if self.grid.number_parser.normalize(rows[0].partition(CELL_SEPARATOR)[0]):
            return self.grid.number_parser.parse_matrix(rows, self.width)
        first, _, rest = zip(*(text.partition(CELL_SEPARATOR) for text in rows), strict=True)
        matrix = self.grid.number_parser.parse_matrix
        return np.column_stack([matrix(list(first), 1), matrix(list(rest), self.width - 1)])

    def get_cells(self, column: int) -> list[str]:
        if self.width > _MAX_NARROW_WIDTH:
            return [
                text.split(CELL_SEPARATOR, column + 1)[column]
                for text in self._trim_rows_to_width()
            ]
        flat, stride = self._flat_cells
        return flat[column::stride]

    def get_values(self, column: int) -> Floats:
        if self.width > _MAX_NARROW_WIDTH:
            return self._matrix[:, column]
        if column not in self._value_cache:
            self._value_cache[column] = self.grid.number_parser.parse_vector(self.get_cells(column))
        return self._value_cache[column]

    def get_positions(self, column: int) -> Floats:
        """Return ``column`` as positions, parsed from numbers or labels such as ``X1100``."""
        if column not in self._position_cache:
            self._position_cache[column] = self._parse_positions(column)
        return self._position_cache[column]

    def _parse_positions(self, column: int) -> Floats:
        first = get_cell(self.body[0][1], column)
        if not first or self.grid.number_parser.normalize(first):
            is_wide = self.width > _MAX_NARROW_WIDTH
            return (
                self.get_values(column)
                if is_wide
                else self.grid.number_parser.parse_axis(self.get_cells(column))
            )
        labels = self.get_cells(column)
        parsed = {
            label: parse_position(label.strip(), self.grid.number_parser) for label in set(labels)
        }
        prefixes = {
            first_position.prefix for first_position in [parsed[labels[0]]] if first_position
        }
        values = {
            label: position.value if position and position.prefix in prefixes else np.nan
            for label, position in parsed.items()
        }
        return np.array([values[label] for label in labels])

    def get_spectra(self, columns: list[int]) -> Floats:
        """Return the values of ``columns``, with shape (len(columns), n_rows)."""
        if self.width > _MAX_NARROW_WIDTH:
            return self._matrix[:, columns].T
        return np.array([self.get_values(column) for column in columns])

    def is_nearly_constant_column(self, column: int) -> bool:
        """Return whether ``column`` is constant, allowing one deviating cell in a narrow table."""
        if self.width > _MAX_NARROW_WIDTH:
            return not self.is_varying(column)
        flat, stride = self._flat_cells
        subsample = flat[column :: stride * (1 + len(self.body) // _SUBSAMPLE_ROWS)]
        return subsample.count(subsample[len(subsample) // 2]) >= len(subsample) - (
            len(subsample) > 5
        )

    def is_varying(self, column: int) -> bool:
        if self.width > _MAX_NARROW_WIDTH:
            return bool(np.ptp(np.nan_to_num(self.get_values(column))))
        flat, stride = self._flat_cells
        if flat[column] != flat[column + stride * (len(self.body) // 2)]:
            return True
        return flat[column::stride].count(flat[column]) < len(self.body)

    def report_non_numeric_cells(self, mask: Bools, columns: list[int]) -> list[Message]:
        """Return a warning about the cells in ``mask``, of shape (len(columns), n_rows), if any."""
        locations = [
            f"{self.grid.format_location(self.body[row][0])}, column {columns[index] + 1}"
            for row, index in (np.argwhere(mask.T)[:1000] if mask.any() else [])
        ]
        return [make_non_numeric_message(locations)] if locations else []


def _flatten_rows(texts: list[str]) -> list[str]:
    """Return the cells of all rows as one list, with a NUL cell between rows."""
    if len(texts) <= _BATCH_ROWS:
        return _ROW_END.join(texts).split(CELL_SEPARATOR)
    flat: list[str] = []
    interned: dict[str, str] = {}  # Interns the cells, most of which repeat in a long table.
    for start in range(0, len(texts), _BATCH_ROWS):
        batch = _ROW_END.join(texts[start : start + _BATCH_ROWS]).split(CELL_SEPARATOR)
        flat += [*map(interned.setdefault, batch, batch, strict=True), "\0"]
        interned.clear()
    del flat[-1]
    return flat


def _has_unit_row(names: list[str], units: list[str]) -> bool:
    """Return whether ``units`` is a row of units below the headings ``names``.

    This applies to long tables and to the signals of one scan.
    """
    axis = next(
        (index for index, name in enumerate(names[: len(units)]) if is_axis_heading(name)), None
    )
    if axis is None or any(map(NUMBER.fullmatch, units)) or len(units[axis]) > 8:
        return False
    signals = {signal for name in names if len(name) > 1 and (signal := parse_signal(name))}
    return (axis > 0 and len(names[axis]) > 1) or (
        len(signals) > 1 and bool(parse_unit(units[axis]))
    )
