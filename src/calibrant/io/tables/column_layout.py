"""Detection of tables whose axis runs down a column."""

import re
from dataclasses import dataclass

import numpy as np

from calibrant.data import Floats
from calibrant.io.axis_heuristics import (
    has_similar_magnitude,
    is_consecutive_index,
    is_evenly_spaced,
    is_monotonic,
    is_nearly_monotonic,
    is_smooth_along_rows,
    is_smoothly_spaced,
)
from calibrant.io.header_patterns import (
    has_axis_term,
    has_id_term,
    is_axis_heading,
    is_channel_index_heading,
    is_year,
)
from calibrant.io.signals import parse_signal
from calibrant.io.tables.column_labels import PositionLabels, find_position_labels, parse_position
from calibrant.io.tables.grid import Grid, get_cell, get_row_width, split_cells
from calibrant.io.tables.numbers import CELL_SEPARATOR
from calibrant.io.vendors import detect_vendor

_MAX_INSPECTED_ROWS = 60
_AXIS_KEYWORD = re.compile("wave|wvl|wellen|shift|lambda|λ|longu|nm|cm|variable|\\bw[ln]\\b")
_MELTED_HEADINGS = ["variable", "value"]  # The default headings of melt in pandas and R.


@dataclass(frozen=True)
class ColumnLayout:
    """A layout whose data starts at row ``start`` of the grid's head, with one spectrum per column.

    ``positions`` holds the first few positions of column ``axis_column``, or is None if there is no
    axis. ``is_labeled`` is True if a heading, a unit or the vendor identifies the axis.
    """

    start: int
    positions: PositionLabels | None
    axis_column: int = 0
    is_labeled: bool = False


def detect_by_axis_heading(grid: Grid) -> ColumnLayout | None:
    """Detect a heading row that names the axis, in any column, with positions below it."""
    numeric_row_count = 0
    for index, (_, text) in enumerate(grid.head[:-2]):
        numeric_row_count = numeric_row_count + 1 if text.lstrip()[0].isdigit() else 0
        if numeric_row_count > 5:
            break
        if CELL_SEPARATOR not in text or not _AXIS_KEYWORD.search(text[:1000].lower()):
            continue
        headings = grid.get_headings(index)
        is_melted = [name.lower() for name in headings[-2:]] == _MELTED_HEADINGS
        axis_columns = (
            column
            for column, name in enumerate(headings[:50])
            if name[1:] and is_axis_heading(name)
        )
        axis_column = len(headings) - 2 if is_melted else next(axis_columns, None)
        if (
            axis_column is not None
            and headings[axis_column : axis_column + 3] == [headings[axis_column]] * 3
        ):
            continue  # The axis name or unit stands above every position of a table in rows.
        layout = None if axis_column is None else _detect_below_row(grid, index, axis_column)
        if axis_column and not layout and is_channel_index_heading(headings[0]):
            layout = _detect_below_row(grid, index, 0)  # The axis may start at a later pixel.
        if not layout or not layout.positions:
            continue
        values = layout.positions.values
        if sum(map(bool, headings)) <= get_row_width(grid.head[layout.start][1]) / 2:
            continue  # This is a title above the positions of a row layout.
        if (
            axis_column
            and grid.separator == " "
            and len(headings) > get_row_width(grid.head[layout.start][1])
        ):
            continue  # A heading such as "Raman Shift" was split, shifting the index.
        if find_position_labels(headings, grid.number_parser):
            if axis_column and is_monotonic(values) and not has_id_term(headings[0]):
                return layout
            return None
        if (
            is_melted
            or is_nearly_monotonic(values)
            or not np.ptp(values[:2])
            or any(map(parse_signal, headings))
        ):
            return layout
    return None


def _detect_below_row(grid: Grid, index: int, axis_column: int) -> ColumnLayout | None:
    """Detect positions in ``axis_column`` directly below row ``index``, or below a row of units."""
    for start in index + 1, index + 2:
        labels = [get_cell(text, axis_column) for _, text in grid.head[start : start + 8]]
        positions = find_position_labels(labels, grid.number_parser)
        if positions and positions.indices[:3] == [0, 1, 2][: len(labels)]:
            return ColumnLayout(start, positions, axis_column, is_labeled=True)
    return None


def detect_by_coordinates(grid: Grid) -> ColumnLayout | None:
    """Detect an unlabelled series: constant time, location or name columns, then X and Y."""
    axis_column = get_row_width(grid.head[-1][1]) - 2
    if not 1 <= axis_column <= 3:
        return None
    for start in 0, 1:
        coordinates = [
            text.split(CELL_SEPARATOR)[:axis_column] for _, text in grid.head[start : start + 5]
        ]
        is_constant = len(coordinates) == 5 and coordinates.count(coordinates[0]) == 5
        if (
            not is_constant
            or not (layout := _detect_below_row(grid, start - 1, axis_column))
            or not layout.positions
        ):
            continue
        values = layout.positions.values
        if not start:
            return layout if is_nearly_monotonic(values[:5]) else None
        # Below headings, the values could also be references that are sorted within each lot.
        has_text_headings = not find_position_labels(grid.get_headings(0), grid.number_parser)
        return (
            layout
            if has_text_headings and is_smoothly_spaced(values) and values.min() >= 100
            else None
        )
    return None


