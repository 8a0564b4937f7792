"""Linear discriminant analysis on whole spectra."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import ClassVar

import numpy as np

from calibrant.base import CV, Training
from calibrant.base.classifier import Classifier
from calibrant.base.parameters import parameters, within
from calibrant.classify.scoring import compute_balanced_weights, select_best_setting
from calibrant.data import Floats, Ints
from calibrant.ops import Chain, Operation
from calibrant.ops.classification import LinearScores, Softmax
from calibrant.ops.pca import fit_pca
from calibrant.split import compute_group_means

SHRINKAGE_GRID = np.logspace(0, -7, 15)


@parameters(kw_only=False)
class ShrinkageLDA(Classifier):
    """Linear discriminant analysis on all channels, with a regularised covariance matrix.

    With S the mean of the class covariances and s the ``shrinkage``, the covariance is (1 - s) S
    plus s times the mean variance on the diagonal. Use it when the classes differ in minor
    features, and for libraries with hundreds of classes and a few samples of each.

    Parameters
    ----------
    shrinkage : float, optional
        From 1e-12 to 1. At 1 it assigns the nearest class mean; smaller values use finer features,
        and need more samples. By default cross-validation selects it.
    confidence : float, optional
        Multiplies the log odds; below 1 gives less extreme probabilities. By default it is tuned
        with ``shrinkage`` or, if that is given, is 1.
    cv : int, str, splitter or list of splits, optional
        The folds for tuning. The default is five folds.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.classify import ShrinkageLDA
    >>> data = demo_data()
    >>> X, is_lean = data.X, data.reference("fat") < 15
    >>> model = ShrinkageLDA().fit(X[:172], is_lean[:172])
    >>> round(model.score(X[172:], is_lean[172:]), 2)  # accuracy on the test samples
    0.88
    """

    cost: ClassVar[float] = 4

    shrinkage: float | None = within(None, 1e-12, 1)
    _: KW_ONLY
    confidence: float | None = within(None, 0, exclusive=True)
    cv: CV = None

    def _learn(self, data: Training) -> Operation:
        shrinkage, confidence = self.shrinkage, self.confidence
        if shrinkage is None:
            best = select_best_setting(self._iter_cv_log_odds(data), data.y, confidence)
            shrinkage, confidence = float(SHRINKAGE_GRID[best.index]), best.confidence
        self.best_params_ = {"shrinkage": shrinkage, "confidence": confidence or 1.0}
        origin = data.X.mean(axis=0)
        (discriminant,) = _iter_discriminants(
            data.X - origin, data.y, np.array([shrinkage]), data.X.shape[1]
        )
        uncentred = LinearScores(
            discriminant.coefficients, discriminant.intercepts - origin @ discriminant.coefficients
        )
        return Chain((uncentred, Softmax(confidence or 1.0)))

    def _iter_cv_log_odds(self, data: Training) -> Iterator[tuple[Ints, Floats]]:
        """Yield each fold's validation rows and log odds, classes x shrinkages x rows."""
        X, channel_count = data.X - data.X.mean(axis=0), data.X.shape[1]
        if len(X) < channel_count:
            # Rotate to as many columns as rows, which preserves all distances.
            X = np.transpose(np.linalg.qr(X.T, mode="r"))
        for train, test in data.make_splits(self.cv):
            train_classes, codes = np.unique(data.y[train], return_inverse=True)
            log_odds = np.full((len(self.classes_), len(SHRINKAGE_GRID), len(test)), -np.inf)
            for index, discriminant in enumerate(
                _iter_discriminants(X[train], codes, SHRINKAGE_GRID, channel_count)
            ):
                log_odds[train_classes, index] = discriminant.apply(X[test]).T
            yield test, log_odds


def _iter_discriminants(
    X: Floats, codes: Ints, shrinkages: Floats, channel_count: int
) -> Iterator[LinearScores]:
    """Yield the linear discriminant for each of ``shrinkages``, from one decomposition."""
    means = compute_group_means(X, codes)
    pca = fit_pca(
        (X - means[codes]) * np.sqrt(compute_balanced_weights(codes) * (len(X) - 1))[:, None]
    )
    # The lower bounds apply if there is no within-class variance. Distances are then Euclidean.
    mean_variance = max(pca.total_variance, 1e-16 * np.vecdot(X, X).mean(), 1e-300) / channel_count
    mean_scores = means @ pca.loadings.T
    mean_residuals = means - mean_scores @ pca.loadings
    for shrinkage in shrinkages:
        variances = (1.0 - shrinkage) * pca.variances + shrinkage * mean_variance
        coefficients = (mean_scores / variances) @ pca.loadings + mean_residuals / (
            shrinkage * mean_variance
        )
        yield LinearScores(coefficients.T, -np.vecdot(coefficients, means) / 2.0)
