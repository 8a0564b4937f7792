"""Principal component regression on stacks of equally wide subsets, one LAPACK call a stack."""

from collections.abc import Iterator

import numpy as np

from calibrant.data import Bools, Floats, Ints
from calibrant.engine.buffers import Splits, standardise

_RANK_TOLERANCE = 1e-14
_MAX_STACK_VALUES = 1 << 20


def fit_pcr_stack(columns: Floats, y: Floats, n_components: int) -> tuple[Floats, Floats]:
    """Return the unit principal axes and the slope of ``y`` on each. Both are 0 past the rank.

    ``columns`` is a stack of centred, transposed matrices, shape (n_stack, width, n_rows), and
    ``y`` is centred. The axes have shape (n_stack, n_components, width).
    """
    stack_size, width, n_rows = columns.shape
    rows = columns.transpose(0, 2, 1)
    values, vectors = np.linalg.eigh(columns @ rows if width <= n_rows else rows @ columns)
    rank = min(n_components, width, n_rows - 1)
    leading = np.ascontiguousarray(vectors[:, :, : -rank - 1 : -1].transpose(0, 2, 1))
    within_rank = values[:, : -rank - 1 : -1] > _RANK_TOLERANCE * values.sum(axis=1, keepdims=True)
    directions = (leading if width <= n_rows else leading @ rows) * within_rank[:, :, None]
    norms = np.linalg.norm(directions, axis=2, keepdims=True)
    axes, slopes = np.zeros((stack_size, n_components, width)), np.zeros((stack_size, n_components))
    np.divide(directions, norms, out=axes[:, :rank], where=within_rank[:, :, None])
    scores = axes[:, :rank] @ columns
    np.divide(scores @ y, (scores * scores).sum(axis=2), out=slopes[:, :rank], where=within_rank)
    return axes, slopes


def iter_validation_errors(
    X: Floats, y: Floats, splits: Splits, masks: Bools, n_components: int, scale: bool
) -> Iterator[tuple[Ints, Floats]]:
    """Yield, for each fold and stack, the subset indices and their prediction errors.

    The errors have shape (n_subsets, n_components, n_validation).
    """
    used = masks.any(axis=0)
    X, masks, widths = X[:, used], masks[:, used], masks.sum(axis=1)
    for train, validation in splits:
        centred, mean, factor = standardise(X[train], scale)
        columns, validation_columns = centred.T.copy(), ((X[validation] - mean) * factor).T.copy()
        y_mean = y[train].mean()
        for width in np.unique(widths):
            same_width = np.flatnonzero(widths == width)
            stack_size = max(1, _MAX_STACK_VALUES // (max(width, n_components) * len(y)))
            for subsets in np.split(same_width, range(stack_size, len(same_width), stack_size)):
                indices = masks[subsets].nonzero()[1].reshape(len(subsets), width)
                axes, slopes = fit_pcr_stack(columns[indices], y[train] - y_mean, n_components)
                contributions = (axes @ validation_columns[indices]) * slopes[:, :, None]
                yield subsets, contributions.cumsum(axis=1) + (y_mean - y[validation])
