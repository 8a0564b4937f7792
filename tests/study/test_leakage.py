"""The rows that a metric is measured on must not have influenced the model."""

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from calibrant import demo_data, fit
from calibrant.study.results.result import FINAL
from tests.assertions import get_codes
from tests.study.helpers import PLS, make_dataset, make_mixtures, make_study

WIDE_STUDY = make_study(
    models=[PLS, {"method": "PCR", "max_components": 5}],
    pretreatments=[[], ["MSC"], ["Autoscale"]],
    selections=["all", {"method": "IntervalPLS", "n_intervals": 4, "max_components": 3}],
)


def assert_no_usable_model(results):
    assert np.mean([target.scores["cv"]["r2"] for target in results]) <= 0.1
    for target in results:
        assert not target.verdict.usable
        assert "no usable model" in target.verdict.headline


@pytest.mark.slow
def test_shuffled_references_give_no_usable_model():
    meat = demo_data().take(slice(50))
    shuffles = {
        f"y{seed}": np.random.default_rng(seed).permutation(meat.reference("fat"))
        for seed in range(5)
    }
    result = fit(make_dataset(meat.X, **shuffles), list(shuffles), study=WIDE_STUDY, jobs=1)
    assert_no_usable_model(result.targets)
    assert all(
        "Mean of the references" in set(target.predictions["candidate"])
        for target in result.targets
    )


@pytest.mark.slow
@pytest.mark.parametrize("declared", [True, False])
def test_triplicate_scans_of_random_references_give_no_usable_model(declared):
    results = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = np.repeat(rng.normal(size=(20, 200)), 3, axis=0) + rng.normal(0, 0.01, (60, 200))
        ids = np.repeat(np.arange(20), 3) if declared else None
        data = make_dataset(X, ids, y=np.repeat(rng.normal(size=20), 3))
        results.append(fit(data, "y", study=make_study(validation={"scheme": "venetian"})).target())
    assert_no_usable_model(results)
    for target in results:
        assert target.rankings["cv"].n == 20
        assert (target.samples["fold"].to_numpy(int).reshape(20, 3).std(axis=1) == 0).all()
        assert ("undeclared_replicates" in get_codes(target.verdict.concerns)) != declared


@pytest.mark.slow
def test_selection_from_noise_is_repeated_in_each_fold():
    rng = np.random.default_rng(0)
    data = make_dataset(rng.normal(size=(40, 1000)), y=rng.normal(size=40))
    selection = {"method": "CorrelationRanking", "n_components": 2}
    target = fit(data, "y", study=make_study(selections=[selection]), jobs=1).target()
    best_row = target.candidates.set_index("candidate").loc[target.best_candidate]
    assert best_row["own_rmsecv"] < 0.6 * target.scores["mean_cv"]["rmse"]
    assert target.scores["cv"]["r2"] < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("nested", [False, True])
def test_held_out_reference_does_not_affect_its_prediction(nested):
    X, y = make_mixtures(24)
    settings = WIDE_STUDY | {"validation": {"scheme": "venetian", "folds": 3, "nested": nested}}
    moved = y + 3 * (np.arange(24) == 7)
    result = fit(make_dataset(X, y=y, moved=moved), ["y", "moved"], study=settings, jobs=1)
    before, after = (
        target.predictions.query("row == 7").set_index("candidate")["predicted"].sort_index()
        for target in result.targets
    )
    names = before.index if nested else result.target().candidates["candidate"]
    assert len(names) >= 12
    assert np.array_equal(before[names], after[names])
    assert FINAL in before


@pytest.mark.slow
def test_nested_study_also_reports_cross_fitted_error():
    X, y = make_mixtures(24)
    unnested, nested = (
        fit(
            make_dataset(X, y=y),
            "y",
            study=WIDE_STUDY | {"validation": {"folds": 3, "nested": is_nested}},
            jobs=1,
        )
        .target()
        .scores
        for is_nested in (False, True)
    )
    assert nested["cv_cross_fitted"].items() <= unnested["cv"].items()
    assert unnested["cv"]["rmse"] != nested["cv"]["rmse"]


