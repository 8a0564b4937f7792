"""Spectral residuals: where new spectra differ from a model's calibration spectra."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import Axis, Floats
from calibrant.model.predictor import Predictor
from calibrant.model.regressor import TargetModel


@dataclass(frozen=True, eq=False, repr=False)
class SpectralResiduals:
    """Spectra and their residuals from a PCA of the calibration spectra.

    ``mean`` and ``std`` describe the calibration spectra at each channel. ``residuals`` has the
    shape of ``X``, and each row's sum of squares is its Q statistic. ``typical_rms`` is the root
    mean square residual of a typical calibration spectrum.
    """

    axis: Axis
    ids: NDArray[Any]
    X: Floats
    residuals: Floats
    mean: Floats
    std: Floats
    typical_rms: float
    status: NDArray[Any]
    reasons: NDArray[Any]

    @classmethod
    def from_spectra(
        cls, target: Predictor, axis: Axis, X: Floats, ids: NDArray[Any]
    ) -> SpectralResiduals:
        """Compute the residuals of the spectra ``X``, which must be on the model's ``axis``."""
        detector, subspace = target.guard, target.guard.subspace
        if isinstance(target, TargetModel):
            X = target.adaptation.spectra.apply(X)
            axis = axis if X.shape[1] == len(axis) else Axis.from_width(X.shape[1])
        with np.errstate(all="ignore"):
            status, reasons = detector.assess_distances(detector.compute_distances(X))
            centred = X[:, detector.channel_mask] - subspace.mean
            residuals = centred - centred @ subspace.loadings.T @ subspace.loadings
        has_missing = ~np.isfinite(centred).all(axis=1)
        status[has_missing], reasons[has_missing] = "outlier", "spectrum has missing values"
        std = np.sqrt(subspace.deviations**2 @ subspace.loadings**2)
        typical_rms = float(np.sqrt(detector.typical["q"] / len(subspace.mean)))
        kept_axis, X = axis.take(detector.channel_mask), X[:, detector.channel_mask]
        return cls(kept_axis, ids, X, residuals, subspace.mean, std, typical_rms, status, reasons)

    @property
    def table(self) -> pd.DataFrame:
        """The columns ``sample``, ``status``, ``reason``, ``position`` and ``departure``.

        ``position`` locates the largest residual, and ``departure`` is that residual divided by
        ``typical_rms``.
        """
        peak_channels = np.abs(np.nan_to_num(self.residuals)).argmax(axis=1)
        largest = self.residuals[np.arange(len(peak_channels)), peak_channels]
        return pd.DataFrame(
            {
                "sample": self.ids,
                "status": self.status,
                "reason": self.reasons,
                "position": np.where(np.isfinite(largest), self.axis.values[peak_channels], np.nan),
                "departure": largest / self.typical_rms,
            }
        )

    def __repr__(self) -> str:
        return self.table.to_string(index=False, max_rows=10, max_colwidth=50)