def detect_by_vendor_header(grid: Grid) -> ColumnLayout | None:
    """Detect the export of a vendor that puts the axis first without naming it."""
    vendor = detect_vendor(
        "".join(f"\n{text[:40]}" for _, text in grid.head[:40]).replace(CELL_SEPARATOR, " ")
    )
    if not (vendor.headings or vendor.abbreviations):
        return None
    start = _find_first_position_row(grid, is_forced=False)
    return None if start is None else _detect_below_row(grid, start - 1, 0)


def detect_by_first_column(grid: Grid, is_forced: bool) -> ColumnLayout | None:
    """Detect positions in the first column, whatever its heading.

    ``is_forced`` relaxes the tests, for when the user has set ``orientation="columns"``.
    """
    start = _find_first_position_row(grid, is_forced)
    if start is None:
        return None
    rows = grid.head[start:][:_MAX_INSPECTED_ROWS]
    labels = [get_cell(text, 0) if CELL_SEPARATOR in text else "" for _, text in rows]
    positions = find_position_labels(labels, grid.number_parser)
    if positions is None or (positions.has_unknown_prefix and not is_forced):
        return None
    start += positions.indices[0]
    corner = get_cell(grid.head[start - 1][1], 0) if start else ""
    has_headings = (
        bool(start)
        and get_row_width(grid.head[start - 1][1]) >= get_row_width(grid.head[start][1]) - 1
    )
    if is_axis_heading(corner) or positions.unit:
        return ColumnLayout(start, positions, is_labeled=True)
    values = positions.values
    if has_axis_term(corner) and is_nearly_monotonic(values):
        return ColumnLayout(start, positions, is_labeled=True)
    if positions.has_unknown_prefix:
        return ColumnLayout(start, positions)
    if not (
        is_nearly_monotonic(values) or is_evenly_spaced(values)
        if is_forced
        else _is_mostly_ordered(values)
    ):
        return None
    if _is_first_column_non_axis(grid, start, positions, has_headings or is_forced):
        return None
    is_numbering = (
        is_consecutive_index(values) and bool(corner) and not is_channel_index_heading(corner)
    )
    are_sample_numbers = is_numbering or (has_id_term(corner) and grid.table_width == 2)
    has_min_size = len(values) > 2 or grid.table_width > 2
    return (
        ColumnLayout(start, positions)
        if is_forced or (has_min_size and not are_sample_numbers)
        else None
    )


def _is_mostly_ordered(values: Floats) -> bool:
    """Return whether ``values`` is ordered, apart from restarts at each stacked spectrum."""
    return is_nearly_monotonic(values) or (len(values) > 8 and is_smoothly_spaced(values))


def _find_first_position_row(grid: Grid, is_forced: bool) -> int | None:
    """Return the index of the first data row, skipping settings (``port1;0``) and lone numbers."""

    def is_data_row(index: int) -> bool:
        text = grid.head[index][1]
        position = CELL_SEPARATOR in text and parse_position(
            text.partition(CELL_SEPARATOR)[0].strip(), grid.number_parser
        )
        return bool(position and (is_forced or position.has_axis_prefix))

    indices = range(len(grid.head))
    for index in filter(is_data_row, indices):
        second_cell = get_cell(grid.head[index][1], 1)
        is_label_row = (second_cell and not grid.number_parser.normalize(second_cell)) or (
            is_year(get_cell(grid.head[index][1], 0)) and grid.table_width > 2
        )
        # A malformed row may follow the first position, whereas a label row is followed by text.
        if any(map(is_data_row, indices[index + 1 : index + 2 + (not is_label_row)])):
            return index
    return None


def _is_first_column_non_axis(
    grid: Grid, start: int, positions: PositionLabels, has_headings: bool
) -> bool:
    """Return whether the first column is data like the other columns, instead of an axis."""
    values, column_count = positions.values, get_row_width(grid.head[start][1])
    if column_count < 3 or positions.prefix:
        return False
    table = grid.parse_head_values(start, min(len(values), 12), list(range(min(column_count, 60))))
    if not has_headings and column_count > 12 and not is_smooth_along_rows(table[:, 1:].T):
        # The column may hold sample numbers or designed concentrations before row spectra.
        has_few_rows = column_count > 3 * len(grid.head[start:])
        is_unlike_axis = values.max() < 100 or not is_smoothly_spaced(values)
        if (
            has_few_rows
            or is_consecutive_index(values)
            or (is_unlike_axis and is_smooth_along_rows(table[:, 1:]))
        ):
            return True
    return (
        float(values.max()) < 100
        and not is_evenly_spaced(values)
        and has_similar_magnitude(table[:, 0], table[:, 1])
    )


def detect_without_positions(grid: Grid) -> ColumnLayout | None:
    """Detect numeric columns without an axis, optionally below a row of names."""
    for start, (_, text) in enumerate(grid.head[:-1]):
        row = split_cells(text.rstrip())
        if len(row) >= grid.table_width and grid.number_parser.is_mostly_numeric(row):
            # pandas labels the columns of an unlabelled matrix 0, 1, 2 and so on.
            is_index_row = len(row) > 1 and row == [str(index) for index in range(len(row))]
            return ColumnLayout(start + is_index_row, None)
    return None
