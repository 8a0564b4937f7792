"""Auxiliary folds, whose errors for the final model are reported beside the cross-validated one."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from calibrant.data import Bools, Ints
from calibrant.split import RandomFolds, find_first_rows
from calibrant.study.design.outer_folds import Fold, make_fold
from calibrant.study.design.target_dataset import TargetDataset
from calibrant.study.design.temporal_holdout import find_temporal_holdout
from calibrant.study.spec.schema import Study

AuxiliaryPurpose = Literal["ungrouped", "levels", "later"]

_UNGROUPED_FOLD_COUNT = 5
_MIN_GROUP_COUNT = 5


@dataclass(frozen=True, eq=False)
class AuxiliaryFolds:
    """Folds that ignore detected groups, or hold out the levels or last days of ``column``."""

    purpose: AuxiliaryPurpose
    column: str
    folds: list[Fold]
    validation_rows: list[Ints]  # by fold, as indices into the calibration rows


def build_auxiliary_folds(target_data: TargetDataset, study: Study) -> list[AuxiliaryFolds]:
    """Return the auxiliary fold sets that apply to ``target_data``."""
    decisions, index, fold_sets = target_data.decisions, target_data.calibration.index, []
    if decisions.ungrouped_index is not None:
        ungrouped_data = replace(target_data, index=decisions.ungrouped_index)
        splits = RandomFolds(_UNGROUPED_FOLD_COUNT).split(
            None, None, decisions.ungrouped_index.group
        )
        masks = [np.isin(np.arange(target_data.n_cal), validation) for _, validation in splits]
        fold_sets.append(
            _build_folds(
                ungrouped_data,
                study,
                "ungrouped",
                "",
                [(~validation, validation) for validation in masks],
            )
        )
    for column, levels in decisions.held_out_columns.items():
        # A group that spans levels is validated in one of them, and never trains its own model.
        order = np.random.default_rng(0).permutation(len(levels))
        validation_level = levels[order][find_first_rows(index.group[order])][index.group]
        mask_pairs = [
            (
                (levels != level) & (validation_level != level),
                (levels == level) & (validation_level == level),
            )
            for level in np.unique(validation_level)
        ]
        if all(_can_train(target_data, training_mask) for training_mask, _ in mask_pairs):
            fold_sets.append(_build_folds(target_data, study, "levels", column, mask_pairs))
    if (holdout := find_temporal_holdout(target_data)) and _can_train(
        target_data, holdout.training_mask
    ):
        fold_sets.append(
            _build_folds(
                target_data,
                study,
                "later",
                holdout.column,
                [(holdout.training_mask, holdout.holdout_mask)],
            )
        )
    return fold_sets


def _can_train(target_data: TargetDataset, training_mask: Bools) -> bool:
    """Return whether the rows in ``training_mask`` have enough distinct references and groups."""
    cal, target_type = target_data.calibration, target_data.target_type
    level_count = len(np.unique(cal.y[training_mask]))
    groups = cal.index.group[training_mask & target_type.get_training_mask(cal.y)]
    return (
        level_count >= target_type.count_required_levels(cal.y)
        and len(np.unique(groups)) >= _MIN_GROUP_COUNT
    )


def _build_folds(
    target_data: TargetDataset,
    study: Study,
    purpose: AuxiliaryPurpose,
    column: str,
    mask_pairs: list[tuple[Bools, Bools]],
) -> AuxiliaryFolds:
    """Build a fold from each pair of training mask and validation mask."""
    y = target_data.y[target_data.cal]
    validation_rows: list[Ints] = [np.flatnonzero(rows) for _, rows in mask_pairs]
    folds = [
        make_fold(
            target_data,
            study,
            f"{purpose}/{column}/{number}",
            y,
            training_mask,
            validation_rows[number],
        )
        for number, (training_mask, _) in enumerate(mask_pairs)
    ]
    return AuxiliaryFolds(purpose, column, folds, validation_rows)
