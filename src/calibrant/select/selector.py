"""The base classes of the selectors."""

from abc import abstractmethod
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from pandas.api.types import is_string_dtype
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from calibrant.base import CV, Training, Transformer
from calibrant.base.parameters import parameters, within
from calibrant.data import Axis, Bools, CalibrantError, make_warning
from calibrant.data.terminal_monitor import open_terminal_monitor
from calibrant.ops import Take
from calibrant.select.search import Choice, Search


@parameters
class Selector(Transformer, SelectorMixin):
    """Base class of the variable selectors. A subclass implements ``_search``.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_variables,)
        True for the selected variables.
    rmsecv_ : float
        The RMSECV that selected them. It is optimistically biased and is not a validation.
    n_components_ : int
        The number of components that gave ``rmsecv_``.
    n_scored_ : int
        The number of subsets that were cross-validated.
    found_ : bool
        False if no variable passed the method's test. All variables are then kept.

    Examples
    --------
    >>> @parameters
    ... class EveryNth(Selector):
    ...     max_step: int = within(8, 1)
    ...
    ...     def _search(self, search):
    ...         steps = np.arange(1, self.max_step + 1)[:, None]
    ...         masks = np.arange(search.n_variables) % steps == 0
    ...         return search.best(masks, search.score(masks))
    >>> X = np.random.default_rng(0).normal(size=(30, 9))
    >>> EveryNth(max_step=4).fit(X, X[:, 3] + X[:, 6]).get_support(indices=True)
    array([0, 3, 6])
    """

    supervised: ClassVar[bool] = True
    role: ClassVar = "selection"
    target_kinds: ClassVar[tuple[str, ...] | None] = ("quantity", "class")
    cost: ClassVar[float] = 30

    cv: CV = None
    max_components: int = within(10, 1)
    scale: bool = False
    n_jobs: int = 1
    progress: bool = False

    @abstractmethod
    def _search(self, search: Search) -> Choice:
        """Score subsets with ``search`` and return the selected one."""

    def _get_regression_method(self) -> Literal["pls", "pcr"]:
        return "pls"

    def _learn(self, data: Training) -> Take:
        if data.y.dtype.kind != "f":
            return self._learn_classes(data)
        name = type(self).__name__
        with (
            open_terminal_monitor(name)
            if self.progress
            else nullcontext(data.monitor) as progress_monitor
        ):
            search = Search(
                data,
                self.history_,
                cv=self.cv,
                max_components=self.max_components,
                method=self._get_regression_method(),
                scale=self.scale,
                n_jobs=self.n_jobs,
                progress_monitor=progress_monitor,
            )
            if not search.non_constant_mask.any():
                raise CalibrantError(
                    "The spectra differ only by rounding. Check the columns and the pretreatment.",
                    code="identical_spectra",
                )
            choice = self._search(search)
            # Most searches stop before their step limit, so complete the progress bar.
            progress_monitor.progress("selecting", 100, 100)
        self.found_ = bool((choice.mask & search.non_constant_mask).any())
        if not self.found_:
            message = make_warning(
                "no_variable_selected",
                t"{name} found no informative variable, so it keeps them all.",
            )
            data.warn(message)
            choice = search.score_full_spectrum()
        self.support_, self.rmsecv_, self.n_components_ = choice
        self.n_scored_ = search.n_scored
        return Take(np.flatnonzero(self.support_))

    def _learn_classes(self, data: Training) -> Take:
        """Select the union of the one-versus-rest selections.

        The scores and the history are those of the first class.
        """
        codes = np.unique(data.y)
        union = np.zeros(data.X.shape[1], bool)
        # Fix the sample index: equal values of a 0/1 target would otherwise suggest replicates.
        data = replace(data, index=data.sample_index)
        for code in codes[:1] if len(codes) == 2 else codes[::-1]:
            self.history_ = {}
            self._learn(replace(data, y=(data.y == code).astype(np.float64)))
            union |= self.support_ & self.found_
        self.found_ = bool(union.any())
        self.support_ = union if self.found_ else self.support_
        return Take(np.flatnonzero(self.support_))

    def _make_training_data(self, X: Any, y: Any, groups: Any) -> Training:
        if y is None or not is_string_dtype(labels := np.asarray(y).ravel()):
            return super()._make_training_data(X, y, groups)
        spectra, codes = self._validate_input(X, y=np.unique(labels, return_inverse=True)[1])
        return self._wrap_validated_data(X, spectra, codes, groups)

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self, "operation_")
        return self.support_

    @property
    def axis_out_(self) -> Axis:
        return self.axis_.take(self.support_)


@parameters
class RandomSelector(Selector):
    """A selector with random draws, which depend on ``random_state`` but not on ``n_jobs``."""

    random_state: int | None = 0

    def _make_rng(self) -> np.random.Generator:
        return np.random.default_rng(self.random_state)
