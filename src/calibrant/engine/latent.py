"""A single PLS or PCR fit, with the weights, loadings and scores that diagnostics need."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from calibrant.data import Floats
from calibrant.data.compact_repr import CompactRepr
from calibrant.engine.buffers import FoldWeights, GramBuffers, PackedRows, standardise
from calibrant.engine.gram_pls import compute_rmsecv_without_gram
from calibrant.engine.pcr import fit_pcr_stack


@dataclass(frozen=True, eq=False)
class LatentModel(CompactRepr):
    """A fitted PLS or PCR model. Row ``a`` is component ``a + 1``, up to the numerical rank."""

    coefficients: Floats  # in original units, for the model that ends with that component
    intercepts: Floats
    weights: Floats  # unit length; these and the loadings are in centred, scaled units
    loadings: Floats
    rotations: Floats  # maps a centred, scaled spectrum to its scores
    scores: Floats  # (n_rows, n_components)
    y_loadings: Floats
    mean: Floats
    scale: Floats
    explained: Floats  # the sum of squares of y that each component accounts for

    def predict_path(self, X: Floats) -> Floats:
        """Return the predictions for each component count, shape (n_rows, n_components)."""
        return X @ self.coefficients.T + self.intercepts

    def compute_vip(self, n_components: int | None = None) -> Floats:
        """Return the variable importance in projection (VIP), whose mean square is 1."""
        fractions = self.explained[:n_components] / (self.explained[:n_components].sum() or 1.0)
        return np.sqrt(len(self.mean) * (fractions @ self.weights[:n_components] ** 2))


def fit_latent(
    X: Floats,
    y: Floats,
    max_components: int,
    method: str = "pls",
    scale: bool = False,
    row_weights: Floats | None = None,
) -> LatentModel:
    """Fit PLS or PCR with every component count up to ``max_components``.

    ``X`` and ``y`` must be finite. ``method`` is "pls" or "pcr", ``scale`` autoscales the columns,
    and ``row_weights`` are frequency weights.
    """
    centred, mean, factor = standardise(np.asarray(X, dtype=np.float64), scale, row_weights)
    y_mean = float(np.average(y, weights=row_weights))
    frequencies = np.ones(len(y)) if row_weights is None else row_weights
    n_components = max(1, min(max_components, int(np.count_nonzero(frequencies)) - 1, len(mean)))
    decompose = _decompose_pls if method == "pls" else _decompose_pcr
    weights, rotations, scores, slopes = decompose(centred, y - y_mean, frequencies, n_components)
    coefficients = np.cumsum(rotations * slopes[:, None], axis=0) * factor
    return LatentModel(
        coefficients=coefficients,
        intercepts=y_mean - coefficients @ mean,
        weights=weights,
        loadings=(scores * frequencies) @ centred / (scores**2 @ frequencies)[:, None],
        rotations=rotations,
        scores=scores.T,
        y_loadings=slopes,
        mean=mean,
        scale=np.divide(1.0, factor, out=np.ones_like(factor), where=factor > 0),
        explained=slopes**2 * (scores**2 @ frequencies),
    )


def _decompose_pls(
    X: Floats, y: Floats, frequencies: Floats, n_components: int
) -> tuple[Floats, ...]:
    """Return the PLS weights, rotations, scores and y loadings of centred ``X`` and ``y``."""
    n_rows, n_variables = X.shape
    buffers = GramBuffers.allocate(n_rows, n_variables, 1, n_components, gram=False)
    index_zero = np.zeros(1, dtype=np.intp)
    folds, full_mask = (
        FoldWeights.from_weights(frequencies[None] / frequencies.max(), [index_zero]),
        np.ones((1, n_variables), dtype=bool),
    )
    compute_rmsecv_without_gram(
        PackedRows.from_centred(X, y),
        folds,
        buffers,
        False,
        full_mask,
        index_zero,
        np.empty((1, n_components)),
    )
    rank = buffers.rank[0]
    directions, projections = (
        buffers.directions[0, :rank, :n_variables],
        buffers.projections[0, :rank, 1 : rank + 1],
    )
    norms = np.linalg.norm(directions, axis=1, keepdims=True)
    rotations = directions
    if rank:
        rotations = solve_triangular(projections, directions, lower=True, unit_diagonal=True)
    scores = buffers.basis[0, 1 : rank + 1, :n_rows] / norms
    return directions / norms, rotations / norms, scores, buffers.slopes[0, :rank] * norms[:, 0]


def _decompose_pcr(
    X: Floats, y: Floats, frequencies: Floats, n_components: int
) -> tuple[Floats, ...]:
    """Return the PCR weights, rotations, scores and y loadings of centred ``X`` and ``y``."""
    sqrt_weights = np.sqrt(frequencies)
    (axes,), (slopes,) = fit_pcr_stack((X.T * sqrt_weights)[None], y * sqrt_weights, n_components)
    within_rank = axes.any(axis=1)
    return axes[within_rank], axes[within_rank], axes[within_rank] @ X.T, slopes[within_rank]
