"""Classification of headings as axis positions, and detection of the ID column."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from calibrant.data import CalibrantError, Floats, format_list
from calibrant.data.messages import Option
from calibrant.data.name_matching import normalize_name
from calibrant.io.axis_heuristics import (
    find_axis_restarts,
    is_consecutive_index,
    is_in_wavelength_range,
    is_monotonic,
    is_nearly_monotonic,
    is_smoothly_spaced,
)
from calibrant.io.header_patterns import (
    UNIT_PATTERNS,
    get_id_column_priority,
    has_axis_term,
    has_id_term,
    parse_unit,
)
from calibrant.io.options import find_name_index
from calibrant.io.tables.numbers import NUMBER, NumberParser

_UNIT = "|".join(UNIT_PATTERNS.values())
_LABEL = re.compile(
    r"(?P<prefix>[a-z_]+\d[a-z]*_(?=\d{3})|(?:cm-1|[^\W\d])\D*?)?"
    r"(?P<number>(?(prefix)|[-+−]?\.?)\d[\d.,' _]*?(?:e[-+]?\d+)?)"
    rf"[ ._]*(?:[(\[]?(?P<unit>{_UNIT})[)\].]?)?"
)
_DIGIT = re.compile(r"\d")
_MIN_FAMILY_SIZE = 8
_MAX_SCANS_PER_SAMPLE = 10  # More rows with one name suggest a class.


class Position(NamedTuple):
    prefix: str
    value: float
    unit: str | None

    @property
    def has_axis_prefix(self) -> bool:
        return _is_axis_prefix(self.prefix)


@dataclass(frozen=True)
class PositionLabels:
    """The labels that are axis positions, among a table's headings or row labels.

    ``indices`` locates them among all labels, and ``siblings`` are other blocks of positions there.
    """

    indices: list[int]
    values: Floats
    unit: str | None
    prefix: str
    siblings: tuple[PositionLabels, ...] = ()

    @classmethod
    def from_indices(cls, indices: Sequence[int]) -> PositionLabels:
        """Return index-only positions for columns that have no position labels."""
        return cls(list(indices), np.arange(len(indices), dtype=np.float64), None, "x")

    @property
    def is_index_only(self) -> bool:
        """Whether the labels only number the channels, as V1, V2, V3 do."""
        return bool(self.prefix) and not self.unit and is_consecutive_index(self.values)

    @property
    def has_unknown_prefix(self) -> bool:
        return not _is_axis_prefix(self.prefix)

    def take(self, run: slice) -> PositionLabels:
        if self.is_index_only and run.step is None:
            return PositionLabels.from_indices(self.indices[run])
        return PositionLabels(self.indices[run], self.values[run], self.unit, self.prefix)

    def shift_indices(self, offset: int) -> PositionLabels:
        siblings = tuple(sibling.shift_indices(offset) for sibling in self.siblings)
        return replace(self, indices=[index + offset for index in self.indices], siblings=siblings)


def _is_axis_prefix(prefix: str) -> bool:
    return not prefix or prefix in ("w", "λ") or has_axis_term(prefix)


def parse_position(label: str, numbers: NumberParser) -> Position | None:
    """Parse a label such as ``1100``, ``1100,5 nm``, ``X1100`` or ``nm_1100``; None otherwise."""
    if not _DIGIT.search(label):
        return None
    if normalized := numbers.normalize(label):
        return Position("", float(normalized), None)
    match = _LABEL.fullmatch(normalize_name(label)) if len(label) < 80 else None
    if not match:
        return None
    prefix, number = (match["prefix"] or "").strip(" _.-:=("), match["number"]
    if prefix and _is_axis_prefix(prefix):
        number = number.replace("_", ".")  # X938_94, from software that forbids a point in names.
    if not (normalized := numbers.normalize(number)):
        return None
    return Position(prefix, float(normalized), parse_unit(match["unit"] or prefix))


def find_position_labels(
    labels: Sequence[str], numbers: NumberParser, allow_restarts: bool = False
) -> PositionLabels | None:
    """Return the largest family of position labels with a common prefix, or None.

    Unless ``allow_restarts`` is set, a family that repeats its range is split into sibling blocks.
    """
    if (
        len(labels) > 1
        and (values := numbers.try_parse_normalized(labels)) is not None
        and (allow_restarts or not len(find_axis_restarts(values)))
    ):
        return PositionLabels(list(range(len(labels))), values, None, "")
    numbers = numbers.adapt_to_headings(labels)
    members = defaultdict(list)
    for index, label in enumerate(labels):
        if parsed := parse_position(label, numbers):
            members[parsed.prefix].append((index, parsed))
    families = [
        _build_family(prefix, family_members)
        for prefix, family_members in members.items()
        if len(family_members) > 1
    ]
    families = list(filter(_is_axis_family, families))
    # Labels such as C16 or S12 are references or samples, unless many of them run in order.
    has_many_positions = sum(len(family.indices) for family in families) >= max(
        _MIN_FAMILY_SIZE, len(labels) / 2
    )
    axes = [
        family
        for family in families
        if not family.has_unknown_prefix
        or (has_many_positions and _is_large_family(family, families))
    ]
    if not axes:
        return None
    # Many numbered references, such as PC1 to PC50, do not outrank a few wavelengths.
    preferred = [
        family
        for family in axes
        if not (family.is_index_only and family.has_unknown_prefix)
        or len(family.indices) >= len(labels) / 2
    ]
    main = max(preferred or axes, key=lambda family: len(family.indices))
    units = sorted({parsed.unit for _, parsed in members[main.prefix] if parsed.unit})
    if len(units) > 1:
        raise CalibrantError(
            t"its positions mix units ({format_list(units)}). Use one unit.",
            code="mixed_axis_units",
        )
    siblings = [
        family for family in families if family is not main and _is_sibling_block(family, main)
    ]
    if not allow_restarts and len(starts := find_axis_restarts(main.values)):
        runs = pairwise([0, *starts.tolist(), len(main.indices)])
        main, *repeats = (main.take(slice(*run)) for run in runs)
        siblings += repeats
    return replace(main, siblings=tuple(siblings))


def _build_family(prefix: str, members: list[tuple[int, Position]]) -> PositionLabels:
    unit = next((parsed.unit for _, parsed in members if parsed.unit), None)
    values = np.array([parsed.value for _, parsed in members])
    return PositionLabels([index for index, _ in members], values, unit, prefix)


def _is_axis_family(family: PositionLabels) -> bool:
    """Return whether ``family`` can be an axis.

    Labels with an unknown prefix, such as C16, must be adjacent and ordered. X1, Y1, X2, Y2 number
    pairs of columns, and are no axis.
    """
    indices, values = family.indices, family.values
    if not family.has_unknown_prefix:
        return not (family.prefix and is_consecutive_index(values) and indices[1] > indices[0] + 1)
    is_in_order = is_monotonic(values) or (
        is_nearly_monotonic(values) and is_smoothly_spaced(values)
    )
    is_interleaved = is_in_wavelength_range(values) and len(set(np.diff(indices))) == 1
    return is_in_order and (indices[-1] - indices[0] < len(indices) or is_interleaved)


def _is_large_family(family: PositionLabels, families: list[PositionLabels]) -> bool:
    """Return whether ``family`` has many labels, or shares wavelength-like values with another."""
    has_duplicate = sum(np.array_equal(family.values, other.values) for other in families) > 1
    return len(family.indices) >= _MIN_FAMILY_SIZE or (
        has_duplicate and float(family.values.min()) >= 100
    )


def _is_sibling_block(family: PositionLabels, main: PositionLabels) -> bool:
    """Return whether ``family`` is another block of spectra, not references such as C14 to C24."""
    is_duplicate = len(family.values) > 2 and np.array_equal(family.values, main.values)
    return is_duplicate or (
        is_in_wavelength_range(family.values) and not is_consecutive_index(family.values)
    )


def find_id_column(
    headings: list[str],
    names: list[str],
    get_cells: Callable[[int], list[str]],
    requested: str | None,
    allow_first_column: bool = True,
) -> int | None:
    """Return the index of the ID column among the non-spectral ``headings``, or None.

    ``names`` are the unique column names, and ``get_cells(index)`` returns a column's first cells.
    ``requested`` is the ``id`` option.
    """
    if requested and (requested_index := find_name_index(requested, names)) is not None:
        return requested_index
    if normalize_name(requested or "") == "none":
        return None
    ranked = [
        (rank, column)
        for column, name in enumerate(headings)
        if (rank := get_id_column_priority(name)) is not None
    ]
    if ranked:
        return min(ranked)[1]
    if not headings or not allow_first_column or not any(first_cells := get_cells(0)):
        return None
    if not headings[0]:
        return 0 if _is_unlabeled_id_column(list(filter(None, first_cells)), names[0]) else None
    # An unknown first column could be a class or a lot, whose rows would be taken for replicates.
    has_unique_text = len(set(first_cells)) == len(first_cells) and not any(
        map(NUMBER.fullmatch, first_cells)
    )
    return 0 if has_unique_text or has_id_term(headings[0]) or has_axis_term(headings[0]) else None


def _is_unlabeled_id_column(cells: list[str], name: str) -> bool:
    """Return True for text and distinct integers, and False for decimals, which are references.

    Raise if the cells repeat so often that they could be classes.
    """
    is_numeric = sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > 0.8 * len(cells)
    if is_numeric and any(re.search(r"[.,]\d*[1-9]", cell) for cell in cells):
        return False
    if len(cells) <= len(set(cells)) * (1 if is_numeric else _MAX_SCANS_PER_SAMPLE):
        return True
    raise CalibrantError(
        t"its first column has no heading, and repeats {format_list(dict.fromkeys(cells), 3)}. Use "
        t"{Option('id', name)} if these name samples, or {Option('id', 'none')} if they are "
        t"references or classes.",
        code="ambiguous_id",
        option="id",
        choices=[name, "none"],
    )
