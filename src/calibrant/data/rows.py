"""Spectra with their references and sample index."""

from dataclasses import dataclass, field

import numpy as np

from calibrant.data.arrays import Bools, Floats, Ints
from calibrant.data.censoring import UNCENSORED, compute_bounds, substitute_limits
from calibrant.data.samples import SampleIndex


@dataclass(frozen=True, eq=False)
class Rows:
    """One entry for each scan in ``X``, ``y``, ``index`` and ``censoring``.

    In a censored row ``y`` is not a measured value. By default no row is censored.
    """

    X: Floats
    y: Floats
    index: SampleIndex
    censoring: Ints = field(default_factory=lambda: np.empty(0, np.intp))

    def __post_init__(self) -> None:
        if not self.censoring.size:
            object.__setattr__(self, "censoring", np.full(len(self.y), UNCENSORED))

    @property
    def censored(self) -> Bools:
        return self.censoring != UNCENSORED

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return compute_bounds(self.y, self.censoring)

    @property
    def substituted_y(self) -> Floats:
        """``y`` for a mean, a range or an order: see ``substitute_limits``."""
        return substitute_limits(self.y, self.censoring)

    def take(self, rows: Ints | Bools) -> Rows:
        return Rows(self.X[rows], self.y[rows], self.index.take(rows), self.censoring[rows])

    def impute_censored_references(self, predicted: Floats) -> Floats:
        """Return ``y`` with each censored row at the allowed value nearest to its prediction."""
        return np.where(self.censored, np.clip(predicted, *self.bounds), self.y)
