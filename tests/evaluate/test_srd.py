from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from calibrant.evaluate.random_ranking import compute_null_distribution, count_permutations_by_srd
from calibrant.evaluate.srd import (
    compute_consensus,
    compute_srd_percent,
    compute_wilcoxon_p_value,
    rank_columns,
)
from tests.assertions import raises_code


def test_hand_worked_example_with_a_tie():
    table = pd.DataFrame({"reversed": [4, 3, 2, 1], "tied": [1, 5, 5, 9], "same": [2, 4, 6, 8]})
    ranking = rank_columns(table, [1, 2, 3, 4])
    assert ranking.table["srd_percent"].to_dict() == {"same": 0, "tied": 12.5, "reversed": 100}
    assert list(ranking.table.index) == ["same", "tied", "reversed"]
    assert ranking.table["p_random"].tolist() == pytest.approx([1 / 24, 1 / 12, 1], abs=0.005)
    assert len(ranking.compare_pairs()) == 3


@pytest.mark.parametrize(("name", "folds"), [("loo", 14), ("5fold", 5)])
def test_published_tables(shared, name, folds):
    def read(part):
        return pd.read_csv(shared / f"reference/srd/srdpy_{part}.csv", index_col=0)

    table = read("input")
    ranking = rank_columns(table, compute_consensus(table, "mean"), folds)
    actual = ranking.table.loc[table.columns, "srd_percent"]
    np.testing.assert_allclose(actual, read("expected_srd")["srd_percent"], atol=1e-6)
    np.testing.assert_allclose(ranking.folds[table.columns], read(f"expected_{name}"), atol=1e-6)


def test_rsrd_example(shared):
    table = pd.read_csv(shared / "reference/srd/rsrd_doc_input.csv")
    expected = pd.read_csv(shared / "reference/srd/rsrd_doc_computed.csv")["srd_percent"]
    np.testing.assert_allclose(
        compute_srd_percent(table.iloc[:, :4], table["E"]), expected, atol=1e-6
    )


@pytest.mark.slow
def test_tabulated_random_rankings(shared):
    for n, rows in pd.read_csv(shared / "reference/srd/null_counts_computed.csv").groupby("n"):
        assert count_permutations_by_srd(n).tolist() == rows["permutations"].tolist()
    for row in pd.read_csv(shared / "reference/srd/null_quantiles_computed.csv").itertuples():
        actual = rank_columns(pd.DataFrame({"a": range(row.n)}), range(row.n)).random
        expected = (row.xx1_percent, row.median_percent, row.xx19_percent)
        assert actual == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("n", [3, 6, 7])
def test_counts_equal_enumeration(n):
    frequencies = Counter(sum(abs(a - b) for a, b in enumerate(p)) for p in permutations(range(n)))
    assert count_permutations_by_srd(n).tolist() == [
        frequencies[srd] for srd in sorted(frequencies)
    ]


def test_normal_approximation_with_ties_matches_shuffling():
    rng = np.random.default_rng(0)
    ranks, reference = (stats.rankdata(rng.integers(levels, size=80)) for levels in (4, 9))
    shuffled = np.abs(rng.permuted(np.tile(ranks, (20_000, 1)), axis=1) - reference).sum(axis=1)
    values, cumulative = compute_null_distribution(ranks, reference)
    expected = np.quantile(shuffled, [0.05, 0.5, 0.95])
    np.testing.assert_allclose(np.interp([0.05, 0.5, 0.95], cumulative, values), expected, 5e-3)


@pytest.mark.parametrize("n", [20, 60, 20_000])
def test_constant_column_never_beats_random_ranking(n):
    y = np.random.default_rng(1).normal(size=n)
    ranking = rank_columns(pd.DataFrame({"constant": 1.0, "exact": y}), y)
    assert ranking.table.loc["constant", "p_random"] == 1
    assert ranking.table.loc["exact", "p_random"] < 1e-6
    assert ranking.folds.shape == (7, 2)


def test_wilcoxon_is_exact():
    first, second = np.random.default_rng(2).normal(size=(2, 7))
    assert compute_wilcoxon_p_value(first, second) == pytest.approx(
        stats.wilcoxon(first, second).pvalue
    )
    assert compute_wilcoxon_p_value(first, first + 1) == 2 / 2**7
    assert compute_wilcoxon_p_value(first, first) == 1


def test_consensus_keeps_ties():
    means = compute_consensus(pd.DataFrame([[0.1, 0.2], [0.3, 0.0]]), "mean")
    assert means[0] == means[1]


@pytest.mark.parametrize(
    ("column", "code"), [([1, 2], "too_few_rows"), ([1, 2, np.nan], "missing_values")]
)
def test_rank_columns_rejects_short_or_incomplete_table(column, code):
    with raises_code(code):
        rank_columns(pd.DataFrame({"a": column}), range(len(column)))
