"""The view of a data set before any fit."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from calibrant.data import Axis, Dataset, Target
from calibrant.io.dates import has_date_format
from calibrant.report.page import charts
from calibrant.report.page.payload import serialize_axis
from calibrant.study.design.inputs import is_split_column
from calibrant.workflow.inspect import Inspection, inspect

_MAX_LEVELS = 300


@dataclass(frozen=True)
class Column:
    """A column of a data set, with one cell for each scan.

    ``levels`` has the sample count of each distinct value, unless there are too many to list.
    ``samples`` counts the samples that have a value.
    """

    name: str
    role: Literal["quantity", "class", "split", "label"]
    cells: list[str]
    numbers: list[float] | None
    levels: list[tuple[str, int]]
    samples: int


@lru_cache(maxsize=3)
def build_dataset_view(data: Dataset) -> dict[str, Any]:
    inspection = inspect(data)
    assert isinstance(inspection, Inspection)
    return {
        "ids": data.ids.tolist(),
        "samples": len(inspection.scan_counts),
        "axis": build_axis_view(data.axis),
        "quantity": data.quantity,
        "columns": [
            _build_column_view(data, name, name in inspection.targets) for name in data.columns
        ],
        "problems": inspection.warnings,
    }


def build_axis_view(axis: Axis) -> dict[str, Any]:
    """Return the positions, gaps, unit and Plotly axis of ``axis``."""
    return serialize_axis(axis) | {"unit": axis.unit, "layout": charts.make_position_axis(axis)}


def _build_column_view(data: Dataset, name: str, is_numeric: bool) -> Column:
    """Return column ``name`` with its inferred role: quantity, class, split or label."""
    cells = data.labels(name)
    numbers = data.reference(name) if is_numeric else None
    # A censored value such as <0.1 counts as a reference, although it is NaN in ``numbers``.
    has_value = (
        np.isfinite(Target.from_numeric_column(data.table, name).values)
        if is_numeric
        else cells != ""
    )
    counts = Counter(
        cell for _, cell in set(zip(data.ids[has_value], cells[has_value], strict=True))
    )
    sample_count = len(set(data.ids[has_value]))
    role: Literal["quantity", "class", "split", "label"] = "label"
    if is_split_column(cells):
        role = "split"
    elif has_date_format(cells):
        role = "label"
    elif len(counts) > 1 and is_numeric:
        role = "quantity"
    elif 1 < len(counts) <= min(sample_count / 2, _MAX_LEVELS):
        role = "class"
    levels = sorted(counts.items()) if len(counts) <= _MAX_LEVELS else []
    values = None if numbers is None else numbers.tolist()
    return Column(name, role, cells.tolist(), values, levels, sample_count)
