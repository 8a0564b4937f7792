"""Correction of the steps at the joins between detectors."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from calibrant.base import Training
from calibrant.base.parameters import parameters, within
from calibrant.data import Axis, Floats, Ints, make_warning
from calibrant.ops import AddCorrection, Operation
from calibrant.preprocess.pretreatment import Pretreatment

_MEDIAN_WINDOW = 21  # points
_MIN_STEP_RATIO = 8  # relative to the local median of the second differences


@parameters(kw_only=False)
class Splice(Pretreatment):
    """Remove the steps between detectors by shifting each detector's range to meet the next.

    Use it as the first pretreatment for instruments with several detectors. The middle range, or
    the lower of two, is not shifted.

    Parameters
    ----------
    joins : list of float or None
        The highest position of each detector except the top one: 1000 and 1800 for most ASD
        instruments. None detects the steps in the training spectra.
    window : int
        The number of points on each side of a join. A line is fitted to each side, and the step is
        the difference between the lines at the join. Use more points for noisy spectra.

    Attributes
    ----------
    joins_ : ndarray
        The joins that are corrected.

    Examples
    --------
    >>> import pandas as pd
    >>> spectra = pd.DataFrame([[1.0, 2.0, 8.0, 9.0]], columns=[998, 1000, 1002, 1004])
    >>> Splice([1000], window=2).fit_transform(spectra).to_numpy()
    array([[1., 2., 3., 4.]])
    """

    joins: Sequence[float] | None = None
    window: int = within(5, 2)

    def _learn(self, data: Training) -> Operation:
        order = np.argsort(data.axis.values)
        positions = data.axis.values[order]
        if self.joins is None:
            starts = _find_detector_step_columns(data.X[:, order], Axis(positions))
        else:
            starts = np.unique(np.searchsorted(positions, self.joins, side="right"))
            starts = starts[(starts > 0) & (starts < len(positions))]
        self.joins_ = positions[starts - 1]
        if not len(starts):
            message = make_warning(
                "no_detector_join",
                "Splice found no join between detectors in this range, and changes nothing.",
            )
            data.warn(message)
        step_weights, corrections = np.zeros((2, len(starts), len(positions)))
        ranges = [slice(*ends) for ends in pairwise([0, *starts, len(positions)])]
        for join, (lower, upper) in enumerate(pairwise(ranges)):
            middle = positions[upper.start - 1 : upper.start + 1].mean()
            below, above = order[lower][-self.window :], order[upper][: self.window]
            step_weights[join, above] = _compute_extrapolation_weights(
                data.axis.values[above] - middle
            )
            step_weights[join, below] = -_compute_extrapolation_weights(
                data.axis.values[below] - middle
            )
            if join < len(starts) // 2:
                corrections[join, order[: upper.start]] = 1
            else:
                corrections[join, order[upper.start :]] = -1
        return AddCorrection(np.zeros(len(positions)), step_weights, corrections)


def _compute_extrapolation_weights(distances: Floats) -> Floats:
    """Return the weights that evaluate a least-squares line at distance 0."""
    return np.linalg.pinv(np.vander(distances, min(2, len(distances)), increasing=True))[0]


def _find_detector_step_columns(X: Floats, axis: Axis) -> Ints:
    """Return the first column after each step: a slope that differs from both adjacent slopes."""
    starts = []
    for segment in axis.segments:
        if segment.stop - segment.start < _MEDIAN_WINDOW:
            continue
        slope_changes = np.diff(np.diff(X[:, segment]) / np.diff(axis.values[segment]))
        before, after = np.abs(slope_changes[:, :-1]), np.abs(slope_changes[:, 1:])
        heights = np.median(
            np.minimum(before, after) * (slope_changes[:, :-1] * slope_changes[:, 1:] < 0), axis=0
        )
        magnitudes = np.median(np.abs(slope_changes), axis=0)
        local_median = median_filter(magnitudes, _MEDIAN_WINDOW, mode="mirror")[1:]
        # Reject spikes, which change the slope three times, and rounding error on exact lines.
        adjacent = np.maximum(np.r_[0, magnitudes[:-2]], np.r_[magnitudes[2:], 0])
        threshold = np.maximum(
            np.maximum(_MIN_STEP_RATIO * local_median, 4 * adjacent), 1e-9 * np.abs(X).max()
        )
        starts += (segment.start + 2 + np.flatnonzero(heights > threshold)).tolist()
    return np.array(starts, dtype=np.int64)
