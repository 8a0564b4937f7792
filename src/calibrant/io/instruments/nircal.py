"""Reader for Büchi NIRCal projects (.nir).

The file is a stream of items, each ending in a line feed: length-prefixed strings (``4/1501``),
count-prefixed lists (``20 Values``), and checksums. A list holds strings, or doubles between
``begin`` and ``end``. Each spectrum is a sequence of items around its GUID.
"""

import re
from collections.abc import Iterator

import numpy as np

from calibrant.data import CalibrantError, Floats
from calibrant.io.errors import make_corrupt_file_error, make_unsupported_format_error
from calibrant.io.header_patterns import parse_quantity, parse_unit
from calibrant.io.instruments.binary import (
    check_byte_range,
    decode_string,
    make_uniform_axis,
    read_array,
)
from calibrant.io.options import ReadOptions
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.tables.grid import format_cell, make_unique_names
from calibrant.io.timestamps import format_time_fields

type _Item = str | list[str] | Floats
_ITEM = re.compile(rb"(\d{1,9})/|(\d{1,9}) Values\n(begin\n)?|-?\d+\n")
_SPECTRUM_COUNT = re.compile(rb"\n\d+/(\d{1,9})\n7/Spectra\n")
_GUID = re.compile(rb"\n38/\{[0-9A-F-]{36}\}\n")
_MAX_LISTS = 30
# Indices into the strings that follow a spectrum's GUID.
_POINTS, _STEP, _FIRST, _UNIT, _QUANTITY, _CREATED, _SERIAL, _MODEL = 7, 8, 9, 15, 16, 19, 45, 49


def read(raw: bytes, options: ReadOptions) -> list[SpectrumBlock]:
    if not (declared := _SPECTRUM_COUNT.search(raw, 0, 1000)):
        raise _make_unsupported_variant_error()
    count = int(declared[1])
    names = next(item for item in _iter_items(raw, declared.end()) if isinstance(item, list))
    blocks: list[SpectrumBlock] = []
    offset = declared.end()
    try:
        for name in names:
            if not (guid := _GUID.search(raw, offset)):
                raise make_corrupt_file_error(
                    t"it declares {count:,} spectra and holds {len(blocks):,}"
                )
            block, offset = _read_spectrum(raw, guid.end())
            block.ids, block.id_column = [name], "sample"
            blocks.append(block)
    except (ValueError, IndexError) as error:
        raise (
            error if isinstance(error, CalibrantError) else _make_unsupported_variant_error()
        ) from None
    if len(blocks) != count or not blocks:
        raise _make_unsupported_variant_error()
    return blocks


def _read_spectrum(raw: bytes, offset: int) -> tuple[SpectrumBlock, int]:
    """Return the spectrum whose GUID ends at ``offset``, and the offset at which to continue."""
    items = _iter_items(raw, offset)
    strings = []
    while isinstance(item := next(items), str):
        strings.append(item)
    point_count, step, first = int(strings[_POINTS]), float(strings[_STEP]), float(strings[_FIRST])
    positions = make_uniform_axis(first, first + step * (point_count - 1), point_count)
    # Instrument readings come first; then the properties' names, values, limits and units.
    lists: list[_Item] = []
    while not (
        isinstance(item := next(items), np.ndarray) and len(item) == point_count and lists[5:]
    ):
        if not isinstance(item, str):
            lists.append(item)
        if lists[_MAX_LISTS:]:
            raise _make_unsupported_variant_error()
    unit = parse_unit(strings[_UNIT])
    if not unit or not isinstance(lists[2], list) or not isinstance(lists[3], np.ndarray):
        raise _make_unsupported_variant_error()
    block = SpectrumBlock(positions, item, unit, parse_quantity(strings[_QUANTITY]))
    properties = zip(make_unique_names(lists[2]), lists[3], strict=True)
    block.add_references(
        {name: [format_cell(value)] for name, value in properties if "<undef>" not in name}
    )
    time = format_time_fields(*map(int, reversed(strings[_CREATED : _CREATED + 6])))
    block.add_acquisition_metadata(time, strings[_MODEL], strings[_SERIAL])
    return block, offset + item.nbytes


def _iter_items(raw: bytes, offset: int) -> Iterator[_Item]:
    """Yield the items from ``offset`` on, without checksums. Raise at the end of the file."""
    list_items: list[str] = []
    remaining_count = 0
    while match := _ITEM.match(raw, offset):
        offset = match.end()
        if match[1]:
            check_byte_range(raw, offset, (size := int(match[1])) + 1)
            string, offset = decode_string(raw[offset : offset + size]), offset + size + 1
            if not remaining_count:
                yield string
                continue
            list_items.append(string)
            if not (remaining_count := remaining_count - 1):
                yield list_items
        elif match[3]:
            values = read_array("<f8", int(match[2]), raw, offset)
            offset += values.nbytes + 5
            if raw[offset - 5 : offset] != b"\nend\n":
                break
            yield values
        elif match[2]:
            list_items, remaining_count = [], int(match[2])
    raise make_corrupt_file_error(t"its items break off at byte {offset:,}")


def _make_unsupported_variant_error() -> CalibrantError:
    return make_unsupported_format_error("a kind of Büchi NIRCal project", "JCAMP-DX in NIRCal")
