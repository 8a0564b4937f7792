"""The interface behind which a study and the commands treat every type of target alike.

A ``TargetType`` parses the column and shapes the study's design. It names three collaborators: a
``Scoring`` compares candidates, a ``Finalizer`` builds and assesses the saved model, and an
``Evaluator`` tests a saved model on new data.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.data import Axis, Bools, Columns, Floats, Ints, Rows, SampleIndex, Target
from calibrant.evaluate.evaluator import Evaluator
from calibrant.ops import Chain
from calibrant.quality.corrupt_scans import classify_corrupt_scans
from calibrant.quality.gross_errors import GrossErrors
from calibrant.quality.group_detection import GroupDetector
from calibrant.split import index_samples
from calibrant.targets.finalizer import Finalizer
from calibrant.targets.scoring import Scoring
from calibrant.targets.types import (
    TargetOptions,
)


@dataclass(frozen=True)
class Encoding:
    """The transformation of references before a method sees them. This one is the identity."""

    label: ClassVar[str] = ""

    def encode(self, y: Floats) -> tuple[Floats, Chain]:
        """Return the values to fit, and the operation that maps a model's result to the outputs."""
        return y, Chain(())


@dataclass(frozen=True, eq=False)
class TargetType(ABC):
    """One target column, with the rules of its type. ``y`` is a selection of ``target.values``."""

    name: ClassVar[str]
    # The method that every study runs on each of its pretreatments, for comparison.
    baseline_method: ClassVar[str]
    scoring_class: ClassVar[type[Scoring]]
    finalizer_class: ClassVar[type[Finalizer]]
    evaluator_class: ClassVar[type[Evaluator]] = Evaluator

    target: Target
    options: TargetOptions

    @classmethod
    @abstractmethod
    def read(cls, columns: Columns, name: str, options: TargetOptions) -> Self:
        """Parse the column ``name`` of ``columns``."""

    @property
    def n_outputs(self) -> int:
        """The number of values that a candidate predicts for each row."""
        return len(self.target.classes) or 1

    @property
    def scoring(self) -> Scoring:
        return self.scoring_class(self.target, self.options, self.n_outputs)

    @property
    def finalizer(self) -> Finalizer:
        return self.finalizer_class(self.target, self.options, self.n_outputs)

    def require_learnable(self, y: Floats, ids: NDArray[Any], source: str) -> None:  # noqa: B027
        """Raise if no model can be fitted to the calibration references ``y``."""

    def bind_calibration_rows(self, rows: Ints, index: SampleIndex, source: str) -> Self:
        """Return this target given its calibration ``rows``. It may exclude some of them."""
        return self

    def get_replicate_references(self, y: Floats) -> Floats | None:
        """Return the references if equal ones indicate scans of one sample, or else None."""
        return None

    def index_samples(
        self, X: Floats, ids: NDArray[Any], group_labels: NDArray[Any], y: Floats
    ) -> SampleIndex:
        """Return the sample and the group of each scan in ``X``."""
        return index_samples(X, ids, group_labels, self.get_replicate_references(y))

    def create_group_detector(
        self, rows: Rows, columns: Mapping[str, NDArray[Any]], file_order: Ints
    ) -> GroupDetector:
        """Return the detector of undeclared groups among ``rows``, given their label columns."""
        return GroupDetector(rows, dict(columns), bool(self.target.classes), file_order)

    def find_corrupt_scans(self, rows: Rows, axis: Axis) -> NDArray[Any]:
        """Return the cause for each corrupt scan in ``rows``, and empty text for the others."""
        return classify_corrupt_scans(rows, axis, bool(self.target.classes))

    def find_reference_errors(self, rows: Rows, column: Floats, table_rows: Ints) -> GrossErrors:
        """Return the gross errors among the uncensored references of ``rows``. By default, none.

        ``column`` holds every reference in file order, and ``table_rows`` the index of each row.
        """
        return GrossErrors(np.full(len(rows.y), "", object), np.zeros(len(rows.y), bool))

    def get_strata(self, y: Floats) -> Floats:
        """Return the values by which samples are stratified into folds."""
        return y

    def get_training_mask(self, y: Floats) -> Bools:
        """Return the mask of rows that may train a model. The others only evaluate it."""
        return np.ones(len(y), dtype=bool)

    def count_required_levels(self, y: Floats) -> int:
        """Return how many of the distinct references in ``y`` a training set must contain."""
        return 2

    def impute_references(self, rows: Rows) -> Floats:
        """Return the values to fit for training ``rows`` of which some are censored."""
        return rows.y

    def get_encoding(self, y: Floats, transform: str = "none") -> Encoding | None:
        """Return the encoding for a search block with ``transform``, or None if it cannot apply."""
        return Encoding() if transform == "none" else None

    def decode_references(self, y: Floats | Ints) -> NDArray[Any]:
        """Return references as tables show them."""
        return np.array(self.target.classes, object)[y.astype(int)] if self.target.classes else y

    def decode_predictions(self, predicted: Floats) -> NDArray[Any]:
        """Return predictions, shape (n_rows, n_outputs), as tables show them."""
        return (
            self.decode_references(predicted.argmax(axis=1))
            if self.target.classes
            else predicted[:, 0]
        )
