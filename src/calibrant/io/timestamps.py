"""Conversion of instrument timestamps to sortable text, ``YYYY-MM-DD HH:MM:SS``."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NAME_DATE = re.compile(
    rf"({'|'.join(_MONTHS)}) +(\d\d?) [\d:]+ (?:\S+ )?(\d{{4}})", re.IGNORECASE
)
_DATE = re.compile(r"(?<![\d:.])(\d{1,4})([./-]) ?(\d\d?)\2 ?(\d{1,4})(?![\d:])")
_TIME_OF_DAY = re.compile(r"(?<!\d)(\d\d?):(\d\d?)(?:[:.](\d\d?)(?:\.\d+)?)?(?: ?([ap])m)?", re.I)


def normalize_timestamp(text: str, order: str | None = None) -> str:
    """Return the timestamp in ``text`` in ISO form, or an empty string if it has no date.

    ``order`` is the vendor's field order, such as "dmy". If it is None, an ambiguous date such as
    3/4/25 is returned as written.
    """
    time_of_day, time = "", _TIME_OF_DAY.search(text)
    if time:
        hour = int(time[1]) % 12 + 12 * (time[4] in "pP") if time[4] else int(time[1])
        time_of_day = f" {hour:02d}:{int(time[2]):02d}:{int(time[3] or 0):02d}"
    if named_month_date := _MONTH_NAME_DATE.search(text):
        month = _MONTHS.index(named_month_date[1].lower()) + 1
        return f"{named_month_date[3]}-{month:02d}-{int(named_month_date[2]):02d}{time_of_day}"
    if not (date := _DATE.search(text)):
        return ""
    order = "ymd" if len(date[1]) == 4 else order or ("dmy" if date[2] == "." else None)
    if order:
        year, month, day = (int(date[(1, 3, 4)[order.index(field)]]) for field in "ymd")
        year += 0 if year >= 100 else 1900 if year >= 69 else 2000
        if iso := format_time_fields(year, month, day):
            return iso[:10] + time_of_day
    return date[0] + time_of_day


def format_time_fields(*fields: int) -> str:
    """Format year, month, day, hour and so on. Return "" for an invalid or implausible date."""
    with suppress(ValueError, OverflowError):
        return _format_if_plausible(datetime(*fields))  # type: ignore[arg-type]
    return ""


def format_epoch_seconds(seconds: float, epoch: datetime) -> str:
    """Format the time ``seconds`` after ``epoch``. Return "" for zero or an implausible date."""
    with suppress(ValueError, OverflowError):
        return _format_if_plausible(epoch + timedelta(seconds=round(seconds))) if seconds else ""
    return ""


def format_ole_days(days: float) -> str:
    """Format an OLE Automation date, which counts days from 1899-12-30."""
    return format_epoch_seconds(86_400 * days, datetime(1899, 12, 30))


def format_packed_time(bits: int) -> str:
    """Format the year, month, day, hour and minute that GRAMS and AvaSoft pack into 32 bits."""
    return format_time_fields(
        bits >> 20, bits >> 16 & 15, bits >> 11 & 31, bits >> 6 & 31, bits & 63
    )


def _format_if_plausible(time: datetime) -> str:
    return time.isoformat(" ") if 1970 <= time.year < 2200 else ""
