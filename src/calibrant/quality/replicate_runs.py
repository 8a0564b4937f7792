"""Runs of consecutive rows that may be the replicate scans of one sample."""

import numpy as np

from calibrant.data import Bools, Floats, Ints
from calibrant.quality.group_thresholds import GroupThresholds

_PERMUTATION_COUNT = 5
_ITERATION_COUNT = 5


def find_equal_reference_runs(
    y: Floats, scores: Floats, thresholds: GroupThresholds
) -> Ints | None:
    """Return codes of consecutive rows with equal ``y``, or None if such ties are rare."""
    joined = np.diff(y) == 0
    if joined.mean() < thresholds.min_tie_fraction:
        return None
    return _encode_runs(_split_long_runs(joined, scores, thresholds))


def find_similar_spectrum_runs(
    residuals: Floats, response: Floats, thresholds: GroupThresholds
) -> Ints | None:
    """Return codes of consecutive similar rows, or None if neighbours are no closer than chance.

    ``residuals`` are whitened scores, less what ``response`` explains. The result is also None if
    most rows lie in runs that are too long to be replicates.
    """
    points = np.column_stack([residuals, response])
    shuffled = np.vstack(
        [np.random.default_rng(seed).permutation(points) for seed in range(_PERMUTATION_COUNT)]
    )
    steps, random_steps = np.diff(points, axis=0), np.diff(shuffled, axis=0)
    distances = np.linalg.norm(steps[:, : residuals.shape[1]], axis=1)
    random_distances = np.linalg.norm(random_steps[:, : residuals.shape[1]], axis=1)
    limit = thresholds.max_step_ratio * np.quantile(random_distances, 0.25)
    if np.quantile(distances, 0.25) >= limit:
        return None
    joined = distances <= np.median(distances)
    for _ in range(_ITERATION_COUNT):
        squares = _compute_mahalanobis_squares(steps, steps[joined])
        random_squares = _compute_mahalanobis_squares(random_steps, steps[joined])
        joined = squares <= np.sqrt(np.median(squares[joined]) * np.median(random_squares))
    codes = _encode_runs(joined)
    if np.median(np.bincount(codes)[codes]) > thresholds.max_run_length:
        return None
    return _encode_runs(_split_long_runs(joined, residuals, thresholds))


def _compute_mahalanobis_squares(steps: Floats, replicate_steps: Floats) -> Floats:
    covariance = replicate_steps.T @ replicate_steps / len(replicate_steps)
    covariance += 1e-4 * np.eye(len(covariance))
    return np.einsum("ij,ji->i", steps, np.linalg.solve(covariance, steps.T))


def _split_long_runs(joined: Bools, scores: Floats, thresholds: GroupThresholds) -> Bools:
    """Split runs far longer than the median, such as consecutive blanks, into several samples."""
    lengths = np.bincount(_encode_runs(joined))
    median_length = max(int(np.median(lengths)), 2)
    steps = np.diff(scores, axis=0)
    squares = _compute_mahalanobis_squares(steps, steps[joined])
    joined, is_regular = joined.copy(), not (lengths % median_length).any()
    for stop, length in zip(np.cumsum(lengths), lengths, strict=True):
        if length > thresholds.max_run_length_ratio * median_length:
            inner = np.arange(stop - length, stop - 1)
            largest = inner[np.argsort(-squares[inner])[: length // median_length - 1]]
            joined[inner[median_length - 1 :: median_length] if is_regular else largest] = False
    return joined


def _encode_runs(joined: Bools) -> Ints:
    """Return each row's run code. ``joined[i]`` is true if row ``i + 1`` continues a run."""
    return np.concatenate([[0], np.cumsum(~joined)])
