"""The settings that an instrument writes above the data of a text export."""

import re
from collections.abc import Sequence
from functools import cached_property

from calibrant.io.header_patterns import parse_quantity, parse_unit
from calibrant.io.spectrum_block import SpectrumBlock
from calibrant.io.tables.grid import Grid, Row
from calibrant.io.tables.numbers import CELL_SEPARATOR
from calibrant.io.timestamps import normalize_timestamp
from calibrant.io.vendors import HEADER_KEYS, TIME_KEYS, VendorDefaults, detect_vendor

_MIN_SETTINGS = 6
_KEYS = sorted({*TIME_KEYS, *(key for keys in HEADER_KEYS.values() for key in keys)}, key=len)
_KNOWN_SETTING = re.compile(
    rf"\n[# ]*({'|'.join(map(re.escape, reversed(_KEYS)))})"
    rf"(?: *[:=][ {CELL_SEPARATOR}]*| *{CELL_SEPARATOR}[ {CELL_SEPARATOR}]*|(?<=was) +)"
    rf"([^\n{CELL_SEPARATOR}]*)",
    re.IGNORECASE,
)
_ANY_SETTING = re.compile(rf"^[# ]*[^\W\d][^\n{CELL_SEPARATOR}:=]*[:=]", re.MULTILINE)


def is_setting_line(text: str) -> bool:
    return bool(_ANY_SETTING.match(text))


class InstrumentHeader:
    """The vendor, and the settings of ``HEADER_KEYS`` and ``TIME_KEYS``, parsed from ``rows``."""

    def __init__(self, grid: Grid, rows: Sequence[Row]) -> None:
        self._text = "".join(f"\n{text[:300]}" for _, text in rows)
        if grid.separator == " ":
            self._text = self._text.replace(CELL_SEPARATOR, " ")
        pairs = reversed(_KNOWN_SETTING.findall(self._text))
        self._settings = {key.lower(): value.strip() for key, value in pairs if value.strip()}
        self.vendor: VendorDefaults = detect_vendor(self._text)

    @cached_property
    def has_settings(self) -> bool:
        """Whether there are enough key-value lines to be an instrument's header, not a title."""
        return len(_ANY_SETTING.findall(self._text)) >= _MIN_SETTINGS

    def get_setting(self, name: str) -> str:
        """Return the value of the setting ``name``, a key of ``HEADER_KEYS``; empty if absent."""
        return next(filter(None, map(self._settings.get, HEADER_KEYS[name])), "")

    @property
    def time(self) -> str:
        """The time of measurement. Where two are listed, the first is the white reference's."""
        for key, order in TIME_KEYS.items():
            text = self._settings.get(key, "").rpartition(",")[2]
            if key == "date" and ":" not in text:
                text += " " + self._settings.get("time", "").rpartition(",")[2]
            if time := normalize_timestamp(text, order or self.vendor.date_order):
                return time
        return ""

    def annotate_block(self, block: SpectrumBlock) -> None:
        """Add the time and instrument to ``block``, and fill in a missing unit or quantity."""
        if self._settings or self.vendor.unit:
            block.unit = block.unit or parse_unit(self.get_setting("unit")) or self.vendor.unit
            block.quantity = block.quantity or parse_quantity(self.get_setting("quantity"))
            block.add_acquisition_metadata(
                self.time, self.get_setting("model"), self.get_setting("serial")
            )
