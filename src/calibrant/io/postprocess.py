"""Post-processing that applies to the output of every reader."""

import numpy as np

from calibrant.data import CalibrantError, format_list
from calibrant.data.messages import Option, make_warning
from calibrant.io.axis_heuristics import is_consecutive_index
from calibrant.io.detector_overlap import sort_and_merge_positions
from calibrant.io.options import ExternalAxis, ReadOptions
from calibrant.io.spectrum_block import SpectrumBlock


def apply_options(block: SpectrumBlock, options: ReadOptions) -> None:
    """Sort the positions and apply the ``axis``, ``unit`` and ``quantity`` options, in place.

    Infinite values become NaN.
    """
    block.values = np.asarray(block.values, dtype=np.float64)
    finite_mask = np.isfinite(block.values)
    if not finite_mask.all():
        block.values = np.where(finite_mask, block.values, np.nan)
    if options.external_axis:
        _apply_external_axis(block, options.external_axis)
    sort_and_merge_positions(block, options.align)
    if options.unit and block.unit not in (None, options.unit):
        file_unit = block.unit
        raise CalibrantError(
            t"its axis is in {file_unit}, which contradicts {Option('unit', options.unit)}. "
            t"Remove that option, which is for files that state no unit.",
            code="unit_conflict",
            option="unit",
        )
    block.unit = block.unit or options.unit
    block.quantity = block.quantity or options.quantity


def _apply_external_axis(block: SpectrumBlock, axis: ExternalAxis) -> None:
    """Replace the positions of ``block`` with those of the ``axis`` file, in place."""
    file_positions, point_count = block.positions, block.values.shape[1]
    if len(axis) != point_count:
        position_count = len(axis)
        raise CalibrantError(
            t"its spectra have {point_count} points, but {axis.file.path} has {position_count} "
            t"positions. The file for {Option('axis')} must have one position for each point.",
            code="axis_length_mismatch",
            option="axis",
        )
    if file_positions is not None and np.allclose(file_positions, axis.values, rtol=1e-4):
        block.unit = axis.unit or block.unit
    else:
        block.unit = axis.unit
        if file_positions is not None and not is_consecutive_index(file_positions):
            block.messages.append(
                make_warning(
                    "axis_replaced",
                    t"its own positions were replaced by those of {axis.file.path}.",
                )
            )
    block.positions = axis.values


def make_quantity_mismatch_error(
    available: set[str | None], requested: str | None
) -> CalibrantError:
    """Return the error for a file that has no spectrum of the ``requested`` quantity."""
    choices = sorted(map(str, available))
    actual = format_list(choices)
    return CalibrantError(
        t"it holds {actual}, which contradicts {Option('quantity', requested)}. Export it as "
        t"{requested}, or remove that option.",
        code="quantity_conflict",
        option="quantity",
        choices=choices,
    )
