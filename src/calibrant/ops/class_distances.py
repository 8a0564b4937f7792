"""Operations that measure the distance from a spectrum to a class."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import Floats
from calibrant.ops.kernel import compute_squared_distances
from calibrant.ops.operation import Operation
from calibrant.ops.pca import PrincipalComponents

MEASURE_DESCRIPTIONS = {
    "correlation": "1 - Pearson's correlation with",
    "cosine": "1 - the cosine with",
    "distance": "the Euclidean distance to",
    "conformity": "the largest |difference| / stored spread from",
}


@dataclass(frozen=True, eq=False)
class SimcaDistances(Operation):
    """Compute two columns: the score distance h and the residual distance q."""

    kind = "simca_distances"
    mean: Floats
    loadings: Floats
    variances: Floats

    @np.errstate(invalid="ignore", over="ignore")
    def apply(self, X: Floats) -> Floats:
        components = PrincipalComponents(self.mean, self.loadings, self.variances, np.nan)
        return np.column_stack(components.compute_distances(X))

    def describe(self) -> str:
        return (
            f"h, the sum of score² / variance over {len(self.variances)} stored components, "
            "and q, the sum of squared residuals"
        )


@dataclass(frozen=True, eq=False)
class RescaleToMaximum(Operation):
    """Rescale two distances, each relative to its limit, so that their sum is the larger one."""

    kind = "larger_share"

    @np.errstate(invalid="ignore")
    def apply(self, X: Floats) -> Floats:
        totals = np.maximum(X.sum(axis=1), np.finfo(float).tiny)
        return X * (X.max(axis=1) / totals)[:, None]

    def describe(self) -> str:
        return "multiply both by the larger over their sum"


@dataclass(frozen=True, eq=False)
class MatchDistances(Operation):
    """Compute the distance ``measure`` to each row of ``means``.

    ``spreads`` holds the standard deviations of the conformity index, and is None otherwise.
    """

    kind = "match_distances"
    measure: str
    means: Floats
    spreads: Floats | None = None

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def apply(self, X: Floats) -> Floats:
        if self.spreads is not None:
            pairs = zip(self.means, self.spreads, strict=True)
            return np.column_stack([(np.abs(X - mean) / sd).max(axis=1) for mean, sd in pairs])
        if self.measure == "distance":
            return np.sqrt(compute_squared_distances(X, self.means))
        # For unit vectors, half the squared distance equals 1 - cosine and avoids cancellation.
        return (
            compute_squared_distances(self._normalise_rows(X), self._normalise_rows(self.means))
            / 2.0
        )

    def _normalise_rows(self, X: Floats) -> Floats:
        if self.measure == "correlation":
            X = X - X.mean(axis=1, keepdims=True)
        return X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), np.finfo(float).tiny)

    def describe(self) -> str:
        return f"{MEASURE_DESCRIPTIONS[self.measure]} each of {len(self.means)} stored mean spectra"


@dataclass(frozen=True, eq=False)
class ClassSubspaceDistances(Operation):
    """Compute squared distances after shrinking the within-class components by ``damping``.

    The orthonormal rows of ``span`` span the class centres. One column for each class gives the
    distance to its centre within that subspace. The last column gives the distance from it.
    """

    kind = "region_distances"
    origin: Floats
    loadings: Floats
    damping: Floats
    span: Floats
    centres: Floats

    @np.errstate(invalid="ignore", over="ignore")
    def apply(self, X: Floats) -> Floats:
        rows = shrink_components(X - self.origin, self.loadings, self.damping)
        coordinates = rows @ self.span.T
        rows -= coordinates @ self.span
        return np.column_stack(
            [compute_squared_distances(coordinates, self.centres), np.vecdot(rows, rows)]
        )

    def describe(self) -> str:
        return (
            f"damp {len(self.damping)} stored components; then the squared distance to each of "
            f"{len(self.centres)} centres within their span, and the squared distance from it"
        )


def shrink_components(X: Floats, loadings: Floats, damping: Floats) -> Floats:
    """Remove the fraction ``damping`` of each component in ``loadings`` from the rows of ``X``."""
    return X - ((X @ loadings.T) * damping) @ loadings
