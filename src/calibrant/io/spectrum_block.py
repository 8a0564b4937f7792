"""``SpectrumBlock``, the output type of every reader, and operations on lists of blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby, pairwise

import numpy as np

from calibrant.data import Axis, Floats
from calibrant.data.messages import Message, make_info
from calibrant.io.options import resolve_name_or_number

TIME_COLUMN, INSTRUMENT_COLUMN = "scan_datetime", "instrument"


@dataclass
class SpectrumBlock:
    """Spectra from one file that share their positions and quantity.

    Attributes
    ----------
    positions : ndarray of shape (n_channels,) or None
        None if the file has no axis.
    values : ndarray of shape (n_spectra, n_channels)
    ids : list of str or None
        None if the file names no samples.
    id_column : str or None
        The heading of the ID column. Empty if a table has none, and None if the format has none.
    signal : str or None
        The selected signal, if the file has several for each scan.
    metadata : frozenset of str
        The ``columns`` that describe the measurement instead of the sample.
    generated_ids : frozenset of str
        The ``ids`` that the reader derived from the file name.
    """

    positions: Floats | None
    values: Floats
    unit: str | None = None
    quantity: str | None = None
    ids: list[str] | None = None
    columns: dict[str, list[str]] = field(default_factory=dict)
    messages: list[Message] = field(default_factory=list)
    id_column: str | None = None
    source: str = "the data"
    signal: str | None = None
    is_column_layout: bool = False
    metadata: frozenset[str] = frozenset()
    generated_ids: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        self.values = np.atleast_2d(self.values)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def axis(self) -> Axis:
        if self.positions is None:
            return Axis.from_width(self.values.shape[1])
        return Axis(self.positions, self.unit)

    def add_acquisition_metadata(
        self, time: str | list[str], model: str = "", serial: str | list[str] = ""
    ) -> None:
        """Add the time and instrument columns. A list gives one value per spectrum."""
        if not (time or model or serial):
            return
        times, serials = (
            [value] * len(self) if isinstance(value, str) else value for value in (time, serial)
        )
        instruments = [
            f"{model} {value}".strip() if value not in model else model for value in serials
        ]
        # A bare serial number would be parsed as a reference value.
        instruments = [f"SN {name}" if name.isdecimal() else name for name in instruments]
        for name, cells in (TIME_COLUMN, times), (INSTRUMENT_COLUMN, instruments):
            if any(cells) and name not in self.columns:
                self.columns[name] = cells
                self.metadata |= {name}

    def add_references(self, columns: dict[str, list[str]]) -> None:
        """Add reference columns from software that writes zero for a missing value."""
        for name, cells in columns.items():
            cleaned = ["" if cell == "-" or not cell.strip("0.") else cell for cell in cells]
            if any(cleaned):
                self.columns[name] = cleaned
                if any(
                    cell.startswith("0") and not cleaned_cell
                    for cell, cleaned_cell in zip(cells, cleaned, strict=True)
                ):
                    self.messages.append(
                        make_info(
                            "zero_references_missing",
                            "reference values of zero were read as missing.",
                        )
                    )

    def split(self, sizes: Sequence[int]) -> list[SpectrumBlock]:
        """Split into consecutive blocks of ``sizes`` rows. The first keeps the messages."""
        return [
            replace(
                self,
                values=self.values[start:stop],
                ids=self.ids and self.ids[start:stop],
                columns={name: cells[start:stop] for name, cells in self.columns.items()},
                messages=[] if start else self.messages,
            )
            for start, stop in pairwise([0, *accumulate(sizes)])
        ]

    def split_by_quantity(self, quantities: Sequence[str | None]) -> list[SpectrumBlock]:
        """Split into consecutive blocks of one quantity, given the quantity of each row."""
        runs = [(quantity, len(list(run))) for quantity, run in groupby(quantities)]
        blocks = self.split([size for _, size in runs])
        for block, (quantity, _) in zip(blocks, runs, strict=True):
            block.quantity = quantity
        return blocks


def select_spectrum(blocks: Sequence[SpectrumBlock], requested: str) -> SpectrumBlock:
    """Return the single spectrum whose ID or one-based number is ``requested``."""
    singles = [single for block in blocks for single in block.split([1] * len(block))]
    names = [(single.ids or [""])[0] or str(index) for index, single in enumerate(singles, 1)]
    return singles[resolve_name_or_number(requested, names, "block")]


def pad_to_longest_axis(blocks: list[SpectrumBlock]) -> list[SpectrumBlock]:
    """Pad with NaN, in place, each block whose positions are a subset of the longest axis."""
    axes = [block.positions for block in blocks if block.positions is not None]
    if len(axes) < len(blocks):
        return blocks
    longest = max(axes, key=len)
    order = np.argsort(longest)
    for block, positions in zip(blocks, axes, strict=True):
        if not np.array_equal(positions, longest) and len(
            np.intersect1d(positions, longest)
        ) == len(positions):
            values = np.full((len(block), len(longest)), np.nan)
            values[:, order[np.searchsorted(longest, positions, sorter=order)]] = block.values
            block.positions, block.values = longest, values
    return blocks
