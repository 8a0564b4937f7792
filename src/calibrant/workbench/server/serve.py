"""Startup and shutdown of the workbench server."""

import socket
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import suppress
from os import PathLike
from threading import Thread

import uvicorn

from calibrant.data import CalibrantError, Option
from calibrant.workbench.jobs.manager import JobManager
from calibrant.workbench.project import ForbiddenPathError, Project
from calibrant.workbench.server.auth import Credentials
from calibrant.workbench.server.routes import create_app

_LOOPBACK = "127.0.0.1"


def serve_workbench(
    directory: str | PathLike[str],
    runner_command: Sequence[str],
    *,
    port: int | None,
    browser: bool,
    announce: Callable[[str], None],
) -> None:
    """Serve the project in ``directory`` until interrupted.

    ``runner_command`` starts a job's process. The other parameters are those of ``calibrant.open``.
    """
    project, credentials = Project(directory), Credentials()
    jobs = JobManager(project, runner_command)
    with _create_listener(project, port) as listener:
        host = f"{_LOOPBACK}:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            create_app(project, jobs, credentials, host),
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=120,
            timeout_graceful_shutdown=2,
        )
        for job in jobs.list_jobs():
            if job.state == "interrupted" and job.argv[0] == "watch":
                # If resuming fails, the Predict screen shows that the watch has stopped.
                with suppress(ValueError, ForbiddenPathError):
                    jobs.resume_job(job.number)
        announce(f"http://{host}/#key={credentials.token}")
        if browser:
            url = f"http://{host}/#key={credentials.ticket}"
            Thread(target=webbrowser.open, args=[url], daemon=True).start()
        try:
            uvicorn.Server(config).run([listener])
        finally:
            jobs.close()


def _create_listener(project: Project, port: int | None) -> socket.socket:
    """Listen on ``port``, or else on the project's previous port so that open tabs stay valid."""
    port_file = project.state_directory / "port"
    if port is None:
        with suppress(OSError, ValueError, OverflowError):
            return socket.create_server((_LOOPBACK, int(port_file.read_text())))
    try:
        listener = socket.create_server((_LOOPBACK, port or 0))
    except OSError:
        raise CalibrantError(
            t"Port {port} is in use. Give {Option('port')} another number, or leave it out.",
            code="port_in_use",
            option="port",
        ) from None
    port_file.write_text(str(listener.getsockname()[1]))
    return listener
