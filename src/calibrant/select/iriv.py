"""Iteratively retaining informative variables (Yun et al., Anal. Chim. Acta 2014)."""

from functools import partial

import numpy as np
from scipy.stats import mannwhitneyu

from calibrant.base.parameters import parameters, within
from calibrant.data import Bools, Floats, Ints
from calibrant.select.sampling import draw_balanced_subsets
from calibrant.select.search import Choice, Search
from calibrant.select.selector import RandomSelector
from calibrant.select.windows import toggle_windows

# The published number of submodels, keyed by the minimum number of variables.
_SUBMODEL_COUNTS = {500: 500, 300: 300, 100: 200, 50: 100, 10: 50, 0: 20}
# With fewer variables, a design rarely gives every submodel at least two.
_MIN_VARIABLES = 5
_MAX_REDRAWS = 1000
_CATEGORIES = np.array([["uninformative", "interfering"], ["weak", "strong"]])


@parameters
class IRIV(RandomSelector):
    """Iteratively retaining informative variables: score submodels with and without each variable.

    Each round removes the variables whose inclusion raises the mean error of random submodels,
    until none does. Use it to assess each channel in combination with the others. It is slow, and
    its ``rmsecv_`` is especially optimistic. The method is from Yun et al. (Anal. Chim. Acta 2014).

    Parameters
    ----------
    n_submodels : int or None
        The number of submodels in a round. None follows the published schedule, which uses up to
        500, depending on the number of remaining variables.
    max_rounds : int
        The maximum number of rounds.
    backward : bool
        Whether to finish with backward elimination of single variables.

    Attributes
    ----------
    categories_ : ndarray of shape (n_variables,)
        The result of each variable's last test: "strong", "weak", "uninformative", "interfering"
        or "untested".

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=30)
    >>> IRIV().fit(data.spectra, data.reference("analyte")).categories_.shape
    (30,)
    """

    n_submodels: int | None = within(None, 2)
    max_rounds: int = within(100, 0)
    backward: bool = True

    def _search(self, search: Search) -> Choice:
        rng = self._make_rng()
        search.set_components(None)
        error_reduction = np.zeros(search.n_variables)
        self.categories_ = np.full(search.n_variables, "untested", dtype=_CATEGORIES.dtype)
        path = [search.score_subset(search.non_constant_mask)]
        for _ in range(self.max_rounds):
            retained = path[-1].mask
            if retained.sum() < _MIN_VARIABLES:
                break
            error_reduction[retained], p_values = _compute_inclusion_effects(
                search, self._draw_submodel_masks(rng, retained), retained
            )
            informative = error_reduction[retained] >= -search.tolerance
            self.categories_[retained] = _CATEGORIES[1 * informative, 1 * (p_values < 0.05)]
            if informative.all() or not informative.any():
                break
            path.append(search.score_subset(retained & (error_reduction >= -search.tolerance)))
        if self.backward:
            path += _eliminate_backward(search, path[-1])
        search.record_weights(error_reduction)
        search.history["weights"]["label"] = self.categories_
        return search.select_from_path(path, -1)

    def _draw_submodel_masks(self, rng: np.random.Generator, retained: Bools) -> Bools:
        """Return random submodel masks that include each retained variable half of the time."""
        count = self.n_submodels or next(
            n_submodels
            for min_size, n_submodels in _SUBMODEL_COUNTS.items()
            if retained.sum() >= min_size
        )
        for _ in range(_MAX_REDRAWS):
            design = draw_balanced_subsets(rng, count, retained * (count // 2))
            if design.sum(axis=1).min() >= 2:
                break
        return design


def _compute_inclusion_effects(
    search: Search, design: Bools, retained: Bools
) -> tuple[Floats, Floats]:
    """Return the mean error reduction by each retained variable, and its Mann-Whitney P value."""
    columns = np.flatnonzero(retained)
    n_variants = len(columns) + 1

    def make_variants(rows: Ints) -> Bools:
        # Consecutive masks differ in at most two variables, which the scorer updates cheaply.
        masks = np.repeat(design[rows, None], n_variants, axis=1)
        masks[:, np.arange(1, n_variants), columns] ^= True
        return masks.reshape(-1, len(retained))

    scores = search.score_in_batches(
        np.arange(len(design)), make_variants, masks_per_item=n_variants, report_progress=True
    )
    errors = scores.errors.reshape(-1, n_variants)
    original, toggled_errors, present = errors[:, :1], errors[:, 1:], design[:, columns]
    excluding, including = (
        np.where(present, toggled_errors, original),
        np.where(present, original, toggled_errors),
    )
    p_values = mannwhitneyu(excluding, including, method="asymptotic").pvalue
    return (excluding - including).mean(axis=0), p_values


def _eliminate_backward(search: Search, current: Choice) -> list[Choice]:
    """Remove one variable at a time while the error does not increase, and return the path."""
    path = []
    for _ in search.iter_steps(int(current.mask.sum()) - 1):
        single_columns = np.flatnonzero(current.mask)[:, None] + np.arange(2)
        step = search.select_best_item(single_columns, partial(toggle_windows, current.mask))[1]
        if step.rmsecv > current.rmsecv + search.tolerance:
            break
        path.append(current := step)
    return path
