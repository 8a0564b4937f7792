"""The dataset of one target in one input: its rows, references, samples and exclusions."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from calibrant.data import Bools, Floats, Ints, Rows, SampleIndex
from calibrant.split import find_repeats, merge_groups
from calibrant.split.samples import encode_group_labels
from calibrant.study.design.data_cleaning import CleaningResult
from calibrant.study.design.inputs import CAL, TEST, Input
from calibrant.study.spec.schema import DataCleaningRecord
from calibrant.targets.base import TargetType

# The cause, in ``TargetDataset.left_out``, of the rows that data cleaning set aside.
SET_ASIDE = "set aside as a likely blunder"


@dataclass(frozen=True, eq=False)
class GroupingAndCleaningResult:
    """What a run decided from its calibration rows before fitting: groups, and rows set aside.

    ``ungrouped_index`` and the fold codes in ``held_out_columns`` follow the calibration rows.
    """

    record: DataCleaningRecord
    cleaning: CleaningResult
    ungrouped_index: SampleIndex | None = None  # without the detected groups
    held_out_columns: dict[str, Ints] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class TargetDataset:
    """The rows of ``input`` that one target uses.

    The first ``n_cal`` of ``rows`` are calibration rows, and the rest are test rows. ``index``
    follows ``rows``.
    """

    target_type: TargetType
    input: Input
    rows: Ints
    n_cal: int
    index: SampleIndex
    left_out: pd.DataFrame  # sample, reason, and cause: the reason without any detail of the row
    decisions: GroupingAndCleaningResult

    @property
    def target(self) -> str:
        return self.target_type.target.name

    @property
    def cal(self) -> slice:
        return slice(self.n_cal)

    @property
    def test(self) -> slice:
        return slice(self.n_cal, None)

    @property
    def has_test(self) -> bool:
        return self.n_cal < len(self.rows)

    @cached_property
    def y(self) -> Floats:
        return self.target_type.target.values[self.rows]

    @cached_property
    def X(self) -> Floats:
        return self.input.get_spectra(self.rows)

    @cached_property
    def calibration(self) -> Rows:
        return self._take_rows(self.cal)

    @cached_property
    def test_set(self) -> Rows:
        return self._take_rows(self.test)

    def _take_rows(self, part: slice) -> Rows:
        censoring = self.target_type.target.censoring[self.rows[part]]
        return Rows(self.X[part], self.y[part], self.index.take(part), censoring)

    def impute_training_references(self, y: Floats, train: Ints) -> Floats:
        """Return ``y[train]``, with censored references imputed from the ``train`` rows alone.

        Permuted references have lost their censoring, and are returned as they are.
        """
        calibration = self.calibration
        if not calibration.censored[train].any() or not np.array_equal(y, calibration.y):
            return y[train]
        return self.target_type.impute_references(calibration.take(train))

    @property
    def n_groups(self) -> int:
        return self.calibration.index.n_groups

    @cached_property
    def scans(self) -> tuple[Floats, Ints]:
        """The calibration scans as measured, and the row that each was averaged into."""
        if self.input.unaveraged_scans is None:
            return self.calibration.X, np.arange(self.n_cal)
        rows = pd.Index(self.calibration.index.ids).get_indexer(self.input.unaveraged_scans.ids)
        return self.input.unaveraged_scans.X[rows >= 0], rows[rows >= 0]

    @cached_property
    def undeclared_replicate_mask(self) -> Bools:
        """The calibration rows that joined a group only because their spectra are duplicates."""
        index = self.calibration.index
        declared = merge_groups(
            index.ids, encode_group_labels(self.input.group_labels[self.rows[self.cal]])
        )
        return np.bincount(index.group)[index.group] > np.bincount(declared)[declared]

    @cached_property
    def calibration_overlap_masks(self) -> dict[str, Bools]:
        """Masks of the test rows that share a spectrum, an ID or a group with the calibration."""
        if not self.has_test:
            return {}
        cal, test = self.calibration, self.test_set
        references = (self.target_type.get_replicate_references(part.y) for part in (cal, test))
        groups = encode_group_labels(self.input.group_labels[self.rows])
        shared = {
            "spectrum": find_repeats(cal.X, test.X, *references) >= 0,
            "ID": pd.Index(test.index.ids).isin(cal.index.ids) & self._has_named_ids,
            "group": np.isin(groups[self.test], groups[self.cal]),
        }
        return {attribute: mask for attribute, mask in shared.items() if mask.any()}

    @property
    def _has_named_ids(self) -> bool:
        """False if the calibration and the test IDs are both just row numbers."""
        roles = self.input.roles
        return not all(
            set(ids) == {str(number + 1) for number in range(len(ids))}
            for ids in (self.input.data.ids[roles == role] for role in (CAL, TEST))
        )
