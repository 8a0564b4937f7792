"""Group codes: integers from zero that mark the rows which must stay in one fold."""

from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from calibrant.data import Floats, Ints


def encode_groups(labels: Any, *, sort: bool = False) -> Ints:
    """Encode ``labels`` in order of first appearance or, with ``sort``, in sorted order.

    Each row with a missing label gets a code of its own.
    """
    codes = pd.factorize(np.asarray(labels).ravel(), sort=sort)[0]
    unlabelled = codes < 0
    if not unlabelled.any():
        return codes
    return encode_groups(np.where(unlabelled, -1 - np.arange(len(codes)), codes), sort=sort)


def merge_groups(*groupings: Any) -> Ints:
    """Return codes of the finest grouping that splits no group of any of ``groupings``."""
    encoded = [encode_groups(labels) for labels in groupings]
    n = len(encoded[0])
    nontrivial = [codes for codes in encoded if n and codes.max() + 1 < n]
    if len(nontrivial) < 2:
        return (nontrivial or encoded)[0]
    first_members = np.concatenate([find_first_rows(codes)[codes] for codes in nontrivial])
    return find_connected_groups(np.tile(np.arange(n), len(nontrivial)), first_members, n)


def find_connected_groups(rows: Ints, partners: Ints, row_count: int) -> Ints:
    """Return the connected components of the graph with edges from ``rows`` to ``partners``."""
    links = coo_array((np.ones(len(rows)), (rows, partners)), shape=(row_count, row_count))
    return encode_groups(connected_components(links, directed=False)[1])


def find_first_rows(codes: Ints) -> Ints:
    """Return the index of the first row of each group, in code order."""
    return np.unique(codes, return_index=True)[1]


def compute_group_means(values: Floats, codes: Ints) -> Floats:
    """Return the mean of ``values`` over the rows of each group, in code order."""
    counts = np.bincount(codes)
    # Averaging deviations from the first row is exact for equal values, which preserves ties.
    means = values[find_first_rows(codes)]
    if len(counts) == len(codes):
        return means
    order = np.argsort(codes, kind="stable")
    deviations = values[order] - means[codes[order]]
    sums = np.add.reduceat(deviations, np.cumsum(counts) - counts, axis=0)
    return means + (sums.T / counts).T
