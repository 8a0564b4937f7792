"""The grade, headline, findings and warnings of a regression model."""

from collections.abc import Iterator
from string.templatelib import Template

import numpy as np
import pandas as pd
from scipy.special import ndtri

from calibrant.data import MAD_TO_SD, format_list
from calibrant.data.censoring import (
    UNCENSORED,
    compute_bounds,
    compute_errors_beyond_bounds,
    format_reference,
    substitute_limits,
)
from calibrant.data.formatting import format_amount, format_count, format_number, format_sample_ids
from calibrant.data.messages import Message, Option, join_messages, make_info, make_warning
from calibrant.evaluate.metrics import compute_censored_metrics
from calibrant.evaluate.standards import (
    COMBINED_CHECK,
    MIN_USABLE_R2,
    build_iso_checks,
    tabulate_checks,
)
from calibrant.model import ModelVerdict
from calibrant.quality.gross_errors import find_test_set_errors
from calibrant.split import index_groups
from calibrant.targets.regression.within_levels import describe_within_levels
from calibrant.targets.types import CV, TEST, AssessmentInput, ModelRole, Scope, Scores, Verdict

_MIN_GOOD_R2 = 0.75
_SMALL_SAMPLE_COUNT = 24
_MAX_TEST_ERROR_RATIO = 1.5
_MAX_WRONG_SIDE_FRACTION = 0.2
_MAX_CLASS_CODES = 8
_MIN_OUTLIER_Z = 3.5
_SPLIT_PHRASES = {"cv": "in cross-validation", "test": "on the test set"}
_OUTCOME_PHRASES = {
    "better": "better than",
    "worse": "worse than",
    "undecided": "not shown to differ from",
}
_BASELINE_PHRASES: dict[ModelRole, str] = {
    "naive": "predicting the mean",
    "baseline": "the best full-spectrum PLS",
}
_COMPARISON_CODES: dict[ModelRole, str] = {
    "naive": "dummy_comparison",
    "baseline": "baseline_comparison",
}
_TESTED_METRIC_NAMES = {"r2": "R²", "r": "correlation with the references"}


def assess_regressor(target: str, inputs: AssessmentInput, unit: str = "") -> Verdict:
    """Grade the final model of ``target``, and describe its errors in ``unit``."""
    cv, test = inputs.scores[CV], inputs.scores.get(TEST)
    r2 = cv["r2"]
    error = t"{format_amount(cv['rmse'], unit)} in cross-validation (R² {r2:.3f})"
    if test:
        test_rmse = format_amount(test["rmse"], unit)
        test_samples = format_count(test["n"], "test sample")
        error += t" and {test_rmse} on {test_samples}"
    within_levels = list(describe_within_levels(inputs.samples, inputs.level_labels, unit))
    gross_errors = find_test_set_errors(inputs.samples.query("censoring == 0"))
    gross_errors = gross_errors[gross_errors != ""]
    findings = (
        *_describe_test_gross_errors(inputs.samples, gross_errors, unit),
        *(message for message in within_levels if message.severity == "info"),
        *_describe_baseline_comparisons(inputs),
        _describe_rmse_interval(inputs, unit),
        *_describe_censoring(inputs),
        *_describe_linear_model(inputs),
    )

    warnings = (
        *_warn_about_class_codes(target, inputs.samples),
        *(message for message in within_levels if message.severity == "warning"),
        *_warn_about_accuracy(inputs, gross_errors),
        *_warn_about_censoring_violations(inputs.scores),
        *inputs.warnings,
        *_warn_if_combined_test_fails(inputs, gross_errors),
    )
    if reason := _describe_failed_criterion(inputs, gross_errors):
        text = t"There is no usable model for {target}: {reason}. Its error is {error}."
        return Verdict("unusable", make_warning("unusable_model", text), findings, warnings)
    text = t"The model predicts {target} with an error (RMSE) of {error}."
    headline = make_info("usable_model", text)
    if r2 >= _MIN_GOOD_R2:
        return Verdict("good", headline, findings, warnings)
    text = t"The model explains only {r2:.0%} of the variation: use it for rough screening."
    return Verdict("rough", headline, findings, (make_warning("low_r2", text), *warnings))


