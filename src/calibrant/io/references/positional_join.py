"""The ``by_row`` join, which pairs spectra with reference rows by position instead of by ID."""

from collections.abc import Sequence

from calibrant.data import CalibrantError
from calibrant.data.messages import Option
from calibrant.io.header_patterns import get_id_column_priority
from calibrant.io.options import find_name_index
from calibrant.io.tables.reference_table import TextTable


def match_rows_by_position(table: TextTable, ids: Sequence[str]) -> list[int | None] | None:
    """Return the table row of each scan in ``ids``, or None if the row count does not match.

    ``table`` must have one row per scan or one per sample. A scan whose line is empty gets None.
    """
    sample_indices = {name: index for index, name in enumerate(dict.fromkeys(ids))}
    # In a file of one column, a missing value is an empty line.
    row_by_line = {line - table.line_numbers[0]: row for row, line in enumerate(table.line_numbers)}
    if len(table) == len(ids):
        return list(range(len(ids)))
    if max(row_by_line, default=0) + 1 == len(ids) and row_by_line:
        return [row_by_line.get(index) for index in range(len(ids))]
    return [sample_indices[name] for name in ids] if len(table) == len(sample_indices) else None


def resolve_ids_by_position(
    table: TextTable, rows: list[int | None], ids: list[str], requested_column: str | None
) -> tuple[str, list[str]]:
    """Return the name of the table's ID column and the sample ID of each scan.

    The name is empty and ``ids`` is unchanged if the table has no ID column, or if ``ids`` already
    marks replicates and the table disagrees with it. ``requested_column`` is the ``id`` option.
    """
    names = list(table.columns)
    index = find_name_index(requested_column, names) if requested_column else None
    id_columns = (
        [name for name in names if get_id_column_priority(name) is not None]
        if index is None
        else [names[index]]
    )
    if not id_columns:
        return "", ids
    cells = table.columns[id_columns[0]]
    table_ids = [
        name if row is None else cells[row] or name for name, row in zip(ids, rows, strict=True)
    ]
    is_row_numbered = ids == [str(number) for number in range(1, len(ids) + 1)]
    if table_ids != ids and set(table_ids) == set(ids) and not is_row_numbered:
        column = id_columns[0]
        raise CalibrantError(
            t"its column '{column}' lists the spectra in another order. Remove "
            t"{Option('by_row', True)}.",
            code="row_order_conflict",
            option="by_row",
        )
    return (
        (id_columns[0], table_ids) if table_ids == ids or len(set(ids)) == len(ids) else ("", ids)
    )


def make_row_count_error(table: TextTable, ids: Sequence[str]) -> CalibrantError:
    """Return the error for a table whose row count matches neither scans nor samples."""
    row_count, spectrum_count = len(table), len(ids)
    return CalibrantError(
        t"it has {row_count} rows of values for {spectrum_count} spectra, so "
        t"{Option('by_row', True)} cannot pair them. Give it one row for each spectrum, below one "
        t"row of headings.",
        code="rows_differ",
        option="by_row",
    )
