"""Views of the reports, tables, summaries and models that jobs wrote."""

import csv
from collections import deque
from functools import lru_cache
from pathlib import Path
from typing import Any

from calibrant.data import CalibrantError
from calibrant.data.messages import Message, to_message
from calibrant.io.csv_escaping import unescape_formula
from calibrant.model import load
from calibrant.report.page.document import JsonObject, read_document
from calibrant.study.results.summary import SUMMARY_FILE, read_summary
from calibrant.workbench.project import Project
from calibrant.workbench.views.messages import serialize_message
from calibrant.workbench.views.report_migration import parse_legacy_report_sections
from calibrant.workflow.storage.saved_result import open_result

_MAX_ROWS = 20_000


def read_report_sections(project: Project, path: Path) -> JsonObject:
    """Return the sections of the HTML report at ``path``, with its messages as parts."""
    try:
        if document := read_document(path):
            sections = document["sections"]
        else:
            sections = parse_legacy_report_sections(
                path.read_text("utf-8"), _read_sample_ids(path.parent)
            )
    except ValueError:
        raise CalibrantError(
            t"{path} is damaged. Run the job again.", code="damaged_report"
        ) from None
    return {"sections": [_expand_messages(project, section) for section in sections]}


def _read_sample_ids(directory: Path) -> set[str]:
    """Return the sample IDs of a result directory, or none if ``directory`` is not one."""
    try:
        result = open_result(directory)
        return {sample for name in result.targets for sample in result.samples(name)["sample"]}
    except CalibrantError:
        return set()


def _expand_messages(project: Project, block: JsonObject) -> JsonObject:
    """Return ``block`` with each stored message replaced by its parts."""

    def expand_text(text: str | JsonObject) -> str | JsonObject:
        return (
            text if isinstance(text, str) else serialize_message(project, Message.from_json(text))
        )

    expanded = dict(block)
    for key in block.keys() & {"title", "text", "note", "caption"}:
        expanded[key] = expand_text(block[key])
    for key in block.keys() & {"items", "lines"}:
        expanded[key] = list(map(expand_text, block[key]))
    if "blocks" in block:
        expanded["blocks"] = [_expand_messages(project, child) for child in block["blocks"]]
    return expanded


def read_table_tail(path: Path) -> dict[str, Any]:
    """Return the last rows of a CSV file that a job may still be writing, and the row count."""
    if not path.is_file():
        return {"columns": [], "rows": [], "total": 0}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = csv.reader(file)
        columns = list(map(unescape_formula, next(lines, [])))
        complete_rows = (row for row in lines if len(row) == len(columns))
        last_rows = deque(enumerate(complete_rows, 1), _MAX_ROWS)
    rows = [list(map(unescape_formula, row)) for _, row in last_rows]
    return {"columns": columns, "rows": rows, "total": last_rows[-1][0] if last_rows else 0}


def read_run_overview(directory: Path) -> dict[str, Any] | None:
    """Return what the list of runs shows of a result directory, or None if it is unreadable."""
    try:
        return _read_cached_run_overview(directory, (directory / SUMMARY_FILE).stat().st_mtime_ns)
    except OSError, CalibrantError:
        return None


def read_model_overview(path: Path) -> dict[str, Any]:
    """Return the targets and the description of the model file at ``path``."""
    model = load(path)
    return {
        "targets": [
            {
                "name": name,
                "kind": target.kind,
                "unit": model.get_unit(name),
                "classes": getattr(target, "classes", ()),
            }
            for name, target in model.targets.items()
        ],
        "text": model.describe(),
    }


@lru_cache(maxsize=1000)
def _read_cached_run_overview(directory: Path, mtime_ns: int) -> dict[str, Any]:
    """Read the summary in ``directory``. ``mtime_ns`` is only part of the cache key."""
    summary = read_summary(directory)
    targets = [
        {
            "name": name,
            "unit": target.unit,
            "usable": target.verdict.usable,
            "headline": to_message(target.verdict.headline).format_for_cli(),
            "cv": target.cv,
            "test": target.test,
        }
        for name, target in summary.targets.items()
    ]
    return {"study": summary.study, "targets": targets, "files": summary.files}
