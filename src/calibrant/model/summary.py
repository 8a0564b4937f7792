"""Aggregate statistics of the calibration samples, which a model stores instead of their rows."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import Floats, Ints
from calibrant.data.samples import compute_replicate_codes
from calibrant.split import compute_group_means

MIN_SCANS_FOR_PRECISION = 6


@dataclass(frozen=True)
class CalibrationSummary:
    """Summary statistics of the calibration set.

    ``low``, ``high`` and ``sd`` describe the reference values, and ``rmsec`` is the error of the
    fitted values. ``n_replicated`` counts the samples with at least ``MIN_SCANS_FOR_PRECISION``
    scans.
    """

    n_samples: int
    low: float
    high: float
    sd: float
    rmsec: float
    repeatability: float | None
    n_replicated: int


@dataclass(frozen=True)
class LimitExceedance:
    """The maximum of a statistic over the calibration scans, and the samples above its limit."""

    largest: float
    limit: float
    n_above: int

    @classmethod
    def from_values(cls, values: Floats, limit: float, sample_codes: Ints) -> LimitExceedance:
        return cls(float(values.max()), float(limit), len(np.unique(sample_codes[values > limit])))


def summarise_calibration(
    reference: Floats, fitted: Floats, sample_codes: Ints
) -> CalibrationSummary:
    """Summarise the ``reference`` and ``fitted`` values of the calibration scans."""
    replicates = compute_replicate_codes(sample_codes, reference)
    means = compute_group_means(reference, replicates)
    return CalibrationSummary(
        n_samples=len(np.unique(sample_codes)),
        low=float(reference.min()),
        high=float(reference.max()),
        sd=float(means.std(ddof=1)),
        rmsec=float(np.sqrt(np.mean((fitted - reference) ** 2))),
        repeatability=compute_repeatability(fitted, replicates),
        n_replicated=count_replicated_samples(replicates),
    )


def count_replicated_samples(sample_codes: Ints) -> int:
    """Return the number of samples with at least ``MIN_SCANS_FOR_PRECISION`` scans."""
    return int((np.bincount(sample_codes) >= MIN_SCANS_FOR_PRECISION).sum())


def compute_repeatability(predicted: Floats, sample_codes: Ints) -> float | None:
    """Return the pooled within-sample standard deviation, or None if no replicates differ."""
    deviations = predicted - compute_group_means(predicted, sample_codes)[sample_codes]
    # Copies of one scan are not replicates, and differ by rounding at most.
    has_variation = np.bincount(sample_codes, np.abs(deviations)) > 1e-9 * np.abs(predicted).max()
    degrees_of_freedom = int((np.bincount(sample_codes) - 1)[has_variation].sum())
    return (
        float(np.sqrt(deviations @ deviations / degrees_of_freedom)) if degrees_of_freedom else None
    )
