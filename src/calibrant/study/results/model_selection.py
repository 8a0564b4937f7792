"""Selection or blending of candidates, which is cross-validated like any other fitted step."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from calibrant.data import Bools, CalibrantError, Floats
from calibrant.split.cross_fitting import apply_out_of_fold_selection
from calibrant.study.execute.plan import Plan
from calibrant.study.execute.task_results import BranchFit
from calibrant.study.results.cv_predictions import CVPredictions, collect_cv_predictions


@dataclass(frozen=True, eq=False)
class EnsembleWeights:
    """The final weights, and each fold's predictions with weights from the other folds."""

    weights: Floats
    predictions: Floats  # repeats x rows x outputs

    @property
    def members(self) -> list[int]:
        """The indices of the candidates with a weight, in descending order of weight."""
        order = np.argsort(-self.weights, kind="stable")
        return order[: np.count_nonzero(self.weights)].tolist()


@dataclass(frozen=True, eq=False)
class ModelSelection:
    """The final model, and the best linear, PLS (``classical``) and baseline candidates."""

    cv_predictions: CVPredictions
    final: EnsembleWeights
    linear: EnsembleWeights | None
    classical: EnsembleWeights | None
    baseline: EnsembleWeights | None  # the baseline method on its best pretreatment

    @property
    def members(self) -> list[int]:
        ensembles = (self.final, self.linear, self.classical)
        return [member for ensemble in ensembles if ensemble for member in ensemble.members]


def select_models(plan: Plan, task_results: Mapping[str, BranchFit]) -> ModelSelection:
    """Select the final model and its alternatives from the cross-validated predictions."""
    cv_predictions = collect_cv_predictions(plan, task_results, plan.fold_sets[0])
    # ASTM E1655 covers PLS, and not the other linear models.
    is_pls = [
        getattr(candidate.model.factory, "technique", None) == "PLS"
        for candidate in plan.space.candidates
    ]
    linear, classical = (
        _select_linear_model(plan, cv_predictions, mask) for mask in (True, np.array(is_pls))
    )
    final = select_final_model(plan, cv_predictions)
    baseline = _select_baseline(plan, cv_predictions)
    # Overlapping pools can select the same model, which must then have one error: that of the
    # largest pool, since it was selected from the most candidates.
    linear = _reuse_equal_ensemble(linear, final)
    classical = _reuse_equal_ensemble(classical, final, linear)
    return ModelSelection(
        cv_predictions,
        final,
        linear,
        classical,
        _reuse_equal_ensemble(baseline, final, linear, classical),
    )


def _reuse_equal_ensemble(
    ensemble: EnsembleWeights | None, *others: EnsembleWeights | None
) -> EnsembleWeights | None:
    """Return the first of ``others`` with the weights of ``ensemble``, or else ``ensemble``."""
    equal = (
        other
        for other in others
        if other and ensemble and np.array_equal(other.weights, ensemble.weights)
    )
    return next(equal, ensemble)


def _select_baseline(plan: Plan, cv_predictions: CVPredictions) -> EnsembleWeights | None:
    space, method = plan.space, plan.target_data.target_type.baseline_method
    pool = cv_predictions.success_mask & [
        candidate.model.method == method
        and space.branches[candidate.branch_index].selection is None
        for candidate in space.candidates
    ]
    return _cross_fit_weights(plan, "best", cv_predictions, pool) if pool.any() else None


def select_final_model(plan: Plan, cv_predictions: CVPredictions) -> EnsembleWeights:
    """Apply the study's final rule to the eligible candidates that succeeded."""
    pool = cv_predictions.success_mask & _get_eligible_mask(plan)
    if not pool.any():
        first = int(np.argmax(_get_eligible_mask(plan)))
        candidate, cause = plan.space.names[first], cv_predictions.errors[first]
        raise CalibrantError(
            t"Every candidate for '{plan.target_data.target}' failed, on all rows or in a fold. "
            t"{candidate}: {cause}",
            code="all_candidates_failed",
        )
    return _cross_fit_weights(plan, plan.study.final.rule, cv_predictions, pool)


def _select_linear_model(
    plan: Plan, cv_predictions: CVPredictions, mask: Bools | bool
) -> EnsembleWeights | None:
    """Select one linear candidate in ``mask``, or a baseline if the search lists none."""
    linear = cv_predictions.success_mask & cv_predictions.linear_mask & mask
    pool = (
        linear & _get_eligible_mask(plan) if (linear & _get_eligible_mask(plan)).any() else linear
    )
    rule = "srd" if plan.study.final.rule == "srd" else "best"
    return _cross_fit_weights(plan, rule, cv_predictions, pool) if pool.any() else None


def _get_eligible_mask(plan: Plan) -> Bools:
    return np.array([candidate.is_eligible for candidate in plan.space.candidates])


def _cross_fit_weights(
    plan: Plan, rule: str, cv_predictions: CVPredictions, pool: Bools
) -> EnsembleWeights:
    """Weight the candidates in ``pool`` by ``rule``, on all rows and without each fold."""
    target_type, calibration = plan.target_data.target_type, plan.target_data.calibration
    fold_set, inner = cv_predictions.fold_set, cv_predictions.inner_predictions
    is_censored = calibration.censored.any() and fold_set is plan.fold_sets[0]
    predictions = cv_predictions.predictions[..., pool]

    def fit_weights(by_repeat: Floats, training_mask: Bools) -> Floats:
        """Fit the weights on the rows in ``training_mask``. Repeats count as further rows."""
        rows = np.tile(np.flatnonzero(training_mask), len(by_repeat))
        values = np.concatenate(by_repeat[:, training_mask])
        y = fold_set.y[rows]
        if is_censored:
            # A censored row counts at the allowed value nearest to the candidates' median.
            bounds = (bound[rows] for bound in calibration.bounds)
            y = np.clip(np.median(values[:, 0], axis=-1), *bounds)
        return target_type.scoring.fit_weights(rule, values, y, calibration.index.take(rows))

    def predict_repeat(repeat: int) -> Floats:
        def select(fold: int, training_mask: Bools) -> Floats:
            by_repeat = predictions if inner is None else inner[repeat, fold][None, ..., pool]
            return fit_weights(by_repeat, training_mask)

        def apply(weights: Floats, mask: Bools) -> Floats:
            return target_type.scoring.combine_predictions(predictions[repeat, mask], weights)

        return apply_out_of_fold_selection(fold_set.labels[repeat], select, apply)

    cross_fitted = np.stack([predict_repeat(repeat) for repeat in range(len(predictions))])
    weights = np.zeros(len(pool))
    weights[pool] = fit_weights(predictions, np.ones(len(calibration.y), bool))
    return EnsembleWeights(weights, cross_fitted)
