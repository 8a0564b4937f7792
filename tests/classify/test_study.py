"""Class and one-class targets, from a table to a verdict."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

import calibrant
from calibrant.evaluate.classification_metrics import Rate
from calibrant.select import UVE
from tests.assertions import raises_code
from tests.classify.datasets import EXPECTED, make_materials
from tests.classify.helpers import SMALL_STUDY, fit_small_study, make_material_table
from tests.report.browser import MARKUP_STRINGS, open_page

pytestmark = pytest.mark.slow


def join_concerns(result):
    return " ".join(result.target().verdict.concerns)


def make_noise_table(n, seed):
    return pd.DataFrame(
        np.random.default_rng(seed).normal(size=(n, 40)), columns=make_material_table().columns[2:]
    )


@pytest.mark.parametrize(("hits", "n", "lower", "upper", "_"), EXPECTED["clopper_pearson"]["rows"])
def test_exact_intervals_match_r(hits, n, lower, upper, _):
    rate = Rate.from_fraction(hits / n, n)
    assert (rate.lower, rate.upper) == pytest.approx((lower, upper))


def test_default_search_writes_consistent_results(tmp_path):
    meats = calibrant.demo_data().take(slice(0, None, 3))
    grade = np.array(["lean", "medium", "rich"])[np.digitize(meats.reference("fat"), [10, 25])]
    result = calibrant.fit(meats, pd.DataFrame({"grade": grade}), split="set", jobs=1, out=tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())["targets"]["grade"]
    rows = pd.read_csv(tmp_path / "predictions.csv").query("role == 'test'")
    expected = balanced_accuracy_score(rows["reference"], rows["predicted"])
    assert summary["test"]["balanced_accuracy"] == pytest.approx(expected)
    assert summary["cv"]["balanced_accuracy"] > 0.8
    assert sum(summary["model"].values()) == pytest.approx(1)
    assert not summary["failed"]
    assert {"Acceptance plot", "Scores by class", "The bands that separate"} <= set(
        result.figures()
    )


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_labels_give_no_usable_model(seed):
    frame = make_material_table()
    frame["material"] = np.random.default_rng(seed).permutation(frame["material"])
    result = fit_small_study(frame)
    assert "no usable model" in result.target().verdict.headline
    assert set(result.model.predict(frame)["status"]) == {"outlier"}


@pytest.mark.parametrize("declared", [True, False])
def test_random_labels_on_replicates_give_no_usable_model(declared):
    samples = np.arange(90) // 3
    frame = make_noise_table(30, 0).iloc[samples].reset_index(drop=True) + 0.01 * make_noise_table(
        90, 1
    )
    frame = frame.assign(material=np.array(["a", "b"])[samples % 2], jar=samples)
    target = fit_small_study(frame, group="jar" if declared else None).target()
    assert not target.verdict.usable
    assert target.scores["cv"]["n"] == 30


def test_rows_sharing_class_or_group_count_as_separate_samples():
    assert fit_small_study(make_material_table(5, 8)).target().scores["cv"]["n"] == 40
    by_day = fit_small_study(
        make_material_table(2, 24, day=np.arange(48) % 4), group="day"
    ).target()
    assert (by_day.scores["cv"]["n"], by_day.verdict.grade) == (48, "good")


def test_library_with_five_samples_per_class_rejects_unknown_classes():
    (X, codes), (new_scans, true_codes) = make_materials(40, 5), make_materials(50, 5, seed=1)
    names = np.array([f"M{number}" for number in range(50)])
    study = {"validation": {"folds": 5}, "search": [{"models": ["ShrinkageLDA"]}]}
    target = fit_small_study(X, pd.Series(names[codes]), study=study).target()
    assert (target.scores["cv"]["n"], target.verdict.grade) == (200, "good")
    result, is_trained_class = target.model.assess(new_scans), true_codes < 40
    assert (
        result["predicted"][is_trained_class].tolist()
        == names[true_codes[is_trained_class]].tolist()
    )
    assert (result["status"][is_trained_class] == "ok").mean() > 0.9
    assert set(result["status"][~is_trained_class]) == {"outlier"}


def test_label_variants_are_merged_and_blank_labels_excluded():
    frame = make_material_table()
    frame.loc[:3, "material"] = ["Lactose", " LACTOSE ", "", "n/a"]
    frame["material"] = frame["material"].replace("talc", "none")
    result = fit_small_study(frame)
    assert result.target().model.classes == ("lactose", "none", "starch")
    assert "'lactose' = 'Lactose' = 'LACTOSE'" in join_concerns(result)
    assert result.target().left_out["sample"].tolist() == ["S0x002", "S0x003"]


def test_numeric_labels_are_classes_only_on_request():
    frame = make_material_table(code=np.repeat(["10", "2", "3.0"], 12))
    assert fit_small_study(frame, "code").target().kind == "quantity"
    assert fit_small_study(frame, "code", kind="class").target().model.classes == ("2", "3.0", "10")
    assert fit_small_study(frame, "code", genuine="3").target().model.classes == ("3.0",)
    censored = make_material_table(fat=["<0.05"] * 20 + ["n.d."] * 4 + list(map(str, range(12))))
    assert fit_small_study(censored, "fat").target().kind == "quantity"


def test_singleton_class_is_excluded_and_reported():
    frame = make_material_table()
    frame.loc[5, "material"] = "lactoze"
    result = fit_small_study(frame)
    assert result.target().scores["cv"]["balanced_accuracy"] == 1
    assert "a class needs two to be tested): S0x005" in join_concerns(result)


@pytest.mark.parametrize(
    ("labels", "options", "code", "hint"),
    [
        (["talc"] * 36, {}, "single_class", "--genuine"),
        ([f"about {n}.5" for n in range(36)], {}, "singleton_classes", "plain numbers"),
        (["talc"] * 36, {"genuine": "tal"}, "unknown_genuine_class", "Did you mean 'talc'"),
        (
            ["talc"] * 2 + ["other"] * 34,
            {"genuine": "talc"},
            "too_few_genuine_samples",
            "5 spectra",
        ),
        (["talc", "other"] * 18, {"kind": "classes!"}, "invalid_choice", "Did you mean 'class'"),
    ],
)
def test_invalid_class_target_raises_with_hint(labels, options, code, hint):
    with raises_code(code) as caught:
        fit_small_study(make_material_table(material=labels), **options)
    assert hint in caught.value.message.format_for_cli()


def test_class_absent_from_training_fold_has_zero_recall():
    frame = make_material_table().iloc[:27]
    study = SMALL_STUDY | {"validation": {"folds": 3, "scheme": "contiguous"}}
    target = fit_small_study(frame, study=study).target()
    assert target.classification_details.results_by_split["cv"].recalls[2].value == 0
    assert target.model.assess(target.X)["predicted"].tolist() == frame["material"].tolist()


def test_class_only_in_test_set_is_rejected_and_does_not_change_model():
    result = fit_small_study(make_material_table(), test=make_material_table(4, 5, seed=1))
    target = result.target()
    assert target.model.classes == ("lactose", "starch", "talc")
    assert (target.scores["test"]["n"], target.scores["test"]["balanced_accuracy"]) == (20, 1)
    assert set(target.samples.query("reference == 'sucrose'")["status"]) == {"outlier"}
    assert "has not learned sucrose" in join_concerns(result)
    pd.testing.assert_frame_equal(
        result.model.predict(make_material_table()),
        fit_small_study(make_material_table()).model.predict(make_material_table()),
    )


def test_mislabelled_sample_is_reported_and_does_not_widen_limits():
    frame = make_material_table()
    frame.loc[0, "material"] = "talc"
    result = fit_small_study(frame)
    assert "S0x000" in result.describe()
    assert set(result.model.predict(make_material_table(5, 5, seed=1).iloc[15:])["status"]) == {
        "outlier"
    }


@pytest.mark.parametrize("genuine", [None, "lactose"])
def test_defective_scans_are_excluded_and_reported(genuine):
    frame = make_material_table(3, 20)
    frame.iloc[3, 2:] *= 100
    frame.iloc[30, 2:] = 0.0
    result = fit_small_study(frame, genuine=genuine)
    target = result.target()
    assert target.left_out["sample"].tolist() == ["S0x003", "S0x030"]
    assert "cross-validated balanced accuracy" in result.describe()
    assert (target.candidates["error"] == "").all()


def test_non_members_do_not_change_one_class_model():
    frame, new_scans = make_material_table(3, 20), make_material_table(3, 5, seed=1)
    with_non_members, members_only = (
        fit_small_study(rows, genuine="Lactose") for rows in (frame, frame.iloc[:20])
    )
    pd.testing.assert_frame_equal(
        with_non_members.model.predict(new_scans), members_only.model.predict(new_scans)
    )
    assert with_non_members.target().scores["cv"]["specificity"] == 1
    assert "specificity" not in members_only.target().scores["cv"]
    assert "still unknown" in members_only.target().verdict.headline


def test_one_class_model_is_unusable_only_if_it_accepts_non_members():
    result = fit_small_study(
        make_material_table(1, 50, material=["pure", "fake"] * 25), genuine="pure"
    )
    assert "no usable model" in result.target().verdict.headline
    assert "ok" not in set(result.model.predict(make_material_table(1, 10, seed=1))["status"])
    assert (
        fit_small_study(make_material_table(2, 25).iloc[:26], genuine="lactose")
        .target()
        .verdict.usable
    )


def test_published_limits_reach_the_saved_model_unchanged():
    frame, new_scans = make_material_table(1, 25), make_material_table(1, 60, seed=1)
    method = {"method": "DDSIMCA", "n_components": 5, "limit": "moments"}
    model = fit_small_study(
        frame, genuine="lactose", study={"search": [{"models": [method]}]}
    ).model
    estimator = calibrant.classify.DDSIMCA(5, limit="moments").fit(frame.iloc[:, 2:])
    np.testing.assert_allclose(
        model.predict(new_scans)["distance"], -estimator.score_samples(new_scans.iloc[:, 2:])
    )


@pytest.mark.parametrize("column", ["lot", "date"])
def test_confounding_column_gives_warning(column):
    days = pd.date_range("2024-03-01", periods=36, freq="7h").astype(str)
    in_blocks = days if column == "date" else np.arange(36) // 6
    confounded = fit_small_study(make_material_table(**{column: in_blocks}))
    assert f"'{column}' alone predicts" in join_concerns(confounded)
    assert confounded.target().verdict.grade == "rough"
    mixed = np.random.default_rng(0).permutation(in_blocks)
    assert "alone predicts" not in join_concerns(
        fit_small_study(make_material_table(**{column: mixed}))
    )


def test_detection_rate_increases_with_adulterant_level():
    pure, other = make_material_table(1, 60), make_material_table(2, 1).iloc[1, 2:].to_numpy(float)
    levels = np.r_[np.zeros(30), np.repeat([0.001, 10, 30], 10)]
    pure.iloc[:, 2:] += levels[:, None] / 100 * (other - pure.iloc[:, 2:])
    frame = pure.assign(added=levels, material=np.where(levels > 0, "blend", "pure"))
    chart = fit_small_study(frame, genuine="pure").figures()["Detection against level"].data[0]
    assert list(chart.x) == pytest.approx([0, 0.001, 10, 30])
    assert max(chart.y[:2]) < 30 and list(chart.y[2:]) == [100, 100]


def test_selector_keeps_informative_channel_of_every_class():
    codes, X = np.arange(60) % 3, make_noise_table(60, 0).to_numpy().copy()
    X[np.arange(60), np.array([2, 17, 35])[codes]] += 6
    labels = np.array(["a", "b", "c"])[codes]
    support = UVE().fit(X, labels).support_
    assert support[[2, 17, 35]].all() and support.mean() < 0.5
    study = {"search": [{"selections": ["UVE"], "models": ["PLSDA"]}]}
    frame = pd.DataFrame(X, columns=make_material_table().columns[2:]).assign(material=labels)
    assert (
        fit_small_study(frame, study=study | {"validation": {"folds": 3}}).target().verdict.usable
    )


def test_class_target_supports_repeats_nesting_permutations_and_averaging(tmp_path):
    frame = make_material_table(3, 12, sample=np.repeat([f"P{n}" for n in range(18)], 2))
    validation = {"folds": 3, "repeats": 2, "nested": True, "permutations": 2}
    study = SMALL_STUDY | {"validation": validation, "data": {"average_replicates": True}}
    target = fit_small_study(frame, study=study, out=tmp_path).target()
    assert (len(target.samples), target.scores["cv"]["balanced_accuracy"]) == (18, 1)
    assert max(target.summary.scrambling.scores) < 0.8


def test_report_escapes_class_labels(tmp_path):
    fit_small_study(make_material_table(5, 6, material=np.repeat(MARKUP_STRINGS, 6)), out=tmp_path)
    with open_page(tmp_path / "report.html") as page:
        text = page.inner_text("main")
    assert all(label in text for label in MARKUP_STRINGS)
