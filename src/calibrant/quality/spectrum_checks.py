"""The detector of defective spectra, which uses no reference values.

Every test compares a scan with the median scan, so several defects cannot mask each other.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.data import MAD_TO_SD, Axis, Bools, Floats, Ints
from calibrant.data.compact_repr import CompactRepr
from calibrant.ops.kernel import compute_squared_distances
from calibrant.ops.pca import fit_pca
from calibrant.quality.channel_checks import (
    ChannelCheckResult,
    find_clipped_points,
    find_mostly_finite_channels,
)
from calibrant.split import encode_groups, find_first_rows

_MIN_SAMPLE_COUNT, _MIN_CHANNEL_COUNT = 8, 10
_MAX_SUBSAMPLE_SIZE = 500
_MAX_COMPONENT_COUNT, _FOLD_COUNT = 12, 4
# Outliers that resemble this many other samples are another material, not defects.
_MIN_CLUSTER_FRACTION, _MIN_CLUSTER_SIZE_BOUNDS = 0.06, (5, 30)
_STEP_WINDOW = 4


class DefectSeverity(IntEnum):
    """How much of a scan a defect invalidates."""

    NONE = 0
    UNDIAGNOSED = 1  # an outlier without a specific defect
    LOCAL = 2  # single channels, or noise
    DISTORTED = 3  # a wide range
    INVALID = 4  # the whole scan


class _DefectType(NamedTuple):
    severity: DefectSeverity
    description: str


_DEFECT_TYPES = {
    "": _DefectType(DefectSeverity.NONE, ""),
    "separate_cluster": _DefectType(DefectSeverity.NONE, "belongs to a group apart from the rest"),
    "outlier": _DefectType(DefectSeverity.UNDIAGNOSED, "is unlike the others"),
    "noisy": _DefectType(DefectSeverity.LOCAL, "is noisier than the others"),
    "spike": _DefectType(DefectSeverity.LOCAL, "has a spike"),
    "step": _DefectType(DefectSeverity.DISTORTED, "has a step"),
    "nearly_flat": _DefectType(DefectSeverity.DISTORTED, "is nearly flat"),
    "clipped": _DefectType(DefectSeverity.DISTORTED, "is cut off at its highest or lowest value"),
    "too_strong": _DefectType(DefectSeverity.DISTORTED, "is far stronger than the others"),
    "too_weak": _DefectType(DefectSeverity.DISTORTED, "is far weaker than the others"),
    "flat": _DefectType(DefectSeverity.INVALID, "is flat"),
    "missing_values": _DefectType(DefectSeverity.INVALID, "lacks a number at some of its points"),
}


@dataclass(frozen=True, eq=False)
class ScanDefects(CompactRepr):
    """Each scan's defect code, and a phrase that describes it after the scan's name.

    Both are empty strings for a scan without a finding.
    """

    codes: NDArray[Any]
    reasons: NDArray[Any]

    @property
    def severity(self) -> Ints:
        """Each scan's ``DefectSeverity``."""
        return np.array([_DEFECT_TYPES[code].severity for code in self.codes], np.intp)

    @property
    def cluster_mask(self) -> Bools:
        """The outliers that form a cluster with other samples, and are not defective."""
        return self.codes == "separate_cluster"

    @property
    def defective_mask(self) -> Bools:
        return (self.reasons != "") & ~self.cluster_mask

    @property
    def specific_defect_mask(self) -> Bools:
        """The scans with a specific defect, such as a step or a wrong intensity."""
        return self.severity > DefectSeverity.UNDIAGNOSED

    @property
    def broadband_defect_mask(self) -> Bools:
        """The scans whose defect affects a wide range, unlike a spike or noise."""
        return self.severity >= DefectSeverity.DISTORTED


def find_invalid_scans(X: Floats) -> ScanDefects:
    """Find the scans that have missing values or are constant. Other scans play no part in this."""
    missing_counts = (~np.isfinite(X)).sum(axis=1)
    incomplete = missing_counts > 0
    defects = _assign_first_matching_defect(
        {"missing_values": incomplete, "flat": (X[:, :1] == X).all(axis=1)}
    )
    defects.reasons[incomplete] = [
        f"lacks a number at {count} of its points" for count in missing_counts[incomplete]
    ]
    return defects


def find_scan_defects(X: Floats, axis: Axis, ids: ArrayLike) -> ScanDefects:
    """Find the invalid scans, then wrong intensities among the rest, and then wrong shapes.

    Scans with equal ``ids`` are replicates, and do not corroborate each other.
    """
    defects = find_invalid_scans(X)
    codes, reasons = defects.codes, defects.reasons
    if len(axis) < _MIN_CHANNEL_COUNT:
        # A few channels can be equal by chance.
        flat = codes == "flat"
        codes[flat] = reasons[flat] = ""
        return defects
    samples = encode_groups(ids)
    if len(np.unique(samples[rows := codes == ""])) >= _MIN_SAMPLE_COUNT:
        intensity = _find_intensity_defects(X[rows])
        codes[rows], reasons[rows] = intensity.codes, intensity.reasons
    if len(np.unique(samples[rows := codes == ""])) >= _MIN_SAMPLE_COUNT:
        shape = _find_shape_defects(X[rows], axis, samples[rows])
        codes[rows], reasons[rows] = shape.codes, shape.reasons
    return defects


