import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from calibrant import validate
from calibrant.model import build_target_model
from calibrant.split import index_samples
from calibrant.targets.regression.standards import build_standards_checklist
from tests.assertions import raises_code
from tests.model.helpers import fit_calibration, fit_pls_per_target, make_mixtures, with_columns


@pytest.fixture(scope="module")
def model():
    return fit_calibration(make_mixtures(200), ["analyte", "interferent_1"])


@pytest.fixture
def validation_dataset():
    validation_dataset = make_mixtures(40, seed=1)
    return replace(validation_dataset, columns=validation_dataset.columns[["analyte"]])


def get_check_outcomes(target):
    return {(check.standard[:3], check.check): check.outcome for check in target.checks}


@pytest.mark.slow
def test_good_model_passes_with_correct_metrics(model, validation_dataset):
    result = validate(model, validation_dataset)
    target = result.targets["analyte"]
    errors = model.target("analyte").predict(validation_dataset.X) - validation_dataset.reference(
        "analyte"
    )
    assert result.passed
    assert target.metrics["bias"] == pytest.approx(errors.mean())
    assert target.metrics["sep"] == pytest.approx(errors.std(ddof=1))
    assert get_check_outcomes(target)["AST", "Agreement"] == "pass"
    assert 0 < target.detection.lod_min < target.detection.lod_max < target.detection.loq_max
    skipped = [note.values["name"] for note in result.notes if note.code == "target_not_validated"]
    assert skipped == ["interferent_1"]


def test_bias_fails_validation(model, validation_dataset):
    result = validate(
        model,
        with_columns(validation_dataset, analyte=validation_dataset.reference("analyte") + 0.3),
    )
    assert not result.passed
    assert "fails on bias" in result.targets["analyte"].headline


