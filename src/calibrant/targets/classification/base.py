"""What class and one-class targets share: parsing labels, and tabulating class predictions."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.base import Training
from calibrant.data import (
    Axis,
    Bools,
    CalibrantError,
    Columns,
    Floats,
    Ints,
    Rows,
    SampleIndex,
    Target,
)
from calibrant.data.compact_repr import CompactRepr
from calibrant.data.labels import encode_labels, group_label_variants
from calibrant.evaluate.classification_metrics import AdulterantLevels, ClassificationResults
from calibrant.model import ModelVerdict
from calibrant.model.classifier import ClassPredictions, LabelModel
from calibrant.ops import Chain, Operation, Take
from calibrant.preprocess import SNV, SavitzkyGolay
from calibrant.split.class_samples import adjust_index_for_classes
from calibrant.targets.base import TargetType
from calibrant.targets.classification.confounders import find_adulterant_levels, score_confounders
from calibrant.targets.finalizer import Finalizer
from calibrant.targets.types import (
    CV,
    TEST,
    FinalFit,
    Metrics,
    ModelRole,
    Scores,
    TargetOptions,
    Verdict,
)

# Each filter's window, as a fraction of the axis, and its derivative order.
_DERIVATIVES = {
    "1st derivative": (0.016, 1),
    "2nd derivative": (0.025, 2),
    "smooth 2nd derivative": (0.07, 2),
}
_MIN_DERIVATIVE_CHANNELS = 15
NO_LABEL = "no label"


class SpectralRepresentation(NamedTuple):
    """A named pretreatment of the spectra, and the axis of its output."""

    name: str
    operation: Operation
    axis: Axis


@dataclass(frozen=True, eq=False)
class LabelPredictorFit:
    """A class or one-class model with its predictions of every calibration row, repeat by repeat.

    ``scans`` are those that the class boundaries were fitted on; a one-class model has none.
    """

    model: LabelModel
    cv_predictions: ClassPredictions
    representations: list[SpectralRepresentation]
    scans: Training | None = None


@dataclass(frozen=True, eq=False)
class ClassificationDetails(CompactRepr):
    """The final model's predictions and the true labels, under ``cv`` and any ``test``.

    ``results_by_split`` pools the repeats of cross-validation. ``rows`` follows the sample table.
    ``confounders`` gives the balanced accuracy of predicting the class from a date or lot column.
    ``unknown_acceptance`` gives, by class code, the fraction accepted when that class is omitted.
    """

    results_by_split: dict[str, ClassificationResults]
    rows: ClassificationResults
    metrics_by_split: dict[str, Metrics]
    adulterant: AdulterantLevels | None
    confounders: dict[str, float]
    merged_labels: list[list[str]]  # the variants of each label that was written in several ways
    representation: SpectralRepresentation  # the pretreatment in which the report plots the classes
    unknown_acceptance: dict[int, float] = field(default_factory=dict)


class LabelTargetType(TargetType):
    """A target whose values are indices into ``target.classes``."""

    @classmethod
    def read(cls, columns: Columns, name: str, options: TargetOptions) -> Self:
        cells = columns.labels(name)
        classes = tuple(
            " ".join(variants[0].split()) for variants in group_label_variants(cells).values()
        )
        codes = encode_labels(cells, classes)
        reasons = np.where(codes < 0, NO_LABEL, "").astype(object)
        values = np.where(codes < 0, np.nan, codes)
        return cls(Target(name, cls.name, values, reasons, reasons, classes), options)

    def reorder_classes(self, first_codes: Ints) -> Target:
        """Return the target recoded so that the classes ``first_codes`` come first."""
        target = self.target
        other_codes = np.setdiff1d(np.arange(len(target.classes)), first_codes)
        order = np.r_[first_codes, other_codes].astype(np.intp)
        codes = np.r_[np.argsort(order), np.nan]
        values = codes[np.nan_to_num(target.values, nan=-1).astype(np.intp)]
        classes = tuple(target.classes[code] for code in order)
        return Target(
            target.name,
            target.kind,
            values,
            target.exclusion_reasons,
            target.redacted_reasons,
            classes,
        )

    def index_samples(
        self, X: Floats, ids: NDArray[Any], group_labels: NDArray[Any], y: Floats
    ) -> SampleIndex:
        return adjust_index_for_classes(
            X, super().index_samples(X, ids, group_labels, y), group_labels, y
        )

    def count_required_levels(self, y: Floats) -> int:
        return len(np.unique(y))


class LabelFinalizer(Finalizer[LabelPredictorFit]):
    # The metrics that the model file stores with its grade.
    stored_metrics: ClassVar[tuple[str, ...]]

    def build_cv_results(
        self, cv_predictions: ClassPredictions, cal: Rows
    ) -> ClassificationResults:
        """Return the cross-validated predictions with their true labels, pooled over repeats."""
        pooled = np.resize(np.arange(len(cal.y)), len(cv_predictions.class_codes))
        return self._build_results(cal.y[pooled], cv_predictions, cal.index.take(pooled))

    def build_sample_columns(
        self, model_fit: LabelPredictorFit, fit: FinalFit, test: Rows, linear: Floats | None
    ) -> pd.DataFrame:
        model, first_repeat = (
            model_fit.model,
            model_fit.cv_predictions.take(np.arange(len(fit.rows.y))),
        )
        table = model.flag_unusable(model.tabulate(first_repeat))
        return pd.concat([table, model.assess(test.X)], ignore_index=True) if len(test.y) else table

    def compute_details(
        self, model_fit: LabelPredictorFit, cal: Rows, test: Rows, columns: Columns
    ) -> ClassificationDetails:
        model, name, cal_rows = model_fit.model, self.target.name, np.arange(len(cal.y))
        results = {"cv": self.build_cv_results(model_fit.cv_predictions, cal)}
        predictions = [model_fit.cv_predictions.take(cal_rows)]
        if len(test.y):
            predictions.append(model.classify(test.X))
            results["test"] = self._build_results(test.y, predictions[1], test.index)
        y, index = np.r_[cal.y, test.y], cal.index.concatenate(test.index)
        rows = self._build_results(y, ClassPredictions.concatenate(predictions), index)
        metrics = {
            split: part.reject_all_if_unusable(model).compute_metrics()
            for split, part in results.items()
        }
        if len(test.y):  # A flat scan has no outputs, but counts as a rejection.
            metrics["test"]["n_scans"] = len(test.y)
        return ClassificationDetails(
            results,
            rows,
            metrics,
            find_adulterant_levels(columns, name, rows),
            score_confounders(columns, name, rows.y_true[cal_rows], cal.index.group),
            [
                variants
                for variants in group_label_variants(columns.labels(name)).values()
                if len(variants) > 1
            ],
            model_fit.representations[:2][-1],
        )

    def reorder_details(self, details: ClassificationDetails, order: Ints) -> ClassificationDetails:
        # ``results_by_split`` only serves metrics, so its order does not matter.
        adulterant = details.adulterant
        return replace(
            details,
            rows=details.rows.take(order),
            adulterant=adulterant and replace(adulterant, values=adulterant.values[order]),
        )

    def attach_verdict(
        self, model_fit: LabelPredictorFit, model_role: ModelRole, verdict: Verdict, scores: Scores
    ) -> LabelModel:
        values: dict[str, float] = {}
        counts = {}
        for scope, noun, prefix in ((CV, "calibration", "cross-validated"), (TEST, "test", "test")):
            if metrics := scores.get(scope):
                counts[f"{noun} samples"] = int(metrics["n"])
                values |= {
                    f"{prefix} {key}": float(metrics[key])
                    for key in self.stored_metrics
                    if key in metrics
                }
        return replace(model_fit.model, verdict=ModelVerdict(verdict.grade, values, counts))

    def _build_results(
        self, y: Floats, predictions: ClassPredictions, index: SampleIndex
    ) -> ClassificationResults:
        return ClassificationResults(self.target.classes, y.astype(np.intp), predictions, index)


def build_representations(
    X: Floats, axis: Axis, channel_mask: Bools | None
) -> list[SpectralRepresentation]:
    """Return the raw spectra, and each derivative that ``axis`` and ``X`` allow.

    Derivatives reveal an unknown material best, and raw spectra a wrong offset or scale.
    """
    crop = Chain(() if channel_mask is None else (Take(np.flatnonzero(channel_mask)),))
    data = Training(crop.apply(X), None, axis if channel_mask is None else axis.take(channel_mask))
    representations = [SpectralRepresentation("as measured", crop, data.axis)]
    for name, (window, order) in _DERIVATIVES.items():
        with suppress(CalibrantError):  # The axis does not suit a Savitzky-Golay filter.
            derivative = SavitzkyGolay(window, derivative=order).learn(data).operation_
            operation = Chain((*crop.steps, derivative, SNV().learn(data).operation_))
            if len(data.axis) >= _MIN_DERIVATIVE_CHANNELS and np.isfinite(operation.apply(X)).all():
                representations.append(
                    SpectralRepresentation(f"{name} and SNV", operation, data.axis)
                )
    return representations
