"""Charts and tables of predicted against true classes, for calibration and validation reports."""

from collections.abc import Callable
from itertools import cycle, product

import numpy as np
import pandas as pd

from calibrant.data import Floats
from calibrant.data.formatting import UNDEFINED, format_count
from calibrant.evaluate.classification_metrics import (
    AdulterantLevels,
    ClassificationResults,
    Rate,
    format_percent,
)
from calibrant.report.page import charts
from calibrant.report.page.blocks import Table

# A legend or a confusion matrix with more classes is unreadable.
MAX_NAMED_CLASSES = 12
_MAX_TABLE_ROWS, _MAX_EXPANDED_ROWS = 300, 25
_SYMBOLS = ("circle", "diamond", "square")
_INTERVAL_NOTE = (
    "The percentages count each sample once, and its scans share that weight. In brackets are "
    "exact 95% intervals, which count independent samples."
)


def get_class_styles(n_classes: int) -> list[tuple[str, str]]:
    """Return a color and a marker symbol for each class."""
    styles = cycle((color, symbol) for symbol, color in product(_SYMBOLS, charts.PALETTE))
    return [next(styles) for _ in range(n_classes)]


def make_class_markers(
    results: ClassificationResults,
    x: Floats,
    y: Floats,
    is_test: np.ndarray | None = None,
    transform: Callable[[Floats], Floats] | None = None,
) -> list[charts.PlotlySpec]:
    """Return one marker trace for each true class, with open markers where ``is_test``.

    ``transform`` maps ``x`` and ``y`` to drawing coordinates. Subsampling keeps the misclassified
    and the most distant rows.
    """
    drawn_x, drawn_y = (transform(x), transform(y)) if transform else (x, y)
    is_finite = np.isfinite(drawn_x) & np.isfinite(drawn_y)
    priority = np.where(results.correct_mask, np.nan_to_num(results.predictions.distance), np.inf)
    drawn_rows = np.flatnonzero(is_finite)[charts.subsample_rows(priority[is_finite])]
    is_test = np.zeros(len(x), bool) if is_test is None else is_test
    class_codes, traces = np.unique(results.y_true), []
    styles = get_class_styles(len(results.labels))
    for code in class_codes:
        rows = drawn_rows[results.y_true[drawn_rows] == code]
        label, (color, symbol) = results.labels[code], styles[code]
        trace = charts.make_markers(
            drawn_x[rows],
            drawn_y[rows],
            label if len(class_codes) <= MAX_NAMED_CLASSES else "",
            labels=[f"{name} ({label})" for name in results.index.ids[rows]],
            sample_ids=results.index.ids[rows],
            color=color,
            size=7 if len(drawn_rows) < 400 else 5,
        )
        trace["marker"]["symbol"] = np.where(is_test[rows], f"{symbol}-open", symbol).tolist()
        traces.append(
            charts.attach_untransformed_values(trace, x=x[rows], y=y[rows]) if transform else trace
        )
    return traces


def plot_nearest_class_distances(
    results: ClassificationResults, is_test: np.ndarray | None = None
) -> charts.Chart:
    """Plot each scan's two distances from its nearest class, with the acceptance limit."""
    x, y = results.predictions.score_distance, results.predictions.residual_distance
    angles = np.linspace(0, np.pi / 2, 60)
    limit_x, limit_y = np.cos(angles) ** 2, np.sin(angles) ** 2
    limit = charts.make_line(
        _compress_distances(limit_x),
        _compress_distances(limit_y),
        "Acceptance limit",
        color=charts.TEXT_COLOR,
        width=1.2,
        dash="dash",
    )
    limit = charts.mark_as_guide(limit)
    limit |= {"showlegend": False, "hoverinfo": "skip", "hovertemplate": None}
    limit |= {"fill": "tozeroy", "fillcolor": "rgba(42,138,114,0.07)"}
    points = [
        trace | {"hovertemplate": "%{text}<extra></extra>"}
        for trace in make_class_markers(results, x, y, is_test, _compress_distances)
    ]
    is_one_class = results.n_known == 1
    nearest_class = results.labels[0] if is_one_class else "the class that it most resembles"
    x_title = "Score distance" if is_one_class else "Distance in the directions that separate"
    outcome = "is rejected" if is_one_class else "is called none of these"
    return charts.make_chart(
        "Acceptance plot",
        [limit, *points],
        _make_distance_axis(x_title, x),
        _make_distance_axis("Residual distance", y),
        f"How far each scan lies from {nearest_class}, as judged by a model that had not seen it. "
        f"Outside the dashed line it {outcome}."
        + (" Open markers are test samples." if is_test is not None and is_test.any() else "")
        + charts.describe_subsampling(len(x)),
        wide=True,
        height=400,
    )