def build_model_verdict(model_role: ModelRole, verdict: Verdict, scores: Scores) -> ModelVerdict:
    """Return the verdict that a model file stores. No model is graded above the final one."""
    cv, grade = scores[Scope(model_role, "cv")], verdict.grade
    if verdict.usable and cv["r2"] < _MIN_GOOD_R2:
        grade = "rough" if cv["r2"] >= MIN_USABLE_R2 else "unusable"
    metrics = {"cross-validated RMSE": float(cv["rmse"]), "R²": float(cv["r2"])}
    counts = {"calibration samples": int(cv["n"])}
    if test := scores.get(Scope(model_role, "test")):
        metrics["test RMSE"], counts["test samples"] = float(test["rmse"]), int(test["n"])
    return ModelVerdict(grade, metrics, counts)


def describe_large_residuals(calibration: pd.DataFrame) -> list[str]:
    """Return for each row of the sample table how its prediction contradicts its reference.

    The text is empty unless the residual is a robust outlier.
    """
    reference, predicted = calibration["reference"], calibration["predicted"]
    censoring = calibration["censoring"].to_numpy()
    bounds = compute_bounds(reference.to_numpy(), censoring)
    errors = pd.Series(compute_errors_beyond_bounds(predicted.to_numpy(), *bounds))
    measured = censoring == UNCENSORED
    deviations = (errors - errors[measured].median()).abs()
    robust_std = max(MAD_TO_SD * deviations[measured].median(), 1e-9 * reference.std())
    # The limit grows with the sample count, so that clean data rarely have an outlier.
    limit = max(_MIN_OUTLIER_Z, ndtri(1 - 0.025 / len(errors))) * robust_std
    return [
        f"the reference is {format_reference(float(f'{y_true:.4g}'), direction)}, "
        f"but the spectrum says {y_pred:.4g}"
        if is_outlier
        else ""
        for y_true, direction, y_pred, is_outlier in zip(
            reference, censoring, predicted, (deviations > limit) & (errors != 0), strict=True
        )
    ]


def _describe_failed_criterion(inputs: AssessmentInput, gross_errors: pd.Series) -> Message | None:
    """Return the reason that the model is unusable, as a clause, or None."""
    scores = inputs.scores
    if scores[CV]["r2"] < MIN_USABLE_R2:
        return make_warning(
            "r2_below_minimum", "the spectra predict it little or no better than its mean does"
        )
    if not any(
        comparison.outcome == "better"
        for comparison in inputs.comparisons
        if comparison.against == "naive"
    ):
        return make_warning(
            "not_significant", "with these samples, its lead over the mean could be chance"
        )
    if TEST not in scores:
        return None
    test_rmse, dummy_rmse = scores[TEST]["rmse"], scores[Scope("naive", "test")]["rmse"]
    if len(gross_errors):
        # They stay in the RMSEP, but a mistyped reference is no evidence against the model.
        test_rmse, dummy_rmse = _compute_rmseps_without_gross_errors(inputs.samples, gross_errors)
    # The mean has a small error on a test set of near-average samples, even if the model is good.
    limit = max(dummy_rmse, _MAX_TEST_ERROR_RATIO * scores[CV]["rmse"])
    if test_rmse > limit:
        return make_warning("fails_test_set", "on the test set it does no better than the mean")
    return None


def _compute_rmseps_without_gross_errors(
    samples: pd.DataFrame, gross_errors: pd.Series
) -> tuple[float, float]:
    """Return the RMSEP of the model and of the calibration mean, without ``gross_errors``."""
    is_test = samples["role"] == "test"
    test = samples[is_test].drop(gross_errors.index).dropna(subset="predicted")
    mean = substitute_limits(*samples[~is_test][["reference", "censoring"]].to_numpy().T).mean()
    if test.empty:
        return np.nan, np.nan
    model, dummy = (
        compute_censored_metrics(test["reference"], predicted, None, test["censoring"])["rmse"]
        for predicted in (test["predicted"], np.full(len(test), mean))
    )
    return model, dummy


