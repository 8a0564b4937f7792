"""Reader for the ``axis`` option: a separate file that holds the axis positions."""

import numpy as np

from calibrant.data import CalibrantError
from calibrant.data.messages import Option
from calibrant.io.axis_heuristics import is_consecutive_index, is_nearly_monotonic
from calibrant.io.errors import attach_source_to_errors
from calibrant.io.header_patterns import has_axis_term, parse_unit
from calibrant.io.input_file import InputFile
from calibrant.io.options import ExternalAxis, ReadOptions
from calibrant.io.tables.column_labels import find_position_labels
from calibrant.io.tables.grid import split_cells
from calibrant.io.tables.reference_table import iter_grids


def read_axis(file: InputFile, options: ReadOptions) -> ExternalAxis:
    """Return the single row or column of positions in ``file``.

    The positions may follow a heading, and may stand beside an index column.
    """
    with attach_source_to_errors(file):
        candidates = []
        for grid in iter_grids(file, options, None, "axis"):
            rows = [split_cells(text.rstrip()) for _, text in grid.read_rows()]
            column_count = max(map(len, rows))
            if min(column_count, len(rows)) > 3:
                continue
            if len(rows) > column_count:
                rows = [
                    [row[index] if index < len(row) else "" for row in rows]
                    for index in range(column_count)
                ]
            for labels in rows:
                positions = find_position_labels(labels, grid.number_parser, allow_restarts=True)
                if (
                    not positions
                    or positions.is_index_only
                    or len(positions.indices) < len(labels) - 2
                ):
                    continue
                values, first_index = positions.values, positions.indices[0]
                if positions.indices[-1] - first_index >= len(values):
                    continue
                if (
                    not first_index
                    and not values[0]
                    and values[1] > 10 * abs(values[-1] - values[-2])
                ):
                    values = values[1:]  # pandas labels an unnamed column 0.
                titles = filter(has_axis_term, labels[:first_index])
                unit = positions.unit or next(filter(None, map(parse_unit, titles)), None)
                if is_nearly_monotonic(values) or (np.ptp(values) and len(values) == 2):
                    candidates.append(ExternalAxis(file, values, unit))
        candidates = [
            axis for axis in candidates if not is_consecutive_index(axis.values)
        ] or candidates
        if len(candidates) != 1:
            raise CalibrantError(
                t"{Option('axis')} needs a file with one row or column of positions, in order.",
                code="invalid_axis_file",
                option="axis",
            )
    return candidates[0]
