"""The predictor of a quantity, with its prediction interval and outlier checks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import Floats
from calibrant.data.censoring import compute_bounds, compute_errors_beyond_bounds
from calibrant.data.compact_repr import CompactRepr
from calibrant.model.disclosure import contains_calibration_scans
from calibrant.model.fingerprints import Fingerprints, find_overlap
from calibrant.model.interval import Interval, compute_ensemble_variance
from calibrant.model.linear import LinearModelStatistics, flatten_steps, split_linear_operation
from calibrant.model.outlier_detection import OutlierDetector
from calibrant.model.predictor import UNUSABLE_REASON, ModelVerdict, get_censoring
from calibrant.model.summary import CalibrationSummary, LimitExceedance
from calibrant.ops import Chain, Operation, WeightedSum

_BLOCK_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Adaptation:
    """The corrections from a calibration transfer. The default is the identity.

    ``spectra`` is applied to new spectra before any other step. ``slope`` and ``offset`` correct
    the predictions.
    """

    spectra: Operation = Chain(())  # noqa: RUF009 (frozen)
    slope: float = 1.0
    offset: float = 0.0

    @property
    def is_active(self) -> bool:
        return bool(flatten_steps(self.spectra)) or (self.slope, self.offset) != (1, 0)


@dataclass(frozen=True, eq=False)
class TargetModel(CompactRepr):
    """The fitted model of one quantity, as ``Calibration.target`` returns it.

    Its methods take arrays that are already on the calibration's axis. Use ``Calibration.predict``
    to have the axis checked and aligned.

    Attributes
    ----------
    name : str
        The name of the target.
    description : str
        The model's steps as text.
    operation : Operation
        Maps raw spectra to predictions.
    interval : Interval
        The parameters of the 95% prediction interval, and the RMSECV.
    guard : OutlierDetector
        Flags spectra that are unlike the calibration spectra.
    summary : CalibrationSummary
        The sample count, reference range, RMSEC and repeatability of the calibration set.
    spectral_residual : LimitExceedance
        The largest Q among the calibration scans, and the number of samples above its limit.
    linear : LinearModelStatistics or None
        Leverage and noise statistics, if the model is linear.
    fingerprints : tuple of Fingerprints
        Hashes of the scans used for calibration and transfer.
    adaptation : Adaptation
        The corrections from a calibration transfer.
    verdict : ModelVerdict or None
        The study's grade and metrics, if recorded.
    """

    kind: ClassVar[str] = "quantity"
    saved: ClassVar[Mapping[str, Any]] = {
        "operation": Operation,
        "interval": Interval,
        "summary": CalibrationSummary,
        "spectral_residual": LimitExceedance,
        "linear": LinearModelStatistics | None,
        "fingerprints": tuple[Fingerprints, ...],
        "adaptation": Adaptation,
        "verdict": ModelVerdict | None,
    }

    name: str
    description: str
    operation: Operation
    interval: Interval
    guard: OutlierDetector
    summary: CalibrationSummary
    spectral_residual: LimitExceedance
    linear: LinearModelStatistics | None
    fingerprints: tuple[Fingerprints, ...]
    adaptation: Adaptation = Adaptation()
    verdict: ModelVerdict | None = None

    @property
    def is_linear(self) -> bool:
        return self.linear is not None

    @property
    def is_unusable(self) -> bool:
        return self.verdict is not None and self.verdict.grade == "unusable"

    @property
    def calibrated_range(self) -> tuple[float, float]:
        return self.summary.low, self.summary.high

    @property
    def notes(self) -> tuple[str, ...]:
        return (self.interval.describe(),) if self.interval.parametric else ()

    def describe(self) -> list[str]:
        """Return the lines that ``inspect`` shows below the name and description."""
        low, high = self.calibrated_range
        lines = [
            self.verdict.describe() if self.verdict else "Verdict: not recorded",
            f"Calibrated on {self.summary.n_samples} samples from {low:g} to {high:g}",
            f"Expected error of a single scan (RMSE): {self.interval.rmsecv:.4g}",
            self.interval.describe(),
            f"Calibration samples with an outlying spectrum (Q): {self.spectral_residual.n_above}",
        ]
        if contains_calibration_scans(self.operation):
            lines.append(
                "This kernel or local model holds its support points, which reveal calibration "
                "spectra and references. To hand a model on, give linear.calibrant."
            )
        return lines

    def predict(self, X: Floats) -> Floats:
        """Return the predicted value of each spectrum, without an interval or a status."""
        return self._predict_adapted(self.adaptation.spectra.apply(X))[0]

    def _predict_adapted(self, X: Floats) -> tuple[Floats, Floats]:
        """Return the predictions for adapted spectra, and the variance among a blend's members."""
        if isinstance(self.operation, WeightedSum):
            members, weights = self.operation.apply_each(X), self.operation.weights
        else:
            members, weights = self.operation.apply(X)[:, None], np.ones(1)
        uncorrected, ensemble_variance = (
            members @ weights,
            compute_ensemble_variance(members, weights),
        )
        return self.adaptation.slope * uncorrected + self.adaptation.offset, ensemble_variance

    def compute_leverage(self, X: Floats) -> Floats | None:
        """Return the leverage without the term 1/n, or None unless the model is PLS, PCR or MLR."""
        parts, fit = split_linear_operation(self.operation), self.linear
        if parts is None or fit is None or fit.mean is None or fit.rotation is None:
            return None
        pretreated = parts[0].apply(self.adaptation.spectra.apply(X))
        return (((pretreated - fit.mean) @ fit.rotation) ** 2).sum(axis=1)

    def compute_losses(self, rows: pd.DataFrame) -> Floats:
        """Return the squared distance from each ``predicted`` to what its ``reference`` allows."""
        bounds = compute_bounds(rows["reference"].to_numpy(float), get_censoring(rows))
        return compute_errors_beyond_bounds(rows["predicted"].to_numpy(float), *bounds) ** 2

    def find_training_overlap(
        self, X: Floats, ids: NDArray[Any], references: Floats
    ) -> NDArray[Any]:
        """Return for each scan how it helped to make this model, or empty text if it did not."""
        has_format_1 = any(item.fitted is not None for item in self.fingerprints)
        predicted = self.assess(X)["predicted"].to_numpy() if has_format_1 else None
        tolerance = 1e-6 * self.interval.rmsecv
        return find_overlap(self.fingerprints, X, ids, references, predicted, tolerance)

    def assess(self, X: Floats) -> pd.DataFrame:
        """Return ``predicted``, ``lower``, ``upper``, ``status`` and ``reason`` per spectrum."""
        # Extreme values may overflow. Those rows are flagged as outliers.
        with np.errstate(all="ignore"):
            blocks = map(self._assess_block, np.array_split(X, len(X) // _BLOCK_ROWS + 1))
            return pd.concat(blocks, ignore_index=True)

    def _assess_block(self, X: Floats) -> pd.DataFrame:
        missing_counts = (~np.isfinite(X)).sum(axis=1)
        if missing_counts.any():
            X = np.where(missing_counts[:, None] > 0, 1.0, X)
        X = self.adaptation.spectra.apply(X)
        predicted, ensemble_variance = self._predict_adapted(X)
        distances = self.guard.compute_distances(X)
        half_width = self.interval.compute_half_width(
            predicted, self.guard.compute_novelty(distances), ensemble_variance
        )
        status, reasons = self.guard.assess_distances(distances)

        is_flat = self.guard.classify_distances(distances)[1] == "flat"
        failed = is_flat | (missing_counts > 0) | ~np.isfinite(predicted + half_width)
        predicted = np.where(failed, np.nan, predicted)
        status[failed] = "outlier"
        reasons[failed & ~is_flat] = "spectrum has values that this model cannot work with"
        for row in np.flatnonzero(missing_counts):
            reasons[row] = f"spectrum lacks a number at {missing_counts[row]} of its points"

        # Half of the valid predictions for a blank are below zero, so the range has a margin.
        low, high = self.calibrated_range
        margin = self.interval.rmsecv
        for direction, excess in (("below", low - predicted), ("above", predicted - high)):
            text = f"result is {direction} the calibrated range ({low:g} to {high:g})"
            for row in np.flatnonzero(excess > margin):
                reasons[row] = f"{reasons[row]}; {text}" if reasons[row] else text
            status[(excess > margin) & (status == "ok")] = "warning"
        if self.is_unusable:
            status[:] = "outlier"
            reasons[:] = ["; ".join(filter(None, [UNUSABLE_REASON, reason])) for reason in reasons]
        return pd.DataFrame(
            {
                "predicted": predicted,
                "lower": predicted - half_width,
                "upper": predicted + half_width,
                "status": status,
                "reason": reasons,
            }
        )
