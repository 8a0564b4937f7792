"""Added and rounded prediction columns, drift detection, and the audit trail of a validation."""

import hashlib
import json
import os
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import app
from tests.assertions import raises_code
from tests.model.helpers import fit_calibration, make_mixtures, with_columns, write_dataset
from tests.report.browser import find_empty_plots, open_page

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.data.CalibrantWarning")


def add_label_columns(data):
    y = data.reference("analyte")
    return with_columns(data, grams=y / 1000, grade=np.where(y > 20, "high", "low"), lot="007")


ALL = add_label_columns(make_mixtures(200))
CAL, NEW = ALL.take(slice(100)), ALL.take(slice(100, None))
MODEL = fit_calibration(CAL, ("analyte", "grams"))


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replace(MODEL, provenance=MODEL.provenance | {"units": {"analyte": "%"}}).save("m.calibrant")
    write_dataset(NEW, "new.csv")


@pytest.fixture(scope="module")
def regression_and_class_model():
    study = {"search": [{"models": ["PLS", "PLSDA"]}]}
    return calibrant.fit(CAL, ["analyte", "grade"], study=study, jobs=1).model


def hash_model_file():
    return hashlib.sha256(Path("m.calibrant").read_bytes()).hexdigest()


def run_command(line):
    return CliRunner().invoke(app, line.split())


def test_added_columns_follow_the_first_seven():
    assert not run_command("predict m.calibrant new.csv --add all --keep LOT --out r.csv").exit_code
    table, default_table = pd.read_csv("r.csv", dtype={"LOT": str}), MODEL.predict(NEW)
    assert list(table) == [
        *default_table,
        "model",
        "file",
        "time",
        "unit",
        "t2_ratio",
        "q_ratio",
        "LOT",
    ]
    first = table.iloc[0]
    assert list(first[["model", "file", "unit", "LOT"]]) == [
        f"sha256:{hash_model_file()[:16]}", "new.csv", "%", "007",
    ]  # fmt: skip
    assert abs(datetime.now(UTC) - datetime.fromisoformat(first["time"])).total_seconds() < 600
    guard = MODEL.target("grams").guard
    assert_allclose(
        table["q_ratio"][1::2], guard.compute_distances(NEW.X)["q"] / guard.warning["q"], 0, 1e-3
    )


def test_checksum_matches_the_file_and_changes_with_the_model():
    loaded = calibrant.load("m.calibrant")
    assert loaded.checksum == replace(loaded).checksum == hash_model_file()
    changed = replace(loaded, quantity="intensity")
    assert changed.checksum != hash_model_file()
    assert changed.file is None


def test_rounding_keeps_trailing_zeros_and_auto_follows_the_error():
    printed = run_command("predict m.calibrant new.csv --decimals auto --decimals analyte=1").stdout
    cells = [line.split(",")[2] for line in printed.splitlines()[1:]]
    exact = MODEL.predict(NEW)["predicted"]
    assert cells[::2] == [f"{value:.1f}" for value in exact[::2]]
    (decimal_count,) = {len(cell.split(".")[1]) for cell in cells[1::2]}
    assert 10 <= MODEL.target("grams").interval.rmsecv * 10**decimal_count < 100


def test_averaged_row_lists_every_file_and_kept_value():
    scans = replace(NEW.take(np.array([0, 0, 1])), ids=["A_1", "A_2", "B"])
    scans = with_columns(scans, file=["1.spc", "2.spc", "3.spc"], status="new")
    table = calibrant.predict(
        MODEL,
        scans,
        average=True,
        add="file",
        keep="status",
        wide=True,
        name_pattern="{sample}_{n}",
    )
    assert table[["sample", "analyte_n_scans", "file", "input_status"]].to_numpy().tolist() == [
        ["A", 2, "1.spc; 2.spc", "new"],
        ["B", 1, "3.spc", "new"],
    ]


