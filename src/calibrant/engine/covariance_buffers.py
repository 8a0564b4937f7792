"""Data layout and buffers of the variable-space route, in which each SIMD lane is one fold."""

from typing import NamedTuple

import numpy as np

from calibrant.data import Floats, Ints
from calibrant.engine.buffers import LANES, FoldWeights, PackedRows
from calibrant.engine.simd import WIDTH, allocate_aligned, round_up_to_vector_width

# The number of rows of X'X that are stored and multiplied together.
BAND_ROWS = 4
# A larger cell is split, so that its values fit in the CPU cache.
MAX_CELL_ROWS = 128


def count_triangle_entries(n_columns: int) -> int:
    """Return the stored size of X'X for ``n_columns`` plus y, rounded up to full bands."""
    n_bands = n_columns // BAND_ROWS + 1
    return BAND_ROWS * BAND_ROWS * n_bands * (n_bands + 1) // 2


class RowCells(NamedTuple):
    """A partition of the rows into cells, for each group of eight folds.

    Within a fold, all rows of a cell have the same training weight. The cross-products of a cell
    are computed once, about its mean, and added to each fold that trains on it. Nothing is
    subtracted, so an extreme held-out row causes no rounding error in its fold.
    """

    rows: Ints  # row indices, ordered by cell
    row_start: Ints  # the offset of each cell in rows
    group_start: Ints  # the first cell of each group of folds
    weights: Floats  # (n_cells, 8): the training weight of the cell's rows in each fold
    fraction: Floats  # the cell's fraction of the fold's cumulative row count
    between_weights: (
        Floats  # the weight of the squared distance from the running mean to the cell's
    )
    counts: Floats  # (n_groups, 8): the number of training rows
    max_rank: Floats  # (n_groups, 8)

    @classmethod
    def from_folds(cls, folds: FoldWeights, n_rows: int) -> RowCells:
        """Partition ``n_rows`` rows by their training weights in ``folds``."""
        padding = (0, -len(folds.weights) % WIDTH)
        groups = np.pad(folds.weights[:, :n_rows], (padding, (0, 0))).reshape(-1, WIDTH, n_rows)
        rows, sizes, weights, cumulative_counts = zip(*map(_partition_rows, groups), strict=True)
        size, weight, cumulative = (
            np.concatenate(sizes),
            np.vstack(weights),
            np.vstack(cumulative_counts),
        )
        cell_counts = size[:, None] * weight
        fraction = cell_counts / np.maximum(cumulative, 1)
        return cls(
            rows=np.concatenate(rows).astype(np.uint32),
            row_start=np.cumsum([0, *size]),
            group_start=np.cumsum([0, *map(len, sizes)]),
            weights=np.ascontiguousarray(weight),
            fraction=np.ascontiguousarray(fraction),
            between_weights=np.ascontiguousarray((cumulative - cell_counts) * fraction),
            counts=groups.sum(axis=2),
            max_rank=np.pad(folds.max_rank, padding).reshape(-1, WIDTH).astype(float),
        )


