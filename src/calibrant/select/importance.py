"""Selectors that keep the variables whose importance in one PLS model passes a threshold."""

from abc import abstractmethod

import numpy as np
from scipy.stats import f as fisher

from calibrant.base.parameters import parameters, within
from calibrant.data import Floats
from calibrant.select.search import Choice, Search
from calibrant.select.selector import Selector


@parameters
class _ImportanceSelector(Selector):
    """Base class of the selectors that compare an importance score with a threshold.

    Parameters
    ----------
    n_components : int or None
        The number of PLS components. None uses the best count for the full spectrum.

    Attributes
    ----------
    scores_ : ndarray of shape (n_variables,)
        The importance of each variable.
    threshold_ : float
        The score that the selected variables exceed.
    """

    n_components: int | None = within(None, 1)

    @abstractmethod
    def _compute_importance(self, search: Search) -> Floats: ...

    @abstractmethod
    def _compute_threshold(self, n_samples: int) -> float: ...

    def _search(self, search: Search) -> Choice:
        search.set_components(self.n_components)
        self.scores_ = self._compute_importance(search)
        self.threshold_ = self._compute_threshold(search.data.n_groups)
        search.record_weights(self.scores_)
        return search.score_subset(self.scores_ > self.threshold_)


@parameters
class VIP(_ImportanceSelector):
    """Variable importance in projection: keep the variables with above-average PLS weights.

    Use it to see which variables one PLS model relies on. The scores have a mean square of 1. The
    method is from Wold, Johansson and Cocchi (1993).

    Parameters
    ----------
    threshold : float
        The score that a variable must exceed. 1 is a convention; a lower value keeps more.

    Examples
    --------
    >>> X = np.outer([1, 2, 3, 4, 5], [1, 2, 3])
    >>> VIP(n_components=1).fit(X, [2, 4, 7, 8, 10]).scores_.round(2)
    array([0.46, 0.93, 1.39])
    """

    threshold: float = within(1.0, 0)

    def _compute_importance(self, search: Search) -> Floats:
        return search.scorer.fit().compute_vip()

    def _compute_threshold(self, n_samples: int) -> float:
        return self.threshold


@parameters
class SelectivityRatio(_ImportanceSelector):
    """Selectivity ratio: keep the variables that the PLS target projection mostly explains.

    A variable's score is its explained variance divided by its residual variance. Use it to see
    which variables are specific to the analyte. Where bands overlap, none may pass. The method is
    from Rajalahti et al. (Chemom. Intell. Lab. Syst. 2009).

    Parameters
    ----------
    confidence : float
        The threshold is this quantile of F(n − 2, n − 3), for n groups of samples.
    threshold : float or None
        A fixed threshold, used instead of that quantile.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> selector = SelectivityRatio(threshold=0.1).fit(data.spectra, data.reference("analyte"))
    >>> selector.scores_.shape
    (60,)
    """

    confidence: float = within(0.95, 0, 1)
    threshold: float | None = within(None, 0)

    def _compute_importance(self, search: Search) -> Floats:
        X = search.standardise_spectra()
        target = X @ _compute_scaled_coefficients(search)
        return _compute_explained_ratio(X, target, target @ X / (target @ target or 1.0))

    def _compute_threshold(self, n_samples: int) -> float:
        if self.threshold is not None:
            return self.threshold
        return float(fisher.ppf(self.confidence, *self._get_degrees_of_freedom(n_samples)))

    def _get_degrees_of_freedom(self, n_samples: int) -> tuple[int, int]:
        return max(1, n_samples - 2), max(1, n_samples - 3)


@parameters
class SMC(SelectivityRatio):
    """Significance multivariate correlation: an F-test of each variable against the PLS model.

    It is like the selectivity ratio, but uses the regression vector itself as the loading. Use it
    to see which variables one PLS model relies on. The method is from Tran, Afanador, Buydens and
    Blanchet (Chemom. Intell. Lab. Syst. 2014).

    Parameters
    ----------
    confidence : float
        The threshold is this quantile of F(1, n − 2), for n groups of samples.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> SMC().fit(data.spectra, data.reference("analyte")).scores_.shape
    (60,)
    """

    def _compute_importance(self, search: Search) -> Floats:
        X, coefficients = search.standardise_spectra(), _compute_scaled_coefficients(search)
        residual_dof = self._get_degrees_of_freedom(search.data.n_groups)[1]
        return residual_dof * _compute_explained_ratio(
            X, X @ coefficients, coefficients / (coefficients @ coefficients or 1.0)
        )

    def _get_degrees_of_freedom(self, n_samples: int) -> tuple[int, int]:
        return 1, max(1, n_samples - 2)


def _compute_scaled_coefficients(search: Search) -> Floats:
    """Return the full-spectrum regression vector for ``search.standardise_spectra()``."""
    return (
        search.scorer.compute_coefficients(None, search.max_components).ravel()
        * search.column_scales
    )


def _compute_explained_ratio(X: Floats, scores: Floats, loadings: Floats) -> Floats:
    """Return each column's explained over residual sum of squares, for one component."""
    explained = (scores @ scores) * loadings**2
    # The lower bound keeps the ratio finite for a column that is explained exactly.
    residual = np.maximum(((X - np.outer(scores, loadings)) ** 2).sum(axis=0), 1e-16 * explained)
    return np.divide(explained, residual, out=np.zeros_like(residual), where=residual > 0)
