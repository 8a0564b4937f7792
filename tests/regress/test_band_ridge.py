import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from scipy.ndimage import gaussian_filter1d
from scipy.stats import multivariate_normal
from sklearn.linear_model import Ridge

from calibrant.base import Training
from calibrant.data import Axis
from calibrant.regress import BandRidge, GaussianProcess, marginal_likelihood
from calibrant.regress.basis import PyramidBasis, estimate_relative_channel_noise
from calibrant.regress.kernels import solve_ridge, subsample_rows
from calibrant.regress.relevance import make_triangular_bands
from tests.assertions import raises_code
from tests.regress.helpers import compute_rmse, make_nonlinear_data

for_band_regressors = pytest.mark.parametrize("method", [BandRidge, GaussianProcess])


def make_single_band_data(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 200))
    return X, X[:, 60:66].sum(axis=1) + rng.normal(0, 0.1, n_rows)


@pytest.mark.parametrize("shape", [(15, 40), (40, 15)])
def test_ridge_solver_matches_scikit_learn(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(3, 1, shape), rng.normal(5, 1, shape[0])
    noise = rng.uniform(0.1, 5, shape[0])
    expected = Ridge(alpha=1.0).fit(X, y, sample_weight=1 / noise)
    coefficients, intercept = solve_ridge(X, y, noise)
    assert_allclose(np.r_[coefficients, intercept], np.r_[expected.coef_, expected.intercept_])


def test_likelihood_equals_that_of_contrasts():
    rng = np.random.default_rng(0)
    X, y, noise = rng.normal(size=(12, 5)), rng.normal(7, 1, 12), rng.uniform(0.5, 1, 12)
    basis = null_space(np.ones((1, 12)))
    expected = multivariate_normal(cov=basis.T @ (X @ X.T + np.diag(noise)) @ basis).logpdf(
        y @ basis
    )
    precision, log_determinant = marginal_likelihood.invert_covariance(X @ X.T, noise)
    constant = 11 * np.log(2 * np.pi) - np.log(12)
    assert_allclose(y @ precision @ y + log_determinant + constant, -2 * expected)


def test_each_band_set_sums_to_one():
    assert_allclose(make_triangular_bands(50, [1, 7, 500]).sum(axis=0), 3)


@for_band_regressors
def test_informative_band_gets_largest_weight(method):
    (X, y), (X_new, y_new) = make_single_band_data(50, 0), make_single_band_data(200, 1)
    model = method().fit(X, y)
    assert 58 <= model.history_["weights"]["weight"].argmax() <= 68
    assert compute_rmse(model, X_new, y_new) < 0.2 * compute_rmse(
        BandRidge([1]).fit(X, y), X_new, y_new
    )


@pytest.mark.slow
@for_band_regressors
def test_robust_fit_resists_gross_reference_error(method):
    (X, y), (X_new, y_new) = make_single_band_data(80, 0), make_single_band_data(200, 1)
    y[7] += 15
    assert compute_rmse(method().fit(X, y), X_new, y_new) < 0.2
    assert compute_rmse(method(robust=False).fit(X, y), X_new, y_new) > 0.4


@for_band_regressors
def test_duplicated_scans_do_not_change_fit(method):
    X, y = make_nonlinear_data()
    rows = np.repeat(np.arange(40), 1 + np.arange(40) % 3)
    expected = method().fit(X, y, groups=np.arange(40)).predict(X)
    assert_allclose(method().fit(X[rows], y[rows], groups=rows).predict(X), expected, atol=1e-4)


@for_band_regressors
def test_fit_is_scale_invariant(method):
    X, y = make_single_band_data(40, 0)
    small = method().fit(X * 1e-9, y * 1e-9).predict(X * 1e-9)
    assert_allclose(small * 1e9, method().fit(X, y).predict(X), atol=1e-4)


@for_band_regressors
def test_exact_relation_is_recovered_with_constant_channel(method):
    X = np.random.default_rng(0).normal(size=(20, 3))
    X[:, 2] = 0.1
    model = method().fit(X, X @ [2, 3, 0] + 5)
    assert_allclose(model.predict([[3, 2, 0.1]]), 17, rtol=1e-3)


@pytest.mark.slow
@for_band_regressors
def test_large_set_is_tuned_on_subsample_and_fitted_on_all_rows(method, monkeypatch):
    monkeypatch.setattr(marginal_likelihood, "TUNING_ROWS", 150)
    (X, y), (X_new, y_new) = make_single_band_data(400, 0), make_single_band_data(200, 1)
    subsample = subsample_rows(y, 150)
    assert compute_rmse(method().fit(X, y), X_new, y_new) < compute_rmse(
        method().fit(X[subsample], y[subsample]), X_new, y_new
    )


@pytest.mark.parametrize("settings", [{"bands": []}, {"bands": [0]}, {"bands": 8}, {"rounds": -1}])
def test_invalid_parameter_is_named_in_error(settings):
    with raises_code("parameter_out_of_range", name=next(iter(settings))):
        BandRidge(**settings).fit(*make_nonlinear_data())


def test_ridge_variances_maximise_likelihood_on_grid():
    X, y = make_single_band_data(30, 0)
    X, y = X[:, 55:70] - X[:, 55:70].mean(axis=0), y - y.mean()
    basis = null_space(np.ones((1, 30)))

    def compute_log_likelihood(multiplier, noise):
        covariance = multiplier * basis.T @ X @ X.T @ basis + noise * np.eye(29)
        return multivariate_normal(cov=covariance).logpdf(y @ basis)

    best, step = np.array(marginal_likelihood.estimate_ridge_variances(X @ X.T, y)), 10**0.25
    for change in ([step, 1], [1, step], [1.05, 1.05]):
        assert compute_log_likelihood(*best) > max(
            compute_log_likelihood(*best * change), compute_log_likelihood(*best / change)
        )


@pytest.mark.parametrize("width", [1, 2, 13, 50, 101])
@pytest.mark.parametrize(("multiscale", "max_points"), [(True, None), (True, 30), (False, 2)])
def test_feature_coefficients_convert_to_equivalent_channel_coefficients(
    width, multiscale, max_points
):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9, width))
    basis = PyramidBasis.from_spectra(X, True, multiscale, max_points)
    coefficients = rng.normal(size=(3, len(basis.scales)))
    assert_allclose(
        X @ basis.to_channel_coefficients(coefficients).T,
        basis.compute_features(X) @ coefficients.T,
    )
    assert np.count_nonzero(basis.scales == 0) <= (max_points or width)


