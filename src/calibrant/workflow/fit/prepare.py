"""Translation of the arguments of ``fit`` into a study and its data sets."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from calibrant.data import CalibrantError, Dataset, Floats, Monitor, Option, format_list
from calibrant.io import DataSource, ReferenceSource, as_dataset
from calibrant.io.paths import expand_home
from calibrant.study.spec.files import (
    DEFAULT_PRESET,
    StudySource,
    find_builtin_study,
    load_study,
    update_study,
)
from calibrant.study.spec.schema import Study
from calibrant.workflow.monitoring import send_notes
from calibrant.workflow.options import Conditions, DataOptions, Exclusions, TargetUnits
from calibrant.workflow.storage.dataset_snapshot import DatasetSnapshot, SnapshotSource
from calibrant.workflow.storage.redaction import DatasetsByMode, redact_datasets_and_study
from calibrant.workflow.types import AxisRanges, ReadOption

logger = logging.getLogger(__name__)

DEFAULT_MODE = "main"

type TargetSource = str | Sequence[str] | Floats | pd.Series | pd.DataFrame
"""Column names, or the reference values themselves in the order of the rows."""


class _LoadedInput(NamedTuple):
    """A data argument and its reference table, with the data set that was read from them."""

    data: Any
    references: Any
    dataset: Dataset


@dataclass(frozen=True, eq=False)
class PreparedStudy:
    """A study that is ready to run.

    ``datasets`` holds the spectra and test spectra of each measurement mode. ``input_files`` are
    the files that the output must not replace.
    """

    study: Study
    datasets: DatasetsByMode
    input_files: tuple[Path, ...]
    _first_mode_inputs: list[_LoadedInput]

    def build_snapshot(self) -> DatasetSnapshot:
        """Return the first mode's data, with the files from which an update can read it again."""
        sources = [
            source
            for loaded in self._first_mode_inputs
            for source in SnapshotSource.from_input(
                loaded.data, loaded.references, loaded.dataset, self.study.data
            )
        ]
        calibration, test = next(iter(self.datasets.values()))
        return DatasetSnapshot(calibration, test, tuple(sources))


def prepare_study(
    data: DataSource | None = None,
    target: TargetSource | None = None,
    *,
    references: ReferenceSource | None = None,
    group: str | None = None,
    kind: str | None = None,
    genuine: str | None = None,
    split: str | None = None,
    test: DataSource | None = None,
    ranges: AxisRanges | None = None,
    where: Conditions | None = None,
    exclude: Exclusions | None = None,
    reason: str | None = None,
    weight: str | None = None,
    target_unit: TargetUnits | None = None,
    keep_blunders: bool = False,
    inputs: Mapping[str, DataSource] | None = None,
    preset: str | None = None,
    study: StudySource | None = None,
    follow_paper: bool = False,
    seed: int | None = None,
    monitor: Monitor | None = None,
    **read_options: ReadOption,
) -> PreparedStudy:
    """Read the data and apply the arguments to the study. The parameters are those of ``fit``."""
    settings, inputs = _load_requested_study(preset, study), inputs or {}
    read_options = {**settings.reading, **read_options}
    datasets = _read_datasets_by_mode(
        data, test, inputs, settings, references, read_options, monitor
    )
    first_mode, (calibration, test_dataset) = next(iter(datasets.items()))

    if data is None and first_mode not in inputs:
        entry = settings.inputs[first_mode]
        loaded_inputs = [_LoadedInput(entry.files, entry.references, calibration)]
    else:
        loaded_inputs = [_LoadedInput(inputs.get(first_mode, data), references, calibration)]
    if test is not None and test_dataset is not None:
        loaded_inputs.append(_LoadedInput(test, references, test_dataset))

    if isinstance(target, np.ndarray | pd.Series | pd.DataFrame):
        calibration, target = _attach_target_values(calibration, target)
        datasets[first_mode] = calibration, test_dataset
    targets = _resolve_targets(calibration, settings.data.targets if target is None else target)
    has_test = test is not None
    has_explicit_split = split or (has_test and len(datasets) == 1)
    data_options = DataOptions(ranges, where, exclude, reason, weight, target_unit)
    data_settings = {
        "targets": targets,
        "group": group or settings.data.group,
        "split": split or (None if has_test else settings.data.split),
        "splitter": None if has_explicit_split else settings.data.splitter,
        "set_aside_blunders": False if keep_blunders else settings.data.set_aside_blunders,
        **({} if kind is None else {"kind": str(kind)}),
        **({} if genuine is None else {"genuine": str(genuine)}),
        **data_options.to_settings(settings.data, calibration, targets),
    }
    settings = update_study(
        settings,
        seed=settings.seed if seed is None else seed,
        data=data_settings,
        reading=calibration.origin.options if data is not None or inputs else {},
        paper={"follow": follow_paper or settings.paper.follow},
    )

    input_files = [
        path
        for pair in datasets.values()
        for dataset in filter(None, pair)
        for path in dataset.origin.files
    ]
    if isinstance(study, str | PathLike):
        input_files.append(expand_home(study).absolute())
    datasets, settings = redact_datasets_and_study(datasets, settings)
    return PreparedStudy(settings, datasets, tuple(input_files), loaded_inputs)


