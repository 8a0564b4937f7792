"""The section on a regression model's metrics and significance tests."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from calibrant.data.formatting import format_number, format_title
from calibrant.report.page import charts
from calibrant.report.page.blocks import Block, Callout, Section, Table, Text
from calibrant.report.page.formatting import format_p_value, format_r2, format_to_precision
from calibrant.report.sections.regression.explanation import iter_error_tables
from calibrant.study.results.result import TargetResult

_ESTIMATE_TITLES = {
    "cv": "Cross-validation",
    "test": "Test set",
    "test_without_repeats": "Test set, without repeats of calibration spectra",
    "cv_without_screened": "Cross-validation, without screened samples",
    "linear_cv": "The linear model, cross-validation",
    "linear_test": "The linear model, test set",
    "cv_with_blunders": "Cross-validation, with the blunders counted",
    "cv_without_groups": "Cross-validation, ignoring the groups (optimistic)",
    "later_samples": "The latest samples, by a model of the earlier ones",
    "cv_with_excluded": "Cross-validation, with the excluded samples counted",
    "cv_before_excluding": "Cross-validation in the earlier run, before excluding",
    "cv_cross_fitted": "Cross-validation without the nested search, for comparison",
    "cv_log": "Cross-validation, logarithms",
    "test_log": "Test set, logarithms",
    "cv_optimistic": "On the rows that chose the model (optimistic)",
    "calibration": "Fit to the calibration samples (optimistic)",
    "paper": "As in the paper (not independent)",
}
_LINEAR_ESTIMATES = ("linear_cv", "linear_test")
_COLUMN_TITLES = {"sep": "SEP", "slope": "Slope", "rpd": "RPD", "rpiq": "RPIQ"}
_TEST_NOTE = (
    "Over the folds, the lead over the mean is tested by the correlation with the references or, "
    "with few independent groups, by permuting the groups; the difference from PLS by a corrected "
    "resampled t-test. On the test set both come from a paired randomisation test. With few "
    "samples a real lead can go unproven."
)


def build_accuracy_section(target: TargetResult) -> Section:
    return Section(
        "Accuracy",
        [
            Text(target.summary.protocol),
            _build_metric_table(target),
            Text(_TEST_NOTE, is_note=True),
            *iter_error_tables(target),
            *_iter_published_protocol_blocks(target),
            _plot_permutation_test(target),
        ],
    )


def _build_metric_table(target: TargetResult) -> Table:
    """Return a table with one row of metrics for each evaluation."""
    metrics_by_title = {
        title: target.scores[key]
        for key, title in _ESTIMATE_TITLES.items()
        if key in target.scores and not (target.is_linear and key in _LINEAR_ESTIMATES)
    } | {
        f"On an unseen level of '{name}'": metrics
        for name, metrics in target.summary.held_out_levels.items()
    }
    scope = "for a single scan"
    if target.is_averaged:
        scan_error = format_number(target.model.interval.rmsecv)
        scope = f"for a sample's averaged scans; intervals and checks use one scan's, {scan_error}"
    rows = [
        {
            "Estimate": estimate,
            "Samples": score["n"],
            format_title("RMSE", target.unit): score["rmse"],
            "R²": format_r2(score["r2"]),
            "Bias": format_to_precision(score["bias"], score["rmse"]),
            **{title: score[name] for name, title in _COLUMN_TITLES.items()},
        }
        for estimate, score in metrics_by_title.items()
    ]
    return Table(
        pd.DataFrame(rows),
        "Figures of merit",
        f"Quote the rows in bold. Errors are predicted minus reference, {scope}. RPD and RPIQ are "
        "the references' standard deviation and interquartile range over the RMSE.",
        bold_rows=[
            row
            for row, title in enumerate(metrics_by_title)
            if title in (_ESTIMATE_TITLES["cv"], _ESTIMATE_TITLES["test"])
        ],
    )


def _iter_published_protocol_blocks(target: TargetResult) -> Iterator[Block]:
    """Yield the errors under the published protocol beside the independent ones."""
    if target.summary.paper_note and "paper" in target.scores:
        independent_error = target.scores.get("test", target.scores["cv"])["rmse"]
        yield Callout(
            "caution",
            "Following the paper gives an error of "
            f"{format_number(target.scores['paper']['rmse'])}. "
            f"The independent figure is {format_number(independent_error)}.",
            [target.summary.paper_note],
        )
    if target.paper_candidates is not None:
        titles = {
            "candidate": "Candidate",
            "rmsep": "RMSEP",
            "paper_rmsep": "RMSEP as in the paper (not independent)",
        }
        table = target.paper_candidates[list(titles)].rename(columns=titles)
        yield Table(table, "Each candidate, both ways", collapsed=len(table) > 12)


def _plot_permutation_test(target: TargetResult) -> charts.Chart | None:
    """Plot a histogram of R² on permuted references, with the observed value."""
    test = target.summary.scrambling
    if test is None or test.p_value is None:
        return None
    counts, edges = np.histogram(np.array(test.scores, float), bins=20)
    observed = target.scores["cv"]["r2"]
    return charts.make_chart(
        "The whole study on shuffled references",
        [
            charts.make_bars(
                (edges[1:] + edges[:-1]) / 2, counts, "Shuffled references", color=charts.GREY
            ),
            charts.make_line([observed] * 2, [0, int(counts.max())], "Real references"),
        ],
        "Cross-validated R²",
        "Runs",
        f"The search was repeated on {counts.sum()} shuffles. The chance that one does as well as "
        f"the real references is {format_p_value(test.p_value)}.",
        wide=True,
        height=240,
    )
