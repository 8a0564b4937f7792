"""Sections on the spectra, the model complexity and the selected wavelengths."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from plotly.colors import sample_colorscale

from calibrant.data import Axis, Floats
from calibrant.data.formatting import format_count
from calibrant.report.page import charts
from calibrant.report.page.blocks import Section, Text
from calibrant.report.sections.candidates import get_ranked_candidates
from calibrant.report.sections.diagnostics import plot_model_history, plot_selection_history
from calibrant.study.results.result import CandidateDetail, TargetResult

_MAX_SPECTRA = 30
_COLOR_SCALE = ["rgb(31,95,153)", "rgb(170,178,188)", "rgb(217,110,30)"]


def build_spectra_section(target: TargetResult) -> Section:
    """Return charts of spectra spread over the reference range, raw and pretreated."""
    stored_rows = target.pretreated.index.to_numpy()
    sorted_rows = stored_rows[np.argsort(target.y[stored_rows], kind="stable")]
    rows = sorted_rows[
        np.unique(np.linspace(0, len(stored_rows) - 1, _MAX_SPECTRA).round().astype(int))
    ]
    y_title = (target.quantity or "signal").capitalize()
    raw_chart = _plot_overlaid_spectra(
        target, rows, target.X[rows], target.axis, "Spectra as measured", y_title
    )
    caption = (
        f"{len(rows)} of {format_count(len(target.X), 'spectrum', 'spectra')}, coloured from low "
        f"{target.target} (blue) to high (orange)."
    )
    values = target.pretreated.loc[rows].to_numpy()
    if np.array_equal(values, target.X[rows]):
        caption += " The leading candidate uses them without pretreatment."
        return Section("Spectra", [replace(raw_chart, caption=caption)])
    axis = replace(target.axis, values=target.pretreated.columns.to_numpy())
    pretreated_chart = _plot_overlaid_spectra(
        target, rows, values, axis, "Spectra after pretreatment", "Pretreated signal"
    )
    steps = (
        get_ranked_candidates(target)
        .set_index("candidate")
        .loc[target.best_candidate, "pretreatment"]
    )
    return Section(
        "Spectra",
        [
            replace(raw_chart, caption=caption),
            replace(
                pretreated_chart,
                caption=f"The same spectra as the leading candidate sees them: {steps}.",
            ),
        ],
    )


def build_tuning_section(target: TargetResult, extras: Collection[str]) -> Section:
    """Return charts of the error against the number of components or modes."""
    table = get_ranked_candidates(target)
    names = [
        target.best_candidate,
        target.summary.linear_model,
        target.pls_model and target.pls_model.description,
    ]
    names += [*table.loc[table["baseline"], "candidate"]]
    if {"components", "modes"} & set(extras):
        names += table.drop_duplicates(["selection", "model"])["candidate"].tolist()
    return Section(
        "Model complexity",
        [
            chart
            for name in dict.fromkeys(names)
            if name in target.details
            for chart in plot_model_history(name, target.details[name], target.axis, target.unit)
        ],
    )


def build_wavelength_section(target: TargetResult, extras: Collection[str]) -> Section:
    """Return charts of the final model's selections, or of all if ``extras`` asks for them."""
    show_all = bool({"steps", "coefficients"} & set(extras))
    members = set(get_ranked_candidates(target).query("weight > 0")["candidate"])
    selections = {
        name: detail
        for name, detail in _iter_best_candidate_per_selector(target)
        if show_all or name in members
    }
    if not selections:
        return Section("", [])
    methods, parts = target.candidates.set_index("candidate")["selection"], []
    for name, detail in list(selections.items())[: None if show_all else 1]:
        history = plot_selection_history(methods[name], detail, target.axis, target.unit)
        parts.append(
            Section(name, [_plot_selection_stability(target, methods[name], detail), *history])
        )
    blocks = parts if len(parts) > 1 else parts[0].blocks
    used_selections = members & set(selections)
    unused_note = (
        None if used_selections else Text("The saved model uses none of these selections.")
    )
    return Section(
        "Wavelengths", [unused_note, _plot_selected_wavelengths(target, selections), *blocks]
    )


