"""Reader for PerkinElmer .sp files: one block of tagged members, each with a type code."""

import re

from calibrant.io.errors import (
    make_background_error,
    make_corrupt_file_error,
    make_interferogram_error,
)
from calibrant.io.header_patterns import parse_quantity, parse_unit
from calibrant.io.instruments.binary import (
    check_byte_range,
    decode_string,
    make_uniform_axis,
    read_array,
    unpack,
)
from calibrant.io.options import ReadOptions
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.timestamps import normalize_timestamp

_FIRST_BLOCK_OFFSET, _DATA_SET, _HISTORY = 44, 120, 35711
_TIME = re.compile(rb" [A-Za-z]{3} \d\d \d\d:\d\d:\d\d \d{4}")
_INSTRUMENT = [
    re.compile(tag + rb"\x8b.{4}#u(.)\0(.{0,40})", re.DOTALL) for tag in (b"\xfd", b"\xfe")
]
_RANGE, _POINTS, _X_LABEL, _Y_LABEL, _FILE_TYPE, _VALUES = 35698, 35701, 35703, 35704, 35707, 35708


def read(raw: bytes, options: ReadOptions) -> list[SpectrumBlock]:
    members = _read_members(raw)
    if not {_RANGE, _POINTS, _VALUES} <= members.keys():
        raise make_corrupt_file_error("it lacks its range or its values")
    x_label, y_label, file_type = (
        decode_string(members.get(tag, b"")[4:]) for tag in (_X_LABEL, _Y_LABEL, _FILE_TYPE)
    )
    if "interferogram" in file_type.lower():
        raise make_interferogram_error()
    if "background" in file_type.lower() and options.quantity != "intensity":
        raise make_background_error()
    (count,) = unpack("<2xI", members[_POINTS], 0)
    (size,) = unpack("<2xI", members[_VALUES], 0)
    if size != 8 * count:
        raise make_corrupt_file_error(t"it declares {count:,} points and holds {size // 8:,}")
    first, last = unpack("<2xdd", members[_RANGE], 0)
    values = read_array("<f8", count, members[_VALUES], 6)
    block = SpectrumBlock(
        make_uniform_axis(first, last, count), values, parse_unit(x_label), parse_quantity(y_label)
    )
    history = members.get(_HISTORY, b"")
    if times := _TIME.findall(history):  # The history lists the newest step first.
        model, serial = (
            match[2][: match[1][0]] if (match := tag.search(history)) else b""
            for tag in _INSTRUMENT
        )
        block.add_acquisition_metadata(
            normalize_timestamp(decode_string(times[-1])),
            decode_string(model),
            decode_string(serial),
        )
    return [block]


def _read_members(raw: bytes) -> dict[int, bytes]:
    """Return the content of each member of the data set, by its tag."""
    tag, size = unpack("<Hi", raw, _FIRST_BLOCK_OFFSET)
    offset = _FIRST_BLOCK_OFFSET + 6
    check_byte_range(raw, offset, size)
    if tag != _DATA_SET:
        raise make_corrupt_file_error("it does not start with a data set")
    end, members = offset + size, {}
    while offset < end:
        tag, size = unpack("<Hi", raw, offset)
        if not tag:  # padding
            break
        check_byte_range(raw, offset + 6, size)
        members[tag] = raw[offset + 6 : offset + 6 + size]
        offset += 6 + size
    return members
