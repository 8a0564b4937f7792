"""The process that runs one workbench job through the command line and records its events."""

import json
import os
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil

from calibrant.cli.app import build_command
from calibrant.data import CalibrantError
from calibrant.data.errors import Cancelled, to_calibrant_error
from calibrant.data.messages import make_message, to_message
from calibrant.workbench.jobs.events import (
    FIT_COMMANDS,
    JOB_FILE,
    OUTPUT_FILE,
    STANDBY,
    EventMonitor,
    append_event,
)
lazy from calibrant.data.synthetic import simulate_mixtures
lazy from calibrant.regress import PLS
lazy from calibrant.study.execute.workers import load_libraries

# -P keeps the project directory off sys.path, so that a Python file among the data is not imported.
RUNNER_COMMAND = (sys.executable, "-P", "-m", __spec__.name)
_ERRORS_FILE = "errors.txt"


def run_job(job_directory: Path, server_identity: list[float]) -> None:
    """Run the command in ``job_directory``, and append its final state to its events."""
    argv = json.loads((job_directory / JOB_FILE).read_text("utf-8"))["words"]
    if argv[0] in FIT_COMMANDS:
        _reduce_priority()
    # A watch ends with its server, because no page could show it. The next server resumes it.
    monitor = EventMonitor(job_directory, server_identity if argv[0] == "watch" else None)
    warnings.showwarning = lambda message, *_, **__: monitor.note(to_message(message))
    try:
        build_command(argv[0]).main(argv[1:], standalone_mode=False, obj=monitor)
        monitor.raise_if_cancelled()
    except Cancelled:
        return
    except (OSError, MemoryError, CalibrantError) as error:
        append_event(
            job_directory, state="failed", problem=to_calibrant_error(error).message.to_json()
        )
    except Exception as error:
        text = t"calibrant failed: {error}. The details are in {job_directory / _ERRORS_FILE}."
        message = make_message("internal_error", "error", text)
        append_event(job_directory, state="failed", problem=message.to_json())
        raise
    else:
        append_event(job_directory, state="done")


def _reduce_priority() -> None:
    """Lower this process's priority, so that the browser stays responsive during a fit."""
    with suppress(psutil.Error):
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 2))


def _preload_fit_libraries() -> None:
    load_libraries()
    for module in ("workflow.fit.command", "report.pages.calibration", "classify", "select"):
        import_module(f"calibrant.{module}")
    # A small fit initializes numba and loads the most used kernel.
    data = simulate_mixtures(12, 16)
    PLS().fit(data.X, data.reference("analyte"))


def main(command: str, *server_identity: str) -> None:
    """Wait for a job directory on standard input, and run its job. Empty input means no job.

    ``command`` is the job's command name or ``STANDBY``. ``server_identity`` is the server's
    process ID and start time.
    """
    if command == STANDBY:
        with suppress(Exception):  # The job will raise the same error and report it.
            _preload_fit_libraries()
    if not (request := sys.stdin.read()):
        return
    job_directory = Path(json.loads(request))
    for stream, name in (sys.stdout, OUTPUT_FILE), (sys.stderr, _ERRORS_FILE):
        with (job_directory / name).open("wb") as file:
            os.dup2(file.fileno(), stream.fileno())
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    run_job(job_directory, list(map(float, server_identity)))


if __name__ == "__main__":
    main(*sys.argv[1:])
