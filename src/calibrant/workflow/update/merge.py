"""Merging of an update's new scans with the data of the parent result."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import (
    Bools,
    CalibrantError,
    Dataset,
    Ints,
    Message,
    Option,
    SampleIds,
    format_list,
    make_warning,
)
from calibrant.data.formatting import format_count
from calibrant.study.design.filters import compute_scan_numbers
from calibrant.study.design.inputs import CAL, TEST, read_roles
from calibrant.study.spec.schema import DataSettings, Exclusion
from calibrant.workflow.storage.dataset_snapshot import (
    DatasetSnapshot,
    compute_has_reference_mask,
    hash_spectra,
)
from calibrant.workflow.update.corrections import (
    Correction,
    RevisedTable,
    apply_revisions,
    compute_newly_referenced_mask,
    normalize_cells,
)


@dataclass(frozen=True, eq=False)
class MergedData:
    """The parent result's rows followed by the new rows.

    ``parent_scan_numbers`` holds each row's scan number in the parent result, or 0 for a new row.
    ``unchecked`` holds the rows, test rows included, whose references are new or corrected.
    ``messages`` are warnings for the verdict.
    """

    data: Dataset
    test: Dataset | None
    parent_scan_numbers: Ints
    unchecked: list[Dataset]
    corrections: list[Correction]
    messages: list[Message]

    @property
    def is_new(self) -> Bools:
        return self.parent_scan_numbers == 0

    @cached_property
    def renumbered_scans(self) -> dict[tuple[str, int], int]:
        """The merged scan number of each parent scan, by sample ID and parent scan number."""
        rows = zip(
            self.data.ids,
            self.parent_scan_numbers,
            compute_scan_numbers(self.data.ids),
            strict=True,
        )
        return {(sample, int(old)): int(new) for sample, old, new in rows if old}

    def update_exclusion_scan_numbers(self, exclusions: list[Exclusion]) -> list[Exclusion]:
        """Return the exclusions that name a parent row, with their merged scan numbers."""
        samples, scans = set(self.data.ids[~self.is_new]), self.renumbered_scans
        return [
            entry.model_copy(update={"scan": entry.scan and scans[entry.sample, entry.scan]})
            for entry in exclusions
            if ((entry.sample, entry.scan) in scans if entry.scan else entry.sample in samples)
        ]


def merge_new_scans(
    stored: DatasetSnapshot,
    reread: list[RevisedTable],
    submitted: RevisedTable,
    settings: DataSettings,
) -> MergedData:
    """Correct ``stored`` from the ``reread`` and ``submitted`` tables, and append the new scans.

    All tables share one axis. A scan that ``stored`` already has is not added again.
    """
    assert stored.scan_numbers is not None
    revisions, test = [*reread, submitted], stored.test
    old, corrections, is_corrected = apply_revisions(stored.calibration, revisions, settings)
    unchecked = [old.take(is_corrected)]
    if test is not None:
        test, test_corrections, is_corrected = apply_revisions(test, revisions, settings)
        corrections += test_corrections
        unchecked.append(test.take(is_corrected))

    new, messages = _align_columns_to_old(old, submitted.table, settings), []
    matches = submitted.match_scans(old, settings.targets)
    duplicate_indices = np.where(matches >= 0, matches, _find_duplicate_row_indices(new, old))
    # A spectrum under another ID is a duplicate only if its references do not conflict.
    has_conflict = (matches < 0) & _compute_reference_conflict_mask(
        new, old, duplicate_indices, settings.targets
    )
    if has_conflict.any():
        new_ids = SampleIds.from_scans(new.ids[has_conflict])
        repeated_ids = SampleIds.from_scans(old.ids[duplicate_indices[has_conflict]])
        messages.append(
            make_warning(
                "update_conflicting_duplicates",
                t"{new_ids} repeat the spectra of {repeated_ids} with other references, and count "
                t"as further samples. To correct a reference, give it under the earlier ID.",
            )
        )
    duplicate_indices[has_conflict] = -1
    # A duplicate replaces the stored row only if it calibrates more targets. Index -1, for a row
    # that is no duplicate, selects the appended count of -1.
    is_added = (
        _count_calibration_targets_per_row(new, settings)
        > np.append(_count_calibration_targets_per_row(old, settings), -1)[duplicate_indices]
    )
    if not is_added.all():
        scan_count = format_count(int((~is_added).sum()), "scan")
        text = t"{scan_count} of {new.source} were there already."
        messages.append(make_warning("update_duplicate_scans", text))
    new, is_replaced = new.take(is_added), np.isin(np.arange(len(old)), duplicate_indices[is_added])
    for revision in reread:
        is_pending = compute_newly_referenced_mask(revision.table, stored, settings) & (
            _find_duplicate_row_indices(revision.table, new) < 0
        )
        filled = _align_columns_to_old(old, revision.table, settings).take(is_pending)
        new = _concatenate(new, filled) if len(filled) else new
    if not (corrections or (_count_calibration_targets_per_row(new, settings) > 0).any()):
        raise _make_no_new_samples_error(new.source, settings)
    moved_test_ids = list(old.ids[is_replaced & (read_roles(old, settings.split) == TEST)])
    if test is not None:
        is_moved = np.isin(np.arange(len(test)), _find_duplicate_row_indices(new, test))
        moved_test_ids.extend(test.ids[is_moved])
        test = None if is_moved.all() else test.take(~is_moved)
    if moved_test_ids:
        samples = SampleIds.from_scans(moved_test_ids)
        text = t"These test samples now calibrate, and so test no longer: {samples}."
        messages.append(make_warning("update_test_samples_moved", text))
    old = old.take(~is_replaced)
    ids = _make_unique_ids(old, new, settings.targets)
    if (is_renamed := ids != new.ids).any():
        samples = SampleIds.from_scans(ids[is_renamed])
        text = t"Earlier samples had the same IDs, so these are renamed: {samples}."
        messages.append(make_warning("update_samples_renamed", text))
    unchecked.append(new)
    new = replace(new, ids=ids)
    corrections += _list_filled_cell_corrections(
        new.take(compute_newly_referenced_mask(new, stored, settings)), settings
    )
    parent_scans = np.pad(stored.scan_numbers[~is_replaced], (0, len(new)))
    merged = replace(_concatenate(old, new), notes=new.notes)
    return MergedData(merged, test, parent_scans, unchecked, corrections, messages)


def _make_no_new_samples_error(source: str, settings: DataSettings) -> CalibrantError:
    targets = format_list(settings.targets)
    where_hint = (
        t", and that it meets the earlier run's {Option('where')}" if settings.where else t""
    )
    return CalibrantError(
        t"{source} has no calibration sample with a value for {targets} that the earlier result "
        t"lacks. Check the file{where_hint}, or give {Option('references')}.",
        code="no_new_samples",
        option="references",
    )


def _concatenate(first: Dataset, second: Dataset) -> Dataset:
    return replace(
        first,
        X=np.vstack([first.X, second.X]),
        ids=np.concatenate([first.ids, second.ids]),
        columns=pd.concat([first.columns, second.columns]).fillna(""),
        source=", ".join(dict.fromkeys([*first.source.split(", "), *second.source.split(", ")])),
    )


def _list_filled_cell_corrections(filled: Dataset, settings: DataSettings) -> list[Correction]:
    """Return a correction from empty for each reference in ``filled``."""
    cells = (
        Correction(sample, target, "", cell)
        for target in settings.targets
        for sample, cell in zip(filled.ids, filled.labels(target), strict=True)
        if cell
    )
    return list(dict.fromkeys(cells))


def _compute_reference_conflict_mask(
    new: Dataset, old: Dataset, duplicate_indices: Ints, targets: list[str]
) -> Bools:
    """Return the mask of new rows whose reference contradicts the old row that they duplicate."""
    conflicts = np.zeros(len(new), bool)
    for target in targets:
        old_cells, new_cells = (
            normalize_cells(old, target)[duplicate_indices],
            normalize_cells(new, target),
        )
        conflicts |= (old_cells != new_cells) & (old_cells != "") & (new_cells != "")
    return conflicts & (duplicate_indices >= 0)


def _align_columns_to_old(old: Dataset, new: Dataset, settings: DataSettings) -> Dataset:
    """Return ``new`` with the columns of ``old``.

    Rows without a ``where`` column pass its condition, and rows without a role are for calibration.
    """
    columns = {
        name: new.labels(name) if name in new.table else np.full(len(new), "", object)
        for name in map(str, old.columns)
    }
    for name, values in settings.where.items():
        if name not in new.table:
            columns[old.resolve_column_name(name)] = np.full(len(new), values[0], object)
    new = replace(new, columns=pd.DataFrame(columns), id_column=old.id_column)
    if not settings.split:
        return new
    roles = read_roles(new, settings.split)
    # If every row is marked as a test, the rows were supplied to be added to the calibration.
    roles = np.where((roles == TEST) & (roles != TEST).any(), TEST, CAL)
    return replace(
        new, columns=new.columns.assign(**{old.resolve_column_name(settings.split): roles})
    )


def _find_duplicate_row_indices(new: Dataset, old: Dataset) -> Ints:
    """Return for each row of ``new`` the index of the ``old`` row with the same spectrum, or -1."""
    rows = {digest: row for row, digest in enumerate(hash_spectra(old.X))}
    return np.array([rows.get(digest, -1) for digest in hash_spectra(new.X)], np.intp)


def _count_calibration_targets_per_row(data: Dataset, settings: DataSettings) -> Ints:
    """Return the number of targets that each row has a reference for, or 0 for a test row."""
    reference_counts = np.sum(
        [compute_has_reference_mask(data, [target]) for target in settings.targets], axis=0
    )
    return reference_counts * (read_roles(data, settings.split) == CAL)


def _make_unique_ids(old: Dataset, new: Dataset, targets: list[str]) -> NDArray[Any]:
    """Return the IDs of ``new``, with a suffix such as `` (2)`` where ``old`` uses one for another
    sample.

    Two tables may both number their rows from 1, so an ID names the same sample only if its numeric
    references are equal too.
    """
    keys = [
        [
            (sample, *row[np.isfinite(row)])
            for sample, row in zip(
                data.ids, np.column_stack(list(map(data.reference, targets))), strict=True
            )
        ]
        for data in (old, new)
    ]
    shared_sample_ids = {entry[0] for entry in set(keys[0]) & set(keys[1]) if entry[1:]}
    used_ids = {*old.ids, *new.ids}
    renamed_ids = {
        sample: next(
            name
            for number in itertools.count(2)
            if (name := f"{sample} ({number})") not in used_ids
        )
        for sample in set(old.ids) & set(new.ids) - shared_sample_ids
    }
    return np.array([renamed_ids.get(sample, sample) for sample in new.ids], object)
