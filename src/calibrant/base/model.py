"""Base classes of the estimators that predict a target, and the record of their tuning."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from calibrant.base.estimator import Estimator
from calibrant.base.training_data import Training
from calibrant.data import CalibrantError, Floats, Tables

type Setting = bool | int | float | str | list[Setting] | None


@dataclass(frozen=True, eq=False)
class Tuning:
    """The result of a model's hyperparameter tuning.

    Attributes
    ----------
    settings : dict
        The parameter values that the fit used.
    history : dict
        The model's diagnostic tables.
    error : float or None
        The inner cross-validation error that selected ``settings``. It is optimistically biased.
    path : callable or None
        For a latent-variable model, a function from spectra to the predictions with 1, 2, ...
        components, shape (n_rows, n_components).
    """

    settings: dict[str, Setting]
    history: Tables
    error: float | None = None
    path: Callable[[Floats], Floats] | None = None


class Model(Estimator):
    """Base class of the estimators that predict a target. Parameters left as None are tuned.

    Attributes
    ----------
    best_params_ : dict
        The parameter values used. A copy constructed with them does no tuning.
    rmsecv_ : float
        The inner cross-validation error that selected ``best_params_``, if the fit computed one.
    """

    role: ClassVar = "model"
    cost: ClassVar[float] = 8
    # Whether the operation has a kernel on scores. A study replaces its centres before saving.
    has_score_kernel: ClassVar[bool] = False

    def learn(self, data: Training) -> Self:
        self.best_params_: dict[str, Any] = {}
        self.__dict__.pop("rmsecv_", None)
        return super().learn(data)

    def get_tuning(self) -> Tuning:
        """Return the tuning result, with the parameter values as built-in Python types."""
        settings = {name: np.asarray(value).tolist() for name, value in self.best_params_.items()}
        return Tuning(settings, self.history_, getattr(self, "rmsecv_", None))


class Regressor(RegressorMixin, Model):
    """Base class of the models that predict one reference value.

    A subclass implements ``_learn(data)``, which returns an operation from ``calibrant.ops``.
    """

    def predict(self, X: ArrayLike) -> Floats:
        """Return the predicted value of each row of ``X``, shape (n_rows,)."""
        spectra = self._validate_new_spectra(X)
        return self.operation_.apply(spectra)


class WeightedRegressor(Regressor):
    """Base class of the regressors that accept row weights."""

    takes_weights = True

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the regressor.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_variables)
            The spectra. The column labels of a DataFrame give the axis.
        y : array-like of shape (n_rows,)
            The reference values.
        groups : array-like of shape (n_rows,), optional
            Rows with the same label are never split between folds. By default, replicates are
            detected from the data.
        sample_weight : array-like of shape (n_rows,), optional
            Non-negative weights. A row of weight 2 counts as two rows of weight 1.

        Returns
        -------
        self
        """
        data = self._make_training_data(X, y, groups)
        if sample_weight is None:
            return self.learn(data)
        weights = np.array(sample_weight, dtype=np.float64)
        if weights.shape != data.y.shape or not (np.isfinite(weights) & (weights >= 0)).all():
            raise CalibrantError(
                t"sample_weight must have one finite, non-negative number for each of the "
                t"{len(data.y)} rows.",
                code="invalid_sample_weight",
            )
        if not weights.any():
            raise CalibrantError(
                "Every weight is zero. Give some rows a sample_weight above zero.",
                code="all_weights_zero",
            )
        data = replace(data, weights=weights)
        # An explicit cv may refer to rows by index, so zero-weight rows are not dropped then.
        keeps_rows = getattr(self, "cv", None) is not None
        return self.learn(data if keeps_rows else data.take(np.flatnonzero(weights)))
