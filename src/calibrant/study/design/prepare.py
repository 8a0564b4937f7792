"""Preparation of one target's dataset: its calibration rows, test rows and groups."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

import numpy as np
import pandas as pd

from calibrant.data import Bools, CalibrantError, Ints, Rows, SampleIndex
from calibrant.data.formatting import format_noun
from calibrant.data.messages import SampleIds
from calibrant.quality.group_detection import GroupDetector
from calibrant.study.design.data_cleaning import clean_rows
from calibrant.study.design.group_assignment import get_group_labels, select_group_sources
from calibrant.study.design.inputs import CAL, TEST, Input
from calibrant.study.design.seeds import derive_seed
from calibrant.study.design.target_dataset import (
    SET_ASIDE,
    GroupingAndCleaningResult,
    TargetDataset,
)
from calibrant.study.spec.schema import DataCleaningRecord, DataSettings, GroupSourceRecord, Study
from calibrant.study.spec.steps import Step
from calibrant.targets.base import TargetType
from calibrant.targets.registry import infer_target_types, read_target
from calibrant.targets.types import TargetOptions

# An outer fold must leave two samples for the inner one.
_MIN_SAMPLE_COUNT = 3


@dataclass(frozen=True, eq=False)
class _RowSelection:
    """The rows that are selected so far. ``ungrouped_index`` omits the detected groups."""

    input: Input
    target_type: TargetType
    cal: Ints
    test: Ints
    index: SampleIndex
    ungrouped_index: SampleIndex

    @cached_property
    def detector(self) -> GroupDetector:
        return _build_detector(self.input, self.target_type, self.cal, self.index)

    def take(self, mask: Bools) -> _RowSelection:
        """Return the selection with only the calibration rows in ``mask``."""
        if mask.all():
            return self
        index, ungrouped = self.index.take(mask), self.ungrouped_index.take(mask)
        return replace(self, cal=self.cal[mask], index=index, ungrouped_index=ungrouped)


def prepare_target_dataset(study_input: Input, target: str, study: Study) -> TargetDataset:
    """Select the usable rows, detect groups, split off a test set, and set aside gross errors."""
    selection = _select_usable_rows(study_input, target, study.data)
    source = study_input.data.source
    recorded = _find_recorded_cleaning(study, study_input.name, target, selection.detector)
    # Groups come before the split, which must not divide them either.
    if group_sources := select_group_sources(study, recorded, selection.detector):
        selection = _apply_groups(selection, group_sources)
    if study.data.splitter and not study_input.has_declared_split:
        selection = _split_test_rows(selection, study.data.splitter, study.seed)
    _require_min_sample_count(study_input, target, selection.index.n_groups)

    cleaning, set_aside = clean_rows(
        study,
        selection.input,
        selection.target_type,
        selection.cal,
        selection.detector.rows,
        recorded.blunders,
    )
    if set_aside:
        selection = selection.take(~np.isin(selection.cal, list(cleaning.set_aside)))
        _require_min_sample_count(study_input, target, selection.index.n_groups)
    selection.target_type.require_learnable(selection.detector.rows.y, selection.index.ids, source)
    target_type = selection.target_type.bind_calibration_rows(
        selection.cal, selection.index, source
    )
    selection = selection.take(target_type.target.exclusion_reasons[selection.cal] == "")

    record = recorded.model_copy(update={"groups": group_sources, "blunders": set_aside})
    ungrouped = selection.ungrouped_index if group_sources else None
    decisions = GroupingAndCleaningResult(
        record, cleaning, ungrouped, selection.detector.find_held_out_columns()
    )
    index, rows = selection.index, np.concatenate([selection.cal, selection.test])
    if selection.test.size:
        index = index.concatenate(_build_sample_index(selection.input, target_type, selection.test))
    left_out = _build_left_out_table(study_input, target_type, study.data).drop_duplicates(
        ignore_index=True
    )
    for entry in set_aside or ():
        left_out.loc[len(left_out)] = entry.sample, f"{SET_ASIDE}: {entry.cause}", SET_ASIDE
    return TargetDataset(
        target_type, selection.input, rows, len(selection.cal), index, left_out, decisions
    )


def _select_usable_rows(study_input: Input, target: str, settings: DataSettings) -> _RowSelection:
    """Read the target, and select the rows that have a reference and are not excluded."""
    data = study_input.data
    options = TargetOptions(
        settings.transform,
        settings.log_offset,
        settings.get_unit(target),
        settings.genuine,
        settings.alpha,
    )
    type_names = infer_target_types(data.table, settings.targets, settings.kind, settings.genuine)
    target_type = read_target(data.table, target, type_names[target], options)
    left_out = _build_left_out_table(study_input, target_type, settings)
    used = ~np.isin(np.arange(len(data)), left_out.index)
    cal, test = (np.flatnonzero(used & (study_input.roles == role)) for role in (CAL, TEST))
    _require_finite(study_input, cal, data.source)
    _require_finite(study_input, test, study_input.test_source)
    _require_min_sample_count(study_input, target, len(cal))
    if not np.ptp(study_input.get_spectra(cal), axis=0).any():
        raise CalibrantError(
            t"{data.source}: all calibration spectra are identical. "
            t"Check that the right columns and files were read.",
            code="identical_spectra",
        )
    index = _build_sample_index(study_input, target_type, cal)
    return _RowSelection(study_input, target_type, cal, test, index, index)


def _find_recorded_cleaning(
    study: Study, input_name: str, target: str, detector: GroupDetector
) -> DataCleaningRecord:
    """Return the study file's record for exactly these rows, or else an empty record."""
    rows, order, digest = detector.rows, detector.file_order, sha256()
    index = rows.index.take(order)
    labels = {name: cells[order].tolist() for name, cells in detector.columns.items()}
    digest.update(repr((index.ids.tolist(), index.group.tolist(), labels)).encode())
    for values in (rows.y, rows.X[:, :: max(1, rows.X.shape[1] // 16)]):
        digest.update(values[order].astype("<f8").tobytes())
    key = input_name, target, digest.hexdigest()[:16]
    recorded = (
        record for record in study.decided if (record.input, record.target, record.rows_hash) == key
    )
    return next(recorded, DataCleaningRecord(input=input_name, target=target, rows_hash=key[2]))


def _apply_groups(
    selection: _RowSelection, group_sources: list[GroupSourceRecord]
) -> _RowSelection:
    """Return the selection with the groups of ``group_sources`` as its group labels."""
    study_input = selection.input
    target_type = selection.target_type
    group_labels = selection.input.group_labels.copy()
    group_labels[selection.cal] = get_group_labels(group_sources, selection.detector, CAL)
    if selection.test.size:
        detector = _build_detector(
            study_input,
            target_type,
            selection.test,
            _build_sample_index(study_input, target_type, selection.test),
        )
        group_labels[selection.test] = get_group_labels(group_sources, detector, TEST)
    study_input = replace(study_input, group_labels=group_labels)
    return replace(
        selection,
        input=study_input,
        index=_build_sample_index(study_input, target_type, selection.cal),
    )


def _split_test_rows(selection: _RowSelection, step: Step, seed: int) -> _RowSelection:
    """Move the rows that the splitter ``step`` chooses from the calibration to the test set."""
    splitter, rows = step.build(random_state=derive_seed(seed, "splitter")), selection.detector.rows
    splits = splitter.split(rows.X, selection.target_type.get_strata(rows.y), rows.index.group)
    cal_indices, test_indices = (np.sort(part) for part in next(iter(splits)))
    cal, test = selection.cal[cal_indices], selection.cal[test_indices]
    index = _build_sample_index(selection.input, selection.target_type, cal)
    return _RowSelection(
        selection.input,
        selection.target_type,
        cal,
        test,
        index,
        selection.ungrouped_index.take(cal_indices),
    )


def _build_detector(
    study_input: Input, target_type: TargetType, rows: Ints, index: SampleIndex
) -> GroupDetector:
    columns = {name: labels[rows] for name, labels in study_input.label_columns.items()}
    scans = Rows(
        study_input.get_spectra(rows),
        target_type.target.values[rows],
        index,
        target_type.target.censoring[rows],
    )
    return target_type.create_group_detector(
        scans, columns, np.argsort(study_input.file_rows[rows])
    )


def _build_sample_index(study_input: Input, target_type: TargetType, rows: Ints) -> SampleIndex:
    return target_type.index_samples(
        study_input.get_spectra(rows),
        study_input.data.ids[rows],
        study_input.group_labels[rows],
        target_type.target.values[rows],
    )


def _build_left_out_table(
    study_input: Input, target_type: TargetType, settings: DataSettings
) -> pd.DataFrame:
    """Return a table of the unused rows, in file order and indexed by input row."""
    ids, target = study_input.data.ids, target_type.target
    table = pd.DataFrame(
        {"sample": ids, "reason": target.exclusion_reasons, "cause": target.redacted_reasons}
    )
    study_input.filters.mark_excluded(table, target.name)
    table.loc[study_input.roles == "", ["reason", "cause"]] = (
        f"the column '{settings.split}' is empty"
    )
    table = table.take(np.argsort(study_input.file_rows))
    return table[table["reason"] != ""]


def _require_finite(study_input: Input, rows: Ints, source: str) -> None:
    """Raise if a spectrum among ``rows`` is incomplete. Unused rows may be incomplete."""
    finite = np.isfinite(study_input.get_spectra(rows))
    if (incomplete_rows := np.flatnonzero(~finite.all(axis=1))).size:
        position = study_input.data.axis.labels[np.argmin(finite[incomplete_rows[0]])]
        samples = SampleIds.from_scans(study_input.data.ids[rows[incomplete_rows]])
        raise CalibrantError(
            t"{source}: the spectra of {samples} have missing or infinite values, the first at "
            t"{position}. Correct them or remove those rows.",
            code="non_finite_spectra",
        )


def _require_min_sample_count(study_input: Input, target: str, count: int) -> None:
    if count < _MIN_SAMPLE_COUNT:
        noun = format_noun(count, "sample")
        raise CalibrantError(
            t"{study_input.data.source} has {count} independent calibration {noun} with a value "
            t"for '{target}' (replicates, repeated spectra and groups count once), and validation "
            t"needs at least {_MIN_SAMPLE_COUNT}. Check the target, group and split columns. "
            t"Rows with one ID count once too, so give each level of a spiking series its own ID.",
            code="too_few_samples",
        )
