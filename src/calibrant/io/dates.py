"""Detection and parsing of the column that orders samples in time."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import CalibrantError, Columns, Dataset
from calibrant.data.messages import Option, SampleIds, Text

DATE_ORDERS = ("dmy", "mdy", "ymd")
_DATE_NAME = re.compile(r"(?<![a-z])(date|datum|fecha|datetime|timestamp)(?![a-z])", re.IGNORECASE)
_SHORT_DATE = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{1,2})(?!\d)\.?(.*)")
_FULL_DATE = re.compile(r"\d{4}-\d\d-\d\d(?!\d)|\d\d?([./-])\d\d?\1\d{4}(?!\d)")
# Spreadsheets count days from 1899-12-30; these are the years 1982 to 2064.
_SERIAL_DAY_RANGE = (30_000, 60_000)


def find_date_columns(data: Dataset) -> list[str]:
    """Return the columns named like dates. Instrument metadata counts only if there is no other."""
    names = [str(name) for name in data.columns if is_date_name(str(name))]
    return [name for name in names if name not in data.metadata] or names


def is_date_name(name: str) -> bool:
    return bool(_DATE_NAME.search(name))


def has_date_format(cells: NDArray[Any]) -> bool:
    """Return whether the first non-empty cell starts with a date that has a four-digit year."""
    return bool(_FULL_DATE.match(next(filter(None, cells), "")))


def parse_date_column(
    data: Dataset | Columns, column: str, order: str | None = None
) -> NDArray[Any]:
    """Parse ``column`` as datetimes, or as floats if it holds numbers such as run numbers.

    Empty cells give NaT or NaN. ``order`` is one of ``DATE_ORDERS``, and is inferred if None.
    """
    if order not in (None, *DATE_ORDERS):
        raise CalibrantError(
            t"{Option('date_order')} must be one of {', '.join(DATE_ORDERS)}, got '{order}'.",
            code="invalid_date_order",
        )
    cells = data.labels(column)
    # ``data.reference`` would parse the month of "4 Mar" as a unit.
    numbers = pd.to_numeric(cells, errors="coerce").astype(np.float64)
    is_number = np.isfinite(numbers)
    is_text = data.find_unreadable_rows(column) | (np.isfinite(data.reference(column)) & ~is_number)
    if is_number.any() and not is_text.any():
        return _parse_numeric_dates(numbers, cells)
    location = t"{data.source}, column '{column}'"
    matches = [_SHORT_DATE.fullmatch(cell) for cell in cells]
    order = order or _infer_date_order(filter(None, matches), location)
    texts = [
        _format_iso_date(match, order) if match else cell
        for match, cell in zip(matches, cells, strict=True)
    ]
    dates = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True).tz_localize(None)
    for row in np.flatnonzero(is_number | (is_text & ~(dates.year >= 1900))):
        sample = SampleIds([data.ids[row]]) if isinstance(data, Dataset) else row + 1
        cell = cells[row]
        raise CalibrantError(
            t"{location}: '{cell}' (sample {sample}) is not a date. Write dates as 2024-01-31.",
            code="invalid_date",
        )
    return dates.to_numpy()


def _parse_numeric_dates(numbers: NDArray[Any], cells: NDArray[Any]) -> NDArray[Any]:
    """Convert spreadsheet serial days or YYYYMMDD to datetimes. Return other numbers unchanged."""
    if _SERIAL_DAY_RANGE[0] <= np.nanmin(numbers) and np.nanmax(numbers) <= _SERIAL_DAY_RANGE[1]:
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").round("s").to_numpy()
    if np.nanmin(numbers) >= 19_000_101:
        compact = pd.to_datetime(cells, format="%Y%m%d", errors="coerce")
        if np.array_equal(compact.isna(), np.isnan(numbers)):
            return compact.to_numpy()
    return numbers


def _infer_date_order(matches: Iterable[re.Match[str]], location: Text) -> str:
    """Return the field order that fits all ``matches``. Raise unless the reading is unique."""
    dates = list(matches)
    candidate_orders = {"dmy", "mdy"}
    if any(date[2] == "-" and len(date[4]) <= 2 for date in dates):
        candidate_orders.add("ymd")
    for date in dates:
        candidate_orders -= {"mdy"} if int(date[1]) > 12 else set()
        candidate_orders -= {"dmy", "ymd"} if int(date[3]) > 12 else set()
        candidate_orders -= {"dmy", "mdy"} if len(date[4]) == 1 else set()
        candidate_orders -= {"ymd"} if int(date[4]) > 31 else set()
    # Only countries that put the day first write dates with points.
    if "dmy" in candidate_orders and all(date[2] == "." for date in dates):
        return "dmy"
    if (
        len({tuple(_format_iso_date(date, order) for date in dates) for order in candidate_orders})
        == 1
    ):
        return min(candidate_orders)
    if not candidate_orders:
        raise CalibrantError(
            t"{location} mixes day-first and month-first dates. Write dates as 2024-01-31.",
            code="mixed_date_orders",
        )
    example, choices = dates[0][0], sorted(candidate_orders)
    orders = " or ".join(choices)
    raise CalibrantError(
        t"{location}: dates such as '{example}' can be read in more than one way. Set "
        t"{Option('date_order')} to {orders}.",
        code="date_order",
        option="date_order",
        choices=choices,
    )


def _format_iso_date(date: re.Match[str], order: str) -> str:
    """Format a ``_SHORT_DATE`` match as ISO 8601. Two-digit years span 1969 to 2068."""
    fields = dict(zip(order, map(int, (date[1], date[3], date[4])), strict=True))
    year = fields["y"] + (0 if fields["y"] >= 100 else 1900 if fields["y"] >= 69 else 2000)
    return f"{year:04d}-{fields['m']:02d}-{fields['d']:02d}{date[5]}"
