"""The result of ``fit`` and ``update``: its tables, models, plots and files."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
lazy from plotly.graph_objects import Figure

from calibrant.data.messages import Message, join_messages, make_info
from calibrant.io.write import FilePath, write_csv, write_text
from calibrant.model import Calibration
from calibrant.study.results.result import StudyResult
from calibrant.study.results.summary import SUMMARY_FILE, RunSummary, write_summary
from calibrant.study.spec.files import dump_study
from calibrant.workflow.storage.dataset_snapshot import SNAPSHOT_FILE, DatasetSnapshot
from calibrant.workflow.storage.result_directory import ResultDirectory, lock_result_directory
lazy from calibrant.report.figures import build_anova_figures, build_target_figures
lazy from calibrant.report.pages.calibration import render_calibration_report

REPORT_FILE = "report.html"
PREDICTIONS_FILE = "predictions.csv"
STUDY_FILE = "study.toml"
_TABLE_ATTRIBUTES_BY_FILE = {"candidates.csv": "candidates", PREDICTIONS_FILE: "samples"}


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(StudyResult):
    """The outcome of `fit` or `update`. ``target(name)`` holds the tables of one target.

    Attributes
    ----------
    input_files : tuple of Path
        The files that were read, which ``save`` does not replace.
    data : DatasetSnapshot
        The rows, channels and columns that the study used.
    output_directories : list of Path
        The directories that the result was saved to, the latest last.
    """

    input_files: tuple[Path, ...]
    data: DatasetSnapshot
    output_directories: list[Path] = field(default_factory=list)

    @property
    def model(self) -> Calibration:
        """The final models of the first mode, ready to predict."""
        model = self.build_calibration()
        assert model is not None
        return model

    @cached_property
    def run_summary(self) -> RunSummary:
        """The metrics, verdicts and provenance that ``summary.json`` stores."""
        return self.build_summary(list_result_files(self.modes))

    def build_calibration(self, mode: str | None = None, **options: bool) -> Calibration | None:
        """Return the models of ``mode``, which cannot be saved over an input file."""
        model = super().build_calibration(mode, **options)
        return model and replace(model, source_paths=self.input_files)

    def __repr__(self) -> str:
        return "\n".join(result.verdict.headline for result in self.targets)

    def describe(self) -> Message:
        """Return every target's verdict as text. ``calibrant fit`` prints its command-line form."""
        paragraphs = []
        for result in self.targets:
            mode_prefix = t"[{result.mode}] " if len(self.modes) > 1 else t""
            lines = [
                t"{mode_prefix}{result.headline}",
                *(t"  {finding}" for finding in result.findings),
                *(t"  Watch: {concern}" for concern in result.concerns),
            ]
            paragraphs.append(join_messages(lines, "\n"))
        return make_info("result_description", join_messages(paragraphs, "\n\n"))

    def to_summary(self) -> dict[str, Any]:
        """Return the content of ``summary.json`` as JSON data. ``targets`` is the first mode's."""
        return self.run_summary.to_json()

    def figures(self, target: str | None = None, mode: str | None = None) -> dict[str, Figure]:
        """Return the report's Plotly figures for one target, and any ANOVA plots, by title."""
        return build_target_figures(self.target(target, mode)) | build_anova_figures(self)

    def save(self, folder: FilePath, overwrite: bool = False) -> None:
        """Write the report, models and tables to a directory.

        Parameters
        ----------
        folder : path
            The output directory. It is created if necessary.
        overwrite : bool
            Replace a result in it. An input file is never replaced.
        """
        with lock_result_directory(folder, overwrite) as directory:
            self.publish(directory)

    def publish(self, directory: ResultDirectory) -> None:
        """Write the result to ``directory``, whose lock the caller holds."""
        directory.check_writable(list_result_files(self.modes), self.input_files)
        with directory.stage_files() as staging:
            write_text(render_calibration_report(self), staging / REPORT_FILE)
            write_text(dump_study(self.study), staging / STUDY_FILE)
            write_summary(self.run_summary, staging)
            self.data.save(staging / SNAPSHOT_FILE, directory.path)
            for name, table in _TABLE_ATTRIBUTES_BY_FILE.items():
                write_csv(self._concatenate_tables(table), staging / name)
            for name, (mode, variant) in _get_mode_and_variant_by_file(self.modes).items():
                if model := self.build_calibration(
                    mode, linear=variant == "linear", pls=variant == "pls"
                ):
                    model.save(staging / name)
        self.output_directories.append(directory.path.absolute())

    def _concatenate_tables(self, table_name: str) -> pd.DataFrame:
        """Concatenate the table attribute ``table_name`` of every target and mode."""
        tables = {
            (result.target, result.mode): getattr(result, table_name) for result in self.targets
        }
        table = pd.concat(tables, names=["target", "mode"]).reset_index(level=[0, 1])
        return table if len(self.modes) > 1 else table.drop(columns="mode")


def list_result_files(modes: list[str]) -> list[str]:
    """Return the names of the files that a result with these ``modes`` may have."""
    return [
        REPORT_FILE,
        *_get_mode_and_variant_by_file(modes),
        *_TABLE_ATTRIBUTES_BY_FILE,
        STUDY_FILE,
        SNAPSHOT_FILE,
        SUMMARY_FILE,
    ]


def _get_mode_and_variant_by_file(modes: list[str]) -> dict[str, tuple[str, str]]:
    """Return the mode and the model variant of each model file, by file name."""
    return {
        f"{variant}{f'.{mode}' if index else ''}.calibrant": (mode, variant)
        for index, mode in enumerate(modes)
        for variant in ("model", "linear", "pls")
    }
