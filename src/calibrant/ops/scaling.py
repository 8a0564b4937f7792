"""Operations that change the scale of spectra."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from calibrant.data import Floats
from calibrant.ops.operation import Operation
from calibrant.ops.row_masks import compute_reciprocals, find_non_finite_rows

NORMS: dict[str, tuple[Callable[[Floats, Floats], Floats], str]] = {
    "vector": (lambda X, _: np.sqrt(np.vecdot(X, X)), "the root of its sum of squares"),
    "sum": (lambda X, _: np.abs(X).sum(axis=1), "the sum of its absolute values"),
    "area": (lambda X, widths: np.abs(X) @ widths, "the trapezoid area under its absolute values"),
    "max": (lambda X, _: np.maximum(X.max(axis=1), -X.min(axis=1)), "its largest absolute value"),
    "range": (lambda X, _: X.max(axis=1), "its range, after subtracting its minimum"),
}


@dataclass(frozen=True, eq=False)
class DivideByNorm(Operation):
    """Divide each spectrum by a norm of ``NORMS``. ``widths`` are the trapezoid-rule weights."""

    kind = "divide_by_norm"
    norm: str
    widths: Floats

    @np.errstate(invalid="ignore", over="ignore")
    def apply(self, X: Floats) -> Floats:
        if self.norm == "range":
            X = X - X.min(axis=1, keepdims=True)
        return X * compute_reciprocals(NORMS[self.norm][0](X, self.widths), 0.0)

    def describe(self) -> str:
        return f"divide the spectrum by {NORMS[self.norm][1]}"


@dataclass(frozen=True, eq=False)
class ScaleColumns(Operation):
    """Compute ``(X - means) * factors``."""

    kind = "scale_columns"
    means: Floats
    factors: Floats

    @np.errstate(invalid="ignore", over="ignore")
    def apply(self, X: Floats) -> Floats:
        result = X - self.means
        result *= self.factors
        result[find_non_finite_rows(result)] = np.nan
        return result

    def describe(self) -> str:
        return "subtract each column's stored mean and multiply by its stored factor"


@dataclass(frozen=True, eq=False)
class NegativeLog(Operation):
    """Compute ``-log10(X / full_scale)``. A row with a non-positive value gives NaN."""

    kind = "negative_log"
    full_scale: float

    @np.errstate(invalid="ignore", divide="ignore")
    def apply(self, X: Floats) -> Floats:
        result = np.log10(X)
        np.subtract(np.log10(self.full_scale), result, out=result)
        result[find_non_finite_rows(result)] = np.nan
        return result

    def describe(self) -> str:
        return f"-log10(value / {self.full_scale:g})"
