"""Detection of axis ranges in which most scans hold no usable signal."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calibrant.data import MAD_TO_SD, Axis, Bools, Floats
from calibrant.data.compact_repr import CompactRepr
from calibrant.ops.pca import fit_pca

type ChannelDefect = Literal["missing", "constant", "saturated", "noisy"]

_MAX_SUBSAMPLE_SIZE = 400
_MIN_SCAN_COUNT, _MIN_CHANNEL_COUNT = 5, 24
# A noisy channel's noise exceeds this multiple of the quiet channels' noise, and this fraction of
# the variation between scans.
_MIN_NOISE_RATIO, _MIN_NOISE_FRACTION = 10.0, 0.1
_MIN_CLIPPED_FRACTION = 0.2
_SMOOTHING_WINDOW = 7


@dataclass(frozen=True)
class BadChannelRange:
    """Consecutive channels with one defect, from ``low`` to ``high`` in the unit of the axis."""

    low: float
    high: float
    defect: ChannelDefect


@dataclass(frozen=True, eq=False)
class ChannelCheckResult(CompactRepr):
    """The result of ``find_bad_channel_ranges``.

    ``retained_ranges`` is empty if no range is bad or no range remains. ``usable_mask`` marks the
    channels of those ranges or, if none remains, the least defective channels. ``noise`` is each
    channel's standard deviation, and NaN where it cannot be estimated.
    """

    bad_ranges: tuple[BadChannelRange, ...]
    retained_ranges: tuple[tuple[float, float], ...]
    usable_mask: Bools
    noise: Floats

    @property
    def cli_options(self) -> str:
        """The ``--range`` options that select ``retained_ranges``."""
        return " ".join(f"--range {low:.10g}:{high:.10g}" for low, high in self.retained_ranges)


def find_bad_channel_ranges(X: Floats, axis: Axis) -> ChannelCheckResult:
    """Find the bad ranges of ``X``. Statistics are robust, so defective scans have no effect."""
    present_mask = find_mostly_finite_channels(X)
    X = X[np.isfinite(X[:, present_mask]).all(axis=1)]
    X = X[(X[:, present_mask] != X[:, present_mask][:, :1]).any(axis=1)]
    X = X[:: len(X) // _MAX_SUBSAMPLE_SIZE + 1]
    defects = np.where(present_mask, "", "missing").astype(object)
    noise = np.full(len(axis), np.nan)
    if len(X) >= _MIN_SCAN_COUNT and present_mask.sum() >= _MIN_CHANNEL_COUNT:
        defects[present_mask], noise[present_mask] = _classify_channels(X[:, present_mask])
    # Merge a very short usable run into the bad range next to it.
    for run in _find_runs(defects == ""):
        if run.stop - run.start < len(axis) / 25 and (defects != "").any():
            defects[run] = defects[run.start - 1 if run.start else run.stop]
    bad_ranges = [
        BadChannelRange(*_get_run_limits(axis, run), defect)
        for defect in set(defects) - {""}
        for run in _find_runs(defects == defect)
    ]
    usable_mask = defects == ""
    retained_ranges = (
        sorted(_round_limits_outwards(axis, run) for run in _find_runs(usable_mask))
        if bad_ranges
        else []
    )
    usable_mask = next((mask for mask in (usable_mask, present_mask) if mask.any()), ~usable_mask)
    return ChannelCheckResult(
        tuple(sorted(bad_ranges, key=lambda bad_range: bad_range.low)),
        tuple(retained_ranges),
        usable_mask,
        noise,
    )


def find_mostly_finite_channels(X: Floats) -> Bools:
    """Return the mask of channels that are finite in most scans with any finite value."""
    finite = np.isfinite(X)
    return finite.sum(axis=0) > finite.any(axis=1).sum() / 2


def find_clipped_points(X: Floats) -> Bools:
    """Mark the points in a plateau of three or more at their scan's maximum or minimum."""
    is_extreme = (X.max(axis=1, keepdims=True) == X) | (X.min(axis=1, keepdims=True) == X)
    is_interior = np.zeros_like(is_extreme)
    is_interior[:, 1:-1] = (
        is_extreme[:, 1:-1] & (X[:, :-2] == X[:, 1:-1]) & (X[:, 2:] == X[:, 1:-1])
    )
    return is_interior | np.roll(is_interior, 1, axis=1) | np.roll(is_interior, -1, axis=1)


