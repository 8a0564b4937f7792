"""The report of ``calibrant drift``."""

import numpy as np

from calibrant.evaluate.drift import DISTANCE_LABELS, MEDIAN_WINDOW, Drift
from calibrant.model import Calibration
from calibrant.model.prediction_output import RATIO_COLUMNS
from calibrant.report.page import charts
from calibrant.report.page.blocks import Block, Callout, DefinitionList, Section, Tone
from calibrant.report.page.renderer import render_page
from calibrant.report.sections.provenance import get_model_identity

_CAPTIONS = {
    "q": "Q rises when spectra gain features that the calibration lacks: an ageing lamp, a dirty "
    "window or a new raw material.",
    "t2": "T² rises when samples move to the edge of the calibration, or beyond it.",
}


def plot_drift(drift: Drift, key: str) -> charts.Chart:
    """Plot the distance ``key``, "q" or "t2", of each scan relative to its warning limit."""
    all_points = drift.points
    points = all_points.iloc[charts.subsample_rows(all_points[RATIO_COLUMNS[key]].to_numpy())]
    time, ratios = points["time"], points[RATIO_COLUMNS[key]].clip(lower=1e-3)
    medians, limit = points[f"{key}_median"], drift.limits[key]
    time_range = time.iloc[[0, -1]]
    reference_levels = (
        ("Warning limit of a scan", 1.0, charts.GREY, "dash"),
        ("Limit of the median", limit, charts.RED, "dash"),
        ("Usual in the calibration", drift.typical[key], charts.GREEN, "dot"),
    )
    scan_markers = charts.make_markers(
        time, ratios, "Scan", sample_ids=points["sample"], color=charts.GREY, size=5
    )
    return charts.make_chart(
        f"{DISTANCE_LABELS[key]} over time",
        [
            charts.attach_untransformed_values(scan_markers, y=points[RATIO_COLUMNS[key]]),
            charts.make_line(
                time, medians, f"Median of the last {MEDIAN_WINDOW} samples", width=2.5
            ),
            *(
                charts.mark_as_guide(
                    charts.make_line(
                        time_range, [level] * 2, name, color=color, width=1.2, dash=dash
                    )
                )
                for name, level, color, dash in reference_levels
            ),
        ],
        "Time" if time.dtype.kind == "M" else "Order",
        charts.make_log_axis(
            f"{DISTANCE_LABELS[key]} / warning limit", np.append(ratios, [drift.typical[key], 1])
        ),
        _CAPTIONS[key] + charts.describe_subsampling(len(all_points)),
        wide=True,
    )


def render_drift_report(drift: Drift, model: Calibration, source: str) -> str:
    """Return the drift report as a self-contained HTML page."""
    tone: Tone = "good" if drift.headline.startswith("No drift") else "caution"
    advice = []
    if drift.drifting:
        tone = "bad"
        advice = [
            "Check the instrument. If it is sound, send some recent samples to the lab: choose "
            "picks them, validate shows whether the results have suffered, and update adds them."
        ]
    entries = {"Order": drift.order, "Limits": f"Those of {drift.target}"} | get_model_identity(
        model
    )
    blocks: list[Block] = [
        Callout(tone, f"{drift.headline}.", advice),
        *(plot_drift(drift, key) for key in DISTANCE_LABELS),
    ]
    return render_page(
        "Spectral drift", source, [Section("Distances", [*blocks, DefinitionList(entries)])]
    )
