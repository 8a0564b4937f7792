"""Decoding of JCAMP-DX data tables: the AFFN, PAC, SQZ, DIF and DUP forms."""

import re
from contextlib import suppress

import numpy as np

from calibrant.data import Floats
from calibrant.io.errors import make_corrupt_file_error

# In the compressed forms a letter stands for the sign and first digit of a value or a difference,
# or for the first digit of a count of repeats.
_VALUE, _DIFFERENCE, _REPEAT = range(3)
_PSEUDO_DIGITS = {
    **{letter: (_VALUE, str(digit)) for digit, letter in enumerate("@ABCDEFGHI")},
    **{letter: (_VALUE, str(-digit)) for digit, letter in enumerate("abcdefghi", 1)},
    **{letter: (_DIFFERENCE, str(digit)) for digit, letter in enumerate("%JKLMNOPQR")},
    **{letter: (_DIFFERENCE, str(-digit)) for digit, letter in enumerate("jklmnopqr", 1)},
    **{letter: (_REPEAT, str(digit)) for digit, letter in enumerate("STUVWXYZs", 1)},
    "?": (_VALUE, "nan"),
}
# An exponent needs its sign here, since E and e alone are also the digits 5 and -5.
_TOKEN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]\d+)?|[@%A-Za-s][\d.]*|[^\s,;]")
_COMPRESSED = re.compile(r"[@%A-DF-Za-df-s]")
_PACKED_SIGN = re.compile(r"(?<=[\d.])(?=[-+])")


def read_ordinates(table: str, count: int, first_line: int) -> Floats:
    """Return the ``count`` Y values of an (X++(Y..Y)) table, whose lines each start with an X."""
    if not _COMPRESSED.search(table):
        with suppress(ValueError):
            lines = _normalize_separators(table).split("\n")
            cells = [cell for line in lines for cell in line.split()[1:]]
            if len(cells) == count:
                return np.array(cells, dtype=np.float64)
    values: list[float] = []
    checks = []
    ends_with_difference = False
    for number, line in enumerate(table.split("\n"), first_line):
        if tokens := _TOKEN.findall(line)[1:]:
            if ends_with_difference:
                checks.append((len(values), number))
            try:
                ends_with_difference = _decode_line(tokens, values, 2 * count + 1)
            except ValueError, IndexError:
                raise make_corrupt_file_error(
                    t"line {number} is not a valid line of values"
                ) from None
    if len(values) != count:  # Some writers omit the check values.
        values = _remove_check_values(values, checks)
    if len(values) != count:
        raise make_corrupt_file_error(t"it declares {count:,} points and holds {len(values):,}")
    return np.array(values)


def parse_xy_pairs(table: str) -> Floats:
    """Return an (XY..XY) table as an array of shape (2, n_points)."""
    try:
        return np.array(_normalize_separators(table).split(), dtype=np.float64).reshape(-1, 2).T
    except ValueError:
        raise make_corrupt_file_error(
            "its table of points does not hold pairs of numbers"
        ) from None


def _normalize_separators(table: str) -> str:
    table = table.replace(",", " ").replace(";", " ").replace("?", " nan ").replace("_", "!")
    return _PACKED_SIGN.sub(" ", table) if "+" in table or "-" in table else table


def _decode_line(tokens: list[str], values: list[float], max_count: int) -> bool:
    """Append the decoded ``tokens`` to ``values``. Return whether the last is a difference."""
    step = None
    for token in tokens:
        token_type, digit = _PSEUDO_DIGITS.get(token[0]) or (_VALUE, token[0])
        number = float(digit + token[1:])
        if token_type == _VALUE:
            values.append(number)
            step = None
        elif token_type == _DIFFERENCE:
            values.append(values[-1] + number)
            step = number
        elif len(values) + number > max_count:
            raise ValueError
        else:
            last = values[-1]
            values.extend([last + (step or 0) * repeat for repeat in range(1, int(number))])
    return step is not None


def _remove_check_values(values: list[float], checks: list[tuple[int, int]]) -> list[float]:
    """Verify and remove the check values, given as ``(index, line_number)`` in ``checks``.

    After a line that ends with a difference, the next line starts by repeating the last value.
    """
    for index, line in checks:
        # Some writers close the table with a check of zero.
        is_final_zero = index == len(values) - 1 and values[index] == 0
        if abs(values[index] - values[index - 1]) > 1e-9 * abs(values[index]) and not is_final_zero:
            raise make_corrupt_file_error(t"the check value on line {line} is wrong")
    repeated = {index for index, _ in checks}
    return [value for index, value in enumerate(values) if index not in repeated]
