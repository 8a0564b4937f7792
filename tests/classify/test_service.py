"""Saved class models in predict, validate and inspect."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import app
from calibrant.data import Monitor, Option
from calibrant.model.prediction_table import apply_spec_to_averages, average_scans
from tests.assertions import raises_code
from tests.classify.helpers import fit_small_study, make_material_table

COLUMNS = "sample target predicted lower upper status reason probability candidates distance"


@pytest.fixture(scope="module")
def two_target_model(tmp_path_factory):
    """A saved and reloaded model with a class target and a quantity."""
    frame, path = make_material_table(3, 20), tmp_path_factory.mktemp("model") / "both.calibrant"
    fit_small_study(frame.assign(water=frame["1200"] * 10), ["material", "water"]).model.save(path)
    return calibrant.load(path)


@pytest.fixture(scope="module")
def one_class_model():
    return fit_small_study(make_material_table(2, 40), genuine="lactose").model


@pytest.mark.slow
def test_predict_returns_class_and_quantity_in_one_table(two_target_model):
    new_scans = make_material_table(4, 10, seed=1)
    result = two_target_model.predict(new_scans)
    assert list(result) == COLUMNS.split()
    labels, values = (result[result["target"] == name] for name in ("material", "water"))
    assert labels["predicted"].tolist()[:30] == new_scans["material"].tolist()[:30]
    assert labels[["lower", "upper"]].isna().all(axis=None)
    assert (labels["status"][:30] == "ok").mean() > 0.8
    assert set(labels["status"][30:]) == {"outlier"} and set(labels["candidates"][30:]) == {""}
    np.testing.assert_allclose(
        values["predicted"][:30].astype(float), 10 * new_scans["1200"][:30], 0.05
    )


@pytest.mark.slow
def test_overlapping_classes_are_both_candidates():
    frame = make_material_table(1, 120, material=["a", "b"] * 60)
    frame.loc[frame["material"] == "b", "1200"] += 0.009
    result = fit_small_study(frame).model.predict(make_material_table(1, 100, seed=1))
    ambiguous = result[result["status"] == "warning"]
    assert 3 < len(ambiguous) < 70
    assert "a; b" in set(ambiguous["candidates"])


@pytest.mark.slow
def test_defective_spectrum_affects_only_its_row(two_target_model, one_class_model):
    new_scans = make_material_table(1, 4, seed=1)
    new_scans.iloc[0, 5], new_scans.iloc[1, 2:] = np.nan, 0.5
    new_scans.iloc[2, 2:] *= 1.5
    for model in two_target_model, one_class_model:
        result = model.predict(new_scans).query("target == 'material'")
        assert result["status"].tolist() == ["outlier"] * 3 + ["ok"]
        assert result["predicted"].isna().tolist() == [True, True, False, False]
        assert "lacks a number" in result["reason"].iloc[0] and "flat" in result["reason"].iloc[1]


@pytest.mark.slow
def test_rejected_spectrum_has_outlier_status(one_class_model):
    result = one_class_model.predict(make_material_table(3, 20, seed=1))
    assert set(zip(result["predicted"], result["status"], strict=True)) == {
        ("lactose", "ok"),
        ("other", "outlier"),
    }
    assert set(result["predicted"][20:]) == {"other"}


@pytest.mark.slow
def test_claim_is_pass_fail_or_undecided(two_target_model, one_class_model):
    new_scans = make_material_table(4, 4, seed=2).iloc[[0, 2, 0, 2, 12, 13]]
    new_scans["label"] = ["LACTOSE ", "talc", "", "chalk", "talc", "sucrose"]
    result = two_target_model.predict(new_scans, claimed="label").query("target == 'material'")
    assert result["claim"].tolist() == ["pass", "fail", "", "fail", "fail", "undecided"]
    assert result["status"].tolist()[:2] == ["ok", "warning"]
    assert (
        one_class_model.predict(new_scans, claimed="lactose")["claim"].tolist()
        == ["pass"] * 4 + ["fail"] * 2
    )
    with raises_code("unknown_claim", claimed="lable"):
        two_target_model.predict(new_scans, claimed="lable")
    with raises_code("not_a_quantity", claimed_option=Option("claimed")):
        two_target_model.predict(new_scans, spec="material=1:2")


def test_average_combines_labels_by_majority_vote(two_target_model, one_class_model):
    new_scans = (
        make_material_table(4, 4, seed=2)
        .iloc[[0, 2, 0, 2, 12, 0, 12, 13]]
        .assign(sample=list("AAABBCCC"))
    )
    # The scans of A get one label, but their water contents disagree.
    for model, first_status in (two_target_model, "outlier"), (one_class_model, "ok"):
        result = model.predict(new_scans, average=True)
        assert result["sample"].unique().tolist() == list("ABC")
        labels = result.query("target == 'material'")
        assert labels["status"].tolist() == [first_status, "outlier", "outlier"]
        assert labels["n_scans"].tolist() == [3, 2, 3]
    assert (
        two_target_model.predict(new_scans, average=True)["target"].tolist()
        == ["material", "water"] * 3
    )


def test_disagreeing_scans_make_claim_undecided(two_target_model):
    new_scans = make_material_table(4, 4, seed=2).iloc[[0, 2, 0, 0, 0]].assign(sample=list("AAABB"))
    labels = two_target_model.predict(new_scans, average=True, claimed="lactose").query(
        "target == 'material'"
    )
    assert labels["claim"].tolist() == ["undecided", "pass"]
    assert labels["reason"].iloc[0].startswith("its scans disagree in water")


def test_scans_with_different_labels_make_spec_undecided(two_target_model):
    scans = two_target_model.predict(
        make_material_table(4, 4, seed=2).iloc[[0, 0, 0]].assign(sample="A")
    )
    scans.loc[0, "predicted"] = "talc"
    averages = average_scans(scans, Monitor())
    water = apply_spec_to_averages(averages, scans, {"water": (-100, 100)}).iloc[1]
    assert (water["spec"], water["status"]) == ("undecided", "warning")
    assert "its scans disagree in material" in water["reason"]


@pytest.mark.slow
def test_validate_grades_class_models_and_detects_calibration_spectra(
    two_target_model, one_class_model, tmp_path
):
    new_scans = make_material_table(4, 10, seed=1)
    result = calibrant.validate(
        two_target_model, new_scans.assign(water=new_scans["1200"] * 10), out=tmp_path
    )
    assert result.targets["material"].passed and "water" in result.targets
    summary = json.loads((tmp_path / "validation.json").read_text())["targets"]["material"]
    assert (summary["metrics"]["n"], summary["metrics"]["balanced_accuracy"]) == (40, 1)
    swapped = new_scans.replace({"material": {"talc": "starch", "starch": "talc"}})
    assert (
        "fails on accuracy, starch, talc"
        in calibrant.validate(two_target_model, swapped).targets["material"].headline
    )
    assert (
        calibrant.validate(one_class_model, new_scans).targets["material"].metrics["specificity"]
        == 1
    )
    assert not calibrant.validate(
        one_class_model, new_scans.iloc[:10].assign(material="fake")
    ).passed
    with raises_code("too_few_validation_samples") as caught:
        calibrant.validate(two_target_model, make_material_table(3, 20))
    assert "was in the calibration" in caught.value.message


def test_export_and_transfer_reject_class_target(two_target_model):
    with raises_code("not_a_quantity", name="material"):
        calibrant.export(two_target_model, "material")
    with raises_code("not_a_quantity", name="material"):
        calibrant.transfer(
            two_target_model, make_material_table(seed=1), primary=make_material_table(seed=1)
        )


@pytest.mark.slow
def test_cli_fits_predicts_validates_and_inspects_one_class_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_material_table(2, 20).to_csv("lots.csv", index=False)
    make_material_table(2, 5, seed=2).to_csv("new.csv", index=False)

    def run_command(command_line):
        result = CliRunner().invoke(app, command_line.split())
        assert result.exit_code == 0, result.output
        return result.stdout

    assert "rejects 100%" in run_command(
        "fit lots.csv --target material --genuine starch --jobs 1 --out a"
    )
    run_command("fit lots.csv --study a/study.toml --jobs 1 --out b")
    run_command("predict b/model.calibrant new.csv --claimed material --out new-results.csv")
    assert pd.read_csv("new-results.csv")["predicted"].tolist()[:5] == ["other"] * 5
    assert "material passes" in run_command("validate a/model.calibrant new.csv --out checks")
    assert "learned from 20 samples" in run_command("inspect a/model.calibrant")
