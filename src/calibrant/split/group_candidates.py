"""Candidate group labels from a table's label and date columns, and from its IDs."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data.replicate_suffix import strip_replicate_suffix

# A time after a date, or the fraction of a spreadsheet's serial date from 2009 to 2036.
_TIME_OF_DAY = re.compile(r"(?<=\d)[ T_,]+\d{1,2}:\d{2}.*|^(4\d{4})\.\d{3,}$")


def is_categorical(cells: NDArray[Any]) -> bool:
    """Return whether ``cells`` are text, integers or dates, as opposed to measurements."""
    values = pd.Series(truncate_to_days(cells[cells != ""]))
    numbers = pd.to_numeric(values, errors="coerce").replace([np.inf, -np.inf], np.nan).dropna()
    return len(numbers) <= len(values) / 2 or not (numbers % 1).any()


def truncate_to_days(cells: NDArray[Any]) -> NDArray[Any]:
    """Return ``cells`` with the time of day removed from each timestamp."""
    return np.array([_TIME_OF_DAY.sub(r"\1", cell) for cell in cells], object)


def get_id_stems(ids: NDArray[Any]) -> NDArray[Any]:
    """Return ``ids`` without a possible replicate suffix, as in A12_2, A12-b, A12 (2) or A12b."""
    return np.array(
        [strip_replicate_suffix(sample_id, include_ambiguous=True) for sample_id in ids], object
    )
