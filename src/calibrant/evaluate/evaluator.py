"""The interface through which ``validate``, ``update`` and ``compare`` test a saved predictor."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import CalibrantError, Dataset, Floats, Ints, SampleIndex
from calibrant.data.formatting import UNDEFINED, format_amount
from calibrant.data.messages import Message
from calibrant.evaluate.significance import compare_test_losses
from calibrant.evaluate.standards import Check
from calibrant.evaluate.validation import BaseValidation
from calibrant.model import Predictor
from calibrant.split import index_groups


@dataclass(frozen=True, eq=False)
class ValidationSettings:
    """The options of ``validate`` for one target.

    ``times`` has an entry for each row of the data and orders a control chart, and
    ``time_messages`` describe that order. ``limits`` maps options such as max_rmsep to values.
    """

    times: NDArray[Any]
    time_messages: list[Message]
    reference_sd: float | None
    limits: dict[str, float]


class Validator(ABC):
    """The steps of the validation loop that depend on the target type.

    ``rows`` are indices into ``data``, and ``index`` gives their samples and groups.
    """

    advice: ClassVar[str]  # completes "Give at least 3 new samples ..."
    model: Any
    data: Dataset

    @abstractmethod
    def find_exclusions(self) -> NDArray[Any]:
        """Return the reason to exclude each row of ``data``, or empty text."""

    @abstractmethod
    def index_rows(self, rows: Ints, groups: NDArray[Any] | None) -> SampleIndex:
        """Return the samples and groups of ``rows``, given any declared ``groups`` of them."""

    @abstractmethod
    def evaluate_level(
        self, rows: Ints, index: SampleIndex, alpha: float
    ) -> tuple[dict[str, Any], list[Check]]:
        """Return a level's metrics and decisive checks, with the false-alarm rate ``alpha``."""

    @abstractmethod
    def evaluate_all(self, rows: Ints, index: SampleIndex, alpha: float) -> BaseValidation:
        """Return the result for all usable rows together, with the false-alarm rate ``alpha``."""

    def describe_settings(self) -> list[Message]:
        """Return the notes on the settings that this validator uses."""
        return []

    def describe_result(self, result: BaseValidation) -> list[Message]:
        """Return the notes on ``result`` that are specific to the target type."""
        return []


@dataclass(frozen=True, eq=False)
class Evaluator[P: Predictor = Any]:
    """Summarises the losses of ``predictor``, whose results are in ``unit``.

    ``rows`` is part of a sample table: it has sample, group, reference, predicted and status. This
    base class reports the mean loss, and has no bias correction, weighting or validation.
    """

    # The columns of a stored sample table that hold text, even if it looks like numbers.
    text_columns: ClassVar[tuple[str, ...]] = ("reference", "predicted", "candidates")
    # The options of ``validate`` that set an acceptance limit for such a target.
    limit_options: ClassVar[tuple[str, ...]] = ()
    # The largest weight that ``update`` may give to new samples.
    max_sample_weight: ClassVar[float] = 1.0
    # The metrics by which a message compares two runs, in order of preference, as noun phrases.
    metric_phrases: ClassVar[Mapping[str, str]] = {}

    predictor: P
    unit: str = ""

    @staticmethod
    def list_used_columns(details: Any) -> list[str]:
        """Return the columns that a fit's ``details`` rest on, which an update needs again."""
        return []

    @property
    def error_title(self) -> str:
        """The heading of a column of ``compute_error`` values."""
        return "Mean loss"

    @property
    def task_key(self) -> Hashable:
        """A value that is equal for predictors whose errors are comparable."""
        return self.predictor.kind

    def compute_error(self, losses: Floats, censoring: Ints) -> float:
        """Return the error that a summary gives for ``losses``, ignoring NaN."""
        is_finite = np.isfinite(losses)
        if not is_finite.any():
            return np.nan
        return self._aggregate_losses(losses[is_finite], censoring[is_finite])

    def format_error(self, error: float) -> str:
        return self._format_finite_error(error) if np.isfinite(error) else UNDEFINED

    def format_metric(self, value: float) -> str:
        """Format the value of a metric in ``metric_phrases``."""
        return format_amount(value, self.unit)

    def count_samples(self, rows: pd.DataFrame) -> int:
        if rows.empty:
            return 0
        references = self._get_replicate_references(rows)
        index = index_groups(rows["group"].to_numpy(), references, rows["sample"].to_numpy())
        return index.n_samples

    def normalize_references(self, references: pd.Series) -> pd.Series:
        """Return values that are equal for equal references of different runs."""
        return references

    def compute_residuals(self, rows: pd.DataFrame) -> Floats:
        """Return predicted minus reference, with NaN where that difference is undefined."""
        return np.full(len(rows), np.nan)

    def compute_corrected_losses(self, rows: pd.DataFrame, bias: Floats | float) -> Floats:
        """Return the losses after subtracting ``bias`` from the predictions, or NaN."""
        return np.full(len(rows), np.nan)

    def is_increase_confirmed(
        self, losses: pd.Series, previous_losses: pd.Series, groups: pd.Series
    ) -> bool:
        """Return whether a large rise from ``previous_losses`` to ``losses`` merits a warning.

        By default it must be significant, because one more wrong label can double a small rate.
        """
        return compare_test_losses(losses, previous_losses, groups).outcome == "worse"

    def check_new_references(self, datasets: Iterable[Dataset]) -> None:
        """Raise if the predictor rules out a reference that an update adds or corrects."""

    def has_references(self, data: Dataset) -> bool:
        """Return whether ``data`` has a reference for this target in at least one row."""
        name = self.predictor.name
        return name in data.table and bool((data.labels(name) != "").any())

    def create_validator(self, data: Dataset, X: Floats, settings: ValidationSettings) -> Validator:
        """Return the validator of ``data``, whose spectra on the model's axis are ``X``."""
        raise CalibrantError(
            t"'{self.predictor.name}' cannot be validated: its target type, "
            t"{self.predictor.kind}, has no validator.",
            code="validation_unsupported",
        )

    def _aggregate_losses(self, losses: Floats, censoring: Ints) -> float:
        return float(losses.mean())

    def _format_finite_error(self, error: float) -> str:
        return format_amount(error, self.unit)

    def _get_replicate_references(self, rows: pd.DataFrame) -> Floats | None:
        """Return the references if equal ones indicate scans of one sample."""
        return None
