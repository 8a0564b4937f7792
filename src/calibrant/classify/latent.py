"""Classifiers on a few latent components: PLS-DA with its decision rules, and PCA-LDA."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from calibrant.base import CV, Training
from calibrant.base.classifier import Classifier
from calibrant.base.parameters import parameters, within
from calibrant.classify.batched_cv import (
    FoldBatch,
    GramOperator,
    compute_pca_scores,
    compute_pls_components,
)
from calibrant.classify.scoring import INDICATOR_LOG_ODDS, select_best_setting
from calibrant.data import Bools, Floats, Ints, make_warning
from calibrant.ops import Chain, Operation
from calibrant.ops.classification import CentreDistances, LinearScores, Softmax
from calibrant.ops.pca import fit_pca

# Added to the scatter matrix of unit-length scores, which is singular if classes have no variance.
_JITTER = 1e-12


@parameters(kw_only=False)
class LatentDiscriminant(Classifier):
    """Base class of linear discriminant analysis on the scores of a few components.

    Parameters
    ----------
    n_components : int, optional
        The number of components. By default cross-validation selects it, by the Brier score.
    max_components : int, default=20
        The largest count that cross-validation tries. Raise it if the selected count equals it.
    confidence : float, optional
        Multiplies the log odds; below 1 gives less extreme probabilities. By default it is tuned
        with the component count or, if ``n_components`` is given, is 1, which gives the textbook
        probabilities.
    cv : int, str, splitter or list of splits, optional
        The folds for tuning. The default is five folds.

    Attributes
    ----------
    n_components_ : int
        The number of components used.
    projection_ : Operation
        Maps spectra to scores.
    """

    cost: ClassVar[float] = 1

    n_components: int | None = within(None, 1)
    _: KW_ONLY
    max_components: int = within(20, 1)
    confidence: float | None = within(None, 0, exclusive=True)
    cv: CV = None

    @abstractmethod
    def _compute_fold_scores(
        self, gram: GramOperator, folds: FoldBatch, codes: Ints, count: int
    ) -> Floats:
        """Return scores, folds x components x rows, orthonormal over each fold's training rows."""

    @abstractmethod
    def _compute_directions(self, gram: GramOperator, codes: Ints, count: int) -> Floats:
        """Return the directions, channels x components, that give such scores for all rows."""

    def _learn(self, data: Training) -> Operation:
        count, confidence = self.n_components, self.confidence
        splits = [] if count else data.make_splits(self.cv)
        max_count = min(count or self.max_components, data.X.shape[1], len(data.X) - 1)
        gram = GramOperator(data.X, (len(splits) + 1) * max_count)
        if count is None:
            # Beyond this count, a fold's within-class covariance is singular.
            degrees_of_freedom = min(len(train) for train, _ in splits) - len(self.classes_) - 1
            max_count = max(1, min(max_count, degrees_of_freedom))
            cv_log_odds = self._iter_cv_log_odds(
                gram, FoldBatch.iter_batches(splits, len(data.X)), data.y, max_count
            )
            best = select_best_setting(cv_log_odds, data.y, confidence)
            count, confidence, counts = best.index + 1, best.confidence, np.arange(1, max_count + 1)
            self.history_["class_components"] = {
                "n_components": counts,
                "brier": best.brier_scores,
                "selected": counts == count,
            }
        directions = self._compute_directions(gram, data.y, min(count, max_count))
        self.n_components_ = directions.shape[1]
        if self.n_components_ < (self.n_components or 0):
            rank = self.n_components_
            text = t"The data support only {rank} of the {count} components requested."
            data.warn(make_warning("components_reduced", text))
        self.projection_ = LinearScores(directions, -gram.origin @ directions)
        self.best_params_ = {"n_components": self.n_components_, "confidence": confidence or 1.0}
        return self._build_decision_rule(gram.centred @ directions, data.y, confidence or 1.0)

    def _iter_cv_log_odds(
        self, gram: GramOperator, batches: Iterator[FoldBatch], codes: Ints, max_count: int
    ) -> Iterator[tuple[Ints, Floats]]:
        for folds in batches:
            scores = self._compute_fold_scores(gram, folds, codes, max_count)
            yield (
                folds.validation_rows,
                self._compute_log_odds(scores, folds, _make_class_indicators(codes, folds)),
            )

    def _compute_log_odds(self, scores: Floats, folds: FoldBatch, indicators: Floats) -> Floats:
        """Return the log odds, classes x component counts x validation rows.

        The whitening matrix is triangular, so each further component only adds one term.
        """
        whitening, centres = _whiten_class_means(scores, indicators)
        whitened, centres = (
            folds.take_validation_rows(whitening @ scores).T,
            centres[folds.validation_folds].T,
        )
        log_odds = np.cumsum((whitened - centres / 2.0) * centres, axis=1)
        return np.where(
            indicators.sum(axis=1)[folds.validation_folds].T[:, None] > 0, log_odds, -np.inf
        )

    def _build_decision_rule(self, scores: Floats, codes: Ints, confidence: float) -> Operation:
        """Return the operation that maps spectra to class probabilities."""
        indicators = _make_class_indicators(codes, FoldBatch.from_all_rows(len(codes)))
        (whitening,), (centres,) = _whiten_class_means(scores.T[None], indicators)
        log_odds = self._compose_with_projection(
            whitening.T @ centres, -(centres**2).sum(axis=0) / 2.0
        )
        return Chain((log_odds, Softmax(confidence)))

    def _compose_with_projection(self, coefficients: Floats, intercepts: Floats) -> LinearScores:
        """Convert a linear model of the scores to one of the spectra."""
        return LinearScores(
            self.projection_.coefficients @ coefficients,
            self.projection_.intercepts @ coefficients + intercepts,
        )


