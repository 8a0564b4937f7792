"""A permutation test of a cross-validated R², for calibrations of few independent groups."""

import numpy as np

from calibrant.data import Floats, Ints, Rows
from calibrant.quality.surrogate_ridge import SurrogateRidge
from calibrant.split import compute_group_means, find_first_rows

# With more groups, the test of correlation has the same power and costs nothing.
MAX_PERMUTED_GROUPS = 23
_PERMUTATION_COUNT = 999
# Ridge penalties as fractions of the scores' total sum of squares.
_PENALTIES = np.array([1e-6, 1e-4, 1e-3, 1e-2, 1e-1])


def compute_permutation_p_value(rows: Rows, folds: Ints, r2: float) -> float:
    """Return the one-sided p-value of the cross-validated ``r2`` under permuted groups.

    Repeating the whole search for each permutation would take hours. Ridge regressions stand in
    for it: each permutation is cross-validated on ``folds``, one label per row, and scores the
    best R² of any penalty and pretreatment. Choosing that best errs towards a larger p-value.
    """
    sample = rows.index.sample
    first_indices = find_first_rows(sample)
    y, weights = compute_group_means(rows.y, sample), np.bincount(sample).astype(np.float64)
    permuted = _permute_groups(y, rows.index.group[first_indices])
    score_sets = SurrogateRidge.from_spectra(compute_group_means(rows.X, sample)).score_sets
    errors = [
        _cross_validate_ridge(scores, permuted, folds[first_indices], weights)
        for scores in score_sets
    ]
    totals = weights @ (permuted - np.average(permuted, axis=0, weights=weights)) ** 2
    reaches_r2 = np.min(errors, axis=(0, 1)) <= (1 - r2) * totals
    # With very few groups a permutation often leaves the references as they are.
    unchanged = np.isclose(permuted, y[:, None], rtol=0, atol=1e-9 * np.ptp(y)).all(axis=0)
    return float((1 + (reaches_r2 | unchanged).sum()) / (1 + _PERMUTATION_COUNT))


def _permute_groups(y: Floats, groups: Ints) -> Floats:
    """Return samples x permutations: means move between groups, deviations within each group."""
    rng, means = np.random.default_rng(0), compute_group_means(y, groups)
    deviations = np.tile((y - means[groups])[:, None], _PERMUTATION_COUNT)
    for group in range(len(means)):
        deviations[groups == group] = rng.permuted(deviations[groups == group], axis=0)
    return rng.permuted(np.tile(means[:, None], _PERMUTATION_COUNT), axis=0)[groups] + deviations


def _cross_validate_ridge(scores: Floats, Y: Floats, folds: Ints, weights: Floats) -> Floats:
    """Return the weighted sums of squared held-out errors, shape (penalties, columns of ``Y``)."""
    sums = np.zeros((len(_PENALTIES), Y.shape[1]))
    for fold in np.unique(folds):
        validation_mask = folds == fold
        centre, intercept = scores[~validation_mask].mean(axis=0), Y[~validation_mask].mean(axis=0)
        left, singular, right = np.linalg.svd(
            scores[~validation_mask] - centre, full_matrices=False
        )
        projected, targets = (
            (scores[validation_mask] - centre) @ right.T,
            left.T @ (Y[~validation_mask] - intercept),
        )
        for index, penalty in enumerate(_PENALTIES * (singular @ singular) + 1e-300):
            predicted = projected * (singular / (singular**2 + penalty)) @ targets + intercept
            sums[index] += weights[validation_mask] @ (predicted - Y[validation_mask]) ** 2
    return sums
