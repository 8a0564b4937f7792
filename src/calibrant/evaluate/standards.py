"""Checks computed after ISO 12099 and ASTM E1655. Residuals are predicted minus reference."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import bdtr, fdtrc, fdtri, stdtr, stdtrit

from calibrant.data import Floats, Ints
from calibrant.evaluate.metrics import metrics
from calibrant.split import compute_group_means

ISO, ASTM, CALIBRANT = "ISO 12099", "ASTM E1655", "calibrant"
ALPHA = 0.05
MIN_TESTABLE_SAMPLES = 3
COMBINED_CHECK, GRADE_CHECK, ERROR_RATIO_CHECK = (
    "All three tests",
    "Verdict of the fit",
    "Error against spread",
)
LIMIT_SIDE_CHECK, LIMIT_DISTANCE_CHECK = "Side of the limit", "Distance from the limit"
USER_LIMITS = "Your limits"
# Below this R², the RMSE is still nine tenths of that of predicting the mean.
MIN_USABLE_R2 = 0.2
Outcome = Literal["pass", "fail", "not applicable", "validation set inadequate", "review"]
INADEQUATE: Outcome = "validation set inadequate"


@dataclass(frozen=True)
class Check:
    """One line of a checklist. It passes if ``value`` has the ``relation`` to ``limit``."""

    standard: str
    check: str
    outcome: Outcome
    value: float | str | None = None
    relation: str = ""
    limit: float | str | None = None
    note: str = ""
    p_value: float | None = None
    # The name of the check in a headline, if its failure can fail a validation.
    failure_label: str = ""


def select_decisive_checks(checks: list[Check]) -> list[Check]:
    """Return the checks that decide a regression's outcome. User limits replace the error tests."""
    limits = [check for check in checks if check.standard == USER_LIMITS]
    names = {GRADE_CHECK, ERROR_RATIO_CHECK, LIMIT_SIDE_CHECK}
    if not limits:
        names |= {COMBINED_CHECK, LIMIT_DISTANCE_CHECK}
    elif not any("RMSEP" in check.check for check in limits):
        # A limit of the bias alone says nothing of the scatter.
        names |= {"SEP", LIMIT_DISTANCE_CHECK}
    return limits + [check for check in checks if check.check in names]


def build_p_value_check(
    name: str, p_value: float, alpha: float, note: str, failure_label: str
) -> Check:
    """Return a check of calibrant's own that fails if ``p_value`` is below ``alpha``."""
    return Check(
        CALIBRANT,
        name,
        _get_outcome(p_value >= alpha),
        p_value,
        "≥",
        alpha,
        note,
        p_value,
        failure_label,
    )


def tabulate_checks(checks: Iterable[Check]) -> pd.DataFrame:
    """Return ``checks`` as a table of text."""
    rows = []
    for check in checks:
        limit = f"{check.relation} {_format_cell(check.limit)}".strip()
        rows.append(
            (
                check.standard,
                check.check,
                _format_cell(check.value),
                limit,
                check.outcome,
                check.note,
            )
        )
    return pd.DataFrame(rows, columns=["standard", "check", "value", "limit", "outcome", "note"])


def _format_cell(value: float | str | None) -> str:
    return "" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)


def _get_outcome(has_passed: Any, otherwise: Outcome = "fail") -> Outcome:
    return "pass" if has_passed else otherwise


def build_bias_check(bias: float, sep: float, n: int) -> Check:
    """Test the mean error of ``n`` samples against zero, by a two-sided t test."""
    error = sep / np.sqrt(n)
    p = _compute_two_sided_p_value(bias, error, n - 1)
    limit = float(stdtrit(n - 1, 1 - ALPHA / 2) * error)
    note = "Mean of predicted minus reference."
    return Check(
        ISO, "Bias", _get_outcome(p >= ALPHA), float(bias), "within ±", limit, note, p, "bias"
    )


def build_user_limit_checks(
    rmsep: float, bias: float, max_rmsep: float | None, max_bias: float | None
) -> list[Check]:
    """Return a check for each of ``max_rmsep`` and ``max_bias`` that is given."""
    lines = (("RMSEP", rmsep, "≤", max_rmsep), ("bias", bias, "within ±", max_bias))
    return [
        Check(
            USER_LIMITS,
            f"Limit of the {name}",
            _get_outcome(abs(value) <= limit),
            float(value),
            relation,
            float(limit),
            failure_label=f"your {name} limit of {limit:g}",
        )
        for name, value, relation, limit in lines
        if limit is not None
    ]


def build_sep_check(sep: float, n: int, baseline: float, baseline_degrees: int) -> Check:
    """Test ``sep`` against the model's cross-validated error, ``baseline``, by an F test."""
    with np.errstate(divide="ignore"):
        p = float(fdtrc(n - 1, baseline_degrees, np.divide(sep, baseline) ** 2)) if sep else 1.0
    limit = float(baseline * np.sqrt(fdtri(n - 1, baseline_degrees, 1 - ALPHA)))
    note = f"F test against the model's cross-validated error of {baseline:.3g}."
    return Check(ISO, "SEP", _get_outcome(p >= ALPHA), float(sep), "≤", limit, note, p, "SEP")


