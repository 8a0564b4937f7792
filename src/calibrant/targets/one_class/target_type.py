"""The one-class target type, with its scoring, its saved model and its evaluator."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import (
    Bools,
    CalibrantError,
    Columns,
    Floats,
    Ints,
    SampleIndex,
    format_suggestion,
)
from calibrant.data.labels import encode_labels, normalize_label
from calibrant.data.messages import Option
from calibrant.evaluate.classification_metrics import ClassificationResults, format_percent
from calibrant.model import fit_outlier_detector
from calibrant.model.classifier import OneClassPredictor, get_rejection_label
from calibrant.model.fingerprints import compute_fingerprints
from calibrant.ops import WeightedSum
from calibrant.targets.classification.assessment import mark_if_unusable
from calibrant.targets.classification.base import (
    LabelFinalizer,
    LabelPredictorFit,
    LabelTargetType,
    build_representations,
)
from calibrant.targets.classification.evaluator import LabelEvaluator
from calibrant.targets.one_class.assessment import (
    assess_one_class_model,
    describe_one_class_failure,
)
from calibrant.targets.scoring import Scoring
from calibrant.targets.types import (
    AssessmentInput,
    CandidateScores,
    FinalFit,
    Metrics,
    TargetOptions,
    Verdict,
)

# Each outer fold must leave enough rows for an inner cross-validation.
_MIN_GROUPS, _MIN_SCANS = 3, 5
# A member this far beyond the other members' limit widens it, which lets frauds pass.
_OUTLIER_DISTANCE = 2.0


class OneClassScoring(Scoring):
    """The outputs are the score and the residual distance. A sum of at most 1 is accepted.

    Other classes never influence the weights: a model tuned on them would favour those frauds.
    """

    dummy_title = "Accepting everything"
    dummy_key = "accept_all"
    error_metric = "error_rate"
    primary_metric = "balanced_accuracy"

    def predict_dummy(self, y: Floats) -> Floats:
        return np.zeros(2)

    def compute_losses(self, y: Floats, predicted: Floats) -> Floats:
        return ((predicted.sum(axis=1) <= 1.0) != (y == 0)).astype(np.float64)

    def compute_metrics(self, y: Floats, predicted: Floats, index: SampleIndex) -> Metrics:
        predictions = OneClassPredictor.classify_outputs(predicted)
        return ClassificationResults(
            self.target.classes, y.astype(np.intp), predictions, index
        ).compute_metrics()

    def format_main_metric(self, metrics: Metrics) -> tuple[str, str]:
        keys = ("balanced_accuracy", "sensitivity", "specificity")
        key = next(key for key in keys if key in metrics)
        return key.replace("_", " "), format_percent(metrics[key])

    def fit_weights(self, rule: str, predictions: Floats, y: Floats, index: SampleIndex) -> Floats:
        """Blend with equal weights, because members cannot show which candidate rejects best.

        Any other ``rule`` selects the candidate whose rejection rate is nearest to ``alpha``.
        """
        n_candidates = predictions.shape[-1]
        if rule == "blend" or not (y == 0).any():
            return np.full(n_candidates, 1.0 / n_candidates)
        rejection_rates = (predictions[y == 0].sum(axis=1) > 1.0).mean(axis=0)
        return np.eye(n_candidates)[np.abs(rejection_rates - self.options.alpha).argmin()]

    def build_candidate_columns(self, scores: CandidateScores) -> pd.DataFrame:
        return pd.DataFrame(
            {
                f"{key}_{split}": [metrics.get(key, np.nan) for metrics in by_candidate]
                for split, by_candidate in (("cv", scores.cv), ("test", scores.test))
                for key in (self.error_metric, "sensitivity", "specificity")
            }
        )


class OneClassFinalizer(LabelFinalizer):
    stored_metrics = ("sensitivity", "specificity")

    def build_predictor(
        self, fit: FinalFit, sibling: LabelPredictorFit | None = None
    ) -> LabelPredictorFit:
        is_trained = fit.train_mask[fit.scan_rows]
        X, index = fit.scans[is_trained], fit.rows.index.take(fit.scan_rows[is_trained])
        model = OneClassPredictor(
            name=self.target.name,
            description=fit.description,
            guard=fit_outlier_detector(X, index.group, fit.channel_mask).detector,
            classes=self.target.classes[:1],
            sizes=(index.n_samples,),
            operation=WeightedSum(tuple(member.operation for member in fit.members), fit.weights),
            fingerprints=(
                compute_fingerprints("calibration", X).with_samples(index.ids, np.zeros(len(X))),
            ),
            verdict=None,
        )
        cv_predictions = model.classify_outputs(np.concatenate(fit.cv_predictions))
        model_fit = LabelPredictorFit(
            model, cv_predictions, build_representations(X, fit.axis, fit.channel_mask)
        )
        failure = describe_one_class_failure(self.build_cv_results(cv_predictions, fit.rows))
        return mark_if_unusable(model_fit, failure)

    def find_outlier_candidates(self, calibration: pd.DataFrame) -> pd.Series:
        is_member = calibration["reference"] == self.target.classes[0]
        return calibration["reason"].where(
            is_member & (calibration["distance"] > _OUTLIER_DISTANCE), ""
        )

    def assess_model(self, inputs: AssessmentInput) -> Verdict:
        return assess_one_class_model(self.target.name, inputs)


class OneClassEvaluator(LabelEvaluator):
    @property
    def task_key(self) -> Hashable:
        return super().task_key, normalize_label(self.predictor.classes[0])


class OneClass(LabelTargetType):
    """A target whose first class is the genuine one. Only that class trains the model."""

    name = "membership"
    baseline_method = "DDSIMCA"
    scoring_class = OneClassScoring
    finalizer_class = OneClassFinalizer
    evaluator_class = OneClassEvaluator

    @classmethod
    def read(cls, columns: Columns, name: str, options: TargetOptions) -> Self:
        target_type, label = super().read(columns, name, options), options.genuine or ""
        classes = target_type.target.classes
        genuine_codes = encode_labels(np.array([label], object), classes)
        if genuine_codes[0] < 0:
            contents = t"no label '{label}'" if label else t"several labels"
            raise CalibrantError(
                t"{columns.source}: '{name}' has {contents}. Name the genuine one with "
                t"{Option('genuine')}. {format_suggestion(label, classes)}",
                code="unknown_genuine_class",
                option="genuine",
            )
        return replace(target_type, target=target_type.reorder_classes(genuine_codes))

    @property
    def n_outputs(self) -> int:
        return 2

    def bind_calibration_rows(self, rows: Ints, index: SampleIndex, source: str) -> Self:
        members = index.take(self.get_training_mask(self.target.values[rows]))
        if members.n_groups < _MIN_GROUPS or len(members) < _MIN_SCANS:
            raise CalibrantError(
                t"{source} has {len(members)} calibration spectra of {self.target.classes[0]}, "
                t"from {members.n_groups} independent samples. A one-class model needs "
                t"{_MIN_SCANS} spectra from {_MIN_GROUPS} samples, and better 19 or more.",
                code="too_few_genuine_samples",
            )
        return self

    def get_training_mask(self, y: Floats) -> Bools:
        return y == 0

    def decode_predictions(self, predicted: Floats) -> NDArray[Any]:
        target_class = self.target.classes[0]
        labels = np.array([get_rejection_label(target_class), target_class, None], object)
        return labels[np.where(np.isnan(predicted[:, 0]), 2, predicted.sum(axis=1) <= 1.0)]
