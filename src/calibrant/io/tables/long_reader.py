"""Reader for long tables, with one row per point. Spectra may be consecutive or interleaved."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from calibrant.data import CalibrantError, Floats, Ints, format_list
from calibrant.data.messages import Option
from calibrant.io.axis_heuristics import find_axis_restarts
from calibrant.io.errors import NoSpectraError, make_axis_only_error
from calibrant.io.header_patterns import (
    get_id_column_priority,
    is_axis_heading,
    is_time_or_location_heading,
    parse_quantity,
)
from calibrant.io.options import ReadOptions, find_name_index, resolve_name_or_number
from calibrant.io.signals import (
    SignalSelection,
    make_skipped_signals_message,
    parse_signal,
    select_signal,
)
from calibrant.io.spectrum_block import SpectrumBlock, pad_to_longest_axis
from calibrant.io.tables.axes import find_axis_unit
from calibrant.io.tables.column_layout import ColumnLayout
from calibrant.io.tables.grid import get_cell, make_unique_names, normalize_cell
from calibrant.io.tables.numbers import NUMBER
from calibrant.io.tables.numeric_block import NumericBlock


def is_long_table(section: NumericBlock, layout: ColumnLayout, options: ReadOptions) -> bool:
    """Return whether the axis restarts or repeats, or a constant column names the sample."""
    if not layout.positions:
        return False
    positions = section.get_positions(layout.axis_column)
    steps = np.diff(positions)
    if not ((steps > 0).all() or (steps < 0).all()) and np.isfinite(positions).all():
        repeated = len(np.unique(positions)) <= len(positions) / 2 and section.width > 2
        if repeated or len(find_axis_restarts(positions)):
            return True
    if not 2 < section.width < 50:
        return False
    index = _find_id_column(section, layout.axis_column, options)
    if index is None:
        return layout.axis_column > 0 and not any(section.headings)
    # In a single scan, a column such as "name" may equally name the scan's settings.
    return bool(
        options.id or "sample" in section.headings[index].lower()
    ) and not section.is_varying(index)


def read_long_table(
    section: NumericBlock, layout: ColumnLayout, options: ReadOptions
) -> list[SpectrumBlock]:
    """Group the rows of ``section`` into spectra, and return one block for each."""
    positions = section.get_positions(layout.axis_column)
    if not np.isfinite(positions).all():
        line, _ = section.body[np.isfinite(positions).argmin()]
        location = section.grid.format_location(line)
        raise CalibrantError(
            t"{location} has no position. Correct or remove it.", code="missing_position"
        )
    names = make_unique_names(section.headings)
    other_columns = [index for index in range(section.width) if index != layout.axis_column]
    text_columns = {
        index: _FactorizedColumn(section.get_cells(index))
        for index in other_columns
        if not _is_signal(section, index)
    }
    id_index = _find_id_column(section, layout.axis_column, options)
    if id_index is None and not options.is_id_disabled:
        id_index = _infer_id_column(text_columns, positions)
    if id_index is not None:
        text_columns.setdefault(
            id_index, _FactorizedColumn(section.get_cells(id_index))
        ).fill_down()
    spectra = sorted(
        _iter_spectrum_rows(_group_rows(positions, text_columns, id_index), positions), key=np.min
    )
    if max(map(len, spectra)) < 2:
        column = names[layout.axis_column]
        raise NoSpectraError(
            t"its column '{column}' has one position for each sample.", code="no_spectra"
        )
    spectrum_by_row = np.empty(len(positions), dtype=np.int64)
    for number, rows in enumerate(spectra):
        spectrum_by_row[rows] = number
    labels = {
        index: group_values
        for index in text_columns
        if (group_values := text_columns[index].get_group_values(spectrum_by_row)) is not None
    }
    selection = _select_value_column(
        section, [index for index in other_columns if index not in labels], options
    )
    values = section.get_values(selection.indices[0])
    template = SpectrumBlock(
        None,
        np.empty((len(spectra), 0)),
        (layout.positions and layout.positions.unit) or find_axis_unit(section, layout.axis_column),
        selection.quantity,
        messages=selection.messages
        + section.report_non_numeric_cells(~np.isfinite(values[None]), selection.indices),
        signal=names[selection.indices[0]] if len(other_columns) > len(labels) + 1 else None,
        metadata=frozenset(
            names[index] for index in labels if is_time_or_location_heading(section.headings[index])
        ),
    )
    if id_index in labels:
        template.ids, template.id_column = labels.pop(id_index), names[id_index]
    elif spectra[1:]:
        template.ids = [""] * len(spectra)
    template.columns = {
        names[index]: section.grid.number_parser.normalize_column(column_cells)
        for index, column_cells in labels.items()
        if any(column_cells)
    }
    quantities = [parse_quantity(cell) for cell in template.columns.get("quantity", [""])]
    has_quantities = all(quantities) and template.columns.pop("quantity")
    blocks = template.split([1] * len(spectra))
    for number, (block, rows) in enumerate(zip(blocks, spectra, strict=True)):
        block.positions, block.values = positions[rows], values[None, rows]
        block.quantity = quantities[number] if has_quantities else block.quantity
    return blocks if options.align else pad_to_longest_axis(blocks)


class _FactorizedColumn:
    """A text column as integer ``codes`` into its distinct ``categories``; -1 is an empty cell."""

    def __init__(self, cells: list[str]) -> None:
        codes, raw = pd.factorize(np.array(cells, dtype=object))
        cleaned, self.categories = pd.factorize(
            np.array([normalize_cell(cell) or None for cell in raw], object)
        )
        self.codes = cleaned[codes]

    def fill_down(self) -> None:
        """Forward-fill empty cells, because an ID may be only in its spectrum's first row."""
        rows = np.where(self.codes >= 0, np.arange(len(self.codes)), 0)
        self.codes = self.codes[np.maximum.accumulate(rows)]

    def get_group_values(self, groups: Ints) -> list[str] | None:
        """Return the non-empty value of each group, or None if any group has several."""
        group_codes = np.full(groups.max() + 1, -1)
        filled = self.codes >= 0
        group_codes[groups[filled]] = self.codes[filled]
        if (group_codes[groups[filled]] != self.codes[filled]).any():
            return None
        return [self.categories[code] if code >= 0 else "" for code in group_codes]


