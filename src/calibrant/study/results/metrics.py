"""The metrics of the final model and its baselines, and the significance tests between them."""

from dataclasses import replace

import numpy as np

from calibrant.data import Bools, Floats, Ints, Rows
from calibrant.evaluate.metrics import compute_censored_metrics
from calibrant.evaluate.significance import (
    Comparison,
    compare_cv_losses,
    compare_test_losses,
)
from calibrant.split import index_groups, merge_groups
from calibrant.split.samples import encode_group_labels
from calibrant.study.results.assemble import StudyFits
from calibrant.study.results.summary import PermutationTest
from calibrant.targets.base import TargetType
from calibrant.targets.types import CV, TEST, Metrics, ModelComparison, ModelRole, Scope, Scores

WITH_EXCLUDED = Scope("final", "cv_with_excluded")
WITH_GROSS_ERRORS = Scope("final", "cv_with_blunders")
UNGROUPED = Scope("final", "cv_without_groups")
TEMPORAL_HOLDOUT = Scope("final", "later_samples")

# One gross reference error can make two errors equal to this fraction while the signs of the other
# rows' differences still agree. A test of those signs would then say nothing of the errors quoted.
_MIN_RELATIVE_DIFFERENCE = 0.02


def compute_metrics(
    target_type: TargetType, rows: Rows, predicted: Floats, mask: Bools | None = None
) -> Metrics:
    """Return the metrics of the rows in ``mask`` that have a prediction, or {} if none has.

    The errors of repeats, on the first axis of ``predicted``, are pooled.
    """
    predicted = predicted.reshape(-1, *predicted.shape[-2:]) if predicted.size else predicted[None]
    usable = np.isfinite(predicted).all(axis=(0, 2)) & np.isfinite(rows.y)
    usable &= True if mask is None else mask
    if not usable.any():
        return {}
    pooled = np.tile(np.flatnonzero(usable), len(predicted))
    values = np.concatenate(predicted[:, usable])
    y, index = rows.y[pooled], rows.index.take(pooled)
    if rows.censored[usable].any():
        metrics = compute_censored_metrics(y, values, index.sample, rows.censoring[pooled])
    else:
        metrics = target_type.scoring.compute_metrics(y, values, index)
    return metrics | {"n_scans": int(usable.sum())}


def compute_all_metrics(study_fits: StudyFits) -> Scores:
    """Return the metrics of every model in cross-validation and on the test set, and variants."""
    target_data = study_fits.target_data
    target_type = study_fits.target_data.target_type
    final = study_fits.final
    cal, test, scores = target_data.calibration, target_data.test_set, {}
    for model_role, predictions in study_fits.predictions.items():
        scores[Scope(model_role, "cv")] = compute_metrics(target_type, cal, predictions.cv)
        scores[Scope(model_role, "test")] = compute_metrics(
            target_type, test, predictions.refitted[target_data.test]
        )
    scores[CV] |= target_type.scoring.compute_cv_uncertainty(cal, final.fit.cv_predictions)
    held_out = final.fit.cv_predictions
    test_predicted = study_fits.predictions["final"].refitted[target_data.test]
    by_member = study_fits.cv_predictions.predictions[..., final.ensemble.members]
    variants = {
        "cv_optimistic": compute_metrics(
            target_type, cal, target_type.scoring.combine_predictions(by_member, final.fit.weights)
        ),
        "calibration": compute_metrics(target_type, cal, final.fit.fitted),
    }
    if study_fits.without_nesting:
        variants["cv_cross_fitted"] = compute_metrics(
            target_type, cal, study_fits.without_nesting.predictions
        )
    if target_data.calibration_overlap_masks:
        independent = ~np.any(list(target_data.calibration_overlap_masks.values()), axis=0)
        variants["test_without_repeats"] = compute_metrics(
            target_type, test, test_predicted, independent
        )
    if study_fits.screened_mask.any():
        variants["cv_without_screened"] = compute_metrics(
            target_type, cal, held_out, ~study_fits.screened_mask
        )
    for scope, rows, predicted in ((CV, cal, held_out), (TEST, test, test_predicted)):
        for scale, (y, values) in target_type.scoring.transform_to_extra_scales(
            rows.y, predicted
        ).items():
            variants[f"{scope.rows}_{scale}"] = compute_metrics(
                target_type, replace(rows, y=y), values
            )
    scores |= {Scope("final", rows): metrics for rows, metrics in variants.items()}
    return {scope: metrics for scope, metrics in scores.items() if metrics}


def compute_metrics_with_excluded(study_fits: StudyFits) -> Metrics:
    """Return the cross-validated metrics with the rows that the user excluded, or {} if none."""
    target_data = study_fits.target_data
    X = target_data.input.data.X
    reasons = target_data.input.filters.exclusion_reasons[target_data.target]
    rows = np.flatnonzero((reasons != "") & np.isfinite(target_data.target_type.target.values))
    return _compute_metrics_with_unseen_rows(study_fits, rows[np.isfinite(X[rows]).all(axis=1)])


def compute_metrics_with_gross_errors(study_fits: StudyFits) -> Metrics:
    """Return the cross-validated metrics with the rows that the run set aside, or {} if none."""
    rows = study_fits.target_data.decisions.cleaning.set_aside
    return _compute_metrics_with_unseen_rows(study_fits, np.array(list(rows), np.intp))


