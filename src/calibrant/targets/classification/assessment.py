"""The grade, headline, findings and warnings of a class model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from calibrant.data import format_list
from calibrant.data.formatting import format_count
from calibrant.data.messages import Message, Option, join_messages, make_info, make_warning
from calibrant.evaluate.classification_metrics import (
    MIN_CLASS_RATE,
    MIN_OVERALL_RATE,
    RECOMMENDED_SAMPLE_COUNT,
    ClassificationResults,
    format_percent,
)
from calibrant.model import ModelVerdict
from calibrant.targets.classification.base import ClassificationDetails, LabelPredictorFit
from calibrant.targets.types import AssessmentInput, Scope, Verdict

# A usable model beats guessing significantly, and by this fraction of the possible margin.
MAX_CHANCE_P_VALUE, MIN_SKILL = 0.005, 0.25
_SMALL_CLASS_SIZE = 10
_CONFOUNDER_MARGIN = 0.1
SPLIT_PHRASES = {"cv": "in cross-validation", "test": "in the test set"}


def mark_if_unusable(model_fit: LabelPredictorFit, failure: Message | None) -> LabelPredictorFit:
    """Grade the model unusable if it has a ``failure``, as statuses and metrics depend on it."""
    verdict = None if failure is None else ModelVerdict("unusable", {}, {})
    return replace(model_fit, model=replace(model_fit.model, verdict=verdict))


def describe_unusable_classifier(cv: ClassificationResults) -> Message | None:
    """Return why the cross-validated results make the model unusable, or None."""
    chance = 1.0 / cv.n_known
    if cv.balanced_accuracy - chance < MIN_SKILL * (1.0 - chance):
        minimum = format_percent(chance + MIN_SKILL * (1.0 - chance))
        return make_info(
            "accuracy_below_minimum",
            t"The spectra do not tell these classes apart. A usable model's likeliest class is "
            t"right for at least {minimum} of the samples.",
        )
    if (p_value := cv.compute_chance_p_value()) >= MAX_CHANCE_P_VALUE:
        return make_info(
            "not_significant",
            t"With so few independent samples, that could be luck (p = {p_value:.2g}, and a usable "
            t"model needs less than {MAX_CHANCE_P_VALUE}). Add more of each class.",
        )
    return None


def assess_classifier(name: str, inputs: AssessmentInput, alpha: float) -> Verdict:
    """Grade a class model that is designed to reject the fraction ``alpha`` of true members."""
    details: ClassificationDetails = inputs.details
    cv, warnings = (
        details.results_by_split["cv"],
        (*_warn_about_classes(details), *warn_about_confounders(details)),
    )
    if failure := describe_unusable_classifier(cv):
        accuracy, chance = format_percent(cv.balanced_accuracy), format_percent(1.0 / cv.n_known)
        headline = make_warning(
            "unusable_model",
            t"There is no usable model for {name}: in cross-validation its likeliest class is "
            t"right for {accuracy} of the samples, and guessing gets {chance}.",
        )
        return Verdict(
            "unusable", headline, (failure,), (*warn_about_confounders(details), *inputs.warnings)
        )
    results_by_split = select_known_class_results(details)
    weak_labels = dict.fromkeys(
        label
        for results in results_by_split.values()
        for label in find_low_sensitivity_classes(results, 1.0 - alpha)
    )
    is_accurate = all(
        results.balanced_accuracy >= MIN_OVERALL_RATE for results in results_by_split.values()
    )
    rejecting_splits = [
        split
        for split, results in results_by_split.items()
        if results.mean_recall < MIN_OVERALL_RATE * (1.0 - alpha)
    ]
    rates = join_messages(
        (
            t"{format_percent(results.mean_recall)} of the samples {SPLIT_PHRASES[split]}"
            for split, results in details.results_by_split.items()
        ),
        " and ",
    )
    headline = make_info(
        "usable_model",
        t"The model tells {cv.n_known} classes of {name} apart. Counting rejections as misses, it "
        t"is right for {rates}.",
    )
    findings = (
        *(_describe_outcomes(results, split) for split, results in results_by_split.items()),
        *_describe_lowest_recall_class(results_by_split),
        _describe_unknown_materials(details),
        *_describe_baseline_comparison(inputs, details),
    )
    if not is_accurate:
        text = t"It is not reliable enough to decide alone: use it for screening."
        warnings = (make_warning("low_accuracy", text), *warnings)
    elif rejecting_splits:
        rejection_rate = format_percent(results_by_split[rejecting_splits[-1]].rejected_mask.mean())
        text = (
            t"It rejects {rejection_rate} of the scans of its own classes "
            t"{SPLIT_PHRASES[rejecting_splits[-1]]}, "
            t"where {format_percent(alpha)} is intended. Add samples that cover more lots and days."
        )
        warnings = (make_warning("high_rejection_rate", text), *warnings)
    elif weak_labels:
        labels = format_list(weak_labels)
        text = t"It often misses {labels}: confirm these by other means."
        warnings = (make_warning("weak_classes", text), *warnings)
    is_good = is_accurate and not (rejecting_splits or weak_labels or select_confounders(details))
    return Verdict(
        "good" if is_good else "rough", headline, findings, (*warnings, *inputs.warnings)
    )


def select_known_class_results(details: ClassificationDetails) -> dict[str, ClassificationResults]:
    """Return the scans of the model's own classes, under ``cv`` and any ``test``."""
    return {
        split: results.take(~results.non_target_mask)
        for split, results in details.results_by_split.items()
        if not results.non_target_mask.all()
    }


