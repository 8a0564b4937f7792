"""Shuffling a table's rows changes no metric, and the output tables follow the file's order."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from calibrant import fit, regress
from tests.study.helpers import PLS, make_dataset, make_mixtures, make_study

SAMPLE_COUNT, SCAN_COUNT = 60, 2
TARGETS = {
    "quantity": {"target": "y", "study": make_study([PLS, "BandRidge"])},
    "classes": {"target": "grade", "preset": "quick"},
    "one-class": {"target": "grade", "genuine": "low", "preset": "quick"},
}


def make_table(seed=0):
    """Return 20 lots of 3 samples, each scanned twice, with references tied by rounding."""
    rng = np.random.default_rng(seed)
    X, y = make_mixtures(SAMPLE_COUNT, seed=seed)
    sample = np.arange(SAMPLE_COUNT).repeat(SCAN_COUNT)
    lot = sample // 3
    X = X[sample] + rng.normal(0, 0.1, (len(sample), 30)) + rng.normal(0, 0.15, (20, 30))[lot]
    return make_dataset(
        X.round(2),
        [f"s{number}" for number in sample],
        y=y[sample].round(),
        grade=np.where(y[sample] < 3, "low", "high"),
        lot=[f"L{number}" for number in lot],
        set=np.where(lot % 4 == 0, "test", "cal"),
    )


def shuffle_rows(data, seed=1):
    return data.take(np.random.default_rng(seed).permutation(len(data)))


def replace_ids_with_row_numbers(data):
    return replace(data, ids=np.arange(1, len(data) + 1))


def get_sorted_target_summaries(result):
    """Return summary.json's targets, with the lists that follow the file's order sorted."""
    targets = result.to_summary()["targets"]
    for target in targets.values():
        for key in ("suspects", "set_aside", "left_out"):
            target[key].sort(key=str)
    return targets


def replace_strings_with_none(value):
    if isinstance(value, dict):
        return {key: replace_strings_with_none(item) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_strings_with_none(item) for item in value]
    return None if isinstance(value, str) else value


def assert_same_predictions(actual, expected):
    unseen = make_table(seed=5)
    pd.testing.assert_frame_equal(
        actual.model.predict(unseen), expected.model.predict(unseen), check_exact=True
    )


@pytest.mark.slow
@pytest.mark.parametrize("target_type", TARGETS)
def test_declared_groups_are_invariant_to_row_order(target_type):
    data = make_table()
    expected, actual = (
        fit(table, group="lot", split="set", jobs=1, **TARGETS[target_type])
        for table in (data, shuffle_rows(data))
    )
    assert get_sorted_target_summaries(actual) == get_sorted_target_summaries(expected)
    assert_same_predictions(actual, expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"data": {"group": "lot", "splitter": "stratified"}},
        {"data": {"group": "lot", "splitter": "cluster"}},
        {"data": {"group": "lot", "average_replicates": True, "screens": ["pca"]}},
        {"data": {"group": "lot"}, "validation": {"scheme": "random", "repeats": 2}},
        {"data": {"group": "none"}, "validation": {"permutations": 2}},
    ],
    ids=str,
)
def test_other_settings_are_invariant_to_row_order(settings):
    data = make_table()
    expected, actual = (
        fit(table, "y", study=make_study(**settings), jobs=1)
        for table in (data, shuffle_rows(data))
    )
    assert get_sorted_target_summaries(actual) == get_sorted_target_summaries(expected)
    assert_same_predictions(actual, expected)


@pytest.mark.slow
def test_row_number_ids_are_invariant_to_row_order():
    data = make_table()
    is_test = data.labels("set") == "test"
    expected, actual = (
        fit(
            replace_ids_with_row_numbers(reorder(data.take(~is_test))),
            "y",
            test=replace_ids_with_row_numbers(reorder(data.take(is_test))),
            group="lot",
            study=make_study(),
            jobs=1,
        )
        for reorder in (lambda table: table, shuffle_rows)
    )
    assert replace_strings_with_none(
        get_sorted_target_summaries(actual)
    ) == replace_strings_with_none(get_sorted_target_summaries(expected))
    assert_same_predictions(actual, expected)


@pytest.mark.slow
def test_output_tables_follow_the_file():
    data = shuffle_rows(make_table())
    data.X[data.ids == data.ids[7]] *= 3
    settings = make_study(data={"screens": ["pca"], "set_aside_blunders": False})
    result = fit(data, "y", group="lot", study=settings, jobs=1).target()
    samples = result.samples
    assert samples["sample"].tolist() == data.ids.tolist()
    assert samples["scan"].tolist() == (samples.groupby("sample").cumcount() + 1).tolist()
    np.testing.assert_array_equal(result.X, data.X)
    np.testing.assert_array_equal(result.y, data.reference("y"))
    np.testing.assert_array_equal(result.pretreated, data.X[result.pretreated.index])
    final = result.predictions.query("candidate == 'Final model' and repeat == 0")
    assert final["row"].tolist() == list(range(len(data)))
    np.testing.assert_array_equal(final["predicted"], samples["predicted"])
    assert (
        result.outlier_candidates["sample"].tolist()
        == data.ids[result.outlier_candidates["row"]].tolist()
    )
    (screen,) = result.screens.values()
    assert screen.flagged[7]
    np.testing.assert_array_equal(screen.flagged, samples["screened"])


@pytest.mark.slow
def test_class_details_follow_the_file():
    data = shuffle_rows(make_table())
    rows = (
        fit(data, "grade", group="lot", preset="quick", jobs=1).target().classification_details.rows
    )
    assert np.array(rows.labels)[rows.y_true].tolist() == data.labels("grade").tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheme", "expected"), [("contiguous", np.arange(40) // 10), ("venetian", np.arange(40) % 4)]
)
def test_positional_folds_follow_the_file(scheme, expected):
    X, y = make_mixtures(40)
    result = fit(make_dataset(X, y=y), "y", study=make_study(validation={"scheme": scheme}), jobs=1)
    assert result.target().samples["fold"].tolist() == expected.tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    "block",
    [{"models": [PLS | {"cv": "contiguous"}]}, {"models": [PLS], "inner_cv": ["contiguous"]}],
)
def test_positional_inner_folds_follow_the_file(block):
    X, y = make_mixtures(40)
    result = fit(make_dataset(X, y=y), "y", study={"search": [block]}, jobs=1).target()
    expected = regress.PLS(max_components=5, cv="contiguous").fit(X, y).get_tuning().error
    assert result.candidates.query("not baseline")["own_rmsecv"].item() == pytest.approx(expected)


@pytest.mark.slow
def test_detected_groups_are_invariant_to_row_order():
    data = make_table()
    lot = np.arange(len(data)) // 6
    y = np.random.default_rng(0).normal(size=20).round(1)[lot]
    data = replace(data, columns=data.columns.assign(y=y))
    expected, actual = (
        fit(table, "y", study=make_study(), jobs=1) for table in (data, shuffle_rows(data))
    )
    assert get_sorted_target_summaries(expected)["y"]["groups_found"] == [
        {"by": "column", "column": "lot"}
    ]
    assert get_sorted_target_summaries(actual) == get_sorted_target_summaries(expected)
