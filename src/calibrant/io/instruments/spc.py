"""Reader for GRAMS (Galactic) .spc files: the new format in either byte order, and the old."""

import numpy as np

from calibrant.data import Floats
from calibrant.io.errors import make_corrupt_file_error, make_interferogram_error
from calibrant.io.header_patterns import parse_quantity, parse_unit
from calibrant.io.instruments.binary import (
    check_byte_range,
    decode_string,
    make_uniform_axis,
    read_array,
    separate_tied_positions,
    unpack,
    validate_point_count,
)
from calibrant.io.options import ReadOptions
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.timestamps import format_packed_time

_SHORT_VALUES, _MULTIFILE, _CUSTOM_LABELS, _PER_SUBFILE_AXES, _EXPLICIT_AXIS = (
    0x01,
    0x04,
    0x20,
    0x40,
    0x80,
)
_BIG_ENDIAN, _OLD_VERSION = 0x4C, 0x4D
_FLOAT_EXPONENT = -128
_HEADER_SIZE, _OLD_HEADER_SIZE, _SUBHEADER_SIZE = 512, 224, 32
_Y_INTERFEROGRAM, _X_INTERFEROGRAM = 1, 255
_UNITS = {1: "cm-1", 2: "um", 3: "nm", 13: "cm-1"}
_QUANTITIES = {
    2: "absorbance",
    3: "kubelka-munk",
    10: "absorbance",  # log(1/R)
    128: "transmittance",
    129: "reflectance",
    **dict.fromkeys((4, 12, 13, 14, 130, 131), "intensity"),
}


def read(raw: bytes, options: ReadOptions) -> list[SpectrumBlock]:
    flags, version = unpack("BB", raw, 0)
    if version == _OLD_VERSION:
        x_type, y_type = unpack("BB", raw, 16)
        labels, blocks = unpack("30s", raw, 194)[0], _read_old_format(raw, flags)
    else:
        x_type, y_type = unpack("BB", raw, 28)
        labels = unpack("30s", raw, 218)[0]
        blocks = _read_new_format(raw, flags, ">" if version == _BIG_ENDIAN else "<")
    if y_type == _Y_INTERFEROGRAM or x_type == _X_INTERFEROGRAM:
        raise make_interferogram_error()
    x_label, _, y_label = (labels if flags & _CUSTOM_LABELS else b"").partition(b"\0")
    for block in blocks:
        block.unit = parse_unit(decode_string(x_label)) or _UNITS.get(x_type)
        block.quantity = parse_quantity(decode_string(y_label)) or _QUANTITIES.get(y_type)
        if version != _OLD_VERSION:
            time, source = unpack(f"{'>' if version == _BIG_ENDIAN else '<'}I9x9s", raw, 32)
            block.add_acquisition_metadata(format_packed_time(time), decode_string(source))
    return blocks


def _read_new_format(raw: bytes, flags: int, byte_order: str) -> list[SpectrumBlock]:
    exponent, count, first, last, subfile_count = unpack(f"{byte_order}3xbIddI", raw, 0)
    subfile_count = subfile_count if flags & _MULTIFILE else 1
    if not 0 < subfile_count <= len(raw) // _SUBHEADER_SIZE:
        raise make_corrupt_file_error(t"it declares {subfile_count:,} spectra")
    offset = _HEADER_SIZE
    # With one axis per subfile, the point count field holds a directory offset or zero.
    directory = count if flags & _PER_SUBFILE_AXES else 0
    if flags & _EXPLICIT_AXIS and not flags & _PER_SUBFILE_AXES:
        positions = read_array(f"{byte_order}f4", validate_point_count(count), raw, offset)
        offset += 4 * count
    elif not flags & _PER_SUBFILE_AXES:
        positions = make_uniform_axis(first, last, count)
    blocks, rows, consumed_bytes = [], [], 0
    for subfile in range(subfile_count):
        if directory and flags & _MULTIFILE:
            (offset,) = unpack(f"{byte_order}I8x", raw, directory + 12 * subfile)
        subfile_exponent, subfile_point_count = unpack(f"{byte_order}xb14xI12x", raw, offset)
        offset += _SUBHEADER_SIZE
        if flags & _PER_SUBFILE_AXES:
            count = validate_point_count(subfile_point_count)
            positions = read_array(f"{byte_order}f4", count, raw, offset)
            offset += 4 * count
        scale = subfile_exponent if flags & _MULTIFILE and exponent != _FLOAT_EXPONENT else exponent
        dtype = "f4" if scale == _FLOAT_EXPONENT else "i2" if flags & _SHORT_VALUES else "i4"
        stored = read_array(byte_order + dtype, count, raw, offset)
        offset += stored.nbytes
        check_byte_range(raw, 0, consumed_bytes := consumed_bytes + stored.nbytes)
        values = stored if scale == _FLOAT_EXPONENT else _decode_fixed_point(stored, scale)
        if flags & _PER_SUBFILE_AXES:
            blocks.append(separate_tied_positions(SpectrumBlock(positions, values)))
        else:
            rows.append(values)
    return blocks or [separate_tied_positions(SpectrumBlock(positions, np.array(rows)))]


def _read_old_format(raw: bytes, flags: int) -> list[SpectrumBlock]:
    exponent, declared, first, last = unpack("<2xhfff", raw, 0)
    count = validate_point_count(declared)
    size = _SUBHEADER_SIZE + count * (2 if flags & _SHORT_VALUES else 4)
    subfile_count = 1
    if flags & _MULTIFILE:  # The old header has no subfile count.
        subfile_count, remainder = divmod(len(raw) - _OLD_HEADER_SIZE, size)
        if remainder or not subfile_count:
            raise make_corrupt_file_error("its last spectrum is incomplete")
    rows = []
    for offset in range(_OLD_HEADER_SIZE, _OLD_HEADER_SIZE + subfile_count * size, size):
        scale = unpack("xb", raw, offset)[0] if flags & _MULTIFILE else exponent
        if flags & _SHORT_VALUES:
            stored = read_array("<i2", count, raw, offset + _SUBHEADER_SIZE)
        else:  # The high word comes first.
            words = read_array("<u2", 2 * count, raw, offset + _SUBHEADER_SIZE).reshape(count, 2)
            stored = words[:, ::-1].copy().view("<i4").ravel()
        rows.append(_decode_fixed_point(stored, scale))
    return [SpectrumBlock(make_uniform_axis(first, last, count), np.array(rows))]


def _decode_fixed_point(integers: Floats, exponent: int) -> Floats:
    """Return ``integers`` as fractions of their full range, times ``2**exponent``."""
    return np.ldexp(integers.astype(np.float64), exponent - 8 * integers.itemsize)
