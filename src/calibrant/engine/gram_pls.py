"""PLS by a recurrence on the scores: the sample-space and direct routes.

Each component's score is XX' times the training residual, orthogonalised against the previous
scores. Held-out rows are included with weight 0, so their predictions need no separate pass. The
sample-space route stores the Gram matrix XX'; the direct route multiplies by X' and then by X.
"""

import numpy as np

from calibrant.data import Bools, Floats, Ints
from calibrant.engine.buffers import GRAM_CHUNK, LANES, FoldWeights, GramBuffers, PackedRows
from calibrant.engine.jit import compile_helper, compile_inline, compile_kernel
from calibrant.engine.linalg import find_selected_columns, multiply_panels, transpose_tile
from calibrant.engine.simd import WIDTH, broadcast, load, reduce_sum, store

# The Gram matrix is rebuilt after this many subsets. That bounds its accumulated rounding error and
# makes the error independent of how the subsets are divided among threads.
GRAM_REBUILD_INTERVAL = 32
# A score below this fraction of trace(XX') times the residual is rounding error: the rank is
# reached.
_RANK_TOLERANCE = 2e-15


@compile_helper
def _fit_mean(data: PackedRows, weights: Floats, fit: int, buffers: GramBuffers, lane: int) -> None:
    """Fit the weighted mean of y, as a component with a constant score."""
    weight_sum = y_sum = broadcast(0.0)
    for offset in range(0, data.n, WIDTH):
        weight_sum = weight_sum + load(weights, (fit, offset))
        y_sum = y_sum + load(weights, (fit, offset)) * load(data.y, (offset,))
    buffers.inverse_norms[lane, 0] = 1.0 / reduce_sum(weight_sum)
    mean = broadcast(reduce_sum(y_sum) / reduce_sum(weight_sum))
    for offset in range(0, data.n, WIDTH):
        weight, residual = load(weights, (fit, offset)), load(data.y, (offset,)) - mean
        store(buffers.basis, (lane, 0, offset), broadcast(1.0))
        store(buffers.residual, (lane, offset), residual)
        store(buffers.weighted_residual, (lane, offset), weight * residual)
    buffers.rank[lane] = 0


@compile_inline
def _compute_projections(
    n: int, weights: Floats, fit: int, buffers: GramBuffers, lane: int, component: int
) -> None:
    """Compute the projection of the new score on every previous one.

    In exact arithmetic only the last is non-zero; the others correct for rounding.
    """
    basis = buffers.basis
    for first in range(0, component + 1, 4):
        a = b = c = d = broadcast(0.0)
        for offset in range(0, n, WIDTH):
            weighted = load(weights, (fit, offset)) * load(buffers.score, (lane, offset))
            a = a + weighted * load(basis, (lane, first, offset))
            b = b + weighted * load(basis, (lane, min(first + 1, component), offset))
            c = c + weighted * load(basis, (lane, min(first + 2, component), offset))
            d = d + weighted * load(basis, (lane, min(first + 3, component), offset))
        sums = reduce_sum(a), reduce_sum(b), reduce_sum(c), reduce_sum(d)
        for j in range(first, min(first + 4, component + 1)):
            buffers.projections[lane, component, j] = (
                sums[j - first] * buffers.inverse_norms[lane, j]
            )


