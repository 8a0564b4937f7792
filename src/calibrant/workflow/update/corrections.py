"""Corrections to the stored data of a previous result, from its own files or from new ones."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibrant.data import Bools, CalibrantError, Columns, Dataset, Ints, Monitor
from calibrant.data.labels import normalize_label
from calibrant.data.messages import SampleIds
from calibrant.study.design.inputs import read_roles
from calibrant.study.spec.schema import DataSettings
from calibrant.workflow.storage.dataset_snapshot import (
    DatasetSnapshot,
    SnapshotSource,
    compute_has_reference_mask,
    compute_where_mask,
    hash_scans,
    hash_spectra,
)

# The suffix that an update appends to an ID that a previous sample has.
_ID_SUFFIX = re.compile(r" \(\d+\)$")


class Correction(NamedTuple):
    """One changed cell. ``old`` and ``new`` are its text, which may be empty."""

    sample: str
    column: str
    old: str
    new: str


@dataclass(frozen=True, eq=False)
class RevisedTable:
    """A table that may repeat stored scans, on their axis.

    ``is_trusted`` marks its rows whose values replace stored ones, and ``may_clear`` those whose
    empty cells do so too. ``is_numbered`` says that its IDs are only row numbers.
    """

    table: Dataset
    is_trusted: Bools
    may_clear: Bools
    is_numbered: bool

    @classmethod
    def from_table(cls, table: Dataset, settings: DataSettings) -> RevisedTable:
        """Return the rows that pass ``settings.where``. Their empty cells change nothing."""
        is_numbered = table.ids.tolist() == [str(row + 1) for row in range(len(table))]
        table = table.take(compute_where_mask(table, settings.where))
        return cls(table, np.ones(len(table), bool), np.zeros(len(table), bool), is_numbered)

    def match_scans(self, stored: Dataset | None, targets: Sequence[str]) -> Ints:
        """Return for each row the index of the stored scan with its spectrum and ID, or -1."""
        matches = np.full(len(self.table), -1)
        if stored is None:
            return matches
        # Among repeated spectra, rows with equal references are paired first.
        for columns in ([name for name in targets if name in self.table.table], []):
            available: dict[Any, deque[int]] = defaultdict(deque)
            matched = set(matches.tolist())
            for index, key in enumerate(self._iter_row_match_keys(stored, columns)):
                if index not in matched:
                    available[key].append(index)
            for row, key in enumerate(self._iter_row_match_keys(self.table, columns)):
                if matches[row] < 0 and available[key]:
                    matches[row] = available[key].popleft()
        return matches

    def _iter_row_match_keys(
        self, data: Dataset, columns: Sequence[str]
    ) -> Iterator[tuple[str, ...]]:
        ids = ["" if self.is_numbered else _ID_SUFFIX.sub("", sample) for sample in data.ids]
        cells = [normalize_cells(data, name) for name in columns]
        return zip(ids, hash_spectra(data.X), *cells, strict=True)


def normalize_cells(data: Dataset, column: str) -> NDArray[Any]:
    """Return text that is equal for equal references, however they are spelled or rounded."""
    parsed = data.table.parse_references(column)
    cells = zip(data.labels(column), parsed.values, parsed.censoring, strict=True)
    keys = [normalize_label(text) if np.isnan(y) else f"{y:.7g} {side}" for text, y, side in cells]
    return np.array(keys, object)


def apply_revisions(
    stored: Dataset, revisions: Sequence[RevisedTable], settings: DataSettings
) -> tuple[Dataset, list[Correction], Bools]:
    """Return the corrected data, its corrections, and the mask of rows with a changed reference.

    References, groups and weights are corrected, and a later revision wins. Columns that
    ``stored`` lacks are filled in, so that the study can find groups in them.
    """
    columns = {str(name): stored.labels(str(name)) for name in stored.columns}
    is_corrected, corrections = np.zeros(len(stored), bool), {}
    for revision in revisions:
        table, matches = revision.table, revision.match_scans(stored, settings.targets)
        for name in filter(None, (*settings.targets, settings.group_column, settings.weight)):
            if not (name in table.table and name in Columns(stored.columns, stored.source)):
                continue
            column = stored.resolve_column_name(name)
            old_cells, new_cells = stored.labels(name), table.labels(name)
            for index, row in _map_changed_rows_to_revision(
                stored, revision, matches, name, settings
            ).items():
                columns[column][index] = new_cells[row]
                is_corrected[index] |= name in settings.targets
                corrections[column, index] = Correction(
                    stored.ids[index], column, old_cells[index], new_cells[row]
                )
        for name in map(str, table.columns):
            if name not in stored.table:
                cells = columns.setdefault(name, np.full(len(stored), "", object))
                cells[matches[matches >= 0]] = table.labels(name)[matches >= 0]
    corrected = replace(stored, columns=stored.columns.assign(**columns))
    return corrected, list(dict.fromkeys(corrections.values())), is_corrected


def _map_changed_rows_to_revision(
    stored: Dataset, revision: RevisedTable, matches: Ints, column: str, settings: DataSettings
) -> dict[int, int]:
    """Map each stored row whose cell in ``column`` changes to the revision's row that says so."""
    old, new = (
        np.array([normalize_label(cell) for cell in data.labels(column)], object)
        if column == settings.group_column and column not in settings.targets
        else normalize_cells(data, column)
        for data in (stored, revision.table)
    )
    is_unreferenced = ~compute_has_reference_mask(stored, settings.targets)
    differs = (matches >= 0) & (old[matches] != new) & ((new != "") | revision.may_clear)
    rows = np.flatnonzero(differs & (revision.is_trusted | is_unreferenced[matches]))
    # A sample's replicate scans share its values, also where the revision does not repeat them.
    by_sample = {(stored.ids[matches[row]], old[matches[row]]): int(row) for row in rows}
    changes = {
        index: by_sample[key]
        for index in np.setdiff1d(np.arange(len(stored)), matches).tolist()
        if (key := (stored.ids[index], old[index])) in by_sample
    }
    return changes | dict(zip(matches[rows].tolist(), rows.tolist(), strict=True))


