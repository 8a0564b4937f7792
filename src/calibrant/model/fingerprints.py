"""Salted hashes that let a model recognise its calibration scans without storing them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import bdtrc

from calibrant.data import Bools, Floats, Ints
from calibrant.data.compact_repr import CompactRepr
from calibrant.data.name_matching import normalize_name

_BAND_COUNT = 24
# A spectrum with fewer channels could be recovered from its hash by brute force.
_MIN_CHANNELS = 5
_SIGNAL_COMPONENTS = 6
_BORDERLINE_BAND_COUNT = 6
# IDs and references are short enough to brute-force, so their hashes collide on purpose: one wrong
# ID in 1,000 matches, and one wrong reference in 64.
_BUCKETS_PER_ID, _REFERENCE_BUCKETS = 1000, 64


@dataclass(frozen=True, eq=False)
class Fingerprints(CompactRepr):
    """Hashes of the scans and samples that a model was fitted or transferred with.

    ``spectra`` holds a hash of each scan's band sums, quantised by ``steps``. The steps are about
    the size of the noise: coarse enough to survive rounding in a text file, and too fine for a
    spectrum to be guessed. ``width`` is the channel count, and ``role`` says what the scans were
    used for.

    Each entry of ``samples`` combines the bucket of an ID, one of ``n_marks``, with the bucket of
    its reference. A format 1 file identifies its scans by their sorted ``fitted`` values instead,
    which are never saved again.
    """

    role: str
    salt: str
    width: int
    steps: Floats
    spectra: Ints
    samples: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))
    n_marks: int = 1
    fitted: Floats | None = None

    def __post_init__(self) -> None:
        if self.steps.shape != (min(self.width, _BAND_COUNT),) or not self.n_marks:
            raise ValueError("its fingerprints have the wrong shape")

    @np.errstate(all="ignore")
    def match_spectra(self, X: Floats, predicted: Floats, tolerance: float) -> Bools:
        """Return a mask of the rows of ``X`` that match a fingerprinted scan.

        ``predicted`` and ``tolerance`` are used only for format 1 files.
        """
        if self.fitted is not None:
            below, above = np.searchsorted(
                self.fitted, [predicted - tolerance, predicted + tolerance]
            )
            return below < above
        if X.shape[1] != self.width:
            return np.zeros(len(X), dtype=bool)
        scaled_sums = _sum_bands(X) / self.steps
        rounded = np.rint(scaled_sums)
        # Rounding in a file may have moved the sums nearest to a cell boundary across it.
        borderline_bands = np.argsort(-np.abs(scaled_sums - rounded), axis=1)[
            :, :_BORDERLINE_BAND_COUNT
        ]
        is_match = np.zeros(len(X), dtype=bool)
        for crossings in product((0, 1), repeat=borderline_bands.shape[1]):
            offsets = np.zeros_like(scaled_sums)
            np.put_along_axis(offsets, borderline_bands, crossings, axis=1)
            cells = rounded + offsets * np.sign(scaled_sums - rounded)
            is_match |= np.isin(_hash_cells(self.salt, cells), self.spectra)
        return is_match

    def with_samples(self, ids: Any, references: Floats) -> Self:
        """Return a copy that holds the hash of each ID whose reference is finite."""
        has_reference = np.isfinite(references)
        resized = replace(self, n_marks=_BUCKETS_PER_ID * max(len(set(ids)), 1))
        return replace(
            resized,
            samples=np.unique(resized._hash_samples(ids[has_reference], references[has_reference])),
        )

    def match_samples(self, ids: Any, references: Floats) -> Bools:
        """Return a mask of the rows whose ID and reference both match a fingerprinted sample.

        The mask is all False unless more references match than hash collisions would explain.
        """
        hashes = self._hash_samples(ids, references)
        id_matches = np.isin(hashes // _REFERENCE_BUCKETS, self.samples // _REFERENCE_BUCKETS)
        id_matches &= np.isfinite(references)
        pair_matches = id_matches & np.isin(hashes, self.samples)
        pair_count, id_count = (len(np.unique(hashes[rows])) for rows in (pair_matches, id_matches))
        # The significance level exceeds 1/64, so a single matching ID and reference counts.
        return pair_matches & (bdtrc(pair_count - 1, id_count, 1 / _REFERENCE_BUCKETS) < 0.02)

    def _hash_samples(self, ids: Any, references: Floats) -> Ints:
        """Return one integer per row that encodes its ID bucket and its reference bucket."""
        names = [normalize_name(str(name)) for name in ids]
        pairs = (f"{name} {y + 0.0:.6g}" for name, y in zip(names, references, strict=True))
        id_hashes, pair_hashes = (
            _hash_items(self.salt, map(str.encode, texts)) for texts in (names, pairs)
        )
        return id_hashes % self.n_marks * _REFERENCE_BUCKETS + pair_hashes % _REFERENCE_BUCKETS


def find_overlap(
    fingerprint_sets: Iterable[Fingerprints],
    X: Floats,
    ids: NDArray[Any],
    references: Floats,
    predicted: Floats | None = None,
    tolerance: float = 0.0,
) -> NDArray[Any]:
    """Return for each scan which of ``fingerprint_sets`` holds it or its sample, or empty text.

    A format 1 model recognises its spectra by their ``predicted`` values, within ``tolerance``.
    """
    reasons = np.full(len(X), "", object)
    predicted = np.zeros(len(X)) if predicted is None else predicted
    for fingerprints in fingerprint_sets:
        is_same_scan = fingerprints.match_spectra(X, predicted, tolerance)
        is_same_sample = fingerprints.match_samples(ids, references) | np.isin(
            ids, ids[is_same_scan]
        )
        reasons[is_same_sample] = f"this sample was in the {fingerprints.role}"
        reasons[is_same_scan] = f"this very spectrum was in the {fingerprints.role}"
    return reasons


def compute_fingerprints(role: str, X: Floats) -> Fingerprints:
    """Hash the scans ``X``, with quantisation steps estimated from their noise."""
    sums = _sum_bands(X)
    centred = sums - sums.mean(axis=0)
    component_count = min(_SIGNAL_COMPONENTS, len(X) // 3, sums.shape[1] // 2)
    loadings = np.linalg.svd(centred, full_matrices=False)[2][:component_count]
    noise = np.median(np.abs(centred - centred @ loadings.T @ loadings), axis=0)
    steps = np.maximum(np.minimum(noise / 2, sums.std(axis=0) / 100), 1e-9 * np.abs(sums).max())
    salt = blake2b(sums.tobytes(), digest_size=16).hexdigest()
    hashed_sums = sums[: len(X) * (X.shape[1] >= _MIN_CHANNELS)]
    hashes = np.unique(_hash_cells(salt, np.rint(hashed_sums / steps)))
    return Fingerprints(role, salt, X.shape[1], steps, hashes)


def _sum_bands(X: Floats) -> Floats:
    band_count = min(X.shape[1], _BAND_COUNT)
    return np.add.reduceat(X, np.arange(band_count) * X.shape[1] // band_count, axis=1)


def _hash_cells(salt: str, cells: Floats) -> Ints:
    # Adding zero makes -0.0 and 0.0 the same bytes.
    return _hash_items(salt, (row.tobytes() for row in (cells + 0.0).astype("<f8")))


def _hash_items(salt: str, items: Iterable[bytes]) -> Ints:
    digests = (blake2b(salt.encode() + item, digest_size=8).digest() for item in items)
    return np.frombuffer(b"".join(digests), "<i8")
