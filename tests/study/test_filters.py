"""The user's filters: ranges of the axis, conditions on rows, exclusions and weights."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import app
from calibrant.data.messages import SampleIds
from tests.assertions import raises_code
from tests.study.helpers import PLS, make_dataset, make_mixtures, make_study, save_dataset

X, Y = make_mixtures()
ROLES = ["cal"] * 30 + ["test"] * 10
DATA = make_dataset(X, y=Y, z=X[:, 20], set=ROLES, line=["A", "b"] * 20, w=[1, 3, 2, ""] * 10)


def fit_data(data=DATA, target="y", **options):
    return calibrant.fit(data, target, **{"study": make_study(), "jobs": 1} | options)


def predict_all(result):
    return result.model.predict(DATA)["predicted"]


@pytest.mark.slow
def test_ranges_equal_cropped_file_including_outlier_status():
    retained = np.r_[0:11, 15:26]
    corrupted = X.copy()
    corrupted[:, 12], corrupted[3, 28] = 1e3 * np.arange(40) ** 3, np.nan
    cropped = replace(DATA, X=X[:, retained], axis=DATA.axis.take(retained))
    ranged = fit_data(replace(DATA, X=corrupted), ranges=["1020:1000", (1030, 1050)])
    expected = fit_data(cropped).model.predict(cropped)
    assert ranged.model.predict(cropped).equals(expected)
    assert ranged.model.predict(replace(DATA, X=corrupted)).equals(expected)


@pytest.mark.slow
def test_where_equals_filtered_file():
    result = fit_data(where="LINE=B", split="set")
    assert predict_all(result).equals(
        predict_all(fit_data(DATA.take(slice(1, None, 2)), split="set"))
    )
    assert "Only the 20 of 40 scans with line = B were used." in result.target().verdict.concerns
    assert fit_data(where={"line": ["a", "b"], "w": 1.0}).target().scores["cv"]["n"] == 10


@pytest.mark.slow
def test_exclusions_by_target_and_scan():
    data = make_dataset(X, [f"s{row // 2}" for row in range(40)], y=Y, z=X[:, 20])
    result = fit_data(data, ["y", "z"], exclude=["s1, scan=2, reason=a bubble, big", "s2,target=Z"])
    assert result.target("y").left_out.to_numpy().tolist() == [
        ["s1", "scan 2 excluded: a bubble, big"]
    ]
    assert_allclose(result.target("y").X, np.delete(X, 3, axis=0))
    assert_allclose(result.target("z").X, np.delete(X, [3, 4, 5], axis=0))
    assert result.target("y").samples["scan"].tolist()[:5] == [1, 2, 1, 1, 2]


@pytest.mark.slow
def test_excluded_scan_is_not_averaged():
    data = make_dataset(X, [f"s{row // 2}" for row in range(40)], y=Y)
    settings = make_study(data={"average_replicates": True})
    target = fit_data(data, study=settings, exclude=[{"sample": "s0", "scan": 1}, "s1"]).target()
    assert_allclose(target.X[:2], [X[1], X[4:6].mean(axis=0)])
    assert "Excluded before averaging: s0 scan 1." in target.verdict.concerns


@pytest.mark.slow
def test_exclude_keeps_test_rows_and_reports_error_with_excluded():
    data = make_dataset(X, y=Y + 0.3 * (np.arange(40) == 4), set=ROLES)
    result = fit_data(data, split="set", exclude=["s4", "s35"])
    target = result.target()
    assert (target.scores["cv"]["n"], target.scores["test"]["n"]) == (29, 10)
    excluded_error = predict_all(result)[4] - Y[4] - 0.3
    expected = np.sqrt((29 * target.scores["cv"]["rmse"] ** 2 + excluded_error**2) / 30)
    assert target.scores["cv_with_excluded"]["rmse"] == pytest.approx(expected)
    assert "always count: s35" in result.describe() and "1 excluded scan" in result.describe()


@pytest.mark.slow
def test_integer_weights_equal_repeated_rows():
    settings = make_study([PLS | {"n_components": 3}], [["MSC"]], final={"rule": "best"})
    copies = DATA.take(np.repeat(np.arange(40), [1, 3, 2, 1] * 10))
    weighted = predict_all(fit_data(weight="w", study=settings))
    assert_allclose(weighted, predict_all(fit_data(copies, study=settings)))
    assert not np.allclose(weighted, predict_all(fit_data(study=settings)))


@pytest.mark.slow
def test_default_search_supports_weights():
    target = fit_data(weight="w", study={"validation": {"folds": 2}}).target()
    assert set(target.candidates["error"]) == {""}
    assert {"BandRidge", "GaussianProcess", "PLS"} <= set(target.candidates["model"])


@pytest.mark.slow
def test_filters_are_saved_in_study_but_ids_not_in_model(tmp_path):
    ids = [f"secret{row}" for row in range(40)]
    path = save_dataset(replace(DATA, ids=ids), tmp_path / "data.csv")
    filter_options = "--range 1000:1040 --where line=A --exclude secret2 --reason mould --weight w"
    arguments = f"--target y --target-unit g/kg --preset quick {filter_options}".split()
    first, second = tmp_path / "first", tmp_path / "again"
    process = CliRunner().invoke(app, ["fit", path, *arguments, "--out", str(first)])
    assert process.exit_code == 0 and " g/kg in cross-validation" in process.output
    calibrant.fit(path, study=first / "study.toml", out=second, jobs=1)
    assert (first / "predictions.csv").read_bytes() == (second / "predictions.csv").read_bytes()
    summary = json.loads((first / "summary.json").read_text("utf-8"))["targets"]["y"]
    assert summary["left_out"] == [{"sample": "secret2", "reason": "excluded: mould"}]
    for model in first.glob("*.calibrant"):
        with zipfile.ZipFile(model) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
        assert b"secret" not in content and b"mould" not in content
        assert "Target: y (g/kg)" in calibrant.inspect(model).describe()


@pytest.mark.parametrize(
    ("options", "code", "values"),
    [
        ({"ranges": "1000"}, "invalid_range", {}),
        ({"ranges": "5000:6000"}, "range_outside_axis", {"low": 5000, "high": 6000}),
        ({"where": "line"}, "invalid_condition", {}),
        ({"where": "line=C"}, "where_value_not_found", {"value": "C"}),
        (
            {"where": ["line=A", "w=3"]},
            "where_matches_no_row",
            {"conditions": "line = A and w = 3"},
        ),
        ({"exclude": "s1,scan=2"}, "excluded_scan_not_found", {"scan_count": 1}),
        ({"exclude": "s1,scan=two"}, "invalid_setting", {}),
        ({"exclude": "s1,target=z"}, "unknown_name", {"requested": "z"}),
        ({"reason": "mould"}, "reason_without_exclude", {}),
        ({"weight": "line"}, "invalid_weights", {"samples": SampleIds(DATA.ids)}),
        ({"weight": "w", "study": make_study(["LSSVR"])}, "weights_not_supported", {}),
        ({"target_unit": "fat=%"}, "unknown_name", {"requested": "fat"}),
    ],
)
def test_invalid_filter_raises(options, code, values):
    with raises_code(code, **values):
        fit_data(**options)
