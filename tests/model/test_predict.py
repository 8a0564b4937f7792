from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from calibrant.data import Axis, CalibrantError
from calibrant.ops.scatter import StandardNormalVariate
from tests.assertions import raises_code
from tests.model.helpers import fit_calibration, make_mixtures


def test_rows_are_ordered_by_scan_then_target(model, new_scans):
    table = model.predict(new_scans)
    assert list(table) == ["sample", "target", "predicted", "lower", "upper", "status", "reason"]
    assert table["sample"].tolist() == np.repeat(new_scans.ids, 2).tolist()
    assert table["target"].tolist() == ["analyte", "interferent_1"] * len(new_scans)
    assert_allclose(table["predicted"][::2], new_scans.reference("analyte"), atol=0.6)


def test_prediction_is_independent_of_batch_and_does_not_modify_input(model, new_scans):
    new_scans.X.flags.writeable = False
    batch = model.predict(new_scans)
    row_by_row = pd.concat([model.predict(new_scans.take([row])) for row in range(len(new_scans))])
    pd.testing.assert_frame_equal(batch, row_by_row.reset_index(drop=True), rtol=1e-9)


def test_defective_spectra_are_flagged_and_others_predicted(new_scans):
    model = fit_calibration(make_mixtures(), steps=[StandardNormalVariate()])
    X = new_scans.X.copy()
    X[0, 5], X[1, 5], X[2], X[3] = np.nan, np.inf, 0.1, X[3] * 1e300
    table = model.predict(replace(new_scans, X=X))
    assert (table["status"][:4] == "outlier").all()
    assert table[["predicted", "lower", "upper"]][:4].isna().all(axis=None)
    assert "lacks a number at 1" in table["reason"][0]
    assert "flat" in table["reason"][2]
    pd.testing.assert_frame_equal(table[4:], model.predict(new_scans)[4:])


def test_reversed_rounded_and_wider_axes_are_aligned_before_any_pretreatment(new_scans):
    model = fit_calibration(make_mixtures(), steps=[StandardNormalVariate()])
    axis = Axis(np.append(new_scans.axis.values + 1e-6, 2600)[::-1], "nm")
    wider = np.column_stack([new_scans.X, np.full(len(new_scans), np.nan)])[:, ::-1]
    pd.testing.assert_frame_equal(
        model.predict(replace(new_scans, X=wider, axis=axis)), model.predict(new_scans)
    )


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda data: {"axis": Axis(data.axis.values + 10, "nm")}, "axis_differs"),
        (lambda data: {"axis": Axis(data.axis.values, "cm-1")}, "axis_unit_differs"),
        (lambda data: {"quantity": "transmittance"}, "quantity_mismatch"),
        (lambda data: {"axis": Axis.from_width(60)}, "columns_differ"),
    ],
)
def test_mismatched_axis_or_quantity_raises_with_file_name(model, new_scans, change, code):
    with raises_code(code, source="new.csv"):
        model.predict(replace(new_scans, source="new.csv", **change(new_scans)))


def test_array_without_axis_needs_index_only_model_of_same_width(model, new_scans):
    bare = fit_calibration(replace(make_mixtures(), axis=Axis.from_width(60)))
    expected = model.predict(new_scans)["predicted"][::2]
    assert_allclose(bare.predict(new_scans.X)["predicted"], expected)
    assert_allclose(bare.predict(new_scans.X.astype(">f4"))["predicted"], expected, rtol=1e-4)
    for calibration, X in ((model, new_scans.X), (bare, new_scans.X[:, 1:])):
        with pytest.raises(CalibrantError):
            calibration.predict(X)


def test_resampling_is_recorded_and_never_extrapolates(model, new_scans):
    fine_positions = np.linspace(1100, 2500, 2000)
    X = np.array([np.interp(fine_positions, new_scans.axis.values, row) for row in new_scans.X])
    data = replace(new_scans, X=X, axis=Axis(fine_positions + 0.0, "nm").to("cm-1"))
    table = model.predict(data, resample=True)
    assert_allclose(table["predicted"], model.predict(new_scans)["predicted"], atol=0.2)
    assert table["reason"].str.contains("resampled from 2000 points").all()
    with raises_code("axis_not_covered"):
        model.predict(
            replace(data, X=X[:, 50:], axis=data.axis.take(slice(50, None))), resample=True
        )


def test_results_beyond_the_calibrated_range_warn():
    data = make_mixtures(200)
    y = data.reference("analyte")
    table = fit_calibration(data.take(y < 22)).predict(data.take(y > 23))
    assert (table["status"] != "ok").all()
    assert table["reason"].str.contains("above the calibrated range").all()


def test_average_combines_scans_across_chunks_and_excludes_outlier(model):
    data = make_mixtures(4, seed=2, n_scans=3).take(np.arange(12).reshape(4, 3).T.ravel())
    data.X[0, 7] += 1
    data.X[3::4] = np.nan
    chunks = [data.take(slice(5)), data.take(slice(5, None))]
    (table,) = model.predict_chunks(chunks, average=True)
    table = table[table["target"] == "analyte"]
    scans = model.predict(data)["predicted"].to_numpy()[::2].reshape(3, 4)
    assert table["sample"].tolist() == data.ids[:4].tolist()
    assert table["n_scans"].tolist() == [2, 3, 3, 0]
    assert_allclose(table["predicted"], [scans[1:, 0].mean(), *scans[:, 1:].mean(axis=0)])
    assert table["status"].iloc[[0, 3]].tolist() == ["warning", "outlier"]
    assert "1 of 3 scans left out" in table["reason"].iloc[0]


def test_spec_is_decided_only_by_whole_interval(model, new_scans):
    single_scan = new_scans.take([0])
    row = model.predict(single_scan).iloc[0]
    cases = {
        (row.lower - 1, row.upper + 1): "pass",
        (None, row.upper + 1): "pass",
        (row.predicted, None): "undecided",
        (row.upper + 0.01, None): "fail",
    }
    for limits, outcome in cases.items():
        assert model.predict(single_scan, spec={"analyte": limits})["spec"].tolist() == [
            outcome,
            "",
        ]
    single_scan.X[0, 9] += 1
    assert model.predict(single_scan, spec="Analyte=-1e6:1e6")["spec"][0] == "undecided"


@pytest.mark.parametrize(
    ("spec", "code"),
    [
        ("analyte", "invalid_spec_syntax"),
        ("analyte=3", "invalid_spec_syntax"),
        ("analyte=1,5:2", "invalid_spec_syntax"),
        ("analyte=5:1", "invalid_spec_limits"),
        ("analyte=:", "invalid_spec_limits"),
        (["analyte=1:2", "analyte=:3"], "duplicate_spec"),
    ],
)
def test_invalid_spec_raises(model, new_scans, spec, code):
    with raises_code(code):
        model.predict(new_scans, spec=spec)


def test_misspelled_spec_target_gets_suggestion(model, new_scans):
    with pytest.raises(CalibrantError, match="Did you mean 'analyte'"):
        model.predict(new_scans, spec="analyt=1:2")