def make_peak_data(n_rows, seed, noise):
    rng, positions = np.random.default_rng(seed), np.arange(120)
    amounts = rng.normal(size=(n_rows, 4))
    X = amounts @ np.exp(-(((positions - np.array([[30], [50], [70], [90]])) / 25) ** 2))
    return X + noise * rng.normal(size=X.shape), amounts[:, 1]


def test_channel_noise_is_estimated_and_improves_fit():
    noise = np.where(np.arange(120) < 30, 0.2, 0.01)
    X, y = make_peak_data(40, 0, noise)
    levels = estimate_relative_channel_noise(X)
    assert 8 < levels[:20].mean() / levels[45:].mean() < 25
    assert_allclose(estimate_relative_channel_noise(np.ones((5, 40))), 1)
    X_new, y_new = make_peak_data(300, 1, noise)
    baseline, weighted = (BandRidge([1], by_noise=enabled).fit(X, y) for enabled in (False, True))
    assert compute_rmse(weighted, X_new, y_new) < 0.7 * compute_rmse(baseline, X_new, y_new)


@for_band_regressors
def test_multiscale_improves_fit_of_sharp_peaks_on_varying_baseline(method):
    rng = np.random.default_rng(0)
    y, lines = rng.normal(size=330), np.diff(rng.normal(size=121))
    baselines = gaussian_filter1d(rng.normal(0, 100, (330, 120)), 3)
    X = baselines + np.outer(y, lines) + rng.normal(0, 0.1, (330, 120))
    baseline, scaled = (
        method([1], multiscale=enabled).fit(X[:30], y[:30]) for enabled in (False, True)
    )
    assert compute_rmse(scaled, X[30:], y[30:]) < 0.5 * compute_rmse(baseline, X[30:], y[30:])


def test_cached_band_weights_do_not_change_results():
    X, y = make_single_band_data(30, 0)
    shared = Training(X, y, Axis.from_width(200))
    for model in BandRidge(rounds=8), GaussianProcess(), GaussianProcess(power=0.5), BandRidge():
        expected = model.fit(X, y).predict(X)
        assert_allclose(model.learn(shared).operation_.apply(X), expected)
    assert len(shared.cache) == 3


def test_replicate_weight_scales_differences_between_scans():
    rng = np.random.default_rng(0)
    samples = np.repeat(np.arange(12), 3)
    X, y = make_single_band_data(12, 0)
    X, y = X[samples, 60:68] + rng.normal(0, 0.3, (36, 8)), y[samples]
    means = X.reshape(12, 3, -1).mean(axis=1)[samples]
    weighted = BandRidge(replicate_weight=9).fit(X, y, groups=samples)
    expected = BandRidge().fit(means + 3 * (X - means), y, groups=samples)
    assert_allclose(weighted.predict(X), expected.predict(X), rtol=1e-6)


@for_band_regressors
def test_replicate_weight_has_no_effect_without_replicates(method):
    X, y = make_single_band_data(30, 0)
    assert_allclose(method(replicate_weight=9).fit(X, y).predict(X), method().fit(X, y).predict(X))