@compile_inline
def _add_component(
    n: int, weights: Floats, fit: int, buffers: GramBuffers, lane: int, component: int
) -> None:
    """Orthogonalise the lane's new score and add it as a component, unless it is negligible."""
    _compute_projections(n, weights, fit, buffers, lane, component)
    score_squares = covariance = residual_squares = broadcast(0.0)
    for offset in range(0, n, WIDTH):
        score, weighted_residual = (
            load(buffers.score, (lane, offset)),
            load(buffers.weighted_residual, (lane, offset)),
        )
        for j in range(component + 1):
            score -= broadcast(buffers.projections[lane, component, j]) * load(
                buffers.basis, (lane, j, offset)
            )
        store(buffers.basis, (lane, component + 1, offset), score)
        score_squares = score_squares + load(weights, (fit, offset)) * score * score
        covariance = covariance + score * weighted_residual
        residual_squares = residual_squares + weighted_residual * weighted_residual
    if not reduce_sum(score_squares) > buffers.noise_floor[lane] * reduce_sum(residual_squares):
        return
    inverse = 1.0 / reduce_sum(score_squares)
    slope = reduce_sum(covariance) * inverse
    for offset in range(0, n, WIDTH):
        score, weight = (
            load(buffers.basis, (lane, component + 1, offset)),
            load(weights, (fit, offset)),
        )
        residual = load(buffers.residual, (lane, offset)) - broadcast(slope) * score
        store(buffers.residual, (lane, offset), residual)
        store(buffers.weighted_residual, (lane, offset), weight * residual)
    buffers.slopes[lane, component], buffers.inverse_norms[lane, component + 1] = slope, inverse
    buffers.rank[lane] = component + 1


@compile_helper
def _fit_lanes(
    data: PackedRows,
    folds: FoldWeights,
    first: int,
    buffers: GramBuffers,
    width: int,
    n_components: int,
    gram: bool,
) -> None:
    """Fit up to ``LANES`` folds from ``first`` on, and store their held-out errors."""
    n, n_lanes, zero = data.n, min(LANES, len(folds.weights) - first), np.intp(0)
    for lane in range(n_lanes):
        _fit_mean(data, folds.weights, first + lane, buffers, lane)
    for component in range(n_components):
        if component < width and gram:
            multiply_panels(
                buffers.score,
                buffers.weighted_residual,
                zero,
                buffers.matrix,
                zero,
                n,
                data.all_indices,
                n,
            )
        elif component < width:
            direction = buffers.direction
            multiply_panels(
                direction,
                buffers.weighted_residual,
                zero,
                buffers.matrix,
                zero,
                width,
                data.all_indices,
                n,
            )
            for lane in range(n_lanes):
                for offset in range(0, width, WIDTH):
                    scaled = load(direction, (lane, offset)) * load(buffers.metric, (lane, offset))
                    store(direction, (lane, offset), scaled)
                    store(buffers.directions, (lane, component, offset), scaled)
            panels = buffers.subset_panels if width < data.panels.shape[1] else data.panels
            multiply_panels(
                buffers.score, direction, zero, panels, zero, n, data.all_indices, width
            )
        for lane in range(n_lanes):
            fit = first + lane
            if buffers.rank[lane] == component and component < min(width, folds.max_rank[fit]):
                _add_component(n, folds.weights, fit, buffers, lane, component)
            for index in range(folds.validation_start[fit], folds.validation_start[fit + 1]):
                buffers.errors[component, index] = buffers.residual[
                    lane, folds.validation_rows[index]
                ]


@compile_helper
def _gather_columns(data: PackedRows, buffers: GramBuffers, width: int) -> None:
    """Copy the subset's columns to contiguous memory for prefetching, and also transposed."""
    for strip in range(len(data.panels)):
        for j in range(width if width < data.panels.shape[1] else 0):
            store(
                buffers.subset_panels,
                (strip, j, 0),
                load(data.panels, (strip, buffers.columns[j], 0)),
            )
        for j in range(0, width, WIDTH):
            transpose_tile(
                data.panels, strip, buffers.columns, j, buffers.matrix, j // WIDTH, strip * WIDTH
            )


