"""Interpolation of spectra to another axis."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from calibrant.base import Training
from calibrant.base.parameters import parameters, within
from calibrant.data import Axis, CalibrantError, Floats
from calibrant.ops import Operation
from calibrant.ops.filters import make_interpolation_filter
from calibrant.preprocess.pretreatment import Pretreatment

_MAX_POINTS = 1_000_000


@parameters(kw_only=False)
class Resample(Pretreatment):
    """Interpolate linearly to given positions or a uniform grid, optionally in another unit.

    Use it to give the spectra of several instruments one axis. Give at most one of ``positions``,
    ``step`` and ``n_points``. A grid skips the gaps of the axis, and nothing is extrapolated.

    Parameters
    ----------
    positions : list of float or None
        The positions of the new axis.
    step : float or None
        The spacing of a uniform grid from the first position.
    n_points : int or None
        The number of points of a uniform grid from the first position to the last.
    unit : {"nm", "um", "cm-1"} or None
        The unit of the new axis, and of ``positions`` and ``step``. If it is given alone, only the
        positions are converted and the values do not change.

    Examples
    --------
    >>> import pandas as pd
    >>> spectra = pd.DataFrame([[1.0, 3.0, 7.0]], columns=["1000 nm", "1002 nm", "1004 nm"])
    >>> Resample([1001, 1003]).fit_transform(spectra).to_dict("list")
    {'1001 nm': [2.0], '1003 nm': [5.0]}
    """

    positions: Sequence[float] | None = None
    step: float | None = within(None, 0, exclusive=True)
    n_points: int | None = within(None, 2, _MAX_POINTS)
    unit: Literal["nm", "um", "cm-1"] | None = None

    @property
    def axis_out_(self) -> Axis:
        return self.target_

    def _learn(self, data: Training) -> Operation:
        source = data.axis if self.unit is None else data.axis.to(self.unit)
        if sum(value is not None for value in (self.positions, self.step, self.n_points)) > 1:
            raise CalibrantError(
                "Resample takes only one of positions, step and n_points.",
                code="conflicting_parameters",
            )
        positions = self._make_grid(source) if self.positions is None else np.array(self.positions)
        # An index-only axis cannot hold fractional positions, so treat its indices as positions.
        positional_source = Axis(source.values, source.unit)
        is_index_only = source.bare and np.array_equal(positions, source.values)
        self.target_ = source if is_index_only else Axis(positions, source.unit)
        return make_interpolation_filter(positional_source, Axis(positions, source.unit))

    def _make_grid(self, source: Axis) -> Floats:
        first, last = source.values[[0, -1]]
        if self.step is not None:
            if self.step <= (min_step := abs(last - first) / _MAX_POINTS):
                hint = t"Give a number above {min_step:g}."
                raise self._make_parameter_error("step", hint, code="parameter_out_of_range")
            count = int(abs(last - first) / self.step + 1e-9) + 1
            last = first + np.copysign(self.step * (count - 1), last - first)
        elif self.n_points is not None:
            count = self.n_points
        else:
            return source.values
        grid = np.linspace(first, last, count).round(9)
        return grid[source.contains_positions(grid)]