def test_control_chart_follows_dates_not_file_order(model, validation_dataset):
    day = np.random.default_rng(0).permutation(40)
    dates = (pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")).strftime("%d/%m/%Y")
    drifted = validation_dataset.reference("analyte") - 0.05 * np.maximum(day - 20, 0)
    target = validate(model, with_columns(validation_dataset, analyte=drifted, Date=dates)).targets[
        "analyte"
    ]
    assert target.chart["sample"].tolist() == validation_dataset.ids[np.argsort(day)].tolist()
    assert len(target.alarms) > 8
    assert target.alarms.index.min() > 20


def test_replicates_count_once_and_give_the_repeatability(model):
    validation_dataset = make_mixtures(8, seed=1, n_scans=6)
    target = validate(model, validation_dataset).targets["analyte"]
    scans = model.target("analyte").predict(validation_dataset.X).reshape(8, 6)
    assert target.metrics["n"] == len(target.chart) == 8
    assert target.repeatability == pytest.approx(np.sqrt(scans.var(axis=1, ddof=1).mean()))
    assert target.repeatability == pytest.approx(model.target("analyte").linear.noise_sd, rel=0.3)
    assert get_check_outcomes(target)["AST", "Precision"] == "pass"
    assert get_check_outcomes(target)["ISO", "Independent samples"] == "validation set inadequate"
    renamed = with_columns(
        replace(validation_dataset, ids=np.arange(48)), oil=validation_dataset.ids
    )
    assert validate(model, renamed, group="oil").targets["analyte"].metrics["n"] == 8


def test_excluded_samples_are_listed_with_reasons(model, validation_dataset):
    training = make_mixtures(200)
    validation_dataset.columns.loc[:2, "analyte"] = ["", "lost", training.labels("analyte")[0]]
    validation_dataset.X[2], validation_dataset.ids[2], validation_dataset.X[3, 0] = (
        training.X[0],
        training.ids[0],
        np.nan,
    )
    result = validate(model, validation_dataset)
    reasons = [row["reason"] for row in result.provenance["left_out"]]
    for reason, fragment in zip(reasons, ["no ref", "lost", "calibration", "lacks"], strict=True):
        assert fragment in reason
    assert result.targets["analyte"].metrics["n"] == 36


def test_validate_rejects_training_data_and_missing_references(model, validation_dataset):
    with raises_code("too_few_validation_samples") as caught:
        validate(model, make_mixtures(200))
    caught.match("was in the calibration")
    with raises_code("no_references"):
        validate(model, replace(validation_dataset, columns=pd.DataFrame()))


@pytest.mark.slow
def test_outputs_are_strict_json_and_escaped_html_with_backups(model, validation_dataset, tmp_path):
    validation_dataset.ids[0], validation_dataset.X[0, 5] = "<img src=x>", 3.0
    validate(model, validation_dataset, out=tmp_path)
    first = (tmp_path / "validation.json").read_text()
    summary = json.loads(first, parse_constant=pytest.fail)
    assert list(summary["targets"]["analyte"]["checks"][0])[-2:] == ["note", "p_value"]
    assert summary["model"]["data_hash"] == model.provenance["data_hash"]
    assert summary["targets"]["analyte"]["control_chart"]["alarms"][0]["sample"] == "<img src=x>"
    page = (tmp_path / "validation.html").read_text(encoding="utf-8")
    assert "<img src=x>" not in page
    assert "&lt;img src=x&gt;" in page
    validate(model, validation_dataset.take(slice(1, None)), out=tmp_path)
    assert (tmp_path / "validation.1.json").read_text() == first


def test_leverage_matches_the_hat_matrix_and_counts_samples():
    validation_dataset = make_mixtures(30)
    narrow = replace(
        validation_dataset,
        X=validation_dataset.X[:, ::15],
        axis=validation_dataset.axis.take(slice(None, None, 15)),
    )
    centred = narrow.X - narrow.X.mean(axis=0)
    hat = np.diag(centred @ np.linalg.pinv(centred))
    for technique in ("PLS", "PCR", "MLR", None):
        fit = fit_pls_per_target(narrow.take(np.arange(30).repeat(2)), technique=technique)[
            "analyte"
        ]
        np.testing.assert_allclose(fit.rows["leverage"][::2], hat)
        assert fit.model.linear.calibration_leverage.largest == pytest.approx(hat.max())
        if technique:
            np.testing.assert_allclose(fit.model.compute_leverage(narrow.X), hat)


def test_checklist_is_not_applicable_outside_astm_scope(validation_dataset):
    fit = fit_pls_per_target(make_mixtures(), technique=None)["analyte"]
    y, index = validation_dataset.reference("analyte"), index_samples(validation_dataset.X)
    for rows in (slice(0), slice(None)):
        table = build_standards_checklist(
            fit, validation_dataset.X[rows], y[rows], index.take(rows)
        )
        outcome = table.set_index("check")["outcome"]
        assert outcome["Technique"] == outcome["Leverage"] == "not applicable"


def test_training_spectra_are_detected_after_renaming_and_rounding(model):
    training = make_mixtures(200)
    with raises_code("too_few_validation_samples", sample_count=0) as caught:
        validate(model, replace(training, X=training.X.round(6), ids=np.arange(200)))
    caught.match("was in the calibration")


def test_untrained_rows_affect_only_the_interval():
    validation_dataset, clean = make_mixtures(), fit_calibration(make_mixtures()).target()
    y = np.append(272, validation_dataset.reference("analyte")[1:])
    fit = build_target_model(
        "analyte",
        clean.operation,
        validation_dataset.X,
        y,
        index_samples(validation_dataset.X, validation_dataset.ids),
        clean.predict(validation_dataset.X),
        description="PLS",
        train_mask=np.arange(60) > 0,
    )
    assert fit.model.calibrated_range == (y[1:].min(), y[1:].max())
    assert fit.model.summary.n_samples == fit.rows["leverage"].count() == 59
    assert fit.model.interval.rmsecv > 25


@pytest.mark.slow
def test_only_fit_checklist_names_calibration_samples(validation_dataset):
    training, residual = make_mixtures(), "Spectral residual (RMSSR)"
    training.X[7, 30] += 1
    fit = fit_pls_per_target(training)["analyte"]
    table = build_standards_checklist(
        fit, training.X[:0], np.zeros(0), index_samples(training.X).take(slice(0))
    )
    assert training.ids[7] in table.set_index("check").loc[residual, "note"]
    checks = validate(fit_calibration(training), validation_dataset).targets["analyte"].checks
    assert "of the calibration samples" in next(c.note for c in checks if c.check == "Leverage")
