"""Separation of a table's spectral columns from the numeric reference columns beside them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibrant.data import CalibrantError, Floats, format_list
from calibrant.data.messages import Message, Option, make_info, make_warning
from calibrant.io.axis_heuristics import is_consecutive_index, is_smoothly_spaced
from calibrant.io.header_patterns import parse_quantity
from calibrant.io.options import ReadOptions, resolve_name_or_number
from calibrant.io.signals import select_signal
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.tables.column_labels import PositionLabels
from calibrant.io.tables.grid import format_cell, make_unique_names

_MAX_OFF_AXIS_HEADINGS = 10
_MAX_REFERENCE_COLUMNS = 20


@dataclass(frozen=True)
class ChannelSelection:
    """The selected spectral columns. ``ignored_indices`` belong to other blocks of spectra."""

    positions: PositionLabels
    quantity: str | None
    ignored_indices: list[int]
    messages: list[Message]


def select_channels(
    positions: PositionLabels,
    headings: Sequence[str],
    options: ReadOptions,
    get_values: Callable[[list[int]], Floats],
) -> ChannelSelection:
    """Select the spectral columns among ``positions`` and its sibling blocks.

    ``get_values(indices)`` returns those columns of the first few spectra.
    """
    blocks = sorted([positions, *positions.siblings], key=lambda block: block.indices[0])
    quantity = None
    messages: list[Message] = []
    if options.channels:
        positions = _select_column_range(blocks, options.get_channel_indices(len(headings)))
    elif positions.siblings:
        positions, quantity, messages = _select_block(blocks, options)
    ignored = [
        index
        for block in blocks
        if block.indices[0] not in positions.indices and positions.indices[0] not in block.indices
        for index in block.indices
    ]
    if not options.channels:
        if positions.is_index_only or is_consecutive_index(positions.values):
            raise_if_references_at_ends(get_values(positions.indices), positions.indices[0])
        else:
            untrimmed, positions = (
                positions,
                _trim_off_axis_headings(positions, headings, get_values),
            )
            if trimmed_indices := sorted(set(untrimmed.indices) - set(positions.indices)):
                names = format_list(f"'{headings[index]}'" for index in trimmed_indices)
                messages.append(
                    make_warning(
                        "numeric_headings_as_references",
                        t"read as references: {names}. Use {Option('channels')} to make them part "
                        t"of the spectrum.",
                    )
                )
    prefix_quantity = parse_quantity(positions.prefix) if positions.prefix[1:] else None
    return ChannelSelection(
        positions, quantity or prefix_quantity, ignored if len(blocks) > 1 else [], messages
    )


def _select_column_range(blocks: list[PositionLabels], indices: range) -> PositionLabels:
    """Return the positions of the columns ``indices``, which the ``channels`` option gives."""
    for block in blocks:
        if set(indices) <= set(block.indices):
            start = block.indices.index(indices[0])
            return block.take(slice(start, start + len(indices)))
    if any(set(indices) & set(block.indices) for block in blocks if not block.is_index_only):
        first, last = blocks[0].indices[0] + 1, blocks[0].indices[-1] + 1
        raise CalibrantError(
            t"{Option('channels')} includes columns that are not positions. The positions are in "
            t"columns {first}:{last}.",
            code="channels_outside_axis",
            option="channels",
        )
    return PositionLabels.from_indices(indices)


def _select_block(
    blocks: list[PositionLabels], options: ReadOptions
) -> tuple[PositionLabels, str | None, list[Message]]:
    """Return the block of columns to read, its quantity, and messages about the other blocks."""
    prefixes = [block.prefix for block in blocks]
    standard_blocks = [block for block in blocks if not block.has_unknown_prefix]
    names = [prefix or "plain" for prefix in prefixes]
    if len(set(names)) < len(names):
        names = [str(number) for number in range(1, len(names) + 1)]
    if selection := select_signal(names, options):
        return blocks[selection.indices[0]], selection.quantity, selection.messages
    if options.block:
        return blocks[resolve_name_or_number(options.block, names, "block")], None, []
    if len(standard_blocks) == 1:
        skipped_prefixes = format_list(
            f"'{block.prefix}'" for block in blocks if block.has_unknown_prefix
        )
        message = make_info(
            "blocks_skipped",
            t"left out the columns of {skipped_prefixes}. Use {Option('block')} to pick them.",
        )
        return standard_blocks[0], None, [message]
    raise CalibrantError(
        t"it has several blocks of spectra side by side: {format_list(names)}. Pick one with "
        t"{Option('block')}.",
        code="several_blocks",
        option="block",
        choices=names,
    )


def _trim_off_axis_headings(
    positions: PositionLabels, headings: Sequence[str], get_values: Callable[[list[int]], Floats]
) -> PositionLabels:
    """Remove numeric headings that are not positions, such as the year 2023, from both ends."""
    for _ in "both", "ends":
        positions = positions.take(
            slice(_count_leading_off_axis_headings(positions, headings, get_values), None)
        )
        positions = positions.take(slice(None, None, -1))
    return positions


def _count_leading_off_axis_headings(
    positions: PositionLabels, headings: Sequence[str], get_values: Callable[[list[int]], Floats]
) -> int:
    """Count the leading headings that break the axis spacing and label non-spectral values."""
    indices, values = positions.indices, positions.values
    for count in range(min(_MAX_OFF_AXIS_HEADINGS, (len(values) - 1) // 2, len(values) - 3), 0, -1):
        jump, step = values[count] - values[count - 1], values[count + 1] - values[count]
        is_in_order, is_detached = jump * step >= 0, abs(indices[count] - indices[count - 1]) > 1
        if is_in_order and abs(jump) <= 5 * abs(step) and not is_detached:
            continue
        leading_values, axis_values = values[:count], values[count:]
        has_unit = any(
            headings[index][-1:].isalpha() or "cm" in headings[index] for index in indices[:count]
        )
        are_years = all(1950 <= value <= 2100 and value % 1 == 0 for value in leading_values)
        is_separate_range = (
            count > 1 and abs(step) > 1 and np.allclose(np.diff(leading_values), step, rtol=0.1)
        )
        are_small = (leading_values < 100).all() and axis_values.min() >= 100
        if (
            has_unit
            or is_separate_range
            or not (are_years or are_small or count <= 3)
            or not is_smoothly_spaced(axis_values[:20])
        ):
            continue
        table = get_values(indices)
        if all(_is_outside_spectral_range(column, table[:, count:]) for column in table.T[:count]):
            return count
        is_on_grid = (
            min(abs(axis_values - leading_values[-1])) <= 2.5 * abs(step)
            and leading_values[-1] not in axis_values
        )
        is_inside_axis = (
            axis_values.min() < leading_values[-1] < axis_values.max() and not is_in_order
        )
        if not are_years or (is_on_grid and not is_inside_axis):
            continue
        if is_detached or not is_in_order or positions.unit:
            return count
        first, last = sorted([indices[count] + 1, indices[-1] + 1])
        full_range = f"{min(indices) + 1}:{max(indices) + 1}"
        heading, spectral_range = headings[indices[count - 1]], f"{first}:{last}"
        raise CalibrantError(
            t"'{heading}' could be a position or a year. Use {Option('channels', spectral_range)} "
            t"if that column holds reference values, or {Option('channels', full_range)} if not.",
            code="ambiguous_channels",
            option="channels",
            choices=[spectral_range, full_range],
        )
    return 0


def _is_outside_spectral_range(column: Floats, spectra: Floats) -> bool:
    """Return whether the median of ``column`` lies far outside the range of ``spectra``."""
    column, spectra = column[np.isfinite(column)], spectra[np.isfinite(spectra)]
    if not spectra.size or not column.size:
        return bool(spectra.size)
    middle, span = (spectra.max() + spectra.min()) / 2, np.ptp(spectra)
    return bool(abs(np.median(column) - middle) > span)


def find_spectral_column_range(values: Floats) -> tuple[int, int]:
    """Return the ``(start, stop)`` indices of the spectral columns of ``values``.

    Reference columns at either end are detected by the jump between them and the spectrum.
    """
    column_count = values.shape[1]
    margin = min(_MAX_REFERENCE_COLUMNS, column_count // 4)
    values = np.nan_to_num(values[:50], posinf=0, neginf=0)
    if column_count < 8 or len(values) < 3:
        return 0, column_count
    with np.errstate(all="ignore"):
        steps = np.median(np.abs(np.diff(values)), axis=0)
        core = values[:, margin:-margin]
        limit = max(10 * steps[margin:-margin].max(), np.median(np.ptp(core, axis=1)))

        def count_leading_references(steps: Floats) -> int:
            """Count the leading columns up to the last abrupt jump."""
            # A steep band at the edge decays gradually; a reference column gives a single jump.
            jumps = np.flatnonzero(steps[:margin] > np.maximum(limit, 20 * steps[1 : margin + 1]))
            return int(jumps[-1]) + 1 if jumps.size and limit else 0

        return count_leading_references(steps), column_count - count_leading_references(steps[::-1])


def raise_if_references_at_ends(values: Floats, offset: int = 0) -> None:
    """Raise if the first or last columns of ``values`` look like reference values.

    ``offset`` is the table index of the first column, for the ranges that the error suggests.
    """
    start, stop = find_spectral_column_range(values)
    if stop - start < values.shape[1]:
        spectral_range, full_range = (
            f"{offset + start + 1}:{offset + stop}",
            f"{offset + 1}:{offset + values.shape[1]}",
        )
        raise CalibrantError(
            t"the numbers at an end of its spectra look like reference values. Use "
            t"{Option('channels', spectral_range)} if they are, or "
            t"{Option('channels', full_range)} if not.",
            code="ambiguous_channels",
            option="channels",
            choices=[spectral_range, full_range],
        )


def extract_channels(
    block: SpectrumBlock,
    indices: Sequence[int],
    headings: Sequence[str] = (),
    ignored_indices: Sequence[int] = (),
) -> SpectrumBlock:
    """Return ``block`` with only the columns ``indices`` as its spectrum.

    The other columns, except ``ignored_indices``, become reference columns named by ``headings``.
    """
    other_indices = sorted(set(range(block.values.shape[1])) - {*indices, *ignored_indices})
    column_names = make_unique_names(
        [(headings[index] if headings else "") or f"column {index + 1}" for index in other_indices]
    )
    columns = {
        key: list(map(format_cell, block.values[:, index]))
        for key, index in zip(column_names, other_indices, strict=True)
    }
    positions = None if block.positions is None else block.positions[list(indices)]
    values = block.values[:, list(indices)]
    return replace(block, positions=positions, values=values, columns={**block.columns, **columns})
