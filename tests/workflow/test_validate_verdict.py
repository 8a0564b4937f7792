"""What makes a validation fail, and how its verdict is presented."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from calibrant import validate
from calibrant.cli.app import app
from tests.assertions import raises_code
from tests.classify.helpers import fit_small_study, make_material_table
from tests.model.helpers import fit_calibration, make_mixtures, with_columns


@pytest.fixture(scope="module")
def model():
    return fit_calibration(make_mixtures(200), ["analyte", "interferent_1"])


@pytest.fixture(scope="module")
def rmsecv(model):
    return model.target("analyte").interval.rmsecv


@pytest.fixture(scope="module")
def class_model():
    return fit_small_study(make_material_table(3, 30)).model


def make_samples(sample_count=40, seed=1):
    data = make_mixtures(sample_count, seed=seed)
    return replace(data, columns=data.columns[["analyte"]])


def add_instrument_biases(data, instruments, biases):
    references = data.reference("analyte") - np.array([biases[name] for name in instruments])
    return with_columns(data, analyte=references, Instrument=instruments)


def read_page_text(directory):
    page = (directory / "validation.html").read_text(encoding="utf-8")
    body = re.sub(r"<(script|style|nav).*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(re.sub(r"<[^>]+>", " ", body).split())


@pytest.mark.slow
def test_opposite_biases_of_two_instruments_fail(model, rmsecv, tmp_path):
    biases = {"A": 0.75 * rmsecv, "B": -0.75 * rmsecv}
    data = add_instrument_biases(make_samples(60), ["A", "B"] * 30, biases)
    result = validate(model, data, out=tmp_path)
    assert not result.passed
    assert validate(model, data, by="none").passed
    assert "For Instrument A it fails on bias" in read_page_text(tmp_path)
    errors = model.target("analyte").predict(data.X) - data.reference("analyte")
    levels = json.loads((tmp_path / "validation.json").read_text())["targets"]["analyte"]["levels"]
    actual = [level["metrics"]["bias"] for level in levels]
    assert actual == pytest.approx([errors[::2].mean(), errors[1::2].mean()])


@pytest.mark.slow
def test_bias_within_tolerance_passes_at_any_sample_count(model, rmsecv):
    biases = {"A": 0.35 * rmsecv, "B": -0.35 * rmsecv}
    data = make_samples(600)
    errors = model.target("analyte").predict(data.X) - data.reference("analyte")
    data = with_columns(data, analyte=data.reference("analyte") + errors.mean())
    result = validate(model, add_instrument_biases(data, ["A", "B"] * 300, biases))
    assert [level.outcome for level in result.targets["analyte"].levels] == ["pass", "pass"]


def test_by_names_any_column_and_limits_apply_to_each_level(model, rmsecv):
    data = add_instrument_biases(make_samples(), ["A", "B"] * 20, {"A": rmsecv, "B": -rmsecv})
    data = replace(data, columns=data.columns.rename(columns={"Instrument": "site"}))
    limits = {"max_rmsep": 3 * rmsecv, "max_bias": 0.5 * rmsecv}
    assert validate(model, data, **limits).passed
    assert not validate(model, data, by="Site", **limits).passed
    with raises_code("unknown_name") as caught:
        validate(model, data, by="sites")
    caught.match("Did you mean 'site'")


def test_small_level_is_untested(model):
    instruments = ["A"] * 17 + ["a "] * 17 + ["B"] * 4 + [""] * 2
    result = validate(model, with_columns(make_samples(), instrument=instruments))
    levels = result.targets["analyte"].levels
    assert [(level.level, level.sample_count, level.outcome) for level in levels] == [
        ("(blank)", 2, "untested"),
        ("A", 34, "pass"),
        ("B", 4, "untested"),
    ]
    assert result.headline == (
        "Validation passed for analyte. Untested: interferent_1, instrument (blank), instrument B."
    )


@pytest.mark.slow
def test_false_alarm_rate_holds_across_many_levels(model):
    instruments = np.arange(48) % 6
    results = (
        validate(model, with_columns(make_samples(48, seed), instrument=instruments))
        for seed in range(1, 41)
    )
    # Seven uncorrected tests would fail 12 of the 40.
    assert sum(not result.passed for result in results) <= 5


@pytest.mark.slow
@pytest.mark.parametrize("genuine", [None, "lactose"])
def test_one_instrument_fails_a_class_model(genuine):
    model = fit_small_study(make_material_table(3, 60), genuine=genuine).model
    frame = make_material_table(3, 80, seed=1, instrument="A")
    defective_rows = frame.index[:6]
    frame.loc[defective_rows, "instrument"] = "B"
    frame.loc[defective_rows, "1200"] += 0.5
    result = validate(model, frame)
    assert not result.passed
    assert [level.outcome for level in result.targets["material"].levels] == ["pass", "fail"]
    assert validate(model, frame, by="none").passed


@pytest.mark.slow
@pytest.mark.parametrize("genuine", [None, "lactose"])
def test_rescans_of_calibration_samples_do_not_validate_a_class_model(genuine):
    frame = make_material_table(3, 20)
    model = fit_small_study(frame, genuine=genuine).model
    rescans = frame.iloc[: 20 if genuine else 60].copy()
    rescans.iloc[:, 2:] += 0.002 * np.random.default_rng(0).normal(size=(len(rescans), 40))
    with raises_code("too_few_validation_samples") as caught:
        validate(model, rescans)
    caught.match("this sample was in the calibration")


@pytest.mark.slow
def test_row_numbers_do_not_make_new_samples_rescans():
    model = fit_small_study(make_material_table(3, 20).drop(columns="sample")).model
    result = validate(model, make_material_table(3, 20, seed=1).drop(columns="sample"))
    assert result.targets["material"].metrics["n"] == 60


@pytest.mark.slow
def test_always_rejected_class_fails(class_model):
    frame = make_material_table(3, 80, seed=1).iloc[:166]
    frame.iloc[160:, 2:] += 0.03 * (-1) ** np.arange(40)
    assert set(class_model.predict(frame)["predicted"][160:]) == {"talc"}
    assert "fails on talc" in validate(class_model, frame).targets["material"].headline


@pytest.mark.slow
def test_overall_verdict_comes_first(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = make_mixtures(40, seed=1)
    references = {name: data.reference(name) for name in model.targets}
    references["interferent_1"] += 1.0
    pd.DataFrame(references, data.ids).join(data.spectra).to_csv("new.csv", index_label="sample")
    model.save("model.calibrant")
    run = CliRunner().invoke(app, ["validate", "model.calibrant", "new.csv", "--out", "."])
    expected = "Validation failed for interferent_1."
    assert (run.exit_code, run.stdout.splitlines()[0]) == (1, expected)
    text = read_page_text(tmp_path)
    assert text.index(expected) < text.index("analyte passes")
    summary = json.loads((tmp_path / "validation.json").read_text())
    assert list(summary.items())[:2] == [("passed", False), ("headline", expected)]


@pytest.mark.slow
def test_pass_explains_failed_informative_checks(model, tmp_path):
    data = make_samples(200)
    errors = model.target("analyte").predict(data.X) - data.reference("analyte")
    shift = errors.mean() - 2.5 * errors.std() / np.sqrt(200)
    data = with_columns(data, analyte=data.reference("analyte") + shift)
    result = validate(model, data, out=tmp_path)
    checks = {(check.check, check.standard): check for check in result.targets["analyte"].checks}
    assert result.passed
    assert checks["Bias", "ISO 12099"].outcome == "fail"
    assert ("All three tests", "calibrant") in checks
    assert re.search(r"fail, but do not decide: [^.]*Bias \(ISO 12099\)", read_page_text(tmp_path))


@pytest.mark.parametrize(("sign", "direction"), [("<", 1), (">", -1)])
@pytest.mark.parametrize(
    ("excesses", "expected_failure"),
    [
        ([-0.5] * 8 + [0.3] * 6, None),
        ([-0.5] + [0.3] * 13, "13 of 14 samples on the wrong side"),
        ([-0.5] * 11 + [8.0] * 3, "errors beyond a limit"),
    ],
)
def test_censored_references_count(model, rmsecv, sign, direction, excesses, expected_failure):
    data = make_samples(44)
    predicted = model.target("analyte").predict(data.X[:14])
    limits = predicted - direction * rmsecv * np.array(excesses)
    cells = [f"{sign}{limit:.6f}" for limit in limits] + list(data.labels("analyte")[14:])
    target = validate(model, with_columns(data, analyte=cells)).targets["analyte"]
    assert target.passed == (expected_failure is None)
    assert (expected_failure or "passes") in target.headline
    assert target.metrics["n"] == 44


def test_loose_limits_do_not_raise_the_coverage(model, rmsecv):
    data = make_samples(44)
    cells = [f"{value + 2 * rmsecv:.6f}" for value in data.reference("analyte")[14:]]
    with_limits = with_columns(data, analyte=["<1000"] * 14 + cells)
    coverages = [
        validate(model, part).targets["analyte"].metrics["coverage"]
        for part in (with_limits, with_limits.take(slice(14, None)))
    ]
    assert coverages[0] == coverages[1] < 0.9


def test_blanks_alone_can_fail_a_model(model, tmp_path):
    result = validate(model, with_columns(make_samples(14), analyte=["<0.01"] * 14), out=tmp_path)
    assert not result.passed
    assert "&lt;0.01" in read_page_text(tmp_path)