def find_defects_in_usable_channels(
    X: Floats, axis: Axis, ids: ArrayLike, channels: ChannelCheckResult
) -> ScanDefects:
    """Find the defects in the usable ``channels``, and missing values in any present channel."""
    defects = find_scan_defects(X[:, channels.usable_mask], axis.take(channels.usable_mask), ids)
    incomplete = (
        ~np.isfinite(X[:, find_mostly_finite_channels(X)]).all(axis=1) & ~defects.defective_mask
    )
    defects.codes[incomplete] = "missing_values"
    defects.reasons[incomplete] = _DEFECT_TYPES["missing_values"].description
    return defects


def _assign_first_matching_defect(masks: dict[str, Bools]) -> ScanDefects:
    """Give each scan the first defect code whose mask is true for it."""
    codes = np.select(list(masks.values()), list(masks), "").astype(object)
    return ScanDefects(codes, np.array([_DEFECT_TYPES[code].description for code in codes], object))


def _find_intensity_defects(X: Floats) -> ScanDefects:
    intensities = X.std(axis=1)
    clipped_counts = find_clipped_points(X).sum(axis=1)
    masks = {
        "nearly_flat": _find_high_outliers(1 / intensities, 20),
        "clipped": clipped_counts > 3 * np.quantile(clipped_counts, 0.8) + 3,
        "too_strong": _find_high_outliers(intensities, 5),
        "too_weak": _find_high_outliers(1 / intensities, 5),
    }
    return _assign_first_matching_defect(masks)


def _find_shape_defects(X: Floats, axis: Axis, samples: Ints) -> ScanDefects:
    """Find noise, spikes, steps and outliers in the residuals from a PCA of the typical scans."""
    typical_mask = _select_typical_scans(X)
    for _ in range(2):
        residuals, t2 = _compute_held_out_residuals(X, samples, typical_mask)
        noisy, spike_channels = _find_noise_and_spikes(residuals, typical_mask)
        outlying = _find_high_outliers(
            np.vecdot(residuals, residuals), 20, 4
        ) | _find_high_outliers(t2, 20, 4)
        typical_mask = ~(noisy | outlying) & (spike_channels < 0)
        if len(np.unique(samples[typical_mask])) < _MIN_SAMPLE_COUNT:
            break
    clustered = _find_separate_clusters(X, samples, typical_mask)
    defects = _assign_first_matching_defect(
        {"separate_cluster": clustered, "noisy": noisy, "outlier": outlying}
    )
    mean_spectrum = X.mean(axis=0)
    for row in np.flatnonzero(spike_channels >= 0):
        code = "step" if _is_step(X[row] - mean_spectrum, spike_channels[row]) else "spike"
        position = f"{axis.values[spike_channels[row]]:g} {axis.unit or ''}".strip()
        defects.codes[row] = code
        defects.reasons[row] = f"{_DEFECT_TYPES[code].description} at {position}"
    return defects


def _is_step(deviation: Floats, channel: int) -> bool:
    """Return whether ``deviation`` jumps at ``channel`` and, unlike at a spike, does not return."""
    if not _STEP_WINDOW <= channel < len(deviation) - _STEP_WINDOW:
        return False
    jumps = np.diff(deviation[channel - _STEP_WINDOW : channel + _STEP_WINDOW + 1])
    jumps -= np.median(jumps)
    return bool(abs(jumps[1:-1].sum()) > np.abs(jumps).max() / 2)


def _find_noise_and_spikes(residuals: Floats, typical_mask: Bools) -> tuple[Bools, Ints]:
    """Return the mask of noisy scans, and each scan's channel with a spike or step, or -1."""
    curvature = np.diff(residuals, 2)
    standardized = _standardize_robustly(curvature, typical_mask)
    magnitudes = np.abs(standardized)
    level = np.median(magnitudes, axis=1)
    peak = magnitudes.max(axis=1)
    peak_index = magnitudes.argmax(axis=1)
    # The second differences of noise alternate in sign, and those of an unusual band do not.
    alternating = np.vecdot(standardized[:, 1:], standardized[:, :-1]) < -0.3 * np.vecdot(
        magnitudes, magnitudes
    )
    # The curvature of a band a few points wide is far less than its height.
    window = (peak_index[:, None] + np.arange(-3, 6)).clip(0, residuals.shape[1] - 1)
    rise = np.ptp(np.take_along_axis(residuals, window, axis=1), axis=1)
    abrupt = np.abs(curvature[np.arange(len(peak_index)), peak_index]) > 0.6 * rise
    spiked = (
        abrupt
        & _find_high_outliers(peak, 4, 4)
        & _find_high_outliers(peak / np.maximum(level, 1e-100), 2.5, 3)
    )
    return alternating & _find_high_outliers(level, 2.5, 4), np.where(spiked, peak_index + 1, -1)


