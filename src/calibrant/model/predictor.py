"""The interface between a ``Calibration`` and the model of one target."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import Floats, Ints
from calibrant.data.censoring import UNCENSORED
from calibrant.model.outlier_detection import OutlierDetector

UNUSABLE_REASON = "the model was judged unusable when it was fitted"


@dataclass(frozen=True)
class ModelVerdict:
    """The study's assessment of a model, without sample IDs.

    ``figures`` holds metrics and ``counts`` holds counts, both keyed by their display labels.
    """

    grade: Literal["good", "rough", "unusable"]
    figures: dict[str, float]
    counts: dict[str, int]

    def describe(self) -> str:
        figures = [f"{label} {value:.3g}" for label, value in self.figures.items()]
        counts = [f"{label}: {count}" for label, count in self.counts.items()]
        return f"Verdict: {self.grade} ({'; '.join(figures + counts)})"


class Predictor(Protocol):
    """The protocol that the model of one target must satisfy.

    Pass an implementation to ``register_predictor`` to make it saveable.

    Attributes
    ----------
    kind : str
        Identifies the class in the model file.
    saved : mapping of str to type
        The type of each stored attribute other than ``name``, ``description`` and ``guard``.
        Loading passes them all to the constructor as keywords. The module
        ``calibrant.model.serialization.format`` lists the supported types.
    name : str
        The name of the target.
    description : str
        The model's steps as text.
    guard : OutlierDetector
        The outlier detector, fitted on the calibration spectra.
    """

    kind: ClassVar[str]
    saved: ClassVar[Mapping[str, Any]]

    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...

    @property
    def guard(self) -> OutlierDetector: ...

    def assess(self, X: Floats) -> pd.DataFrame:
        """Return one row per spectrum of ``X``, which is on the calibration's axis.

        The first columns are ``predicted``, ``lower``, ``upper``, ``status`` and ``reason``.
        """

    def compute_losses(self, rows: pd.DataFrame) -> Floats:
        """Return the non-negative loss of each finished prediction, or NaN where it has none.

        ``rows`` has the columns of ``assess``, and each row's true value in ``reference``.
        """

    def find_training_overlap(
        self, X: Floats, ids: NDArray[Any], references: Floats
    ) -> NDArray[Any]:
        """Return for each scan how it helped to make this model, or empty text if it did not.

        ``references`` holds values or class codes, and NaN where an ID must not be compared.
        """

    def describe(self) -> list[str]:
        """Return the lines that ``inspect`` shows below the name and description."""


def get_censoring(rows: pd.DataFrame) -> Ints:
    """Return a sample table's ``censoring``. A table without that column has no censored row."""
    if "censoring" not in rows:
        return np.full(len(rows), UNCENSORED)
    return pd.to_numeric(rows["censoring"]).fillna(UNCENSORED).to_numpy(np.intp)


def apply_calibration_transfer(predictor: Predictor, X: Floats) -> Floats:
    """Return ``X`` after any calibration transfer, as the outlier detector expects it."""
    adaptation = getattr(predictor, "adaptation", None)
    return X if adaptation is None else adaptation.spectra.apply(X)
