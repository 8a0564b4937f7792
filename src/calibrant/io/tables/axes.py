"""Detection of the axis columns in a table whose positions run down the rows."""

import re
from bisect import bisect
from itertools import groupby

import numpy as np

from calibrant.data import Floats
from calibrant.io.axis_heuristics import (
    is_consecutive_index,
    is_in_wavelength_range,
    is_monotonic,
    is_nearly_monotonic,
    is_reciprocal,
    is_smoothly_spaced,
)
from calibrant.io.header_patterns import (
    has_axis_term,
    is_axis_heading,
    is_channel_index_heading,
    is_shift_heading,
    parse_unit,
)
from calibrant.io.options import ReadOptions
from calibrant.io.signals import parse_signal
from calibrant.io.tables.numeric_block import NumericBlock

_MAX_RAMAN_SHIFT_RANGE = (50, 8000)  # Bounds on the largest shift of a Raman spectrum, in cm-1.


def map_columns_to_axes(
    section: NumericBlock, axis_column: int, options: ReadOptions
) -> dict[int, int]:
    """Map the index of each value column to the index of its axis column.

    ``axis_column`` is the axis that layout detection found. Of adjacent axis columns one is
    selected.
    """
    if section.width == 2:
        return {1 - axis_column: axis_column}
    has_pairs = not axis_column and _has_unlabeled_xy_pairs(section)
    columns = [
        column
        for column in range(section.width)
        if not _is_row_number_column(section, column, axis_column)
    ]
    runs_by_type = groupby(
        columns,
        lambda column: (
            column == axis_column
            or (has_pairs and column % 2 == 0)
            or _is_axis(section, column, axis_column)
        ),
    )
    runs = [(is_axis, list(run)) for is_axis, run in runs_by_type]
    groups = [run for is_axis, run in runs if is_axis]
    # An axis column with no values after it is the previous axis in another unit.
    are_values_first = runs[-1][0] and not runs[0][0]
    if runs[-1][0] and runs[0][0] and len(groups) > 1:
        groups[-2:] = [groups[-2] + groups[-1]]
    first, *others = (_select_axis_column(section, group, options) for group in groups)
    axes = [
        first,
        *(
            first
            if _is_same_axis(section.get_positions(column), section.get_positions(first))
            else column
            for column in others
        ),
    ]
    starts = [group[0] for group in groups]
    return {
        column: axes[
            bisect(starts, column) if are_values_first else max(bisect(starts, column) - 1, 0)
        ]
        for is_axis, run in runs
        if not is_axis
        for column in run
    }


def _is_row_number_column(section: NumericBlock, column: int, axis_column: int) -> bool:
    """Return whether the column only numbers the rows."""
    heading = section.headings[column]
    is_value_column = (
        column > axis_column
        and not is_channel_index_heading(heading)
        and (heading or not any(section.headings))
    )
    if column == axis_column or is_value_column or is_axis_heading(heading):
        return False
    return bool((np.diff(section.get_positions(column)) == 1).all())


def _is_axis(section: NumericBlock, column: int, axis_column: int) -> bool:
    heading = section.headings[column]
    if is_axis_heading(heading) and len(heading) > 2:
        return True
    if parse_signal(heading):
        return False
    values = section.get_values(column)
    if has_axis_term(re.sub(r"[ ._#]*\d{1,3}$", "", heading)):
        return is_nearly_monotonic(values[np.isfinite(values)]) and is_smoothly_spaced(values[:50])
    if (
        not heading
        and column == axis_column + 1
        and is_consecutive_index(section.get_positions(axis_column))
    ):
        return (
            is_in_wavelength_range(values) and is_monotonic(values) and is_smoothly_spaced(values)
        )
    return _is_same_axis(values, section.get_positions(axis_column))


def _is_same_axis(values: Floats, positions: Floats) -> bool:
    """Return whether ``values`` equals ``positions``, or is ``positions`` in a reciprocal unit."""
    if values[0] == positions[0]:
        return np.array_equal(values, positions, equal_nan=True)
    return 1e3 < abs(values[0]) * abs(positions[0]) < 2e7 and is_reciprocal(values, positions)


def _has_unlabeled_xy_pairs(section: NumericBlock) -> bool:
    """Return whether the even columns are spaced like axes and the odd columns are not."""
    if section.width % 2 or (is_axis_heading(section.headings[0]) and len(section.headings[0]) > 2):
        return False

    def is_axis_like(column: int) -> bool:
        values = section.get_values(column)[:50]
        values = values[np.isfinite(values)]
        return len(values) > 4 and is_nearly_monotonic(values) and is_smoothly_spaced(values)

    return not any(map(parse_signal, section.headings[2::2])) and all(
        is_axis_like(column) != column % 2 for column in range(section.width - 1, 0, -1)
    )


def _select_axis_column(section: NumericBlock, group: list[int], options: ReadOptions) -> int:
    """Return the column of ``group`` in the requested unit; else a Raman shift; else the first."""
    if len(group) == 1:
        return group[0]
    labeled_columns = [column for column in group if has_axis_term(section.headings[column])]
    has_shift = any(is_shift_heading(section.headings[column]) for column in labeled_columns)
    ranked = sorted(
        labeled_columns,
        key=lambda column: (
            options.unit not in (None, parse_unit(section.headings[column]) or options.unit),
            (has_shift and not is_shift_heading(section.headings[column]))
            or not is_raman_shift(section, column, wavelength_column=labeled_columns[0]),
        ),
    )
    for column in ranked:
        if is_nearly_monotonic(_get_finite_positions(section, column)):
            return column
    return group[1] if is_consecutive_index(section.get_positions(group[0])) else group[0]


def _get_finite_positions(section: NumericBlock, column: int) -> Floats:
    values = section.get_positions(column)
    return values[np.isfinite(values)]


def is_raman_shift(
    section: NumericBlock, column: int, wavelength_column: int | None = None
) -> bool:
    """Return whether the column is a Raman shift axis.

    Some vendors label it as a wavenumber, so it is also inferred from ``wavelength_column``.
    """
    heading = section.headings[column]
    if not is_shift_heading(heading):
        if wavelength_column in (None, column) or parse_unit(heading) != "cm-1":
            return False
        if (
            not (wavelengths := _get_finite_positions(section, wavelength_column or 0)).size
            or wavelengths.max() > 1200
        ):
            return False
    return bool(
        _MAX_RAMAN_SHIFT_RANGE[0]
        < _get_finite_positions(section, column).max(initial=0)
        < _MAX_RAMAN_SHIFT_RANGE[1]
    )


def find_axis_unit(section: NumericBlock, axis: int) -> str | None:
    """Return the unit in the axis label, ignoring a setting like ``Laser wavelength (nm), 785``."""
    labels = [section.headings[axis]] if is_axis_heading(section.headings[axis]) else []
    value_column = 1 if axis == 0 else 0
    for distance, row in enumerate(reversed(section.heading_rows)):
        is_setting = not any(row[2:]) and section.grid.number_parser.normalize(row[value_column])
        if is_axis_heading(row[axis]) if distance or is_setting else has_axis_term(row[axis]):
            # Above the last heading row, only a bare unit is certainly not a setting.
            labels += [] if is_setting and distance and len(row[axis]) > 5 else [row[axis]]
    return next(filter(None, map(parse_unit, labels)), None)
