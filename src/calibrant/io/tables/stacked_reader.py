"""Reader for column layouts, in which several spectra may be stacked one below another."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from calibrant.data import CalibrantError
from calibrant.data.messages import Message, make_info
from calibrant.io.header_patterns import is_axis_heading, is_summary_label, is_year
from calibrant.io.options import ReadOptions
from calibrant.io.signals import drop_dark_and_reference_spectra
from calibrant.io.spectrum_block import SpectrumBlock, pad_to_longest_axis, select_spectrum
from calibrant.io.tables.column_labels import parse_position
from calibrant.io.tables.column_layout import ColumnLayout
from calibrant.io.tables.column_reader import read_columns
from calibrant.io.tables.grid import Grid, Row, get_cell, get_row_width, is_comment
from calibrant.io.tables.long_reader import is_long_table, read_long_table
from calibrant.io.tables.numbers import CELL_SEPARATOR
from calibrant.io.tables.numeric_block import NumericBlock

_LEADING_WORD = re.compile(r"[\W_]*([^\W\d_]*)")
_TITLE_LINE = re.compile(rf"[#\[\s]*([^:={CELL_SEPARATOR}]+?)[\]:\s]*")


def read_stacked(grid: Grid, layout: ColumnLayout, options: ReadOptions) -> list[SpectrumBlock]:
    """Split ``grid`` into numeric blocks, and return the spectra of all of them."""
    messages = list(grid.messages)
    sections = _split_numeric_blocks(grid, layout, messages)
    titles = _find_titles(sections) if sections[1:] else [""]
    blocks: list[SpectrumBlock] = []
    for section, title in zip(sections, titles, strict=True):
        if section is not sections[0] and not any(map(is_axis_heading, section.headings)):
            section.headings = sections[0].headings
        read = read_long_table if is_long_table(section, layout, options) else read_columns
        for block in read(section, layout, options):
            section.header.annotate_block(block)
            if sections[1:] and not block.ids:
                block.ids = [title] * len(block)
            blocks.append(block)
    blocks[0].messages[:0] = messages
    blocks = drop_dark_and_reference_spectra(blocks, options) if sections[1:] else blocks
    if options.block and sum(map(len, blocks)) > 1 and not blocks[0].signal:
        selected = select_spectrum(blocks, options.block)
        # With one column selected from each file, the file name is the sample ID.
        is_single_table = selected.is_column_layout and not sections[1:]
        return [replace(selected, ids=None, id_column=None) if is_single_table else selected]
    return blocks if options.align or not sections[1:] else pad_to_longest_axis(blocks)


@dataclass
class _NumericRowRun:
    """Consecutive numeric rows, with their positions and the text rows above them."""

    rows_above: list[Row]
    rows: list[Row]
    positions: list[float]

    @property
    def width(self) -> int:
        return get_row_width(self.rows[0][1])

    @property
    def has_years(self) -> bool:
        return all(is_year(get_cell(text, 0)) for _, text in self.rows)


def _split_numeric_blocks(
    grid: Grid, layout: ColumnLayout, messages: list[Message]
) -> list[NumericBlock]:
    """Split ``grid`` into one numeric block per stacked table. Append to ``messages``."""
    rows = grid.read_rows()
    prefix = layout.positions.prefix if layout.positions else ""

    def parse_row_position(row: Row) -> float | None:
        """Return None for a text row, and NaN for numbers without a position.

        The latter occur where one of two axis ranges has ended.
        """
        if parsed := parse_position(
            label := get_cell(row[1], layout.axis_column), grid.number_parser
        ):
            return parsed.value if parsed.prefix == prefix else None
        return (
            np.nan
            if not label and grid.number_parser.normalize(get_cell(row[1].strip(), 0))
            else None
        )

    def is_footer(index: int) -> bool:
        # One single-cell row is a truncated data row; several in a row are a footer.
        is_single_cell = (
            layout.positions
            and CELL_SEPARATOR not in rows[index][1]
            and CELL_SEPARATOR not in rows[index - 1][1]
        )
        return (
            bool(is_single_cell)
            or is_summary_label(get_cell(rows[index][1], 0))
            or parse_row_position(rows[index]) is None
        )

    end = next(
        (index + 1 for index in range(len(rows) - 1, layout.start, -1) if not is_footer(index)),
        layout.start + 1,
    )
    above, body, below = rows[: layout.start], rows[layout.start : end], rows[end:]
    with suppress(CalibrantError):
        single_block = NumericBlock(grid, above, body, below)
        if np.isfinite(single_block.get_positions(layout.axis_column)).all():
            return [single_block]
    if not layout.positions:
        return [NumericBlock(grid, above, [row for row in body if not is_comment(row[1])], below)]
    runs = [_NumericRowRun(above, [], [])]
    for row in body:
        if (value := parse_row_position(row)) is not None:
            runs[-1].rows.append(row)
            runs[-1].positions.append(value)
        elif runs[-1].rows:
            runs.append(_NumericRowRun([row], [], []))
        else:
            runs[-1].rows_above.append(row)
    spectra, trailing_rows = _merge_runs(
        grid, [run for run in runs if run.rows], layout.axis_column
    )
    if trailing_rows and not all(
        is_year(get_cell(text, 0))
        for line, text in trailing_rows
        if parse_row_position((line, text))
    ):
        location = grid.format_location(trailing_rows[0][0])
        messages.append(make_info("footer_skipped", t"left out as a footer, from {location}."))
        trailing_rows = below = []
    last = spectra[-1]
    return [
        NumericBlock(grid, run.rows_above, run.rows, trailing_rows + below if run is last else [])
        for run in spectra
    ]


def _merge_runs(
    grid: Grid, runs: list[_NumericRowRun], axis_column: int
) -> tuple[list[_NumericRowRun], list[Row]]:
    """Return the runs that are spectra, and the rows after the last of them.

    Text between two runs is a comment, the header of the next spectrum, a footer or an error.
    """
    first, *following_runs = runs
    spectra = [first]
    trailing_rows: list[Row] = []
    first_keys = {_get_leading_word(text) for _, text in first.rows_above} - {""}
    for run in following_runs:
        gap, current = run.rows_above, spectra[-1]
        has_same_width = run.width == first.width
        is_long_run = len(run.rows) >= len(first.rows) / 2 and run.width > 1
        are_comments = not trailing_rows and all(is_comment(text) for _, text in gap)
        repeats_header = any(_get_leading_word(text) in first_keys for _, text in gap)
        is_new_header = (
            repeats_header
            and len(gap) > 1
            and _get_row_texts(gap) != _get_row_texts(first.rows_above[-len(gap) :])
        )
        is_malformed_row = (
            len(gap) == 1 and not (repeats_header or are_comments) and get_row_width(gap[0][1]) > 1
        )
        span = abs(current.positions[-1] - current.positions[0])
        jump = abs(run.positions[0] - current.positions[-1])
        is_restart = jump > span / 2 and (repeats_header or is_long_run)
        are_references = run.has_years and first.width > 2 and jump > 5 * span / len(current.rows)
        if has_same_width and not is_malformed_row and (is_new_header or is_restart):
            spectra.append(replace(run, rows_above=trailing_rows + gap))
            trailing_rows = []
        elif are_comments or (repeats_header and has_same_width and not trailing_rows):
            current.rows += run.rows
            current.positions += run.positions
        elif (
            is_long_run or (has_same_width and len(gap) <= 2 and not trailing_rows)
        ) and not are_references:
            raise grid.make_axis_interruption_error(gap[0][0], get_cell(gap[0][1], axis_column))
        else:
            trailing_rows += gap + run.rows
    return spectra, trailing_rows


def _get_row_texts(rows: list[Row]) -> list[str]:
    return [text for _, text in rows]


def _get_leading_word(text: str) -> str:
    return _LEADING_WORD.match(text)[1]  # type: ignore[index]


def _find_titles(sections: list[NumericBlock]) -> list[str]:
    """Return each block's title setting, or else a line or heading that only that block has."""
    titles = [section.header.get_setting("title") for section in sections]
    if len(set(titles)) > 1:
        return titles
    lines = [
        [match[1] for _, text in section.rows_above if (match := _TITLE_LINE.fullmatch(text))]
        + section.headings[1:2]
        for section in sections
    ]
    counts = Counter(line for block_lines in lines for line in set(block_lines))
    return [
        next((line for line in reversed(block_lines) if counts[line] == 1), "")
        for block_lines in lines
    ]
