"""The losses, metrics and stacking by which a study compares the candidates of a target."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from calibrant.data import Floats, Ints, Rows, SampleIndex, Target
from calibrant.data.formatting import format_amount
from calibrant.evaluate.srd import Ranking
from calibrant.targets.types import CandidateScores, DummyComparison, Metrics, TargetOptions


@dataclass(frozen=True, eq=False)
class Scoring(ABC):
    """Scores raw model outputs against ``y``, a selection of ``target.values``.

    ``predicted`` has shape (n_rows, n_outputs), ``predictions`` (n_rows, n_outputs, n_candidates)
    and ``cv`` (n_repeats, n_rows, n_outputs).
    """

    # The predictor that ignores the spectra: its title in tables, and its key in summary.json.
    dummy_title: ClassVar[str]
    dummy_key: ClassVar[str]
    # The keys of the metric that comparisons quote, and of the one that permutations test.
    error_metric: ClassVar[str]
    primary_metric: ClassVar[str]

    target: Target
    options: TargetOptions
    n_outputs: int

    @abstractmethod
    def predict_dummy(self, y: Floats) -> Floats:
        """Return the outputs, shape (n_outputs,), that ``y`` alone predicts for any sample."""

    @abstractmethod
    def compute_losses(self, y: Floats, predicted: Floats) -> Floats:
        """Return the non-negative loss of each row of ``predicted``, shape (n_rows,)."""

    @abstractmethod
    def compute_metrics(self, y: Floats, predicted: Floats, index: SampleIndex) -> Metrics:
        """Return the metrics by key, including ``n``, the number of samples."""

    def compute_cv_uncertainty(self, rows: Rows, cv: Floats) -> Metrics:
        """Return further metrics that give the precision of the cross-validated error."""
        return {}

    def compare_with_dummy(
        self, rows: Rows, cv: Floats, folds: Ints, metrics: Metrics
    ) -> DummyComparison | None:
        """Test ``cv`` against the dummy predictor, or return None to use the test of losses."""
        return None

    def transform_to_extra_scales(
        self, y: Floats, predicted: Floats
    ) -> dict[str, tuple[Floats, Floats]]:
        """Return references and predictions on each further scale to report, by its name."""
        return {}

    def format_main_metric(self, metrics: Metrics) -> tuple[str, str]:
        """Return the name and the formatted value of the metric that a message quotes."""
        return "error", format_amount(metrics[self.error_metric], self.options.unit)

    def fit_weights(self, rule: str, predictions: Floats, y: Floats, index: SampleIndex) -> Floats:
        """Return each candidate's weight under ``rule``. By default the first best one gets all."""
        by_candidate = np.moveaxis(predictions, -1, 0)
        losses = [self.compute_losses(y, predicted).mean() for predicted in by_candidate]
        return (np.arange(len(losses)) == np.argmin(losses)).astype(np.float64)

    def combine_predictions(self, predictions: Floats, weights: Floats) -> Floats:
        """Return the ensemble's outputs. The last axis of ``predictions`` is the candidates."""
        return (predictions.reshape(-1, len(weights)) @ weights).reshape(predictions.shape[:-1])

    def compute_interval_scale(
        self, cal: Rows, cv_predicted: Floats, holdout_rows: Ints, holdout_predicted: Floats
    ) -> float:
        """Return the factor by which prediction intervals must grow to cover later samples.

        ``holdout_predicted`` predicts the latest rows of ``cal``, ``holdout_rows``, from the rows
        before them. ``cv_predicted`` holds the cross-validated predictions of all rows.
        """
        return 1.0

    def build_candidate_columns(self, scores: CandidateScores) -> pd.DataFrame:
        """Return the columns that compare candidates. The table is sorted by the first."""
        metrics_by_split = {"cv": scores.cv, "test": scores.test}
        return pd.DataFrame(
            {
                f"{key}_{split}": [metrics.get(key, np.nan) for metrics in by_candidate]
                for key in (self.error_metric, self.primary_metric)
                for split, by_candidate in metrics_by_split.items()
            }
        )

    def rank_candidates(
        self, names: list[str], predictions: Floats, y: Floats, index: SampleIndex
    ) -> Ranking | None:
        """Rank the candidates by their sum of ranking differences, if the outputs are ordered."""
        return None

    def compute_anova_responses(
        self, candidates: pd.DataFrame, samples: pd.DataFrame
    ) -> pd.DataFrame | None:
        """Return the unitless responses that an ANOVA pools over targets, or None if it has none.

        The result has the index of ``candidates``, and the columns q2 and relative_rmsecv (in
        percent of the standard deviation of the calibration references in ``samples``).
        """
        return None
