"""Reader for Büchi ProxiMate tables, which store each row's axis as a polynomial of the pixel."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from calibrant.data import Floats
from calibrant.io.errors import make_corrupt_file_error, make_header_only_error
from calibrant.io.limits import MAX_POINTS
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.tables.grid import Grid, get_row_width, make_unique_names, split_cells
from calibrant.io.tables.numbers import CELL_SEPARATOR
from calibrant.io.timestamps import normalize_timestamp

_AXIS_COLUMNS = ("#X1", "#X2", "#X3")  # Each detector's first pixel, last pixel and coefficients.
_SERIAL_COLUMNS = ("SNR", "SRN", "Unit")
_NON_REFERENCE_COLUMNS = {
    *("ROW", "Check", "Date", "ID", "Barcode", "Result", "Reference", "Begin", "End"),
    *("Composition", "Images", *_SERIAL_COLUMNS),
}


@dataclass(frozen=True)
class ProxiMateLayout:
    headings: list[str]
    is_labeled = True

    @classmethod
    def detect(cls, grid: Grid) -> ProxiMateLayout | None:
        text = grid.head[0][1]
        return (
            cls(split_cells(text.rstrip()))
            if CELL_SEPARATOR.join([*_AXIS_COLUMNS, "#1", ""]) in text
            else None
        )

    def read(self, grid: Grid) -> Iterator[SpectrumBlock]:
        """Yield one block for each run of rows with the same axis."""
        first, count = self.headings.index("#1"), len(self.headings)
        rows = []
        for line, text in grid.read_rows()[1:]:
            if get_row_width(text) != count:
                raise grid.make_row_width_error(line, get_row_width(text), count)
            *labels, spectrum = text.rstrip().split(CELL_SEPARATOR, first)
            rows.append((split_cells(CELL_SEPARATOR.join(labels)), spectrum))
        if not rows:
            raise make_header_only_error()
        for axis, run in groupby(rows, key=lambda row: row[0][-3:]):
            label_rows, spectra = zip(*run, strict=True)
            values = grid.number_parser.parse_matrix(list(spectra), count - first)
            block = SpectrumBlock(
                _compute_positions(axis, count - first), values, "nm", "absorbance"
            )
            names = make_unique_names(self.headings[: first - 3])
            _assign_references_and_metadata(
                block,
                grid,
                dict(zip(names, map(list, zip(*label_rows, strict=True)), strict=False)),
            )
            yield block


def _assign_references_and_metadata(
    block: SpectrumBlock, grid: Grid, columns: dict[str, list[str]]
) -> None:
    blank = [""] * len(block)
    block.ids, block.id_column = columns.get("ID"), "ID"
    serials = next(filter(None, map(columns.get, _SERIAL_COLUMNS)), blank)
    block.add_acquisition_metadata(
        [normalize_timestamp(cell) for cell in columns.get("Date", blank)], "ProxiMate", serials
    )
    references = {
        name: grid.number_parser.normalize_column(column_cells)
        for name, column_cells in columns.items()
        if name not in _NON_REFERENCE_COLUMNS
    }
    block.add_references(references)


def _compute_positions(axis: list[str], count: int) -> Floats:
    """Evaluate each detector's wavelength polynomial, from the ``_AXIS_COLUMNS`` cells ``axis``."""
    ranges = []
    try:
        for first, last, terms in zip(*(re.split("[:,|]", cell) for cell in axis), strict=True):
            coefficients = [float(term) for term in terms.split(";")]
            # The NIR detector, and any linear axis, count their pixels from one.
            shift = len(coefficients) == 6 or (len(coefficients) == 3 and not coefficients[0])
            if not 0 <= int(first) < int(last) < MAX_POINTS:
                raise ValueError
            with np.errstate(all="ignore"):
                pixels = np.arange(int(first), int(last) + 1.0) + shift
                ranges.append(np.polyval(coefficients, pixels))
    except ValueError:
        raise make_corrupt_file_error("#X1, #X2 and #X3 do not describe an axis") from None
    if len(ranges) == 2 and sum(map(len, ranges)) != count:
        ranges[0] = ranges[0][::3]  # The visible range may keep every third pixel.
    if sum(map(len, ranges)) != count:
        raise make_corrupt_file_error(t"its axis does not have the {count} points of its spectra")
    return np.concatenate(ranges)
