"""The join of a reference table to a dataset. Unmatched rows and scans are reported by name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data import CalibrantError, Dataset, format_list
from calibrant.data.messages import Message, Option, SampleIds, Text, make_info, make_warning
from calibrant.data.references import parse_references
from calibrant.io.errors import attach_source_to_errors
from calibrant.io.frames import convert_frame_to_table
from calibrant.io.header_patterns import get_id_column_priority, has_id_term
from calibrant.io.input_file import InputFile
from calibrant.io.options import ReadOptions, find_name_index
from calibrant.io.references.id_matching import get_sample_id, match_reference_keys
from calibrant.io.references.positional_join import (
    make_row_count_error,
    match_rows_by_position,
    resolve_ids_by_position,
)
from calibrant.io.tables.numbers import NUMBER
from calibrant.io.tables.reference_table import TextTable, iter_grids, parse_text_table

type _JoinResult = tuple[TextTable, list[str], dict[str, list[str]]]
_MAX_LISTED_NAMES = 50
_CENSORED = re.compile(r"[<>≤≥]=? ?([\d.,]|LO[DQ])", re.IGNORECASE)


@dataclass(frozen=True)
class ReferenceTables:
    """The tables of a reference file: one for text, and one per sheet for a workbook."""

    source: str
    tables: list[TextTable]
    file: InputFile | None = None

    @classmethod
    def from_input(cls, source: Any, options: ReadOptions) -> ReferenceTables:
        """Read the tables of a path, a stream, a data frame, a series or an array."""
        if isinstance(source, pd.Series | np.ndarray):
            source = pd.DataFrame(source).rename(
                columns=lambda label: label if isinstance(label, str) else f"column {label + 1}"
            )
        if isinstance(source, pd.DataFrame):
            return cls("the references", [convert_frame_to_table(source)])
        with attach_source_to_errors(file := InputFile(source)):
            sheets = iter_grids(file, options, options.reference_sheet, "reference_sheet")
            return cls(str(file), list(map(parse_text_table, sheets)), file)

    def has_column(self, name: str) -> bool:
        return any(find_name_index(name, list(table.columns)) is not None for table in self.tables)

    def join(self, dataset: Dataset, options: ReadOptions) -> Dataset:
        """Return ``dataset`` with the reference columns, and replicates under their sample's ID."""
        messages: list[Message] = []
        with attach_source_to_errors(self.source):
            join = self._join_by_row if options.by_row else self._join_by_id
            table, ids, columns = join(dataset, options, messages)
        return replace(
            dataset,
            ids=np.array(ids, dtype=object),
            columns=pd.DataFrame(columns, dtype=object),
            notes=(*dataset.notes, *(message.add_source(self.source) for message in messages)),
            metadata=tuple(
                name
                for name in dataset.metadata
                if find_name_index(name, list(table.columns)) is None
            ),
        )

    @property
    def _candidate_tables(self) -> list[TextTable]:
        return [table for table in self.tables if not _has_spectral_headings(table)] or self.tables

    def _join_by_row(
        self, dataset: Dataset, options: ReadOptions, messages: list[Message]
    ) -> _JoinResult:
        ids = list(dataset.ids)
        matching_tables = [
            table for table in self._candidate_tables if match_rows_by_position(table, ids)
        ]
        if not matching_tables:
            raise make_row_count_error(max(self._candidate_tables, key=len), ids)
        table = _select_sheet(dict.fromkeys(matching_tables, ""))
        rows = match_rows_by_position(table, ids) or []
        key, ids = resolve_ids_by_position(table, rows, ids, options.id)
        rows_by_scan = [[] if row is None else [row] for row in rows]
        return table, ids, _join_columns(dataset, table, key, rows_by_scan, ids, messages)

    def _join_by_id(
        self, dataset: Dataset, options: ReadOptions, messages: list[Message]
    ) -> _JoinResult:
        table, key, keys = self._find_best_match(dataset, options)
        rows = defaultdict(list)
        for row, name in enumerate(table.columns[key]):
            rows[name].append(row)
        ids = [
            get_sample_id(scan_id, matched_key) if matched_key else scan_id
            for scan_id, matched_key in zip(dataset.ids, keys, strict=True)
        ]
        columns = _join_columns(
            dataset,
            table,
            key,
            [rows[matched_key] if matched_key else [] for matched_key in keys],
            ids,
            messages,
        )
        used_keys = set(keys)
        renamed = (
            f"{old} as {new}" for old, new in zip(dataset.ids, ids, strict=True) if old != new
        )
        unmatched = (name for name, scan_key in zip(ids, keys, strict=True) if not scan_key)
        if examples := format_list(dict.fromkeys(renamed), 4):
            messages.append(
                make_info("replicates_renamed", t"scans that took their sample's ID: {examples}.")
            )
        _append_sample_warning(messages, "no_reference_row", "no row for the spectra", unmatched)
        unused = (name for name in rows if name and name not in used_keys)
        _append_sample_warning(messages, "unused_reference_rows", "no spectrum for", unused)
        repeated = (name for name in rows if name and name in used_keys and len(rows[name]) > 1)
        _append_sample_warning(
            messages, "repeated_reference_ids", "listed more than once", repeated
        )
        if row_count := len(rows[""]):
            messages.append(
                make_warning(
                    "reference_rows_without_id",
                    t"{row_count} rows have nothing under '{key}' and were not used.",
                )
            )
        return table, ids, columns

    def _find_best_match(
        self, dataset: Dataset, options: ReadOptions
    ) -> tuple[TextTable, str, list[str | None]]:
        """Return the table and column that match the most scans, and the key of each scan."""
        files = list(dataset.columns["file"]) if "file" in dataset.columns else [""] * len(dataset)
        files = [str(file) for file in files]
        ids = list(dataset.ids)
        tables = self._candidate_tables
        # {sample} declares the whole sample ID, so no part of it is a replicate suffix.
        strip_suffixes = not (options.name_pattern and options.name_pattern.has_sample_field)
        attempts = [
            (table, key, match_reference_keys(ids, files, table.columns[key], strip_suffixes))
            for table in tables
            for key in _list_key_columns(table, options.id)
        ]
        if not any(any(keys) for _, _, keys in attempts):
            table, key, _ = (
                attempts[0]
                if attempts
                else (TextTable({"": []}, tables[0].number_parser), "", None)
            )
            table_ids, scan_ids = (
                format_list(table.columns[key], 4) or "nothing",
                SampleIds(dict.fromkeys(ids), 4),
            )
            description = (
                t"none of its IDs matches a spectrum. Its column '{key}' has {table_ids}; "
                t"the spectra are {scan_ids}. Put headings above the table and spell the IDs alike"
            )
            if any(match_rows_by_position(table, ids) for table in tables):
                raise CalibrantError(
                    t"{description}, or use {Option('by_row', True)} if its rows are in the order "
                    t"of the spectra.",
                    code="no_matching_id",
                    option="by_row",
                )
            raise CalibrantError(
                t"{description}, or name their column with {Option('id')}.",
                code="no_matching_id",
                option="id",
                choices=list(table.columns),
            )
        best: dict[TextTable, tuple[str, list[str | None]]] = {}
        for table, key, keys in attempts:
            if sum(map(bool, keys)) > sum(map(bool, best.get(table, ("", []))[1])):
                best[table] = key, keys
        table = _select_sheet({table: key for table, (key, _) in best.items()})
        return table, *best[table]


