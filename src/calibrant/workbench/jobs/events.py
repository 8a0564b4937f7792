"""The event log through which a job's process reports to the server.

This module has few imports, so that a job starts quickly.
"""

import json
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

import psutil

from calibrant.data import Monitor
from calibrant.data.messages import Message, make_message, to_message
from calibrant.data.monitor import Stage
from calibrant.data.terminal_monitor import STAGE_LABELS

JOB_FILE, EVENTS_FILE, OUTPUT_FILE = "job.json", "events.jsonl", "output.txt"
FIT_COMMANDS = ("fit", "update")
STANDBY = "standby"  # Replaces the command name for a process that preloads for a fit.
_PROGRESS_INTERVAL_SECONDS = 0.3


def append_event(job_directory: Path, **changes: Any) -> None:
    """Append one JSON line. Its leading newline ends any line that a crash left incomplete."""
    with (job_directory / EVENTS_FILE).open("a", encoding="utf-8") as file:
        file.write(f"\n{json.dumps(changes)}\n")


def parse_stored_message(stored: str | dict[str, Any]) -> Message:
    """Return the message of a ``note`` or ``problem`` event.

    Release 0.1.0 stored a note as text, and an error as its text and its attributes.
    """
    if isinstance(stored, str):
        return to_message(stored)
    if "template" in stored:
        return Message.from_json(stored)
    attributes = {key: stored[key] for key in stored.keys() & {"source", "option", "choices"}}
    return make_message(stored.get("code") or "text", "error", stored["message"], **attributes)


def get_process_identity(pid: int) -> list[float]:
    """Return the process ID and the start time. The ID alone can be reused."""
    return [pid, psutil.Process(pid).create_time()]


def is_running(identity: list[float]) -> bool:
    """Return whether the process that ``get_process_identity`` identified is still alive."""
    with suppress(psutil.Error, IndexError):
        process = psutil.Process(int(identity[0]))
        is_same_process = abs(process.create_time() - identity[1]) < 2  # The clock can change.
        return is_same_process and is_process_alive(process)
    return False


def is_process_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


class EventMonitor(Monitor):
    """A monitor that appends to a job's events, and cancels it if the process ``owner`` exits."""

    def __init__(self, job_directory: Path, owner: list[float] | None) -> None:
        self._job_directory, self._owner, self._next_report_time = job_directory, owner, 0.0
        self._stage: Stage | None = None

    def progress(
        self, stage: Stage, done: float, total: float, seconds_left: float | None = None
    ) -> None:
        if stage != self._stage or monotonic() >= self._next_report_time:
            self._stage, self._next_report_time = stage, monotonic() + _PROGRESS_INTERVAL_SECONDS
            fraction = done / total if total else 0
            report = {"stage": STAGE_LABELS[stage], "share": fraction, "seconds_left": seconds_left}
            append_event(self._job_directory, progress=report)

    def cancelled(self) -> bool:
        return self._owner is not None and not is_running(self._owner)

    def note(self, note: Message) -> None:
        append_event(self._job_directory, note=note.to_json())
