"""Reader for ASD (Malvern Panalytical) files.

Version 1 stores the computed spectrum. Later versions store the counts of the target and then
those of the white reference, and their ratio is returned as reflectance.
"""

import numpy as np

from calibrant.data.messages import make_warning
from calibrant.io.errors import make_corrupt_file_error
from calibrant.io.instruments.binary import (
    make_uniform_axis,
    read_array,
    unpack,
    validate_point_count,
)
from calibrant.io.options import ReadOptions
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.timestamps import format_time_fields

_HEADER_SIZE = 484
_DTYPES = {0: "<f4", 1: "<i4", 2: "<f8"}
_QUANTITIES = {1: "reflectance", 6: "transmittance", 8: "absorbance"}


def read(raw: bytes, options: ReadOptions) -> list[SpectrumBlock]:
    """Return the spectrum of an ASD file, with its time and serial number."""
    block = _read_spectrum(raw, options)
    second, minute, hour, day, month, year, serial = unpack("<160x6h228xH", raw, 0)
    time = format_time_fields(1900 + year, month + 1, day, hour, minute, second)
    block.add_acquisition_metadata(time, serial=f"ASD {serial}" if serial else "")
    return [block]


def _read_spectrum(raw: bytes, options: ReadOptions) -> SpectrumBlock:
    data_type, first, step, number_format, point_count = unpack("<186xB4xffB4xH", raw, 0)
    if number_format not in _DTYPES:
        raise make_corrupt_file_error(t"its number format is {number_format}")
    dtype = _DTYPES[number_format]
    positions = make_uniform_axis(first, first + step * (point_count - 1), point_count)
    target = read_array(dtype, validate_point_count(point_count), raw, _HEADER_SIZE)
    if not raw[2:3].isdigit() or raw[2:3] == b"1":
        return SpectrumBlock(positions, target, "nm", _QUANTITIES.get(data_type, "intensity"))
    offset = _HEADER_SIZE + target.nbytes
    has_reference, description_size = unpack("<H16xH", raw, offset)
    reference = read_array(dtype, point_count, raw, offset + 20 + description_size)
    if options.quantity == "intensity":
        return SpectrumBlock(positions, target, "nm", "intensity")
    if not reference.any() or not (has_reference or data_type in _QUANTITIES):
        message = make_warning(
            "no_white_reference", "it has no white reference, so its counts were read as intensity."
        )
        return SpectrumBlock(positions, target, "nm", "intensity", messages=[message])
    quantity = "transmittance" if _QUANTITIES.get(data_type) == "transmittance" else "reflectance"
    return SpectrumBlock(positions, target.astype(np.float64) / reference, "nm", quantity)
