"""The classification target type, with its Brier scoring and its saved model."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.base import Training
from calibrant.classify import stacking
from calibrant.classify.acceptance_limits import count_groups_per_class
from calibrant.classify.class_boundaries import fit_class_boundaries
from calibrant.classify.scoring import compute_balanced_weights
from calibrant.classify.unknown_classes import measure_unknown_acceptance
from calibrant.data import CalibrantError, Columns, Floats, Ints, Rows, SampleIndex, format_list
from calibrant.data.messages import Option
from calibrant.evaluate.classification_metrics import format_percent
from calibrant.model import fit_outlier_detector
from calibrant.model.classifier import ClassModel
from calibrant.model.fingerprints import compute_fingerprints
from calibrant.ops import Chain, WeightedSum
from calibrant.ops.classification import ExpandColumns, Sharpen
from calibrant.split import compute_group_means
from calibrant.targets.base import Encoding
from calibrant.targets.classification.assessment import (
    assess_classifier,
    describe_unusable_classifier,
    mark_if_unusable,
)
from calibrant.targets.classification.base import (
    ClassificationDetails,
    LabelFinalizer,
    LabelPredictorFit,
    LabelTargetType,
    build_representations,
)
from calibrant.targets.classification.evaluator import LabelEvaluator
from calibrant.targets.scoring import Scoring
from calibrant.targets.types import AssessmentInput, FinalFit, Metrics, Verdict

_SINGLETON_CLASS_REASON = (
    "its class has only one independent sample, and a class needs two to be tested"
)
_MISLABEL_PROBABILITY, _OUTLIER_DISTANCE = 0.95, 3.0


@dataclass(frozen=True)
class ClassEncoding(Encoding):
    """Fits the classes that a fold contains. The others get a probability of zero."""

    n_classes: int

    def encode(self, y: Floats) -> tuple[Any, Chain]:
        present, codes = np.unique(y.astype(np.intp), return_inverse=True)
        is_complete = len(present) == self.n_classes
        return codes, Chain(() if is_complete else (ExpandColumns(present, self.n_classes),))


class ClassScoring(Scoring):
    """Outputs are class probabilities. Ensemble weights sum to the power that calibrates them."""

    dummy_title = "Guessing"
    dummy_key = "guess"
    error_metric = "brier"
    primary_metric = "balanced_accuracy"

    def predict_dummy(self, y: Floats) -> Floats:
        return np.full(self.n_outputs, 1.0 / self.n_outputs)

    def compute_losses(self, y: Floats, predicted: Floats) -> Floats:
        codes = y.astype(np.intp)
        padded = np.pad(predicted, ((0, 0), (0, len(self.target.classes) - self.n_outputs)))
        return (
            stacking.compute_brier_scores(padded, codes) * compute_balanced_weights(codes) * len(y)
        )

    def compute_metrics(self, y: Floats, predicted: Floats, index: SampleIndex) -> Metrics:
        codes, scan_weights = y.astype(np.intp), 1.0 / np.bincount(index.sample)[index.sample]
        totals = np.bincount(codes, scan_weights)
        hits = np.bincount(codes, scan_weights * (predicted.argmax(axis=1) == y))
        return {
            "n": index.n_samples,
            "balanced_accuracy": float(np.mean(hits[totals > 0] / totals[totals > 0])),
            "brier": float(self.compute_losses(y, predicted).mean()),
        }

    def format_main_metric(self, metrics: Metrics) -> tuple[str, str]:
        return "balanced accuracy before rejections", format_percent(metrics["balanced_accuracy"])

    def fit_weights(self, rule: str, predictions: Floats, y: Floats, index: SampleIndex) -> Floats:
        if rule != "blend":
            return super().fit_weights(rule, predictions, y, index)
        codes = y.astype(np.intp)
        weights = stacking.fit_stacking_weights(predictions, codes, index.group)
        return (
            weights
            * stacking.fit_probability_calibration(
                predictions @ weights, codes, index.group
            ).exponent
        )

    def combine_predictions(self, predictions: Floats, weights: Floats) -> Floats:
        power = float(weights.sum())
        return Sharpen(power).apply(super().combine_predictions(predictions, weights / power))


class ClassFinalizer(LabelFinalizer):
    stored_metrics = ("correct", "rejected")

    def build_predictor(
        self, fit: FinalFit, sibling: LabelPredictorFit | None = None
    ) -> LabelPredictorFit:
        codes, index, alpha = fit.rows.y.astype(np.intp), fit.rows.index, self.options.alpha
        scans = Training(fit.scans, codes[fit.scan_rows], fit.axis, index=index.take(fit.scan_rows))
        representations, power = (
            build_representations(scans.X, fit.axis, fit.channel_mask),
            float(fit.weights.sum()),
        )
        boundaries = fit_class_boundaries(
            scans, [item.operation for item in representations], alpha
        )
        operations = tuple(member.operation for member in fit.members)
        pooled = np.tile(np.arange(len(codes)), len(fit.cv_predictions))
        probabilities = np.concatenate(fit.cv_predictions)
        model = ClassModel(
            name=self.target.name,
            description=fit.description,
            guard=fit_outlier_detector(scans.X, scans.groups, fit.channel_mask).detector,
            classes=self.target.classes[: self.n_outputs],
            sizes=tuple(count_groups_per_class(codes, index.sample, self.n_outputs).tolist()),
            alpha=alpha,
            operation=Chain((WeightedSum(operations, fit.weights / power), Sharpen(power))),
            fingerprints=(
                compute_fingerprints("calibration", scans.X).with_samples(
                    scans.sample_index.ids, scans.y
                ),
            ),
            verdict=None,
            least_probabilities=stacking.compute_probability_thresholds(
                probabilities, codes[pooled], index.group[pooled], alpha
            ),
            regions=boundaries.distances,
            limits=boundaries.limits,
        )
        distances = compute_group_means(np.minimum(boundaries.cv_distances, 1e30), fit.scan_rows)
        cv_predictions = model.classify_outputs(probabilities, distances[pooled])
        model_fit = LabelPredictorFit(model, cv_predictions, representations, scans)
        failure = describe_unusable_classifier(self.build_cv_results(cv_predictions, fit.rows))
        return mark_if_unusable(model_fit, failure)

    def compute_details(
        self, model_fit: LabelPredictorFit, cal: Rows, test: Rows, columns: Columns
    ) -> ClassificationDetails:
        details = super().compute_details(model_fit, cal, test, columns)
        if model_fit.scans is None or model_fit.model.is_unusable:
            return details
        operations = [representation.operation for representation in model_fit.representations]
        acceptance = measure_unknown_acceptance(model_fit.scans, operations, self.options.alpha)
        return replace(details, unknown_acceptance=acceptance)

    def find_outlier_candidates(self, calibration: pd.DataFrame) -> pd.Series:
        is_wrong = calibration["predicted"] != calibration["reference"]
        is_mislabelled = is_wrong & (calibration["probability"] > _MISLABEL_PROBABILITY)
        reasons = calibration["reason"].where(calibration["distance"] > _OUTLIER_DISTANCE, "")
        return reasons.mask(is_mislabelled, "looks clearly like " + calibration["predicted"])

    def assess_model(self, inputs: AssessmentInput) -> Verdict:
        return assess_classifier(self.target.name, inputs, self.options.alpha)


@dataclass(frozen=True, eq=False)
class Classification(LabelTargetType):
    """The model learns the first ``n_known`` classes. Any others occur only in the test set."""

    name = "class"
    baseline_method = "PLSDA"
    scoring_class = ClassScoring
    finalizer_class = ClassFinalizer
    evaluator_class = LabelEvaluator

    n_known: int = 0

    @property
    def n_outputs(self) -> int:
        return self.n_known

    def bind_calibration_rows(self, rows: Ints, index: SampleIndex, source: str) -> Self:
        target, codes = self.target, self.target.values[rows].astype(np.intp)
        sizes = count_groups_per_class(codes, index.group, len(target.classes))
        is_singleton, known_codes = sizes[codes] == 1, np.flatnonzero(sizes > 1)
        if np.count_nonzero(sizes) == 1:
            label = target.classes[codes[0]]
            raise CalibrantError(
                t"{source}: every calibration sample of '{target.name}' is {label}. Add another "
                t"class or, to test whether samples are genuine, name this one with "
                t"{Option('genuine')}.",
                code="single_class",
                option="genuine",
            )
        if len(known_codes) < 2 or 2 * len(np.unique(index.group[is_singleton])) > index.n_groups:
            labels = format_list(target.classes[code] for code in np.flatnonzero(sizes == 1))
            raise CalibrantError(
                t"{source}: '{target.name}' is read as classes, but these have only one "
                t"independent sample each (replicates and groups count once): {labels}. A class "
                t"needs at least two. Check the group column or, if these are amounts, make them "
                t"plain numbers.",
                code="singleton_classes",
            )
        reasons = target.exclusion_reasons.copy()
        reasons[rows[is_singleton]] = _SINGLETON_CLASS_REASON
        reordered = replace(
            self.reorder_classes(known_codes), exclusion_reasons=reasons, redacted_reasons=reasons
        )
        return replace(self, target=reordered, n_known=len(known_codes))

    def get_encoding(self, y: Floats, transform: str = "none") -> Encoding | None:
        return ClassEncoding(self.n_known) if transform == "none" else None

    def decode_predictions(self, predicted: Floats) -> NDArray[Any]:
        labels = super().decode_predictions(predicted)
        labels[np.isnan(predicted[:, 0])] = None
        return labels
