"""Bootstrapping soft shrinkage (Deng et al., Anal. Chim. Acta 2016)."""

from typing import Literal

import numpy as np

from calibrant.base.parameters import parameters, within
from calibrant.data import Floats
from calibrant.select.sampling import draw_weighted_subsets
from calibrant.select.search import Choice, Search
from calibrant.select.selector import RandomSelector

# From this many draws on, subsets rarely repeat, so caching their scores does not help.
_MIN_UNCACHED_DRAWS = 30


@parameters
class BOSS(RandomSelector):
    """Bootstrapping soft shrinkage: resample subsets, weighted by the best models' coefficients.

    Each iteration draws random subsets, scores them, and weights the next draws by the regression
    coefficients of the best. The subsets shrink, and the best of all iterations is selected. Use it
    to find a few dozen single channels; which ones differs with the seed. The method is from Deng
    et al. (Anal. Chim. Acta 2016).

    Parameters
    ----------
    n_submodels : int
        The number of subsets scored in each iteration. The run time is proportional to it.
    best_share : float or None
        The fraction of the submodels that set the weights. None means 20%, or 10% from 1,000
        submodels and 5% from 2,000.
    weighting : {"absolute", "signed"}
        "absolute" sums the magnitudes of the coefficients, as the paper does. "signed" takes the
        magnitude of their sum, as the authors' program does.
    max_iterations : int
        The iteration limit. The search usually ends sooner, when one variable remains.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> selector = BOSS(n_submodels=100).fit(data.spectra, data.reference("analyte"))
    >>> selected_positions = data.axis.values[selector.get_support()]
    """

    n_submodels: int = within(1000, 1)
    best_share: float | None = within(None, 0, 1)
    weighting: Literal["absolute", "signed"] = "absolute"
    max_iterations: int = within(100, 1)

    def _search(self, search: Search) -> Choice:
        rng = self._make_rng()
        weights: Floats = search.non_constant_mask.astype(np.float64)
        n_draws = int(weights.sum())
        path, evolution = [], []
        for _ in search.iter_steps(self.max_iterations):
            masks = draw_weighted_subsets(rng, weights, self.n_submodels, n_draws, self.n_jobs)
            scores = (
                search.score_with_cache(masks)
                if n_draws < _MIN_UNCACHED_DRAWS
                else search.score(masks)
            )
            path.append(search.best(masks, scores))
            top_indices = scores.get_top_indices(self._resolve_best_share())
            coefficients = search.scorer.compute_coefficients(
                masks[top_indices], scores.components[top_indices]
            )
            active = weights > 0
            weights = np.zeros(len(active))
            weights[active] = self._compute_weights(
                coefficients[:, active] * search.column_scales[active]
            )
            evolution.append(weights)
            n_draws = int(scores.sizes.mean())
            if n_draws <= 1 or not weights.any():
                break
        choice = search.select_from_path(path)
        search.record_evolution(evolution)
        search.record_weights(evolution[search.history["iterations"]["selected"].argmax()])
        return choice

    def _resolve_best_share(self) -> float:
        if self.best_share is not None:
            return self.best_share
        return 0.2 if self.n_submodels < 1000 else 0.1 if self.n_submodels < 2000 else 0.05

    def _compute_weights(self, coefficients: Floats) -> Floats:
        norms = np.linalg.norm(coefficients, axis=1, keepdims=True)
        normalised = coefficients / np.where(norms > 0, norms, 1.0)
        weights = (
            np.abs(normalised.sum(axis=0))
            if self.weighting == "signed"
            else np.abs(normalised).sum(0)
        )
        return weights / (weights.sum() or 1.0)
