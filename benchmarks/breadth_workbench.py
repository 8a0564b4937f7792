"""Cases of ``benchmarks.breadth`` for the workbench's API, from request to response.

``benchmarks/workbench.py`` measures the rendering in a browser.
"""

import json
from collections.abc import Iterator
from functools import cache
from itertools import count
from time import sleep

from benchmarks import breadth_commands
from benchmarks.breadth_case import Case, Prepare, Workload
from tests.workbench.driver import WorkbenchServer

_PLAN = {"targets": ["analyte"], "study": "quick"}
_USER_DELAY_SECONDS = 5


@cache
def _get_server(workload: Workload) -> WorkbenchServer:
    """Return the server whose project directory is ``workload.directory``, starting it once."""
    server = WorkbenchServer(workload.directory)
    workload.cleanup.callback(server.close)
    return server


def _get_relative_path(workload: Workload, make_path) -> str:
    return make_path(workload).relative_to(workload.directory).as_posix()


def _make_spectra_source_settings(workload: Workload, make_path=lambda workload: workload.csv_path):
    return {"spectra": [_get_relative_path(workload, make_path)]}


def _post_request(server: WorkbenchServer, endpoint: str, **arguments) -> None:
    status, headers, content = server.send_request(
        "POST", f"/api/{endpoint}", json.dumps(arguments)
    )
    if status != 200 or "x-problem" in headers:
        raise RuntimeError(content)


def _make_job_setup(action: str, make_settings) -> Prepare:
    """Return a setup whose timed function starts a job and polls until it ends."""

    def prepare(workload: Workload):
        server, request = _get_server(workload), {"action": action, **make_settings(workload)}

        def run() -> None:
            job_id = server.call_api("start_job", action=request)
            while (job := server.get_job(job_id))["state"] == "running":
                sleep(0.02)
            if job["state"] != "done":
                raise RuntimeError(job["problem"])

        return run

    return prepare


def _prepare_fit_after_preview(workload: Workload):
    """Request the study preview and wait, as a user of the Calibrate screen does before a fit."""
    settings = {"source": _make_spectra_source_settings(workload), "plan": _PLAN}
    _post_request(_get_server(workload), "preview_study", action={"action": "fit", **settings})
    sleep(_USER_DELAY_SECONDS)
    return _make_job_setup("fit", lambda workload: settings)(workload)


def _make_view_setup(endpoint: str, make_arguments) -> Prepare:
    """Return a setup that calls ``endpoint`` on a new copy of the table, to miss the cache."""

    def prepare(workload: Workload):
        server, counter, content = _get_server(workload), count(), workload.csv_path.read_bytes()

        def run() -> None:
            copy_path = workload.directory / f"{endpoint}{next(counter)}.csv"
            copy_path.write_bytes(content)
            _post_request(server, endpoint, **make_arguments({"spectra": [copy_path.name]}))

        return run

    return prepare


def _prepare_report_request(workload: Workload):
    server, path = (
        _get_server(workload),
        _get_relative_path(workload, breadth_commands.ensure_result_directory) + "/report.html",
    )
    return lambda: _post_request(server, "read_report", path=path)


def generate_workbench_cases() -> Iterator[Case]:
    yield Case("Data", _make_view_setup("describe_dataset", lambda source: {"source": source}))
    yield Case("Explore", _make_view_setup("get_pca", lambda source: {"view": {"source": source}}))
    yield Case(
        "Explore's findings",
        _make_view_setup("get_scan_checks", lambda source: {"view": {"source": source}}),
    )
    fit_request = {"action": "fit", "plan": _PLAN}
    yield Case(
        "Calibrate",
        _make_view_setup(
            "preview_study", lambda source: {"action": fit_request | {"source": source}}
        ),
    )
    yield Case("Results", _prepare_report_request)

    def make_model_field(workload: Workload):
        return {"model": _get_relative_path(workload, breadth_commands.ensure_model_file)}

    def make_new_source_field(workload: Workload):
        return {"source": _make_spectra_source_settings(workload, breadth_commands.write_new_table)}

    def list_run_paths(workload: Workload):
        return [
            _get_relative_path(workload, make_path)
            for make_path in (
                breadth_commands.ensure_result_directory,
                breadth_commands.copy_result_directory,
            )
        ]

    jobs = {
        "fit": lambda workload: {"source": _make_spectra_source_settings(workload), "plan": _PLAN},
        "fit, classes": lambda workload: {
            "source": _make_spectra_source_settings(workload, breadth_commands.write_class_table),
            "plan": _PLAN,
        },
        "predict": lambda workload: (
            {"routine": make_model_field(workload)} | make_new_source_field(workload)
        ),
        "validate": lambda workload: make_model_field(workload) | make_new_source_field(workload),
        "drift": lambda workload: make_model_field(workload) | make_new_source_field(workload),
        "choose": lambda workload: {"source": _make_spectra_source_settings(workload), "count": 20},
        "update": lambda workload: (
            {"run": list_run_paths(workload)[0]} | make_new_source_field(workload)
        ),
        "compare": lambda workload: {"runs": list_run_paths(workload)},
        "transfer": lambda workload: (
            make_model_field(workload)
            | {
                "source": _make_spectra_source_settings(
                    workload, breadth_commands.write_secondary_table
                ),
                "primary": _make_spectra_source_settings(workload),
            }
        ),
        "export": make_model_field,
    }
    for name, make_settings in jobs.items():
        yield Case(f"job: {name}", _make_job_setup(name.partition(",")[0], make_settings))
    yield Case(
        "job: fit, after the Calibrate screen", _prepare_fit_after_preview, is_repeatable=False
    )
