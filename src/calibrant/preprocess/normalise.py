"""Scaling of each spectrum to unit norm."""

from typing import Literal

import numpy as np

from calibrant.base import Training
from calibrant.base.parameters import parameters
from calibrant.ops import Operation
from calibrant.ops.scaling import DivideByNorm
from calibrant.preprocess.pretreatment import Pretreatment


@parameters(kw_only=False)
class Normalise(Pretreatment):
    """Divide each spectrum by its length, sum, area, largest value or range.

    Use it when the overall intensity varies with laser power or path length. It discards that
    intensity, so it can harm a calibration of clear liquids in a fixed cell.

    Parameters
    ----------
    norm : {"vector", "sum", "area", "max", "range"}
        "vector" is the Euclidean length. "sum", "area" and "max" use absolute values, so they also
        suit derivatives; "area" integrates over the axis without its gaps. "range" maps each
        spectrum to the interval from 0 to 1.

    Examples
    --------
    >>> Normalise().fit_transform([[3, 4]])
    array([[0.6, 0.8]])
    """

    norm: Literal["vector", "sum", "area", "max", "range"] = "vector"

    def _learn(self, data: Training) -> Operation:
        steps = np.abs(np.diff(data.axis.values))
        steps[[segment.start - 1 for segment in data.axis.segments[1:]]] = 0
        widths = (np.append(steps, 0) + np.append(0, steps)) / 2
        return DivideByNorm(self.norm, widths)
