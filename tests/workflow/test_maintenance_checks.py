"""Transfer, update, validate and averaging do not report success on data that cannot support it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant.workflow.update.trials import Trial, select_best_trial
from tests.assertions import get_codes, raises_code
from tests.classify.helpers import fit_small_study, make_material_table
from tests.model.helpers import (
    fit_calibration,
    make_mixtures,
    simulate_second_instrument,
    with_columns,
)
from tests.study import helpers as study_helpers

X, Y = study_helpers.make_mixtures(70)
IDS = np.array([f"s{row}" for row in range(70)])
LINES = np.array(["A", "B"] * 35)


@pytest.fixture(scope="module")
def model():
    return fit_calibration(make_mixtures(200), ["analyte", "interferent_1"])


def make_table(rows, y=Y):
    return study_helpers.make_dataset(X[rows], IDS[rows], y=y[rows], line=LINES[rows])


def fit_regression(data, **options):
    return calibrant.fit(data, "y", study=study_helpers.make_study(), jobs=1, **options)


def get_warnings(result):
    return {message.code: message for message in result.target().verdict.concerns}


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "factor"), [([3], 100), (slice(None), 10), (slice(None), 0.1)])
def test_transfer_rejects_references_in_other_units(model, rows, factor):
    standards = make_mixtures(20, seed=1)
    references = standards.reference("analyte").copy()
    references[rows] *= factor
    with raises_code("implausible_references", name="analyte") as caught:
        calibrant.transfer(model, with_columns(standards, analyte=references))
    if rows == [3]:
        assert "in 1 standard," in str(caught.value)
        assert f"{standards.ids[3]} has" in str(caught.value)


def test_transfer_rejects_small_units_on_another_instrument(model):
    standards = simulate_second_instrument(make_mixtures(20, seed=1))
    with raises_code("implausible_references", name="analyte"):
        calibrant.transfer(
            model, with_columns(standards, analyte=standards.reference("analyte") / 10)
        )


@pytest.mark.parametrize("gain", [0.1, 1, 10])
def test_transfer_accepts_a_very_different_instrument(model, gain):
    standards = simulate_second_instrument(make_mixtures(20, seed=1))
    transferred = calibrant.transfer(model, replace(standards, X=gain * standards.X))
    assert "Errors are against the references" in transferred.provenance["transfers"][0]["summary"]


@pytest.mark.slow
def test_transfer_with_primary_names_error_baseline(model):
    standards = make_mixtures(12, seed=1)
    transferred = calibrant.transfer(
        model, simulate_second_instrument(standards), primary=standards
    )
    assert (
        "predictions, not against references" in transferred.provenance["transfers"][0]["summary"]
    )


@pytest.mark.slow
def test_one_class_validation_fails_without_genuine_samples():
    training, new = make_material_table(3, 30), make_material_table(3, 30, seed=1)
    model = fit_small_study(training, genuine="lactose").model
    data = pd.concat([training.query("material == 'lactose'"), new.query("material != 'lactose'")])
    validation = calibrant.validate(model, data)
    assert not validation.passed
    assert "too few genuine samples" in validation.targets["material"].headline
    assert "(this very spectrum was in the calibration): S0x" in " ".join(validation.notes)


@pytest.mark.slow
def test_validation_headline_names_untested_classes():
    samples = make_material_table(3, 60)
    new = samples[1::2].query("material != 'talc'")
    headline = calibrant.validate(fit_small_study(samples[::2]).model, new).headline
    assert headline == "Validation passed for material. Untested: material talc."


@pytest.mark.parametrize("heading", ["Instrument ID", "instrument_no.", "InstrumentSerialNumber"])
def test_instrument_headings_are_recognised(model, heading):
    data = with_columns(
        make_mixtures(20, seed=1), instrument=["NIR"] * 20, **{heading: ["1", "2"] * 10}
    )
    levels = calibrant.validate(model, data).targets["analyte"].levels
    assert [level.name for level in levels] == [f"{heading} 1", f"{heading} 2"]


def test_validation_names_ids_that_count_as_one_sample(model):
    data = replace(make_mixtures(20, seed=1).take(np.r_[:20, 4]), ids=IDS[:21])
    validation = calibrant.validate(model, data)
    assert validation.targets["analyte"].metrics["n"] == 20
    note = validation.notes[get_codes(validation.notes).index("ids_merged")]
    assert note.values["merged_ids"] == "s4/s20"


def test_disagreement_in_one_target_blocks_every_pass(model):
    candidates = make_mixtures(60, seed=1)
    analyte, other = (
        model.target(name).predict(candidates.X) for name in ("analyte", "interferent_1")
    )
    has_equal_other = np.abs(other[:, None] - other) < model.target("interferent_1").interval.rmsecv
    distances = np.abs(analyte[:, None] - analyte) * has_equal_other
    pair = np.unravel_index(distances.argmax(), distances.shape)
    scans = replace(candidates.take(np.r_[pair, 0, 0]), ids=["A", "A", "B", "B"])
    results = model.predict(scans, average=True, spec="interferent_1=-100:100")
    assert results["spec"].tolist() == ["", "undecided", "", "pass"]
    assert results["predicted"].isna().tolist() == [True, True, False, False]
    assert results["reason"][1].startswith("its scans disagree in analyte")


@pytest.mark.slow
@pytest.mark.parametrize("sample_count", [2, 4])
def test_few_new_samples_get_no_weight(sample_count):
    new = make_table(slice(45, 45 + sample_count), Y + 0.5 * Y.std())
    updated = calibrant.update(fit_regression(make_table(slice(45))), new, jobs=1)
    assert updated.record["parent"]["weight"] == 1
    assert get_warnings(updated)["update_weight_untested"].values["sample_count"] == sample_count


@pytest.mark.parametrize(
    ("weighted_losses", "expected_weight"),
    [([0.7] * 12, 3), ([0.95] * 12, 1), ([0.0] * 6 + [1.7] * 6, 1)],
)
def test_weight_needs_a_large_and_consistent_gain(weighted_losses, expected_weight):
    rows = pd.DataFrame({"target": "y", "sample": IDS[:12], "scan": 1, "group": range(12)})
    trials = [
        Trial(weight, None, None, rows.assign(updated=losses))
        for weight, losses in ((1, 1.0), (3, weighted_losses))
    ]
    assert select_best_trial(trials).weight == expected_weight


@pytest.mark.slow
def test_update_warns_only_if_earlier_samples_get_worse():
    parent, rows = fit_regression(make_table(slice(45))), slice(45, 60)
    biased = calibrant.update(parent, make_table(rows, Y + Y.std()), jobs=1)
    assert get_warnings(biased)["update_error_increased"].values["subset"] == "earlier"
    clean = calibrant.update(parent, make_table(rows), jobs=1)
    assert "update_error_increased" not in get_warnings(clean)
    assert clean.record["parent"]["weight"] == 1


@pytest.mark.slow
def test_update_reports_rows_filtered_by_where():
    parent = fit_regression(make_table(slice(50)), where={"line": "A"})
    updated = calibrant.update(parent, make_table(slice(50, 70)), jobs=1)
    warnings = " ".join(updated.target().verdict.concerns)
    assert "Only the 10 of 20 scans" in warnings
    assert "line = A" in warnings
