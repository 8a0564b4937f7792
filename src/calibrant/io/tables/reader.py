"""Entry points that read the spectra of a text table or a workbook."""

from collections.abc import Iterator
from typing import IO

from calibrant.data import CalibrantError, format_list
from calibrant.data.messages import Option, make_info
from calibrant.io.options import ReadOptions
from calibrant.io.signals import drop_dark_and_reference_spectra
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.tables.column_layout import ColumnLayout
from calibrant.io.tables.delimited import read_text_grid
from calibrant.io.tables.grid import Grid
from calibrant.io.tables.layout import Layout, detect_layout
from calibrant.io.tables.row_layout import RowLayout
from calibrant.io.tables.row_reader import RowReader
from calibrant.io.tables.sheets import Sheet, select_spectra_sheet
from calibrant.io.tables.stacked_reader import read_stacked
from calibrant.io.text import open_text
lazy from calibrant.io.tables.workbook import iter_sheet_grids

_MIN_STREAMED_CELLS = 100_000  # A larger table cannot be the signals of one scan.


def read_text(stream: IO[bytes], options: ReadOptions, lenient: bool) -> Iterator[SpectrumBlock]:
    with open_text(stream, options.encoding) as file:
        grid = read_text_grid(file, options.decimal)
        yield from _read_grid(grid, detect_layout(grid, options), options, lenient)


def _read_grid(
    grid: Grid, layout: Layout, options: ReadOptions, lenient: bool
) -> Iterator[SpectrumBlock]:
    if isinstance(layout, RowLayout):
        blocks = iter(RowReader(grid, layout, options, lenient))
        return (
            iter(drop_dark_and_reference_spectra(list(blocks), options))
            if grid.cell_count < _MIN_STREAMED_CELLS
            else blocks
        )
    if isinstance(layout, ColumnLayout):
        return iter(read_stacked(grid, layout, options))
    return layout.read(grid)


def read_workbook(
    stream: IO[bytes], options: ReadOptions, lenient: bool
) -> Iterator[SpectrumBlock]:
    """Read every candidate sheet, and return the blocks of the one that holds the spectra."""
    sheets = []
    for grid in iter_sheet_grids(stream, options.sheet, "sheet", options.decimal):
        sheets.append(sheet := Sheet(grid.sheet or "", grid.cell_count))
        try:
            layout = detect_layout(grid, options)
            sheet.is_labeled = layout.is_labeled
            sheet.blocks = list(_read_grid(grid, layout, options, lenient))
        except CalibrantError as error:
            sheet.error = error
    selected = select_spectra_sheet(sheets)
    if selected.error:
        raise selected.error
    if others := format_list(
        f"'{other.name}'" for other in sheets if other is not selected and other.is_labeled
    ):
        selected.blocks[0].messages.append(
            make_info(
                "sheet_selected",
                t"read sheet '{selected.name}'. Use {Option('sheet')} to pick another: {others}.",
            )
        )
    return iter(selected.blocks)
