"""Nearest neighbours of spectra, in time and memory linear in the row count."""

from collections.abc import Iterator

import numpy as np

from calibrant.data import Floats, Ints

_MAX_BINS = 128
_BLOCK_ROWS, _MARGIN_ROWS = 512, 256


def iter_raw_and_normalised_bins(X: Floats) -> Iterator[Floats]:
    """Yield the binned spectra, then the same without offset, slope and scale.

    Repacking a sample changes those three. The second form needs at least 16 channels.
    """
    channel_count = X.shape[1]
    if channel_count > _MAX_BINS:
        edges = np.linspace(0, channel_count, _MAX_BINS + 1).astype(np.intp)
        X = np.add.reduceat(X, edges[:-1], axis=1) / np.diff(edges)
    X = np.where(np.isfinite(X), X, 0.0)
    yield X
    if channel_count >= 16:
        linear_basis = np.linalg.qr(np.vander(np.linspace(-1, 1, X.shape[1]), 2))[0]
        detrended = X - X @ linear_basis @ linear_basis.T
        norms = np.linalg.norm(detrended, axis=1, keepdims=True)
        yield detrended / np.maximum(norms, np.finfo(float).tiny)


def find_nearest_neighbours(points: Floats, levels: Ints, count: int) -> tuple[Ints, Floats]:
    """Return the ``count`` nearest other rows of each row and their distances, nearest first.

    The search is exact up to 1,024 rows. Beyond that it covers at least 256 rows on either side, in
    an order (by ``levels``, then along the main variation) that puts replicates next to each other.
    """
    n = len(points)
    # Below this squared distance, rounding decides which neighbour is nearer.
    floor = 1e-14 * np.vdot(points, points) / n
    points = points - points.mean(axis=0)
    norms = np.einsum("ij,ij->i", points, points)
    order = np.lexsort((points @ points[norms.argmax()], levels))
    points, norms = points[order], norms[order]
    neighbours, squares = np.empty((n, count), dtype=np.intp), np.empty((n, count))
    width = min(n, _BLOCK_ROWS + 2 * _MARGIN_ROWS)
    for start in range(0, n, _BLOCK_ROWS):
        rows, window_start = (
            slice(start, start + _BLOCK_ROWS),
            min(max(start - _MARGIN_ROWS, 0), n - width),
        )
        window = slice(window_start, window_start + width)
        block = points[rows] @ points[window].T
        block *= -2
        block += norms[window]
        np.fill_diagonal(block[:, start - window_start :], np.inf)
        nearest = np.argpartition(block, count - 1, axis=1)[:, :count]
        nearest = np.take_along_axis(
            nearest, np.take_along_axis(block, nearest, 1).argsort(axis=1), 1
        )
        neighbours[order[rows]] = order[window_start + nearest]
        squares[order[rows]] = np.take_along_axis(block, nearest, 1) + norms[rows, None]
    return neighbours, np.sqrt(np.maximum(squares, floor))
