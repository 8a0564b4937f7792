"""Operations that select columns, apply a linear equation, or combine other operations."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import Floats, Ints
from calibrant.ops.operation import Operation


@dataclass(frozen=True, eq=False)
class Take(Operation):
    """Select the columns with the indices ``columns``."""

    kind = "take"
    columns: Ints

    def apply(self, X: Floats) -> Floats:
        return X.take(self.columns, axis=1)

    def describe(self) -> str:
        return f"keep {len(self.columns)} columns"


@dataclass(frozen=True, eq=False)
class Linear(Operation):
    """Compute ``X @ coefficients + intercept``, one value for each row."""

    kind = "linear"
    coefficients: Floats
    intercept: float

    def apply(self, X: Floats) -> Floats:
        return X @ self.coefficients + self.intercept

    def describe(self) -> str:
        return "intercept + sum of coefficient times value"


@dataclass(frozen=True, eq=False)
class Exp(Operation):
    """Compute ``exp(X) - offset``, the inverse of a log transform of the reference values."""

    kind = "exp"
    offset: float = 0.0

    def apply(self, X: Floats) -> Floats:
        with np.errstate(over="ignore"):
            values = np.exp(X) - self.offset
        return np.where(np.isfinite(values), values, np.nan)

    def describe(self) -> str:
        return f"exp(result) - {self.offset!r}" if self.offset else "exp(result)"


@dataclass(frozen=True, eq=False)
class Chain(Operation):
    """Apply ``steps`` in order, each to the output of the previous one."""

    kind = "chain"
    steps: tuple[Operation, ...]

    def apply(self, X: Floats) -> Floats:
        for step in self.steps:
            X = step.apply(X)
        return X

    def describe(self) -> str:
        return "; then ".join(step.describe() for step in self.steps) or "leave unchanged"


@dataclass(frozen=True, eq=False)
class WeightedSum(Operation):
    """Sum the outputs of ``members``, each multiplied by its entry of ``weights``."""

    kind = "weighted_sum"
    members: tuple[Operation, ...]
    weights: Floats

    def apply(self, X: Floats) -> Floats:
        return self.apply_each(X) @ self.weights

    def apply_each(self, X: Floats) -> Floats:
        """Return the unweighted outputs of ``members``, stacked along a new last axis."""
        return np.stack([member.apply(X) for member in self.members], axis=-1)

    def describe(self) -> str:
        return f"weighted sum of {len(self.members)} models"
