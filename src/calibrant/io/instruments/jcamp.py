"""Reader for JCAMP-DX files: single spectra, linked blocks, and NTUPLES pages."""

import re
from collections.abc import Iterator
from io import BytesIO

import numpy as np

from calibrant.data import CalibrantError
from calibrant.data.messages import make_info
from calibrant.io.errors import NoSpectraError, make_corrupt_file_error, make_interferogram_error
from calibrant.io.header_patterns import parse_quantity, parse_unit
from calibrant.io.instruments.binary import (
    make_uniform_axis,
    separate_tied_positions,
    validate_point_count,
)
from calibrant.io.instruments.jcamp_values import parse_xy_pairs, read_ordinates
from calibrant.io.limits import MAX_POINTS
from calibrant.io.options import ReadOptions
from calibrant.io.signals import select_signal
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.text import open_text
from calibrant.io.timestamps import normalize_timestamp

_RECORD = re.compile(r"\n[ \t]*##([^=\n]*)=")
_COMMENT = re.compile(r"\$\$[^\n]*")
_IGNORED_IN_LABELS = str.maketrans("", "", " \t-/_")
_CONCENTRATION_ENTRY = re.compile(r"\(((?:<[^<>\n]*>(?=\s*,)|[^()\n]|\([^()\n]*+\))*+)\)")
_CONCENTRATION_VALUE = re.compile(r"\s*[<>]?\s*[-+]?\.?\d[\d.]*(?:[Ee][-+]?\d+)?\s*")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_TABLE_LABELS = ("XYDATA", "XYPOINTS", "DATATABLE")


def read(raw: bytes, options: ReadOptions) -> list[SpectrumBlock]:
    """Return one block per data table, without interferograms and auxiliary signals."""
    with open_text(BytesIO(raw), options.encoding) as file:
        text = file.read().removeprefix("\ufeff")
    blocks = []
    is_ocean_export = False
    # Run-length coding lets a few bytes declare any number of points.
    point_budget = MAX_POINTS + 10 * len(text)
    error: CalibrantError = NoSpectraError(
        "it holds no spectrum (a table of peaks is none). Export the full spectrum.",
        code="no_spectra",
    )
    for labels, table, line in _iter_data_tables(text):
        if re.search(r"INTERFEROGRAM|\bFID\b", labels.get("DATATYPE", "").upper()):
            error = make_interferogram_error()
            continue
        blocks.append(_parse_spectrum(labels, table, line))
        is_ocean_export |= labels.get("ORIGIN", "").upper() == "OCEANOPTICS EXPORT"
        if (point_budget := point_budget - blocks[-1].values.size) < 0:
            raise make_corrupt_file_error("it declares far more points than it can hold")
    if not blocks:
        raise error
    if is_ocean_export:
        _convert_ocean_counts(blocks, options)
    return _select_result_blocks(blocks, options)


def _iter_data_tables(text: str) -> Iterator[tuple[dict[str, str], str, int]]:
    """Yield each data table as ``(labels, table_text, line_number)``."""
    before, *records = _RECORD.split("\n" + _COMMENT.sub("", text))
    line = before.count("\n") + 1
    open_blocks: list[tuple[dict[str, str], list[tuple[dict[str, str], str, int]]]] = []
    expected_count = closed_count = 0
    for label, value in zip(records[::2], records[1::2], strict=True):
        label = label.translate(_IGNORED_IN_LABELS).upper()
        starts_block = label == "TITLE" and open_blocks and "TITLE" in open_blocks[-1][0]
        if starts_block or (not open_blocks and label != "END"):
            open_blocks.append(({}, []))
        if label == "END" and open_blocks:
            labels, tables = open_blocks.pop()
            closed_count += "BLOCKS" not in labels
            for page, table, start in tables:
                yield {**labels, **page}, table, start
        elif label in _TABLE_LABELS:
            labels, tables = open_blocks[-1]
            page = {key: labels[key] for key in ("PAGE", "NPOINTS") if key in labels}
            tables.append((page, value, line))
        elif open_blocks:
            open_blocks[-1][0][label] = value.strip()
            expected_count = (
                int(_parse_numeric_label(open_blocks[-1][0], label))
                if label == "BLOCKS"
                else expected_count
            )
        line += value.count("\n") + 1
    if open_blocks and ("BLOCKS" not in open_blocks[-1][0] or closed_count < expected_count):
        raise make_corrupt_file_error("it ends before its ##END=")


