"""Unusable models and reused calibration samples must not pass a validation."""

from dataclasses import replace

import numpy as np
import pytest

from calibrant import fit, load, transfer, validate
from calibrant.model import ModelVerdict
from tests.assertions import raises_code
from tests.model.helpers import (
    fit_calibration,
    make_mixtures,
    simulate_second_instrument,
    with_columns,
)

CALIBRATION, NEW = make_mixtures(100), make_mixtures(40, seed=1)


@pytest.fixture(scope="module")
def model():
    return fit_calibration(CALIBRATION)


def get_check(result, name):
    return next(check for check in result.targets["analyte"].checks if check.check == name)


def count_validated_samples(model, data):
    return validate(model, data).targets["analyte"].metrics["n"]


@pytest.mark.slow
def test_unusable_model_passes_no_spec_or_validation_after_transfer(model, tmp_path):
    verdict = ModelVerdict("unusable", {"R²": 0.1}, {"samples": 100})
    unusable = replace(model, targets={"analyte": replace(model.target(), verdict=verdict)})
    transfer(unusable, make_mixtures(20, seed=2), out=tmp_path / "moved")
    for candidate in (unusable, load(tmp_path / "moved")):
        for average in (False, True):
            table = candidate.predict(NEW.take([0, 0]), average, spec="analyte=-100:100")
            assert set(table["status"]) | set(table["spec"]) == {"outlier", "undecided"}
        result = validate(candidate, NEW, out=tmp_path)
        assert not result.passed
        assert "unusable" in result.targets["analyte"].headline
        assert "Verdict: unusable (R² 0.1; samples: 100)" in candidate.describe()


@pytest.mark.parametrize("reference_std", [1, 0.1])
def test_a_model_without_a_verdict_fails_if_it_only_predicts_the_mean(reference_std):
    rng = np.random.default_rng(0)
    mean_predictor = fit_calibration(
        with_columns(CALIBRATION, analyte=rng.normal(10, 1, 100)), components=1
    )
    result = validate(mean_predictor, with_columns(NEW, analyte=rng.normal(10, reference_std, 40)))
    assert not result.passed
    assert get_check(result, "Error against spread").outcome == "fail"


@pytest.mark.slow
def test_good_model_passes_on_a_narrow_reference_range(model):
    population = make_mixtures(4000, seed=2)
    narrow = population.take(np.argsort(np.abs(population.reference("analyte") - 20))[:25])
    result = validate(model, narrow)
    assert result.targets["analyte"].metrics["r2"] < 0.2
    assert get_check(result, "Error against spread").outcome == "pass"


def test_new_scans_of_calibration_samples_are_left_out(model):
    rescans = replace(
        CALIBRATION, X=CALIBRATION.X + np.random.default_rng(0).normal(0, 3e-3, CALIBRATION.X.shape)
    )
    with raises_code("too_few_validation_samples") as caught:
        validate(model, rescans)
    assert caught.match("this sample was in the calibration")
    mixed = make_mixtures(40, seed=1)
    mixed.X[0], mixed.ids[0] = rescans.X[0], rescans.ids[0].upper()
    mixed.columns.loc[0, "analyte"] = rescans.labels("analyte")[0]
    assert count_validated_samples(model, mixed) == 39


@pytest.mark.slow
def test_recurring_ids_with_other_references_are_new_samples(model):
    sizes = [
        count_validated_samples(model, replace(make_mixtures(40, seed), ids=CALIBRATION.ids[:40]))
        for seed in range(1, 9)
    ]
    assert sizes == [40] * 8


@pytest.mark.slow
def test_sample_fingerprints_give_false_positives_for_guessed_references(model):
    (fingerprints,) = model.target().fingerprints
    guesses = np.arange(0, 50, 0.1)[:, None]
    matches = [
        fingerprints.match_samples([name], y)[0] for name in CALIBRATION.ids[:5] for y in guesses
    ]
    assert 0.008 < np.mean(matches) < 0.025


@pytest.mark.slow
@pytest.mark.parametrize("paired", [False, True])
def test_transfer_standards_are_excluded_from_validation(model, paired, tmp_path):
    standards = simulate_second_instrument(NEW)
    secondary = replace(standards, columns=standards.columns[[]]) if paired else standards
    transfer(model, secondary, primary=NEW if paired else None, out=tmp_path / "moved")
    for data in (replace(standards, ids=range(40)), simulate_second_instrument(NEW, seed=5)):
        with raises_code("too_few_validation_samples") as caught:
            validate(tmp_path / "moved", data)
        assert caught.match("was in the transfer")
    assert (
        count_validated_samples(
            tmp_path / "moved", simulate_second_instrument(make_mixtures(30, seed=2))
        )
        == 30
    )


def test_spectral_residual_check_uses_the_validation_samples(model):
    name, spiked = "Spectral residual (RMSSR)", make_mixtures(40, seed=1)
    spiked.X[3, 20] += 0.5
    assert get_check(validate(model, spiked), name).value == pytest.approx(
        0.5 / np.sqrt(60), rel=0.2
    )
    assert spiked.ids[3] in get_check(validate(model, spiked), name).note


@pytest.mark.slow
@pytest.mark.parametrize("grade", ["good", "unusable"])
def test_verdict_is_stored_in_final_and_linear_model(grade, tmp_path):
    shuffled = with_columns(CALIBRATION, analyte=CALIBRATION.labels("analyte")[::-1])
    study = {"format": 1, "search": [{"models": ["PLS"]}]}
    fit(CALIBRATION if grade == "good" else shuffled, "analyte", study=study, jobs=1).save(tmp_path)
    for name in ("model", "linear"):
        saved = load(tmp_path / f"{name}.calibrant")
        assert ("ok" in saved.predict(NEW)["status"].tolist()) == (grade == "good")
        assert f"Verdict: {grade} " in saved.describe()
        assert saved.target().verdict.counts == {"calibration samples": 100}


CROP = {"method": "Crop", "ranges": [1100, 2000]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pretreatments", "is_ignored"),
    [
        ([[CROP], [CROP, "SNV"], ["SavitzkyGolay", CROP]], True),
        ([[CROP], []], False),
        ([["SNV", CROP]], False),
    ],
)
def test_noise_is_ignored_in_a_range_that_every_candidate_crops(pretreatments, is_ignored):
    study = {"format": 1, "search": [{"pretreatments": pretreatments, "models": ["PLS"]}]}
    model = fit(CALIBRATION, "analyte", study=study, jobs=1).model
    noise = (NEW.axis.values > 2300) * np.random.default_rng(0).normal(0, 0.5, NEW.X.shape)
    table = model.predict(replace(NEW, X=NEW.X + noise))
    assert table.equals(model.predict(NEW)) if is_ignored else set(table["status"]) == {"outlier"}


@pytest.mark.slow
def test_uncropped_linear_model_detects_outliers_on_all_channels():
    study = {"format": 1, "search": [{"pretreatments": [[CROP]], "models": ["LSSVR"]}]}
    result = fit(CALIBRATION.take(slice(30)), "analyte", study=study, jobs=1).target()
    assert not result.model.guard.channel_mask.all()
    assert result.linear_model.guard.channel_mask.all()