def _compute_metrics_with_unseen_rows(study_fits: StudyFits, rows: Ints) -> Metrics:
    """Pool the cross-validated errors with those of the input's ``rows``, which no model saw."""
    if not rows.size:
        return {}
    target_data, fit = study_fits.target_data, study_fits.final.fit
    target_type, data = target_data.target_type, target_data.input.data
    with np.errstate(all="ignore"):
        outputs = [
            member.operation.apply(data.X[rows]).reshape(len(rows), -1) for member in fit.members
        ]
        predicted = target_type.scoring.combine_predictions(np.stack(outputs, axis=-1), fit.weights)
    # A scan without a finite prediction gets that of the dummy model.
    predicted = np.where(
        np.isfinite(predicted), predicted, target_type.scoring.predict_dummy(fit.training_values)
    )
    repeated = np.broadcast_to(predicted, (len(fit.cv_predictions), *predicted.shape))
    all_rows = np.concatenate([target_data.rows[target_data.cal], rows])
    # An added row joins the sample that has its ID, or its group and reference.
    y, ids = target_type.target.values[all_rows], data.ids[all_rows]
    groups = np.concatenate([fit.rows.index.group, target_data.n_cal + np.arange(len(rows))])
    groups = merge_groups(groups, encode_group_labels(target_data.input.group_labels[all_rows]))
    index = index_groups(groups, target_type.get_replicate_references(y), ids)
    pooled = Rows(data.X[:0], y, index, target_type.target.censoring[all_rows])
    return compute_metrics(
        target_type, pooled, np.concatenate([fit.cv_predictions, repeated], axis=1)
    )


def compare_with_baselines(study_fits: StudyFits, scores: Scores) -> list[ModelComparison]:
    """Test the final model against each baseline, in cross-validation and on the test set."""
    target_data, labels = study_fits.target_data, study_fits.cv_predictions.fold_set.labels
    target_type = target_data.target_type
    cal = target_data.calibration
    final = study_fits.predictions["final"]
    # Spectra play no part in a comparison, and repeats would copy them.
    repeated = replace(cal, X=cal.X[:, :0]).take(np.tile(np.arange(target_data.n_cal), len(labels)))
    folds = (labels + (labels.max() + 1) * np.arange(len(labels))[:, None]).ravel()
    results = []
    baseline_roles: tuple[ModelRole, ...] = ("naive", "baseline")
    for model_role in filter(study_fits.predictions.__contains__, baseline_roles):
        baseline = study_fits.predictions[model_role]
        in_cv = _compare_predictions(
            target_type, repeated, np.concatenate(final.cv), np.concatenate(baseline.cv), folds
        )
        lead = None
        if model_role == "naive" and in_cv.ratio < 1:
            lead = target_type.scoring.compare_with_dummy(cal, final.cv, labels[0], scores[CV])
        in_cv = replace(in_cv, p_value=lead.p_value) if lead else in_cv
        results.append(
            ModelComparison(
                model_role, "cv", in_cv.p_value, in_cv.outcome, lead.metric if lead else ""
            )
        )
        test_predicted = [model.refitted[target_data.test] for model in (final, baseline)]
        predicted = np.isfinite(test_predicted[0]).all(axis=1)
        # A baseline that fails on some rows has its error on other rows than the final model.
        if predicted.any() and np.isfinite(test_predicted[1][predicted]).all():
            rows = target_data.test_set.take(predicted)
            on_test = _compare_predictions(
                target_type, rows, test_predicted[0][predicted], test_predicted[1][predicted]
            )
            results.append(ModelComparison(model_role, "test", on_test.p_value, on_test.outcome))
    return results


def _compare_predictions(
    target_type: TargetType, rows: Rows, model: Floats, baseline: Floats, folds: Ints | None = None
) -> Comparison:
    """Test two sets of predictions: cross-validated ones if there are ``folds``.

    With censored rows the error is the larger of two, so a difference must hold for both.
    """
    # Two computations of one model differ by rounding, which must not count as an improvement.
    model = np.where(np.abs(model - baseline) <= 1e-10 * np.abs(baseline).max(), baseline, model)
    losses = [
        target_type.scoring.compute_losses(
            rows.impute_censored_references(predicted[:, 0]), predicted
        )
        for predicted in (model, baseline)
    ]
    subsets = [np.ones(len(rows.y), bool)]
    if rows.censored.any() and not rows.censored.all():
        subsets.append(~rows.censored)
    comparisons = [
        compare_test_losses(losses[0][subset], losses[1][subset], rows.index.group[subset])
        if folds is None
        else compare_cv_losses(
            losses[0][subset], losses[1][subset], folds[subset], rows.index.group[subset]
        )
        for subset in subsets
    ]
    weakest = max(comparisons, key=lambda comparison: comparison.p_value)
    disagree = len({comparison.ratio < 1 for comparison in comparisons}) > 1
    negligible = any(
        abs(comparison.ratio - 1) < _MIN_RELATIVE_DIFFERENCE for comparison in comparisons
    )
    overruled = weakest.outcome != "undecided" and (disagree or negligible)
    return replace(weakest, p_value=1.0) if overruled else weakest


def run_permutation_test(study_fits: StudyFits, scores: Scores) -> PermutationTest | None:
    """Return the primary metric on each permutation, and the p-value of the observed one."""
    if not study_fits.permutations:
        return None
    target_type, cal = study_fits.target_data.target_type, study_fits.target_data.calibration
    permuted_scores = np.array(
        [
            compute_metrics(target_type, Rows(cal.X, y, cal.index), ensemble.predictions)[
                target_type.scoring.primary_metric
            ]
            for y, ensemble in study_fits.permutations
        ]
    )
    better_count = int((permuted_scores >= scores[CV][target_type.scoring.primary_metric]).sum())
    p_value = (1 + better_count) / (1 + len(permuted_scores))
    return PermutationTest(scores=permuted_scores.tolist(), p_value=p_value)