def _parse_spectrum(labels: dict[str, str], table: str, line: int) -> SpectrumBlock:
    form, _, table = table.partition("\n")
    form = form.upper().replace(" ", "")
    if "NTUPLES" in labels:
        labels = {**_get_page_labels(labels, form), **labels}
    factor = _parse_numeric_label(labels, "YFACTOR", 1)
    if "++" in form:
        count = validate_point_count(_parse_numeric_label(labels, "NPOINTS"))
        if "," in table and "." not in table and _count_space_separated_values(table) == count:
            table = table.replace(",", ".")
        positions = make_uniform_axis(
            _parse_numeric_label(labels, "FIRSTX"), _parse_numeric_label(labels, "LASTX"), count
        )
        block = SpectrumBlock(positions, factor * read_ordinates(table, count, line + 1))
    else:
        x, y = parse_xy_pairs(
            _DECIMAL_COMMA.sub(".", table) if _has_decimal_commas(labels, table) else table
        )
        if validate_point_count(len(x)) != (
            declared := _parse_numeric_label(labels, "NPOINTS", len(x))
        ):
            raise make_corrupt_file_error(
                t"it declares {declared:,.0f} points and holds {len(x):,}"
            )
        block = separate_tied_positions(
            SpectrumBlock(x * _parse_numeric_label(labels, "XFACTOR", 1), factor * y)
        )
    block.unit = parse_unit(labels.get("XUNITS", ""))
    block.quantity = parse_quantity(labels.get("YUNITS", ""))
    block.ids = [labels.get("TITLE", "").partition("\n")[0].strip()]
    block.signal = labels.get("SAMPLEDESCRIPTION", "") or block.ids[0].rpartition(":")[2].strip()
    block.columns = {
        name: [value] for name, value in _parse_concentrations(labels.get("CONCENTRATIONS", ""))
    }
    date = labels.get("LONGDATE") or labels.get("DATE", "")
    time = normalize_timestamp(f"{date[:40]} {labels.get('TIME', '')[:20]}", "ymd") if date else ""
    block.add_acquisition_metadata(
        time, labels.get("SPECTROMETERDATASYSTEM", "").partition("\n")[0].strip()
    )
    return block


def _count_space_separated_values(table: str) -> int:
    """Count the space-separated Y values. If they equal NPOINTS, any comma is a decimal mark."""
    lines = (line.split()[1:] for line in table.split("\n") if not re.search(r",(?!\d)", line))
    return sum(map(len, lines))


def _has_decimal_commas(labels: dict[str, str], table: str) -> bool:
    """Return whether an XY table, in which commas also separate values, has decimal commas."""
    start = table[:400]
    if "." in start or not _DECIMAL_COMMA.search(start):
        return False
    has_comma_in_labels = any(
        "," in labels.get(key, "") for key in ("FIRSTX", "LASTX", "FIRSTY", "YFACTOR")
    )
    return has_comma_in_labels or bool(
        re.search(r"\d,\d+,[ \t]+[-+\d]|\d,[ \t]+[-+]?\d+,\d", start)
    )


def _parse_concentrations(text: str) -> Iterator[tuple[str, str]]:
    """Yield ``(name, value)`` for each ``(name, value, unit)`` entry of ``##CONCENTRATIONS``.

    A name may contain commas and brackets, and a value may have a decimal comma.
    """
    for entry in _CONCENTRATION_ENTRY.findall(text):
        quoted = re.match(r"\s*<(.*?)>\s*(?=,)", entry)
        fields = entry[quoted.end() if quoted else 0 :].split(",")
        numbers = [
            index
            for index, field in enumerate(fields)
            if index and _CONCENTRATION_VALUE.fullmatch(field)
        ]
        index = numbers[-1] if numbers else 1
        value = "".join(fields[index : index + 1]).strip()
        if index - 1 in numbers and value.isdecimal() and fields[index][0] != " ":
            index, value = index - 1, f"{fields[index - 1].strip()}.{value}"
        name = (quoted[1] if quoted else ",".join(fields[:index])).strip()
        if fields[1:] and name and not name.startswith("<"):
            yield name, value


