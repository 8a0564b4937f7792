import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import svm

from calibrant.data import CalibrantWarning
from calibrant.regress import SVR, kernels, svr
from tests.regress.helpers import compute_rmse, make_nonlinear_data


def test_matches_r_on_tecator(shared):
    table = pd.read_csv(shared / "data" / "tecator.csv")
    train, test = table[table["set"] == "cal"], table[table["set"] == "test"]
    expected = json.loads((shared / "reference" / "r_values.json").read_text())["svr"]["predicted"]
    model = SVR(C=100, gamma=0.01, epsilon=0.1, scale=True, tol=1e-6)
    model.fit(train.loc[:, "850":], train["fat"])
    assert_allclose(model.predict(test.loc[:, "850":]), expected, atol=0.01)


def test_matches_libsvm_rbf_kernel():
    (X, y), (X_new, _) = make_nonlinear_data(), make_nonlinear_data(seed=1)
    settings = {"C": 10, "gamma": 0.1, "epsilon": 0.05, "tol": 1e-8}
    reference_model = svm.SVR(**settings).fit(X, (y - y.mean()) / y.std(ddof=1))
    expected = y.mean() + y.std(ddof=1) * reference_model.predict(X_new)
    assert_allclose(SVR(**settings).fit(X, y).predict(X_new), expected, atol=1e-5)


@pytest.mark.slow
def test_epsilon_is_relative_to_reference_scale():
    X = np.arange(1, 7)[:, None] / 100
    predicted = SVR().fit(X, X[:, 0]).predict(X)
    assert (np.diff(predicted) > 0).all()
    assert_allclose(SVR().fit(X, 100 * X[:, 0]).predict(X), 100 * predicted, rtol=1e-3)


@pytest.mark.slow
def test_tuning_fits_nonlinear_relation_and_best_params_reproduce_it():
    (X, y), (X_new, y_new) = make_nonlinear_data(60), make_nonlinear_data(seed=1)
    model = SVR().fit(X, y)
    assert compute_rmse(model, X_new, y_new) < 0.05
    assert_allclose(SVR(**model.best_params_).fit(X, y).predict(X_new), model.predict(X_new))


def test_epsilon_above_every_residual_predicts_constant():
    X, y = make_nonlinear_data()
    assert np.ptp(SVR(1.0, 1.0, 50.0).fit(X, y).predict(X)) == 0


def test_iteration_limit_gives_warning(monkeypatch):
    monkeypatch.setattr(svr, "FINAL_ITERATIONS", 1)
    with pytest.warns(CalibrantWarning) as caught:
        SVR(1e4, 0.01, 0.001).fit(*make_nonlinear_data())
    assert caught[0].message.message.code == "not_converged"


def test_low_rank_fit_matches_libsvm(monkeypatch):
    (X, y), (X_new, _) = make_nonlinear_data(300, noise=0.1), make_nonlinear_data(seed=1)
    exact = SVR(10.0, 0.05, 0.1).fit(X, y).predict(X_new)
    monkeypatch.setattr(kernels, "EXACT_ROWS", 100)
    monkeypatch.setattr(svr, "LOW_RANK_LANDMARKS", 80)
    model = SVR(10.0, 0.05, 0.1).fit(X, y)
    assert len(model.operation_.centres) == 80
    assert compute_rmse(model, X_new, exact) < 0.01
