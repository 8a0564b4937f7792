"""The default sections of one target's report."""

from collections.abc import Collection

import pandas as pd

from calibrant.report.page.blocks import Section, Table, Text
from calibrant.report.sections.candidates import build_failure_table, build_final_model_section
from calibrant.report.sections.spectra import (
    build_spectra_section,
    build_tuning_section,
    build_wavelength_section,
)
from calibrant.report.sections.verdict import build_verdict_section
from calibrant.study.results.result import TargetResult


class TargetReport:
    """The report of a target type without a subclass of its own."""

    def build_sections(self, target: TargetResult, extras: Collection[str]) -> list[Section]:
        """Return the sections, verdict first. ``extras`` names the optional ones to include."""
        scores = pd.DataFrame(target.scores).T.rename_axis("Estimate").reset_index()
        return [
            build_verdict_section(target),
            Section(
                "Accuracy",
                [Text(target.summary.protocol), Table(scores), build_failure_table(target)],
            ),
            build_final_model_section(target),
            build_spectra_section(target),
            build_tuning_section(target, extras),
            build_wavelength_section(target, extras),
        ]

    def build_summary_row(self, target: TargetResult) -> dict[str, object]:
        """Return the target's cells, by column title, in the table of all targets."""
        return {"Samples": target.scores["cv"]["n"]}
