"""Selection of a scan's result among the dark, reference and raw signals exported with it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from calibrant.data import format_list
from calibrant.data.messages import Message, Option, make_info
from calibrant.data.name_matching import normalize_name
from calibrant.io.header_patterns import SIGNAL_ROLE_PATTERNS, SIGNAL_STOP_WORDS, parse_quantity
from calibrant.io.options import ReadOptions, resolve_name_or_number
from calibrant.io.spectrum_block import SpectrumBlock

_EXPLICIT_QUANTITY_ROLES = ("absorbance", "reflectance", "transmittance", "kubelka-munk")
_RESULT_ROLES = ("processed", *_EXPLICIT_QUANTITY_ROLES, "ratio", "logarithm", "radiance")
_COUNT_ROLES = ("corrected", "intensity", "raw")
_ROLES_BY_PREFERENCE = (*_RESULT_ROLES, *_COUNT_ROLES)
_QUANTITY_OF_ROLE = {
    **{role: role for role in _EXPLICIT_QUANTITY_ROLES},
    "processed": None,
    "ratio": "reflectance",
    "logarithm": "absorbance",
}
_MAX_SIGNALS = 10
_NUMBERING = re.compile(r"\s*#\s*\d+")
_WORD = re.compile(r"[^\W_]+")
_UNIT = re.compile(r"\ba\.u\b|[(\[][^()\[\]]*(?:/[cnmsu]|\d)[^()\[\]]*[)\]]")
_KNOWN_WORD = re.compile("|".join([SIGNAL_STOP_WORDS, *SIGNAL_ROLE_PATTERNS.values()]))


@dataclass(frozen=True)
class Signal:
    """A heading's signal. ``normalized_heading`` is empty if the heading also names a sample."""

    role: str
    normalized_heading: str


@dataclass(frozen=True)
class SignalSelection:
    """The signals to read. ``indices`` refers to the candidate headings."""

    indices: list[int]
    quantity: str | None
    messages: list[Message]


@lru_cache(maxsize=4096)
def parse_signal(heading: str) -> Signal | None:
    """Return the signal named by a heading such as ``Norm. DN (Ref.)``; None for ``Dark roast``."""
    text = _NUMBERING.sub("", normalize_name(heading[:200]))
    words = _WORD.findall(_UNIT.sub(" ", text))
    phrase, quantity = " ".join(words), parse_quantity(text)
    if words and all(_KNOWN_WORD.fullmatch(word) or parse_quantity(word) for word in words):
        for role, pattern in SIGNAL_ROLE_PATTERNS.items():
            is_overridden = (
                role in ("processed", "radiance", *_COUNT_ROLES)
                and quantity in _EXPLICIT_QUANTITY_ROLES
            )
            if not is_overridden and re.search(rf"\b(?:{pattern})\b", phrase):
                return Signal(role, phrase)
        if phrase in ("spectrum", "spectra"):
            return Signal("processed", phrase)
        return Signal(quantity, text) if quantity else None
    return Signal(quantity, "") if quantity else None


def select_signal(
    headings: Sequence[str],
    options: ReadOptions,
    is_varying: Callable[[int], bool] = lambda index: True,
    is_raman: bool = False,
) -> SignalSelection | None:
    """Select the result, or the signal that ``options`` requests.

    Return None unless ``headings`` are the signals of one scan. ``is_varying(index)`` is False for
    a constant column, which is selected last.
    """
    signals = {
        index: signal for index, name in enumerate(headings) if (signal := parse_signal(name))
    }
    roles = {signal.role for signal in signals.values()}
    has_result, has_dark_or_reference = roles & set(_RESULT_ROLES), roles & {"dark", "reference"}
    unknown_count = len(headings) - len(signals)
    # The unknown column is their result.
    if unknown_count == 1 and roles == {"dark", "reference", "raw"}:
        signals = {
            index: signals.get(index, Signal("processed", "")) for index in range(len(headings))
        }
        unknown_count = 0
    if len(set(signals.values())) < 2 or not roles & set(_ROLES_BY_PREFERENCE):
        return None
    if unknown_count and not (
        has_result and has_dark_or_reference and unknown_count <= len(signals) / 2
    ):
        return None
    if options.block:
        position = resolve_name_or_number(options.block, headings, "block")
        return SignalSelection(
            [position],
            _get_quantity(signals[position], is_raman) if position in signals else None,
            [],
        )
    candidates = [index for index, signal in signals.items() if signal.role in _ROLES_BY_PREFERENCE]

    def get_sort_key(position: int) -> tuple[bool, bool, bool, int]:
        signal = signals[position]
        quantity = _get_quantity(signal, is_raman)
        return (
            options.quantity not in (None, quantity or options.quantity),
            options.quantity not in (None, quantity),
            # Raman software writes meaningless values in its absorbance and ratio columns.
            not is_varying(position)
            or (is_raman and signal.role not in ("processed", *_COUNT_ROLES)),
            _ROLES_BY_PREFERENCE.index(signal.role),
        )

    best_index = min(candidates, key=get_sort_key)
    indices = [index for index in candidates if signals[index] == signals[best_index]]
    skipped = format_list(
        dict.fromkeys(
            f"'{heading}'" for index, heading in enumerate(headings) if index not in indices
        )
    )
    message = make_skipped_signals_message(headings[best_index], skipped)
    raw_by_default = signals[best_index].role == "raw" and not options.quantity
    quantity = (
        parse_quantity(headings[best_index])
        if raw_by_default
        else _get_quantity(signals[best_index], is_raman)
    )
    return SignalSelection(
        indices, "intensity" if is_raman and raw_by_default else quantity, [message]
    )


def make_skipped_signals_message(selected: str, skipped: str) -> Message:
    """Return the message that the signal ``selected`` was read, and the list ``skipped`` not."""
    return make_info(
        "signal_selected",
        t"read '{selected}', not {skipped}. Use {Option('block')} to pick another.",
    )


def _get_quantity(signal: Signal, raman: bool) -> str | None:
    if signal.role == "processed" and raman:
        return "intensity"
    return _QUANTITY_OF_ROLE.get(signal.role, "intensity")


def drop_dark_and_reference_spectra(
    blocks: list[SpectrumBlock], options: ReadOptions
) -> list[SpectrumBlock]:
    """Drop the dark and reference spectra, if the IDs of a few spectra are signal names."""
    names = [name for block in blocks[: _MAX_SIGNALS + 1] for name in block.ids or []]
    if not 2 < len(names) == sum(map(len, blocks)) <= _MAX_SIGNALS:
        return blocks
    has_dark_or_reference = any(
        signal and signal.role in ("dark", "reference") for signal in map(parse_signal, names)
    )
    if not has_dark_or_reference or not (selection := select_signal(names, options)):
        return blocks
    singles = [single for block in blocks for single in block.split([1] * len(block))]
    results = [singles[index] for index in selection.indices]
    for result, index in zip(results, selection.indices, strict=True):
        result.ids = result.id_column = None
        result.signal, result.quantity = names[index], selection.quantity or result.quantity
    results[0].messages = blocks[0].messages + selection.messages
    return results
