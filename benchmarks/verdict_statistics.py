"""Simulate the test of a model against the mean, and the confidence interval of the RMSECV.

    python benchmarks/verdict_statistics.py lead|interval [--trials 300]

The model is PLS, with its component count selected by a cross-fitted search on sorted group folds.
"""

import argparse
from itertools import product

import numpy as np

from calibrant.data import Rows, SampleIndex
from calibrant.evaluate.error_interval import compute_rmse_interval
from calibrant.evaluate.group_permutation import compute_permutation_p_value
from calibrant.evaluate.significance import SIGNIFICANCE_LEVEL, compute_association_p_value
from calibrant.evaluate.standards import MIN_USABLE_R2
from calibrant.split import SortedFolds

CHANNEL_COUNT, COMPONENT_COUNT, MAX_FOLDS = 24, 6, 10


def simulate_batches(
    rng, bands, batch_count, max_batch_size, within_fraction, signal_fraction, heavy_tails=False
):
    """Return (spectra with a batch signature, references of unit variance, batch of each row).

    ``within_fraction`` is the fraction of the references' variance within batches, and
    ``signal_fraction`` the fraction that the spectra explain. Batches differ in size.
    """
    groups = np.repeat(
        np.arange(batch_count),
        rng.integers(-(-max_batch_size // 2), max_batch_size + 1, batch_count),
    )

    def draw_values(draw):
        return np.sqrt(1 - within_fraction) * draw(batch_count)[groups] + np.sqrt(
            within_fraction
        ) * draw(len(groups))

    analyte = draw_values(rng.standard_normal)
    noise = draw_values(
        (lambda count: rng.standard_t(5, count) * 0.6**0.5) if heavy_tails else rng.standard_normal
    )
    interferents = 0.5 * rng.normal(size=(batch_count, 3))[groups] + rng.normal(
        0, 0.3, (len(groups), 3)
    )
    X = np.column_stack([analyte, interferents]) @ bands + rng.normal(
        0, 0.02, (len(groups), bands.shape[1])
    )
    X += rng.normal(0, 0.05, (batch_count, bands.shape[1]))[groups]
    return X, np.sqrt(signal_fraction) * analyte + np.sqrt(1 - signal_fraction) * noise, groups


def predict_pls_path(X, y, X_new):
    """Return NIPALS predictions for ``X_new``, shape (n_rows, COMPONENT_COUNT)."""
    X_new, X = X_new - X.mean(axis=0), X - X.mean(axis=0)
    terms = []
    for _ in range(COMPONENT_COUNT):
        weight = X.T @ (y - y.mean())
        scores, new_scores = X @ weight, X_new @ weight
        norm = scores @ scores + 1e-30
        loading = X.T @ scores / norm
        terms.append(new_scores * (scores @ y) / norm)
        X, X_new = X - np.outer(scores, loading), X_new - np.outer(new_scores, loading)
    return y.mean() + np.cumsum(terms, axis=0).T


def cross_validate(X, y, groups):
    """Return cross-fitted predictions, the fold labels, and the index of the chosen count."""
    folds, path = np.empty(len(y), int), np.empty((len(y), COMPONENT_COUNT))
    splitter = SortedFolds(min(MAX_FOLDS, groups.max() + 1))
    for fold, (train, validation) in enumerate(splitter.split(None, y, groups)):
        folds[validation], path[validation] = (
            fold,
            predict_pls_path(X[train], y[train], X[validation]),
        )
    squared_errors = (path - y[:, None]) ** 2
    best_index = np.array(
        [squared_errors[folds != fold].sum(axis=0).argmin() for fold in range(folds.max() + 1)]
    )
    return path[np.arange(len(y)), best_index[folds]], folds, squared_errors.sum(axis=0).argmin()


def draw_bands(rng):
    return np.exp(-(((np.linspace(0, 1, CHANNEL_COUNT) - rng.uniform(size=(4, 1))) / 0.15) ** 2))


def measure_usable_rate(trial_count):
    """Print how often the correlation test and the permutation test accept the model."""
    print("batches within signal | usable by correlation, by permutation | median R²")
    for batch_count, within_fraction, signal_fraction in product((6, 8, 12), (0, 0.3), (0, 0.85)):
        outcomes = []
        for seed in range(trial_count):
            rng = np.random.default_rng(seed)
            X, y, groups = simulate_batches(
                rng, draw_bands(rng), batch_count, 8, within_fraction, signal_fraction
            )
            predicted, folds, _ = cross_validate(X, y, groups)
            r2 = 1 - np.mean((predicted - y) ** 2) / y.var()
            rows = Rows(X, y, SampleIndex(np.arange(len(y)), np.arange(len(y)), groups))
            is_tested = r2 >= MIN_USABLE_R2
            passes_correlation = (
                is_tested and compute_association_p_value(y, predicted, groups) < SIGNIFICANCE_LEVEL
            )
            passes_permutation = (
                is_tested and compute_permutation_p_value(rows, folds, r2) < SIGNIFICANCE_LEVEL
            )
            outcomes.append((passes_correlation, passes_permutation, r2))
        rates, r2 = np.mean(outcomes, axis=0), np.median(outcomes, axis=0)[2]
        print(
            f"{batch_count:7} {within_fraction:6} {signal_fraction:6} | "
            f"{rates[0]:6.1%} {rates[1]:6.1%} | {r2:.2f}"
        )


def measure_rmse_interval_coverage(trial_count):
    """Print how often the true RMSE is below, inside and above the interval."""
    print("groups size within heavy | true RMSE below, inside, above the interval | median ratio")
    designs = [(20, 1, 1), (60, 1, 1), (170, 1, 1), *product((6, 12, 40), (8,), (0, 0.5, 0.9))]
    for (batch_count, max_batch_size, within_fraction), heavy_tails in product(
        designs, (False, True)
    ):
        outcomes = []
        for seed in range(trial_count):
            rng = np.random.default_rng(seed)
            bands, settings = draw_bands(rng), (max_batch_size, within_fraction, 0.9, heavy_tails)
            X, y, groups = simulate_batches(rng, bands, batch_count, *settings)
            X_new, y_new, _ = simulate_batches(rng, bands, 2000 // max_batch_size, *settings)
            predicted, _, best_index = cross_validate(X, y, groups)
            true_rmse = np.sqrt(
                np.mean((predict_pls_path(X, y, X_new)[:, best_index] - y_new) ** 2)
            )
            lower, upper = compute_rmse_interval(predicted - y, groups)
            outcomes.append((true_rmse < lower, true_rmse > upper, upper / lower))
        below, above, _ = np.mean(outcomes, axis=0)
        print(
            f"{batch_count:6} {max_batch_size:4} {within_fraction:6} {heavy_tails!s:5} | "
            f"{below:4.0%} "
            f"{1 - below - above:4.0%} {above:4.0%} | {np.median(outcomes, axis=0)[2]:.2f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("statistic", choices=["lead", "interval"])
    parser.add_argument("--trials", type=int, default=300)
    options = parser.parse_args()
    {"lead": measure_usable_rate, "interval": measure_rmse_interval_coverage}[options.statistic](
        options.trials
    )
