"""The chart and the text for a sum of ranking differences (SRD)."""

import numpy as np

from calibrant.data.formatting import format_number
from calibrant.evaluate.significance import SIGNIFICANCE_LEVEL
from calibrant.evaluate.srd import Ranking
from calibrant.report.page import charts

_MAX_BOXES = 60
_NAME_TITLE = "Name"
_TIE_NOTE = (
    "~ marks one that a Wilcoxon test on the folds cannot tell from the next. The test is "
    "descriptive: folds overlap, so it often separates models that are equally good."
)


def describe_srd_against_random(ranking: Ranking) -> str:
    """Return a paragraph that compares the SRD values with those of random rankings."""
    low, median, high = (format_number(point) for point in ranking.random)
    significant_count = int((ranking.table["p_random"] < SIGNIFICANCE_LEVEL).sum())
    return (
        "SRD, the sum of ranking differences, is 0% when samples are put in the reference's order "
        f"and 100% when they are reversed; it cannot see bias. Random orders give {median}% (nine "
        f"in ten between {low}% and {high}%), and "
        f"{significant_count} of the {len(ranking.table)} "
        "ranked here do better than chance."
    )


def plot_srd_boxes(ranking: Ranking, title: str) -> charts.Chart:
    """Plot each column's SRD, with a box over the folds."""
    table = ranking.table.head(_MAX_BOXES)
    names = [f"{name} ~" if tied else name for name, tied in table["tied_with_next"].items()]
    folds = ranking.folds[table.index]
    is_near_random = folds.to_numpy().max() > ranking.random[0] / 2
    random_quantiles = (
        dict(zip(("5%", "median", "95%"), ranking.random, strict=True)) if is_near_random else {}
    )
    hidden_count = len(ranking.table) - len(table)
    box_traces = [
        charts.attach_untransformed_values(
            charts.make_box_plot_trace(folds[name], row), y=[name] * len(folds), y_title=_NAME_TITLE
        )
        for row, name in enumerate(table.index)
    ]
    srd_markers = charts.make_markers(
        table["srd_percent"], np.arange(len(table)), labels=table.index, color=charts.TEXT_COLOR
    )
    return charts.make_chart(
        title,
        [
            *box_traces,
            charts.attach_untransformed_values(srd_markers, y=table.index, y_title=_NAME_TITLE),
        ],
        charts.make_axis("SRD (%)", rangemode="tozero"),
        charts.make_axis("", names=names, range=[len(names) - 0.4, -0.6]),
        f"Lower is better. Dots use all {ranking.n:,} rows; boxes span {len(folds)} folds, each "
        f"leaving some out. {_TIE_NOTE}"
        + (
            " Dashed lines: the 5%, 50% and 95% points of random rankings."
            if random_quantiles
            else ""
        )
        + (f" The last {hidden_count} are not drawn." if hidden_count else ""),
        wide=True,
        height=90 + 20 * len(names),
        shapes=[charts.make_reference_line(x=point) for point in random_quantiles.values()],
    )
