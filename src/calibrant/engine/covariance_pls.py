"""PLS by a recurrence on X'X and X'y: the variable-space route.

Each SIMD lane holds one of up to eight folds, so the recurrence needs no horizontal sums and uses
full vectors even for narrow subsets.
"""

from typing import Any

import numpy as np

from calibrant.data import Bools, Floats, Ints
from calibrant.engine.buffers import LANES, PackedRows
from calibrant.engine.covariance_buffers import (
    BAND_ROWS,
    CovarianceBuffers,
    CrossProducts,
    RowCells,
    ValidationRows,
)
from calibrant.engine.cross_products import compute_cross_products, get_triangle_index
from calibrant.engine.jit import compile_helper, compile_inline, compile_kernel
from calibrant.engine.linalg import find_selected_columns, multiply_panels
from calibrant.engine.simd import WIDTH, broadcast, divide_if_above, load, reduce_sum, store

# A direction whose variance is below this fraction of the total is rounding error.
_RANK_TOLERANCE = 1e-14
# A column whose variance is below this fraction of its squared mean counts as constant.
_CONSTANT_TOLERANCE = 1e-20


@compile_helper
def _gather_triangle(
    source: CrossProducts, group: int, columns: Ints, width: int, buffers: CovarianceBuffers
) -> None:
    """Copy the X'X of the selected ``columns`` from ``source`` to ``buffers.triangle``."""
    triangles, index, zero = source.triangles, 0, np.intp(0)
    for row in range(0, width, BAND_ROWS):
        a, b = get_triangle_index(columns[row], zero), get_triangle_index(columns[row + 1], zero)
        c, d = (
            get_triangle_index(columns[row + 2], zero),
            get_triangle_index(columns[row + 3], zero),
        )
        for j in range(row):
            for start in (a, b, c, d):
                store(
                    buffers.triangle,
                    (index, 0),
                    load(triangles, (group, start + BAND_ROWS * columns[j], 0)),
                )
                index += 1
        for j in range(row, row + BAND_ROWS):
            for i in range(row, row + BAND_ROWS):
                value = load(
                    triangles, (group, get_triangle_index(columns[max(i, j)], columns[j]), 0)
                )
                # Halve the diagonal: the product adds the triangle and its transpose.
                store(
                    buffers.triangle,
                    (index, 0),
                    broadcast(1.0 if i > j else 0.5 * (i == j)) * value,
                )
                index += 1


@compile_helper
def _initialize_fit(
    source: CrossProducts,
    group: int,
    columns: Ints,
    width: int,
    buffers: CovarianceBuffers,
    row_count: Any,
    scale: bool,
) -> Any:
    """Copy the means and X'y, set the column weights, and return the weighted trace of X'X."""
    triangles, trace, ones = source.triangles, broadcast(0.0), broadcast(1.0)
    for j in range(width):
        variance = load(triangles, (group, get_triangle_index(columns[j], columns[j]), 0))
        mean = load(source.means, (group, columns[j], 0))
        floor = broadcast(_CONSTANT_TOLERANCE) * row_count * mean * mean
        metric = divide_if_above(ones if scale else variance, variance, floor)
        store(buffers.means, (j, 0), mean)
        store(buffers.metric, (j, 0), metric)
        store(buffers.inverse_metric, (j, 0), variance if scale else ones)
        store(
            buffers.covariance,
            (j, 0),
            load(triangles, (group, get_triangle_index(columns[width], columns[j]), 0)),
        )
        trace += metric * variance
    store(buffers.means, (width, 0), load(source.means, (group, columns[width], 0)))
    for j in range(width, width + BAND_ROWS - 1):
        store(buffers.metric, (j, 0), broadcast(0.0))
    return trace


