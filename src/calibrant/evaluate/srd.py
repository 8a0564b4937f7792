"""Sum of ranking differences (SRD, Héberger): how closely a column's order matches a reference."""

from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from calibrant.data import CalibrantError, Floats
from calibrant.data.compact_repr import CompactRepr
from calibrant.evaluate.random_ranking import compute_null_distribution
from calibrant.evaluate.significance import SIGNIFICANCE_LEVEL, compute_sign_flip_p_value

CONSENSUS_RULES = ("mean", "median", "min", "max")
MIN_ROWS = 3


@dataclass(frozen=True, eq=False)
class Ranking(CompactRepr):
    """Columns in ascending order of their SRD.

    ``table`` has ``srd``, ``srd_percent``, ``p_random`` (the probability that a shuffled column
    does as well), and ``p_next`` and ``tied_with_next`` from a Wilcoxon test on ``folds``. Folds
    share most of their rows, so that test is descriptive: it separates equal columns far too often.
    ``random`` holds the 5%, 50% and 95% points of random rankings (XX1, median, XX19), in percent.
    """

    table: pd.DataFrame
    folds: pd.DataFrame
    random: tuple[float, ...]
    n: int

    def compare_pairs(self) -> pd.DataFrame:
        """Return the descriptive Wilcoxon p-value of every pair of columns."""
        rows = [
            (first, second, compute_wilcoxon_p_value(self.folds[first], self.folds[second]))
            for first, second in combinations(self.table.index, 2)
        ]
        return pd.DataFrame(rows, columns=["first", "second", "p_descriptive"])


def rank_columns(table: pd.DataFrame, reference: ArrayLike, folds: int | None = None) -> Ranking:
    """Rank the columns of ``table`` by their sum of ranking differences.

    Parameters
    ----------
    table : pandas.DataFrame
        One numeric column for each method, and at least three rows.
    reference : array-like of shape (n_rows,)
        The values whose order is the ideal one.
    folds : int, optional
        The number of contiguous blocks of rows that are left out in turn. The default is seven, or
        one for each row if there are fewer than 14.

    Returns
    -------
    Ranking

    Examples
    --------
    >>> table = pd.DataFrame({"reversed": [4, 3, 2, 1], "same": [1, 2, 3, 4]})
    >>> rank_columns(table, [1, 2, 3, 4]).table["srd_percent"].to_dict()
    {'same': 0.0, 'reversed': 100.0}
    """
    values, target = table.to_numpy(np.float64), np.asarray(reference, np.float64).ravel()
    n = len(values)
    if n < MIN_ROWS or len(target) != n:
        raise CalibrantError(
            t"SRD needs {MIN_ROWS} or more rows, each with a reference value, "
            t"got {n} rows and {len(target)} values.",
            code="too_few_rows",
        )
    if not (np.isfinite(values).all() and np.isfinite(target).all()):
        raise CalibrantError(
            "SRD needs a number in every cell. Leave out the incomplete rows.",
            code="missing_values",
        )
    if folds is None:
        folds = 7 if n >= 14 else n
    if not 2 <= folds <= n:
        raise CalibrantError(
            t"folds must be from 2 to the number of rows, {n}, got {folds}.",
            code="folds_out_of_range",
        )
    ranks, target_ranks = rankdata(values, axis=0), rankdata(target)
    srd = np.abs(ranks - target_ranks[:, None]).sum(axis=0)
    order = np.argsort(srd, kind="stable")
    by_fold = np.array(
        [
            compute_srd_percent(np.delete(values, rows, axis=0), np.delete(target, rows))
            for rows in np.array_split(np.arange(n), folds)
        ]
    )[:, order]
    p_next = np.array([*(compute_wilcoxon_p_value(a, b) for a, b in pairwise(by_fold.T)), np.nan])
    summary = {
        "srd": srd[order],
        "srd_percent": _normalize_srd(srd[order], n),
        "p_random": [
            _compute_random_ranking_p_value(srd[j], ranks[:, j], target_ranks) for j in order
        ],
        "p_next": p_next,
        "tied_with_next": p_next >= SIGNIFICANCE_LEVEL,
    }
    null_values, cumulative = compute_null_distribution(target_ranks, target_ranks)
    quantiles = null_values[np.searchsorted(cumulative, np.array([0.05, 0.5, 0.95]) - 1e-12)]
    names = table.columns[order]
    return Ranking(
        pd.DataFrame(summary, index=names),
        pd.DataFrame(by_fold, columns=names),
        tuple(_normalize_srd(quantiles, n).tolist()),
        n,
    )


def compute_srd_percent(values: ArrayLike, reference: ArrayLike) -> Floats:
    """Return the SRD of each column, as a percentage of that of a reversed ranking."""
    target = rankdata(reference)
    ranks = rankdata(values, axis=0).reshape(len(target), -1)
    return _normalize_srd(np.abs(ranks - target[:, None]).sum(axis=0), len(target))


def compute_consensus(table: pd.DataFrame, rule: str) -> Floats:
    """Return a reference that aggregates each row by ``rule``, one of ``CONSENSUS_RULES``."""
    values = table.agg(rule, axis=1).to_numpy(np.float64)
    # Rounding noise would break ties between rows that add up to the same total.
    return np.array([float(f"{value:.12g}") for value in values])


def compute_wilcoxon_p_value(first: ArrayLike, second: ArrayLike) -> float:
    """Return the two-sided signed-rank p-value by sign flips, which is exact with ties."""
    differences = np.round(np.subtract(first, second), 10)
    differences = differences[differences != 0]
    return compute_sign_flip_p_value(np.sign(differences) * rankdata(np.abs(differences)))


def _normalize_srd(srd: Floats, n: int) -> Floats:
    return 100 * srd / max(n * n // 2, 1)


def _compute_random_ranking_p_value(srd: float, ranks: Floats, reference: Floats) -> float:
    values, cumulative = compute_null_distribution(ranks, reference)
    return float(np.interp(srd, values, cumulative))
