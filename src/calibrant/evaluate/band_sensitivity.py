"""A model's sensitivity to each spectral band, by finite differences around the mean spectrum.

Only predictions are needed, so this works for an ensemble of any models and pretreatments.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from calibrant.data import Axis, Floats
from calibrant.regress.relevance import make_triangular_bands

_BAND_COUNT = 128
# A fraction of the spectra's variation: far above rounding error, and in the linear range.
_RELATIVE_STEP = 1e-3
_MAX_LISTED_BANDS, _MIN_LISTED_SENSITIVITY = 8, 0.25


@lru_cache(maxsize=4)
def _get_band_shapes(n_columns: int) -> Floats:
    return make_triangular_bands(n_columns, [_BAND_COUNT])


@dataclass(frozen=True, eq=False)
class FiniteDifferenceInputs:
    """The mean spectrum, followed by one copy for each band with ``step`` added there."""

    X: Floats
    step: float

    @classmethod
    def from_spectra(cls, spectra: Floats) -> FiniteDifferenceInputs:
        mean, bands = spectra.mean(axis=0), _get_band_shapes(spectra.shape[1])
        step = _RELATIVE_STEP * float(np.abs(spectra[:8] - mean).mean()) or _RELATIVE_STEP
        X = np.zeros((len(bands) + 1, len(mean)))
        np.multiply(bands, step, out=X[1:])
        X += mean
        return cls(X, step)

    def compute_slopes(self, predicted: Floats) -> Floats:
        """Return each band's derivative, given the model's predictions of ``X``."""
        return (predicted[1:] - predicted[0]).ravel() / self.step


@dataclass(frozen=True, eq=False, repr=False)
class BandSensitivity:
    """Each band's slope times the spectra's standard deviation there, relative to the largest.

    ``values`` are those of the saved model. ``by_fold`` has one row for each sampled fold's model.
    """

    axis: Axis
    values: Floats
    by_fold: Floats

    @classmethod
    def from_slopes(
        cls, axis: Axis, spectra: Floats, slopes: Floats, by_fold: Floats
    ) -> BandSensitivity | None:
        """Return None if the model is constant, or cannot predict the mean spectrum."""
        bands = _get_band_shapes(len(axis))
        heights = spectra[:: len(spectra) // 2000 + 1] @ (bands / bands.sum(axis=1)[:, None]).T
        stds, centres = heights.std(axis=0), axis.take(bands.argmax(axis=1))
        smoothing = _build_smoothing_matrix(centres, heights - heights.mean(axis=0))
        slopes, by_fold = smoothing @ slopes, by_fold @ smoothing
        if not (largest := np.abs(slopes * stds).max()) > 0:
            return None
        by_fold = by_fold[np.isfinite(by_fold).all(axis=1)]
        return cls(centres, slopes * stds / largest, by_fold * stds / largest)

    @property
    def bands(self) -> pd.DataFrame:
        """The strongest bands first: position, start and stop (at half height), influence,
        agreeing.

        ``agreeing`` counts the folds that give the band the same sign and at least half the
        influence.
        """
        remaining, positions = self.values.copy(), self.axis.values
        rows: list[tuple[float, ...]] = []
        while len(rows) < _MAX_LISTED_BANDS and np.abs(remaining).max() >= _MIN_LISTED_SENSITIVITY:
            peak = int(np.abs(remaining).argmax())
            segment = next(part for part in self.axis.segments if part.start <= peak < part.stop)
            relative = np.zeros(len(remaining))
            relative[segment] = remaining[segment] / remaining[peak]
            run = _find_enclosing_run(peak, relative >= 0.5)
            # The centre of the whole peak, which may lie between two bands.
            peak_slice = slice(max(run.start - 1, 0), run.stop + 1)
            centre = float(
                np.average(positions[peak_slice], weights=relative[peak_slice].clip(0, 1))
            )
            ends = [
                _interpolate_half_height(
                    positions, relative, inner, int(np.clip(outer, segment.start, segment.stop - 1))
                )
                for inner, outer in ((run.start, run.start - 1), (run.stop - 1, run.stop))
            ]
            agreeing = int((self.by_fold[:, peak] / remaining[peak] >= 0.5).sum())
            rows.append((centre, min(ends), max(ends), remaining[peak], agreeing))
            remaining[_find_enclosing_run(peak, relative >= _MIN_LISTED_SENSITIVITY)] = 0
        return pd.DataFrame(rows, columns=["position", "start", "stop", "influence", "agreeing"])

    def __repr__(self) -> str:
        return self.bands.to_string(index=False, float_format="{:.5g}".format)


def _build_smoothing_matrix(centres: Axis, variation: Floats) -> Floats:
    """Return Gaussian weights that smooth bands to half the width of the spectra's features.

    A model of smooth spectra can have a large response to a narrow band that no sample contains.
    """
    smoothing = np.zeros((len(centres), len(centres)))
    for segment in centres.segments:
        slope, curvature = (
            np.linalg.norm(np.diff(variation[:, segment], order)) for order in (1, 2)
        )
        width = np.clip(slope / curvature / 2 if curvature else 0, 0.1, len(centres) / 30)
        indices = np.arange(segment.start, segment.stop)
        smoothing[segment, segment] = np.exp(-0.5 * ((indices - indices[:, None]) / width) ** 2)
    return smoothing


def _interpolate_half_height(positions: Floats, heights: Floats, inner: int, outer: int) -> float:
    """Return the position between indices ``inner`` and ``outer`` where ``heights`` is 0.5."""
    return float(np.interp(0.5, heights[[outer, inner]], positions[[outer, inner]]))


def _find_enclosing_run(index: int, mask: np.ndarray) -> slice:
    """Return the run of true values in ``mask`` that contains ``index``."""
    gaps = np.flatnonzero(~mask)
    return slice(gaps[gaps < index].max(initial=-1) + 1, gaps[gaps > index].min(initial=len(mask)))
