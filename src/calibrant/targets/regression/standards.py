"""The ASTM E1655 and ISO 12099 checks of a regression model and its validation samples."""

from dataclasses import replace

import numpy as np
import pandas as pd

from calibrant.data import Floats, Ints, SampleIndex, format_list
from calibrant.data.samples import compute_replicate_codes
from calibrant.evaluate import standards
from calibrant.evaluate.detection_limits import DetectionLimits, compute_detection_limits
from calibrant.evaluate.standards import ASTM, MIN_TESTABLE_SAMPLES, Check
from calibrant.model import RegressionFit, TargetModel
from calibrant.model.linear import split_linear_operation
from calibrant.model.summary import compute_repeatability, count_replicated_samples
from calibrant.split import compute_group_means, encode_groups


def build_standards_checklist(
    model_fit: RegressionFit, X_test: Floats, y_test: Floats, index_test: SampleIndex
) -> pd.DataFrame:
    """Return the checklist as a table of text. The test set may be empty."""
    model = model_fit.model
    rows = model_fit.rows[model_fit.rows["trained"]]
    checks = [*run_calibration_checks(model, rows), check_spectral_residuals(model, rows)]
    if len(X_test):
        results = model.assess(X_test)
        is_scored = np.isfinite(results["predicted"].to_numpy() + y_test)
        if is_scored.any():
            samples = index_test.take(is_scored).sample
            checks += run_validation_checks(
                model, X_test[is_scored], y_test[is_scored], samples, results[is_scored]
            )
            return standards.tabulate_checks(checks)
    no_test_set = Check(ASTM, "Validation", "not applicable", note="There is no separate test set.")
    return standards.tabulate_checks([*checks, no_test_set, _check_precision(model)])


def run_calibration_checks(model: TargetModel, rows: pd.DataFrame | None = None) -> list[Check]:
    """Return the checks of technique, sample count and leverage.

    The leverage check names samples if the calibration's ``rows`` are given, and else counts them.
    """
    k = _get_component_count(model)
    leverage = Check(ASTM, "Leverage", "not applicable", note="It needs MLR, PCR or PLS.")
    if model.linear and k:
        excess = model.linear.calibration_leverage
        exceeding = f"{excess.n_above} of the calibration samples, named in the report of the fit"
        exceeding = (
            exceeding if rows is None else _format_exceeding_samples(rows, "leverage", excess.limit)
        )
        leverage = standards.build_maximum_check(
            "Leverage", excess.largest, excess.limit, exceeding
        )
    return [
        standards.build_technique_check(model.linear.technique if model.linear else None),
        _limit_to_astm_scope(
            standards.build_sample_count_check("Calibration", model.summary.n_samples, k), k
        ),
        leverage,
    ]


def check_spectral_residuals(model: TargetModel, rows: pd.DataFrame) -> Check:
    """Check the spectral residuals in ``rows``, which has the columns ``sample`` and ``q``."""
    limit, width = model.guard.outlier["q"], len(model.guard.subspace.mean)
    rms_residuals = np.sqrt(np.divide([rows["q"].max(), limit], width))
    exceeding = _format_exceeding_samples(rows, "q", limit)
    return standards.build_maximum_check(
        "Spectral residual (RMSSR)", rms_residuals[0], rms_residuals[1], exceeding
    )


def run_usefulness_checks(model: TargetModel, rmsep: float, references: Floats) -> list[Check]:
    """Check that the model beats the mean and is usable. ``references`` has one value a sample."""
    ratio_check = standards.build_error_to_reference_sd_check(
        rmsep, references, model.interval.rmsecv, model.summary.sd
    )
    return (
        [ratio_check, standards.build_grade_check(model.verdict.grade)]
        if model.verdict
        else [ratio_check]
    )


def _format_exceeding_samples(rows: pd.DataFrame, column: str, limit: float) -> str:
    """List the samples whose ``column`` exceeds ``limit``, in descending order."""
    exceeding = rows[rows[column] > limit].sort_values(column, ascending=False)
    return format_list(exceeding["sample"].unique(), 20)


