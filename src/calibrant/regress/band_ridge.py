"""Ridge regression that learns how much each band of the spectrum matters."""

from calibrant.base import Training
from calibrant.ops import Linear
from calibrant.regress.kernels import solve_ridge
from calibrant.regress.relevance import BandRegressor


class BandRidge(BandRegressor):
    """Ridge regression with a separate penalty for each spectral band, learned from the data.

    The spectrum is covered by overlapping triangular bands, and maximising the marginal likelihood
    moves weight to those that predict the reference. It is a continuous form of interval selection,
    and needs no cross-validation. Use it when only parts of the spectrum matter and the model must
    be one linear equation.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.regress import BandRidge
    >>> data = demo_data()
    >>> X, y = data.X, data.reference("fat")
    >>> model = BandRidge().fit(X[:172], y[:172])
    >>> round(model.score(X[172:], y[172:]), 2)  # R² of the test samples
    0.98
    """

    def _learn(self, data: Training) -> Linear:
        relevance = self._get_band_weight_prior(data)
        noise = relevance.samples.compute_scan_noise(relevance.noise * relevance.noise_factors)
        self.history_ = relevance.build_band_weight_table(data.axis)
        features = relevance.compute_scan_features(data.X, self.replicate_weight)
        return relevance.build_equation(*solve_ridge(features, data.y, noise))
