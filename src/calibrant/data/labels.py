"""Normalisation of class labels that differ in letter case, spacing or number format."""

import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data.arrays import Ints
from calibrant.data.columns import Columns
from calibrant.data.formatting import get_natural_key
from calibrant.data.missing_values import is_missing
from calibrant.data.name_matching import normalize_name
from calibrant.data.references import is_non_detect

_MAX_LEVEL_COUNT = 8
_MAX_TEXT_CELL_FRACTION = 0.1
_INTEGER_WITH_DECIMALS = re.compile(r"(-?\d+)\.0+")


def normalize_label(label: str) -> str:
    """Return the key shared by all variants of ``label``, or "" if it is missing. "1.0" is "1"."""
    key = normalize_name(label)
    integer_match = _INTEGER_WITH_DECIMALS.fullmatch(key)
    return "" if is_missing(key) else integer_match[1] if integer_match else key


def group_label_variants(cells: NDArray[Any]) -> dict[str, list[str]]:
    """Return each label's variants by key, most frequent first. Keys are in natural order."""
    by_key: dict[str, list[str]] = {}
    for cell, _ in Counter(cells).most_common():
        by_key.setdefault(normalize_label(cell), []).append(cell)
    by_key.pop("", None)
    return {key: by_key[key] for key in sorted(by_key, key=lambda key: get_natural_key(key)[0])}


def encode_labels(cells: NDArray[Any], labels: tuple[str, ...]) -> Ints:
    """Return the index in ``labels`` of each cell, or -1 if it matches none."""
    index_by_key = {normalize_label(label): index for index, label in enumerate(labels)}
    codes = {cell: index_by_key.get(normalize_label(cell), -1) for cell in set(cells)}
    return np.array([codes[cell] for cell in cells], np.intp)


def is_label_column(columns: Columns, name: str) -> bool:
    """Return whether column ``name`` holds labels, not numbers with a few cells like <0.05."""
    cells, parsed = columns.labels(name), columns.parse_references(name)
    is_number = np.isfinite(parsed.exact_values) | parsed.unit_mismatch
    text_labels, number_count = group_label_variants(cells[~is_number]), len(set(cells[is_number]))
    if not number_count:
        # An ambiguous decimal mark is an error of a quantity, and no reason to make classes.
        return bool(text_labels) and not parsed.error
    labels = [key for key in text_labels if key[0] not in "<>≤≥" and not is_non_detect(key)]
    if parsed.unit and number_count <= _MAX_LEVEL_COUNT:
        # Levels beside a named class, as in pure, 5%, 10%: a quantity would lose that class.
        label_fraction = np.mean([normalize_label(cell) in labels for cell in cells])
        if label_fraction > _MAX_TEXT_CELL_FRACTION:
            return True
    return len(labels) > max(number_count, 1)
