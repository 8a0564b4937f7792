"""The saved regression model of a selection of candidates, and its columns in the sample table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from calibrant.data import Floats, Rows
from calibrant.data.censoring import compute_errors_beyond_bounds, format_reference
from calibrant.evaluate.metrics import select_scored_rows
from calibrant.model import RegressionFit, build_target_model
from calibrant.model.fingerprints import compute_fingerprints
from calibrant.model.interval import compute_ensemble_variance
from calibrant.ops import Operation, WeightedSum
from calibrant.split import compute_group_means
from calibrant.targets.types import FinalFit


def build_predictor(name: str, fit: FinalFit, sibling: RegressionFit | None) -> RegressionFit:
    """Return the model of ``fit`` with its interval and outlier detector.

    ``sibling`` is a model of the same rows and channels, whose detector is reused.
    """
    first, rows = fit.members[0], fit.scan_rows
    operation: Operation = first.operation
    technique, ensemble_variance = first.technique, None
    if len(fit.members) > 1:
        operation = WeightedSum(tuple(member.operation for member in fit.members), fit.weights)
        by_member = np.concatenate([member.cv_predictions for member in fit.members], axis=-1)
        technique, ensemble_variance = (
            None,
            compute_ensemble_variance(by_member, fit.weights)[:, rows],
        )
    cv_predictions = fit.cv_predictions[:, rows, 0]
    if len(rows) > len(fit.rows.y):
        # Intervals and limits must hold for one scan, which is noisier than an average.
        cv_predictions = (
            cv_predictions + operation.apply(fit.scans) - operation.apply(fit.rows.X)[rows]
        )
    y = fit.training_values[rows]
    if fit.rows.censored.any():
        errors = compute_errors_beyond_bounds(
            cv_predictions, *(bound[rows] for bound in fit.rows.bounds)
        )
        censored = np.tile(fit.rows.censored[rows], len(errors))
        scored = select_scored_rows(errors.ravel(), censored).reshape(errors.shape)
        # The interval must use the errors behind the RMSECV, and none against imputed values.
        cv_predictions = np.where(scored, y + errors, np.nan)
    model_fit = build_target_model(
        name,
        operation,
        fit.scans,
        y,
        fit.rows.index.take(rows),
        cv_predictions,
        description=fit.description,
        train_mask=fit.train_mask[rows],
        technique=technique,
        n_components=first.n_components if technique else None,
        scale=bool(technique) and first.scale,
        detector_fit=sibling.detector_fit if sibling else None,
        ensemble_variance=ensemble_variance,
        channel_mask=fit.channel_mask,
        interval_scale=fit.interval_scale,
    )
    return _restore_range_and_fingerprints(model_fit, fit) if fit.rows.censored.any() else model_fit


def _restore_range_and_fingerprints(model_fit: RegressionFit, fit: FinalFit) -> RegressionFit:
    """Base the calibrated range and the fingerprints on the references, not on imputed values."""
    model, rows = model_fit.model, fit.rows
    y = rows.substituted_y[fit.train_mask]
    summary = replace(model.summary, low=float(y.min()), high=float(y.max()))
    fingerprints = compute_fingerprints("calibration", fit.scans).with_samples(
        rows.index.ids, rows.y
    )
    return replace(model_fit, model=replace(model, summary=summary, fingerprints=(fingerprints,)))


def build_sample_columns(
    model_fit: RegressionFit, fit: FinalFit, test: Rows, linear: Floats | None
) -> pd.DataFrame:
    """Return the predictions, distances and statuses of the calibration and then the test rows."""
    model = model_fit.model
    distances = {
        name: compute_group_means(values, fit.scan_rows)
        for name, values in model_fit.detector_fit.cv_distances.items()
    }
    status, reason = model.guard.assess_distances(distances)
    columns = {
        "predicted": fit.cv_predictions[0, :, 0],
        "fitted": fit.fitted[:, 0],
        **dict.fromkeys(("linear", "lower", "upper"), np.nan),
        **{name: distances[name] for name in ("t2", "q")},
        "status": status,
        "reason": reason,
    }
    table = pd.DataFrame(columns)
    if len(test.y):
        distances = model.guard.compute_distances(test.X)
        test_table = model.assess(test.X).assign(t2=distances["t2"], q=distances["q"])
        table = pd.concat([table, test_table], ignore_index=True)[list(columns)]
    table["censoring"] = censoring = np.concatenate([fit.rows.censoring, test.censoring])
    if censoring.any():
        references = np.concatenate([fit.rows.y, test.y])
        table["reported"] = list(map(format_reference, references, censoring, strict=True))
    return table if linear is None else table.assign(linear=linear[:, 0])
