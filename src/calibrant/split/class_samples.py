"""Corrects the sample index for class targets, where samples of one class are similar."""

from typing import Any

import numpy as np
import pandas as pd

from calibrant.data import Floats, SampleIndex
from calibrant.split.groups import encode_groups, merge_groups
from calibrant.split.samples import encode_group_labels, index_samples

# If the typical group has more scans than this, groups are lots and not replicates of one sample.
_MAX_REPLICATE_COUNT = 6


def adjust_index_for_classes(
    X: Floats, index: SampleIndex, group_labels: Any, labels: Any
) -> SampleIndex:
    """Correct the result of ``index_samples``, which does not know the class ``labels``."""
    index = _split_single_group_classes(X, index, group_labels, encode_groups(labels))
    by_group = pd.Series(labels).groupby(index.group)
    has_small_groups = np.median(by_group.transform("size")) <= _MAX_REPLICATE_COUNT
    is_replicate = has_small_groups & (by_group.transform("nunique") == 1)
    samples = encode_groups(np.where(is_replicate, -1 - index.group, index.sample))
    return SampleIndex(index.ids, samples, index.group)


def _split_single_group_classes(
    X: Floats, index: SampleIndex, group_labels: Any, codes: Any
) -> SampleIndex:
    """Search again within each class that replicate detection merged into one group.

    In a library, different lots of one material are as close together as replicates. The index is
    unchanged if the other classes show that such clusters are replicates.
    """
    is_single_group = (pd.Series(index.group).groupby(codes).transform("nunique") == 1).to_numpy()
    id_codes = encode_groups(index.ids)
    is_clustered = np.bincount(index.sample)[index.sample] > np.bincount(id_codes)[id_codes]
    is_merged, other_clustered_count = (
        is_single_group & is_clustered,
        np.sum(is_clustered & ~is_single_group),
    )
    if not is_merged.any() or other_clustered_count > max(
        is_merged.sum(), np.sum(~is_single_group) / 2
    ):
        return index
    sample, group = index.sample.copy(), index.group.copy()
    for number, code in enumerate(np.unique(codes[is_merged]), 1):
        rows = codes == code
        class_index = index_samples(X[rows], index.ids[rows])
        sample[rows] = group[rows] = class_index.sample + number * len(codes)
    declared = (
        id_codes
        if group_labels is None
        else merge_groups(id_codes, encode_group_labels(group_labels))
    )
    return SampleIndex(index.ids, merge_groups(sample, id_codes), merge_groups(group, declared))
