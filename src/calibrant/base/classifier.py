"""Base classes of multi-class classifiers and of one-class models."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, OutlierMixin
from sklearn.utils.multiclass import check_classification_targets

from calibrant.base.model import Model
from calibrant.base.training_data import Training
from calibrant.data import CalibrantError, Floats, Ints


class Classifier(ClassifierMixin, Model):
    """Base class of classifiers.

    The operation returns one probability for each of ``classes_``, assuming equal class priors.
    ``_learn`` receives the classes as integer codes from 0, each with at least one row.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the column order of ``predict_proba``.
    """

    target_kinds: ClassVar[tuple[str, ...] | None] = ("class",)

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit the classifier.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_variables)
            The spectra. The column labels of a DataFrame give the axis.
        y : array-like of shape (n_rows,)
            The class labels.
        groups : array-like of shape (n_rows,), optional
            Rows with the same label are never split between folds.

        Returns
        -------
        self
        """
        spectra, labels = self._validate_input(X, y=y, ensure_min_samples=2)
        try:
            check_classification_targets(labels)
        except (TypeError, ValueError) as error:
            raise CalibrantError(
                t"y must hold one class label for each row. {error}", code="invalid_labels"
            ) from error
        classes, codes = np.unique(labels, return_inverse=True)
        self.learn(self._wrap_validated_data(X, spectra, codes, groups))
        self.classes_ = classes
        return self

    def learn(self, data: Training) -> Self:
        self.classes_, codes = np.unique(data.y, return_inverse=True)
        if len(self.classes_) < 2:
            raise CalibrantError(
                "All spectra are of one class, but a classifier needs at least two. "
                "Use a one-class model such as DDSIMCA.",
                code="single_class",
            )
        return super().learn(replace(data, y=codes))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the class probabilities, shape (n_rows, n_classes)."""
        spectra = self._validate_new_spectra(X)
        return self.operation_.apply(spectra)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the most probable class label of each row of ``X``."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]


class OneClassModel(OutlierMixin, Model):
    """Base class of one-class models, which are fitted on one class and ignore ``y``.

    The operation returns two distances, each as a fraction of the acceptance limit: the distance
    within the model's subspace, and the distance from it. A spectrum is accepted if their sum is
    at most 1.
    """

    supervised: ClassVar[bool] = False
    target_kinds: ClassVar[tuple[str, ...] | None] = ("membership",)

    def learn(self, data: Training) -> Self:
        row_count = len(data.X)
        if row_count < 3 or not np.ptp(data.X, axis=0).any():
            raise CalibrantError(
                t"A class cannot be learned from {row_count} sample(s) or from identical "
                t"spectra. Give at least three that differ.",
                code="too_few_class_samples",
            )
        self.offset_ = -1.0
        return super().learn(replace(data, y=None))

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return the negated distance of each row, in units of the acceptance limit."""
        spectra = self._validate_new_spectra(X)
        return -self.operation_.apply(spectra).sum(axis=1)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the margin of each row, which is negative if the row is rejected."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Ints:
        """Return 1 for each accepted row of ``X`` and -1 for each rejected row."""
        return np.where(self.decision_function(X) >= 0, 1, -1)
