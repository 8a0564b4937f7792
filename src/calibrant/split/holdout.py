"""Splitters that divide the samples once into a calibration set and a test set."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import eye_array
lazy from sklearn.cluster import AgglomerativeClustering

from calibrant.data import Bools, CalibrantError, Ints
from calibrant.ops.pca import fit_pca
from calibrant.split.groups import compute_group_means, encode_groups, find_first_rows
from calibrant.split.maximin import Distance, JointDistance, select_maximin_sets
from calibrant.split.splitter import (
    GroupedData,
    Splitter,
    compute_test_count,
    compute_train_count,
    make_mask,
)


@dataclass(frozen=True)
class _Holdout(Splitter):
    """Base class of the single splits. ``test_size`` is a fraction or a number of samples."""

    test_size: float = 0.25

    @abstractmethod
    def _select_test_set(self, groups: GroupedData, count: int) -> Bools:
        """Return a mask of the ``count`` groups in the test set."""

    def _iter_test_masks(self, groups: GroupedData) -> Iterator[Bools]:
        yield self._select_test_set(groups, compute_test_count(self.test_size, len(groups)))

    def get_n_splits(
        self,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> int:
        return 1


@dataclass(frozen=True)
class KennardStone(_Holdout):
    """The Kennard-Stone split: calibrate on the spectra that cover the data most evenly.

    It starts from the two most distant spectra, and repeatedly adds the one farthest from those
    selected. The remaining samples are the test set. They lie inside the calibration set, so the
    test error is optimistic.

    Parameters
    ----------
    test_size : float or int, default=0.25
        The fraction of the samples to test on or, from 1 upwards, their number.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.split import KennardStone
    >>> data = demo_data().take(slice(10))
    >>> calibration, test = next(KennardStone(test_size=3).split(data.X, data.reference("fat")))
    >>> test.tolist()
    [1, 5, 7]
    """

    def _build_distance(self, groups: GroupedData) -> Distance:
        return Distance(groups.compute_mean_spectra())

    def _select_test_set(self, groups: GroupedData, count: int) -> Bools:
        n = len(groups)
        return ~make_mask(select_maximin_sets(self._build_distance(groups), [n - count])[0], n)

    def order(self, X: ArrayLike, y: ArrayLike | None = None) -> Ints:
        """Return all row indices in the order in which the algorithm selects them.

        Use the first ones to choose samples for reference analysis.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_channels)
            The spectra.
        y : array-like of shape (n_rows,), optional
            The reference values. Only ``SPXY`` uses them.

        Returns
        -------
        ndarray of shape (n_rows,)
            The row indices.

        Examples
        --------
        >>> from calibrant.split import KennardStone
        >>> KennardStone().order([[0], [1], [2], [6], [10]]).tolist()
        [0, 4, 3, 2, 1]
        """
        groups = GroupedData.from_arrays(X, y, np.arange(np.shape(X)[0]))
        return np.array(select_maximin_sets(self._build_distance(groups), [len(groups)])[0])


@dataclass(frozen=True)
class SPXY(KennardStone):
    """The Kennard-Stone split on the sum of the spectral and the reference distance.

    Each distance is divided by its maximum. Use it so that the calibration set covers the range of
    the reference as well. Every sample needs a reference, and the test error is optimistic.

    Parameters
    ----------
    test_size : float or int, default=0.25
        The fraction of the samples to test on or, from 1 upwards, their number.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.split import SPXY
    >>> data = demo_data().take(slice(10))
    >>> calibration, test = next(SPXY(test_size=3).split(data.X, data.reference("fat")))
    >>> test.tolist()
    [6, 7, 8]
    """

    def _build_distance(self, groups: GroupedData) -> Distance:
        references = groups.compute_mean_references()
        if np.isnan(references).any():
            raise CalibrantError(
                "SPXY needs a reference for every sample. "
                "Leave out the samples without one, or use KennardStone.",
                code="missing_references",
            )
        return JointDistance(groups.compute_mean_spectra(), references)


@dataclass(frozen=True)
class Duplex(_Holdout):
    """The Duplex split: the calibration and test sets take turns to select distant samples.

    Both sets then cover the whole range of the spectra. Use it instead of ``KennardStone`` when the
    test set should include extreme samples too.

    Parameters
    ----------
    test_size : float or int, default=0.25
        The fraction of the samples to test on or, from 1 upwards, their number.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.split import Duplex
    >>> data = demo_data().take(slice(10))
    >>> calibration, test = next(Duplex(test_size=3).split(data.X, data.reference("fat")))
    >>> test.tolist()
    [1, 7, 8]
    """

    def _select_test_set(self, groups: GroupedData, count: int) -> Bools:
        n = len(groups)
        # Once the smaller set is full, every sample left belongs to the other.
        smaller = min(count, n - count)
        sizes = [min(max(smaller, 2), n - count), smaller]
        calibration, test = select_maximin_sets(Distance(groups.compute_mean_spectra()), sizes)
        return make_mask(test, n) if count == smaller else ~make_mask(calibration, n)


@dataclass(frozen=True)
class ClusterSplit(_Holdout):
    """A split that tests on the most central sample of each cluster of spectra.

    The clusters come from Ward's method on the first principal component, one per test sample. Use
    it for a test set that represents each type of sample. An outlier forms its own cluster, and so
    is tested.

    Parameters
    ----------
    test_size : float or int, default=0.25
        The fraction of the samples to test on or, from 1 upwards, their number.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.split import ClusterSplit
    >>> data = demo_data().take(slice(10))
    >>> calibration, test = next(ClusterSplit(test_size=3).split(data.X, data.reference("fat")))
    >>> test.tolist()
    [0, 6, 8]
    """

    def _select_test_set(self, groups: GroupedData, count: int) -> Bools:
        n, spectra = len(groups), groups.compute_mean_spectra()
        # The sum is the first score, or zero if all spectra are equal and there is no component.
        scores = fit_pca(spectra, 1).compute_scores(spectra).sum(axis=1)
        order = np.argsort(scores, kind="stable")
        # In one dimension Ward's method merges only neighbours, so no distance matrix is needed.
        ward = AgglomerativeClustering(count, connectivity=eye_array(n, k=1).tocsr())
        clusters = encode_groups(ward.fit_predict(scores[order, None])[order.argsort()])
        offsets = np.abs(scores - compute_group_means(scores, clusters)[clusters])
        # Round, so that rounding error does not break the tie between the members of a pair.
        central = np.argsort(np.round(offsets / (np.ptp(scores) or 1), 10), kind="stable")
        return make_mask(central[find_first_rows(clusters[central])], n)


@dataclass(frozen=True)
class StratifiedSplit(_Holdout):
    """A random split that draws test samples from every reference level.

    If the reference values do not repeat, each five samples with consecutive values form a level.
    Use it for designed experiments, or for a random test set that spans the range.

    Parameters
    ----------
    test_size : float or int, default=0.4
        The fraction of the samples to test on or, from 1 upwards, their number.
    random_state : int or None, default=0
        The seed of the draw.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.split import StratifiedSplit
    >>> data = demo_data().take(slice(10))
    >>> calibration, test = next(StratifiedSplit().split(data.X, data.reference("fat")))
    >>> test.tolist()
    [1, 2, 3, 6]
    """

    test_size: float = 0.4
    random_state: int | None = 0

    def _select_test_set(self, groups: GroupedData, count: int) -> Bools:
        n, y = len(groups), groups.compute_mean_references()[:, 0]
        _, levels, sizes = np.unique(y, return_inverse=True, return_counts=True)
        has_levels = 3 * len(sizes) <= n
        if not has_levels:
            levels = np.argsort(y, kind="stable").argsort() // 5
            sizes = np.bincount(levels)
        quotas = np.array([size - compute_train_count(self.test_size, size) for size in sizes])
        if not (has_levels and self.test_size < 1 and quotas.any()):
            # Round the cumulative quotas, so that they sum to exactly the requested count.
            quotas = np.diff((2 * np.cumsum(sizes) * count + n) // (2 * n), prepend=0)
        shuffled = np.lexsort((np.random.default_rng(self.random_state).random(n), levels))
        rank_in_level = np.arange(n) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        return make_mask(shuffled[rank_in_level < np.repeat(quotas, sizes)], n)


SPLITTERS: dict[str, type[Splitter]] = {
    "kennard_stone": KennardStone,
    "spxy": SPXY,
    "duplex": Duplex,
    "cluster": ClusterSplit,
    "stratified": StratifiedSplit,
}
