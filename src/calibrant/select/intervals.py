"""Interval PLS and interval PCR (Nørgaard et al., Appl. Spectrosc. 2000)."""

from functools import partial
from itertools import combinations
from math import comb
from typing import Literal

import numpy as np

from calibrant.base.parameters import parameters, within
from calibrant.data import Bools, CalibrantError, Ints
from calibrant.select.search import Choice, Search
from calibrant.select.selector import Selector
from calibrant.select.windows import (
    expand_intervals,
    make_equal_intervals,
    make_fixed_width_intervals,
    make_window_masks,
    record_windows,
    toggle_windows,
)

_MAX_COMBINATIONS = 5_000_000


@parameters
class IntervalPLS(Selector):
    """Interval PLS: divide the axis into intervals and select the best one or the best combination.

    Try this selector first: it compares few subsets, so it overfits least, and it gives bands that
    can be assigned and that tolerate a small axis shift. No interval crosses a gap in the axis. The
    method is from Nørgaard et al. (Appl. Spectrosc. 2000).

    Parameters
    ----------
    n_intervals : int
        The number of intervals of about equal width. Choose it so that an interval covers a band.
    width : int or None
        The number of variables in an interval, used instead of ``n_intervals``.
    mode : {"single", "forward", "backward", "synergy"}
        "single" selects the best interval. "forward" adds and "backward" removes one interval at a
        time, until the error no longer improves. "synergy" scores every combination of
        ``n_selected`` intervals.
    n_selected : int or None
        The exact number of intervals to select. None means the stopping rule above, or 2 for
        "synergy".

    Attributes
    ----------
    full_rmsecv_ : float
        The RMSECV of the full spectrum, for comparison.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> selector = IntervalPLS(n_intervals=6, n_selected=2)
    >>> selector.fit_transform(data.spectra, data.reference("analyte")).shape
    (40, 20)
    """

    n_intervals: int = within(20, 1)
    width: int | None = within(None, 1)
    mode: Literal["single", "forward", "backward", "synergy"] = "forward"
    n_selected: int | None = within(None, 1)

    def _search(self, search: Search) -> Choice:
        axis = search.data.axis
        if self.width is None:
            intervals = make_equal_intervals(axis, self.n_intervals)
        else:
            intervals = make_fixed_width_intervals(axis, self.width)
        make_masks = partial(make_window_masks, n_variables=len(axis))
        single_scores = search.score_in_batches(intervals, make_masks)
        best_index = search.find_best_index(single_scores)
        choice = single_scores.make_choice(
            best_index, make_masks(intervals[best_index : best_index + 1])[0]
        )
        full = search.score_full_spectrum()
        self.full_rmsecv_ = full.rmsecv
        if self.mode == "synergy":
            choice = self._search_combinations(search, intervals)
        elif self.mode != "single":
            choice = self._search_stepwise(
                search, intervals, choice if self.mode == "forward" else full
            )
        record_windows(search, intervals, single_scores.errors, choice.mask[intervals[:, 0]])
        return choice

    def _search_stepwise(self, search: Search, intervals: Ints, initial: Choice) -> Choice:
        """Add or remove the best interval repeatedly, starting from ``initial``."""
        is_forward = self.mode == "forward"
        final_count = min(self.n_selected or (len(intervals) if is_forward else 1), len(intervals))
        path = [initial]
        for _ in search.iter_steps(final_count - 1 if is_forward else len(intervals) - final_count):
            current = path[-1]
            candidates = intervals[current.mask[intervals[:, 0]] != is_forward]
            step = search.select_best_item(candidates, partial(toggle_windows, current.mask))[1]
            gain = current.rmsecv - step.rmsecv
            is_accepted = gain > search.tolerance if is_forward else gain >= -search.tolerance
            if self.n_selected is None and not is_accepted:
                break
            path.append(step)
        return search.select_from_path(path, -1)

    def _search_combinations(self, search: Search, intervals: Ints) -> Choice:
        """Return the best of all combinations of ``n_selected`` intervals."""
        count = len(intervals)
        size = min(self.n_selected or 2, count)
        if comb(count, size) > _MAX_COMBINATIONS:
            raise CalibrantError(
                t"Combining {size} of {count} intervals gives more than {_MAX_COMBINATIONS:,} "
                t"subsets. Use fewer intervals, a smaller n_selected, or mode='forward'.",
                code="too_many_combinations",
            )

        def make_union_masks(members: Ints) -> Bools:
            selected = np.zeros((len(members), count), dtype=bool)
            np.put_along_axis(selected, members, True, axis=1)
            return expand_intervals(selected, intervals)

        members = np.fromiter(combinations(range(count), size), dtype=(np.int32, (size,)))
        return search.select_best_item(members, make_union_masks)[1]


@parameters
class IntervalPCR(IntervalPLS):
    """Interval PCR: the searches of ``IntervalPLS``, scored by principal component regression.

    Use it when the final model is PCR.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> selector = IntervalPCR(n_intervals=6, mode="single")
    >>> selector.fit_transform(data.spectra, data.reference("analyte")).shape
    (40, 10)
    """

    def _get_regression_method(self) -> Literal["pls", "pcr"]:
        return "pcr"
