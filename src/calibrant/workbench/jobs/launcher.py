"""The processes that run jobs. Each starts idle and reads its job directory from stdin."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from calibrant.workbench.jobs.events import FIT_COMMANDS, STANDBY, get_process_identity


class Launcher:
    """Starts job processes with ``runner_command``.

    Importing the fitting libraries takes longer than a small fit, so a standby process can import
    them in advance.
    """

    def __init__(self, project_directory: Path, runner_command: Sequence[str]) -> None:
        self._runner_command = runner_command
        self._project_directory = project_directory
        self._children: list[subprocess.Popen[bytes]] = []
        self._standby: subprocess.Popen[bytes] | None = None

    def prepare_fit(self) -> None:
        if not self._has_standby:
            self._standby = self._spawn(STANDBY)

    def launch(self, command: str, job_directory: Path) -> int:
        """Start the job, and return its process ID."""
        if command in FIT_COMMANDS and self._has_standby:
            child, self._standby = self._standby, None
        else:
            child = self._spawn(command)
        assert child and child.stdin
        # If the process has died, the job is shown as interrupted and can be resumed.
        with suppress(OSError), child.stdin as stdin:
            stdin.write(json.dumps(str(job_directory)).encode())
        return child.pid

    def is_child(self, pid: int) -> bool:
        return any(child.pid == pid for child in self._children)

    def remove_exited_children(self) -> None:
        self._children = [child for child in self._children if child.poll() is None]

    def stop_standby(self) -> None:
        """End the standby process by closing its stdin, as the server's exit also does."""
        if self._standby and self._standby.stdin:
            self._standby.stdin.close()
        self._standby = None

    @property
    def _has_standby(self) -> bool:
        return self._standby is not None and self._standby.poll() is None

    def _spawn(self, command: str) -> subprocess.Popen[bytes]:
        detach_options: dict[str, Any] = {"start_new_session": True}
        if sys.platform == "win32":
            detach_options = {"creationflags": subprocess.CREATE_NO_WINDOW}
        server_identity = map(str, get_process_identity(os.getpid()))
        child = subprocess.Popen(
            [*self._runner_command, command, *server_identity],
            cwd=self._project_directory,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **detach_options,
        )
        self._children.append(child)
        return child
