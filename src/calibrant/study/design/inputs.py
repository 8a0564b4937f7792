"""One measurement mode's calibration and test spectra, joined into one checked table."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import CalibrantError, Dataset, Floats, Ints, format_suggestion
from calibrant.data.messages import Option, SampleIds
from calibrant.split import average_replicates
from calibrant.split.group_candidates import is_categorical, truncate_to_days
from calibrant.study.design.filters import (
    RowFilterResult,
    apply_exclusions,
    crop_to_ranges,
    filter_rows_by_conditions,
    require_known_exclusions,
    require_usable_ranges,
)
from calibrant.study.spec.schema import DataSettings

# The calibration data and the separate test data, if any, by the name of their measurement mode.
type DatasetsByMode = Mapping[str, tuple[Dataset, Dataset | None]]

CAL, TEST = "cal", "test"
_ROLES = {
    **dict.fromkeys((CAL, "calibration", "train", "training"), CAL),
    **dict.fromkeys((TEST, "validation"), TEST),
    "": "",
}


@dataclass(frozen=True, eq=False)
class Input:
    """The rows of one measurement mode. A role is ``cal``, ``test``, or empty for an unused row."""

    name: str
    data: Dataset
    roles: NDArray[Any]
    group_labels: NDArray[Any]  # the declared group, or empty
    has_declared_split: bool
    unaveraged_scans: Dataset | None  # the calibration spectra before averaging
    test_source: str
    label_columns: dict[str, NDArray[Any]]  # the other columns that could name groups
    file_rows: Ints  # each row's index before ``row_order.sort_rows``
    filters: RowFilterResult

    def get_spectra(self, rows: Ints) -> Floats:
        """Return the spectra of ``rows``: a view if they are consecutive, to avoid a large copy."""
        consecutive = rows.size and (np.diff(rows) == 1).all()
        return self.data.X[rows[0] : rows[-1] + 1] if consecutive else self.data.X[rows]


def build_inputs(datasets: DatasetsByMode, settings: DataSettings) -> list[Input]:
    """Apply the user's filters to each mode's datasets, and join them into an ``Input``."""
    spectra = [data for data, _ in datasets.values()]
    require_known_exclusions(spectra, settings)
    require_usable_ranges(spectra, settings.ranges)
    inputs = []
    for name, (data, test) in datasets.items():
        data = crop_to_ranges(data, settings.ranges)
        data, test, filters = filter_rows_by_conditions(data, test, settings.where)
        calibration_mask = read_roles(data, settings.split) == CAL
        data, filters = apply_exclusions(data, filters, calibration_mask, settings)
        inputs.append(_build_input_with_test_rows(name, data, test, filters, settings))
    return inputs


def _build_input_with_test_rows(
    name: str, data: Dataset, test: Dataset | None, filters: RowFilterResult, settings: DataSettings
) -> Input:
    """Average replicates if requested, and append the rows of ``test`` to those of ``data``."""
    if not re.fullmatch(r"[\w-]+", name):
        raise CalibrantError(
            t"'{name}' cannot name an input, since it becomes part of a file name. "
            t"Use letters, digits, - and _.",
            code="invalid_input_name",
        )
    if test is not None and settings.split:
        raise CalibrantError(
            t"Both {Option('test')} and {Option('split')} name a test set. Give only one of them.",
            code="test_and_split",
            option="split",
        )
    if settings.group_column:
        data.resolve_column_name(settings.group_column)
    parts = [data] if test is None else [data, _align_test_axis(data, test)]
    parts = [_average_if_requested(part, settings) for part in parts]
    roles = [
        read_roles(parts[0], settings.split),
        *(np.full(len(part), TEST, object) for part in parts[1:]),
    ]
    references = {
        target: np.concatenate([part.labels(target) for part in parts])
        for target in settings.targets
    }
    joined = replace(
        data,
        X=parts[0].X if test is None else np.vstack([part.X for part in parts]),
        ids=np.concatenate([part.ids for part in parts]),
        columns=pd.concat([part.columns for part in parts]).assign(**references),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )
    group_labels = np.concatenate([_read_labels(part, settings.group_column) for part in parts])
    has_declared_split = bool(settings.split) or test is not None
    unaveraged_scans = data if len(parts[0]) < len(data) else None
    return Input(
        name,
        joined,
        np.concatenate(roles),
        group_labels,
        has_declared_split,
        unaveraged_scans,
        parts[-1].source,
        _find_candidate_group_columns(parts, settings),
        np.arange(len(joined)),
        filters.append_test_rows(joined.ids[len(parts[0]) :]),
    )


def _align_test_axis(data: Dataset, test: Dataset) -> Dataset:
    """Return ``test`` with the channels of ``data``, in the same order."""
    if data.quantity and test.quantity and data.quantity != test.quantity:
        raise CalibrantError(
            t"{test.source} holds {test.quantity}, but {data.source} holds {data.quantity}. "
            t"Export both as the same quantity.",
            code="test_signal_type_mismatch",
        )
    try:
        columns = data.axis.locate_in(test.axis)
    except CalibrantError as error:
        raise CalibrantError(
            t"The test spectra of {test.source} have {test.axis}, which lacks positions of the "
            t"calibration's {data.axis}. Export both with the same settings.",
            code="test_axis_mismatch",
        ) from error
    return replace(test, X=test.X[:, columns], axis=data.axis)


def _average_if_requested(data: Dataset, settings: DataSettings) -> Dataset:
    if not settings.average_replicates:
        return data
    labels = [
        name for name in (settings.split, settings.group_column) if name and name in data.table
    ]
    return average_replicates(data, keep=labels)


def _read_labels(data: Dataset, column: str | None) -> NDArray[Any]:
    """Return the cells of ``column``, or empty strings if ``data`` has no such column."""
    if column and column in data.table:
        return data.labels(column)
    return np.full(len(data), "", object)


def _find_candidate_group_columns(
    parts: list[Dataset], settings: DataSettings
) -> dict[str, NDArray[Any]]:
    """Return the cells of each column that has no other use and could name groups."""
    data = parts[0]
    if settings.group and not settings.group_column:
        return {}
    used = filter(None, (*settings.targets, settings.split, settings.group_column, settings.weight))
    used_columns = {data.resolve_column_name(name) for name in used if name in data.table}
    labels, is_cal = {}, read_roles(data, settings.split) == CAL
    for name in (name for name in map(str, data.columns) if name not in used_columns):
        # Only calibration rows decide whether the column holds labels.
        cells = np.concatenate([_read_labels(part, name) for part in parts])
        cal_cells = cells[: len(data)][is_cal]
        if len(set(cal_cells)) > 1 and is_categorical(cal_cells):
            labels[name] = truncate_to_days(cells)
    return labels


def is_split_column(cells: Iterable[str]) -> bool:
    """Return whether ``cells`` name both calibration and test rows, and nothing else."""
    return {_ROLES.get(cell.casefold()) for cell in cells} - {""} == {CAL, TEST}


def read_roles(data: Dataset, column: str | None) -> NDArray[Any]:
    """Return each row's role from the split ``column``. Without a column, all rows calibrate."""
    if not column:
        return np.full(len(data), CAL, object)
    cells = data.labels(column)
    for sample, cell in zip(data.ids, cells, strict=True):
        if cell.casefold() not in _ROLES:
            samples, hint = SampleIds([sample]), format_suggestion(cell, (CAL, TEST))
            raise CalibrantError(
                t"{data.source}: sample {samples} has '{cell}' in the column '{column}', which "
                t"may hold cal, test or nothing. {hint}",
                code="invalid_role",
            )
    return np.array([_ROLES[cell.casefold()] for cell in cells], object)
