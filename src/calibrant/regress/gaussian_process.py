"""Gaussian process regression: a band-weighted linear model plus a smooth correction."""

from typing import ClassVar

import numpy as np

from calibrant.base import Training
from calibrant.base.parameters import parameters, within
from calibrant.data import Floats
from calibrant.ops import Chain, Operation, WeightedSum
from calibrant.ops.kernel import KernelSum, Project
from calibrant.ops.power import Power
from calibrant.regress.covariance import Covariance
from calibrant.regress.kernels import solve_kernel_ridge
from calibrant.regress.marginal_likelihood import compute_top_eigenpairs
from calibrant.regress.relevance import BandRegressor


@parameters
class GaussianProcess(BandRegressor):
    """Gaussian process regression: a ``BandRidge`` model plus a smooth nonlinear correction.

    The correction is a Matérn kernel on the principal components of the band-weighted spectra. It
    fades away from the calibration samples, where the linear part still extrapolates. The
    hyperparameters are tuned by marginal likelihood. It usually has the lowest error of any single
    model; use it when the relation may be nonlinear and one equation is not required.

    Parameters
    ----------
    rounds : int, default=8
        Iterations of band reweighting. More give a sparser model, which overfits more easily.
    max_scores : int, default=50
        The maximum number of principal components in the nonlinear part. With n samples, at most
        n/3 and 2√n are used. Lower it to save time.
    whitening : float, default=0.5
        The prior on the importance of the components: 0 expects it to follow their standard
        deviations, and 1 expects all to matter equally. Raise it if the analyte causes little of
        the spectral variation.
    freedom : float, default=0.3
        How far each component's length scale may deviate from that prior, as the standard deviation
        of its logarithm. Larger values need more samples.
    power : float, default=1.0
        Model the reference raised to this power. Use 0.5 if the error grows with the concentration.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.regress import GaussianProcess
    >>> data = demo_data()
    >>> X, y = data.X, data.reference("fat")
    >>> model = GaussianProcess().fit(X[:172], y[:172])
    >>> round(model.score(X[172:], y[172:]), 2)  # R² of the test samples
    1.0
    """

    has_score_kernel: ClassVar[bool] = True

    rounds: int = within(8, 0)
    max_scores: int = within(50, 1)
    whitening: float = within(0.5, 0, 1)
    freedom: float = within(0.3, 0)
    power: float = within(1.0, 0.01)

    def _learn(self, data: Training) -> Operation:
        relevance = self._get_band_weight_prior(data, self.power)
        samples, weighted = relevance.samples, relevance.features
        gram = weighted @ weighted.T
        scores, score_stds = _compute_principal_scores(weighted, gram, self.max_scores)
        covariance = Covariance(
            gram, scores, score_stds, samples.y, relevance.noise, self.whitening, self.freedom
        )
        robust = self.robust and samples.is_complete
        hyperparameters, noise_factors = covariance.tune(
            relevance.noise_factors, samples.relative_noise if robust else None
        )

        directions = relevance.to_channel_coefficients(
            (scores / (len(gram) * score_stds**2)).T @ weighted
        )
        # An eigenvector's sign is arbitrary, and synthetic centres must not depend on it.
        peaks = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], axis=1)
        directions *= np.sign(peaks)
        project = Project(samples.origin, np.ascontiguousarray(directions.T))
        points = project.apply(data.X)
        # Only ratios of variances affect the prediction, so the Matérn variance is scaled to 1.
        linear_scale = np.sqrt(hyperparameters.linear_variance / hyperparameters.matern_variance)
        features = relevance.compute_scan_features(data.X, self.replicate_weight)
        features *= linear_scale
        rows, dual, coefficients, intercept = solve_kernel_ridge(
            points * hyperparameters.inverse_lengths,
            Power(self.power).apply(data.y),
            samples.compute_scan_noise(
                hyperparameters.noise_variance / hyperparameters.matern_variance * noise_factors
            ),
            "matern",
            features,
        )
        linear = relevance.build_equation(linear_scale * coefficients, intercept)
        nonlinear = KernelSum("matern", points[rows], hyperparameters.inverse_lengths, dual, 0.0)
        model = WeightedSum((linear, Chain((project, nonlinear))), np.ones(2))
        self.history_ = (
            relevance.build_band_weight_table(data.axis)
            if self.rounds and max(self.bands) > 1
            else {}
        )
        return model if self.power == 1.0 else Chain((model, Power(1.0 / self.power)))


def _compute_principal_scores(
    features: Floats, gram: Floats, max_count: int
) -> tuple[Floats, Floats]:
    """Return unit-variance scores of the leading components, and their standard deviations."""
    # Each score adds a length scale to estimate, so the sample count limits their number.
    n, width = features.shape
    count = max(1, min(max_count, width, n // 3, int(2 * np.sqrt(n))))
    values, vectors = compute_top_eigenpairs(features.T @ features if width < n else gram, count)
    is_nonzero = values > 1e-12 * values[0]
    values, vectors = values[is_nonzero], vectors[:, is_nonzero]
    if width < n:
        vectors = features @ vectors / np.sqrt(values)
    return vectors * np.sqrt(n), np.sqrt(values / n)
