"""The calibration report of a study."""

from collections.abc import Collection

import pandas as pd

from calibrant.data.messages import make_message, to_message
from calibrant.report.page.blocks import Bullets, Callout, Section, Table
from calibrant.report.page.renderer import render_page
from calibrant.report.sections.anova import build_anova_section
from calibrant.report.sections.classification.target_report import ClassificationReport
from calibrant.report.sections.figure_labels import apply_figure_labels
from calibrant.report.sections.provenance import build_provenance_section
from calibrant.report.sections.regression.target_report import RegressionReport
from calibrant.report.sections.target_report import TargetReport
from calibrant.report.sections.update import build_update_section
from calibrant.report.sections.verdict import GRADE_TONES
from calibrant.study.results.result import StudyResult, TargetResult

_TARGET_REPORTS: dict[str, TargetReport] = {
    "quantity": RegressionReport(),
    "class": ClassificationReport(),
    "membership": ClassificationReport(),
}


def render_calibration_report(result: StudyResult) -> str:
    """Return the calibration report as a self-contained HTML page."""
    target_parts = [
        Section(
            _format_heading(result, target),
            build_target_sections(target, result.study.report.sections),
        )
        for target in result.targets
    ]
    if len(target_parts) > 1:
        body = [_build_summary_section(result), *target_parts]
    else:
        body = [section for section in target_parts[0].blocks if isinstance(section, Section)]
    if result.notes:
        body[0].blocks.append(Bullets(result.notes, "Notes on the data"))
    names, record = (
        dict.fromkeys(target.target for target in result.targets),
        result.provenance,
    )
    return render_page(
        f"Calibration report: {', '.join(names)}",
        f"{record['source']} · {result.study.name} study · {record['created'][:10]}",
        [
            apply_figure_labels(section, result.study.report.labels)
            for section in (
                *body,
                build_anova_section(result.anovas),
                build_provenance_section(record),
            )
        ],
    )


def build_target_sections(target: TargetResult, extras: Collection[str]) -> list[Section]:
    """Return one target's sections, including the optional ones named in ``extras``."""
    verdict_section, *other_sections = _get_target_report(target).build_sections(target, extras)
    return [verdict_section, build_update_section(target), *other_sections]


def _get_target_report(target: TargetResult) -> TargetReport:
    return _TARGET_REPORTS.get(target.kind, TargetReport())


def _format_heading(result: StudyResult, target: TargetResult) -> str:
    return target.target if len(result.modes) == 1 else f"{target.target} ({target.mode})"


def _build_summary_section(result: StudyResult) -> Section:
    """Return the headlines and a table of the main metrics of all targets."""
    callouts, rows = [], []
    for target in result.targets:
        headline = to_message(target.verdict.headline)
        if len(result.modes) > 1:
            headline = make_message(headline.code, headline.severity, t"{target.mode}: {headline}")
        callouts.append(Callout(GRADE_TONES[target.verdict.grade], headline))
        rows.append(
            {
                "Target": _format_heading(result, target),
                **_get_target_report(target).build_summary_row(target),
            }
        )
    table = pd.DataFrame(rows).dropna(axis=1, how="all")
    table["Points to watch"] = [len(target.verdict.concerns) for target in result.targets]
    note = "Errors are in the units of each reference. Each target has its own section."
    return Section("Summary", [*callouts, Table(table, note=note)])
