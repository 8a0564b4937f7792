"""A ridge model that cross-validates in milliseconds, to examine a table before a study starts."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import Bools, Floats, Ints
from calibrant.ops.pca import fit_pca

_MAX_CHANNEL_COUNT = 256
_MAX_SCORE_COUNT = 60
_MAX_PCA_ROWS = 2000
_FOLD_COUNT = 8
_MAX_NOISE_RATIO = 8
_PENALTIES = np.logspace(-9, 0, 19)


@dataclass(frozen=True, eq=False)
class SurrogateRidge:
    """Ridge regressions on the scores of raw, scatter-corrected and differentiated spectra."""

    score_sets: list[Floats]

    @classmethod
    def from_spectra(cls, X: Floats) -> SurrogateRidge:
        """Bin ``X``, down-weight its noisy channels, and compute PCA scores.

        There are scores of the binned spectra, of their normalised form, and of their normalised
        first differences.
        """
        bin_width = -(-X.shape[1] // _MAX_CHANNEL_COUNT)
        binned = np.add.reduceat(X, np.arange(0, X.shape[1], bin_width), axis=1)
        if X.shape[1] % bin_width:
            binned = binned[:, :-1]
        binned = binned * _compute_noise_weights(binned)
        normalized = [
            _normalize_rows(spectra)
            for spectra in (binned, np.diff(binned))
            if spectra.shape[1] > 3
        ]
        stride = -(-len(X) // _MAX_PCA_ROWS)
        score_sets = [
            fit_pca(spectra[::stride], _MAX_SCORE_COUNT).compute_scores(spectra)
            for spectra in (binned, *normalized)
        ]
        return cls([scores for scores in score_sets if scores.size])

    def take(self, rows: Ints | Bools) -> SurrogateRidge:
        return SurrogateRidge([scores[rows] for scores in self.score_sets])

    def get_scores(self, count: int) -> Floats:
        """Return the first ``count`` scores of the raw spectra, with unit variance."""
        scores = self.score_sets[0][:, :count]
        return (scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), 1e-300)

    def predict_out_of_fold(
        self, Y: Floats, groups: Ints, training_mask: Bools | None = None
    ) -> Floats:
        """Predict every row of ``Y`` from the rows of other ``groups`` in ``training_mask``."""
        training_mask = np.ones(len(Y), dtype=bool) if training_mask is None else training_mask
        order = np.random.default_rng(0).permutation(groups.max() + 1)
        predictions, errors = [], []
        for scores in self.score_sets:
            path = _compute_ridge_path(scores, Y, order[groups] % _FOLD_COUNT, training_mask)
            losses = np.abs(path - Y)[:, training_mask].mean(axis=(1, 2))
            predictions.append(path[losses.argmin()])
            errors.append(max(losses.min(), 1e-300))
        return np.average(predictions, axis=0, weights=(min(errors) / np.array(errors)) ** 4)


def _compute_noise_weights(X: Floats) -> Floats:
    """Return weights below 1 for channels far noisier than the rest, as at a detector's limits."""
    if X.shape[1] < 10:
        return np.ones(X.shape[1])
    differences = np.diff(X[:: -(-len(X) // _MAX_PCA_ROWS)], 6)
    noise = np.pad(
        np.median(np.abs(differences - np.median(differences, axis=0)), axis=0), 3, "edge"
    )
    limit = max(_MAX_NOISE_RATIO * np.median(noise), 1e-300)
    return limit / np.maximum(noise, limit)


def _normalize_rows(X: Floats) -> Floats:
    """Centre each row of ``X`` and scale it to unit length."""
    centred = X - X.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centred, axis=1, keepdims=True)
    return centred / np.maximum(norms, max(1e-9 * np.median(norms), 1e-300))


def _compute_ridge_path(T: Floats, Y: Floats, folds: Ints, training_mask: Bools) -> Floats:
    """Return out-of-fold predictions of ``Y`` from the scores ``T``, shape (penalties, rows,
    outputs).
    """
    path = np.empty((len(_PENALTIES), *Y.shape))
    for fold in np.unique(folds):
        validation = folds == fold
        train = (
            training_mask & ~validation if (training_mask & ~validation).any() else training_mask
        )
        score_mean, response_mean = T[train].mean(axis=0), Y[train].mean(axis=0)
        centred = T[train] - score_mean
        eigenvalues, eigenvectors = np.linalg.eigh(centred.T @ centred)
        cross_products = eigenvectors.T @ (centred.T @ (Y[train] - response_mean))
        coefficients = (
            cross_products
            / (np.abs(eigenvalues) + _PENALTIES[:, None] * eigenvalues.sum() + 1e-300)[..., None]
        )
        path[:, validation] = (
            T[validation] - score_mean
        ) @ eigenvectors @ coefficients + response_mean
    return path
