"""The report of ``calibrant explore``.

``explore.js`` draws or updates each chart that has a ``role`` in its layout's ``meta``.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from calibrant.data import Axis, Dataset, Ints, format_list
from calibrant.data.formatting import format_count, format_number
from calibrant.data.messages import (
    Message,
    Option,
    SampleIds,
    join_messages,
    make_info,
    make_warning,
)
from calibrant.evaluate.exploration import CONFIDENCE, Exploration
from calibrant.ops.pca import make_component_names
from calibrant.report.page import charts
from calibrant.report.page.blocks import Block, Bullets, Callout, MetricTiles, Section, Table, Text
from calibrant.report.page.document import JsonObject
from calibrant.report.page.payload import build_color_columns, pack_spectra
from calibrant.report.page.renderer import render_page

# Above these sizes, a browser on an office PC responds slowly.
_MAX_SCANS, _MAX_VALUES = 20_000, 6_000_000
_MAX_EXAMPLES = 4
_MAX_TABLE_ROWS, _MAX_HISTOGRAMS = 200, 12
_DEFECT_DESCRIPTIONS = {
    "missing": "Most scans have no numbers",
    "constant": "The signal never changes",
    "saturated": "The signal is saturated",
    "noisy": "The signal is noisy",
}


def describe_findings(result: Exploration) -> list[Message]:
    """Return one message for each type of finding."""
    ids, scans, unit = result.data.ids, result.anomalies, result.data.axis.unit
    messages = []
    if len(rows := np.flatnonzero(scans.defective_mask)):
        items = [t"{SampleIds([ids[row]])} {scans.reasons[row]}" for row in rows[:_MAX_EXAMPLES]]
        if len(rows) > _MAX_EXAMPLES:
            items.append(t"and {len(rows) - _MAX_EXAMPLES:,} more")
        messages.append(make_warning("odd_scans", t"Odd scans: {join_messages(items, '; ')}."))
    if scans.cluster_mask.any():
        samples = SampleIds.from_scans(ids[scans.cluster_mask])
        messages.append(make_warning("group_apart", t"Alike, but apart from the rest: {samples}."))
    if result.duplicates:
        groups = format_list(
            (_format_duplicate_ids(ids[group.rows]) for group in result.duplicates), _MAX_EXAMPLES
        )
        messages.append(make_warning("duplicate_scans", t"Duplicates: {groups}."))
    for defect, description in _DEFECT_DESCRIPTIONS.items():
        spans = [
            f"{span.low:g} to {span.high:g}"
            for span in result.ranges.bad_ranges
            if span.defect == defect
        ]
        if spans:
            ranges = f"{format_list(spans)} {unit}" if unit else format_list(spans)
            messages.append(make_warning(f"{defect}_range", t"{description} from {ranges}."))
    if result.ranges.retained_ranges:
        options = join_messages(
            t"{Option('range', f'{low:.10g}:{high:.10g}')}"
            for low, high in result.ranges.retained_ranges
        )
        messages.append(make_info("suggested_ranges", t"To keep the rest, add: {options}"))
    return messages


def _make_spectra_placeholder(result: Exploration, *, pretreated: bool) -> charts.Chart:
    """Return the axes and the shaded bad ranges on which the script draws the spectra."""
    data = result.data
    X, axis = (result.pretreated.X, result.pretreated.axis) if pretreated else (data.X, data.axis)
    valid_spectra = pd.DataFrame(
        X if result.anomalies.defective_mask.all() else X[~result.anomalies.defective_mask]
    )
    low, high = valid_spectra.min().min(), valid_spectra.max().max()
    # A defective scan may extend the axis by half its span at most, or it would flatten the rest.
    span = (high - low) or 1
    low = max(np.fmin.reduce(X, axis=None), low - span / 2) - 0.04 * span
    high = min(np.fmax.reduce(X, axis=None), high + span / 2) + 0.04 * span
    y_title = "Pretreated signal" if pretreated else (data.quantity or "signal").capitalize()
    caption = "Point at a spectrum to name it, drag to zoom, and double-click to zoom out."
    if result.ranges.bad_ranges:
        caption += " Shaded ranges are poor."
    return charts.make_chart(
        f"Spectra after {result.pretreated.steps}" if pretreated else "Spectra as measured",
        [],
        charts.make_position_axis(axis) | {"showgrid": False},
        charts.make_axis(y_title, range=[low, high]),
        caption,
        wide=True,
        height=360,
        shapes=list(_iter_bad_range_shapes(result, axis)),
        meta={"role": "spectra"},
    )


def _make_scatter_placeholders(result: Exploration) -> list[charts.Chart]:
    """Return the empty charts in which the script draws the scores and the distances."""
    scores_caption = (
        "Similar spectra lie close together. Crosses are odd scans. Click a point to see its "
        "spectrum."
    )
    distances_title = f"T² against Q, on {format_count(result.distances.n_components, 'component')}"
    distances_caption = (
        "To the right are extreme spectra, and at the top those with features that the others "
        f"lack. Dashed lines are {CONFIDENCE:.0%} limits, so a few ordinary scans pass them."
    )
    return [
        charts.make_chart(title, [], "", "", caption, height=400, meta={"role": role})
        for role, title, caption in (
            ("scores", "Scores", scores_caption),
            ("distances", distances_title, distances_caption),
        )
    ]


def _plot_loadings(result: Exploration) -> charts.Chart:
    axis, titles = result.pretreated.axis, _format_component_titles(result)
    components = zip(result.pca.loadings[:2], titles, charts.PALETTE, strict=False)
    return charts.make_chart(
        "Loadings",
        [
            charts.make_line(*charts.get_spectrum_points(axis, row), name, color=color)
            for row, name, color in components
        ],
        charts.make_position_axis(axis),
        charts.make_axis("Loading", zeroline=True, zerolinecolor=charts.LIGHT_GREY),
        "Where in the spectrum the two components of the score plot come from.",
        meta={"role": "loadings"},
    )


def _plot_variance(result: Exploration) -> charts.Chart:
    percentages = 100 * result.pca.explained_variance_ratio
    numbers = np.arange(1, len(percentages) + 1)
    return charts.make_chart(
        "Explained variance",
        [
            charts.make_bars(numbers, percentages, "Each"),
            charts.make_line(
                numbers, percentages.cumsum(), "Cumulative", color=charts.ORANGE, show_markers=True
            ),
        ],
        charts.make_integer_axis("Component", numbers),
        charts.make_axis("Variance (%)", range=[0, 104]),
        "Each component's share of the variation between scans.",
    )


def _plot_noise(result: Exploration) -> charts.Chart | None:
    noise, axis = result.ranges.noise, result.data.axis
    if not (noise > 0).any():
        return None
    return charts.make_chart(
        "Noise along the spectrum",
        [charts.make_line(*charts.get_spectrum_points(axis, np.where(noise > 0, noise, np.nan)))],
        charts.make_position_axis(axis),
        charts.make_log_axis("Noise (standard deviation)", [noise / 2, noise * 2]),
        "Estimated from the roughness of the spectra as measured. A range is poor where the noise "
        "is over ten times that of the quiet channels, and a tenth of the variation between scans.",
        wide=True,
        height=240,
        shapes=list(_iter_bad_range_shapes(result, axis)),
    )


def _make_histogram_placeholder(data: Dataset, name: str) -> charts.Chart:
    """Return the bins in which the script draws column ``name``, counting each sample once."""
    values = _get_sample_values(data, name).to_numpy()
    counts, edges = np.histogram(values, int(np.clip(2 * len(values) ** (1 / 3), 5, 40)))
    meta = {
        "role": "histogram",
        "column_index": data.numeric_columns.index(name),
        "interval": edges[[0, -1]].tolist(),
        "counts": counts.tolist(),
    }
    return charts.make_chart(f"Spread of {name}", [], "", "", height=220, meta=meta)


def render_exploration_report(result: Exploration) -> str:
    """Return the exploration report as a self-contained HTML page."""
    data = result.data
    rows = _select_rows_to_plot(result, max(min(_MAX_SCANS, _MAX_VALUES // len(data.axis)), 50))
    note = f"Of {len(data):,} scans, the oddest and an even sample of {len(rows):,} are drawn."
    sections = [
        Section("Findings", _build_summary_blocks(result)),
        Section(
            "Spectra",
            [
                Text(note, is_note=True) if len(rows) < len(data) else None,
                _make_spectra_placeholder(result, pretreated=False),
                _make_spectra_placeholder(result, pretreated=True)
                if result.pretreated.steps
                else None,
            ],
        ),
        Section(
            "Principal components",
            [*_make_scatter_placeholders(result), _plot_loadings(result), _plot_variance(result)],
        ),
        Section("References", _build_reference_blocks(data)),
        Section("Quality", [_plot_noise(result), *_iter_scan_tables(result)]),
    ]
    subtitle = f"{data.source} · {data.axis}"
    return render_page(
        "Exploration", subtitle, sections, "explore.js", _build_payload(result, rows)
    )


def _build_payload(result: Exploration, rows: Ints) -> JsonObject:
    """Return the data of ``rows`` that ``explore.js`` draws."""
    data, pretreated, distances = result.data, result.pretreated, result.distances
    spectra = [pack_spectra(data.X[rows], data.axis)]
    if pretreated.steps:
        spectra.append(pack_spectra(pretreated.X[rows], pretreated.axis))
    return {
        "layout": charts.get_default_layout(),
        "ids": data.ids[rows],
        "reasons": result.anomalies.reasons[rows],
        "defective_rows": np.flatnonzero(result.anomalies.defective_mask[rows]),
        "columns": build_color_columns(data, rows, _get_scan_finding_types(result)),
        "spectra": spectra,
        "components": _format_component_titles(result),
        "scores": result.pca.compute_scores(pretreated.X[rows]).T,
        "loadings": [
            charts.get_spectrum_points(pretreated.axis, row)[1] for row in result.pca.loadings
        ],
        "distances": [
            ("Hotelling's T²", distances.t2[rows].tolist()),
            ("Squared residual Q", distances.q[rows].tolist()),
        ],
        "distance_limits": [distances.t2_limit, distances.q_limit],
    }


def _select_rows_to_plot(result: Exploration, limit: int) -> Ints:
    """Return at most ``limit`` rows to draw, with the defective and most distant ones first in
    priority.
    """
    distances = result.distances
    priority = np.nan_to_num(
        distances.q / (np.nanmean(distances.q) or 1) + distances.t2 / distances.n_components
    )
    return charts.subsample_rows(np.where(result.anomalies.defective_mask, np.inf, priority), limit)


def _build_summary_blocks(result: Exploration) -> list[Block | None]:
    """Return the findings, the size of the data set and the reader's notes."""
    data, messages = result.data, describe_findings(result)
    sample_count, variance_ratios = len(set(data.ids)), result.pca.explained_variance_ratio
    component_count = result.distances.n_components
    return [
        Callout("caution" if messages else "good", f"{result.headline}.", messages),
        MetricTiles(
            [
                ("Scans", f"{len(data):,}", f"of {format_count(sample_count, 'sample ID')}"),
                ("Channels", f"{len(data.axis):,}", data.quantity or ""),
                (
                    "Components",
                    str(component_count),
                    f"hold {100 * variance_ratios[:component_count].sum():.4g}% of the variance",
                ),
                ("References", str(len(data.numeric_columns)), "found as numbers"),
            ]
        ),
        Bullets(data.notes, "Notes from reading") if data.notes else None,
    ]


