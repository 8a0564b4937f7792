import logging
from pathlib import Path

import pytest
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import app
from tests.assertions import raises_code
from tests.model.helpers import fit_calibration, make_mixtures, write_dataset


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit_calibration(make_mixtures()).save("model.calibrant")
    write_dataset(make_mixtures(5, seed=1), "scans/new.csv")


def run_command(line):
    return CliRunner().invoke(app, line.split())


def test_verbose_logs_to_stderr_for_one_invocation_only():
    line = "predict model.calibrant scans/new.csv"
    verbose, quiet = run_command(f"--verbose {line}"), run_command(line)
    assert "predict started" in verbose.stderr and "predict finished" in verbose.stderr
    assert "DEBUG" not in verbose.stderr
    assert (quiet.stdout, quiet.stderr) == (verbose.stdout, "")


def test_log_file_is_appended_with_files_and_tracebacks():
    line = "--log-file run.log predict model.calibrant scans/new.csv --out results.csv"
    assert run_command(line).stderr == ""
    assert run_command(line).stderr.count("\n") == 1
    log = Path("run.log").read_text("utf-8")
    assert log.count("predict started") == 2
    assert all(name in log for name in ("model.calibrant", "Reading scans", "Wrote "))
    assert "predict failed (output_exists)" in log and "Traceback" in log


def test_log_file_never_modifies_a_data_file():
    content = Path("scans/new.csv").read_bytes()
    result = run_command("--log-file scans/new.csv predict model.calibrant scans/new.csv")
    assert result.exit_code == 2
    assert Path("scans/new.csv").read_bytes() == content


def test_watch_ignores_a_log_file_in_the_watched_directory():
    line = "--log-file scans/run.log watch model.calibrant scans --out results.csv --once --wait 0"
    result = run_command(line)
    assert result.exit_code == 0 and "run.log" not in result.stderr


def test_python_function_logs_its_failure_code(caplog):
    with caplog.at_level(logging.INFO, "calibrant"), raises_code("count_out_of_range", count=0):
        calibrant.choose("scans", 0)
    assert [record.levelname for record in caplog.records] == ["INFO", "ERROR"]
    assert "count_out_of_range" in caplog.records[-1].getMessage()
