"""Multiple linear regression."""

import numpy as np

from calibrant.base import Regressor, Training
from calibrant.ops import Linear
lazy from calibrant.engine.buffers import standardise


class MLR(Regressor):
    """Multiple linear regression: ordinary least squares on all columns.

    Use it on a few wavelengths, such as those that ``SPA`` selects or a filter instrument measures.
    On full spectra it overfits. If the columns do not determine the coefficients, it takes the
    minimum-norm solution.

    Attributes
    ----------
    coef_, intercept_ : ndarray, float
        The regression equation.
    n_components_ : int
        The rank of the centred columns.

    Examples
    --------
    >>> from calibrant.regress import MLR
    >>> model = MLR().fit([[1, 0], [0, 1], [1, 1], [2, 1]], [7, 8, 10, 12])
    >>> model.coef_.round(2).tolist(), round(model.intercept_, 2)
    ([2.0, 3.0], 5.0)
    """

    cost = 1
    technique = "MLR"

    def _learn(self, data: Training) -> Linear:
        centred, mean, _ = standardise(data.X, scale=False)
        self.coef_, _, rank, _ = np.linalg.lstsq(centred, data.y - data.y.mean(), rcond=1e-10)
        self.intercept_ = float(data.y.mean() - mean @ self.coef_)
        self.n_components_ = int(rank)
        return Linear(self.coef_, self.intercept_)