def _compress_distances(distances: Floats) -> Floats:
    """Map distances to drawing coordinates.

    The square root turns the limit into a circle, and the logarithm keeps far outliers in view.
    """
    return np.log2(1.0 + np.sqrt(np.minimum(distances, 1e8)))


def _make_distance_axis(title: str, distances: Floats) -> charts.PlotlySpec:
    tick_values = np.array([0, 0.1, 0.5, 1, 2, 5, 10, 30, 100, 1e3, 1e4, 1e6])
    axis_end = 1.05 * max(1.15, float(np.nanmax(_compress_distances(distances), initial=0.0)))
    tick_values = tick_values if axis_end < 4 else tick_values[[0, 3, 6, 8, 9, 10, 11]]
    ticks = {
        "tickvals": _compress_distances(tick_values).tolist(),
        "ticktext": [f"{value:,.10g}" for value in tick_values],
    }
    return charts.make_axis(f"{title} (limit = 1)", range=[-0.015 * axis_end, axis_end], **ticks)


def build_confusion_table(results: ClassificationResults, title: str) -> Table:
    """Return the confusion matrix or, for many classes, its non-zero off-diagonal cells."""
    table = results.build_confusion_matrix()
    if results.n_known == 1:
        table = table.iloc[:, [0, -1]].set_axis(["Accepted", "Rejected"], axis=1)
        note = "Scans."
    else:
        table = table.set_axis([*table.columns[:-2], "Several", "None of these"], axis=1)
        note = "Scans. A class's column counts those that got it as their only answer."
    if len(results.y_true) > results.index.n_samples:
        note += (
            f" These {len(results.y_true)} scans are of "
            f"{format_count(results.index.n_samples, 'sample')}, "
            "because replicates and identical spectra count as one sample."
        )
    if results.n_known > MAX_NAMED_CLASSES:
        cells = table.stack().rename("Scans").rename_axis(["Labelled", "Answer"]).reset_index()
        cells = cells[(cells["Scans"] > 0) & (cells["Labelled"] != cells["Answer"])]
        cells = cells.sort_values("Scans", ascending=False, kind="stable")
        correct_count = table.to_numpy().sum() - cells["Scans"].sum()
        scans = format_count(correct_count, "scan")
        note = f"The other {scans} got their own class as their only answer."
        return Table(cells, title, note, collapsed=len(cells) > _MAX_EXPANDED_ROWS)
    frame = table.astype(str).mask(table == 0, UNDEFINED)
    frame.insert(0, "Labelled", table.index, allow_duplicates=True)
    return Table(frame, title, note, collapsed=len(frame) > _MAX_EXPANDED_ROWS)


def build_sensitivity_specificity_table(results: ClassificationResults, title: str) -> Table:
    """Return the sensitivity and specificity of each class, with 95% intervals."""
    if results.n_known == 1:
        return _build_one_class_rate_table(results, title)
    table = results.build_class_table().sort_values(
        ["worst_stranger_accepted", "sensitivity"], ascending=[False, True], kind="stable"
    )
    worst = zip(table["worst_stranger"], table["worst_stranger_accepted"], strict=True)
    frame = {
        "Class": table["class"].where(table["known"], table["class"] + " (not in the model)"),
        "Samples": table["n"],
        **{
            name.capitalize(): _format_rates(table, name) for name in ("sensitivity", "specificity")
        },
        "Worst stranger": [
            f"{format_percent(fraction)} of {name}" if name else UNDEFINED
            for name, fraction in worst
        ],
    }
    note = (
        "Sensitivity is the share of a class that is named rightly and not rejected, and "
        "specificity the share of all others that do not pass under its name. The worst stranger "
        f"is the class most often taken for it. {_INTERVAL_NOTE}"
    )
    return Table(pd.DataFrame(frame), title, note, collapsed=len(table) > _MAX_EXPANDED_ROWS)


