"""The contract that every classifier and one-class model satisfies."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import check_estimator

from calibrant import classify
from calibrant.ops.codec import decode, encode
from tests.assertions import raises_code
from tests.classify.datasets import make_materials

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.data.CalibrantWarning")

FAST_SETTINGS = {"SVMDA": {"C": 10, "width": 1}, "GaussianProcessDA": {"rounds": 1}}
# scikit-learn's checks use two columns, where a correlation can only be 1 or -1.
FAST_SETTINGS |= {name: {"measure": "distance"} for name in ("LibraryMatch", "ReferenceMatch")}
DEFAULTS = [getattr(classify, name)(**FAST_SETTINGS.get(name, {})) for name in classify.__all__]
VARIANTS = [
    *(classify.PLSDA(rule=rule) for rule in ("largest", "hard", "soft")),
    *(classify.LibraryMatch(measure) for measure in ("correlation", "cosine", "conformity")),
    classify.BandRidgeDA(against="rest"),
    classify.SVMDA(),
    classify.DDSIMCA(rule="rigorous"),
]
X, CODES = make_materials(3, 9, 24)


@pytest.mark.slow
@pytest.mark.parametrize("method", DEFAULTS, ids=repr)
def test_scikit_learn_checks(method):
    results = check_estimator(method, on_skip=None, on_fail=None)
    assert {
        result["check_name"]: result["exception"]
        for result in results
        if result["status"] == "failed"
    } == {}
    assert len(results) > 30


@pytest.mark.slow
@pytest.mark.parametrize("method", DEFAULTS + VARIANTS, ids=repr)
def test_operation_is_rowwise_serialisable_and_reproduced_by_best_params(method):
    operation = clone(method).fit(X, CODES).operation_
    expected = operation.apply(X)
    tree, arrays = encode(operation)
    stored = decode(json.loads(json.dumps(tree)), arrays)
    assert_allclose(stored.apply(X[7:8]), expected[7:8], atol=1e-8)
    assert stored.describe() == operation.describe()
    with_nan = X.copy()
    with_nan[3, 5] = np.nan
    assert np.isnan(stored.apply(with_nan)).any(axis=1).nonzero()[0].tolist() == [3]
    refitted = clone(method).set_params(**clone(method).fit(X, CODES).best_params_)
    assert_allclose(refitted.fit(X, CODES).operation_.apply(X), expected, atol=1e-5)


@pytest.mark.parametrize("method", [*filter(is_classifier, DEFAULTS + VARIANTS)], ids=repr)
def test_fit_accepts_singleton_class_and_rejects_single_class(method):
    labels = np.array(["b", "c", "a"])[CODES]
    model = clone(method).fit(X[:19], labels[:19])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert np.array_equal(model.predict(X[:19]), labels[:19])
    with raises_code("single_class"):
        model.fit(X[:9], labels[:9])
