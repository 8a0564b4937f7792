"""Charts of the history that a selector or a regressor recorded during its fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from calibrant.data import Axis, Tables
from calibrant.data.formatting import format_title
from calibrant.report.page import charts
from calibrant.study.results.result import CandidateDetail

type HistoryFrames = dict[str, pd.DataFrame]

_MAX_PATHS = 40
_VARIABLE_CLASS_COLORS = {
    "strong": charts.BLUE,
    "weak": charts.GREEN,
    "interfering": charts.RED,
    "uninformative": charts.GREY,
}


def plot_selection_history(
    name: str, detail: CandidateDetail, axis: Axis, unit: str = ""
) -> Iterator[charts.Chart]:
    return _add_error_unit_to_charts(
        _iter_selection_charts(name, _to_frames(detail.selection_history), axis), detail, unit
    )


def plot_model_history(
    name: str, detail: CandidateDetail, axis: Axis, unit: str = ""
) -> Iterator[charts.Chart]:
    return _add_error_unit_to_charts(
        _iter_model_charts(name, _to_frames(detail.model_history), axis), detail, unit
    )


def _add_error_unit_to_charts(
    history_charts: Iterator[charts.Chart], detail: CandidateDetail, unit: str
) -> Iterator[charts.Chart]:
    """Add ``unit`` to RMSE axes, or say in the caption that the fit used logarithms."""
    caption_suffix = " Fitted to the logarithm of the reference." if detail.is_log_scale else ""
    for chart in history_charts:
        layout, title = dict(chart.layout), chart.layout["yaxis"]["title"]["text"]
        if title.startswith("RMSE") and not detail.is_log_scale:
            layout["yaxis"] = layout["yaxis"] | {
                "title": charts.make_axis(format_title(title, unit))["title"]
            }
        yield replace(chart, caption=chart.caption + caption_suffix, layout=layout)


def _iter_selection_charts(name: str, tables: HistoryFrames, axis: Axis) -> Iterator[charts.Chart]:
    if "iterations" in tables:
        yield from _plot_iterations(name, tables["iterations"])
    plotters = {
        "intervals": _plot_intervals,
        "weights": _plot_weights,
        "evolution": _plot_weight_paths,
        "coefficients": _plot_coefficients,
    }
    yield from (plot(name, tables[key], axis) for key, plot in plotters.items() if key in tables)


def _iter_model_charts(name: str, tables: HistoryFrames, axis: Axis) -> Iterator[charts.Chart]:
    for key, column, noun in (
        ("components", "n_components", "components"),
        ("mode_counts", "n_modes", "modes"),
    ):
        if key in tables:
            title = f"{name}: error by number of {noun}"
            yield _plot_error_curves(title, tables[key], column, noun.capitalize())
    if "mode_weights" in tables:
        yield _plot_mode_weights(name, tables["mode_weights"])
    if "modes" in tables:
        yield _plot_modes(name, tables["modes"], axis)


def _to_frames(history: Tables) -> HistoryFrames:
    frames = {key: pd.DataFrame(columns) for key, columns in history.items()}
    return {key: frame for key, frame in frames.items() if len(frame)}


def _make_selected_markers(table: pd.DataFrame, x: str, y: str) -> charts.PlotlySpec:
    """Return ring markers on the selected rows of ``table``."""
    rows = table[table["selected"].astype(bool)]
    ring = {"symbol": "circle-open", "size": 13, "color": charts.TEXT_COLOR, "line": {"width": 1.6}}
    return charts.make_markers(rows[x], rows[y], "Chosen", marker=ring)


def _plot_error_curves(title: str, table: pd.DataFrame, x: str, x_title: str) -> charts.Chart:
    """Plot each RMSE column of ``table`` against column ``x``, and mark the selected row."""
    colors = {"rmsecv": charts.BLUE, "rmsec": charts.GREY, "rmsep": charts.ORANGE}
    metric_names = [key for key in colors if key in table and table[key].count()]
    show_markers = len(table) <= 40
    return charts.make_chart(
        title,
        [
            *(
                charts.make_line(
                    table[x], table[key], key.upper(), color=colors[key], show_markers=show_markers
                )
                for key in metric_names
            ),
            _make_selected_markers(table, x, "rmsecv"),
        ],
        charts.make_integer_axis(x_title, table[x]),
        charts.make_error_axis("RMSE", table[metric_names]),
        "RMSECV guided the choice, so it is optimistic."
        + (" RMSEP played no part." if "rmsep" in metric_names else ""),
    )


def _plot_iterations(name: str, table: pd.DataFrame) -> Iterator[charts.Chart]:
    """Yield charts of the error and the variable count at each step of a selection."""
    # If every step changes the count by the same amount, the count can serve as the x axis.
    if table["n_variables"].diff().nunique() == 1 and table["n_variables"].nunique() > 5:
        yield _plot_error_curves(f"{name}: error by step", table, "n_variables", "Variables kept")
        return
    yield _plot_error_curves(f"{name}: error by step", table, "iteration", "Iteration")
    yield charts.make_chart(
        f"{name}: variables by step",
        [
            charts.make_line(
                table["iteration"], table["n_variables"], show_markers=len(table) <= 40
            ),
            _make_selected_markers(table, "iteration", "n_variables"),
        ],
        charts.make_integer_axis("Iteration", table["iteration"]),
        charts.make_axis("Variables", rangemode="tozero"),
        "The size of the subset at each step.",
    )


def _plot_intervals(name: str, table: pd.DataFrame, axis: Axis) -> charts.Chart:
    """Plot the RMSECV of each spectral interval: as bars, or as a line if there are many."""
    centers, is_selected = (table["start"] + table["stop"]) / 2, table["selected"].astype(bool)
    if len(table) > 100:
        traces = [
            charts.make_line(centers, table["rmsecv"], "Window", color=charts.GREY),
            charts.make_markers(centers[is_selected], table["rmsecv"][is_selected], "Chosen"),
        ]
    else:
        step = np.median(np.abs(np.diff(axis.values))) if len(axis) > 1 else 1
        width = 0.92 * ((table["stop"] - table["start"]).abs() + step).to_numpy()
        traces = [
            charts.make_bars(
                centers[rows], table["rmsecv"][rows], label, color=color, width=width[rows]
            )
            for rows, label, color in (
                (~is_selected, "Not chosen", charts.LIGHT_GREY),
                (is_selected, "Chosen", charts.BLUE),
            )
        ]
    return charts.make_chart(
        f"{name}: error by interval",
        traces,
        charts.make_position_axis(axis),
        charts.make_axis("RMSECV", rangemode="tozero"),
        "The error on each interval alone or, for scmwiPLS, once that window has joined the "
        "earlier ones. These errors guided the choice, so they are optimistic.",
        barmode="overlay",
    )


def _plot_weights(name: str, table: pd.DataFrame, axis: Axis) -> charts.Chart:
    """Plot the weight of each variable, colored by its class if the method assigns one."""
    classes = table.groupby("label") if "label" in table else [("", table)]
    return charts.make_chart(
        f"{name}: weights",
        [
            charts.make_stems(
                rows["position"],
                rows["weight"],
                str(label).capitalize(),
                color=_VARIABLE_CLASS_COLORS.get(
                    str(label), charts.LIGHT_GREY if label else charts.BLUE
                ),
            )
            for label, rows in classes
        ],
        charts.make_position_axis(axis),
        "Weight",
        "The importance that the method gave to each variable.",
    )


def _plot_weight_paths(name: str, table: pd.DataFrame, axis: Axis) -> charts.Chart:
    """Plot the weight at each iteration for the variables with the largest weights."""
    paths = table.pivot_table("weight", "iteration", "position", fill_value=0)
    top_positions = paths.abs().max().nlargest(_MAX_PATHS).index
    return charts.make_chart(
        f"{name}: evolution of the weights",
        [
            charts.make_line(
                paths.index,
                paths[position],
                f"{position:g}" if rank < 5 else "",
                labels=f"{position:g} {axis.unit or ''}",
                color=charts.PALETTE[rank] if rank < 5 else charts.LIGHT_GREY,
                width=1.6 if rank < 5 else 1,
            )
            for rank, position in reversed(list(enumerate(top_positions)))
        ],
        charts.make_integer_axis("Iteration", paths.index),
        "Weight",
        f"One line for each of the {len(top_positions)} variables that reached the largest "
        "weights.",
    )


def _plot_coefficients(name: str, table: pd.DataFrame, axis: Axis) -> charts.Chart:
    """Plot the regression coefficients with their uncertainty limits."""
    is_selected, traces = table["selected"].astype(bool), []
    for rows, label, color in (
        (table[~is_selected], "Dropped", charts.LIGHT_GREY),
        (table[is_selected], "Kept", charts.BLUE),
    ):
        error_bars = charts.make_error_bars(
            rows["coefficient"], rows["lower"], rows["upper"], color
        )
        trace = charts.make_markers(
            rows["position"], rows["coefficient"], label, color=color, size=4
        )
        traces.append(trace | {"error_y": error_bars | {"width": 0}})
    return charts.make_chart(
        f"{name}: coefficients with their limits",
        traces,
        charts.make_position_axis(axis),
        "Regression coefficient",
        "A variable is dropped when its uncertainty limits include zero.",
        wide=True,
        shapes=[charts.make_reference_line(y=0, dash="solid")],
    )


def _plot_mode_weights(name: str, table: pd.DataFrame) -> charts.Chart:
    errors = [f"RMSECV {error:.3g}" for error in table["rmsecv"]]
    return charts.make_chart(
        f"{name}: weight of each mode",
        [charts.make_bars(table["mode"], table["weight"], labels=errors)],
        charts.make_integer_axis("Mode, from broad to fine", table["mode"]),
        "Weight",
        "Each mode has its own model, weighted by the inverse fourth power of its RMSECV.",
    )


def _plot_modes(name: str, table: pd.DataFrame, axis: Axis) -> charts.Chart:
    """Plot each decomposition mode of the mean spectrum in its own row."""
    traces, names = [], []
    for row, (mode, rows) in enumerate(table.groupby("mode")):
        x, y = charts.get_spectrum_points(
            Axis(rows["position"].to_numpy()), rows["value"].to_numpy()
        )
        centered = y - (np.nanmax(y) + np.nanmin(y)) / 2
        scaled = row - 0.45 * centered / (np.nanmax(np.abs(centered)) or 1)
        names.append(f"Mode {mode}")
        hover_template = "%{x:.6~g}<extra></extra>"
        trace = charts.make_line(
            x, scaled, names[-1], width=1.2, hovertemplate=hover_template, showlegend=False
        )
        traces.append(charts.attach_untransformed_values(trace, y=y, y_title="Value"))
    return charts.make_chart(
        f"{name}: modes of the mean spectrum",
        traces,
        charts.make_position_axis(axis),
        charts.make_axis("", names=names, range=[len(names) - 0.5, -0.5]),
        "Each mode is scaled to the same height.",
        wide=True,
        height=70 + 60 * len(names),
    )