@pytest.mark.slow
def test_test_set_does_not_affect_model():
    X, y = make_mixtures(40)
    calibration = make_dataset(X[:30], y=y[:30])
    first, second = (
        fit(
            calibration,
            "y",
            test=make_dataset(spectra, range(10), y=values),
            study=WIDE_STUDY,
            jobs=1,
        ).target()
        for spectra, values in [(X[30:], y[30:]), (X[30:] * 2, -y[30:])]
    )
    # A failed test set makes the saved model unusable, and that rejects every scan.
    assert first.scores["cv"] | {"rejected": 1.0} == second.scores["cv"]
    numbers = ["predicted", "lower", "upper"]
    assert first.model.assess(X)[numbers].equals(second.model.assess(X)[numbers])
    assert first.verdict.usable
    assert not second.verdict.usable


@pytest.mark.slow
def test_cv_equals_sklearn_loop_over_folds():
    X, y = make_mixtures()
    settings = make_study([{"method": "PLS", "n_components": 2}], validation={"scheme": "venetian"})
    expected = np.empty(40)
    for fold in range(4):
        validation = np.arange(40) % 4 == fold
        expected[validation] = (
            PLSRegression(2, scale=False).fit(X[~validation], y[~validation]).predict(X[validation])
        )
    target = fit(make_dataset(X, y=y), "y", study=settings).target()
    assert target.samples["predicted"].to_numpy() == pytest.approx(expected)
    assert target.scores["cv"]["rmse"] == pytest.approx(np.sqrt(np.mean((expected - y) ** 2)))


@pytest.mark.slow
def test_best_candidate_is_selected_from_other_folds():
    X, y = make_mixtures(seed=3)
    target = fit(
        make_dataset(X, y=y), "y", study=WIDE_STUDY | {"final": {"rule": "srd"}}, jobs=1
    ).target()
    table = target.predictions.pivot(index="row", columns="candidate", values="predicted")
    candidates = table[target.candidates["candidate"]]
    for fold in range(4):
        validation = (target.samples["fold"] == fold).to_numpy(bool)
        training, y_true = candidates[~validation], target.samples["reference"][~validation]
        srd = training.rank().sub(y_true.rank(), axis=0).abs().sum()
        tied = candidates.loc[validation, srd.index[srd == srd.min()]]
        assert tied.eq(table.loc[validation, FINAL], axis=0).all().any()


@pytest.mark.slow
def test_repeats_pool_their_errors_and_count_samples_once():
    X, y = make_mixtures()
    target = fit(make_dataset(X, y=y), "y", study=make_study(validation={"repeats": 3})).target()
    rows = target.predictions[target.predictions["candidate"] == FINAL]
    assert len({tuple(part["fold"]) for _, part in rows.groupby("repeat")}) == 3
    assert target.scores["cv"]["n"] == target.scores["cv"]["n_scans"] == 40
    errors = rows["predicted"] - rows["reference"]
    assert target.scores["cv"]["rmse"] == pytest.approx(np.sqrt((errors**2).mean()))


@pytest.mark.slow
def test_scrambling_separates_signal_from_noise():
    X, y = make_mixtures(24)
    data = make_dataset(X, y=y, noise=np.random.default_rng(1).normal(size=24))
    settings = make_study(folds=3, validation={"permutations": 19})
    signal, noise = fit(data, ["y", "noise"], study=settings, jobs=1).targets
    assert signal.summary.scrambling.p_value == 1 / 20
    assert len(set(signal.summary.scrambling.scores)) == 19
    assert np.mean(signal.summary.scrambling.scores) < 0
    assert noise.summary.scrambling.p_value > 0.05


@pytest.mark.slow
def test_screen_removes_training_rows_but_not_validation_rows():
    X, y = make_mixtures()
    y[5] += 10
    target = fit(
        make_dataset(X, y=y),
        "y",
        study=make_study(data={"screens": ["leverage"], "set_aside_blunders": False}),
    ).target()
    assert "s5" in set(target.left_out["sample"]) & set(target.outlier_candidates["sample"])
    assert target.scores["cv"]["n"] == 40
    assert target.scores["cv"]["rmse"] > 1 > 0.2 > target.scores["cv_without_screened"]["rmse"]
    assert target.model.calibrated_range[1] < 6 < y[5]
