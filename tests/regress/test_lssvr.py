import numpy as np
import pytest
from numpy.testing import assert_allclose

from calibrant.data import CalibrantError
from calibrant.regress import LSSVR, kernels, lssvr
from calibrant.regress.closed_form import ClosedFormCV
from calibrant.regress.swarm import minimize_by_swarm
from tests.regress.helpers import (
    compute_rbf_kernel,
    compute_rmse,
    make_nonlinear_data,
    predict_with_bordered_system,
)

ROWS = np.arange(23)
SPLITS = {
    "leave one out": [(np.delete(ROWS, i), ROWS[[i]]) for i in ROWS],
    "uneven folds": [(ROWS[k != ROWS % 5], ROWS[k == ROWS % 5]) for k in range(5)],
    "rows on neither side": [(ROWS[:12], ROWS[15:20]), (ROWS[6:], ROWS[:3])],
}


@pytest.mark.parametrize("splits", SPLITS.values(), ids=SPLITS)
def test_closed_form_residuals_equal_refitting(splits):
    X, y = make_nonlinear_data(23)
    gram, regularisations = compute_rbf_kernel(X, X, 2.0), np.array([0.1, 100.0, 1e6])
    folds = ClosedFormCV.from_splits(splits, len(y))
    for regularisation, actual in zip(
        regularisations, folds.compute_residuals(gram, y, 1 / regularisations), strict=True
    ):
        expected = np.full(len(y), np.nan)
        for train, test in splits:
            train_gram, test_gram = gram[np.ix_(train, train)], gram[np.ix_(test, train)]
            expected[test] = (
                predict_with_bordered_system(train_gram, y[train], regularisation, test_gram)
                - y[test]
            )
        assert len(actual) == np.isfinite(expected).sum()
        assert_allclose(actual, expected[folds.rows], atol=1e-7)


def test_predictions_solve_the_bordered_system():
    (X, y), (X_new, _) = make_nonlinear_data(), make_nonlinear_data(seed=1)
    expected = predict_with_bordered_system(
        compute_rbf_kernel(X, X, 3.0), y, 500.0, compute_rbf_kernel(X_new, X, 3.0)
    )
    assert_allclose(LSSVR(500.0, 3.0).fit(X, y).predict(X_new), expected, rtol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("search", ["grid", "swarm"])
def test_tuning_fits_nonlinear_relation_and_best_params_reproduce_it(search):
    (X, y), (X_new, y_new) = make_nonlinear_data(60), make_nonlinear_data(seed=1)
    model = LSSVR(search=search).fit(X, y)
    assert compute_rmse(model, X_new, y_new) < 0.03
    assert_allclose(LSSVR(**model.best_params_).fit(X, y).predict(X_new), model.predict(X_new))


def test_fit_is_scale_invariant():
    X, y = make_nonlinear_data()
    small = LSSVR().fit(X * 1e-9, y * 1e-9).predict(X * 1e-9)
    assert_allclose(small * 1e9, LSSVR().fit(X, y).predict(X), rtol=1e-6)


def test_replicates_are_held_out_together():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(20, 50)), 3, axis=0) + rng.normal(0, 0.01, (60, 50))
    y = np.repeat(rng.normal(size=20), 3)
    assert LSSVR().fit(X, y).rmsecv_ > 0.7 * y.std()


@pytest.mark.slow
def test_low_rank_fit_matches_exact_fit(monkeypatch):
    (X, y), (X_new, y_new) = make_nonlinear_data(300), make_nonlinear_data(seed=1)
    exact = LSSVR(1e4, 2.0).fit(X, y).predict(X_new)
    monkeypatch.setattr(kernels, "EXACT_ROWS", 100)
    monkeypatch.setattr(kernels, "LANDMARKS", 80)
    model = LSSVR(1e4, 2.0).fit(X, y)
    assert len(model.operation_.centres) == 80
    assert_allclose(model.predict(X_new), exact, atol=0.01)
    monkeypatch.setattr(lssvr, "TUNING_ROWS", 60)
    assert compute_rmse(LSSVR(cv=4).fit(X, y), X_new, y_new) < 0.03


def test_nan_row_does_not_affect_other_rows():
    X, y = make_nonlinear_data()
    operation = LSSVR(100.0, 1.0).fit(X, y).operation_
    with_nan = X.copy()
    with_nan[3, 5] = np.nan
    expected = np.where(np.arange(len(y)) == 3, np.nan, operation.apply(X))
    assert_allclose(operation.apply(with_nan), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"width": 0}, "above 0"),
        ({"regularisation": []}, "above 0"),
        ({"search": "gird"}, "grid"),
    ],
)
def test_invalid_parameter_error_states_valid_values(settings, message):
    with pytest.raises(CalibrantError, match=message):
        LSSVR(**settings).fit(*make_nonlinear_data())


def test_swarm_finds_minimum_inside_and_on_bounds():
    def compute_cost(position):
        return ((position - [3.0, 12.0]) ** 2).sum()

    actual = minimize_by_swarm(compute_cost, np.array([10.0, 10.0]), np.random.default_rng(0))
    assert_allclose(actual, [3.0, 10.0], atol=0.01)
