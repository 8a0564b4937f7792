"""Banded linear filters for smoothing, derivatives and interpolation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrant.data import Axis, CalibrantError, Floats, Ints, format_list
from calibrant.ops.operation import Operation
from calibrant.ops.row_masks import find_constant_row_indices, find_non_finite_rows

# Tiles of this size fit in the CPU cache and contain few zeros.
_TILE_ROWS, _TILE_COLUMNS = 256, 32

Tile = tuple[slice, slice, Floats]  # input columns, output columns, weights


@dataclass(frozen=True, eq=False)
class Filter(Operation):
    """A banded filter: output j is the dot product of ``weights[j]`` and ``X[starts[j]:]``."""

    kind = "filter"
    starts: Ints
    weights: Floats
    description: str

    @cached_property
    def _tiles(self) -> list[Tile]:
        """The band as dense blocks, since matrix products are faster than a sliding window."""
        n_outputs, width = self.weights.shape
        edges = np.arange(0, n_outputs, _TILE_COLUMNS)
        input_starts = np.minimum.reduceat(self.starts, edges)
        spans = np.maximum.reduceat(self.starts, edges) + width - input_starts
        tile, column = np.divmod(np.arange(n_outputs)[:, None], _TILE_COLUMNS)
        block_starts = np.cumsum(spans) - spans
        blocks = np.zeros((spans.sum(), _TILE_COLUMNS))
        block_rows = self.starts[:, None] + (block_starts - input_starts)[tile] + np.arange(width)
        blocks[block_rows, column] = self.weights
        return [
            (
                slice(input_start, input_start + span),
                slice(output_start, output_start + _TILE_COLUMNS),
                blocks[block_start : block_start + span, : n_outputs - output_start],
            )
            for input_start, span, output_start, block_start in zip(
                input_starts, spans, edges, block_starts, strict=True
            )
        ]

    @np.errstate(invalid="ignore", over="ignore")
    def apply(self, X: Floats) -> Floats:
        result = np.empty((len(X), len(self.starts)))
        for start in range(0, len(X), _TILE_ROWS):
            source, target = X[start : start + _TILE_ROWS], result[start : start + _TILE_ROWS]
            for inputs, outputs, block in self._tiles:
                np.matmul(source[:, inputs], block, out=target[:, outputs])
            target[find_non_finite_rows(source)] = np.nan
        if (constant_rows := find_constant_row_indices(X)).size:
            result[constant_rows] = X[constant_rows, :1] * self.weights.sum(axis=1).round()
        return result

    def describe(self) -> str:
        return self.description


def make_interpolation_filter(source: Axis, target: Axis) -> Filter:
    """Return the filter that interpolates linearly from ``source`` to ``target``.

    Raises ``CalibrantError`` if that would extrapolate or cross a gap in ``source``.
    """
    if source.bare != target.bare:
        raise CalibrantError(
            t"Cannot resample {source} to {target}. Label the columns with their positions.",
            code="axis_without_positions",
        )
    if source.unit and target.unit:
        source = source.to(target.unit)
    outside = target.values[~source.contains_positions(target.values)]
    if outside.size:
        positions = format_list((f"{position:g}" for position in outside), 4)
        raise CalibrantError(
            t"The spectra ({source}) do not cover {positions}, "
            t"and resampling never extrapolates or bridges a gap. "
            t"Measure a wider range, or use only the range that both axes share.",
            code="axis_not_covered",
        )
    order = np.argsort(source.values)
    indices = np.interp(target.values, source.values[order], order)
    starts = np.minimum(indices.astype(np.int64), max(len(source) - 2, 0))
    weights = np.column_stack([1 - (indices - starts), indices - starts])[:, : len(source)]
    return Filter(starts, weights, f"interpolate linearly to {target}")
