"""Reader for JASCO .jws and .jrs files: an OLE container, or a flat file with a fixed header."""

from contextlib import suppress
from datetime import datetime
from io import BytesIO

from calibrant.data import CalibrantError, Floats
from calibrant.io.errors import (
    make_background_error,
    make_corrupt_file_error,
    make_unsupported_format_error,
    translate_library_errors,
)
from calibrant.io.instruments.binary import (
    check_byte_range,
    decode_string,
    make_uniform_axis,
    read_array,
    unpack,
    validate_point_count,
)
from calibrant.io.instruments.ole import CONTAINER_DESCRIPTION, open_container, read_stream
from calibrant.io.options import ReadOptions, make_default_selection_message, resolve_name_or_number
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.timestamps import format_epoch_seconds, format_ole_days

_UNITS = {0x10000100: "cm-1", 0x10000101: "cm-1", 0x10000103: "nm"}
# The name and the quantity of each channel type code.
_CHANNEL_TYPES = {
    0: ("%T", "transmittance"),
    2: ("%R", "reflectance"),
    3: ("Abs", "absorbance"),
    8: ("background", "intensity"),
    9: ("background", "intensity"),
    10: ("sample", "intensity"),
    14: ("intensity", "intensity"),
    0x1001: ("CD", None),
    0x2001: ("HT", None),
}
_FLAT_HEADER_SIZE = 0x300
_UNSET_TIME_DAYS = 36494.0


def read(raw: bytes, options: ReadOptions) -> list[SpectrumBlock]:
    block = _read_flat(raw, options) if raw.startswith(b"L~S ") else _read_container(raw, options)
    return [block]


def _read_flat(raw: bytes, options: ReadOptions) -> SpectrumBlock:
    count, first, last, step, unit, channel, size = unpack("<I3d2I32xq", raw, 0x84)
    if decode_string(raw[0x20:0x30]) != "R2.0.0" or size != 4 * count:
        raise _make_unsupported_variant_error()
    check_byte_range(raw, _FLAT_HEADER_SIZE, size)
    positions = _make_axis_from_step(first, last, step, count)
    block = _select_channel(
        positions, read_array("<f4", count, raw, len(raw) - size), unit, [channel], options
    )
    time = format_epoch_seconds(unpack("<i", raw, 0x2C0)[0], datetime(1970, 1, 1))
    block.add_acquisition_metadata(
        time, decode_string(raw[0x140:0x160]), decode_string(raw[0x160:0x180])
    )
    return block


def _read_container(raw: bytes, options: ReadOptions) -> SpectrumBlock:
    with translate_library_errors(CONTAINER_DESCRIPTION), open_container(BytesIO(raw)) as container:
        names = "DataInfo", "X-Data", "Y-Data", "SampleInfo", "ModuleInfo"
        info, x, y, sample, module = (read_stream(container, name) for name in names)
    version, channels, count, first, last, step, unit, *channel_types = unpack(
        "<I8xI4xI3d4I", info, 0
    )
    if (
        version != 3
        or not 1 <= channels <= 3
        or len(y) != 4 * validate_point_count(count) * channels
    ):
        raise _make_unsupported_variant_error()
    positions = (
        read_array("<f4", count, x, 0).astype(float)
        if x
        else _make_axis_from_step(first, last, step, count)
    )
    block = _select_channel(
        positions,
        read_array("<f4", count * channels, y, 0),
        unit,
        channel_types[:channels],
        options,
    )
    with suppress(CalibrantError):  # The metadata is optional.
        _, offset = _read_strings(sample, 4, 2)
        tag, type_code, days = unpack("<4xIHd", sample, offset)
        model, serial = _read_strings(module, _read_strings(module, 4, 1)[1] + 4, 2)[0]
        has_time = (tag, type_code) == (1, 5) and days != _UNSET_TIME_DAYS
        block.add_acquisition_metadata(format_ole_days(days) if has_time else "", model, serial)
    return block


def _make_axis_from_step(first: float, last: float, step: float, count: int) -> Floats:
    """Return a uniform axis computed from ``step``, because the stored ``last`` is rounded."""
    end = first + step * (count - 1) if step else last
    if not abs(end - last) <= abs(step):
        raise make_corrupt_file_error("its step does not fit its range")
    return make_uniform_axis(first, end, count)


def _select_channel(
    positions: Floats, values: Floats, unit: int, channel_types: list[int], options: ReadOptions
) -> SpectrumBlock:
    """Return the channel that the ``block`` or ``quantity`` option selects, or the first."""
    if unit not in _UNITS:
        raise _make_unsupported_variant_error()
    channels_info = [
        _CHANNEL_TYPES.get(type_code, (str(index), None))
        for index, type_code in enumerate(channel_types, 1)
    ]
    names, quantities = zip(*channels_info, strict=True)
    selected_index = (
        quantities.index(options.quantity) if options.quantity in filter(None, quantities) else 0
    )
    if options.block and names[1:]:
        selected_index = resolve_name_or_number(options.block, names, "block")
    if names[selected_index] == "background" and options.quantity != "intensity":
        raise make_background_error()
    spectrum = values.reshape(len(channel_types), -1)[selected_index]
    block = SpectrumBlock(positions, spectrum, _UNITS[unit], quantities[selected_index])
    if names[1:] and not options.block:
        block.messages.append(
            make_default_selection_message("channel", names[selected_index], names)
        )
    return block


def _read_strings(raw: bytes, offset: int, count: int) -> tuple[list[str], int]:
    """Read ``count`` length-prefixed UTF-16 strings. Return them and the offset after the last."""
    strings = []
    for _ in range(count):
        (size,) = unpack("<I", raw, offset)
        strings.append(raw[offset + 4 :][:size].decode("utf-16-le", "replace").strip("\0 "))
        offset += 4 + size
    return strings, offset


def _make_unsupported_variant_error() -> CalibrantError:
    return make_unsupported_format_error(
        "a kind of JASCO file", "CSV or JCAMP-DX in Spectra Manager"
    )
