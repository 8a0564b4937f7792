"""95% prediction intervals for single scans, from out-of-fold residuals."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import chdtri, stdtrit

from calibrant.data import Floats, Ints

COVERAGE = 0.95
# The largest of n residuals bounds a new one with probability n / (n + 1), which is 95% at 19.
MIN_SAMPLES_FOR_QUANTILE = 19
_NOVELTY_WEIGHT = 1.0
_CONFIDENCE = 0.75


@dataclass(frozen=True, eq=False)
class Interval:
    """The parameters of a prediction interval.

    The half-width is ``(base + slope * max(predicted - origin, 0))`` times ``sqrt(1 +
    novelty_weight * novelty + dissent_weight * ensemble_variance)``.

    ``rmsecv`` and ``n_samples`` describe the residuals that it was fitted to. ``parametric`` is
    true if they were too few for an empirical quantile.
    """

    base: float
    slope: float
    origin: float
    novelty_weight: float
    rmsecv: float
    n_samples: int
    parametric: bool
    dissent_weight: float = 0.0

    def compute_half_width(
        self, predicted: Floats, novelty: Floats, ensemble_variance: Floats | float = 0
    ) -> Floats:
        """Return the half-width of the interval around each of ``predicted``."""
        width = self.base + self.slope * np.maximum(predicted - self.origin, 0)
        return width * np.sqrt(
            1 + self.novelty_weight * novelty + self.dissent_weight * ensemble_variance
        )

    def describe(self) -> str:
        """Return a sentence on how the interval was estimated."""
        if self.parametric:
            return (
                f"With {self.n_samples} independent samples or groups "
                f"({MIN_SAMPLES_FOR_QUANTILE} are needed) the 95% interval cannot be read from the "
                "residuals. It is Student's t times their root mean square, which assumes normal "
                "errors."
            )
        sample_text = f"{self.n_samples} independent samples or groups"
        return f"The 95% interval comes from out-of-fold residuals of {sample_text}."


def compute_ensemble_variance(predictions: Floats, weights: Floats) -> Floats:
    """Return the weighted variance of a blend's members, which lie along the last axis."""
    return (predictions - (predictions @ weights)[..., None]) ** 2 @ weights


def fit_interval(
    y: Floats,
    cv_predictions: Floats,
    novelty: Floats,
    sample_count: int,
    ensemble_variance: Floats | None = None,
    groups: Ints | None = None,
) -> Interval:
    """Fit a prediction interval to cross-validated residuals.

    ``cv_predictions`` and ``ensemble_variance`` have shape (n_repeats, n_scans), with NaN where a
    scan was not held out. ``sample_count`` counts independent samples or groups. ``groups`` holds
    each scan's group code, if the groups are lots or dates of several samples.
    """
    has_prediction = np.isfinite(cv_predictions)
    errors = np.abs(cv_predictions - y)[has_prediction]
    rmsecv = float(np.sqrt(np.mean(errors**2)))
    excess_variance, ensemble_weight = _NOVELTY_WEIGHT * novelty, 0.0
    if ensemble_variance is not None and rmsecv:
        ensemble_weight = 1 / rmsecv**2
        excess_variance = excess_variance + ensemble_weight * ensemble_variance
    scaled_errors = (np.abs(cv_predictions - y) / np.sqrt(1 + excess_variance))[has_prediction]
    origin = float(y.min())
    level = np.maximum(cv_predictions[has_prediction] - origin, 0)
    base, slope = _fit_error_trend(level, scaled_errors, sample_count)
    scores = scaled_errors / (base + slope * level)

    degrees_of_freedom = max(sample_count - 1, 1)
    is_parametric = sample_count < MIN_SAMPLES_FOR_QUANTILE
    multiplier = stdtrit(degrees_of_freedom, (1 + COVERAGE) / 2) * np.sqrt(np.mean(scores**2))
    if not is_parametric:
        # Errors within a sample or group are correlated, so count those and not the scans.
        quantile_level = min(COVERAGE * (sample_count + 1) / sample_count, 1.0)
        # The empirical quantile captures heavy tails, but can be too small by chance, so the
        # Student's t value is its lower bound.
        multiplier = max(
            multiplier, np.quantile(scores, quantile_level, method="interpolated_inverted_cdf")
        )
        # Allow for the sampling error of the residuals, so that the coverage holds for this
        # calibration and not only on average over many.
        multiplier *= np.sqrt(degrees_of_freedom / chdtri(degrees_of_freedom, _CONFIDENCE))
    if groups is not None:
        score_groups = np.broadcast_to(groups, has_prediction.shape)[has_prediction]
        multiplier = max(multiplier, _compute_group_multiplier(scores, score_groups))
    base, slope = float(multiplier * base), float(multiplier * slope)
    return Interval(
        base, slope, origin, _NOVELTY_WEIGHT, rmsecv, sample_count, is_parametric, ensemble_weight
    )


def _compute_group_multiplier(scores: Floats, groups: Ints) -> float:
    """Return the multiplier that covers a new group, with all groups weighted equally.

    Equal weights keep one large group with small errors from dominating. The result grows with the
    variation of the mean squared score between groups.
    """
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if (degrees_of_freedom := len(sizes) - 1) < 1:
        return 0.0
    mean_squares = np.bincount(codes, scores**2) / sizes
    margin = (
        stdtrit(degrees_of_freedom, _CONFIDENCE) * mean_squares.std(ddof=1) / np.sqrt(len(sizes))
    )
    return float(
        stdtrit(degrees_of_freedom, (1 + COVERAGE) / 2) * np.sqrt(mean_squares.mean() + margin)
    )


def _fit_error_trend(level: Floats, errors: Floats, sample_count: int) -> tuple[float, float]:
    """Fit ``errors = base + slope * level``. Return (1, 0) unless the trend is significant."""
    if sample_count < 2 * MIN_SAMPLES_FOR_QUANTILE or not np.ptp(level) or not np.ptp(errors):
        return 1.0, 0.0
    ranks = [np.searchsorted(np.sort(values), values) for values in (level, errors)]
    if np.corrcoef(ranks).min() * np.sqrt(sample_count - 1) < 3:
        return 1.0, 0.0
    base, slope = 1.0, 0.0
    for _ in range(5):
        slope, base = np.polyfit(level, errors, 1, w=1 / (base + slope * level))
        base, slope = max(base, 0.05 * float(errors.mean())), max(slope, 0.0)
    return base, slope
