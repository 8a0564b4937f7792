"""Local PLS, for large and varied libraries such as those of soil and forage."""

from typing import Literal

import numpy as np

from calibrant.base import Regressor, Training
from calibrant.base.parameters import parameters, within
from calibrant.ops import LocalRegression, Project
lazy from calibrant.engine import fit_latent


@parameters
class LocalPLS(Regressor):
    """Local PLS: fits a model for each new spectrum on its nearest calibration spectra.

    Use it for large, heterogeneous libraries, such as those of soil or forage, where one global
    equation fits poorly. It tunes nothing, so list several settings in a study to compare them. A
    saved model contains the calibration spectra and references.

    Parameters
    ----------
    algorithm : {"weighted", "average"}, default="weighted"
        ``"weighted"`` is kNN-LWPLSR (Lesnoff, Metz and Roger 2020), which weights the neighbours by
        their Mahalanobis distance in global PLS scores. ``"average"`` is LOCAL (Shenk, Westerhaus
        and Berzaghi 1997), which selects them by correlation and averages the predictions of
        several component counts.
    n_neighbours : int, default=200
        The number of scans in each local model. Fewer follow nonlinearity better, but give noisier
        predictions.
    n_components : int, default=10
        The components of each local model or, for ``"average"``, the largest count averaged. Keep
        it well below ``n_neighbours``.
    min_components : int, default=3
        For ``"average"``, the smallest count averaged.
    n_scores : int, default=15
        For ``"weighted"``, the number of global PLS scores in which distance is measured.
    bandwidth : float, default=2.0
        For ``"weighted"``, the distance over which the weight falls by a factor of e, in robust
        standard deviations of the neighbours' distances. Smaller is more local.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.regress import LocalPLS
    >>> data = demo_data()
    >>> X, y = data.X, data.reference("fat")
    >>> model = LocalPLS(n_neighbours=60).fit(X[:172], y[:172])
    >>> round(model.score(X[172:], y[172:]), 2)  # R² of the test samples
    0.99
    """

    algorithm: Literal["weighted", "average"] = "weighted"
    n_neighbours: int = within(200, 2)
    n_components: int = within(10, 1)
    min_components: int = within(3, 1)
    n_scores: int = within(15, 1)
    bandwidth: float = within(2.0, 0, exclusive=True)

    def _learn(self, data: Training) -> LocalRegression:
        neighbour_count = min(self.n_neighbours, len(data.X))
        max_components = min(self.n_components, neighbour_count - 1, data.X.shape[1])
        projection, min_components = None, min(self.min_components, max_components)
        if self.algorithm == "weighted":
            projection, min_components = self._fit_global_projection(data), max_components
        return LocalRegression(
            data.X.copy(),
            data.y.copy(),
            projection,
            neighbour_count,
            float(self.bandwidth),
            min_components,
            max_components,
        )

    def _fit_global_projection(self, data: Training) -> Project:
        """Return the projection on unit-variance PLS scores, where distance is Mahalanobis's."""
        path = fit_latent(data.X, data.y, self.n_scores)
        return Project(path.mean, np.ascontiguousarray(path.rotations.T / path.scores.std(axis=0)))
