"""Detects undeclared replicate scans.

Rows are replicates if their spectra are identical, or if they share a reference and lie much closer
to each other than to any other spectrum. Replicates in different folds leak the reference into the
training set, which makes the cross-validated error too low.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from calibrant.data import Bools, Floats, Ints
from calibrant.split.groups import (
    encode_groups,
    find_connected_groups,
    find_first_rows,
    merge_groups,
)
from calibrant.split.neighbours import find_nearest_neighbours, iter_raw_and_normalised_bins

# The minimum ratio of the next neighbour's distance to a replicate's, with and without other
# evidence.
_GAP_RATIO, _CLEAR_GAP_RATIO = 3.0, 10.0
_MAX_SCAN_COUNT, _TYPICAL_SCAN_COUNT = 32, 6
# If this fraction of rows share the reference of their nearest neighbour, that is not chance.
_MIN_MATCHING_FRACTION = 0.75


def find_replicates(
    X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
) -> Ints:
    """Group the rows that are duplicate or near-duplicate scans of one sample.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_channels)
        The spectra.
    y : array-like of shape (n_rows,) or (n_rows, n_targets), optional
        The reference values, which may be missing. Equal references are evidence of replicates.
    groups : array-like of shape (n_rows,), optional
        Declared group labels, such as sample IDs, to merge with the detected groups.

    Returns
    -------
    ndarray of shape (n_rows,)
        Integer group codes, numbered in order of first appearance.

    Examples
    --------
    >>> from calibrant.split import find_replicates
    >>> find_replicates([[0, 1], [2, 5], [0, 1], [7, 3]]).tolist()
    [0, 1, 0, 2]
    """
    X = np.asarray(X, dtype=np.float64)
    duplicate_codes = encode_identical_rows(X)
    distinct = find_first_rows(duplicate_codes)
    X = X if len(distinct) == len(X) else X[distinct]
    no_levels = np.full(len(X), -1)
    levels = no_levels if y is None else rank_references(y, len(duplicate_codes))[distinct]
    groupings: list[Ints] = [np.arange(len(X))]
    if len(np.unique(levels)) < len(X) > 3:
        groupings.append(_find_near_duplicates(X, levels))
    # Some labs analyse each replicate, so that scans of one sample have different references.
    if y is not None and _is_mostly_clustered(X):
        groupings.append(_find_near_duplicates(X, no_levels))
    codes = merge_groups(*groupings)[duplicate_codes]
    return codes if groups is None else merge_groups(codes, groups)


def find_repeats(
    X_cal: Floats, X_test: Floats, y_cal: ArrayLike | None = None, y_test: ArrayLike | None = None
) -> Ints:
    """Find the test spectra that replicate a calibration spectrum.

    Parameters
    ----------
    X_cal, X_test : ndarray of shape (n_rows, n_channels)
        The calibration and test spectra.
    y_cal, y_test : array-like, optional
        Their reference values. They are used only if both are given.

    Returns
    -------
    ndarray of shape (n_test_rows,)
        For each test row, the first calibration row that it replicates, or -1.

    Examples
    --------
    >>> from calibrant.split import find_repeats
    >>> find_repeats([[0, 1], [2, 5], [7, 3]], [[2, 5], [4, 4]]).tolist()
    [1, -1]
    """
    X = np.vstack([X_cal, X_test])
    codes = find_replicates(X)
    if y_cal is not None and y_test is not None:
        codes = find_replicates(X, np.concatenate([y_cal, y_test]), codes)
    first_matches = find_first_rows(codes)[codes[len(X_cal) :]]
    return np.where(first_matches < len(X_cal), first_matches, -1)


def encode_identical_rows(X: Floats) -> Ints:
    """Return codes that are equal for identical rows. A few columns screen out most rows first."""
    codes = encode_groups(X[:, :: max(1, X.shape[1] // 8)].sum(axis=1))
    candidates = np.flatnonzero(np.bincount(codes)[codes] > 1)
    if not candidates.size:
        return codes
    # Adding zero makes -0.0 and 0.0 the same bytes.
    contents = np.array([(X[row] + 0.0).tobytes() for row in candidates], dtype=object)
    codes[candidates] = len(X) + encode_groups(contents)
    return encode_groups(codes)


def rank_references(y: ArrayLike, row_count: int) -> Ints:
    """Return the dense rank of each row's references, or -1 where all are missing."""
    y = np.asarray(y, dtype=np.float64).reshape(row_count, -1)
    missing = np.isnan(y)
    ranks = np.zeros(row_count, dtype=np.intp)
    for column in np.where(missing, np.inf, y).T:
        combined = ranks * row_count + np.unique(column, return_inverse=True)[1]
        ranks = np.unique(combined, return_inverse=True)[1]
    return np.where(missing.all(axis=1), -1, ranks)


