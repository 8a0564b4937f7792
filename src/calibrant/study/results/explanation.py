"""Collecting from a study's fits what a target type needs to explain the saved model."""

import numpy as np
import pandas as pd

from calibrant.data import Floats
from calibrant.ops import Chain
from calibrant.study.design.target_dataset import TargetDataset
from calibrant.study.execute.task_results import ModelFit
from calibrant.study.results.assemble import StudyFits
from calibrant.targets.types import Explanation, ExplanationInput


def explain_model(fits: StudyFits, samples: pd.DataFrame) -> Explanation | None:
    """Return the explanation of the final model, if its target type has one."""
    target_data = fits.target_data
    inputs = ExplanationInput(
        fits.final.fit,
        samples,
        target_data.index.sample,
        _get_group_names(target_data),
        _collect_fold_slopes(fits),
        *_get_linear_operation_and_positions(fits),
    )
    return target_data.target_type.finalizer.explain_model(inputs)


def _get_group_names(target_data: TargetDataset) -> pd.Series:
    """Return each row's group label. A group without a natural name takes its first sample's ID."""
    labels = pd.Series(target_data.input.group_labels[target_data.rows])
    sources = target_data.decisions.record.groups
    if not sources or (len(sources) == 1 and sources[0].by != "rows"):
        return labels
    return "with " + pd.Series(target_data.index.ids).groupby(labels).transform("first")


def _collect_fold_slopes(fits: StudyFits) -> list[Floats]:
    """Return the final ensemble's band slopes in each fold where all its members have them."""
    candidates = [fits.space.candidates[index] for index in fits.final.ensemble.members]
    fold_slopes = []
    for branches in fits.branches_by_fold:
        members = [
            branches[candidate.branch_index].members[candidate.model_index]
            for candidate in candidates
        ]
        slopes = [
            member.band_slopes
            for member in members
            if isinstance(member, ModelFit) and member.band_slopes is not None
        ]
        if len(slopes) == len(members):
            fold_slopes.append(fits.final.fit.weights @ np.array(slopes))
    return fold_slopes


def _get_linear_operation_and_positions(fits: StudyFits) -> tuple[Chain | None, Floats | None]:
    """Return the best linear model's operation, and the positions of its variables."""
    if (linear := fits.linear) is None:
        return None, None
    branch = fits.branches[fits.space.candidates[linear.ensemble.members[0]].branch_index]
    positions = branch.positions if branch.selected_positions is None else branch.selected_positions
    return linear.fit.members[0].operation, positions
