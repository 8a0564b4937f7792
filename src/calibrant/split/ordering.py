"""An order of spectra that depends on their values alone."""

from zlib import crc32

import numpy as np

from calibrant.data import Floats, Ints


def argsort_spectra(X: Floats, *tie_breakers: Floats | Ints) -> Ints:
    """Return row indices that sort any permutation of ``X`` into the same sequence.

    Rows are sorted by their middle channel, an order that survives a change of unit or of file
    format, then by a checksum of all channels, then by each of ``tie_breakers`` in turn.
    """
    checksums = np.array([crc32(row.astype("<f8").tobytes()) for row in X])
    return np.lexsort((*reversed(tie_breakers), checksums, X[:, X.shape[1] // 2]))
