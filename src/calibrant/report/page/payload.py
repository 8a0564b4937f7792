"""The spectra and columns that ``explore.js`` reads."""

import base64

import numpy as np

from calibrant.data import Axis, Dataset, Floats, Ints
from calibrant.report.page.document import JsonObject

_MISSING_LEVEL = 0xFFFF
# A numeric column with this few distinct values, such as instrument numbers, is categorical.
_MAX_CATEGORICAL_VALUES = 6


def serialize_axis(axis: Axis) -> JsonObject:
    """Return the positions of ``axis`` and the index of the first channel after each gap."""
    gaps = [segment.start for segment in axis.segments[1:]]
    return {"positions": axis.values.tolist(), "gaps": gaps}


def pack_spectra(X: Floats, axis: Axis) -> JsonObject:
    """Quantize each row of ``X`` to 16 bits between its minimum and maximum."""
    is_finite = np.isfinite(X)
    X = np.where(is_finite, X, np.nan)
    low = np.nan_to_num(np.fmin.reduce(X, axis=1))
    step = (np.nan_to_num(np.fmax.reduce(X, axis=1)) - low) / (_MISSING_LEVEL - 1)
    levels = np.rint((X - low[:, None]) / np.where(step > 0, step, 1)[:, None])
    levels[~is_finite] = _MISSING_LEVEL
    return serialize_axis(axis) | {
        "low": low.tolist(),
        "step": step.tolist(),
        "levels": base64.b64encode(levels.astype("<u2").tobytes()).decode(),
    }


def build_color_columns(data: Dataset, rows: Ints, scan_labels: np.ndarray) -> list[JsonObject]:
    """Return the columns that ``rows`` can be colored by.

    They are the numeric columns in order, the other columns, ``scan_labels`` if any is set, the
    sample ID if there are replicates, and the scan order.
    """
    numeric_names = data.numeric_columns
    columns = [
        _make_column(name, data.labels(name)[rows], data.reference(name)[rows])
        for name in numeric_names
    ]
    text_names = [name for name in data.columns if name not in numeric_names]
    columns += [_make_column(name, data.labels(name)[rows]) for name in text_names]
    if scan_labels.any():
        columns.append(_make_column("findings", scan_labels[rows]))
    if len(set(data.ids)) < len(data):
        columns.append(_make_column(data.id_column, data.ids[rows]))
    return [*columns, _make_column("scan order", (rows + 1).astype(str), rows + 1)]


def _make_column(name: str, cells: np.ndarray, numbers: np.ndarray | None = None) -> JsonObject:
    return {
        "name": name,
        "cells": cells.tolist(),
        "numbers": None if numbers is None else numbers.tolist(),
        "is_categorical": numbers is None or len(set(cells)) <= _MAX_CATEGORICAL_VALUES,
    }
