"""A dry run of ``fit``: the rows and groups that it would use, without fitting."""

from dataclasses import dataclass

from calibrant.study.design.inputs import build_inputs
from calibrant.study.design.prepare import prepare_target_dataset
from calibrant.study.design.row_order import sort_rows
from calibrant.workflow.fit.prepare import PreparedStudy


@dataclass(frozen=True)
class DryRunSummary:
    """The rows that a fit would use for one target.

    ``n_calibration`` and ``n_test`` count scans. ``group_sources`` describes what revealed any
    undeclared groups, and ``gross_errors`` names each sample that is set aside, with the cause.
    """

    target: str
    n_calibration: int
    n_test: int
    n_groups: int
    group_sources: list[str]
    gross_errors: list[str]


def run_dry_fit(prepared: PreparedStudy) -> list[DryRunSummary]:
    """Filter, group and split the rows of the first measurement mode for each target."""
    study = prepared.study
    rows = sort_rows(next(iter(build_inputs(prepared.datasets, study.data))), study)
    summaries = []
    for target in study.data.targets:
        target_data = prepare_target_dataset(rows, target, study)
        causes_by_row = target_data.decisions.cleaning.set_aside
        gross_errors = (f"{rows.data.ids[row]} ({cause})" for row, cause in causes_by_row.items())
        summaries.append(
            DryRunSummary(
                target=target,
                n_calibration=target_data.n_cal,
                n_test=len(target_data.rows) - target_data.n_cal,
                n_groups=target_data.n_groups,
                group_sources=list(map(str, target_data.decisions.record.groups or ())),
                gross_errors=list(dict.fromkeys(gross_errors)),
            )
        )
    return summaries
