"""Reader for value columns beside an axis, which are samples or the signals of one scan."""

from dataclasses import replace

import numpy as np

from calibrant.data import CalibrantError, format_list
from calibrant.data.messages import Message, Option, make_info, make_warning
from calibrant.data.name_matching import normalize_name
from calibrant.io.channels import extract_channels, select_channels
from calibrant.io.errors import make_axis_only_error
from calibrant.io.header_patterns import (
    get_id_column_priority,
    has_axis_term,
    is_axis_heading,
    is_summary_label,
    parse_quantity,
)
from calibrant.io.options import ReadOptions, find_name_index
from calibrant.io.signals import parse_signal, select_signal
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.tables.axes import find_axis_unit, is_raman_shift, map_columns_to_axes
from calibrant.io.tables.column_labels import PositionLabels
from calibrant.io.tables.column_layout import ColumnLayout
from calibrant.io.tables.grid import get_cell, get_row_width, make_unique_names, split_cells
from calibrant.io.tables.header import is_setting_line
from calibrant.io.tables.numeric_block import NumericBlock
from calibrant.io.vendors import HEADER_KEYS

# Detector counts are in the thousands, unlike the spectra of samples named "dark" and "white".
_MIN_DETECTOR_COUNTS = 200
_MAX_MANUAL_HEADER_ROWS = 5
_MAX_UNLABELED_SIGNALS = 5


def read_columns(
    section: NumericBlock, layout: ColumnLayout, options: ReadOptions
) -> list[SpectrumBlock]:
    """Return the spectra of ``section``, one per selected value column."""
    axis_by_column: dict[int, int | None] = dict.fromkeys(range(section.width))
    if layout.positions:
        axis_by_column = dict(map_columns_to_axes(section, layout.axis_column, options))
    first_axis = next(iter(axis_by_column.values()), None)
    has_several_axes = len(set(axis_by_column.values())) > 1
    messages: list[Message] = []
    columns = _drop_constant_columns(section, list(axis_by_column), first_axis or 0, messages)
    headings = [section.headings[index] for index in columns]
    selection = None
    if not has_several_axes and not _has_id_row_above_quantities(section, columns):
        raman = first_axis is not None and is_raman_shift(section, first_axis)
        selection = select_signal(
            headings, options, lambda index: section.is_varying(columns[index]), raman
        )
    columns = (
        [columns[index] for index in selection.indices]
        if selection
        else _select_sample_columns(section, columns, messages)
    )
    if not columns:
        raise make_axis_only_error()
    block = SpectrumBlock(
        None, section.get_spectra(columns), messages=messages, is_column_layout=True
    )
    if selection:
        block.quantity, block.signal = selection.quantity, section.headings[columns[0]]
        messages += selection.messages
    if len(columns) > 1:
        blocks = _label_spectra(block, section, columns, options)
    else:
        blocks = [block]
        if not selection:
            _annotate_single_spectrum(block, section, columns[0])
    if has_several_axes:
        blocks = [single for spectra in blocks for single in spectra.split([1] * len(spectra))]
    results, offset = [], 0
    for spectra in blocks:
        block_columns = columns[offset : (offset := offset + len(spectra))]
        results.append(
            _attach_axis(
                spectra, section, layout, axis_by_column[block_columns[0]], block_columns, options
            )
        )
    return results


def _drop_constant_columns(
    section: NumericBlock, columns: list[int], axis: int, messages: list[Message]
) -> list[int]:
    """Drop constant columns: an exported data frame repeats a scan's settings in every row."""
    if len(columns) < 2:
        return columns
    unknown = [index for index in columns if not parse_signal(section.headings[index])]
    has_signal = any(len(section.headings[index]) > 1 for index in set(columns) - set(unknown))
    settings = [
        index
        for index in unknown
        if (has_signal or index < axis) and section.is_nearly_constant_column(index)
    ]
    if names := format_list(
        f"'{section.headings[index]}'" for index in settings if section.headings[index]
    ):
        messages.append(make_info("settings_skipped", t"left out as settings: {names}."))
    return [index for index in columns if index not in settings]


