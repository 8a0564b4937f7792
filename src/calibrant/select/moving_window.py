"""Moving-window PLS (Jiang et al., Anal. Chem. 2002) and the search that combines its windows."""

from functools import partial

import numpy as np

from calibrant.base.parameters import parameters, within
from calibrant.select.search import Choice, Search
from calibrant.select.selector import Selector
from calibrant.select.windows import (
    make_moving_windows,
    make_window_masks,
    record_windows,
    toggle_windows,
)


@parameters
class MovingWindowPLS(Selector):
    """Moving-window PLS: score a window at every position and keep the best.

    Use it to find the single most informative region. The error at each position, in
    ``history_["intervals"]``, is often more useful than the selection. The method is from Jiang et
    al. (Anal. Chem. 2002).

    Parameters
    ----------
    width : int
        The number of variables in the window. Choose about the width of a band.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> MovingWindowPLS(width=9).fit_transform(data.spectra, data.reference("analyte")).shape
    (40, 9)
    """

    max_components: int = within(5, 1)
    width: int = within(15, 1)

    def _search(self, search: Search) -> Choice:
        windows = make_moving_windows(search.data, self.width)
        make_masks = partial(make_window_masks, n_variables=search.n_variables)
        scores = search.score_in_batches(windows, make_masks, report_progress=True)
        best_index = search.find_best_index(scores)
        record_windows(search, windows, scores.errors, np.arange(len(windows)) == best_index)
        return scores.make_choice(best_index, make_masks(windows[best_index : best_index + 1])[0])


@parameters
class SCMWIPLS(Selector):
    """Searching combination moving-window interval PLS: add the best narrow window repeatedly.

    Windows are added until no further one fits without overlap, and the step with the lowest RMSECV
    is selected. Use it to find a combination of narrow bands. It compares many subsets, so check
    the result on a test set. The method is from Khodasevich and Borisevich (2021).

    Parameters
    ----------
    n_components : int or None
        The number of components of every model. None uses the best count for the full spectrum.
    width : int or None
        The number of variables in a window. None means one more than the number of components.
    max_windows : int or None
        The maximum number of windows. A limit shortens the search.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> selector = SCMWIPLS(max_windows=3).fit(data.spectra, data.reference("analyte"))
    >>> selected_positions = data.axis.values[selector.get_support()]
    """

    n_components: int | None = within(None, 1)
    width: int | None = within(None, 1)
    max_windows: int | None = within(None, 1)

    def _search(self, search: Search) -> Choice:
        n_components = search.set_components(self.n_components, fixed=True)
        candidates = make_moving_windows(search.data, self.width or n_components + 1)
        max_count = search.n_variables // int(candidates[0, 1] - candidates[0, 0])
        mask = np.zeros(search.n_variables, dtype=bool)
        path, added = [], []
        for _ in search.iter_steps(min(max_count, self.max_windows or max_count)):
            index, step = search.select_best_item(candidates, partial(toggle_windows, mask))
            mask, (start, stop) = step.mask, candidates[index]
            path.append(step)
            added.append((start, stop))
            candidates = candidates[(candidates[:, 1] <= start) | (candidates[:, 0] >= stop)]
            if not len(candidates):
                break
        choice = search.select_from_path(path)
        windows, errors = np.array(added), search.history["iterations"]["rmsecv"]
        record_windows(search, windows, errors, choice.mask[windows[:, 0]])
        return choice
