"""Reader for Renishaw WiRE .wdf files, based on Renishaw's library.

The block chain is checked first, because a size of zero sends the library into an infinite loop.
"""

from io import BytesIO

import numpy as np
from wdf import Wdf, WdfBlockId, WdfDataUnit, WdfFlags

from calibrant.io.errors import (
    make_corrupt_file_error,
    make_unsupported_format_error,
    translate_library_errors,
)
from calibrant.io.instruments.binary import (
    check_byte_range,
    read_array,
    unpack,
    validate_point_count,
)
from calibrant.io.options import ReadOptions
from calibrant.io.spectrum_block import SpectrumBlock

_BLOCK_HEADER_SIZE = 16
_UNITS = {WdfDataUnit.RamanShift: "cm-1", WdfDataUnit.Nanometre: "nm", WdfDataUnit.Micron: "um"}


def read(raw: bytes, options: ReadOptions) -> list[SpectrumBlock]:
    offset = 0
    while offset < len(raw):
        (size,) = unpack("<8xQ", raw, offset)
        if size < _BLOCK_HEADER_SIZE:
            raise make_corrupt_file_error(t"the block at byte {offset:,} has no size")
        check_byte_range(raw, offset, size)
        offset += size
    with translate_library_errors("WiRE file"):
        file = Wdf()
        file.open_fd(BytesIO(raw))
        header = file.hdr
        if (
            header.flags_ & (WdfFlags.XYXY | WdfFlags.Multitrack)
            or header.npoints != header.xlistcount
        ):
            raise make_unsupported_format_error(
                "a Renishaw image or multitrack file", "text or SPC in WiRE"
            )
        point_count, axis = validate_point_count(header.npoints), file.xlist()
        block, start = file.find_section(WdfBlockId.DATA)
        # An aborted measurement reserves space for spectra that were never collected.
        spectrum_count = header.ncollected
        if not 0 < 4 * spectrum_count * point_count <= block.size - _BLOCK_HEADER_SIZE:
            raise make_corrupt_file_error(t"it declares {spectrum_count:,} spectra")
        values = read_array("<f4", spectrum_count * point_count, raw, start + _BLOCK_HEADER_SIZE)
        spectra = SpectrumBlock(
            np.array(axis),
            values.reshape(spectrum_count, point_count),
            _UNITS.get(axis.units),
            "intensity",
        )
        if header.time_start_:
            spectra.add_acquisition_metadata(f"{header.time_start:%Y-%m-%d %H:%M:%S}")
    return [spectra]
