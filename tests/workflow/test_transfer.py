from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from calibrant import Axis, load, read, transfer
from calibrant.data import CalibrantWarning
from calibrant.ops.scatter import StandardNormalVariate
from calibrant.transfers.standardisation import fit_piecewise_maps, fit_spectral_space_maps
from tests.assertions import raises_code
from tests.model.helpers import fit_calibration, make_mixtures, simulate_second_instrument

STANDARDS, TEST = make_mixtures(20, seed=1), make_mixtures(200, seed=2)


@pytest.fixture(scope="module")
def model():
    return fit_calibration(make_mixtures(100))


def evaluate_model(model, data, target="analyte"):
    table, y = model.predict(data), data.reference(target)
    return pd.Series(
        {
            "rmse": np.sqrt(np.mean((table["predicted"] - y) ** 2)),
            "coverage": np.mean((table["lower"] <= y) & (y <= table["upper"])),
            "outliers": np.mean(table["status"] == "outlier"),
            "width": np.mean(table["upper"] - table["lower"]),
        }
    )


@pytest.mark.parametrize("method", ["auto", "pds", "sst"])
def test_paired_standards_restore_accuracy_intervals_and_status(model, method, tmp_path):
    second = simulate_second_instrument(STANDARDS).take(slice(None, None, -1))
    transfer(model, second, primary=STANDARDS, method=method, out=tmp_path / "new.calibrant")
    transferred, test = load(tmp_path / "new.calibrant"), simulate_second_instrument(TEST, 1)
    original, before, after = (
        evaluate_model(model, TEST),
        evaluate_model(model, test),
        evaluate_model(transferred, test),
    )
    assert before.rmse > 5 * original.rmse
    assert after.rmse < 1.3 * original.rmse
    assert after.coverage > 0.9
    assert after.outliers < 0.05
    assert transferred.target().interval.base > model.target().interval.base
    assert evaluate_model(transferred, TEST).outliers > 0.9
    assert "from 20 standards" in transferred.describe()


def test_slope_and_bias_from_references_equal_a_straight_line_fit(model):
    second, test = simulate_second_instrument(STANDARDS), simulate_second_instrument(TEST, 1)
    transferred = transfer(model, second, method="slope-bias")
    line = np.polyfit(model.target().predict(second.X), second.reference("analyte"), 1)
    expected = np.polyval(line, model.target().predict(test.X))
    np.testing.assert_allclose(transferred.predict(test)["predicted"], expected)
    after = evaluate_model(transferred, test)
    assert after.coverage > 0.88
    assert after.outliers < 0.1


@pytest.mark.slow
def test_transfer_converts_unit_and_extends_shorter_axis(model):
    def resample_scans(data):
        positions = np.linspace(1105, 2490, 150)
        X = [
            np.interp(positions, data.axis.values, row)
            for row in simulate_second_instrument(data).X
        ]
        return replace(data, X=np.array(X), axis=Axis(positions, "nm").to("cm-1"))

    transferred = transfer(model, resample_scans(STANDARDS), primary=STANDARDS)
    assert transferred.axis.unit == "cm-1"
    assert (
        evaluate_model(transferred, resample_scans(TEST)).rmse
        < 1.5 * evaluate_model(model, TEST).rmse
    )


@pytest.mark.slow
def test_transfers_can_be_chained(model):
    second = simulate_second_instrument(STANDARDS)
    transferred = transfer(model, second, primary=STANDARDS)
    transferred_twice = transfer(transferred, simulate_second_instrument(second, 2), primary=second)
    test = simulate_second_instrument(simulate_second_instrument(TEST, 3), 4)
    assert evaluate_model(transferred_twice, test).rmse < 1.6 * evaluate_model(model, TEST).rmse
    assert len(transferred_twice.provenance["transfers"]) == 2


@pytest.mark.slow
def test_unmatched_and_broken_standards_are_named(model):
    second = simulate_second_instrument(STANDARDS)
    second.X[5, 5] = np.nan
    with pytest.warns(CalibrantWarning, match="synthetic-1-1 .*synthetic-1-6"):
        transferred = transfer(model, second, primary=STANDARDS.take(slice(1, None)))
    assert [row["count"] for row in transferred.provenance["transfers"][0]["left_out"]] == [1, 1]
    with raises_code("too_few_standards", usable_count=0):
        transfer(model, second, primary=TEST)


