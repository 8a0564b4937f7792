"""The ``validate`` command: test a saved model on new samples with reference values."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import CalibrantError, Dataset, Monitor, format_list
from calibrant.data.assignments import parse_target_assignments
from calibrant.data.compact_repr import CompactRepr
from calibrant.data.messages import Message, Option, SampleIds, make_info, make_warning
from calibrant.evaluate.evaluator import Evaluator, ValidationSettings
from calibrant.io import DataSource, ReferenceSource, as_dataset
from calibrant.io.dates import find_date_columns, parse_date_column
from calibrant.io.paths import expand_home
from calibrant.io.write import FilePath, require_safe_output_paths, to_strict_json, write_text
from calibrant.model import Calibration, as_calibration
from calibrant.model.provenance import build_provenance
from calibrant.targets.registry import create_evaluator
from calibrant.workflow.monitoring import log_job
from calibrant.workflow.types import ModelSource, ReadOption
from calibrant.workflow.validate.target import resolve_breakdown_column, validate_target
lazy from calibrant.report.pages.validation import render_validation_report

logger = logging.getLogger(__name__)

type Limits = float | str | Mapping[str, float] | Sequence[float | str] | None


@dataclass(frozen=True, eq=False)
class Validation(CompactRepr):
    """The result of `validate`.

    Attributes
    ----------
    model : Calibration
        The model that was tested. It has its own provenance.
    targets : dict
        The result for each validated target, with ``passed``, ``headline``, ``metrics``,
        ``checks`` and ``scans``.
    notes : list of Message
        Excluded samples, untested targets and the order of the control chart.
    provenance : dict
        The data and the software versions of this validation.
    """

    model: Calibration
    targets: dict[str, Any]  # the subclass of BaseValidation of each target's type
    notes: list[Message]
    provenance: dict[str, Any]
    inputs: tuple[Path, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether every validated target passed."""
        return all(target.passed for target in self.targets.values())

    @property
    def headline(self) -> Message:
        """The overall outcome, with the targets, levels and classes that it does not cover."""
        names = format_list(
            name for name, item in self.targets.items() if item.passed == self.passed
        )
        untested = [name for name in self.model.targets if name not in self.targets]
        untested += dict.fromkeys(
            name for target in self.targets.values() for name in target.list_untested()
        )
        scope = t" Untested: {format_list(untested)}." if untested else t""
        if self.passed:
            return make_info("validation_passed", t"Validation passed for {names}.{scope}")
        return make_warning("validation_failed", t"Validation failed for {names}.{scope}")

    def to_summary(self) -> dict[str, Any]:
        """Return the contents of ``validation.json``."""
        targets = {name: target.to_summary() for name, target in self.targets.items()}
        summary = {
            "passed": self.passed,
            "headline": self.headline,
            "targets": targets,
            "notes": self._format_notes(),
            "provenance": self.provenance,
            "model": self.model.provenance,
            "model_file": {"path": self.model.file, "sha256": self.model.checksum},
        }
        return json.loads(to_strict_json(summary))

    def save(self, directory: FilePath, overwrite: bool = False) -> None:
        """Write ``validation.html`` and ``validation.json`` into ``directory``.

        Unless ``overwrite`` is set, existing files are renamed to ``validation.1.html`` and so on.
        """
        notes, directory = self._format_notes(), Path(expand_home(directory))
        page = render_validation_report(
            self.headline, self.targets.values(), notes, self.provenance, self.model
        )
        files = {
            directory / "validation.html": page,
            directory / "validation.json": to_strict_json(self.to_summary()),
        }
        require_safe_output_paths(files, True, self.inputs)
        backup_number = next(n for n in count(1) if not any(directory.glob(f"validation.{n}.*")))
        for path, text in files.items():
            if path.is_file() and not overwrite:
                path.rename(path.with_suffix(f".{backup_number}{path.suffix}"))
            write_text(text, path)

    def _format_notes(self) -> list[str]:
        return [note.format_for_cli() for note in self.notes]