def _convert_ocean_counts(blocks: list[SpectrumBlock], options: ReadOptions) -> None:
    """Compute the quantity that ``##YUNITS`` states: the "processed" block holds raw counts."""
    block_by_signal = {
        (block.signal or "").upper().removesuffix(" SPECTRUM"): block for block in blocks
    }
    sample, dark, reference = map(block_by_signal.get, ("PROCESSED", "DARK", "REFERENCE"))
    if sample is None:
        return
    is_ratio = sample.quantity in ("transmittance", "reflectance", "absorbance")
    if dark is None or reference is None or not is_ratio or options.quantity == "intensity":
        sample.quantity = "intensity"
        return
    if not sample.values.shape == dark.values.shape == reference.values.shape:
        raise make_corrupt_file_error("its processed, dark and reference blocks differ in length")
    ratio = (sample.values - dark.values) / (reference.values - dark.values)
    sample.values = -np.log10(ratio) if sample.quantity == "absorbance" else 100 * ratio
    sample.messages.append(
        make_info(
            "computed_from_counts",
            t"{sample.quantity} was computed from its sample, dark and reference counts.",
        )
    )


def _select_result_blocks(blocks: list[SpectrumBlock], options: ReadOptions) -> list[SpectrumBlock]:
    """Drop the dark and reference blocks that some programs save beside the result."""
    headings = [block.signal or "" for block in blocks]
    selection = select_signal(headings, options) if blocks[1:] else None
    for block in blocks:
        block.signal = block.signal if selection else None
    if not selection:
        return blocks
    selected = [blocks[index] for index in selection.indices]
    for block in selected:
        # Every block carries the labels of the result.
        block.quantity = selection.quantity if selection.quantity == "intensity" else block.quantity
    selected[0].messages += selection.messages
    return selected


def _get_page_labels(labels: dict[str, str], form: str) -> dict[str, str]:
    """Return the single-spectrum labels of the NTUPLES page whose variables ``form`` names.

    NTUPLES stores each attribute as one list over all variables.
    """
    symbols = [symbol.strip().upper() for symbol in labels.get("SYMBOL", "").split(",")]
    match = re.match(r"\((\w+)\+\+\((\w+)\.\.|\((\w)(\w)\.\.", form)
    names = [name for name in match.groups() if name] if match else []
    if not names or not set(names) <= set(symbols):
        raise make_corrupt_file_error(
            t"its page {form[:30]} uses variables that it does not declare"
        )

    def get_attribute(label: str, variable: int) -> str:
        entries = labels.get(label, "").split(",") + [""] * len(symbols)
        return entries[symbols.index(names[variable])].strip()

    return {
        "NPOINTS": get_attribute("VARDIM", 0),
        "FIRSTX": get_attribute("FIRST", 0),
        "LASTX": get_attribute("LAST", 0),
        "XUNITS": get_attribute("UNITS", 0),
        "YUNITS": get_attribute("UNITS", 1),
        "XFACTOR": get_attribute("FACTOR", 0),
        "YFACTOR": get_attribute("FACTOR", 1),
    }


def _parse_numeric_label(labels: dict[str, str], label: str, default: float | None = None) -> float:
    """Return the number under ``label``. Raise if it is invalid, or absent with no default."""
    text = labels.get(label, "").partition("\n")[0].replace(" ", "")
    if not text and default is not None:
        return default
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = float("nan")
    if not abs(value) < 1e300:
        raise make_corrupt_file_error(t"##{label}= is {repr(text[:20]) if text else 'missing'}")
    return value
