import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import calibrant
from calibrant import CalibrantError
from calibrant.base import Regressor
from calibrant.cli.app import app
from calibrant.evaluate.significance import compare_cv_predictions, paired_test
from calibrant.ops import Linear
from tests.assertions import raises_code
from tests.study.helpers import PLS, make_dataset, make_mixtures, make_study

X, Y = make_mixtures(60)
IDS = ["=1+1", "007", "NA", *(f"s{row}" for row in range(57))]
DATA = make_dataset(X, IDS, y=Y, z=Y, set=["cal"] * 40 + ["test"] * 20)


def fit_target(out, data=DATA, target="y", **options):
    settings = {"study": make_study(), "split": "set", "jobs": 1, "out": out} | options
    return calibrant.fit(data, target, **settings).target()


@pytest.mark.slow
def test_result_directory_round_trips(tmp_path):
    fitted, saved = fit_target(tmp_path), calibrant.open_result(tmp_path / "report.html")
    samples = saved.samples()
    assert samples["sample"].tolist() == IDS == saved.data.calibration.ids.tolist()
    assert np.allclose(samples["predicted"], fitted.samples["predicted"], rtol=1e-14)
    assert saved.target("Y").cv["rmse"] == fitted.scores["cv"]["rmse"]
    assert np.array_equal(saved.data.calibration.X, X)


@pytest.mark.slow
def test_fresh_and_saved_targets_have_the_same_members(tmp_path):
    fresh, saved = fit_target(tmp_path), calibrant.open_result(tmp_path).target()
    for name in ("name", "cv", "test", "grade", "usable", "headline", "findings", "concerns"):
        assert getattr(fresh, name) == getattr(saved, name), name
    assert fresh.verdict == saved.verdict and saved.headline == saved.verdict.headline


class TrainingMean(Regressor):
    def _learn(self, data):
        return Linear(np.zeros(data.X.shape[1]), data.y.mean())


@pytest.mark.slow
def test_result_of_unregistered_method_is_compared(tmp_path):
    fit_target(tmp_path / "plain")
    fit_target(tmp_path / "custom", study={"search": [{"models": [PLS, TrainingMean]}]})
    settings = calibrant.compare(tmp_path / "plain", tmp_path / "custom").settings
    assert "TrainingMean" in settings.loc["search.models", "custom"]
    with raises_code("unknown_method"):
        calibrant.update(tmp_path / "custom", DATA, jobs=1)


@pytest.mark.slow
def test_runs_are_compared_on_shared_samples(tmp_path):
    full = fit_target(tmp_path / "full").samples.drop(index=[5, 6])
    one_component = make_study([PLS | {"max_components": 1}])
    underfitted = fit_target(tmp_path / "poor", study=one_component, exclude=["s2", "s3"]).samples
    compared = calibrant.compare(tmp_path / "full", tmp_path / "poor")
    assert list(compared.settings.index) == ["data.exclude", "search.models"]
    errors = compared.errors.set_index(["on", "run"])
    assert errors["n"].tolist() == [38, 38, 20, 20]
    assert errors["outcome"].tolist() == ["", "worse", "", "worse"]
    y, actual, baseline = (
        column.to_numpy()
        for column in (full["reference"], underfitted["predicted"], full["predicted"])
    )
    assert errors.loc[("cv", "full"), "error"] == pytest.approx(
        np.mean((baseline - y)[:38] ** 2) ** 0.5
    )
    in_cv = compare_cv_predictions(
        y[:38], actual[:38], baseline[:38], full["fold"][:38].to_numpy(int)
    )
    assert errors.loc[("cv", "poor"), "p_value"] == pytest.approx(in_cv.p_value)
    on_test = paired_test(y[38:], actual[38:], baseline[38:])
    assert errors.loc[("test", "poor"), "p_value"] == pytest.approx(on_test.p_value, abs=1e-3)


@pytest.mark.slow
def test_command_needs_overwrite_for_existing_output(tmp_path):
    for name in "ab":
        fit_target(tmp_path / name / "run")
    arguments = [
        "compare",
        *(str(tmp_path / name / "run") for name in "ab"),
        "--out",
        str(tmp_path),
    ]
    run = CliRunner().invoke(app, arguments)
    assert "no run is shown to differ from 'a/run'" in run.output
    assert "same data and settings" in (tmp_path / "compare.html").read_text("utf-8")
    assert CliRunner().invoke(app, arguments).exit_code == 2
    assert CliRunner().invoke(app, [*arguments, "--overwrite"]).exit_code == 0


@pytest.mark.slow
def test_incomparable_runs_are_reported(tmp_path):
    fit_target(tmp_path / "a")
    fit_target(tmp_path / "z", target="z")
    fit_target(tmp_path / "other", make_dataset(X, IDS, y=Y + 1), split=None)
    with raises_code("no_common_target"):
        calibrant.compare(tmp_path / "a", tmp_path / "z")
    with raises_code("too_few_runs"):
        calibrant.compare(tmp_path / "a")
    disjoint = calibrant.compare([tmp_path / "a", tmp_path / "other"], out=tmp_path)
    assert "share no samples" in repr(disjoint)


@pytest.mark.slow
def test_exclusion_reports_previous_rmsecv(tmp_path):
    before = fit_target(tmp_path / "first").scores["cv"]["rmse"]
    sibling = fit_target(tmp_path / "second", exclude="s1")
    assert "the run 'first'" in sibling.verdict.concerns[0]
    replacing = fit_target(tmp_path / "first", exclude=["s1", "s2"], overwrite=True)
    explicit = fit_target(None, exclude=["s1", "s2", "s3"], earlier=tmp_path / "first")
    for target in (sibling, replacing, explicit):
        assert target.scores["cv_before_excluding"]["rmse"] == before
        assert "unless the excluded references were really wrong" in target.verdict.concerns[0]
    unrelated = fit_target(tmp_path / "third", DATA.take(slice(1, None)), exclude="s1")
    assert "cv_before_excluding" not in unrelated.scores


