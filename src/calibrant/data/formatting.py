"""Formatting of numbers, counts and lists for messages and reports."""

import math
import re
from collections.abc import Iterable

UNDEFINED = "–"


def format_number(value: float, digits: int = 3) -> str:
    """Format ``value`` to ``digits`` significant digits. Only extreme values get an exponent."""
    if not math.isfinite(value):
        return UNDEFINED
    if value == 0:
        return "0"
    rounded = f"{value:.{digits - 1}e}"
    exponent = int(rounded.split("e")[1])
    text = f"{value:,.{max(digits - 1 - exponent, 0)}f}" if -5 <= exponent < 9 else rounded
    return text.replace("-", "−")


def format_amount(value: float, unit: str) -> str:
    return f"{format_number(value)} {unit}".strip()


def format_title(name: str, unit: str) -> str:
    """Return the title of a plot axis or table column, such as ``fat (%)``."""
    return f"{name} ({unit})" if unit else name


def format_count(n: int, noun: str, plural: str = "") -> str:
    """Return ``n`` with the singular or plural noun, such as ``1 scan`` or ``1,200 scans``."""
    return f"{n:,} {format_noun(n, noun, plural)}"


def format_noun(n: int, noun: str, plural: str = "") -> str:
    """Return the singular or the plural of ``noun``, whichever follows the count ``n``."""
    return noun if n == 1 else plural or f"{noun}s"


def format_list(items: Iterable[object], limit: int = 8) -> str:
    """Join the first ``limit`` items with commas, and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def format_sample_ids(ids: Iterable[object]) -> str:
    """List the distinct sample IDs in natural order."""
    names = sorted(set(map(str, ids)), key=get_natural_key)
    return format_list(names)


def get_natural_key(text: str) -> tuple[list[str], str]:
    """Return a sort key that puts ``s2`` before ``s10``."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", text)], text
