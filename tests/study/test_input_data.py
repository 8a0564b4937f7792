"""How a study handles the rows and columns of its input."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from calibrant import fit
from calibrant.data.messages import SampleIds
from tests.assertions import raises_code
from tests.study.helpers import PLS, make_dataset, make_mixtures, make_study

X, Y = make_mixtures()
SPLIT = np.where(np.arange(40) < 30, "cal", "test").astype(object)


@pytest.mark.slow
def test_missing_references_are_left_out_per_target():
    first, second = Y.astype(object), (2 * Y).astype(object)
    first[3], second[[4, 5]] = "", ["<LOD", "NA"]
    result = fit(
        make_dataset(X, Fat=first, water=second), ["fat ", "water", "FAT"], study=make_study()
    )
    fat, water = result.targets
    assert fat.left_out.to_numpy().tolist() == [["s3", "no reference value"]]
    assert water.left_out["sample"].tolist() == ["s4", "s5"]
    assert "<LOD" in water.left_out["reason"][0]
    assert [target.scores["cv"]["n"] for target in result.targets] == [39, 38]
    assert [(row["target"], row["sample"]) for row in result.provenance["left_out"]] == [
        ("Fat", "s3"),
        ("water", "s4"),
        ("water", "s5"),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("values", [Y, Y[:, None], pd.Series(Y), pd.DataFrame({"y": Y})])
def test_references_accept_vector_or_table(values):
    expected = fit(make_dataset(X, y=Y), "y", study=make_study()).target().scores
    assert fit(X, values, study=make_study()).target("y").scores == expected


@pytest.mark.slow
def test_split_column_ignores_case_and_empty_cells():
    roles = SPLIT.copy()
    roles[[0, 1, 39]] = ["", "CAL", " Test "]
    target = fit(make_dataset(X, y=Y, set=roles), "y", split="set", study=make_study()).target()
    assert (target.scores["cv"]["n"], target.scores["test"]["n"]) == (29, 10)
    assert target.left_out["sample"].tolist() == ["s0"]


@pytest.mark.slow
def test_groups_share_fold_and_unlabelled_rows_are_own_groups():
    groups = np.array([f"lot{row // 4}" for row in range(40)], object)
    groups[1], groups[32:] = "LOT0", ""
    target = fit(make_dataset(X, y=Y, lot=groups), "y", group="lot", study=make_study()).target()
    assert (target.samples["fold"][:32].groupby(np.arange(32) // 4).nunique() == 1).all()
    assert target.samples["group"].nunique() == 8 + 8


@pytest.mark.slow
def test_overlap_of_test_set_and_calibration_is_reported():
    spectra, y, ids, groups = X.copy(), Y.copy(), [f"s{row}" for row in range(40)], np.arange(40)
    spectra[30], y[30], ids[31], groups[32] = X[0], Y[0], "s1", 2
    data = make_dataset(spectra, ids, y=y, set=SPLIT, lot=groups)
    target = fit(data, "y", split="set", group="lot", study=make_study()).target()
    for attribute, name in [("spectrum", "s30"), ("ID", "s1"), ("group", "s32")]:
        assert any(
            f"their {attribute}" in text and name in text for text in target.verdict.concerns
        )
    assert (target.scores["test"]["n"], target.scores["test_without_repeats"]["n"]) == (10, 7)


@pytest.mark.slow
def test_test_axis_may_be_reversed_and_wider():
    test = make_dataset(np.hstack([X[30:], X[30:, :2]]), range(10), y=Y[30:])
    test = replace(test, X=test.X[:, ::-1], axis=test.axis.take(slice(None, None, -1)))
    from_test_file = fit(
        make_dataset(X[:30], y=Y[:30]), "y", test=test, study=make_study()
    ).target()
    from_split_column = fit(
        make_dataset(X, y=Y, set=SPLIT), "y", split="set", study=make_study()
    ).target()
    assert from_test_file.scores["test"] == from_split_column.scores["test"]


@pytest.mark.slow
def test_flat_test_spectrum_is_reported_and_does_not_affect_selection():
    spectra = X.copy()
    spectra[35] = 0.1
    data = make_dataset(spectra, y=Y, set=SPLIT)
    target = fit(data, "y", split="set", study=make_study(pretreatments=[["SNV"]])).target()
    assert target.best_candidate.startswith("SNV")
    assert target.scores["test"]["n"] == 9
    warnings = {warning.code: warning for warning in target.verdict.concerns}
    assert warnings["test_samples_not_predicted"].values["samples"].ids == ("s35",)


@pytest.mark.slow
def test_log_references_are_reported_in_original_units():
    y = 100 * np.exp(Y)
    target = fit(make_dataset(X, y=y), "y", study=make_study(data={"transform": "log"})).target()
    errors = target.samples["predicted"] - y
    assert target.scores["cv"]["rmse"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert target.scores["cv_log"]["rmse"] < 0.1
    assert target.model.predict(X) == pytest.approx(y, rel=0.2)


@pytest.mark.slow
def test_component_curve_of_log_model_uses_log_scale():
    data = make_dataset(X, y=100 * np.exp(Y), set=SPLIT)
    target = fit(data, "y", split="set", study=make_study(data={"transform": "log"})).target()
    detail = target.details[target.best_candidate]
    curve = pd.DataFrame(detail.model_history["components"])
    assert detail.is_log_scale
    assert curve["rmsep"][curve["selected"]].item() == pytest.approx(
        target.scores["test_log"]["rmse"]
    )


@pytest.mark.slow
def test_excluded_sample_is_left_out_after_averaging():
    data = make_dataset(np.repeat(X, 2, axis=0), np.repeat(np.arange(40), 2), y=np.repeat(Y, 2))
    settings = make_study(data={"average_replicates": True, "exclude": ["7"]})
    target = fit(data, "y", study=settings).target()
    assert len(target.samples) == 39
    assert target.left_out.to_numpy().tolist() == [["7", "excluded on request"]]


@pytest.mark.slow
def test_intervals_after_averaging_cover_single_scans():
    rng = np.random.default_rng(1)

    def simulate_scans(spectra):
        return np.repeat(spectra, 9, axis=0) + rng.normal(0, 0.3, (9 * len(spectra), 30))

    data = make_dataset(simulate_scans(X), np.repeat(np.arange(40), 9), y=np.repeat(Y, 9))
    model = fit(data, "y", study=make_study(data={"average_replicates": True})).target().model
    spectra, y = make_mixtures(100, seed=1)
    predictions = model.assess(simulate_scans(spectra))
    assert (
        0.9
        < pd.Series(np.repeat(y, 9)).between(predictions["lower"], predictions["upper"]).mean()
        < 0.99
    )
    assert (predictions["status"] == "outlier").mean() < 0.1


@pytest.mark.slow
def test_split_column_overrides_study_splitter():
    settings = make_study(data={"splitter": {"method": "kennard_stone", "test_size": 0.5}})
    data = make_dataset(X, y=Y, set=SPLIT)
    assert fit(data, "y", study=settings).target().scores["test"]["n"] == 20
    assert fit(data, "y", split="set", study=settings).target().scores["test"]["n"] == 10


@pytest.mark.slow
def test_channel_constant_in_one_fold_fails_no_candidate():
    spectra = X.copy()
    spectra[:, 0] = np.where(np.arange(40) == 3, 0.2, 0.1)
    target = fit(
        make_dataset(spectra, y=Y), "y", study=make_study(pretreatments=[["Autoscale"]])
    ).target()
    assert (target.candidates["error"] == "").all()


@pytest.mark.slow
def test_folds_adapt_to_few_samples():
    assert (
        "8 folds"
        in fit(make_dataset(X[:8], y=Y[:8]), "y", study=make_study(folds=10))
        .target()
        .summary.protocol
    )
    with raises_code("too_many_folds", n_folds=10, n_groups=8):
        fit(make_dataset(X[:8], y=Y[:8]), "y", study=make_study(validation={"folds": 10}))
    scheme = {"search": [{"models": ["PLS"], "inner_cv": ["leave_one_out"]}]}
    target = fit(make_dataset(X[:6], y=Y[:6]), "y", study=scheme).target()
    assert (
        target.details[target.best_candidate].model_history["components"]["n_components"].max() <= 4
    )


@pytest.mark.slow
def test_failed_candidate_is_reported_and_others_continue():
    outside = {"method": "Crop", "ranges": [[5000, 6000]]}
    target = fit(
        make_dataset(X, y=Y), "y", study=make_study(pretreatments=[[], [outside]])
    ).target()
    assert target.verdict.usable
    assert "5000" in target.candidates["error"].iloc[-1]
    values = {warning.code: warning.values for warning in target.verdict.concerns}[
        "candidates_failed"
    ]
    assert (values["failed_count"], values["candidate_count"]) == (1, 3)
    with raises_code("all_candidates_failed") as caught:
        fit(make_dataset(X, y=Y), "y", study=make_study(pretreatments=[[outside]]))
    assert "5000" in caught.value.message.values["cause"]


@pytest.mark.slow
def test_selection_is_fitted_once_per_branch_and_fold(monkeypatch):
    from calibrant.select import VIP

    calls, learn = [], VIP._learn
    monkeypatch.setattr(VIP, "_learn", lambda self, data: calls.append(1) or learn(self, data))
    target = fit(
        make_dataset(X, y=Y), "y", study=make_study([PLS, "PCR"], selections=["VIP"]), jobs=1
    ).target()
    assert len(calls) == 4 + 1
    detail = target.details[target.best_candidate]
    assert detail.selection_frequency["share"][np.argmin(abs(np.linspace(0, 1, 30) - 0.3))] == 1
    assert target.model.predict(X) == pytest.approx(target.samples["fitted"].to_numpy())


@pytest.mark.slow
def test_large_studies_refit_only_the_chosen_models(monkeypatch):
    settings = make_study([PLS, "LSSVR"], pretreatments=[[], ["SNV"]])
    retained = fit(make_dataset(X, y=Y), "y", study=settings, jobs=1).target()
    monkeypatch.setattr("calibrant.study.execute.plan._MAX_MODEL_BYTES", 0)
    refitted = fit(make_dataset(X, y=Y), "y", study=settings, jobs=1).target()
    assert np.array_equal(retained.model.predict(X), refitted.model.predict(X))


def make_dataset_with_value(value):
    spectra = X.copy()
    spectra[2, 5] = value
    return make_dataset(spectra, y=Y)


@pytest.mark.parametrize(
    ("data", "options", "code", "values"),
    [
        (
            make_dataset_with_value(np.nan),
            {},
            "non_finite_spectra",
            {"source": "made.csv", "samples": SampleIds(["s2"]), "position": "1010 nm"},
        ),
        (make_dataset_with_value(np.inf), {}, "non_finite_spectra", {"samples": SampleIds(["s2"])}),
        (make_dataset(np.tile(X[0], (40, 1)), y=Y), {}, "identical_spectra", {}),
        (
            make_dataset(X, y=Y, lot=np.arange(40) % 2),
            {"group": "lot"},
            "too_few_samples",
            {"count": 2},
        ),
        (make_dataset(X, y=Y, lot=Y), {"group": "lots"}, "unknown_name", {"requested": "lots"}),
        (
            make_dataset(X, y=Y, set=["tset"] * 40),
            {"split": "set"},
            "invalid_role",
            {"samples": SampleIds(["s0"]), "hint": "Did you mean 'test'?"},
        ),
        (
            make_dataset(X, y=Y, set=SPLIT),
            {"split": "set", "test": make_dataset(X, y=Y)},
            "test_and_split",
            {},
        ),
        (make_dataset(X, y=Y), {"test": make_dataset(X[:, :9], y=Y)}, "test_axis_mismatch", {}),
        (
            make_dataset(X, y=Y),
            {"study": make_study(data={"exclude": ["S1"]})},
            "excluded_sample_not_found",
            {"hint": "Did you mean 's1'?"},
        ),
        (make_dataset(X, y=Y), {"follow_paper": True}, "paper_needs_test_set", {}),
        (make_dataset(X, y=Y), {"jobs": 0}, "jobs_out_of_range", {}),
        (make_dataset(X, y=Y), {"preset": "quick"}, "preset_and_study", {}),
        (
            make_dataset(X, y=Y),
            {"inputs": {"../up": make_dataset(X, y=Y)}},
            "invalid_input_name",
            {"name": "../up"},
        ),
    ],
)
def test_invalid_input_raises(data, options, code, values):
    with raises_code(code, **values):
        fit(data, "y", **{"study": make_study(), **options})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "options", "code"),
    [
        (make_dataset(X, y=np.full(40, 0.1)), {}, "constant_references"),
        (make_dataset(X, y=["high"] * 40), {}, "single_class"),
        (
            make_dataset(X, y=Y - 2),
            {"study": make_study(data={"transform": "log"})},
            "log_undefined",
        ),
    ],
)
def test_unlearnable_references_raise(data, options, code):
    with raises_code(code):
        fit(data, "y", **{"study": make_study(), **options})


@pytest.mark.slow
def test_report_states_averaging_and_group_count(tmp_path):
    scans = np.repeat(X, 2, axis=0) + np.random.default_rng(0).normal(0, 0.05, (80, 30))
    data = make_dataset(scans, np.arange(80) // 2, y=np.repeat(Y, 2), lot=np.arange(80) // 8)
    settings = make_study([PLS, "LSSVR"], data={"average_replicates": True})
    target = fit(data, "y", group="lot", study=settings, out=tmp_path).target()
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "averaged scans" in page and "reference, for a single scan" not in page
    assert target.summary.protocol.startswith("40 samples, in 10 independent groups")
    assert "10 independent calibration groups" in page
    linear = target.linear_model.verdict.figures["cross-validated RMSE"]
    assert linear == target.scores["linear_cv"]["rmse"]
