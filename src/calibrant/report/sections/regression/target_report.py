"""The report of a regression target."""

from collections.abc import Collection
from dataclasses import replace

from calibrant.report.page.blocks import Section
from calibrant.report.sections.candidates import build_final_model_section
from calibrant.report.sections.provenance import build_checklist_table
from calibrant.report.sections.regression.accuracy import build_accuracy_section
from calibrant.report.sections.regression.candidates import (
    build_candidate_section,
    describe_linear_model_error,
    describe_pls_model_error,
)
from calibrant.report.sections.regression.explanation import build_influence_section
from calibrant.report.sections.regression.methods import build_method_section
from calibrant.report.sections.regression.parity_plots import build_detection_limit_section
from calibrant.report.sections.regression.samples import build_outlier_section
from calibrant.report.sections.regression.verdict import (
    build_regression_summary_row,
    build_verdict_blocks,
)
from calibrant.report.sections.spectra import (
    build_spectra_section,
    build_tuning_section,
    build_wavelength_section,
)
from calibrant.report.sections.target_report import TargetReport
from calibrant.report.sections.verdict import build_verdict_section
from calibrant.study.results.result import TargetResult

_NOISE_SOURCE = "replicate scans if there are any, or else spectral residuals"


class RegressionReport(TargetReport):
    def build_sections(self, target: TargetResult, extras: Collection[str]) -> list[Section]:
        return [
            build_verdict_section(target, *build_verdict_blocks(target)),
            build_influence_section(target),
            build_accuracy_section(target),
            build_final_model_section(
                target, describe_linear_model_error(target) + describe_pls_model_error(target)
            ),
            build_method_section(target, extras),
            build_candidate_section(target, extras),
            build_spectra_section(target),
            build_tuning_section(target, extras),
            build_wavelength_section(target, extras),
            build_outlier_section(target),
            _build_standards_section(target),
            *(
                [build_detection_limit_section(target.detection, _NOISE_SOURCE)]
                if target.detection
                else []
            ),
        ]

    def build_summary_row(self, target: TargetResult) -> dict[str, object]:
        return build_regression_summary_row(target)


def _build_standards_section(target: TargetResult) -> Section:
    tables = [build_checklist_table(target.checks["final"])]
    for key, name in (("linear", "linear"), ("pls", "PLS")):
        if key in target.checks:
            table = build_checklist_table(
                target.checks[key], f"The same checks for the {name} model"
            )
            tables.append(replace(table, collapsed=True))
    return Section("Standards", tables)
