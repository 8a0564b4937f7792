"""Variable combination population analysis (Yun et al., Anal. Chim. Acta 2015)."""

from math import isqrt

import numpy as np

from calibrant.base.parameters import parameters, within
from calibrant.data import Bools, Ints
from calibrant.select.sampling import add_random_variables, draw_balanced_subsets
from calibrant.select.search import Choice, Search, round_half_up, sort_indices_descending
from calibrant.select.selector import RandomSelector


@parameters
class VCPA(RandomSelector):
    """Variable combination population analysis: reduce to a few variables, then try every subset.

    Each iteration scores small random subsets and keeps the variables that are most frequent in
    the best of them. Use it to find a handful of channels for a filter instrument or for MLR. The
    method is from Yun et al. (Anal. Chim. Acta 2015).

    Parameters
    ----------
    n_iterations : int
        The number of iterations over which the variable count falls exponentially.
    n_submodels : int
        The number of subsets scored in each iteration.
    best_share : float
        The fraction of those subsets from which the frequencies are computed.
    n_survivors : int
        The number of variables that remain for the exhaustive search. Each one more doubles its
        time.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> selector = VCPA(n_iterations=5, n_submodels=200, n_survivors=8)
    >>> selected = selector.fit_transform(data.spectra, data.reference("analyte"))
    """

    n_iterations: int = within(50, 1)
    n_submodels: int = within(1000, 2)
    best_share: float = within(0.1, 0, 1)
    n_survivors: int = within(14, 2, 20)

    def _search(self, search: Search) -> Choice:
        rng = self._make_rng()
        retained = search.non_constant_mask
        n_variables, final_size, count = int(retained.sum()), self.n_survivors, self.n_iterations
        sizes = round_half_up(np.linspace(isqrt(n_variables), final_size / 2, count))
        target_sizes = round_half_up(
            n_variables * (final_size / n_variables) ** (np.arange(1, count + 1) / count)
        )
        path, evolution = [], []
        for step in search.iter_steps(count if n_variables > final_size else 0):
            masks = self._draw_population(rng, retained, sizes[step])
            scores = search.score_with_cache(masks)
            path.append(search.best(masks, scores))
            frequency = masks[scores.get_top_indices(self.best_share)].mean(axis=0)
            evolution.append(frequency)
            order = sort_indices_descending(np.where(retained, frequency, -1.0))
            retained = np.zeros_like(retained)
            retained[order[: target_sizes[step]]] = True
        if evolution:
            search.record_evolution(evolution)
            search.record_weights(evolution[-1])
        return search.select_from_path([*path, _search_all_combinations(search, retained)], -1)

    def _draw_population(self, rng: np.random.Generator, retained: Bools, size: int) -> Bools:
        """Return random masks of about ``size`` retained variables, and at least two."""
        column_count = round_half_up(self.n_submodels * min(1.0, size / retained.sum()))
        masks = draw_balanced_subsets(rng, self.n_submodels, retained * column_count)
        missing = 2 - masks.sum(axis=1, dtype=np.int32).astype(np.int64)
        too_small = np.flatnonzero(missing > 0)
        masks[too_small] = add_random_variables(
            masks[too_small], retained, missing[too_small], rng.random((len(too_small), 2))
        )
        return masks


def _search_all_combinations(search: Search, retained: Bools) -> Choice:
    """Return the best of all non-empty subsets of ``retained``."""
    columns = np.flatnonzero(retained)

    def make_masks(codes: Ints) -> Bools:
        masks = np.zeros((len(codes), len(retained)), dtype=bool)
        masks[:, columns] = (codes[:, None] >> np.arange(len(columns))) & 1
        return masks

    # In Gray-code order, consecutive subsets differ by one variable, which scores fastest.
    counter = np.arange(1, 2 ** len(columns))
    return search.select_best_item(counter ^ (counter >> 1), make_masks)[1]
