"""Undeclared groups are detected if they leak information, and not otherwise."""

import numpy as np
import pytest

from calibrant import fit
from calibrant.quality.group_thresholds import GroupThresholds
from calibrant.quality.replicate_runs import find_equal_reference_runs
from calibrant.quality.surrogate_ridge import SurrogateRidge
from calibrant.split import index_samples
from calibrant.split.group_candidates import get_id_stems, is_categorical, truncate_to_days
from tests.study.helpers import assert_same_results, make_dataset, make_mixtures, make_study

STUDY = make_study([{"method": "PLS", "max_components": 15}])
LOT = np.arange(96) // 6


def make_lots(seed=0):
    """Return lots with a random reference each, and spectra too different to be duplicates."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(16, 60)).cumsum(axis=1)[LOT] + rng.normal(size=(96, 60)).cumsum(axis=1) / 2
    X += rng.normal(0, 0.2, (16, 60))[LOT]
    return X, rng.normal(size=16)[LOT] + rng.normal(0, 0.03, 96)


X, Y = make_lots()
SHUFFLED = np.random.default_rng(1).permutation(96)
DATASET_FACTORIES = {
    "the column 'Charge'": lambda: make_dataset(X, y=Y, Charge=1000 + LOT).take(SHUFFLED),
    "the column 'when'": lambda: make_dataset(
        X, y=Y, when=[f"2024-03-{lot + 1:02} 08:{row % 60:02}" for row, lot in enumerate(LOT)]
    ).take(SHUFFLED),
    "the stems of the IDs": lambda: make_dataset(
        X, [f"A{lot}_{row % 6 + 1}" for row, lot in enumerate(LOT)], y=Y
    ).take(SHUFFLED),
    "runs of rows": lambda: make_dataset(X, y=Y),
}


@pytest.mark.slow
@pytest.mark.parametrize("source", DATASET_FACTORIES)
def test_random_values_by_lot_give_no_usable_model(source):
    data = DATASET_FACTORIES[source]()
    target, ungrouped = (
        fit(data, "y", group=group, study=STUDY).target() for group in (None, "none")
    )
    assert ungrouped.scores["cv"]["r2"] > 0.8
    assert not target.verdict.usable
    finding = target.verdict.findings[0]
    assert (finding.code, finding.values["sources"]) == ("groups_detected", source)
    assert 14 <= target.samples["group"].nunique() <= 17
    ungrouped_rmse = target.scores["cv_without_groups"]["rmse"]
    assert ungrouped_rmse < 0.7 * target.scores["cv"]["rmse"]


@pytest.mark.slow
def test_detected_groups_equal_declared_groups_and_are_recorded(tmp_path):
    data = DATASET_FACTORIES["the column 'Charge'"]()
    result = fit(data, "y", study=STUDY, out=tmp_path)
    assert_same_results(result, fit(data, "y", group="charge", study=STUDY))
    assert 'column = "Charge"' in (tmp_path / "study.toml").read_text("utf-8")
    assert_same_results(fit(data, study=tmp_path / "study.toml"), result)


def test_long_run_of_blanks_is_split_into_samples():
    y = np.where(LOT < 5, 0.0, LOT * 7 % 11 + 1.0)
    scores = SurrogateRidge.from_spectra(X).get_scores(8)
    assert find_equal_reference_runs(y, scores, GroupThresholds()).tolist() == LOT.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("n_labels", [3, 12, 30])
def test_random_labels_change_nothing(n_labels):
    spectra, y = make_mixtures(60)
    labels = np.random.default_rng(n_labels).integers(n_labels, size=60)
    unlabelled = fit(make_dataset(spectra, y=y), "y", study=STUDY)
    labelled = fit(make_dataset(spectra, y=y, label=labels), "y", study=STUDY)
    assert_same_results(labelled, unlabelled)
    assert labelled.describe() == unlabelled.describe()


@pytest.mark.slow
def test_a_table_sorted_by_rounded_references_has_no_groups():
    spectra, y = make_mixtures(120)
    order = np.argsort(y)
    target = fit(make_dataset(spectra[order], y=y[order].round(1)), "y", study=STUDY).target()
    assert target.cleaning_record.groups == []


@pytest.mark.slow
def test_column_with_few_levels_is_held_out_but_not_grouped():
    spectra, y = make_mixtures(90)
    instrument = np.arange(90) % 3
    spectra += np.random.default_rng(0).normal(0, 0.3, (3, 30))[instrument]
    target = fit(make_dataset(spectra, y=y, device=instrument), "y", study=STUDY).target()
    assert target.samples["group"].nunique() == 90
    assert target.summary.held_out_levels["device"]["rmse"] > 1.3 * target.scores["cv"]["rmse"]
    finding = target.verdict.findings[-1]
    assert (finding.code, finding.values["column"]) == ("unseen_level_error", "device")


@pytest.mark.slow
def test_group_detection_ignores_test_rows():
    spectra, y = make_mixtures(40, 60)
    test = make_dataset(X, [f"t{row}" for row in range(96)], y=Y, lot=LOT)
    data = make_dataset(spectra, y=y, lot=np.arange(40) // 4)
    assert fit(data, "y", test=test, study=STUDY).target().cleaning_record.groups == []


def test_equal_references_in_large_lot_are_not_replicates():
    spectra, y = make_mixtures(200)
    index = index_samples(spectra, None, np.arange(200) // 50, y.round(1))
    assert index.n_samples > 190 > 120 > len(set(zip(index.group, y.round(1), strict=True)))


def test_id_stems_and_days_parse_common_formats():
    ids = np.array(["A12_2", "A12-b", "A12 (3)", "A12c", "A12 rep 1", "A12r2", "A12"], object)
    assert set(get_id_stems(ids)) == {"A12"}
    times = np.array(["3/25/24 2:30 PM", "2024-03-25T08:00:01", "45376.604", "45376"], object)
    assert truncate_to_days(times).tolist() == ["3/25/24", "2024-03-25", "45376", "45376"]
    assert is_categorical(times[2:]) and not is_categorical(np.array(["1.5", "2", "n.d."], object))