def _is_signal(section: NumericBlock, index: int) -> bool:
    """Return whether the column is a signal. One named ``sample`` must vary from row to row."""
    signal = parse_signal(section.headings[index])
    if not signal or get_id_column_priority(section.headings[index]) is None:
        return bool(signal)
    cells = [get_cell(text, index) for _, text in section.body[:20]]
    first = [get_cell(text, index - 1) for _, text in section.body[:2]] if index else ["", ""]
    return (
        all(map(NUMBER.fullmatch, cells))
        and len(set(cells)) > len(cells) / 2
        and first[0] != first[-1]
    )


def _find_id_column(section: NumericBlock, axis_column: int, options: ReadOptions) -> int | None:
    headings = section.headings
    if options.id and (index := find_name_index(options.id, make_unique_names(headings))) not in (
        None,
        axis_column,
    ):
        return index
    ranked = [
        (rank, index)
        for index, name in enumerate(headings)
        if (rank := get_id_column_priority(name)) is not None
    ]
    candidates = (
        index
        for _, index in sorted(ranked)
        if index != axis_column and not _is_signal(section, index)
    )
    return None if options.is_id_disabled else next(candidates, None)


def _infer_id_column(text_columns: dict[int, _FactorizedColumn], positions: Floats) -> int | None:
    """Return the text column that identifies each spectrum, unlike a shared class or lot."""
    for index, column in text_columns.items():
        is_text = len(column.categories) > 1 and not any(
            map(NUMBER.fullmatch, column.categories[:20])
        )
        if is_text and len(column.categories) < len(positions):
            duplicate_fraction = (
                pd.MultiIndex.from_arrays([column.codes, positions]).duplicated().mean()
            )
            if duplicate_fraction < 0.25:
                return index
    return None


def _group_rows(
    positions: Floats, text_columns: dict[int, _FactorizedColumn], id_index: int | None
) -> Ints:
    """Return each row's group code, from its ID and any column that distinguishes replicates."""
    points = pd.factorize(positions)[0]
    max_group_count = max(int(np.bincount(points).max()), len(find_axis_restarts(positions)) + 1)

    def combine_codes(first: Ints, second: Ints) -> Ints:
        return pd.factorize(first * (second.max() + 2) + second + 1)[0]

    groups: Ints = np.zeros(len(points), np.int64)
    if id_index is not None:
        groups = combine_codes(groups, text_columns[id_index].codes)
    for column in text_columns.values():
        finer = combine_codes(groups, column.codes)
        is_valid_refinement = groups.max() < finer.max() < max_group_count
        if (
            is_valid_refinement
            and combine_codes(finer, points).max() > combine_codes(groups, points).max()
        ):
            groups = finer
    return groups


def _iter_spectrum_rows(groups: Ints, positions: Floats) -> Iterator[Ints]:
    """Yield the row indices of each spectrum. A group that repeats its axis holds several."""
    order = np.argsort(groups, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        group_positions = positions[rows]
        counts = np.unique(group_positions, return_counts=True)[1]
        if len(starts := find_axis_restarts(group_positions)):
            yield from np.split(rows, starts)
        elif counts.min() == counts.max() > 1:
            scans = rows[np.argsort(group_positions, kind="stable")].reshape(-1, counts[0])
            yield from np.sort(scans.T)
        else:
            yield rows


def _select_value_column(
    section: NumericBlock, varying: list[int], options: ReadOptions
) -> SignalSelection:
    """Select the column of spectral values among the ``varying`` columns."""
    numeric = [
        index
        for index in varying
        if not is_axis_heading(section.headings[index])
        and np.isfinite(section.get_values(index)).mean() > 0.5
        # Not a row index.
        and (index == varying[-1] or np.mean(np.diff(section.get_values(index)) == 1) < 0.8)
    ]
    if not numeric:
        raise make_axis_only_error()
    names = [make_unique_names(section.headings)[index] for index in numeric]
    signals = [index for index, name in enumerate(names) if parse_signal(name)]
    if names[1:] and options.block:
        selected_index = resolve_name_or_number(options.block, names, "block")
        return SignalSelection([numeric[selected_index]], parse_quantity(names[selected_index]), [])
    if selection := select_signal([names[index] for index in signals], options):
        return replace(selection, indices=[numeric[signals[selection.indices[0]]]])
    if names[1:] and len(signals) != 1:
        raise CalibrantError(
            t"its spectra lie one below another, and several columns could hold their values: "
            t"{format_list(names)}. Pick one with {Option('block')}.",
            code="several_blocks",
            option="block",
            choices=names,
        )
    selected_index = signals[0] if signals else 0
    skipped = format_list(f"'{name}'" for name in names if name != names[selected_index])
    messages = [make_skipped_signals_message(names[selected_index], skipped)] if skipped else []
    return SignalSelection(
        [numeric[selected_index]], parse_quantity(names[selected_index]), messages
    )
