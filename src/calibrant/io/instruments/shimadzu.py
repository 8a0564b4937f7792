"""Reader for Shimadzu UVProbe .spc files: an OLE container with X and Y streams."""

import re
from functools import partial
from io import BytesIO
from typing import Any

from calibrant.io.errors import translate_library_errors
from calibrant.io.header_patterns import parse_quantity
from calibrant.io.instruments.binary import (
    decode_string,
    read_array,
    separate_tied_positions,
    unpack,
    validate_point_count,
)
from calibrant.io.instruments.ole import CONTAINER_DESCRIPTION, open_container, read_stream
from calibrant.io.options import ReadOptions, make_default_selection_message, resolve_name_or_number
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.timestamps import format_ole_days

_MODEL = re.compile(rb"Instrument Type:(.{1,40})", re.DOTALL)
_MODE = re.compile(rb"Measuring Mode:(.)(.{0,40})", re.DOTALL)


def read(raw: bytes, options: ReadOptions) -> list[SpectrumBlock]:
    """Return the first data set, or the one that the ``block`` option selects."""
    with translate_library_errors(CONTAINER_DESCRIPTION), open_container(BytesIO(raw)) as container:
        stream = partial(read_stream, container)
        data_sets = _list_datasets(container)
        infos = [stream(*path, "DataSetHeaderInfo") for path in data_sets]
        names = [
            _decode_prefixed_string(info) or path[-1]
            for info, path in zip(infos, data_sets, strict=True)
        ]
        selected_index = (
            resolve_name_or_number(options.block, names, "block") if options.block else 0
        )
        selected_path = data_sets[selected_index]
        x, y = (
            stream(*selected_path, "DataSpectrumStorage", "Data", f"{axis} Data.1") for axis in "XY"
        )
        pages = b"".join(
            stream(*selected_path, "MethodStorage", f"PageTexts{page}") for page in range(6)
        )
        header = stream(*selected_path, "DataSpectrumStorage", "Data", "Data Header.1")
    count = validate_point_count(unpack("<I", header, 0)[0] if header else len(x) // 8)
    mode = _MODE.search(pages)
    quantity = parse_quantity(decode_string(mode[2][: mode[1][0]])) if mode else None
    block = SpectrumBlock(
        read_array("<f8", count, x, 0), read_array("<f8", count, y, 0), "nm", quantity
    )
    info, model = infos[selected_index], _MODEL.search(pages)
    days = info[info[0] + 5 :][:8] if info else b""
    time = format_ole_days(unpack("<d", days, 0)[0]) if len(days) == 8 else ""
    block.add_acquisition_metadata(time, _decode_prefixed_string(model[1]) if model else "")
    if len(names) > 1 and not options.block:
        block.messages.append(make_default_selection_message("data set", names[0], names))
    return [separate_tied_positions(block)]


def _list_datasets(container: Any) -> list[list[str]]:
    """Return the storage path of each data set that has a spectrum."""
    return [names[:-3] for names in container.listdir() if names[-1] == "Y Data.1" and names[3:]]


def _decode_prefixed_string(header: bytes) -> str:
    return decode_string(header[1 : 1 + header[0]]) if header else ""
