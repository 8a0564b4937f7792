"""Operations that remove offsets, trends and path-length differences from each spectrum."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import Floats
from calibrant.ops.operation import Operation
from calibrant.ops.row_masks import (
    RELATIVE_TOLERANCE,
    compute_reciprocals,
    find_constant_row_indices,
)


@dataclass(frozen=True, eq=False)
class StandardNormalVariate(Operation):
    """Scale each spectrum to mean 0 and standard deviation 1. A constant one gives NaN."""

    kind = "snv"

    @np.errstate(invalid="ignore", over="ignore")
    def apply(self, X: Floats) -> Floats:
        means = X.mean(axis=1)
        centred = X - means[:, None]
        stds = np.sqrt(np.vecdot(centred, centred) / max(X.shape[1] - 1, 1))
        centred *= compute_reciprocals(stds, RELATIVE_TOLERANCE * np.abs(means))
        return centred

    def describe(self) -> str:
        return "subtract the spectrum's mean and divide by its standard deviation (n - 1)"


@dataclass(frozen=True, eq=False)
class RemoveTrend(Operation):
    """Subtract each spectrum's least-squares polynomial.

    The rows of ``basis`` are orthonormal polynomials of the axis position, from degree 0.
    """

    kind = "remove_trend"
    basis: Floats

    @np.errstate(invalid="ignore", over="ignore")
    def apply(self, X: Floats) -> Floats:
        trends = (X @ self.basis.T) @ self.basis
        result = np.subtract(X, trends, out=trends)
        result[find_constant_row_indices(X)] *= 0
        return result

    def describe(self) -> str:
        return f"subtract the least-squares polynomial of degree {len(self.basis) - 1} in position"


@dataclass(frozen=True, eq=False)
class ScatterCorrection(Operation):
    """Fit each spectrum as a gain times ``reference`` plus a trend, and remove both effects.

    ``basis`` defines the trend, as in ``RemoveTrend``.
    """

    kind = "scatter_correction"
    reference: Floats
    basis: Floats

    @np.errstate(invalid="ignore", over="ignore")
    def apply(self, X: Floats) -> Floats:
        reference_trend = self.basis @ self.reference
        detrended = self.reference - reference_trend @ self.basis
        detrended -= (self.basis @ detrended) @ self.basis
        norm = np.linalg.norm(detrended)
        fitted = X @ np.vstack([detrended / norm**2, self.basis]).T
        gains, trends = fitted[:, 0], fitted[:, 1:]
        baselines = (trends - np.outer(gains, reference_trend)) @ self.basis
        min_gain = RELATIVE_TOLERANCE * np.abs(trends).max(axis=1) / norm
        result = np.subtract(X, baselines, out=baselines)
        result *= compute_reciprocals(gains, min_gain)
        return result

    def describe(self) -> str:
        degree = len(self.basis) - 1
        trend = f"a polynomial of degree {degree} in position" if degree else "an offset"
        return (
            f"fit the spectrum by least squares as a gain times the stored reference plus {trend}, "
            "subtract the latter and divide by the gain"
        )
