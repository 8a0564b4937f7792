"""Bounds-checked access to binary files, whose declared sizes cannot be trusted."""

import struct
from io import SEEK_END
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data import Floats
from calibrant.data.messages import make_info
from calibrant.io.errors import make_corrupt_file_error
from calibrant.io.limits import MAX_FILE_BYTES, MAX_POINTS, check_limit
from calibrant.io.spectrum_block import SpectrumBlock


def read_all_bytes(stream: IO[bytes]) -> bytes:
    check_limit(stream.seek(0, SEEK_END), MAX_FILE_BYTES, "bytes", "Export it in several parts.")
    stream.seek(0)
    return stream.read()


def validate_point_count(count: float) -> int:
    """Return ``count`` as an integer. Raise unless it is between 2 and ``MAX_POINTS``."""
    if not 2 <= count <= MAX_POINTS:
        raise make_corrupt_file_error(
            t"it declares {count:,.0f} points; from 2 to {MAX_POINTS:,} are read"
        )
    return int(count)


def check_byte_range(raw: bytes, offset: int, size: int) -> None:
    """Raise unless the ``size`` bytes at ``offset`` lie within ``raw``."""
    if offset < 0 or size < 0 or offset + size > len(raw):
        raise make_corrupt_file_error(
            t"{size:,} bytes should be at byte {offset:,}, but it has {len(raw):,}"
        )


def unpack(layout: str, raw: bytes, offset: int) -> tuple[Any, ...]:
    check_byte_range(raw, offset, struct.calcsize(layout))
    return struct.unpack_from(layout, raw, offset)


def read_array(dtype: str, count: int, raw: bytes, offset: int) -> NDArray[Any]:
    check_byte_range(raw, offset, count * np.dtype(dtype).itemsize)
    return np.frombuffer(raw, dtype, count, offset)


def decode_string(raw: bytes) -> str:
    """Decode a NUL-terminated Windows-1252 string from a fixed-size field."""
    return raw.partition(b"\0")[0].decode("cp1252", "replace").strip()


def make_uniform_axis(first: float, last: float, count: int) -> Floats:
    if first == last or not (abs(first) < 1e12 and abs(last) < 1e12):
        raise make_corrupt_file_error(t"its axis runs from {first:g} to {last:g}")
    return np.linspace(first, last, validate_point_count(count))


def separate_tied_positions(block: SpectrumBlock) -> SpectrumBlock:
    """Make repeated positions of a monotonic axis distinct, in place, and return ``block``.

    Each moves by at most a thousandth of the smallest step, so that no point is lost.
    """
    positions = np.array(block.positions, dtype=np.float64)
    steps = np.diff(positions)
    tied = np.flatnonzero(steps == 0)
    if 0 < len(tied) < len(steps) and ((steps >= 0).all() or (steps <= 0).all()):
        shift = 1e-3 * np.abs(steps[steps != 0]).min() / len(tied) * np.sign(steps.sum())
        for index in tied:
            positions[index + 1] = positions[index] + shift
        point_count = len(tied)
        block.messages.append(
            make_info(
                "tied_positions_separated",
                t"{point_count} points repeat a position and were shifted by a negligible amount.",
            )
        )
    block.positions = positions
    return block
