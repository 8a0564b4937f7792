"""Repeated double cross-validation (Filzmoser, Liebmann and Varmuza, 2009)."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from sklearn.base import BaseEstimator, clone

from calibrant.data import Floats
from calibrant.split.folds import RepeatedFolds
from calibrant.split.splitter import GroupedData, Split


@dataclass(frozen=True, eq=False)
class DoubleCV:
    """The result of ``repeated_double_cv``.

    Attributes
    ----------
    reference : ndarray of shape (n_rows,)
        The reference values.
    predictions : ndarray of shape (n_repeats, n_rows)
        Held-out predictions, with the settings tuned inside each outer fold.
    settings : list of dict
        The tuned settings of each outer fold.
    commonest : dict
        The most frequent of those settings.
    final_predictions : ndarray of shape (n_repeats, n_rows)
        Held-out predictions with ``commonest`` in every fold. All rows influenced that choice, so
        only ``predictions`` are free of selection bias.
    """

    reference: Floats
    predictions: Floats
    settings: list[dict[str, Any]]
    commonest: dict[str, Any]
    final_predictions: Floats

    @property
    def bias(self) -> float:
        """The mean of ``predictions`` minus ``reference``."""
        return float(np.mean(self.predictions - self.reference))

    @property
    def sep(self) -> float:
        """The standard error of prediction: the standard deviation of the residuals."""
        return float(np.std(self.predictions - self.reference, ddof=1))


def repeated_double_cv(
    regressor: BaseEstimator,
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    outer: RepeatedFolds | None = None,
) -> DoubleCV:
    """Estimate a regressor's error and settings by repeated double cross-validation.

    The regressor tunes itself by its inner cross-validation in every fold of many random
    partitions.

    Parameters
    ----------
    regressor : estimator
        A regressor from ``calibrant.regress``.
    X : array-like of shape (n_rows, n_channels)
        The spectra.
    y : array-like of shape (n_rows,)
        The reference values.
    groups : array-like of shape (n_rows,), optional
        Rows with the same label stay in one fold. By default, replicates are detected.
    outer : RepeatedFolds, optional
        The outer folds. The default is 100 partitions into 4 folds.

    Returns
    -------
    DoubleCV
        The held-out predictions, their ``sep`` and ``bias``, and the tuned settings.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.regress import PLS
    >>> from calibrant.split import RepeatedFolds, repeated_double_cv
    >>> data, outer = demo_data(), RepeatedFolds(4, n_repeats=2)
    >>> result = repeated_double_cv(PLS(), data.X, data.reference("fat"), outer=outer)
    >>> round(result.sep, 1)
    3.4
    """
    outer = outer or RepeatedFolds()
    y = np.asarray(y, dtype=np.float64).ravel()
    codes = GroupedData.from_arrays(X, y, groups).codes
    splits = list(outer.split(None, y, codes))
    row_indexer = X.iloc if hasattr(X, "iloc") else np.asarray(X)

    def fit_fold(split: Split, fixed_settings: dict[str, Any]) -> tuple[Floats, dict[str, Any]]:
        train, test = split
        model = (
            clone(regressor)
            .set_params(**fixed_settings)
            .fit(row_indexer[train], y[train], codes[train])
        )
        return model.predict(row_indexer[test]), model.best_params_

    results = [fit_fold(split, {}) for split in splits]
    settings = [fold_settings for _, fold_settings in results]
    counts = Counter(tuple(fold_settings.items()) for fold_settings in settings)
    commonest = dict(min(counts, key=lambda items: (-counts[items], items)))
    predictions, final = np.empty((2, outer.n_repeats, len(y)))
    for split_index, (split, (predicted, fold_settings)) in enumerate(
        zip(splits, results, strict=True)
    ):
        cells = split_index // outer.n_splits, split[1]
        predictions[cells] = predicted
        final[cells] = predicted if fold_settings == commonest else fit_fold(split, commonest)[0]
    return DoubleCV(y, predictions, settings, commonest, final)
