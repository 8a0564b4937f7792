import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import calibrant
from calibrant import CalibrantError
from calibrant.data import CalibrantWarning
from calibrant.regress import MLR, PCR, PLS
from calibrant.regress.components import ErrorCurve, select_component_count
from calibrant.split import LeaveOneOut, MonteCarloFolds
from tests.assertions import get_codes, raises_code
from tests.engine import reference

R_VALUES = json.loads(Path(__file__).with_name("r_latent.json").read_text())
BASE_X = np.array([[1, 0], [0, 1], [1, 1], [2, 1], [1, 3]], dtype=float)
BASE_Y = BASE_X @ [2, 3] + 5
for_pls_and_pcr = pytest.mark.parametrize("method", [PLS, PCR])


@pytest.fixture(scope="module")
def tecator_split():
    data = calibrant.demo_data()
    X, y = data.X, data.reference("fat")
    return X[:172], y[:172], X[172:], y[172:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "method", "scale"),
    [("pls", PLS, False), ("pcr", PCR, False), ("pls_autoscaled", PLS, True)],
)
def test_matches_r(tecator_split, name, method, scale):
    X, y, X_test, y_test = tecator_split
    models = [method(count, scale=scale).fit(X, y) for count in range(1, 16)]
    actual = {
        "rmsec": [np.sqrt(np.mean((model.predict(X) - y) ** 2)) for model in models],
        "rmsep": [np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2)) for model in models],
    }
    for key, cv in (
        ("rmsecv_blinds5", reference.make_venetian_splits(172, 5)),
        ("rmsecv_loo", reference.make_venetian_splits(172, 172)),
    ):
        model = method(max_components=15, scale=scale, cv=cv).fit(X, y)
        actual[key] = model.history_["components"]["rmsecv"]
        assert model.n_components_ == np.argmin(R_VALUES[name][key]) + 1
    for key, values in actual.items():
        assert_allclose(values[:10], R_VALUES[name][key][:10], rtol=1e-8)
        assert_allclose(values, R_VALUES[name][key], rtol=1e-6)
    if not scale:
        assert_allclose(models[9].coef_, R_VALUES[name]["coefficients_10"], rtol=1e-8)
        assert_allclose(models[9].intercept_, R_VALUES[name]["intercept_10"], rtol=1e-8)


@for_pls_and_pcr
@pytest.mark.parametrize("count", [2, 3])
def test_component_count_is_capped_at_rank_with_warning(method, count):
    X = np.outer(np.arange(1, 6), [1, 2, 3])
    with pytest.warns(CalibrantWarning) as caught:
        model = method(count).fit(X, [2, 4, 7, 8, 10])
    message = caught[0].message.message
    assert message.code == "components_reduced"
    assert (message.values["count"], message.values["max_count"]) == (1, count)
    assert model.predict([[6, 12, 18]]) == pytest.approx([12.2])


@pytest.mark.parametrize("model", [PLS(2), PLS(2, scale=True), PCR(2), PCR(2, scale=True), MLR()])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e-9, 1), (1, 1e-9)])
def test_equation_is_in_original_units_and_ignores_constant_channel(model, x_unit, y_unit):
    X = np.c_[np.tile(BASE_X, (3, 1)), np.full(15, 0.1)]
    model.fit(X * x_unit, np.tile(BASE_Y, 3) * y_unit)
    assert_allclose(model.coef_[:2] * x_unit / y_unit, [2, 3])
    assert model.coef_[2] == 0
    assert model.intercept_ / y_unit == pytest.approx(5)
    assert model.predict(np.array([[3, 2, 0.1]]) * x_unit) / y_unit == pytest.approx([17])


@for_pls_and_pcr
def test_degenerate_data_raises(method):
    for X, y, code in [
        (BASE_X, np.ones(5), "constant_target"),
        (np.ones((5, 2)), BASE_Y, "identical_spectra"),
        (np.where(BASE_X == 3, np.inf, BASE_X), BASE_Y, "invalid_input"),
    ]:
        with raises_code(code):
            method().fit(X, y)


