"""The single definition of which rows form one sample and one group."""

from typing import Any

import numpy as np

from calibrant.data import Floats, Ints, SampleIndex
from calibrant.data.name_matching import normalize_name
from calibrant.split.groups import encode_groups, merge_groups
from calibrant.split.replicates import find_replicates, rank_references

_LARGE_GROUP_SIZE = 12


def index_samples(
    X: Floats, ids: Any = None, group_labels: Any = None, references: Floats | None = None
) -> SampleIndex:
    """Return the sample and group of each row of ``X``.

    Groups join rows with equal ``ids``, equal ``group_labels`` or replicate spectra. An empty label
    joins nothing. Equal ``references`` are evidence of replicates only for a quantity, so omit them
    for classes.
    """
    ids = _make_default_ids(len(X)) if ids is None else np.asarray(ids)
    declared = ids if group_labels is None else merge_groups(ids, encode_group_labels(group_labels))
    if references is None:
        return SampleIndex(ids, find_replicates(X, None, ids), find_replicates(X, None, declared))
    replicates = find_replicates(X, references)
    return index_groups(merge_groups(replicates, declared), references, ids, replicates)


def index_groups(
    groups: Any, references: Floats | None = None, ids: Any = None, replicates: Ints | None = None
) -> SampleIndex:
    """Return the index for known ``groups``. A group's rows with equal references are a sample.

    In groups so large that references repeat by chance, that holds only among ``replicates``.
    """
    ids = _make_default_ids(len(groups)) if ids is None else np.asarray(ids)
    id_codes, n = encode_groups(ids), len(ids)
    groups = merge_groups(groups, id_codes)
    if references is None:
        return SampleIndex(ids, id_codes, groups)
    levels = rank_references(references, n)
    levels = np.where(levels < 0, n + id_codes, levels)
    pairs_within_groups, overall_match_rate = (
        _count_same_code_pairs(groups * 2 * n + levels),
        _count_same_code_pairs(levels) / max(n * (n - 1), 1),
    )
    group_pair_count = _count_same_code_pairs(groups)
    is_by_design = (
        group_pair_count <= _LARGE_GROUP_SIZE * n
        or pairs_within_groups >= min(2 * overall_match_rate, 0.5) * group_pair_count
    )
    scope = groups if is_by_design else id_codes if replicates is None else replicates
    return SampleIndex(ids, merge_groups(id_codes, scope * 2 * n + levels), groups)


def _count_same_code_pairs(codes: Ints) -> int:
    """Return the number of ordered pairs of rows with the same code."""
    counts = np.unique(codes, return_counts=True)[1]
    return int(counts @ (counts - 1))


def _make_default_ids(count: int) -> Any:
    return np.arange(1, count + 1).astype(str).astype(object)


def encode_group_labels(group_labels: Any) -> Any:
    """Encode ``group_labels``, ignoring letter case and spacing."""
    normalised = [
        (normalize_name(label) or None) if isinstance(label, str) else label
        for label in group_labels
    ]
    return encode_groups(np.array(normalised, object))
