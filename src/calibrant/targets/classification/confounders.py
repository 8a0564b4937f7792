"""Columns of a table that predict its classes: adulterant levels, dates and lots."""

import re
from contextlib import suppress

import numpy as np

from calibrant.data import CalibrantError, Columns, Ints
from calibrant.evaluate.classification_metrics import (
    AdulterantLevels,
    ClassificationResults,
    compute_date_or_lot_accuracy,
)
from calibrant.io.dates import is_date_name, parse_date_column
from calibrant.split.samples import encode_group_labels

_NUISANCE_COLUMN_PATTERN = re.compile(
    r"(?<![a-z])(lot|batch|charge|day|week|month|year|run|session|operator|analyst|instrument)",
    re.IGNORECASE,
)


def find_adulterant_levels(
    columns: Columns, target: str, results: ClassificationResults
) -> AdulterantLevels | None:
    """Return the first column that is zero for exactly one class and has several higher levels."""
    y_true = results.y_true
    for name in _list_non_target_columns(columns, target):
        values = columns.reference(name)
        if (values < 0).any() or len(np.unique(values[values > 0])) < 2:
            continue
        pure_codes = np.setdiff1d(y_true[values == 0], y_true[values > 0])
        if (
            len(pure_codes) == 1
            and pure_codes[0] < results.n_known
            and not _NUISANCE_COLUMN_PATTERN.search(name)
        ):
            return AdulterantLevels(name, int(pure_codes[0]), values)
    return None


def score_confounders(
    columns: Columns, target: str, y_true: Ints, groups: Ints
) -> dict[str, float]:
    """Return the balanced accuracy with which each date or lot column predicts the class.

    ``y_true`` and ``groups`` describe the first rows of ``columns``.
    """
    accuracies = {}
    for name in _list_non_target_columns(columns, target):
        if not is_date_name(name) and not _NUISANCE_COLUMN_PATTERN.search(name):
            continue
        positions, is_ordered = encode_group_labels(columns.labels(name)).astype(np.float64), False
        with suppress(CalibrantError):
            if is_date_name(name):
                times = parse_date_column(columns, name)
                if not np.isnan(times).any():
                    positions, is_ordered = (times - times.min()).astype(np.float64), True
        accuracies[name] = compute_date_or_lot_accuracy(
            positions[: len(y_true)], y_true, groups, is_ordered
        )
    return accuracies


def _list_non_target_columns(columns: Columns, target: str) -> list[str]:
    return [str(name) for name in columns.frame.columns if name != columns.resolve_name(target)]
