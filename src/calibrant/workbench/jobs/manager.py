"""Jobs: commands in separate processes, which outlive the browser tab and the server.

Each job has a directory with its definition in ``job.json`` and its events in ``events.jsonl``.
"""

import json
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from tempfile import gettempdir
from threading import RLock
from time import monotonic, sleep
from typing import Any, Literal

import psutil
from pydantic import TypeAdapter

from calibrant.data import CalibrantError
from calibrant.data.messages import Message
from calibrant.io.write import write_text
from calibrant.study.execute.workers import get_temporary_prefix
from calibrant.workbench.jobs.actions import Action
from calibrant.workbench.jobs.events import (
    EVENTS_FILE,
    JOB_FILE,
    OUTPUT_FILE,
    append_event,
    get_process_identity,
    is_process_alive,
    is_running,
    parse_stored_message,
)
from calibrant.workbench.jobs.launcher import Launcher
from calibrant.workbench.jobs.quoting import format_command_line
from calibrant.workbench.project import Project

JobState = Literal["running", "done", "failed", "cancelled", "interrupted"]
_MAX_MESSAGES = 20
_GRACE_SECONDS = 0.4


@dataclass
class Job:
    """The stored definition of a job, and the state that its events have set.

    ``number`` counts all jobs, and ``serial`` the outputs in one output directory. ``command`` is
    ``argv`` quoted for a shell, and ``process`` is the result of ``get_process_identity``.
    """

    number: int
    serial: int
    created: str
    action: dict[str, Any]
    argv: list[str]
    output_path: str
    state: JobState = "interrupted"
    process: list[float] = field(default_factory=list)
    progress: dict[str, Any] | None = None
    error: Message | None = None
    messages: list[Message] = field(default_factory=list)

    @cached_property
    def command(self) -> str:
        return format_command_line(["calibrant", *self.argv])

    def apply_event(self, event: dict[str, Any]) -> None:
        """Update the state from one line of ``events.jsonl``."""
        for key in event.keys() & {"state", "process", "progress"}:
            setattr(self, key, event[key])
        if "problem" in event:
            self.error = event["problem"] and parse_stored_message(event["problem"])
        if "notes" in event:
            self.messages = list(map(parse_stored_message, event["notes"]))
        if "note" in event:
            self.messages = [*self.messages, parse_stored_message(event["note"])][-_MAX_MESSAGES:]


