"""Reader for Avantes AvaSoft 8 files: sample, dark and reference counts per spectrometer.

The stored mode code differs between versions, so the file extension determines the quantity.
"""

import numpy as np

from calibrant.data import CalibrantError, format_list
from calibrant.data.messages import Option
from calibrant.io.errors import make_unsupported_format_error
from calibrant.io.instruments.binary import (
    check_byte_range,
    decode_string,
    read_array,
    unpack,
    validate_point_count,
)
from calibrant.io.options import ReadOptions, resolve_name_or_number
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.timestamps import format_packed_time

_FIRST_CHANNEL_OFFSET, _HEADER_SIZE, _CHANNEL_GAP_SIZE = 6, 322, 10
_QUANTITY_BY_SUFFIX = {
    ".rfl": "reflectance",
    ".trm": "transmittance",
    ".abs": "absorbance",
    ".raw": "intensity",
    ".rwd": "intensity",
}


def read(raw: bytes, options: ReadOptions, suffix: str) -> list[SpectrumBlock]:
    """Return the spectrum that ``suffix`` or the ``quantity`` option specifies, from the counts."""
    mode = suffix.lower()[:4]
    if mode in (".irr", ".rir") and options.quantity != "intensity":
        raise make_unsupported_format_error("an Avantes irradiance file", "ASCII in AvaSoft")
    start = _find_channel_offset(raw, options)
    serial, first, last, time = unpack("<8x10s65xHH41xI", raw, start)
    point_count = validate_point_count(last - first + 1)
    stored = read_array("<f4", 4 * point_count, raw, start + _HEADER_SIZE).astype(np.float64)
    positions, sample, dark, reference = stored.reshape(4, point_count)
    quantity = options.quantity or _QUANTITY_BY_SUFFIX.get(mode)
    available = ["intensity"]
    if reference.any():
        available += ["reflectance", "transmittance", "absorbance"]
    if quantity not in available:
        raise CalibrantError(
            t"this Avantes file can give {' or '.join(available)}. Pick one with "
            t"{Option('quantity')}.",
            code="unknown_quantity",
            option="quantity",
            choices=available,
        )
    if quantity == "intensity":
        values = sample if mode == ".raw" else sample - dark
    else:
        ratio = (sample - dark) / (reference - dark)
        values = -np.log10(ratio) if quantity == "absorbance" else 100 * ratio
    block = SpectrumBlock(positions, values, "nm", quantity)
    block.add_acquisition_metadata(format_packed_time(time), serial=decode_string(serial))
    return [block]


def _find_channel_offset(raw: bytes, options: ReadOptions) -> int:
    """Return the byte offset of the only spectrometer, or of the one that ``block`` names."""
    starts, serials, offset = [], [], _FIRST_CHANNEL_OFFSET
    for _ in range(max(1, unpack("5xB", raw, 0)[0])):
        size, serial = unpack("<I4x10s", raw, offset)
        check_byte_range(raw, offset, size)
        starts.append(offset)
        serials.append(decode_string(serial))
        offset += size + _CHANNEL_GAP_SIZE
    if len(starts) == 1:
        return starts[0]
    if options.block:
        return starts[resolve_name_or_number(options.block, serials, "block")]
    raise CalibrantError(
        t"it holds the spectrometers {format_list(serials, 9)}. Pick one with {Option('block')}.",
        code="several_blocks",
        option="block",
        choices=serials,
    )
