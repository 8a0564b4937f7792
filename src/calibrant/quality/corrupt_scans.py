"""Calibration scans that the model's own outlier test would reject grossly.

``spectrum_checks`` proposes the scans and names their defects. The outlier test, fitted without
them, measures their distance. Reference values can only keep a scan, never reject one.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data import Axis, Bools, Floats, Ints, Rows
from calibrant.model.outlier_detection import fit_outlier_detector
from calibrant.ops.kernel import compute_squared_distances
from calibrant.quality.spectrum_checks import ScanDefects, find_scan_defects
from calibrant.split import encode_groups, find_first_rows

# Each threshold is supported by the named case of benchmarks/data_quality.py. MIN_SEVERITY and
# MIN_SEVERITY_IF_DISTORTED are squared distances over the outlier limit.
MIN_SEVERITY = 50.0  # planted: "step" on beer; clean: the spikes of Raman sets stay
MIN_SEVERITY_IF_DISTORTED = 10.0  # planted: "8 times" and "step" on tecator
# A defect that this many other samples share marks another product or instrument.
MIN_COMPANIONS_WITH_DEFECT = 4  # planted: "three scans"; products
MIN_RANGE_EXCESS = 0.25  # products: a single sample of a rich product stays
FLAT_SPAN_RATIO = 0.05  # planted: "flat"; the outlier test uses the same ratio

_MIN_SAMPLE_COUNT, _MIN_CHANNEL_COUNT = 8, 10
_MAX_COMPARED_SCANS = 1000
_BLOCK_CELLS, _MIN_BLOCK_SAMPLES = 1_500_000, 200


def classify_corrupt_scans(rows: Rows, axis: Axis, are_classes: bool) -> NDArray[Any]:
    """Return the cause for which each row is rejected, or an empty string."""
    causes = np.full(len(rows.y), "", object)
    if len(axis) < _MIN_CHANNEL_COUNT:
        return causes
    defects = _find_defects(rows, axis)
    spans = np.ptp(rows.X, axis=1)
    flat = spans <= FLAT_SPAN_RATIO * np.quantile(spans, 0.25)
    candidate_mask = defects.defective_mask | flat
    if not candidate_mask.any() or candidate_mask.mean() > 0.5:
        return causes
    severity = _compute_severity(rows, candidate_mask)
    limits = np.where(defects.broadband_defect_mask, MIN_SEVERITY_IF_DISTORTED, MIN_SEVERITY)
    rejected = (severity > limits) | flat
    if not rejected.any():
        return causes
    companion_counts = _count_nearby_candidates(rows, candidate_mask, rejected, are_classes)
    shared = companion_counts >= np.where(
        defects.specific_defect_mask, MIN_COMPANIONS_WITH_DEFECT, 1
    )
    rejected &= flat | ~shared
    if are_classes:
        rejected &= ~_mark_mostly_outlying_classes(rows, candidate_mask)
    else:
        rejected[rejected] = ~_mark_extreme_compositions(rows, candidate_mask, rejected)
    for row in np.flatnonzero(rejected):
        description = f"{defects.reasons[row]}, at {severity[row]:,.0f} times the outlier limit"
        causes[row] = "flat scan" if flat[row] else f"corrupt scan that {description}"
    return causes


def _find_defects(rows: Rows, axis: Axis) -> ScanDefects:
    """Examine a large table in interleaved blocks of whole samples, to bound the memory."""
    samples = rows.index.sample
    codes, reasons = np.empty((2, len(rows.y)), object)
    block_count = min(rows.X.size // _BLOCK_CELLS, rows.index.n_samples // _MIN_BLOCK_SAMPLES) or 1
    for block in range(block_count):
        mask = samples % block_count == block
        defects = find_scan_defects(rows.X[mask], axis, samples[mask])
        codes[mask], reasons[mask] = defects.codes, defects.reasons
    return ScanDefects(codes, reasons)


def _compute_severity(rows: Rows, candidate_mask: Bools) -> Floats:
    """Return each candidate's largest distance over its outlier limit, and zero for other rows."""
    severity = np.zeros(len(candidate_mask))
    training = _subsample(~candidate_mask)
    index = rows.index.take(training)
    if index.n_samples >= _MIN_SAMPLE_COUNT:
        detector = fit_outlier_detector(rows.X[training], index.sample).detector
        distances = detector.compute_distances(rows.X[candidate_mask])
        ratios = [distances[name] / detector.outlier[name] for name in ("q", "t2", "spike")]
        severity[candidate_mask] = np.max(ratios, axis=0)
    return severity


def _count_nearby_candidates(
    rows: Rows, candidate_mask: Bools, rejected: Bools, are_classes: bool
) -> Ints:
    """Count the candidate samples that are far nearer to each rejected row than typical ones."""
    # Equal reference values may be undeclared replicates, which do not corroborate each other.
    samples = rows.index.sample if are_classes else encode_groups(rows.y)
    peers = np.flatnonzero(candidate_mask)
    peers = peers[find_first_rows(encode_groups(samples[peers]))][:_MAX_COMPARED_SCANS]
    typical_distances = compute_squared_distances(
        rows.X[rejected], rows.X[_subsample(~candidate_mask)]
    )
    distances = compute_squared_distances(rows.X[rejected], rows.X[peers])
    similar = distances < typical_distances.min(axis=1, keepdims=True) / 2
    counts = np.zeros(len(candidate_mask), np.intp)
    counts[rejected] = (similar & (samples[rejected, None] != samples[peers])).sum(axis=1)
    return counts


def _mark_mostly_outlying_classes(rows: Rows, candidate_mask: Bools) -> Bools:
    """Mark the classes that are mostly candidates: they are other materials, or blanks."""
    classes = encode_groups(rows.y)
    return (np.bincount(classes, candidate_mask) > np.bincount(classes) / 2)[classes]


def _mark_extreme_compositions(rows: Rows, candidate_mask: Bools, rejected: Bools) -> Bools:
    """Mark the rejected rows that are extreme because their composition is.

    Either the reference lies far outside the others, or it is at an end of their range and the
    spectrum follows the linear trend of the other spectra, as a blank's does.
    """
    training = _subsample(~candidate_mask)
    X, y, values = rows.X[training], rows.y[training], rows.y[rejected]
    excess = np.maximum(y.min() - values, values - y.max())
    slopes = np.linalg.lstsq((y - y.mean())[:, None], X - X.mean(axis=0))[0]
    deviations = rows.X[rejected] - X.mean(axis=0)
    residuals = deviations - (values - y.mean())[:, None] * slopes
    on_trend = np.vecdot(residuals, residuals) < np.vecdot(deviations, deviations) / 4
    return (on_trend & (excess >= 0)) | (excess > MIN_RANGE_EXCESS * np.ptp(y))


def _subsample(mask: Bools) -> Ints:
    return np.flatnonzero(mask)[:: mask.sum() // _MAX_COMPARED_SCANS + 1]
