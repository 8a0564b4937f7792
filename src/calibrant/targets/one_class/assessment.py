"""The grade, headline, findings and warnings of a one-class model."""

from string.templatelib import Template

import numpy as np

from calibrant.data import format_list
from calibrant.data.messages import Message, join_messages, make_info, make_warning
from calibrant.evaluate.classification_metrics import (
    MIN_OVERALL_RATE,
    ClassificationResults,
    Rate,
    format_percent,
)
from calibrant.targets.classification.assessment import (
    MAX_CHANCE_P_VALUE,
    MIN_SKILL,
    SPLIT_PHRASES,
    find_low_sensitivity_classes,
    select_confounders,
    select_known_class_results,
    warn_about_confounders,
)
from calibrant.targets.classification.base import ClassificationDetails
from calibrant.targets.types import AssessmentInput, Verdict


def assess_one_class_model(name: str, inputs: AssessmentInput) -> Verdict:
    """Grade a one-class model by its acceptance of members and rejection of other materials."""
    details: ClassificationDetails = inputs.details
    warnings = (*warn_about_confounders(details), *inputs.warnings)
    findings = [
        make_info(
            "acceptance_rates",
            t"{SPLIT_PHRASES[split].capitalize()}, {_describe_acceptance(results)}.",
        )
        for split, results in details.results_by_split.items()
    ]
    outcomes = (
        t"{_summarise_acceptance(results)} {SPLIT_PHRASES[split]}"
        for split, results in details.results_by_split.items()
    )
    genuine = details.rows.labels[0]
    outcome = t"test for {genuine} {join_messages(outcomes, ', and ')}"
    if not details.rows.non_target_mask.any():
        text = t"No other material was tested. Validate it on the frauds that you expect."
        findings.append(make_info("no_other_materials", text))
        text = t"The {outcome}; what it rejects is still unknown."
        headline = make_info("rejection_untested", text)
        return Verdict("rough", headline, tuple(findings), warnings)
    if failure := describe_one_class_failure(details.results_by_split["cv"]):
        headline = make_warning(
            "unusable_model", t"There is no usable model for {name}: the {outcome}."
        )
        return Verdict("unusable", headline, (failure, *findings), warnings)
    rejection_rates = {
        (split, results.labels[code]): rate
        for split, results in details.results_by_split.items()
        for code, rate in results.recalls.items()
        if code
    }
    (split, label), lowest = min(rejection_rates.items(), key=lambda item: item[1].value)
    materials = dict.fromkeys(material for _, material in rejection_rates)
    if len(materials) > 1:
        scope = SPLIT_PHRASES[split]
        text = t"Hardest to catch is {label}: {lowest} of its samples are rejected {scope}."
        findings.append(make_info("hardest_material", text))
    text = (
        t"It was tested against {format_list(materials)}, which had no say in the model. No other "
        t"material was tested."
    )
    findings.append(make_info("tested_materials", text))
    rejects_members = any(
        map(find_low_sensitivity_classes, select_known_class_results(details).values())
    )
    if lowest.value >= MIN_OVERALL_RATE and not (rejects_members or select_confounders(details)):
        headline = make_info("usable_model", t"The {outcome}.")
        return Verdict("good", headline, tuple(findings), warnings)
    headline = make_info("screening_model", t"The {outcome}: use it for screening only.")
    return Verdict("rough", headline, tuple(findings), warnings)


def describe_one_class_failure(cv: ClassificationResults) -> Message | None:
    """Require that other materials are rejected clearly more often than members.

    A small number of other samples is no failure if at least half of them are rejected.
    """
    if not cv.non_target_mask.any():
        return None
    binary = ClassificationResults(
        ("", ""), cv.non_target_mask.astype(np.intp), cv.predictions, cv.index
    )
    if 2.0 * binary.balanced_accuracy - 1.0 < MIN_SKILL / 2:
        minimum = 0.5 + MIN_SKILL / 4
        return make_info(
            "accuracy_below_minimum",
            t"It is unusable because it treats other samples much as genuine ones. In "
            t"cross-validation, the rates of genuine samples accepted and of other samples "
            t"rejected average {binary.balanced_accuracy:.1%}, and a usable model needs "
            t"{minimum:.2%}.",
        )
    p_value, rejection_rate = binary.compute_chance_p_value(), binary.recalls[1].value
    if p_value >= MAX_CHANCE_P_VALUE and rejection_rate < 0.5:
        return make_info(
            "not_significant",
            t"It is unusable because in cross-validation it rejects fewer than half of the other "
            t"samples, and with so few independent samples that could be luck "
            t"(p = {p_value:.2g}). A usable model rejects at least half, or has p below "
            t"{MAX_CHANCE_P_VALUE}. Add samples from more lots.",
        )
    return None


def _compute_sensitivity_specificity(results: ClassificationResults) -> tuple[Rate, Rate]:
    """Return the sensitivity and the specificity. A rate without samples has ``n`` = 0."""
    return (
        results.compute_rate(results.correct_mask, ~results.non_target_mask),
        results.compute_rate(results.correct_mask, results.non_target_mask),
    )


def _describe_acceptance(results: ClassificationResults) -> Template:
    sensitivity, specificity = _compute_sensitivity_specificity(results)
    clauses = []
    if sensitivity.n:
        clauses.append(t"{sensitivity} of genuine samples are accepted")
    if specificity.n:
        clauses.append(t"{specificity} of other samples are rejected")
    return join_messages(clauses, ", and ")


def _summarise_acceptance(results: ClassificationResults) -> Template:
    genuine_rate, other_rate = _compute_sensitivity_specificity(results)
    clauses = []
    if genuine_rate.n:
        sensitivity = format_percent(genuine_rate.value)
        clauses.append(t"accepts {sensitivity} of genuine samples")
    if other_rate.n:
        specificity = format_percent(other_rate.value)
        clauses.append(t"rejects {specificity} of other samples")
    return join_messages(clauses, " and ")
