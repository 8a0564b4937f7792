"""Library matching: comparing a spectrum with the mean spectrum of each material."""

from dataclasses import KW_ONLY
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from calibrant.base import CV, Model, Training
from calibrant.base.classifier import Classifier, OneClassModel
from calibrant.base.parameters import make_parameter_error, parameters, within
from calibrant.classify.acceptance_limits import (
    compute_class_distance_limits,
    make_limit_splits,
    warn_if_few_samples,
)
from calibrant.classify.scoring import select_best_setting
from calibrant.data import Bools, CalibrantError, Floats, Ints
from calibrant.ops import Chain, NegativeLog, Operation, ScaleColumns
from calibrant.ops.class_distances import MatchDistances
from calibrant.ops.classification import LinearScores, Softmax
from calibrant.split import compute_group_means

# The lower bound of a channel's standard deviation, as a fraction of the mean one.
_MIN_STD_FRACTION = 0.01
# The change in log odds for a tenfold distance, at a confidence of 1.
_LOG_ODDS_PER_DECADE = 100.0


@parameters(kw_only=False)
class _SpectralMatcher(Model):
    """Base class of the models that compare a spectrum with class means.

    Parameters
    ----------
    measure : {"correlation", "cosine", "distance", "conformity"}, default="correlation"
        ``"correlation"`` ignores offset and scale, and ``"cosine"`` ignores scale; both suit
        chemically different materials. ``"distance"`` is Euclidean. ``"conformity"`` is the largest
        deviation at any channel in standard deviations, which detects small local differences but
        needs several samples of each material.
    threshold : float, optional
        The minimum correlation or cosine, or the maximum distance or conformity index, that passes.
        By default it is set from held-out samples. Give it if a procedure prescribes one.
    alpha : float, default=0.05
        The fraction of a material's own samples that a default threshold may reject.
    cv : int, str, splitter or list of splits, optional
        The folds that give the held-out samples. The default is ten folds.

    Attributes
    ----------
    thresholds_ : ndarray
        The threshold of each material.
    """

    cost: ClassVar[float] = 1

    measure: Literal["correlation", "cosine", "distance", "conformity"] = "correlation"
    threshold: float | None = within(None, 0, exclusive=True)
    _: KW_ONLY
    alpha: float = within(0.05, 0, 1, exclusive=True)
    cv: CV = None

    @property
    def _is_similarity(self) -> bool:
        return self.measure in ("correlation", "cosine")

    def match(self, X: ArrayLike) -> Floats:
        """Return ``measure`` between ``X`` and each material, shape (n_rows, n_materials)."""
        spectra = self._validate_new_spectra(X)
        distances = self.distances_.apply(spectra)
        return 1.0 - distances if self._is_similarity else distances

    def _fit_library(
        self, data: Training, codes: Ints, cv_distances: list[tuple[Ints, Floats]]
    ) -> None:
        """Set ``distances_``, ``limits_`` and ``thresholds_``."""
        self.distances_ = self._build_library(data.X, codes)
        if self.threshold is None:
            rows = np.concatenate([rows for rows, _ in cv_distances])
            true_class_distances = np.concatenate(
                [distances[np.arange(len(test)), codes[test]] for test, distances in cv_distances]
            )
            rows, true_class_distances = (
                rows[np.isfinite(true_class_distances)],
                true_class_distances[np.isfinite(true_class_distances)],
            )
            if not len(rows):
                raise CalibrantError(
                    "No material has two independent samples, so no threshold can be learned. "
                    "Add samples, or give a threshold.",
                    code="too_few_samples",
                )
            self.limits_ = compute_class_distance_limits(
                true_class_distances, codes[rows], data.groups[rows], self.alpha, codes.max() + 1
            )
            warn_if_few_samples(data, self.alpha)
        elif self._is_similarity and self.threshold >= 1:
            raise make_parameter_error(
                type(self), "threshold", self.threshold, t"Give a correlation below 1."
            )
        else:
            limit = 1.0 - self.threshold if self._is_similarity else self.threshold
            self.limits_ = np.full(codes.max() + 1, limit)
        self.thresholds_ = 1.0 - self.limits_ if self._is_similarity else self.limits_

    def _compute_cv_distances(self, data: Training, codes: Ints) -> list[tuple[Ints, Floats]]:
        """Return each fold's validation rows and their distances, infinite for an absent class."""
        parts = []
        for train, test in make_limit_splits(data, self.cv):
            train_classes, train_codes = np.unique(codes[train], return_inverse=True)
            distances = np.full((len(test), codes.max() + 1), np.inf)
            distances[:, train_classes] = self._build_library(data.X[train], train_codes).apply(
                data.X[test]
            )
            parts.append((test, distances))
        return parts

    def _build_library(self, X: Floats, codes: Ints) -> MatchDistances:
        """Return the operation that computes the distance from each class's mean spectrum."""
        means = compute_group_means(X, codes)
        if self.measure != "conformity":
            return MatchDistances(self.measure, means)
        counts = np.bincount(codes)[:, None]
        squares = compute_group_means((X - means[codes]) ** 2, codes) * counts
        # A material with one spectrum uses the pooled variance of the others.
        pooled_variance = squares.sum(axis=0) / max(len(X) - len(means), 1)
        stds = np.sqrt(np.where(counts > 1, squares / np.maximum(counts - 1, 1), pooled_variance))
        min_std = _MIN_STD_FRACTION * (stds.mean() or X.std() or 1.0)
        return MatchDistances(self.measure, means, np.maximum(stds, min_std))


