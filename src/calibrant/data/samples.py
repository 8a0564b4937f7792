"""The assignment of scans to samples, and of samples to groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data.arrays import Bools, Floats, Ints
from calibrant.data.compact_repr import CompactRepr


@dataclass(frozen=True, eq=False)
class SampleIndex(CompactRepr):
    """The ID, sample code and group code of each scan. ``split.index_samples`` creates it.

    Replicate scans share a ``sample`` code; counts and degrees of freedom count these codes. No
    fold
    splits a ``group``, and a group holds whole samples. Codes start at 0, in order of appearance.
    """

    ids: NDArray[Any]
    sample: Ints
    group: Ints

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def n_samples(self) -> int:
        return int(self.sample.max(initial=-1)) + 1

    @property
    def n_groups(self) -> int:
        return int(self.group.max(initial=-1)) + 1

    def take(self, rows: Ints | Bools | slice) -> SampleIndex:
        """Return the index of ``rows``, with codes renumbered from 0. Rows may repeat."""
        sample, group = (pd.factorize(codes[rows])[0] for codes in (self.sample, self.group))
        return SampleIndex(self.ids[rows], sample, group)

    def concatenate(self, other: SampleIndex) -> SampleIndex:
        """Return this index followed by ``other``, whose samples and groups get new codes."""
        return SampleIndex(
            np.concatenate([self.ids, other.ids]),
            np.concatenate([self.sample, other.sample + self.n_samples]),
            np.concatenate([self.group, other.group + self.n_groups]),
        )


def compute_replicate_codes(samples: Ints, references: Floats) -> Ints:
    """Return codes from 0 that join the rows with equal ``samples`` and equal ``references``.

    Rows of one sample ID with different references, as in a spiking series, differ in the analyte.
    Their differences are signal, so they are not replicates.
    """
    levels = np.unique(references, return_inverse=True)[1]
    return pd.factorize(samples * len(levels) + levels)[0]
