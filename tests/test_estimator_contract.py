"""The contract that every pretreatment, selector and regressor must satisfy."""

import json

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone, is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from calibrant import preprocess, regress, select
from calibrant.base import Estimator
from calibrant.data.synthetic import simulate_mixtures
from calibrant.ops.codec import decode, encode
from calibrant.preprocess import SNV, Absorbance, Crop, SavitzkyGolay
from calibrant.regress import PLS
from calibrant.split import SortedFolds
from tests.assertions import raises_code

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.data.CalibrantWarning")

FAST_PARAMETERS = {
    "BOSS": {"n_submodels": 40},
    "CARS": {"n_runs": 8},
    "GeneticAlgorithm": {"population": 8, "n_generations": 3},
    "IRIV": {"n_submodels": 20},
    "MCUVE": {"n_resamples": 20},
    "RandomFrog": {"n_steps": 20},
    "SVR": {"C": 10, "epsilon": 0.1},
    "VCPA": {"n_iterations": 3, "n_submodels": 40, "n_survivors": 4},
    "VISSA": {"n_submodels": 40, "max_iterations": 3, "max_rounds": 2},
    "VMDEnsemble": {"max_modes": 2, "max_sweeps": 10},
}
METHODS = {
    name: getattr(package, name)
    for package in (preprocess, select, regress)
    for name in package.__all__
}
DATA = simulate_mixtures(30, 24, scatter=0.02)
# Values that single precision holds exactly, so that every layout has the same numbers.
X, Y = (DATA.X + 1).astype(np.float32).astype(np.float64), DATA.reference("analyte")


class AbsorbanceOfAnySign(Absorbance):
    """scikit-learn's checks feed zeros even to methods that ask for positive values."""

    def _validate_input(self, X, **checks):
        return np.abs(super()._validate_input(X, **checks)) + 1


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param](**FAST_PARAMETERS.get(request.param, {}))


def predict_or_transform(fitted, X):
    return fitted.predict(X) if is_regressor(fitted) else fitted.transform(X)


@pytest.mark.slow
def test_scikit_learn_checks(method):
    estimator = AbsorbanceOfAnySign() if isinstance(method, Absorbance) else method
    # In a likelihood, duplicated rows would imply zero reference error. See test_weights.
    bayesian = isinstance(method, regress.BandRidge | regress.GaussianProcess)
    expected_failures = (
        {"check_sample_weight_equivalence_on_dense_data": "copies"} if bayesian else None
    )
    results = check_estimator(
        estimator, on_skip=None, on_fail=None, expected_failed_checks=expected_failures
    )
    assert {
        result["check_name"]: result["exception"]
        for result in results
        if result["status"] == "failed"
    } == {}
    assert len(results) > 30


def test_output_is_invariant_to_batch_row_order_and_serialisation(method):
    spectra = X.copy()
    expected = predict_or_transform(method.fit(spectra, Y), spectra)
    rows = np.random.default_rng(0).permutation(len(X))
    tree, arrays = encode(method.operation_)
    stored = decode(json.loads(json.dumps(tree)), arrays)
    # VMDEnsemble's large weights amplify BLAS rounding, which depends on the row index.
    rtol = 1e-8 if isinstance(method, regress.VMDEnsemble) else 1e-9
    assert_allclose(
        predict_or_transform(method, spectra[rows]), expected[rows], rtol=rtol, atol=1e-10
    )
    assert_allclose(
        predict_or_transform(method, spectra[7:8]), expected[7:8], rtol=rtol, atol=1e-10
    )
    assert_allclose(stored.apply(spectra), expected, rtol=1e-10, atol=1e-10)
    assert stored.describe() == method.operation_.describe()
    assert np.array_equal(spectra, X)


@pytest.mark.slow
def test_output_is_independent_of_memory_layout(method):
    expected = predict_or_transform(clone(method).fit(X, Y), X)
    read_only = X.copy()
    read_only.flags.writeable = False
    strided = X.repeat(2, axis=1)[:, ::2]
    for spectra in (read_only, strided, np.asfortranarray(X), X.astype("f4"), X.astype(">f8")):
        assert_allclose(
            predict_or_transform(method.fit(spectra, Y.astype(">f8")), spectra),
            expected,
            atol=1e-10,
        )


@pytest.mark.parametrize("invalid", [np.nan, np.inf])
def test_fit_rejects_non_finite_values(method, invalid):
    spectra = X.copy()
    spectra[3, 5] = invalid
    with raises_code("invalid_input") as caught:
        method.fit(spectra, Y)
    assert ("NaN" if np.isnan(invalid) else "inf") in str(caught.value)


def test_frames_carry_the_axis_through_a_pipeline(method):
    spectra = pd.DataFrame(X, index=DATA.ids, columns=DATA.axis.labels)
    pipeline = make_pipeline(Crop([1300, 2500]), method).fit(spectra, Y)
    assert method.axis_.labels == DATA.axis.labels[4:]
    if not is_regressor(method):
        result = pipeline.transform(spectra)
        assert result.index.equals(spectra.index)
        assert list(result) == method.axis_out_.labels == list(pipeline.get_feature_names_out())


def test_groups_arrive_by_metadata_routing(method, monkeypatch):
    calls, learn, batch_labels = [], Estimator.learn, np.arange(30) // 3

    def record_call(self, data):
        calls.append((self, data.groups))
        return learn(self, data)

    monkeypatch.setattr(Estimator, "learn", record_call)
    with sklearn.config_context(enable_metadata_routing=True):
        make_pipeline(Crop(), method).fit(X, Y, groups=batch_labels)
    assert np.array_equal(
        next(groups for estimator, groups in calls if estimator is method), batch_labels
    )


@pytest.mark.slow
def test_grid_search_over_steps_keeps_axis():
    slope = SavitzkyGolay(5, 2, 1)
    pipeline = Pipeline([("cut", Crop()), ("scatter", SNV()), ("slope", slope), ("pls", PLS(3))])
    grid = {"cut": [Crop([1300, 2500])], "scatter": [SNV(), "passthrough"]}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, cv=SortedFolds(3), error_score="raise")
        search.fit(DATA.spectra, Y, groups=np.arange(30) // 3)
    assert search.best_estimator_["pls"].axis_.labels == DATA.axis.labels[4:]


@pytest.mark.parametrize("declared", [True, False])
def test_replicates_do_not_leak_into_inner_cv(declared):
    rng, samples = np.random.default_rng(0), np.arange(60) // 3
    spectra = rng.normal(size=(20, 200))[samples] + 0.01 * rng.normal(size=(60, 200))
    y = rng.normal(size=20)[samples]
    model = PLS(max_components=5).fit(spectra, y, groups=samples if declared else None)
    assert 1 - model.history_["components"]["rmsecv"].min() ** 2 / y.var() < 0.3