class JobManager:
    """Starts, tracks and stops a project's jobs. ``runner_command`` starts a job's process."""

    def __init__(self, project: Project, runner_command: Sequence[str]) -> None:
        self._project, self._jobs_directory = project, project.state_directory / "jobs"
        self._jobs_directory.mkdir(exist_ok=True)
        self._cached_jobs: dict[int, Job] = {}
        self._bytes_read: dict[int, int] = {}
        self._launcher = Launcher(project.directory, runner_command)
        self._lock = RLock()

    def list_jobs(self) -> list[Job]:
        """Return all jobs with their current state, oldest first."""
        with self._lock:
            self._launcher.remove_exited_children()
            return list(filter(None, map(self._refresh_job, self._list_job_numbers())))

    def get_job(self, number: int) -> Job:
        with self._lock:
            if job := self._refresh_job(number):
                return job
        raise CalibrantError(t"This project has no job {number}.", code="unknown_job")

    def preview_command(self, action: Action) -> str:
        """Return the shell command that ``action`` would run."""
        command = action.build_command(self._project, self._get_next_serial(action))
        return format_command_line(["calibrant", *command.argv])

    def prepare_fit(self) -> None:
        """Start a standby process, so that the next fit does not wait for its imports."""
        with self._lock:
            self._launcher.prepare_fit()

    def start_job(self, action: Action) -> Job:
        """Store the definition of a new job for ``action``, and launch it."""
        with self._lock, self._project.lock:
            serial = self._get_next_serial(action)
            command = action.build_command(self._project, serial)
            job_directory = self._project.create_numbered_directory(self._jobs_directory)
            for name, text in command.files.items():
                write_text(text, self._project.resolve_project_path(name))
            definition = {
                "created": datetime.now().isoformat(timespec="seconds"),
                "serial": serial,
                "action": action.model_dump(mode="json"),
                "words": command.argv,
                "out": command.output_path,
            }
            write_text(json.dumps(definition, indent=2), job_directory / JOB_FILE)
            return self._launch(int(job_directory.name), "Started")

    def resume_job(self, number: int) -> Job:
        """Restart a stopped job. A fit continues from its checkpoints, a watch from its table."""
        with self._lock:
            job = self.get_job(number)
            if job.state in ("running", "done"):
                return job
            # The project may be untrusted, so rebuild the command with all checks and compare.
            action: Action = TypeAdapter(Action).validate_python(job.action)
            if action.build_command(self._project, job.serial).argv != job.argv:
                raise CalibrantError(
                    t"Cannot resume job {number}: its stored arguments differ from those of its "
                    t"action. Start a new job.",
                    code="job_arguments_changed",
                )
            return self._launch(number, "Resumed")

    def cancel_job(self, number: int) -> Job:
        with self._lock:
            job = self.get_job(number)
            if job.state == "running":
                _kill_process_tree(int(job.process[0]))
            if self.get_job(number).state in ("running", "interrupted"):
                append_event(self._get_job_directory(number), state="cancelled")
                self._project.append_log(f"Stopped: {job.output_path}")
            return self.get_job(number)

    def close(self) -> None:
        """Stop this server's standby process and watches. The next server resumes the watches."""
        self._launcher.stop_standby()
        for job in self.list_jobs():
            is_watching = job.state == "running" and job.argv[0] == "watch"
            if is_watching and self._launcher.is_child(int(job.process[0])):
                _kill_process_tree(int(job.process[0]))

    def read_output(self, number: int) -> str:
        """Return the job's standard output."""
        path = self._get_job_directory(number) / OUTPUT_FILE
        return path.read_text("utf-8", errors="replace") if path.is_file() else ""

    def _get_next_serial(self, action: Action) -> int:
        """Return a serial above those of all jobs and files in the action's output directory."""
        output_directory = Path(action.output_template).parent
        previous_outputs = [
            Path(job.output_path)
            for job in self.list_jobs()
            if Path(job.output_path).parent == output_directory
        ]
        names = (
            path.name
            for path in [*previous_outputs, *(self._project.directory / output_directory).glob("*")]
        )
        return 1 + max((int(re.sub(r"\D.*", "", name) or 0) for name in names), default=0)

    def _list_job_numbers(self) -> list[int]:
        return sorted(
            int(path.name) for path in self._jobs_directory.iterdir() if path.name.isdecimal()
        )

    def _get_job_directory(self, number: int) -> Path:
        return self._jobs_directory / f"{number:03}"

    def _launch(self, number: int, log_prefix: str) -> Job:
        job_directory = self._get_job_directory(number)
        pid = self._launcher.launch(self.get_job(number).argv[0], job_directory)
        append_event(
            job_directory,
            state="running",
            process=get_process_identity(pid),
            problem=None,
            notes=[],
        )
        job = self.get_job(number)
        self._project.append_log(f"{log_prefix}: {job.output_path}", job.command)
        return job

    def _refresh_job(self, number: int) -> Job | None:
        """Return the job with its new events applied, or None if its definition is unreadable."""
        job_directory = self._get_job_directory(number)
        if number not in self._cached_jobs:
            try:
                definition = json.loads((job_directory / JOB_FILE).read_text("utf-8"))
            except OSError, ValueError:
                return None
            self._cached_jobs[number] = Job(
                number=number,
                serial=definition["serial"],
                created=definition["created"],
                action=definition["action"],
                argv=definition["words"],
                output_path=definition["out"],
            )
        job = self._cached_jobs[number]
        if job.state != "done":
            self._apply_new_events(job)
        if job.state == "running" and not is_running(job.process):
            job.state = "interrupted"
            self._apply_new_events(job)  # It may have finished since the events were read.
        return job

    def _apply_new_events(self, job: Job) -> None:
        """Apply the complete lines that were appended since the last call."""
        byte_offset = self._bytes_read.get(job.number, 0)
        with (
            suppress(FileNotFoundError),
            (self._get_job_directory(job.number) / EVENTS_FILE).open("rb") as file,
        ):
            file.seek(byte_offset)
            complete_lines = file.read().rpartition(b"\n")[0]
            self._bytes_read[job.number] = byte_offset + len(complete_lines)
            for line in filter(None, complete_lines.splitlines()):
                with suppress(ValueError):  # A power failure can truncate a line.
                    job.apply_event(json.loads(line))


def _kill_process_tree(pid: int) -> None:
    """Kill a process and its descendants, and delete their temporary directories."""
    try:
        root = psutil.Process(pid)
        root.suspend()  # Otherwise it could start a worker after its children are listed.
        tree = [root, *root.children(recursive=True)]
    except psutil.NoSuchProcess:
        return
    # Resource trackers ignore SIGTERM, and use the grace period to free the others' resources.
    for process in tree:
        with suppress(psutil.Error):
            process.kill() if process is root else process.terminate()
    deadline = monotonic() + _GRACE_SECONDS
    while any(map(is_process_alive, tree)) and monotonic() < deadline:
        sleep(0.01)
    for process in tree:
        with suppress(psutil.Error):
            process.kill()
        for directory in Path(gettempdir()).glob(f"{get_temporary_prefix(process.pid)}*"):
            shutil.rmtree(directory, ignore_errors=True)
