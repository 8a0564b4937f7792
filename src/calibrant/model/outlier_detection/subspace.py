"""Distances of spectra from a principal-component model of the calibration spectra."""

from dataclasses import dataclass, replace

import numpy as np

from calibrant.data import Bools, Floats, Ints
from calibrant.data.compact_repr import CompactRepr
from calibrant.model.outlier_detection.centres import (
    compute_cluster_centres,
    compute_squared_nearest_distances,
)
from calibrant.ops.pca import fit_pca
from calibrant.split import compute_group_means, encode_groups

MAX_NEIGHBOURS = 1000
_NEIGHBOUR_FOLD_COUNT = 5
_MAX_COMPONENTS = 15
_SAMPLES_PER_COMPONENT = 4
_UNEXPLAINED_VARIANCE_RATIO = 1e-5
# Far above _MAX_COMPONENTS, so that each fold's PCA can be fitted in this reduced basis.
_WORKING_RANK = 100


@dataclass(frozen=True, eq=False)
class Subspace(CompactRepr):
    """A PCA of the calibration spectra, with the score standard deviations in ``deviations``.

    ``centres`` holds standardised scores. Before ``replace_scans_with_cluster_means`` they are
    those of scans, whose group codes are ``groups``. Afterwards they are cluster means, and
    ``gap_scale * d ** gap_power`` converts the squared distance ``d`` from the nearest of them to
    an estimate of that from the nearest calibration spectrum.
    """

    mean: Floats
    loadings: Floats
    deviations: Floats
    centres: Floats
    gap_scale: float = 1.0
    gap_power: float = 1.0
    groups: Ints | None = None

    def compute_distances(self, X: Floats) -> dict[str, Floats]:
        """Return Hotelling's T², the residual Q and the squared nearest-neighbour distance."""
        centred = X - self.mean
        scores = centred @ self.loadings.T
        centred -= scores @ self.loadings
        scores /= self.deviations
        return {
            "t2": (scores**2).sum(axis=1),
            "q": np.einsum("ij,ij->i", centred, centred),
            "neighbour": self.gap_scale
            * compute_squared_nearest_distances(scores, self.centres) ** self.gap_power,
        }

    def replace_scans_with_cluster_means(self) -> Subspace:
        """Return a copy with cluster means in place of the scans, and rescaled distances."""
        if self.groups is None:
            return self
        groups, scores = encode_groups(self.groups), self.centres
        means = compute_group_means(scores, groups)
        pooled = replace(self, centres=compute_cluster_centres(means), groups=None)
        if len(means) < 2:
            return pooled
        distances, folds = np.empty((2, len(scores))), np.arange(len(means)) % _NEIGHBOUR_FOLD_COUNT
        for fold in np.unique(folds):
            validation_mask = folds[groups] == fold
            distances[0, validation_mask] = compute_squared_nearest_distances(
                scores[validation_mask], scores[~validation_mask]
            )
            distances[1, validation_mask] = compute_squared_nearest_distances(
                scores[validation_mask], compute_cluster_centres(means[folds != fold])
            )
        # Match the out-of-fold distances from clusters to those from scans at the median and the
        # 95th percentile, so that the limits stay about the same.
        medians, upper_quantiles = np.quantile(
            np.log(np.maximum(distances, 1e-3)), [0.5, 0.95], axis=1
        )
        power = float(np.divide(*np.maximum(upper_quantiles - medians, 0.1)).clip(0.5, 2))
        return replace(
            pooled,
            gap_scale=float(np.exp(upper_quantiles[0] - power * upper_quantiles[1])),
            gap_power=power,
        )


def fit_subspace(
    X: Floats, groups: Ints, folds: Ints, inliers: Bools
) -> tuple[Subspace, dict[str, Floats]]:
    """Fit on the rows ``inliers``, and also return every row's out-of-fold distances."""
    mean = X[inliers].mean(axis=0)
    centred = X - mean
    basis = _find_range_basis(centred[inliers])
    reduced = centred @ basis
    centred -= reduced @ basis.T
    truncation_residuals = np.einsum("ij,ij->i", centred, centred)

    variances = np.linalg.eigvalsh(reduced[inliers].T @ reduced[inliers])[::-1]
    unexplained = variances.sum() + truncation_residuals[inliers].sum() - np.cumsum(variances)
    component_count = min(
        int((unexplained > _UNEXPLAINED_VARIANCE_RATIO * variances.sum()).sum()) + 1,
        max(1, len(np.unique(groups[inliers])) // _SAMPLES_PER_COMPONENT),
        max(1, X.shape[1] // 2),
        _MAX_COMPONENTS,
    )

    candidates = np.flatnonzero(inliers)
    neighbour_mask = np.zeros(len(X), dtype=bool)
    neighbour_mask[np.random.default_rng(0).permutation(candidates)[:MAX_NEIGHBOURS]] = True
    distances: dict[str, Floats] = {name: np.empty(len(X)) for name in ("t2", "q", "neighbour")}
    for fold in np.unique(folds):
        validation_mask = folds == fold
        train_mask = (
            ~validation_mask if (neighbour_mask & ~validation_mask).any() else neighbour_mask
        )
        model = _fit_pca_subspace(
            reduced, inliers & train_mask, neighbour_mask & train_mask, component_count
        )
        for name, values in model.compute_distances(reduced[validation_mask]).items():
            distances[name][validation_mask] = values
    distances["q"] = distances["q"] + truncation_residuals

    final_model = _fit_pca_subspace(reduced, inliers, neighbour_mask, component_count)
    loadings = final_model.loadings @ basis.T
    return replace(
        final_model, mean=mean, loadings=loadings, groups=groups[neighbour_mask]
    ), distances


def _find_range_basis(centred: Floats) -> Floats:
    """Return an orthonormal basis by randomised range finding, exact up to ``_WORKING_RANK``."""
    rank = min(*centred.shape, _WORKING_RANK)
    test_matrix = np.random.default_rng(0).standard_normal((len(centred), rank))
    basis = np.linalg.qr(centred.T @ test_matrix)[0]
    return np.linalg.qr(centred.T @ np.linalg.qr(centred @ basis)[0])[0]


def _fit_pca_subspace(
    X: Floats, train_mask: Bools, neighbour_mask: Bools, component_count: int
) -> Subspace:
    pca = fit_pca(X[train_mask], component_count)
    deviations = np.sqrt(pca.variances)
    return Subspace(
        pca.mean, pca.loadings, deviations, pca.compute_scores(X[neighbour_mask]) / deviations
    )
