"""The boundary of each class, by which a spectrum of an unknown material is rejected.

An unknown material is far from every class either in the directions that separate the classes (the
score distance) or in a direction orthogonal to those (the residual distance). As in DD-SIMCA, the
two distances are added with weights proportional to their degrees of freedom. The classes share one
covariance matrix, so a few samples of each are enough.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrant.base import Training
from calibrant.classify.acceptance_limits import (
    ScaledChiSquare,
    compute_class_distance_limits,
    make_limit_splits,
)
from calibrant.data import Floats, Ints
from calibrant.ops import Chain, Operation, ScaleColumns, WeightedSum
from calibrant.ops.class_distances import ClassSubspaceDistances, shrink_components
from calibrant.ops.pca import fit_pca
from calibrant.split import compute_group_means

_MAX_COMPONENTS = 30


@dataclass(frozen=True, eq=False)
class ClassBoundaries:
    """The distances from each class, and their limits.

    ``distances`` returns one score distance per class, then the residual distance that all classes
    share. A spectrum is inside a class's boundary if the two sum to at most that class's entry of
    ``limits``. ``cv_distances`` has the same columns for the training rows, out of fold.
    """

    distances: Operation
    limits: Floats
    cv_distances: Floats


def fit_class_boundaries(
    data: Training, pretreatments: Sequence[Operation], alpha: float
) -> ClassBoundaries:
    """Fit the class boundaries, averaging the distances over the stateless ``pretreatments``."""
    codes, n_classes, rows = data.y, data.y.max() + 1, np.arange(len(data.X))
    splits = make_limit_splits(data, None)
    degrees_of_freedom = min(len(train) for train, _ in splits) - n_classes
    models, distance_tables = [], []
    for pretreatment in pretreatments:
        X = pretreatment.apply(data.X)
        component_count = int(np.clip(min(degrees_of_freedom, X.shape[1]) // 2, 1, _MAX_COMPONENTS))
        distances = np.full((len(X), n_classes + 1), np.inf)
        for train, test in splits:
            train_classes, train_codes = np.unique(codes[train], return_inverse=True)
            model = _fit_region_distances(X[train], train_codes, component_count)
            distances[np.ix_(test, np.r_[train_classes, n_classes])] = model.apply(X[test])
        models.append(Chain((pretreatment, _fit_region_distances(X, codes, component_count))))
        distance_tables.append(distances)
    # Use the nearest class and not the label, so that a mislabelled sample widens no limit.
    score_tables = [table[:, :-1] for table in distance_tables]
    scaled = [table / (table.min(axis=1).mean() or 1.0) for table in score_tables]
    nearest = np.sum(scaled, axis=0).argmin(axis=1)

    def fit_distributions(distances: Floats) -> tuple[ScaledChiSquare, ScaledChiSquare]:
        score_distances, residual_distances = distances[rows, nearest], distances[:, -1]
        # Where the centres span every column, the distance from their span is rounding error.
        residual_distances = np.maximum(
            residual_distances, max(1e-12 * float(score_distances.mean()), 1e-150)
        )
        score_distances = np.maximum(score_distances, 1e-12 * residual_distances.mean())
        return ScaledChiSquare.from_moments(score_distances), ScaledChiSquare.from_moments(
            residual_distances
        )

    def expand_to_columns(score_value: float, residual_value: float) -> Floats:
        return np.r_[np.full(n_classes, score_value), residual_value]

    scales = [
        1.0 / expand_to_columns(*(fit.mean for fit in fit_distributions(table)))
        for table in distance_tables
    ]
    total = np.sum(
        [table * scale for table, scale in zip(distance_tables, scales, strict=True)], axis=0
    )
    weights = expand_to_columns(*(fit.weight for fit in fit_distributions(total)))
    cv_distances = total * weights
    nearest_distances = cv_distances[rows, nearest] + cv_distances[:, -1]
    members = tuple(
        Chain((*model.steps, ScaleColumns(np.zeros(n_classes + 1), scale * weights)))
        for model, scale in zip(models, scales, strict=True)
    )
    limits = compute_class_distance_limits(
        nearest_distances, nearest, data.groups, alpha, n_classes
    )
    return ClassBoundaries(WeightedSum(members, np.ones(len(members))), limits, cv_distances)


def _fit_region_distances(X: Floats, codes: Ints, component_count: int) -> ClassSubspaceDistances:
    """Fit the score and residual distances, damping the main within-class components."""
    means = compute_group_means(X, codes)
    origin, within = means.mean(axis=0), fit_pca(X - means[codes], component_count + 1)
    # Damp each component to about the standard deviation of the smallest.
    floor = within.variances[-1:]
    damping = 1.0 - np.sqrt(floor / (within.variances + floor))
    centres = shrink_components(means - origin, within.loadings, damping)
    span = fit_pca(centres, len(centres) - 1).loadings
    return ClassSubspaceDistances(origin, within.loadings, damping, span, centres @ span.T)
