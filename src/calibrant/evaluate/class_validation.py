"""The validation result and the checks of a class or one-class model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from calibrant.data import format_list
from calibrant.evaluate.classification_metrics import (
    MIN_CLASS_RATE,
    MIN_OVERALL_RATE,
    RECOMMENDED_SAMPLE_COUNT,
    AdulterantLevels,
    ClassificationResults,
    Rate,
    format_percent,
)
from calibrant.evaluate.standards import (
    ALPHA,
    CALIBRANT,
    GRADE_CHECK,
    INADEQUATE,
    MIN_TESTABLE_SAMPLES,
    Check,
    Outcome,
)
from calibrant.evaluate.validation import BaseValidation
from calibrant.model.classifier import ClassModel, LabelModel


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassValidation(BaseValidation):
    """The result for a class or one-class target.

    ``adulterant`` holds the column of added amounts, if the table has one.
    """

    results: ClassificationResults
    adulterant: AdulterantLevels | None

    def format_metrics(self, metrics: dict[str, Any]) -> str:
        keys = (
            ("sensitivity", "specificity") if self.results.n_known == 1 else ("correct", "rejected")
        )
        rates = ", ".join(f"{key} {format_percent(metrics[key])}" for key in keys if key in metrics)
        return f"{rates} on {metrics['n']} samples"

    def list_untested(self) -> list[str]:
        absent = [f"{self.name} {label}" for label in _list_absent_classes(self.results)]
        if self.results.n_known == 1 and not self.results.non_target_mask.any():
            absent.append("rejection of other materials")
        return [*absent, *super().list_untested()]

    def to_summary(self) -> dict[str, Any]:
        return super().to_summary() | {
            "classes": self.results.build_class_table().to_dict("records")
        }


def iter_overall_checks(model: LabelModel, results: ClassificationResults) -> Iterator[Check]:
    """Yield the checks of the whole validation set."""
    if model.is_unusable:
        yield Check(
            CALIBRANT, GRADE_CHECK, "fail", "unusable", failure_label="the verdict of its fit"
        )
    known_mask, is_one_class = ~results.non_target_mask, results.n_known == 1
    if (known_count := results.index.take(known_mask).n_samples) < MIN_TESTABLE_SAMPLES:
        # A model that rejects every scan would pass all the other checks.
        noun = "genuine samples" if is_one_class else "samples of known classes"
        note = f"Add new samples of {format_list(model.classes)}, under IDs of their own."
        title, failure_label = f"Number of {noun}", f"too few {noun}"
        yield Check(
            CALIBRANT,
            title,
            "fail",
            str(known_count),
            "≥",
            str(MIN_TESTABLE_SAMPLES),
            note,
            failure_label=failure_label,
        )
    if not is_one_class and known_mask.any():
        accuracy = results.take(known_mask).balanced_accuracy
        outcome: Outcome = "pass" if accuracy >= MIN_CLASS_RATE else "fail"
        title = "Balanced accuracy before rejections"
        yield Check(
            CALIBRANT,
            title,
            outcome,
            format_percent(accuracy),
            "≥",
            format_percent(MIN_CLASS_RATE),
            failure_label="accuracy",
        )
    yield from _iter_rate_checks(model, results, ALPHA)
    if absent := _list_absent_classes(results):
        yield Check(
            CALIBRANT, "Every class tested", INADEQUATE, note=f"None of {format_list(absent)}."
        )
    if known_mask.all():
        note = "Add the frauds, or other materials, that it must reject."
        yield Check(CALIBRANT, "Other materials tested", INADEQUATE, note=note)


def _list_absent_classes(results: ClassificationResults) -> list[str]:
    """Return the model's classes of which ``results`` has no scan."""
    return [results.labels[code] for code in range(results.n_known) if code not in results.recalls]


def iter_level_checks(
    model: LabelModel, results: ClassificationResults, alpha: float
) -> Iterator[Check]:
    """Yield the checks of one level.

    A level has few samples, so a check fails only if its shortfall is significant at ``alpha``.
    """
    yield _build_rate_check(
        "Right", results.compute_rate(results.correct_mask), MIN_CLASS_RATE, "accuracy", alpha
    )
    yield from _iter_rate_checks(model, results, alpha)


def _iter_rate_checks(
    model: LabelModel, results: ClassificationResults, alpha: float
) -> Iterator[Check]:
    """Yield a check of each label's recall, and of the acceptance of known classes."""
    # A class model rejects this fraction of true members by design.
    intended_rejection = model.alpha if isinstance(model, ClassModel) else 0.0
    for code, rate in results.recalls.items():
        label, is_known = results.labels[code], code < results.n_known
        verb = "rejected" if not is_known else "accepted" if results.n_known == 1 else "named"
        limit = MIN_OVERALL_RATE * (1.0 - intended_rejection * is_known)
        yield _build_rate_check(f"{label} {verb}", rate, limit, label, alpha)
    if results.n_known > 1 and not results.non_target_mask.all():
        accepted = results.compute_rate(~results.rejected_mask, ~results.non_target_mask)
        limit = max(1.0 - 2.0 * intended_rejection, 0.0)
        yield _build_rate_check(
            "Known classes recognised", accepted, limit, "too many outliers", alpha
        )


def _build_rate_check(
    title: str, rate: Rate, limit: float, failure_label: str, alpha: float
) -> Check:
    """Fail if the whole interval of ``rate``, at confidence 1 - ``alpha``, is below ``limit``."""
    rate = Rate.from_fraction(rate.value, rate.n, alpha)
    outcome: Outcome = "pass"
    note = ""
    if rate.upper < limit:
        outcome = "fail"
    elif rate.value < limit:
        outcome, note = "review", "Below the limit, though chance could explain it."
    elif rate.n < RECOMMENDED_SAMPLE_COUNT:
        outcome = INADEQUATE
        note = f"{rate.n} independent samples; showing 90% takes {RECOMMENDED_SAMPLE_COUNT}."
    return Check(
        CALIBRANT,
        title,
        outcome,
        str(rate),
        "≥",
        format_percent(limit),
        note,
        failure_label=failure_label,
    )
