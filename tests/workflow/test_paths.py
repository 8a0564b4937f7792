"""Paths as Windows passes them, output permissions, write errors and the line limit."""

import errno
import os
import stat
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import app
from calibrant.io import tidy_table, write_csv
from tests.assertions import raises_code
from tests.model.helpers import fit_calibration, make_mixtures

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.data.CalibrantWarning")
DATA = make_mixtures(30, seed=1)
MODEL = fit_calibration(make_mixtures())
SCAN = "Wavelength (nm),Absorbance\n1100,0.1\n1102,0.2\n1104,0.4\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path)
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(home))
    MODEL.save(home / "model.calibrant")
    write_csv(tidy_table(DATA), home / "data.csv")
    (home / "study.toml").write_text('[[search]]\nmodels = ["PLS"]\n')
    return home


def run_command(line):
    return CliRunner().invoke(app, line.replace("~/", f"~{os.sep}").split())


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "predict ~/model.calibrant ~/data.csv",
        "convert ~/data.csv",
        "export ~/model.calibrant",
        "choose ~/data.csv --count 5",
        "explore ~/data.csv",
        "explain ~/model.calibrant ~/data.csv",
        "drift ~/model.calibrant ~/data.csv",
        "fit ~/data.csv --target analyte --study ~/study.toml --jobs 1",
    ],
)
def test_tilde_is_the_home_directory(line, home):
    result = run_command(f"{line} --out ~/output")
    assert result.exit_code == 0, result.output
    assert (home / "output").exists()
    assert not Path("~").exists()
    assert "--overwrite" in run_command(f"{line} --out ~/output").stderr


@pytest.mark.slow
def test_tilde_paths_are_protected_and_recognised(home):
    result = run_command("predict ~/model.calibrant ~/data.csv --out ~/data.csv --overwrite")
    assert "is an input" in result.stderr
    assert calibrant.inspect("~/model.calibrant").file == home / "model.calibrant"
    calibrant.predict(MODEL, DATA, add="all", out="~/results.csv")
    assert len(calibrant.drift(MODEL, "~/results.csv").points) == len(DATA)
    for _ in range(2):
        calibrant.validate(MODEL, DATA).save("~/validation")
    assert (home / "validation/validation.1.html").exists()


def test_file_name_may_start_with_a_tilde():
    Path("~old.csv").write_text(SCAN)
    assert calibrant.read("~old.csv").ids.tolist() == ["~old"]


def test_brackets_in_a_wildcard_path_are_literal():
    for path in map(Path, ["Lot [3]/A [1].csv", "Lot [3]/B.csv", "Lot 3/C.csv"]):
        path.parent.mkdir(exist_ok=True)
        path.write_text(SCAN)
    assert calibrant.read(Path("Lot [3]/*.csv")).ids.tolist() == ["A [1]", "B"]
    assert calibrant.read(Path("Lot [?]/* [1].csv")).ids.tolist() == ["A [1]"]


@pytest.mark.skipif(sys.platform != "win32", reason="needs drive letters")
def test_equal_file_names_on_two_drives_get_distinct_ids(tmp_path):
    for name in "first", "second":
        Path(name).mkdir()
        Path(name, "s1.csv").write_text(SCAN)
    # The extended-length prefix is a drive of its own to os.path.
    data = calibrant.read(tmp_path / "first/s1.csv", rf"\\?\{tmp_path}\second\s1.csv")
    assert [name.split("/")[-2:] for name in data.ids] == [["first", "s1"], ["second", "s1"]]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="compares POSIX modes")
def test_results_are_staged_in_a_directory_with_default_permissions(home, monkeypatch):
    # On Windows, a moved file keeps the permissions that it inherited from this directory.
    result = calibrant.fit(DATA, "analyte", study=home / "study.toml", jobs=1)
    modes, replace = set(), Path.replace

    def record_mode(path, target):
        modes.add(stat.S_IMODE(path.parent.stat().st_mode))
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", record_mode)
    result.save("out")
    assert modes == {stat.S_IMODE(Path("out").stat().st_mode)}


@pytest.mark.parametrize(
    "line",
    [
        "predict home/model.calibrant home/data.csv",
        "explore home/data.csv",
        "fit home/data.csv --target analyte --study home/study.toml --jobs 1",
        "watch home/model.calibrant home --once --wait 0 --patience 0",
    ],
)
def test_full_disk_error_names_the_output(line, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    result = run_command(f"{line} --out output")
    assert result.exit_code == 2
    error = result.stderr.splitlines()[-1]
    assert error.startswith(f"Error: {Path('output').resolve()}")
    assert "No space left on device. Free some space" in error


@pytest.mark.parametrize("first_cell", ["A", '"A'])
def test_line_over_the_length_limit_is_rejected(first_cell):
    Path("long.csv").write_text(f"sample,1100,1102\n{first_cell},0.1,0.2{' ' * 32_000_000}\n")
    with raises_code("limit_exceeded", counted_items="characters in a line"):
        calibrant.read("long.csv")