def _select_sheet(id_columns: dict[TextTable, str]) -> TextTable:
    """Return the only matching table with numeric values. ``id_columns`` names each one's key."""
    with_numbers = [
        table
        for table, key in id_columns.items()
        if any(
            any(map(NUMBER.fullmatch, table.columns[name])) for name in table.columns.keys() - {key}
        )
    ]
    first, *rest = with_numbers or id_columns
    if rest:
        names = [table.sheet or "" for table in [first, *rest]]
        raise CalibrantError(
            t"several sheets could hold the references: {format_list(map(repr, names), 30)}. Pick "
            t"one "
            t"with {Option('reference_sheet')}.",
            code="several_sheets",
            option="reference_sheet",
            choices=names,
        )
    return first


def _has_spectral_headings(table: TextTable) -> bool:
    """Return whether most headings of ``table`` are positions or column numbers."""
    numbered = sum(bool(re.match(r"[-+]?\d|(column |[xXV])\d", name)) for name in table.columns)
    return numbered > max(len(table.columns) / 2, 2)


def _list_key_columns(table: TextTable, requested_column: str | None) -> list[str]:
    """Return the candidate ID columns. A numeric one must be named like an ID, or come first."""
    names = list(table.columns)
    if requested_column and (index := find_name_index(requested_column, names)) is not None:
        return [names[index]]
    id_columns = sorted(
        filter(has_id_term, names),
        key=lambda name: (get_id_column_priority(name) is None, get_id_column_priority(name)),
    )
    text_columns = [
        name
        for name, cells in table.columns.items()
        if not any(map(NUMBER.fullmatch, cells)) and len(set(cells)) > len(cells) / 4
    ]
    return list(dict.fromkeys([*(id_columns or names[:1]), *text_columns[:20]]))


