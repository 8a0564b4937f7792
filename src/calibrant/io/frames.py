"""Conversion of arrays and data frames to spectrum blocks and text tables."""

import numpy as np
import pandas as pd

from calibrant.data import CalibrantError, Floats
from calibrant.io.channels import extract_channels, select_channels
from calibrant.io.header_patterns import parse_quantity
from calibrant.io.options import ReadOptions, find_name_index
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.tables.column_labels import PositionLabels, find_id_column, find_position_labels
from calibrant.io.tables.grid import format_cell, make_unique_names
from calibrant.io.tables.numbers import CELL_SEPARATOR, NumberParser
from calibrant.io.tables.reference_table import TextTable

_DECIMAL_POINT_PARSER = NumberParser([], ".", comma_separated=False)


def convert_array_to_block(data: object, options: ReadOptions) -> SpectrumBlock:
    """Return an array of shape (n_spectra, n_channels) as a block with row numbers as IDs."""
    try:
        values = np.array(data, dtype=np.float64, ndmin=2)
    except TypeError, ValueError:
        values = np.empty(0)
    if values.ndim != 2 or not values.size:
        raise CalibrantError(
            "expected a path, a DataFrame, or numbers with one row per spectrum.",
            code="invalid_spectra_array",
        )
    block = SpectrumBlock(None, values, ids=_make_row_number_ids(len(values)))
    return (
        extract_channels(block, options.get_channel_indices(values.shape[1]))
        if options.channels
        else block
    )


def convert_frame_to_blocks(frame: pd.DataFrame, options: ReadOptions) -> list[SpectrumBlock]:
    """Return the spectra of a frame with one row per scan, and the IDs in a column or the index."""
    headings = [format_cell(name).strip() for name in frame.columns]
    positions = find_position_labels(headings, _DECIMAL_POINT_PARSER)
    if options.channels:
        positions = positions or PositionLabels.from_indices(range(len(headings)))
    if positions is None or not len(frame):
        raise CalibrantError(
            "the frame has no spectra. Give it rows, and label the spectral columns by position, "
            "such as 1100 or '1100 nm'; for spectra without positions, pass an array.",
            code="no_spectra",
        )
    channels = select_channels(
        positions,
        headings,
        options,
        lambda indices: _convert_to_floats(frame.iloc[:12, indices], options),
    )
    positions = channels.positions
    values = _convert_to_floats(frame.iloc[:, positions.indices], options)
    other_indices = sorted(
        set(range(len(headings))) - {*positions.indices, *channels.ignored_indices}
    )
    columns = convert_frame_to_table(frame.iloc[:, other_indices]).columns
    names = list(columns)
    id_index = find_id_column(names, names, lambda index: columns[names[index]], options.id)
    block = SpectrumBlock(
        None if positions.is_index_only else positions.values,
        values,
        positions.unit,
        messages=channels.messages,
    )
    block.id_column = "" if id_index is None else names[id_index]
    frame_ids = columns.pop(block.id_column, None) or [""] * len(frame)
    block.ids = [
        frame_id or number
        for frame_id, number in zip(frame_ids, _make_row_number_ids(len(frame)), strict=True)
    ]
    block.columns = columns
    quantity_index = find_name_index("quantity", names)
    if quantity_index is not None and all(
        parse_quantity(text) for text in columns.get(names[quantity_index], ["?"]) if text
    ):
        return block.split_by_quantity(
            [parse_quantity(cell) for cell in columns.pop(names[quantity_index])]
        )
    return [block]


def _convert_to_floats(frame: pd.DataFrame, options: ReadOptions) -> Floats:
    """Return ``frame`` as floats. Text cells are parsed, and are NaN if they are not numbers."""
    try:
        return frame.to_numpy(dtype=np.float64, copy=True)
    except TypeError, ValueError:
        rows = [CELL_SEPARATOR.join(map(format_cell, row)) for row in frame.to_numpy(dtype=object)]
        return NumberParser(rows, options.decimal, False).parse_matrix(rows, frame.shape[1])


def convert_frame_to_table(frame: pd.DataFrame) -> TextTable:
    """Return ``frame`` as text. A named or non-integer index becomes the first column."""
    names = [format_cell(name) for name in frame.columns]
    columns = [frame.iloc[:, index].tolist() for index in range(len(names))]
    if frame.index.name or not pd.api.types.is_integer_dtype(frame.index):
        names.insert(0, str(frame.index.name or "id"))
        columns.insert(0, frame.index.tolist())
    texts = [[format_cell(cell).strip() for cell in column] for column in columns]
    return TextTable(dict(zip(make_unique_names(names), texts, strict=True)), _DECIMAL_POINT_PARSER)


def _make_row_number_ids(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]
