"""The report of ``calibrant explain``."""

from dataclasses import replace

import numpy as np

from calibrant.data.formatting import format_count
from calibrant.data.messages import Option, make_info
from calibrant.model.spectral_residuals import SpectralResiduals
from calibrant.report.page.blocks import Block, Callout, Section, Table
from calibrant.report.page.renderer import render_page
from calibrant.report.sections.residuals import MAX_PLOTTED_SPECTRA, plot_spectral_residuals

_MAX_TABLE_ROWS = 30


def render_residual_report(
    residuals: SpectralResiduals, quantity: str | None, subtitle: str
) -> str:
    """Return the HTML page. Rows are ordered by status, outliers first, and then by Q."""
    table = residuals.table
    q = np.nan_to_num((residuals.residuals**2).sum(axis=1))
    order = np.lexsort((-q, table["status"] != "outlier", table["status"] == "ok"))
    flagged_count, total = (
        int((table["status"] != "ok").sum()),
        format_count(len(table), "spectrum", "spectra"),
    )
    verb = "is" if flagged_count == 1 else "are"
    headline = f"{flagged_count} of {total} {verb} unlike the calibration."
    headline = headline if flagged_count else "No spectrum is unlike the calibration."
    titles = {"position": "Largest at", "departure": "Times the usual"}
    listed_rows = table.iloc[order[:_MAX_TABLE_ROWS]].assign(
        position=lambda frame: frame["position"].map("{:g}".format, na_action="ignore")
    )
    note = make_info(
        "spectra_not_plotted",
        t"The figures show the first five. To see others, name them with {Option('sample')}.",
    )
    table_block = Table(
        listed_rows.rename(columns=lambda name: titles.get(name, name.capitalize())),
        f"The {len(listed_rows)} largest departures"
        if len(listed_rows) < len(table)
        else "Every spectrum",
        note if len(table) > MAX_PLOTTED_SPECTRA else "",
        ["Status"],
    )
    blocks: list[Block] = [
        Callout("caution" if flagged_count else "good", headline),
        *(
            replace(chart, wide=True)
            for chart in plot_spectral_residuals(residuals, order[:MAX_PLOTTED_SPECTRA], quantity)
        ),
        table_block,
    ]
    return render_page("Where the spectra depart", subtitle, [Section("Departures", blocks)])