def test_three_standards_suffice_and_existing_output_is_protected(model, tmp_path):
    few = STANDARDS.take(slice(3))
    transferred = transfer(
        model, simulate_second_instrument(few), primary=few, out=tmp_path / "new"
    )
    assert evaluate_model(transferred, simulate_second_instrument(TEST)).coverage > 0.8
    with raises_code("output_exists"):
        transfer(model, few, out=tmp_path / "new")


def test_piecewise_maps_equal_one_ridge_regression_per_channel():
    primary, secondary = STANDARDS.X, simulate_second_instrument(STANDARDS).X
    maps = dict(fit_piecewise_maps(primary, secondary))
    mapped = maps["piecewise direct standardisation (window 5, penalty 0.001)"].apply(TEST.X)
    for channel, start in ((0, 0), (30, 28), (59, 55)):
        window = secondary[:, start : start + 5]
        centred, differences = window - window.mean(axis=0), (primary - secondary)[:, channel]
        ridge = 1e-3 * (centred**2).sum() * np.eye(5)
        weights = np.linalg.solve(centred.T @ centred + ridge, centred.T @ differences)
        change = (TEST.X[:, start : start + 5] - window.mean(axis=0)) @ weights + differences.mean()
        np.testing.assert_allclose(mapped[:, channel], TEST.X[:, channel] + change)


def test_spectral_space_transformation_is_exact_without_noise():
    rng = np.random.default_rng(0)
    concentrations, first, second = rng.random((12, 3)), rng.random((3, 20)), rng.random((3, 20))
    *_, (name, mapped) = fit_spectral_space_maps(
        concentrations[:8] @ first, concentrations[:8] @ second + 1
    )
    assert "rank 3" in name
    np.testing.assert_allclose(
        mapped.apply(concentrations[8:] @ second + 1), concentrations[8:] @ first
    )


@pytest.mark.slow
def test_tablets_move_to_the_second_instrument(shared):
    first, second = (read(shared / "data" / f"tablets_instrument{n}.csv") for n in (1, 2))
    cal, test = (np.flatnonzero(first.labels("set") == role) for role in ("cal", "test"))
    model = fit_calibration(first.take(cal), ["assay"], [StandardNormalVariate()])
    rows = cal[::5][:30]
    transferred = transfer(model, second.take(rows), primary=first.take(rows))
    after = evaluate_model(transferred, second.take(test), "assay")
    assert after.rmse < 1.15 * evaluate_model(model, first.take(test), "assay").rmse
    assert after.coverage >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "slope-bias"])
def test_unbiased_instrument_gets_no_correction(model, method):
    expected = model.predict(TEST)[["predicted", "status"]]
    transferred = [
        transfer(model, make_mixtures(20, seed), method=method) for seed in range(10, 16)
    ]
    assert (
        sum(expected.equals(result.predict(TEST)[expected.columns]) for result in transferred) >= 5
    )
    for result in transferred:
        choice = result.provenance["transfers"][0]["targets"]["analyte"]
        assert choice["error_after"] <= choice["error_before"]


@pytest.mark.parametrize("method", ["auto", "pds", "sst", "slope-bias"])
def test_rescans_on_the_same_instrument_get_no_correction(model, method):
    first, second = (
        replace(STANDARDS, X=STANDARDS.X + noise)
        for noise in np.random.default_rng(0).normal(0, 1e-3, (2, *STANDARDS.X.shape))
    )
    transferred = transfer(model, second, primary=first, method=method)
    np.testing.assert_array_equal(
        transferred.target().predict(TEST.X), model.target().predict(TEST.X)
    )
    assert "no change" in transferred.describe()


@pytest.mark.slow
def test_transfer_rejects_outlying_primary_scans(model):
    second = simulate_second_instrument(STANDARDS)
    transferred = transfer(model, second, primary=STANDARDS)
    with raises_code("primary_outliers") as caught:
        transfer(transferred, second, primary=STANDARDS)
    caught.match("transferred already")
    with raises_code("primary_outliers") as caught:
        transfer(model, STANDARDS, primary=second)
    caught.match("swapped")


def test_transfer_rejects_reused_primary_scans(model):
    second = replace(STANDARDS, X=STANDARDS.X + 0.2 * (TEST.X[0] - TEST.X[1]))
    transferred = transfer(model, second, primary=STANDARDS, method="slope-bias")
    assert evaluate_model(transferred, STANDARDS).outliers < 0.5
    with raises_code("primary_reused"):
        transfer(transferred, second, primary=STANDARDS)
