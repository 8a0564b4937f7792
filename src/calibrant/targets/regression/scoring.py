"""Squared-error scoring, stacking and ranking of regression candidates."""

import numpy as np
import pandas as pd

from calibrant.data import Floats, Ints, Rows, SampleIndex
from calibrant.data.censoring import compute_errors_beyond_bounds, select_informative_rows
from calibrant.evaluate.error_interval import compute_rmse_interval
from calibrant.evaluate.group_permutation import MAX_PERMUTED_GROUPS, compute_permutation_p_value
from calibrant.evaluate.metrics import metrics as compute_regression_metrics
from calibrant.evaluate.metrics import select_scored_rows
from calibrant.evaluate.significance import compare_test_losses, compute_association_p_value
from calibrant.evaluate.srd import MIN_ROWS, Ranking, compute_srd_percent, rank_columns
from calibrant.evaluate.standards import MIN_USABLE_R2
from calibrant.split import compute_group_means
from calibrant.targets.regression.stacking import fit_stacking_weights
from calibrant.targets.scoring import Scoring
from calibrant.targets.types import CandidateScores, DummyComparison, Metrics


class RegressionScoring(Scoring):
    dummy_title = "Mean of the references"
    dummy_key = "mean"
    error_metric = "rmse"
    primary_metric = "r2"

    def predict_dummy(self, y: Floats) -> Floats:
        return y.mean(keepdims=True)

    def compute_losses(self, y: Floats, predicted: Floats) -> Floats:
        return (predicted[:, 0] - y) ** 2

    def compute_metrics(self, y: Floats, predicted: Floats, index: SampleIndex) -> Metrics:
        return compute_regression_metrics(y, predicted, index.sample)

    def compute_cv_uncertainty(self, rows: Rows, cv: Floats) -> Metrics:
        errors = compute_errors_beyond_bounds(cv[..., 0], *rows.bounds).ravel()
        groups = np.tile(rows.index.group, len(cv))
        is_scored = select_scored_rows(errors, np.tile(rows.censored, len(cv)))
        lower, upper = compute_rmse_interval(errors[is_scored], groups[is_scored])
        return {"rmse_lower": lower, "rmse_upper": upper, "n_groups": rows.index.n_groups}

    def compare_with_dummy(
        self, rows: Rows, cv: Floats, folds: Ints, metrics: Metrics
    ) -> DummyComparison | None:
        # A correlation without a useful R², as under a large bias, is no improvement.
        if not metrics["r2"] >= MIN_USABLE_R2:
            return None
        informative = select_informative_rows(rows.y, rows.censoring)
        rows, cv, folds = rows.take(informative), cv[:, informative], folds[informative]
        if rows.index.n_groups <= MAX_PERMUTED_GROUPS:
            return DummyComparison("r2", compute_permutation_p_value(rows, folds, metrics["r2"]))
        return DummyComparison(
            "r", compute_association_p_value(rows.y, cv[..., 0].mean(axis=0), rows.index.group)
        )

    def transform_to_extra_scales(
        self, y: Floats, predicted: Floats
    ) -> dict[str, tuple[Floats, Floats]]:
        if self.options.transform != "log":
            return {}
        offset = self.options.log_offset
        return {"log": (compute_shifted_log(y, offset), compute_shifted_log(predicted, offset))}

    def fit_weights(self, rule: str, predictions: Floats, y: Floats, index: SampleIndex) -> Floats:
        values = predictions[:, 0]
        if rule == "blend":
            return fit_stacking_weights(values, y, index.group, index.n_samples)
        if rule == "best":
            return super().fit_weights(rule, predictions, y, index)
        errors = ((values - y[:, None]) ** 2).sum(axis=0)
        best_index = np.lexsort(
            (errors, compute_srd_percent(*_average_by_sample(values, y, index)))
        )[0]
        return (np.arange(len(errors)) == best_index).astype(np.float64)

    def compute_interval_scale(
        self, cal: Rows, cv_predicted: Floats, holdout_rows: Ints, holdout_predicted: Floats
    ) -> float:
        losses, holdout_losses = (
            self.compute_losses(rows.impute_censored_references(predicted[:, 0]), predicted)
            for rows, predicted in (
                (cal, cv_predicted),
                (cal.take(holdout_rows), holdout_predicted),
            )
        )
        # Drift raises the latest rows' cross-validated loss too, which would hide the increase.
        expected_loss = min(losses.mean(), losses[holdout_rows].mean())
        samples = cal.index.sample[holdout_rows]
        test = compare_test_losses(holdout_losses, losses[holdout_rows], samples)
        has_drift = expected_loss > 0 and test.outcome == "worse"
        return float(np.sqrt(holdout_losses.mean() / expected_loss)) if has_drift else 1.0

    def build_candidate_columns(self, scores: CandidateScores) -> pd.DataFrame:
        cv, cal, test = (
            pd.DataFrame(metrics, columns=["rmse", "r2", "r", "rpd"], dtype=float)
            for metrics in (scores.cv, scores.calibration, scores.test)
        )
        srd, has_succeeded = np.full(len(cv), np.nan), cv["rmse"].notna().to_numpy()
        values = scores.cv_predictions[:, 0, has_succeeded]
        y = scores.rows.impute_censored_references(np.median(values, axis=1))
        srd[has_succeeded] = compute_srd_percent(*_average_by_sample(values, y, scores.rows.index))
        columns = {
            "rmsecv": cv["rmse"],
            "q2": cv["r2"],
            "rmsec": cal["rmse"],
            "r2_cal": cal["r2"],
            "rmsep": test["rmse"],
            "r2_test": test["r2"],
            "r_test": test["r"],
            "rpd": test["rpd"].where(test["rmse"].notna(), cv["rpd"]),
            "own_rmsecv": np.array(scores.inner_cv_errors, dtype=float),
            "srd": srd,
        }
        return pd.DataFrame(columns)

    def rank_candidates(
        self, names: list[str], predictions: Floats, y: Floats, index: SampleIndex
    ) -> Ranking | None:
        values, y = _average_by_sample(predictions[:, 0], y, index)
        return rank_columns(pd.DataFrame(values, columns=names), y) if len(y) >= MIN_ROWS else None

    def compute_anova_responses(
        self, candidates: pd.DataFrame, samples: pd.DataFrame
    ) -> pd.DataFrame:
        std = np.std(samples.query("role == 'cal' and censoring == 0")["reference"], ddof=1)
        return candidates[["q2"]].assign(relative_rmsecv=100 * candidates["rmsecv"] / std)


def compute_shifted_log(values: Floats, offset: float) -> Floats:
    """Return ``log(values + offset)``, with NaN where that sum is not positive."""
    shifted = values + offset
    return np.log(np.where(shifted > 0, shifted, np.nan))


def _average_by_sample(values: Floats, y: Floats, index: SampleIndex) -> tuple[Floats, Floats]:
    """Return predictions and references with replicates averaged: a ranking counts samples."""
    return compute_group_means(values, index.sample), compute_group_means(y, index.sample)