@parameters(kw_only=False)
class PCALDA(LatentDiscriminant):
    """Linear discriminant analysis on principal component scores.

    Each component is scaled by its within-class variance, so small components count as much as
    large ones. Use it when the classes differ in minor features of the spectra.

    Parameters
    ----------
    max_components : int, default=30
        The largest count that cross-validation tries. Raise it if the selected count equals it.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.classify import PCALDA
    >>> data = demo_data()
    >>> X, is_lean = data.X, data.reference("fat") < 15
    >>> model = PCALDA().fit(X[:172], is_lean[:172])
    >>> round(model.score(X[172:], is_lean[172:]), 2)  # accuracy on the test samples
    0.88
    """

    _: KW_ONLY
    max_components: int = within(30, 1)

    def _compute_fold_scores(
        self, gram: GramOperator, folds: FoldBatch, codes: Ints, count: int
    ) -> Floats:
        return compute_pca_scores(gram, folds, count)[0]

    def _compute_directions(self, gram: GramOperator, codes: Ints, count: int) -> Floats:
        pca = fit_pca(gram.centred, count)
        return pca.loadings.T / np.sqrt(pca.variances * (len(codes) - 1))


@parameters(kw_only=False)
class PLSDA(LatentDiscriminant):
    """PLS discriminant analysis: PLS on one 0/1 indicator per class, and a decision rule.

    This is the customary classifier in chemometrics. Use it as a baseline, or to match another
    program.

    Parameters
    ----------
    rule : {"lda", "largest", "threshold", "hard", "soft"}, default="lda"
        ``"lda"`` is linear discriminant analysis on the scores, and the only rule that can separate
        a class lying between two others. ``"largest"`` takes the largest predicted indicator, and
        ``"threshold"`` accepts each class whose indicator reaches 0.5. ``"hard"`` and ``"soft"``
        are the rules of Pomerantsev and Rodionova (2018). With ``"threshold"`` and ``"soft"``,
        ``predict_sets`` can accept no class or several.
    alpha : float, default=0.05
        For ``rule="soft"``, the fraction of a class's members that its boundary may reject.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.classify import PLSDA
    >>> data = demo_data()
    >>> X, is_lean = data.X, data.reference("fat") < 15
    >>> model = PLSDA().fit(X[:172], is_lean[:172])
    >>> round(model.score(X[172:], is_lean[172:]), 2)  # accuracy on the test samples
    0.88
    """

    _: KW_ONLY
    rule: Literal["lda", "largest", "threshold", "hard", "soft"] = "lda"
    alpha: float = within(0.05, 0, 1, exclusive=True)

    def predict_indicators(self, X: ArrayLike) -> Floats:
        """Return the predicted class indicators of ``X``, shape (n_rows, n_classes)."""
        spectra = self._validate_new_spectra(X)
        return self.indicators_.apply(spectra)

    def predict_sets(self, X: ArrayLike) -> Bools:
        """Return a mask, shape (n_rows, n_classes), of the classes that ``rule`` accepts."""
        if self.rule == "threshold":
            return self.predict_indicators(X) >= 0.5
        if self.rule == "soft":
            spectra = self._validate_new_spectra(X)
            return self.distances_.apply(spectra) < chdtri(len(self.classes_) - 1, self.alpha)
        return self.predict(X)[:, None] == self.classes_

    def _compute_fold_scores(
        self, gram: GramOperator, folds: FoldBatch, codes: Ints, count: int
    ) -> Floats:
        return compute_pls_components(gram, folds, codes, count).scores

    def _compute_directions(self, gram: GramOperator, codes: Ints, count: int) -> Floats:
        (duals,) = compute_pls_components(
            gram, FoldBatch.from_all_rows(len(codes)), codes, count
        ).duals
        return (duals[: max(1, duals.any(axis=1).sum())] @ gram.centred).T

    def _compute_log_odds(self, scores: Floats, folds: FoldBatch, indicators: Floats) -> Floats:
        if self.rule == "lda":
            return super()._compute_log_odds(scores, folds, indicators)
        terms = (
            folds.take_validation_rows(scores).T * (scores @ indicators)[folds.validation_folds].T
        )
        class_fractions = (indicators.sum(axis=1) / folds.train_sizes[:, None])[
            folds.validation_folds
        ].T[:, None]
        return INDICATOR_LOG_ODDS * (class_fractions + np.cumsum(terms, axis=1))

    def _build_decision_rule(self, scores: Floats, codes: Ints, confidence: float) -> Operation:
        indicators = np.eye(len(self.classes_))[codes]
        loadings, class_fractions = np.linalg.lstsq(scores, indicators)[0], indicators.mean(axis=0)
        self.indicators_ = self._compose_with_projection(loadings, class_fractions)
        if self.rule == "lda":
            return super()._build_decision_rule(scores, codes, confidence)
        if self.rule in ("largest", "threshold"):
            return Chain((self.indicators_, Softmax(INDICATOR_LOG_ODDS * confidence)))
        distances = _fit_centre_distances(
            scores @ loadings + class_fractions, codes, self.rule == "soft"
        )
        self.distances_ = Chain((self.indicators_, distances))
        return Chain((self.distances_, Softmax(-confidence / 2.0)))


