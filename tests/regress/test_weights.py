import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge

from calibrant.data.synthetic import simulate_mixtures
from calibrant.regress import PCR, PLS, BandRidge, GaussianProcess
from calibrant.select import VIP
from tests.assertions import raises_code

DATA = simulate_mixtures(50, 30, scatter=0.02)
X, Y = DATA.X, DATA.reference("analyte")
COUNTS = np.random.default_rng(0).integers(0, 5, len(Y))
COPIES = np.repeat(np.arange(len(Y)), COUNTS)


@pytest.mark.parametrize("scale", [False, True])
def test_scores_loadings_and_weights_match_scikit_learn(scale):
    model, reference_model = PLS(4, scale=scale).fit(X[:40], Y[:40]), PLSRegression(4, scale=scale)
    reference_model.fit(X[:40], Y[:40])
    signs = np.sign((model.x_weights_ * reference_model.x_weights_).sum(axis=0))
    for name in ("x_scores_", "x_loadings_", "x_weights_"):
        assert_allclose(getattr(model, name) * signs, getattr(reference_model, name), atol=1e-8)
    # scikit-learn scales the reference too.
    y_std = Y[:40].std(ddof=1) if scale else 1
    assert_allclose(model.y_loadings_ * signs / y_std, reference_model.y_loadings_, atol=1e-8)
    assert_allclose(model.transform(X[40:]) * signs, reference_model.transform(X[40:]), atol=1e-8)


def test_vip_follows_its_definition():
    reference_model = PLSRegression(3, scale=False).fit(X, Y)
    explained = (reference_model.x_scores_**2).sum(axis=0) * reference_model.y_loadings_[0] ** 2
    expected = np.sqrt(X.shape[1] * reference_model.x_weights_**2 @ explained / explained.sum())
    assert_allclose(PLS(3).fit(X, Y).vip_, expected)
    assert_allclose(VIP(n_components=3).fit(X, Y).scores_, expected)


@pytest.mark.parametrize("method", [PLS, PCR])
@pytest.mark.parametrize("settings", [{"n_components": 4}, {"max_components": 8, "scale": True}])
def test_integer_weights_equal_repeated_rows(method, settings):
    weighted = method(**settings).fit(X, Y, np.arange(len(Y)), sample_weight=COUNTS)
    copied = method(**settings).fit(X[COPIES], Y[COPIES], COPIES)
    assert_allclose(weighted.predict(X), copied.predict(X), atol=1e-8)
    assert_allclose(np.abs(weighted.x_loadings_), np.abs(copied.x_loadings_), atol=1e-7)
    assert getattr(weighted, "rmsecv_", 0) == pytest.approx(getattr(copied, "rmsecv_", 0))


def test_weighted_band_ridge_equals_ridge_on_repeated_rows():
    model = BandRidge([1], rounds=0, robust=False).fit(X, Y, sample_weight=COUNTS)
    # At the optimum, X'(residuals) is the penalty times the coefficients.
    gradient = X[COPIES].T @ (Y - model.predict(X))[COPIES]
    penalty = np.median(gradient / model.operation_.coefficients)
    assert_allclose(model.predict(X), Ridge(penalty).fit(X[COPIES], Y[COPIES]).predict(X), 1e-6)


@pytest.mark.parametrize("method", [PLS, BandRidge, GaussianProcess])
def test_weights_are_relative_and_tiny_weight_removes_influence(method):
    unweighted = method().fit(X, Y).predict(X)
    assert_allclose(method().fit(X, Y, sample_weight=np.full(50, 7)).predict(X), unweighted, 1e-6)
    is_corrupted = np.arange(50) % 3 == 0
    corrupted_y = Y + 2 * Y.std() * is_corrupted

    def compute_error(weights):
        return np.abs(method().fit(X, corrupted_y, sample_weight=weights).predict(X) - Y).mean()

    assert compute_error(np.where(is_corrupted, 1e-5, 1)) < 0.2 * compute_error(None)


@pytest.mark.parametrize(
    ("weights", "code"),
    [
        (-COUNTS, "invalid_sample_weight"),
        (COUNTS[1:], "invalid_sample_weight"),
        (COUNTS * np.nan, "invalid_sample_weight"),
        (0 * COUNTS, "all_weights_zero"),
    ],
)
def test_invalid_weights_raise(weights, code):
    with raises_code(code):
        PLS().fit(X, Y, sample_weight=weights)
