import io
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import app
from calibrant.data import Cancelled, Monitor
from calibrant.workflow.watch.journal import Journal
from tests.assertions import raises_code
from tests.model.helpers import fit_calibration, make_mixtures

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.data.CalibrantWarning")
MODEL, NEW = fit_calibration(make_mixtures()), make_mixtures(6, seed=1)
OUTPUT_PATH = Path("results.csv")


@pytest.fixture(autouse=True)
def watched_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


def format_scan(row):
    points = zip(NEW.axis.values, NEW.X[row], strict=True)
    return "Wavelength (nm),Absorbance\n" + "".join(f"{x:.4f},{y:.6f}\n" for x, y in points)


def write_file(name, content):
    Path("in", name).parent.mkdir(exist_ok=True)
    Path("in", name).write_bytes(content.encode())


def run_watch(**options):
    calibrant.watch(MODEL, "in", **{"out": OUTPUT_PATH, "wait": 0, "once": True} | options)


def read_results():
    return (
        pd.read_csv(OUTPUT_PATH, keep_default_na=False)
        if OUTPUT_PATH.exists()
        else pd.DataFrame({"sample": []})
    )


class ScriptedMonitor(Monitor):
    """Advances a generator after each poll, and cancels the job when it is exhausted."""

    def __init__(self, steps):
        self.steps, self.notes = steps, []

    def note(self, note):
        self.notes.append(note)

    def cancelled(self):
        return next(self.steps, "end") == "end"


def run_scripted_watch(steps, **options):
    with suppress(Cancelled):
        run_watch(once=False, monitor=(script := ScriptedMonitor(steps)), **options)
    return " ".join(script.notes)


def test_results_match_predict_and_restart_appends_only_new_scans():
    write_file("A.csv", format_scan(0))
    run_watch()
    write_file("day 2/B.csv", format_scan(1))
    run_watch()
    run_watch()
    table, expected = read_results(), calibrant.predict(MODEL, "in")
    assert list(table) == [*expected, "model", "file", "time", "unit", "t2_ratio", "q_ratio"]
    assert table["file"].tolist() == ["A.csv", "day 2/B.csv"]
    assert_allclose(table["predicted"], expected["predicted"])
    assert OUTPUT_PATH.read_bytes().count(b"\xef\xbb\xbf") == 1


@pytest.mark.parametrize("truncated_length", [0, 10, 400, -16, -4])
def test_truncated_file_is_predicted_once_complete(truncated_length):
    def run_steps():
        write_file("A.csv", format_scan(0)[:truncated_length])
        yield from range(2)
        assert read_results().empty
        write_file("A.csv", format_scan(0))
        yield

    run_scripted_watch(run_steps())
    assert_allclose(read_results()["predicted"], calibrant.predict(MODEL, "in")["predicted"])


def test_file_is_debounced_and_needs_no_trailing_newline():
    def run_steps():
        write_file("A.csv", format_scan(0).rstrip())
        yield
        assert read_results().empty
        time.sleep(0.3)
        yield

    run_scripted_watch(run_steps(), wait=0.3)
    assert read_results()["sample"].tolist() == ["A"]


def test_scan_is_predicted_once_if_its_file_grows_or_moves():
    rows = NEW.spectra.to_csv(lineterminator="\n").splitlines(keepends=True)
    for count in (3, 5, 5):
        write_file("day.csv", "".join(rows[:count]))
        run_watch()
    Path("in/old").mkdir()
    Path("in/day.csv").rename("in/old/day.csv")
    run_watch()
    assert read_results()["sample"].tolist() == NEW.ids[:4].tolist()


def test_reused_file_name_gets_a_new_result():
    for row in range(2):
        write_file("latest.csv", format_scan(row))
        os.utime("in/latest.csv", (row, row))
        run_watch()
    assert read_results()["predicted"].nunique() == 2


def test_damaged_scan_gets_a_blank_row_and_unrelated_files_none():
    write_file("A.csv", format_scan(0))
    run_watch(out="in/results.csv")
    for name in ("B.tmp", ".hidden.csv", "~$A.csv"):
        write_file(name, format_scan(1))
    write_file("notes.txt", "Lamp changed.")
    write_file("C.csv", format_scan(2)[:400])
    run_watch(out="in/results.csv")
    assert len(pd.read_csv("in/results.csv")) == 1
    os.utime("in/C.csv", (1, 1))
    for patience in (30, 0):
        run_watch(out="in/results.csv", patience=patience)
    table = pd.read_csv("in/results.csv").set_index("sample")
    assert table.index.tolist() == ["A", "C"]
    assert (table.loc["C", "status"], table.loc["C", "reason"][:8]) == ("outlier", "not read")