@compile_helper
def _set_column_weights(
    data: PackedRows,
    weights: Floats,
    fit: int,
    buffers: GramBuffers,
    lane: int,
    width: int,
    scale: bool,
) -> None:
    """Set each column's weight: its inverse training variance if ``scale``, else 1."""
    trace = 0.0
    for offset in range(0, width, WIDTH):
        count, mean, squares = 0.0, broadcast(0.0), broadcast(0.0)
        if scale:
            for i in range(data.n):
                count += weights[fit, i]
                mean += broadcast(weights[fit, i]) * load(buffers.matrix, (offset // WIDTH, i, 0))
            mean = mean * broadcast(1.0 / count)
            for i in range(data.n):
                centred = load(buffers.matrix, (offset // WIDTH, i, 0)) - mean
                squares += broadcast(weights[fit, i]) * centred * centred
        store(buffers.metric, (lane, offset), squares)
        for j in range(offset, min(offset + WIDTH, width)):
            sum_squares, factor = data.sum_squares[buffers.columns[j]], 1.0
            if scale:
                varies = buffers.metric[lane, j] > 1e-20 * sum_squares
                factor = (count - 1) / buffers.metric[lane, j] if varies else 0.0
            buffers.metric[lane, j] = factor
            trace += factor * sum_squares
    buffers.noise_floor[lane] = (_RANK_TOLERANCE * trace) ** 2


@compile_helper
def _add_to_gram(data: PackedRows, buffers: GramBuffers, columns: Ints) -> None:
    """Add the signed outer products of ``columns`` to the Gram matrix's lower triangle."""
    gram, signed, sums, zero = buffers.matrix, buffers.signed.T, buffers.score, np.intp(0)
    for row in range(0, data.n, LANES):
        size = min(row + LANES, data.n)
        multiply_panels(sums, signed, row, data.panels, zero, size, columns, len(columns))
        for offset in range(0, size, WIDTH):
            for i in range(LANES):
                index = offset // WIDTH, row + i, 0
                store(gram, index, load(gram, index) + load(sums, (i, offset)))


@compile_helper
def _update_gram(
    data: PackedRows, buffers: GramBuffers, gram_mask: Bools, masks: Bools, subset: int
) -> None:
    """Update the Gram matrix, and ``gram_mask`` with it, to the columns of ``masks[subset]``."""
    for column in range(len(gram_mask)):
        buffers.changed[0, column] = gram_mask[column] != masks[subset, column]
    count = find_selected_columns(buffers.changed, np.intp(0), buffers.columns)
    for first in range(0, count, GRAM_CHUNK):
        columns = buffers.columns[first : min(first + GRAM_CHUNK, count)]
        for j in range(len(columns)):
            gram_mask[columns[j]] = masks[subset, columns[j]]
            sign = broadcast(1.0 if gram_mask[columns[j]] else -1.0)
            for strip in range(len(data.panels)):
                vector = load(data.panels, (strip, columns[j], 0))
                store(buffers.signed, (j, strip * WIDTH), sign * vector)
        _add_to_gram(data, buffers, columns)
    gram = buffers.matrix
    for strip in range(1, len(gram)):
        for other_strip in range(strip):
            transpose_tile(
                gram, other_strip, data.all_indices, strip * WIDTH, gram, strip, other_strip * WIDTH
            )


@compile_helper
def _write_pooled_rmse(errors: Floats, out: Floats, subset: int) -> None:
    """Write the root mean square of each row of ``errors`` to ``out[subset]``."""
    for component in range(len(errors)):
        squares = 0.0
        for index in range(errors.shape[1]):
            squares += errors[component, index] * errors[component, index]
        out[subset, component] = np.sqrt(squares / errors.shape[1])


@compile_kernel
def compute_rmsecv_from_gram(
    data: PackedRows,
    folds: FoldWeights,
    buffers: GramBuffers,
    full_gram: Floats,
    gram_mask: Bools,
    masks: Bools,
    subsets: Ints,
    out: Floats,
) -> None:
    """Write the RMSECV of each of ``subsets``, for each component count, to ``out``.

    Each Gram matrix is updated from whichever needs the fewest column changes: zero, ``full_gram``
    or that of the previous subset, whose columns ``gram_mask`` marks.
    """
    n_variables, gram = len(gram_mask), buffers.matrix
    full_trace, max_trace, last_width = 0.0, 0.0, 0
    for column in range(n_variables):
        full_trace += data.sum_squares[column]
    for position in range(len(subsets)):
        subset = subsets[position]
        width, n_shared, trace = find_selected_columns(masks, subset, buffers.columns), 0, 0.0
        for j in range(width):
            n_shared += gram_mask[buffers.columns[j]]
            trace += data.sum_squares[buffers.columns[j]]
        update_cost, last_width = width + last_width - 2 * n_shared, width
        # Subtracting from a much larger matrix would leave that matrix's rounding error.
        from_full = n_variables - width < width and full_trace < 4 * trace
        rebuild_cost = n_variables - width if from_full else width
        if (
            position % GRAM_REBUILD_INTERVAL == 0
            or update_cost >= rebuild_cost
            or max_trace > 4 * trace
        ):
            max_trace = full_trace if from_full else 0.0
            for column in range(n_variables):
                gram_mask[column] = from_full
            for strip in range(len(gram)):
                for row in range(strip * WIDTH, gram.shape[1]):
                    start = load(full_gram, (strip, row, 0)) if from_full else broadcast(0.0)
                    store(gram, (strip, row, 0), start)
        _update_gram(data, buffers, gram_mask, masks, subset)
        max_trace = max(max_trace, trace)
        for lane in range(LANES):
            buffers.noise_floor[lane] = (_RANK_TOLERANCE * max_trace) ** 2
        for first in range(0, len(folds.weights), LANES):
            _fit_lanes(data, folds, first, buffers, width, out.shape[1], np.bool_(True))
        _write_pooled_rmse(buffers.errors, out, subset)


@compile_kernel
def compute_rmsecv_without_gram(
    data: PackedRows,
    folds: FoldWeights,
    buffers: GramBuffers,
    scale: bool,
    masks: Bools,
    subsets: Ints,
    out: Floats,
) -> None:
    """Write the RMSECV of each of ``subsets``, for each component count, to ``out``."""
    for subset in subsets:
        width = find_selected_columns(masks, subset, buffers.columns)
        _gather_columns(data, buffers, width)
        for first in range(0, len(folds.weights), LANES):
            for lane in range(min(LANES, len(folds.weights) - first)):
                _set_column_weights(data, folds.weights, first + lane, buffers, lane, width, scale)
            _fit_lanes(data, folds, first, buffers, width, out.shape[1], np.bool_(False))
        _write_pooled_rmse(buffers.errors, out, subset)


@compile_kernel
def fit_coefficients_without_gram(
    data: PackedRows,
    folds: FoldWeights,
    buffers: GramBuffers,
    scale: bool,
    masks: Bools,
    n_components: Ints,
    out: Floats,
) -> None:
    """Add the coefficients of each fit to its row of ``out``.

    ``LANES`` fits at a time are computed on the union of their masks.
    """
    width = np.intp(0)
    for first in range(0, len(masks), LANES):
        n_lanes, max_components = min(LANES, len(masks) - first), np.intp(0)
        count, changed = np.intp(0), first == 0
        for column in range(masks.shape[1]):
            used = False
            for lane in range(n_lanes):
                used |= masks[first + lane, column]
            if used:
                changed |= buffers.columns[count] != column
                buffers.columns[count] = column
                count += 1
        if changed or count != width:
            width = count
            _gather_columns(data, buffers, width)
        for lane in range(n_lanes):
            _set_column_weights(data, folds.weights, first + lane, buffers, lane, width, scale)
            trace = 0.0
            for j in range(width):
                buffers.metric[lane, j] *= masks[first + lane, buffers.columns[j]]
                trace += buffers.metric[lane, j] * data.sum_squares[buffers.columns[j]]
            buffers.noise_floor[lane] = (_RANK_TOLERANCE * trace) ** 2
            max_components = max(max_components, n_components[first + lane])
        _fit_lanes(data, folds, first, buffers, width, max_components, np.bool_(False))
        for lane in range(n_lanes):
            # Each score is X times its weight vector minus previous scores: back-substitute.
            for component in range(min(buffers.rank[lane], n_components[first + lane]) - 1, -1, -1):
                slope = buffers.slopes[lane, component]
                for previous in range(component):
                    buffers.slopes[lane, previous] -= (
                        slope * buffers.projections[lane, component, previous + 1]
                    )
                for j in range(width):
                    out[first + lane, buffers.columns[j]] += (
                        slope * buffers.directions[lane, component, j]
                    )
