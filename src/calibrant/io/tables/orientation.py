"""Orientation of a table in which both the heading row and the first column could be the axis."""

from collections.abc import Iterator

import numpy as np

from calibrant.data import CalibrantError
from calibrant.data.messages import Option
from calibrant.io.axis_heuristics import (
    is_consecutive_index,
    is_evenly_spaced,
    is_in_wavelength_range,
    is_smooth_along_rows,
    is_smoothly_spaced,
)
from calibrant.io.header_patterns import has_axis_term, has_id_term, is_channel_index_heading
from calibrant.io.tables.column_labels import PositionLabels
from calibrant.io.tables.column_layout import ColumnLayout
from calibrant.io.tables.grid import Grid
from calibrant.io.tables.header import InstrumentHeader
from calibrant.io.tables.row_layout import RowLayout

_MAX_INSPECTED_ROWS = 60
_MAX_SHORT_AXIS_LENGTH = 7


def is_row_oriented(
    grid: Grid, rows: RowLayout, columns: ColumnLayout, vertical: PositionLabels
) -> bool:
    """Return whether each row is a spectrum. Raise if the table is ambiguous.

    The tests run from most to least reliable, and the first unanimous one decides.
    ``vertical`` holds the positions in the first column.
    """
    row_count = len(grid.head[rows.start :][:_MAX_INSPECTED_ROWS])
    if len(vertical.indices) < 0.5 * row_count and not has_axis_term(rows.headings[0]):
        return True
    if rows.start - 1 > columns.start or (columns.is_labeled and columns.start != rows.start):
        return False
    for votes in _iter_orientation_votes(grid, rows, columns, vertical):
        if len(votes) == 1:
            return votes == {"rows"}
    location = grid.format_location(grid.head[rows.start - 1][0])
    raise CalibrantError(
        t"both {location} and the first column could be the axis. Say how the spectra lie with "
        t"{Option('orientation', 'rows')} or {Option('orientation', 'columns')}.",
        code="ambiguous_orientation",
        option="orientation",
        choices=("rows", "columns"),
    )


def _iter_orientation_votes(
    grid: Grid, rows: RowLayout, columns: ColumnLayout, vertical: PositionLabels
) -> Iterator[set[str]]:
    """Yield the set of orientations that each test supports, the most reliable test first."""
    horizontal, corner = rows.positions, rows.headings[0]
    yield _collect_votes((bool(horizontal.unit), bool(vertical.unit)))

    # Text between the corner and the positions indicates reference columns. With only a few
    # positions it may be a sample name, such as "blank".
    spacing_votes = _collect_votes((_has_non_unit_steps(horizontal), _has_non_unit_steps(vertical)))
    is_axis_corner = has_axis_term(corner) or is_channel_index_heading(corner)
    has_many_positions = len(horizontal.indices) > _MAX_SHORT_AXIS_LENGTH and not is_axis_corner
    has_sample_rows = has_id_term(corner) or (
        is_consecutive_index(vertical.values) and not is_channel_index_heading(corner)
    )
    if any(rows.headings[1 : horizontal.indices[0]]) and (
        has_many_positions or spacing_votes or has_sample_rows
    ):
        yield {"rows"} | spacing_votes
    has_rows_between = columns.start > rows.start and (
        _has_regular_steps(vertical) or len(vertical.indices) > _MAX_SHORT_AXIS_LENGTH
    )
    if has_rows_between and _has_non_unit_steps(vertical):
        yield {"columns"}

    # The corner cell may label either direction, so it only confirms or vetoes other tests.
    corner_votes = _collect_votes((has_id_term(corner), is_axis_corner))
    label_votes = _collect_votes(
        (
            bool(corner) < len(rows.labels) < 3 * len(horizontal.indices)
            and not horizontal.has_unknown_prefix,
            False,
        ),
        (
            is_consecutive_index(vertical.values) and not is_channel_index_heading(corner),
            is_consecutive_index(horizontal.values),
        ),
        (
            not corner and InstrumentHeader(grid, grid.head[: rows.start - 1]).has_settings,
            has_rows_between,
        ),
        (
            _has_explicit_axis_prefix(horizontal),
            _has_explicit_axis_prefix(vertical) or horizontal.has_unknown_prefix,
        ),
    )
    yield label_votes and label_votes | corner_votes
    yield (label_votes | corner_votes) & spacing_votes

    values = rows.parse_first_spectra(grid, 12)
    is_top_axis, is_left_axis = (
        _has_regular_steps(positions) and not is_consecutive_index(positions.values)
        for positions in (horizontal, vertical)
    )
    value_votes = _collect_votes(
        (is_smooth_along_rows(values), is_smooth_along_rows(values.T)),
        (_is_time_series(horizontal, vertical), _is_time_series(vertical, horizontal)),
    )
    yield (
        value_votes
        | (spacing_votes or _collect_votes((is_top_axis, is_left_axis)))
        | (set() if label_votes else corner_votes)
    )


def _collect_votes(*tests: tuple[bool, bool]) -> set[str]:
    """Return the orientations that ``tests`` support. Each is ``(supports_rows,
    supports_columns)``.
    """
    return {"rows" if rows else "columns" for rows, columns in tests if rows != columns}


def _has_regular_steps(positions: PositionLabels) -> bool:
    return is_evenly_spaced(positions.values) or is_smoothly_spaced(positions.values)


def _has_non_unit_steps(positions: PositionLabels) -> bool:
    """Return whether the steps are regular and differ from 1, the step of sample numbers."""
    return _has_regular_steps(positions) and np.median(np.diff(positions.values)) != 1


def _has_explicit_axis_prefix(positions: PositionLabels) -> bool:
    return (
        bool(positions.prefix) and not positions.has_unknown_prefix and not positions.is_index_only
    )


def _is_time_series(axis: PositionLabels, times: PositionLabels) -> bool:
    """Return whether ``axis`` looks like wavelengths and ``times`` starts at zero."""
    return _has_non_unit_steps(axis) and is_in_wavelength_range(axis.values) and not times.values[0]