def _select_typical_scans(X: Floats) -> Bools:
    """Mark the 80% of scans that are nearest to the median in level and in maximum curvature."""
    all_rows = np.ones(len(X), dtype=bool)
    offsets = _standardize_robustly(X, all_rows)
    max_curvature = np.abs(_standardize_robustly(np.diff(X, 2), all_rows)).max(axis=1)
    ranks = np.argsort(np.argsort([np.vecdot(offsets, offsets), max_curvature]))
    worst_ranks = ranks.max(axis=0)
    return worst_ranks <= np.quantile(worst_ranks, 0.8)


def _compute_held_out_residuals(
    X: Floats, samples: Ints, typical_mask: Bools
) -> tuple[Floats, Floats]:
    """Return each scan's residual and T², from a PCA of the typical scans of other samples."""
    component_count = min(
        _MAX_COMPONENT_COUNT, len(np.unique(samples[typical_mask])) // 3, X.shape[1] // 3
    )
    folds = encode_groups(samples) % _FOLD_COUNT
    residuals, t2 = np.empty_like(X), np.empty(len(X))
    for fold in range(_FOLD_COUNT):
        validation_mask = folds == fold
        training_mask = typical_mask & ~validation_mask
        pca = fit_pca(
            X[_subsample(training_mask if training_mask.any() else typical_mask)], component_count
        )
        scores = pca.compute_scores(X[validation_mask])
        residuals[validation_mask] = X[validation_mask] - pca.mean - scores @ pca.loadings
        t2[validation_mask] = scores**2 @ (1 / pca.variances)
    # Noise-free spectra leave only rounding error, which must not count as a defect.
    residuals[np.abs(residuals) < 1e-9 * np.ptp(X[typical_mask])] = 0
    return residuals, t2


def _find_separate_clusters(X: Floats, samples: Ints, typical_mask: Bools) -> Bools:
    """Mark the atypical scans whose residuals resemble those of several other samples."""
    cluster_mask = np.zeros(len(X), dtype=bool)
    atypical_rows = np.flatnonzero(~typical_mask)
    peers = (
        atypical_rows[find_first_rows(samples[atypical_rows])][:_MAX_SUBSAMPLE_SIZE]
        if len(atypical_rows)
        else atypical_rows
    )
    min_cluster_size = int(
        np.clip(_MIN_CLUSTER_FRACTION * len(np.unique(samples)), *_MIN_CLUSTER_SIZE_BOUNDS)
    )
    if len(peers) <= min_cluster_size or not typical_mask.any():
        return cluster_mask
    typical_scans = X[_subsample(typical_mask)]
    pca = fit_pca(
        typical_scans, min(_MAX_COMPONENT_COUNT, len(typical_scans) // 3, X.shape[1] // 3)
    )
    residuals = X - pca.mean - pca.compute_scores(X) @ pca.loadings
    neighbour_distances = np.sort(
        compute_squared_distances(residuals[atypical_rows], residuals[peers]), axis=1
    )[:, min_cluster_size]
    cluster_mask[atypical_rows] = (
        neighbour_distances < np.vecdot(residuals[atypical_rows], residuals[atypical_rows]) / 2
    )
    return cluster_mask


def _standardize_robustly(X: Floats, mask: Bools) -> Floats:
    """Centre and scale the columns of ``X`` by the median and MAD of the rows in ``mask``."""
    typical_scans = X[_subsample(mask)]
    centre = np.median(typical_scans, axis=0)
    mad = np.median(np.abs(typical_scans - centre), axis=0)
    floor = max(0.1 * np.median(mad), 1e-6 * np.abs(typical_scans).max(), 1e-100)
    return (X - centre) / np.maximum(mad, floor)


def _subsample(mask: Bools) -> Ints:
    """Return evenly spaced indices of ``mask``, at most ``_MAX_SUBSAMPLE_SIZE``."""
    return np.flatnonzero(mask)[:: mask.sum() // _MAX_SUBSAMPLE_SIZE + 1]


def _find_high_outliers(values: Floats, ratio: float, deviations: float = 5) -> Bools:
    """Mark the values above ``ratio`` times the median and ``deviations`` robust SDs on a log
    scale.
    """
    logs = np.log(np.maximum(values, 1e-300))
    logs -= np.median(logs)
    return logs > max(np.log(ratio), deviations * MAD_TO_SD * np.median(np.abs(logs)))
