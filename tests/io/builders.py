"""Builders of synthetic files in each instrument format, from positions ``x`` and values ``y``.

Positions must be evenly spaced, except in formats that store them explicitly.
"""

import io
import struct

import numpy as np
from scipy.io import savemat

OPUS_BLOCK_TYPES = {"AB": 0x100F, "TR": 0x140F, "ScSm": 0x0407, "ScRf": 0x040B, "IgSm": 0x0807}


def build_opus(x, y, block_types=("AB",), stored=None, extra=()):
    """Return an OPUS file in which block n holds ``y + n``, or ``stored`` if that is given."""

    def pack_parameter(name, code, value):
        return name + b"\0" + struct.pack("<hh", code, len(value) // 2) + value

    blocks = list(extra)
    for number, block_type in enumerate(block_types):
        values = np.asarray(np.add(y, number) if stored is None else stored, "<f4")
        reals = {b"FXV": x[0], b"LXV": x[-1], b"CSF": 1, b"MNY": values.min(), b"MXY": values.max()}
        status = pack_parameter(b"NPT", 0, struct.pack("<i", len(x))) + pack_parameter(
            b"DXU", 3, b"WN\0\0"
        )
        status += b"".join(pack_parameter(k, 1, struct.pack("<d", v)) for k, v in reals.items())
        blocks.append((OPUS_BLOCK_TYPES[block_type], values.tobytes()))
        blocks.append(
            (OPUS_BLOCK_TYPES[block_type] | 0x10, status + pack_parameter(b"END", 0, b""))
        )
    offset = 24 + 12 * 40
    directory = struct.pack("<3i", 0x3400, 120, 24)
    for block_type, content in blocks:
        directory += struct.pack("<3i", block_type, len(content) // 4, offset)
        offset += len(content)
    header = b"\n\n\xfe\xfe" + struct.pack("<d3i", 920622, 24, 40, len(blocks) + 1)
    return header + directory.ljust(480, b"\0") + b"".join(content for _, content in blocks)


def build_omnic(x, y, unit=1, quantity=17, titles=()):
    records = []
    for number, row in enumerate(np.atleast_2d(y)):
        header = struct.pack("<4xIIIff", len(x), unit, quantity, x[0], x[-1]).ljust(140, b"\0")
        records += [(2, header), (3, np.asarray(row, "<f4").tobytes())]
        if titles:
            records.append((107, titles[number].encode("cp1252").ljust(264, b"\0")))
    offset, directory = 304 + 16 * (len(records) + 1), b""
    for record_type, content in records:
        directory += struct.pack("<BxII6x", record_type, offset, len(content))
        offset += len(content)
    start = b"Spectral Data File\r\n".ljust(294, b"\0") + struct.pack("<H8x", len(records))
    return start + directory + bytes(16) + b"".join(content for _, content in records)


def build_spc(x, y, exponent=-128, order="<", is_16_bit=False, explicit_axis=False, types=(3, 2)):
    """Return an SPC file. With an ``exponent``, ``y`` holds the stored integers."""
    rows = np.atleast_2d(y)
    flags = is_16_bit | 4 * (len(rows) > 1) | 0x80 * explicit_axis
    version = 0x4B if order == "<" else 0x4C
    fields = (flags, version, exponent, len(x), x[0], x[-1], len(rows), *types)
    header = struct.pack(f"{order}BBxbIddIBB", *fields).ljust(512, b"\0")
    dtype = order + ("f4" if exponent == -128 else "i2" if is_16_bit else "i4")
    subheader = struct.pack("xb30x", exponent)
    axis = np.asarray(x, order + "f4").tobytes() if explicit_axis else b""
    return header + axis + b"".join(subheader + row.astype(dtype).tobytes() for row in rows)


def build_spc_with_subfile_axes(axes, rows, directory=False):
    subfiles = [
        struct.pack("<xb14xI12x", -128, len(x)) + np.array([x, y], "<f4").tobytes()
        for x, y in zip(axes, rows, strict=True)
    ]
    starts = np.cumsum([512, *map(len, subfiles)])
    entries = b"".join(struct.pack("<IIf", start, 0, 0) for start in starts[:-1])
    fields = (0xC4, 0x4B, -128, starts[-1] if directory else 0, 0, 0, len(rows), 3, 2)
    header = struct.pack("<BBxbIddIBB", *fields).ljust(512, b"\0")
    return header + b"".join(subfiles) + entries * directory


def build_old_spc(x, integers, exponent):
    rows = np.atleast_2d(integers)
    fields = (4 * (len(rows) > 1), 0x4D, exponent, len(x), x[0], x[-1], 1, 2)
    content = struct.pack("<BBhfffBB", *fields).ljust(224, b"\0")
    for row in rows.tolist():
        words = b"".join(struct.pack("<hH", value >> 16, value & 0xFFFF) for value in row)
        content += struct.pack("xb30x", exponent) + words
    return content


def build_perkinelmer(x, y, y_label="A", file_type="Spectrum"):
    def pack_label(label):
        return struct.pack("<H", len(label)) + label.encode()

    members = {
        35698: struct.pack("<dd", x[0], x[-1]),
        35701: struct.pack("<I", len(x)),
        35703: pack_label("cm-1"),
        35704: pack_label(y_label),
        35707: pack_label(file_type),
        35708: struct.pack("<I", 8 * len(y)) + np.asarray(y, "<f8").tobytes(),
    }
    body = b"".join(struct.pack("<HiH", tag, len(v) + 2, 0) + v for tag, v in members.items())
    start = b"PEPE2D constant interval DataSet file".ljust(44, b"\0")
    return start + struct.pack("<Hi", 120, len(body)) + body


def build_asd(x, y, version=b"as7", white=4096.0):
    is_version_1 = version == b"ASD"
    fields = struct.pack("<B4xffB4xH", 1, x[0], x[1] - x[0], 0 if is_version_1 else 2, len(x))
    header = (version.ljust(186, b"\0") + fields).ljust(484, b"\0")
    if is_version_1:
        return header + np.asarray(y, "<f4").tobytes()
    reference_header = struct.pack("<H16xH", 0xFFFF * bool(white), 5) + b"panel"
    counts = np.asarray(y, "<f8") * (white or 1)
    return header + counts.tobytes() + reference_header + np.full(len(x), white, "<f8").tobytes()


def build_jcamp_block(table, count, first=100, last=None, title="scan", **labels):
    labels = {
        "TITLE": title,
        "JCAMP-DX": "4.24",
        "DATA TYPE": "INFRARED SPECTRUM",
        "XUNITS": "1/CM",
        "YUNITS": "ABSORBANCE",
        "FIRSTX": first,
        "LASTX": first + count - 1 if last is None else last,
        "NPOINTS": count,
        **labels,
    }
    head = "".join(f"##{label}= {value}\n" for label, value in labels.items())
    return f"{head}##XYDATA= (X++(Y..Y))\n{table}\n##END=\n"


def build_jcamp(x, y, **labels):
    lines = (" ".join(map(str, [x[index], *y[index : index + 6]])) for index in range(0, len(x), 6))
    return build_jcamp_block("\n".join(lines), len(x), x[0], x[-1], **labels).encode()


def encode_difdup(integers, per_line=7):
    """Return a JCAMP-DX table in DIFDUP form, with a check value on each line."""

    def encode_number(number, positive, negative):
        digits = str(abs(number))
        return (negative if number < 0 else positive)[int(digits[0])] + digits[1:]

    lines = []
    for start in range(0, len(integers), per_line):
        row = integers[start : start + per_line + 1]
        steps = np.diff(row).tolist()
        line = f"{100 + start}" + encode_number(row[0], "@ABCDEFGHI", " abcdefghi")
        while steps:
            run = next((index for index, step in enumerate(steps) if step != steps[0]), len(steps))
            line += encode_number(steps[0], "%JKLMNOPQR", " jklmnopqr")
            line += encode_number(run, " STUVWXYZs", "") if run > 1 else ""
            del steps[:run]
        lines.append(line)
    return "\n".join(lines)


def build_matlab(compress=False, **variables):
    file = io.BytesIO()
    savemat(file, variables, do_compression=compress)
    return file.getvalue()


def build_shimadzu(x, y, mode=b"Absorbance"):
    data = {
        "Data Header.1": struct.pack("<II", len(x), 2),
        "X Data.1": np.asarray(x, "<f8").tobytes(),
        "Y Data.1": np.asarray(y, "<f8").tobytes(),
    }
    data_set = {
        "DataSetHeaderInfo": b"\x07RawData",
        "DataSpectrumStorage": {"Data": data},
        "MethodStorage": {"PageTexts2": b"\x0fMeasuring Mode:" + bytes([len(mode)]) + mode},
    }
    return _build_compound_file({"DataStorage1": {"DataSetGroup": {"DataSet1": data_set}}})


def _build_compound_file(tree):
    """Return an OLE container. Streams are padded to 4096 bytes, so that no mini FAT is needed."""
    free_sector, end = 0xFFFFFFFF, 0xFFFFFFFE
    entries, chain, sectors = [], [], bytearray()

    def store_stream(content):
        start, count = len(chain), -(-len(content) // 512)
        chain.extend([*range(start + 1, start + count), end])
        sectors.extend(content.ljust(512 * count, b"\0"))
        return start

    def add_entry(name, content, sibling, entry_type):
        entry_index = len(entries)
        entries.append(b"")
        child, start, size = free_sector, end, 0
        if isinstance(content, dict):
            for key, value in content.items():
                child = add_entry(key, value, child, 1 if isinstance(value, dict) else 2)
        else:
            content = content.ljust(4096, b"\0")
            start, size = store_stream(content), len(content)
        fields = (2 * len(name) + 2, entry_type, 1, free_sector, sibling, child, start, size)
        entries[entry_index] = struct.pack("<64sHBBIII36xIQ", name.encode("utf-16-le"), *fields)
        return entry_index

    add_entry("Root Entry", tree, free_sector, 5)
    directory = store_stream(b"".join(entries))
    tables = list(range(len(chain), len(chain) + len(chain) // 127 + 1))
    chain += [0xFFFFFFFD] * len(tables)
    fields = (0x3E, 3, 0xFFFE, 9, 6, len(tables), directory, 4096, end, 0, end, 0)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H10xII4x5I", *fields)
    header = (header + np.array(tables, "<u4").tobytes()).ljust(512, b"\xff")
    return header + sectors + np.array(chain, "<u4").tobytes().ljust(512 * len(tables), b"\xff")


def build_jasco(x, y, channel_types=(3,)):
    """Return a JASCO container. ``y`` needs at least 1,024 values to fill a 4096-byte stream."""
    info = struct.pack(
        "<I8xI4xI3dI", 3, len(channel_types), len(x), x[0], x[-1], x[1] - x[0], 0x10000103
    )
    streams = {"DataInfo": info + np.array(channel_types, "<u4").tobytes()}
    return _build_compound_file({**streams, "Y-Data": np.asarray(y, "<f4").tobytes()})


def build_flat_jasco(x, y, channel_type=3):
    raw = bytearray(b"L~S ".ljust(0x20, b"\0") + b"R2.0.0".ljust(0x2E0, b"\0"))
    fields = len(x), x[0], x[-1], x[1] - x[0], 0x10000100, channel_type, 4 * len(x)
    struct.pack_into("<I3d2I32xq", raw, 0x84, *fields)
    return bytes(raw) + np.asarray(y, "<f4").tobytes()


def build_foss(x, spectra, references=(), deleted=()):
    """Return a FOSS file with two segments. ``references`` holds ``(name, values)`` pairs."""
    spectra, segment_size = np.atleast_2d(spectra), len(x) // 2
    counts = len(spectra) - len(deleted), len(deleted), len(x), len(references)
    raw = struct.pack("<5H118x", 1 + bool(references), *counts)
    raw += struct.pack("<2x21s9s3H36xH", b"XDS", b"77", 2, segment_size, len(x) - segment_size, 1)
    raw += struct.pack("<2f20x2f", x[0], x[segment_size], x[1] - x[0], x[-1] - x[-2])
    raw = raw.ljust(384, b"\0") + b"".join(n.encode().ljust(16, b"\0") for n, _ in references)
    raw = raw.ljust(896, b"\0")
    for index, y in enumerate(spectra):
        raw += struct.pack(
            "<13sHB198xI38x", b"S%d" % index, index + 1, index in deleted, 1743671702
        )
        raw += np.asarray(y, "<f4").tobytes().ljust(-(-len(x) // 32) * 128, b"\0")
        raw += (
            np.array([values[index] for _, values in references], "<f4").tobytes().ljust(128, b"\0")
        )
    return raw + bytes(16 * len(spectra))


def build_nircal(x, spectra, fat=(1.5, 0, 3)):
    def pack_strings(*texts):
        return b"".join(b"%d/%s\n" % (len(str(text)), str(text).encode()) for text in texts)

    def pack_string_list(*texts):
        return b"%d Values\n" % len(texts) + pack_strings(*texts) + b"7\n"

    def pack_doubles(values):
        return b"%d Values\nbegin\n%s\nend\n7\n" % (len(values), np.array(values, "<f8").tobytes())

    names = [f"10/{index}" for index in range(len(spectra))]
    raw = b"NIRCAL Project File Version 2.23\n" + pack_strings(len(spectra), "Spectra", "Selection")
    raw += pack_doubles([0] * len(names)) + pack_string_list(*names)
    creation_fields = [6000, 2, 15, 9, 3, 4, 2025, "NIRCal", 5.6, "me", "", "", "me"]
    for name, y, value in zip(names, spectra, fat, strict=True):
        raw += pack_strings(name, "", "Reflectance", "{" + "0" * 36 + "}", 0, 0, 0, "", 1, 32, 8)
        raw += pack_strings(len(x), x[1] - x[0], x[0], 0, 0, 0, 0, 0, "1/cm", "Reflectance", 0)
        raw += pack_strings(
            *creation_fields, *creation_fields, 0, 77, "cell", 5, "none", "N500", "", ""
        )
        raw += pack_string_list("Gain") + pack_doubles([3]) + pack_doubles([0]) + pack_strings(2)
        raw += (
            pack_string_list("<<undef>>", "fat") + pack_doubles([0, value]) + pack_doubles([0, 0])
        )
        raw += pack_string_list("", "%") + pack_doubles(y)
    return raw


def build_wdf(x, spectra, reserved_count=0):
    spectra = np.atleast_2d(spectra)
    header = bytearray(struct.pack("<4sIQ", b"WDF1", 1, 512).ljust(512, b"\0"))
    counts = len(x), len(spectra) + reserved_count, len(spectra), 1, 1, len(x)
    struct.pack_into("<IQQIII", header, 60, *counts)
    blocks = {
        b"DATA": np.asarray(spectra, "<f4").tobytes() + bytes(4 * len(x) * reserved_count),
        b"XLST": struct.pack("<II", 19, 1) + np.asarray(x, "<f4").tobytes(),
    }
    return bytes(header) + b"".join(
        struct.pack("<4sIQ", name, 0, 16 + len(body)) + body for name, body in blocks.items()
    )


def build_avantes(x, ratios):
    raw = b"AVS84" + bytes([len(ratios)])
    for index, ratio in enumerate(ratios):
        dark = np.full(len(x), 64)
        values = np.array([x, dark + 1024 * np.asarray(ratio), dark, dark + 1024], "<f4").tobytes()
        header = struct.pack("<I4x10s65xHH", 322 + len(values), b"U%d" % index, 5, len(x) + 4)
        raw += header.ljust(322, b"\0") + values + bytes(10)
    return raw


def build_workbook(**sheets):
    from openpyxl import Workbook

    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def build_two_column_csv(x, y):
    return "".join(
        f"{position:g},{value:.6g}\n" for position, value in zip(x, y, strict=True)
    ).encode()


# The builders of a single spectrum, by file extension.
SINGLE_SPECTRUM_BUILDERS = {
    "0": build_opus,
    "spa": build_omnic,
    "spc": build_spc,
    "uv.spc": build_shimadzu,
    "sp": build_perkinelmer,
    "asd": build_asd,
    "jdx": build_jcamp,
    "mat": lambda x, y: build_matlab(spectrum=y, wavelengths=x),
    "csv": build_two_column_csv,
}
