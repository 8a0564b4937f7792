"""A gross error is set aside and reported, and a sample with a large residual is not."""

import tomllib

import numpy as np
import pytest

from calibrant import fit, load
from tests.study.helpers import assert_same_results, make_dataset, make_mixtures, make_study

X, AMOUNTS = make_mixtures(60)
Y = 20 + AMOUNTS
ORDER = np.argsort(Y[:45])
LOW, HIGH = ORDER[4], ORDER[40]
ROLES = np.where(np.arange(60) < 45, "cal", "test")
SET_ASIDE_SETTINGS = {"set_aside_blunders": True}
STUDY = make_study(pretreatments=[[], ["SNV"]], data=SET_ASIDE_SETTINGS)


def fit_with_test_split(X=X, y=Y, **options):
    return fit(make_dataset(X, y=y, set=ROLES), "y", split="set", **{"study": STUDY, **options})


def replace_rows(values, changes):
    values = values.copy()
    for row, value in changes.items():
        values[row] = value
    return values


@pytest.fixture(scope="module")
def result_without_gross_errors():
    return fit_with_test_split().target()


NOISE = np.random.default_rng(0).normal(size=30)
GROSS_ERRORS = {
    "ten times too large": ({7: 10 * Y[7]}, {}),
    "ten times too small": ({7: Y[7] / 10}, {}),
    "a hundred times too large": ({7: 100 * Y[7], 9: 100 * Y[9]}, {}),
    f"swapped with s{HIGH}?": ({LOW: Y[HIGH], HIGH: Y[LOW]}, {}),
    "0 is a code": ({7: 0}, {}),
    "-999 is a code": ({7: -999}, {}),
    "9999 is a code": ({7: 9999}, {}),
    "flat scan": ({}, {7: 1.0}),
    "corrupt scan": ({}, {7: NOISE}),
    "far stronger": ({}, {7: 100 * X[7]}),
}


@pytest.mark.slow
@pytest.mark.parametrize("cause", GROSS_ERRORS)
def test_gross_error_is_reported_first_and_barely_affects_model(result_without_gross_errors, cause):
    references, scans = GROSS_ERRORS[cause]
    target = fit_with_test_split(replace_rows(X, scans), replace_rows(Y, references)).target()
    assert set(target.left_out["sample"]) == {f"s{row}" for row in references | scans}
    assert cause in target.verdict.findings[0]
    assert target.verdict.grade == result_without_gross_errors.verdict.grade == "good"
    for evaluation in ("cv", "test"):
        assert (
            target.scores[evaluation]["rmse"]
            < 1.3 * result_without_gross_errors.scores[evaluation]["rmse"]
        )
    assert target.model.interval.base < 1.3 * result_without_gross_errors.model.interval.base
    assert Y.min() <= min(target.model.calibrated_range) < max(target.model.calibrated_range) < 26
    assert target.scores["cv_with_blunders"]["n"] == 45
    assert target.scores["cv_with_blunders"]["rmse"] > target.scores["cv"]["rmse"]


@pytest.mark.slow
def test_cv_with_blunders_includes_error_of_set_aside_row():
    target = fit_with_test_split(y=replace_rows(Y, {7: 9999})).target()
    errors = (target.samples["predicted"] - target.samples["reference"])[:44]
    pooled = np.append(errors, target.model.predict(X[[7]]) - 9999)
    assert target.scores["cv_with_blunders"]["rmse"] == pytest.approx(np.sqrt(np.mean(pooled**2)))


@pytest.mark.slow
def test_clean_data_has_no_rows_set_aside(result_without_gross_errors):
    assert result_without_gross_errors.left_out.empty
    assert "cv_with_blunders" not in result_without_gross_errors.scores


@pytest.mark.slow
def test_large_residual_is_flagged_but_retained():
    target = fit_with_test_split(y=replace_rows(Y, {7: Y[7] + 13.7})).target()
    assert target.left_out.empty
    assert "s7" in set(target.outlier_candidates["sample"])