def _describe_test_gross_errors(
    samples: pd.DataFrame, gross_errors: pd.Series, unit: str
) -> Iterator[Message]:
    if len(gross_errors):
        entries = format_sample_ids(
            f"{samples['sample'][row]} ({reason})" for row, reason in gross_errors.items()
        )
        error = format_amount(_compute_rmseps_without_gross_errors(samples, gross_errors)[0], unit)
        yield make_info(
            "test_gross_errors",
            t"Likely blunders in the test set, which are still counted: {entries}. Without them "
            t"the test error is {error}.",
        )


def _warn_about_class_codes(target: str, samples: pd.DataFrame) -> Iterator[Message]:
    levels = np.unique(samples["reference"][samples["role"] != "test"])
    is_consecutive = levels[0] in (0, 1) and (np.diff(levels) == 1).all()
    if (is_consecutive and len(levels) <= _MAX_CLASS_CODES) or levels.tolist() == [-1, 1]:
        codes = format_list(f"{level:g}" for level in levels)
        yield make_warning(
            "possible_class_codes",
            t"'{target}' holds only {codes}, which look like class codes and were fitted as "
            t"amounts. If they name classes, add {Option('kind', 'class')}.",
            option="kind",
        )


def _describe_baseline_comparisons(inputs: AssessmentInput) -> Iterator[Message]:
    """Yield a finding for each baseline. A p-value follows only the metrics that it tests."""
    scores = inputs.scores
    for role, name in _BASELINE_PHRASES.items():
        comparisons = [
            comparison for comparison in inputs.comparisons if comparison.against == role
        ]
        if not comparisons:
            continue
        if role == "baseline" and scores[Scope(role, "cv")]["rmse"] == scores[CV]["rmse"]:
            text = t"The final model is itself {name}, {inputs.baseline_name}."
            yield make_info("final_is_baseline", text)
            continue
        sentence, previous_outcome, details = t"", None, []
        for comparison in comparisons:
            outcome = _OUTCOME_PHRASES[comparison.outcome]
            if previous_outcome is None:
                claim = t"{outcome.capitalize()} {name}"
            else:
                claim = t" and" if outcome == previous_outcome else t"; {outcome} it"
            model = scores[Scope("final", comparison.on)]
            baseline_rmse = scores[Scope(role, comparison.on)]["rmse"]
            metrics = t"{format_number(model['rmse'])} against {format_number(baseline_rmse)}"
            if comparison.metric:
                metric, score = _TESTED_METRIC_NAMES[comparison.metric], model[comparison.metric]
                conclusion = t"is beyond" if comparison.outcome == "better" else t"could be"
                details.append(
                    t"Its cross-validated {metric}, {score:.3f}, {conclusion} chance "
                    t"({_format_p_value(comparison.p_value)})."
                )
            else:
                metrics += t", {_format_p_value(comparison.p_value)}"
            split = _SPLIT_PHRASES[comparison.on]
            sentence += t"{claim} {split} ({metrics})"
            previous_outcome = outcome
        if role == "baseline":
            details.append(t"That baseline is {inputs.baseline_name}.")
        yield make_info(_COMPARISON_CODES[role], join_messages([t"{sentence}.", *details]))


def _format_p_value(p_value: float) -> Template:
    p_limit = 0.001
    return t"p < {p_limit}" if p_value < p_limit else t"p = {p_value:.2g}"


def _describe_rmse_interval(inputs: AssessmentInput, unit: str) -> Message:
    cv = inputs.scores[CV]
    noun = "independent sample" if cv["n_groups"] == cv["n"] else "independent group"
    lower, upper = format_number(cv["rmse_lower"]), format_amount(cv["rmse_upper"], unit)
    return make_info(
        "rmse_interval",
        t"From {format_count(cv['n_groups'], noun)}, the cross-validated error has a 95% "
        t"confidence interval of {lower} to {upper}.",
    )


