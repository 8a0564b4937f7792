"""The successive projections algorithm (Araújo et al., Chemom. Intell. Lab. Syst. 2001)."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
from scipy.stats import f as fisher

from calibrant.base.parameters import parameters, within
from calibrant.data import Bools, CalibrantError, Floats, Ints
from calibrant.engine.projections import (
    build_projection_chains,
    compute_leave_one_out_press,
    compute_prefix_press,
)
from calibrant.select.search import Choice, Search, SubsetScores, sort_indices_descending
from calibrant.select.selector import Selector

_BATCH_SIZE = 2048


@parameters
class SPA(Selector):
    """Successive projections algorithm: select a few minimally collinear variables.

    From every starting variable, a chain repeatedly adds the variable least explained by those
    before it. The prefix of any chain with the lowest RMSECV is selected. Use it to find a handful
    of channels for a filter instrument or for MLR; so few channels average out little noise. The
    method is from Araújo et al. (Chemom. Intell. Lab. Syst. 2001).

    Parameters
    ----------
    regression : {"mlr", "pls"}
        The regression that scores a prefix. "pls" is the form of Khodasevich and Borisevich (2021).
    min_variables : int or None
        The shortest prefix. None means 1 for "mlr" and 10 for "pls".
    max_variables : int
        The maximum length of a chain.
    eliminate : bool
        For "mlr", whether to then remove the variables that do not lower the error significantly
        by an F-test (Galvão et al., 2008).

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> selector = SPA(max_variables=6).fit(data.spectra, data.reference("analyte"))
    >>> selected_positions = data.axis.values[selector.get_support()]
    """

    regression: Literal["mlr", "pls"] = "mlr"
    min_variables: int | None = within(None, 1)
    max_variables: int = within(50, 1)
    eliminate: bool = True

    def _search(self, search: Search) -> Choice:
        if (self.min_variables or 1) > self.max_variables:
            raise CalibrantError(
                t"SPA's min_variables={self.min_variables} exceeds its "
                t"max_variables={self.max_variables}. Lower min_variables.",
                code="conflicting_parameters",
            )
        data = search.data
        # With a single split, build the chains on its training rows, as the paper does.
        rows = search.splits[0][0] if len(search.splits) == 1 else slice(None)
        X = data.X[rows] / search.column_scales
        n_train = min(len(np.unique(data.groups[train])) for train, _ in search.splits)
        starts = np.flatnonzero(search.non_constant_mask)
        length = max(1, min(self.max_variables, n_train - 1, len(starts)))
        chains = _map_batches(
            search, lambda batch: build_projection_chains(X, batch, length, self.n_jobs), starts
        )
        sizes = np.where(chains < 0, 0, np.arange(1, length + 1))
        if not sizes.any():
            raise CalibrantError(
                "The training spectra are all identical. Choose another split.",
                code="identical_spectra",
            )
        min_size = min(self.min_variables or (10 if self.regression == "pls" else 1), sizes.max())
        prefixes = np.argwhere(sizes >= min_size)
        scores = self._score_prefixes(search, chains, prefixes)
        best_indices = [
            _find_best_of_size(search, scores, size) for size in np.unique(scores.sizes)
        ]
        path = list(
            map(
                scores.make_choice,
                best_indices,
                _make_prefix_masks(search, chains, prefixes[best_indices]),
                strict=True,
            )
        )
        choice = search.select_from_path(path)
        if self.regression == "pls" or not self.eliminate:
            return choice
        columns = _sort_by_coefficient_magnitude(X, data.y[rows], np.flatnonzero(choice.mask))
        return search.select_from_path([*path, _eliminate_by_f_test(search, columns, min_size)], -1)

    def _score_prefixes(self, search: Search, chains: Ints, prefixes: Ints) -> SubsetScores:
        if self.regression == "pls":
            return search.score_in_batches(
                prefixes, partial(_make_prefix_masks, search, chains), report_progress=True
            )
        sizes = prefixes[:, 1] + 1
        return SubsetScores(_compute_prefix_errors(search, chains)[tuple(prefixes.T)], sizes, sizes)


def _map_batches(search: Search, function: Callable[[Ints], np.ndarray], items: Ints) -> np.ndarray:
    """Return ``function(items)``, computed in batches so that the search can be cancelled."""
    return np.concatenate(
        [
            function(items[start : start + _BATCH_SIZE])
            for start in search.iter_steps(len(items), _BATCH_SIZE)
        ]
    )


def _make_prefix_masks(search: Search, chains: Ints, prefixes: Ints) -> Bools:
    """Return the mask of each row of ``prefixes``, which is (chain index, last step)."""
    rows, steps = np.nonzero(np.arange(chains.shape[1]) <= prefixes[:, 1:])
    masks = np.zeros((len(prefixes), search.n_variables), dtype=bool)
    masks[rows, chains[prefixes[rows, 0], steps]] = True
    return masks


def _compute_prefix_errors(search: Search, chains: Ints) -> Floats:
    """Return the least-squares RMSECV of every prefix of every chain."""
    X, y, splits = search.data.X, search.data.y, search.splits
    if _is_leave_one_out(search):
        press = _map_batches(
            search, lambda batch: compute_leave_one_out_press(X, y, batch, search.n_jobs), chains
        )
    else:
        press = np.zeros(chains.shape)
        for fold in search.iter_steps(len(splits)):
            train, test = splits[fold]
            press += compute_prefix_press(X, y, train, test, chains, search.n_jobs)
    search.n_scored += int((chains >= 0).sum())
    return np.sqrt(press / sum(len(test) for _, test in splits))


def _is_leave_one_out(search: Search) -> bool:
    n = len(search.data.y)
    shapes = {(len(train), len(test)) for train, test in search.splits}
    return shapes == {(n - 1, 1)} and search.is_partition()


def _sort_by_coefficient_magnitude(X: Floats, y: Floats, columns: Ints) -> Ints:
    """Sort ``columns`` by the decreasing magnitude of their standardised coefficients."""
    subset = X[:, columns]
    standardised = (subset - subset.mean(axis=0)) / subset.std(axis=0)
    return columns[sort_indices_descending(np.abs(np.linalg.lstsq(standardised, y - y.mean())[0]))]


def _eliminate_by_f_test(search: Search, columns: Ints, min_size: int) -> Choice:
    """Return the shortest prefix of ``columns`` that is not significantly worse than the best."""
    errors = _compute_prefix_errors(search, columns[None])[0]
    held_out = np.concatenate([test for _, test in search.splits])
    degrees_of_freedom = len(np.unique(search.data.groups[held_out]))
    limit = (
        np.sqrt(fisher.ppf(0.75, degrees_of_freedom, degrees_of_freedom))
        * errors[min_size - 1 :].min()
    )
    size = min_size + int(np.argmax(errors[min_size - 1 :] <= limit + search.tolerance))
    mask = np.isin(np.arange(search.n_variables), columns[:size])
    return Choice(mask, float(errors[size - 1]), size)


def _find_best_of_size(search: Search, scores: SubsetScores, size: int) -> int:
    indices = np.flatnonzero(scores.sizes == size)
    return int(
        indices[search.find_best_index(SubsetScores._make(column[indices] for column in scores))]
    )
