"""Maximin selection of rows by matrix products, without a full distance matrix."""

from collections.abc import Sequence

import numpy as np

from calibrant.data import Floats, Ints

_POOL_SIZE, _BLOCK_ROWS = 512, 4096


class Distance:
    """The Euclidean distance between rows. ``radii`` holds their distances from a central row."""

    def __init__(self, points: Floats) -> None:
        # Centring limits rounding error, and centring on a row keeps integer data exact.
        mean = points.mean(axis=0)
        central = (np.einsum("ij,ij->i", points, points) - 2 * points @ mean).argmin()
        self._points = points - points[central]
        self._norms = np.einsum("ij,ij->i", self._points, self._points)
        # Squares are rounded to this grid, so that rounding errors do not break ties.
        self._grid = np.ldexp(1.0, np.frexp(self._norms.max())[1] - 42)
        self.radii: Floats = np.sqrt(self._norms)

    def compute_pairwise(self, rows: Ints, others: Ints) -> Floats:
        """Return the matrix of distances from ``rows`` to ``others``."""
        left = self._points[rows]
        squares = left @ (left if others is rows else self._points[others]).T
        squares *= -2 / self._grid
        squares += self._norms[rows, None] / self._grid
        squares += self._norms[others] / self._grid
        np.rint(squares, out=squares)
        np.maximum(squares, 0, out=squares)
        squares *= self._grid
        return np.sqrt(squares, out=squares)


class JointDistance(Distance):
    """The sum of several distances, each divided by its largest value."""

    def __init__(self, *parts: Floats) -> None:
        rows = np.arange(len(parts[0]))
        spans = [(part, find_farthest_pair(part, rows)[1]) for part in map(Distance, parts)]
        self._parts = [(part, 1 / span if span else 0.0) for part, span in spans]
        self.radii = np.sum([weight * part.radii for part, weight in self._parts], axis=0)

    def compute_pairwise(self, rows: Ints, others: Ints) -> Floats:
        return np.sum(
            [weight * part.compute_pairwise(rows, others) for part, weight in self._parts], axis=0
        )


def find_farthest_pair(distance: Distance, rows: Ints) -> tuple[list[int], float]:
    """Return the two most distant of ``rows``, lowest indices on ties, and their distance."""
    rows = rows[np.argsort(-distance.radii[rows], kind="stable")]
    radii = distance.radii[rows]
    max_distance, pair = 0.0, sorted(rows.tolist())[:2]
    start, size = 0, 8
    while start < len(rows):
        # Two rows can be no farther apart than the sum of their distances from the centre.
        candidate_count = np.count_nonzero(radii + radii[start] > max_distance * (1 - 1e-9))
        if candidate_count <= start + 1:
            break
        left, right = rows[start : start + size], rows[start:candidate_count]
        block = distance.compute_pairwise(left, right)
        block_max = float(block.max())
        if block_max >= max_distance and block_max > 0:
            i, j = np.nonzero(block == block_max)
            low, high = np.minimum(left[i], right[j]), np.maximum(left[i], right[j])
            block_pair = [int(low.min()), int(high[low == low.min()].min())]
            max_distance, pair = (
                block_max,
                block_pair if block_max > max_distance else min(pair, block_pair),
            )
        start, size = start + size, min(4 * size, _POOL_SIZE // 2)
    return pair, max_distance


def select_maximin_sets(distance: Distance, sizes: Sequence[int]) -> list[list[int]]:
    """Return disjoint sets of rows with the given ``sizes``.

    Each set starts from the most distant available pair. The sets then take turns to add the row
    whose distance from their nearest member is largest.
    """
    n = len(distance.radii)
    is_available = np.ones(n, dtype=bool)
    sets = []
    for size in sizes:
        sets.append(find_farthest_pair(distance, np.flatnonzero(is_available))[0][:size])
        is_available[sets[-1]] = False
    schedule = [
        set_index
        for size_so_far in range(2, max(sizes))
        for set_index, size in enumerate(sizes)
        if size_so_far < size
    ]
    nearest = np.full((len(sizes), n), np.inf)
    added = [members.copy() for members in sets]
    while schedule:
        rows = np.flatnonzero(is_available)
        for distances, new_rows in zip(nearest, added, strict=True):
            for block in np.array_split(rows, -(-len(rows) // _BLOCK_ROWS)) if new_rows else ():
                distances[block] = np.minimum(
                    distances[block], distance.compute_pairwise(np.array(new_rows), block).min(0)
                )
        added = _pick_from_pool(distance, rows, nearest, schedule)
        for members, new_rows in zip(sets, added, strict=True):
            members += new_rows
            is_available[new_rows] = False
        schedule = schedule[sum(map(len, added)) :]
    return sets


def _pick_from_pool(
    distance: Distance, rows: Ints, nearest: Floats, schedule: list[int]
) -> list[list[int]]:
    """Select from a pool of the most distant rows, until a row outside it could be farther.

    Distances to a set only decrease, so the best row outside the pool bounds all the others. The
    remaining rows can then be updated for many selections in one matrix product.
    """
    ranked = rows[np.argsort(-nearest[:, rows], axis=1, kind="stable")]
    pool = np.unique(ranked[:, :_POOL_SIZE])
    bounds = [
        (distances[order[_POOL_SIZE]], -order[_POOL_SIZE]) if len(order) > _POOL_SIZE else (-1.0, 0)
        for distances, order in zip(nearest, ranked, strict=True)
    ]
    pool_distances, distances = (
        distance.compute_pairwise(pool, pool),
        np.ascontiguousarray(nearest[:, pool]),
    )
    added: list[list[int]] = [[] for _ in nearest]
    for set_index in schedule:
        position = distances[set_index].argmax()
        if (distances[set_index, position], -pool[position]) < bounds[set_index]:
            break
        added[set_index].append(int(pool[position]))
        np.minimum(distances[set_index], pool_distances[position], out=distances[set_index])
        distances[:, position] = -np.inf
    return added
