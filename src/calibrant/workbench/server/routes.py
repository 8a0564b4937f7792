"""The HTTP routes of the workbench: the JSON API and the static files."""

from collections import Counter
from collections.abc import Awaitable, Callable
from io import StringIO
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError, validate_call
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from calibrant.data import CalibrantError, Floats
from calibrant.data.errors import to_calibrant_error
from calibrant.data.messages import Message, make_message
from calibrant.io import write_csv
from calibrant.report.page import charts
from calibrant.report.page.document import JsonObject
from calibrant.workbench import uploads
from calibrant.workbench.dataset_cache import load_dataset, resolve_existing_path
from calibrant.workbench.jobs.actions import Action, Fit
from calibrant.workbench.jobs.events import FIT_COMMANDS
from calibrant.workbench.jobs.manager import JobManager
from calibrant.workbench.project import LOG_FILE, ForbiddenPathError, Project, Settings, Source
from calibrant.workbench.server.auth import AuthMiddleware, Credentials
from calibrant.workbench.server.static_files import get_static_handlers
from calibrant.workbench.views.catalogue import build_catalogue
from calibrant.workbench.views.data import build_dataset_view
from calibrant.workbench.views.directory_browser import list_subdirectories
from calibrant.workbench.views.exploration import (
    ExplorationRequest,
    get_anomalies_and_duplicates,
    get_pca,
    get_pretreated_spectra,
)
from calibrant.workbench.views.job import build_job_view
from calibrant.workbench.views.messages import serialize_error, serialize_message
from calibrant.workbench.views.outputs import (
    read_model_overview,
    read_report_sections,
    read_table_tail,
)
from calibrant.workbench.views.sample import build_sample_view
from calibrant.workflow.fit.dry_run import DryRunSummary

_ARGUMENT_PARSER = TypeAdapter(dict[str, Any])
_MAX_JOBS_PER_COMMAND = 40
_MAX_LOG_LINES = 2000


class Api:
    """Each public method is ``POST /api/NAME``, with its arguments as a JSON object."""

    def __init__(self, project: Project, jobs: JobManager, credentials: Credentials) -> None:
        self._project, self._jobs, self._credentials = project, jobs, credentials

    def create_session(self) -> JsonObject:
        """Return the token, the plot style and the default settings."""
        return {
            "token": self._credentials.token,
            "layout": charts.get_default_layout(),
            "defaults": {"settings": Settings(), "source": Source()},
        }

    def get_state(self) -> JsonObject:
        """Return the settings, all fits and running jobs, and the latest jobs of each command."""
        job_counts: Counter[str] = Counter()
        jobs = []
        for job in reversed(self._jobs.list_jobs()):
            job_counts[command := job.argv[0]] += 1
            if (
                command in FIT_COMMANDS
                or job.state == "running"
                or job_counts[command] <= _MAX_JOBS_PER_COMMAND
            ):
                jobs.append(build_job_view(self._project, job))
        directory, settings = self._project.directory, self._project.read_settings()
        return {
            "name": directory.name,
            "folder": str(directory),
            "settings": settings,
            "jobs": jobs,
        }

    def update_settings(self, patch: dict[str, Any]) -> JsonObject:
        self._project.update_settings(patch)
        return self.get_state()

    def get_catalogue(self) -> JsonObject:
        return build_catalogue()

    def read_log(self) -> list[str]:
        path = self._project.directory / LOG_FILE
        lines = path.read_text("utf-8", errors="replace").splitlines() if path.is_file() else []
        return lines[-_MAX_LOG_LINES:]

    def create_upload_directory(self) -> JsonObject:
        return {
            "folder": uploads.create_upload_directory(self._project),
            "limit": uploads.MAX_UPLOAD_BYTES,
        }

    def classify_files(self, path: str) -> uploads.ClassifiedFiles:
        return uploads.classify_uploaded_files(self._project, path)

    def copy_demo(self) -> str:
        return uploads.copy_demo_to_uploads(self._project)

    def exclude_file(self, path: str) -> None:
        uploads.exclude_uploaded_file(self._project, path)

    def list_directories(self, path: str) -> JsonObject:
        return list_subdirectories(path)

    def allow_directory(self, path: str) -> str:
        return self._project.allow_directory(path)

    def describe_dataset(self, source: Source) -> JsonObject:
        description = build_dataset_view(load_dataset(self._project, source))
        return description | {"problems": self._describe_messages(description["problems"])}

    def get_spectra(self, source: Source) -> Response:
        return _make_float32_response(load_dataset(self._project, source).X)

    def get_pca(self, view: ExplorationRequest) -> JsonObject:
        return get_pca(self._project, view)

    def get_scan_checks(self, view: ExplorationRequest) -> JsonObject:
        return get_anomalies_and_duplicates(self._project, view)

    def get_pretreated_spectra(self, view: ExplorationRequest) -> Response:
        return _make_float32_response(get_pretreated_spectra(self._project, view))

    def preview_study(self, action: Fit) -> list[DryRunSummary]:
        self._jobs.prepare_fit()
        return action.preview_study(self._project)

    def preview_command(self, action: Action) -> str:
        return self._jobs.preview_command(action)

    def start_job(self, action: Action) -> int:
        return self._jobs.start_job(action).number

    def cancel_job(self, number: int) -> None:
        self._jobs.cancel_job(number)

    def resume_job(self, number: int) -> None:
        self._jobs.resume_job(number)

    def read_output(self, number: int) -> str:
        return self._jobs.read_output(number)

    def read_report(self, path: str) -> JsonObject:
        return read_report_sections(self._project, self._project.resolve_project_path(path))

    def read_table(self, path: str) -> JsonObject:
        return read_table_tail(self._project.resolve_project_path(path))

    def describe_sample(self, run: int, name: str) -> JsonObject:
        self._jobs.prepare_fit()  # The browser offers to refit without the sample.
        sample = build_sample_view(
            self._project.resolve_project_path(self._jobs.get_job(run).output_path), name
        )
        return sample | {"reasons": self._describe_messages(sample["reasons"])}

    def describe_model(self, path: str) -> JsonObject:
        return read_model_overview(resolve_existing_path(self._project, path))

    def download_file(self, path: str) -> Response:
        file = self._project.resolve_project_path(path)
        if not file.is_file():
            raise CalibrantError(
                t"{file} is no longer in the project's folder.", code="file_not_found"
            )
        return FileResponse(file, media_type="application/octet-stream")

    def format_csv(self, columns: list[str], rows: list[list[Any]]) -> Response:
        text = StringIO()
        write_csv(pd.DataFrame(rows, columns=columns), text)
        return Response(text.getvalue().encode("utf-8-sig"))

    def _describe_messages(self, messages: list[str]) -> list[JsonObject]:
        return [serialize_message(self._project, message) for message in messages]