def _is_mostly_clustered(X: Floats) -> bool:
    """Return whether most of 12 evenly spaced rows lie in a small, well-separated cluster."""
    if len(X) < 4 * _TYPICAL_SCAN_COUNT or X.shape[1] < 8:
        return False
    points = X[:, :: X.shape[1] // 32 + 1]
    query_points = points[np.linspace(0, len(X) - 1, 12).astype(np.intp)]
    with np.errstate(invalid="ignore"):
        squares = np.array(
            [np.vecdot(offsets := points - query, offsets) for query in query_points]
        )
    nearest = np.sort(np.partition(squares, _TYPICAL_SCAN_COUNT)[:, : _TYPICAL_SCAN_COUNT + 1])[
        :, 1:
    ]
    return bool((nearest[:, 1:] > _CLEAR_GAP_RATIO**2 * nearest[:, :-1]).any(axis=1).mean() > 0.5)


def _find_near_duplicates(X: Floats, levels: Ints) -> Ints:
    """Return codes that join the rows which select each other as replicates."""
    n = len(X)
    codes: Ints = np.arange(n)
    for representation in iter_raw_and_normalised_bins(X):
        neighbours, distances = find_nearest_neighbours(
            representation, levels, min(_MAX_SCAN_COUNT, n - 1)
        )
        for replicate_mask, max_size in _iter_replicate_masks(neighbours, distances, levels):
            rows, partners = np.nonzero(replicate_mask)[0], neighbours[replicate_mask]
            mutual = np.isin(rows * n + partners, partners * n + rows)
            if mutual.any():
                merged = merge_groups(
                    codes, find_connected_groups(rows[mutual], partners[mutual], n)
                )
                # Undo a merge that exceeds max_size: it is a chain of similar samples.
                codes = np.where(np.bincount(merged)[merged] <= max_size, n + merged, codes)
                codes = encode_groups(codes)
    return codes


def _iter_replicate_masks(
    neighbours: Ints, distances: Floats, levels: Ints
) -> Iterator[tuple[Bools, int]]:
    """Yield masks of the neighbours that may be each row's replicates, with a maximum size."""
    has_reference = levels >= 0
    level_differences = np.abs(levels[neighbours] - levels[:, None])
    same_level = np.logical_and.accumulate(level_differences == 0, axis=1)
    # In a dilution series the next spectrum is at the next level, and a whole level clusters
    # although its samples were made separately. Only small clusters count as replicates there.
    next_difference = level_differences[
        np.arange(len(level_differences)), same_level.argmin(axis=1)
    ]
    is_series = has_reference.any() and np.mean(next_difference[has_reference] <= 1) > 0.6
    max_size = int(
        np.clip(len(levels) // (16 if is_series else 4), _TYPICAL_SCAN_COUNT, _MAX_SCAN_COUNT)
    )
    max_size = min(max_size, len(levels) // 2)

    def mask_before_gap(ratio: float) -> Bools:
        is_before_gap = np.zeros_like(same_level)
        is_before_gap[:, :-1] = distances[:, 1:] > ratio * distances[:, :-1]
        is_before_gap[:, max_size - 1 :] = False
        return np.logical_or.accumulate((is_before_gap & same_level)[:, ::-1], axis=1)[:, ::-1]

    # A pair or two of similar samples can share a rounded reference by chance.
    likely = mask_before_gap(_GAP_RATIO) & has_reference[:, None]
    is_frequent = likely[:, 0].sum() > max(4, len(levels) / 50)
    yield mask_before_gap(_CLEAR_GAP_RATIO) | likely & is_frequent, max_size

    if (
        has_reference.any()
        and not is_series
        and same_level[has_reference, 0].mean() >= _MIN_MATCHING_FRACTION
    ):
        yield same_level & has_reference[:, None], max_size
