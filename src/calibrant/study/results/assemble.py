"""Assembly of one target's task results into its final models and their predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from calibrant.data import Bools, CalibrantError, Floats
from calibrant.evaluate.screens import ScreenResult
from calibrant.ops import Chain
from calibrant.study.design.candidates import SearchSpace
from calibrant.study.design.channels import find_retained_channels
from calibrant.study.design.outer_folds import run_outlier_screens
from calibrant.study.design.target_dataset import TargetDataset
from calibrant.study.execute.plan import Plan
from calibrant.study.execute.task_results import BranchFit, Failure, ModelFit
from calibrant.study.results.cv_predictions import (
    CVPredictions,
    collect_cv_predictions,
    get_candidate_fits,
    stack_predictions,
)
from calibrant.study.results.model_selection import (
    EnsembleWeights,
    ModelSelection,
    select_final_model,
)
from calibrant.study.spec.schema import Study
from calibrant.targets.types import EnsembleMember, FinalFit, ModelRole, PredictorFit


@dataclass(frozen=True, eq=False)
class SelectedModel:
    """A model's candidate weights, its fit, and the predictor that is built from them."""

    ensemble: EnsembleWeights
    fit: FinalFit
    predictor_fit: PredictorFit


@dataclass(frozen=True, eq=False)
class ModelPredictions:
    """One model's cross-validated and refitted predictions."""

    cv: Floats  # repeats x calibration rows x outputs
    refitted: Floats  # every row x outputs, from a fit on all calibration rows


@dataclass(frozen=True, eq=False)
class StudyFits:
    """All fitted models and predictions of one target."""

    study: Study
    target_data: TargetDataset
    space: SearchSpace
    cv_predictions: CVPredictions
    final: SelectedModel
    linear: SelectedModel | None
    classical: SelectedModel | None  # the best PLS
    baseline_name: str  # the candidate behind predictions["baseline"], if there is one
    predictions: dict[ModelRole, ModelPredictions]
    # Each candidate and each branch as fitted on all calibration rows, and the candidates'
    # predictions of every row: rows x outputs x candidates.
    candidates: list[ModelFit | Failure]
    branches: list[BranchFit]
    refitted: Floats
    branches_by_fold: list[list[BranchFit]]
    screens: dict[str, ScreenResult]
    screened_mask: Bools
    without_nesting: EnsembleWeights | None
    permutations: list[tuple[Floats, EnsembleWeights]]  # permuted references, and their model
    tuned_on_test: Floats | None  # test rows x outputs x candidates

    @property
    def best_candidate_index(self) -> int:
        return self.final.ensemble.members[0]

    @property
    def is_linear(self) -> bool:
        return (
            self.linear is not None and self.linear.ensemble.members == self.final.ensemble.members
        )


