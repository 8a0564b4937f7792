"""Validation of the reading options, and lookup of the names that they give."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from calibrant.data import CalibrantError, Floats, format_list, format_suggestion
from calibrant.data.axis import UNITS
from calibrant.data.dataset import QUANTITIES
from calibrant.data.messages import Message, Option, make_info
from calibrant.data.name_matching import find_matching_names, normalize_name
from calibrant.io.header_patterns import parse_quantity, parse_unit
from calibrant.io.input_file import InputFile
from calibrant.io.name_pattern import NamePattern

_DECIMAL_MARKS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class ExternalAxis:
    """The positions read from the file of the ``axis`` option."""

    file: InputFile
    values: Floats
    unit: str | None

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class ReadOptions:
    """The validated reading options. None means that the value is detected from the file."""

    id: str | None = None
    unit: str | None = None
    quantity: str | None = None
    sheet: str | None = None
    reference_sheet: str | None = None
    matrix: str | None = None
    block: str | None = None
    orientation: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    align: bool = False
    by_row: bool = False
    name_pattern: NamePattern | None = None
    channels: tuple[int, int] | None = None
    external_axis: ExternalAxis | None = None  # The content of the ``axis`` file.

    @classmethod
    def from_kwargs(cls, kwargs: dict[str, Any]) -> ReadOptions:
        """Validate and normalize keyword arguments. The file of ``axis`` is not read here."""
        option_names = [field.name.removeprefix("external_") for field in fields(cls)]
        for name in kwargs.keys() - option_names:
            raise CalibrantError(
                t"Unknown reading option '{name}'. {format_suggestion(name, option_names)}",
                code="unknown_option",
            )
        values: dict[str, Any] = {
            key: str(value) for key, value in kwargs.items() if value is not None
        }
        values |= {name: bool(kwargs.get(name)) for name in ("align", "by_row")}
        values.pop("axis", None)
        if "channels" in values:
            values["channels"] = _parse_channel_range(values["channels"])
        if name_pattern := values.pop("name_pattern", None):
            values["name_pattern"] = NamePattern.from_text(name_pattern)
        if unit := values.get("unit"):
            values["unit"] = _normalize_choice("unit", parse_unit(unit) or unit, UNITS)
        if quantity := values.get("quantity"):
            values["quantity"] = _normalize_choice(
                "quantity", parse_quantity(quantity) or quantity, QUANTITIES
            )
        if orientation := values.get("orientation"):
            values["orientation"] = _normalize_choice(
                "orientation", orientation, ("rows", "columns")
            )
        if (decimal := values.get("decimal")) and decimal not in _DECIMAL_MARKS.values():
            values["decimal"] = _DECIMAL_MARKS[
                _normalize_choice("decimal", decimal, _DECIMAL_MARKS)
            ]
        if encoding := values.get("encoding"):
            try:
                "".encode(encoding)
            except LookupError:
                raise CalibrantError(
                    t"Unknown encoding '{encoding}'. Use a name such as utf-8, cp1251 or gbk.",
                    code="unknown_encoding",
                ) from None
        return cls(**values)

    @property
    def is_id_disabled(self) -> bool:
        return normalize_name(self.id or "") == "none"

    def get_channel_indices(self, column_count: int) -> range:
        """Return the zero-based indices that ``channels`` selects, checked against the count."""
        first, last = self.channels or (1, column_count)
        if last > column_count:
            raise CalibrantError(
                t"{Option('channels')} ends at column {last}, but the table has only "
                t"{column_count}. Count from 1.",
                code="channels_out_of_range",
                option="channels",
            )
        return range(first - 1, last)


def _parse_channel_range(text: str) -> tuple[int, int]:
    """Parse an inclusive, one-based column range such as ``2:101``."""
    span = re.fullmatch(r"[(\[ ]*(\d{1,9}) *[:,-] *(\d{1,9})[)\] ]*", text)
    if not span or not 1 <= int(span[1]) < int(span[2]):
        raise CalibrantError(
            t"{Option('channels')} must be two column numbers, counted from 1, such as 2:101; got "
            t"'{text}'.",
            code="invalid_channel_range",
            option="channels",
        )
    return int(span[1]), int(span[2])


def _normalize_choice(option: str, value: str, choices: Iterable[str]) -> str:
    if normalize_name(value) not in choices:
        raise CalibrantError(
            t"{Option(option)} cannot be '{value}'. {format_suggestion(value, choices)}",
            code="invalid_choice",
            option=option,
            choices=choices,
        )
    return normalize_name(value)


def find_name_index(name: str, names: Sequence[str]) -> int | None:
    """Return the index of ``name`` in ``names``, or None.

    An exact match takes precedence over one that differs in letter case or spacing.
    """
    return next(map(names.index, find_matching_names(name, names)), None)


def make_default_selection_message(noun: str, selected: str, names: Sequence[str]) -> Message:
    """Return the message that ``selected`` was read by default. ``noun`` is the vendor's term."""
    return make_info(
        "block_selected",
        t"read {noun} {selected}. Use {Option('block')} to pick from: {format_list(names)}.",
    )


def resolve_name_or_number(requested: str, names: Sequence[str], option: str) -> int:
    """Return the index of the sheet, matrix or block given by its name or its one-based number."""
    index = find_name_index(requested, names)
    if index is not None:
        return index
    if requested.isdecimal() and 1 <= int(requested) <= len(names):
        return int(requested) - 1
    raise CalibrantError(
        t"it has no '{requested}'. Set {Option(option)} to one of: {format_list(names, 30)}.",
        code="unknown_name",
        option=option,
        choices=names,
    )
