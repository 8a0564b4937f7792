"""Validation of the engine's input. The kernels check neither bounds nor values."""

from typing import Any

import numpy as np

from calibrant.data import Bools, CalibrantError, Floats, Ints
from calibrant.engine.buffers import Splits


def validate_training_arrays(X: Any, y: Any) -> tuple[Floats, Floats]:
    """Return ``X`` and ``y`` as finite float64 arrays with equal row counts."""
    X, y = np.ascontiguousarray(X, dtype=np.float64), np.array(y, dtype=np.float64)
    if X.ndim != 2 or not X.size or y.shape not in ((len(X),), (len(X), 1)):
        raise CalibrantError(
            t"X has shape {X.shape}, but y has shape {y.shape}. "
            t"Give one row and one reference value for each spectrum.",
            code="shape_mismatch",
        )
    for name, values in (("spectra", X), ("references", y)):
        if not np.isfinite(values).all():
            row = np.argwhere(~np.isfinite(values))[0, 0]
            raise CalibrantError(
                t"The {name} contain NaN or infinity in row {row}. Remove that row.",
                code="non_finite_values",
            )
    return X, y.ravel()


def validate_splits(folds: Any, n_rows: int, other_forms: str = "") -> Splits:
    """Return the (training rows, held-out rows) of each fold as index arrays.

    ``folds`` is a list of such pairs, or a fold number for each row. ``other_forms`` lists, for the
    error message, the further forms that the caller accepts.
    """
    rows = np.arange(n_rows)
    try:
        items = list(folds)
        if len(items) == n_rows and np.isscalar(items[0]):
            fold_numbers = np.asarray(items)
            items = [
                (fold_numbers != fold, fold_numbers == fold) for fold in np.unique(fold_numbers)
            ]
        splits: Splits = [
            (rows[np.asarray(train)], rows[np.asarray(validation)]) for train, validation in items
        ]
    except (TypeError, ValueError, IndexError) as error:
        raise CalibrantError(
            t"cv does not describe folds of these {n_rows} spectra. Give {other_forms}a fold "
            t"number for each row, or a list of (training rows, held-out rows).",
            code="invalid_cv",
        ) from error
    if not splits or not all(len(train) and len(validation) for train, validation in splits):
        raise CalibrantError(
            "Every fold needs training rows and held-out rows. Use other folds.", code="empty_fold"
        )
    return splits


def count_selected(masks: Bools) -> Ints:
    """Return the number of True values in each row of ``masks``."""
    # Counting packed bits is several times faster than summing booleans.
    return np.bitwise_count(np.packbits(masks, axis=1)).sum(axis=1, dtype=np.int64)


def validate_masks(masks: Any, size: int) -> Bools:
    """Return ``masks`` as a C-ordered boolean array with ``size`` columns. None selects all."""
    if masks is None:
        return np.ones((1, size), dtype=bool)
    masks = np.asarray(masks)
    is_boolean = masks.dtype == bool or np.isin(masks, (0, 1)).all()
    if masks.ndim not in (1, 2) or masks.shape[-1] != size or not is_boolean:
        raise CalibrantError(
            t"Expected rows of {size} booleans, but got {masks.dtype} of shape {masks.shape}.",
            code="invalid_masks",
        )
    if masks.dtype != bool or not masks.flags.carray:
        masks = np.array(masks, dtype=bool, order="C")
    return masks.reshape(-1, size)
