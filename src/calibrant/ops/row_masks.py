"""Detection of non-finite and constant spectra, which operations handle separately."""

import numpy as np

from calibrant.data import Bools, Floats, Ints

# Variation below this fraction of the signal level is rounding error.
RELATIVE_TOLERANCE = 1e-12


def find_non_finite_rows(X: Floats) -> Bools:
    """Return a mask of the rows that contain NaN or infinity."""
    with np.errstate(invalid="ignore", over="ignore"):
        return ~np.isfinite(X @ np.ones(X.shape[1]))


def find_constant_row_indices(X: Floats) -> Ints:
    """Return the indices of the rows whose values are all equal.

    Filters compute these rows exactly, because a later SNV would amplify their rounding error.
    """
    candidates = np.flatnonzero(X[:, 0] == X[:, -1])
    return candidates[(X[candidates] == X[candidates, :1]).all(axis=1)]


def compute_reciprocals(divisors: Floats, threshold: Floats | float) -> Floats:
    """Return ``1 / divisors`` as a column, with NaN if not finite or within ``threshold`` of 0."""
    usable = np.isfinite(divisors) & (np.abs(divisors) > threshold)
    return 1 / np.where(usable, divisors, np.nan)[:, None]
