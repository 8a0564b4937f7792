"""Streaming reader for tables with one spectrum per row."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from calibrant.data import Floats, format_list
from calibrant.data.messages import make_info
from calibrant.io.errors import make_header_only_error
from calibrant.io.header_patterns import is_summary_label, parse_quantity
from calibrant.io.options import ReadOptions
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.tables.column_roles import assign_column_roles
from calibrant.io.tables.grid import Grid, Row, get_cell, get_row_width, is_comment, normalize_cell
from calibrant.io.tables.numbers import CELL_SEPARATOR, make_non_numeric_message
from calibrant.io.tables.row_layout import RowLayout

_BATCH_VALUES = 1_000_000
_MAX_PENDING_BATCHES = 3


class RowReader:
    """Iterable of the blocks of a row layout, one batch at a time.

    A row whose width differs from the headings raises, or with ``lenient`` becomes a spectrum of
    NaN.
    """

    def __init__(self, grid: Grid, layout: RowLayout, options: ReadOptions, lenient: bool) -> None:
        self._grid, self._lenient = grid, lenient
        self._roles = assign_column_roles(grid, layout, options)
        self._heading_text = grid.head[layout.start - 1][1] if layout.has_headings else None
        self._messages = [*grid.messages, *self._roles.template.messages]

    def __iter__(self) -> Iterator[SpectrumBlock]:
        size = max(1, _BATCH_VALUES // self._roles.width)
        batches = (
            rows[index : index + size]
            for rows in self._iter_data_batches()
            for index in range(0, len(rows), size)
        )
        convert = partial(
            self._grid.number_parser.parse_matrix, width=len(self._roles.spectral_indices)
        )
        pending: deque[Callable[[], list[SpectrumBlock]]] = deque()
        # pandas releases the GIL while it converts, so the next batches are split concurrently.
        with ThreadPoolExecutor(_MAX_PENDING_BATCHES) as pool:
            for rows in batches:
                label_rows, spectra = zip(*(self._split_row(*row) for row in rows), strict=True)
                values = pool.submit(convert, list(spectra))
                pending.append(partial(self._build_blocks, rows, label_rows, spectra, values))
                if len(pending) > _MAX_PENDING_BATCHES:
                    yield from pending.popleft()()
            if not pending:
                raise make_header_only_error()
            for read in pending:
                yield from read()

    def _iter_data_batches(self) -> Iterator[list[Row]]:
        """Yield the data rows in batches, without comments, repeated headings or the footer."""
        ready: list[Row] = []
        footer: list[Row] = []
        for batch in self._grid.iter_batches(self._roles.start):
            rows = footer + [row for row in batch if not self._is_ignored_row(row[1])]
            end = len(rows)
            while end and _is_footer_row(rows[end - 1][1]):
                end -= 1
            footer = rows[end:]
            if end:
                yield ready
                ready = rows[:end]
        if footer:
            labels = format_list(f"'{get_cell(text.strip(), 0)[:30]}'" for _, text in footer)
            location = self._grid.format_location(footer[0][0])
            self._messages.append(
                make_info("footer_skipped", t"left out as a footer, from {location}: {labels}.")
            )
        yield ready

    def _is_ignored_row(self, text: str) -> bool:
        return text == self._heading_text or (
            is_comment(text) and get_row_width(text) < self._roles.min_width
        )

    def _split_row(self, line: int, text: str) -> tuple[list[str], str]:
        """Return the non-spectral cells of a row, and its spectral cells as one joined string."""
        roles = self._roles
        first, last = roles.spectral_indices[0], roles.spectral_indices[-1]
        # Faster than str.count on long rows, and it releases the GIL for the converting threads.
        count = np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord(CELL_SEPARATOR)) + 1
        if count != roles.width:
            if count < roles.min_width or get_row_width(text) > roles.width:
                error = self._grid.make_row_width_error(line, get_row_width(text), roles.min_width)
                if not self._lenient:
                    raise error
                self._messages.append(error.message.replace_fields(severity="warning"))
                text = CELL_SEPARATOR.join(text.split(CELL_SEPARATOR)[:first])
            text = text.rstrip()
            text += CELL_SEPARATOR * (roles.width - 1 - text.count(CELL_SEPARATOR))
        if (
            last - first >= len(roles.spectral_indices)
            or len(roles.spectral_indices) + len(roles.labels) < roles.width
        ):
            row = text.split(CELL_SEPARATOR)
            return [row[index] for index in roles.labels], CELL_SEPARATOR.join(
                row[index] for index in roles.spectral_indices
            )
        *before, remainder = text.split(CELL_SEPARATOR, first)
        spectrum, *after = remainder.rsplit(CELL_SEPARATOR, roles.width - 1 - last)
        return before + after, spectrum

    def _build_blocks(
        self,
        rows: list[Row],
        label_rows: tuple[list[str], ...],
        spectra: tuple[str, ...],
        converted: Future[Floats],
    ) -> list[SpectrumBlock]:
        """Combine the converted values of a batch with its labels, and split it by quantity."""
        roles, values = self._roles, converted.result()
        self._report_non_numeric_cells(rows, spectra, values)
        block = replace(roles.template, values=values, columns={}, messages=self._messages)
        self._messages = []
        roles.header.annotate_block(block)
        quantities = [block.quantity] * len(rows)
        for (index, name), raw in zip(
            roles.labels.items(), zip(*label_rows, strict=True), strict=True
        ):
            column = [normalize_cell(cell) for cell in raw]
            if index == roles.id_index:
                block.ids = column
            elif index == roles.quantity_index:
                quantities = [parse_quantity(cell) for cell in column]
            elif name != f"column {index + 1}" or any(column):
                block.columns[name] = self._grid.number_parser.normalize_column(column)
        return block.split_by_quantity(quantities)

    def _report_non_numeric_cells(
        self, rows: list[Row], spectra: tuple[str, ...], values: Floats
    ) -> None:
        non_finite = ~np.isfinite(values)
        locations = []
        for row in np.flatnonzero(non_finite.any(axis=1)):
            index = int(non_finite[row].argmax())
            cell, column = (
                get_cell(spectra[row], index)[:20],
                self._roles.spectral_indices[index] + 1,
            )
            locations.append(
                f"{self._grid.format_location(rows[row][0])}, column {column} ({cell!r})"
            )
        if locations:
            self._messages.append(make_non_numeric_message(locations))


def _is_footer_row(text: str) -> bool:
    label = get_cell(text.lstrip(), 0)
    return (
        is_summary_label(label)
        or CELL_SEPARATOR not in text
        or (get_row_width(text) == 1 and label.count(" ") > 1)
    )
