"""Standard normal variate (Barnes, Dhanoa and Lister, 1989)."""

from calibrant.base import Training
from calibrant.ops import Operation
from calibrant.ops.scatter import StandardNormalVariate
from calibrant.preprocess.pretreatment import Pretreatment


class SNV(Pretreatment):
    """Standard normal variate: scale each spectrum to mean 0 and standard deviation 1.

    Use it for particle-size and packing effects in powders, grain and pastes. It discards the
    overall intensity, so it can harm a calibration of clear liquids in a fixed cell. The standard
    deviation divides by n - 1. A constant spectrum gives NaN.

    Examples
    --------
    >>> SNV().fit_transform([[10, 20, 30]])
    array([[-1.,  0.,  1.]])
    """

    def _learn(self, data: Training) -> Operation:
        return StandardNormalVariate()
