"""Reader for Thermo OMNIC spectra (.spa) and groups of spectra (.spg).

A directory of 16-byte entries gives the type, offset and size of each record. Every spectrum has
a header record and a values record; in a group it also has a title record.
"""

from collections import defaultdict
from datetime import datetime

from calibrant.data.messages import Option, make_info
from calibrant.io.errors import BackgroundError, make_corrupt_file_error, make_interferogram_error
from calibrant.io.instruments.binary import (
    check_byte_range,
    decode_string,
    make_uniform_axis,
    read_array,
    unpack,
)
from calibrant.io.options import ReadOptions
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.timestamps import format_epoch_seconds

_HEADER, _VALUES, _TITLE = 2, 3, 107
_DATA_POINTS, _VOLTS, _SINGLE_BEAM = 2, 22, 15
_EPOCH = datetime(1899, 12, 31)
_UNITS = {1: "cm-1", 3: "nm", 4: "um", 32: "cm-1"}
_QUANTITIES = {
    11: "reflectance",
    12: "absorbance",  # log(1/R)
    _SINGLE_BEAM: "intensity",
    16: "transmittance",
    17: "absorbance",
    20: "kubelka-munk",
    21: "reflectance",
    26: "intensity",  # photoacoustic
    31: "intensity",  # Raman
}


def read(raw: bytes, options: ReadOptions) -> list[SpectrumBlock]:
    """Return one block per spectrum, without backgrounds and interferograms."""
    records = defaultdict(list)
    for entry in range(unpack("<H", raw, 294)[0]):
        record_type, offset, size = unpack("<BxII", raw, 304 + 16 * entry)
        if record_type > 1:
            check_byte_range(raw, offset, size)
            records[record_type].append((offset, size))
    headers, values, titles = records[_HEADER], records[_VALUES], records[_TITLE]
    if not headers or len(headers) != len(values) or sum(size for _, size in values) > len(raw):
        raise make_corrupt_file_error("its directory does not list whole spectra")
    blocks, error = [], None
    for index, ((header, _), (offset, size)) in enumerate(zip(headers, values, strict=True)):
        count, unit, quantity, first, last = unpack("<4xIB3xB3xff", raw, header)
        if unit == _DATA_POINTS or quantity == _VOLTS:
            error = make_interferogram_error()
        elif quantity == _SINGLE_BEAM and options.quantity != "intensity":
            error = BackgroundError(
                t"this is a background or other single-beam spectrum. Give the files of samples, "
                t"or read it with {Option('quantity', 'intensity')}.",
                code="background",
                option="quantity",
                choices=["intensity"],
            )
        elif size // 4 != count:
            raise make_corrupt_file_error(t"it declares {count:,} points and holds {size // 4:,}")
        else:
            positions, spectrum = (
                make_uniform_axis(first, last, count),
                read_array("<f4", count, raw, offset),
            )
            block = SpectrumBlock(positions, spectrum, _UNITS.get(unit), _QUANTITIES.get(quantity))
            (seconds,) = unpack("<I", raw, 296)
            if len(titles) == len(headers):
                title, seconds = unpack("<256sI", raw, titles[index][0])
                block.ids = [decode_string(title)]
            block.add_acquisition_metadata(format_epoch_seconds(seconds, _EPOCH))
            blocks.append(block)
    if error and not blocks:
        raise error
    if error:
        skipped_count = len(headers) - len(blocks)
        blocks[0].messages.append(
            make_info(
                "backgrounds_skipped", t"{skipped_count} backgrounds or interferograms left out."
            )
        )
    return blocks
