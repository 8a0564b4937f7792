"""Builds the model of a regression target from its operation and cross-validated predictions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from calibrant.data import Bools, CalibrantError, Floats, SampleIndex
from calibrant.model.fingerprints import compute_fingerprints
from calibrant.model.interval import fit_interval
from calibrant.model.linear import compute_linear_statistics, split_linear_operation
from calibrant.model.outlier_detection import OutlierDetectorFit, fit_outlier_detector
from calibrant.model.regressor import TargetModel
from calibrant.model.summary import LimitExceedance, summarise_calibration
from calibrant.ops import Operation


@dataclass(frozen=True, eq=False)
class RegressionFit:
    """A regression model, with per-scan diagnostics that are never written to the model file.

    ``rows`` has one row per calibration scan, and the columns ``sample`` (the ID), ``reference``,
    ``fitted``, ``trained``, ``q`` and ``leverage``.
    """

    model: TargetModel
    detector_fit: OutlierDetectorFit
    rows: pd.DataFrame


def build_target_model(
    name: str,
    operation: Operation,
    X: Floats,
    y: Floats,
    index: SampleIndex,
    cv_predictions: Floats,
    *,
    description: str,
    train_mask: Bools | None = None,
    technique: str | None = None,
    n_components: int | None = None,
    scale: bool = False,
    detector_fit: OutlierDetectorFit | None = None,
    ensemble_variance: Floats | None = None,
    channel_mask: Bools | None = None,
    interval_scale: float = 1.0,
) -> RegressionFit:
    """Add a prediction interval, an outlier detector and summaries to a fitted ``operation``.

    Parameters
    ----------
    name : str
        Name of the target.
    operation : Operation
        Maps the raw spectra ``X`` to predictions in the units of ``y``.
    X : ndarray of shape (n_scans, n_channels)
        Raw calibration spectra.
    y : ndarray of shape (n_scans,)
        Reference values.
    index : SampleIndex
        The ID, sample and group of each scan.
    cv_predictions : ndarray of shape (n_repeats, n_scans)
        Cross-fitted predictions, with NaN where a scan was not held out.
    description : str
        The model's steps as text.
    train_mask : ndarray of bool, optional
        The scans that trained ``operation``. Only they determine the calibrated range, the
        summaries and the leverage.
    technique : {"PLS", "PCR", "MLR"}, optional
        Set if the model is a single regression of that type.
    n_components : int, optional
        The component count of that regression.
    scale : bool
        Whether that regression autoscales its columns.
    detector_fit : OutlierDetectorFit, optional
        A detector already fitted on ``X``, to avoid fitting it again.
    ensemble_variance : ndarray of shape (n_repeats, n_scans), optional
        For a blend, the variance among its members' cross-fitted predictions.
    channel_mask : ndarray of bool, optional
        The channels that the user kept. The outlier detector ignores the others.
    interval_scale : float
        Multiplies the width of the prediction intervals.
    """
    cv_predictions = np.atleast_2d(cv_predictions)
    has_prediction = np.isfinite(cv_predictions).any(axis=0)
    if not has_prediction.any():
        raise CalibrantError(
            t"No sample of '{name}' has an out-of-fold prediction.", code="no_cv_predictions"
        )
    detector_fit = detector_fit or fit_outlier_detector(X, index.group, channel_mask)
    novelty = detector_fit.detector.compute_novelty(detector_fit.cv_distances)
    group_count = index.take(np.flatnonzero(has_prediction)).n_groups
    groups = index.group if index.n_groups < index.n_samples else None
    interval = fit_interval(y, cv_predictions, novelty, group_count, ensemble_variance, groups)
    interval = replace(
        interval, base=interval_scale * interval.base, slope=interval_scale * interval.slope
    )

    train_mask = np.ones(len(y), dtype=bool) if train_mask is None else train_mask
    fitted, q, sample_codes = (
        operation.apply(X),
        detector_fit.cv_distances["q"],
        index.take(train_mask).sample,
    )
    linear, leverage = None, np.full(len(y), np.nan)
    if parts := split_linear_operation(operation):
        linear, leverage[train_mask] = compute_linear_statistics(
            parts,
            X[train_mask],
            y[train_mask],
            fitted[train_mask],
            sample_codes,
            technique,
            n_components,
            scale,
        )
    model = TargetModel(
        name=name,
        description=description,
        operation=operation,
        interval=interval,
        guard=detector_fit.detector,
        summary=summarise_calibration(y[train_mask], fitted[train_mask], sample_codes),
        spectral_residual=LimitExceedance.from_values(
            q[train_mask], detector_fit.detector.outlier["q"], sample_codes
        ),
        linear=linear,
        fingerprints=(compute_fingerprints("calibration", X).with_samples(index.ids, y),),
    )
    rows = {"sample": index.ids, "reference": y, "fitted": fitted, "trained": train_mask}
    return RegressionFit(model, detector_fit, pd.DataFrame(rows | {"q": q, "leverage": leverage}))