def _make_float32_response(X: Floats) -> Response:
    """Return ``X`` as little-endian float32 values in row-major order."""
    return Response(X.astype("<f4").tobytes())


def create_app(project: Project, jobs: JobManager, credentials: Credentials, host: str) -> ASGIApp:
    """Return the ASGI application that serves ``project`` at ``host`` ("address:port")."""

    async def handle_upload(request: Request) -> Response:
        size = int(request.headers.get("content-length", 0))
        await uploads.save_upload(
            project, request.query_params.get("path", ""), size, request.stream()
        )
        return JSONResponse(None)

    def handle_error(request: Request, error: Exception) -> Response:
        content = serialize_error(project, _to_error_message(error))
        if isinstance(error, ForbiddenPathError):
            return JSONResponse(content, 403)
        # Invalid input is a normal outcome, and a 4xx status would log an error in the browser.
        return JSONResponse(content, headers={"x-problem": "1"})

    api, static_handlers = Api(project, jobs, credentials), get_static_handlers()
    names = [name for name in vars(Api) if not name.startswith("_")]
    routes = [
        *(
            Route(f"/api/{name}", _make_endpoint(getattr(api, name)), methods=["POST"])
            for name in names
        ),
        Route("/api/upload", handle_upload, methods=["PUT"]),
        *(Route(url, handler) for url, handler in static_handlers.items()),
    ]
    expected = (
        ForbiddenPathError,
        ValidationError,
        ClientDisconnect,
        OSError,
        MemoryError,
        CalibrantError,
    )
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(expected, handle_error))
    return AuthMiddleware(app, credentials, host, frozenset(static_handlers))


def _to_error_message(error: Exception) -> Message:
    match error:
        case ForbiddenPathError():
            return make_message("outside", "error", str(error))
        case ValidationError():
            details = error.errors()[0]
            setting = str(details["loc"][-1]).replace("_", " ") if details["loc"] else "request"
            text = t"Check the {setting}. {details['msg']}."
            return make_message("invalid_request", "error", text)
        case OSError() | MemoryError() | CalibrantError():
            return to_calibrant_error(error).message
    return make_message("incomplete_request", "error", "The request was incomplete.")


def _make_endpoint(method: Callable[..., Any]) -> Callable[[Request], Awaitable[Response]]:
    """Return a handler that validates the JSON body and calls ``method`` in a worker thread."""
    validated_method = validate_call(method)

    def call_method(body: bytes) -> Response:
        result = validated_method(**_ARGUMENT_PARSER.validate_json(body or "{}"))
        if isinstance(result, Response):
            return result
        content = to_json(result, inf_nan_mode="null", fallback=lambda array: array.tolist())
        return Response(content, media_type="application/json")

    async def handle_request(request: Request) -> Response:
        return await run_in_threadpool(call_method, await request.body())

    return handle_request
