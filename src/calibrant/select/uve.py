"""Uninformative variable elimination, against noise or by Monte Carlo resampling."""

import numpy as np

from calibrant.base.parameters import parameters, within
from calibrant.data import Floats
from calibrant.engine import SubsetScorer
from calibrant.select.sampling import draw_row_masks
from calibrant.select.search import Choice, Search, sort_indices_descending
from calibrant.select.selector import RandomSelector

# The noise amplitude relative to the spectra, small enough not to affect the model.
_NOISE_SCALE = 1e-10


@parameters
class UVE(RandomSelector):
    """Uninformative variable elimination: keep coefficients more stable than those of added noise.

    Noise variables are appended to the spectra, and one model is fitted without each sample. A
    variable's reliability is the mean of its coefficient over its standard deviation. Use it to
    remove noisy regions and keep the rest. The method is from Centner et al. (Anal. Chem. 1996).

    Parameters
    ----------
    n_components : int or None
        The number of PLS components. None uses the best count for the full spectrum.
    quantile : float
        The quantile of the noise variables' reliability that a variable must exceed. 1 is their
        maximum; 0.99 is the paper's variant that keeps more.
    max_segments : int
        The maximum number of models. With more samples than this, each model omits several.

    Attributes
    ----------
    cutoff_ : float
        The absolute reliability that the selected variables exceed.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> selector = UVE().fit(data.spectra, data.reference("analyte"))
    >>> selected_positions = data.axis.values[selector.get_support()]
    """

    n_components: int | None = within(None, 1)
    quantile: float = within(1.0, 0, 1)
    max_segments: int = within(200, 2)

    def _search(self, search: Search) -> Choice:
        n_components = search.set_components(self.n_components)
        data, X = search.data, search.standardise_spectra()
        noise = self._make_rng().random(X.shape) * (_NOISE_SCALE * X.std())
        scorer = SubsetScorer(
            np.hstack([X, noise]), data.y, search.splits, n_components, n_jobs=self.n_jobs
        )
        segments = np.arange(min(data.n_groups, self.max_segments))
        rows = data.groups % len(segments) != segments[:, None]
        reliability, noise_reliability = np.split(
            _compute_mean_to_std_ratio(scorer.compute_coefficients(None, n_components, rows)), 2
        )
        self.cutoff_ = float(np.quantile(np.abs(noise_reliability), self.quantile))
        search.record_weights(reliability)
        return search.score_subset(np.abs(reliability) > self.cutoff_)


@parameters
class MCUVE(RandomSelector):
    """Monte Carlo UVE: rank variables by the stability of their coefficients under resampling.

    Stability is the mean of a coefficient over its standard deviation, in magnitude. Use it to
    remove noisy regions, or to select a fixed number of variables. The method is from Cai, Li and
    Shao (Chemom. Intell. Lab. Syst. 2008).

    Parameters
    ----------
    n_components : int or None
        The number of PLS components. None uses the best count for the full spectrum.
    n_resamples : int
        The number of models. More give a more reproducible ranking.
    sample_share : float
        The fraction of the samples that each model is fitted on.
    n_variables : int or None
        The number of top-ranked variables to select. None selects the count with the lowest RMSECV.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> MCUVE(n_variables=12).fit_transform(data.spectra, data.reference("analyte")).shape
    (40, 12)
    """

    n_components: int | None = within(None, 1)
    n_resamples: int = within(1000, 2)
    sample_share: float = within(0.75, 0, 1)
    n_variables: int | None = within(None, 1)

    def _search(self, search: Search) -> Choice:
        n_components = search.set_components(self.n_components)
        rows = draw_row_masks(self._make_rng(), search.data, self.n_resamples, self.sample_share)
        reliability = _compute_mean_to_std_ratio(
            search.scorer.compute_coefficients(None, n_components, rows)
        )
        search.record_weights(reliability)
        search.set_components(max(self.max_components, n_components))
        order = sort_indices_descending(np.abs(reliability))
        return search.select_top_ranked(order[search.non_constant_mask[order]], self.n_variables)


def _compute_mean_to_std_ratio(coefficients: Floats) -> Floats:
    """Return each column's mean over its standard deviation: finite if constant, 0 if all 0."""
    mean = coefficients.mean(axis=0)
    std = np.maximum(coefficients.std(axis=0, ddof=1), 1e-12 * np.abs(mean))
    return np.divide(mean, std, out=np.zeros_like(mean), where=std > 0)
