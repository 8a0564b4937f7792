import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from calibrant.targets.regression.stacking import fit_stacking_weights
from tests.study.helpers import make_regression_target


def make_predictions(sizes, n_rows=36):
    """Return predictions whose absolute errors are exactly ``sizes``, references and groups."""
    y = np.arange(float(n_rows))
    return y[:, None] + np.outer((-1) ** y, sizes), y, np.arange(n_rows)


def test_weights_match_a_general_optimiser():
    rng = np.random.default_rng(0)
    errors = rng.uniform(-1, 1, (200, 1)) + rng.uniform(-1, 1, (200, 4)) * [0.5, 0.7, 1, 1]
    errors[:, 3] = 5 * errors[:, 0]

    def compute_cost(weights):
        candidate_mse = np.mean(errors**2, axis=0)
        return (
            np.mean((errors @ weights) ** 2)
            + 0.15 * (candidate_mse**3 / candidate_mse.min() ** 2) @ weights**2
        )

    sum_constraint = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    expected = minimize(
        compute_cost, np.full(4, 0.25), bounds=[(0, 1)] * 4, constraints=sum_constraint, tol=1e-12
    ).x
    assert_allclose(
        fit_stacking_weights(errors, np.zeros(200), np.arange(200)), expected, atol=1e-5
    )


def test_fewer_independent_samples_give_more_even_weights():
    predictions, y, groups = make_predictions([1.0, 1.1])
    assert (
        fit_stacking_weights(predictions, y, groups // 4)[1]
        > fit_stacking_weights(predictions, y, groups)[1]
    )


def test_wrong_reference_does_not_equalise_weights():
    predictions, y, groups = make_predictions([1.0, 1.0, 4.0])
    y[5] += 1000
    assert fit_stacking_weights(predictions, y, groups)[2] == 0


def test_outlying_prediction_removes_its_candidate():
    predictions, y, groups = make_predictions([0.9, 1.0, 1.0, 1.0])
    predictions[5, 0] += 200
    assert fit_stacking_weights(predictions, y, groups)[0] == 0


def test_perfect_candidates_share_all_the_weight():
    assert_allclose(fit_stacking_weights(*make_predictions([0.0, 1.0, 0.0])), [0.5, 0, 0.5])


def test_equal_candidates_all_keep_weight():
    assert_allclose(fit_stacking_weights(*make_predictions(np.ones(100))), 0.01)


@pytest.mark.slow
@given(st.integers(0, 1000), st.integers(2, 30), st.integers(1, 60))
def test_weights_sum_to_one_and_are_scale_invariant(seed, n_rows, n_candidates):
    rng = np.random.default_rng(seed)
    predictions, y = rng.normal(size=(n_rows, n_candidates)), rng.normal(size=n_rows)
    weights = fit_stacking_weights(predictions, y, np.arange(n_rows))
    assert weights.min() >= 0
    assert_allclose(weights.sum(), 1)
    assert_allclose(fit_stacking_weights(predictions * 1e-9, y * 1e-9, np.arange(n_rows)), weights)


def test_best_rule_selects_first_minimum():
    predictions, y, _ = make_predictions([2.0, 1.0, 1.0])
    assert make_regression_target(y).scoring.fit_weights(
        "best", predictions[:, None], y, None
    ).tolist() == [
        0,
        1,
        0,
    ]


def test_few_samples_spread_the_weight_more_evenly():
    predictions, y, groups = make_predictions([1.0, 1.3])
    few, many = (fit_stacking_weights(predictions, y, groups % 12, n)[1] for n in (12, 200))
    assert many < few < 0.5
