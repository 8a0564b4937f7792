"""Valid rows stay in a fit, corrupt scans are set aside, and faults of a column are reported."""

import re

import numpy as np
import pytest

import calibrant
from tests.study.helpers import make_dataset, make_mixtures, make_study

pytestmark = pytest.mark.slow

X, AMOUNTS = make_mixtures(60, 60)
Y = 20 + AMOUNTS
DROPPING_STUDY = make_study(data={"set_aside_blunders": True})
STEP = 0.2 * np.ptp(X) * (np.arange(60) > 30)


def fit_target(data, target="y", **options):
    return calibrant.fit(data, target, jobs=1, **{"study": DROPPING_STUDY, **options}).target()


def get_gross_error_sample_ids(result):
    return {record.sample for record in result.cleaning_record.blunders}


def replace_rows(values, rows, replacement):
    values = values.copy()
    values[rows] = replacement
    return values


def test_curved_relation_is_not_reported_as_swap():
    result = fit_target(calibrant.demo_data().take(slice(120)), "fat")
    assert get_gross_error_sample_ids(result) == set()
    assert not any("swapped" in text for text in result.verdict.findings)


def test_high_soil_references_are_retained(shared):
    soils = calibrant.read(shared / "data" / "soil.csv")
    rows = np.flatnonzero(np.isfinite(soils.reference("Ciso")))
    for seed in range(12):
        subset = soils.take(np.random.default_rng(seed).permutation(rows)[:60])
        assert get_gross_error_sample_ids(fit_target(subset, "Ciso")) == set()


@pytest.mark.parametrize("rich_count", [1, 2, 3])
def test_few_samples_of_high_level_product_are_retained(rich_count):
    other_band = 6 * np.exp(-(((np.linspace(0, 1, 60) - 0.62) / 0.08) ** 2))
    rich = slice(rich_count)
    data = make_dataset(
        replace_rows(X, rich, X[rich] + other_band), y=replace_rows(Y, rich, 10 * Y[rich])
    )
    assert get_gross_error_sample_ids(fit_target(data)) == set()


@pytest.mark.parametrize(
    "settings",
    [
        make_study(),
        {"extends": "quick", "search": [{"models": ["PLS"]}]},
        {"extends": "quick", "add_to_search": True, "search": [{"models": ["PCR"]}]},
    ],
)
def test_custom_search_flags_gross_error_without_dropping_it(settings):
    result = fit_target(make_dataset(X, y=replace_rows(Y, 7, 10 * Y[7])), study=settings)
    assert result.scores["cv"]["n"] == 60
    assert "s7 (ten times too large)" in result.verdict.findings[0]


def test_preset_and_its_saved_study_set_aside_gross_error(tmp_path):
    data = make_dataset(X, y=replace_rows(Y, 7, 10 * Y[7]))
    assert get_gross_error_sample_ids(
        fit_target(data, study=None, preset="quick", out=tmp_path)
    ) == {"s7"}
    other = make_dataset(X, y=replace_rows(Y, 9, 10 * Y[9]))
    assert get_gross_error_sample_ids(fit_target(other, study=tmp_path / "study.toml")) == {"s9"}


def test_suggested_exclusion_selects_only_flagged_scan_and_target():
    ids = [f"s{row // 2}" for row in range(60)]
    spectra = X[:30].repeat(2, axis=0) + np.random.default_rng(0).normal(0, 0.01, X.shape)
    y = Y[:30].repeat(2)
    data = make_dataset(spectra, ids, y=replace_rows(y, 7, -999), z=y)
    finding = fit_target(data, ["y", "z"], study=make_study()).verdict.findings[0]
    options = list(finding.values["exclude_option"].value)
    assert options == ["s3,scan=2,target=y"]
    assert '--exclude "s3,scan=2,target=y"' in finding.format_for_cli()
    result = calibrant.fit(data, ["y", "z"], study=make_study(), exclude=options)
    assert [result.target(name).scores["cv"]["n_scans"] for name in "yz"] == [59, 60]


def test_several_decimal_errors_in_large_set_are_set_aside():
    spectra, y = make_mixtures(150, 60)
    result = fit_target(make_dataset(spectra, y=replace_rows(y, slice(4), 100 * y[:4])))
    assert get_gross_error_sample_ids(result) == {"s0", "s1", "s2", "s3"}


def test_decimal_error_at_range_limit_is_set_aside():
    meat = calibrant.demo_data().take(slice(80))
    fat = meat.reference("fat")
    row = int(np.argsort(fat)[-1])
    data = make_dataset(meat.X, y=replace_rows(fat, row, 10 * fat[row]))
    assert get_gross_error_sample_ids(fit_target(data)) == {f"s{row}"}