def _has_id_row_above_quantities(section: NumericBlock, columns: list[int]) -> bool:
    """Return whether the last heading row holds quantities, and the row above it sample IDs."""
    rows = section.heading_rows[-2:-1]
    names = {row[index] for row in rows for index in columns} - {""}
    return len(names) == len(columns) > 1 and all(
        parse_quantity(section.heading_rows[-1][index]) and not parse_signal(rows[0][index])
        for index in columns
    )


def _select_sample_columns(
    section: NumericBlock, columns: list[int], messages: list[Message]
) -> list[int]:
    """Return the numeric columns, without dark and reference signals that all samples share."""
    if len(columns) < 2:
        return columns
    empty_mask = np.isnan(section.get_spectra(columns)).all(axis=1)
    columns = np.array(columns)[~empty_mask].tolist()
    roles = {
        index: signal.role for index in columns if (signal := parse_signal(section.headings[index]))
    }
    auxiliary_columns = [index for index, role in roles.items() if role in ("dark", "reference")]
    has_both = {"dark", "reference"} <= set(roles.values()) and len(auxiliary_columns) < len(
        columns
    )
    if not has_both or np.nanmax(section.get_spectra(auxiliary_columns)) <= _MIN_DETECTOR_COUNTS:
        return columns
    names = format_list(f"'{section.headings[index]}'" for index in auxiliary_columns)
    messages.append(
        make_info("signals_skipped", t"left out as signals of the instrument: {names}.")
    )
    return [index for index in columns if index not in auxiliary_columns]


def _annotate_single_spectrum(block: SpectrumBlock, section: NumericBlock, column: int) -> None:
    """Set the quantity of a single spectrum, and report adjacent rows that were skipped."""
    above = [] if section.header.has_settings else section.rows_above[-1:]
    for line, text in above + section.rows_below[:1]:
        if get_row_width(text) == section.width and section.grid.number_parser.normalize(
            get_cell(text, column)
        ):
            location = section.grid.format_location(line)
            label = get_cell(text, 0)
            block.messages.append(
                make_warning(
                    "row_skipped", t"{location} was left out: '{label}' is not a position."
                )
            )
    labels = [section.headings[column], *(row[column] for row in section.heading_rows[:-3:-1])]
    block.quantity = next(filter(None, map(parse_quantity, labels)), None)


def _attach_axis(
    block: SpectrumBlock,
    section: NumericBlock,
    layout: ColumnLayout,
    axis: int | None,
    columns: list[int],
    options: ReadOptions,
) -> SpectrumBlock:
    """Return ``block`` with the positions of column ``axis``, without end rows that have none."""
    row_count = block.values.shape[1]
    if axis is None or not layout.positions:
        block.messages += section.report_non_numeric_cells(~np.isfinite(block.values), columns)
        return (
            extract_channels(block, options.get_channel_indices(row_count))
            if options.channels
            else block
        )
    positions = section.get_positions(axis)
    has_position = np.isfinite(positions)
    block.messages = block.messages + section.report_non_numeric_cells(
        ~np.isfinite(block.values) & has_position, columns
    )
    block.unit = layout.positions.unit or find_axis_unit(section, axis)
    if not has_position.all():
        start, stop = has_position.argmax(), row_count - has_position[::-1].argmax()
        if not has_position[start:stop].all():
            line, text = section.body[start + has_position[start:stop].argmin()]
            raise section.grid.make_axis_interruption_error(line, get_cell(text, axis))
        if np.isfinite(block.values[:, ~has_position]).any():
            skipped_count = row_count - has_position.sum()
            block.messages.append(
                make_warning(
                    "rows_without_position",
                    t"{skipped_count} rows without a position were left out.",
                )
            )
        positions, block.values = positions[has_position], block.values[:, has_position]
    block.positions = None if layout.positions.is_index_only else positions
    if options.channels or (
        len(block) > 1 and has_position.all() and block.ids and block.positions is not None
    ):
        labels = [label.strip() for label in section.get_cells(axis)]
        all_positions = PositionLabels(
            list(range(len(positions))), positions, layout.positions.unit, ""
        )
        channels = select_channels(
            all_positions, labels, options, lambda indices: block.values[:12, indices]
        )
        if len(channels.positions.indices) < len(positions):
            block = extract_channels(block, channels.positions.indices, labels)
        return replace(block, messages=block.messages + channels.messages)
    return block


