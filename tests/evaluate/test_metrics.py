import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from calibrant.evaluate.metrics import metrics
from tests.assertions import raises_code


def test_worked_example():
    actual = metrics([1, 2, 3, 4], [1, 2, 3, 6])
    expected = {"n": 4, "rmse": 1.0, "r2": 0.2, "bias": 0.5, "sep": 1.0, "rer": 3.0, "rpiq": 1.5}
    assert {name: actual[name] for name in expected} == pytest.approx(expected)
    assert actual["r"] ** 2 == pytest.approx(0.914, abs=5e-4)
    assert actual["rpd"] == pytest.approx(np.std([1, 2, 3, 4], ddof=1))


def test_slope_regresses_reference_on_prediction():
    y, predicted = np.random.default_rng(0).normal(size=(2, 30))
    line, actual = stats.linregress(predicted, y), metrics(y, predicted)
    assert [actual["slope"], actual["intercept"], actual["r"]] == pytest.approx(line[:3])


def test_one_column_table_does_not_broadcast():
    table = pd.DataFrame({"y": [1, 2, 3, 4]})
    assert metrics(table, [1, 2, 3, 6]) == metrics([1, 2, 3, 4], [1, 2, 3, 6])


def test_repeated_scans_do_not_change_metrics():
    y, predicted = np.repeat([1, 2, 3, 4], 3), np.repeat([1, 2, 3, 6], 3)
    actual = metrics(y, predicted, samples=np.repeat(list("abcd"), 3))
    assert (actual["n"], actual["n_scans"]) == (4, 12)
    assert actual["sep"] == pytest.approx(1.0)
    assert actual["rpd"] == pytest.approx(np.std([1, 2, 3, 4], ddof=1))


def test_zero_denominators_are_undefined():
    assert np.isnan(metrics([0.1] * 15, np.arange(15))["r2"])
    assert np.isnan(metrics(np.arange(15), [0.1] * 15)["slope"])
    assert np.isnan(metrics([1, 2], [1, 2])["rpd"])
    assert np.isnan(metrics([1], [2])["sep"])


@pytest.mark.parametrize(
    ("predicted", "code"),
    [
        ([1, 2, 3], "shape_mismatch"),
        ([1, 2, 3, np.nan], "missing_values"),
        ([[1, 2], [3, 4]], "shape_mismatch"),
    ],
)
def test_metrics_rejects_mismatched_or_missing_values(predicted, code):
    with raises_code(code):
        metrics([1, 2, 3, 4], predicted)


@pytest.mark.slow
def test_import_does_not_load_sklearn():
    code = "import sys, calibrant.evaluate.metrics; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
