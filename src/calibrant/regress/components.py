"""Rules that select a component count from cross-validation errors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import fdtri

from calibrant.data import Floats, Ints, Message, make_warning
from calibrant.split import compute_group_means, encode_groups

Rule = Literal["minimum", "first_minimum", "one_sigma", "f_test", "randomisation"]


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """Cross-validated residuals, rows x component counts, with each row's fold and sample."""

    residuals: Floats
    folds: Ints
    samples: Ints
    seed: int | None = 0
    weights: Floats | None = None

    @cached_property
    def squared_errors(self) -> Floats:
        if self.weights is None:
            return self.residuals**2
        return self.residuals**2 * (self.weights / self.weights.mean())[:, None]

    @cached_property
    def mse(self) -> Floats:
        return self.squared_errors.mean(axis=0)

    @property
    def best_index(self) -> int:
        return int(self.mse.argmin())


def _select_first_minimum(curve: ErrorCurve) -> int | None:
    """Return the index of the first local minimum or, failing that, of a next gain under 2%."""
    rmse = np.sqrt(curve.mse)
    for stops in (rmse[1:] >= rmse[:-1], rmse[1:] > 0.98 * rmse[:-1]):
        if stops.any():
            return int(stops.argmax())
    return None


def _select_by_one_sigma(curve: ErrorCurve) -> int:
    """Return the first index within one standard error of the lowest mean squared error."""
    fold_mse = compute_group_means(curve.squared_errors[:, curve.best_index], curve.folds)
    standard_error = fold_mse.std(ddof=1) / np.sqrt(len(fold_mse)) if len(fold_mse) > 1 else 0.0
    return int((curve.mse <= curve.mse[curve.best_index] + standard_error).argmax())


def _select_by_f_test(curve: ErrorCurve) -> int:
    """Return the first index whose PRESS is not significantly above the lowest.

    This is the criterion of Haaland and Thomas.
    """
    sample_count = len(np.unique(curve.samples))
    return int(
        (
            curve.mse <= fdtri(sample_count, sample_count, 0.75) * curve.mse[curve.best_index]
        ).argmax()
    )


def _select_by_randomisation(curve: ErrorCurve, trial_count: int = 999, level: float = 0.01) -> int:
    """Return the first index that van der Voet's sign-flip test cannot tell from the best."""
    sample_mse = compute_group_means(
        curve.squared_errors[:, : curve.best_index + 1], encode_groups(curve.samples)
    )
    excess = sample_mse - sample_mse[:, -1:]
    signs = np.random.default_rng(curve.seed).choice([-1.0, 1.0], (trial_count, len(excess)))
    exceedance_counts = (signs @ excess >= excess.sum(axis=0)).sum(axis=0)
    return int(((exceedance_counts + 0.5) / (trial_count + 1) > level).argmax())


_RULES: dict[str, Callable[[ErrorCurve], int | None]] = {
    "minimum": lambda curve: curve.best_index,
    "first_minimum": _select_first_minimum,
    "one_sigma": _select_by_one_sigma,
    "f_test": _select_by_f_test,
    "randomisation": _select_by_randomisation,
}


def select_component_count(rule: Rule, curve: ErrorCurve, warn: Callable[[Message], None]) -> int:
    """Return the count that ``rule`` selects. If it selects none, warn and return the largest."""
    if (index := _RULES[rule](curve)) is None:
        count = len(curve.mse)
        text = t"RMSECV is still falling at {count} components. Raise max_components."
        warn(make_warning("rmsecv_still_falling", text))
        return count
    return index + 1
