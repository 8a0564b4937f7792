"""Maps from a second instrument's spectra to the first's, fitted on samples scanned on both."""

from collections.abc import Iterator, Sequence

import numpy as np

from calibrant.data import Floats
from calibrant.ops import Chain, Operation
from calibrant.ops.filters import Filter
from calibrant.ops.transfer import AddCorrection

_WINDOWS = (1, 5, 11, 21)
_PENALTIES = (1e-2, 1e-3, 1e-4)
_MAX_CORRECTION_RANK = 30
_COMPONENT_COUNTS = (1, 2, 3, 4, 6, 8, 11, 15)


def make_offset_operation(offset: Floats) -> AddCorrection:
    no_rows = np.zeros((0, len(offset)))
    return AddCorrection(offset, no_rows, no_rows)


def fit_piecewise_maps(
    primary: Floats,
    secondary: Floats,
    penalties: Sequence[float] = _PENALTIES,
) -> Iterator[tuple[str, Operation]]:
    """Yield named piecewise direct standardisations, which regress each channel on a window.

    The ridge penalty shrinks towards the identity map, because few standards give noisy weights.
    """
    width = primary.shape[1]
    centred = secondary - secondary.mean(axis=0)
    differences = primary - primary.mean(axis=0) - centred
    channels = np.arange(width)
    # A window with more weights than standards overfits, and its CV error is unreliable.
    windows = [window for window in _WINDOWS if window <= min(width, len(primary))]
    # products[d, j] is the sum over standards of channel j times channel j + d.
    products = np.array(
        [np.einsum("ij,ij->j", centred, np.roll(centred, -d, axis=1)) for d in range(windows[-1])]
    )
    for window in windows:
        offsets = np.arange(window)
        starts = np.clip(channels - window // 2, 0, width - window)
        first = starts[:, None, None] + np.minimum.outer(offsets, offsets)
        grams = products[np.abs(np.subtract.outer(offsets, offsets)), first]
        sums = np.stack(
            [np.einsum("ij,ij->j", centred[:, starts + d], differences) for d in offsets], 1
        )
        traces = np.maximum(np.trace(grams, axis1=1, axis2=2), 1e-12 * products[0].max() + 1e-300)
        for penalty in penalties if window > 1 else penalties[:1]:
            ridge = penalty * traces[:, None, None] * np.eye(window)
            weights = np.linalg.solve(grams + ridge, sums[:, :, None])[:, :, 0]
            weights[channels, channels - starts] += 1
            band = Filter(starts, weights, "piecewise direct standardisation")
            offset = primary.mean(axis=0) - band.apply(secondary).mean(axis=0)
            name = f"piecewise direct standardisation (window {window}, penalty {penalty:g})"
            yield name, Chain((band, make_offset_operation(offset)))


def fit_spectral_space_maps(primary: Floats, secondary: Floats) -> Iterator[tuple[str, Operation]]:
    """Yield named spectral space transformations, from the instruments' joint components."""
    joined = np.hstack([primary, secondary])
    _, singular_values, components = np.linalg.svd(
        joined - joined.mean(axis=0), full_matrices=False
    )
    rank = int((singular_values > 1e-10 * singular_values[0]).sum())
    for count in (
        count
        for count in _COMPONENT_COUNTS
        if count <= min(rank, primary.shape[1], (len(primary) + 1) // 2)
    ):
        first, second = np.hsplit(components[:count], 2)
        projections, corrections = np.linalg.pinv(second).T, first - second
        centre = secondary.mean(axis=0)
        offset = primary.mean(axis=0) - centre - centre @ projections.T @ corrections
        name = f"spectral space transformation (rank {count})"
        yield name, AddCorrection(offset, projections, corrections)


def fit_two_stage_maps(primary: Floats, secondary: Floats) -> Iterator[tuple[str, Operation]]:
    """Yield a piecewise map for shifts and bandwidths, followed by a whole-spectrum ridge map.

    The second stage removes effects that are wider than any window, such as stray light.
    """
    *_, (_, piecewise) = fit_piecewise_maps(primary, secondary, penalties=(1e-3,))
    mapped = piecewise.apply(secondary)
    centre = mapped.mean(axis=0)
    scores, singular_values, projections = np.linalg.svd(mapped - centre, full_matrices=False)
    retained = slice(
        min(int((singular_values > 1e-10 * singular_values[0]).sum()), _MAX_CORRECTION_RANK)
    )
    gains = singular_values[retained] / (
        singular_values[retained] ** 2 + 1e-2 * singular_values @ singular_values
    )
    corrections = gains[:, None] * (scores[:, retained].T @ (primary - mapped))
    global_map = AddCorrection(
        -centre @ projections[retained].T @ corrections, projections[retained], corrections
    )
    yield "piecewise, then whole-spectrum direct standardisation", Chain((piecewise, global_map))
