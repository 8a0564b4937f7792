"""Selection and exclusion of axis ranges."""

from collections.abc import Sequence

import numpy as np

from calibrant.base import Training
from calibrant.base.parameters import parameters
from calibrant.data import Axis, Bools
from calibrant.ops import Operation, Take
from calibrant.preprocess.pretreatment import Pretreatment


@parameters(kw_only=False)
class Crop(Pretreatment):
    """Keep the given ranges of the axis and remove the excluded ones.

    Use it first, to remove noisy ends and saturated bands. Each parameter is a pair of limits or a
    list of pairs. Limits are inclusive, in the unit of the axis, and in either order.

    Parameters
    ----------
    ranges : pair of floats, list of pairs or None
        The ranges to keep. None keeps the whole axis.
    exclude : pair of floats, list of pairs or None
        The ranges to remove from those.

    Attributes
    ----------
    columns_ : ndarray of int
        The indices of the retained columns.

    Examples
    --------
    >>> import pandas as pd
    >>> spectra = pd.DataFrame([[1.0, 2.0, 3.0, 4.0]], columns=[1000, 1002, 1004, 1006])
    >>> Crop([1002, 1006], exclude=[1003, 1005]).fit_transform(spectra).to_numpy()
    array([[2., 4.]])
    """

    ranges: Sequence[Sequence[float]] | Sequence[float] | None = None
    exclude: Sequence[Sequence[float]] | Sequence[float] | None = None

    @property
    def axis_out_(self) -> Axis:
        return self.axis_.take(self.columns_)

    def _learn(self, data: Training) -> Operation:
        mask = self._make_range_mask("ranges", data.axis, True) & ~self._make_range_mask(
            "exclude", data.axis, False
        )
        if not mask.any():
            hint = t"It leaves none of the {data.axis}. Exclude a narrower range."
            raise self._make_parameter_error("exclude", hint, code="all_variables_excluded")
        self.columns_ = np.flatnonzero(mask)
        return Take(self.columns_)

    def _make_range_mask(self, name: str, axis: Axis, default: bool) -> Bools:
        """Return the column mask of the ranges in parameter ``name``, or ``default`` for None."""
        if getattr(self, name) is None:
            return np.full(len(axis), default)
        try:
            limits = np.array(getattr(self, name), dtype=np.float64, ndmin=2)
            low, high = np.sort(limits if limits.size else limits.reshape(0, 2), axis=1).T
        except (TypeError, ValueError) as error:
            hint = "Give pairs of limits, like [[1100, 1800]]."
            raise self._make_parameter_error(name, hint, code="invalid_range_limits") from error
        inside = axis.select_ranges(np.column_stack([low, high]))
        if not inside.any(axis=1).all():
            empty = inside.any(axis=1).argmin()
            start, stop = low[empty], high[empty]
            raise self._make_parameter_error(
                name,
                t"Nothing lies between {start:g} and {stop:g} among the {axis}. "
                t"Check the limits and their unit.",
                code="empty_range",
            )
        return inside.sum(axis=0) > 0
