"""Base classes that validate the input, so that subclasses implement only the algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

from calibrant.base.docstrings import build_docstring_with_inherited
from calibrant.base.parameters import check_parameters
from calibrant.base.training_data import Training, get_continuous_target
from calibrant.data import Axis, CalibrantError, Floats, Tables
from calibrant.ops import Operation
from calibrant.split import encode_groups, index_groups

type Role = Literal["pretreatment", "selection", "model", "fold scheme", "splitter", "screen"]
type Spectra = Floats | pd.DataFrame


class Estimator(BaseEstimator, ABC):
    """Base class of all methods. Fitting produces an ``Operation``, which saved models also apply.

    Attributes
    ----------
    operation_ : Operation
        The fitted computation as plain data. Its ``describe()`` states the arithmetic.
    axis_ : Axis
        The axis of the input.
    history_ : dict
        Diagnostic tables by name, from which the report draws its plots.
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    supervised: ClassVar[bool] = True
    role: ClassVar[Role]
    target_kinds: ClassVar[tuple[str, ...] | None] = ("quantity",)  # None means every target type
    cost: ClassVar[float] = 0  # estimated fit time, relative to one cross-validated PLS
    technique: ClassVar[str | None] = None  # the method's name in ASTM E1655, if it has one
    takes_weights: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = build_docstring_with_inherited(cls)

    @abstractmethod
    def _learn(self, data: Training) -> Operation:
        """Fit on ``data`` and return the operation that is applied to new spectra."""

    def learn(self, data: Training) -> Self:
        """Fit on validated data. A study calls this in every fold instead of ``fit``."""
        check_parameters(type(self), vars(self))
        if data.weights is not None and not self.takes_weights:
            method = type(self).__name__
            raise CalibrantError(
                t"{method} cannot use weights. Fit it without them.", code="weights_not_supported"
            )
        if self.supervised:
            _check_variation(data)
        self.n_features_in_ = data.X.shape[1]
        self.axis_ = data.axis
        self.history_: Tables = {}
        self.operation_ = self._learn(data)
        return self

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit the estimator.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_variables)
            The spectra. The column labels of a DataFrame give the axis.
        y : array-like of shape (n_rows,), optional
            The reference values. Unsupervised methods ignore them.
        groups : array-like of shape (n_rows,), optional
            Rows with the same label are never split between folds. By default, replicates are
            detected from the data.

        Returns
        -------
        self
        """
        return self.learn(self._make_training_data(X, y, groups))

    def _make_training_data(self, X: Any, y: Any, groups: Any) -> Training:
        """Validate the arguments of ``fit`` and return them as training data."""
        if not self.supervised:
            return self._wrap_validated_data(X, self._validate_input(X), None, groups)
        spectra, y = self._validate_input(X, y=y, y_numeric=True, ensure_min_samples=2)
        return self._wrap_validated_data(
            X, spectra, np.ascontiguousarray(y, dtype=np.float64), groups
        )

    def _wrap_validated_data(self, raw_input: Any, X: Floats, y: Any, groups: Any) -> Training:
        """Combine validated ``X`` and ``y`` with ``groups`` and the axis of ``raw_input``."""
        labels = getattr(raw_input, "columns", None)
        if groups is not None and len(groups) != len(X):
            label_count, row_count = len(groups), len(X)
            raise CalibrantError(
                t"groups has {label_count} labels, but there are {row_count} spectra.",
                code="group_count_mismatch",
            )
        axis = Axis.from_width(X.shape[1]) if labels is None else Axis.from_labels(labels)
        if groups is None:
            return Training(X, y, axis)
        # Random draws depend on the group codes. Sorting by label makes the codes independent of
        # the row order.
        index = replace(
            index_groups(groups, get_continuous_target(y)), group=encode_groups(groups, sort=True)
        )
        return Training(X, y, axis, index=index)

    def _validate_input(self, X: Any, reset: bool = True, **checks: Any) -> Any:
        """Return ``X``, or ``(X, y)`` if ``checks`` has ``y``, as C-ordered float64."""
        checks |= {"dtype": np.float64, "order": "C"}
        try:
            if not isinstance(X, pd.DataFrame) or set(X.dtypes.to_numpy()) != {np.dtype(float)}:
                return validate_data(self, X, reset=reset, **checks)
            # scikit-learn checks a DataFrame column by column, which is slower than most fits.
            y = checks.get("y", "no_validation")
            validate_data(self, X, y, reset=reset, skip_check_array=True)
            check = check_X_y if "y" in checks else check_array
            return check(X.to_numpy(), estimator=self, **checks)
        except ValueError as error:
            raise CalibrantError(t"{error}", code="invalid_input") from error

    def _validate_new_spectra(self, X: Any) -> Floats:
        check_is_fitted(self, "operation_")
        return self._validate_input(X, reset=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.supervised
        return tags


class Transformer(TransformerMixin, Estimator):
    """Base class of methods that map spectra to spectra.

    A DataFrame is transformed to a DataFrame, whose column labels pass the axis to the next step.
    A subclass implements ``_learn(data)``, which returns an operation from ``calibrant.ops``.
    """

    supervised: ClassVar[bool] = False
    role: ClassVar[Role] = "pretreatment"
    target_kinds: ClassVar[tuple[str, ...] | None] = None

    @property
    def axis_out_(self) -> Axis:
        """The axis of the output. A subclass that changes the axis overrides it."""
        return self.axis_

    def transform(self, X: ArrayLike) -> Spectra:
        """Return the transformed spectra, as a DataFrame if ``X`` is one."""
        return self._transform_validated(self._validate_new_spectra(X), X)

    def fit_transform(
        self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Spectra:
        """Fit as ``fit`` does and return ``transform(X)``, validating ``X`` once."""
        data = self._make_training_data(X, y, groups)
        return self.learn(data)._transform_validated(data.X, X)

    def _transform_validated(self, X: Floats, raw_input: Any) -> Spectra:
        """Apply the operation to ``X``. The result is a DataFrame if ``raw_input`` is."""
        result = self.operation_.apply(X)
        if isinstance(raw_input, pd.DataFrame):
            return pd.DataFrame(result, index=raw_input.index, columns=self.get_feature_names_out())
        return result

    def get_feature_names_out(
        self, input_features: Sequence[str] | None = None
    ) -> NDArray[np.object_]:
        """Return the column labels of the output."""
        check_is_fitted(self, "operation_")
        names = getattr(self, "feature_names_in_", None)
        if input_features is not None:
            if len(input_features) != self.n_features_in_:
                raise CalibrantError(
                    "input_features should have length equal to n_features_in_.",
                    code="feature_count_mismatch",
                )
            if names is not None and not np.array_equal(names, input_features):
                raise CalibrantError(
                    "input_features is not equal to feature_names_in_.",
                    code="feature_names_mismatch",
                )
            names = input_features
        if names is not None and self.axis_out_.unit == self.axis_.unit:
            # Reuse the caller's labels if every output position is an input position.
            labels = dict(zip(self.axis_.values, names, strict=True))
            positions = self.axis_out_.values
            if all(position in labels for position in positions):
                return np.array([labels[position] for position in positions], dtype=object)
        return np.array(self.axis_out_.labels, dtype=object)


def _check_variation(data: Training) -> None:
    """Raise if ``data.y`` is missing or constant, or if all spectra are identical."""
    if data.y is None:
        raise CalibrantError(
            "This method needs reference values, but y is None. Pass y.", code="missing_target"
        )
    if np.ptp(data.y) <= 1e-13 * np.abs(data.y).max():
        raise CalibrantError(
            t"Every reference value is {data.y[0]:g}. A calibration needs samples that differ.",
            code="constant_target",
        )
    last, first = data.X[-1], data.X[0]
    if np.array_equal(last, first) and (first == data.X).all():
        raise CalibrantError(
            "All spectra are identical. Check that the right columns and files were read.",
            code="identical_spectra",
        )
