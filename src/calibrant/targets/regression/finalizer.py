"""The saved regression model, with its checks, explanation and assessment."""

from dataclasses import replace

import pandas as pd

from calibrant.data import Bools, Floats, Rows
from calibrant.data.messages import Message, SampleIds, make_warning
from calibrant.evaluate.detection_limits import DetectionLimits
from calibrant.model import RegressionFit, TargetModel
from calibrant.model.predictor import UNUSABLE_REASON
from calibrant.targets.finalizer import Finalizer
from calibrant.targets.regression.assessment import (
    assess_regressor,
    build_model_verdict,
    describe_large_residuals,
)
from calibrant.targets.regression.explanation import build_explanation
from calibrant.targets.regression.predictor import build_predictor, build_sample_columns
from calibrant.targets.regression.standards import (
    build_standards_checklist,
    estimate_detection_limits,
)
from calibrant.targets.types import (
    AssessmentInput,
    Explanation,
    ExplanationInput,
    FinalFit,
    ModelRole,
    Scores,
    Verdict,
)

_SENSITIVITY_FOLD_COUNT = 5


class RegressionFinalizer(Finalizer[RegressionFit]):
    def build_predictor(self, fit: FinalFit, sibling: RegressionFit | None = None) -> RegressionFit:
        return build_predictor(self.target.name, fit, sibling)

    def build_sample_columns(
        self, model_fit: RegressionFit, fit: FinalFit, test: Rows, linear: Floats | None
    ) -> pd.DataFrame:
        return build_sample_columns(model_fit, fit, test, linear)

    def assess_model(self, inputs: AssessmentInput) -> Verdict:
        return assess_regressor(self.target.name, inputs, self.options.unit)

    def attach_verdict(
        self, model_fit: RegressionFit, model_role: ModelRole, verdict: Verdict, scores: Scores
    ) -> TargetModel:
        return replace(model_fit.model, verdict=build_model_verdict(model_role, verdict, scores))

    def flag_unusable(self, samples: pd.DataFrame) -> pd.DataFrame:
        reasons = [
            "; ".join(filter(None, [reason, UNUSABLE_REASON])) for reason in samples["reason"]
        ]
        return samples.assign(status="outlier", reason=reasons)

    def find_unpredicted_rows(self, model_fit: RegressionFit, X: Floats) -> Bools:
        return model_fit.model.assess(X)["predicted"].isna().to_numpy()

    def find_outlier_candidates(self, calibration: pd.DataFrame) -> pd.Series:
        reasons = (
            super().find_outlier_candidates(calibration),
            describe_large_residuals(calibration),
        )
        return pd.Series(
            ["; ".join(filter(None, pair)) for pair in zip(*reasons, strict=True)],
            calibration.index,
        )

    def describe_test_outliers(self, test: pd.DataFrame) -> list[Message]:
        is_unpredicted = test["predicted"].isna()
        is_outlier = (test["status"] == "outlier") & ~is_unpredicted
        if not is_outlier.any():
            return []
        samples = SampleIds.from_scans(test["sample"][is_outlier])
        rejected_count, scan_count = (is_outlier | is_unpredicted).sum(), len(test)
        text = (
            t"Test spectra that are outliers, and still counted: {samples}. "
            t"The saved model rejects {rejected_count} of {scan_count} test scans."
        )
        return [make_warning("test_outliers", text)]

    def run_standard_checks(self, model_fit: RegressionFit, test: Rows) -> pd.DataFrame:
        measured = test.take(~test.censored)
        return build_standards_checklist(model_fit, measured.X, measured.y, measured.index)

    def compute_detection_limits(self, model_fit: RegressionFit) -> DetectionLimits | None:
        return estimate_detection_limits(model_fit.model)

    def select_sensitivity_folds[Fold](self, folds: list[Fold]) -> list[Fold]:
        return folds[:: max(1, len(folds) // _SENSITIVITY_FOLD_COUNT)][:_SENSITIVITY_FOLD_COUNT]

    def explain_model(self, inputs: ExplanationInput) -> Explanation:
        return build_explanation(inputs)
