"""Scaling each variable to unit variance."""

import numpy as np

from calibrant.base import Training
from calibrant.base.parameters import parameters
from calibrant.ops import Operation
from calibrant.ops.row_masks import RELATIVE_TOLERANCE
from calibrant.ops.scaling import ScaleColumns
from calibrant.preprocess.pretreatment import Pretreatment


@parameters(kw_only=False)
class Autoscale(Pretreatment):
    """Centre each variable and divide it by its standard deviation.

    Use it when weak bands matter beside strong ones, as the last pretreatment. It amplifies noisy
    channels too. The standard deviation divides by n - 1. A channel that is constant in the
    training spectra becomes exactly zero.

    Parameters
    ----------
    pareto : bool
        Whether to divide by the square root of the standard deviation instead, which amplifies
        noisy channels less.

    Examples
    --------
    >>> Autoscale().fit_transform([[1, 10], [2, 20], [3, 30]])[-1]
    array([1., 1.])
    """

    takes_weights = False

    pareto: bool = False

    def _learn(self, data: Training) -> Operation:
        means = data.X.mean(axis=0)
        centred = data.X - means
        stds = np.sqrt(np.einsum("ij,ij->j", centred, centred) / max(len(centred) - 1, 1))
        # The second term detects a channel that a previous step reduced to rounding error.
        varies = stds > RELATIVE_TOLERANCE * (10 * np.abs(means) + 0.1 * stds.max())
        divisors = np.where(varies, np.sqrt(stds) if self.pareto else stds, np.inf)
        return ScaleColumns(means, 1 / divisors)
