"""Operations of kernel models: a linear projection and a weighted sum of kernel functions."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import CalibrantError, Floats
from calibrant.ops.operation import Operation

KERNEL_FORMULAS = {"rbf": "exp(-d²/2)", "matern": "(1 + √5 d + 5d²/3) exp(-√5 d)"}
_MAX_BLOCK_VALUES = 1 << 21


def compute_squared_distances(rows: Floats, centres: Floats) -> Floats:
    """Return the squared Euclidean distances, shape (n_rows, n_centres)."""
    # Centre first: a common offset, such as the mean spectrum, would cause cancellation.
    origin = centres.mean(axis=0)
    rows, centres = rows - origin, centres - origin
    squared = rows @ centres.T
    squared *= -2.0
    squared += np.einsum("ij,ij->i", rows, rows)[:, None]
    squared += np.einsum("ij,ij->i", centres, centres)
    return np.maximum(squared, 0.0, out=squared)


def evaluate_kernel(squared: Floats, kernel: str) -> Floats:
    """Evaluate the ``kernel`` of ``KERNEL_FORMULAS`` at the squared distances ``squared``."""
    if kernel == "rbf":
        return np.exp(-0.5 * squared)
    if kernel == "matern":
        root = np.sqrt(5.0 * squared)
        return (1.0 + root + (5.0 / 3.0) * squared) * np.exp(-root)
    raise CalibrantError(
        t"The kernel '{kernel}' is unknown. Choose from: rbf, matern.", code="unknown_kernel"
    )


@dataclass(frozen=True, eq=False)
class Project(Operation):
    """Compute the scores ``(X - origin) @ directions``."""

    kind = "project"
    origin: Floats
    directions: Floats

    def apply(self, X: Floats) -> Floats:
        return (X - self.origin) @ self.directions

    def describe(self) -> str:
        return f"subtract the stored origin and take {self.directions.shape[1]} scores"


@dataclass(frozen=True, eq=False)
class KernelSum(Operation):
    """Compute ``intercept`` plus a weighted sum of kernel functions of the distances to
    ``centres``.

    The input and ``centres`` are both multiplied by ``scales`` first. ``centres`` are calibration
    scans, unless ``random_centres`` is set.
    """

    kind = "kernel_sum"
    kernel: str
    centres: Floats
    scales: Floats
    weights: Floats
    intercept: float
    random_centres: bool = False

    def apply(self, X: Floats) -> Floats:
        result = np.full(len(X), self.intercept)
        if not len(self.centres):
            return np.where(np.isfinite(X).all(axis=1), result, np.nan)
        centres = self.centres * self.scales
        batch_size = max(1, _MAX_BLOCK_VALUES // len(centres))
        with np.errstate(invalid="ignore", over="ignore"):
            for start in range(0, len(X), batch_size):
                squared = compute_squared_distances(
                    X[start : start + batch_size] * self.scales, centres
                )
                result[start : start + batch_size] += (
                    evaluate_kernel(squared, self.kernel) @ self.weights
                )
        return result

    def describe(self) -> str:
        return (
            f"intercept + sum of weight times {KERNEL_FORMULAS[self.kernel]}, "
            f"d being the scaled distance to each of {len(self.centres)} stored centres"
        )
