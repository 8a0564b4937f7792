import numpy as np
import pytest
from scipy import stats

from calibrant import select
from calibrant.engine.projections import (
    build_projection_chains,
    compute_leave_one_out_press,
    compute_prefix_press,
)
from tests.engine import reference
from tests.select.helpers import get_selected_columns, make_correlated_data, make_reference_scorer


def build_reference_chain(X, start, length):
    residuals, chain = X - X.mean(axis=0), [start]
    while len(chain) < length:
        last = residuals[:, chain[-1]]
        residuals = residuals - np.outer(last, last @ residuals) / (last @ last)
        chain.append(int(np.linalg.norm(residuals, axis=0).argmax()))
    return chain


def fit_least_squares(X, y, columns, rows):
    design = np.column_stack([np.ones(len(y)), X[:, columns]])
    b = np.linalg.lstsq(design[rows], y[rows])[0]
    return b[1:], design @ b - y


def compute_reference_press(X, y, columns, splits):
    return sum(
        (fit_least_squares(X, y, columns, train)[1][test] ** 2).sum() for train, test in splits
    )


@pytest.mark.parametrize("shape", [(14, 40), (60, 9)])
def test_kernels_match_reference_projections_and_least_squares(shape):
    X, y = make_correlated_data(*shape)
    chains = build_projection_chains(X, np.arange(shape[1]), 7, n_jobs=2)
    assert chains.tolist() == [build_reference_chain(X, start, 7) for start in range(shape[1])]
    split = reference.make_venetian_splits(len(y), 3)[0]
    expected = [
        [compute_reference_press(X, y, c[: i + 1], [split]) for i in range(7)] for c in chains
    ]
    np.testing.assert_allclose(
        compute_prefix_press(X, y, *split, chains, n_jobs=2), expected, rtol=1e-8
    )


def test_leave_one_out_by_leverage_equals_refitting():
    X, y = make_correlated_data(12, 7)
    X[:, 6] = np.arange(12) == 3
    chains, splits = np.array([[0, 4, 2, 5], [1, 1, 5, 6]]), reference.make_venetian_splits(12, 12)
    expected = sum(compute_prefix_press(X, y, train, test, chains) for train, test in splits)
    np.testing.assert_allclose(compute_leave_one_out_press(X, y, chains), expected, rtol=1e-9)


def test_chains_stop_at_rank_and_skip_duplicate_and_constant_columns():
    X, y = make_correlated_data(15, 6)
    X = np.column_stack([X, X, np.full(15, 0.1)])
    chains = build_projection_chains(X, np.arange(13), 9)
    assert (np.sort(chains[:12, :6] % 6) == np.arange(6)).all()
    assert (chains[:, 6:] == -1).all()
    assert (chains[12] == -1).all()
    for regression in ("mlr", "pls"):
        support = select.SPA(regression=regression).fit(X, y).support_
        assert not (support[:6] & support[6:12]).any()


def test_a_column_constant_in_training_is_ignored():
    X, y = make_correlated_data(15, 6)
    X[:10, 2] = 0.1
    press = compute_prefix_press(X, y, np.arange(10), np.arange(10, 15), np.array([[1, 2, 4, -1]]))[
        0
    ]
    split = [(np.arange(10), np.arange(10, 15))]
    expected = [compute_reference_press(X, y, columns, split) for columns in ([1], [1], [1, 4])]
    assert press == pytest.approx([*expected, np.inf])


@pytest.mark.parametrize(
    "splits", [reference.make_venetian_splits(16, 16), reference.make_venetian_splits(16, 3)[:1]]
)
def test_spa_matches_reference_with_and_without_elimination(splits):
    X, y = make_correlated_data(16, 9, seed=4)
    rows = splits[0][0] if len(splits) == 1 else np.arange(16)

    def compute_press(columns):
        return compute_reference_press(X, y, columns, splits)

    chains = [build_reference_chain(X[rows], start, 8) for start in range(9)]
    best_prefix = np.array(min((c[: i + 1] for c in chains for i in range(8)), key=compute_press))
    settings = {"cv": splits, "max_variables": 8}
    assert get_selected_columns(select.SPA(eliminate=False, **settings).fit(X, y)) == sorted(
        best_prefix
    )
    relevance = np.abs(fit_least_squares(X, y, best_prefix, rows)[0]) * X[rows][:, best_prefix].std(
        axis=0
    )
    prefixes = [best_prefix[np.argsort(-relevance)][: i + 1] for i in range(len(best_prefix))]
    degrees_of_freedom = sum(len(test) for _, test in splits)
    limit = stats.f.ppf(0.75, degrees_of_freedom, degrees_of_freedom) * min(
        map(compute_press, prefixes)
    )
    expected = next(prefix for prefix in prefixes if compute_press(prefix) < limit)
    selector = select.SPA(**settings).fit(X, y)
    assert get_selected_columns(selector) == sorted(expected)
    assert selector.rmsecv_ == pytest.approx(np.sqrt(compute_press(expected) / degrees_of_freedom))


def test_spa_with_pls_matches_reference():
    X, y = make_correlated_data(21, 16)
    scorer = make_reference_scorer(X, y)
    prefixes = [
        build_reference_chain(X, start, size) for start in range(16) for size in range(10, 14)
    ]
    selector = select.SPA(regression="pls", **scorer.settings).fit(X, y)
    assert get_selected_columns(selector) == sorted(min(prefixes, key=scorer.compute_error))
