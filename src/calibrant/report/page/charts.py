"""Builders of Plotly figures as plain dictionaries, which skip Plotly's slow validation.

Plotly parses labels as HTML, so the builders escape all text and their callers pass plain text.
A trace stores sample IDs in ``customdata`` or ``meta["sample_id"]``. If its coordinates are
transformed for drawing, ``meta`` also stores the true values, which ``plots/table.js`` exports.
"""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from plotly.graph_objects import Figure

from calibrant.data import Axis, Floats, Ints

type PlotlySpec = dict[str, Any]

# Distinguishable with the common color-vision deficiencies.
BLUE, ORANGE, GREEN, PURPLE, RED = "#1f5f99", "#d9822b", "#2a8a72", "#8465a8", "#b3362b"
TEXT_COLOR, GREY, LIGHT_GREY = "#1d2733", "#7b8694", "#c5ccd5"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, RED, GREY)
MAX_POINTS = 2000
SQUARE_HEIGHT = 440
_POSITION_TITLES = {"nm": "Wavelength (nm)", "um": "Wavelength (µm)", "cm-1": "Wavenumber (cm⁻¹)"}


@dataclass(frozen=True, eq=False)
class Chart:
    """A Plotly figure with its title and caption. A ``wide`` chart takes the full page width."""

    title: str
    caption: str
    data: list[PlotlySpec]
    layout: PlotlySpec
    wide: bool

    @property
    def is_square(self) -> bool:
        return "scaleanchor" in self.layout.get("yaxis", {})

    def to_figure(self) -> Figure:
        """Return the chart as a Plotly object with the title inside it."""
        title = {
            "text": escape_label(self.title),
            "x": 0,
            "xref": "paper",
            "y": 0.98,
            "yanchor": "top",
        }
        margin = {**self.layout["margin"], "t": self.layout["margin"]["t"] + 40}
        return Figure(
            self.data, {**self.layout, "title": title, "margin": margin, "template": "none"}
        )


def escape_label(text: object) -> str:
    """Escape ``text`` so that Plotly displays it literally."""
    return html.escape(str(text), quote=False)


def make_chart(
    title: str,
    traces: Iterable[PlotlySpec | None],
    x: str | PlotlySpec,
    y: str | PlotlySpec,
    caption: str = "",
    *,
    wide: bool = False,
    height: int = 330,
    **layout: Any,
) -> Chart:
    """Return a chart in the report's style. ``x`` and ``y`` are axis titles or ``make_axis``
    results.
    """
    data = [trace for trace in traces if trace]
    has_legend = any(trace["showlegend"] for trace in data)
    style = {
        "height": height,
        "font": {
            "family": "Segoe UI, Helvetica, Arial, sans-serif",
            "size": 12,
            "color": TEXT_COLOR,
        },
        "margin": {"l": 58, "r": 14, "t": 30 if has_legend else 12, "b": 44},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "font": {"color": TEXT_COLOR}},
        "showlegend": has_legend,
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "xaxis": make_axis(x) if isinstance(x, str) else x,
        "yaxis": make_axis(y) if isinstance(y, str) else y,
    }
    return Chart(title, caption, data, style | layout, wide)


def get_default_layout() -> PlotlySpec:
    """Return the report's style, for the plots that JavaScript builds."""
    return make_chart("", [], "", "").layout


def make_parity_chart(
    title: str,
    traces: Iterable[PlotlySpec | None],
    x: str,
    y: str,
    values: ArrayLike,
    caption: str = "",
    statistics: Sequence[str] = (),
) -> Chart:
    """Return a chart with the identity line and equal axes that span ``values``.

    ``statistics`` are lines of text for the top left corner.
    """
    numbers = np.asarray(values)
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    pad = 0.05 * (high - low) or 1
    scale: PlotlySpec = {
        "range": [low - pad, high + pad],
        "constrain": "domain",
        "nticks": 7,
        "mirror": True,
    }
    text = {
        "text": "<br>".join(map(escape_label, statistics)),
        "font": {"size": 11},
        "align": "left",
        "showarrow": False,
        "bgcolor": "rgba(255,255,255,0.75)",
    }
    corner = {"x": 0.02, "y": 0.98, "xref": "x domain", "yref": "y domain"}
    return make_chart(
        title,
        [make_identity_line([low - pad, high + pad]), *traces],
        make_axis(x, constraintoward="left", **scale),
        make_axis(y, scaleanchor="x", **scale),
        caption,
        height=SQUARE_HEIGHT,
        annotations=[text | corner | {"xanchor": "left", "yanchor": "top"}] if statistics else [],
    )


