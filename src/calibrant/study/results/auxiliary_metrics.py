"""The metrics of the final model on the auxiliary folds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from calibrant.data import Floats
from calibrant.study.execute.plan import Plan
from calibrant.study.execute.task_results import BranchFit
from calibrant.study.results.cv_predictions import stack_predictions
from calibrant.study.results.metrics import compute_metrics
from calibrant.study.results.model_selection import ModelSelection
from calibrant.targets.types import Metrics


@dataclass
class AuxiliaryMetrics:
    """Metrics without the detected groups, by held-out level, and on the temporal holdout.

    The holdout is the last days of ``date_column``. Its error sets ``interval_scale``, the factor
    for the width of prediction intervals.
    """

    ungrouped: Metrics = field(default_factory=dict)
    by_level: dict[str, Metrics] = field(default_factory=dict)
    temporal_holdout: Metrics = field(default_factory=dict)
    date_column: str = ""
    interval_scale: float = 1.0


def compute_auxiliary_metrics(
    plan: Plan, task_results: Mapping[str, BranchFit], selection: ModelSelection
) -> AuxiliaryMetrics:
    """Evaluate the final model on each auxiliary fold set in which it predicts every row."""
    target_data = plan.target_data
    target_type = plan.target_data.target_type
    ensemble = selection.final
    auxiliary = AuxiliaryMetrics()
    members, cal = plan.select_auxiliary_members(ensemble.members), target_data.calibration
    weights: Floats = (
        ensemble.weights[members] * ensemble.weights.sum() / ensemble.weights[members].sum()
    )
    for fold_set in plan.auxiliary_folds:
        predicted = np.full((target_data.n_cal, target_type.n_outputs), np.nan)
        for fold, rows in zip(fold_set.folds, fold_set.validation_rows, strict=True):
            models = [
                task_results[plan.make_candidate_task(fold, index).key].members[0]
                for index in members
            ]
            predicted[rows] = target_type.scoring.combine_predictions(
                stack_predictions(models, len(rows), target_type.n_outputs), weights
            )
        rows = np.concatenate(fold_set.validation_rows)
        if not np.isfinite(predicted[rows]).all():
            continue
        metrics = compute_metrics(target_type, cal, predicted)
        if fold_set.purpose == "ungrouped":
            auxiliary.ungrouped = metrics
        elif fold_set.purpose == "levels":
            auxiliary.by_level[fold_set.column] = metrics
        else:
            cv_predicted = target_type.scoring.combine_predictions(
                selection.cv_predictions.predictions[0][..., members], weights
            )
            auxiliary.temporal_holdout, auxiliary.date_column = metrics, fold_set.column
            auxiliary.interval_scale = target_type.scoring.compute_interval_scale(
                cal, cv_predicted, rows, predicted[rows]
            )
    return auxiliary