def _partition_rows(weights: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """Return the row order and each cell's size, weights and cumulative row count."""
    rows = np.lexsort(weights)
    sorted_weights = weights.T[rows]
    starts = np.flatnonzero(np.r_[True, (sorted_weights[1:] != sorted_weights[:-1]).any(axis=1)])
    ends = [*starts[1:], len(rows)]
    cell_starts = np.concatenate(
        [np.arange(*cell, MAX_CELL_ROWS) for cell in zip(starts, ends, strict=True)]
    )
    sizes = np.diff(cell_starts, append=len(rows))
    return (
        rows,
        sizes,
        sorted_weights[cell_starts],
        np.cumsum(sizes[:, None] * sorted_weights[cell_starts], axis=0),
    )


class ValidationRows(NamedTuple):
    """The held-out rows of all folds, each fold padded to a multiple of the vector width."""

    panels: Floats  # the spectra, with a last column of ones for the intercept
    y: Floats
    strip_start: Ints  # the first strip of each fold in panels
    n: int

    @classmethod
    def from_folds(cls, data: PackedRows, folds: FoldWeights) -> ValidationRows:
        sizes, rows = np.diff(folds.validation_start), folds.validation_rows
        strip_start = np.cumsum([0, *-(-sizes // WIDTH)])
        indices = np.arange(len(rows)) + np.repeat(
            strip_start[:-1] * WIDTH - folds.validation_start[:-1], sizes
        )
        panels = allocate_aligned(strip_start[-1], data.panels.shape[1] + 1, WIDTH)
        panels[indices // WIDTH, :-1, indices % WIDTH] = data.panels[rows // WIDTH, :, rows % WIDTH]
        panels[indices // WIDTH, -1, indices % WIDTH] = 1.0
        y = np.zeros(strip_start[-1] * WIDTH)
        y[indices] = data.y[rows]
        return cls(panels, y, strip_start, len(rows))


class CrossProducts(NamedTuple):
    """The column means and the centred X'X of each fold, with y as the last column."""

    triangles: Floats  # (n_groups, n_entries, 8), indexed by get_triangle_index
    means: Floats  # (n_groups, n_columns, 8)

    @classmethod
    def allocate(cls, n_groups: int, n_columns: int) -> CrossProducts:
        triangles = allocate_aligned(n_groups, count_triangle_entries(n_columns), WIDTH)
        return cls(
            triangles, allocate_aligned(n_groups, round_up_to_vector_width(n_columns + 1), WIDTH)
        )


class CellBuffers(NamedTuple):
    """Work buffers for computing cross-products."""

    columns: Ints  # the subset's column indices, followed by that of y
    all_indices: Ints  # 0, 1, 2, ...
    values: Floats  # (n_rows, n_columns): the centred values of one cell
    panels: Floats  # a view of values as strips of columns
    shift: Floats  # (n_columns, 8): the cell's mean minus the running mean
    products: Floats  # one band of the cell's cross-products

    @classmethod
    def allocate(cls, n_variables: int, max_width: int) -> CellBuffers:
        # An odd number of cache lines per row distributes the rows over the cache sets.
        n_columns = round_up_to_vector_width(max_width + WIDTH) | WIDTH
        values = allocate_aligned(MAX_CELL_ROWS, n_columns)
        return cls(
            columns=np.zeros(n_variables + WIDTH, dtype=np.uint32),
            all_indices=np.arange(max(n_columns, MAX_CELL_ROWS), dtype=np.uint32),
            values=values,
            panels=values.reshape(MAX_CELL_ROWS, -1, WIDTH).transpose(1, 0, 2),
            shift=allocate_aligned(n_columns, WIDTH),
            products=allocate_aligned(LANES, n_columns),
        )


class CovarianceBuffers(NamedTuple):
    """One thread's buffers for subsets of up to ``max_width`` columns. Last axes are folds."""

    max_width: int
    cell: CellBuffers
    subset_products: CrossProducts  # used when the full products are not precomputed
    triangle: Floats  # the subset's X'X, with its diagonal halved
    means: Floats
    metric: Floats  # per column: 1 or 1 / variance, and 0 for a constant one
    inverse_metric: Floats
    covariance: Floats  # X'y, deflated
    basis: Floats  # (n_components, n_columns): the weight vectors
    duals: Floats  # the loadings
    projections: Floats  # the new weight vector's projection on each previous one
    coefficients: Floats  # (n_components, n_columns), with the intercept last
    predicted: Floats  # (LANES, n_validation)

    @classmethod
    def allocate(
        cls, n_variables: int, max_width: int, n_validation: int, n_components: int
    ) -> CovarianceBuffers:
        n_columns = (max_width + BAND_ROWS) | 1
        return cls(
            max_width=max_width,
            cell=CellBuffers.allocate(n_variables, max_width),
            subset_products=CrossProducts.allocate(1, max_width),
            triangle=allocate_aligned(count_triangle_entries(max_width), WIDTH),
            means=allocate_aligned(n_columns, WIDTH),
            metric=allocate_aligned(n_columns, WIDTH),
            inverse_metric=allocate_aligned(n_columns, WIDTH),
            covariance=allocate_aligned(n_columns, WIDTH),
            basis=allocate_aligned(n_components + 1, n_columns, WIDTH),
            duals=allocate_aligned(n_components + 1, n_columns, WIDTH),
            projections=allocate_aligned(n_components + 1, WIDTH),
            coefficients=allocate_aligned(n_components + LANES, n_columns, WIDTH),
            predicted=allocate_aligned(LANES, round_up_to_vector_width(n_validation)),
        )