@log_job(logger, "validate")
def validate(
    model: ModelSource,
    data: DataSource,
    *,
    references: ReferenceSource | None = None,
    date: str | None = None,
    date_order: str | None = None,
    group: str | None = None,
    by: str | None = None,
    reference_sd: float | None = None,
    max_rmsep: Limits = None,
    max_bias: Limits = None,
    resample: bool = False,
    out: FilePath | None = None,
    overwrite: bool = False,
    monitor: Monitor | None = None,
    **read_options: ReadOption,
) -> Validation:
    """Test every target of a model for which the data has reference values.

    Parameters
    ----------
    model : Calibration or path
    data : Dataset, DataFrame, path or list of paths
        New scans. Those that trained the model are excluded.
    references : path or DataFrame, optional
        A table of reference values, joined to ``data`` by sample ID or file name.
    date : str, optional
        The column that orders the control chart. The default is the only date column, if any.
    date_order : str, optional
        The order of day, month and year in ambiguous dates, such as "dmy".
    group : str, optional
        A column that marks replicate scans with different IDs.
    by : str, optional
        A column each of whose levels must pass too. The default is a column with a heading such as
        ``instrument`` or ``Instrument ID``. "none" tests only all samples together.
    reference_sd : float, optional
        The standard deviation of the reference method, which refines the detection limits.
    max_rmsep, max_bias : float or mapping by target, optional
        The laboratory's own limits, which replace the statistical tests of error.
    resample : bool
        Interpolate spectra with other positions onto the model's axis.
    out : path, optional
        The directory for ``validation.html`` and ``validation.json``.
    overwrite : bool
        Replace existing files in ``out``, instead of numbering them.
    monitor : Monitor, optional
        Receives the notes, and may cancel the job.
    **read_options
        Options of `calibrant.read`.

    Returns
    -------
    Validation

    Examples
    --------
    >>> import calibrant
    >>> calibrant.validate("out/model.calibrant", "new.csv").passed  # doctest: +SKIP
    True
    """
    calibration = as_calibration(model)
    dataset = as_dataset(data, references, monitor, **read_options)
    X, is_resampled = calibration.align(dataset, resample)
    if reference_sd is not None and not 0 <= reference_sd < np.inf:
        raise CalibrantError(
            t"{Option('reference_sd')} is a standard deviation and must be at least 0, "
            t"got {reference_sd}.",
            code="reference_sd_out_of_range",
            option="reference_sd",
        )
    times, time_messages = _resolve_chart_times(dataset, date, date_order)
    groups = dataset.labels(group) if group else None
    by_column = resolve_breakdown_column(dataset, by)
    evaluators = _create_evaluators(calibration, dataset)
    limits = _parse_limits({"max_rmsep": max_rmsep, "max_bias": max_bias}, evaluators)

    targets: dict[str, Any] = {}
    setting_notes, target_notes, left_out = [], [], []
    for name, evaluator in evaluators.items():
        (monitor or Monitor()).raise_if_cancelled()
        settings = ValidationSettings(times, time_messages, reference_sd, limits[name])
        validator = evaluator.create_validator(dataset, X, settings)
        targets[name], reasons = validate_target(validator, groups, by_column)
        setting_notes += validator.describe_settings()
        target_notes += validator.describe_result(targets[name])
        target_notes += _describe_exclusions_and_merged_ids(
            dataset, name, reasons, targets[name].merged_ids
        )
        left_out += [
            {"sample": dataset.ids[row], "target": name, "reason": reasons[row]}
            for row in np.flatnonzero(reasons != "")
        ]

    notes = []
    if is_resampled:
        notes.append(make_info("resampled", t"The spectra were resampled from {dataset.axis}."))
    notes += dict.fromkeys(setting_notes)
    notes += [
        make_warning(
            "target_not_validated", t"'{name}' was not validated: it has no reference values."
        )
        for name in calibration.targets
        if name not in evaluators
    ]
    notes += target_notes
    provenance = build_provenance(dataset) | {"left_out": left_out}
    inputs = calibration.source_paths + dataset.origin.files
    result = Validation(calibration, targets, notes, provenance, inputs)
    if monitor:
        for note in notes:
            monitor.note(note)
    if out is not None:
        result.save(out, overwrite)
    return result