@contextmanager
def lock_against_writes(path, monkeypatch):
    """Allow other programs to read ``path`` but not to write it, as Excel does."""
    if sys.platform == "win32":
        import _winapi

        handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, 1, 0, 3, 0, 0)
        yield
        _winapi.CloseHandle(handle)
        return
    original_open = Path.open

    def open_read_only(self, mode="r", *args, **kwargs):
        if "a" in mode and self.samefile(path):
            raise PermissionError(13, "Permission denied")
        return original_open(self, mode, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_read_only)
        yield


def test_rows_are_buffered_while_the_output_is_locked(monkeypatch):
    def run_steps():
        write_file("A.csv", format_scan(0))
        yield
        with lock_against_writes(OUTPUT_PATH, monkeypatch):
            write_file("B.csv", format_scan(1))
            yield from range(2)
            assert len(read_results()) == 1
        yield

    assert run_scripted_watch(run_steps()).count("Excel") == 1
    with lock_against_writes(OUTPUT_PATH, monkeypatch):
        write_file("C.csv", format_scan(2))
        with pytest.raises(PermissionError):
            run_watch()
    Path("in/C.csv").unlink()
    run_watch()
    assert read_results()["sample"].tolist() == ["A", "B", "C"]


def test_watch_recovers_from_deleted_journal_or_output():
    write_file("A.csv", format_scan(0))
    run_watch()
    Path(".results.csv.watched").unlink()
    write_file("B.csv", format_scan(1))
    run_watch()
    assert read_results()["sample"].tolist() == ["A", "B"]
    OUTPUT_PATH.unlink()
    write_file("C.csv", format_scan(2))
    run_watch()
    assert read_results()["sample"].tolist() == ["C"]
    run_watch(overwrite=True)
    assert sorted(read_results()["sample"]) == ["A", "B", "C"]


@pytest.mark.parametrize("byte_count", range(20))
def test_append_interrupted_at_any_byte_is_completed(byte_count, monkeypatch):
    class InterruptedFile(io.FileIO):
        def write(self, data):
            remaining_bytes = byte_count - self.seek(0, os.SEEK_END)
            super().write(data[:remaining_bytes])
            if len(data) >= remaining_bytes:
                raise KeyboardInterrupt

    with closing(Journal(OUTPUT_PATH)) as journal, monkeypatch.context() as patch:
        journal.record({}, [], b"a,b\n", b"1,2\n3,4\n")
        journal.record({}, [], b"a,b\n", b"1,2\n")
        patch.setattr(Path, "open", lambda path, mode: InterruptedFile(path, "a+"))
        with pytest.raises(KeyboardInterrupt):
            journal.flush()
    with closing(Journal(OUTPUT_PATH)) as journal:
        journal.flush()
    assert OUTPUT_PATH.read_text("utf-8-sig") == "a,b\n1,2\n3,4\n1,2\n"


def test_output_never_modifies_an_unrelated_file():
    MODEL.save("model.calibrant")
    write_file("A.csv", format_scan(0))
    OUTPUT_PATH.write_text("my,notes\n")
    for out, extra_arguments in [
        (OUTPUT_PATH, []),
        ("in/A.csv", ["--overwrite"]),
        ("model.calibrant", ["--overwrite"]),
    ]:
        before = Path(out).read_bytes()
        command = ["watch", "model.calibrant", "in", "--once", "--out", str(out), *extra_arguments]
        assert CliRunner().invoke(app, command).exit_code == 2
        assert Path(out).read_bytes() == before


@pytest.mark.slow
def test_journal_lock_is_exclusive_and_released_on_kill():
    MODEL.save("model.calibrant")
    write_file("A.csv", format_scan(0))
    command = [
        sys.executable,
        "-m",
        "calibrant",
        "watch",
        "model.calibrant",
        "in",
        "--out",
        OUTPUT_PATH,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Watching" in process.stderr.readline()
            with raises_code("folder_in_use"):
                run_watch()
        finally:
            process.kill()
    run_watch()
    assert read_results()["sample"].tolist() == ["A"]