@pytest.mark.slow
@pytest.mark.parametrize(
    ("difference", "key"),
    [
        ({"where": "line=A"}, "data.where"),
        ({"ranges": "1000:1040"}, "data.ranges"),
        ({"seed": 1}, "seed"),
        ({"study": make_study([PLS | {"max_components": 1}])}, "search"),
    ],
)
def test_previous_run_needs_equal_settings(tmp_path, difference, key):
    data = make_dataset(X, IDS, y=Y, set=DATA.labels("set"), line=["A"] * 30 + ["A", "B"] * 15)
    fit_target(tmp_path / "first", data)
    options = {"data": data, "exclude": "s1", **difference}
    assert "cv_before_excluding" not in fit_target(tmp_path / "second", **options).scores
    with pytest.raises(CalibrantError, match=f"'first' differs from this one in {key}"):
        fit_target(None, earlier=tmp_path / "first", **options)


@pytest.mark.slow
def test_saved_and_unsaved_results_compare_and_update_equally(tmp_path):
    options = {"split": "set", "jobs": 1}
    one_component = make_study([PLS | {"max_components": 1}])
    results = [
        calibrant.fit(DATA, "y", study=settings, **options)
        for settings in (make_study(), one_component)
    ]
    spectra, y = make_mixtures(10, seed=1)
    new = make_dataset(spectra, [f"n{row}" for row in range(10)], y=y)
    unsaved = calibrant.compare(*results, out=tmp_path).errors
    updated = calibrant.update(results[0], new, jobs=1)
    assert unsaved["run"].tolist() == ["run-1", "run-2"] * 2

    for name, result in zip("ab", results, strict=True):
        result.save(tmp_path / name)
    expected = calibrant.compare(tmp_path / "a", tmp_path / "b").errors
    pd.testing.assert_frame_equal(calibrant.compare(results).errors, expected)
    pd.testing.assert_frame_equal(unsaved.drop(columns="run"), expected.drop(columns="run"))
    from_directory = calibrant.update(tmp_path / "a", new, jobs=1)
    pd.testing.assert_frame_equal(updated.target().update, from_directory.target().update)
    assert updated.record["parent"] == from_directory.record["parent"]
    with raises_code("output_is_input"):
        calibrant.update(results[0], new, out=tmp_path / "a", overwrite=True)
    with raises_code("no_result"):
        calibrant.compare(results[0].model, results[1])


@pytest.mark.slow
@pytest.mark.parametrize("genuine", ["1", None])
def test_class_errors_match_predict_for_any_label_format(tmp_path, genuine):
    codes = np.where(Y > 3, 1, 0)
    spectra = X + np.outer(np.arange(60) >= 56, np.cos(np.arange(30)))
    options = {"study": make_study(["DDSIMCA" if genuine else "PLSDA"]), "genuine": genuine}
    for name, labels in (("a", codes.astype(float)), ("copy", codes.astype(float)), ("b", codes)):
        data = make_dataset(spectra, IDS, y=labels.astype(str), set=DATA.labels("set"))
        fitted = fit_target(tmp_path / name, data, kind=None if genuine else "class", **options)
    predictions = calibrant.load(tmp_path / "b" / "model.calibrant").predict(
        data.take(slice(40, None))
    )
    is_accepted = (predictions["status"] != "outlier").to_numpy()
    is_correct = is_accepted & (predictions["predicted"] == codes[40:].astype(str))
    expected = 100 * np.mean(is_accepted != codes[40:] if genuine else ~is_correct)
    for other in ("copy", "b"):
        errors = calibrant.compare(tmp_path / "a", tmp_path / other).errors.query("on == 'test'")
        assert errors[["n", "error"]].to_numpy().tolist() == [[20, pytest.approx(expected)]] * 2
    assert expected == pytest.approx(100 * fitted.scores["test"]["error_rate"]) and expected > 0


@pytest.mark.slow
@pytest.mark.parametrize("blank_level", [0.0, 1.0], ids=["within the limit", "beyond it"])
def test_censored_errors_match_summary(tmp_path, blank_level):
    cells = np.where(2 + blank_level * (np.arange(60) >= 40) > Y, "<2", Y.astype(str))
    data = make_dataset(X, IDS, y=cells, set=DATA.labels("set"))
    first = calibrant.fit(data, "y", study=make_study(), split="set", jobs=1, out=tmp_path / "a")
    spectra, y = make_mixtures(12, seed=1)
    new = make_dataset(
        spectra, [f"n{row}" for row in range(12)], y=np.where(y < 2, "<2", y.astype(str))
    )
    updated = calibrant.update(tmp_path / "a", new, jobs=1, out=tmp_path / "b")
    expected = [result.target().scores["test"]["rmse"] for result in (first, updated)]
    errors = calibrant.compare(tmp_path / "a", tmp_path / "b").errors.query("on == 'test'")
    assert errors["n"].tolist() == [20, 20]
    assert errors["error"].tolist() == pytest.approx(expected)
    table = updated.target().update.set_index("samples")
    assert table.loc["test", ["earlier", "updated"]].tolist() == pytest.approx(expected)
    assert table.loc["new", "n"] == 12
