"""PLS and PCR, which differ only in the directions of their components."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin

from calibrant.base import CV, Training, Tuning, WeightedRegressor
from calibrant.base.parameters import parameters, within
from calibrant.data import Floats, Ints, make_warning
from calibrant.ops import Linear
from calibrant.regress.components import ErrorCurve, Rule, select_component_count
from calibrant.split import MonteCarloFolds
lazy from calibrant.engine import SubsetScorer, fit_latent

_F_TEST_SPLITS = 1000


@parameters(kw_only=False)
class LatentRegressor(TransformerMixin, WeightedRegressor):
    """Base class of the linear regressions on a few latent components.

    Parameters
    ----------
    n_components : int, optional
        The number of components. By default ``rule`` selects it by cross-validation. Too few
        underfit, and too many fit noise.
    max_components : int, default=20
        The largest count that cross-validation tries. Raise it if the selected count equals it.
    scale : bool, default=False
        Divide each column by its standard deviation. Use it for columns in different units; in
        spectra it amplifies noisy channels.
    cv : int, str, splitter or list of splits, optional
        The folds that select the count. The default is five sorted folds, or 1,000 Monte Carlo
        splits with ``rule="f_test"``.
    rule : {"minimum", "first_minimum", "one_sigma", "f_test", "randomisation"}, default="minimum"
        How to select the count. ``"minimum"`` takes the lowest RMSECV, and ``"first_minimum"`` its
        first local minimum. The other three take the fewest components that are not significantly
        worse than the best count, which gives a simpler model.
    random_state : int or None, default=0
        The seed of the rules ``"f_test"`` and ``"randomisation"``.

    Attributes
    ----------
    n_components_ : int
        The number of components used.
    coef_, intercept_ : ndarray, float
        The regression equation in the original units.
    x_scores_, x_loadings_, x_weights_, y_loadings_ : ndarray
        One column per component, as in scikit-learn.
    path_ : object
        The equations for every component count.
    """

    _method: ClassVar[str]
    cost: ClassVar[float] = 1

    n_components: int | None = within(None, 1)
    max_components: int = within(20, 1)
    scale: bool = False
    cv: CV = None
    rule: Rule = "minimum"
    random_state: int | None = 0

    def _learn(self, data: Training) -> Linear:
        max_count = self.max_components if self.n_components is None else self.n_components
        self.path_ = fit_latent(data.X, data.y, max_count, self._method, self.scale, data.weights)
        count = len(self.path_.intercepts)
        if self.n_components is None and count:
            count = self._select_component_count_by_cv(data, count)
        elif count < max_count:
            text = t"The data support only {count} of the {max_count} components requested."
            data.warn(make_warning("components_reduced", t"{text} The model uses {count}."))
        self.n_components_ = count
        self.best_params_ = {"n_components": max(count, 1)}
        self.coef_ = self.path_.coefficients[count - 1] if count else np.zeros(data.X.shape[1])
        self.intercept_ = float(self.path_.intercepts[count - 1] if count else data.y.mean())
        self.x_scores_ = self.path_.scores[:, :count]
        self.x_loadings_ = self.path_.loadings[:count].T
        self.x_weights_ = self.path_.weights[:count].T
        self.y_loadings_ = self.path_.y_loadings[None, :count]
        return Linear(self.coef_, self.intercept_)

    def transform(self, X: ArrayLike) -> Floats:
        """Return the scores of the spectra ``X``, shape (n_rows, n_components)."""
        spectra, path = self._validate_new_spectra(X), self.path_
        return (spectra - path.mean) / path.scale @ path.rotations[: self.n_components_].T

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return the names of the score columns: ``component 1``, ``component 2`` and so on."""
        return np.array([f"component {index + 1}" for index in range(self.n_components_)], object)

    def get_tuning(self) -> Tuning:
        return replace(super().get_tuning(), path=self.path_.predict_path)

    def _select_component_count_by_cv(self, data: Training, rank: int) -> int:
        """Select the component count, at most ``rank``, and record the error curve."""
        cv = self.cv
        if cv is None and self.rule == "f_test":
            cv = MonteCarloFolds(_F_TEST_SPLITS, 0.2, self.random_state)
        splits = data.make_splits(cv)
        max_count = max(1, min(rank, min(len(train) for train, _ in splits) - 1))
        rows, residuals = self._compute_cv_residuals(data, splits, max_count)
        weights = None if data.weights is None else data.weights[rows]
        folds = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
        curve = ErrorCurve(residuals, folds, data.groups[rows], self.random_state, weights)
        selected_count = select_component_count(self.rule, curve, data.warn)
        counts, rmsecv = np.arange(1, max_count + 1), np.sqrt(curve.mse)
        self.history_["components"] = {
            "n_components": counts,
            "rmsecv": rmsecv,
            "selected": counts == selected_count,
        }
        self.rmsecv_ = float(rmsecv[selected_count - 1])
        return selected_count

    def _compute_cv_residuals(
        self, data: Training, splits: list[tuple[Ints, Ints]], max_count: int
    ) -> tuple[Ints, Floats]:
        """Return the validation rows in fold order, and their residuals for each count."""
        X, y, method = data.X, data.y, self._method
        if data.weights is None:
            return SubsetScorer(
                X, y, splits, max_count, method=method, scale=self.scale
            ).compute_residuals()
        residuals = []
        for train, test in splits:
            weights = data.weights[train]
            path = fit_latent(X[train], y[train], max_count, method, self.scale, weights)
            mean = np.full(len(test), np.average(y[train], weights=weights))
            predicted = np.column_stack([mean, path.predict_path(X[test])])
            counts = np.minimum(np.arange(1, max_count + 1), len(path.intercepts))
            residuals.append(predicted[:, counts] - y[test, None])
        return np.concatenate([test for _, test in splits]), np.vstack(residuals)


class PLS(LatentRegressor):
    """Partial least squares regression, the standard method of spectroscopic calibration.

    It regresses the reference on a few components of the spectra, chosen for their covariance with
    the reference. The model is one linear equation. Use it first, and as the baseline for other
    methods.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.regress import PLS
    >>> data = demo_data()
    >>> X, y = data.X, data.reference("fat")
    >>> model = PLS().fit(X[:172], y[:172])
    >>> round(model.score(X[172:], y[172:]), 2)  # R² of the test samples
    0.97
    >>> model.n_components_
    13
    """

    _method = "pls"
    technique = "PLS"

    @property
    def vip_(self) -> Floats:
        """The variable importance in projection of each channel. Above 1 is more than average."""
        return self.path_.compute_vip(self.n_components_)


class PCR(LatentRegressor):
    """Principal component regression: least squares on the leading principal components.

    The components are the directions of largest variance in the spectra, so they do not depend on
    the reference. It usually needs more components than ``PLS`` for the same error. Use it to
    reproduce an existing PCR method, or where the components must be independent of the reference
    values.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.regress import PCR
    >>> data = demo_data()
    >>> X, y = data.X, data.reference("fat")
    >>> model = PCR().fit(X[:172], y[:172])
    >>> round(model.score(X[172:], y[172:]), 2)  # R² of the test samples
    0.97
    """

    _method = "pcr"
    technique = "PCR"
