import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.gaussian_process.kernels import Matern

from calibrant.ops.codec import decode, encode
from calibrant.ops.kernel import KernelSum
from calibrant.ops.power import Power
from calibrant.regress import BandRidge, GaussianProcess, kernels
from calibrant.regress.covariance import Covariance
from tests.regress.helpers import compute_rmse, make_nonlinear_data, predict_with_bordered_system


@pytest.mark.parametrize("block_rows", [25, 10])
def test_gradient_matches_finite_differences(monkeypatch, block_rows):
    monkeypatch.setattr("calibrant.regress.covariance.BLOCK_ROWS", block_rows)
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(25, 4))
    scores -= scores.mean(axis=0)
    y = np.sin(scores[:, 0]) + rng.normal(0, 0.1, 25)
    covariance = Covariance(scores @ scores.T, scores, np.arange(4.0, 0, -1), y, 0.1, 0.5, 0.7)
    factors = rng.uniform(1, 3, 25)
    point = rng.normal(0, 0.5, 9)
    expected = approx_fprime(
        point, lambda shifted: covariance.evaluate(shifted, factors).cost, 1e-6
    )
    assert_allclose(covariance.evaluate(point, factors).gradient, expected, rtol=1e-4, atol=1e-4)


def test_solver_and_kernel_match_reference_implementation():
    rng = np.random.default_rng(0)
    X, X_new, y = rng.normal(size=(30, 3)), rng.normal(size=(5, 3)), rng.normal(size=30)
    scales = np.array([0.5, 1.0, 2.0])
    matern = Matern(1 / scales, nu=2.5)
    expected = predict_with_bordered_system(
        matern(X) + X @ X.T, y, 10.0, matern(X_new, X) + X_new @ X.T
    )
    rows, dual, slopes, intercept = kernels.solve_kernel_ridge(
        X * scales, y, np.full(30, 0.1), "matern", X
    )
    assert_allclose(
        KernelSum("matern", X[rows], scales, dual, intercept).apply(X_new) + X_new @ slopes,
        expected,
    )


def test_fits_nonlinear_relation_better_than_band_ridge():
    (X, y), (X_new, y_new) = make_nonlinear_data(60), make_nonlinear_data(seed=1)
    assert compute_rmse(GaussianProcess().fit(X, y), X_new, y_new) < 0.03
    assert compute_rmse(BandRidge().fit(X, y), X_new, y_new) > 0.2


def test_linear_relation_extrapolates():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (60, 4))
    model = GaussianProcess().fit(X, X.sum(axis=1) + rng.normal(0, 0.01, 60))
    assert_allclose(model.predict(np.full((1, 4), 5.0)), 20, rtol=0.02)


def test_power_transform_is_odd_inverted_and_serialisable():
    assert_allclose(Power(0.5).apply(np.array([-4.0, 0.0, 9.0])), [-2, 0, 3])
    X = np.random.default_rng(0).uniform(1, 3, (40, 3))
    model = GaussianProcess(power=0.5).fit(X, X.sum(axis=1) ** 2)
    assert_allclose(model.predict([[4.0, 4.0, 4.0]]), 144, rtol=1e-3)
    assert_allclose(decode(*encode(model.operation_)).apply(X), model.predict(X), rtol=1e-12)


@pytest.mark.slow
def test_low_rank_fit_matches_exact_fit(monkeypatch):
    (X, y), (X_new, _) = make_nonlinear_data(150), make_nonlinear_data(seed=1)
    exact = GaussianProcess().fit(X, y).predict(X_new)
    monkeypatch.setattr(kernels, "EXACT_ROWS", 100)
    monkeypatch.setattr(kernels, "LANDMARKS", 80)
    assert compute_rmse(GaussianProcess().fit(X, y), X_new, exact) < 0.01


@pytest.mark.slow
def test_blockwise_tuning_has_similar_error(monkeypatch):
    (X, y), (X_new, y_new) = make_nonlinear_data(150), make_nonlinear_data(seed=1)
    unblocked_rmse = compute_rmse(GaussianProcess().fit(X, y), X_new, y_new)
    monkeypatch.setattr("calibrant.regress.covariance.BLOCK_ROWS", 75)
    assert compute_rmse(GaussianProcess().fit(X, y), X_new, y_new) < 1.3 * unblocked_rmse