def make_axis(title: str, *, names: Sequence[object] | None = None, **settings: Any) -> PlotlySpec:
    """Return a Plotly axis. ``names`` are tick labels for the positions 0, 1, 2, ..."""
    if names is not None:
        ticks = {
            "tickvals": list(range(len(names))),
            "ticktext": [escape_label(name) for name in names],
        }
        settings = ticks | {"showgrid": False} | settings
    return {
        "title": {"text": escape_label(title), "standoff": 8, "font": {"size": 13}},
        "gridcolor": "#eef1f4",
        "showline": True,
        "linecolor": LIGHT_GREY,
        "ticks": "outside",
        "tickcolor": LIGHT_GREY,
        "zeroline": False,
        "automargin": True,
        "exponentformat": "power",
    } | settings


def make_log_axis(title: str, values: ArrayLike) -> PlotlySpec:
    """Return a logarithmic axis that spans the positive ``values``, with decimal tick labels."""
    logs = np.log10([value for value in np.ravel(values) if 0 < value < np.inf] or [1.0])
    pad = max(0.07 * np.ptp(logs), 0.02)
    ticks = "D2" if np.ptp(logs) < 2.5 else 1 + np.ptp(logs) // 8
    ends = [logs.min() - pad, logs.max() + pad]
    return make_axis(
        title, type="log", range=ends, dtick=ticks, tickformat="~g", minorloglabels="complete"
    )


def make_error_axis(title: str, errors: ArrayLike) -> PlotlySpec:
    """Return an axis for ``errors``, logarithmic if they span more than a factor of 8."""
    values = np.asarray(errors, dtype=np.float64)
    low, high = np.nanmin(values), np.nanmax(values)
    if 0 < 8 * low < high:
        return make_log_axis(title, values)
    pad = 0.08 * (high - low) or 0.1 * high or 1
    return make_axis(title, range=[low - pad, high + pad])


def make_integer_axis(title: str, counts: ArrayLike) -> PlotlySpec:
    """Return an axis with integer ticks."""
    return make_axis(title, dtick=1) if np.ptp(np.asarray(counts)) < 10 else make_axis(title)


def get_position_title(positions: Axis) -> str:
    return _POSITION_TITLES.get(
        positions.unit or "", "Channel" if positions.bare else "Spectral position"
    )


def make_position_axis(positions: Axis) -> PlotlySpec:
    """Return an axis over the full spectral range. Wavenumbers decrease, by convention."""
    low, high = float(positions.values.min()), float(positions.values.max())
    pad = 0.01 * (high - low) or 1
    ends = [low - pad, high + pad]
    return make_axis(
        get_position_title(positions), range=ends[:: -1 if positions.unit == "cm-1" else 1]
    )