@pytest.mark.slow
def test_wide_row_holds_regression_and_class_targets(regression_and_class_model):
    long = calibrant.predict(regression_and_class_model, NEW)
    wide = calibrant.predict(
        regression_and_class_model, NEW, wide=True, decimals=2, spec="analyte=:20", add="time"
    )
    assert list(wide) == [
        *("sample", "analyte", "analyte_lower", "analyte_upper", "analyte_status"),
        *("analyte_reason", "analyte_spec", "grade", "grade_status", "grade_reason"),
        *("grade_probability", "grade_candidates", "grade_distance", "time"),
    ]
    assert wide["grade"].tolist() == long["predicted"][1::2].tolist()
    assert_allclose(wide["analyte"], long["predicted"][::2].astype(float), atol=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("wide", [False, True])
def test_watch_drift_and_choose_accept_a_class_target(regression_and_class_model, wide):
    Path("in").mkdir()
    write_dataset(NEW, "in/day.csv")
    options = {"decimals": "auto", "claimed": "grade", "wide": wide}
    calibrant.watch(regression_and_class_model, "in", out="r.csv", once=True, wait=0, **options)
    calibrant.predict(regression_and_class_model, "in", out="p.csv", add="all", **options)
    watched, predicted = (pd.read_csv(name).drop(columns="time") for name in ("r.csv", "p.csv"))
    pd.testing.assert_frame_equal(watched, predicted)
    assert (
        calibrant.drift(regression_and_class_model, "r.csv", target="grade").headline
        == "No drift in 100 scans"
    )
    assert (
        len(calibrant.choose(NEW, 4, model=regression_and_class_model, target="grade").samples) == 4
    )


@pytest.mark.parametrize(
    "invalid_option", ["--add lot", "--keep lots", "--decimals -1", "--decimals fat=2"]
)
def test_invalid_option_writes_no_output(invalid_option):
    assert run_command(f"predict m.calibrant new.csv --out r.csv {invalid_option}").exit_code == 2
    assert not Path("r.csv").exists()


def make_drifting_scans():
    """Return scans in which a band that the calibration lacks grows from scan 60 on."""
    band = np.exp(-(((np.arange(60) - 45) / 2) ** 2))
    return replace(NEW, X=NEW.X + np.outer(np.maximum(np.arange(100) - 60, 0), 2e-3 * band))


@pytest.mark.slow
def test_drift_uses_date_order_and_ignores_isolated_outliers():
    days = pd.date_range("2026-01-01", periods=100).strftime("%Y-%m-%d")
    shuffled = with_columns(make_drifting_scans(), date=days).take(
        np.random.default_rng(0).permutation(100)
    )
    result = calibrant.drift(MODEL, shuffled, out="out")
    assert result.drifting
    assert 60 < result.points["drifting"].idxmax() < 90
    with open_page(Path("out/drift.html").absolute()) as page:
        assert find_empty_plots(page) == []
    X = NEW.X.copy()
    X[::10] *= 3
    assert calibrant.drift(MODEL, replace(NEW, X=X)).headline == "No drift in 100 scans"


@pytest.mark.slow
def test_drift_orders_scans_by_file_modification_time():
    Path("in").mkdir()
    for row in range(0, 100, 2):
        name = write_dataset(make_drifting_scans().take(slice(row, row + 1)), f"in/{100 - row}.csv")
        os.utime(name, (1e9 + 3600 * row,) * 2)
    result = run_command("drift m.calibrant in --out out")
    assert (result.exit_code, result.stdout[:30]) == (1, "The spectra have drifted since")
    assert run_command("drift m.calibrant in --out out").exit_code == 2


def test_drift_rejects_predictions_of_another_model():
    calibrant.predict("m.calibrant", make_drifting_scans(), add="all", out="r.csv")
    assert calibrant.drift("m.calibrant", "r.csv").drifting
    with raises_code("no_predictions_of_model"):
        calibrant.drift(MODEL, "r.csv")


@pytest.mark.slow
def test_user_limits_decide_the_validation():
    error = MODEL.target("analyte").interval.rmsecv
    data = replace(NEW, columns=pd.DataFrame({"analyte": NEW.reference("analyte") + 2 * error}))

    def get_headline(**limits):
        limits = {name: factor * error for name, factor in limits.items()}
        return calibrant.validate(MODEL, data, **limits).targets["analyte"].headline

    assert "fails on bias" in get_headline()
    assert "passes" in get_headline(max_rmsep=3, max_bias=2.5)
    assert "passes" in get_headline(max_bias=2.5)
    assert "fails on your bias limit" in get_headline(max_rmsep=3, max_bias=1.5)
    assert "fails on your RMSEP limit" in get_headline(max_rmsep=1.5)


@pytest.mark.slow
def test_validation_report_has_checksum_all_samples_and_signature_field():
    assert "Name one of" in run_command("validate m.calibrant new.csv --out v --max-rmsep 1").stderr
    assert run_command("validate m.calibrant new.csv --out v --max-bias grams=0").exit_code == 2
    assert run_command("validate m.calibrant new.csv --out v --max-rmsep grams=1e-9").exit_code == 1
    page = Path("v/validation.html").read_text("utf-8")
    assert all(text in page for text in (hash_model_file(), "m.calibrant", "Approved by"))
    assert all(f">{name}</td>" in page for name in NEW.ids)
    assert (
        json.loads(Path("v/validation.json").read_text())["model_file"]["sha256"]
        == hash_model_file()
    )
