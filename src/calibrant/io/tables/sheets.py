"""Selection of the worksheet that holds the spectra."""

from dataclasses import dataclass, field

from calibrant.data import CalibrantError, format_list
from calibrant.data.messages import Option
from calibrant.io.axis_heuristics import is_in_wavelength_range, is_smoothly_spaced
from calibrant.io.errors import NoSpectraError
from calibrant.io.spectrum_block import SpectrumBlock


@dataclass(eq=False)
class Sheet:
    """A sheet's spectra or its read error. ``is_labeled`` means that it names its axis or IDs."""

    name: str
    cell_count: int
    is_labeled: bool = False
    blocks: list[SpectrumBlock] = field(default_factory=list)
    error: CalibrantError | None = None

    @property
    def spectrum_count(self) -> int:
        return sum(map(len, self.blocks))

    @property
    def has_references(self) -> bool:
        return any(block.columns.keys() - block.metadata for block in self.blocks)

    @property
    def has_wavelengths(self) -> bool:
        axes = [block.positions for block in self.blocks[:1] if block.positions is not None]
        return any(
            is_in_wavelength_range(axis) and is_smoothly_spaced(axis) and axis[0] != 1
            for axis in axes
        )

    def is_subset_of(self, other: Sheet) -> bool:
        """Return whether this sheet only copies some spectra of ``other``, as for a chart."""
        if self.has_references or not 0 < self.spectrum_count < other.spectrum_count:
            return False
        other_rows = {row.tobytes() for block in other.blocks for row in block.values}
        return all(row.tobytes() in other_rows for block in self.blocks for row in block.values)


def select_spectra_sheet(sheets: list[Sheet]) -> Sheet:
    """Return the sheet that holds the spectra. Raise if several could."""
    readable = [sheet for sheet in sheets if not isinstance(sheet.error, NoSpectraError)]
    if not readable:
        return max(sheets, key=lambda sheet: sheet.cell_count)
    # A small table of results can be mistaken for spectra.
    min_cell_count = max(sheet.cell_count for sheet in readable) / 2
    candidates = [
        candidate
        for candidate in readable
        if candidate.is_labeled
        or candidate.has_wavelengths
        or candidate.cell_count >= min_cell_count
    ]
    candidates = [sheet for sheet in candidates if not any(map(sheet.is_subset_of, candidates))]
    first, *others = sorted(candidates, key=lambda sheet: sheet.spectrum_count, reverse=True)
    are_others_minor = all(
        0 < sheet.spectrum_count < first.spectrum_count and not sheet.has_references
        for sheet in others
    )
    if not others or (first.has_references and are_others_minor):
        return first
    names = [sheet.name for sheet in candidates]
    raise CalibrantError(
        t"several sheets could hold the spectra: {format_list(map(repr, names), 30)}. Pick one "
        t"with "
        t"{Option('sheet')}.",
        code="several_sheets",
        option="sheet",
        choices=names,
    )
