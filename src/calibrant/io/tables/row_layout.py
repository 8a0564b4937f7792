"""Detection of tables with one spectrum per row."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from calibrant.data import Floats
from calibrant.io.axis_heuristics import (
    has_similar_magnitude,
    is_evenly_spaced,
    is_monotonic,
    is_nearly_monotonic,
    is_smoothly_spaced,
)
from calibrant.io.header_patterns import get_id_column_priority, has_axis_term
from calibrant.io.options import ReadOptions
from calibrant.io.tables.column_labels import PositionLabels, find_position_labels
from calibrant.io.tables.grid import Grid, get_cell, get_row_width, is_comment, split_cells


@dataclass(frozen=True)
class RowLayout:
    """A layout whose spectra start at row ``start`` of the grid's head, one per row."""

    start: int
    headings: list[str]
    positions: PositionLabels
    has_headings: bool = True

    @property
    def labels(self) -> list[str]:
        """The non-empty headings that are not positions."""
        spectral_indices = set(self.positions.indices)
        return [
            name
            for index, name in enumerate(self.headings)
            if name and index not in spectral_indices
        ]

    @property
    def is_labeled(self) -> bool:
        """Whether a heading names the ID column or the axis."""
        return any(
            get_id_column_priority(name) is not None or has_axis_term(name) for name in self.labels
        )

    def parse_first_spectra(self, grid: Grid, count: int) -> Floats:
        return grid.parse_head_values(self.start, count, self.positions.indices)


def detect_by_position_headings(grid: Grid) -> RowLayout | None:
    """Detect a heading row of positions, skipping narrower title rows above it."""
    if grid.table_width < 3 and len(grid.head) > 2:
        return None
    layouts = (
        RowLayout(index + 1, headings, positions)
        for index, (_, text) in enumerate(grid.head)
        if get_row_width(text) >= 0.45 * grid.table_width
        and (positions := find_position_labels(headings := split_cells(text), grid.number_parser))
    )
    candidates = list(islice(layouts, 1))
    if candidates and not candidates[0].is_labeled:
        candidates += islice(layouts, 3)
    # A title such as "Range, 1100, 2500" is narrower than the headings that follow it.
    while len(candidates) > 1 and not candidates[0].is_labeled:
        widths = [get_row_width(grid.head[layout.start - 1][1]) for layout in candidates]
        wider_layouts = [
            layout for layout, size in zip(candidates, widths, strict=True) if size > widths[0]
        ]
        if not any(
            layout.is_labeled or _is_plausible_axis_row(grid, layout) for layout in wider_layouts
        ):
            break
        del candidates[0]
    return candidates[0] if candidates and _is_plausible_axis_row(grid, candidates[0]) else None


def _is_plausible_axis_row(grid: Grid, layout: RowLayout) -> bool:
    """Return whether the heading row is an axis, instead of the first spectrum."""
    positions = layout.positions
    if layout.is_labeled or positions.unit or positions.prefix:
        return True
    if layout.start > 1 and layout.headings[0]:
        above = split_cells(grid.head[layout.start - 2][1], len(layout.headings))
        names = {above[index] for index in positions.indices} - {""}
        if len(names) > max(1, len(positions.indices) / 2):
            return False
    values, below = positions.values, layout.parse_first_spectra(grid, 1)
    if len(below) and has_similar_magnitude(values, below[0]):
        is_uniform = np.ptp(np.diff(values)) < 1e-9
        is_raman_like = (
            is_nearly_monotonic(values)
            and is_smoothly_spaced(values)
            and not is_nearly_monotonic(below[0])
        )
        return len(values) > 4 and bool(is_uniform or (is_raman_like and values.max() >= 100))
    return (
        is_monotonic(values)
        or is_evenly_spaced(values)
        or (is_nearly_monotonic(values) and is_smoothly_spaced(values))
    )


def detect_without_positions(grid: Grid, options: ReadOptions) -> RowLayout | None:
    """Detect numeric rows without an axis, optionally after an ID, or the ``channels`` range."""
    for start, (_, text) in enumerate(grid.head):
        if is_comment(text) or get_row_width(text) < 0.9 * grid.table_width:
            continue
        row = split_cells(text, grid.table_width)[: max(get_row_width(text), grid.table_width)]
        if options.channels:
            indices = options.get_channel_indices(len(row))
        else:
            first_cells = [get_cell(text, 0) for _, text in grid.head[start : start + 20]]
            indices = range(0 if grid.number_parser.is_mostly_numeric(first_cells) else 1, len(row))
        if len(indices) < 2 or not grid.number_parser.is_mostly_numeric(
            row[indices[0] : indices[-1] + 1]
        ):
            continue
        above = grid.head[start - 1][1] if start else ""
        if get_row_width(above) < 0.9 * len(row):
            has_ids = indices[0] > 0 and not grid.number_parser.normalize(row[0])
            headings = ["sample" if has_ids else ""] + [""] * (len(row) - 1)
            return RowLayout(
                start, headings, PositionLabels.from_indices(indices), has_headings=False
            )
        # Columns with text headings are read as a spectrum only if ``channels`` says so.
        layout = RowLayout(
            start, split_cells(above, len(row)), PositionLabels.from_indices(indices)
        )
        return layout if options.channels else None
    return None