def _classify_channels(X: Floats) -> tuple[np.ndarray, Floats]:
    """Return each channel's defect, or an empty string, and the standard deviation of its noise."""
    noise = _estimate_noise(X)
    variation = _compute_robust_std(X - X.mean(axis=1, keepdims=True))
    constant = _compute_robust_std(X) == 0
    clipped = find_clipped_points(X)
    # Rounding also flattens the top of a band, but at a different height in each scan.
    clipped &= (X.max(axis=0) == X) | (X.min(axis=0) == X)
    often_clipped = clipped.sum(axis=0) >= max(_MIN_CLIPPED_FRACTION * len(X), 3)
    saturated = often_clipped & (np.median(X, axis=0) > np.median(X))
    responsive = ~constant & ~often_clipped
    quiet_noise = np.quantile(noise[responsive], 0.1) if responsive.any() else 0.0
    signal = np.minimum(variation, np.median(variation))
    noisy = (
        (noise > _MIN_NOISE_RATIO * quiet_noise)
        & (noise > _MIN_NOISE_FRACTION * signal)
        & (quiet_noise > 0)
    )
    noisy = _apply_median_filter(noisy) > 0.5
    # A single constant channel is a normalization point, not a defect.
    constant &= np.convolve(constant, [1, 0, 1], "same") > 0
    # The edge of a plateau resembles noise, so assign it to the plateau.
    for plateau in (saturated, constant):
        plateau |= noisy & (np.convolve(plateau, np.ones(_SMOOTHING_WINDOW), "same") > 0)
    labels = np.select([saturated, constant, noisy], ["saturated", "constant", "noisy"], "")
    return labels.astype(object), np.where(responsive, noise, np.nan)


def _estimate_noise(X: Floats) -> Floats:
    """Estimate each channel's noise from fourth differences, less their leading components.

    Those components hold the sharp bands, which affect many differences at once.
    """
    differences = np.diff(X, 4) / np.sqrt(70)
    differences -= np.median(differences, axis=0)
    scale = _compute_robust_std(differences)
    standardized = np.divide(
        differences, scale, out=np.zeros_like(differences), where=scale > 0
    ).clip(-4, 4)
    pca = fit_pca(standardized, min(5, len(X) // 8))
    standardized -= pca.mean + pca.compute_scores(standardized) @ pca.loadings
    return _apply_median_filter(np.pad(scale * standardized.std(axis=0), 2, mode="edge"))


def _compute_robust_std(X: Floats) -> Floats:
    """Return each column's median absolute deviation, scaled to a standard deviation."""
    return MAD_TO_SD * np.median(np.abs(X - np.median(X, axis=0)), axis=0)


def _apply_median_filter(values: Floats | Bools) -> Floats:
    padded = np.pad(values.astype(float), _SMOOTHING_WINDOW // 2, mode="reflect")
    return np.median(sliding_window_view(padded, _SMOOTHING_WINDOW), axis=1)


def _find_runs(mask: Bools) -> list[slice]:
    """Return a slice for each run of consecutive true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def _get_run_limits(axis: Axis, run: slice) -> tuple[float, float]:
    return float(axis.values[run].min()), float(axis.values[run].max())


def _round_limits_outwards(axis: Axis, run: slice) -> tuple[float, float]:
    """Return the limits with the fewest decimals that enclose exactly the channels of ``run``."""
    low, high = _get_run_limits(axis, run)
    for scale in 10.0 ** np.arange(10):
        limits = float(np.floor(low * scale) / scale), float(np.ceil(high * scale) / scale)
        if ((axis.values >= limits[0]) & (axis.values <= limits[1])).sum() == run.stop - run.start:
            return limits
    return low, high
