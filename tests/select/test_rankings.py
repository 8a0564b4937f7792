"""Selectors that rank variables, compared with direct formulas and published values."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.cross_decomposition import PLSRegression

from calibrant import select
from calibrant.select.sampling import draw_balanced_subsets
from tests.engine import reference
from tests.select.helpers import (
    get_selected_columns,
    get_spectral_columns,
    make_correlated_data,
    make_reference_scorer,
)

X, y = make_correlated_data(24)
N, P = X.shape
SCORER = make_reference_scorer(X, y)
pytestmark = pytest.mark.filterwarnings("ignore::calibrant.data.CalibrantWarning")


def get_weights(selector):
    return selector.history_["weights"]["weight"]


def compute_reliability(B):
    return np.mean(B, axis=0) / np.std(B, axis=0, ddof=1)


@pytest.mark.parametrize("quantile", [1.0, 0.8])
def test_uve_matches_reference(quantile):
    augmented = np.hstack([X, 1e-10 * np.random.default_rng(0).random(X.shape)])
    B = [
        reference.fit_pls_path(np.delete(augmented, i, 0), np.delete(y, i), 3)[-1] for i in range(N)
    ]
    real, noise = np.split(compute_reliability(B), 2)
    cutoff = np.quantile(np.abs(noise), quantile)
    selector = select.UVE(n_components=3, quantile=quantile).fit(X, y)
    assert get_weights(selector) == pytest.approx(real)
    assert selector.cutoff_ == pytest.approx(cutoff)
    np.testing.assert_array_equal(selector.support_, np.abs(real) > cutoff)


def test_uve_leaves_out_whole_groups():
    once = select.UVE(n_components=3).fit(X, y)
    twice = select.UVE(n_components=3).fit(X.repeat(2, 0), y.repeat(2), np.arange(N).repeat(2))
    assert get_weights(twice) == pytest.approx(get_weights(once))


def test_monte_carlo_uve_ranks_by_magnitude():
    rows = draw_balanced_subsets(np.random.default_rng(0), N, np.full(30, 18)).T
    count = SCORER.select_components(range(P))
    expected = compute_reliability(
        [SCORER.fit_coefficients(range(P), count, row_mask) for row_mask in rows]
    )
    order = np.argsort(-np.abs(expected))
    selector = select.MCUVE(n_resamples=30, **SCORER.settings).fit(X, y)
    assert get_weights(selector) == pytest.approx(expected)
    assert get_selected_columns(selector) == sorted(
        min((order[: i + 1] for i in range(P)), key=SCORER.compute_error)
    )
    assert expected[get_selected_columns(selector)].min() < 0
    assert get_selected_columns(selector.set_params(n_variables=7).fit(X, y)) == sorted(order[:7])


def test_correlation_ranking_matches_reference():
    correlation = np.array([stats.pearsonr(column, y).statistic for column in X.T])
    order, count = np.argsort(-np.abs(correlation)), SCORER.select_components(range(P))
    errors = [SCORER.compute_curve(order[:size])[count - 1] for size in range(P, count - 1, -1)]
    selector = select.CorrelationRanking(**SCORER.settings).fit(X, y)
    assert get_weights(selector) == pytest.approx(correlation)
    assert selector.history_["iterations"]["rmsecv"] == pytest.approx(errors)
    assert get_selected_columns(selector) == sorted(order[: P - np.argmin(errors)])


@pytest.mark.parametrize("n_components", [1, 3])
def test_vip_of_rank_one_data(n_components):
    rows = np.outer([1, 2, 3, 4, 5], [1, 2, 3])
    selector = select.VIP(n_components=n_components).fit(rows, [2, 4, 7, 8, 10])
    assert selector.scores_ == pytest.approx([0.463, 0.926, 1.389], abs=5e-4)
    assert (selector.scores_**2).sum() == pytest.approx(3)
    assert get_selected_columns(selector) == [2]


@pytest.mark.parametrize("scale", [False, True])
def test_importances_equal_those_from_scikit_learns_model(scale):
    Z = (X - X.mean(axis=0)) / (X.std(axis=0, ddof=1) if scale else 1)
    model = PLSRegression(3, scale=False).fit(Z, y)
    explained = model.y_loadings_[0] ** 2 * (model.x_scores_**2).sum(axis=0)
    b = model.coef_[0]
    t = Z @ b / np.linalg.norm(b)
    projected, predicted = np.outer(t, Z.T @ t / (t @ t)), np.outer(Z @ b, b) / (b @ b)

    def compute_ratio(part):
        return (part**2).sum(axis=0) / ((Z - part) ** 2).sum(axis=0)

    expected = {
        select.VIP: (np.sqrt(P * model.x_weights_**2 @ explained / explained.sum()), 1),
        select.SelectivityRatio: (compute_ratio(projected), stats.f.ppf(0.95, N - 2, N - 3)),
        select.SMC: ((N - 2) * compute_ratio(predicted), stats.f.ppf(0.95, 1, N - 2)),
    }
    for method, (scores, threshold) in expected.items():
        selector = method(n_components=3, scale=scale).fit(X, y)
        assert selector.scores_ == pytest.approx(scores)
        assert selector.threshold_ == pytest.approx(threshold)


@pytest.mark.parametrize(("n", "threshold"), [(10, 3.73), (12, 3.14), (25, 2.04)])
def test_selectivity_ratio_thresholds_are_the_published_ones(n, threshold):
    selector = select.SelectivityRatio().fit(*make_correlated_data(n))
    assert selector.threshold_ == pytest.approx(threshold, abs=0.005)


def test_martens_equals_r_on_tecator(shared):
    table = pd.read_csv(shared / "data" / "tecator.csv")[:172]
    expected = json.loads((shared / "reference" / "r_values.json").read_text())["martens"]
    selector = select.Martens(n_components=5, cv=reference.make_venetian_splits(172, 5))
    selector.fit(get_spectral_columns(table), table["fat"])
    np.testing.assert_allclose(selector.standard_errors_, expected["sd"], rtol=1e-8)
    np.testing.assert_allclose(selector.p_values_, expected["p"], rtol=1e-8)
    np.testing.assert_array_equal(selector.support_, np.less(expected["p"], 0.05))


def test_iterated_martens_matches_reference():
    X, y = make_correlated_data(36, 40, seed=3)
    scorer, path = make_reference_scorer(X, y, 2), [list(range(40))]
    while True:
        b = scorer.fit_coefficients(path[-1])
        squared_deviations = [
            (scorer.fit_coefficients(path[-1], rows=train) - b) ** 2 for train, _ in scorer.splits
        ]
        margin = stats.t.ppf(0.9, 2) * np.sqrt(2 / 3 * np.sum(squared_deviations, axis=0))
        significant = np.flatnonzero(np.abs(b) > margin).tolist()
        if significant == path[-1] or len(significant) < 2:
            break
        path.append(significant)
    rmsec = [np.std(y - X @ scorer.fit_coefficients(columns)) for columns in path]
    gaps = np.abs([scorer.compute_curve(columns)[-1] for columns in path] - np.array(rmsec))
    selector = select.Martens(n_components=2, confidence=0.8, iterate=True, cv=scorer.splits)
    assert selector.fit(X, y).history_["iterations"]["rmsec"] == pytest.approx(rmsec)
    assert len(path) > 2
    assert get_selected_columns(selector) == path[1 + gaps[1:].argmin()]


def test_martens_uses_default_folds_unless_splits_partition_rows():
    expected = select.Martens(n_components=2).fit(X, y).standard_errors_
    for splits in (SCORER.splits[:1], SCORER.splits * 2):
        selector = select.Martens(n_components=2, cv=splits).fit(X, y)
        assert selector.standard_errors_ == pytest.approx(expected)