def _join_columns(
    dataset: Dataset,
    table: TextTable,
    key: str,
    rows: list[list[int]],
    ids: list[str],
    messages: list[Message],
) -> dict[str, list[str]]:
    """Return the columns of ``dataset`` merged with those of ``table``, and append to ``messages``.

    ``rows`` lists the table rows of each scan, and ``key`` names the table's ID column.
    """
    columns = {str(name): list(dataset.labels(name)) for name in dataset.columns}
    dataset_names = list(columns)
    for name, cells in table.columns.items():
        if name == key:
            continue
        cells = table.number_parser.normalize_column(cells)
        index = find_name_index(name, dataset_names)
        name = name if index is None else dataset_names[index]
        # The reference table's time or instrument overrides the instrument file's metadata.
        existing_cells = (
            [""] * len(ids) if name in dataset.metadata else columns.get(name, [""] * len(ids))
        )
        entries = [
            _deduplicate_cells([old, *(cells[row] for row in row_indices)])
            for old, row_indices in zip(existing_cells, rows, strict=True)
        ]
        # Conflicting values stay text, so a calibration excludes the row and reports it.
        columns[name] = [" or ".join(values) for values in entries]
        pairs = list(zip(ids, columns[name], entries, strict=True))
        conflicts = [(sample, cell) for sample, cell, values in pairs if len(values) > 1]
        _append_cell_warning(
            messages,
            "conflicting_references",
            t"conflicting values of {name}, none of them used",
            conflicts,
        )
        is_number = np.isfinite(parse_references(columns[name]).values)
        non_numeric = [
            (sample, cell)
            for (sample, cell, values), is_parsed in zip(pairs, is_number, strict=True)
            if len(values) == 1 and not is_parsed
        ]
        if len(non_numeric) < sum(map(bool, entries)) / 2 or any(
            _CENSORED.match(cell) for _, cell in non_numeric
        ):
            _append_cell_warning(
                messages, "non_numeric_references", t"{name} is not a number for", non_numeric
            )
    return columns


def _deduplicate_cells(cells: list[str]) -> list[str]:
    """Return the distinct non-empty cells. Equal numbers, such as 2.5 and 2.50, count once."""
    filled = filter(None, cells)
    return list(
        {
            float(cell) if NUMBER.fullmatch(cell) and "," not in cell else cell: cell
            for cell in filled
        }.values()
    )


def _append_sample_warning(
    messages: list[Message], code: str, description: str, ids: Iterable[str]
) -> None:
    """Append a warning that lists the distinct ``ids``, if there are any."""
    samples = SampleIds(dict.fromkeys(ids), _MAX_LISTED_NAMES)
    if samples.ids:
        messages.append(make_warning(code, t"{description}: {samples}."))


def _append_cell_warning(
    messages: list[Message], code: str, description: Text, cells: list[tuple[str, str]]
) -> None:
    """Append a warning that lists the distinct ``(sample_id, cell)`` pairs, if there are any."""
    if entries := format_list(
        (f"{sample} ({cell})" for sample, cell in dict.fromkeys(cells)), _MAX_LISTED_NAMES
    ):
        messages.append(make_warning(code, t"{description}: {entries}."))
