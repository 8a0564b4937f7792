"""The report of ``calibrant rank``."""

import pandas as pd

from calibrant.data.formatting import format_count, format_number
from calibrant.evaluate.significance import SIGNIFICANCE_LEVEL
from calibrant.evaluate.srd import Ranking
from calibrant.report.page.blocks import Block, Callout, Section, Table, Text
from calibrant.report.page.formatting import format_p_value
from calibrant.report.page.renderer import render_page
from calibrant.report.sections.srd import describe_srd_against_random, plot_srd_boxes


def render_ranking_report(
    ranking: Ranking, source: str, reference: str, notes: tuple[str, ...]
) -> str:
    """Return the ranking report as a self-contained HTML page."""
    table = ranking.table
    best_columns = table.index[table["srd"] == table["srd"].iloc[0]]
    is_significant = table["p_random"].iloc[0] < SIGNIFICANCE_LEVEL
    headline = (
        f"Closest to the reference: {', '.join(best_columns)} "
        f"(SRD {format_number(table['srd_percent'].iloc[0])}%)."
        if is_significant
        else "No column leads the ranking by more than chance would."
    )
    columns = {
        "Column": table.index,
        "SRD": [f"{value:,.1f}" for value in table["srd"]],
        "SRD (%)": table["srd_percent"].to_numpy(),
        "p against random": [format_p_value(p) for p in table["p_random"]],
        "Wilcoxon p against the next (descriptive)": [format_p_value(p) for p in table["p_next"]],
    }
    blocks: list[Block] = [
        Callout(
            "good" if is_significant else "bad", headline, [describe_srd_against_random(ranking)]
        ),
        *(Text(note) for note in notes),
        plot_srd_boxes(ranking, "SRD of each column"),
        Table(pd.DataFrame(columns), bold_rows=range(len(best_columns))),
    ]
    subtitle = f"{source} · {format_count(ranking.n, 'row')} · reference: {reference}"
    return render_page("Sum of ranking differences", subtitle, [Section("Ranking", blocks)])
