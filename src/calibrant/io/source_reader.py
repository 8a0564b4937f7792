"""Reading of discovered files, with their IDs and labels, and the handling of failed files."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from calibrant.data import CalibrantError, format_suggestion
from calibrant.data.messages import Option, Text, join_messages, make_warning
from calibrant.io.errors import attach_source_to_errors, strip_file_name_prefix
from calibrant.io.file_discovery import SourceFile
from calibrant.io.file_reader import read_file
from calibrant.io.options import ReadOptions, find_name_index
from calibrant.io.references.join import ReferenceTables
from calibrant.io.spectrum_block import SpectrumBlock

_MAX_LISTED_FAILURES = 10


def read_source(
    source: SourceFile,
    options: ReadOptions,
    id_column: str | None,
    has_other_sources: bool,
    lenient: bool,
) -> Iterator[SpectrumBlock]:
    """Yield the blocks of ``source``, with ``file`` and ``folder`` columns where they apply."""
    for block in read_file(source.input_file, source.default_id, options, lenient):
        with attach_source_to_errors(source.input_file):
            apply_id_column(block, id_column)
        if has_other_sources or (block.id_column is None and block.ids == [source.default_id]):
            block.columns.setdefault("file", [source.file_name] * len(block))
        if source.subdirectory:
            block.columns.setdefault("folder", [source.subdirectory] * len(block))
        yield block


def apply_name_pattern(block: SpectrumBlock, source: SourceFile, options: ReadOptions) -> bool:
    """Apply ``options.name_pattern``, if any, and return whether a name matched it."""
    if not (pattern := options.name_pattern):
        return False
    with attach_source_to_errors(source.input_file):
        return pattern.apply_to_block(block, source.parse_name(pattern), source.id_prefix)


def read_sources_leniently(
    sources: list[SourceFile], options: ReadOptions
) -> Iterator[SpectrumBlock]:
    """Yield the blocks of all files, with a spectrum of NaN for each file that fails."""
    last_block = None
    failures: list[tuple[SourceFile, CalibrantError]] = []
    for source in sources:
        has_yielded = False
        try:
            for block in read_source(
                source,
                options,
                get_required_id_column(options, None),
                len(sources) > 1,
                lenient=True,
            ):
                apply_name_pattern(block, source, options)
                yield from _make_placeholder_blocks(failures, block, options)
                last_block, failures, has_yielded = block, [], True
                yield block
        except CalibrantError as error:
            if has_yielded and len(sources) == 1:
                raise
            failures.append((source, error))
    if last_block is None:
        raise merge_errors([error for _, error in failures])
    yield from _make_placeholder_blocks(failures, last_block, options)


def _make_placeholder_blocks(
    failures: list[tuple[SourceFile, CalibrantError]], template: SpectrumBlock, options: ReadOptions
) -> Iterator[SpectrumBlock]:
    """Yield a block of NaN on the axis of ``template`` per failure; empty for a skipped file."""
    for source, error in failures:
        names = [] if source.is_skippable_in_batch(error) else [source.default_id]
        values = np.full((len(names), template.values.shape[1]), np.nan)
        files = {"file": [source.file_name] * len(names)}
        reason = strip_file_name_prefix(error.message)
        message = make_warning("file_not_read", t"not read: {reason}")
        block = replace(
            template,
            values=values,
            ids=names,
            columns=files,
            messages=[message],
            source=str(source.input_file),
        )
        block.generated_ids = frozenset(names)
        apply_name_pattern(block, source, options)
        yield block


def get_required_id_column(options: ReadOptions, references: ReferenceTables | None) -> str | None:
    """Return the ``id`` column that the spectra must have; None if the reference table has it."""
    if options.is_id_disabled:
        return None
    return None if options.id and references and references.has_column(options.id) else options.id


def apply_id_column(block: SpectrumBlock, id_column: str | None) -> None:
    """Make ``id_column`` the source of the IDs, in place, if the reader used another column."""
    if (
        id_column
        and block.id_column is not None
        and find_name_index(id_column, [block.id_column]) is None
    ):
        if (index := find_name_index(id_column, list(block.columns))) is not None:
            block.id_column = list(block.columns)[index]
            pairs = zip(block.columns.pop(block.id_column), block.ids or [], strict=True)
            block.ids = [cell or name for cell, name in pairs]
            return
        names = [*filter(None, [block.id_column]), *block.columns]
        raise CalibrantError(
            t"it has no column '{id_column}' for {Option('id')}. "
            t"{format_suggestion(id_column, names)}",
            code="unknown_name",
            option="id",
            choices=names,
        )


def merge_errors(errors: list[CalibrantError]) -> CalibrantError:
    """Return one error that lists ``errors``, with the code and option of the first."""
    first = errors[0]
    if (file_count := len(errors)) == 1:
        return first
    lines: list[Text] = [t"{file_count} files cannot be read:"]
    lines += [error.message for error in errors[:_MAX_LISTED_FAILURES]]
    if file_count > _MAX_LISTED_FAILURES:
        lines.append("...")
    return type(first)(
        join_messages(lines, "\n  "),
        code=first.code,
        source=first.source,
        option=first.option,
        choices=first.choices,
    )
