"""Cross-fitting of a selection rule, so that no row influences the choice that scores it."""

from collections.abc import Callable

import numpy as np

from calibrant.data import Bools, Floats, Ints


def apply_out_of_fold_selection[Choice](
    folds: Ints, select: Callable[[int, Bools], Choice], apply: Callable[[Choice, Bools], Floats]
) -> Floats:
    """Return each row's result under the choice that was made without the row's fold.

    The best candidate's own error is optimistic, because the same rows selected it.

    Parameters
    ----------
    folds : ndarray of shape (n_rows,)
        The fold of each row.
    select : callable
        ``select(fold, training_mask)`` makes a choice from the rows outside ``fold``.
    apply : callable
        ``apply(choice, validation_mask)`` returns the results of the rows inside the fold.

    Returns
    -------
    ndarray of shape (n_rows, ...)
    """
    results = np.concatenate(
        [apply(select(fold, folds != fold), folds == fold) for fold in np.unique(folds).tolist()]
    )
    return results[np.argsort(np.argsort(folds, kind="stable"))]
