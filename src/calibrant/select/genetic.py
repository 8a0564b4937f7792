"""A genetic algorithm over windows (after Leardi, Boggia and Terrile, J. Chemom. 1992)."""

from typing import Literal

import numpy as np

from calibrant.base.parameters import parameters, within
from calibrant.data import Bools, Ints
from calibrant.select.search import Choice, Search
from calibrant.select.selector import RandomSelector
from calibrant.select.windows import expand_intervals, make_fixed_width_intervals, make_window_masks


@parameters
class GeneticAlgorithm(RandomSelector):
    """Genetic algorithm: evolve sets of windows, scored by PLS or PCR on autoscaled spectra.

    Each bit of a chromosome includes or excludes one window. In each generation, the better half
    of the population is kept and produces the other half by crossover and mutation. Use it with a
    ``width`` to find a combination of narrow bands. It compares many subsets, so check the result
    on a test set. The method follows Leardi, Boggia and Terrile (J. Chemom. 1992).

    Parameters
    ----------
    width : int
        The number of adjacent variables in a window. Wider windows overfit less.
    population : int
        The number of chromosomes in a generation.
    n_generations : int
        The maximum number of generations after the first.
    mutation : float
        The probability that a bit of a child is flipped.
    initial_share : float
        The fraction of the bits that are set in the first generation.
    convergence : float
        The fraction of duplicate chromosomes at which the search stops. 1 never stops it early.
    regression : {"pls", "pcr"}
        The regression method that scores a chromosome.
    pruning : float
        Each child loses the windows whose coefficients are below a random fraction of their mean,
        and this is the largest such fraction. 0 is the published method, in which mutation drives
        the subsets towards half of the spectrum.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_variables,)
        The fraction of the last generation that includes each variable.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> data = simulate_mixtures(n_samples=40, n_variables=60)
    >>> selector = GeneticAlgorithm(width=5).fit(data.spectra, data.reference("analyte"))
    >>> selected_positions = data.axis.values[selector.get_support()]
    """

    scale: bool = True
    width: int = within(1, 1)
    population: int = within(64, 4)
    n_generations: int = within(100, 0)
    mutation: float = within(0.005, 0, 1)
    initial_share: float = within(0.3, 0, 1)
    convergence: float = within(0.5, 0, 1)
    regression: Literal["pls", "pcr"] = "pls"
    pruning: float = within(1.0, 0, 1)

    def _get_regression_method(self) -> Literal["pls", "pcr"]:
        return self.regression

    def _search(self, search: Search) -> Choice:
        rng = self._make_rng()
        windows = make_fixed_width_intervals(search.data.axis, self.width)
        genes = _fill_empty_chromosomes(
            rng, rng.random((self.population, len(windows))) < self.initial_share
        )
        path = []
        for generation in search.iter_steps(self.n_generations + 1):
            masks = genes if self.width == 1 else expand_intervals(genes, windows)
            scores = search.score_with_cache(masks)
            path.append(search.best(masks, scores))
            duplicates = len(genes) - len({chromosome.tobytes() for chromosome in genes})
            if generation == self.n_generations or duplicates >= self.convergence * len(genes):
                break
            parents = genes[scores.get_top_indices(0.5)]
            children = self._make_children(rng, parents)
            if self.pruning:
                children = self._prune_children(rng, children, search, windows)
            genes = np.vstack([parents, children])
        self.frequencies_ = masks.mean(axis=0)
        search.record_weights(self.frequencies_)
        return search.select_from_path(path)

    def _make_children(self, rng: np.random.Generator, parents: Bools) -> Bools:
        """Return children of random pairs of ``parents``, by two-point crossover and mutation."""
        count, n_bits = self.population - len(parents), parents.shape[1]
        n_pairs = (count + 1) // 2
        # With an odd number of parents, the first is paired twice.
        first, second = parents[np.resize(rng.permutation(len(parents)), (2, n_pairs))]
        cuts = np.sort(rng.integers(n_bits + 1, size=(n_pairs, 2)), axis=1)
        swapped = (first ^ second) & make_window_masks(cuts, n_bits)
        children = np.vstack([first ^ swapped, second ^ swapped])[:count]
        return _fill_empty_chromosomes(rng, children ^ (rng.random(children.shape) < self.mutation))

    def _prune_children(
        self, rng: np.random.Generator, genes: Bools, search: Search, windows: Ints
    ) -> Bools:
        """Return ``genes`` without the windows whose coefficients are below a random threshold."""
        masks = genes if self.width == 1 else expand_intervals(genes, windows)
        sizes = (
            np.abs(search.scorer.compute_coefficients(masks, search.max_components))
            * search.column_scales
        )
        if self.width > 1:
            sizes = np.add.reduceat(sizes, windows[:, 0], axis=1) / (windows[:, 1] - windows[:, 0])
        thresholds = self.pruning * rng.random(len(genes)) * sizes.sum(axis=1) / genes.sum(axis=1)
        return genes & (sizes >= thresholds[:, None])


def _fill_empty_chromosomes(rng: np.random.Generator, genes: Bools) -> Bools:
    """Set one random bit in each empty chromosome, in place, and return ``genes``."""
    empty = np.flatnonzero(~genes.any(axis=1))
    genes[empty, rng.integers(genes.shape[1], size=len(empty))] = True
    return genes
