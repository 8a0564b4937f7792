"""Reader for MATLAB files: matrices, fields of structures, and PLS_Toolbox DataSet objects."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

import numpy as np
from scipy.io import loadmat

from calibrant.data import CalibrantError, Floats, format_list
from calibrant.data.messages import Option, make_info, make_warning
from calibrant.io.axis_heuristics import (
    is_consecutive_index,
    is_evenly_spaced,
    is_monotonic,
    is_smoothly_spaced,
)
from calibrant.io.channels import extract_channels, raise_if_references_at_ends, select_channels
from calibrant.io.errors import NoSpectraError, translate_library_errors
from calibrant.io.header_patterns import has_axis_term, has_id_term, parse_unit
from calibrant.io.instruments.matlab_check import check_structure
from calibrant.io.options import ReadOptions, resolve_name_or_number
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.tables.column_labels import PositionLabels, find_position_labels
from calibrant.io.tables.grid import format_cell, make_unique_names
from calibrant.io.tables.numbers import NumberParser

# A matrix with as many rows as a wider one, and no more columns than this, holds references.
_MAX_REFERENCE_COLUMNS = 20
_AXIS_NAME = re.compile(r"axis|wave|^w[lnv]|^w$|^freq|^var.*lab", re.IGNORECASE)


@dataclass
class _Variable:
    """A numeric matrix or a list of strings, with the labels and axis of a DataSet object."""

    values: Any
    row_names: list[str] = field(default_factory=list)
    column_names: list[str] = field(default_factory=list)
    axis: Floats | None = None
    axis_name: str = ""
    has_exclusions: bool = False

    @property
    def is_text(self) -> bool:
        return isinstance(self.values, list)


def read(raw: bytes, options: ReadOptions) -> list[SpectrumBlock]:
    """Return the matrix of spectra, with the axis, IDs and references from other variables."""
    variables = _load_variables(raw)
    name = _select_matrix(variables, options.matrix)
    selected = variables.pop(name)
    values = selected.values
    axes = {
        key: axis for key, other in variables.items() if (axis := _parse_axis_variable(key, other))
    }
    headings = [
        other.values
        for other in variables.values()
        if other.is_text and _find_label_positions(other.values)
    ]
    lengths = {len(positions) for positions, _ in axes.values()}
    lengths |= {
        len(texts)
        for texts in headings
        if (found := _find_label_positions(texts)) and not found.has_unknown_prefix
    }
    is_transposed = selected.axis is None and (
        values.shape[1] == 1 or (len(values) in lengths and values.shape[1] not in lengths)
    )
    if options.orientation == "columns" or (is_transposed and not options.orientation):
        values, selected = values.T, _Variable(values.T, row_names=selected.column_names)
    block = SpectrumBlock(None, values, ids=selected.row_names or None)
    labels = [
        texts for texts in [selected.column_names, *headings] if len(texts) == values.shape[1]
    ]
    block = _attach_axis(block, selected, labels, axes, options)
    if is_transposed and not options.orientation and len(values) > 1:
        block.messages.append(
            make_info(
                "matrix_transposed",
                t"each column of {name} was read as a spectrum. Use "
                t"{Option('orientation', 'rows')} if that is wrong.",
            )
        )
    if selected.has_exclusions:
        block.messages.append(
            make_warning(
                "exclusions_ignored", t"{name} marks rows or columns as excluded; all were read."
            )
        )
    axis_names = {key for key, (axis, _) in axes.items() if len(axis) == block.values.shape[1]}
    _add_references(
        block, {key: other for key, other in variables.items() if key not in axis_names}
    )
    return [block]


def _attach_axis(
    block: SpectrumBlock,
    selected: _Variable,
    headings: list[list[str]],
    axes: dict[str, tuple[Floats, str | None]],
    options: ReadOptions,
) -> SpectrumBlock:
    """Return ``block`` with its axis set, and any reference columns moved out of its matrix."""
    values, count = block.values, block.values.shape[1]
    labels = next(filter(_find_label_positions, headings), [])
    positions = _find_label_positions(labels)
    matching_axes = {key: axis for key, axis in axes.items() if len(axis[0]) == count}
    if positions and (
        len(positions.indices) < count or not (matching_axes or selected.axis is not None)
    ):
        channels = select_channels(positions, labels, options, lambda indices: values[:12, indices])
        block = extract_channels(
            block, channels.positions.indices, labels, channels.ignored_indices
        )
        block.messages += channels.messages
        if not channels.positions.is_index_only:
            block.positions, block.unit = channels.positions.values, channels.positions.unit
            return block
    else:
        if selected.axis is not None:
            block.positions, block.unit = selected.axis, parse_unit(selected.axis_name)
        elif label_axis := _parse_axis_variable("", _Variable(selected.column_names)):
            block.positions, block.unit = label_axis
        else:
            _attach_axis_by_length(block, axes)
        if options.channels:
            block = extract_channels(
                block, options.get_channel_indices(count), selected.column_names
            )
        elif block.positions is None or is_consecutive_index(block.positions):
            raise_if_references_at_ends(values)
    if block.positions is None:
        _attach_axis_by_length(block, axes)
    return block


def _attach_axis_by_length(
    block: SpectrumBlock, axes: dict[str, tuple[Floats, str | None]]
) -> None:
    """Set the axis whose length matches ``block``, preferring a variable named like an axis."""
    if matching_names := [
        key for key, (axis, _) in axes.items() if len(axis) == block.values.shape[1]
    ]:
        key = min(matching_names, key=lambda name: not _is_axis_name(name))
        block.positions, block.unit = axes[key]
        if len(matching_names) > 1:
            block.messages.append(
                make_warning(
                    "several_axes",
                    t"the axis is {key}, the first of {format_list(matching_names)}.",
                )
            )


def _find_label_positions(labels: list[str]) -> PositionLabels | None:
    """Return the positions among a matrix's column labels; None for names such as S1 to S40."""
    positions = find_position_labels(labels, NumberParser([], ".", False))
    if not positions or len(positions.indices) <= len(labels) / 2:
        return None
    has_other_labels = len(positions.indices) < len(labels)
    has_regular_steps = is_evenly_spaced(positions.values) or is_smoothly_spaced(positions.values)
    is_numbering = positions.has_unknown_prefix or is_consecutive_index(positions.values)
    return positions if has_regular_steps and (has_other_labels or not is_numbering) else None