def build_slope_check(slope: float, predicted_sd: float, residual_sd: float, n: int) -> Check:
    """Test the slope of reference on prediction against 1, by a two-sided t test."""
    if not np.isfinite(slope):
        return Check(ISO, "Slope", "not applicable", note="The predictions do not vary.")
    error = residual_sd / (predicted_sd * np.sqrt(n - 1))
    p = _compute_two_sided_p_value(slope - 1, error, n - 2)
    limit = float(stdtrit(n - 2, 1 - ALPHA / 2) * error)
    note = "Reference regressed on prediction."
    return Check(
        ISO, "Slope", _get_outcome(p >= ALPHA), float(slope), "within 1 ±", limit, note, p, "slope"
    )


def _compute_two_sided_p_value(
    deviation: float, standard_error: float, degrees_of_freedom: int
) -> float:
    return (
        float(2 * stdtr(degrees_of_freedom, -abs(deviation) / standard_error))
        if standard_error
        else float(deviation == 0)
    )


def build_iso_checks(
    y: Floats,
    predicted: Floats,
    samples: Ints,
    baseline: float,
    baseline_degrees: int,
    alpha: float = ALPHA,
    tolerance: float = 0.0,
) -> list[Check]:
    """Return the bias, SEP and slope tests at 5% each, and a combined test at level ``alpha``.

    Bias and slope are tested on the means of replicate scans. SEP is that of single scans, as is
    ``baseline``, the model's RMSECV. The combined test ignores a bias or slope that moves the
    results by less than ``tolerance`` (root mean square).
    """
    n = int(samples.max(initial=-1)) + 1
    count_check = Check(ISO, "Independent samples", _get_outcome(n >= 20, INADEQUATE), n, "≥", 20)
    if n < MIN_TESTABLE_SAMPLES:
        return [count_check]
    reference, estimate = compute_group_means(y, samples), compute_group_means(predicted, samples)
    means = metrics(reference, estimate)
    line_residuals = reference - means["intercept"] - means["slope"] * estimate
    residual_sd = np.sqrt(line_residuals @ line_residuals / (n - 2))
    sep = build_sep_check(metrics(y, predicted, samples)["sep"], n, baseline, baseline_degrees)

    def run_tests(error_factor: float) -> list[Check]:
        return [
            build_bias_check(means["bias"], error_factor * means["sep"], n),
            sep,
            build_slope_check(
                means["slope"], float(estimate.std(ddof=1)), error_factor * residual_sd, n
            ),
        ]

    # A correct calibration has sampling error in its own bias and slope.
    adjusted_tests = run_tests(np.sqrt(1 + n / (baseline_degrees + 1)))
    shifts = {"bias": means["bias"], "slope": (means["slope"] - 1) * estimate.std()}
    p_values = {
        test.failure_label: test.p_value
        for test in adjusted_tests
        if test.p_value is not None and abs(shifts.get(test.failure_label, np.inf)) >= tolerance
    }
    level = 1 - (1 - alpha) ** (1 / len(adjusted_tests))
    note = (
        "Calibrant's own rule, which decides in place of the bias, SEP and slope tests: their "
        "smallest p-value, allowing for the calibration's sampling error, against Šidák's limit. "
        f"With normal errors, a good model fails it one time in {1 / alpha:.0f}, and more often "
        "with real ones."
    )
    if tolerance:
        note += f" It ignores a bias or slope that moves results by under {tolerance:.3g}."
    failure_label = " and ".join(name for name, p_value in p_values.items() if p_value < level)
    return [
        count_check,
        *run_tests(1.0),
        build_p_value_check(COMBINED_CHECK, min(p_values.values()), level, note, failure_label),
    ]


def build_censored_checks(
    errors: Floats,
    excess: Floats,
    samples: Ints,
    rmsecv: float,
    degrees_of_freedom: int,
    alpha: float,
) -> list[Check]:
    """Return the tests of scans whose references are limits, such as ``<0.1``.

    ``errors`` are the distances to the allowed ranges, and ``excess`` is positive for a prediction
    on the wrong side of its limit. Both tests assume the hardest case for a good model, in which
    every true value lies at its limit, and each has a third of the false-alarm rate ``alpha``.
    """
    wrong_side = compute_group_means(excess, samples) > 0
    wrong_count, n = int(wrong_side.sum()), len(wrong_side)
    side_p = float(bdtr(n - wrong_count, n, 0.5))
    side_note = (
        f"{wrong_count} of {n} samples with a limit for a reference are predicted on its wrong "
        "side. The value is the chance of so many for a good model."
    )
    distance = float(np.sqrt(np.mean(errors**2)))
    distance_p = (
        float(fdtrc(n, degrees_of_freedom, (distance / rmsecv) ** 2))
        if rmsecv
        else float(not distance)
    )
    distance_note = (
        f"Those samples miss their allowed range by {distance:.3g} (root mean square). The value "
        f"is the p-value of an F test against the cross-validated error of {rmsecv:.3g}."
    )
    side_fault = f"{wrong_count} of {n} samples on the wrong side of their limit"
    return [
        build_p_value_check(LIMIT_SIDE_CHECK, side_p, alpha / 3, side_note, side_fault),
        build_p_value_check(
            LIMIT_DISTANCE_CHECK, distance_p, alpha / 3, distance_note, "errors beyond a limit"
        ),
    ]


