"""Reader for Bruker OPUS files, based on brukeropus.

Only spectral blocks are passed to the library, and only after their sizes are checked, because
a corrupt size sends it into an infinite loop.
"""

from typing import Any

import numpy as np
from brukeropus.file.block import FileBlock, pair_data_and_status_blocks
from brukeropus.file.data import Data, DataSeries
from brukeropus.file.parse import parse_directory

from calibrant.data import CalibrantError, format_list
from calibrant.data.messages import Option
from calibrant.io.errors import (
    BackgroundError,
    make_corrupt_file_error,
    make_interferogram_error,
    translate_library_errors,
)
from calibrant.io.instruments.binary import (
    check_byte_range,
    decode_string,
    make_uniform_axis,
    unpack,
)
from calibrant.io.options import ReadOptions, make_default_selection_message, resolve_name_or_number
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.timestamps import normalize_timestamp

_MAX_BLOCKS = 1000
_SINGLE_CHANNEL, _INTERFEROGRAM, _BACKGROUND_ROLE, _INTEGER_FORMAT = 1, 2, 2, 2
# The quantity and name of each result block type, in order of preference.
_RESULT_TYPES = {
    4: ("absorbance", "AB"),
    15: ("absorbance", "logR"),
    16: ("absorbance", "ATR"),
    19: ("absorbance", "calculated-AB"),
    12: ("reflectance", "Refl"),
    5: ("transmittance", "TR"),
    18: ("transmittance", "calculated-TR"),
    6: ("kubelka-munk", "KM"),
    10: ("intensity", "Raman"),
    11: ("intensity", "emission"),
    17: ("intensity", "PAS"),
    14: ("intensity", "power"),
}
_UNITS = {"WN": "cm-1", "MI": "um", "NM": "nm", "LGW": "cm-1"}


def read(raw: bytes, options: ReadOptions) -> list[SpectrumBlock]:
    """Return the preferred result block, or the one that ``block`` or ``quantity`` selects."""
    with translate_library_errors("OPUS file"):
        blocks = _parse_blocks(raw)
        pairs = pair_data_and_status_blocks(blocks)
        # The library drops a truncated block, and another type would be read in its place.
        if {_get_block_type(block) for block in blocks if _is_result(block)} - {
            _get_block_type(data) for data, _ in pairs
        }:
            raise make_corrupt_file_error(
                "a spectrum does not fit the number of points declared for it"
            )
        # The library lists the newest first. A spectrum takes precedence over its derivative.
        results = [pair for pair in pairs if _is_result(pair[0])]
        results.sort(
            key=lambda pair: (pair[0].type[4], list(_RESULT_TYPES).index(_get_block_type(pair[0])))
        )
        single_channels = [pair for pair in pairs if _get_block_type(pair[0]) == _SINGLE_CHANNEL]
        candidates = results + sorted(single_channels, key=lambda pair: pair[0].type[1])
        if not candidates:
            has_interferogram = any(_get_block_type(data) == _INTERFEROGRAM for data, _ in pairs)
            raise (
                make_interferogram_error()
                if has_interferogram
                else make_corrupt_file_error("it has no complete spectrum")
            )
        names = _get_block_names([data for data, _ in candidates])
        selected_index = _select_block([data for data, _ in candidates], names, options)
        status = candidates[selected_index][1].data
        spectra = _read_spectra(*candidates[selected_index])
    time = normalize_timestamp(f"{status.get('dat')} {status.get('tim')}", "dmy")
    spectra.add_acquisition_metadata(
        time, _read_text_parameter(raw, b"INS"), _read_text_parameter(raw, b"SRN")
    )
    if not options.block and len(results) > 1:
        spectra.messages.append(
            make_default_selection_message("block", names[selected_index], names)
        )
    return [spectra]


