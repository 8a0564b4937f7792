"""How well the class regions reject a material that is not among the classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrant.base import Training
from calibrant.classify.class_boundaries import fit_class_boundaries
from calibrant.ops import Operation
from calibrant.split import encode_groups

# Each omitted class costs one fit of the regions.
_MAX_OMITTED_CLASSES = 6


def measure_unknown_acceptance(
    data: Training, pretreatments: Sequence[Operation], alpha: float
) -> dict[int, float]:
    """Return, by class code, the fraction of its scans accepted by regions fitted without it.

    A scan counts as accepted inside the region of any other class. The model also requires that
    class to be probable, so this is an upper bound. Fewer than three classes give no result.
    """
    class_count = int(data.y.max()) + 1
    if class_count < 3:
        return {}
    fractions = {}
    for code in np.linspace(0, class_count - 1, min(class_count, _MAX_OMITTED_CLASSES)).round():
        omitted = data.y == code
        others = data.take(np.flatnonzero(~omitted))
        regions = fit_class_boundaries(
            replace(others, y=encode_groups(others.y, sort=True)), pretreatments, alpha
        )
        distances = regions.distances.apply(data.X[omitted])
        inside = distances[:, :-1] + distances[:, -1:] <= regions.limits
        fractions[int(code)] = float(inside.any(axis=1).mean())
    return fractions
