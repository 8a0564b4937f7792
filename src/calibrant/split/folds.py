"""Cross-validation schemes."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from calibrant.data import Bools, CalibrantError, Ints
from calibrant.split.splitter import GroupedData, Splitter, compute_test_count, make_mask

DEFAULT_FOLD_COUNT = 5


@dataclass(frozen=True)
class _Partition(Splitter):
    """Base class of the schemes that hold out each group exactly once."""

    n_splits: int | None = None

    @abstractmethod
    def _assign_folds(self, groups: GroupedData, n_folds: int) -> Ints:
        """Return the fold index of each group."""

    def _iter_test_masks(self, groups: GroupedData) -> Iterator[Bools]:
        sample_count = len(groups)
        fold_count = (
            min(DEFAULT_FOLD_COUNT, sample_count) if self.n_splits is None else self.n_splits
        )
        if not 2 <= fold_count <= sample_count:
            raise CalibrantError(
                t"Cannot make {fold_count} folds from {sample_count} samples (replicates and "
                t"groups count once). Ask for 2 to {sample_count} folds.",
                code="fold_count_out_of_range",
            )
        folds = self._assign_folds(groups, fold_count)
        return (folds == fold for fold in range(fold_count))

    def get_n_splits(
        self,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> int:
        if self.n_splits is None and X is not None:
            return super().get_n_splits(X, y, groups)
        return self.n_splits or DEFAULT_FOLD_COUNT


@dataclass(frozen=True)
class SortedFolds(_Partition):
    """K-fold cross-validation stratified by the reference value.

    The samples are sorted by reference and assigned to the folds in rotation, so each fold spans
    the whole range. This is the default scheme.

    Parameters
    ----------
    n_splits : int, optional
        The number of folds. The default is five, or one per sample if there are fewer. More folds
        train on more samples, and take longer.
    random_state : int, optional
        A seed shuffles the assignment within each run of ``n_splits`` consecutive samples, which
        gives different folds for repeats.

    Examples
    --------
    >>> from calibrant.split import SortedFolds
    >>> y = [5, 1, 3, 6, 2, 4]
    >>> [test.tolist() for _, test in SortedFolds(3).split(None, y)]
    [[1, 5], [0, 4], [2, 3]]
    """

    random_state: int | None = None

    def _assign_folds(self, groups: GroupedData, n_folds: int) -> Ints:
        n = len(groups)
        rounds = np.tile(np.arange(n_folds), (-(-n // n_folds), 1))
        if self.random_state is not None:
            rounds = np.random.default_rng(self.random_state).permuted(rounds, axis=1)
        folds = np.empty(n, dtype=np.intp)
        folds[np.argsort(groups.compute_mean_references()[:, 0], kind="stable")] = rounds.ravel()[
            :n
        ]
        return folds


@dataclass(frozen=True)
class RandomFolds(_Partition):
    """K-fold cross-validation with the samples assigned to folds at random.

    Use it for folds that depend on neither the row order nor the reference.

    Parameters
    ----------
    n_splits : int, optional
        The number of folds. The default is five, or one per sample if there are fewer. More folds
        train on more samples, and take longer.
    random_state : int or None, default=0
        The seed of the assignment.

    Examples
    --------
    >>> from calibrant.split import RandomFolds
    >>> y = [5, 1, 3, 6, 2, 4]
    >>> [test.tolist() for _, test in RandomFolds(3).split(None, y)]
    [[0, 4], [3, 5], [1, 2]]
    """

    random_state: int | None = 0

    def _assign_folds(self, groups: GroupedData, n_folds: int) -> Ints:
        return np.random.default_rng(self.random_state).permutation(len(groups)) % n_folds


@dataclass(frozen=True)
class VenetianBlinds(_Partition):
    """K-fold cross-validation with the samples assigned to folds in rotation, in row order.

    Use it to match other chemometrics programs.

    Parameters
    ----------
    n_splits : int, optional
        The number of folds. The default is five, or one per sample if there are fewer. More folds
        train on more samples, and take longer.
    thickness : int, default=1
        The number of consecutive samples that go to the same fold.

    Examples
    --------
    >>> from calibrant.split import VenetianBlinds
    >>> y = [5, 1, 3, 6, 2, 4]
    >>> [test.tolist() for _, test in VenetianBlinds(3).split(None, y)]
    [[0, 3], [1, 4], [2, 5]]
    """

    thickness: int = 1

    def _assign_folds(self, groups: GroupedData, n_folds: int) -> Ints:
        sample_count = len(groups)
        max_thickness = (sample_count - 1) // (n_folds - 1)
        if not 1 <= self.thickness <= max_thickness:
            raise CalibrantError(
                t"Blinds of thickness {self.thickness} cannot fill {n_folds} folds from "
                t"{sample_count} samples. Use a thickness from 1 to {max_thickness}.",
                code="thickness_out_of_range",
            )
        return np.arange(sample_count) // self.thickness % n_folds


@dataclass(frozen=True)
class ContiguousFolds(_Partition):
    """K-fold cross-validation in which each fold is a block of consecutive samples.

    Use it on rows in time order, to include the effect of drift in the error. Do not use it on rows
    sorted by reference, where it forces extrapolation.

    Parameters
    ----------
    n_splits : int, optional
        The number of folds. The default is five, or one per sample if there are fewer. More folds
        train on more samples, and take longer.

    Examples
    --------
    >>> from calibrant.split import ContiguousFolds
    >>> y = [5, 1, 3, 6, 2, 4]
    >>> [test.tolist() for _, test in ContiguousFolds(3).split(None, y)]
    [[0, 1], [2, 3], [4, 5]]
    """

    def _assign_folds(self, groups: GroupedData, n_folds: int) -> Ints:
        return np.sort(np.arange(len(groups)) % n_folds)


@dataclass(frozen=True)
class LeaveOneOut(Splitter):
    """Cross-validation that holds out each sample in turn, with all of its scans.

    Use it for fewer than about 20 samples. It needs one fit per sample.

    Examples
    --------
    >>> from calibrant.split import LeaveOneOut
    >>> y = [5, 1, 3, 6, 2, 4]
    >>> [test.tolist() for _, test in LeaveOneOut().split(None, y)]
    [[0], [1], [2], [3], [4], [5]]
    """

    def _iter_test_masks(self, groups: GroupedData) -> Iterator[Bools]:
        return (make_mask(group, len(groups)) for group in range(len(groups)))


@dataclass(frozen=True)
class MonteCarloFolds(Splitter):
    """Cross-validation that holds out a new random subset of the samples in each split.

    A sample may be held out several times or never. Use it for a more stable choice of component
    count than one partition gives.

    Parameters
    ----------
    n_splits : int, default=50
        The number of splits. More are more stable, and take proportionally longer.
    test_size : float or int, default=0.25
        The fraction of the samples to hold out or, from 1 upwards, their number.
    random_state : int or None, default=0
        The seed of the subsets.

    Examples
    --------
    >>> from calibrant.split import MonteCarloFolds
    >>> y = [5, 1, 3, 6, 2, 4]
    >>> [test.tolist() for _, test in MonteCarloFolds(3, test_size=2).split(None, y)]
    [[2, 3], [4, 5], [2, 3]]
    """

    n_splits: int = 50
    test_size: float = 0.25
    random_state: int | None = 0

    def _iter_test_masks(self, groups: GroupedData) -> Iterator[Bools]:
        if self.n_splits < 1:
            raise CalibrantError(
                t"n_splits must be at least 1, got {self.n_splits}.",
                code="split_count_out_of_range",
            )
        n, rng = len(groups), np.random.default_rng(self.random_state)
        count = compute_test_count(self.test_size, n)
        return (make_mask(rng.permutation(n)[:count], n) for _ in range(self.n_splits))

    def get_n_splits(
        self,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> int:
        return self.n_splits


@dataclass(frozen=True)
class RepeatedFolds(Splitter):
    """Random k-fold cross-validation, repeated with a new partition each time.

    This is the outer loop of ``repeated_double_cv``.

    Parameters
    ----------
    n_splits : int, default=4
        The number of folds in each partition.
    n_repeats : int, default=100
        The number of partitions. More are more stable, and take proportionally longer.
    random_state : int or None, default=0
        The seed of the partitions.

    Examples
    --------
    >>> from calibrant.split import RepeatedFolds
    >>> y = [5, 1, 3, 6, 2, 4]
    >>> [test.tolist() for _, test in RepeatedFolds(2, n_repeats=2).split(None, y)]
    [[0, 2, 3], [1, 4, 5], [3, 4, 5], [0, 1, 2]]
    """

    n_splits: int = 4
    n_repeats: int = 100
    random_state: int | None = 0

    def _iter_test_masks(self, groups: GroupedData) -> Iterator[Bools]:
        if self.n_repeats < 1:
            raise CalibrantError(
                t"n_repeats must be at least 1, got {self.n_repeats}.",
                code="repeat_count_out_of_range",
            )
        for seed in np.random.SeedSequence(self.random_state).generate_state(self.n_repeats):
            yield from RandomFolds(self.n_splits, int(seed))._iter_test_masks(groups)

    def get_n_splits(
        self,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> int:
        return self.n_splits * self.n_repeats


FOLD_SCHEMES: dict[str, type[Splitter]] = {
    "sorted": SortedFolds,
    "random": RandomFolds,
    "venetian": VenetianBlinds,
    "contiguous": ContiguousFolds,
    "leave_one_out": LeaveOneOut,
    "monte_carlo": MonteCarloFolds,
}
