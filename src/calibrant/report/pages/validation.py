"""The report of ``calibrant validate``."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

import pandas as pd

from calibrant.data.censoring import compute_bounds, compute_errors_beyond_bounds, format_reference
from calibrant.data.formatting import format_count, format_number, format_title
from calibrant.data.messages import SampleIds, make_warning
from calibrant.evaluate.class_validation import ClassValidation
from calibrant.evaluate.control_chart import ACTION_LIMIT, WARNING_LIMIT
from calibrant.evaluate.standards import INADEQUATE, tabulate_checks
from calibrant.evaluate.validation import RegressionValidation
from calibrant.model import Calibration
from calibrant.report.page import charts
from calibrant.report.page.blocks import (
    Block,
    Bullets,
    Callout,
    Code,
    DefinitionList,
    MetricTiles,
    Section,
    Signatures,
    Table,
    Text,
    Tone,
)
from calibrant.report.page.formatting import format_to_precision
from calibrant.report.page.renderer import render_page
from calibrant.report.sections import provenance as records
from calibrant.report.sections.classification.confusion import get_displayed_probabilities
from calibrant.report.sections.classification.validation import build_class_validation_section
from calibrant.report.sections.regression import parity_plots
from calibrant.report.sections.validation_levels import build_level_table, make_headline_sentence

_MAX_TABLE_ROWS, _MAX_EXPANDED_ROWS = 200, 60
_LEVEL_TITLES = {"rmse": "RMSEP", "bias": "Bias", "sep": "SEP", "slope": "Slope"}


def render_validation_report(
    headline: str,
    targets: Iterable[RegressionValidation | ClassValidation],
    notes: list[str],
    provenance: dict[str, Any],
    model: Calibration,
) -> str:
    """Return the validation report as a self-contained HTML page."""
    targets = list(targets)
    history = {
        label: "; ".join(text for _, text in lines)
        for label, lines in groupby(model.format_provenance(), itemgetter(0))
    }
    study = model.provenance.get("study")
    tone: Tone = "good" if all(target.passed for target in targets) else "bad"
    if tone == "good" and any(_get_callout_tone(target) == "caution" for target in targets):
        tone = "caution"
    failed_first = sorted(targets, key=attrgetter("passed"))
    lines = [make_headline_sentence(target) for target in failed_first]
    sections = [
        Section("Verdict", [Callout(tone, headline, lines)]),
        *(
            build_class_validation_section(target, _get_callout_tone(target))
            if isinstance(target, ClassValidation)
            else _build_regression_section(target, model.get_unit(target.name))
            for target in targets
        ),
        Section("Notes", [Bullets(notes) if notes else None]),
        Section(
            "Every result",
            [_build_results_table(target, model.get_unit(target.name)) for target in targets],
        ),
        Section("This validation", records.build_provenance_section(provenance).blocks),
        Section(
            "The model",
            [
                DefinitionList(records.get_model_identity(model) | history),
                Code("Every setting of the study", study) if study else None,
            ],
        ),
        Section("Approval", _build_approval_blocks(headline, failed_first, model)),
    ]
    name = model.file.name if model.file else "An unsaved model"
    subtitle = f"{name} on {provenance['source']}, {provenance['created'][:10]}"
    return render_page("Validation report", subtitle, sections)


def _build_regression_section(target: RegressionValidation, unit: str) -> Section:
    """Return one regression target's outcome, metrics, charts and checklists."""
    metrics, uncensored = target.metrics, target.scans.query("censoring == 0")
    sets = {
        "Validation" if len(uncensored) == len(target.scans) else "Exact references": uncensored
    }
    tiles = [
        (
            "RMSEP",
            format_number(metrics["rmse"]),
            f"expected {format_number(target.expected_error)}",
        ),
        ("Bias", format_number(metrics["bias"]), "predicted − reference"),
        ("SEP", format_number(metrics["sep"]), format_count(metrics["n"], "sample")),
        ("Slope", format_number(metrics["slope"]), "reference on prediction"),
        ("Coverage", f"{metrics['coverage']:.0%}", "of the 95% intervals"),
    ]
    ratios = ", ".join(
        f"{key.upper()} {format_number(metrics[key])}" for key in ("rpd", "rpiq", "rer")
    )
    repeatability = "needs replicate scans"
    if target.repeatability is not None:
        repeatability = (
            f"{format_number(target.repeatability)} (standard deviation of replicate scans)"
        )
    entries = {"Model": target.description, "Ratios": ratios, "Repeatability": repeatability}
    flagged = target.scans[target.scans["status"] != "ok"]
    flagged = flagged.assign(reference=_format_references(flagged, target.expected_error))
    flagged = flagged.drop(columns=["lower", "upper", "censoring"])
    return Section(
        target.name,
        [
            _build_verdict_callout(target),
            build_level_table(target, _LEVEL_TITLES, format_number),
            MetricTiles(tiles),
            DefinitionList(entries),
            parity_plots.plot_parity(sets, target.name, unit) if len(uncensored) else None,
            parity_plots.plot_residuals(sets, target.name, unit) if len(uncensored) else None,
            Section(
                "Control chart",
                [_plot_control_chart(target), _build_scan_table(target.alarms, "Alarms")],
            ),
            Section("Checklist", _build_checklists(target)),
            _build_detection_section(target),
            Section(
                "Unusual spectra",
                [_build_scan_table(flagged, "Scans with a warning or outlier status")],
            ),
        ],
    )


