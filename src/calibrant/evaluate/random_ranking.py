"""The distribution of the sum of ranking differences (SRD) of random rankings."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from calibrant.data import Floats

_MAX_EXACT_ROWS = 100
_MAX_SIMULATED_ROWS = 30


def compute_null_distribution(ranks: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """Return ascending SRD values and their cumulative probability if ``ranks`` are shuffled.

    Shuffling a column's own ranks preserves its ties. Otherwise a constant column, which scores
    50%, would beat untied random rankings.
    """
    n = len(ranks)
    if n <= _MAX_EXACT_ROWS and len(np.unique(ranks)) == len(np.unique(reference)) == n:
        counts = count_permutations_by_srd(n)
        return 2.0 * np.arange(len(counts)), np.cumsum(counts) / counts.sum()
    if n <= _MAX_SIMULATED_ROWS:
        shuffled = np.random.default_rng(0).permuted(np.tile(ranks, (20_000, 1)), axis=1)
        shuffled[0] = ranks
        values, frequencies = np.unique(
            np.abs(shuffled - reference).sum(axis=1), return_counts=True
        )
        return values, np.cumsum(frequencies) / frequencies.sum()
    mean, sd = _compute_moments(ranks, reference)
    if sd < 1e-6 * mean or not mean:
        return np.array([np.abs(ranks - reference).sum()]), np.ones(1)
    z = np.linspace(-8, 8, 3201)
    return mean + sd * z, ndtr(z)


@lru_cache(maxsize=8)
def count_permutations_by_srd(n: int) -> Floats:
    """Return the number of the n! untied rankings that have an SRD of 0, 2, 4, ..."""
    width = n * n // 4 + 1
    # Row k counts the partial rankings in which k objects have no rank yet.
    counts = np.zeros((n // 2 + 2, width))
    counts[0, 0] = 1
    unassigned = np.arange(len(counts))[:, None]
    for _ in range(n):
        next_counts = counts * (2 * unassigned + 1)
        next_counts[1:] += counts[:-1]
        next_counts[:-1] += (counts * unassigned**2)[1:]
        counts = np.zeros_like(next_counts)
        for k in range(min(len(counts), width)):
            counts[k, k:] = next_counts[k, : width - k]
    return counts[0]


def _compute_moments(ranks: Floats, reference: Floats) -> tuple[float, float]:
    """Return Hoeffding's mean and standard deviation of the SRD, without an n x n table."""
    n = len(ranks)
    by_row, by_column = (
        _compute_mean_distances(ranks, reference),
        _compute_mean_distances(reference, ranks),
    )
    grand_mean = by_row.mean()
    residual_variance = (
        ranks.var() + reference.var() - by_row.var() - by_column.var() - grand_mean**2
    )
    return float(n * grand_mean), float(n * np.sqrt(max(float(residual_variance), 0) / (n - 1)))


def _compute_mean_distances(points: Floats, others: Floats) -> Floats:
    """Return the mean absolute difference between each of ``points`` and all ``others``."""
    ordered = np.sort(others)
    totals = np.concatenate([[0], np.cumsum(ordered)])
    below = np.searchsorted(ordered, points)
    return (points * (2 * below - len(ordered)) + totals[-1] - 2 * totals[below]) / len(ordered)
