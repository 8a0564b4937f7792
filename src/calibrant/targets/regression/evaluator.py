"""The RMSE, bias correction and reference checks of a saved regression model."""

import math
from collections.abc import Iterable, Mapping
from typing import ClassVar

import numpy as np
import pandas as pd

from calibrant.data import CalibrantError, Dataset, Floats, Ints, Target, format_list
from calibrant.data.censoring import UNCENSORED
from calibrant.data.formatting import format_count, format_number, format_title
from calibrant.evaluate.evaluator import Evaluator, ValidationSettings
from calibrant.evaluate.metrics import select_scored_rows
from calibrant.model import TargetModel
from calibrant.model.predictor import get_censoring
from calibrant.quality.reference_level import find_implausible_references
from calibrant.targets.regression.validator import RegressionValidator


class RegressionEvaluator(Evaluator[TargetModel]):
    text_columns = ()
    limit_options = ("max_rmsep", "max_bias")
    max_sample_weight = math.inf
    metric_phrases: ClassVar[Mapping[str, str]] = {"rmse": "an error"}

    @property
    def error_title(self) -> str:
        return format_title("RMSE", self.unit)

    def compute_residuals(self, rows: pd.DataFrame) -> Floats:
        residuals = rows["predicted"].to_numpy(float) - rows["reference"].to_numpy(float)
        return np.where(get_censoring(rows) == UNCENSORED, residuals, np.nan)

    def compute_corrected_losses(self, rows: pd.DataFrame, bias: Floats | float) -> Floats:
        corrected = rows["predicted"].to_numpy(float) - bias
        return self.predictor.compute_losses(rows.assign(predicted=corrected))

    def is_increase_confirmed(
        self, losses: pd.Series, previous_losses: pd.Series, groups: pd.Series
    ) -> bool:
        """A large rise of the RMSE counts even if a few samples cause it."""
        return True

    def check_new_references(self, datasets: Iterable[Dataset]) -> None:
        model, name, examples = self.predictor, self.predictor.name, {}
        for dataset in datasets:
            references, predictions = dataset.reference(name), model.assess(dataset.X)
            cells, predicted = dataset.labels(name), predictions["predicted"]
            for row in np.flatnonzero(find_implausible_references(model, predictions, references)):
                examples[dataset.ids[row]] = (
                    f"{cells[row]} (predicted {format_number(predicted[row])})"
                )
        if not examples:
            return
        low, high = model.calibrated_range
        calibrated_range = f"{low:g} to {high:g} {self.unit}".strip()
        values = format_list(f"{sample} has {text}" for sample, text in examples.items())
        sample_count = format_count(len(examples), "sample")
        raise CalibrantError(
            t"The new reference for '{name}' is implausible in {sample_count}, given the "
            t"earlier model and its range of {calibrated_range}: {values}. The likely cause is "
            t"other units, such as g/kg for %, or a misplaced decimal point. Correct the "
            t"values. If they are right, fit the earlier and the new samples together.",
            code="implausible_references",
        )

    def has_references(self, data: Dataset) -> bool:
        """A limit such as ``<0.1`` counts, and unreadable text does not."""
        if not super().has_references(data):
            return False
        target = Target.from_numeric_column(data.table, self.predictor.name)
        return bool(np.isfinite(target.values).any())

    def create_validator(
        self, data: Dataset, X: Floats, settings: ValidationSettings
    ) -> RegressionValidator:
        return RegressionValidator(self.predictor, data, X, settings)

    def _aggregate_losses(self, losses: Floats, censoring: Ints) -> float:
        is_scored = select_scored_rows(np.sqrt(losses), censoring != UNCENSORED)
        return float(losses[is_scored].mean() ** 0.5)

    def _get_replicate_references(self, rows: pd.DataFrame) -> Floats:
        return rows["reference"].to_numpy(float)