def _build_results_table(target: RegressionValidation | ClassValidation, unit: str) -> Table:
    """Return a table with the result of each scan."""
    scans = target.scans
    if isinstance(target, ClassValidation):
        table = scans[["sample", "reference", "predicted", "probability", "candidates", "status"]]
        table = table.assign(probability=get_displayed_probabilities(scans)).dropna(
            axis=1, how="all"
        )
    else:
        values = scans[["reference", "predicted", "lower", "upper"]]
        bounds = compute_bounds(scans["reference"].to_numpy(), scans["censoring"].to_numpy())
        values.insert(
            2, "residual", compute_errors_beyond_bounds(scans["predicted"].to_numpy(), *bounds)
        )
        formatted = values.map(lambda value: format_to_precision(value, target.expected_error))
        formatted["reference"] = _format_references(scans, target.expected_error)
        table = pd.concat([scans["sample"], formatted, scans["status"]], axis=1)
    title = f"{format_title(target.name, unit)}: {format_count(len(table), 'scan')}"
    table = table.rename(columns=str.capitalize)
    return Table(table, title, badge_columns=["Status"], collapsed=len(table) > _MAX_EXPANDED_ROWS)


def _build_approval_blocks(
    headline: str, targets: list[RegressionValidation | ClassValidation], model: Calibration
) -> list[Block]:
    outcome = {"Outcome": headline, "Targets": "; ".join(target.headline for target in targets)}
    return [
        Signatures(
            outcome | records.get_model_identity(model),
            ("Performed by", "Reviewed by", "Approved by"),
        )
    ]


def _format_references(scans: pd.DataFrame, error: float) -> list[str]:
    return [
        format_reference(value, censoring) if censoring else format_to_precision(value, error)
        for value, censoring in zip(scans["reference"], scans["censoring"], strict=True)
    ]


def _get_callout_tone(target: RegressionValidation | ClassValidation) -> Tone:
    if not target.passed:
        return "bad"
    if isinstance(target, ClassValidation):
        has_warnings = any(check.outcome != "pass" for check in target.checks)
    else:
        exact_count = target.metrics["n"] - target.metrics.get("n_censored", 0)
        has_warnings = len(target.alarms) > 0 or exact_count < 20
    has_untested_level = any(level.outcome == "untested" for level in target.levels)
    return "caution" if has_warnings or has_untested_level else "good"


