"""Elimination by correlation with the reference (Khodasevich and Borisevich, 2021)."""

import numpy as np

from calibrant.base.parameters import parameters, within
from calibrant.select.search import Choice, Search, sort_indices_descending
from calibrant.select.selector import Selector


@parameters
class CorrelationRanking(Selector):
    """Correlation ranking: remove variables in order of increasing correlation with the reference.

    The subset with the lowest RMSECV along the way is selected. It is fast and shows which
    channels follow the reference, but ignores channels that only correct for an interferent. The
    method is from Khodasevich and Borisevich (2021).

    Parameters
    ----------
    n_components : int or None
        The number of components of every model. None uses the best count for the full spectrum.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> selector = CorrelationRanking().fit(data.spectra, data.reference("analyte"))
    >>> correlations = selector.history_["weights"]["weight"]
    """

    n_components: int | None = within(None, 1)

    def _search(self, search: Search) -> Choice:
        n_components = search.set_components(self.n_components, fixed=True)
        X, y = search.standardise_spectra(), search.data.y - search.data.y.mean()
        norms = np.linalg.norm(X, axis=0) * np.linalg.norm(y)
        correlation = y @ X / np.where(search.non_constant_mask, norms, 1.0)
        search.record_weights(correlation)
        n_variables = search.n_variables
        sizes = np.arange(n_variables, min(n_components, n_variables) - 1, -1)
        return search.select_best_prefix(sort_indices_descending(np.abs(correlation)), sizes)
