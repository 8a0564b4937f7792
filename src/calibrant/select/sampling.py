"""Random subsets. The random numbers come from NumPy, whose seed does not apply in numba code."""

import numpy as np

from calibrant.base import Training
from calibrant.data import Bools, Floats, Ints
from calibrant.engine.jit import compile_kernel
from calibrant.engine.threads import run_batches

_BLOCK_SIZE = 250


def draw_weighted_subsets(
    rng: np.random.Generator, weights: Floats, count: int, n_draws: int, n_jobs: int = 1
) -> Bools:
    """Return ``count`` masks, each marking ``n_draws`` weighted draws with replacement."""
    candidates = weights.nonzero()[0]
    cumulative = weights[candidates].cumsum()
    masks = np.zeros((count, len(weights)), dtype=bool)
    # Each block has its own generator, so the result does not depend on the thread count.
    generators = rng.spawn(-(-count // _BLOCK_SIZE)) if count > _BLOCK_SIZE else [rng]

    def draw_batch(batch: slice) -> None:
        for start in range(batch.start, batch.stop, _BLOCK_SIZE):
            block = masks[start : start + _BLOCK_SIZE]
            uniform = generators[start // _BLOCK_SIZE].random((len(block), n_draws))
            _mark_draws(block, candidates, cumulative / cumulative[-1], uniform)

    run_batches(draw_batch, count, n_jobs, _BLOCK_SIZE)
    return masks


@compile_kernel
def _mark_draws(masks: Bools, candidates: Ints, cumulative: Floats, uniform: Floats) -> None:
    """Mark in each mask the candidates that its row of ``uniform`` selects by inverse CDF."""
    # A guide table replaces each draw's binary search by one or two steps. Its size is a power of
    # two, so that scaling by it is exact.
    table_size = 1
    while table_size < 4 * len(candidates):
        table_size *= 2
    guide, index = np.empty(table_size, dtype=np.int32), 0
    for slot in range(table_size):
        while cumulative[index] * table_size <= slot:
            index += 1
        guide[slot] = index
    for row in range(len(masks)):
        for u in uniform[row]:
            index = guide[int(u * table_size)]
            while cumulative[index] <= u:
                index += 1
            masks[row, candidates[index]] = True


def draw_balanced_subsets(rng: np.random.Generator, count: int, column_counts: Ints) -> Bools:
    """Return ``count`` random masks, of which exactly ``column_counts[j]`` include column j."""
    majority = 2 * column_counts > count
    minority_counts = np.where(majority, count - column_counts, column_counts)
    masks = np.tile(majority, (count, 1))
    _toggle_random_rows(masks, majority, minority_counts, rng.random(minority_counts.sum()))
    return masks


@compile_kernel
def _toggle_random_rows(masks: Bools, majority: Bools, sizes: Ints, uniform: Floats) -> None:
    """Toggle ``sizes[j]`` distinct rows of each column j, by Floyd's sampling algorithm."""
    count, n_used = len(masks), 0
    flipped_for = np.full(count, -1, dtype=np.int32)
    for column in range(len(sizes)):
        value = not majority[column]
        for last in range(count - sizes[column], count):
            row = int(uniform[n_used] * (last + 1))
            n_used += 1
            row = last if flipped_for[row] == column else row
            flipped_for[row] = column
            masks[row, column] = value


@compile_kernel
def add_random_variables(masks: Bools, allowed: Bools, n_added: Ints, uniform: Floats) -> Bools:
    """Return each mask with ``n_added`` random ``allowed`` variables added, or all that remain.

    Each row of ``uniform`` needs one random number for each variable added to its mask.
    """
    masks = masks.copy()
    candidates = np.empty(len(allowed), dtype=np.int64)
    for row in range(len(masks)):
        n_candidates = 0
        for column in range(len(allowed)):
            if allowed[column] and not masks[row, column]:
                candidates[n_candidates] = column
                n_candidates += 1
        for draw in range(min(n_added[row], n_candidates)):
            index = int(uniform[row, draw] * n_candidates)
            masks[row, candidates[index]] = True
            n_candidates -= 1
            candidates[index] = candidates[n_candidates]
    return masks


def draw_row_masks(rng: np.random.Generator, data: Training, count: int, fraction: float) -> Bools:
    """Return ``count`` row masks, each with a random ``fraction`` of the groups."""
    n_groups = data.n_groups
    size = min(n_groups, max(2, int(fraction * n_groups + 1e-9)))
    return np.ascontiguousarray(
        draw_balanced_subsets(rng, n_groups, np.full(count, size))[data.groups].T
    )


@compile_kernel
def keep_largest(values: Floats, masks: Bools, sizes: Ints) -> Bools:
    """Keep in each mask the ``sizes`` columns of largest ``abs(values)``; lower index on ties."""
    result = np.zeros(masks.shape, dtype=np.bool_)
    for row in range(len(masks)):
        columns = np.flatnonzero(masks[row])
        order = np.argsort(-np.abs(values[row][columns]), kind="mergesort")
        for index in order[: sizes[row]]:
            result[row, columns[index]] = True
    return result
