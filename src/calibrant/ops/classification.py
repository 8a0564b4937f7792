"""Operations of classifiers, which return one value for each row and class."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import Floats, Ints
from calibrant.ops.operation import Operation

# No calibration set is large enough to support a smaller probability.
MIN_PROBABILITY = 1e-6


@np.errstate(invalid="ignore")
def compute_softmax(scores: Floats) -> Floats:
    """Return probabilities proportional to ``exp(scores)`` along the last axis."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class LinearScores(Operation):
    """Compute several linear scores. ``coefficients`` has shape (n_variables, n_scores)."""

    kind = "linear_scores"
    coefficients: Floats
    intercepts: Floats

    @np.errstate(invalid="ignore", over="ignore")
    def apply(self, X: Floats) -> Floats:
        return X @ self.coefficients + self.intercepts

    def describe(self) -> str:
        return f"{len(self.intercepts)} scores, each intercept + sum of coefficient times value"


@dataclass(frozen=True, eq=False)
class StackOutputs(Operation):
    """Apply each of ``members`` to the input and stack the results as columns."""

    kind = "side_by_side"
    members: tuple[Operation, ...]

    def apply(self, X: Floats) -> Floats:
        return np.column_stack([member.apply(X) for member in self.members])

    def describe(self) -> str:
        return f"the results of {len(self.members)} models, side by side"


@dataclass(frozen=True, eq=False)
class CentreDistances(Operation):
    """Compute squared Mahalanobis distances. ``precisions`` are the inverse covariances."""

    kind = "centre_distances"
    centres: Floats
    precisions: Floats

    @np.errstate(invalid="ignore", over="ignore")
    def apply(self, X: Floats) -> Floats:
        offsets = X - self.centres[:, None]
        return np.vecdot(offsets @ self.precisions, offsets).T

    def describe(self) -> str:
        return f"squared Mahalanobis distance to each of {len(self.centres)} stored centres"


@dataclass(frozen=True, eq=False)
class Softmax(Operation):
    """Convert scores to probabilities proportional to ``exp(factor * score)``."""

    kind = "softmax"
    factor: float

    def apply(self, X: Floats) -> Floats:
        return compute_softmax(self.factor * X)

    def describe(self) -> str:
        return f"probabilities in proportion to exp({self.factor!r} times score)"


@dataclass(frozen=True, eq=False)
class CouplePairs(Operation):
    """Convert pairwise log odds to class probabilities.

    The input is the log odds of the first class of each pair, in the order 1-2, 1-3, ..., 2-3, ...
    """

    kind = "couple_pairs"
    n_classes: int

    def apply(self, X: Floats) -> Floats:
        first, second = np.triu_indices(self.n_classes, 1)
        odds = np.exp(np.clip(X, -50.0, 50.0))
        denominators = np.ones((len(X), self.n_classes))
        np.add.at(denominators.T, first, 1.0 / odds.T)
        np.add.at(denominators.T, second, odds.T)
        return compute_softmax(-np.log(denominators))

    def describe(self) -> str:
        return "probabilities in proportion to 1 / (1 + the odds of each other class against it)"


@dataclass(frozen=True, eq=False)
class Sharpen(Operation):
    """Raise probabilities to the power ``exponent`` and renormalise them."""

    kind = "sharpen"
    exponent: float

    def apply(self, X: Floats) -> Floats:
        return compute_softmax(self.exponent * np.log(np.maximum(X, MIN_PROBABILITY)))

    def describe(self) -> str:
        floor = f"max(probability, {MIN_PROBABILITY:g})"
        return f"probabilities in proportion to {floor} to the power {self.exponent!r}"


@dataclass(frozen=True, eq=False)
class ExpandColumns(Operation):
    """Write the input to ``columns`` of ``width`` columns of zeros.

    This gives probability 0 to the classes that were absent from a model's training rows.
    """

    kind = "place_columns"
    columns: Ints
    width: int

    def apply(self, X: Floats) -> Floats:
        result = np.zeros((len(X), self.width))
        result[:, self.columns] = X
        result[np.isnan(X).any(axis=1)] = np.nan
        return result

    def describe(self) -> str:
        return f"place {len(self.columns)} results among {self.width} columns of zeros"
