"""An additive low-rank correction, used for instrument transfer, EPO and detector splicing."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import Floats
from calibrant.ops.operation import Operation
from calibrant.ops.row_masks import find_non_finite_rows


@dataclass(frozen=True, eq=False)
class AddCorrection(Operation):
    """Compute ``X + offset + X @ probes.T @ corrections``.

    ``probes`` and ``corrections`` have shape (n_components, n_variables). The count may be 0.
    """

    kind = "add_correction"
    offset: Floats
    probes: Floats
    corrections: Floats

    @np.errstate(invalid="ignore", over="ignore")
    def apply(self, X: Floats) -> Floats:
        result = X + self.offset + X @ self.probes.T @ self.corrections
        result[find_non_finite_rows(result)] = np.nan
        return result

    def describe(self) -> str:
        if not len(self.probes):
            return "add the stored offset"
        return "add the offset, and each row of corrections times the spectrum's sum with its probe"
