"""Shared parts of the kernel models: distance scaling, subsampling and ridge solvers."""

import numpy as np
from scipy import linalg

from calibrant.base import CV, Training
from calibrant.data import Floats, Ints
from calibrant.ops.kernel import compute_squared_distances, evaluate_kernel

# Up to EXACT_ROWS rows the solution is exact. Above, it is a Nyström one on LANDMARKS rows.
EXACT_ROWS = 2000
LANDMARKS = 1200
_BLOCK_ROWS = 2000

Splits = list[tuple[Ints, Ints]]


def resolve_grid(value: float | list[float] | None, default: Floats) -> Floats:
    """Return the values to search: ``value`` as an array, or ``default`` if it is None."""
    return default if value is None else np.array(value, dtype=np.float64, ndmin=1)


def subsample_rows(y: Floats, max_count: int) -> Ints:
    """Return at most ``max_count`` row indices, evenly spaced in the rank of ``y``."""
    if len(y) <= max_count:
        return np.arange(len(y))
    ranks = np.linspace(0, len(y) - 1, max_count).round().astype(np.intp)
    return np.sort(np.argsort(y, kind="stable")[ranks])


def restrict_splits(data: Training, cv: CV, rows: Ints) -> Splits:
    """Return the splits of ``cv`` restricted to ``rows``, as indices into ``rows``."""
    new_indices = np.full(len(data.y), -1)
    new_indices[rows] = np.arange(len(rows))
    reindexed = ((new_indices[train], new_indices[test]) for train, test in data.make_splits(cv))
    restricted = ((train[train >= 0], test[test >= 0]) for train, test in reindexed)
    return [(train, test) for train, test in restricted if len(train) and len(test)]


def compute_column_scales(X: Floats, scale: bool) -> Floats:
    """Return 1 / SD for each column (0 for a constant one) if ``scale`` is true, else ones."""
    if not scale:
        return np.ones(X.shape[1])
    std = X.std(axis=0, ddof=1)
    varies = std > 1e-13 * np.abs(X).max(axis=0)
    return np.divide(1.0, std, out=np.zeros_like(std), where=varies)


def compute_median_squared_distance(squared: Floats) -> float:
    """Return the median of the nonzero squared distances in the matrix ``squared``."""
    pairs = squared[~np.tri(len(squared), dtype=bool)]
    pairs = pairs[pairs > 1e-14 * squared.max()]
    return float(np.median(pairs, overwrite_input=True)) if len(pairs) else 1.0


def solve_ridge(features: Floats, y: Floats, noise: Floats) -> tuple[Floats, float]:
    """Return the coefficients b and the intercept that minimise |b|² + Σ residual² / noise."""
    if len(y) <= features.shape[1]:
        dual, intercept = _solve_dual(features @ features.T, y, noise)
        return dual @ features, intercept
    precision = 1.0 / noise
    centre, y_mean = precision @ features / precision.sum(), precision @ y / precision.sum()
    normal, right_side = np.eye(features.shape[1]), np.zeros(features.shape[1])
    for start in range(0, len(y), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        root = np.sqrt(precision[block])
        weighted = (features[block] - centre) * root[:, None]
        normal += weighted.T @ weighted
        right_side += ((y[block] - y_mean) * root) @ weighted
    coefficients = linalg.lu_solve(linalg.lu_factor(normal, overwrite_a=True), right_side)
    return coefficients, float(y_mean - centre @ coefficients)


def compute_nystrom_features(points: Floats, landmarks: Ints, kernel: str) -> tuple[Floats, Floats]:
    """Return Nyström features, and the matrix that maps their coefficients to landmark weights."""
    centres = points[landmarks]
    values, vectors = np.linalg.eigh(
        evaluate_kernel(compute_squared_distances(centres, centres), kernel)
    )
    is_nonzero = values > 1e-13 * values[-1]
    whitening = vectors[:, is_nonzero] / np.sqrt(values[is_nonzero])
    features = np.empty((len(points), whitening.shape[1]))
    for start in range(0, len(points), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        features[block] = (
            evaluate_kernel(compute_squared_distances(points[block], centres), kernel) @ whitening
        )
    return features, whitening


def solve_kernel_ridge(
    points: Floats, y: Floats, noise: Floats, kernel: str, linear: Floats | None = None
) -> tuple[Ints, Floats, Floats, float]:
    """Fit ridge regression on a kernel of ``points`` plus, optionally, ``linear`` features.

    Return the rows that serve as centres, their weights, the coefficients of the linear features
    and the intercept.
    """
    if linear is None:
        linear = np.empty((len(y), 0))
    if len(y) <= EXACT_ROWS:
        gram = (
            evaluate_kernel(compute_squared_distances(points, points), kernel) + linear @ linear.T
        )
        weights, intercept = _solve_dual(gram, y, noise)
        return np.arange(len(y)), weights, weights @ linear, intercept
    landmarks = subsample_rows(y, LANDMARKS)
    features, whitening = compute_nystrom_features(points, landmarks, kernel)
    coefficients, intercept = solve_ridge(np.hstack([features, linear]), y, noise)
    rank = whitening.shape[1]
    return landmarks, whitening @ coefficients[:rank], coefficients[rank:], intercept


def _solve_dual(gram: Floats, y: Floats, noise: Floats) -> tuple[Floats, float]:
    """Return zero-sum dual weights and the unpenalised intercept. Overwrites ``gram``."""
    gram[np.diag_indices(len(y))] += noise
    y_mean = y.mean()
    right_side = np.column_stack([y - y_mean, np.ones(len(y))])
    from_y, from_ones = linalg.lu_solve(linalg.lu_factor(gram, overwrite_a=True), right_side).T
    shift = from_y.sum() / from_ones.sum()
    return from_y - shift * from_ones, float(y_mean + shift)
