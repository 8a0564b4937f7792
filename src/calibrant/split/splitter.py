"""The base class of all fold schemes and calibration/test splits."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from sklearn.model_selection import GroupKFold

from calibrant.data import Bools, CalibrantError, Floats, Ints
from calibrant.split.groups import compute_group_means, encode_groups
from calibrant.split.replicates import find_replicates

type Split = tuple[Ints, Ints]


@dataclass(frozen=True, eq=False)
class GroupedData:
    """The data as a splitter sees them: one item per group, with ``codes`` giving each row's."""

    X: Floats | None
    y: Floats | None
    codes: Ints

    @classmethod
    def from_arrays(cls, X: Any, y: Any, groups: Any) -> GroupedData:
        """Validate the arrays. Without ``groups``, detect replicates in ``X`` and group those."""
        X, y = (None if part is None else np.asarray(part, dtype=np.float64) for part in (X, y))
        row_counts = {len(part) for part in (X, y, groups) if part is not None}
        if len(row_counts) != 1:
            raise CalibrantError(
                t"X, y and groups must have the same number of rows, got "
                t"{' and '.join(map(str, sorted(row_counts)))}.",
                code="row_count_mismatch",
            )
        row_count = row_counts.pop()
        if row_count < 2:
            raise CalibrantError(
                t"Splitting needs at least two samples, but got {row_count} sample(s).",
                code="too_few_samples",
            )
        X = None if X is None else X.reshape(row_count, -1)
        if groups is not None:
            return cls(X, y, encode_groups(groups))
        return cls(X, y, np.arange(row_count) if X is None else find_replicates(X, y))

    def __len__(self) -> int:
        return int(self.codes.max()) + 1

    def compute_mean_spectra(self) -> Floats:
        """Return each group's mean spectrum."""
        if self.X is None:
            raise CalibrantError(
                "This split needs spectra. Pass cv=list(splitter.split(X, y)).",
                code="spectra_required",
            )
        non_finite_rows = np.flatnonzero(~np.isfinite(self.X).all(axis=1))
        if non_finite_rows.size:
            row_number = non_finite_rows[0] + 1
            raise CalibrantError(
                t"Spectrum {row_number} has missing or infinite values. Remove it first.",
                code="non_finite_spectrum",
            )
        return compute_group_means(self.X, self.codes)

    def compute_mean_references(self) -> Floats:
        """Return each group's mean references, one column per target, NaN where it has none."""
        if self.y is None:
            raise CalibrantError(
                "This split needs the reference values. Pass y as well.", code="references_required"
            )
        y = self.y.reshape(len(self.y), -1)
        is_finite = np.isfinite(y)
        with np.errstate(invalid="ignore"):
            finite_fraction = compute_group_means(is_finite.astype(np.float64), self.codes)
            return compute_group_means(np.where(is_finite, y, 0.0), self.codes) / finite_fraction


class Splitter(ABC):
    """Base class of splitters that follow scikit-learn's protocol and never divide a group."""

    @abstractmethod
    def _iter_test_masks(self, groups: GroupedData) -> Iterator[Bools]:
        """Yield, for each split, a mask of the groups that it holds out."""

    def split(
        self, X: ArrayLike | None, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[Split]:
        """Yield the training and the held-out row indices of each split.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_channels) or None
            The spectra. May be None for a scheme that does not use them.
        y : array-like of shape (n_rows,), optional
            The reference values.
        groups : array-like of shape (n_rows,), optional
            Rows with the same label are never separated. By default, duplicate spectra and
            undeclared replicates form the groups.

        Yields
        ------
        train, test : ndarray
            Row indices.
        """
        view = GroupedData.from_arrays(X, y, groups)
        if len(view) < 2:
            raise CalibrantError(
                "All spectra belong to one sample or group, so none can be held out. "
                "Check the IDs and the group column.",
                code="single_group",
            )
        for test_mask in self._iter_test_masks(view):
            yield mask_to_split(test_mask[view.codes])

    def get_n_splits(
        self,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> int:
        """Return the number of splits that ``split`` yields for the same arguments."""
        return sum(1 for _ in self.split(X, y, groups))

    def get_metadata_routing(self) -> Any:
        """Ask scikit-learn to pass ``groups`` on to ``split``."""
        return GroupKFold().get_metadata_routing()


def mask_to_split(test_mask: Bools) -> Split:
    return (~test_mask).nonzero()[0], test_mask.nonzero()[0]


def make_mask(indices: Any, length: int) -> Bools:
    mask = np.zeros(length, dtype=bool)
    mask[indices] = True
    return mask


def compute_train_count(test_fraction: float, sample_count: int) -> int:
    """Return the calibration set's size, rounded half up as in the literature, at least 1."""
    return max(int((1 - test_fraction) * sample_count + 0.5 + 1e-9), 1)


def compute_test_count(test_size: float, sample_count: int) -> int:
    """Return the number of groups to hold out. ``test_size`` is a fraction or a count."""
    if 0 < test_size < 1:
        return max(sample_count - compute_train_count(test_size, sample_count), 1)
    if not (1 <= test_size < sample_count and test_size == int(test_size)):
        max_count = sample_count - 1
        raise CalibrantError(
            t"test_size must be a fraction between 0 and 1, or a count from 1 to "
            t"{max_count} for {sample_count} samples, got {test_size}.",
            code="test_size_out_of_range",
        )
    return int(test_size)
