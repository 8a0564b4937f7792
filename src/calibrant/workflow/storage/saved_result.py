"""Read access to a result directory that ``fit`` or ``update`` wrote."""

import logging
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from calibrant.data import CalibrantError, Option
from calibrant.data.name_matching import require_name
from calibrant.io.csv_escaping import unescape_formula
from calibrant.io.paths import expand_home
from calibrant.io.write import FilePath
from calibrant.model import Calibration, load
from calibrant.model.calibration import MODEL_FILE
from calibrant.study.design.filters import compute_scan_numbers
from calibrant.study.results.summary import RunSummary, TargetSummary, read_summary
from calibrant.study.spec.files import load_study
from calibrant.study.spec.schema import Study
from calibrant.targets.registry import get_evaluator_class
from calibrant.workflow.storage.dataset_snapshot import SNAPSHOT_FILE, DatasetSnapshot
from calibrant.workflow.storage.fit_result import (
    PREDICTIONS_FILE,
    REPORT_FILE,
    STUDY_FILE,
    FitResult,
)

logger = logging.getLogger(__name__)

_TEXT_COLUMNS = ["sample", "role", "status", "reason"]
_REQUIRED_COLUMNS = ["target", "sample", "role", "group", "reference", "predicted", "screened"]


@dataclass(frozen=True, eq=False, repr=False)
class SavedResult:
    """The first measurement mode of a result directory. Its files are read on first use.

    Attributes
    ----------
    directory : Path
        The result directory.
    run_summary : RunSummary
        The content of its ``summary.json``.
    """

    directory: Path
    run_summary: RunSummary

    def __repr__(self) -> str:
        return "\n".join([f"<Result in {self.directory}>", *map(repr, self.targets.values())])

    @property
    def targets(self) -> dict[str, TargetSummary]:
        """The metrics and verdict of each target, by name."""
        return self.run_summary.targets

    @property
    def created(self) -> str:
        """The time of the fit, in ISO 8601 format."""
        return self.run_summary.provenance["created"]

    @property
    def source(self) -> str:
        """The names of the files that were fitted."""
        return self.run_summary.provenance["source"]

    @property
    def data_hash(self) -> str:
        """The hash of the data that was fitted."""
        return self.run_summary.provenance["data_hash"]

    @property
    def version(self) -> str:
        """The version of calibrant that ran the fit."""
        return self.run_summary.provenance["versions"]["calibrant"]

    @property
    def parent(self) -> dict[str, Any] | None:
        """The record of the model that this one updates, if any."""
        return self.run_summary.provenance.get("parent")

    @property
    def is_saved(self) -> bool:
        return True

    @property
    def name(self) -> str:
        return self.directory.name if self.is_saved else "unsaved"

    @property
    def report_file(self) -> Path:
        return self.directory / REPORT_FILE

    @property
    def model_file(self) -> Path:
        return self.directory / MODEL_FILE

    @property
    def files(self) -> list[Path]:
        return [path for path in self.directory.iterdir() if path.is_file()]

    @cached_property
    def model(self) -> Calibration:
        """The final models, ready to predict."""
        return load(self.model_file)

    @cached_property
    def study(self) -> Study:
        """The settings of the run."""
        return load_study(self.directory / STUDY_FILE)

    @property
    def recorded_study(self) -> Study:
        """The settings of the run, for display. Its custom methods need not be registered."""
        return load_study(self.directory / STUDY_FILE, allow_unknown_methods=True)

    @cached_property
    def data(self) -> DatasetSnapshot:
        """The rows, channels and columns that the study used, including excluded samples."""
        if not (self.directory / SNAPSHOT_FILE).is_file():
            study_option = Option("study", str(self.directory / STUDY_FILE))
            raise CalibrantError(
                t"{self.directory} has no {SNAPSHOT_FILE}, as results of release 0.1.0 do not. "
                t"Repeat that run first: fit its data with {study_option}.",
                code="snapshot_missing",
            )
        return DatasetSnapshot.load(self.directory / SNAPSHOT_FILE)

    def target(self, name: str | None = None) -> TargetSummary:
        """Return the metrics and verdict of the target ``name``, by default the first."""
        name = name or next(iter(self.targets))
        return self.targets[require_name(name, self.targets, str(self.directory), "target")]

    def samples(self, target: str | None = None) -> pd.DataFrame:
        """Return the rows of ``predictions.csv`` for ``target``: each scan's held-out result."""
        saved, table = self.target(target), self._predictions
        table = table[table["target"] == saved.name].drop(columns="target").reset_index(drop=True)
        text_columns = [*_TEXT_COLUMNS, *get_evaluator_class(saved.kind).text_columns]
        for name in table.columns.difference(text_columns):
            numbers = pd.to_numeric(table[name], errors="coerce")
            if numbers.notna().equals(table[name] != ""):
                table[name] = numbers
        table["screened"] = table["screened"] == "True"
        if "scan" not in table:
            table["scan"] = compute_scan_numbers(table["sample"].to_numpy())
        return table

    @cached_property
    def _predictions(self) -> pd.DataFrame:
        """The first mode's rows of ``predictions.csv``, as text."""
        path = self.directory / PREDICTIONS_FILE
        try:
            table = pd.read_csv(path, dtype=str, na_filter=False, encoding="utf-8-sig")
            table[_REQUIRED_COLUMNS]  # Raises KeyError if one is missing.
        except (OSError, ValueError, KeyError) as error:
            raise CalibrantError(
                t"{path} is missing, or was saved by another program. Restore it or fit again.",
                code="predictions_unreadable",
                source=str(path),
            ) from error
        if "mode" in table:
            table = table[table["mode"] == table["mode"].iloc[0]].drop(columns="mode")
        return table.map(unescape_formula)