def assemble_fits(
    plan: Plan,
    task_results: Mapping[str, BranchFit],
    selection: ModelSelection,
    interval_scale: float,
) -> StudyFits:
    """Build the selected models and their predictions.

    ``task_results`` must include the tasks that fit the final models. ``interval_scale``
    multiplies the width of prediction intervals.
    """
    target_data = plan.target_data
    target_type = plan.target_data.target_type
    cv_predictions = selection.cv_predictions
    final_tasks = plan.make_fold_tasks(plan.final_fold)
    candidates = get_candidate_fits(plan, task_results, final_tasks)
    refitted = stack_predictions(candidates, len(target_data.rows), target_type.n_outputs)
    refitted[..., ~cv_predictions.success_mask] = np.nan
    members = {
        index: _build_member(plan, task_results, cv_predictions, index)
        for index in set(selection.members)
    }
    # A saved operation may approximate the fitted one, and the metrics must describe the saved one.
    with np.errstate(all="ignore"):
        for index, member in members.items():
            refitted[..., index] = member.operation.apply(target_data.X).reshape(len(refitted), -1)
    predictions: dict[ModelRole, ModelPredictions] = {
        "final": _combine_predictions(target_data, selection.final, refitted),
        "naive": _predict_dummy(plan),
    }
    if selection.baseline:
        predictions["baseline"] = _combine_predictions(target_data, selection.baseline, refitted)
    if selection.linear:
        predictions["linear"] = _combine_predictions(target_data, selection.linear, refitted)
    if selection.classical:
        predictions["classical"] = _combine_predictions(target_data, selection.classical, refitted)

    retained_channels = find_retained_channels(
        plan.space, target_data.input.data, cv_predictions.success_mask
    )

    trained = np.isin(target_data.rows[target_data.cal], plan.final_fold.train)
    training_values = target_data.calibration.y.copy()
    training_values[trained] = plan.final_fold.y

    def build_model(
        ensemble: EnsembleWeights, model_role: ModelRole, sibling: PredictorFit | None = None
    ) -> SelectedModel:
        # A baseline that serves as the linear model reads every channel.
        channel_mask = (
            retained_channels if plan.space.candidates[ensemble.members[0]].is_eligible else None
        )
        fit = FinalFit(
            [members[index] for index in ensemble.members],
            ensemble.weights[ensemble.members],
            target_data.calibration,
            trained,
            cv_predictions.fold_set.labels[0],
            ensemble.predictions,
            predictions[model_role].refitted[target_data.cal],
            *target_data.scans,
            target_data.input.data.axis,
            channel_mask,
            interval_scale,
            training_values,
        )
        return SelectedModel(
            ensemble,
            fit,
            target_type.finalizer.build_predictor(
                fit, sibling if channel_mask is retained_channels else None
            ),
        )

    final, test_tuned_tasks = build_model(selection.final, "final"), plan.make_test_tuned_tasks()
    trainable_mask = target_type.get_training_mask(target_data.calibration.y)
    return StudyFits(
        study=plan.study,
        target_data=target_data,
        space=plan.space,
        cv_predictions=cv_predictions,
        final=final,
        linear=build_model(selection.linear, "linear", final.predictor_fit)
        if selection.linear
        else None,
        classical=build_model(pls, "classical", final.predictor_fit)
        if (pls := selection.classical)
        else None,
        baseline_name=plan.space.names[selection.baseline.members[0]] if selection.baseline else "",
        predictions=_mask_unpredicted(target_data, predictions, final.predictor_fit),
        candidates=candidates,
        branches=[task_results[task.key] for task in final_tasks],
        refitted=refitted,
        branches_by_fold=[
            [task_results[task.key] for task in plan.make_fold_tasks(fold)]
            for key, fold in cv_predictions.fold_set.folds.items()
            if len(key) == 2
        ],
        screens=run_outlier_screens(
            target_data, plan.study, target_data.y, np.flatnonzero(trainable_mask)
        ),
        screened_mask=trainable_mask & ~final.fit.train_mask,
        without_nesting=(
            None
            if cv_predictions.inner_predictions is None
            else select_final_model(plan, replace(cv_predictions, inner_predictions=None))
        ),
        permutations=[
            (
                fold_set.y,
                select_final_model(plan, collect_cv_predictions(plan, task_results, fold_set)),
            )
            for fold_set in plan.fold_sets[1:]
        ],
        tuned_on_test=(
            stack_predictions(
                get_candidate_fits(plan, task_results, test_tuned_tasks),
                len(target_data.test_set.y),
                target_type.n_outputs,
            )
            if test_tuned_tasks
            else None
        ),
    )


def _combine_predictions(
    target_data: TargetDataset, ensemble: EnsembleWeights, refitted: Floats
) -> ModelPredictions:
    members = ensemble.members
    combined = target_data.target_type.scoring.combine_predictions(
        refitted[..., members], ensemble.weights[members]
    )
    return ModelPredictions(ensemble.predictions, combined)


def _mask_unpredicted(
    target_data: TargetDataset, predictions: dict[ModelRole, ModelPredictions], final: PredictorFit
) -> dict[ModelRole, ModelPredictions]:
    """Set to NaN, for every model, the test rows for which the saved model gives no number."""
    if not target_data.has_test:
        return predictions
    missing = target_data.target_type.finalizer.find_unpredicted_rows(final, target_data.test_set.X)
    mask = np.pad(missing, (target_data.n_cal, 0))[:, None]
    return {
        model: replace(values, refitted=np.where(mask, np.nan, values.refitted))
        for model, values in predictions.items()
    }


def _predict_dummy(plan: Plan) -> ModelPredictions:
    """Return the predictions of the dummy model, which ignores the spectra."""
    predict_dummy, fold_set = plan.target_data.target_type.scoring.predict_dummy, plan.fold_sets[0]
    cv = [
        np.array(
            [predict_dummy(fold_set.folds[repeat, fold].y) for fold in range(labels.max() + 1)]
        )[labels]
        for repeat, labels in enumerate(fold_set.labels)
    ]
    return ModelPredictions(
        np.array(cv), np.tile(predict_dummy(plan.final_fold.y), (len(plan.target_data.rows), 1))
    )


def _build_member(
    plan: Plan, task_results: Mapping[str, BranchFit], cv_predictions: CVPredictions, index: int
) -> EnsembleMember:
    (task, model_index), candidate = plan.make_final_model_task(index), plan.space.candidates[index]
    fit, step = task_results[task.key].members[model_index], candidate.model
    if isinstance(fit, Failure):
        raise CalibrantError(
            t"{candidate.name} could not be refitted: {fit.error}", code="refit_failed"
        )
    assert isinstance(fit.operation, Chain)
    n_components = fit.settings.get("n_components")
    return EnsembleMember(
        candidate.name,
        fit.operation,
        cv_predictions.predictions[..., index],
        getattr(step.factory, "technique", None),
        n_components if isinstance(n_components, int) else fit.n_variables,
        bool(step.settings.get("scale")),
    )