def _iter_best_candidate_per_selector(
    target: TargetResult,
) -> Iterator[tuple[str, CandidateDetail]]:
    """Yield each selection method's candidate of highest weight, or else of lowest error."""
    table = get_ranked_candidates(target).sort_values("weight", ascending=False, kind="stable")
    for name in table.drop_duplicates("selection")["candidate"]:
        if name in target.details and target.details[name].selected_positions is not None:
            yield name, target.details[name]


def _plot_overlaid_spectra(
    target: TargetResult, rows: np.ndarray, values: Floats, axis: Axis, title: str, y_title: str
) -> charts.Chart:
    """Plot ``values``, the spectra of ``rows``, colored by the rank of their references."""
    samples = target.samples.iloc[rows]
    ranks = pd.Series(target.y[rows]).rank(pct=True).tolist()
    traces = [
        charts.make_line(
            *charts.get_spectrum_points(axis, row), sample_ids=str(name), color=color, width=1
        )
        for row, name, color in zip(
            values, samples["sample"], sample_colorscale(_COLOR_SCALE, ranks), strict=True
        )
    ]
    return charts.make_chart(title, traces, charts.make_position_axis(axis), y_title)


def _plot_selected_wavelengths(
    target: TargetResult, selections: dict[str, CandidateDetail]
) -> charts.Chart:
    """Plot the mean spectrum above one row of ticks for each selection."""
    ticks, names = [], []
    for row, (name, detail) in enumerate(selections.items()):
        positions = np.asarray(detail.selected_positions)
        tick = {"symbol": "line-ns-open", "size": 11, "line": {"width": 1.5}, "color": charts.BLUE}
        trace = charts.make_markers(
            positions, np.full(len(positions), row), marker=tick, yaxis="y2"
        )
        ticks.append(
            charts.attach_untransformed_values(trace, y=[name] * len(positions), y_title="Method")
        )
        names.append(f"{name}: {len(positions)}")
    strip_height, spectrum_height = 24 * len(names), 170
    strip_fraction = strip_height / (strip_height + spectrum_height)
    return charts.make_chart(
        "Selected wavelengths",
        [
            charts.make_line(
                *charts.get_spectrum_points(target.axis, target.X.mean(axis=0)),
                color=charts.TEXT_COLOR,
                width=1.3,
            ),
            *ticks,
        ],
        charts.make_position_axis(target.axis) | {"anchor": "y2"},
        charts.make_axis("Mean spectrum", domain=[strip_fraction + 0.04, 1]),
        "What each selection method kept when given all calibration samples, and how many.",
        wide=True,
        height=60 + strip_height + spectrum_height,
        yaxis2=charts.make_axis(
            "", names=names, domain=[0, strip_fraction], range=[len(names) - 0.5, -0.5]
        ),
    )


def _plot_selection_stability(
    target: TargetResult, name: str, detail: CandidateDetail
) -> charts.Chart | None:
    """Plot the percentage of outer folds in which each variable was selected."""
    if detail.selection_frequency is None:
        return None
    position, frequency = (
        np.asarray(detail.selection_frequency[key]) for key in ("position", "share")
    )
    is_selected = np.isin(position, np.asarray(detail.selected_positions))
    return charts.make_chart(
        f"{name}: stability",
        [
            charts.make_stems(
                position[~is_selected],
                100 * frequency[~is_selected],
                "Not in the selection",
                color=charts.LIGHT_GREY,
            ),
            charts.make_stems(
                position[is_selected], 100 * frequency[is_selected], "In the selection"
            ),
        ],
        charts.make_position_axis(target.axis),
        charts.make_axis("Folds that chose it (%)", range=[0, 104]),
        "The selection was repeated in each fold. A band chosen nearly every time is stable; "
        "one chosen now and then is luck.",
    )
