"""Regression metrics of predictions against reference values."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from calibrant.data import Bools, CalibrantError, Floats, Ints
from calibrant.data.censoring import (
    UNCENSORED,
    compute_bounds,
    compute_errors_beyond_bounds,
    find_limit_violations,
    select_informative_rows,
)
from calibrant.split import compute_group_means, encode_groups

_VARIANCE_RATIO_KEYS = ("r2", "rpd", "rpiq", "rer")
_REGRESSION_LINE_KEYS = ("r", "slope", "intercept")


def validate_vectors(*columns: ArrayLike) -> list[Floats]:
    """Return ``columns`` as finite float vectors of equal length, or raise.

    A one-column table is flattened, so that it cannot broadcast.
    """
    arrays = [np.asarray(column, dtype=np.float64) for column in columns]
    flat: list[Floats] = [array.ravel() for array in arrays]
    if any(array.shape not in ((flat[0].size,), (flat[0].size, 1)) for array in arrays):
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise CalibrantError(
            t"Expected one prediction per reference value, got shapes {shapes}.",
            code="shape_mismatch",
        )
    if not flat[0].size or not all(np.isfinite(array).all() for array in flat):
        raise CalibrantError(
            "Reference values and predictions must be present. Leave out the rows that lack one.",
            code="missing_values",
        )
    return flat


def encode_row_labels(labels: ArrayLike | None, n_rows: int) -> Ints:
    """Return integer codes of ``labels`` that do not depend on the row order.

    If ``labels`` is None, each of the ``n_rows`` rows has its own code.
    """
    codes = np.arange(n_rows) if labels is None else encode_groups(labels, sort=True)
    if len(codes) != n_rows:
        label_count = len(codes)
        raise CalibrantError(
            t"Expected one label for each of {n_rows} rows, got {label_count}.",
            code="label_count_mismatch",
        )
    return codes


def compute_rmse(y: ArrayLike, predicted: ArrayLike) -> float:
    """Return the root mean square error, pooled over all rows."""
    reference, estimate = validate_vectors(y, predicted)
    return float(np.sqrt(np.mean((estimate - reference) ** 2)))


def metrics(y: ArrayLike, predicted: ArrayLike, samples: ArrayLike | None = None) -> dict[str, Any]:
    """Return the standard regression metrics. Errors are predicted minus reference.

    Parameters
    ----------
    y : array-like of shape (n_scans,)
        The reference values.
    predicted : array-like of shape (n_scans,)
    samples : array-like of shape (n_scans,), optional
        Rows with the same label count once in ``n`` and in degrees of freedom. Errors remain those
        of single scans.

    Returns
    -------
    dict
        ``n``, ``n_scans``, ``rmse``, ``r2``, ``bias``, ``sep``, ``slope``, ``intercept``, ``r``,
        ``rpd``, ``rpiq`` and ``rer``. The slope regresses reference on prediction. A metric whose
        denominator is zero is NaN.

    Examples
    --------
    >>> result = metrics([1.0, 2.0, 3.0], [1.5, 2.5, 3.5])
    >>> result["rmse"], result["bias"], result["sep"]
    (0.5, 0.5, 0.0)
    """
    reference, estimate = validate_vectors(y, predicted)
    n = int(encode_row_labels(samples, len(reference)).max()) + 1
    bessel_factor = _divide_or_nan(n, n - 1)
    errors = estimate - reference
    error = compute_rmse(reference, estimate)
    var_reference, var_estimate = _compute_variance(reference), _compute_variance(estimate)
    covariance = np.mean((reference - reference.mean()) * (estimate - estimate.mean()))
    slope = _divide_or_nan(covariance, var_estimate)
    lower, upper = np.percentile(reference, [25, 75])
    return {
        "n": n,
        "n_scans": len(reference),
        "rmse": error,
        "r2": 1 - _divide_or_nan(error**2, var_reference),
        "bias": float(errors.mean()),
        "sep": float(np.sqrt(errors.var() * bessel_factor)),
        "slope": slope,
        "intercept": float(reference.mean() - slope * estimate.mean()),
        "r": _divide_or_nan(covariance, np.sqrt(var_reference * var_estimate)),
        "rpd": _divide_or_nan(np.sqrt(var_reference * bessel_factor), error),
        "rpiq": _divide_or_nan(upper - lower, error),
        "rer": _divide_or_nan(np.ptp(reference), error),
    }


def select_scored_rows(errors: Floats, censored: Bools) -> Bools:
    """Return the rows whose ``errors`` give the RMSE: all, or only the uncensored ones.

    A censored row's error is its distance to the allowed range, which is only a lower bound. Such
    rows are therefore pooled with the others only where that raises the RMSE.
    """
    if censored.all() or not censored.any():
        return np.ones(len(errors), bool)
    return ~censored | (np.mean(errors[censored] ** 2) > np.mean(errors[~censored] ** 2))


def compute_censored_metrics(
    y: ArrayLike, predicted: ArrayLike, samples: ArrayLike | None, censoring: ArrayLike
) -> dict[str, Any]:
    """Return ``metrics`` for references of which some are limits (``censoring`` is -1 or 1).

    The errors are those of ``select_scored_rows``. R² and the ratios use the variance of
    ``select_informative_rows``, and the correlation and the line use the measured rows.
    ``n_censored`` and ``n_wrong_side`` count samples, the latter by their mean prediction.
    Without a censored row the result is that of ``metrics``.
    """
    reference, estimate = validate_vectors(y, predicted)
    directions, codes = np.asarray(censoring, np.intp), encode_row_labels(samples, len(reference))
    censored = directions != UNCENSORED
    if not censored.any():
        return metrics(reference, estimate, codes)
    errors = compute_errors_beyond_bounds(estimate, *compute_bounds(reference, directions))
    scored = select_scored_rows(errors, censored)
    result = metrics((estimate - errors)[scored], estimate[scored], codes[scored])
    if censored.all():
        result |= dict.fromkeys((*_VARIANCE_RATIO_KEYS, *_REGRESSION_LINE_KEYS), np.nan)
    else:
        rows = select_informative_rows(reference, directions)
        # The variance of these references, against a constant error equal to the RMSE.
        ratios = metrics(reference[rows], reference[rows] + result["rmse"], codes[rows])
        line = metrics(reference[~censored], estimate[~censored])
        result |= {key: ratios[key] for key in _VARIANCE_RATIO_KEYS}
        result |= {key: line[key] for key in _REGRESSION_LINE_KEYS}
    subset = encode_groups(codes[censored])
    means = compute_group_means(estimate[censored], subset)[subset]
    wrong_side = find_limit_violations(means, reference[censored], directions[censored])
    return (
        result
        | {"n": int(codes.max()) + 1, "n_scans": len(reference)}
        | {"n_censored": int(subset.max()) + 1, "n_wrong_side": len(np.unique(subset[wrong_side]))}
    )


def _compute_variance(values: Floats) -> float:
    # Equal values such as 0.1 have a variance of 1e-34 by rounding, which must count as zero.
    return float(values.var()) if np.ptp(values) > 1e-13 * np.abs(values).max() else 0.0


def _divide_or_nan(numerator: float | np.floating, denominator: float | np.floating) -> float:
    return float(numerator / denominator) if denominator else np.nan
