"""Parsing of reference values as laboratories type them: ``12.5``, ``12,5 %``, ``<0.1``."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrant.data.arrays import Bools, Floats, Ints
from calibrant.data.censoring import ABOVE_LIMIT, BELOW_LIMIT, UNCENSORED
from calibrant.data.errors import format_list

_CELL = re.compile(
    r"(?P<relation>[<>]=?|[≤≥])?\s*"
    r"(?P<number>[-+]?(?:\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:[eE][-+]?\d+)?)"
    r"(?P<space>\s*)(?P<suffix>(?:[^\W\d_]|[%‰°]).*)?"
)
_AMOUNT = r"(?:[kmμunp]?(?:g|l|mol|eq)|[mμu]m|k?j|kcal|iu)"
_KNOWN_UNIT = re.compile(
    rf"(?:(?:wt|vol|mol)\.?-?)?[%‰](?:\(?[wvm]/[wvm]\)?|dm|db|wb|vol)?|pp[mbt]|°[a-z]*|brix"
    rf"|{_AMOUNT}/\w+|[kmμun]g|g|[mμu]l|[mμu]?mol|[mμun]m"
)
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_NON_DETECT = re.compile(
    r"[<>≤≥]=?\s*[^\W\d].*|n\.?\s?[dn]\.?|b\.?d\.?l\.?|bl[oq]q?d?|lo[dq]|not detected|below \D+",
    re.IGNORECASE,
)
# Either mark in "1,234" or "1.234" could separate thousands.
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class _Cell(NamedTuple):
    """The parts of a cell that holds a number. ``unit_key`` ignores letter case and spaces."""

    censoring: int
    number: str
    suffix: str
    unit_key: str
    has_space: bool


@dataclass(frozen=True, eq=False)
class ParsedReferences:
    """One entry for each cell of a column.

    ``values`` holds the number or the censoring limit, and NaN for any other cell.
    ``unit_mismatch`` marks the numbers that are NaN because they have a unit where most have none,
    or the reverse. ``error`` says why the column cannot be used as a quantity, if it cannot.
    """

    values: Floats
    censoring: Ints
    unit_mismatch: Bools
    unit: str = ""
    error: str = ""

    @property
    def exact_values(self) -> Floats:
        """``values`` with NaN in the censored rows."""
        return np.where(self.censoring == UNCENSORED, self.values, np.nan)


def is_non_detect(text: str) -> bool:
    """Return whether ``text`` reports a limit without its value, as ``<LOD`` and ``n.d.`` do."""
    return bool(_NON_DETECT.fullmatch(text))


def parse_references(texts: Sequence[str]) -> ParsedReferences:
    """Parse a column of stripped cells. Units and decimal marks are resolved over all of them."""
    cells = {text: cell for text in dict.fromkeys(texts) if (cell := _split_cell(text))}
    units = _find_units(list(cells.values()))
    cells = {text: cell for text, cell in cells.items() if cell.unit_key in {"", *units}}
    numbers, error = _convert_numbers(cells)
    mismatched: set[str] = set()
    unit = next(iter(units.values()), "")
    if len(units) > 1:
        examples = {cell.unit_key: text for text, cell in reversed(cells.items())}
        found = format_list(f"{name} (as in '{examples[key]}')" for key, name in units.items())
        error = f"has mixed units: {found}. Convert the values to one unit"
        mismatched, unit = {text for text, cell in cells.items() if cell.unit_key}, ""
    elif units:
        # Zero is the same in any unit, and a limit is often typed without one.
        unitless = {
            t for t, c in cells.items() if not (c.unit_key or c.censoring or numbers[t] == 0)
        }
        with_unit = {text for text, cell in cells.items() if cell.unit_key and not cell.censoring}
        row_counts = Counter(texts)
        mismatched = min(
            with_unit, unitless, key=lambda part: sum(row_counts[text] for text in part)
        )
        unit = "" if mismatched is with_unit else unit
    if not error and unit in {"", "%"}:
        error = _describe_percent_scale_mismatch(cells, numbers, mismatched)
    values = np.array([np.nan if t in mismatched else numbers.get(t, np.nan) for t in texts], float)
    censoring = np.array([cells[t].censoring if t in cells else UNCENSORED for t in texts], np.intp)
    censoring[np.isnan(values)] = UNCENSORED
    unit_mismatch = np.array([text in mismatched for text in texts], bool)
    return ParsedReferences(values, censoring, unit_mismatch, unit, error)


def _describe_percent_scale_mismatch(
    cells: dict[str, _Cell], numbers: dict[str, float], mismatched: set[str]
) -> str:
    """Return an error message if the bare numbers are fractions and other cells are per cent.

    A workbook stores a cell displayed as 22.5% as 0.225, but ``<5%`` as text.
    """
    unitless = {t: numbers[t] for t, c in cells.items() if not (c.unit_key or c.censoring)}
    positive = [
        number for text, number in unitless.items() if number > 0 and text not in mismatched
    ]
    if not positive or min(unitless.values()) < 0 or max(positive) > 1:
        return ""
    for text, cell in cells.items():
        is_percent, is_upper_bound = cell.unit_key == "%", cell.censoring == BELOW_LIMIT
        exceeds_one = numbers[text] > 1 and (is_percent or is_upper_bound)
        # A laboratory reports no value far below its own limit.
        exceeds_values = is_percent and is_upper_bound and numbers[text] > 10 * min(positive)
        if exceeds_one or exceeds_values:
            return (
                f"holds '{text}' beside numbers without % from {min(positive):g} to "
                f"{max(positive):g}, which look like fractions. Excel stores a cell formatted as "
                f"{100 * max(positive):g}% as {max(positive):g}. Put all cells on one scale, and "
                "type % after all of them or none, or save the sheet as CSV"
            )
    return ""


def _split_cell(text: str) -> _Cell | None:
    match = _CELL.fullmatch(text.replace("−", "-").replace("％", "%"))
    if not match or not np.isfinite(float(match["number"].replace(",", "."))):
        return None
    relation, suffix = match["relation"], match["suffix"] or ""
    censoring = UNCENSORED if not relation else BELOW_LIMIT if relation[0] in "<≤" else ABOVE_LIMIT
    unit_key = "".join(unicodedata.normalize("NFKC", suffix).lower().split())
    return _Cell(censoring, match["number"], suffix, unit_key, bool(match["space"]))


def _find_units(cells: list[_Cell]) -> dict[str, str]:
    """Return the suffixes that are units, by ``unit_key``.

    An unknown suffix is a unit only after a decimal fraction, or where it is the only suffix and
    is set off from its number. Codes such as ``1A`` and ``2B`` therefore have none.
    """
    suffixes = {cell.unit_key: cell.suffix for cell in reversed(cells) if cell.suffix}
    has_fraction = {cell.unit_key for cell in cells if not cell.number.lstrip("+-").isdigit()}
    is_set_off = all(cell.has_space or cell.suffix[0] in "%‰°" for cell in cells if cell.suffix)
    # "4 Mar 2024" is a date.
    suffixes = {key: name for key, name in suffixes.items() if not _YEAR.search(name)}
    if len(suffixes) == 1 and (is_set_off or has_fraction & suffixes.keys()):
        return suffixes
    known = {key: name for key, name in suffixes.items() if _KNOWN_UNIT.fullmatch(key)}
    # In 1E, 1F, 1G, the G is no gram.
    unknown_codes = suffixes.keys() - known.keys() - has_fraction
    return {} if len(unknown_codes) >= len(known) and not has_fraction & known.keys() else known


def _convert_numbers(cells: dict[str, _Cell]) -> tuple[dict[str, float], str]:
    """Return each cell's number, and an error message if a decimal mark is ambiguous.

    Readers respell bare numbers with a decimal point, so those say nothing of the other cells.
    """
    typed = {t: c.number for t, c in cells.items() if c.suffix or c.censoring or "," in c.number}
    ambiguous = {t: number for t, number in typed.items() if _AMBIGUOUS_NUMBER.fullmatch(number)}
    decimal_marks = {m for t in typed.keys() - ambiguous.keys() for m in ".," if m in typed[t]}
    numbers = {text: float(cell.number.replace(",", ".")) for text, cell in cells.items()}
    error = ""
    for text, number in ambiguous.items():
        mark = number[-4]
        if decimal_marks == {".", ","} - {mark}:
            numbers[text] = float(number.replace(mark, ""))
        elif mark == "," and decimal_marks != {","}:
            numbers[text] = np.nan
            error = error or (
                f"holds '{text}', which could mean {number.replace(',', '.')} or "
                f"{number.replace(',', '')}. Write it with a decimal point, or without the comma"
            )
    return numbers, error