def _parse_blocks(raw: bytes) -> list[Any]:
    """Validate and parse the data blocks and their status blocks."""
    start, _, count = unpack("<3i", raw, 12)
    if not 0 < count <= _MAX_BLOCKS:
        raise make_corrupt_file_error(t"it declares {count:,} blocks")
    check_byte_range(raw, start, 12 * count)
    entries = parse_directory(raw[start : start + 12 * count])
    if sum(size for _, size, _ in entries) > 4 * len(raw):
        raise make_corrupt_file_error("its blocks are larger than the file")
    blocks = []
    for block_type, size, offset in entries:
        check_byte_range(raw, offset, size)
        block = FileBlock(raw, block_type, size, offset)
        if _get_block_type(block) not in (_SINGLE_CHANNEL, _INTERFEROGRAM, *_RESULT_TYPES):
            continue
        if block.is_data_status():
            _check_parameters(block.bytes)
        elif block.is_data_series():
            _, spectra, _, data_size, _, stored = unpack("<6i", block.bytes, 0)
            if data_size < 8 or not 0 < spectra <= 100 * size / data_size or stored > size:
                raise make_corrupt_file_error(t"it declares a series of {spectra:,} spectra")
        elif not block.is_data():
            continue
        block.parse()
        if block.parse_error:
            raise make_corrupt_file_error(t"the block at byte {offset:,} is unreadable")
        blocks.append(block)
    return blocks


def _check_parameters(raw: bytes) -> None:
    """Raise if a parameter of a status block extends beyond ``raw``."""
    offset = 0
    while offset < len(raw) and raw[offset : offset + 3] != b"END":
        (word_count,) = unpack("<h", raw, offset + 6)
        check_byte_range(raw, offset + 8, 2 * word_count)
        offset += 8 + 2 * word_count


def _read_text_parameter(raw: bytes, name: bytes) -> str:
    """Return a text parameter, stored as its name, type code 2, size in words, and text."""
    offset = raw.find(name + b"\0\x02\0")
    return decode_string(raw[offset + 8 : offset + 48]) if offset >= 0 else ""


def _get_block_type(block: Any) -> int:
    return block.type[3] % 32  # The higher bits count the channels.


def _is_background(block: Any) -> bool:
    return block.type[1] == _BACKGROUND_ROLE


def _is_result(block: Any) -> bool:
    return _get_block_type(block) in _RESULT_TYPES and not _is_background(block)


def _get_quantity(block: Any) -> str:
    return _RESULT_TYPES[_get_block_type(block)][0] if _is_result(block) else "intensity"


def _get_block_names(blocks: list[Any]) -> list[str]:
    """Return the block names that OPUS displays, with a number added to repeated ones."""
    stems = [
        _RESULT_TYPES[_get_block_type(block)][1]
        if _is_result(block)
        else "ScRf"
        if _is_background(block)
        else "ScSm"
        for block in blocks
    ]
    repeats = [stems[:index].count(stem) for index, stem in enumerate(stems)]
    return [
        f"{stem}{repeat_count + 1}" if repeat_count else stem
        for stem, repeat_count in zip(stems, repeats, strict=True)
    ]


def _select_block(blocks: list[Any], names: list[str], options: ReadOptions) -> int:
    """Return the index of the block to read."""
    if options.block:
        return resolve_name_or_number(options.block, names, "block")
    if all(map(_is_background, blocks)):
        raise BackgroundError(
            t"this is a background ({format_list(names)}) with no result spectrum. Give the files "
            t"of "
            t"samples.",
            code="background",
        )
    for index, block in enumerate(blocks):
        is_match = (
            _get_quantity(block) == options.quantity if options.quantity else _is_result(block)
        )
        if is_match and not _is_background(block):
            return index
    quantity = options.quantity or "result"
    raise CalibrantError(
        t"it has no {quantity} spectrum, only the blocks {format_list(names)} (ScSm and ScRf are "
        t"single-channel). Compute it in OPUS, or pick one with {Option('block')}.",
        code="no_result_block",
        option="block",
        choices=names,
    )


def _read_spectra(block: Any, status: Any) -> SpectrumBlock:
    parameters = status.data
    positions = make_uniform_axis(parameters["fxv"], parameters["lxv"], parameters["npt"])
    if parameters.get("dpf") == _INTEGER_FORMAT and block.is_data():
        block.data = block.data.view(np.int32)
    values = (Data if block.is_data() else DataSeries)(block, status, key="", vel=0).y
    if values.shape[-1] != len(positions):
        raise make_corrupt_file_error(
            "a spectrum does not fit the number of points declared for it"
        )
    unit = parameters.get("dxu")
    positions = np.exp(positions) if unit == "LGW" else positions
    return SpectrumBlock(positions, values, _UNITS.get(unit), _get_quantity(block))