def find_low_sensitivity_classes(
    results: ClassificationResults, limit_factor: float = 1.0
) -> list[str]:
    """Return the labels with a sensitivity under the limit. A small class is allowed one miss."""
    return [
        results.labels[code]
        for code, rate in results.recalls.items()
        if rate.value + (rate.n < _SMALL_CLASS_SIZE) / rate.n < limit_factor * MIN_CLASS_RATE - 1e-9
    ]


def _describe_outcomes(results: ClassificationResults, split: str) -> Message:
    """Describe the fractions of scans by outcome. ``results`` holds only known classes."""
    status = results.predictions.status
    is_ok = status == "ok"
    masks = (
        is_ok & results.correct_mask,
        is_ok & ~results.correct_mask,
        status == "warning",
        results.rejected_mask,
    )
    correct, wrong, ambiguous, rejected = (format_percent(mask.mean()) for mask in masks)
    is_ambiguous_error = (status == "warning") & ~results.correct_mask
    ambiguous_wrong = format_percent(is_ambiguous_error.mean())
    qualifier = t" (wrong for {ambiguous_wrong})" if is_ambiguous_error.any() else t""
    return make_info(
        "class_outcomes",
        t"{SPLIT_PHRASES[split].capitalize()}, {correct} of the scans of these classes get a "
        t"clear and right answer, {wrong} a clear but wrong one and {ambiguous} a doubtful "
        t"one{qualifier}, and {rejected} are rejected as none of these.",
    )


def _describe_lowest_recall_class(
    results_by_split: dict[str, ClassificationResults],
) -> Iterator[Message]:
    for split, results in results_by_split.items():
        recalls = results.recalls
        code = min(recalls, key=lambda code: (recalls[code].value, recalls[code].n))
        missed = (results.y_true == code) & ~results.correct_mask
        if missed.any():
            predicted_code = int(np.bincount(results.y_pred[missed] + 1).argmax()) - 1
            outcome = t"rejected"
            if predicted_code >= 0:
                predicted_label = results.labels[predicted_code]
                outcome = t"taken for {predicted_label}"
            label, recall = results.labels[code], recalls[code]
            yield make_info(
                "hardest_class",
                t"Hardest {SPLIT_PHRASES[split]} is {label}: {recall} of its samples "
                t"are right, and the rest are most often {outcome}.",
            )