@compile_inline
def _compute_next_direction(buffers: CovarianceBuffers, size: int, component: int) -> None:
    """Set the next weight vector to the weighted X'y, orthogonalised against all previous ones.

    In exact arithmetic the last one would suffice; the others correct for rounding.
    """
    basis, duals = buffers.basis, buffers.duals
    for j in range(size):
        store(
            basis,
            (component, j, 0),
            load(buffers.metric, (j, 0)) * load(buffers.covariance, (j, 0)),
        )
    for k in range(component):
        a = b = c = d = broadcast(0.0)
        for j in range(0, size, BAND_ROWS):
            a = a + load(duals, (k, j, 0)) * load(basis, (component, j, 0))
            b = b + load(duals, (k, j + 1, 0)) * load(basis, (component, j + 1, 0))
            c = c + load(duals, (k, j + 2, 0)) * load(basis, (component, j + 2, 0))
            d = d + load(duals, (k, j + 3, 0)) * load(basis, (component, j + 3, 0))
        store(buffers.projections, (k, 0), (a + b) + (c + d))
    for j in range(0, size, BAND_ROWS):
        a, b = load(basis, (component, j, 0)), load(basis, (component, j + 1, 0))
        c, d = load(basis, (component, j + 2, 0)), load(basis, (component, j + 3, 0))
        for k in range(component):
            projection = load(buffers.projections, (k, 0))
            a -= projection * load(basis, (k, j, 0))
            b -= projection * load(basis, (k, j + 1, 0))
            c -= projection * load(basis, (k, j + 2, 0))
            d -= projection * load(basis, (k, j + 3, 0))
        _store_band(basis, component, j, (a, b, c, d))


@compile_inline
def _store_band(array: Floats, component: int, first: int, band: Any) -> None:
    for i in range(BAND_ROWS):
        store(array, (component, first + i, 0), band[i])


@compile_inline
def _multiply_symmetric(buffers: CovarianceBuffers, size: int, component: int) -> None:
    """Store X'X times the weight vector in ``duals``, reading the triangle once."""
    triangle, basis, product, zero = buffers.triangle, buffers.basis, buffers.duals, broadcast(0.0)
    index = 0
    for row in range(0, size, BAND_ROWS):
        w, x = load(basis, (component, row, 0)), load(basis, (component, row + 1, 0))
        y, z = load(basis, (component, row + 2, 0)), load(basis, (component, row + 3, 0))
        _store_band(product, component, row, (zero, zero, zero, zero))
        w_sum = x_sum = y_sum = z_sum = zero
        for j in range(row + BAND_ROWS):
            weight = load(basis, (component, j, 0))
            a, b = load(triangle, (index, 0)), load(triangle, (index + 1, 0))
            c, d = load(triangle, (index + 2, 0)), load(triangle, (index + 3, 0))
            index += BAND_ROWS
            w_sum, x_sum = w_sum + a * weight, x_sum + b * weight
            y_sum, z_sum = y_sum + c * weight, z_sum + d * weight
            store(
                product,
                (component, j, 0),
                load(product, (component, j, 0)) + a * w + b * x + c * y + d * z,
            )
        w_sum, x_sum = (
            w_sum + load(product, (component, row, 0)),
            x_sum + load(product, (component, row + 1, 0)),
        )
        y_sum += load(product, (component, row + 2, 0))
        z_sum += load(product, (component, row + 3, 0))
        _store_band(product, component, row, (w_sum, x_sum, y_sum, z_sum))