def test_unusable_headline_reports_mixed_units():
    verdict = fit_target(make_dataset(X, y=replace_rows(Y, slice(6), 10 * Y[:6]))).verdict
    assert not verdict.usable
    assert verdict.headline.endswith("The references seem to be in mixed units.")


def test_any_number_of_missing_value_codes_is_set_aside():
    result = fit_target(make_dataset(X, y=replace_rows(Y, slice(25), -999)))
    assert get_gross_error_sample_ids(result) == {f"s{row}" for row in range(25)}


@pytest.mark.parametrize(("rows", "factor"), [(slice(6), 10), (slice(20), 10), (slice(6), 0.001)])
def test_mixed_units_are_reported_and_not_corrected(rows, factor):
    y = replace_rows(AMOUNTS, rows, factor * AMOUNTS[rows])
    result = fit_target(make_dataset(X, y=y))
    assert result.verdict.findings[0].code == "references_in_mixed_units"
    assert result.samples["reference"].tolist() == pytest.approx(y.tolist())


@pytest.mark.parametrize(
    ("start", "stop", "shift", "direction"),
    [(20, 30, 1, "below"), (20, 30, -1, "above"), (0, 60, 1, "below")],
)
def test_shifted_block_is_reported_and_not_dropped(start, stop, shift, direction):
    y = replace_rows(Y, slice(start, stop), np.roll(Y[start:stop], shift))
    result = fit_target(make_dataset(X, y=y))
    finding = result.verdict.findings[0]
    assert get_gross_error_sample_ids(result) == set()
    assert (finding.code, finding.values["direction"]) == ("references_shifted", direction)
    assert [int(row) for row in re.findall(r"s(\d+)", finding)] == pytest.approx(
        [start, stop - 1], abs=2
    )


@pytest.mark.parametrize("rows", [[7], [7, 20, 41]])
@pytest.mark.parametrize("corrupt", [lambda x: 8 * x, lambda x: x + STEP])
def test_corrupt_scans_are_set_aside_by_default(rows, corrupt):
    clean = fit_target(make_dataset(X, y=Y), study=make_study())
    result = fit_target(
        make_dataset(replace_rows(X, rows, corrupt(X[rows])), y=Y), study=make_study()
    )
    assert get_gross_error_sample_ids(result) == {f"s{row}" for row in rows}
    finding = result.verdict.findings[0]
    assert (finding.code, finding.values["set_aside_count"]) == ("rows_set_aside", len(rows))
    assert finding.values["total"] == "60 calibration scans"
    assert result.scores["cv"]["rmse"] < 1.1 * clean.scores["cv"]["rmse"]


def test_sample_with_all_replicates_corrupt_is_set_aside():
    spectra = X[:20].repeat(3, axis=0) + np.random.default_rng(0).normal(0, 0.01, X.shape)
    spectra[9:12] += STEP
    result = fit_target(make_dataset(spectra, np.arange(60) // 3, y=Y[:20].repeat(3)))
    assert [record.row for record in result.cleaning_record.blunders] == [10, 11, 12]


def test_classification_sets_aside_corrupt_scan_but_not_small_class():
    labels = np.where(np.median(AMOUNTS) < AMOUNTS, "high", "low").astype(object)
    labels[:3] = "other"
    spectra = replace_rows(X, slice(3), 8 * X[:3, ::-1])
    spectra[7] += STEP
    result = fit_target(make_dataset(spectra, y=labels), study=make_study(models=["PLSDA"]))
    assert get_gross_error_sample_ids(result) == {"s7"}


def test_defect_in_cropped_range_is_ignored():
    data = make_dataset(replace_rows(X, (7, 55), 30), y=Y)
    cropping = make_study(pretreatments=[[{"method": "Crop", "ranges": [[1000, 1090]]}]])
    assert get_gross_error_sample_ids(fit_target(data, study=cropping)) == set()
    assert get_gross_error_sample_ids(fit_target(data, study=make_study())) == {"s7"}


def test_corrupt_wheat_scan_is_set_aside(shared):
    wheat = calibrant.read(shared / "data" / "wheat_instruments.csv")
    data = wheat.take(wheat.labels("instrument") == "A2")
    result = fit_target(data, "protein", group="wheat", study=make_study(models=["PLS"]))
    wheats = dict(zip(data.ids, data.labels("wheat"), strict=True))
    assert {wheats[sample] for sample in get_gross_error_sample_ids(result)} == {"w20140190"}
    assert result.scores["cv"]["rmse"] < 0.3
