"""Active learning: the order in which to send unlabelled samples for reference analysis."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from calibrant.data import Floats
from calibrant.ops.kernel import compute_squared_distances, evaluate_kernel
from calibrant.ops.pca import fit_pca

_MAX_LANDMARKS = 300
# Prior variances, relative to 1 for the linear part of the unknown relation.
_NONLINEAR_VARIANCE, _NOISE_VARIANCE = 0.3, 0.05


@dataclass(frozen=True, eq=False)
class LabelledSpectra:
    """Spectra that already have references. Each row represents ``counts`` samples."""

    X: Floats
    counts: Floats


def order_by_variance_reduction(X: Floats, labelled: LabelledSpectra, seed: int) -> Iterator[int]:
    """Yield, at each step, the row whose reference most reduces the total predictive variance.

    This is greedy I-optimal design for a relation that is linear in 15 principal component scores,
    plus a smooth nonlinear term. An isolated extreme sample says little about the others, so it is
    not favoured.
    """
    scores, labelled_scores = _compute_whitened_scores(X, labelled.X, 15)
    landmarks = np.vstack([scores[:: len(scores) // _MAX_LANDMARKS + 1], labelled_scores])
    values, vectors = np.linalg.eigh(
        evaluate_kernel(compute_squared_distances(landmarks, landmarks), "rbf")
    )
    basis = vectors[:, values > 1e-8] * np.sqrt(_NONLINEAR_VARIANCE / values[values > 1e-8])

    def compute_features(points: Floats) -> Floats:
        nonlinear = evaluate_kernel(compute_squared_distances(points, landmarks), "rbf") @ basis
        return np.column_stack([np.ones(len(points)), points, nonlinear])

    pool_features, labelled_features = compute_features(scores), compute_features(labelled_scores)
    precision = (
        np.eye(pool_features.shape[1])
        + (labelled_features.T * labelled.counts / _NOISE_VARIANCE) @ labelled_features
    )
    # After this, the dot product of two rows is the posterior covariance of their predictions.
    pool_features = pool_features @ np.linalg.cholesky(np.linalg.inv(precision))
    variances, covariance_norms = (
        np.vecdot(pool_features, pool_features),
        np.vecdot(pool_features @ (pool_features.T @ pool_features), pool_features),
    )
    is_available = np.ones(len(X), dtype=bool)
    while is_available.any():
        row = int(
            np.where(
                is_available, covariance_norms / (variances + _NOISE_VARIANCE), -np.inf
            ).argmax()
        )
        yield row
        is_available[row] = False
        total = variances[row] + _NOISE_VARIANCE
        covariances = pool_features @ pool_features[row]
        explained = covariances / np.sqrt(total)
        covariance_norms += explained * (
            explained * (explained @ explained) - 2 * (pool_features @ (explained @ pool_features))
        )
        variances -= explained**2
        pool_features -= np.outer(
            covariances / (total + np.sqrt(total * _NOISE_VARIANCE)), pool_features[row]
        )


def order_by_kennard_stone(X: Floats, labelled: LabelledSpectra, seed: int) -> Iterator[int]:
    """Yield rows by Kennard-Stone on ten scores, starting from ``labelled`` or the mean."""
    scores, labelled_scores = _compute_whitened_scores(X, labelled.X, 10)
    distances = np.full(len(X), np.inf)
    if len(labelled_scores):
        distances = compute_squared_distances(scores, labelled_scores).min(axis=1)
    row = int((distances if len(labelled_scores) else np.vecdot(scores, scores)).argmax())
    for _ in range(len(X)):
        yield row
        distances = np.minimum(distances, ((scores - scores[row]) ** 2).sum(axis=1))
        distances[row] = -np.inf
        row = int(distances.argmax())


def order_randomly(X: Floats, labelled: LabelledSpectra, seed: int) -> Iterator[int]:
    """Yield the rows in random order."""
    yield from np.random.default_rng(seed).permutation(len(X)).tolist()


SELECTION_STRATEGIES: dict[str, Callable[[Floats, LabelledSpectra, int], Iterator[int]]] = {
    "variance": order_by_variance_reduction,
    "kennard-stone": order_by_kennard_stone,
    "random": order_randomly,
}


def _compute_whitened_scores(X: Floats, others: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the scores of ``X`` and ``others`` on the whitened PCA of ``X``, total variance 1."""
    pca = fit_pca(X, count)
    scale = np.sqrt(pca.variances * len(pca.variances))
    return pca.compute_scores(X) / scale, pca.compute_scores(others) / scale