def _load_requested_study(preset: str | None, study: StudySource | None) -> Study:
    if preset is not None and study is not None:
        raise CalibrantError(
            t"Give {Option('preset')} or {Option('study')}, not both. "
            t'A study file can say extends = "quick".',
            code="preset_and_study",
            option="preset",
        )
    if study is None:
        study = find_builtin_study(preset or DEFAULT_PRESET, "presets", option="preset")
    return load_study(study)


def _read_datasets_by_mode(
    data: DataSource | None,
    test: DataSource | None,
    inputs: Mapping[str, DataSource],
    study: Study,
    references: ReferenceSource | None,
    read_options: Mapping[str, ReadOption],
    monitor: Monitor | None,
) -> DatasetsByMode:
    """Read the spectra and test spectra of each mode. ``test`` belongs to the first mode."""

    def read_dataset(source: Any, references: Any, options: Mapping[str, Any]) -> Dataset:
        dataset = as_dataset(source, references, monitor, **options)
        logger.info("Read %d scans of %s", len(dataset), dataset.axis)
        # The result has the notes too, but a front end should show them before the fit starts.
        if monitor and not isinstance(source, Dataset):
            send_notes(dataset, monitor)
        return dataset

    if test is not None and references is not None and read_options.get("by_row"):
        raise CalibrantError(
            t"{Option('by_row', True)} cannot pair one table with both the spectra and the test "
            t"spectra. First join each to its own references with calibrant convert.",
            code="by_row_with_test_set",
            option="by_row",
        )
    sources = dict(inputs) if data is None else {DEFAULT_MODE: data, **inputs}
    datasets: DatasetsByMode = {
        mode: (read_dataset(source, references, read_options), None)
        for mode, source in sources.items()
    }
    for mode, entry in study.inputs.items():
        if mode not in datasets:
            test_dataset = None
            if entry.test:
                test_dataset = read_dataset(entry.test, entry.references, entry.reading)
            calibration = read_dataset(entry.files, entry.references, entry.reading)
            datasets[mode] = calibration, test_dataset
    if not datasets:
        raise CalibrantError(
            "There are no spectra to fit. Name a table, files or a folder.", code="no_data"
        )
    has_duplicate_names = len(set(map(str.lower, datasets))) < len(datasets)
    if has_duplicate_names or (data is not None and DEFAULT_MODE in inputs):
        mode_names = format_list(datasets)
        raise CalibrantError(
            t"Two inputs have the same name ({mode_names}). Rename one.",
            code="duplicate_input_name",
        )
    if test is not None:
        first_mode = next(iter(datasets))
        datasets[first_mode] = datasets[first_mode][0], read_dataset(test, references, read_options)
    return datasets


def _attach_target_values(
    dataset: Dataset, values: Floats | pd.Series | pd.DataFrame
) -> tuple[Dataset, list[str]]:
    """Return ``dataset`` with ``values`` as columns, matched by row order, and the column names."""
    table = pd.DataFrame(values).reset_index(drop=True)
    value_count, scan_count = len(table), len(dataset)
    if value_count != scan_count:
        raise CalibrantError(
            t"There are {value_count} reference values for {scan_count} spectra.",
            code="target_length_mismatch",
        )
    if isinstance(table.columns, pd.RangeIndex):
        numbered_names = [f"y{index + 1}" for index in table.columns]
        table.columns = ["y"] if table.shape[1] == 1 else numbered_names
    columns = {str(name): table[name] for name in table}
    return replace(dataset, columns=dataset.columns.assign(**columns)), list(columns)


def _resolve_targets(dataset: Dataset, target: str | Sequence[str]) -> list[str]:
    """Return the distinct names of the target columns, as ``dataset`` spells them."""
    names = [target] if isinstance(target, str) else list(target)
    if not names or not all(isinstance(name, str) for name in names):
        columns = (
            format_list(dataset.columns, 30)
            or t"no columns but the spectra; add {Option('references')}"
        )
        raise CalibrantError(
            t"Name the column to predict with {Option('target')}. {dataset.source} has: {columns}.",
            code="target_required",
            option="target",
        )
    return list(dict.fromkeys(map(dataset.resolve_column_name, names)))