def build_error_to_reference_sd_check(
    rmsep: float, references: Floats, rmsecv: float, calibration_sd: float
) -> Check:
    """Check that the model beats the mean. The standards only compare it with its own RMSECV.

    Few or similar validation samples cannot show that, so ``calibration_sd`` may stand in for their
    standard deviation. The larger of ``rmsep`` and ``rmsecv`` is used then, because predicting the
    mean has a small error on samples near it.
    """
    ratio = max(rmsep, rmsecv) / calibration_sd if calibration_sd else np.inf
    if len(references) >= 20 and np.ptp(references):
        ratio = min(ratio, rmsep / float(references.std(ddof=1)))
    limit, failure_label = float(np.sqrt(1 - MIN_USABLE_R2)), "an error near the references' spread"
    note = "The error as a share of the references' standard deviation, here or in the calibration."
    return Check(
        CALIBRANT,
        ERROR_RATIO_CHECK,
        _get_outcome(ratio <= limit),
        float(ratio),
        "≤",
        limit,
        note,
        failure_label=failure_label,
    )


def build_grade_check(grade: str) -> Check:
    outcome, failure_label = _get_outcome(grade != "unusable"), "the verdict of its fit (unusable)"
    return Check(
        CALIBRANT, GRADE_CHECK, outcome, grade, "", "good or rough", failure_label=failure_label
    )


def build_technique_check(technique: str | None) -> Check:
    note = "" if technique else "This model is outside the standard's scope."
    outcome = _get_outcome(technique, "not applicable")
    return Check(ASTM, "Technique", outcome, technique or "other", "", "MLR, PCR or PLS", note)


def build_sample_count_check(
    role: Literal["Calibration", "Validation"], n: int, k: int | None
) -> Check:
    """Check the sample count ``n`` of a model with ``k`` components, or None for other models."""
    minimum, per_term = (24, 6) if role == "Calibration" else (20, 4)
    limit = minimum if k is None else max(minimum, per_term * (k + 1) + 1)
    outcome = _get_outcome(n >= limit, "fail" if role == "Calibration" else INADEQUATE)
    note = f"At least {minimum}" + ("" if k is None else f", and above {per_term}(k + 1); k = {k}")
    note += "." if role == "Calibration" else ". Extrapolations do not count."
    return Check(ASTM, f"{role} samples", outcome, n, "≥", limit, note)


def build_maximum_check(name: str, largest: float, limit: float, exceeding: str) -> Check:
    """Ask for a review if ``largest`` exceeds ``limit``. ``exceeding`` names those samples."""
    note = f"Above the limit: {exceeding}." if largest > limit else ""
    return Check(ASTM, name, _get_outcome(largest <= limit, "review"), largest, "≤", limit, note)


def build_validation_span_checks(
    calibration_range: float, calibration_sd: float, validation: Floats
) -> list[Check]:
    """Check that the ``validation`` references cover the calibration's range and deviation."""
    ratios = {
        "Validation range": np.ptp(validation) / calibration_range,
        "Validation spread": validation.std(ddof=1) / calibration_sd,
    }
    note = "As a share of the calibration's. It describes the samples, not the model."
    return [
        Check(ASTM, name, _get_outcome(ratio >= 0.95, INADEQUATE), float(ratio), "≥", 0.95, note)
        for name, ratio in ratios.items()
    ]


def build_agreement_check(
    errors: Floats, leverage: Floats, sec: float, degrees_of_freedom: int, n: int
) -> Check:
    """Check that 95% of the results lie within t·SEC·√(1 + h). ``n`` counts samples, not scans."""
    limits = stdtrit(degrees_of_freedom, 1 - ALPHA / 2) * sec * np.sqrt(1 + leverage)
    coverage = float(np.mean(np.abs(errors) <= limits))
    p = float(bdtr(round(coverage * n), n, 0.95))
    note = "Share within t·SEC·√(1 + h). It fails only if a binomial test finds the shortfall real."
    return Check(ASTM, "Agreement", _get_outcome(p >= ALPHA), coverage, "about", 0.95, note, p)


def build_precision_check(repeatability: float | None, n_replicated: int) -> Check:
    has_replicates = repeatability is not None and n_replicated >= 3
    note = "Standard deviation of replicate scans. It needs 3 samples with 6 scans each."
    return Check(
        ASTM, "Precision", _get_outcome(has_replicates, "not applicable"), repeatability, note=note
    )
