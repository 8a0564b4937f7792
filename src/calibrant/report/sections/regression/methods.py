"""Optional comparisons of methods, in the layout of the published studies."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from calibrant.data.formatting import format_title
from calibrant.evaluate.metrics import metrics
from calibrant.report.page import charts
from calibrant.report.page.blocks import Section, Table
from calibrant.report.page.formatting import format_r2
from calibrant.report.sections.candidates import format_integer, get_ranked_candidates
from calibrant.report.sections.regression.parity_plots import describe_set_subsampling, plot_parity
from calibrant.report.sections.regression.verdict import split_by_role
from calibrant.study.results.result import TargetResult

_METHOD_COLUMNS = ["pretreatment", "selection", "model", "inner_cv"]
_MAX_PANELS = 8
_MAX_LISTED_VARIABLES = 40


def build_method_section(target: TargetResult, extras: Collection[str]) -> Section:
    return Section(
        "Methods compared",
        [
            *(_iter_method_tables(target) if "method_table" in extras else ()),
            _plot_repeated_runs(target) if "runs" in extras else None,
            *(_iter_parity_panels(target) if "panels" in extras else ()),
        ],
    )


def _get_best_runs(target: TargetResult) -> pd.DataFrame:
    """Return the best run of each method."""
    return get_ranked_candidates(target).drop_duplicates(_METHOD_COLUMNS)


def _iter_method_tables(target: TargetResult) -> Iterator[Table]:
    """Yield tables of each method's metrics and of its selected variables."""
    best = _get_best_runs(target)
    columns = {
        "Method": best["candidate"],
        "Variables": best["n_variables"].map(format_integer),
        "Components": best["n_components"].map(format_integer),
        "Own RMSECV": best["own_rmsecv"],
        "Q²": best["q2"].map(format_r2),
        "RMSECV": best["rmsecv"],
        "Test R²": best["r2_test"].map(format_r2) if "test" in target.scores else None,
        "RMSEP": best["rmsep"],
        "RPD": best["rpd"],
    }
    has_repeats = len(best) < len(get_ranked_candidates(target))
    repeat_note = " Of repeated runs, the luckiest by RMSECV is shown." if has_repeats else ""
    yield Table(
        pd.DataFrame(columns).dropna(axis=1, how="all"),
        "Results by method",
        "A method's own RMSECV comes from the samples that chose its wavelengths and settings, so "
        "it is optimistic. Q² and RMSECV repeat that choice in every fold." + repeat_note,
    )
    selections = {
        name: ", ".join(f"{position:g}" for position in selected)
        for name in best["candidate"]
        if name in target.details
        and (selected := target.details[name].selected_positions) is not None
        and len(selected) <= _MAX_LISTED_VARIABLES
    }
    if selections:
        table = pd.DataFrame(
            selections.items(), columns=["Method", charts.get_position_title(target.axis)]
        )
        yield Table(table, f"Selections of up to {_MAX_LISTED_VARIABLES} variables", collapsed=True)


def _plot_repeated_runs(target: TargetResult) -> charts.Chart | None:
    """Plot the errors of every run by method, or return None if no method was repeated."""
    table = get_ranked_candidates(target)
    method_indices = table.groupby(_METHOD_COLUMNS, sort=False, dropna=False).ngroup().to_numpy()
    if len(set(method_indices)) == len(method_indices):
        return None
    names = [target.details[name].method for name in _get_best_runs(target)["candidate"]]
    series = (
        ("own_rmsecv", "Own RMSECV (optimistic)", charts.GREY, -0.2),
        ("rmsecv", "RMSECV", charts.BLUE, 0),
        ("rmsep", "RMSEP", charts.ORANGE, 0.2),
    )
    method_names = np.array(names)[method_indices]
    traces = [
        charts.make_markers(
            table[key], method_indices + shift, name, labels=table["candidate"], color=color
        )
        for key, name, color, shift in series
        if table[key].count()
    ]
    return charts.make_chart(
        "Spread over repeated runs",
        [
            charts.attach_untransformed_values(trace, y=method_names, y_title="Method")
            for trace in traces
        ],
        format_title("RMSE", target.unit),
        charts.make_axis("", names=names, range=[len(names) - 0.5, -0.5], showgrid=True),
        "Each dot is one run with its own random seed. Methods whose dots overlap differ by no "
        "more than luck.",
        wide=True,
        height=100 + 44 * len(names),
    )


def _iter_parity_panels(target: TargetResult) -> Iterator[charts.Chart]:
    table = target.predictions.query("repeat == 0").dropna(subset="predicted")
    for candidate in _get_best_runs(target)["candidate"].head(_MAX_PANELS):
        sets = split_by_role(table[table["candidate"] == candidate])
        scores = {
            name: metrics(rows["reference"], rows["predicted"]) for name, rows in sets.items()
        }
        caption = " ".join(
            f"{name}: Pearson's R {format_r2(score['r'])}." for name, score in scores.items()
        )
        panel = plot_parity(
            sets, target.target, target.unit, f"{candidate}: predicted against reference"
        )
        yield replace(panel, caption=caption + describe_set_subsampling(sets))
