"""Layout detection: tries each detector, and explains the failure if none matches."""

from itertools import groupby

from calibrant.data.messages import Option, join_messages
from calibrant.io.channels import find_spectral_column_range
from calibrant.io.errors import NoSpectraError
from calibrant.io.options import ReadOptions
from calibrant.io.tables import column_layout, row_layout
from calibrant.io.tables.column_layout import ColumnLayout
from calibrant.io.tables.grid import Grid, split_cells
from calibrant.io.tables.orientation import is_row_oriented
from calibrant.io.tables.proximate import ProxiMateLayout
from calibrant.io.tables.row_layout import RowLayout

type Layout = RowLayout | ColumnLayout | ProxiMateLayout
_COLUMN_LAYOUT_DETECTORS = (
    column_layout.detect_by_axis_heading,
    column_layout.detect_by_vendor_header,
    column_layout.detect_by_coordinates,
)


def detect_layout(grid: Grid, options: ReadOptions) -> Layout:
    """Return the layout of ``grid``. Raise ``NoSpectraError`` if it has none."""
    orientation = options.orientation or ("rows" if options.channels else None)
    layout: Layout | None = ProxiMateLayout.detect(grid)
    if orientation != "rows":
        layout = layout or next(
            filter(None, (detect(grid) for detect in _COLUMN_LAYOUT_DETECTORS)), None
        )
    layout = layout or _detect_layout_with_positions(grid, orientation)
    if not (layout or orientation) and options.external_axis:
        orientation = _infer_orientation_from_length(grid, len(options.external_axis))
    if not layout and orientation == "rows":
        layout = row_layout.detect_without_positions(grid, options)
    if not layout and orientation == "columns":
        layout = column_layout.detect_without_positions(grid)
    if not layout:
        raise _make_no_spectra_error(grid)
    return layout


def _detect_layout_with_positions(
    grid: Grid, orientation: str | None
) -> RowLayout | ColumnLayout | None:
    rows = columns = None
    if orientation != "columns":
        rows = row_layout.detect_by_position_headings(grid)
    if orientation != "rows":
        columns = column_layout.detect_by_first_column(grid, is_forced=orientation == "columns")
    if rows and columns and columns.positions:
        return rows if is_row_oriented(grid, rows, columns, columns.positions) else columns
    return rows or columns


def _infer_orientation_from_length(grid: Grid, point_count: int) -> str | None:
    """Return the orientation that gives spectra of ``point_count`` points; None if both do."""
    fits_rows, fits_columns = (
        grid.table_width - point_count in (0, 1),
        len(grid.head) - point_count in (0, 1),
    )
    return None if fits_rows and fits_columns else "rows" if fits_rows else "columns"


def _make_no_spectra_error(grid: Grid) -> NoSpectraError:
    """Return the error for a table without spectra, naming only options that would read it."""
    description = (
        "no spectra were found. A table needs wavelengths or wavenumbers as the headings of its "
        "columns, or down a column."
    )
    last = split_cells(grid.head[-1][1].rstrip())
    runs = groupby(
        range(len(last)), key=lambda index: bool(grid.number_parser.normalize(last[index]))
    )
    numeric = max((list(run) for is_number, run in runs if is_number), key=len, default=[])
    rows, columns = (
        row_layout.detect_without_positions(grid, ReadOptions()),
        column_layout.detect_without_positions(grid),
    )
    if columns and columns.start and len(last) > 1 and len(grid.head) < 20:
        columns = None  # A short table with headings holds references.
    orientations = [name for name, layout in [("rows", rows), ("columns", columns)] if layout]
    if len(numeric) >= 8:
        start, stop = find_spectral_column_range(
            grid.parse_head_values(max(len(grid.head) - 12, 0 if rows else 1), 12, numeric)
        )
        if stop - start < len(numeric) or not orientations:
            span = f"{numeric[start] + 1}:{numeric[stop - 1] + 1}"
            return NoSpectraError(
                t"{description} If each row has a spectrum without positions, use "
                t"{Option('channels', span)}.",
                code="no_spectra",
                option="channels",
                choices=[span],
            )
    hint = t"Give a table of reference values with {Option('references')}."
    if not orientations:
        return NoSpectraError(t"{description} {hint}", code="no_spectra", option="references")
    alternatives = join_messages(
        (t"{Option('orientation', name)}" for name in orientations), " or "
    )
    return NoSpectraError(
        t"{description} For spectra without positions, use {alternatives}. {hint}",
        code="no_axis",
        option="orientation",
        choices=orientations,
    )