def _create_evaluators(calibration: Calibration, data: Dataset) -> dict[str, Evaluator]:
    """Return an evaluator for each target of which ``data`` has a label, a value or a limit."""
    evaluators = {name: create_evaluator(model) for name, model in calibration.targets.items()}
    referenced = {name: item for name, item in evaluators.items() if item.has_references(data)}
    if not referenced:
        raise calibration.make_no_references_error(data)
    return referenced


def _parse_limits(
    arguments: dict[str, Limits], evaluators: dict[str, Evaluator]
) -> dict[str, dict[str, float]]:
    """Return each target's limits by option, from arguments such as ``0.5`` and ``fat=0.5``."""
    limits: dict[str, dict[str, float]] = {name: {} for name in evaluators}
    for option, argument in arguments.items():
        targets = [name for name, item in evaluators.items() if option in item.limit_options]
        for name, value in parse_target_assignments(argument, targets, option, "The validation"):
            limit = _parse_number(value)
            if not 0 < limit < np.inf:
                raise CalibrantError(
                    t"{Option(option)} cannot be '{value}'. Give a number above zero, such as 0.5.",
                    code="invalid_limit",
                    option=option,
                )
            if name is None and len(targets) != 1:
                hint = t"There is none."
                if targets:
                    hint = t"Name one of {format_list(targets)}, as in {targets[0]}={value}."
                raise CalibrantError(
                    t"{Option(option)} is the limit of one quantity. {hint}",
                    code="limit_without_target",
                    option=option,
                )
            limits[name or targets[0]][option] = limit
    return limits


def _parse_number(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        return np.nan


def _describe_exclusions_and_merged_ids(
    data: Dataset, name: str, reasons: NDArray[Any], id_sets: tuple[tuple[str, ...], ...]
) -> Iterator[Message]:
    """Yield notes on the rows that have exclusion ``reasons``, and on samples with several IDs."""
    rows = np.flatnonzero(reasons != "")
    ids_by_reason = pd.Series(data.ids[rows]).groupby(reasons[rows], sort=False).unique()
    for reason, ids in ids_by_reason.items():
        samples = SampleIds(ids)
        yield make_warning("left_out", t"Left out of '{name}' ({reason}): {samples}.")
    if merged_ids := format_list("/".join(ids) for ids in id_sets):
        yield make_info(
            "ids_merged",
            t"For '{name}', scans with different IDs count as replicates of one sample: "
            t"{merged_ids}.",
        )


def _resolve_chart_times(
    data: Dataset, date_column: str | None, date_order: str | None
) -> tuple[NDArray[Any], list[Message]]:
    """Return each row's date, or else its row number, and the notes that describe that order."""
    row_numbers = np.arange(1.0, len(data) + 1)
    file_order_text = t"The control chart follows the order of the file."
    candidates = [date_column] if date_column else find_date_columns(data)
    if len(candidates) != 1:
        hint = (
            t" Choose among {format_list(candidates)} with {Option('date')}." if candidates else t""
        )
        return row_numbers, [make_info("chart_in_file_order", file_order_text + hint)]
    column = candidates[0]
    try:
        times = parse_date_column(data, column, date_order)
    except CalibrantError as error:
        if date_column:
            raise
        return row_numbers, [make_info("chart_in_file_order", t"{file_order_text} {error}")]
    notes = [make_info("chart_in_date_order", t"The control chart follows the column '{column}'.")]
    if (is_undated := pd.isna(times)).any():
        samples = SampleIds(data.ids[is_undated])
        text = t"Not on the chart, for lack of a date: {samples}."
        notes.append(make_warning("undated_samples", text))
    return times, notes
