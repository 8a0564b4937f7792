"""Heuristics that distinguish an axis from a row index, a spectrum or other numbers."""

import numpy as np

from calibrant.data import Floats, Ints


def is_monotonic(values: Floats) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def is_nearly_monotonic(values: Floats) -> bool:
    """Return whether ``values`` is monotonic, except for a few repeats or detector overlaps."""
    steps = np.diff(values)
    rising_count, falling_count = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    majority_count, minority_count = (
        max(rising_count, falling_count),
        min(rising_count, falling_count),
    )
    return bool(majority_count > 0.9 * len(steps) or (majority_count > 1 and not minority_count))


def is_consecutive_index(values: Floats) -> bool:
    """Return whether ``values`` counts up in steps of one from 0 or 1."""
    return bool(values[0] in (0, 1) and (np.diff(values) == 1).all())


def is_evenly_spaced(values: Floats) -> bool:
    """Return whether most steps are equal, in ``values`` or in their reciprocals."""
    if len(values) < 3:
        return False
    with np.errstate(all="ignore"):
        for steps in np.diff(np.sort(values)), np.diff(np.sort(1 / values)):
            median_step = np.sort(steps)[len(steps) // 2]
            if median_step > 0 and np.mean(np.abs(steps - median_step) < 0.05 * median_step) > 0.7:
                return True
    return False


def is_smoothly_spaced(values: Floats) -> bool:
    """Return whether most steps are close to the previous step, as on an array detector."""
    if len(values) < 3:
        return False
    with np.errstate(all="ignore"):
        steps = np.diff(values)
        ratios = steps[1:] / steps[:-1]
    return bool(np.count_nonzero((ratios > 0.8) & (ratios < 1.25)) > 0.7 * len(ratios))


def is_in_wavelength_range(values: Floats) -> bool:
    """Return whether there are 20 or more values, in the range of nm or cm-1.

    Values that start at zero are times, and give False.
    """
    return bool(len(values) >= 20 and values[0] and 100 <= values.max() <= 60_000)


def is_reciprocal(values: Floats, positions: Floats) -> bool:
    """Return whether ``values`` is ``positions`` converted between wavelength and cm-1 or eV."""
    with np.errstate(all="ignore"):
        products = values * positions
    low, high = products.min(), products.max()
    return any(0.99 * product <= low and high <= 1.01 * product for product in (1e7, 1e4, 1239.84))


def has_similar_magnitude(first: Floats, second: Floats) -> bool:
    """Return whether at least half of the value pairs are within a factor of two."""
    with np.errstate(all="ignore"):
        is_close = np.abs(first - second) < 0.5 * np.maximum(np.abs(first), np.abs(second))
    return bool(is_close.mean() >= 0.5)


def is_smooth_along_rows(values: Floats) -> bool:
    """Return whether rows are much smoother than columns, as when each row is a spectrum."""
    if min(values.shape) < 5:
        return False
    with np.errstate(all="ignore"):
        rows, columns = (np.median(np.abs(np.diff(values, 2, axis=axis))) for axis in (1, 0))
    return bool(columns > 5 * rows)


@np.errstate(all="ignore")
def find_axis_restarts(positions: Floats) -> Ints:
    """Return the indices at which ordered ``positions`` jump back and repeat their range."""
    ascending = positions * (1 if np.sign(np.diff(positions)).sum() >= 0 else -1)
    starts = np.flatnonzero(np.diff(ascending) < -0.6 * np.ptp(ascending)) + 1
    if not len(starts):
        return starts
    runs = np.split(ascending, starts)
    are_runs_ordered = all(len(run) > 2 and is_nearly_monotonic(run) for run in runs[:-1])
    # A single mistyped position also jumps back, but the next position returns.
    is_range_repeated = len(runs[1]) > 1 and runs[1][1] < runs[0][-1] and runs[1][-1] > runs[0][0]
    return starts if are_runs_ordered and is_range_repeated else starts[:0]
