"""Reading of a single file in any format, with a sample ID for each of its spectra."""

import logging
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np

from calibrant.data.messages import SampleIds, make_warning
from calibrant.io.errors import attach_source_to_errors
from calibrant.io.format_detection import detect_format
from calibrant.io.input_file import InputFile
from calibrant.io.instruments.binary import read_all_bytes
from calibrant.io.options import ReadOptions
from calibrant.io.postprocess import apply_options, make_quantity_mismatch_error
from calibrant.io.spectrum_block import SpectrumBlock, select_spectrum
from calibrant.io.tables.reader import read_text, read_workbook

logger = logging.getLogger(__name__)

_TABLE_READERS = {"text": read_text, "workbook": read_workbook}
# In these formats ``block`` selects one of several spectra; in others, a version of one spectrum.
_MULTI_SPECTRUM_FORMATS = ("jcamp", "omnic", "spc", "renishaw", "foss", "nircal")


def get_default_sample_id(path: Path) -> str:
    """Return the file name without its extension, unless that is a scan number (``A12.0``)."""
    return path.name if path.suffix[1:].isdecimal() else path.stem


def read_file(
    file: InputFile, default_id: str, options: ReadOptions, lenient: bool
) -> Iterator[SpectrumBlock]:
    """Yield the spectra of ``file`` in blocks. IDs that the file lacks derive from ``default_id``.

    With ``lenient``, a malformed table row gives a spectrum of NaN instead of an error.
    """
    logger.info("Reading %s", file)
    with attach_source_to_errors(file), file.open() as stream:
        file_format = detect_format(stream, file.path.suffix)
        if file_format in _TABLE_READERS:
            blocks = _TABLE_READERS[file_format](stream, options, lenient)
        else:
            blocks = iter(
                _read_instrument_file(
                    read_all_bytes(stream), file_format, file.path.suffix, default_id, options
                )
            )
        skipped_quantities: set[str | None] = set()
        total_count = selected_count = 0
        for block in blocks:
            _assign_missing_ids(block, default_id, total_count)
            total_count += len(block)
            if options.quantity and block.quantity not in (None, options.quantity):
                skipped_quantities.add(block.quantity)
                continue
            selected_count += len(block)
            block.source = str(file)
            apply_options(block, options)
            yield block
        if not selected_count:
            raise make_quantity_mismatch_error(skipped_quantities, options.quantity)


def _read_instrument_file(
    raw: bytes, file_format: str, suffix: str, default_id: str, options: ReadOptions
) -> list[SpectrumBlock]:
    """Parse ``raw`` with the module ``instruments.<file_format>``, and assign sample IDs."""
    with np.errstate(all="ignore"):  # Non-finite values are reported later, by sample.
        read = import_module(f"calibrant.io.instruments.{file_format}").read
        blocks = read(raw, options, suffix) if file_format == "avantes" else read(raw, options)
        for block in blocks:
            block.values = block.values.astype(np.float64)
    titles = [title for block in blocks for title in block.ids or [""] * len(block)]
    is_generated = len(set(titles)) == 1 and not blocks[0].id_column
    if is_generated:
        titles = (
            [f"{default_id}_{n}" for n in range(1, len(titles) + 1)] if titles[1:] else [default_id]
        )
    remaining = iter(titles)
    for block in blocks:
        block.ids = [next(remaining) for _ in range(len(block))]
        block.generated_ids = frozenset(block.ids if is_generated else ())
    if options.block and file_format in _MULTI_SPECTRUM_FORMATS and not blocks[0].signal:
        return [select_spectrum(blocks, options.block)]
    return blocks


def _assign_missing_ids(block: SpectrumBlock, default_id: str, row_offset: int) -> None:
    """Number the spectra without an ID, in place. ``row_offset`` spectra precede ``block``."""
    if block.ids is None and block.id_column is None and len(block) == 1:
        block.ids, block.generated_ids = [default_id], frozenset([default_id])
    file_ids = block.ids or [""] * len(block)
    block.ids = [
        file_id or f"{default_id}_{number}"
        for number, file_id in enumerate(file_ids, row_offset + 1)
    ]
    block.generated_ids |= frozenset(block.ids).difference(file_ids)
    if any(file_ids) and not all(file_ids):
        samples = SampleIds(
            sample_id for sample_id, file_id in zip(block.ids, file_ids, strict=True) if not file_id
        )
        block.messages.append(
            make_warning("ids_generated", t"spectra without an ID were named {samples}.")
        )
