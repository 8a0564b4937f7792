"""Concatenation of spectrum blocks into one ``Dataset`` on a common axis."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from calibrant.data import Axis, CalibrantError, Dataset, Floats, Ints, format_list
from calibrant.data.messages import (
    Message,
    Option,
    SampleIds,
    join_messages,
    make_info,
    make_warning,
)
from calibrant.data.name_matching import normalize_name
from calibrant.io.spectrum_block import SpectrumBlock

_MAX_MESSAGES = 30


def combine_blocks(blocks: Sequence[SpectrumBlock], source: str, align: bool = False) -> Dataset:
    """Concatenate ``blocks`` into a dataset whose notes are their deduplicated messages.

    With ``align``, blocks on different axes are interpolated instead of rejected.
    """
    messages = _merge_messages(blocks)
    unit = _get_common_attribute(blocks, "unit")
    columns = _concatenate_columns(blocks)
    if _has_raw_detector_signals(blocks):
        quantity = None
        columns["quantity"] = [block.quantity or "" for block in blocks for _ in range(len(block))]
        quantities = " and ".join(dict.fromkeys(columns["quantity"]))
        message = make_warning(
            "mixed_quantities",
            t"it holds {quantities} spectra. Pick one kind with {Option('quantity')} before "
            t"calibrating.",
        )
        messages.append(message.add_source(source))
    else:
        quantity = _get_common_attribute(blocks, "quantity")
    axis, X = _stack_on_common_axis(blocks, align, messages)
    ids = np.array([name for block in blocks for name in block.ids or []], dtype=object)
    if len(incomplete_ids := ids[np.isnan(X).any(axis=1)]):
        samples = SampleIds(incomplete_ids)
        messages.append(
            make_warning("incomplete_spectra", t"Spectra with missing values: {samples}.")
        )
    axis = Axis(axis.values, None if axis.bare else unit, axis.bare)
    table = pd.DataFrame(columns, dtype=object)
    metadata_names = frozenset().union(*(block.metadata for block in blocks))
    metadata = tuple(name for name in columns if name in metadata_names)
    id_column = blocks[0].id_column or "sample"
    return Dataset(
        X, axis, ids, table, quantity, source, tuple(messages), id_column, metadata=metadata
    )


def get_axis_key(block: SpectrumBlock) -> bytes | int:
    """Return a hashable key that is equal for blocks with identical positions."""
    return block.values.shape[1] if block.positions is None else block.positions.tobytes()


def _merge_messages(blocks: Sequence[SpectrumBlock]) -> list[Message]:
    """Return each distinct message once, prefixed with the files that gave it."""
    sources_by_message: defaultdict[Message, dict[str, None]] = defaultdict(dict)
    for block in blocks:
        for message in block.messages:
            sources_by_message[message][block.source] = None
    messages = [
        message.add_source(format_list(files, 3)).replace_fields(source=next(iter(files)))
        for message, files in sources_by_message.items()
    ]
    if (omitted_count := len(messages) - _MAX_MESSAGES) > 0:
        messages[_MAX_MESSAGES:] = [
            make_info("notes_omitted", t"{omitted_count} more notes are not shown.")
        ]
    return messages


def _get_common_attribute(blocks: Sequence[SpectrumBlock], attribute: str) -> str | None:
    """Return the ``attribute`` that the blocks share, ignoring None. Raise if they differ."""
    blocks_by_value: defaultdict[str, list[SpectrumBlock]] = defaultdict(list)
    for block in blocks:
        if value := getattr(block, attribute):
            blocks_by_value[value].append(block)
    if len(blocks_by_value) < 2:
        return next(iter(blocks_by_value), None)
    files = {
        name: dict.fromkeys(block.source for block in members)
        for name, members in blocks_by_value.items()
    }
    locations = "; ".join(f"{name} in {format_list(members, 3)}" for name, members in files.items())
    description = t"The spectra differ in {attribute}: {locations}. Export them alike"
    choices = [
        name
        for name, members in files.items()
        if len(members) == len({source_block.source for source_block in blocks})
    ]
    if attribute != "quantity" or not choices:
        raise CalibrantError(
            t"{description}, or remove the files that differ.", code="spectra_differ"
        )
    hints = []
    for name in choices:
        hint = t"{Option('quantity', name)}"
        needs_alignment = len(set(map(get_axis_key, blocks_by_value[name]))) > 1
        hints.append(t"{hint} with {Option('align', True)}" if needs_alignment else hint)
    raise CalibrantError(
        t"{description}, or pick one kind: {join_messages(hints, ' or ')}.",
        code="several_quantities",
        option="quantity",
        choices=choices,
    )


def _has_raw_detector_signals(blocks: Sequence[SpectrumBlock]) -> bool:
    """Return whether one file holds raw detector signals, under other IDs, beside its results."""
    quantities = {block.quantity for block in blocks}
    if len(quantities) != 2 or "intensity" not in quantities or None in quantities:
        return False
    signal_ids, result_ids = (
        {
            name
            for block in blocks
            if (block.quantity == "intensity") == is_raw
            for name in block.ids or []
        }
        for is_raw in (True, False)
    )
    return len({block.source for block in blocks}) == 1 and signal_ids.isdisjoint(result_ids)


def _concatenate_columns(blocks: Sequence[SpectrumBlock]) -> dict[str, list[str]]:
    """Concatenate the label columns, matching names in any letter case. Absent cells are empty."""
    first_variants: dict[str, str] = {}
    columns: dict[str, list[str]] = {}
    row_count = 0
    for block in blocks:
        for name, cells in block.columns.items():
            first_variant = (
                name if name in columns else first_variants.setdefault(normalize_name(name), name)
            )
            column = columns.setdefault(
                name if name != first_variant and first_variant in block.columns else first_variant,
                [],
            )
            column += [""] * (row_count - len(column)) + cells
        row_count += len(block)
    return {name: cells + [""] * (row_count - len(cells)) for name, cells in columns.items()}


def _stack_on_common_axis(
    blocks: Sequence[SpectrumBlock], align: bool, messages: list[Message]
) -> tuple[Axis, Floats]:
    """Return the common axis and the matrix of all spectra on it. Append to ``messages``."""
    keys = [get_axis_key(block) for block in blocks]
    block_by_key = dict(zip(reversed(keys), reversed(blocks), strict=True))
    if len(block_by_key) == 1:
        return blocks[0].axis, np.concatenate([block.values for block in blocks])
    axes = {key: block.axis for key, block in block_by_key.items()}
    axis = axes[Counter(keys).most_common(1)[0][0]]
    is_single_file = len({block.source for block in blocks}) == 1
    if is_single_file and not align:
        axis = min(axes.values(), key=len)
    # Across files a wider axis is not cropped, because one truncated file would narrow all spectra.
    indices = {key: _locate_channels(axis, other, is_single_file) for key, other in axes.items()}
    mismatched = [block for block, key in zip(blocks, keys, strict=True) if indices[key] is None]
    if not mismatched:
        if any(len(other) != len(axis) for other in axes.values()):
            message = make_warning(
                "spectra_cropped", t"its spectra were cut to the {axis} that all have."
            )
            messages.append(message.add_source(blocks[0].source))
        return axis, np.concatenate(
            [
                spectra.values[:, indices[block_key]]
                for spectra, block_key in zip(blocks, keys, strict=True)
            ]
        )
    is_index_only = any(other.bare for other in axes.values())
    covered_mask = np.all(
        [other.contains_positions(axis.values) for other in axes.values()], axis=0
    )
    if align and not is_index_only and covered_mask.sum() < 2:
        first = mismatched[0]
        raise CalibrantError(
            t"{first.source} ({first.axis}) shares no range with the rest. Remove it.",
            code="axes_disjoint",
        )
    if is_index_only or not align:
        raise _make_axis_mismatch_error(
            axis,
            mismatched,
            is_single_file,
            can_align=not is_index_only and int(covered_mask.sum()) > 1,
        )
    axis = axis.take(covered_mask)
    files = format_list(dict.fromkeys(block.source for block in mismatched))
    messages.append(make_info("spectra_interpolated", t"Interpolated onto {axis}: {files}."))
    return axis, np.concatenate([_interpolate_block(block, axis) for block in blocks])


def _make_axis_mismatch_error(
    axis: Axis, mismatched: list[SpectrumBlock], is_single_file: bool, can_align: bool
) -> CalibrantError:
    labels = (
        f"{block.source}, spectrum {format_list(block.ids or [], 1)} ({block.axis})"
        if is_single_file
        else f"{block.source} ({block.axis})"
        for block in mismatched[:1000]
    )
    actual = format_list(dict.fromkeys(labels), 5)
    text = t"The spectra differ in their axes. Expected {axis}, but found {actual}. Remove those"
    if can_align:
        text += t", or interpolate all onto the range they share with {Option('align', True)}"
    text += t". Use {Option('block')} to pick one spectrum." if is_single_file else t"."
    option = "align" if can_align else "block" if is_single_file else None
    return CalibrantError(text, code="axes_differ", option=option)


def _locate_channels(axis: Axis, other: Axis, may_be_wider: bool) -> Ints | None:
    """Return the indices of the channels of ``axis`` in ``other``, or None if any is absent."""
    try:
        return axis.locate_in(other) if may_be_wider or len(axis) == len(other) else None
    except CalibrantError:
        return None


def _interpolate_block(block: SpectrumBlock, axis: Axis) -> Floats:
    """Return the spectra of ``block``, linearly interpolated onto ``axis``."""
    positions = block.axis.values
    order = np.argsort(positions)
    return np.array([np.interp(axis.values, positions[order], row[order]) for row in block.values])
