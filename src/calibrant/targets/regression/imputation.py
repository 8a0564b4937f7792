"""Training values for censored references, because no regression method accepts ranges."""

import numpy as np
lazy from scipy.stats import truncnorm

from calibrant.data import Floats, Rows
from calibrant.quality.surrogate_ridge import SurrogateRidge

_ITERATION_COUNT = 3


def impute_censored(rows: Rows) -> Floats:
    """Return ``rows.y`` with each censored row at the median that its spectrum and range suggest.

    As in Buckley and James's method, a regression and the imputed values are refitted in turn.
    The limit itself, or half of it, would bend the calibration wherever the range is wide.
    ``rows`` must hold training rows only.
    """
    y, censored = rows.substituted_y.copy(), rows.censored
    span = np.ptp(y)
    if censored.all() or not censored.any() or not span:
        return y
    # An unbounded range is cut one span beyond the references, to limit an outlier's effect.
    lower, upper = (
        np.clip(bound, y.min() - span, y.max() + span)[censored] for bound in rows.bounds
    )
    surrogate = SurrogateRidge.from_spectra(rows.X)
    for iteration in range(_ITERATION_COUNT):
        # Starting from the limits would take dozens of iterations to undo their bias.
        training_mask = None if iteration else ~censored
        predicted = surrogate.predict_out_of_fold(y[:, None], rows.index.group, training_mask)[:, 0]
        scale = max(np.sqrt(np.mean((predicted - y)[~censored] ** 2)), 1e-6 * span)
        centre = predicted[censored]
        median = truncnorm.ppf(
            0.5, (lower - centre) / scale, (upper - centre) / scale, centre, scale
        )
        y[censored] = np.clip(median, lower, upper)
    return y
