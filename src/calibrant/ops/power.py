"""The inverse of a root transform of the reference values."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import Floats
from calibrant.ops.operation import Operation


@dataclass(frozen=True, eq=False)
class Power(Operation):
    """Compute ``sign(X) * abs(X) ** exponent``, which is defined and increasing for any sign."""

    kind = "power"
    exponent: float

    def apply(self, X: Floats) -> Floats:
        with np.errstate(over="ignore"):
            values = np.sign(X) * np.abs(X) ** self.exponent
        return np.where(np.isfinite(values), values, np.nan)

    def describe(self) -> str:
        return f"sign(result) times |result| to the power {self.exponent!r}"