@compile_helper
def _fit_components(
    buffers: CovarianceBuffers, width: int, max_rank: Any, trace: Any, n_components: int
) -> None:
    """Fill one row of coefficients for each component count. Past a fold's rank the slope is 0."""
    size, means, zero = -(-width // BAND_ROWS) * BAND_ROWS, buffers.means, broadcast(0.0)
    intercept = load(means, (width, 0))
    for component in range(n_components):
        inverse = y_covariance = zero
        if component < width:
            _compute_next_direction(buffers, size, component)
            _multiply_symmetric(buffers, size, component)
            variance = squared_norm = zero
            for j in range(width):
                direction, covariance = (
                    load(buffers.basis, (component, j, 0)),
                    load(buffers.covariance, (j, 0)),
                )
                variance = variance + direction * load(buffers.duals, (component, j, 0))
                y_covariance = y_covariance + direction * covariance
                weighted_square = direction * direction * load(buffers.inverse_metric, (j, 0))
                squared_norm = (
                    squared_norm
                    + weighted_square
                    + covariance * covariance * load(buffers.metric, (j, 0))
                )
            within_rank = divide_if_above(max_rank, max_rank, broadcast(float(component)))
            inverse = divide_if_above(
                within_rank, variance, broadcast(_RANK_TOLERANCE) * trace * squared_norm
            )
        slope, offset = y_covariance * inverse, zero
        for j in range(width):
            product, direction = (
                load(buffers.duals, (component, j, 0)),
                load(buffers.basis, (component, j, 0)),
            )
            store(buffers.covariance, (j, 0), load(buffers.covariance, (j, 0)) - slope * product)
            store(buffers.duals, (component, j, 0), product * inverse)
            previous = load(buffers.coefficients, (component - 1, j, 0)) if component else zero
            store(buffers.coefficients, (component, j, 0), previous + slope * direction)
            offset = offset + direction * load(means, (j, 0))
        intercept -= slope * offset
        store(buffers.coefficients, (component, width, 0), intercept)


@compile_inline
def _add_squared_errors(
    validation: ValidationRows,
    fold: int,
    buffers: CovarianceBuffers,
    width: int,
    out: Floats,
    subset: int,
) -> None:
    """Add the squared held-out errors of ``fold`` to ``out[subset]``."""
    n_components, strip, columns = out.shape[1], validation.strip_start[fold], buffers.cell.columns
    size, coefficients = (
        (validation.strip_start[fold + 1] - strip) * WIDTH,
        buffers.coefficients[:, :, fold % WIDTH],
    )
    for first in range(0, n_components, LANES):
        multiply_panels(
            buffers.predicted,
            coefficients,
            first,
            validation.panels,
            strip,
            size,
            columns,
            width + 1,
        )
        for lane in range(min(LANES, n_components - first)):
            squares = broadcast(0.0)
            for offset in range(0, size, WIDTH):
                error = load(buffers.predicted, (lane, offset)) - load(
                    validation.y, (strip * WIDTH + offset,)
                )
                squares += error * error
            out[subset, first + lane] += reduce_sum(squares)


@compile_kernel
def compute_rmsecv_from_covariance(
    data: PackedRows,
    cells: RowCells,
    validation: ValidationRows,
    precomputed: CrossProducts,
    buffers: CovarianceBuffers,
    scale: bool,
    masks: Bools,
    subsets: Ints,
    out: Floats,
) -> None:
    """Write the RMSECV of each of ``subsets``, for each component count, to ``out``.

    ``precomputed`` holds the cross-products of all columns. If it is empty, they are computed for
    each subset.
    """
    n_components, columns, n_folds = (
        out.shape[1],
        buffers.cell.columns,
        len(validation.strip_start) - 1,
    )
    for subset in subsets:
        width = find_selected_columns(masks, subset, columns)
        for j in range(width, width + BAND_ROWS):
            columns[j] = masks.shape[1]
        for component in range(n_components):
            out[subset, component] = 0.0
        for group in range(len(cells.counts)):
            source, slot, indices = precomputed, group, columns
            if not len(precomputed.triangles):
                source, slot, indices = buffers.subset_products, 0, buffers.cell.all_indices
                compute_cross_products(data, cells, group, buffers.cell, width, source, slot)
            _gather_triangle(source, slot, indices, width, buffers)
            row_count = load(cells.counts, (group, 0))
            trace = _initialize_fit(source, slot, indices, width, buffers, row_count, scale)
            _fit_components(buffers, width, load(cells.max_rank, (group, 0)), trace, n_components)
            for fold in range(group * WIDTH, min((group + 1) * WIDTH, n_folds)):
                _add_squared_errors(validation, fold, buffers, width, out, subset)
        for component in range(n_components):
            out[subset, component] = np.sqrt(out[subset, component] / validation.n)
