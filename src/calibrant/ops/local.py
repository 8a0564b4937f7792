"""Local regression: one model for each spectrum, fitted on its neighbours in a stored library."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import MAD_TO_SD, CalibrantError, Floats, Ints
from calibrant.ops.kernel import Project, compute_squared_distances
from calibrant.ops.operation import Operation
lazy from calibrant.engine.local import predict_local_pls

_MAX_BLOCK_VALUES = 1 << 21
_MIN_WEIGHT = 1e-4


@dataclass(frozen=True, eq=False)
class LocalRegression(Operation):
    """Predict each spectrum by PLS on its ``n_neighbours`` nearest library spectra.

    With ``scores``, neighbours are the nearest in that projection and are weighted by distance.
    Without, they are the most correlated and have equal weights. The predictions with
    ``min_components`` to ``max_components`` are averaged with the weights 1 / (norm of the spectral
    residual * norm of the coefficients).
    """

    kind = "local_regression"
    library: Floats
    references: Floats
    scores: Project | None
    n_neighbours: int
    bandwidth: float
    min_components: int
    max_components: int

    def apply(self, X: Floats) -> Floats:
        library = np.require(self.library, np.float64, ["C", "W"])
        references = np.require(self.references, np.float64, ["C", "W"])
        if library.shape != (len(references), X.shape[1]) or not (
            1 <= self.min_components <= self.max_components <= self.n_neighbours <= len(library)
        ):
            raise CalibrantError(
                t"The local model's library of shape {library.shape} is inconsistent with its "
                t"parameters or with spectra of {X.shape[1]} variables.",
                code="invalid_local_model",
            )
        result, library_coordinates = np.full(len(X), np.nan), self._compute_coordinates(library)
        finite, batch_size = (
            np.flatnonzero(np.isfinite(X).all(axis=1)),
            _MAX_BLOCK_VALUES // len(library) + 1,
        )
        for start in range(0, len(finite), batch_size):
            rows = finite[start : start + batch_size]
            spectra = np.ascontiguousarray(X[rows], dtype=np.float64)
            out = np.empty((len(rows), self.max_components, 3))
            predict_local_pls(
                library,
                references,
                spectra,
                *self._find_neighbours(spectra, library_coordinates),
                out,
            )
            predicted, residuals, norms = out[:, self.min_components - 1 :].transpose(2, 0, 1)
            uncertainties = np.maximum(residuals * norms, np.finfo(float).tiny)
            weights = uncertainties.min(axis=1, keepdims=True) / uncertainties
            result[rows] = (weights * predicted).sum(axis=1) / weights.sum(axis=1)
        return result

    def describe(self) -> str:
        return (
            f"PLS on the {self.n_neighbours} nearest of {len(self.library)} stored spectra, "
            "fitted anew for each spectrum"
        )

    def _compute_coordinates(self, X: Floats) -> Floats:
        """Return the coordinates in which distances between spectra are measured."""
        if self.scores is not None:
            return self.scores.apply(X)
        # Between centred rows of unit length, distance falls as correlation rises.
        centred = X - X.mean(axis=1, keepdims=True)
        norms = np.linalg.norm(centred, axis=1, keepdims=True)
        return centred / np.where(norms > 0, norms, 1.0)

    def _find_neighbours(self, X: Floats, library_coordinates: Floats) -> tuple[Ints, Floats]:
        """Return the library indices and normalised weights of each row's neighbours."""
        squared, k = (
            compute_squared_distances(self._compute_coordinates(X), library_coordinates),
            self.n_neighbours,
        )
        nearest = np.ascontiguousarray(np.argpartition(squared, k - 1, axis=1)[:, :k])
        if self.scores is None:
            return nearest, np.full(nearest.shape, 1.0 / k)
        distances = np.sqrt(np.take_along_axis(squared, nearest, axis=1))
        median = np.median(distances, axis=1, keepdims=True)
        robust_std = MAD_TO_SD * np.median(np.abs(distances - median), axis=1, keepdims=True)
        excess = distances - distances.min(axis=1, keepdims=True)
        weights = np.exp(-excess / (self.bandwidth * np.where(robust_std > 0, robust_std, np.inf)))
        weights[distances > median + 4.0 * robust_std] = 0.0
        weights = np.maximum(weights, _MIN_WEIGHT)
        return nearest, weights / weights.sum(axis=1, keepdims=True)
