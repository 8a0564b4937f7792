"""The validation of a regression model on new samples with reference values."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import Dataset, Floats, Ints, SampleIndex, Target
from calibrant.data.censoring import compute_errors_beyond_bounds, select_informative_rows
from calibrant.data.messages import Message, SampleIds, make_warning
from calibrant.data.samples import compute_replicate_codes
from calibrant.evaluate import standards
from calibrant.evaluate.control_chart import find_alarms
from calibrant.evaluate.evaluator import ValidationSettings, Validator
from calibrant.evaluate.metrics import compute_censored_metrics
from calibrant.evaluate.standards import Check
from calibrant.evaluate.validation import BaseValidation, RegressionValidation
from calibrant.model import TargetModel
from calibrant.split import compute_group_means, encode_groups, find_first_rows, index_samples
from calibrant.targets.regression.standards import (
    check_censored_samples,
    check_spectral_residuals,
    estimate_detection_limits,
    estimate_repeatability,
    run_calibration_checks,
    run_usefulness_checks,
    run_validation_checks,
)

# Good instruments differ slightly, and censoring truncates the exact references, which shifts their
# bias and slope. In both cases these count only from this fraction of the RMSECV, at which they
# raise the error by 12%.
_TOLERANCE_FRACTION = 0.5


class RegressionValidator(Validator):
    advice = "with references, and better 20"
    model: TargetModel

    def __init__(
        self, model: TargetModel, data: Dataset, X: Floats, settings: ValidationSettings
    ) -> None:
        self.model, self.data, self.X, self.settings = model, data, X, settings
        self.target = Target.from_numeric_column(data.table, model.name)
        self.scans = model.assess(X)
        self.scans.insert(0, "sample", data.ids)
        self.scans.insert(1, "reference", self.target.values)
        self.scans["censoring"] = self.target.censoring
        self.y, self.predicted = self.target.values, self.scans["predicted"].to_numpy()

    def find_exclusions(self) -> NDArray[Any]:
        reasons = self.model.find_training_overlap(self.X, self.data.ids, self.y)
        reasons = np.where(np.isnan(self.predicted), self.scans["reason"], reasons)
        return np.where(self.target.exclusion_reasons == "", reasons, self.target.exclusion_reasons)

    def index_rows(self, rows: Ints, groups: NDArray[Any] | None) -> SampleIndex:
        # A shared limit is no evidence of replicates.
        references = np.where(self.target.censored, np.nan, self.y)[rows]
        return index_samples(self.X[rows], self.data.ids[rows], groups, references)

    def evaluate_level(
        self, rows: Ints, index: SampleIndex, alpha: float
    ) -> tuple[dict[str, Any], list[Check]]:
        metrics = self._compute_metrics(rows, index)
        checks = self._run_prediction_error_checks(rows, index, metrics, alpha, is_level=True)
        return metrics, [
            _reevaluate_check_at_alpha(check, alpha)
            for check in standards.select_decisive_checks(checks)
        ]

    def evaluate_all(self, rows: Ints, index: SampleIndex, alpha: float) -> RegressionValidation:
        model, metrics = self.model, self._compute_metrics(rows, index)
        scans = self.scans.iloc[rows].reset_index(drop=True)
        replicates = compute_replicate_codes(index.sample, self.y[rows])
        repeatability, _ = estimate_repeatability(model, self.predicted[rows], replicates)
        q = model.guard.compute_distances(model.adaptation.spectra.apply(self.X[rows]))["q"]
        informative = select_informative_rows(self.y[rows], self.target.censoring[rows])
        references = compute_group_means(self.y[rows][informative], index.take(informative).sample)
        return RegressionValidation(
            name=model.name,
            description=model.description,
            metrics=metrics | {"rejected": self._compute_rejected_fraction(rows)},
            checks=[
                *run_calibration_checks(model),
                check_spectral_residuals(model, scans.assign(q=q)),
                *self._run_prediction_error_checks(rows, index, metrics, alpha),
                *run_usefulness_checks(model, metrics["rmse"], references),
            ],
            scans=scans,
            chart=self._build_control_chart(rows, index.sample),
            expected_error=model.interval.rmsecv,
            repeatability=repeatability,
            detection=estimate_detection_limits(model, repeatability, self.settings.reference_sd),
        )

    def describe_settings(self) -> list[Message]:
        return self.settings.time_messages

    def describe_result(self, result: BaseValidation) -> list[Message]:
        outlier_ids = result.scans.query("status == 'outlier'")["sample"].unique()
        if not len(outlier_ids) or self.model.is_unusable:
            return []
        samples = SampleIds(outlier_ids)
        text = (
            t"The figures for '{result.name}' include spectra that predict marks as outliers: "
            t"{samples}."
        )
        return [make_warning("outliers_counted", text)]

    def _compute_metrics(self, rows: Ints, index: SampleIndex) -> dict[str, Any]:
        scans, (lower, upper) = self.scans.iloc[rows], self.target.bounds
        covered = (scans["lower"] <= upper[rows]) & (scans["upper"] >= lower[rows])
        censoring = self.target.censoring[rows]
        metrics = compute_censored_metrics(
            self.y[rows], self.predicted[rows], index.sample, censoring
        )
        # A loose limit overlaps any interval.
        covered = covered[select_informative_rows(self.y[rows], censoring)]
        return metrics | {"coverage": float(covered.mean())}

    def _compute_rejected_fraction(self, rows: Ints) -> float:
        """Count flat scans too, which are not among ``rows`` because they have no prediction."""
        counted = np.isnan(self.predicted) & np.isfinite(self.X).all(axis=1) & np.isfinite(self.y)
        counted[rows] = True
        return float((self.scans["status"][counted] == "outlier").mean())

    def _run_prediction_error_checks(
        self,
        rows: Ints,
        index: SampleIndex,
        metrics: dict[str, Any],
        alpha: float,
        is_level: bool = False,
    ) -> list[Check]:
        limits, censored = self.settings.limits, self.target.censored[rows]
        checks = standards.build_user_limit_checks(
            metrics["rmse"], metrics["bias"], limits.get("max_rmsep"), limits.get("max_bias")
        )
        has_tolerance = is_level or censored.any()
        tolerance = _TOLERANCE_FRACTION * self.model.interval.rmsecv if has_tolerance else 0.0
        exact, samples = rows[~censored], index.take(~censored).sample
        checks += run_validation_checks(
            self.model,
            self.X[exact],
            self.y[exact],
            samples,
            self.scans.iloc[exact],
            alpha,
            tolerance,
        )
        if censored.any():
            checks += check_censored_samples(
                self.model,
                self._compute_errors(rows[censored]),
                (self.y - self.predicted)[rows[censored]] * self.target.censoring[rows[censored]],
                index.take(censored).sample,
                alpha,
            )
        return checks

    def _compute_errors(self, rows: Ints) -> Floats:
        return compute_errors_beyond_bounds(self.predicted, *self.target.bounds)[rows]

    def _build_control_chart(self, rows: Ints, samples: Ints) -> pd.DataFrame:
        times, points = self.settings.times[rows], samples
        # A check sample that is scanned again on another day is a new point on the chart.
        if times.dtype.kind == "M":
            days = encode_groups(times.astype("datetime64[D]").astype(np.int64))
            points = encode_groups(samples * len(samples) + days)
        chart = pd.DataFrame(
            {
                "sample": self.data.ids[rows][find_first_rows(points)],
                "time": times[find_first_rows(points)],
                "residual": compute_group_means(self._compute_errors(rows), points),
            }
        )
        chart = chart.dropna().sort_values("time", kind="stable", ignore_index=True)
        chart["alarm"] = find_alarms(chart["residual"].to_numpy(), self.model.interval.rmsecv)
        return chart


def _reevaluate_check_at_alpha(check: Check, alpha: float) -> Check:
    """Return a standard's test, which is at 5%, as a test of calibrant's at ``alpha``."""
    if check.standard != standards.ISO or check.p_value is None:
        return check
    return standards.build_p_value_check(
        check.check, check.p_value, alpha, check.note, check.failure_label
    )
