"""Principal component analysis as an estimator, for exploration. Studies cannot name it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from calibrant.base import Training, Transformer
from calibrant.base.parameters import parameters, within
from calibrant.data import Axis, CalibrantError, Floats
from calibrant.ops import Operation, Project
from calibrant.ops.pca import fit_pca, make_component_names


@parameters(kw_only=False)
class PCA(Transformer):
    """Principal component analysis of centred spectra. ``transform`` returns the scores.

    Use it to look for clusters, drift and outliers before calibrating.

    Parameters
    ----------
    n_components : int or None
        The maximum number of components. Spectra of lower rank give fewer. None keeps all.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_variables)
        The loadings, each with its largest entry positive.
    mean_ : ndarray of shape (n_variables,)
        The mean training spectrum.
    explained_variance_ : ndarray of shape (n_components_,)
        The variance of each component's scores.
    explained_variance_ratio_ : ndarray of shape (n_components_,)
        The same as a fraction of the total variance.
    n_components_ : int
        The number of components extracted.

    Examples
    --------
    >>> import calibrant
    >>> PCA(2).fit_transform(calibrant.demo_data().spectra).columns.tolist()
    ['PC1', 'PC2']
    """

    n_components: int | None = within(None, 1)

    def _learn(self, data: Training) -> Operation:
        self.model_ = pca = fit_pca(data.X, self.n_components)
        if not len(pca.variances):
            raise CalibrantError(
                t"PCA needs spectra that differ, and has {len(data.X)} sample(s).",
                code="identical_spectra",
            )
        self.mean_, self.components_ = pca.mean, pca.loadings
        self.explained_variance_, self.explained_variance_ratio_ = (
            pca.variances,
            pca.explained_variance_ratio,
        )
        self.n_components_ = len(pca.variances)
        return Project(pca.mean, np.ascontiguousarray(pca.loadings.T))

    @property
    def axis_out_(self) -> Axis:
        return Axis.from_width(self.n_components_)

    def get_feature_names_out(
        self, input_features: Sequence[str] | None = None
    ) -> NDArray[np.object_]:
        count = len(super().get_feature_names_out(input_features))
        return np.array(make_component_names(count), dtype=object)

    def inverse_transform(self, scores: ArrayLike) -> Floats:
        """Return the spectra reconstructed from ``scores``."""
        return np.asarray(scores, dtype=np.float64) @ self.components_ + self.mean_

    def compute_distances(self, X: ArrayLike) -> pd.DataFrame:
        """Return a table of Hotelling's T² (``t2``) and the squared residual (``q``) by row."""
        t2, q = self.model_.compute_distances(self._validate_new_spectra(X))
        return pd.DataFrame({"t2": t2, "q": q}, X.index if isinstance(X, pd.DataFrame) else None)