def _build_reference_blocks(data: Dataset) -> list[Block]:
    """Return a table of statistics and a histogram for each numeric column."""
    names = data.numeric_columns
    if not names:
        return []
    values_by_column = {name: _get_sample_values(data, name) for name in names}
    table = pd.DataFrame(
        {
            "Column": name,
            "Samples": f"{values.index.nunique():,}",
            "Without a value": f"{len(set(data.ids)) - values.index.nunique():,}",
            "Lowest": format_number(values.min(), 4),
            "Median": format_number(values.median(), 4),
            "Highest": format_number(values.max(), 4),
            "Standard deviation": format_number(values.std()),
        }
        for name, values in values_by_column.items()
    )
    return [
        Table(table),
        *(_make_histogram_placeholder(data, name) for name in names[:_MAX_HISTOGRAMS]),
    ]


def _iter_scan_tables(result: Exploration) -> Iterator[Table]:
    """Yield tables of the anomalous and the duplicate scans."""
    ids, flagged_rows = result.data.ids, np.flatnonzero(result.anomalies.reasons != "")
    if len(flagged_rows):
        listed_rows = flagged_rows[:_MAX_TABLE_ROWS]
        columns = {
            "Sample": ids[listed_rows],
            "Finding": result.anomalies.reasons[listed_rows],
            "Scan": listed_rows + 1,
        }
        yield _build_scan_table(pd.DataFrame(columns), "Odd scans", len(flagged_rows))
    if duplicate_groups := result.duplicates[:_MAX_TABLE_ROWS]:
        table = pd.DataFrame(
            {
                "Samples": _format_duplicate_ids(ids[group.rows]),
                "Spectra": "identical" if group.identical else "as close as replicates",
                "Scans": format_list(group.rows + 1),
            }
            for group in duplicate_groups
        )
        yield _build_scan_table(table, "Duplicates", len(result.duplicates))


