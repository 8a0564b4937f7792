"""The analysis of variance of the study's factors."""

from collections.abc import Iterator

import pandas as pd

from calibrant.evaluate.anova import Anova
from calibrant.report.page import charts
from calibrant.report.page.blocks import Block, Section, Table, Text
from calibrant.report.page.formatting import format_p_value


def build_anova_section(anovas: dict[str, Anova]) -> Section:
    """Return a section for each analysis. It is empty if ``anovas`` is."""
    if not anovas:
        return Section("", [])
    caveat = Text(
        "Type III tests, pooled over the targets. The values come from the same samples and are "
        "not independent, so the p-values are too small: read them as a guide to what matters."
    )
    parts = [Section(title, _iter_anova_blocks(analysis)) for title, analysis in anovas.items()]
    return Section("Analysis of variance", [caveat, *parts])


def _iter_anova_blocks(analysis: Anova) -> Iterator[Block]:
    """Yield the table of terms and the interaction plots of one analysis."""
    table = {
        "Term": analysis.terms["term"],
        "Degrees of freedom": analysis.terms["df"],
        "Sum of squares": analysis.terms["sum_sq"],
        "F": analysis.terms["F"],
        "p": analysis.terms["p"].map(format_p_value),
    }
    omitted = f" Not estimable: {', '.join(analysis.omitted)}." if analysis.omitted else ""
    yield Table(pd.DataFrame(table), note=f"Error: {analysis.df} degrees of freedom.{omitted}")
    level_counts = analysis.table.drop(columns=analysis.response).nunique()
    # In descending order of level count, the factors set the x axis, the lines and the panels.
    factor_names = (
        level_counts[level_counts > 1]
        .sort_values(ascending=False, kind="stable")
        .index[:3]
        .tolist()
    )
    means = analysis.compute_cell_means(*factor_names).sort_values(
        factor_names, key=lambda names: names.astype(str).str.lower()
    )
    title = f"{analysis.response} by {' and '.join(factor_names[:2])}"
    if len(factor_names) < 3:
        yield _plot_interaction(title, means, analysis.response, *factor_names)
        return
    for level, rows in means.groupby(factor_names[2]):
        yield _plot_interaction(f"{title}: {level}", rows, analysis.response, *factor_names[:2])


def _plot_interaction(
    title: str, means: pd.DataFrame, response: str, x_factor: str, line_factor: str | None = None
) -> charts.Chart:
    """Plot the mean ``response`` against ``x_factor``, one line for each ``line_factor`` level."""
    positions, names = pd.factorize(means[x_factor])
    lines = means.assign(position=positions)
    groups = list(lines.groupby(line_factor)) if line_factor else [("", lines)]
    traces = []
    for index, (level, rows) in enumerate(groups):
        color = charts.PALETTE[index % len(charts.PALETTE)]
        error_bars = charts.make_error_bars(rows["mean"], rows["lower"], rows["upper"], color)
        x = rows["position"] + 0.06 * (index - (len(groups) - 1) / 2)
        trace = charts.make_line(
            x,
            rows["mean"],
            str(level),
            labels=rows[x_factor],
            color=color,
            width=1.3,
            show_markers=True,
        )
        traces.append(
            charts.attach_untransformed_values(trace | {"error_y": error_bars}, x=rows[x_factor])
        )
    return charts.make_chart(
        title,
        traces,
        charts.make_axis(x_factor, names=list(names), range=[-0.5, len(names) - 0.5]),
        response,
        "Means with 95% limits. Lines that are not parallel show an interaction.",
    )