@for_pls_and_pcr
def test_folds_and_components_adapt_to_few_samples(method):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(8, 30)), rng.normal(size=8)
    assert method().fit(X, y).n_components_ <= 5
    with raises_code("fold_count_out_of_range", fold_count=10, sample_count=8):
        method(cv=10).fit(X, y)
    curve = method(cv=LeaveOneOut()).fit(X[:6], y[:6]).history_["components"]
    assert curve["n_components"].max() == 4


def test_pcr_is_exact_and_repeatable():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 700)), rng.normal(size=60)
    assert_array_equal(PCR(10).fit(X, y).coef_, PCR(10).fit(X, y).coef_)
    assert_allclose(PCR(10).fit(X, y).coef_, reference.fit_pcr_path(X, y, 10)[-1], atol=1e-13)


def emit_warning(text):
    warnings.warn(text, CalibrantWarning, stacklevel=1)


def make_error_curve(rmse):
    return ErrorCurve(np.tile(rmse, (4, 1)), np.arange(4), np.arange(4))


def test_first_minimum_rule_falls_back_to_plateau_then_largest_count():
    assert (
        select_component_count(
            "first_minimum", make_error_curve([5, 4.99, 3, 3.1, 1]), emit_warning
        )
        == 3
    )
    assert (
        select_component_count("first_minimum", make_error_curve([5, 3, 2.97, 2]), emit_warning)
        == 2
    )
    messages = []
    assert (
        select_component_count("first_minimum", make_error_curve([5.0, 3, 1]), messages.append) == 3
    )
    assert get_codes(messages) == ["rmsecv_still_falling"]
    with pytest.raises(CalibrantError, match="one_sigma"):
        PLS(rule="one sigma").fit(np.eye(5), np.arange(5))


@pytest.mark.slow
def test_one_sigma_and_f_test_match_their_definitions(tecator_split):
    X, y = tecator_split[:2]
    rows = np.arange(172)
    splits = list(MonteCarloFolds(20, 0.2).split(X, y, rows))
    squares = reference.compute_cv_errors(X, y, splits, 20) ** 2
    mse, best = squares.mean(axis=0), squares.mean(axis=0).argmin()
    error = squares[:, best].reshape(20, -1).mean(axis=1).std(ddof=1) / np.sqrt(20)
    limits = {"one_sigma": mse[best] + error, "f_test": mse[best] * stats.f.ppf(0.75, 172, 172)}
    for rule, limit in limits.items():
        expected = np.flatnonzero(mse <= limit)[0] + 1
        assert PLS(rule=rule, cv=splits).fit(X, y, rows).n_components_ == expected <= best + 1


def test_randomisation_rule_ignores_insignificant_gain_and_counts_samples():
    rng = np.random.default_rng(0)
    residuals = rng.normal(size=(30, 3)) * [4, 1, 1]
    residuals[:, 2] *= 0.85 * np.sqrt((residuals[:, 1] ** 2).sum() / (residuals[:, 2] ** 2).sum())
    samples = np.repeat(np.arange(30), 40)
    assert (
        select_component_count(
            "randomisation", ErrorCurve(residuals[samples], samples, samples), emit_warning
        )
        == 2
    )
    scans = np.arange(len(samples))
    assert (
        select_component_count(
            "randomisation", ErrorCurve(residuals[samples], scans, scans), emit_warning
        )
        == 3
    )


def test_row_without_group_label_forms_its_own_group():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(12, 5)), rng.normal(size=12)
    unlabelled = PLS().fit(X, y, groups=[None, "a", "a", None, *"bbccddee"]).history_["components"]
    labelled = PLS().fit(X, y, groups=["x", "a", "a", "y", *"bbccddee"]).history_["components"]
    assert np.array_equal(unlabelled["rmsecv"], labelled["rmsecv"])
