"""The temporal holdout: a calibration's last days, predicted from its earlier days."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import Bools, CalibrantError
from calibrant.io.dates import find_date_columns, has_date_format, parse_date_column
from calibrant.study.design.target_dataset import TargetDataset

_MIN_DAY_COUNT, _MIN_SAMPLE_COUNT = 3, 10
_HOLDOUT_FRACTION = 0.25


@dataclass(frozen=True, eq=False)
class TemporalHoldout:
    """Two masks of the calibration rows, split by the dates in ``column``.

    Rows without a date are in neither. Later rows of a group that spans the split are in neither.
    """

    column: str
    training_mask: Bools
    holdout_mask: Bools


def find_temporal_holdout(target_data: TargetDataset) -> TemporalHoldout | None:
    """Hold out about the last quarter of the rows, in whole days, by the first suitable date
    column.
    """
    readable = (
        pair for pair in _iter_date_columns(target_data) if not isinstance(pair[1], CalibrantError)
    )
    return next(filter(None, (_split_last_days(target_data, *pair) for pair in readable)), None)


def find_ambiguous_date_columns(target_data: TargetDataset) -> list[str]:
    """Return the date columns in which the order of day and month is ambiguous."""
    return [
        name
        for name, times in _iter_date_columns(target_data)
        if getattr(times, "code", "") == "date_order"
    ]


def _iter_date_columns(target_data: TargetDataset) -> Iterator[tuple[str, Any]]:
    """Yield the name of each date column, with its times or the error that parsing them raised."""
    data = target_data.input.data
    unnamed = (name for name in map(str, data.columns) if has_date_format(data.labels(name)))
    for name in dict.fromkeys([*find_date_columns(data), *unnamed]):
        try:
            yield name, parse_date_column(data.table.take(target_data.rows[target_data.cal]), name)
        except CalibrantError as error:
            yield name, error


def _split_last_days(
    target_data: TargetDataset, column: str, times: NDArray[Any]
) -> TemporalHoldout | None:
    """Return the holdout for ``times``, or None if either part would be too small."""
    cal = target_data.calibration
    days, distinct_days = pd.factorize(
        times.astype("M8[D]") if times.dtype.kind == "M" else times, True
    )
    if len(distinct_days) < _MIN_DAY_COUNT:
        return None
    remaining_fraction = np.cumsum(np.bincount(days[days >= 0])[::-1])[::-1] / np.count_nonzero(
        days >= 0
    )
    first_holdout_day = 1 + np.argmin(np.abs(remaining_fraction[1:] - _HOLDOUT_FRACTION))
    training = (days >= 0) & (days < first_holdout_day)
    holdout = (days >= first_holdout_day) & ~np.isin(cal.index.group, cal.index.group[training])
    # A series measured in order of its level would show the cost of extrapolating, not of time.
    y = cal.substituted_y
    holdout &= (y >= y[training].min()) & (y <= y[training].max())
    counts = [len(np.unique(cal.index.sample[rows])) for rows in (holdout, training)]
    has_min_size = _MIN_SAMPLE_COUNT <= counts[0] <= counts[1] and training.mean() >= 0.5
    return TemporalHoldout(column, training, holdout) if has_min_size else None
