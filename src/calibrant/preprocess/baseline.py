"""Baseline removal by penalised least squares."""

from typing import Literal

import numpy as np

from calibrant.base import Training
from calibrant.base.parameters import parameters, within
from calibrant.data import Floats
from calibrant.ops import Operation
from calibrant.ops.baseline import SubtractBaseline
from calibrant.preprocess.pretreatment import Pretreatment


@parameters(kw_only=False)
class Baseline(Pretreatment):
    """Subtract a smooth baseline, estimated by penalised least squares, from each spectrum.

    Use it for Raman fluorescence and mid-infrared drift, where the peaks are much narrower than the
    background. It is rarely useful for NIR. Each axis segment between gaps has its own baseline.

    Parameters
    ----------
    algorithm : {"asls", "arpls"}
        "asls" (Eilers and Boelens, 2005) follows the lower edge of the noise. "arpls" (Baek et al.,
        2015) estimates the weights from the noise and passes through it.
    smoothness : float
        The roughness penalty, lambda in the papers. Raise it tenfold at a time until the baseline
        stays out of the peaks. 1e4 to 1e8 is typical, and more points need a larger value.
    asymmetry : float
        For "asls", the weight of the points above the baseline. A smaller value lowers it.

    Examples
    --------
    >>> spectrum = np.linspace(1, 2, 101)
    >>> spectrum[50] += 5
    >>> Baseline().fit_transform([spectrum])[0, 50].round(1)
    np.float64(5.0)
    """

    algorithm: Literal["asls", "arpls"] = "asls"
    smoothness: float = within(1e6, 0, 10**12, exclusive=True)
    asymmetry: float = within(0.01, 0, 1, exclusive=True)

    def _learn(self, data: Training) -> Operation:
        roughness = np.vstack(
            [_build_penalty_bands(data.axis.values[run]) for run in data.axis.segments]
        )
        # Above this limit, the data term is lost to rounding in double precision.
        if self.smoothness >= (limit := 1e13 / roughness.max(initial=10)):
            hint = t"On this uneven axis, use a value below {limit:g}."
            raise self._make_parameter_error("smoothness", hint, code="parameter_out_of_range")
        return SubtractBaseline(self.algorithm, self.smoothness * roughness, float(self.asymmetry))


def _build_penalty_bands(positions: Floats) -> Floats:
    """Return the bands of D'D, where D takes second divided differences (1, -2, 1 if uniform)."""
    count = len(positions)
    bands = np.zeros((count, 3))
    if count < 3:
        return bands
    steps = np.diff(positions) / np.diff(positions).mean()
    left, right = steps[:-1], steps[1:]
    terms = np.array([1 / left, -1 / left - 1 / right, 1 / right]) / np.sqrt((left + right) / 2)
    for i in range(3):
        for j in range(i, 3):
            bands[i : count - 2 + i, j - i] += terms[i] * terms[j]
    return bands