class LibraryMatch(_SpectralMatcher, Classifier):
    """Identifies a material by comparing its spectrum with each material's mean spectrum.

    Use it to identify raw materials against a library, even with few samples of each. ``predict``
    gives the best match, ``match`` the measure for every material, and ``predict_sets`` the
    materials whose threshold is passed.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.classify import LibraryMatch
    >>> data = demo_data()
    >>> X, is_lean = data.X, data.reference("fat") < 15
    >>> model = LibraryMatch("distance").fit(X[:172], is_lean[:172])
    >>> round(model.score(X[172:], is_lean[172:]), 2)  # accuracy on the test samples
    0.7
    """

    def predict_sets(self, X: ArrayLike) -> Bools:
        """Return a mask, shape (n_rows, n_materials), of the thresholds that each row passes.

        One match identifies the material, several are ambiguous, and none means an unknown
        material.
        """
        spectra = self._validate_new_spectra(X)
        return self.distances_.apply(spectra) <= self.limits_

    def _learn(self, data: Training) -> Operation:
        cv_distances = self._compute_cv_distances(data, data.y)
        self._fit_library(data, data.y, cv_distances)
        # Added to each distance, so that a perfect match has finite odds.
        epsilon = 1e-6 * self.limits_.min()
        log_odds = (
            (test, -_LOG_ODDS_PER_DECADE * np.log10(distances.T[:, None] + epsilon))
            for test, distances in cv_distances
        )
        confidence = select_best_setting(log_odds, data.y, None).confidence
        shift = ScaleColumns(np.full(len(self.limits_), -epsilon), np.ones(len(self.limits_)))
        return Chain(
            (self.distances_, shift, NegativeLog(1.0), Softmax(_LOG_ODDS_PER_DECADE * confidence))
        )


class ReferenceMatch(_SpectralMatcher, OneClassModel):
    """Accepts a spectrum that matches the mean spectrum of one material.

    This is ``LibraryMatch`` for a single material. Use it for an identity test that is specified as
    a correlation or conformity threshold. ``predict`` returns 1 to accept and -1 to reject.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.classify import ReferenceMatch
    >>> data = demo_data()
    >>> lean = data.X[data.reference("fat") < 10]
    >>> model = ReferenceMatch("conformity").fit(lean[1:])
    >>> model.predict([lean[0], 2 * lean[0]]).tolist()
    [1, -1]
    """

    def _learn(self, data: Training) -> Operation:
        codes = np.zeros(len(data.X), np.intp)
        self._fit_library(
            data, codes, [] if self.threshold else self._compute_cv_distances(data, codes)
        )
        limit_fractions = LinearScores(np.array([[0.0, 1.0 / self.limits_[0]]]), np.zeros(2))
        return Chain((self.distances_, limit_fractions))
