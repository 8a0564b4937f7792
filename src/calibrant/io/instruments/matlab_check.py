"""Structural validation of version 5 MAT-files, because SciPy crashes on corrupt ones."""

import math
import zlib

from calibrant.io.errors import make_corrupt_file_error
from calibrant.io.instruments.binary import check_byte_range, read_array, unpack
from calibrant.io.limits import MAX_FILE_BYTES, check_limit

_MATRIX, _COMPRESSED = 14, 15
_PRIMITIVE_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 5, 16, 17
_COMPLEX_FLAG = 0x800
_MAX_DEPTH = 30
_INCONSISTENT_VARIABLE = "a variable does not hold what it declares"


def check_structure(raw: bytes) -> None:
    """Raise unless every variable of ``raw`` is a consistent matrix within the size limit."""
    (endian_mark,) = unpack("2s", raw, 126)
    byte_order = "<" if endian_mark == b"IM" else ">"
    byte_budget = min(MAX_FILE_BYTES, 100_000_000 + 100 * len(raw))
    offset = 128
    while offset < len(raw):
        data_type, size = unpack(f"{byte_order}II", raw, offset)
        check_byte_range(raw, offset + 8, size)
        element = raw[offset : offset + 8 + size]
        if data_type == _COMPRESSED:
            decompressor = zlib.decompressobj()
            element = decompressor.decompress(element[8:], byte_budget + 1)
            check_limit(len(element), byte_budget, "bytes when unpacked", "Save fewer variables.")
            byte_budget -= len(element)
        data_type, length = unpack(f"{byte_order}II", element, 0)
        if data_type != _MATRIX:
            raise make_corrupt_file_error(t"the variable at byte {offset:,} is not a matrix")
        check_byte_range(element, 8, length)
        _check_matrix(element, 8, 8 + length, byte_order, 0)
        offset += 8 + size


def _check_matrix(raw: bytes, offset: int, end: int, byte_order: str, depth: int) -> None:
    """Validate the sub-elements between the byte offsets ``offset`` and ``end``, recursively."""
    elements = []
    while offset < end:
        data_type, size = unpack(f"{byte_order}II", raw, offset)
        small_size = data_type >> 16  # The small format stores up to four bytes in the tag.
        data_type, size, start = (
            (data_type & 0xFFFF, small_size, offset + 4)
            if small_size
            else (data_type, size, offset + 8)
        )
        if small_size > 4 or start + size > end or depth > _MAX_DEPTH:
            raise make_corrupt_file_error(_INCONSISTENT_VARIABLE)
        if data_type == _MATRIX and not small_size:
            _check_matrix(raw, start, start + size, byte_order, depth + 1)
        elif data_type not in _PRIMITIVE_TYPES:
            raise make_corrupt_file_error(_INCONSISTENT_VARIABLE)
        elements.append((data_type, start, size))
        offset += 8 if small_size else 8 + size + -size % 8
    if not elements:
        return
    if len(elements) < 3 or elements[0][2] != 8:
        raise make_corrupt_file_error(_INCONSISTENT_VARIABLE)
    (flags,) = unpack(f"{byte_order}I", raw, elements[0][1])
    array_class = flags & 0xFF
    if array_class in (_FUNCTION, _OPAQUE):
        return
    shape = read_array(f"{byte_order}i4", elements[1][2] // 4, raw, elements[1][1]).tolist()
    if not 2 <= len(shape) <= 32 or min(shape) < 0:
        raise make_corrupt_file_error(_INCONSISTENT_VARIABLE)
    is_nested = [data_type == _MATRIX for data_type, _, _ in elements]
    if array_class in (_CELL, _STRUCT, _OBJECT):
        header_count = {_CELL: 3, _STRUCT: 5, _OBJECT: 6}[array_class]
        is_valid = not any(is_nested[:header_count]) and math.prod(shape) <= max(sum(is_nested), 1)
    else:
        array_count = (3 if array_class == _SPARSE else 1) + bool(flags & _COMPLEX_FLAG)
        is_valid = not any(is_nested) and len(elements) == 3 + array_count
        is_valid = is_valid and (
            array_class == _SPARSE or math.prod(shape) <= max(elements[3][2], 1000)
        )
    if not is_valid:
        raise make_corrupt_file_error(_INCONSISTENT_VARIABLE)
