"""Alarms on a control chart of residuals in time order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data import Bools, Floats

WARNING_LIMIT, ACTION_LIMIT = 2, 3


def find_alarms(residuals: Floats, sep: float) -> NDArray[Any]:
    """Return for each point the most severe rule that it completes, or an empty string."""
    rules = np.full(len(residuals), "", dtype=object)
    for signed in (residuals, -residuals):
        exceeds_warning = signed > WARNING_LIMIT * sep
        rules[_count_in_window(signed > 0, 9) == 9] = "nine in a row on one side"
        rules[exceeds_warning & (_count_in_window(exceeds_warning, 3) >= 2)] = (
            "two of three beyond a warning limit"
        )
        rules[signed > ACTION_LIMIT * sep] = "beyond an action limit"
    return rules


def _count_in_window(mask: Bools, window: int) -> Any:
    """Return the number of true values among the last ``window`` entries at each index."""
    totals = np.cumsum(np.pad(mask, (window, 0)))
    return totals[window:] - totals[:-window]
