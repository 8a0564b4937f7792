"""Censored references, such as ``<0.1``: a range of allowed values in place of one number."""

import numpy as np

from calibrant.data.arrays import Bools, Floats, Ints

BELOW_LIMIT, UNCENSORED, ABOVE_LIMIT = -1, 0, 1


def compute_bounds(values: Floats, censoring: Ints) -> tuple[Floats, Floats]:
    """Return each row's lower and upper bound. Both equal ``values`` in an uncensored row.

    A positive upper limit has the lower bound zero, unless ``values`` has a negative entry.
    """
    floor = np.where((values > 0) & ~(values < 0).any(), 0.0, -np.inf)
    lower = np.where(censoring == BELOW_LIMIT, floor, values)
    return lower, np.where(censoring == ABOVE_LIMIT, np.inf, values)


def substitute_limits(values: Floats, censoring: Ints) -> Floats:
    """Return ``values`` with each censored row at the allowed value nearest to the measured median.

    ``<100`` among values near 10 becomes that median. ``<0.1`` becomes 0.1, which understates its
    distance from the median. Without a measured value, ``values`` is returned as it is.
    """
    measured = values[(censoring == UNCENSORED) & np.isfinite(values)]
    if not measured.size:
        return values
    return np.clip(np.median(measured), *compute_bounds(values, censoring))


def select_informative_rows(values: Floats, censoring: Ints) -> Bools:
    """Return the mask of measured rows, and of limits whose range excludes the measured median.

    Only these rows may enter a variance or a correlation, where such a limit is a lower bound.
    """
    return (censoring == UNCENSORED) | (substitute_limits(values, censoring) == values)


def compute_errors_beyond_bounds(predicted: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return the signed distance from each prediction to its allowed range.

    That is ``predicted - reference`` in an uncensored row. In a censored row it is the smallest
    error that the reference allows, so a mean over such rows understates the true error.
    """
    return predicted - np.clip(predicted, lower, upper)


def find_limit_violations(predicted: Floats, values: Floats, censoring: Ints) -> Bools:
    """Return the mask of censored rows whose prediction is on the other side of the limit."""
    return (values - predicted) * censoring > 0


def format_reference(value: float, censoring: int) -> str:
    """Return a reference as a table shows it: ``12.5``, ``<0.1`` or ``>50``."""
    return {BELOW_LIMIT: "<", ABOVE_LIMIT: ">"}.get(censoring, "") + f"{value:g}"
