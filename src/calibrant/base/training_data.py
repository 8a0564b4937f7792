"""The validated training data that estimators are fitted on."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from calibrant.data import Axis, Floats, Ints, Message, Monitor, SampleIndex
from calibrant.data.samples import compute_replicate_codes
from calibrant.split import index_samples, make_splits

# None (five folds, fewer for few samples), a count, a splitter, or a list of (train, test) rows.
type CV = Any


@dataclass(frozen=True, eq=False)
class Training:
    """Validated training data: the argument of ``learn`` and ``_learn``.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_variables)
        The spectra, as finite, C-ordered float64.
    y : ndarray of shape (n_rows,) or None
        Floats for regression, integer codes for classes. It may be None for a method that is not
        ``supervised``.
    axis : Axis
        The position of each column.
    index : SampleIndex or None
        The sample and group of each row, if known.
    weights : ndarray of shape (n_rows,) or None
        Frequency weights: a row of weight 2 counts as two rows.
    monitor : Monitor
        The receiver of progress reports and warnings.
    """

    X: Floats
    y: Any
    axis: Axis
    _: KW_ONLY
    index: SampleIndex | None = None
    weights: Floats | None = None
    monitor: Monitor = field(default_factory=Monitor)

    @cached_property
    def sample_index(self) -> SampleIndex:
        """``index`` or, if that is None, an index that joins near-duplicate spectra."""
        if self.index is not None:
            return self.index
        return index_samples(self.X, references=get_continuous_target(self.y))

    @cached_property
    def cache(self) -> dict[Any, Any]:
        """Intermediate results that other estimators fitted on this object may reuse."""
        return {}

    @property
    def samples(self) -> Ints:
        """The sample code of each row."""
        return self.sample_index.sample

    @property
    def replicates(self) -> Ints:
        """One code for each row, shared by the scans of a sample that have equal ``y``."""
        return self.samples if self.y is None else compute_replicate_codes(self.samples, self.y)

    @property
    def groups(self) -> Ints:
        """The group code of each row."""
        return self.sample_index.group

    @property
    def n_groups(self) -> int:
        return self.sample_index.n_groups

    def take(self, rows: Ints) -> Self:
        """Return the training data of the row indices ``rows``."""
        return replace(
            self,
            X=self.X[rows],
            y=None if self.y is None else self.y[rows],
            index=None if self.index is None else self.index.take(rows),
            weights=None if self.weights is None else self.weights[rows],
        )

    def make_splits(self, cv: CV) -> list[tuple[Ints, Ints]]:
        """Return the (training rows, held-out rows) of each fold. No group is split."""
        return make_splits(cv, np.zeros(len(self.X)) if self.y is None else self.y, self.groups)

    def warn(self, message: Message) -> None:
        """Send the monitor a warning that the method could not follow its parameters exactly."""
        self.monitor.note(message)


def get_continuous_target(y: Any) -> Floats | None:
    """Return ``y`` if it is continuous, else None: equal classes do not indicate replicates."""
    return y if y is not None and y.dtype.kind == "f" else None