def _build_checklists(target: RegressionValidation) -> list[Block]:
    decisive_table = records.build_checklist_table(
        tabulate_checks(target.decisive_checks), "Checks that decide"
    )
    informative_title = "Checks for information, which do not decide"
    return [
        replace(decisive_table, note=""),
        records.build_checklist_table(
            tabulate_checks(target.informative_checks), informative_title
        ),
    ]


def _build_verdict_callout(target: RegressionValidation) -> Callout:
    """Return the target's headline with the reasons for it and the recommended action."""
    lines: list[str] = [*target.explain_outcome()]
    if len(target.alarms):
        first = target.alarms.iloc[0]
        alarms, samples = format_count(len(target.alarms), "alarm"), SampleIds([first["sample"]])
        text = t"The control chart raises {alarms}, first at {samples} ({first['alarm']})."
        lines.append(make_warning("control_chart_alarm", text))
    if inadequate_checks := [
        check.check.lower() for check in target.checks if check.outcome == INADEQUATE
    ]:
        lines.append(f"The validation set falls short in: {', '.join(inadequate_checks)}.")
    if not target.passed:
        lines.append(
            "Check the instrument and the reference method. A transfer corrects a "
            "lasting bias or slope; a large error calls for a new calibration."
        )
    return Callout(_get_callout_tone(target), make_headline_sentence(target), lines)


def _plot_control_chart(target: RegressionValidation) -> charts.Chart:
    """Plot the residuals in time order, with the control limits and the alarms."""
    points = target.chart.iloc[charts.subsample_rows(target.chart["residual"].abs().to_numpy())]
    alarms = points[points["alarm"] != ""]
    limits = [
        charts.make_reference_line(
            y=sign * multiple * target.expected_error, text=text, color=color
        )
        for sign in (-1, 1)
        for multiple, text, color in (
            (WARNING_LIMIT, "warning", charts.ORANGE),
            (ACTION_LIMIT, "action", charts.RED),
        )
    ]
    traces = [
        charts.make_line(
            points["time"],
            points["residual"],
            sample_ids=points["sample"],
            width=1,
            show_markers=True,
        )
    ]
    if len(alarms):
        traces.append(
            charts.make_markers(
                alarms["time"],
                alarms["residual"],
                "Alarm",
                labels=alarms["sample"] + ": " + alarms["alarm"],
                sample_ids=alarms["sample"],
                color=charts.RED,
                size=9,
            )
        )
    axis_limit = (ACTION_LIMIT + 0.6) * target.expected_error
    return charts.make_chart(
        "Residuals in time order",
        traces,
        "Date" if points["time"].dtype.kind == "M" else "Order",
        charts.make_axis(
            "Predicted − reference", autorangeoptions={"include": [-axis_limit, axis_limit]}
        ),
        f"The limits are {WARNING_LIMIT} and {ACTION_LIMIT} times the model's cross-validated "
        "error. A model that has not changed raises a false alarm about once in 150 points."
        + charts.describe_subsampling(len(target.chart)),
        wide=True,
        shapes=[charts.make_reference_line(y=0, dash="solid"), *limits],
    )


def _build_scan_table(rows: pd.DataFrame, title: str) -> Table | None:
    if rows.empty:
        return None
    note = (
        f"The first {_MAX_TABLE_ROWS}; validation.json has all."
        if len(rows) > _MAX_TABLE_ROWS
        else ""
    )
    table = rows.head(_MAX_TABLE_ROWS).rename(columns=str.capitalize)
    if "Time" in table:
        table["Time"] = table["Time"].astype(str).str.removesuffix(".0")
    return Table(table, title, note, badge_columns=["Status"], collapsed=len(rows) > 20)


def _build_detection_section(target: RegressionValidation) -> Section:
    limits = target.detection
    if limits is None:
        text = (
            "They need a linear model (linear.calibrant) of an untransformed, non-negative "
            "reference, and replicate scans if it was transferred."
        )
        return Section("Detection limits", [Text(text, is_note=True)])
    noise_source = "spectral residuals" if target.repeatability is None else "replicate scans"
    return parity_plots.build_detection_limit_section(limits, noise_source)