def _load_variables(raw: bytes) -> dict[str, _Variable]:
    if raw.startswith(b"MATLAB 7.3"):
        raise CalibrantError(
            "MATLAB's 7.3 format is not read. Save it with save(name, '-v7').", code="unread_format"
        )
    with translate_library_errors("MATLAB file"), warnings.catch_warnings(action="ignore"):
        if raw.startswith(b"MATLAB"):
            check_structure(raw)
        contents = loadmat(BytesIO(raw))
        stored = [(key, value) for key, value in contents.items() if not key.startswith("__")]
        return dict(pair for key, value in stored for pair in _iter_variables(key, value))


def _iter_variables(name: str, value: Any) -> Iterator[tuple[str, _Variable]]:
    """Yield the numeric matrices and string lists in ``value``, with dotted names for fields."""
    if not isinstance(value, np.ndarray) or not value.size:
        return
    if fields := value.dtype.names:
        if {"data", "axisscale", "label"} <= set(fields):
            if (data := value.flat[0]["data"]).ndim == 2 and data.size:
                yield name, _parse_dataset_object(value.flat[0])
        elif value.size == 1:
            for key in fields:
                yield from _iter_variables(f"{name}.{key}", value.flat[0][key])
    elif value.dtype.kind in "fiu" and value.ndim == 2:
        yield name, _Variable(value.astype(np.float64))
    elif names := _extract_strings(value):
        yield name, _Variable(names)


def _extract_strings(value: Any) -> list[str]:
    """Return the rows of a character matrix, or the entries of a cell array, as strings."""
    if value.dtype.kind == "U":
        return [str(row).strip() for row in value.ravel()]
    cells = [np.ravel(cell) for cell in value.flat] if value.dtype.kind == "O" else []
    if all(
        cell.dtype.kind == "U" or (cell.size == 1 and cell.dtype.kind in "fiu") for cell in cells
    ):
        return ["".join(map(format_cell, cell)).strip() for cell in cells]
    return []


