"""The marginal likelihood, which tunes many hyperparameters without cross-validation.

The references are modelled as normal, with covariance ``signal + diag(noise)`` and an unknown mean.
The likelihood is that of their contrasts (REML), so the mean needs no prior.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, eigh, lapack

from calibrant.base import Training
from calibrant.data import MAD_TO_SD, CalibrantError, Floats, Ints
from calibrant.regress.kernels import subsample_rows
from calibrant.split import compute_group_means, find_first_rows

TUNING_ROWS = 700
# A sample is down-weighted if its leave-one-out residual exceeds this many robust SDs.
OUTLIER_LIMIT = 3.0
# Added to the diagonal, relative to the trace, so that rounding cannot break the factorisation.
_JITTER = 1e-13


@dataclass(frozen=True, eq=False)
class TuningRows:
    """The data for tuning: one centred row per sample, with references of unit variance.

    Replicate scans share one reference measurement. As separate rows they would make its error look
    like signal, so they are averaged here. The final fit then uses every scan. A sample ID with
    several references gets one row for each reference.

    ``codes`` holds each scan's sample. ``is_complete`` is false if the rows are a subsample.
    """

    X: Floats
    y: Floats
    origin: Floats
    y_std: float
    codes: Ints
    is_complete: bool
    relative_noise: Floats  # each row's relative noise variance: the inverse of its weight
    scan_relative_noise: Floats

    @classmethod
    def from_training_data(cls, data: Training, y: Floats) -> TuningRows:
        """Average the replicates of ``data``, and keep at most ``TUNING_ROWS`` samples."""
        # Sort the samples by group and reference, so that the order of the scans has no effect.
        replicates = data.replicates
        first_scans = find_first_rows(replicates)
        codes = np.lexsort((y[first_scans], data.groups[first_scans])).argsort()[replicates]
        references = compute_group_means(y, codes)
        rows = subsample_rows(references, TUNING_ROWS)
        scan_mask = np.isin(codes, rows)
        X = compute_group_means(data.X[scan_mask], np.searchsorted(rows, codes[scan_mask]))
        origin, y_std = X.mean(axis=0), float(references[rows].std())
        if not np.ptp(X, axis=0).any():
            raise CalibrantError(
                "All samples have the same mean spectrum. Check the groups.",
                code="identical_sample_means",
            )
        centred = (references[rows] - references[rows].mean()) / y_std
        weights = np.ones(len(y)) if data.weights is None else data.weights
        sample_weights = compute_group_means(weights, codes)
        median_weight, is_complete = np.median(sample_weights), len(rows) == len(references)
        relative_noise = median_weight / sample_weights[rows]
        scan_relative_noise = (sample_weights[codes] if is_complete else median_weight) / weights
        return cls(
            X - origin,
            centred,
            origin,
            y_std,
            codes,
            is_complete,
            relative_noise,
            scan_relative_noise,
        )

    def compute_scan_noise(self, noise: Floats) -> Floats:
        """Return each scan's noise variance, scaled so that replicates add no weight."""
        counts = np.bincount(self.codes)
        sample_noise = noise if self.is_complete else (noise / self.relative_noise).mean()
        return (counts * sample_noise)[self.codes] * self.scan_relative_noise


def factorise_covariance(signal: Floats, noise: Floats) -> Floats:
    """Return the lower Cholesky factor of ``signal + diag(noise)``. Overwrites ``signal``."""
    signal.flat[:: len(signal) + 1] += noise + _JITTER * np.trace(signal)
    factor, info = lapack.dpotrf(signal.T, lower=True, overwrite_a=True)
    if info:
        raise CalibrantError(
            "The covariance of the spectra could not be factorised. Try PLS.",
            code="factorisation_failed",
        )
    return factor


def invert_covariance(signal: Floats, noise: Floats) -> tuple[Floats, float]:
    """Return the contrasts' precision matrix, and the log determinant of their covariance.

    Overwrites ``signal``.
    """
    factor = factorise_covariance(signal, noise)
    log_determinant = 2.0 * np.log(factor.diagonal()).sum()
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    precision = np.add(lower, lower.T, order="F")
    precision.flat[:: len(precision) + 1] /= 2.0
    sums = precision.sum(axis=0)
    precision = blas.dger(-1.0 / sums.sum(), sums, sums, a=precision, overwrite_a=True)
    return precision.T, float(log_determinant + np.log(sums.sum()))


def compute_top_eigenpairs(gram: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the ``count`` largest eigenvalues, descending, and their vectors as columns."""
    values, vectors = eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1))
    return values[::-1], vectors[:, ::-1]


def estimate_ridge_variances(
    gram: Floats, y: Floats, relative_noise: Floats | float = 1.0
) -> tuple[float, float]:
    """Return the maximum-likelihood multiplier of the centred ``gram``, and the noise variance.

    The noise variance is that of a row whose ``relative_noise`` is 1.
    """
    if np.ptp(relative_noise):
        # Weighted centring and scaling by the root of the weights make the noise homoscedastic.
        weights = 1.0 / np.asarray(relative_noise)
        roots, fractions = np.sqrt(weights), weights / weights.sum()
        means = gram @ fractions
        gram = (gram - means - means[:, None] + means @ fractions) * np.outer(roots, roots)
        y = (y - y @ fractions) * roots
    # Tridiagonalise with y as the first basis vector, so that each penalty costs O(n).
    n = len(y)
    bordered = np.zeros((n + 1, n + 1), order="F")
    bordered[1:, 0], bordered[1:, 1:] = y, gram.T
    diagonal, off_diagonal = lapack.dsytrd(bordered, lower=True, lwork=64 * n, overwrite_a=True)[
        1:3
    ]
    rotated_y = np.r_[off_diagonal[0], np.zeros(n - 1)]
    penalties = diagonal[1:].mean() * np.logspace(-8, 2, 41)
    solved = [
        lapack.dptsv(diagonal[1:] + penalty, off_diagonal[1:], rotated_y) for penalty in penalties
    ]
    pivots, duals = (np.array([parts[position] for parts in solved]) for position in (0, 2))
    multipliers = duals @ rotated_y / (n - 1)
    # Remove the eigenvalue of the mean's direction, which is not a contrast.
    log_determinants = np.log(pivots).sum(axis=1) - np.log(penalties)
    best = np.argmin((n - 1) * np.log(multipliers) + log_determinants)
    return float(multipliers[best]), float(multipliers[best] * penalties[best])


def compute_outlier_noise_factors(
    dual: Floats,
    diagonal: Floats,
    noise: float,
    factors: Floats,
    relative_noise: Floats | float = 1.0,
) -> Floats:
    """Return noise multipliers that bring each sample's residual within ``OUTLIER_LIMIT``.

    ``dual`` is the precision matrix times y, and ``diagonal`` its diagonal, both under the previous
    ``factors``. Each residual is standardised by its own predictive variance, so an unusual
    spectrum is not mistaken for a wrong reference.
    """
    residuals = dual / diagonal
    variances = np.maximum(1.0 / diagonal - noise * factors, 0.0)
    # A large sample weight means that the sample matters, not that its reference is more precise.
    variances += noise * np.maximum(relative_noise, 1.0)
    # The lower bound applies if most references are equal, as with many blanks.
    scale = max(MAD_TO_SD * float(np.median(np.abs(residuals) / np.sqrt(variances))), 0.5)
    return (
        relative_noise
        + np.maximum((residuals / (scale * OUTLIER_LIMIT)) ** 2 - variances, 0.0) / noise
    )
