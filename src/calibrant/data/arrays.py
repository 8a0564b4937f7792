"""Type aliases for the arrays in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]

# Converts a median absolute deviation to the standard deviation of a normal distribution.
MAD_TO_SD = 1.4826

# Table name to column name to values. Only arrays, so that it can be saved without pickle.
type Tables = dict[str, dict[str, NDArray[Any]]]
