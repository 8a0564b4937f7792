"""Assignment of a role to each column of a table with one spectrum per row."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from calibrant.data import format_list
from calibrant.data.messages import Option, make_info, make_warning
from calibrant.io.axis_heuristics import is_evenly_spaced, is_reciprocal
from calibrant.io.channels import select_channels
from calibrant.io.header_patterns import (
    get_id_column_priority,
    has_axis_term,
    parse_quantity,
    parse_unit,
)
from calibrant.io.options import ReadOptions, find_name_index
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.tables.column_labels import find_id_column
from calibrant.io.tables.grid import Grid, get_cell, get_row_width, make_unique_names, split_cells
from calibrant.io.tables.header import InstrumentHeader
from calibrant.io.tables.numbers import CELL_SEPARATOR, NUMBER
from calibrant.io.tables.row_layout import RowLayout
from calibrant.io.timestamps import normalize_timestamp

_NUMBER_TYPES = {"c", "continuous", "float", "double", "numeric", "int"}
_ORANGE_ROLES = re.compile(r"(?:\s|class|meta|weight|ignore)+")
_MALFORMED_POSITION = re.compile(r"|.*\d{3}.*|#.+|nan|inf|n/a", re.IGNORECASE)


@dataclass(frozen=True)
class ColumnRoles:
    """The column indices by role, and the index ``start`` of the first data row.

    ``labels`` names the non-spectral columns. ``template`` is an empty block with the axis, unit
    and metadata that all rows share.
    """

    start: int
    width: int
    min_width: int
    spectral_indices: list[int]
    labels: dict[int, str]
    id_index: int | None
    quantity_index: int | None
    template: SpectrumBlock
    header: InstrumentHeader


def assign_column_roles(grid: Grid, layout: RowLayout, options: ReadOptions) -> ColumnRoles:
    """Classify the columns of ``layout`` as spectral, ID, quantity or label columns."""
    headings, positions = _merge_heading_rows(grid, layout), layout.positions
    heading_text, below = grid.head[layout.start - 1][1], grid.head[layout.start :]
    if layout.has_headings and grid.has_row_names(heading_text, below, len(layout.labels) + 1):
        headings, positions = ["", *headings], positions.shift_indices(1)
    channels = select_channels(
        positions,
        headings,
        options,
        lambda indices: grid.parse_head_values(layout.start, 12, indices),
    )
    positions, spectral_indices = channels.positions, channels.positions.indices
    other_indices = sorted(
        set(range(len(headings))) - {*spectral_indices, *channels.ignored_indices}
    )
    names = [headings[index] for index in other_indices]
    corner = names[0] if names and has_axis_term(names[0]) else ""
    template = SpectrumBlock(
        None if positions.is_index_only else positions.values,
        np.empty((0, len(spectral_indices))),
        positions.unit or parse_unit(corner),
        channels.quantity,
        messages=channels.messages,
    )
    start = layout.start
    if layout.has_headings:
        start += _consume_extra_heading_rows(grid, start, spectral_indices, other_indices, template)

    def get_cells(index: int) -> list[str]:
        rows = (text for _, text in grid.head[start:] if CELL_SEPARATOR in text[:2000])
        return [get_cell(text, index) for text in rows]

    header = InstrumentHeader(grid, grid.head[: layout.start - layout.has_headings])
    column_names = make_unique_names(
        [headings[column] or f"column {column + 1}" for column in other_indices]
    )
    labels = dict(zip(other_indices, column_names, strict=True))
    # Unlabelled numbers beside an instrument's spectra are times or map coordinates.
    coordinates = [
        column
        for column in other_indices
        if header.has_settings
        and not headings[column]
        and all(NUMBER.fullmatch(cell) or normalize_timestamp(cell) for cell in get_cells(column))
    ]
    is_unlabeled = not layout.has_headings and not headings[0]
    id_label_index = find_id_column(
        names,
        column_names,
        lambda column: get_cells(other_indices[column]),
        options.id,
        allow_first_column=not is_unlabeled and 0 not in coordinates,
    )
    if id_label_index is None and any(names) and not options.id:
        template.messages.append(
            make_info(
                "no_id_column",
                t"no column of IDs was found, so rows are numbered. Use {Option('id')} to name "
                t"one.",
            )
        )
    id_index = None if id_label_index is None else other_indices[id_label_index]
    template.id_column = (
        ""
        if id_label_index is None
        else names[id_label_index] or (column_names[id_label_index] if options.id else "")
    )
    template.metadata = frozenset(labels[column] for column in coordinates)
    quantity_label_index = find_name_index("quantity", names)
    quantity = None if quantity_label_index is None else other_indices[quantity_label_index]
    if quantity is not None and not all(
        map(parse_quantity, filter(None, set(get_cells(quantity))))
    ):
        quantity = None
    if not options.channels:
        skipped = [
            f"'{labels[column]}'"
            for column in _find_skipped_spectral_columns(
                headings, spectral_indices, other_indices, get_cells
            )
            if column != id_index and column not in coordinates
        ]
        skipped = [
            name for name in skipped if not any(name in message for message in template.messages)
        ]
        if skipped:
            template.messages.append(
                make_warning(
                    "columns_not_spectral",
                    t"not read as part of the spectrum: {format_list(skipped)}.",
                )
            )
    min_width = max(get_row_width(CELL_SEPARATOR.join(headings)), spectral_indices[-1] + 1)
    return ColumnRoles(
        start,
        len(headings),
        min_width,
        spectral_indices,
        labels,
        id_index,
        quantity,
        template,
        header,
    )


def _find_skipped_spectral_columns(
    headings: list[str],
    spectral_indices: list[int],
    other_indices: list[int],
    get_cells: Callable[[int], list[str]],
) -> Iterator[int]:
    """Yield the non-spectral columns that lie within the spectrum, or look like its ends."""
    first, last = spectral_indices[0], spectral_indices[-1]
    for index in other_indices:
        is_adjacent = index in (first - 1, last + 1) and _MALFORMED_POSITION.fullmatch(
            headings[index]
        )
        if first < index < last or (is_adjacent and any(get_cells(index))):
            yield index


def _consume_extra_heading_rows(
    grid: Grid,
    start: int,
    spectral_indices: list[int],
    other_indices: list[int],
    template: SpectrumBlock,
) -> int:
    """Count the heading rows from ``start`` that hold types, units or an axis.

    Their unit, quantity and positions are stored in ``template``.
    """
    for row_count, (line, text) in enumerate(grid.head[start:][:2]):
        row = split_cells(text, max(spectral_indices + other_indices) + 1)
        label = row[other_indices[0]] if other_indices else ""
        spectral_cells = {row[index] for index in spectral_indices}
        if spectral_cells <= _NUMBER_TYPES:  # Orange writes a row of roles below the row of types.
            following = grid.head[start + row_count + 1 :][:1]
            return row_count + 1 + any(_ORANGE_ROLES.fullmatch(text) for _, text in following)
        values = grid.parse_head_values(start + row_count, 1, spectral_indices)[0]
        unit, quantity = (
            parse_unit(row[spectral_indices[0]]),
            parse_quantity(row[spectral_indices[0]]),
        )
        is_index_axis = template.positions is None or template.positions[0] in (0, 1)
        if len(spectral_cells) == 1 and (unit or quantity):
            template.unit, template.quantity = template.unit or unit, quantity
        elif template.positions is not None and is_reciprocal(values, template.positions):
            location = grid.format_location(line)
            template.messages.append(
                make_info("second_axis_skipped", t"{location} repeats the axis in another unit.")
            )
        elif is_index_axis and (
            has_axis_term(label) or (not any(row[:1]) and is_evenly_spaced(values))
        ):
            template.positions, template.unit = values, parse_unit(label)
        else:
            return row_count
    return len(grid.head[start:][:2])


def _merge_heading_rows(grid: Grid, layout: RowLayout) -> list[str]:
    """Return the headings, completed from the row above if IDs and positions have a row each."""
    if layout.start < 2 or layout.labels or not layout.has_headings:
        return layout.headings
    above = split_cells(grid.head[layout.start - 2][1], len(layout.headings))
    if all(get_id_column_priority(name) is None for name in above[: layout.positions.indices[0]]):
        return layout.headings
    return [heading or upper for heading, upper in zip(layout.headings, above, strict=False)]
