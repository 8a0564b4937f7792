"""The variable iterative space shrinkage approach (Deng, Yun, Liang and Yi, Analyst 2014)."""

from typing import NamedTuple

import numpy as np

from calibrant.base.parameters import parameters, within
from calibrant.data import Bools, Floats
from calibrant.select.sampling import draw_balanced_subsets
from calibrant.select.search import Choice, Search, round_half_up
from calibrant.select.selector import RandomSelector


class _PopulationSummary(NamedTuple):
    best: Choice
    mean_error: float  # of the best submodels
    weights: Floats  # each variable's frequency among them


@parameters
class VISSA(RandomSelector):
    """Variable iterative space shrinkage: sample each variable as often as the best subsets use it.

    A round repeats the sampling while its best subsets improve. The next round restarts from the
    best subset, until a round gives no improvement. Use it to assess each channel in combination
    with the others. It is slow, and its ``rmsecv_`` is especially optimistic. The method is from
    Deng, Yun, Liang and Yi (Analyst 2014).

    Parameters
    ----------
    n_submodels : int
        The number of subsets scored in each iteration. The run time is proportional to it.
    best_share : float
        The fraction of those subsets that set the sampling frequencies. A smaller fraction
        converges faster.
    max_iterations : int
        The maximum number of iterations in a round.
    max_rounds : int
        The maximum number of rounds.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> selector = VISSA(n_submodels=200).fit(data.spectra, data.reference("analyte"))
    >>> selected_positions = data.axis.values[selector.get_support()]
    """

    n_submodels: int = within(5000, 2)
    best_share: float = within(0.05, 0, 1)
    max_iterations: int = within(200, 1)
    max_rounds: int = within(100, 1)

    def _search(self, search: Search) -> Choice:
        rng = self._make_rng()
        populations = self._run_round(search, rng, search.non_constant_mask)
        best_index = len(populations) - 1
        for _ in range(self.max_rounds - 1):
            previous = populations[best_index]
            populations += self._run_round(search, rng, previous.best.mask)
            if populations[-1].mean_error >= previous.mean_error - search.tolerance:
                break
            best_index = len(populations) - 1
        search.record_evolution([population.weights for population in populations])
        search.record_weights(populations[best_index].weights)
        return search.select_from_path([population.best for population in populations], best_index)

    def _run_round(
        self, search: Search, rng: np.random.Generator, retained: Bools
    ) -> list[_PopulationSummary]:
        """Sample subsets of ``retained`` until the best ones stop improving."""
        weights, previous = 0.5 * retained, np.inf
        populations = []
        for _ in search.iter_steps(self.max_iterations):
            masks = draw_balanced_subsets(
                rng, self.n_submodels, round_half_up(self.n_submodels * weights)
            )
            masks[~masks.any(axis=1)] = retained
            scores = search.score_with_cache(masks)
            top_indices = scores.get_top_indices(self.best_share)
            weights, error = (
                masks[top_indices].mean(axis=0),
                float(scores.errors[top_indices].mean()),
            )
            populations.append(_PopulationSummary(search.best(masks, scores), error, weights))
            if error >= previous - search.tolerance:
                break
            previous = error
        return populations
