"""Principal component analysis that needs only NumPy and SciPy."""

from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.linalg import eigh

from calibrant.data import Floats
from calibrant.data.compact_repr import CompactRepr

# A component with a smaller fraction of the total variance is rounding error.
_MIN_VARIANCE_RATIO = 1e-12


@dataclass(frozen=True, eq=False)
class PrincipalComponents(CompactRepr):
    """A fitted PCA model.

    ``loadings`` has orthonormal rows in order of decreasing variance, each with its largest entry
    positive. Variances divide by n - 1. ``total_variance`` includes the discarded components.
    """

    mean: Floats
    loadings: Floats
    variances: Floats
    total_variance: float

    @property
    def explained_variance_ratio(self) -> Floats:
        return self.variances / self.total_variance

    def compute_scores(self, X: Floats) -> Floats:
        return (X - self.mean) @ self.loadings.T

    def compute_distances(self, X: Floats) -> tuple[Floats, Floats]:
        """Return Hotelling's T² and the squared residual Q of each row."""
        residuals = X - self.mean
        scores = residuals @ self.loadings.T
        residuals -= scores @ self.loadings
        return scores**2 @ (1 / self.variances), np.vecdot(residuals, residuals)

    def truncate(self, count: int) -> PrincipalComponents:
        """Return the model with only the first ``count`` components."""
        return replace(self, loadings=self.loadings[:count], variances=self.variances[:count])


def make_component_names(count: int) -> list[str]:
    return [f"PC{number}" for number in range(1, count + 1)]


def fit_pca(X: Floats, max_components: int | None = None) -> PrincipalComponents:
    """Fit PCA to finite ``X``. The number of components is limited by the rank and may be 0."""
    # Subtracting the first row makes identical rows exactly zero.
    centred = X - X[0]
    shift = centred.mean(axis=0)
    centred -= shift
    is_wide = len(X) <= X.shape[1]
    products = centred @ centred.T if is_wide else centred.T @ centred
    size, total, degrees_of_freedom = len(products), float(np.trace(products)), max(len(X) - 1, 1)
    count = size if max_components is None else min(max_components, size)
    # A partial eigendecomposition is faster only for a small fraction of the eigenvectors.
    index_range = [size - count, size - 1] if 0 < 5 * count < size else None
    values, vectors = eigh(
        products, subset_by_index=index_range, driver="evr" if index_range else "evd"
    )
    count = min(count, int((values > _MIN_VARIANCE_RATIO * total).sum()))
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    # QR also restores the orthogonality of the small components, which rounding degrades.
    loadings = (np.linalg.qr(centred.T @ vectors)[0] if is_wide else vectors).T.copy()
    loadings *= np.sign(loadings[np.arange(count), np.abs(loadings).argmax(axis=1)])[:, None]
    return PrincipalComponents(
        X[0] + shift, loadings, values / degrees_of_freedom, total / degrees_of_freedom
    )
