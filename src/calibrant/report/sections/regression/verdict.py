"""The metrics and charts of a regression verdict."""

import pandas as pd

from calibrant.data.formatting import (
    UNDEFINED,
    format_amount,
    format_count,
    format_number,
    format_title,
)
from calibrant.report.page.blocks import Block, MetricTiles
from calibrant.report.page.formatting import format_r2
from calibrant.report.sections.regression.parity_plots import plot_parity, plot_residuals
from calibrant.study.results.result import TargetResult


def split_by_role(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split ``rows`` into the non-empty calibration and test sets, by their legend names."""
    is_test = rows["role"] == "test"
    sets = {"Cross-validation": rows[~is_test], "Test set": rows[is_test]}
    return {name: set_rows for name, set_rows in sets.items() if len(set_rows)}


def build_verdict_blocks(target: TargetResult) -> tuple[MetricTiles, list[Block]]:
    sets = split_by_role(target.samples)
    scores = {"Cross-validation": target.scores["cv"], "Test set": target.scores.get("test", {})}
    return _build_tiles(target), [
        plot_parity(sets, target.target, target.unit, scores=scores),
        plot_residuals(sets, target.target, target.unit),
    ]


def build_regression_summary_row(target: TargetResult) -> dict[str, object]:
    def get_rmse(name: str) -> float | None:
        return target.scores.get(name, {}).get("rmse")

    return {
        "Samples": target.scores["cv"]["n"],
        "RMSECV": get_rmse("cv"),
        "Q²": format_r2(target.scores["cv"]["r2"]),
        "RMSEP": get_rmse("test"),
        "RMSECV of PLS": get_rmse("pls_cv"),
        "RMSEP of PLS": get_rmse("pls_test"),
    }


def _build_tiles(target: TargetResult) -> MetricTiles:
    """Return tiles of the errors, the PLS baseline, R² and the calibrated range."""
    cv, test = target.scores["cv"], target.scores.get("test")
    interval = f"{format_number(cv['rmse_lower'])} to {format_number(cv['rmse_upper'])}"
    tiles = [
        (
            "Cross-validated error",
            format_amount(cv["rmse"], target.unit),
            f"RMSECV, {format_count(cv['n'], 'sample')}; 95%: {interval}",
        )
    ]
    if test:
        tiles.append(
            (
                "Test error",
                format_amount(test["rmse"], target.unit),
                f"RMSEP, {format_count(test['n'], 'sample')}",
            )
        )
    key, set_name = ("test", "test set") if test else ("cv", "cross-validated")
    pls = target.scores.get(f"pls_{key}")
    low, high = target.model.calibrated_range
    tiles += [
        (
            "Best full-spectrum PLS",
            format_amount(pls["rmse"], target.unit) if pls else UNDEFINED,
            set_name,
        ),
        ("R²", format_r2(target.scores[key]["r2"]), set_name),
        (
            "Calibrated range",
            f"{low:.4g} to {high:.4g}",
            format_title("reference values", target.unit),
        ),
    ]
    return MetricTiles(tiles)
