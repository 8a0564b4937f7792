"""The bands that influence the final model, and its errors by range and by group."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from calibrant.data.formatting import format_count, format_title
from calibrant.evaluate.band_sensitivity import BandSensitivity
from calibrant.model.linear import split_linear_operation
from calibrant.report.page import charts
from calibrant.report.page.blocks import Block, Section, Table
from calibrant.report.page.formatting import format_to_precision
from calibrant.study.results.result import TargetResult

_ROLE_NAMES = {"cal": "cross-validation", "test": "test set"}
_MAX_GROUPS = 8
_MAX_STEMS = 60
# A fixed limit, in percent, so that one extreme fold does not flatten the final model's curve.
_INFLUENCE_AXIS_LIMIT = 135


def build_influence_section(target: TargetResult) -> Section:
    influence = target.explanation and target.explanation.influence
    blocks: list[Block] = (
        [_plot_band_influence(target, influence), _build_band_table(target, influence)]
        if influence
        else []
    )
    return Section("What the model uses", [*blocks, _plot_coefficients(target)])


def _plot_band_influence(target: TargetResult, influence: BandSensitivity) -> charts.Chart:
    """Plot the influence of each band, with its range over the folds and the mean spectrum."""
    axis, folds = influence.axis, 100 * influence.by_fold
    fold_band = (
        charts.make_filled_range_traces(
            axis, folds.min(0), folds.max(0), f"Range over {len(folds)} folds"
        )
        if len(folds) > 1
        else []
    )
    mean = charts.get_spectrum_points(target.axis, target.X.mean(axis=0))
    return charts.make_chart(
        "Influence of each band on the saved model",
        [
            *fold_band,
            charts.make_line(
                *charts.get_spectrum_points(axis, 100 * influence.values), "Saved model"
            ),
            charts.make_line(
                *mean, "Mean spectrum", color=charts.TEXT_COLOR, width=1.2, yaxis="y2"
            ),
        ],
        charts.make_position_axis(target.axis),
        charts.make_axis(
            "Influence (% of the largest)",
            domain=[0, 0.72],
            range=[-_INFLUENCE_AXIS_LIMIT, _INFLUENCE_AXIS_LIMIT],
        ),
        f"Above zero, more signal in the band raises the predicted {target.target}; below, it "
        "lowers it. A band may be the analyte's own, or correct for something that overlaps it. "
        "Derivatives put a lobe of the opposite sign on each side of a band.",
        wide=True,
        height=420,
        shapes=[charts.make_reference_line(y=0, dash="solid")],
        yaxis2=charts.make_axis("Mean", domain=[0.77, 1], nticks=4),
    )


def _build_band_table(target: TargetResult, influence: BandSensitivity) -> Table:
    """Return a table of the position, extent and sign of the most influential bands."""
    bands, n_folds = influence.bands, len(influence.by_fold)
    # Use enough decimals to distinguish adjacent channels.
    step = np.abs(np.diff(target.axis.values)).min(initial=1.0)
    format_position = f"{{:.{int(np.ceil(-np.log10(step) - 0.01))}f}}".format
    extents = zip(
        bands["start"].map(format_position), bands["stop"].map(format_position), strict=True
    )
    table = {
        charts.get_position_title(target.axis): bands["position"].map(format_position),
        "Extent": [f"{low} to {high}" if low != high else "narrow" for low, high in extents],
        "More signal": np.where(bands["influence"] > 0, "raises the result", "lowers the result"),
        "Influence": bands["influence"].abs().map("{:.0%}".format),
        "Found in folds": bands["agreeing"].map(f"{{}} of {n_folds}".format) if n_folds else None,
    }
    return Table(
        pd.DataFrame(table).dropna(axis=1, how="all"),
        "The most influential bands",
        "Influence is the result's answer to a band, times the spectra's variation there. A fold "
        "finds a band if its own models give it the same sign and at least half the influence. "
        "Interpret only bands that nearly all folds find.",
    )


def _plot_coefficients(target: TargetResult) -> charts.Chart | None:
    """Plot the linear model's coefficients, or return None if there are none."""
    if target.explanation is None or (table := target.explanation.coefficients) is None:
        return None
    position, values = table["position"].to_numpy(), table["coefficient"].to_numpy()
    has_selection = target.details[str(target.summary.linear_model)].selected_positions is not None
    trace = (
        charts.make_stems(position, values)
        if has_selection or len(table) <= _MAX_STEMS
        else charts.make_line(
            *charts.get_spectrum_points(replace(target.axis, values=position), values), width=1.2
        )
    )
    parts = split_linear_operation(target.linear_model.operation)
    result_unit = f"log {target.target}" if parts and parts[2] else target.unit or target.target
    return charts.make_chart(
        "Coefficients of the linear model",
        [trace],
        charts.make_position_axis(target.axis),
        f"Coefficient ({result_unit} per unit of signal)",
        f"The equation of linear.calibrant ({target.summary.linear_model}), for pretreated "
        "spectra.",
        wide=True,
        height=300,
        shapes=[charts.make_reference_line(y=0, dash="solid")],
    )


def iter_error_tables(target: TargetResult) -> Iterator[Block]:
    """Yield tables of the error by reference range and by group, if there are several."""
    if target.explanation is None:
        return
    ranges, groups = target.explanation.by_range, target.explanation.by_group
    if ranges["low"].nunique() > 1:
        names = [f"{low:.4g} to {high:.4g}" for low, high in ranges[["low", "high"]].to_numpy()]
        note = (
            "Any model is biased a little towards the middle: up at the low end, down at the top."
        )
        column = format_title(f"Reference {target.target}", target.unit)
        yield Table(
            _tabulate_errors_by_role(ranges, column, names), "Error by range of the reference", note
        )
    if (group_count := groups["group"].nunique()) > 1:
        worst_groups = groups.sort_values("rmse", ascending=False).head(_MAX_GROUPS)
        table = {
            "Group": worst_groups["group"],
            "Held out in": worst_groups["role"].map(_ROLE_NAMES)
            if "test" in target.scores
            else None,
            "Samples": worst_groups["n"],
            format_title("RMSE", target.unit): worst_groups["rmse"],
            "Bias": list(
                map(format_to_precision, worst_groups["bias"], worst_groups["rmse"], strict=True)
            ),
        }
        title = "Error by group"
        if len(worst_groups) < group_count:
            title += f": the worst {len(worst_groups)} of {format_count(group_count, 'group')}"
        note = "A bias about as large as the RMSE means that the whole group is shifted."
        yield Table(pd.DataFrame(table).dropna(axis=1, how="all"), title, note)


def _tabulate_errors_by_role(errors: pd.DataFrame, column: str, names: list[str]) -> pd.DataFrame:
    errors, columns = errors.set_axis(names), {}
    for role, error, suffix in (("cal", "RMSECV", ""), ("test", "RMSEP", ", test")):
        if len(rows := errors[errors["role"] == role]):
            columns[f"Samples{suffix}"] = rows["n"].astype(str)
            columns[error] = rows["rmse"]
            columns[f"Bias{suffix}"] = rows["bias"].combine(rows["rmse"], format_to_precision)
    table = pd.DataFrame(columns).reindex(list(dict.fromkeys(names)))
    return table.rename_axis(column).reset_index()