@dataclass(frozen=True, eq=False, repr=False)
class InMemoryResult(SavedResult):
    """An adapter from ``FitResult``. ``directory`` is where it was last saved, if it was."""

    result: FitResult

    @property
    def is_saved(self) -> bool:
        return bool(self.result.output_directories)

    @property
    def files(self) -> list[Path]:
        directories = self.result.output_directories
        return [path for directory in directories for path in directory.glob("*") if path.is_file()]

    @cached_property
    def model(self) -> Calibration:
        return self.result.model

    @cached_property
    def study(self) -> Study:
        return self.result.study

    @property
    def recorded_study(self) -> Study:
        return self.study

    @cached_property
    def data(self) -> DatasetSnapshot:
        return self.result.data

    def samples(self, target: str | None = None) -> pd.DataFrame:
        return self.result.target(self.target(target).name).samples.copy()


type ResultLike = FilePath | SavedResult | FitResult


def open_result(folder: ResultLike) -> SavedResult:
    """Open a result of `fit` or `update`.

    Parameters
    ----------
    folder : path, FitResult or SavedResult
        The result directory or one of its files, or what either function returned.

    Returns
    -------
    SavedResult
        It has ``model``, ``study``, ``target()`` and ``samples()``.

    Examples
    --------
    >>> import calibrant
    >>> calibrant.open_result("out").target("fat").cv["rmse"]  # doctest: +SKIP
    """
    if isinstance(folder, SavedResult):
        return folder
    if isinstance(folder, FitResult):
        directory = folder.output_directories[-1] if folder.output_directories else Path()
        return InMemoryResult(directory, folder.run_summary, folder)
    if not isinstance(folder, str | PathLike):
        type_name = type(folder).__name__
        raise CalibrantError(
            t"Expected a result, got a {type_name}. Give what fit or update returned, or a folder "
            t"that either wrote.",
            code="no_result",
        )
    path = expand_home(folder).absolute()
    directory = path.parent if path.is_file() else path
    logger.info("Reading the result in %s", directory)
    return SavedResult(directory, read_summary(directory))
