"""Reader for FOSS ISI files of spectra (.nir), and of spectra with reference values (.cal).

Two headers are followed by one record per sample, including deleted samples, and by an index.
"""

from datetime import datetime

import numpy as np

from calibrant.io.errors import (
    NoSpectraError,
    make_corrupt_file_error,
    make_unsupported_format_error,
)
from calibrant.io.instruments.binary import (
    check_byte_range,
    decode_string,
    make_uniform_axis,
    unpack,
    validate_point_count,
)
from calibrant.io.options import ReadOptions
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.tables.grid import make_unique_names
from calibrant.io.timestamps import format_epoch_seconds, format_time_fields

_NAMES_OFFSET, _FIRST_RECORD_OFFSET, _INDEX_ENTRY_SIZE = 384, 896, 16
_MAX_SEGMENTS, _MAX_CONSTITUENTS = 7, 32
_EVENLY_SPACED = 1


def read(raw: bytes, options: ReadOptions) -> list[SpectrumBlock]:
    """Return the samples that are not deleted, with their references and metadata."""
    sample_count, deleted_count, point_count, constituent_count = unpack("<2x4H", raw, 0)
    model, serial, segment_count, *sizes, spacing = unpack("<2x21s9sH20HH", raw, 128)
    if spacing != _EVENLY_SPACED:
        raise make_unsupported_format_error(
            "a FOSS file without evenly spaced points", "text in WinISI"
        )
    if segment_count > _MAX_SEGMENTS or sum(sizes[:segment_count]) != validate_point_count(
        point_count
    ):
        raise make_corrupt_file_error(t"its ranges do not add up to its {point_count:,} points")
    ranges = zip(
        unpack("<7f", raw, 204), unpack("<7f", raw, 232), sizes[:segment_count], strict=False
    )
    positions = np.concatenate(
        [make_uniform_axis(first, first + step * (size - 1), size) for first, step, size in ranges]
    )
    padded_count = -(-point_count // 32) * 32
    record = np.dtype(
        {
            "names": [
                "name",
                "deleted",
                "date",
                "product",
                "fields",
                "time",
                "values",
                "references",
            ],
            "formats": ["S13", "u1", "<u2", "<u2", "3S50", "<u4", f"({point_count},)<f4", "32<f4"],
            "offsets": [0, 15, 16, 18, 29, 214, 256, 256 + 4 * padded_count],
        }
    )
    check_byte_range(
        raw,
        _FIRST_RECORD_OFFSET,
        (sample_count + deleted_count) * (record.itemsize + _INDEX_ENTRY_SIZE),
    )
    records = np.frombuffer(raw, record, sample_count + deleted_count, _FIRST_RECORD_OFFSET)
    records = records[records["deleted"] == 0]
    if not len(records):
        raise NoSpectraError("this FOSS file has no samples. Give one that has.", code="no_spectra")
    block = SpectrumBlock(
        positions, records["values"], "nm", ids=list(map(decode_string, records["name"]))
    )
    block.id_column = "sample"
    labels = {
        f"field {index}": list(map(decode_string, column))
        for index, column in enumerate(records["fields"].T, 1)
    }
    labels["product code"] = [str(code or "") for code in records["product"]]
    block.columns = {name: cells for name, cells in labels.items() if any(cells)}
    block.metadata = frozenset(block.columns)
    count = min(constituent_count, _MAX_CONSTITUENTS)
    names = make_unique_names(
        [decode_string(raw[_NAMES_OFFSET + 16 * index :][:16]) for index in range(count)]
    )
    values = records["references"].T
    block.add_references(
        {name: list(map(str, column)) for name, column in zip(names, values, strict=False)}
    )
    times = list(
        map(_format_record_time, records["time"].tolist(), records["date"].tolist(), strict=True)
    )
    block.add_acquisition_metadata(
        times,
        decode_string(model).removeprefix("Unknown"),
        decode_string(serial) if decode_string(serial).strip("0") else "",
    )
    return [block]


def _format_record_time(seconds: int, date: int) -> str:
    """Format the Unix time ``seconds``, or else the packed DOS ``date``."""
    day = format_time_fields(1980 + (date >> 9), date >> 5 & 15, date & 31)
    return format_epoch_seconds(seconds, datetime(1970, 1, 1)) or day[:10]
