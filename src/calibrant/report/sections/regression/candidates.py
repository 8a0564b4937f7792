"""The ranking of regression candidates, and the errors of the linear and the PLS model."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from calibrant.data.formatting import format_amount, format_count, format_number, format_title
from calibrant.report.page import charts
from calibrant.report.page.blocks import Block, Section, Table, Text
from calibrant.report.page.formatting import format_r2
from calibrant.report.sections.candidates import (
    build_failure_table,
    format_integer,
    get_ranked_candidates,
)
from calibrant.report.sections.srd import describe_srd_against_random, plot_srd_boxes
from calibrant.study.results.result import TargetResult

_TOP_CANDIDATE_COUNT = 10
_CHART_HEIGHT = 380  # The legend can take several lines.
_MIN_CHART_CANDIDATES = 7
# The test set alone is too small for a ranking. The analysis of variance shows its effect.
_SAMPLE_SETS = {"cv": "cross-validated", "both": "cross-validated and test"}


def build_candidate_section(target: TargetResult, extras: Collection[str]) -> Section:
    table = get_ranked_candidates(target)
    return Section(
        "Candidates",
        [
            _build_ranking_table(table, "fit_quality" in extras),
            _plot_candidate_errors(target, table),
            _plot_srd_against_rmsecv(table, target.unit),
            Text(describe_srd_against_random(target.rankings["cv"]), is_note=True)
            if "cv" in target.rankings
            else None,
            *(_iter_srd_box_charts(target) if "srd_boxes" in extras else ()),
            build_failure_table(target),
        ],
    )


def describe_linear_model_error(target: TargetResult) -> str:
    """Return a sentence that compares the linear model's error with the final model's."""
    if target.linear_model is None:
        return "No candidate is a single linear equation, so there is none to export."
    if target.is_linear:
        return "It is one linear equation, which calibrant export writes out as coefficients."
    costs = []
    for key, name in (("cv", "cross-validated"), ("test", "test")):
        if key in target.scores and f"linear_{key}" in target.scores:
            linear, final = target.scores[f"linear_{key}"]["rmse"], target.scores[key]["rmse"]
            costs.append(
                f"its {name} error is {format_number(linear)}, "
                f"{_format_relative_error(linear, final)}"
            )
    return (
        f"Where one explainable equation is required, use linear.calibrant "
        f"({target.summary.linear_model}): {'; '.join(costs)}."
    )


def describe_pls_model_error(target: TargetResult) -> str:
    """Return a sentence on the PLS model's error, or "" if there is no PLS model."""
    if target.pls_model is None:
        return ""
    errors = [
        f"{format_amount(target.scores[f'classical_{key}']['rmse'], target.unit)} {set_phrase}"
        for key, set_phrase in (("cv", "in cross-validation"), ("test", "on the test set"))
        if f"classical_{key}" in target.scores
    ]
    return (
        f" Where a method covered by ASTM E1655 is required, use pls.calibrant "
        f"({target.pls_model.description}): its error is {' and '.join(errors)}."
    )


def _format_relative_error(error: float, final_error: float) -> str:
    if abs(error - final_error) <= 0.005 * final_error or not final_error:
        return "about the same as the saved model's"
    if error >= 2 * final_error:
        return f"{error / final_error:.1f} times the saved model's"
    direction = "above" if error > final_error else "below"
    return f"{abs(error / final_error - 1):.0%} {direction} the saved model's"


def _build_ranking_table(table: pd.DataFrame, fit_quality: bool) -> Table:
    """List the top candidates, baselines and best of each model; all with ``fit_quality``."""
    is_listed = (
        (table.index <= _TOP_CANDIDATE_COUNT) | table["baseline"] | ~table["model"].duplicated()
    )
    rows = table if fit_quality else table[is_listed]
    columns = {
        "Rank": rows.index.astype(str),
        "Candidate": rows["candidate"],
        "Variables": rows["n_variables"].map(format_integer),
        "Components": rows["n_components"].map(format_integer),
        "R² of fit": rows["r2_cal"].map(format_r2) if fit_quality else None,
        "Q²": rows["q2"].map(format_r2),
        "RMSECV before choosing": rows["rmsecv"],
        "SRD (%)": rows["srd"],
        "RMSEP": rows["rmsep"],
    }
    return Table(
        pd.DataFrame(columns, index=rows.index).dropna(axis=1, how="all"),
        f"{format_count(len(table), 'candidate')}, ranked by cross-validated error",
        "Rows in bold are in the saved model. The best of many figures is partly luck, so quote "
        "the verdict's, which validates the choice too, also of the linear model."
        + (" The file candidates.csv has every row." if len(rows) < len(table) else ""),
        bold_rows=np.flatnonzero(rows["weight"] > 0).tolist(),
    )


def _iter_method_markers(table: pd.DataFrame, x: str, y: str) -> Iterator[charts.PlotlySpec]:
    """Yield one marker trace for each model, or for each selection if there is one model."""
    symbols = ("circle", "square", "triangle-up")
    group_column = "model" if table["model"].nunique() > 1 else "selection"
    for index, (method, rows) in enumerate(table.groupby(group_column, sort=False)):
        symbol_index, color_index = divmod(index, len(charts.PALETTE))
        color, symbol = charts.PALETTE[color_index], symbols[symbol_index % len(symbols)]
        yield charts.make_markers(
            rows[x],
            rows[y],
            str(method),
            labels=rows["candidate"],
            color=color,
            symbol=symbol,
            size=7,
        )


def _plot_candidate_errors(target: TargetResult, table: pd.DataFrame) -> charts.Chart | None:
    """Plot RMSECV against rank, or return None if there are few candidates."""
    if len(table) < _MIN_CHART_CANDIDATES:
        return None
    final_error = target.scores["cv"]["rmse"]
    pls_error = target.scores.get("pls_cv", target.scores["cv"])["rmse"]
    return charts.make_chart(
        "Error of every candidate",
        _iter_method_markers(table.assign(rank=table.index), "rank", "rmsecv"),
        charts.make_integer_axis("Rank", table.index),
        charts.make_error_axis(
            format_title("RMSECV", target.unit), [*table["rmsecv"], final_error, pls_error]
        ),
        "Solid line: the saved model. Dashed: the best full-spectrum PLS. A flat start means that "
        "many candidates are about equally good.",
        shapes=[
            charts.make_reference_line(y=final_error, color=charts.TEXT_COLOR, dash="solid"),
            charts.make_reference_line(y=pls_error),
        ],
        height=_CHART_HEIGHT,
    )


def _plot_srd_against_rmsecv(table: pd.DataFrame, unit: str) -> charts.Chart | None:
    if table["srd"].count() < _MIN_CHART_CANDIDATES:
        return None
    return charts.make_chart(
        "SRD beside RMSECV",
        _iter_method_markers(table, "rmsecv", "srd"),
        charts.make_error_axis(format_title("RMSECV", unit), table["rmsecv"]),
        "SRD (%)",
        "The lower left is best. A point below the trend orders samples well despite its error.",
        height=_CHART_HEIGHT,
    )


def _iter_srd_box_charts(target: TargetResult) -> Iterator[Block]:
    for key, name in _SAMPLE_SETS.items():
        if key in target.rankings:
            yield plot_srd_boxes(target.rankings[key], f"SRD over {name} samples")
