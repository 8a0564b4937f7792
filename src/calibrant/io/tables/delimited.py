"""Tokenization of delimited text into rows and cells."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, compress, islice
from typing import NoReturn, TextIO

import numpy as np

from calibrant.data import CalibrantError
from calibrant.data.messages import Option, make_info
from calibrant.io.errors import make_unknown_format_error
from calibrant.io.limits import MAX_LINE_CHARACTERS, check_limit
from calibrant.io.tables.grid import Grid, Row, get_row_width
from calibrant.io.tables.numbers import CELL_SEPARATOR, NUMBER, make_decimal_mark_error

_BATCH_CHARACTERS = 4_000_000
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_PADDING = re.compile(r"\x00{3,}")
_QUOTED_NAMES = re.compile(r'"[^\n]*",?\n"\d+"[, ][^"]')  # R quotes headings and row names.
_QUOTED = re.compile(r'"[^"]*"')
_NUMERIC_LINE = re.compile(r"[-+ \t]*\d[\d.eE]*[ \t;|,][-+\d.eE \t;|,]*\d[ \t;|,]*")
# "% fat" is a heading, so "%" and "//" are comment markers only as cells of their own.
_COMMENT_MARKER = re.compile(rf" *(?:#+\s+|(?:%|//) *{CELL_SEPARATOR})")
_MIN_NUMERIC_HEADINGS, _MAX_TITLE_ROWS = 8, 300
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)


def read_text_grid(file: TextIO, decimal: str | None) -> Grid:
    """Detect the separator of ``file``, and return a grid that reads its rows on demand."""
    text = _read_text_batch(file).removeprefix("\ufeff")
    start = _PADDING.sub("", text[:2000])
    if len(_CONTROL.findall(start)) > max(2, len(start) // 50):
        raise make_unknown_format_error()
    if declared := _DECLARED_SEPARATOR.match(text):
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = "\t" if _has_one_number_per_line(text, decimal) else _detect_separator(text)
    grid = Grid(_iter_row_batches(text, file, separator), decimal, separator)
    grid.has_quoted_row_names = bool(_QUOTED_NAMES.match(text))
    if file.encoding == "cp1252":
        grid.messages.append(
            make_info(
                "encoding_guessed",
                t"read as Western European text. If names look wrong, set {Option('encoding')}.",
            )
        )
    return grid


def _read_text_batch(file: TextIO) -> str:
    """Read about ``_BATCH_CHARACTERS`` characters, up to the end of a line."""
    text = file.read(_BATCH_CHARACTERS)
    return text + _read_rest_of_line(file, len(text) - text.rfind("\n") - 1)


def _read_rest_of_line(file: TextIO, consumed_length: int = 0) -> str:
    """Read the rest of a line, of which ``consumed_length`` characters have been read."""
    rest = file.readline(MAX_LINE_CHARACTERS + 1)
    length = consumed_length + len(rest) - rest.endswith("\n")
    check_limit(length, MAX_LINE_CHARACTERS, "characters in a line", "Check its line ends.")
    return rest


def _has_one_number_per_line(text: str, decimal: str | None) -> bool:
    """Return whether each line is a single number. Raise if ``8,35`` could be one or two."""
    first, *lines = list(filter(None, map(str.strip, text[:2000].split("\n")[:-1]))) or [""]
    if len(lines) < 2 or not all(map(NUMBER.fullmatch, lines)):
        return False
    if not any("," in line for line in lines) or decimal:
        return decimal == "," or not any("," in line for line in lines)
    if not NUMBER.fullmatch(first) and "," in first:
        return False
    steps = np.sign(np.diff([float(line.partition(",")[0] or 0) for line in lines]))
    if abs(steps.sum()) > 0.6 * len(steps) and all("," in line for line in lines):
        return False
    if NUMBER.fullmatch(first) and all("," in line for line in lines) and steps.any():
        raise make_decimal_mark_error(lines[0], "could be one number or two")
    return True


def _detect_separator(text: str) -> str:
    """Return the separator that isolates the most numbers, preferring the less ambiguous ones."""
    lines = list(filter(str.strip, text[:1_000_000].split("\n", 300)[:300]))
    # Below a long header, use only the numeric rows.
    numeric = list(islice(filter(_NUMERIC_LINE.fullmatch, (line[:600] for line in lines[::-3])), 8))
    lines = numeric if len(numeric) > 1 + len(lines) // 100 else [line[:600] for line in lines]
    lines = [
        _QUOTED.sub(lambda cell: "0" if NUMBER.fullmatch(cell[0][1:-1]) else "q", line)
        for line in lines[:: len(lines) // 20 + 1]
    ]
    number_counts, line_counts = {}, {}
    for separator in "\t;| ,":
        rows = [
            [bool(NUMBER.fullmatch(cell)) for cell in map(str.strip, line.split(separator)) if cell]
            for line in lines
            if separator in line
        ]
        if sum(len(row) > 1 and all(row) for row in rows) > len(lines) / 2:
            return separator
        number_counts[separator], line_counts[separator] = sum(map(sum, rows)), len(rows)
    common = [
        candidate
        for candidate in "\t;|, "
        if line_counts[candidate] > max(line_counts.values()) / 3
    ]
    max_count = max((number_counts[candidate] for candidate in common), default=0)
    selected = next(
        (candidate for candidate in common if number_counts[candidate] >= max_count / 3), ","
    )
    return "," if selected == " " and not max_count else selected


def _iter_row_batches(text: str, file: TextIO, separator: str) -> Iterator[list[Row]]:
    """Yield the non-empty rows in batches, starting with ``text`` and continuing in ``file``."""
    first_line = 1
    while text:
        text = text.replace("\x00", " ").replace("\x1a", " ").replace(CELL_SEPARATOR, " ")
        has_quotes = '"' in text
        lines = (
            text if has_quotes or separator == " " else text.replace(separator, CELL_SEPARATOR)
        ).split("\n")
        if not lines[-1]:
            lines.pop()
        if has_quotes:
            lines = list(_parse_quoted_lines(iter(lines), file, separator, first_line))
        elif separator == " ":
            lines = list(map(CELL_SEPARATOR.join, map(str.split, lines)))
        rows = list(compress(enumerate(lines, first_line), map(str.strip, lines)))
        if first_line == 1:
            _strip_heading_comment_marker(rows)
        yield rows
        first_line += len(lines)
        text = _read_text_batch(file)


def _strip_heading_comment_marker(rows: list[Row]) -> None:
    """Remove the comment marker from a heading row, such as ``numpy.savetxt`` writes.

    That is the comment just above the first row of numbers, if it has one cell for each column.
    """
    data_index = next(
        (index for index, (_, text) in enumerate(rows[:_MAX_TITLE_ROWS]) if _is_data_row(text)), 0
    )
    if not data_index or not (marker := _COMMENT_MARKER.match(rows[data_index - 1][1])):
        return
    headings = marker.string[marker.end() :]
    if get_row_width(headings) != get_row_width(rows[data_index][1]):
        return
    # A short row of numbers is a data point that was commented out, not an axis.
    is_numeric = all(map(NUMBER.fullmatch, headings.split(CELL_SEPARATOR)))
    if not is_numeric or get_row_width(headings) >= _MIN_NUMERIC_HEADINGS:
        rows[data_index - 1] = rows[data_index - 1][0], headings


def _is_data_row(text: str) -> bool:
    cells = text.rstrip().rsplit(CELL_SEPARATOR, 20)[-20:]
    number_count = sum(bool(NUMBER.fullmatch(cell.strip())) for cell in cells)
    return 2 * number_count > len(cells) and not text.lstrip(" ").startswith(("#", "%", "//"))


def _parse_quoted_lines(
    lines: Iterator[str], file: TextIO, separator: str, line_number: int
) -> Iterator[str]:
    """Parse quoted CSV, and yield one string per line to preserve the line numbers.

    A record that spans several lines is followed by empty strings.
    """

    def raise_unclosed_quote() -> NoReturn:
        raise CalibrantError(
            t'line {line_number} opens a quote (") that is never closed. Remove it.',
            code="unclosed_quote",
        )

    for line in lines:
        if separator == " ":
            line = line.strip()
        # Only the text up to the last quote needs the CSV parser; the rest is numbers.
        end = line.find(separator, line.rfind('"') + 1)
        cut = end if end > 0 and separator != " " and line.count('"') % 2 == 0 else len(line)
        unread_lines = iter(lambda: _read_rest_of_line(file), "")
        following_lines = chain(
            (f"{next_line}\n" for next_line in lines),
            unread_lines,
            iter(raise_unclosed_quote, None),
        )
        reader = csv.reader(
            chain([f"{line[:cut]}\n"], following_lines), delimiter=separator, skipinitialspace=True
        )
        try:
            record = CELL_SEPARATOR.join(next(reader)) + line[cut:].replace(
                separator, CELL_SEPARATOR
            )
        except csv.Error:
            raise_unclosed_quote()
        yield from [record] + [""] * (reader.line_num - 1)
        line_number += reader.line_num