def _label_spectra(
    block: SpectrumBlock, section: NumericBlock, columns: list[int], options: ReadOptions
) -> list[SpectrumBlock]:
    """Assign IDs, references and quantities to several spectra, and split them by quantity."""
    above, headings = list(section.heading_rows), [section.headings[index] for index in columns]
    quantities = [parse_quantity(heading) for heading in headings]
    only_quantities = all(quantities) and all(len(heading) < 14 for heading in headings)
    if block.signal or only_quantities or (len(set(headings)) == 1 and parse_signal(headings[0])):
        above = above[:-1]
    else:
        quantities = []
    if (
        section.rows_above
        and section.header.has_settings
        and is_setting_line(section.rows_above[-1][1])
    ):
        above = []
    _assign_ids_and_references(block, section, above, columns, options.id)
    unnamed = block.ids is None and not (block.signal or quantities)
    if (
        unnamed
        and section.header.has_settings
        and len(block) <= _MAX_UNLABELED_SIGNALS
        and not (options.block or options.orientation)
    ):
        column_count = len(block)
        raise CalibrantError(
            t"its {column_count} columns of values have no headings. If they are signals of one "
            t"scan, pick one by its number with {Option('block')}. If they are samples, use "
            t"{Option('orientation', 'columns')}.",
            code="several_blocks",
            option="block",
            choices=map(str, range(1, column_count + 1)),
        )
    if "quantity" in block.columns and all(map(parse_quantity, block.columns["quantity"])):
        return block.split_by_quantity(
            [parse_quantity(cell) for cell in block.columns.pop("quantity")]
        )
    return block.split_by_quantity(quantities) if any(quantities) and not block.signal else [block]


def _assign_ids_and_references(
    block: SpectrumBlock,
    section: NumericBlock,
    above: list[list[str]],
    spectral_columns: list[int],
    id_column: str | None,
) -> None:
    """Set the IDs and reference columns of ``block`` from the rows around the numbers."""

    def is_mostly_filled(row: list[str]) -> bool:
        return sum(bool(row[index]) for index in spectral_columns) > len(spectral_columns) / 2

    if above and all(
        index % 2 and above[-1][index - 1] and not above[-1][index] for index in spectral_columns
    ):
        block.ids = [
            above[-1][index - 1] for index in spectral_columns
        ]  # One name above each XY pair.
        return
    below = [split_cells(text, section.width) for _, text in section.rows_below]
    if below and is_summary_label(below[-1][0]):
        footer = below.pop()[0]
        block.messages.append(make_info("footer_skipped", t"left out as a footer: '{footer}'."))
    first = next(
        (position for position, row in enumerate(above) if is_mostly_filled(row)), len(above)
    )
    rows = above[first:] + [row for row in below if is_mostly_filled(row)]
    labels = [row[0] for row in rows]
    id_row = find_name_index(id_column, labels) if id_column else None
    # A multi-scan export lists the settings of each scan above its column.
    has_settings = len(above) > _MAX_MANUAL_HEADER_ROWS and bool(
        section.header.get_setting("serial")
    )
    if id_row is None and has_settings:
        title_rows = (
            index
            for index, label in enumerate(labels)
            if normalize_name(label).rstrip(":") in HEADER_KEYS["title"] or is_axis_heading(label)
        )
        id_row = next(title_rows, None)
    elif id_row is None:
        id_rows = (
            index
            for index, label in enumerate(labels)
            if get_id_column_priority(label) is not None or has_axis_term(label)
        )
        id_row = next(id_rows, 0 if above[first:] else None)
    for index, (label, row) in enumerate(zip(make_unique_names(labels), rows, strict=True)):
        column = [row[position] for position in spectral_columns]
        if index == id_row:
            block.ids, block.id_column = column, label
        elif any(column):
            block.columns[label] = section.grid.number_parser.normalize_column(column)
            block.metadata |= {label} if has_settings and index < len(above[first:]) else set()
