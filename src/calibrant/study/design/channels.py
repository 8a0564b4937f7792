"""The channels that remain after a study's ``Crop`` steps."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import compress, takewhile

import numpy as np

from calibrant.data import Bools, CalibrantError, Dataset
from calibrant.study.design.candidates import SearchSpace
from calibrant.study.spec.steps import Step

# These methods mix only neighbouring channels, so a crop after them still removes a channel's
# noise.
_LOCAL_METHODS = ("Crop", "SavitzkyGolay", "Absorbance", "Autoscale")


def find_retained_channels(space: SearchSpace, data: Dataset, success_mask: Bools) -> Bools | None:
    """Mark the channels that some successful candidate retains, or return None if that is all."""
    successful = compress(space.candidates, success_mask)
    branches = {candidate.branch_index for candidate in successful if candidate.is_eligible}
    retained = find_uncropped_channels(
        (space.branches[index].pretreatment for index in branches), data
    )
    return None if retained.all() else retained


def find_uncropped_channels(pretreatments: Iterable[Iterable[Step]], data: Dataset) -> Bools:
    """Mark the channels that at least one of ``pretreatments`` retains, or all if none does."""
    retained = np.zeros(len(data.axis), dtype=bool)
    for steps in pretreatments:
        columns = np.arange(len(data.axis))
        # A range outside the axis fails its candidates, and is reported there.
        with suppress(CalibrantError):
            for step in takewhile(lambda step: step.method in _LOCAL_METHODS, steps):
                if step.method == "Crop":
                    crop = step.build().fit(data.take(slice(2)).spectra)
                    columns = np.intersect1d(columns, crop.columns_)
            retained[columns] = True
    return retained if retained.any() else ~retained
