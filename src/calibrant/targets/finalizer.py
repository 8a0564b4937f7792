"""Building, explaining and assessing the model that a study saves for a target."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data import Bools, Columns, Floats, Ints, Rows, Target
from calibrant.data.messages import Message
from calibrant.evaluate.detection_limits import DetectionLimits
from calibrant.evaluate.standards import tabulate_checks
from calibrant.model import Predictor
from calibrant.targets.types import (
    AssessmentInput,
    Explanation,
    ExplanationInput,
    FinalFit,
    ModelRole,
    PredictorFit,
    Scores,
    TargetOptions,
    Verdict,
)


@dataclass(frozen=True, eq=False)
class Finalizer[Fit: PredictorFit = Any](ABC):
    """Turns a selection of candidates into a predictor, its tables and its assessment.

    ``model_fit`` is always what ``build_predictor`` returned.
    """

    target: Target
    options: TargetOptions
    n_outputs: int

    @abstractmethod
    def build_predictor(self, fit: FinalFit, sibling: Fit | None = None) -> Fit:
        """Return the model to save. ``sibling`` is one of the same rows, whose work is reused."""

    @abstractmethod
    def build_sample_columns(
        self, model_fit: Fit, fit: FinalFit, test: Rows, linear: Floats | None
    ) -> pd.DataFrame:
        """Return predicted, status and reason of the held-out calibration rows, then of ``test``.

        ``linear`` holds the linear model's predictions of the same rows.
        """

    @abstractmethod
    def assess_model(self, inputs: AssessmentInput) -> Verdict:
        """Grade the final model, and return its headline, findings and warnings."""

    def attach_verdict(
        self, model_fit: Fit, model_role: ModelRole, verdict: Verdict, scores: Scores
    ) -> Predictor:
        """Return the predictor as it is saved, with its grade and main metrics."""
        return model_fit.model

    def flag_unusable(self, samples: pd.DataFrame) -> pd.DataFrame:
        """Return ``samples`` unchanged. An override sets an unusable model's row statuses."""
        return samples

    def compute_details(self, model_fit: Fit, cal: Rows, test: Rows, columns: Columns) -> Any:
        """Return further results for the assessment and the report, or None.

        ``columns`` has the rows of ``cal`` and then of ``test``. The result's ``metrics_by_split``
        holds the metrics, under cv and test, that only the finished model can give.
        """
        return None

    def reorder_details(self, details: Any, order: Ints) -> Any:
        """Return the result of ``compute_details`` for a sample table with rows ``order``."""
        return details

    def find_unpredicted_rows(self, model_fit: Fit, X: Floats) -> Bools:
        """Return the mask of test spectra that no metric counts, because the model has no result.

        By default there are none: a rejection is a result.
        """
        return np.zeros(len(X), bool)

    def find_outlier_candidates(self, calibration: pd.DataFrame) -> pd.Series:
        """Return the reason to check each row of the sample table ``calibration``, or ""."""
        return calibration["reason"].where(calibration["status"] == "outlier", "")

    def describe_test_outliers(self, test: pd.DataFrame) -> list[Message]:
        """Return the warnings about outliers among ``test``, the sample table's test rows."""
        return []

    def run_standard_checks(self, model_fit: Fit, test: Rows) -> pd.DataFrame:
        """Return the checklist of the standards that apply."""
        return tabulate_checks([])

    def compute_detection_limits(self, model_fit: Fit) -> DetectionLimits | None:
        return None

    def select_sensitivity_folds[Fold](self, folds: list[Fold]) -> list[Fold]:
        """Return the ``folds`` whose models' band slopes ``explain_model`` needs."""
        return []

    def explain_model(self, inputs: ExplanationInput) -> Explanation | None:
        """Return the model's sensitivity to each band and its errors by range and group."""
        return None
