"""Polynomial detrending."""

from calibrant.base import Training
from calibrant.base.parameters import parameters, within
from calibrant.ops import Operation
from calibrant.ops.scatter import RemoveTrend
from calibrant.preprocess.pretreatment import Pretreatment, make_polynomial_basis


@parameters(kw_only=False)
class Detrend(Pretreatment):
    """Subtract from each spectrum its least-squares polynomial in the axis position.

    Use it for a sloping or curved background, typically the curvature that remains after SNV.

    Parameters
    ----------
    degree : int
        The degree of the polynomial: 0 subtracts the mean, 1 a line and 2 a parabola. A higher
        degree also removes broad bands.

    Examples
    --------
    >>> Detrend(degree=1).fit_transform([[1, 5, 3]]).round(6)
    array([[-1.,  2., -1.]])
    """

    degree: int = within(2, 0)

    def _learn(self, data: Training) -> Operation:
        return RemoveTrend(make_polynomial_basis(data.axis, self.degree))