def _make_class_indicators(codes: Ints, folds: FoldBatch) -> Floats:
    """Return indicators, folds x rows x classes: 1 for a training row of that class."""
    return folds.train_masks[..., None] * (codes[:, None] == np.arange(codes.max() + 1))


def _whiten_class_means(scores: Floats, indicators: Floats) -> tuple[Floats, Floats]:
    """Return each fold's whitening matrix of the pooled covariance, and whitened class means."""
    counts = indicators.sum(axis=1, keepdims=True)
    means = scores @ indicators / np.maximum(counts, 1.0)
    residuals = scores * indicators.sum(axis=2)[:, None] - means @ indicators.mT
    scatter = residuals @ residuals.mT + _JITTER * np.eye(scores.shape[1])
    degrees_of_freedom = np.maximum(np.maximum(counts - 1.0, 0.0).sum(axis=2, keepdims=True), 1.0)
    whitening = np.linalg.inv(np.linalg.cholesky(scatter / degrees_of_freedom))
    return whitening, whitening @ means


def _fit_centre_distances(
    fitted: Floats, codes: Ints, use_class_covariance: bool
) -> CentreDistances:
    """Return Mahalanobis distances from each class's ideal 0/1 row, in a PCA of ``fitted``."""
    ideal_rows = np.eye(fitted.shape[1])
    pca = fit_pca(fitted, len(ideal_rows) - 1)
    offsets = pca.compute_scores(fitted) - pca.compute_scores(ideal_rows)[codes]
    covariances = [np.diag(pca.variances)] * len(ideal_rows)
    if use_class_covariance:
        class_offsets = (offsets[codes == code] for code in range(len(ideal_rows)))
        covariances = [
            rows.T @ rows / len(rows) + _JITTER * np.eye(rows.shape[1]) for rows in class_offsets
        ]
    return CentreDistances(ideal_rows, pca.loadings.T @ np.linalg.inv(covariances) @ pca.loadings)
