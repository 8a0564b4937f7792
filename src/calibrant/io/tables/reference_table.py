"""Reader for tables without spectra, such as reference tables. Cells stay text."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from calibrant.data import CalibrantError
from calibrant.data.missing_values import is_missing
from calibrant.io.format_detection import detect_format
from calibrant.io.header_patterns import has_id_term, is_summary_label, is_year
from calibrant.io.input_file import InputFile
from calibrant.io.options import ReadOptions
from calibrant.io.tables.delimited import read_text_grid
from calibrant.io.tables.grid import Grid, get_row_width, is_comment, make_unique_names, split_cells
from calibrant.io.tables.numbers import CELL_SEPARATOR, NUMBER, NumberParser
from calibrant.io.text import open_text
lazy from calibrant.io.tables.workbook import iter_sheet_grids

logger = logging.getLogger(__name__)

_OUT_OF_RANGE = re.compile(r"-?inf(inity)?|n\.d\.|[<>].*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class TextTable:
    """Named columns of unconverted text cells, with the line number of each row."""

    columns: dict[str, list[str]]
    number_parser: NumberParser
    sheet: str | None = None
    line_numbers: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))


def iter_grids(
    file: InputFile, options: ReadOptions, sheet: str | None, option: str
) -> Iterator[Grid]:
    """Yield the grid of a text file, or of each sheet. ``option`` names the source of ``sheet``."""
    logger.info("Reading %s", file)
    with file.open() as stream:
        file_format = detect_format(stream, file.path.suffix)
        if file_format == "workbook":
            yield from iter_sheet_grids(stream, sheet, option, options.decimal)
        elif file_format == "text":
            with open_text(stream, options.encoding) as text:
                yield read_text_grid(text, options.decimal)
        else:
            raise CalibrantError(
                "this is an instrument file. Give a CSV or Excel table here.", code="not_a_table"
            )


def parse_text_table(grid: Grid) -> TextTable:
    """Return the columns of ``grid``, without titles, comments, repeated headings and totals."""
    has_row_names = grid.has_row_names(grid.head[0][1], grid.head[1:], 50)
    heading_index = 0 if has_row_names else _find_heading_row(grid)
    all_rows = grid.read_rows()
    if _is_headerless(grid):
        if len(all_rows) == 1:  # A single row holds one reference per spectrum.
            return TextTable(
                {"column 1": split_cells(all_rows[0][1].rstrip())}, grid.number_parser, grid.sheet
            )
        heading_text, body = CELL_SEPARATOR * (grid.table_width - 1), all_rows
        headings = split_cells(heading_text)
    else:
        (_, heading_text), *body = all_rows[heading_index:]
        headings = grid.align_headings(heading_text, body[:300])
    # In comma-separated text, a cell without a heading may come from a decimal comma.
    heading_count = (
        get_row_width(CELL_SEPARATOR.join(headings))
        if grid.separator == "," and heading_text.strip()
        else len(headings)
    )
    rows, lines = [], []
    for line, text in body:
        if text == heading_text or (
            is_comment(text)
            and (get_row_width(text) < get_row_width(heading_text) or text[0] == "`")
        ):
            continue
        row = split_cells(text, len(headings))
        if get_row_width(text) > len(headings) or (
            get_row_width(text) > heading_count and row[heading_count].isdecimal()
        ):
            raise grid.make_row_width_error(line, get_row_width(text), heading_count)
        rows.append(row)
        lines.append(line)
    while rows and is_summary_label(next(filter(None, rows[-1]), "")):
        rows.pop()
    columns = {}
    for index, name in enumerate(make_unique_names(headings)):
        column = [row[index] for row in rows]
        if headings[index] or any(column):
            columns[name] = column
    return TextTable(columns, grid.number_parser, grid.sheet, lines[: len(rows)])


def _is_headerless(grid: Grid) -> bool:
    """Return whether the first row is data: numbers other than years or pandas' 0, 1, 2."""
    row = split_cells(grid.head[0][1].rstrip())
    is_index_row = row == [str(index) for index in range(len(row))] and len(row) > 1
    are_years = all(map(is_year, row))
    return all(map(NUMBER.fullmatch, row)) and not is_index_row and not are_years


def _find_heading_row(grid: Grid) -> int:
    """Return the index of the heading row, below any title and export details."""
    rows = [[cell for cell in split_cells(text) if cell] for _, text in grid.head[:60]]
    typical_width = sorted(map(len, rows))[len(rows) * 3 // 4]
    scores = []
    for index, row in enumerate(rows):
        below = [cell for next_row in rows[index + 1 : index + 2] for cell in next_row]
        is_detail = is_comment(grid.head[index][1]) or any(cell.endswith(":") for cell in row)
        is_wide = len(row) >= max(typical_width - 1, min(typical_width, 2))
        has_id_heading = any(has_id_term(cell) and not re.search(r"\d", cell) for cell in row)
        is_text = not any(
            NUMBER.fullmatch(cell) or is_missing(cell) or _OUT_OF_RANGE.fullmatch(cell)
            for cell in row
        )
        has_numbers_below = any(map(NUMBER.fullmatch, below))
        scores.append(
            (
                is_wide,
                not is_detail,
                has_id_heading + (is_text and has_numbers_below),
                len(row) >= typical_width,
            )
        )
        if (
            is_wide
            and not is_text
            and max(scores)[:3] >= (True, True, 1)
            and scores[-1] < max(scores)
        ):
            break  # The data rows have started.
    return scores.index(max(scores))
