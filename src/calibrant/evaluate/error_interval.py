"""The uncertainty of a cross-validated RMSE, counted in independent groups."""

import numpy as np
from scipy.special import chdtri, stdtrit

from calibrant.data import Floats, Ints
from calibrant.split import encode_groups

CONFIDENCE = 0.95
# Held-out errors share their training samples, so their mean varies more than that of independent
# ones. This factor comes from the simulation in benchmarks/verdict_statistics.py.
_VARIANCE_INFLATION = 1.75


def compute_rmse_interval(errors: Floats, groups: Ints) -> tuple[float, float]:
    """Return the 95% confidence interval of the RMSE of held-out ``errors``.

    It is the wider of two: Student's t on the logarithm of the mean squared error, with a variance
    from the groups' sums, which follows heavy tails; and the chi-squared interval of normal errors,
    which holds where a few groups happen to err alike. Repeats of a row share its group.
    """
    codes, squares = encode_groups(groups), errors**2
    sizes, mse, tail = np.bincount(codes), squares.mean(), (1 - CONFIDENCE) / 2
    group_count = len(sizes)
    if group_count < 2 or not mse:
        return (0.0, 0.0) if group_count > 1 else (0.0, np.inf)
    influence = np.bincount(codes, squares / mse - 1) / len(codes)
    variance = _VARIANCE_INFLATION * (influence @ influence) * group_count / (group_count - 1)
    factor = np.exp(stdtrit(group_count - 1, 1 - tail) * np.sqrt(variance))
    # An error that a group's rows share counts once for each group, and the rest for each row.
    shared_fraction = sizes @ (np.bincount(codes, errors) / sizes) ** 2 / squares.sum()
    shared_count = len(codes) ** 2 / (sizes @ sizes)
    degrees_of_freedom = (shared_count - 1) / max(shared_fraction, shared_count / len(codes))
    degrees_of_freedom = max(degrees_of_freedom / _VARIANCE_INFLATION, 1.0)
    lower = min(1 / factor, degrees_of_freedom / chdtri(degrees_of_freedom, tail))
    upper = max(factor, degrees_of_freedom / chdtri(degrees_of_freedom, 1 - tail))
    return float(np.sqrt(mse * lower)), float(np.sqrt(mse * upper))
