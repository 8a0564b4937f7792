"""The public readers, which turn paths, streams, frames and arrays into a ``Dataset``."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from calibrant.data import CalibrantError, Dataset, Monitor, Origin, format_list
from calibrant.data.messages import Option, make_warning
from calibrant.io.axis_file import read_axis
from calibrant.io.combine import combine_blocks, get_axis_key
from calibrant.io.errors import attach_source_to_errors
from calibrant.io.file_discovery import find_source_files
from calibrant.io.frames import convert_array_to_block, convert_frame_to_blocks
from calibrant.io.header_patterns import has_id_term
from calibrant.io.input_file import InputFile, Readable, is_path_or_stream
from calibrant.io.limits import MAX_VALUES, check_limit
from calibrant.io.options import ReadOptions
from calibrant.io.postprocess import apply_options, make_quantity_mismatch_error
from calibrant.io.references.join import ReferenceTables
from calibrant.io.source_reader import (
    apply_id_column,
    apply_name_pattern,
    get_required_id_column,
    merge_errors,
    read_source,
    read_sources_leniently,
)
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.tables.reference_table import iter_grids, parse_text_table

type DataSource = Dataset | Readable | Sequence[Readable] | pd.DataFrame | pd.Series | ArrayLike
type ReferenceSource = Readable | pd.DataFrame

_CHUNK_VALUES = 1_000_000
_MAX_SIGNAL_COLUMNS = 8


def read(
    *paths: Readable,
    references: ReferenceSource | None = None,
    monitor: Monitor | None = None,
    **options: Any,
) -> Dataset:
    r"""Read spectra from tables, instrument files and directories.

    Parameters
    ----------
    *paths : path or binary stream
        Files, directories or wildcard patterns. A stream needs a ``name`` attribute, and is read
        like a file of that name.
    references : path, binary stream or DataFrame, optional
        A table of reference values, which is joined by sample ID or file name.
    monitor : Monitor, optional
        Receives the progress, and may cancel the reading.
    **options
        The reading options ``id``, ``unit``, ``quantity``, ``sheet``, ``reference_sheet``,
        ``matrix``, ``block``, ``orientation``, ``decimal``, ``encoding``, ``align``, ``by_row``,
        ``axis``, ``channels`` and ``name_pattern``.

    Returns
    -------
    Dataset
        One row per scan. Its ``notes`` report everything that was skipped or not matched.

    Raises
    ------
    CalibrantError
        If a file is unreadable or ambiguous. Its ``option`` names the keyword that resolves it.

    Examples
    --------
    >>> from io import BytesIO
    >>> file = BytesIO(b"sample,fat,1100 nm,1102 nm\nA1,22.5,0.25,0.27\nA2,8.1,0.31,0.35\n")
    >>> file.name = "spectra.csv"
    >>> data = read(file)
    >>> data.X.shape, data.reference("fat").tolist()
    ((2, 2), [22.5, 8.1])
    """
    read_options, monitor = _parse_options(options), monitor or Monitor()
    sources = find_source_files(
        paths, references, options.get("axis"), name_pattern=read_options.name_pattern
    )
    if references is None and read_options.reference_sheet and len(sources) == 1:
        references = paths[0] if sources[0].input_file.stream else sources[0].input_file.path
    table = None if references is None else ReferenceTables.from_input(references, read_options)
    id_column = get_required_id_column(read_options, table)
    blocks: list[SpectrumBlock] = []
    row_sources: list[str] = []
    skipped: list[CalibrantError] = []
    failures: list[CalibrantError] = []
    value_count, has_match = 0, False
    for file_count, source in enumerate(sources, 1):
        try:
            for block in read_source(
                source, read_options, id_column, len(sources) > 1, lenient=False
            ):
                has_match |= apply_name_pattern(block, source, read_options)
                blocks.append(block)
                row_sources += [source.argument] * len(block)
                with attach_source_to_errors(source.input_file):
                    value_count += block.values.size
                    check_limit(
                        value_count,
                        MAX_VALUES,
                        "values, together with the other files,",
                        "Read fewer spectra.",
                    )
        except CalibrantError as error:
            if value_count > MAX_VALUES:
                raise
            (skipped if source.is_skippable(error) else failures).append(error)
        monitor.progress("reading", file_count, len(sources))
        monitor.raise_if_cancelled()
    if failures or not blocks:
        raise merge_errors(failures or skipped)
    if read_options.name_pattern and not has_match:
        names = [name for block in blocks for name in block.ids or []]
        raise read_options.name_pattern.make_no_match_error(names)
    _raise_if_columns_are_signals(blocks, read_options)
    dataset = combine_blocks(blocks, _format_source_names(paths), read_options.align)
    messages = [
        make_warning("file_skipped", t"Skipped {error}", source=error.source) for error in skipped
    ]
    dataset = replace(
        dataset, notes=(*messages, *dataset.notes), row_sources=np.array(row_sources, object)
    )
    dataset = table.join(dataset, read_options) if table else dataset
    return _attach_origin(
        dataset, [source.input_file for source in sources], table, read_options, options
    )


def read_chunks(*paths: Readable, **options: Any) -> Iterator[Dataset]:
    """Read any number of spectra in bounded memory.

    A malformed cell, row or file gives NaN in its own spectrum and a note, instead of an error,
    unless nothing can be read at all.

    Parameters
    ----------
    *paths : path or binary stream
        Files, directories or wildcard patterns.
    **options
        The reading options of ``read``.

    Yields
    ------
    Dataset
        Consecutive scans that share an axis and a quantity. Chunks may differ in both.

    Examples
    --------
    >>> sum(len(chunk) for chunk in read_chunks("scans"))  # doctest: +SKIP
    12000
    """
    read_options = _parse_options(options)
    pending: list[SpectrumBlock] = []
    value_count = 0
    sources = find_source_files(paths, options.get("axis"), name_pattern=read_options.name_pattern)
    for block in read_sources_leniently(sources, read_options):
        if pending and (
            _get_chunk_compatibility_key(block) != _get_chunk_compatibility_key(pending[0])
            or (value_count >= _CHUNK_VALUES and len(block))
        ):
            yield combine_blocks(pending, _format_source_names([block.source for block in pending]))
            pending, value_count = [], 0
        pending.append(block)
        value_count += block.values.size
    yield combine_blocks(pending, _format_source_names([block.source for block in pending]))


def as_dataset(
    data: DataSource,
    references: ReferenceSource | None = None,
    monitor: Monitor | None = None,
    **options: Any,
) -> Dataset:
    """Convert any supported input to a ``Dataset``.

    Parameters
    ----------
    data : Dataset, path, list of paths, DataFrame, Series or array-like
        A frame has one row per scan, and its spectral columns are labelled by position. An array
        has shape (n_scans, n_channels).
    references : path, binary stream or DataFrame, optional
        A table of reference values to join.
    monitor : Monitor, optional
        Receives the progress of reading files.
    **options
        The reading options of ``read``.

    Returns
    -------
    Dataset
        ``data`` itself if it is a dataset and no references or options are given.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"sample": ["A1", "A2"], 1100: [0.25, 0.31], 1102: [0.27, 0.35]})
    >>> as_dataset(frame, unit="nm").axis.labels
    ['1100 nm', '1102 nm']
    """
    paths: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if all(map(is_path_or_stream, paths)):
        return read(*paths, references=references, monitor=monitor, **options)
    read_options = _parse_options(options)
    table = None if references is None else ReferenceTables.from_input(references, read_options)
    if not isinstance(data, Dataset):
        data = data.to_frame().T if isinstance(data, pd.Series) else data
        with attach_source_to_errors("the data"):
            is_frame = isinstance(data, pd.DataFrame)
            blocks = (
                convert_frame_to_blocks(data, read_options)
                if is_frame
                else [convert_array_to_block(data, read_options)]
            )
            selected = [
                candidate
                for candidate in blocks
                if read_options.quantity in (None, candidate.quantity or read_options.quantity)
            ]
            if not selected:
                raise make_quantity_mismatch_error(
                    {block.quantity for block in blocks}, read_options.quantity
                )
            for block in selected:
                apply_id_column(block, get_required_id_column(read_options, table))
                apply_options(block, read_options)
        data = combine_blocks(selected, "the data")
    name_pattern = read_options.name_pattern
    # A second application would shorten the sample IDs again.
    if name_pattern and data.origin.options.get("name_pattern") != name_pattern.text:
        data = name_pattern.apply_to_dataset(data)
    return _attach_origin(
        table.join(data, read_options) if table else data, [], table, read_options, options
    )


def read_table(path: Readable, **options: Any) -> pd.DataFrame:
    r"""Read a table without spectra from delimited text or a workbook.

    Parameters
    ----------
    path : path or binary stream
        The file to read.
    **options
        The reading options ``sheet``, ``decimal`` and ``encoding``.

    Returns
    -------
    DataFrame
        Text cells. Numbers outside ID columns are normalized to a decimal point.

    Examples
    --------
    >>> from io import BytesIO
    >>> file = BytesIO(b"sample;fat\n007;22,5\n")
    >>> file.name = "lab.csv"
    >>> read_table(file).to_dict("list")
    {'sample': ['007'], 'fat': ['22.5']}
    """
    read_options = ReadOptions.from_kwargs(options)
    with attach_source_to_errors(file := InputFile(path)):
        table = next(
            map(parse_text_table, iter_grids(file, read_options, read_options.sheet, "sheet"))
        )
        columns = {
            name: cells if has_id_term(name) else table.number_parser.normalize_column(cells)
            for name, cells in table.columns.items()
        }
    return pd.DataFrame(columns, dtype=object)


def _parse_options(options: dict[str, Any]) -> ReadOptions:
    """Validate ``options``, and read the ``axis`` file if one is given."""
    read_options = ReadOptions.from_kwargs(options)
    if options.get("axis") is None:
        return read_options
    return replace(read_options, external_axis=read_axis(InputFile(options["axis"]), read_options))


def _attach_origin(
    data: Dataset,
    files: list[InputFile],
    table: ReferenceTables | None,
    read_options: ReadOptions,
    options: dict[str, Any],
) -> Dataset:
    """Return ``data`` with its input files and options recorded, as a study file stores them."""
    axis = read_options.external_axis.file if read_options.external_axis else None
    inputs = filter(None, [*files, table.file if table else None, axis])
    paths = (file.path.absolute() for file in inputs if file.is_on_disk)
    stored_options = {
        name: value if isinstance(value, int) else str(value)
        for name, value in options.items()
        if value is not None and value is not False
    }
    if axis:
        stored_options["axis"] = str(axis.path.absolute() if axis.is_on_disk else axis)
    if read_options.channels:
        stored_options["channels"] = "{}:{}".format(*read_options.channels)
    origin = Origin((*data.origin.files, *paths), {**data.origin.options, **stored_options})
    return data if origin == data.origin else replace(data, origin=origin)


def _get_chunk_compatibility_key(block: SpectrumBlock) -> tuple[object, ...]:
    """Return a key that is equal for blocks that can share a chunk."""
    return get_axis_key(block), block.unit, block.quantity


def _raise_if_columns_are_signals(blocks: list[SpectrumBlock], options: ReadOptions) -> None:
    """Raise if many files have the same few column headings, which suggests signals of one scan.

    Headings that differ only in a number are replicates, and are accepted.
    """
    headings_by_file: defaultdict[str, list[Any]] = defaultdict(list)
    for block in blocks:
        headings_by_file[block.source] += (
            block.ids if block.is_column_layout and block.ids else [None]
        )
    headings = next(iter(headings_by_file.values()))
    if options.orientation or not 1 < len(set(headings)) == len(headings) <= _MAX_SIGNAL_COLUMNS:
        return
    are_numbered = len({re.sub(r"\d+", "", name) for name in headings}) == 1
    if (
        not are_numbered
        and len(headings_by_file) > max(len(headings), 3)
        and all(other == headings for other in headings_by_file.values())
    ):
        file_count = len(headings_by_file)
        raise CalibrantError(
            t"All {file_count} files have the columns {format_list(headings)}. If these are "
            t"signals of "
            t"one scan, pick one with {Option('block')}. If they are samples, use "
            t"{Option('orientation', 'columns')}.",
            code="several_blocks",
            option="block",
            choices=headings,
        )


def _format_source_names(paths: Iterable[Readable]) -> str:
    return format_list(dict.fromkeys(str(InputFile(path)) for path in paths), 2)