@pytest.mark.slow
def test_blanks_with_zero_reference_are_retained():
    y = np.concatenate([[0, 0], np.linspace(1, 10, 28)])
    band = np.exp(-(np.linspace(-3, 3, 30) ** 2))
    spectra = np.outer(y, band) + np.random.default_rng(0).normal(0, 0.01, (30, 30))
    assert (
        fit(make_dataset(spectra, y=y), "y", study=make_study(data=SET_ASIDE_SETTINGS))
        .target()
        .left_out.empty
    )


@pytest.mark.slow
def test_swapped_scans_are_detected_among_replicates():
    rng = np.random.default_rng(0)
    spectra = np.repeat(X[:20], 3, axis=0) + rng.normal(0, 0.02, (60, 30))
    y = np.repeat(AMOUNTS[:20] + rng.normal(0, 0.4, 20), 3)
    low, high = np.argsort(y)[[6, 54]]
    data = make_dataset(
        spectra, np.arange(60) // 3, y=replace_rows(y, {low: y[high], high: y[low]})
    )
    target = fit(data, "y", study=make_study(data=SET_ASIDE_SETTINGS)).target()
    assert [record.row - 1 for record in target.cleaning_record.blunders] == sorted([low, high])


@pytest.mark.slow
def test_many_scale_errors_are_reported_as_mixed_units():
    target = fit_with_test_split(
        y=replace_rows(Y, {row: 100 * Y[row] for row in range(5)})
    ).target()
    assert target.left_out.empty
    finding = target.verdict.findings[0]
    assert finding.code == "references_in_mixed_units"
    assert (finding.values["factor_name"], finding.values["direction"]) == ("a hundred", "large")
    assert set(finding.values["samples"].ids) == {f"s{row}" for row in range(5)}


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"keep_blunders": True}, {"study": make_study(data={"set_aside_blunders": False})}]
)
def test_keep_blunders_disables_cleaning(options):
    target = fit_with_test_split(y=replace_rows(Y, {7: 9999}), **options).target()
    assert (target.scores["cv"]["n"], target.verdict.usable) == (45, False)


@pytest.mark.slow
def test_gross_error_in_test_set_is_reported_and_counted(result_without_gross_errors):
    target = fit_with_test_split(y=replace_rows(Y, {50: 10 * Y[50]})).target()
    assert target.scores["cv"] == result_without_gross_errors.scores["cv"]
    assert target.scores["test"]["n"] == 15
    assert target.scores["test"]["rmse"] > 40
    assert "s50 (ten times too large)" in target.verdict.findings[0]
    assert target.verdict.usable


@pytest.mark.slow
def test_missing_value_code_is_reported_for_outlying_test_scan():
    target = fit_with_test_split(
        replace_rows(X, {50: X[50] + 0.2 * NOISE}), replace_rows(Y, {50: -999})
    ).target()
    assert target.samples["status"][50] == "outlier"
    assert "s50 (-999 is a code" in target.verdict.findings[0]
    assert target.verdict.usable


@pytest.mark.slow
def test_recorded_cleaning_applies_only_to_same_rows(tmp_path):
    wrong_y = replace_rows(Y, {7: -999})
    first, saved = fit_with_test_split(y=wrong_y, out=tmp_path), tmp_path / "study.toml"
    (cleaning_record,) = tomllib.loads(saved.read_text("utf-8"))["decided"]
    assert [record["sample"] for record in cleaning_record["blunders"]] == ["s7"]
    assert "s7" not in str(load(tmp_path / "model.calibrant").provenance)
    assert_same_results(fit_with_test_split(y=wrong_y, study=saved), first)
    assert fit_with_test_split(study=saved).target().left_out.empty
    saved.write_text(saved.read_text("utf-8").replace("is a code", "was a code"), "utf-8")
    assert "was a code" in fit_with_test_split(y=wrong_y, study=saved).describe()


@pytest.mark.slow
def test_integer_class_codes_give_warning(result_without_gross_errors):
    assert (
        "look like class codes" in fit_with_test_split(y=np.digitize(Y, [22, 24]) + 1.0).describe()
    )
    assert not any("class codes" in text for text in result_without_gross_errors.verdict.concerns)
