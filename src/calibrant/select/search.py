"""The state that a selector searches with: data, a scorer on fixed folds, and tie-breaking."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from calibrant.base import CV, Training
from calibrant.data import Bools, Floats, Ints, Monitor, Tables
from calibrant.engine import SubsetScorer
from calibrant.engine.buffers import standardise
from calibrant.engine.validation import count_selected

# Memory limits: the mask entries in one batch, and the subsets in the score cache.
_MAX_BATCH_VALUES = 2**23
_MAX_CACHE_SIZE = 100_000
# Errors that differ by less than this fraction of the standard deviation of y are tied.
_TIE_TOLERANCE = 1e-9


class Choice(NamedTuple):
    """A subset of the variables and its score: the return value of ``Selector._search``.

    Attributes
    ----------
    mask : ndarray of bool, shape (n_variables,)
        True for the selected variables.
    rmsecv : float
        The subset's cross-validation error.
    n_components : int
        The number of components that gave that error.
    """

    mask: Bools
    rmsecv: float
    n_components: int


class SubsetScores(NamedTuple):
    """The lowest RMSECV, its component count and the variable count of several subsets."""

    errors: Floats
    components: Ints
    sizes: Ints

    def make_choice(self, index: int, mask: Bools) -> Choice:
        """Return the ``Choice`` of subset ``index``, whose mask is ``mask``."""
        return Choice(mask.copy(), float(self.errors[index]), int(self.components[index]))

    def get_top_indices(self, fraction: float) -> Ints:
        """Return the indices of the best ``fraction`` of the subsets, best first."""
        order = np.lexsort((self.sizes, self.components, self.errors))
        return order[: max(1, int(round_half_up(fraction * len(order))))]


def round_half_up(values: Floats | float) -> Ints:
    """Round halves up as the published programs do, not to even as NumPy does."""
    return np.floor(np.add(values, 0.5)).astype(np.int64)


def sort_indices_descending(weights: Floats) -> Ints:
    """Return the indices that sort ``weights`` in descending order, lower index first on ties."""
    return np.argsort(-weights, kind="stable")


class Search:
    """One run of a selector: it scores subsets on fixed folds and records the search history.

    ``Selector`` creates it and passes it to ``_search``. See ``Selector`` for an example.

    Attributes
    ----------
    data : Training
        The training data.
    n_variables : int
        The number of columns.
    non_constant_mask : ndarray of bool, shape (n_variables,)
        True for the columns that vary by more than rounding error.
    tolerance : float
        The largest difference in RMSECV that counts as a tie.
    history : dict
        The tables that become the selector's ``history_``.
    """

    def __init__(
        self,
        data: Training,
        history: Tables,
        *,
        cv: CV,
        max_components: int,
        method: Literal["pls", "pcr"],
        scale: bool,
        n_jobs: int,
        progress_monitor: Monitor,
    ) -> None:
        self.data, self.history = data, history
        self.splits = data.make_splits(cv)
        self.max_components = max_components
        self.method, self.scale, self.n_jobs = method, scale, n_jobs
        self.n_variables = data.X.shape[1]
        factor = standardise(data.X, scale)[2]
        self.non_constant_mask = factor > 0
        # The divisor of each column before fitting.
        self.column_scales = 1 / np.where(self.non_constant_mask, factor, 1.0)
        self.tolerance = _TIE_TOLERANCE * float(data.y.std())
        self.n_scored = 0
        self._progress_monitor = progress_monitor
        self._has_fixed_components = False
        self._score_cache: dict[bytes, tuple[float, int]] = {}

    @cached_property
    def scorer(self) -> SubsetScorer:
        return SubsetScorer(
            self.data.X,
            self.data.y,
            self.splits,
            self.max_components,
            method=self.method,
            scale=self.scale,
            n_jobs=self.n_jobs,
        )

    def standardise_spectra(self) -> Floats:
        """Return the centred and optionally scaled spectra, with 0 in constant columns."""
        return standardise(self.data.X, self.scale)[0]

    def is_partition(self) -> bool:
        """Return whether there are several folds and they hold out each row exactly once."""
        held_out = np.concatenate([test for _, test in self.splits])
        counts = np.bincount(held_out, minlength=len(self.data.y))
        return len(self.splits) > 1 and bool((counts == 1).all())

    def iter_steps(self, count: int, stride: int = 1) -> Iterator[int]:
        """Yield ``range(0, count, stride)``, reporting progress and checking for cancellation."""
        for step in range(0, count, stride):
            self.data.monitor.raise_if_cancelled()
            self._progress_monitor.progress("selecting", step, count)
            yield step

    def score_full_spectrum(self) -> Choice:
        return self.score_subset(np.ones(self.n_variables, dtype=bool))

    def set_components(self, count: int | None, *, fixed: bool = False) -> int:
        """Score with at most ``count`` components, or exactly that many if ``fixed``.

        None means the best count for the full spectrum. Returns the count.
        """
        count = count or self.score_full_spectrum().n_components
        if count != self.max_components:
            self.max_components = count
            vars(self).pop("scorer", None)
        self._has_fixed_components = fixed
        self._score_cache.clear()
        return count

    def score(self, masks: Bools) -> SubsetScores:
        """Cross-validate subsets.

        Parameters
        ----------
        masks : ndarray of bool, shape (n_subsets, n_variables)
            True for the columns of each subset.

        Returns
        -------
        SubsetScores
            The lowest RMSECV, its component count and the variable count of each subset.
        """
        self.data.monitor.raise_if_cancelled()
        self.n_scored += len(masks)
        sizes = count_selected(masks)
        if self._has_fixed_components:
            counts = np.minimum(sizes, self.max_components)
            return SubsetScores(self.scorer.score(masks)[:, -1], counts, sizes)
        errors, counts = self.scorer.find_min_rmsecv_and_components(masks)
        return SubsetScores(errors, counts, sizes)

    def score_with_cache(self, masks: Bools) -> SubsetScores:
        """Like ``score``, but with a cache, for searches that repeat subsets often."""
        cache = self._score_cache
        if len(cache) > _MAX_CACHE_SIZE:
            cache.clear()
        packed = np.packbits(masks, axis=1)
        keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel().tolist()
        uncached = {key: row for row, key in enumerate(keys) if key not in cache}
        if uncached:
            scores = self.score(masks[list(uncached.values())])
            pairs = zip(scores.errors.tolist(), scores.components.tolist(), strict=True)
            cache.update(zip(uncached, pairs, strict=True))
        errors, counts = zip(*map(cache.__getitem__, keys), strict=True)
        return SubsetScores(np.array(errors), np.array(counts), count_selected(masks))

    def score_in_batches(
        self,
        items: Ints,
        build: Callable[[Ints], Bools],
        *,
        masks_per_item: int = 1,
        report_progress: bool = False,
    ) -> SubsetScores:
        """Score the masks ``build(items)`` in batches, to limit the memory that they use."""
        stride = max(1, _MAX_BATCH_VALUES // (self.n_variables * masks_per_item))
        starts = (
            self.iter_steps(len(items), stride) if report_progress else range(0, len(items), stride)
        )
        batches = [self.score(build(items[start : start + stride])) for start in starts]
        return SubsetScores(*map(np.concatenate, zip(*batches, strict=True)))

    def find_best_index(self, scores: SubsetScores) -> int:
        """Return the best index. Ties go to fewer components, fewer variables, then the first."""
        tied = np.flatnonzero(scores.errors <= scores.errors.min() + self.tolerance)
        return int(tied[np.lexsort((scores.sizes[tied], scores.components[tied]))[0]])

    def best(self, masks: Bools, scores: SubsetScores) -> Choice:
        """Select the subset with the lowest error.

        Ties go to fewer components, then to fewer variables, then to the first subset.

        Parameters
        ----------
        masks : ndarray of bool, shape (n_subsets, n_variables)
            The subsets.
        scores : SubsetScores
            The result of ``score(masks)``.

        Returns
        -------
        Choice
        """
        index = self.find_best_index(scores)
        return scores.make_choice(index, masks[index])

    def select_best_item(self, items: Ints, build: Callable[[Ints], Bools]) -> tuple[int, Choice]:
        """Return the index and the ``Choice`` of the best mask of ``build(items)``."""
        scores = self.score_in_batches(items, build)
        index = self.find_best_index(scores)
        return index, scores.make_choice(index, build(items[index : index + 1])[0])

    def score_subset(self, mask: Bools) -> Choice:
        return self.score(mask[None]).make_choice(0, mask)

    def select_best_prefix(self, order: Ints, sizes: Ints) -> Choice:
        """Return the best ``order[:size]`` over ``sizes``, and record each as an iteration."""
        rank = np.full(self.n_variables, self.n_variables, dtype=np.int32)
        rank[order] = np.arange(len(order))
        scores = self.score_in_batches(
            sizes.astype(np.int32), lambda batch: rank < batch[:, None], report_progress=True
        )
        index = self.find_best_index(scores)
        self.record_iterations(scores, index)
        return scores.make_choice(index, rank < sizes[index])

    def select_top_ranked(self, order: Ints, size: int | None) -> Choice:
        """Return the first ``size`` variables of ``order`` or, for None, the best prefix."""
        sizes = np.arange(1, len(order) + 1) if size is None else np.array([min(size, len(order))])
        return self.select_best_prefix(order, sizes)

    def select_from_path(self, path: list[Choice], index: int | None = None) -> Choice:
        """Record ``path`` as the iterations and return ``path[index]``, by default the best."""
        masks, errors, counts = map(np.array, zip(*path, strict=True))
        scores = SubsetScores(errors, counts, count_selected(masks))
        index = self.find_best_index(scores) if index is None else index % len(path)
        self.record_iterations(scores, index)
        return path[index]

    def record_iterations(self, scores: SubsetScores, selected: int) -> None:
        steps = np.arange(len(scores.errors))
        self.history["iterations"] = {
            "iteration": steps + 1,
            "n_variables": scores.sizes,
            "rmsecv": scores.errors,
            "selected": steps == selected,
        }

    def record_weights(self, weights: Floats) -> None:
        self.history["weights"] = {"position": self.data.axis.values, "weight": weights}

    def record_evolution(self, weights: Sequence[Floats]) -> None:
        """Record the non-zero weights of the variables at each iteration."""
        table = np.array(weights, dtype=np.float64)
        steps, columns = np.nonzero(table)
        self.history["evolution"] = {
            "iteration": steps + 1,
            "position": self.data.axis.values[columns],
            "weight": table[steps, columns],
        }
