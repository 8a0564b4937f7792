"""Competitive adaptive reweighted sampling (Li, Liang, Xu and Cao, Anal. Chim. Acta 2009)."""

import numpy as np

from calibrant.base.parameters import parameters, within
from calibrant.select.sampling import draw_row_masks, draw_weighted_subsets, keep_largest
from calibrant.select.search import Choice, Search, round_half_up
from calibrant.select.selector import RandomSelector


@parameters
class CARS(RandomSelector):
    """Competitive adaptive reweighted sampling: keep ever fewer variables, by coefficient size.

    Each run fits PLS to a random part of the samples, keeps the variables with the largest
    coefficients, and resamples those by weight. The run with the lowest RMSECV is selected. It is
    the fastest way to find a few dozen single channels; which ones differs with the seed. The
    method is from Li, Liang, Xu and Cao (Anal. Chim. Acta 2009).

    Parameters
    ----------
    n_runs : int
        The number of runs over which the variable count falls exponentially to two. More runs
        remove fewer variables at a time.
    sample_share : float
        The fraction of the samples that each run is fitted on.
    deterministic : bool
        Whether to use all samples and skip the resampling, as libPLS does by default.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> selector = CARS().fit(data.spectra, data.reference("analyte"))
    >>> selected_positions = data.axis.values[selector.get_support()]
    """

    n_runs: int = within(50, 2)
    sample_share: float = within(0.8, 0, 1)
    deterministic: bool = False

    def _search(self, search: Search) -> Choice:
        rng = self._make_rng()
        fraction = 1.0 if self.deterministic else self.sample_share
        rows = draw_row_masks(rng, search.data, self.n_runs, fraction)
        n_variables = int(search.non_constant_mask.sum())
        target_sizes = round_half_up(
            n_variables * (2 / n_variables) ** (np.arange(1, self.n_runs) / (self.n_runs - 1))
        )
        subsets = [search.non_constant_mask]
        evolution = [search.non_constant_mask / n_variables]
        for run in search.iter_steps(self.n_runs - 1):
            coefficients = search.scorer.compute_coefficients(
                subsets[-1], self.max_components, rows[run]
            )
            retained = keep_largest(coefficients, subsets[-1][None], target_sizes[run : run + 1])
            weights = np.abs(coefficients[0]) * retained[0]
            if not weights.any():
                # The drawn rows have constant y or spectra, so all coefficients are zero.
                subsets.append(subsets[-1])
            elif self.deterministic:
                subsets.append(weights > 0)
            else:
                subsets.append(draw_weighted_subsets(rng, weights, 1, n_variables)[0])
            evolution.append(subsets[-1] * weights / (weights.sum() or 1.0))
        masks = np.array(subsets)
        scores = search.score_with_cache(masks)
        best_index = search.find_best_index(scores)
        search.record_iterations(scores, best_index)
        search.record_evolution(evolution)
        search.record_weights(evolution[best_index])
        return scores.make_choice(best_index, masks[best_index])