def run_validation_checks(
    model: TargetModel,
    X: Floats,
    y: Floats,
    samples: Ints,
    results: pd.DataFrame,
    alpha: float = standards.ALPHA,
    tolerance: float = 0.0,
) -> list[Check]:
    """Return the checks of new samples. ``results`` is ``model.assess(X)``, without NaN.

    No reference in ``y`` may be censored. ``alpha`` and ``tolerance`` go to
    ``build_iso_checks``.
    """
    predicted = results["predicted"].to_numpy()
    iso = standards.build_iso_checks(
        y,
        predicted,
        samples,
        model.interval.rmsecv,
        _count_degrees_of_freedom(model),
        alpha,
        tolerance,
    )

    is_accepted = (results["status"] != "outlier").to_numpy()
    accepted_samples, k = encode_groups(samples[is_accepted]), _get_component_count(model)
    n = len(np.unique(accepted_samples))
    astm = [_limit_to_astm_scope(standards.build_sample_count_check("Validation", n, k), k)]
    if n >= MIN_TESTABLE_SAMPLES:
        span = model.summary.high - model.summary.low
        astm += standards.build_validation_span_checks(
            span, model.summary.sd, compute_group_means(y[is_accepted], accepted_samples)
        )
        astm.append(
            _check_agreement(model, X[is_accepted], y[is_accepted], predicted[is_accepted], n)
        )
        errors = compute_group_means((predicted - y)[is_accepted], accepted_samples)
        bias = standards.build_bias_check(float(errors.mean()), float(errors.std(ddof=1)), n)
        astm.append(replace(bias, standard=ASTM, failure_label=""))
    return [*astm, _check_precision(model, predicted, compute_replicate_codes(samples, y)), *iso]


def check_censored_samples(
    model: TargetModel, errors: Floats, excess: Floats, samples: Ints, alpha: float
) -> list[Check]:
    """Return ``standards.build_censored_checks`` against the model's cross-validated error."""
    rmsecv = model.interval.rmsecv
    return standards.build_censored_checks(
        errors, excess, samples, rmsecv, _count_degrees_of_freedom(model), alpha
    )


def _count_degrees_of_freedom(model: TargetModel) -> int:
    return max(model.interval.n_samples - 1, 1)


def estimate_repeatability(
    model: TargetModel, predicted: Floats | None = None, samples: Ints | None = None
) -> tuple[float | None, int]:
    """Return the repeatability, and the number of samples with enough scans for it.

    It comes from the new replicates if there are any, and otherwise from the calibration's.
    """
    if predicted is not None and samples is not None and samples.size:
        std = compute_repeatability(predicted, samples)
        if std is not None or model.adaptation.is_active:
            return std, count_replicated_samples(samples)
    return model.summary.repeatability, model.summary.n_replicated


def estimate_detection_limits(
    model: TargetModel, noise_sd: float | None = None, reference_sd: float | None = None
) -> DetectionLimits | None:
    """Return None unless the model is linear in a reference for which zero can mean absence."""
    fit = model.linear
    if not fit or fit.nearest_blank is None or fit.farthest_blank is None:
        return None
    if (
        _has_log_transform(model)
        or model.summary.low < 0
        or (noise_sd is None and model.adaptation.is_active)
    ):
        return None
    noise_sd = fit.noise_sd if noise_sd is None else noise_sd
    blanks = fit.nearest_blank, fit.farthest_blank
    return compute_detection_limits(blanks, noise_sd, model.interval.rmsecv, reference_sd)


def _get_component_count(model: TargetModel) -> int | None:
    return model.linear.n_components if model.linear and model.linear.technique else None


def _has_log_transform(model: TargetModel) -> bool:
    parts = split_linear_operation(model.operation)
    return bool(parts and parts[2])


def _limit_to_astm_scope(check: Check, k: int | None) -> Check:
    """Turn a pass into "not applicable" without ``k``, on which the required count depends."""
    return check if k or check.outcome != "pass" else replace(check, outcome="not applicable")


def _check_agreement(model: TargetModel, X: Floats, y: Floats, predicted: Floats, n: int) -> Check:
    size, k, leverage = (
        model.summary.n_samples,
        _get_component_count(model),
        model.compute_leverage(X),
    )
    degrees_of_freedom = size - (k or 0) - 1
    if k is None or leverage is None or degrees_of_freedom < 1 or _has_log_transform(model):
        note = "It needs MLR, PCR or PLS of the untransformed reference."
        return Check(ASTM, "Agreement", "not applicable", note=note)
    sec = model.summary.rmsec * np.sqrt(size / degrees_of_freedom)
    return standards.build_agreement_check(
        predicted - y, leverage + 1 / size, sec, degrees_of_freedom, n
    )


def _check_precision(
    model: TargetModel, predicted: Floats | None = None, samples: Ints | None = None
) -> Check:
    return standards.build_precision_check(*estimate_repeatability(model, predicted, samples))
