"""Each candidate's cross-validated predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data import Bools, Floats
from calibrant.study.design.outer_folds import Fold, FoldSet
from calibrant.study.execute.plan import Plan
from calibrant.study.execute.task import Task
from calibrant.study.execute.task_results import BranchFit, Failure, ModelFit


@dataclass(frozen=True, eq=False)
class CVPredictions:
    """The predictions over one fold set. Those of a failed candidate are NaN."""

    fold_set: FoldSet
    predictions: Floats  # repeats x rows x outputs x candidates
    # Nested studies only: for each repeat and outer fold, predictions by fits without that fold.
    inner_predictions: Floats | None
    errors: NDArray[Any]
    linear_mask: Bools

    @property
    def success_mask(self) -> Bools:
        return self.errors == ""


def get_candidate_fits(
    plan: Plan, task_results: Mapping[str, BranchFit], tasks: list[Task]
) -> list[ModelFit | Failure]:
    """Return each candidate's fit, given a task for each branch."""
    return [
        task_results[tasks[candidate.branch_index].key].members[candidate.model_index]
        for candidate in plan.space.candidates
    ]


def stack_predictions(members: list[ModelFit | Failure], n_rows: int, n_outputs: int) -> Floats:
    """Stack the predictions of ``members`` to shape (rows, outputs, candidates), NaN on failure."""
    missing = np.full((n_rows, n_outputs), np.nan)
    return np.stack([missing if isinstance(fit, Failure) else fit.predicted for fit in members], -1)


def collect_cv_predictions(
    plan: Plan, task_results: Mapping[str, BranchFit], fold_set: FoldSet
) -> CVPredictions:
    """Gather the predictions of ``fold_set``. A candidate that fails in any fold has failed."""
    final_fits = get_candidate_fits(plan, task_results, plan.make_fold_tasks(plan.final_fold))
    errors = np.array([fit.error if isinstance(fit, Failure) else "" for fit in final_fits], object)
    n_outputs = plan.target_data.target_type.n_outputs

    def stack_fold(fold: Fold) -> Floats:
        members = get_candidate_fits(plan, task_results, plan.make_fold_tasks(fold))
        for index, member in enumerate(members):
            if isinstance(member, Failure):
                errors[index] = errors[index] or member.error
        return stack_predictions(members, len(fold.validation), n_outputs)

    n_repeats, n_rows = fold_set.labels.shape
    predictions = np.full((n_repeats, n_rows, n_outputs, len(errors)), np.nan)
    inner = None
    if plan.study.validation.nested:
        inner = np.full((n_repeats, fold_set.labels.max() + 1, *predictions.shape[1:]), np.nan)
    for (repeat, *fold_numbers), fold in fold_set.folds.items():
        labels, values = fold_set.labels[repeat], stack_fold(fold)
        validation_mask = np.isin(labels, fold_numbers)
        if inner is None or len(fold_numbers) == 1:
            predictions[repeat, validation_mask] = values
            continue
        for outer, other in (fold_numbers, fold_numbers[::-1]):
            inner[repeat, outer, labels == other] = values[labels[validation_mask] == other]
    predictions[..., errors != ""] = np.nan
    linear = np.array([isinstance(fit, ModelFit) and fit.is_linear for fit in final_fits])
    return CVPredictions(fold_set, predictions, inner, errors, linear)
