"""Multiplicative scatter correction and its extended form."""

import numpy as np

from calibrant.base import Training
from calibrant.base.parameters import parameters, within
from calibrant.data import Axis, Floats, make_warning
from calibrant.ops import Operation
from calibrant.ops.row_masks import RELATIVE_TOLERANCE
from calibrant.ops.scatter import RemoveTrend, ScatterCorrection
from calibrant.preprocess.pretreatment import Pretreatment, make_polynomial_basis


class MSC(Pretreatment):
    """Multiplicative scatter correction: remove each spectrum's offset and gain.

    Each spectrum is regressed on the mean training spectrum; the intercept is subtracted and the
    result divided by the slope. Use it for particle-size and packing effects in powders, grain and
    pastes. Unlike SNV, it keeps the units of the spectra. The mean is stored, so a single new
    spectrum can be corrected.

    Examples
    --------
    >>> MSC().fit([[1, 2, 4]]).transform([[3, 5, 9]])
    array([[1., 2., 4.]])
    """

    def _make_trend_basis(self, axis: Axis) -> Floats:
        return make_polynomial_basis(axis, 0)

    def _learn(self, data: Training) -> Operation:
        reference, basis = np.average(data.X, 0, data.weights), self._make_trend_basis(data.axis)
        detrended = reference - (basis @ reference) @ basis
        level = max(np.abs(reference).max(), np.abs(data.X[0]).max())
        if np.abs(detrended).max() > RELATIVE_TOLERANCE * level:
            return ScatterCorrection(reference, basis)
        method = type(self).__name__
        message = make_warning(
            "flat_mean_spectrum",
            t"{method} removes only the baseline, because the mean spectrum has no "
            t"bands to estimate a gain from. Apply it before any centring or autoscaling.",
        )
        data.warn(message)
        return RemoveTrend(basis)


@parameters(kw_only=False)
class EMSC(MSC):
    """Extended multiplicative scatter correction: MSC with a polynomial baseline.

    Use it instead of MSC when the scatter changes with wavelength.

    Parameters
    ----------
    degree : int
        The degree of the baseline polynomial. 0 is the same as MSC, and 2 is usual.

    Examples
    --------
    >>> EMSC(degree=1).fit([[1, 4, 2, 1]]).transform([[2, 9, 6, 5]])
    array([[1., 4., 2., 1.]])
    """

    degree: int = within(2, 0)

    def _make_trend_basis(self, axis: Axis) -> Floats:
        return make_polynomial_basis(axis, self.degree)
