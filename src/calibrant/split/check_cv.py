"""Converts a ``cv`` parameter to training and validation row indices."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from calibrant.data import CalibrantError, Floats, format_suggestion
from calibrant.split.folds import FOLD_SCHEMES, SortedFolds
from calibrant.split.groups import encode_groups, find_first_rows
from calibrant.split.splitter import Split, Splitter, make_mask
lazy from calibrant.engine.validation import validate_splits


def make_splits(cv: Any, y: Floats, groups: ArrayLike | None = None) -> list[Split]:
    """Return the training and validation rows of each fold.

    Parameters
    ----------
    cv : None, int, str, splitter or list
        None is five sorted folds, or fewer for few samples. An integer is that many sorted folds,
        and a string is the name of a scheme. These and splitters keep each group in one fold. A
        list of (training rows, validation rows), or a fold number per row, is used unchanged.
    y : ndarray of shape (n_rows,)
        The reference values.
    groups : array-like of shape (n_rows,), optional
        The group label of each row. By default each row is its own group.

    Returns
    -------
    list of (ndarray, ndarray)
        The training and validation row indices.

    Examples
    --------
    >>> import numpy as np
    >>> from calibrant.split import make_splits
    >>> [test.tolist() for _, test in make_splits(2, np.array([5.0, 1, 3, 4]))]
    [[1, 3], [0, 2]]
    """
    if cv is None or isinstance(cv, int | np.integer):
        cv = SortedFolds(None if cv is None else int(cv))
    elif isinstance(cv, str):
        if cv not in FOLD_SCHEMES:
            raise CalibrantError(
                t"Unknown fold scheme '{cv}'. {format_suggestion(cv, FOLD_SCHEMES)}",
                code="unknown_fold_scheme",
            )
        cv = FOLD_SCHEMES[cv]()
    if isinstance(cv, Splitter):
        return list(cv.split(None, y, groups))
    if hasattr(cv, "split"):
        return _split_with_external_splitter(cv, y, np.arange(len(y)) if groups is None else groups)
    return _validate_splits(cv, len(y))


def _split_with_external_splitter(splitter: Any, y: Floats, groups: Any) -> list[Split]:
    """Return another library's splits, with each group on the side of its first row."""
    codes = encode_groups(groups)
    first_members, row_count = find_first_rows(codes)[codes], len(y)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        splits = [
            (
                np.flatnonzero(make_mask(train, row_count)[first_members]),
                np.flatnonzero(make_mask(test, row_count)[first_members]),
            )
            for train, test in splitter.split(np.zeros((row_count, 1)), y, codes)
        ]
    return _validate_splits([(train, test) for train, test in splits if len(test)], row_count)


def _validate_splits(cv: Any, row_count: int) -> list[Split]:
    """Validate explicit splits or fold numbers, and return them as splits."""
    splits = validate_splits(cv, row_count, other_forms="a fold count, a splitter, ")
    if any(make_mask(train, row_count)[test].any() for train, test in splits):
        raise CalibrantError(
            "A fold trains on rows that it also holds out. Keep the two apart.",
            code="overlapping_split",
        )
    return splits
