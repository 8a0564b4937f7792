"""The report of ``calibrant compare``."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from calibrant.data.formatting import format_count, format_title
from calibrant.evaluate.run_comparison import RunComparison
from calibrant.report.page import charts
from calibrant.report.page.blocks import Block, Callout, Section, Table, Text
from calibrant.report.page.formatting import format_p_value
from calibrant.report.page.renderer import render_page

_SET_TITLES = {"cv": "Cross-validation", "test": "Test set"}
_OUTCOME_LABELS = {"better": "better", "worse": "worse", "undecided": "not shown to differ", "": ""}
_MAX_PANELS = 4
_TEST_NOTE = (
    "Each run is tested against the first: on a test set by a paired randomisation test, and in "
    "cross-validation by a corrected resampled t-test. Holm's method allows for the number of runs."
)


def render_comparison_report(
    settings: pd.DataFrame,
    targets: Mapping[str, RunComparison],
    run_metrics: Mapping[str, pd.DataFrame],
) -> str:
    """Return the comparison as a self-contained HTML page.

    ``settings`` has one column for each run and one row for each setting that differs.
    ``run_metrics`` has, by target, each run's metrics on all of its own samples.
    """
    settings_block: Block = Text("The runs have the same data and settings.")
    if len(settings):
        settings_block = Table(settings.rename_axis("Setting").reset_index(allow_duplicates=True))
    sections = [
        Section(name, _iter_target_blocks(name, shared, run_metrics[name]))
        for name, shared in targets.items()
    ]
    return render_page(
        "Comparison of runs",
        " · ".join(settings.columns),
        [*sections, Section("What differs", [settings_block])],
    )


def summarize_comparison(target: str, shared: RunComparison) -> tuple[str, list[str]]:
    """Return a headline, and one sentence with the errors for each set of shared samples."""
    table, format_error = shared.errors, shared.evaluator.format_error
    if table.empty:
        explanation = "A sample is shared if it has the same ID, reference and role in every run."
        return f"The runs share no samples of {target}, so their errors cannot be compared.", [
            explanation
        ]
    first_run, lines = table["run"].iloc[0], []
    for set_name, rows in table.groupby("on", sort=False):
        errors = "; ".join(
            f"{run} {format_error(error)}"
            for run, error in zip(rows["run"], rows["error"], strict=True)
        )
        samples = format_count(rows["n"].iloc[0], "shared sample")
        lines.append(f"{_SET_TITLES[str(set_name)]}, {samples}: {errors}.")
    claims = []
    for run, rows in table[table["outcome"].isin(["better", "worse"])].groupby("run", sort=False):
        set_phrases = {"cv": "in cross-validation", "test": "on the test set"}
        outcomes = [f"{row.outcome} {set_phrases[str(row.on)]}" for row in rows.itertuples()]
        claims.append(f"'{run}' is {' and '.join(outcomes)}")
    if not claims:
        return f"For {target}, no run is shown to differ from '{first_run}'.", lines
    return f"For {target}, against '{first_run}': {'; '.join(claims)}.", lines


def _iter_target_blocks(
    name: str, shared: RunComparison, run_metrics: pd.DataFrame
) -> Iterator[Block]:
    """Yield one target's conclusion, and its errors on the shared and on all samples."""
    headline, lines = summarize_comparison(name, shared)
    yield Callout("caution" if shared.errors.empty else "neutral", headline, lines)
    if len(errors := shared.errors):
        table = {
            "Samples": errors["on"].map(_SET_TITLES),
            "Run": errors["run"],
            "Shared": errors["n"],
            shared.evaluator.error_title: errors["error"],
            "p": errors["p_value"].map(format_p_value),
            "Against the first": errors["outcome"].map(_OUTCOME_LABELS),
        }
        yield Table(
            pd.DataFrame(table),
            "On the samples that all runs share",
            _TEST_NOTE,
            ["Against the first"],
        )
        if shared.evaluator.predictor.kind == "quantity":
            yield from _iter_error_parity_charts(shared)
    note = "Where the runs have different samples, these figures cannot rank them."
    yield Table(run_metrics, "Each run on all of its own samples", note)


def _iter_error_parity_charts(shared: RunComparison) -> Iterator[charts.Chart]:
    """Yield a chart of each run's absolute errors against those of the first run."""
    absolute_errors, samples = np.sqrt(shared.losses), shared.samples
    first_run, *other_runs = absolute_errors.columns
    for other_run in other_runs[:_MAX_PANELS]:
        traces = []
        for (set_name, rows), color in zip(samples.groupby("on"), charts.PALETTE, strict=False):
            x, y = (
                absolute_errors[first_run][rows.index].to_numpy(),
                absolute_errors[other_run][rows.index].to_numpy(),
            )
            indices = charts.subsample_rows(np.maximum(x, y))
            sample_ids = rows["sample"].iloc[indices]
            traces.append(
                charts.make_markers(
                    x[indices],
                    y[indices],
                    _SET_TITLES[str(set_name)],
                    sample_ids=sample_ids,
                    color=color,
                )
            )
        yield charts.make_parity_chart(
            f"Sample by sample: '{other_run}' against '{first_run}'",
            traces,
            format_title(f"Size of error in '{first_run}'", shared.evaluator.unit),
            format_title(f"Size of error in '{other_run}'", shared.evaluator.unit),
            absolute_errors[[first_run, other_run]].to_numpy(),
            f"Samples below the line are predicted better by '{other_run}'."
            + charts.describe_subsampling(len(absolute_errors)),
        )