def _build_scan_table(frame: pd.DataFrame, title: str, total: int) -> Table:
    note = "Scans are counted in the order read."
    if total > len(frame):
        note += " scans.csv has them all."
    return Table(frame, f"{title} ({total:,})", note, collapsed=total > 12)


def _get_scan_finding_types(result: Exploration) -> np.ndarray:
    """Return the type of finding of each scan, or "" if it has none."""
    labels = np.full(len(result.data), "", dtype=object)
    for duplicates in result.duplicates:
        labels[duplicates.rows] = "duplicate"
    labels[result.anomalies.cluster_mask], labels[result.anomalies.defective_mask] = (
        "group apart",
        "odd scan",
    )
    return labels


def _get_sample_values(data: Dataset, name: str) -> pd.Series:
    """Return the distinct values of column ``name`` for each sample, indexed by sample ID."""
    pairs = pd.DataFrame({"id": data.ids, "value": data.reference(name)})
    return pairs.dropna().drop_duplicates().set_index("id")["value"]


def _format_duplicate_ids(ids: np.ndarray) -> str:
    return " = ".join([*ids[:6], "…"] if len(ids) > 6 else ids)


def _format_component_titles(result: Exploration) -> list[str]:
    variance_ratios = result.pca.explained_variance_ratio
    return [
        f"{name} ({format_number(100 * ratio)}%)"
        for name, ratio in zip(
            make_component_names(len(variance_ratios)), variance_ratios, strict=True
        )
    ]


def _iter_bad_range_shapes(result: Exploration, axis: Axis) -> Iterator[charts.PlotlySpec]:
    """Yield a shaded rectangle for each bad range, unless a pretreatment changed the axis unit."""
    for bad_range in result.ranges.bad_ranges if axis.unit == result.data.axis.unit else ():
        coordinates = {"x0": bad_range.low, "x1": bad_range.high, "y0": 0, "y1": 1, "yref": "paper"}
        label = {
            "text": bad_range.defect,
            "textposition": "top center",
            "font": {"color": charts.RED},
        }
        style = {"fillcolor": "rgba(179,54,43,0.08)", "line": {"width": 0}, "layer": "below"}
        yield {"type": "rect", "label": label} | coordinates | style