def _parse_dataset_object(record: Any) -> _Variable:
    """Parse a DataSet object. Its labels and axes are indexed by mode, content or name, and set."""
    values = record["data"].astype(np.float64)
    labels, scales = (record[key].reshape(2, 2, -1)[..., 0] for key in ("label", "axisscale"))
    names = [_extract_strings(labels[mode, 0]) for mode in (0, 1)]
    rows, columns = (
        mode_labels if len(mode_labels) == size else []
        for mode_labels, size in zip(names, values.shape, strict=True)
    )
    axis = scales[1, 0].astype(np.float64).ravel()
    included = record["include"].reshape(2, -1)[:, 0] if "include" in record.dtype.names else []
    return _Variable(
        values,
        rows,
        columns,
        axis if len(axis) == values.shape[1] else None,
        " ".join(_extract_strings(scales[1, 1])),
        any(
            0 < included_indices.size < size
            for included_indices, size in zip(included, values.shape, strict=False)
        ),
    )


def _select_matrix(variables: dict[str, _Variable], requested: str | None) -> str:
    """Return the name of the ``requested`` matrix, or else of the only one that can be spectra."""
    shapes = {key: item.values.shape for key, item in variables.items() if not item.is_text}
    if requested and shapes:
        return list(shapes)[resolve_name_or_number(requested, list(shapes), "matrix")]
    matrices = {key: shape for key, shape in shapes.items() if min(shape) > 1}
    choices = {
        key: shape
        for key, shape in matrices.items()
        if not any(
            shape[1] <= _MAX_REFERENCE_COLUMNS < columns and shape[0] in (rows, columns)
            for rows, columns in matrices.values()
        )
    } or {
        key: shape
        for key, shape in shapes.items()
        if max(shape) > 2 and not _parse_axis_variable(key, variables[key])
    }
    if len(choices) == 1:
        return next(iter(choices))
    if not choices:
        raise NoSpectraError(
            "it holds no matrix of spectra. Save them as a plain numeric matrix.", code="no_spectra"
        )
    sizes = format_list(
        (f"{key} ({rows} x {columns})" for key, (rows, columns) in choices.items()), 30
    )
    raise CalibrantError(
        t"it holds several matrices: {sizes}. Pick one with {Option('matrix')}.",
        code="several_matrices",
        option="matrix",
        choices=choices,
    )


def _is_axis_name(name: str) -> bool:
    last = name.rpartition(".")[2]
    return bool(_AXIS_NAME.search(last)) or (len(last) > 1 and has_axis_term(last))


def _parse_axis_variable(name: str, variable: _Variable) -> tuple[Floats, str | None] | None:
    """Return the positions and unit if ``variable`` can be an axis, unlike sorted references."""
    if variable.is_text:
        positions = find_position_labels(variable.values, NumberParser([], ".", False))
        if (
            not positions
            or positions.is_index_only
            or len(positions.indices) < len(variable.values)
        ):
            return None
        values, unit = positions.values, positions.unit
    elif min(variable.values.shape) == 1:
        values, unit = variable.values.ravel(), None
    else:
        return None
    # Sample numbers and designed concentrations are also evenly spaced, but have small values.
    has_large_values = values.min() >= 100 or (
        len(values) >= 50 and values.max() > 2 * len(values) + 100
    )
    is_plausible = (
        not name or _is_axis_name(name) or (is_evenly_spaced(values) and has_large_values)
    )
    if len(values) > 2 and is_monotonic(values) and is_plausible and not has_id_term(name):
        return values, unit or parse_unit(name)
    return None


def _add_references(block: SpectrumBlock, variables: dict[str, _Variable]) -> None:
    """Add each narrow variable with one entry per spectrum as the IDs or as label columns."""
    names, columns = [], []
    for key, variable in variables.items():
        values = variable.values
        if variable.is_text:
            if len(values) == len(block) > 1 and block.ids is None and has_id_term(key):
                block.ids = values
            elif len(values) == len(block) > 1:
                names.append(key)
                columns.append(values)
            continue
        values = values.T if len(values) == 1 else values
        if len(values) == len(block) and values.shape[1] <= _MAX_REFERENCE_COLUMNS:
            numbered_names = [f"{key}{n + 1}" for n in range(values.shape[1])]
            column_names = variable.column_names if values is variable.values else []
            names += column_names or (numbered_names if len(numbered_names) > 1 else [key])
            columns += [[format_cell(value) for value in column] for column in values.T]
    names = make_unique_names([*block.columns, *names])
    block.columns = dict(zip(names, [*block.columns.values(), *columns], strict=True))