def _describe_censoring(inputs: AssessmentInput) -> Iterator[Message]:
    parts = [
        t"{metrics['n_wrong_side']} of {metrics['n_censored']} {_SPLIT_PHRASES[scope.rows]}"
        for scope in (CV, TEST)
        if "n_censored" in (metrics := inputs.scores.get(scope, {}))
    ]
    if not parts:
        return
    samples = inputs.samples
    censored = samples[samples["censoring"] != UNCENSORED]
    limits, counts = format_sample_ids(censored["reported"]), join_messages(parts, " and ")
    yield make_info(
        "censored_references",
        t"Some references are limits ({limits}). Of those samples, "
        t"{counts} are predicted on the wrong side of their limit. They count by "
        t"their distance from the allowed range, wherever that raises the error. Neither the error "
        t"nor the intervals could be checked for results beyond a limit.",
    )
    test = inputs.scores.get(TEST, {})
    if test and test.get("n_censored") == test["n"]:
        yield make_info(
            "test_set_censored",
            "Every test reference is a limit, so the true test error may be larger.",
        )


def _warn_about_censoring_violations(scores: Scores) -> Iterator[Message]:
    """A high R² over a wide range can hide that the model cannot tell a blank from a trace."""
    fractions = [
        metrics["n_wrong_side"] / metrics["n_censored"]
        for scope in (CV, TEST)
        if "n_censored" in (metrics := scores.get(scope, {}))
    ]
    if (fraction := max(fractions, default=0)) > _MAX_WRONG_SIDE_FRACTION:
        yield make_warning(
            "wrong_side_of_limit",
            t"Up to {fraction:.0%} of the samples that the laboratory gave as a limit are "
            t"predicted on its wrong side. "
            t"Do not use this model to test samples against that limit.",
        )


def _describe_linear_model(inputs: AssessmentInput) -> Iterator[Message]:
    if inputs.is_linear:
        yield make_info("final_is_linear", "The final model is a single linear equation.")
    elif inputs.linear_name:
        rmse, linear = (inputs.scores[scope]["rmse"] for scope in (CV, Scope("linear", "cv")))
        change = f"{abs(linear - rmse) / (rmse or linear or 1.0):.0%}"
        side = t"more" if linear > rmse else t"less"
        gap = t"the same as" if change == "0%" else t"{change} {side} than"
        yield make_info(
            "linear_comparison",
            t"The best single linear model, {inputs.linear_name}, has an error of "
            t"{format_number(linear)} in cross-validation: {gap} the final model.",
        )


def _warn_about_accuracy(inputs: AssessmentInput, gross_errors: pd.Series) -> Iterator[Message]:
    if (group_count := inputs.n_groups) < _SMALL_SAMPLE_COUNT:
        noun = "samples" if group_count == inputs.scores[CV]["n"] else "groups"
        yield make_warning(
            "few_samples",
            t"With only {group_count} independent calibration {noun}, "
            t"every figure here is uncertain.",
        )
    cv_rmse, test_rmse = inputs.scores[CV]["rmse"], inputs.scores.get(TEST, {}).get("rmse", 0)
    subject = t"The test error"
    if len(gross_errors):
        test_rmse = _compute_rmseps_without_gross_errors(inputs.samples, gross_errors)[0]
        subject = t"Without the likely blunders, the test error"
    if test_rmse > _MAX_TEST_ERROR_RATIO * cv_rmse > 0:
        ratio = test_rmse / cv_rmse
        yield make_warning(
            "high_test_error",
            t"{subject} is {ratio:.1f} times the cross-validated one, so "
            t"the test samples may differ from the calibration's. Expect the larger error on "
            t"samples like them.",
        )


def _warn_if_combined_test_fails(
    inputs: AssessmentInput, gross_errors: pd.Series
) -> Iterator[Message]:
    checks, scope = inputs.checks, t"On the test set"
    if len(gross_errors):
        rows = inputs.samples.drop(gross_errors.index).dropna(subset="predicted")
        rows, cv = rows.query("role == 'test' and censoring == 0"), inputs.scores[CV]
        if rows.empty:
            return
        y, predicted = rows[["reference", "predicted"]].to_numpy().T
        samples = index_groups(rows["group"], y, rows["sample"]).sample
        checks = tabulate_checks(build_iso_checks(y, predicted, samples, cv["rmse"], cv["n"] - 1))
        scope += t" without the likely blunders"
    if ((checks["check"] == COMBINED_CHECK) & (checks["outcome"] == "fail")).any():
        text = t"{scope}, the model fails calibrant's combined test of bias, SEP and slope."
        yield make_warning("combined_test_failed", text)
