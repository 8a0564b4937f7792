"""Significance tests of the difference between two sets of predictions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, stdtr

from calibrant.data import CalibrantError, Floats
from calibrant.evaluate.metrics import encode_row_labels, validate_vectors
from calibrant.quality.intraclass_correlation import compute_intraclass_correlation
from calibrant.split import encode_groups

SIGNIFICANCE_LEVEL = 0.05
# Overfitted PLS models on few samples need this factor. The standard correction is about 2.
_VARIANCE_INFLATION = 3.5
_MAX_ENUMERATED_VALUES = 14
_MAX_SIMULATED_VALUES = 200


@dataclass(frozen=True)
class Comparison:
    """The ratio of an RMSE to the baseline's, with a two-sided p-value from ``n`` independent
    units.

    For other losses, ``ratio`` is the square root of the ratio of their means. ``outcome`` is
    "better" or "worse" if ``p_value`` is below 0.05, and otherwise "undecided".
    """

    ratio: float
    p_value: float
    n: int

    @property
    def outcome(self) -> Literal["better", "worse", "undecided"]:
        if self.p_value >= SIGNIFICANCE_LEVEL:
            return "undecided"
        return "better" if self.ratio < 1 else "worse"


def paired_test(
    y: ArrayLike, predicted: ArrayLike, baseline: ArrayLike, groups: ArrayLike | None = None
) -> Comparison:
    """Run van der Voet's randomisation test on the squared errors of a test set.

    The test is not valid for cross-validated errors, which depend on each other. Use
    ``compare_cv_predictions`` for those.

    Parameters
    ----------
    y : array-like of shape (n_scans,)
        The reference values.
    predicted, baseline : array-like of shape (n_scans,)
        The two sets of predictions.
    groups : array-like of shape (n_scans,), optional
        Rows with the same label count as one independent unit.

    Returns
    -------
    Comparison
        ``ratio`` is the RMSE of ``predicted`` divided by that of ``baseline``.

    Examples
    --------
    >>> y = np.arange(10.0)
    >>> paired_test(y, y + 0.1, y + 1.0).outcome
    'better'
    """
    return compare_test_losses(*_compute_squared_errors(y, predicted, baseline), groups)


def compare_test_losses(
    model_losses: ArrayLike, baseline_losses: ArrayLike, groups: ArrayLike | None = None
) -> Comparison:
    """Run ``paired_test`` on any non-negative loss of each row."""
    model_losses, baseline_losses = _validate_losses(model_losses, baseline_losses)
    differences = np.bincount(
        encode_row_labels(groups, len(model_losses)), model_losses - baseline_losses
    ).astype(np.float64)
    return Comparison(
        _compute_root_loss_ratio(model_losses, baseline_losses),
        compute_sign_flip_p_value(differences),
        len(differences),
    )


def compare_cv_predictions(
    y: ArrayLike,
    predicted: ArrayLike,
    baseline: ArrayLike,
    folds: ArrayLike,
    groups: ArrayLike | None = None,
) -> Comparison:
    """Run a corrected resampled t-test on the logarithm of the ratio of two RMSECVs.

    Training sets overlap, so cross-validated errors vary more than independent ones would. The
    variance is the larger of Nadeau and Bengio's, from the folds, and an inflated one from the
    groups. Repeats add no evidence: stack them, give each split its own label in ``folds``, and
    pass ``groups``.
    """
    return compare_cv_losses(*_compute_squared_errors(y, predicted, baseline), folds, groups)


def compare_cv_losses(
    model_losses: ArrayLike,
    baseline_losses: ArrayLike,
    folds: ArrayLike,
    groups: ArrayLike | None = None,
) -> Comparison:
    """Run ``compare_cv_predictions`` on any non-negative loss of each row."""
    model_losses, baseline_losses = _validate_losses(model_losses, baseline_losses)
    fold, group = (
        encode_row_labels(folds, len(model_losses)),
        encode_row_labels(groups, len(model_losses)),
    )
    ratio, n, n_splits = (
        _compute_root_loss_ratio(model_losses, baseline_losses),
        int(group.max()) + 1,
        int(fold.max()) + 1,
    )
    cell = encode_row_labels(fold * n + group, len(model_losses))
    n_cells = int(cell.max()) + 1
    test_fraction = n_cells / (n_splits * n)
    if test_fraction >= 1 or n_splits < 2 or ratio == 1:
        return Comparison(ratio, 1.0, n)
    if ratio in (0, np.inf):
        return Comparison(ratio, 0.0, n)
    # Each row's contribution to the sampling error of the log ratio. They sum to zero.
    influence = (model_losses / model_losses.sum() - baseline_losses / baseline_losses.sum()) / 2
    fold_variance = (n_splits * np.bincount(fold, influence)).var(ddof=1) * (
        test_fraction + test_fraction / (1 - test_fraction)
    )
    group_variance = _VARIANCE_INFLATION * (n_cells * np.bincount(cell, influence)).var(ddof=1) / n
    standard_error = np.sqrt(max(fold_variance, group_variance))
    p_value = 2 * stdtr(n - 1, -abs(np.log(ratio)) / standard_error) if standard_error else 0.0
    return Comparison(ratio, float(p_value), n)


def compute_association_p_value(
    y: ArrayLike, predicted: ArrayLike, groups: ArrayLike | None = None
) -> float:
    """Return the two-sided p-value of the correlation of cross-validated predictions with ``y``.

    Each sample helps to predict every other, which doubles the variance of the correlation. The
    weaker of Pearson's and Spearman's coefficient is tested. The effective sample size falls with
    the intraclass correlation of the references within ``groups``.
    """
    reference, estimate = validate_vectors(y, predicted)
    if not np.ptp(reference) or not np.ptp(estimate):
        return 1.0
    ranks = [pd.Series(values).rank().to_numpy() for values in (reference, estimate)]
    correlation = min(np.corrcoef(reference, estimate)[0, 1], np.corrcoef(*ranks)[0, 1])
    codes = np.arange(len(reference)) if groups is None else encode_groups(groups)
    sizes = np.bincount(codes)
    intraclass = max(compute_intraclass_correlation(reference[:, None], codes).correlation, 0.0)
    n = len(codes) / (1 + (sizes @ sizes / len(codes) - 1) * intraclass)
    z = np.arctanh(np.clip(correlation, 0, 1 - 1e-12)) * np.sqrt(max(n - 3, 0) / 2)
    return float(2 * ndtr(-z))


def compute_sign_flip_p_value(values: Floats) -> float:
    """Return the probability that random signs give ``values`` a sum at least as far from zero."""
    values = values[values != 0]
    n, observed = len(values), abs(values.sum())
    if n > _MAX_SIMULATED_VALUES:
        return float(2 * ndtr(-observed / np.linalg.norm(values)))
    if n <= _MAX_ENUMERATED_VALUES:
        flips = (np.arange(2**n)[:, None] >> np.arange(n)) & 1
    else:
        flips = np.random.default_rng(0).integers(2, size=(10_000, n))
        flips[0] = 0  # The observed signs are one of the draws, so the result is never zero.
    return float(np.mean(np.abs((1 - 2 * flips) @ values) >= observed * (1 - 1e-12)))


def _compute_squared_errors(
    y: ArrayLike, predicted: ArrayLike, baseline: ArrayLike
) -> tuple[Floats, Floats]:
    reference, model_values, baseline_values = validate_vectors(y, predicted, baseline)
    # Equivalent models differ by rounding error, which must not count as a difference.
    model_values = np.where(
        np.abs(model_values - baseline_values) <= 1e-10 * np.abs(reference).max(),
        baseline_values,
        model_values,
    )
    return (model_values - reference) ** 2, (baseline_values - reference) ** 2


def _validate_losses(model_losses: ArrayLike, baseline_losses: ArrayLike) -> tuple[Floats, Floats]:
    model_losses, baseline_losses = validate_vectors(model_losses, baseline_losses)
    if min(model_losses.min(), baseline_losses.min()) < 0:
        raise CalibrantError(
            "Losses must be at least 0. Give squared errors or the like.", code="negative_loss"
        )
    # Rounding error must not count as a difference.
    return np.where(
        np.abs(model_losses - baseline_losses) <= 1e-12 * baseline_losses,
        baseline_losses,
        model_losses,
    ), baseline_losses


def _compute_root_loss_ratio(model_losses: Floats, baseline_losses: Floats) -> float:
    if baseline_losses.any():
        return float(np.sqrt(model_losses.sum() / baseline_losses.sum()))
    return np.inf if model_losses.any() else 1.0
