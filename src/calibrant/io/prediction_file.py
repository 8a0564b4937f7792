"""Recognition of the CSV files that ``predict`` and ``watch`` write."""

import csv
from typing import IO

_MAX_HEADER_BYTES = 1 << 16
_LONG_COLUMNS = ["target", "predicted", "lower", "upper", "status", "reason"]
# The columns of a wide file's first target: a regression target has an interval, a class has none.
_WIDE_SUFFIXES = (("", "_lower", "_upper", "_status", "_reason"), ("", "_status", "_reason"))


def has_prediction_header(stream: IO[bytes]) -> bool:
    """Read the first line of ``stream``, and return whether it heads a prediction file."""
    return is_prediction_header(stream.readline(_MAX_HEADER_BYTES))


def is_prediction_header(first_line: bytes) -> bool:
    """Return whether ``first_line`` is the header of a prediction file, long or wide.

    The leading columns must match exactly, because a laboratory's own table may also have columns
    named ``sample``, ``status`` and ``reason``.
    """
    lines = first_line[:_MAX_HEADER_BYTES].decode("utf-8-sig", "replace").splitlines()
    match next(csv.reader(lines[:1]), []):
        # ``DataFrame.to_csv`` writes the index first, under an empty heading.
        case ["sample", *columns] | ["", "sample", *columns] if columns:
            wide = ([columns[0] + suffix for suffix in suffixes] for suffixes in _WIDE_SUFFIXES)
            return any(columns[: len(prefix)] == prefix for prefix in (_LONG_COLUMNS, *wide))
    return False
