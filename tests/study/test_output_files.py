"""The fit command and its result directory."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from typer.testing import CliRunner

from calibrant import CalibrantError, fit, load
from calibrant.cli.app import app
from tests.assertions import raises_code
from tests.study.helpers import (
    PLS,
    ProgressCallbackMonitor,
    make_dataset,
    make_mixtures,
    make_study,
    save_dataset,
)

X, Y = make_mixtures()
DATA = make_dataset(X, ["=1+1", *range(39)], y=Y, set=["cal"] * 30 + ["test"] * 10)
FILES = {
    "report.html",
    "model.calibrant",
    "linear.calibrant",
    "summary.json",
    "candidates.csv",
    "predictions.csv",
    "study.toml",
    "data.npz",
    "pls.calibrant",
}


def run_cli(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


@pytest.fixture(scope="module")
def fitted_study_result():
    return fit(DATA, "y", split="set", study=make_study())


@pytest.mark.slow
def test_fit_writes_reproducible_result_with_working_models(tmp_path):
    table, first, second = save_dataset(DATA, tmp_path / "data.csv"), tmp_path / "a", tmp_path / "b"
    settings = make_study([PLS, "LSSVR"], [[], ["SNV"]], ["all", {"method": "CARS", "n_runs": 8}])
    (tmp_path / "s.toml").write_text(tomli_w.dumps(settings))
    options = ["--target", "y", "--split", "set", "--seed", 5, "--jobs", 1]
    process = run_cli("fit", table, *options, "--study", tmp_path / "s.toml", "--out", first)
    assert process.exit_code == 0, process.output
    assert process.stdout.startswith("The model predicts y")
    assert {path.name for path in first.iterdir()} == FILES
    summary = json.loads((first / "summary.json").read_text())["targets"]["y"]
    assert {"n", "rmse", "r2", "bias"} <= summary["cv"].keys() & summary["test"].keys()
    written = pd.read_csv(first / "predictions.csv")
    assert not written["sample"][0].startswith("=")
    test = DATA.take(slice(30, None))
    for name, column in [("model", "predicted"), ("linear", "linear")]:
        predicted = load(first / f"{name}.calibrant").predict(test)["predicted"]
        assert predicted.to_numpy() == pytest.approx(written[column][30:].to_numpy(), abs=1e-8)
    assert load(first / "linear.calibrant").targets["y"].is_linear

    repeated = run_cli("fit", table, "--study", first / "study.toml", "--jobs", 1, "--out", second)
    assert repeated.exit_code == 0, repeated.output
    for name in ("predictions.csv", "candidates.csv", "study.toml"):
        assert read_files(first)[name] == read_files(second)[name]


@pytest.mark.slow
def test_existing_result_needs_overwrite(tmp_path, fitted_study_result):
    fitted_study_result.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = read_files(tmp_path)
    with raises_code("output_exists"):
        fitted_study_result.save(tmp_path)
    with raises_code("output_exists"):
        fit(
            DATA,
            "y",
            study=make_study(),
            out=tmp_path,
            monitor=ProgressCallbackMonitor(pytest.fail),
        )
    assert read_files(tmp_path) == before
    fit(DATA, "y", study=make_study(), out=tmp_path, overwrite=True)
    assert read_files(tmp_path)["predictions.csv"] != before["predictions.csv"]
    assert read_files(tmp_path)["notes.txt"] == b"mine"


@pytest.mark.slow
@pytest.mark.parametrize("role", ["data", "references", "test", "study"])
def test_overwrite_never_replaces_input(tmp_path, role):
    out, settings = tmp_path / "out", tmp_path / "s.toml"
    out.mkdir()
    files = {name: tmp_path / f"{name}.csv" for name in ("data", "references", "test")}
    files |= {
        "study": settings,
        role: out / ("study.toml" if role == "study" else "candidates.csv"),
    }
    save_dataset(make_dataset(X[:30]), files["data"])
    save_dataset(make_dataset(X[30:], [f"s{row}" for row in range(30, 40)]), files["test"])
    pd.DataFrame({"sample": [f"s{row}" for row in range(40)], "y": Y}).to_csv(
        files["references"], index=False
    )
    files["study"].write_text(tomli_w.dumps(make_study()))
    before = read_files(out)
    with raises_code("output_is_input"):
        fit(target="y", **files, out=out, overwrite=True)
    with raises_code("output_is_input"):
        fit(target="y", **files).save(out, overwrite=True)
    assert read_files(out) == before


def test_rank_does_not_replace_its_table(tmp_path):
    table = tmp_path / "ranking.csv"
    pd.DataFrame(X[:, :3], columns=list("abc")).to_csv(table, index=False)
    before = table.read_bytes()
    process = run_cli("rank", table, "--reference", "a", "--out", tmp_path, "--overwrite")
    assert (process.exit_code, table.read_bytes()) == (2, before)


@pytest.mark.slow
def test_concurrent_run_in_directory_is_rejected_before_reading(tmp_path, fitted_study_result):
    error_codes = []

    def start_second_run(_):
        with pytest.raises(CalibrantError) as caught:
            fit("not even read.csv", "y", out=tmp_path, overwrite=True)
        error_codes.append(caught.value.code)

    fit(
        DATA,
        "y",
        study=make_study(),
        out=tmp_path,
        monitor=ProgressCallbackMonitor(start_second_run),
    )
    assert set(error_codes) == {"folder_in_use"}
    assert set(read_files(tmp_path)) == FILES


@pytest.mark.slow
def test_the_saved_study_repeats_the_reading_options(tmp_path):
    pairs = make_dataset(X, y=Y, jar=[f"jar{row // 2}" for row in range(40)])
    table, first, second = (
        save_dataset(pairs, tmp_path / "data.csv"),
        tmp_path / "a",
        tmp_path / "b",
    )
    (tmp_path / "s.toml").write_text(tomli_w.dumps(make_study()))
    run_cli(
        "fit", table, "--target", "y", "--id", "jar", "--study", tmp_path / "s.toml", "--out", first
    )
    run_cli("fit", table, "--study", first / "study.toml", "--out", second)
    assert b"jar19" in read_files(second)["predictions.csv"]
    assert read_files(first)["predictions.csv"] == read_files(second)["predictions.csv"]


@pytest.mark.slow
def test_csv_tables_have_byte_order_mark(tmp_path):
    fit(DATA, "y", study=make_study([PLS | {"label": "PLS of √y"}]), out=tmp_path)
    text = read_files(tmp_path)["candidates.csv"].decode()
    assert text.startswith("\ufefftarget,") and "√y" in text


@pytest.mark.slow
def test_model_file_omits_ids_of_left_out_samples(tmp_path):
    ids = [f"secret-{row}" for row in range(40)]
    data = make_dataset(X, ids, y=np.where(np.arange(40) == 3, "<0.123", Y))
    fit(data, "y", study=make_study(data={"exclude": ["secret-7"]}), out=tmp_path)
    for name in ("model.calibrant", "linear.calibrant"):
        assert not re.search(rb"secret|<0\.123", read_files(tmp_path)[name])
    assert b"secret-7" in read_files(tmp_path)["summary.json"]


@pytest.mark.slow
def test_crash_while_writing_preserves_previous_result(tmp_path, fitted_study_result, monkeypatch):
    fitted_study_result.save(tmp_path)
    before = read_files(tmp_path)
    monkeypatch.setattr("calibrant.Calibration.save", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fit(DATA, "y", study=make_study(), out=tmp_path, overwrite=True)
    assert read_files(tmp_path) == before


@pytest.mark.slow
def test_next_run_completes_interrupted_move(tmp_path, fitted_study_result, monkeypatch):
    replace = Path.replace

    def fail_at_the_report(path, target):
        return 1 / 0 if target == tmp_path / "report.html" else replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "replace", fail_at_the_report)
        fitted_study_result.save(tmp_path)
    with raises_code("output_exists"):
        fitted_study_result.save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == FILES


@pytest.mark.slow
def test_each_mode_gets_its_own_model(tmp_path, fitted_study_result):
    other = make_dataset(X[5:, ::2], y=Y[5:])
    save_dataset(other, tmp_path / "uv.csv")
    settings = make_study(inputs={"uv": {"files": ["uv.csv"]}})
    (tmp_path / "s.toml").write_text(tomli_w.dumps(settings))
    out, nir = tmp_path / "out", save_dataset(DATA, tmp_path / "nir.csv")
    process = run_cli(
        "fit",
        "--input",
        f"nir={nir}",
        "--target",
        "y",
        "--study",
        tmp_path / "s.toml",
        "--out",
        out,
    )
    assert process.exit_code == 0, process.output
    modes = json.loads((out / "summary.json").read_text())["inputs"]
    assert {name: mode["targets"]["y"]["cv"]["n"] for name, mode in modes.items()} == {
        "nir": 40,
        "uv": 35,
    }
    predicted = load(out / "model.uv.calibrant").predict(other)["predicted"]
    assert predicted.to_numpy() == pytest.approx(Y[5:], abs=0.3)
    assert str(tmp_path) not in load(out / "model.uv.calibrant").provenance["study"]
    (out / "model.old.calibrant").write_text("mine")
    fitted_study_result.save(out, overwrite=True)
    assert set(read_files(out)) == FILES | {"model.old.calibrant"}


def test_figures_returns_plots_and_rejects_unknown_target(fitted_study_result):
    assert all(figure.data for figure in fitted_study_result.figures("y").values())
    with raises_code("unknown_target", name="z"):
        fitted_study_result.figures("z")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--target"),
        (["--target", "yy"], "Did you mean 'y'"),
        (["--target", "y", "--preset", "quik"], "Did you mean 'quick'"),
        (["--target", "y", "--seed", "-1"], "seed"),
        (["--target", "y", "--input", "uv.csv"], "needs a name"),
    ],
)
def test_invalid_option_exits_with_status_2(tmp_path, options, message):
    process = run_cli(
        "fit", save_dataset(DATA, tmp_path / "data.csv"), *options, "--out", tmp_path / "out"
    )
    assert (process.exit_code, process.stdout) == (2, "")
    assert message in process.stderr
    assert not (tmp_path / "out").exists()


def test_methods_command_lists_and_describes_methods():
    listed = run_cli("methods").stdout
    assert all(name in listed for name in ("SNV", "BOSS", "LSSVR", "duplex", "quick", "tomatine"))
    assert "n_submodels = 1000" in run_cli("methods", "boss").stdout
    assert 'name = "flax"' in run_cli("methods", "flax").stdout
    assert run_cli("methods", "bos").exit_code == 2
