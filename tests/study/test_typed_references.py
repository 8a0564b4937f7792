"""Fitting references that are typed with a unit, or as limits such as <0.1."""

import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant import CalibrantError, fit
from tests.assertions import raises_code
from tests.study.helpers import make_dataset, make_mixtures, make_study

X, Y = make_mixtures(90)
SPLIT = ["cal"] * 60 + ["test"] * 30


def format_censored(y, low=-np.inf, high=np.inf):
    return [
        f"<{low}" if value < low else f">{high}" if value > high else repr(float(value))
        for value in y
    ]


def fit_with_reference_cells(cells, spectra=X, **options):
    return fit(
        make_dataset(spectra, y=cells, set=SPLIT), "y", split="set", study=make_study(), **options
    )


def compute_rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.slow
def test_percentages_are_fitted_as_a_quantity():
    rounded = Y.round(1)
    typed = fit_with_reference_cells([f"{value} %".replace(".", ",") for value in rounded]).target()
    assert (typed.kind, typed.unit) == ("quantity", "%")
    assert (
        typed.scores["cv"]["rmse"]
        == fit_with_reference_cells(rounded).target().scores["cv"]["rmse"]
    )


def test_mixed_unit_suffixes_raise():
    cells = [f"{value:.1f} {'%' if row % 5 else 'g/kg'}" for row, value in enumerate(Y)]
    with pytest.raises(CalibrantError, match=r"mixed units.*g/kg"):
        fit_with_reference_cells(cells)


@pytest.mark.slow
@pytest.mark.parametrize("limits", [{"low": 2.5}, {"high": 3.5}, {"low": 2.0, "high": 4.0}])
def test_censored_rows_bias_neither_model_nor_metrics(limits):
    result = fit_with_reference_cells(format_censored(Y, **limits))
    target, complete = result.target(), fit_with_reference_cells(Y).target()
    assert (target.scores["cv"]["n"], target.scores["test"]["n"]) == (60, 30)
    true_error = compute_rmse(target.samples["predicted"][60:] - Y[60:])
    assert true_error < 1.5 * complete.scores["test"]["rmse"]
    assert target.scores["cv"]["rmse"] > 0.8 * complete.scores["cv"]["rmse"]
    assert target.scores["cv"]["r2"] < complete.scores["cv"]["r2"]
    low, high = target.model.calibrated_range
    assert limits.get("low", -np.inf) <= low < high <= limits.get("high", np.inf)
    assert target.model.interval.rmsecv == pytest.approx(target.scores["cv"]["rmse"])
    predicted = result.model.predict(make_dataset(X[60:]))
    assert np.mean((predicted["lower"] <= Y[60:]) & (Y[60:] <= predicted["upper"])) >= 0.85


@pytest.mark.slow
def test_predictions_above_upper_limit_increase_test_error(tmp_path):
    cells = format_censored(Y, low=2.0)
    cells[60:70] = ["<0.1"] * 10
    result = fit_with_reference_cells(cells, out=tmp_path)
    test = result.to_summary()["targets"]["y"]["test"]
    predicted = calibrant.load(tmp_path / "model.calibrant").predict(make_dataset(X[60:]))[
        "predicted"
    ]
    is_censored = np.array([cell[0] == "<" for cell in cells[60:]])
    limits = np.array([float(cell.lstrip("<")) for cell in cells[60:]])
    errors = np.where(is_censored, np.maximum(predicted - limits, 0), predicted - limits)
    assert test["rmse"] == pytest.approx(compute_rmse(errors))
    wrong_count = int((is_censored & (predicted > limits)).sum())
    assert (test["n_censored"], test["n_wrong_side"]) == (is_censored.sum(), wrong_count)
    assert f"{wrong_count} of {is_censored.sum()} on the test set" in result.describe()
    assert "Do not use this model to test samples against that limit" in result.describe()
    assert pd.read_csv(tmp_path / "predictions.csv")["reported"][60] == "<0.1"
    assert "Test set, below a limit" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_test_set_limits_do_not_affect_model():
    cells = format_censored(Y, low=2.5)
    first = fit_with_reference_cells(cells).target().samples
    cells[60:] = ["<9"] * 30
    assert first["predicted"].equals(fit_with_reference_cells(cells).target().samples["predicted"])


@pytest.mark.slow
def test_limits_fit_on_the_logarithmic_scale():
    target = fit(
        make_dataset(X, y=format_censored(Y, low=2.0)),
        "y",
        study=make_study(data={"transform": "log"}),
    )
    assert target.target().scores["cv_log"]["n_censored"] == (Y < 2).sum()


@pytest.mark.slow
def test_limit_without_number_gives_hint():
    result = fit_with_reference_cells(["<LOD", "n.d.", *Y[2:]])
    assert "type the limit, as in <0.1" in result.describe()


def test_too_few_measured_values_raise():
    with raises_code("too_few_measured_references", group_count=2):
        fit_with_reference_cells(["1", "2", *["<0.5"] * 88])
    with raises_code("too_few_measured_references", group_count=1, noun="sample"):
        fit_with_reference_cells(["1", *["<0.5"] * 89])
