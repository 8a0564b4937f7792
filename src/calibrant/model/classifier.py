"""Predictors of class targets: multi-class identification and one-class authentication."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import Bools, Floats, Ints, format_list
from calibrant.data.compact_repr import CompactRepr
from calibrant.data.labels import encode_labels, normalize_label
from calibrant.model.disclosure import contains_calibration_scans
from calibrant.model.fingerprints import Fingerprints, find_overlap
from calibrant.model.outlier_detection import OutlierDetector
from calibrant.model.predictor import UNUSABLE_REASON, ModelVerdict
from calibrant.ops import Operation

_BLOCK_ROWS = 2000
_DISCLOSURE_WARNING = (
    "This kernel model holds its support points, which reveal calibration spectra."
)


def normalize_labels(labels: pd.Series) -> pd.Series:
    """Return the normalised form of each label, and empty text where there is none."""
    return labels.fillna("").map(normalize_label)


def get_rejection_label(target_class: str) -> str:
    """Return the ``predicted`` label of a spectrum that a model of ``target_class`` rejects."""
    return "not other" if normalize_label(target_class) == "other" else "other"


@dataclass(frozen=True, eq=False)
class ClassPredictions(CompactRepr):
    """The classification of each scan.

    ``class_codes`` holds the most probable class, or -1 where none is assigned, and ``probability``
    its probability. ``candidate_mask``, shape (n_scans, n_classes), marks the classes that cannot
    be ruled out.

    ``score_distance`` and ``residual_distance`` are fractions of the acceptance limit of the most
    probable class, or of a one-class model's class. A scan is inside that class's boundary if their
    sum is at most 1.
    """

    class_codes: Ints
    probability: Floats
    candidate_mask: Bools
    score_distance: Floats
    residual_distance: Floats

    @property
    def distance(self) -> Floats:
        return self.score_distance + self.residual_distance

    @property
    def status(self) -> NDArray[Any]:
        """``ok`` if the predicted class is the only candidate, ``outlier`` if there is none."""
        candidate_counts = self.candidate_mask.sum(axis=1)
        is_unambiguous = (candidate_counts == 1) & (
            self.candidate_mask.argmax(axis=1) == self.class_codes
        )
        return np.select(
            [is_unambiguous, candidate_counts > 0], ["ok", "warning"], "outlier"
        ).astype(object)

    def take(self, rows: Ints | Bools) -> ClassPredictions:
        return ClassPredictions(*(values[rows] for values in vars(self).values()))

    @classmethod
    def concatenate(cls, parts: list[ClassPredictions]) -> ClassPredictions:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True, eq=False)
class LabelModel(CompactRepr, ABC):
    """Base class of the predictors of a class target.

    Methods take arrays on the calibration's axis. ``sizes`` holds the sample count of each class.

    The outlier detector ``guard`` is used only to detect flat spectra. Its limits assume one
    population, and would reject a small class that differs from the rest.
    """

    kind: ClassVar[str]
    saved: ClassVar[Mapping[str, Any]] = {
        "classes": tuple[str, ...],
        "sizes": tuple[int, ...],
        "operation": Operation,
        "fingerprints": tuple[Fingerprints, ...],
        "verdict": ModelVerdict | None,
    }

    name: str
    description: str
    guard: OutlierDetector
    classes: tuple[str, ...]
    sizes: tuple[int, ...]
    operation: Operation
    fingerprints: tuple[Fingerprints, ...]
    verdict: ModelVerdict | None

    @property
    def is_unusable(self) -> bool:
        return self.verdict is not None and self.verdict.grade == "unusable"

    @abstractmethod
    def _classify_block(self, X: Floats) -> ClassPredictions:
        """Classify the spectra ``X`` without checking them for defects."""

    @abstractmethod
    def _format_reason(self, predictions: ClassPredictions, row: int) -> str:
        """Return the ``reason`` text for ``row``, whose status is not ``ok``."""

    def classify(self, X: Floats) -> ClassPredictions:
        """Classify the spectra ``X``. A flat or non-finite one gets no class and NaN distances."""
        # Extreme values may overflow. Those rows are rejected.
        with np.errstate(all="ignore"):
            blocks = np.array_split(X, len(X) // _BLOCK_ROWS + 1)
            predictions = ClassPredictions.concatenate(
                [self._classify_block(block) for block in blocks]
            )
            failed = self._is_flat(X) | ~np.isfinite(X).all(axis=1) | np.isnan(predictions.distance)
        predictions.class_codes[failed], predictions.candidate_mask[failed] = -1, False
        for values in (
            predictions.probability,
            predictions.score_distance,
            predictions.residual_distance,
        ):
            values[failed] = np.nan
        return predictions

    def compute_losses(self, rows: pd.DataFrame) -> Floats:
        """Return 1 for each row with a wrong label or a wrong rejection, and otherwise 0.

        The correct answer to a ``reference`` that is not among ``classes`` is a rejection.
        """
        y_true, y_pred = (normalize_labels(rows[name]) for name in ("reference", "predicted"))
        is_known = y_true.isin([normalize_label(label) for label in self.classes])
        is_rejected = rows["status"] == "outlier"
        return np.where(is_known, is_rejected | (y_true != y_pred), ~is_rejected).astype(np.float64)

    def find_training_overlap(
        self, X: Floats, ids: NDArray[Any], references: Floats
    ) -> NDArray[Any]:
        """Return for each scan how it helped to make this model, or empty text if it did not."""
        return find_overlap(self.fingerprints, X, ids, references)

    def assess(self, X: Floats, claimed: NDArray[Any] | None = None) -> pd.DataFrame:
        """Return one result row per spectrum. The ``claimed`` labels add the column ``claim``."""
        predictions = self.classify(X)
        table = self.tabulate(predictions)
        for row in np.flatnonzero(np.isnan(predictions.distance)):
            table.loc[row, "reason"] = self._describe_defect(X[row])
        table = self.flag_unusable(table)
        return table if claimed is None else self._add_claim_columns(table, predictions, claimed)

    def flag_unusable(self, table: pd.DataFrame) -> pd.DataFrame:
        """Replace, in place, every ``ok`` status in ``table`` if the model is graded unusable."""
        if self.is_unusable:
            # The rejections of a one-class model stay valid even if it accepts non-members.
            rejected = (table["status"] == "outlier") | (len(self.classes) > 1)
            table["status"] = np.where(rejected, "outlier", "warning")
            table["reason"] = [
                "; ".join(filter(None, [UNUSABLE_REASON, reason])) for reason in table["reason"]
            ]
        return table

    @abstractmethod
    def describe(self) -> list[str]:
        """Return the lines that ``inspect`` shows below the name and description."""

    def tabulate(self, predictions: ClassPredictions) -> pd.DataFrame:
        """Convert ``predictions`` to the columns of the prediction table."""
        status = predictions.status
        names = np.array([*self.classes, get_rejection_label(self.classes[0])], object)
        predicted = names[predictions.class_codes]
        predicted[np.isnan(predictions.distance)] = None
        reasons = [
            "" if is_ok else self._format_reason(predictions, row)
            for row, is_ok in enumerate(status == "ok")
        ]
        return pd.DataFrame(
            {
                "predicted": pd.Series(predicted, dtype=object),
                "lower": np.nan,
                "upper": np.nan,
                "status": status,
                "reason": np.array(reasons, object),
                "probability": predictions.probability,
                "candidates": ["; ".join(names[:-1][row]) for row in predictions.candidate_mask],
                "distance": predictions.distance,
            }
        )

    def _add_claim_columns(
        self, table: pd.DataFrame, predictions: ClassPredictions, claimed: NDArray[Any]
    ) -> pd.DataFrame:
        """Add the columns ``claimed`` and ``claim``, and a ``reason`` for each failed claim."""
        codes, is_ok = encode_labels(claimed, self.classes), (table["status"] == "ok").to_numpy()
        is_candidate = (codes >= 0) & predictions.candidate_mask[np.arange(len(codes)), codes]
        # A claimed label that the model lacks fails only if a known class matches unambiguously.
        is_inconclusive = np.isnan(predictions.distance) | ((codes < 0) & ~is_ok) | self.is_unusable
        claim = np.select(
            [claimed == "", is_candidate & is_ok, is_candidate | is_inconclusive],
            ["", "pass", "undecided"],
            "fail",
        )
        for row in np.flatnonzero(claim == "fail"):
            unknown = ", a label that the model does not know" if codes[row] < 0 else ""
            parts = f"does not match its claim '{claimed[row]}'{unknown}", table.loc[row, "reason"]
            table.loc[row, "reason"] = "; ".join(filter(None, parts))
        table.loc[is_ok & (claim == "fail"), "status"] = "warning"
        return table.assign(claimed=claimed, claim=claim)

    def _is_flat(self, X: Floats) -> Bools:
        return np.ptp(X[..., self.guard.channel_mask], axis=-1) < self.guard.least_span

    def _describe_defect(self, spectrum: Floats) -> str:
        """Return the ``reason`` text for a spectrum that could not be classified."""
        if missing_count := np.count_nonzero(~np.isfinite(spectrum)):
            return f"spectrum lacks a number at {missing_count} of its points"
        if self._is_flat(spectrum):
            return "spectrum is flat: check the lamp and the sample"
        return "spectrum has values that this model cannot work with"


@dataclass(frozen=True, eq=False)
class ClassModel(LabelModel):
    """A multi-class predictor that can also reject a spectrum as none of its classes.

    ``operation`` returns the class probabilities, and ``regions`` the distances described in
    ``ClassBoundaries``. A class is a candidate if its probability reaches its entry of
    ``least_probabilities`` and the distance is within its entry of ``limits``. ``alpha`` is the
    error rate that those thresholds were set for.
    """

    kind: ClassVar[str] = "class"
    saved: ClassVar[Mapping[str, Any]] = {
        **LabelModel.saved,
        "alpha": float,
        "least_probabilities": np.ndarray,
        "regions": Operation,
        "limits": np.ndarray,
    }

    alpha: float
    least_probabilities: Floats
    regions: Operation
    limits: Floats

    def predict_probabilities(self, X: Floats) -> pd.DataFrame:
        """Return the class probabilities of ``X``, assuming that each row is of a known class."""
        return pd.DataFrame(self.operation.apply(X), columns=list(self.classes))

    def describe(self) -> list[str]:
        sizes = (f"{name} ({size})" for name, size in zip(self.classes, self.sizes, strict=True))
        return [
            *([self.verdict.describe()] if self.verdict else []),
            f"Tells {len(self.classes)} classes apart (samples of each): {format_list(sizes, 30)}",
            f"Calls about {self.alpha:.0%} of true members an outlier, to catch other materials",
            *([_DISCLOSURE_WARNING] if contains_calibration_scans(self.operation) else []),
        ]

    def classify_outputs(self, probabilities: Floats, distances: Floats) -> ClassPredictions:
        """Classify scans from the outputs of ``operation`` and ``regions``."""
        rows, class_codes = np.arange(len(distances)), probabilities.argmax(axis=1)
        score_distances, residual_distances = (
            distances[:, :-1] / self.limits,
            distances[:, -1:] / self.limits,
        )
        is_probable = probabilities >= self.least_probabilities
        is_probable[rows, class_codes] = True
        max_probability = probabilities[rows, class_codes]
        score_distance = np.where(
            np.isnan(max_probability), np.nan, score_distances[rows, class_codes]
        )
        candidate_mask = is_probable & (score_distances + residual_distances <= 1.0)
        return ClassPredictions(
            class_codes,
            max_probability,
            candidate_mask,
            score_distance,
            residual_distances[rows, class_codes],
        )

    def _classify_block(self, X: Floats) -> ClassPredictions:
        return self.classify_outputs(self.operation.apply(X), self.regions.apply(X))

    def _format_reason(self, predictions: ClassPredictions, row: int) -> str:
        names = [self.classes[code] for code in np.flatnonzero(predictions.candidate_mask[row])]
        if len(names) > 1:
            return f"could be any of {format_list(names)}"
        distance = predictions.score_distance[row] + predictions.residual_distance[row]
        detail = f"{distance:.3g} times the limit of {self.classes[predictions.class_codes[row]]}"
        return (
            f"could be {names[0]} ({detail})"
            if names
            else f"is none of the known classes ({detail})"
        )


@dataclass(frozen=True, eq=False)
class OneClassPredictor(LabelModel):
    """Accepts or rejects a spectrum as a member of one class.

    ``operation`` returns the score distance and the residual distance as fractions of the
    acceptance limit.
    """

    kind: ClassVar[str] = "membership"

    def describe(self) -> list[str]:
        return [
            *([self.verdict.describe()] if self.verdict else []),
            f"Accepts or rejects a spectrum as {self.classes[0]}, learned from {self.sizes[0]} "
            "samples of that class alone",
        ]

    @staticmethod
    def classify_outputs(distances: Floats) -> ClassPredictions:
        """Classify scans from the output of ``operation``, shape (n_scans, 2)."""
        accepted, probability = distances.sum(axis=1) <= 1.0, np.full(len(distances), np.nan)
        return ClassPredictions(
            np.where(accepted, 0, -1), probability, accepted[:, None], *distances.T
        )

    def _classify_block(self, X: Floats) -> ClassPredictions:
        return self.classify_outputs(self.operation.apply(X))

    def _format_reason(self, predictions: ClassPredictions, row: int) -> str:
        distance = predictions.score_distance[row] + predictions.residual_distance[row]
        return f"is unlike {self.classes[0]} ({distance:.3g} times the acceptance limit)"