def _build_one_class_rate_table(results: ClassificationResults, title: str) -> Table:
    """Return the sensitivity for the target class and the specificity for each other class."""
    order = sorted(results.recalls, key=lambda code: (code > 0, results.recalls[code].value))
    scans = np.bincount(results.y_true)
    rows = [
        {
            "Material": results.labels[code],
            "Samples": len(np.unique(results.index.sample[results.y_true == code])),
            "Independent": results.recalls[code].n,
            "Measure": "specificity: rejected" if code else "sensitivity: accepted",
            "Share": str(results.recalls[code]),
        }
        for code in order
        if scans[code]
    ]
    note = f"The strangers that are hardest to catch come first. {_INTERVAL_NOTE}"
    return Table(pd.DataFrame(rows), title, note, collapsed=len(rows) > _MAX_EXPANDED_ROWS)


def _format_rates(table: pd.DataFrame, name: str) -> list[str]:
    """Format the column ``name`` with its interval."""
    values = table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
    return [
        str(Rate(row[0], row[1], row[2], 0)) if np.isfinite(row[0]) else UNDEFINED for row in values
    ]


def get_displayed_probabilities(scans: pd.DataFrame) -> pd.Series:
    """Return ``probability`` without that of outliers: it assumes one of the known classes."""
    return scans["probability"].mask(scans["status"] == "outlier")


def build_misclassification_tables(
    results: ClassificationResults, scans: pd.DataFrame, file_name: str
) -> list[Table]:
    """Return tables of the misclassified, the wrongly rejected and the ambiguous scans.

    ``scans`` has one row for each row of ``results``. The file ``file_name`` lists all of them.
    """
    is_ambiguous = results.correct_mask & (results.predictions.status == "warning")
    is_rejected = results.rejected_mask & ~results.non_target_mask
    masks_by_title = {
        "Misjudged": ~results.correct_mask & ~is_rejected,
        "Rejected, though of a known class": is_rejected,
        "Right, but without a clear answer": is_ambiguous,
    }
    tables = []
    for title, mask in masks_by_title.items():
        if not mask.any():
            continue
        selected = scans[mask].sort_values(
            "status", key=lambda status: status != "ok", kind="stable"
        )
        columns = {"Sample": selected["sample"]}
        if "role" in selected and selected["role"].nunique() > 1:
            columns["Set"] = selected["role"]
        columns |= {"Labelled": selected["reference"], "Predicted": selected["predicted"]}
        if (probabilities := get_displayed_probabilities(selected)).notna().any():
            columns["Probability"] = probabilities.map(format_percent, na_action="ignore")
        columns |= {"Distance": selected["distance"], "Status": selected["status"]}
        if results.n_known > 1:
            columns["Reason"] = selected["reason"]
        note = "The distance is in units of the acceptance limit."
        if len(selected) > _MAX_TABLE_ROWS:
            note += f" These are the first {_MAX_TABLE_ROWS}; {file_name} has all."
        collapsed = len(selected) > _MAX_EXPANDED_ROWS or mask is is_ambiguous
        frame = pd.DataFrame(columns).head(_MAX_TABLE_ROWS)
        tables.append(
            Table(
                frame, f"{title}: {format_count(len(selected), 'scan')}", note, collapsed=collapsed
            )
        )
    return tables


def plot_detection_rate(results: ClassificationResults, level: AdulterantLevels) -> charts.Chart:
    """Plot the fraction of samples that are flagged against the level of the adulterant."""
    table, pure = (
        results.build_detection_table(level.pure_code, level.values),
        results.labels[level.pure_code],
    )
    flagged_percent, lower, upper = (
        100 * table[f"flagged{end}"].to_numpy() for end in ("", "_lower", "_upper")
    )
    missed_levels = table["level"][(table["level"] > 0) & (table["flagged"] < 0.95)]
    detected_levels = table["level"][table["level"] > missed_levels.to_numpy().max(initial=0.0)]
    summary = (
        f"From {detected_levels.min():.3g} upwards, at least 95% of these samples were caught."
        if len(detected_levels)
        else "Even at the highest level, fewer than 95% were caught."
    )
    labels = [format_count(sample_count, "independent sample") for sample_count in table["n"]]
    return charts.make_chart(
        "Detection against level",
        [
            charts.make_line(
                table["level"],
                flagged_percent,
                labels=labels,
                show_markers=True,
                error_y=charts.make_error_bars(flagged_percent, lower, upper),
            )
        ],
        f"Level: {level.column}",
        charts.make_axis(f"Not passed as {pure} (%)", range=[-4, 104]),
        f"{summary} The point at zero is the rate of false alarms. Scans without a level are not "
        "shown. Bars are exact 95% intervals.",
        wide=True,
        height=280,
    )
