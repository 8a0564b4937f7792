"""Whittaker baselines for any axis spacing, solved for many spectra at once."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.linalg import solveh_banded

from calibrant.data import Floats
from calibrant.ops.operation import Operation
from calibrant.ops.row_masks import find_non_finite_rows

_MAX_ITERATIONS, _TOLERANCE = 50, 1e-3
_BATCH_POINTS = 32768


@dataclass(frozen=True, eq=False)
class SubtractBaseline(Operation):
    """Subtract an iteratively reweighted Whittaker baseline. ``method`` is "asls" or "arpls".

    The columns of ``penalty``, shape (n_variables, 3), are the diagonal and the two subdiagonals of
    the roughness matrix. In "asls", ``asymmetry`` is the weight of the points above the baseline.
    """

    kind = "subtract_baseline"
    method: str
    penalty: Floats
    asymmetry: float

    def apply(self, X: Floats) -> Floats:
        result = np.full(X.shape, np.nan)
        rows, batch_size = (
            np.flatnonzero(~find_non_finite_rows(X)),
            max(1, _BATCH_POINTS // X.shape[1]),
        )
        for start in range(0, len(rows), batch_size):
            batch = X[rows[start : start + batch_size]]
            # Every baseline absorbs a constant, and removing one first reduces rounding error.
            result[rows[start : start + batch_size]] = self._subtract_baselines(
                batch - batch[:, :1]
            )
        return result

    def _subtract_baselines(self, X: Floats) -> Floats:
        result, active, weights = np.empty_like(X), np.arange(len(X)), np.ones_like(X)
        # The minimum keeps the system non-singular if all weights of an axis segment vanish.
        min_weight = 2e-15 * self.penalty.max() + 1e-12
        for _ in range(_MAX_ITERATIONS + 1):
            # The concatenated spectra form one banded system, as the penalty never couples them.
            bands = np.tile(self.penalty, (len(X), 1))
            bands[:, 0] += weights.ravel()
            baselines = solveh_banded(
                bands.T, (weights * X).ravel(), overwrite_ab=True, lower=True, check_finite=False
            )
            result[active] = residuals = X - baselines.reshape(X.shape)
            updated = np.maximum(self._compute_weights(residuals), min_weight)
            change = updated - weights
            # A spectrum without noise has NaN weights. They compare false, which ends its
            # iteration.
            unconverged = np.vecdot(change, change) >= _TOLERANCE**2 * np.vecdot(weights, weights)
            if not unconverged.any():
                break
            X, active, weights = X[unconverged], active[unconverged], updated[unconverged]
        return result

    @np.errstate(all="ignore")
    def _compute_weights(self, residuals: Floats) -> Floats:
        if self.method == "asls":
            return np.where(residuals > 0, self.asymmetry, 1 - self.asymmetry)
        negative = np.minimum(residuals, 0)
        count = np.count_nonzero(negative, axis=1)
        mean = negative.sum(axis=1) / count
        std = np.sqrt((np.vecdot(negative, negative) - count * mean**2) / (count - 1))
        return 1 / (1 + np.exp((residuals + (mean - 2 * std)[:, None]) * (2 / std)[:, None]))

    def describe(self) -> str:
        return f"subtract an iteratively reweighted Whittaker baseline ({self.method})"
