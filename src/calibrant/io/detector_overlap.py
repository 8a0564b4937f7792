"""Sorting of axis positions, and merging of the ranges that two detectors both measure."""

from itertools import pairwise

import numpy as np

from calibrant.data import Bools, CalibrantError, Floats, format_list
from calibrant.data.messages import Message, Option, make_info, make_warning
from calibrant.io.axis_heuristics import is_monotonic
from calibrant.io.spectrum_block import SpectrumBlock

# Detectors overlap in a few per cent of their points. More indicates an error in the table.
_MAX_OVERLAP_FRACTION = 0.25


def sort_and_merge_positions(block: SpectrumBlock, align: bool) -> None:
    """Make the positions of ``block`` strictly monotonic, in place.

    Sorting alone would interleave two detectors, so an overlap is first cut at its midpoint.
    Repeated positions are averaged. Without ``align``, distant repeats and large overlaps raise.
    """
    positions = block.positions
    if positions is None:
        return
    if not np.isfinite(positions).all():
        raise CalibrantError(
            "its axis has positions that are not numbers. Export it again.",
            code="non_finite_positions",
        )
    if is_monotonic(positions):
        return
    block.positions = positions = _correct_mistyped_position(positions, block.messages)
    if is_monotonic(positions):
        return
    direction = 1 if np.sign(np.diff(positions)).sum() >= 0 else -1
    ascending = positions * direction
    keep_mask, cuts = _trim_overlaps(ascending)
    indices = np.flatnonzero(keep_mask)
    adjacent_repeat_count = np.count_nonzero(np.diff(ascending[indices]) == 0)
    indices = indices[np.argsort(ascending[indices], kind="stable")]
    distinct, starts, counts = np.unique(ascending[indices], return_index=True, return_counts=True)
    repeated = format_list((f"{position:g}" for position in direction * distinct[counts > 1]), 4)
    cut_positions = format_list(f"{direction * cut:g}" for cut in cuts)
    has_distant_repeats = len(indices) - len(distinct) > adjacent_repeat_count
    if not align and (
        has_distant_repeats or len(distinct) < (1 - _MAX_OVERLAP_FRACTION) * len(positions)
    ):
        defect = t"repeats {repeated}" if repeated else t"overlaps around {cut_positions}"
        raise CalibrantError(
            t"its axis {defect}. Keep one value for each position, or merge them with "
            t"{Option('align', True)}.",
            code="repeated_positions",
            option="align",
        )
    block.positions, block.values = direction * distinct, block.values[:, indices]
    if cuts:
        block.messages.append(
            make_info(
                "overlap_merged",
                t"overlapping ranges were merged, changing over at {cut_positions}.",
            )
        )
    if repeated:
        block.values = np.add.reduceat(block.values, starts, axis=1) / counts
        block.messages.append(
            make_info(
                "repeated_positions_averaged",
                t"repeated positions were merged into their mean: {repeated}.",
            )
        )
    if direction < 0 and not (cuts or repeated):
        block.positions, block.values = block.positions[::-1], block.values[:, ::-1]


def _correct_mistyped_position(positions: Floats, messages: list[Message]) -> Floats:
    """Correct the position of a uniform axis that is out of order, if there is exactly one."""
    uniform = np.linspace(positions[0], positions[-1], len(positions))
    step = abs(uniform[1] - uniform[0])
    deviating_indices = np.flatnonzero(np.abs(positions - uniform) > 0.01 * step)
    if (
        len(deviating_indices) != 1
        or len(positions) < 8
        or abs(positions - uniform).max() < 1.5 * step
    ):
        return positions
    (index,) = deviating_indices
    original, corrected = positions[index], uniform[index]
    messages.append(
        make_warning(
            "position_corrected",
            t"the position {original:g} was read as {corrected:g}, which fits between its "
            t"neighbours.",
        )
    )
    return np.where(np.arange(len(uniform)) == index, uniform, positions)


def _trim_overlaps(ascending: Floats) -> tuple[Bools, list[float]]:
    """Return the mask of points to keep, and the positions at which the detector changes."""
    keep_mask = np.ones(len(ascending), dtype=bool)
    cuts: list[float] = []
    reversal_indices = (np.flatnonzero(np.diff(ascending) < 0) + 1).tolist()
    if len(reversal_indices) > max(1, len(ascending) // 8):  # shuffled, or sorted as text
        return keep_mask, cuts
    runs = [slice(*ends) for ends in pairwise([0, *reversal_indices, len(ascending)])]
    runs = sorted(
        (run for run in runs if run.stop - run.start > 2), key=lambda span: ascending[span.start]
    )
    for lower, upper in pairwise(runs):
        first, second = ascending[lower], ascending[upper]
        if not _has_overlap(first, second):
            continue
        if second[0] - first[0] < _MAX_OVERLAP_FRACTION * np.ptp(first) > second[-1] - first[-1]:
            raise CalibrantError(
                "its axis runs through one range twice. Keep one block of spectra in the file.",
                code="axis_range_repeated",
            )
        if second[-1] > first[-1]:
            cuts.append(middle := (second[0] + first[-1]) / 2)
            keep_mask[lower] &= first < middle
            keep_mask[upper] &= second >= middle
    return keep_mask, cuts


def _has_overlap(first: Floats, second: Floats) -> bool:
    """Return whether two runs measure a range twice, unlike misplaced or mistyped positions."""
    steps = np.median(np.diff(first)), np.median(np.diff(second))
    if first[-1] - first[-2] > 3 * steps[0] or second[1] - second[0] > 3 * steps[1]:
        return False
    shared = np.sort(np.r_[first[first >= second[0]], second[second <= first[-1]]])
    return len(shared) > 1 and bool(np.diff(shared).min() < 0.75 * min(steps))
