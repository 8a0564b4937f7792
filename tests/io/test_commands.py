import numpy as np
import pytest
from typer.testing import CliRunner

from calibrant import validate
from calibrant.cli.app import app
from tests.io import builders


def run_cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def reference_table_path(save):
    for number, name in enumerate(["A.0", "A.1", "B.0", "C.0"]):
        save(
            builders.build_opus([4000, 3998, 3996], np.array([1, 2, 4]) ** number), f"scans/{name}"
        )
    return save("sample;fat;lot\nA;1,5;x\nB;pending;y\nC;3;y\nD;4;y\n", "lab.csv")


def test_convert_writes_the_tidy_table(reference_table_path, tmp_path):
    result = run_cli(
        "convert",
        tmp_path / "scans",
        "--references",
        reference_table_path,
        "--out",
        tmp_path / "all.csv",
    )
    assert (result.exit_code, result.stdout) == (0, "")
    assert "no spectrum for: D" in result.stderr
    lines = (tmp_path / "all.csv").read_text("utf-8-sig").splitlines()
    assert lines[0] == "sample,quantity,file,fat,lot,4000 cm-1,3998 cm-1,3996 cm-1"
    assert lines[2] == "A,absorbance,A.1,1.5,x,1.0,2.0,4.0"


def test_convert_never_replaces_an_input(reference_table_path, tmp_path):
    scan = tmp_path / "scans/A.0"
    before = scan.read_bytes()
    assert run_cli("convert", scan.parent, "--out", scan).exit_code == 2
    assert scan.read_bytes() == before


def test_inspect_summarizes_samples_axis_and_references(reference_table_path, tmp_path):
    text = run_cli("inspect", tmp_path / "scans", "--references", reference_table_path).stdout
    for phrase in (
        "3 (A, B, C)",
        "2 scans each of 1",
        "3 points from 4000 to 3996 cm-1",
        "absorbance",
        "fat: 1.5 to 3",
        "lot: x, y",
        "no spectrum for: D",
        "Flat spectra: A",
    ):
        assert phrase in text
    assert text.count("B (pending)") == 1


def test_corrupt_file_exits_with_status_2(save):
    result = run_cli("inspect", save(builders.build_omnic([4, 3, 2], [1, 2, 3])[:-4], "cut.spa"))
    assert result.exit_code == 2
    assert "cut.spa: the file is cut short" in result.stderr


def test_many_files_show_progress(save, tmp_path):
    for number in range(50):
        save(builders.build_omnic([4, 3, 2], [1, 2, number]), f"{number}.spa")
    assert "Reading files: 100% done" in run_cli("inspect", tmp_path).stderr


@pytest.mark.slow
def test_fit_and_validate_accept_by_row(save, tmp_path):
    rng = np.random.default_rng(0)
    fat = rng.uniform(5, 20, 50).round(2)
    X = np.outer(fat, np.sin(np.arange(12) / 3)) / 50 + rng.normal(0, 0.002, (50, 12))
    axis = save(",".join(map(str, range(900, 924, 2))), "axis.csv")
    input_arguments = {}
    for name, rows in ("cal", slice(30)), ("new", slice(30, 50)):
        np.savetxt(tmp_path / f"{name}.csv", X[rows], delimiter=",")
        reference_table_path = save("\n".join(["fat", *map(str, fat[rows])]), f"{name}_y.csv")
        input_arguments[name] = (
            tmp_path / f"{name}.csv",
            "--references",
            reference_table_path,
            "--by-row",
            "--axis",
            axis,
        )
    fit_arguments = "--target", "fat", "--preset", "quick", "--jobs", 1, "--out", tmp_path / "out"
    with_test_set = run_cli(
        "fit", *input_arguments["cal"], "--test", tmp_path / "new.csv", *fit_arguments
    )
    assert "cannot pair one table with both" in with_test_set.stderr
    assert run_cli("fit", *input_arguments["cal"], *fit_arguments).exit_code == 0
    assert "by_row = true" in (tmp_path / "out/study.toml").read_text(encoding="utf-8")
    model = tmp_path / "out/model.calibrant"
    assert (
        run_cli("validate", model, *input_arguments["new"], "--out", tmp_path / "check").exit_code
        == 0
    )
    new, _, reference_table_path, *_ = input_arguments["new"]
    check = validate(model, new, references=reference_table_path, by_row=True, axis=axis)
    assert check.to_summary()["targets"]["fat"]["metrics"]["rmse"] < 0.2
    onto_axis_file = run_cli("predict", model, new, "--axis", axis, "--out", axis, "--overwrite")
    assert "is an input" in onto_axis_file.stderr


def test_inspect_offers_no_metadata_as_a_target(save):
    series = save("".join(f"{t},{x},{x * t % 7}\n" for t in (1.5, 2.5) for x in range(900, 910)))
    assert "Targets     none" in run_cli("inspect", series).stdout
