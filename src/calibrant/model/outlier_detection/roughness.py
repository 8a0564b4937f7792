"""Detects spikes and excess noise, which a few noisy channels would mask in Q."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import Bools, Floats, Ints
from calibrant.data.compact_repr import CompactRepr


@dataclass(frozen=True, eq=False)
class Roughness(CompactRepr):
    """The mean and variance of each channel's second difference in the calibration."""

    mean: Floats
    variance: Floats

    def compute_distances(self, X: Floats) -> Floats:
        """Return the largest squared, standardised second difference of each spectrum."""
        return ((np.diff(X, 2) - self.mean) ** 2 / self.variance).max(axis=1, initial=0)


def fit_roughness(X: Floats, folds: Ints, inliers: Bools) -> tuple[Roughness, Floats]:
    """Fit on the rows ``inliers``, and also return every row's out-of-fold distance."""
    second_differences = np.diff(X, 2)
    mean = second_differences[inliers].mean(axis=0)
    squares = np.square(second_differences - mean, out=second_differences)
    total = inliers @ squares
    # A channel that is constant in the calibration may still have rounding error in new spectra.
    floor = 1e-4 * np.median(total) / inliers.sum() if total.size else 0.0
    floor = max(floor, 1e-14 * np.ptp(X[inliers][0]) ** 2, 1e-200)
    distances = np.empty(len(X))
    for fold in np.unique(folds):
        validation_mask = folds == fold
        train_variance = (total - inliers[validation_mask] @ squares[validation_mask]) / max(
            (inliers & ~validation_mask).sum(), 1
        )
        distances[validation_mask] = (
            squares[validation_mask] / np.maximum(train_variance, floor)
        ).max(axis=1, initial=0)
    return Roughness(mean, np.maximum(total / inliers.sum(), floor)), distances
