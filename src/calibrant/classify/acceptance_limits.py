"""Acceptance limits from the distances of held-out samples."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.special import chdtri

from calibrant.base import CV, Training
from calibrant.data import CalibrantError, Floats, Ints, make_warning
from calibrant.split import Split, VenetianBlinds, make_splits

_DEFAULT_FOLD_COUNT = 10
# At this many samples, a class's own scale has the same weight as the pooled scale.
_SHRINKAGE_SAMPLE_COUNT = 5


@dataclass(frozen=True)
class ScaledChiSquare:
    """The distribution of ``mean * χ² / degrees``, where χ² has ``degrees`` degrees of freedom."""

    mean: float
    degrees: int

    @classmethod
    def from_moments(cls, distances: Floats) -> ScaledChiSquare:
        """Estimate the parameters from the mean and variance of ``distances``."""
        mean = float(distances.mean())
        relative_variance = (
            float(np.var(distances / mean, ddof=1)) if mean > 0 and len(distances) > 1 else 2.0
        )
        return cls(mean, int(np.clip(round(2.0 / max(relative_variance, 1e-3)), 1, 250)))

    @classmethod
    def from_quartiles(cls, distances: Floats) -> ScaledChiSquare:
        """Estimate the parameters by the robust method of Pomerantsev and Rodionova."""
        low, median, high = np.quantile(distances, [0.25, 0.5, 0.75])
        ratio = (high - low) / median if median > 0 else np.inf
        degrees = 1 if ratio > 2.685592117 else 100
        if 0.194565995 <= ratio <= 2.685592117:
            degrees = max(1, round(np.exp((1.380948 * np.log(2.68631 / ratio)) ** 1.185785)))
        below, middle, above = chdtri(degrees, [0.75, 0.5, 0.25])
        return cls(float(degrees * (median / middle + (high - low) / (above - below)) / 2), degrees)

    @property
    def weight(self) -> float:
        """The factor that converts the distance to a χ² variable, or 0 if it is always zero."""
        return self.degrees / self.mean if self.mean > 0 else 0.0


def compute_min_sample_count(alpha: float) -> int:
    """Return the smallest sample count that has a conformal limit at the level ``alpha``.

    With fewer, more than ``alpha`` of new samples exceed even the largest distance.
    """
    return ceil(1.0 / alpha - 1.0 - 1e-9)


def compute_conformal_limit(scores: Floats, groups: Ints, alpha: float) -> float:
    """Return the ⌈(n + 1)(1 - alpha)⌉-th smallest score, with all groups weighted equally."""
    order = np.argsort(scores)
    cumulative_weights = np.cumsum(1.0 / np.bincount(groups)[groups[order]])
    required_weight = cumulative_weights[-1] * (1.0 - alpha) * (len(scores) + 1) / len(scores)
    return float(
        scores[
            order[min(np.searchsorted(cumulative_weights, required_weight - 1e-9), len(scores) - 1)]
        ]
    )


def compute_distance_limit(distances: Floats, groups: Ints, alpha: float) -> float:
    """Return the conformal limit or, for too few samples, a fitted χ² limit if it is larger."""
    limit = compute_conformal_limit(distances, groups, alpha)
    if len(np.unique(groups)) < compute_min_sample_count(alpha):
        fitted = ScaledChiSquare.from_moments(distances)
        limit = max(limit, fitted.mean * float(chdtri(fitted.degrees, alpha)) / fitted.degrees)
    return limit


def compute_class_limits(
    scores: Floats, codes: Ints, groups: Ints, alpha: float, n_classes: int
) -> Floats:
    """Return each class's conformal limit, or the pooled one for a class that is too small."""
    limits = np.full(n_classes, compute_conformal_limit(scores, groups, alpha))
    for code in np.flatnonzero(
        count_groups_per_class(codes, groups, n_classes) >= compute_min_sample_count(alpha)
    ):
        limits[code] = compute_conformal_limit(scores[codes == code], groups[codes == code], alpha)
    return limits


def compute_class_distance_limits(
    distances: Floats, codes: Ints, groups: Ints, alpha: float, n_classes: int
) -> Floats:
    """Return each class's distance limit.

    A large class gets its own conformal limit. A small one gets the pooled limit times its relative
    scale, which is shrunk towards 1.
    """
    log_distances = np.log(np.maximum(distances, max(1e-12 * float(distances.max()), 1e-150)))
    log_mean, sizes = log_distances.mean(), count_groups_per_class(codes, groups, n_classes)
    unit_codes = np.unique(groups * n_classes + codes, return_inverse=True)[1]
    contributions = (log_distances - log_mean) / np.bincount(unit_codes)[unit_codes]
    sums = np.bincount(codes, contributions, n_classes)
    # Leave each sample out of the scale that normalises it, as a new sample would be.
    leave_one_out_scales = (sums[codes] - np.bincount(unit_codes, contributions)[unit_codes]) / (
        sizes[codes] - 1 + _SHRINKAGE_SAMPLE_COUNT
    )
    pooled_limit = compute_distance_limit(
        np.exp(log_distances - leave_one_out_scales), groups, alpha
    )
    per_class_limits = compute_class_limits(np.exp(log_distances), codes, groups, alpha, n_classes)
    class_scales = np.exp(sums / (sizes + _SHRINKAGE_SAMPLE_COUNT))
    # With fewer samples, the one or two largest distances would determine the class's limit.
    return np.where(
        sizes >= 3 * compute_min_sample_count(alpha), per_class_limits, pooled_limit * class_scales
    )


def count_groups_per_class(codes: Ints, groups: Ints, n_classes: int) -> Ints:
    """Return the number of groups that contain each class."""
    return np.bincount(np.unique(groups * n_classes + codes) % n_classes, minlength=n_classes)


def make_limit_splits(data: Training, cv: CV) -> list[Split]:
    """Return the splits of ``cv``, by default ten: fewer folds would inflate the distances."""
    if cv is not None:
        return data.make_splits(cv)
    if data.n_groups < 2:
        raise CalibrantError(
            "All spectra belong to one sample or group, so none can be held out to set the limit. "
            "Add samples, or check the group column.",
            code="single_group",
        )
    n_folds = min(_DEFAULT_FOLD_COUNT, data.n_groups)
    if data.y is None:
        return make_splits(VenetianBlinds(n_folds), np.zeros(len(data.X)), data.groups)
    return data.make_splits(n_folds)


def warn_if_few_samples(data: Training, alpha: float) -> None:
    """Warn if ``data`` has too few groups for a conformal limit at the level ``alpha``."""
    sample_count, min_count = data.n_groups, compute_min_sample_count(alpha)
    if sample_count < min_count:
        text = (
            t"Only {sample_count} independent samples set the limit, so it is an estimate. Add "
            t"more, from different lots: it takes {min_count} to be sure that "
            t"{1 - alpha:.0%} of members pass."
        )
        data.warn(make_warning("few_samples_for_limit", text))
