"""Random frog (Li, Xu and Liang, Anal. Chim. Acta 2012)."""

import numpy as np

from calibrant.base import CV
from calibrant.base.parameters import parameters, within
from calibrant.data import Bools, Floats
from calibrant.engine.buffers import FoldWeights, GramBuffers, PackedRows
from calibrant.engine.gram_pls import compute_rmsecv_without_gram, fit_coefficients_without_gram
from calibrant.engine.jit import compile_kernel
from calibrant.select.sampling import add_random_variables, keep_largest
from calibrant.select.search import Choice, Search, sort_indices_descending
from calibrant.select.selector import RandomSelector

_RELATIVE_SIZE_STD = 0.3
_CANDIDATES_PER_ADDITION = 3
_ACCEPTANCE_FACTOR = 0.1
# The number of steps whose random numbers are drawn together.
_BLOCK_SIZE = 250


@parameters
class RandomFrog(RandomSelector):
    """Random frog: rank variables by how often a Markov chain of subsets includes them.

    Each step proposes a larger or smaller subset, and accepts it if it is better or, with a small
    probability, if it is worse. Use it to assess each channel in combination with the others. It
    is slow, and its ``rmsecv_`` is especially optimistic. The method is from Li, Xu and Liang
    (Anal. Chim. Acta 2012).

    Parameters
    ----------
    n_steps : int
        The length of the chain. A longer chain gives a more stable ranking.
    n_initial : int
        The size of the first subset.
    n_variables : int or None
        The number of top-ranked variables to select. None selects the count with the lowest RMSECV.
    cv : int, str, splitter, list or None
        The folds that score each subset: a fold count, the name of a fold scheme, a splitter, or a
        list of (training rows, held-out rows). The default is three folds, and None means five.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> selector = RandomFrog(n_steps=500, n_variables=8)
    >>> selector.fit_transform(data.spectra, data.reference("analyte")).shape
    (40, 8)
    """

    cv: CV = 3
    n_steps: int = within(10_000, 1)
    n_initial: int = within(2, 1)
    n_variables: int | None = within(None, 1)

    def _search(self, search: Search) -> Choice:
        rng = self._make_rng()
        mask = np.zeros(search.n_variables, dtype=bool)
        mask[rng.permutation(np.flatnonzero(search.non_constant_mask))[: self.n_initial]] = True
        error, inclusion_counts = search.score_subset(mask).rmsecv, np.zeros(search.n_variables)
        scorer_inputs = search.scorer.get_direct_route_inputs()
        for start in search.iter_steps(self.n_steps, _BLOCK_SIZE):
            count = min(_BLOCK_SIZE, self.n_steps - start)
            size_factors = 1 + _RELATIVE_SIZE_STD * rng.standard_normal(count)
            random_numbers = (
                size_factors,
                rng.random(count),
                rng.random((count, search.n_variables)),
            )
            error, n_scored = _run_chain(
                scorer_inputs,
                bool(self.scale),
                search.column_scales,
                search.non_constant_mask,
                random_numbers,
                mask,
                error,
                inclusion_counts,
            )
            search.n_scored += n_scored
        search.record_weights(inclusion_counts / self.n_steps)
        order = sort_indices_descending(inclusion_counts)
        ranked = search.non_constant_mask if self.n_variables else inclusion_counts > 0
        return search.select_top_ranked(order[ranked[order]], self.n_variables)


@compile_kernel
def _run_chain(
    scorer_inputs: tuple[PackedRows, FoldWeights, FoldWeights, GramBuffers],
    scale: bool,
    column_scales: Floats,
    allowed: Bools,
    random_numbers: tuple[Floats, Floats, Floats],
    mask: Bools,
    error: float,
    inclusion_counts: Floats,
) -> tuple[float, int]:
    """Advance the chain, updating ``mask`` and ``inclusion_counts`` in place.

    Returns the error of the final subset and the number of subsets scored. Each step depends on the
    previous one and takes microseconds, so the whole loop is compiled.
    """
    data, folds, all_rows, buffers = scorer_inputs
    size_factors, acceptance_draws, uniform = random_numbers
    n_components, max_size, n_scored = len(buffers.errors), int(allowed.sum()), 0
    index_zero, components, scores = (
        np.zeros(1, np.intp),
        np.full(1, n_components),
        np.zeros((1, n_components)),
    )
    for step in range(len(size_factors)):
        size = int(mask.sum())
        proposed_size = min(max(int(size * size_factors[step] + 0.5), 2), max_size)
        if proposed_size != size:
            n_added = np.full(1, _CANDIDATES_PER_ADDITION * (proposed_size - size))
            candidates = add_random_variables(
                mask.reshape(1, -1), allowed, n_added, uniform[step : step + 1]
            )
            coefficients = np.zeros(candidates.shape)
            fit_coefficients_without_gram(
                data, all_rows, buffers, scale, candidates, components, coefficients
            )
            proposal = keep_largest(
                coefficients * column_scales, candidates, np.full(1, proposed_size)
            )
            compute_rmsecv_without_gram(data, folds, buffers, scale, proposal, index_zero, scores)
            n_scored += 1
            if (
                scores.min() < error
                or acceptance_draws[step] * scores.min() < _ACCEPTANCE_FACTOR * error
            ):
                error = scores.min()
                for column in range(len(mask)):
                    mask[column] = proposal[0, column]
        for column in range(len(mask)):
            inclusion_counts[column] += mask[column]
    return error, n_scored
