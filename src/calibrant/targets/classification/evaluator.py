"""The error rate of a saved class or one-class model."""

from collections.abc import Mapping
from typing import ClassVar

import pandas as pd

from calibrant.data import Dataset, Floats, Ints
from calibrant.data.formatting import format_number
from calibrant.evaluate.evaluator import Evaluator, ValidationSettings
from calibrant.model.classifier import LabelModel, normalize_labels
from calibrant.targets.classification.base import ClassificationDetails
from calibrant.targets.classification.validator import ClassValidator


class LabelEvaluator(Evaluator[LabelModel]):
    """The error is the percentage of scans that get a wrong label or a wrong rejection."""

    metric_phrases: ClassVar[Mapping[str, str]] = {
        "sensitivity": "a sensitivity",
        "correct": "a rate of right answers",
        "balanced_accuracy": "a balanced accuracy before rejections",
    }

    @staticmethod
    def list_used_columns(details: ClassificationDetails) -> list[str]:
        return [*details.confounders, *([details.adulterant.column] if details.adulterant else [])]

    @property
    def error_title(self) -> str:
        return "Wrong or rejected (%)"

    def format_metric(self, value: float) -> str:
        return f"{format_number(100 * value)}%"

    def normalize_references(self, references: pd.Series) -> pd.Series:
        return normalize_labels(references)

    def create_validator(
        self, data: Dataset, X: Floats, settings: ValidationSettings
    ) -> ClassValidator:
        return ClassValidator(self.predictor, data, X)

    def _aggregate_losses(self, losses: Floats, censoring: Ints) -> float:
        return 100 * float(losses.mean())

    def _format_finite_error(self, error: float) -> str:
        return f"{error:.1f}% wrong or rejected"
