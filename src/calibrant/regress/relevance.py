"""Automatic relevance determination of spectral bands by marginal likelihood."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.linalg import blas, lapack

from calibrant.base import Training, WeightedRegressor
from calibrant.base.parameters import parameters, within
from calibrant.data import Axis, Floats, Ints, Tables
from calibrant.ops import Linear
from calibrant.ops.power import Power
from calibrant.regress.basis import PyramidBasis
from calibrant.regress.marginal_likelihood import (
    TuningRows,
    compute_outlier_noise_factors,
    estimate_ridge_variances,
    factorise_covariance,
)
from calibrant.split import compute_group_means

_MIN_NOISE_VARIANCE = 1e-10
_REWEIGHTING_INTERVAL = 3
_BLOCK_ROWS = 2000


@dataclass(frozen=True, eq=False)
class BandWeightPrior:
    """The prior of a linear model: weighted features whose coefficients have unit variance.

    ``features`` are those of ``samples``, whose noise variances are ``noise * noise_factors``.
    ``channel_weights`` holds the total band weight at each channel.
    """

    samples: TuningRows
    basis: PyramidBasis
    weights: Floats
    features: Floats
    noise: float
    noise_factors: Floats
    channel_weights: Floats

    def compute_scan_features(self, X: Floats, replicate_weight: float = 1.0) -> Floats:
        """Return the weighted features of the training scans ``X``.

        Each scan's deviation from its sample's mean is multiplied by ``sqrt(replicate_weight)``.
        """
        if len(X) == len(self.features):  # No replicates and no subsampling.
            return self.features[self.samples.codes]
        features = np.empty((len(X), len(self.weights)))
        for start in range(0, len(X), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            features[block] = self.basis.compute_features(X[block] - self.samples.origin)
        features *= self.weights
        codes, deviation_scale = self.samples.codes, np.sqrt(replicate_weight)
        if deviation_scale != 1 and codes.max() + 1 < len(codes):
            means = compute_group_means(features, codes)
            features *= deviation_scale
            features -= ((deviation_scale - 1) * means)[codes]
        return features

    def to_channel_coefficients(self, coefficients: Floats) -> Floats:
        return self.basis.to_channel_coefficients(coefficients * self.weights)

    def build_equation(self, coefficients: Floats, intercept: float) -> Linear:
        """Convert a linear model of the weighted features to one of the channels."""
        channel_coefficients = self.to_channel_coefficients(coefficients)
        return Linear(
            channel_coefficients, float(intercept - self.samples.origin @ channel_coefficients)
        )

    def build_band_weight_table(self, axis: Axis) -> Tables:
        """Return the table of band weights, scaled to a maximum of 1, for ``history_``."""
        weights = self.channel_weights / (self.channel_weights.max() or 1.0)
        return {"weights": {"position": axis.values, "weight": weights}}


@parameters(kw_only=False)
class BandRegressor(WeightedRegressor):
    """Base class of the regressors that first learn a weight for each spectral band.

    Parameters
    ----------
    bands : sequence of int, default=(1, 8, 32)
        Each entry covers the spectrum with that many overlapping bands. ``[1]`` weights all
        channels equally, as plain ridge regression does. Add 128 for spectra with narrow peaks.
    rounds : int, default=10
        Iterations of band reweighting. More give a sparser model, which overfits more easily.
    robust : bool, default=True
        Down-weight samples whose reference disagrees with their spectrum. It has no effect above
        700 samples.
    by_noise : bool, default=False
        Divide each channel by its estimated noise. Use it if the noise varies along the spectrum.
    multiscale : bool, default=False
        Also learn the weights of sharp and broad features, which replaces the choice of a
        derivative. Use it for narrow peaks on a varying baseline.
    max_points : int, optional
        Halve the resolution until the spectrum has at most this many points, to save time on
        oversampled spectra.
    replicate_weight : float, default=1.0
        The weight, in the linear part, of a squared difference between scans of one sample relative
        to a squared error. Raise it for robustness: what varies between scans often varies more
        between lots.
    """

    bands: Sequence[int] = within((1, 8, 32), 1)
    _: KW_ONLY
    rounds: int = within(10, 0)
    robust: bool = True
    by_noise: bool = False
    multiscale: bool = False
    max_points: int | None = within(None, 2)
    replicate_weight: float = within(1.0, 0)

    def _get_band_weight_prior(self, data: Training, power: float = 1.0) -> BandWeightPrior:
        """Return the band weights, cached in ``data`` for other models with the same settings."""
        basis_options = self.by_noise, self.multiscale, self.max_points
        key = BandWeightPrior, power, tuple(self.bands), self.rounds, self.robust, basis_options
        if key not in data.cache:
            samples = TuningRows.from_training_data(data, Power(power).apply(data.y))
            basis, robust = (
                PyramidBasis.from_spectra(samples.X, *basis_options),
                self.robust and samples.is_complete,
            )
            data.cache[key] = fit_band_weight_prior(samples, basis, self.bands, self.rounds, robust)
        return data.cache[key]


def make_triangular_bands(n_columns: int, counts: Sequence[int]) -> Floats:
    """Return, for each of ``counts``, that many triangles that sum to 1 at every column."""
    return _make_triangles(
        np.linspace(0, 1, n_columns), [min(count, n_columns) for count in counts]
    )


def _make_triangles(positions: Floats, counts: Sequence[int]) -> Floats:
    offsets = [positions * (count - 1) - np.arange(count)[:, None] for count in counts]
    return np.maximum(1.0 - np.abs(np.vstack(offsets)), 0.0)


def fit_band_weight_prior(
    samples: TuningRows, basis: PyramidBasis, bands: Sequence[int], rounds: int, robust: bool
) -> BandWeightPrior:
    """Start from ridge regression, and reweight bands and scales by MacKay's fixed-point rule.

    A band's weight grows if its observed contribution to the fit exceeds that expected under the
    prior. At convergence very few bands remain, so stopping after ``rounds`` iterations keeps the
    uncertain ones too. A feature's prior variance is the weight of its bands times that of its
    scale.
    """
    X, y, relative_noise, scales = (
        basis.compute_features(samples.X),
        samples.y,
        samples.relative_noise,
        basis.scales,
    )
    counts = [min(count, int(np.count_nonzero(scales == 0))) for count in bands]
    shapes = _make_triangles(basis.positions, counts)
    signal = X @ X.T
    multiplier, noise = estimate_ridge_variances(signal, y, relative_noise)
    signal *= multiplier
    band_weights = np.full(len(shapes), multiplier / len(counts))
    scale_weights, noise_factors, weighted = np.ones(len(scales)), relative_noise, np.empty_like(X)
    rounds = rounds if len(shapes) > 1 or basis.n_scales > 1 else 0
    for iteration in range(rounds + 1):
        variances = scale_weights * (band_weights @ shapes)
        np.multiply(X, np.sqrt(variances), out=weighted)
        checks_outliers = robust and iteration % _REWEIGHTING_INTERVAL == 0
        if iteration == rounds and not checks_outliers:
            break
        whitener = _Whitener(weighted @ weighted.T if iteration else signal, noise * noise_factors)
        dual, diagonal = whitener.solve(y), whitener.compute_diagonal()
        if checks_outliers:
            noise_factors = compute_outlier_noise_factors(
                dual, diagonal, noise, noise_factors, relative_noise
            )
        if iteration == rounds:
            break
        observed, expected = (dual @ X) ** 2, whitener.compute_squared_norms(X)
        band_weights *= _divide_or_zero(
            shapes @ (scale_weights * observed), shapes @ (scale_weights * expected)
        )
        scale_weights *= _compute_scale_updates(variances * observed, variances * expected, scales)
        noise = max(
            noise * float((dual**2 @ noise_factors) / (diagonal @ noise_factors)),
            _MIN_NOISE_VARIANCE,
        )
    channel_weights = np.sqrt(band_weights @ make_triangular_bands(len(basis.gains), counts))
    return BandWeightPrior(
        samples, basis, np.sqrt(variances), weighted, noise, noise_factors, channel_weights
    )


class _Whitener:
    """Computes products with the contrasts' precision matrix, at half the cost of forming it."""

    def __init__(self, signal: Floats, noise: Floats) -> None:
        self._inverse_factor = lapack.dtrtri(
            factorise_covariance(signal, noise), lower=True, overwrite_c=True
        )[0]
        whitened_ones = self._inverse_factor.sum(axis=1)
        self._intercept_direction = (
            whitened_ones @ self._inverse_factor / np.linalg.norm(whitened_ones)
        )

    def solve(self, y: Floats) -> Floats:
        return self._inverse_factor @ y @ self._inverse_factor - self._intercept_direction * (
            self._intercept_direction @ y
        )

    def compute_diagonal(self) -> Floats:
        return (
            np.einsum("ij,ij->j", self._inverse_factor, self._inverse_factor)
            - self._intercept_direction**2
        )

    def compute_squared_norms(self, X: Floats) -> Floats:
        whitened = blas.dtrmm(1.0, self._inverse_factor, X.T, side=1, lower=True, trans_a=True)
        return np.einsum("ij,ij->i", whitened, whitened) - (self._intercept_direction @ X) ** 2


def _compute_scale_updates(observed: Floats, expected: Floats, scales: Ints) -> Floats:
    """Return each feature's multiplier for its scale weight.

    These are normalised half steps, because the band weights are updated at the same time.
    """
    starts = np.flatnonzero(np.diff(scales, prepend=-1))
    ratios = _divide_or_zero(np.add.reduceat(observed, starts), np.add.reduceat(expected, starts))
    return (
        np.sqrt(ratios * expected.sum() / observed.sum())[scales]
        if observed.any()
        else observed + 1.0
    )


def _divide_or_zero(numerator: Floats, denominator: Floats) -> Floats:
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)
