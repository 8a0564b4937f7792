"""The non-negative least squares behind the stacking of regressors and of classifiers."""

import numpy as np
from scipy.optimize import nnls

from calibrant.data import Floats

_MIN_WEIGHT = 0.02


def solve_stacking_weights(gram: Floats, errors: Floats) -> Floats:
    """Return non-negative weights that sum to 1 and minimise an ensemble's penalised error.

    ``errors`` holds the norm of each candidate's residuals. ``gram`` is the Gram matrix of the
    residuals divided by those norms, plus any penalty on its diagonal. That scaling keeps one very
    poor candidate from making it ill-conditioned. Negligible weights are set to zero.
    """
    factor = np.linalg.cholesky(gram)
    # The minimum of w'Gw - 2 sum(w) over w >= 0 is a multiple of that of w'Gw over the simplex.
    weights = nnls(factor.T, np.linalg.solve(factor, errors.min() / errors))[0] / errors
    weights[weights < min(_MIN_WEIGHT * weights.sum(), weights.max() / 2)] = 0.0
    return weights / weights.sum()
