"""Exact cross-validation residuals of a kernel ridge model, without refitting."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from calibrant.data import CalibrantError, Floats, Ints
from calibrant.regress.kernels import Splits

_BLOCK_CELLS = 1 << 22


class ClosedFormCV:
    """Cross-validates all penalties and folds from one eigendecomposition of the kernel matrix.

    Let C be the sample block of the inverse of the bordered system, and a = Cy the dual weights.
    The residuals of the rows S under a model fitted without them are inv(C[S, S]) a[S].
    """

    def __init__(self, excluded_rows: Sequence[Ints], validation_rows: Sequence[Ints]) -> None:
        """Each fold is fitted without its ``excluded_rows``, and scored on a subset of those."""
        by_size = defaultdict(list)
        for excluded, validation in zip(excluded_rows, validation_rows, strict=True):
            by_size[len(excluded)].append((excluded, np.isin(excluded, validation)))
        # Folds of one size are solved as a stack.
        self._stacks = [
            tuple(map(np.array, zip(*folds, strict=True))) for folds in by_size.values()
        ]

    @classmethod
    def from_splits(cls, splits: Splits, n_rows: int) -> ClosedFormCV:
        all_rows = np.arange(n_rows)
        excluded_rows = [np.delete(all_rows, train) for train, _ in splits]
        return cls(excluded_rows, [test for _, test in splits])

    @classmethod
    def from_groups(cls, groups: Ints) -> ClosedFormCV:
        """Return folds that leave out each group in turn."""
        members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
        if len(members) < 2:
            raise CalibrantError(
                "All spectra belong to one sample or group, so nothing can be held out. "
                "Add samples, or check the group column.",
                code="single_group",
            )
        return cls(members, members)

    @property
    def rows(self) -> Ints:
        """The row index of each residual that ``compute_residuals`` returns."""
        return np.concatenate([rows[is_scored] for rows, is_scored in self._stacks])

    def compute_residuals(self, gram: Floats, y: Floats, penalties: Floats) -> Floats:
        """Return predicted minus reference, shape (n_penalties, n_validation_rows)."""
        means = gram.mean(axis=0)
        # Centring removes the intercept's direction; the extra -1 sorts it first, to be dropped.
        values, vectors = np.linalg.eigh(gram - means - means[:, None] + (means.mean() - 1.0))
        values, vectors = np.maximum(values[1:], 0.0), vectors[:, 1:]
        gains = 1.0 / (values + penalties[:, None])
        weights = (gains * ((y - y.mean()) @ vectors)) @ vectors.T
        parts = [
            _solve_folds(vectors[rows], gains, weights[:, rows])[:, is_scored]
            for rows, is_scored in self._stacks
        ]
        return -np.concatenate(parts, axis=1)


def _solve_folds(vectors: Floats, gains: Floats, weights: Floats) -> Floats:
    """Return inv(C[S, S]) a[S] for each penalty and for a stack of equally sized folds S."""
    n_folds, size, rank = vectors.shape
    if size == 1:
        return weights / (gains @ (vectors[:, 0] ** 2).T)[..., None]
    result = np.empty_like(weights)
    step = max(1, _BLOCK_CELLS // (n_folds * size * rank))
    for start in range(0, len(gains), step):
        batch = slice(start, start + step)
        blocks = (vectors * gains[batch, None, None]) @ vectors.transpose(0, 2, 1)
        result[batch] = np.linalg.solve(blocks, weights[batch, ..., None])[..., 0]
    return result
