"""The section on outlying spectra and references."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from calibrant.data.formatting import format_count
from calibrant.model.spectral_residuals import SpectralResiduals
from calibrant.report.page import charts
from calibrant.report.page.blocks import Block, Section, Table, Text
from calibrant.report.sections.regression.parity_plots import (
    describe_set_subsampling,
    make_set_markers,
)
from calibrant.report.sections.regression.verdict import split_by_role
from calibrant.report.sections.residuals import MAX_PLOTTED_SPECTRA, plot_spectral_residuals
from calibrant.study.results.result import TargetResult

_MAX_TABLE_ROWS = 200
_SCREEN_TITLES = {
    "pca": ("PCA screen", "Sample, in file order", "Hotelling's T²"),
    "score": ("Score screen", "Reference", "First principal component"),
    "leverage": ("Leverage screen", "Leverage", "Studentised residual"),
}


def build_outlier_section(target: TargetResult) -> Section:
    return Section(
        "Unusual samples",
        [
            _plot_q_against_t2(target),
            *_iter_residual_charts(target),
            *_iter_screen_charts(target),
            _build_outlier_table(target),
        ],
    )


def _plot_q_against_t2(target: TargetResult) -> charts.Chart:
    """Plot Q against T² for each scan, with the warning and outlier limits."""
    detector = target.model.guard
    sets = {
        name: rows.assign(
            priority=np.maximum(
                rows["t2"] / detector.warning["t2"], rows["q"] / detector.warning["q"]
            )
        )
        for name, rows in split_by_role(target.samples).items()
    }
    limits = [
        charts.make_reference_line(x=detector.warning["t2"]),
        charts.make_reference_line(y=detector.warning["q"], text="warning"),
        charts.make_reference_line(x=detector.outlier["t2"], color=charts.RED),
        charts.make_reference_line(y=detector.outlier["q"], text="outlier", color=charts.RED),
    ]
    return charts.make_chart(
        "T² against Q",
        make_set_markers(sets, "t2", "q"),
        charts.make_log_axis(
            "T²: how extreme the spectrum is", [*target.samples["t2"], detector.outlier["t2"]]
        ),
        charts.make_log_axis(
            "Q: what is unfamiliar in it", [*target.samples["q"], detector.outlier["q"]]
        ),
        "Distances in a PCA of the whole spectrum, each from a fit that did not see the sample. "
        "Past the dashed limits a new spectrum is flagged." + describe_set_subsampling(sets),
        wide=True,
        shapes=limits,
    )


def _iter_residual_charts(target: TargetResult) -> Iterator[charts.Chart]:
    """Yield the spectra and the residuals of the flagged samples, outliers first."""
    flagged = target.samples[target.samples["reason"].str.startswith("spectrum")]
    if flagged.empty:
        return
    rows = flagged.sort_values(["status", "q"], ascending=[True, False]).index[:MAX_PLOTTED_SPECTRA]
    ids = target.samples["sample"].to_numpy()[rows]
    residuals = SpectralResiduals.from_spectra(target.model, target.axis, target.X[rows], ids)
    spectra_chart, residual_chart = plot_spectral_residuals(
        residuals, np.arange(len(rows)), target.quantity
    )
    hint = " For any other sample, use calibrant explain."
    yield replace(
        spectra_chart, title="The most unusual spectra", caption=spectra_chart.caption + hint
    )
    yield residual_chart


def _build_outlier_table(target: TargetResult) -> Block:
    if target.outlier_candidates.empty:
        return Text("No calibration sample has an odd spectrum or a reference that contradicts it.")
    candidates = target.outlier_candidates.drop_duplicates("sample")
    limit_note = (
        f" The first {_MAX_TABLE_ROWS} are listed." if len(candidates) > _MAX_TABLE_ROWS else ""
    )
    return Table(
        candidates[["sample", "reason"]].rename(columns=str.capitalize).head(_MAX_TABLE_ROWS),
        f"{format_count(len(candidates), 'calibration sample')} to check",
        "Being listed here removes nothing. Measure a sample again before you exclude it."
        + limit_note,
        collapsed=len(candidates) > 15,
    )


def _iter_screen_charts(target: TargetResult) -> Iterator[charts.Chart]:
    """Yield a chart of the points and limits of each outlier screen."""
    sample_ids = target.samples.loc[target.samples["role"] == "cal", "sample"].to_numpy()
    for screen in target.screens.values():
        title, x_title, y_title = _SCREEN_TITLES[screen.kind]
        points = pd.DataFrame(screen.history["points"]).assign(sample=sample_ids, priority=0)
        limits = pd.DataFrame(screen.history["limits"]).assign(gap=np.nan)
        x, y = (limits[[f"{axis}0", f"{axis}1", "gap"]].to_numpy().ravel() for axis in "xy")
        sets = {"Kept": points[~screen.flagged], "Screened out": points[screen.flagged]}
        yield charts.make_chart(
            title,
            [
                charts.mark_as_guide(
                    charts.make_line(x, y, "Limit", color=charts.GREY, width=1, dash="dash")
                ),
                *make_set_markers(sets, "x", "y"),
            ],
            x_title,
            y_title,
            f"Left out of the final fit: {sets['Screened out']['sample'].nunique() or 'none'}. "
            "Test samples are never screened." + describe_set_subsampling(sets),
        )
        if "variance" in screen.history:
            variance = pd.DataFrame(screen.history["variance"]).head(10)
            percentages = 100 * variance["share"]
            yield charts.make_chart(
                f"{title}: variance by component",
                [
                    charts.make_bars(
                        variance["component"], percentages, "Each", color=charts.LIGHT_GREY
                    ),
                    charts.make_line(
                        variance["component"], percentages.cumsum(), "Cumulative", show_markers=True
                    ),
                ],
                charts.make_integer_axis("Principal component", variance["component"]),
                "Variance explained (%)",
                f"The first component holds {percentages.iloc[0]:.1f}% of the variance.",
            )