def reread_source(
    source: SnapshotSource,
    data: DatasetSnapshot,
    settings: DataSettings,
    align: Callable[[Dataset], Dataset],
    monitor: Monitor,
) -> tuple[SnapshotSource, RevisedTable | None]:
    """Return the source as it is now and its table, which is None if its files are gone.

    Raise if a fitted scan changed in more than the cells that ``apply_revisions`` corrects.
    """
    if (table := source.read_table(monitor)) is None:
        return source, None
    is_selected = compute_where_mask(table, settings.where)
    fitted, current = Counter(map(tuple, source.scans)), hash_scans(table, source.columns)
    missing_counts = Counter(sample for sample, _ in (fitted - Counter(current)).elements())
    current = [scan for scan, selected in zip(current, is_selected, strict=True) if selected]
    revision = RevisedTable.from_table(align(table), settings)
    # Rows that the file still has as they were must not undo a correction from another table.
    is_edited = np.array(
        [scan[0] in missing_counts and scan not in fitted for scan in current], bool
    )
    revision = replace(revision, is_trusted=is_edited, may_clear=is_edited)

    is_stored, is_correctable = np.zeros((2, len(current)), bool)
    for part in filter(None, (data.calibration, data.test)):
        matches = revision.match_scans(part, settings.targets)
        is_stored |= matches >= 0
        is_correctable |= (matches >= 0) & ~_find_changed_roles(part, revision, matches, settings)
    if unexplained := missing_counts - Counter(revision.table.ids[is_edited & is_correctable]):
        raise source.make_files_changed_error(
            t"The spectra, IDs or roles of {SampleIds.from_scans(unexplained)} differ, "
            t"or their rows are gone."
        )
    is_pending = compute_newly_referenced_mask(revision.table, data, settings)
    is_fitted = (is_stored | is_pending) & compute_has_reference_mask(
        revision.table, settings.targets
    )
    scans = [scan for scan, selected in zip(current, is_fitted, strict=True) if selected]
    return replace(source, scans=scans), revision


def _find_changed_roles(
    stored: Dataset, revision: RevisedTable, matches: Ints, settings: DataSettings
) -> Bools:
    """Return the mask of rows with a changed role and unchanged references.

    An update may itself have changed the role of a row with a new reference.
    """
    table = revision.table
    if not settings.split or settings.split not in table.table:
        return np.zeros(len(table), bool)
    changed = read_roles(stored, settings.split)[matches] != read_roles(table, settings.split)
    for name in (name for name in settings.targets if name in table.table):
        changed &= normalize_cells(stored, name)[matches] == normalize_cells(table, name)
    return changed


def compute_newly_referenced_mask(
    table: Dataset, data: DatasetSnapshot, settings: DataSettings
) -> Bools:
    """Return the mask of rows that have a reference now, and had none when ``data`` was fitted."""
    was_unreferenced = np.array(
        [key in data.unreferenced_digests for key in hash_spectra(table.X)], bool
    )
    return was_unreferenced & compute_has_reference_mask(table, settings.targets)


def raise_if_references_shifted(
    data: DatasetSnapshot,
    lineage: dict[str, Any],
    revisions: Sequence[RevisedTable],
    targets: Sequence[str],
) -> None:
    """Raise if an update that wrote data format 1 added a constant to the stored references.

    ``lineage`` records only the last update's shifts. Earlier ones show against the files.
    """
    shifts, stored = dict(lineage.get("shifts") or {}), data.calibration
    for revision in revisions if lineage and data.format == 1 else ():
        matches = revision.match_scans(stored, targets)
        for name in (name for name in targets if name in revision.table.table):
            differences = stored.reference(name)[matches] - revision.table.reference(name)
            differences = differences[(matches >= 0) & np.isfinite(differences)]
            median = np.median(differences) if differences.size > 1 else 0.0
            if median and np.isclose(differences, median).mean() > 0.5:
                shifts.setdefault(name, median)
    if shifts:
        offsets = ", ".join(f"{shift:+.3g} to {name}" for name, shift in shifts.items())
        raise CalibrantError(
            t"The references in this result are not as measured: an earlier update added {offsets} "
            t"in the samples before it. Do not rely on its model. Update the result from before "
            t"that update with all samples since, or fit them all again. Check their units first.",
            code="shifted_references",
        )
