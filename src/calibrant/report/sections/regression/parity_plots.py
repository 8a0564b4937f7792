"""Parity plots, residual plots and detection limits, for calibration and validation reports."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from calibrant.data import Ints
from calibrant.data.censoring import (
    ABOVE_LIMIT,
    BELOW_LIMIT,
    UNCENSORED,
    compute_bounds,
    compute_errors_beyond_bounds,
)
from calibrant.data.formatting import format_amount, format_count, format_number, format_title
from calibrant.evaluate.detection_limits import DetectionLimits
from calibrant.evaluate.metrics import compute_censored_metrics
from calibrant.report.page import charts
from calibrant.report.page.blocks import DefinitionList, Section, Text
from calibrant.report.page.formatting import format_r2, format_to_precision
from calibrant.targets.types import Metrics

_SET_STYLES = ((charts.BLUE, "circle"), (charts.ORANGE, "diamond"))
_LIMIT_SYMBOLS = {BELOW_LIMIT: ("below", "triangle-left"), ABOVE_LIMIT: ("above", "triangle-right")}


def plot_parity(
    sets: dict[str, pd.DataFrame],
    target: str,
    unit: str = "",
    title: str = "Predicted against reference",
    scores: Mapping[str, Metrics] | None = None,
) -> charts.Chart:
    """Plot predicted against reference values, with the metrics of each set.

    Each frame of ``sets`` has the columns sample, reference, predicted and optionally censoring.
    ``scores`` overrides a set's metrics, for example with those of all repeats of a
    cross-validation.
    """
    rows, statistics = pd.concat(sets.values()), []
    for name, set_rows in sets.items():
        if len(set_rows := set_rows.dropna(subset=["reference", "predicted"])):
            score = (scores or {}).get(name) or compute_censored_metrics(
                set_rows["reference"], set_rows["predicted"], None, _get_censoring(set_rows)
            )
            statistics += [
                f"{name}, {format_count(len(set_rows), 'point')}",
                f"  RMSE {format_amount(score['rmse'], unit)}, R² {format_r2(score['r2'])}",
                f"  bias {format_to_precision(score['bias'], score['rmse'])}, "
                f"slope {format_number(score['slope'])}",
            ]
    return charts.make_parity_chart(
        title,
        make_set_markers(_add_error_column(sets), "reference", "predicted"),
        format_title(f"Reference {target}", unit),
        format_title(f"Predicted {target}", unit),
        rows[["reference", "predicted"]].to_numpy(float),
        "A perfect prediction lies on the line."
        + _describe_censored_markers(sets)
        + describe_set_subsampling(sets),
        statistics,
    )


def plot_residuals(sets: dict[str, pd.DataFrame], target: str, unit: str = "") -> charts.Chart:
    return charts.make_chart(
        "Residuals",
        make_set_markers(_add_error_column(sets), "reference", "error"),
        format_title(f"Reference {target}", unit),
        format_title("Predicted − reference", unit),
        "An even band is good. A curve or a funnel means that the error depends on the level."
        + _describe_censored_markers(sets)
        + describe_set_subsampling(sets),
        height=charts.SQUARE_HEIGHT,
        shapes=[charts.make_reference_line(y=0, dash="solid")],
    )


def make_set_markers(sets: dict[str, pd.DataFrame], x: str, y: str) -> list[charts.PlotlySpec]:
    """Return marker traces for one or two sets, subsampled by their ``priority`` column."""
    traces = []
    for (name, rows), (color, symbol) in zip(sets.items(), _SET_STYLES, strict=False):
        drawn = rows.iloc[charts.subsample_rows(rows["priority"].to_numpy())]
        censoring = _get_censoring(drawn) if x == "reference" else np.full(len(drawn), UNCENSORED)
        styles = {UNCENSORED: (name, symbol, 6 if len(rows) < 500 else 4)}
        for side, (direction, limit_symbol) in _LIMIT_SYMBOLS.items():
            if (censoring == side).any():
                styles[side] = f"{name}, {direction} a limit", limit_symbol, 9
        for side, (trace_name, trace_symbol, size) in styles.items():
            points = drawn[censoring == side]
            trace = charts.make_markers(
                points[x],
                points[y],
                trace_name,
                sample_ids=points["sample"],
                color=color,
                symbol=trace_symbol,
                size=size,
            )
            traces.append(trace if side == UNCENSORED else trace | {"showlegend": False})
    return traces


def describe_set_subsampling(sets: dict[str, pd.DataFrame]) -> str:
    return charts.describe_subsampling(max(len(rows) for rows in sets.values()))


def build_detection_limit_section(limits: DetectionLimits, noise_source: str) -> Section:
    """Return the section on a linear model's limits. ``noise_source`` names the noise estimate."""
    entries = {
        "Limit of detection": f"{format_number(limits.lod_min)} to {format_number(limits.lod_max)}",
        "Limit of quantification": " to ".join(
            map(format_number, (limits.loq_min, limits.loq_max))
        ),
        "Practical limit of detection": format_number(limits.lod_practical),
    }
    noise, reference_error = format_number(limits.noise_sd), format_number(limits.reference_sd)
    text = (
        "For the linear model. The ranges run from the most to the least favourable blank, and "
        f"hold only if zero means absence. They count noise ({noise}, from {noise_source}) and "
        f"reference error ({reference_error}). The practical limit, 3.3 times the cross-validated "
        "error, also counts differences between samples: quote the larger."
    )
    return Section("Detection limits", [DefinitionList(entries), Text(text, is_note=True)])


def _get_censoring(rows: pd.DataFrame) -> Ints:
    return np.asarray(rows.get("censoring", np.full(len(rows), UNCENSORED)), np.intp)


def _describe_censored_markers(sets: dict[str, pd.DataFrame]) -> str:
    note = (
        " A triangle stands at a limit and points to the allowed range, from which its error is "
        "measured."
    )
    return note if any(_get_censoring(rows).any() for rows in sets.values()) else ""


def _add_error_column(sets: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    errors = {
        name: compute_errors_beyond_bounds(
            rows["predicted"].to_numpy(float),
            *compute_bounds(rows["reference"].to_numpy(float), _get_censoring(rows)),
        )
        for name, rows in sets.items()
    }
    return {
        name: rows.assign(error=errors[name], priority=np.abs(errors[name]))
        for name, rows in sets.items()
    }
