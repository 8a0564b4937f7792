"""Outlier screens for calibration samples. Each makes one pass and flags whole groups."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from calibrant.data import Bools, CalibrantError, Floats, Ints, Tables
from calibrant.data.compact_repr import CompactRepr
from calibrant.evaluate.metrics import validate_vectors
from calibrant.ops.pca import fit_pca
from calibrant.split.groups import compute_group_means, encode_groups
lazy from calibrant.engine import fit_latent
lazy from calibrant.regress import PLS

MIN_SAMPLES = 5
_MAX_THEIL_SEN_SAMPLES = 1000


@dataclass(frozen=True, eq=False)
class ScreenResult(CompactRepr):
    """The outliers that a screen found.

    ``reasons`` says why each row is an outlier, or is empty. ``history`` has the tables ``points``
    (x and y of each row), ``limits`` (segments from x0, y0 to x1, y1) and, after a PCA,
    ``variance`` (component, share).
    """

    kind: str
    reasons: NDArray[Any]
    history: Tables

    @property
    def flagged(self) -> Bools:
        return self.reasons != ""


def pca_screen(
    X: ArrayLike,
    y: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    confidence: float = 0.95,
) -> ScreenResult:
    """Flag samples beyond Hotelling's T² limit for calibration samples.

    The components are those that explain 95% of the variance, and at least two.

    Parameters
    ----------
    X : array-like of shape (n_scans, n_channels)
    y : None
        Ignored.
    groups : array-like of shape (n_scans,), optional
        Rows with the same label are averaged, and flagged together.
    confidence : float
        The confidence level of the limit, between 0 and 1.

    Returns
    -------
    ScreenResult
        ``flagged`` is the mask of outlying rows, and ``reasons`` gives the reason for each.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 4))
    >>> X[7] += 20
    >>> bool(pca_screen(X).flagged[7])
    True
    """
    if not 0 < confidence < 1:
        raise CalibrantError(
            t"confidence must be between 0 and 1, got {confidence}.",
            code="confidence_out_of_range",
        )
    codes, spectra = _average_by_group(X, groups)
    scores, variance = _compute_pca_scores(spectra)
    n = len(scores)
    explaining_count = max(2, int(np.searchsorted(np.cumsum(variance["share"]), 0.95)) + 1)
    k = min(explaining_count, scores.shape[1], n - 2)
    t2 = (scores[:, :k] ** 2 / scores[:, :k].var(axis=0, ddof=1)).sum(axis=1)
    limit = (n - 1) ** 2 / n * stats.beta.ppf(confidence, k / 2, (n - k - 1) / 2)
    reasons = np.where(t2 > limit, f"spectrum outside the {100 * confidence:g}% PCA limit", "")
    limits = [(1, limit, n, limit)]
    return _build_result("pca", codes, reasons, np.arange(1, n + 1), t2, limits, variance=variance)


def score_screen(
    X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, threshold: float = 3.0
) -> ScreenResult:
    """Flag samples whose first principal-component score is far from its robust line on ``y``.

    The screen suits data whose main variation is the analyte, such as binary mixtures.

    Parameters
    ----------
    X : array-like of shape (n_scans, n_channels)
    y : array-like of shape (n_scans,)
        The reference values.
    groups : array-like of shape (n_scans,), optional
        Rows with the same label are averaged, and flagged together.
    threshold : float
        The largest accepted residual, in robust standard deviations.

    Returns
    -------
    ScreenResult
        ``flagged`` is the mask of outlying rows, and ``reasons`` gives the reason for each.

    Examples
    --------
    >>> y = np.arange(10.0)
    >>> X = np.outer(y, [1.0, 2.0, 3.0])
    >>> y[4] = 8.5
    >>> np.flatnonzero(score_screen(X, y).flagged).tolist()
    [4]
    """
    codes, spectra = _average_by_group(X, groups)
    reference = _average_references(y, codes, threshold)
    scores, variance = _compute_pca_scores(spectra)
    score = scores[:, 0]
    # Theil-Sen compares all pairs, so a large set is subsampled evenly along ``y``.
    subsample = np.linspace(0, len(score) - 1, min(len(score), _MAX_THEIL_SEN_SAMPLES)).astype(int)
    rows = np.argsort(reference, kind="stable")[subsample]
    slope = stats.theilslopes(score[rows], reference[rows]).slope
    offsets = score - slope * reference
    deviation = stats.median_abs_deviation(offsets, scale="normal")
    centre, half_width = np.median(offsets), threshold * max(deviation, 1e-10 * np.ptp(score))
    is_outlier = np.abs(offsets - centre) > half_width
    reasons = np.where(is_outlier, "first principal component disagrees with the reference", "")
    low, high = reference.min(), reference.max()
    limits = [
        (low, slope * low + level, high, slope * high + level)
        for level in (centre - half_width, centre + half_width)
    ]
    return _build_result("score", codes, reasons, reference, score, limits, variance=variance)


def screen_by_leverage(
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    n_components: int | None = None,
    threshold: float = 3.0,
) -> ScreenResult:
    """Flag PLS leverages above three times their mean, and large studentised residuals."""
    codes, spectra = _average_by_group(X, groups)
    reference = _average_references(y, codes, threshold)
    n = len(reference)
    if n_components is None:
        n_components = PLS().fit(spectra, reference, np.arange(n)).best_params_["n_components"]
    model = fit_latent(spectra, reference, min(n_components, n - 3))
    k = model.scores.shape[1]
    leverage = 1 / n + (model.scores**2 / (model.scores**2).sum(axis=0)).sum(axis=1)
    errors = model.scores @ model.y_loadings + reference.mean() - reference
    sec = max(np.sqrt((errors**2).sum() / (n - k - 1)), 1e-10 * np.ptp(reference))
    studentised = errors / (sec * np.sqrt(np.maximum(1 - leverage, 1e-10)))
    limit = 3 * (k + 1) / n
    reasons = np.select(
        [np.abs(studentised) > threshold, leverage > limit],
        ["large studentised residual", "high leverage"],
        "",
    )
    limits = [
        (0, threshold, limit, threshold),
        (limit, threshold, limit, -threshold),
        (limit, -threshold, 0, -threshold),
    ]
    return _build_result("leverage", codes, reasons, leverage, studentised, limits)


SCREENS: dict[str, Callable[..., ScreenResult]] = {
    "pca": pca_screen,
    "score": score_screen,
    "leverage": screen_by_leverage,
}


def _average_by_group(X: ArrayLike, groups: ArrayLike | None) -> tuple[Ints, Floats]:
    """Return each row's group code and each group's mean spectrum."""
    X = np.ascontiguousarray(X, dtype=np.float64)
    codes = np.arange(len(X)) if groups is None else encode_groups(groups)
    if X.ndim != 2 or len(codes) != len(X) or not np.isfinite(X).all():
        raise CalibrantError(
            "An outlier screen needs a 2-D X of finite values, and one group for each row.",
            code="invalid_spectra",
        )
    if (sample_count := len(set(codes))) < MIN_SAMPLES:
        raise CalibrantError(
            t"An outlier screen needs at least {MIN_SAMPLES} samples, got {sample_count}. Omit it.",
            code="too_few_samples",
        )
    spectra = compute_group_means(X, codes)
    if (spectra == spectra[0]).all():
        raise CalibrantError(
            "All spectra are identical. Check that the right columns were read.",
            code="identical_spectra",
        )
    return codes, spectra


def _average_references(y: ArrayLike, codes: Ints, threshold: float) -> Floats:
    if threshold <= 0:
        raise CalibrantError(
            t"threshold must be above 0, got {threshold}.", code="threshold_out_of_range"
        )
    reference = compute_group_means(validate_vectors(y, codes)[0], codes)
    if not np.ptp(reference):
        raise CalibrantError(
            "This outlier screen needs reference values that differ.", code="constant_references"
        )
    return reference


def _compute_pca_scores(spectra: Floats) -> tuple[Floats, dict[str, NDArray[Any]]]:
    pca = fit_pca(spectra)
    numbers = np.arange(1, len(pca.explained_variance_ratio) + 1)
    return pca.compute_scores(spectra), {
        "component": numbers,
        "share": pca.explained_variance_ratio,
    }


def _build_result(
    kind: str,
    codes: Ints,
    reasons: NDArray[Any],
    x: NDArray[Any],
    y: Floats,
    limits: list[Any],
    **extra_tables: dict[str, NDArray[Any]],
) -> ScreenResult:
    segments = dict(zip(("x0", "y0", "x1", "y1"), np.array(limits, dtype=float).T, strict=True))
    points = {"x": x[codes], "y": y[codes]}
    return ScreenResult(
        kind, reasons[codes], {"points": points, "limits": segments, **extra_tables}
    )