def _describe_unknown_materials(details: ClassificationDetails) -> Message:
    rows, accepted = details.rows, details.unknown_acceptance
    tested = format_list(rows.labels[code] for code in np.unique(rows.y_true[rows.non_target_mask]))
    exception = t", apart from {tested}" if tested else t""
    text = (
        t"No material outside these classes was tested{exception}, "
        t"and such a material can pass as one of them."
    )
    if accepted:
        code = max(accepted, key=accepted.__getitem__)
        mean = format_percent(float(np.mean(list(accepted.values()))))
        label, highest = rows.labels[code], format_percent(accepted[code])
        outcome = (
            t"up to {mean} of its scans passed as another class on average, and up to "
            t"{highest} of {label}"
            if accepted[code]
            else t"all its scans were rejected"
        )
        omitted = format_count(len(accepted), "class", "classes")
        text += t" With each of {omitted} left out of the calibration in turn, {outcome}."
    return make_info("unknown_materials", text)


def _describe_baseline_comparison(
    inputs: AssessmentInput, details: ClassificationDetails
) -> Iterator[Message]:
    """Compare the most probable classes, because the baseline rejects nothing.

    The study's p-value tests the Brier score, so it does not apply to these two accuracies.
    """
    split = (
        "test"
        if "test" in details.results_by_split and not details.rows.non_target_mask.any()
        else "cv"
    )
    if baseline := inputs.scores.get(Scope("baseline", split)):
        accuracy = format_percent(details.results_by_split[split].balanced_accuracy)
        baseline_accuracy = format_percent(baseline["balanced_accuracy"])
        yield make_info(
            "baseline_comparison",
            t"Before rejections, its likeliest class is right for {accuracy} of the samples "
            t"{SPLIT_PHRASES[split]}, and that of the best PLS-DA for {baseline_accuracy}.",
        )


def _warn_about_classes(details: ClassificationDetails) -> Iterator[Message]:
    cv, rows = details.results_by_split["cv"], details.rows
    if small := [
        f"{cv.labels[code]} ({rate.n})"
        for code, rate in cv.recalls.items()
        if rate.n < _SMALL_CLASS_SIZE
    ]:
        yield make_warning(
            "small_classes",
            t"These classes have few independent samples, so their figures are uncertain: "
            t"{format_list(small)}. Showing 90% takes {RECOMMENDED_SAMPLE_COUNT} without an error.",
        )
    if rows.non_target_mask.any():
        labels = format_list(
            rows.labels[code] for code in np.unique(rows.y_true[rows.non_target_mask])
        )
        rejection_rate = rows.compute_rate(rows.correct_mask, rows.non_target_mask)
        yield make_warning(
            "unknown_test_classes",
            t"The model has not learned {labels}, which the test set holds. Such samples count as "
            t"right when rejected, as {rejection_rate} are.",
        )


def select_confounders(details: ClassificationDetails) -> dict[str, float]:
    """Return the columns that predict the class nearly as well as the spectra do."""
    cv = details.results_by_split["cv"]
    chance = 1.0 / len(cv.recalls)
    threshold = max(cv.balanced_accuracy - _CONFOUNDER_MARGIN, (1.0 + chance) / 2.0)
    selected = {
        name: accuracy for name, accuracy in details.confounders.items() if accuracy >= threshold
    }
    return selected if len(cv.recalls) > 1 else {}


def warn_about_confounders(details: ClassificationDetails) -> Iterator[Message]:
    for column, accuracy in select_confounders(details).items():
        yield make_warning(
            "confounded_classes",
            t"The column '{column}' alone predicts the class as well as the spectra do "
            t"({format_percent(accuracy)}), so the model may have learned the occasion and not the "
            t"material. Measure the classes in mixed order, or hold out each value with "
            t"{Option('group')}.",
            option="group",
        )
    if details.merged_labels:
        labels = format_list(
            " = ".join(f"'{text}'" for text in variants) for variants in details.merged_labels
        )
        text = t"Labels that differ only in spelling were taken as one: {labels}."
        yield make_warning("labels_merged", text)