def get_spectrum_points(positions: Axis, values: Floats) -> tuple[Floats, Floats]:
    """Return the x and y coordinates of a spectrum, with NaN at each gap of the axis.

    A spectrum with more than ``MAX_POINTS`` channels keeps the minimum and maximum of each window.
    """
    indices = np.arange(len(values))
    if len(values) > MAX_POINTS:
        window_size = -(-2 * len(values) // MAX_POINTS)
        windows = np.pad(values, (0, -len(values) % window_size), mode="edge").reshape(
            -1, window_size
        )
        indices = np.union1d(
            indices[::window_size] + windows.argmin(axis=1),
            indices[::window_size] + windows.argmax(axis=1),
        )
    gaps = np.searchsorted(indices, [segment.start for segment in positions.segments[1:]])
    return np.insert(positions.values[indices], gaps, np.nan), np.insert(
        values[indices], gaps, np.nan
    )


def make_markers(
    x: ArrayLike,
    y: ArrayLike,
    name: str = "",
    *,
    labels: Iterable[object] | None = None,
    sample_ids: Iterable[object] | None = None,
    color: str = BLUE,
    symbol: str = "circle",
    size: int = 6,
    **settings: Any,
) -> PlotlySpec:
    """Return a scatter trace. A ``name`` adds it to the legend.

    ``labels`` are the hover texts of the points, and default to ``sample_ids``.
    """
    marker = {"color": color, "symbol": symbol, "size": size, "opacity": 0.8}
    trace = _make_trace("scatter", x, y, name, labels, sample_ids)
    return trace | {"mode": "markers", "marker": marker} | settings


def make_line(
    x: ArrayLike,
    y: ArrayLike,
    name: str = "",
    *,
    labels: Iterable[object] | str | None = None,
    sample_ids: Iterable[object] | str | None = None,
    color: str = BLUE,
    width: float = 1.8,
    dash: str = "solid",
    show_markers: bool = False,
    **settings: Any,
) -> PlotlySpec:
    """Return a line trace that breaks at NaN.

    ``labels`` and ``sample_ids`` have one entry for each point, or are one string for the line.
    """
    style = {
        "mode": "lines+markers" if show_markers else "lines",
        "line": {"color": color, "width": width, "dash": dash},
        "marker": {"size": 5},
    }
    return _make_trace("scatter", x, y, name, labels, sample_ids) | style | settings


def make_filled_range_traces(
    positions: Axis, low: Floats, high: Floats, name: str = ""
) -> list[PlotlySpec]:
    """Return a filled trace between the spectra ``low`` and ``high`` for each axis segment.

    A band without a ``name`` is a guide.
    """
    shapes: list[PlotlySpec] = []
    for segment in positions.segments:
        segment_axis = positions.take(segment)
        (x, y), (back_x, back_y) = (
            get_spectrum_points(segment_axis, low[segment]),
            get_spectrum_points(segment_axis, high[segment]),
        )
        style = {
            "fill": "toself",
            "fillcolor": "#d9dee5",
            "hoverinfo": "skip",
            "hovertemplate": None,
        }
        legend = "" if shapes else name
        outline = make_line(np.r_[x, back_x[::-1]], np.r_[y, back_y[::-1]], legend, width=0)
        shapes.append(outline | style)
    return shapes if name else list(map(mark_as_guide, shapes))


def make_bars(
    x: ArrayLike,
    y: ArrayLike,
    name: str = "",
    *,
    labels: Iterable[object] | None = None,
    color: str | list[str] = BLUE,
    **settings: Any,
) -> PlotlySpec:
    style = {"marker": {"color": color, "line": {"width": 0}}, "textposition": "none"}
    return _make_trace("bar", x, y, name, labels) | style | settings


def make_stems(
    x: ArrayLike, y: ArrayLike, name: str = "", *, color: str = BLUE
) -> PlotlySpec | None:
    """Return vertical lines from zero to each non-zero ``y``, or None if there are none.

    Unlike bars, they stay visible when there are thousands.
    """
    x_values, y_values = np.asarray(x, dtype=np.float64), np.asarray(y, dtype=np.float64)
    x_values, y_values = x_values[y_values != 0], y_values[y_values != 0]
    if not len(y_values):
        return None
    strokes = np.column_stack([np.zeros(len(y_values)), y_values, np.full(len(y_values), np.nan)])
    trace = make_line(np.repeat(x_values, 3), strokes.ravel(), name, color=color, width=1.5)
    return attach_untransformed_values(trace, x=x_values, y=y_values)


def attach_untransformed_values(
    trace: PlotlySpec, *, x: ArrayLike | None = None, y: ArrayLike | None = None, y_title: str = ""
) -> PlotlySpec:
    """Return ``trace`` with the values that its drawing coordinates stand for.

    ``y_title`` names the exported column of ``y`` if the axis title does not.
    """
    meta: PlotlySpec = {"y_title": y_title} if y_title else {}
    meta |= {key: np.asarray(values) for key, values in (("x", x), ("y", y)) if values is not None}
    return trace | {"meta": trace.get("meta", {}) | meta}


def mark_as_guide(trace: PlotlySpec) -> PlotlySpec:
    """Return ``trace`` marked as a visual aid, such as a limit, which a chart's CSV omits."""
    return trace | {"meta": trace.get("meta", {}) | {"is_guide": True}}


def make_box_plot_trace(values: ArrayLike, row: int, color: str = BLUE) -> PlotlySpec:
    """Return a horizontal box plot at ``y = row``, with whiskers over the full range."""
    values = np.asarray(values)
    style = {"orientation": "h", "boxpoints": False, "line": {"color": color, "width": 1.3}}
    trace = _make_trace("box", values, np.full(len(values), row), "", None)
    return trace | style | {"width": 0.55, "hoverinfo": "skip", "hovertemplate": None}


def make_error_bars(
    centre: ArrayLike, lower: ArrayLike, upper: ArrayLike, color: str = BLUE
) -> PlotlySpec:
    """Return error bars for a trace's ``error_x`` or ``error_y``."""
    middle = np.asarray(centre)
    lengths = {"array": np.asarray(upper) - middle, "arrayminus": middle - np.asarray(lower)}
    return lengths | {"color": color, "thickness": 1.2, "width": 3}


def make_reference_line(
    *,
    x: float | None = None,
    y: float | None = None,
    text: str = "",
    color: str = GREY,
    dash: str = "dash",
) -> PlotlySpec:
    """Return a vertical line at ``x`` or a horizontal line at ``y``, for a chart's ``shapes``."""
    if y is None:
        coordinates = {"x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper"}
    else:
        coordinates = {"y0": y, "y1": y, "x0": 0, "x1": 1, "xref": "paper"}
    line_label = {
        "text": escape_label(text),
        "textposition": "end",
        "font": {"size": 11, "color": color},
    }
    style = {"line": {"color": color, "width": 1, "dash": dash}, "layer": "below"}
    return {"type": "line", "label": line_label | {"yanchor": "bottom"}} | coordinates | style


def make_identity_line(reference: ArrayLike) -> PlotlySpec:
    """Return the line y = x over the range of ``reference``."""
    values = np.asarray(reference)
    ends = [values.min(), values.max()]
    line = make_line(ends, ends, color=GREY, width=1, hoverinfo="skip", hovertemplate=None)
    return mark_as_guide(line)


def subsample_rows(priority: Floats, limit: int = MAX_POINTS) -> Ints:
    """Return the sorted indices of at most ``limit`` rows to draw.

    A tenth are the rows of highest ``priority``, and the rest are evenly spaced.
    """
    if len(priority) <= limit:
        return np.arange(len(priority))
    extreme = np.argsort(-np.asarray(priority))[: limit // 10]
    return np.union1d(extreme, np.linspace(0, len(priority) - 1, limit - len(extreme)).astype(int))


def describe_subsampling(point_count: int) -> str:
    """Return the caption sentence for ``point_count`` points, or "" if all of them are drawn."""
    if point_count <= MAX_POINTS:
        return ""
    return f" Of {point_count:,} points, the most extreme and an even sample of the rest are drawn."


def _make_trace(
    trace_type: str,
    x: ArrayLike,
    y: ArrayLike,
    name: str,
    labels: Iterable[object] | str | None,
    sample_ids: Iterable[object] | str | None = None,
) -> PlotlySpec:
    """Return the coordinates, name, hover text and sample IDs that all trace types share."""
    x_values = np.asarray(x)
    x_template = "%{x:.6~g}" if x_values.dtype.kind in "fiu" else "%{x}"
    hover_template = x_template + ", %{y:.5~g}<extra></extra>"
    trace: PlotlySpec = {"type": trace_type, "x": x_values, "y": np.asarray(y)}
    trace |= {"name": escape_label(name), "showlegend": bool(name)}
    if isinstance(sample_ids, str):
        trace["meta"] = {"sample_id": sample_ids}
    elif sample_ids is not None:
        trace["customdata"] = sample_ids = [str(sample_id) for sample_id in sample_ids]
    if labels is None:
        labels = sample_ids
    if labels is None:
        return trace | {"hovertemplate": hover_template}
    text = (
        escape_label(labels) if isinstance(labels, str) else [escape_label(item) for item in labels]
    )
    return trace | {"text": text, "hovertemplate": "<b>%{text}</b><br>" + hover_template}
