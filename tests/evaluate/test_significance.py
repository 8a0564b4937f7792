import numpy as np
import pytest
from scipy import stats

from calibrant.engine import fit_latent
from calibrant.evaluate.significance import (
    compare_cv_losses,
    compare_cv_predictions,
    compare_test_losses,
    compute_association_p_value,
    compute_sign_flip_p_value,
    paired_test,
)
from tests.assertions import raises_code

BANDS = np.exp(-(((np.linspace(0, 1, 40) - np.linspace(0.2, 0.8, 4)[:, None]) / 0.15) ** 2))


def cross_validate_overfitted_pls(X, y, folds):
    """Return held-out PLS predictions. Overfitting makes their errors most dependent."""
    predicted = np.empty(len(y))
    for fold in np.unique(folds):
        train = folds != fold
        model = fit_latent(X[train], y[train], 6)
        predicted[~train] = X[~train] @ model.coefficients[-1] + model.intercepts[-1]
    return predicted


def simulate_model_comparisons(trials, n, k, repeats=1, noises=(0.4, 0.4)):
    """Two instruments see the same samples, and each gets its own cross-validated model."""
    rng = np.random.default_rng(1)
    for _ in range(trials):
        concentrations = rng.normal(size=(n, 4))
        y = concentrations[:, 0] + 0.1 * rng.normal(size=n)
        folds = [rng.permutation(n) % k + k * repeat for repeat in range(repeats)]
        first, second = (
            np.concatenate([cross_validate_overfitted_pls(X, y, labels) for labels in folds])
            for X in [concentrations @ BANDS + noise * rng.normal(size=(n, 40)) for noise in noises]
        )
        groups = np.tile(np.arange(n), repeats)
        yield compare_cv_predictions(
            y[groups], first, second, np.concatenate(folds), groups
        ).outcome


@pytest.mark.slow
@pytest.mark.parametrize(("n", "k", "repeats"), [(20, 5, 1), (60, 10, 1), (40, 5, 3)])
def test_equal_procedures_keep_false_positive_rate(n, k, repeats):
    outcomes = np.array(list(simulate_model_comparisons(300, n, k, repeats)))
    assert np.mean(outcomes == "better") <= 0.05
    assert np.mean(outcomes != "undecided") <= 0.07


@pytest.mark.slow
def test_real_improvement_is_significant():
    assert (
        np.mean(
            [
                outcome == "better"
                for outcome in simulate_model_comparisons(50, 60, 10, 1, (0.1, 0.6))
            ]
        )
        >= 0.9
    )


def test_improvement_in_one_fold_is_not_significant():
    errors = np.random.default_rng(1).normal(size=500)
    folds = np.arange(500) % 5
    worse = np.where(folds == 0, 4 * errors, errors)
    assert paired_test(np.zeros(500), errors, worse).outcome == "better"
    assert compare_cv_predictions(np.zeros(500), errors, worse, folds).outcome == "undecided"


def test_identical_repeats_add_no_evidence():
    columns, folds = np.random.default_rng(1).normal(size=(3, 40)), np.arange(40) % 5
    labels, groups = np.concatenate([folds, folds + 5]), np.tile(np.arange(40), 2)
    twice = compare_cv_predictions(*np.tile(columns, 2), labels, groups)
    assert twice.n == 40
    assert twice.p_value == pytest.approx(compare_cv_predictions(*columns, folds).p_value, rel=0.15)


def test_good_model_of_skewed_reference_beats_mean():
    rng = np.random.default_rng(0)
    y = rng.lognormal(sigma=1.5, size=25)
    predicted = y + 0.1 * y.std() * rng.normal(size=25)
    assert (
        compare_cv_predictions(y, predicted, np.full(25, y.mean()), np.arange(25) % 5).outcome
        == "better"
    )


@pytest.mark.parametrize(("n", "tolerance"), [(10, 1e-12), (40, 0.02), (300, 0.03)])
def test_sign_flips_agree_with_scipy(n, tolerance):
    values = np.random.default_rng(n).normal(0.1, 1, n)
    expected = stats.permutation_test(
        (values,), np.mean, permutation_type="samples", n_resamples=4000, random_state=0
    )
    assert compute_sign_flip_p_value(values) == pytest.approx(expected.pvalue, abs=tolerance)


def test_paired_test_reports_direction():
    y, small, large = np.random.default_rng(2).normal(size=(3, 30))
    assert paired_test(y, y + small, y + 3 * large).outcome == "better"
    assert paired_test(y, y + 3 * large, y + small).outcome == "worse"


def test_replicate_scans_add_no_evidence():
    columns = np.random.default_rng(3).normal(size=(3, 9))
    scans = paired_test(*np.repeat(columns, 5, axis=1), np.repeat(np.arange(9), 5))
    assert (scans.n, scans.p_value) == (9, paired_test(*columns).p_value)


def test_rounding_error_in_predictions_is_undecided():
    y, predicted = np.random.default_rng(4).normal(size=(2, 50))
    perturbed = predicted + 1e-13 * (y - predicted)
    assert paired_test(y, perturbed, predicted).outcome == "undecided"
    assert compare_cv_predictions(y, perturbed, predicted, np.arange(50) % 5).outcome == "undecided"


def test_zero_one_losses_get_exact_sign_test():
    wrong, baseline_wrong = np.arange(20) < 2, np.arange(20) < 8
    result = compare_test_losses(wrong, baseline_wrong)
    assert (result.ratio, result.p_value, result.outcome) == (0.5, 2 / 2**6, "better")
    with raises_code("negative_loss"):
        compare_test_losses([-1.0, 1.0], [1.0, 1.0])


def test_rounding_error_in_losses_is_undecided():
    losses = np.random.default_rng(0).random(40)
    perturbed = losses * (1 - 1e-15)
    assert compare_test_losses(perturbed, losses).outcome == "undecided"
    assert compare_cv_losses(perturbed, losses, np.arange(40) % 5).outcome == "undecided"


def cross_validate_ridge(X, y, groups):
    predicted = np.empty(len(y))
    for fold in range(5):
        validation_mask = groups % 5 == fold
        centred, level = X - X[~validation_mask].mean(axis=0), y[~validation_mask].mean()
        gram = centred[~validation_mask].T @ centred[~validation_mask] + np.eye(X.shape[1])
        predicted[validation_mask] = (
            centred[validation_mask]
            @ np.linalg.solve(gram, centred[~validation_mask].T @ y[~validation_mask])
            + level
        )
    return predicted


def measure_rejection_rate(n, scans, signal):
    """Return the fraction of simulations with a significant association, for ``n`` samples."""
    groups, rejection_count = np.arange(n * scans) // scans, 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n, 4))
        y = (signal * X[:, 0] + rng.normal(size=n))[groups]
        predicted = cross_validate_ridge(X[groups] + rng.normal(0, 0.05, (n * scans, 4)), y, groups)
        rejection_count += compute_association_p_value(y, predicted, groups) < 0.05
    return rejection_count / 200


@pytest.mark.slow
def test_modest_signal_beats_the_mean():
    assert measure_rejection_rate(60, 1, signal=0.9) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("n", "scans"), [(10, 1), (20, 1), (60, 1), (10, 6), (20, 6)])
def test_noise_seldom_beats_the_mean(n, scans):
    assert measure_rejection_rate(n, scans, signal=0) <= 0.05
