"""Martens' uncertainty test (Martens and Martens, Food Qual. Prefer. 2000)."""

from typing import NamedTuple

import numpy as np
from scipy.stats import t as student

from calibrant.base.parameters import parameters, within
from calibrant.data import Bools, Floats
from calibrant.select.search import Choice, Search
from calibrant.select.selector import Selector


class _JackknifeResult(NamedTuple):
    coefficients: Floats
    standard_errors: Floats
    margins: Floats

    @property
    def significant(self) -> Bools:
        return np.abs(self.coefficients) > self.margins


@parameters
class Martens(Selector):
    """Martens' uncertainty test: keep the variables whose jackknife limits exclude zero.

    The folds of ``cv`` are the jackknife segments. Use it to remove noisy regions and keep the
    rest; it is fast and removes little. The method is from Martens and Martens (Food Qual. Prefer.
    2000).

    Parameters
    ----------
    n_components : int or None
        The number of components of every model. None uses the best count for the full spectrum.
    confidence : float
        The confidence level of the limits on each coefficient. A higher level keeps fewer.
    iterate : bool
        Whether to repeat the test on the remaining variables until none is removed. The round
        whose RMSEC and RMSECV are closest is selected.
    max_rounds : int
        The maximum number of tests, if ``iterate`` is set.

    Attributes
    ----------
    coefficients_, standard_errors_, p_values_ : ndarray of shape (n_variables,)
        The results of the first test, on all variables. The P values are approximate and not
        corrected for multiple testing.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> Martens().fit(data.spectra, data.reference("analyte")).p_values_.shape
    (60,)
    """

    n_components: int | None = within(None, 1)
    confidence: float = within(0.95, 0.5, 0.999999)
    iterate: bool = False
    max_rounds: int = within(100, 1)

    def _search(self, search: Search) -> Choice:
        search.set_components(self.n_components, fixed=True)
        rows = _make_jackknife_masks(search)
        full = search.score_full_spectrum()
        first = self._run_jackknife(search, full.mask, rows)
        choice = search.score_subset(first.significant)
        if self.iterate and choice.mask.any():
            choice = self._repeat_jackknife(search, [full, choice], rows)
        self.coefficients_, self.standard_errors_ = first.coefficients, first.standard_errors
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.nan_to_num(
                np.abs(first.coefficients) / first.standard_errors, posinf=np.inf
            )
        self.p_values_ = 2 * student.sf(ratios, len(rows) - 2)
        search.history["coefficients"] = {
            "position": search.data.axis.values,
            "coefficient": first.coefficients,
            "lower": first.coefficients - first.margins,
            "upper": first.coefficients + first.margins,
            "selected": choice.mask,
        }
        return choice

    def _run_jackknife(self, search: Search, mask: Bools, rows: Bools) -> _JackknifeResult:
        """Estimate the coefficients of ``mask`` and their jackknife errors over ``rows``."""
        coefficients = search.scorer.compute_coefficients(mask, search.max_components, rows)
        full_fit, n_segments = coefficients[0], len(coefficients) - 1
        errors = np.sqrt(
            (n_segments - 1) / n_segments * ((coefficients[1:] - full_fit) ** 2).sum(axis=0)
        )
        return _JackknifeResult(
            full_fit, errors, student.ppf((1 + self.confidence) / 2, n_segments - 1) * errors
        )

    def _repeat_jackknife(self, search: Search, path: list[Choice], rows: Bools) -> Choice:
        """Extend ``path`` by repeated tests, and return the round closest to its RMSEC."""
        for _ in search.iter_steps(self.max_rounds - 1):
            significant = self._run_jackknife(search, path[-1].mask, rows).significant
            if not search.max_components <= significant.sum() < path[-1].mask.sum():
                break
            path.append(search.score_subset(significant))
        masks, rmsecv, _ = map(np.array, zip(*path, strict=True))
        coefficients = search.scorer.compute_coefficients(masks, search.max_components)
        rmsec = (coefficients @ search.data.X.T - search.data.y).std(axis=1)
        # The first entry is the untested full spectrum, recorded for comparison only.
        choice = search.select_from_path(path, 1 + int(np.abs(rmsecv - rmsec)[1:].argmin()))
        search.history["iterations"]["rmsec"] = rmsec
        return choice


def _make_jackknife_masks(search: Search) -> Bools:
    """Return training row masks: first all rows, then all except each segment."""
    # The variance formula holds only if each sample is left out exactly once.
    splits = search.splits if search.is_partition() else search.data.make_splits(None)
    rows = np.ones((len(splits) + 1, len(search.data.y)), dtype=bool)
    for row, (_, segment) in zip(rows[1:], splits, strict=True):
        row[segment] = False
    return rows
