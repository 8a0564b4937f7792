"""The replacement of kernel centres, on operations and without a study."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from calibrant.classify import GaussianProcessDA
from calibrant.data.synthetic import simulate_mixtures
from calibrant.ops import Chain, KernelSum, Project
from calibrant.regress import LSSVR, GaussianProcess, synthetic_centres
from calibrant.regress.synthetic_centres import replace_kernel_centres


def make_mixtures(sample_count, seed=0):
    data = simulate_mixtures(sample_count, 40, seed=seed, nonlinearity=0.3)
    return data.X, data.reference("analyte")


def build_original_and_synthetic_kernels(scores, samples=None):
    """Return the original and the synthetic kernel on ``scores``."""
    row_count, width = scores.shape
    weights = np.random.default_rng(0).normal(size=row_count)
    kernel = KernelSum("matern", scores, np.full(width, 0.3), weights, 2.0)
    operation = Chain((Project(np.zeros(width), np.eye(width)), kernel))
    samples = np.arange(row_count) if samples is None else samples
    return kernel, replace_kernel_centres(operation, scores, samples).steps[1]


def compute_nearest_neighbour_distances(scores):
    return np.sort(cdist(scores, scores), axis=1)[:, 1]


@pytest.mark.slow
def test_result_does_not_depend_on_row_order():
    (X, y), (X_test, _) = make_mixtures(50), make_mixtures(20, seed=1)
    first, second = (
        replace_kernel_centres(
            GaussianProcess().fit(X[rows], y[rows]).operation_, X[rows], np.arange(50)
        )
        for rows in (np.arange(50), np.random.default_rng(0).permutation(50))
    )
    centres = [operation.members[1].steps[1].centres for operation in (first, second)]
    np.testing.assert_allclose(*centres, atol=1e-5)
    np.testing.assert_allclose(first.apply(X_test), second.apply(X_test), rtol=1e-6)


@pytest.mark.slow
def test_class_probabilities_are_preserved():
    (X, y), (X_test, _) = make_mixtures(60), make_mixtures(200, seed=1)
    original = GaussianProcessDA().fit(X, np.digitize(y, np.quantile(y, [0.3, 0.7]))).operation_
    synthetic = replace_kernel_centres(original, X, np.arange(60))
    assert np.abs(synthetic.apply(X_test) - original.apply(X_test)).mean() < 0.005


@pytest.mark.slow
@pytest.mark.parametrize("width", [1, 2, 3])
def test_low_dimensional_scores_keep_the_distance_and_the_function(width):
    scores = np.random.default_rng(1).normal(size=(60, width))
    original, synthetic = build_original_and_synthetic_kernels(scores)
    assert (
        cdist(synthetic.centres, scores) / compute_nearest_neighbour_distances(scores)
    ).min() > 0.499
    expected = original.apply(scores)
    assert np.abs(synthetic.apply(scores) - expected).max() < 0.01 * expected.std()


@pytest.mark.slow
@pytest.mark.parametrize("row_count", [2, 5, 40])
def test_centres_are_found_where_the_zones_cover_the_whole_range(row_count):
    scores = np.linspace(-1.7, 1.7, row_count)[:, None]
    _, synthetic = build_original_and_synthetic_kernels(scores)
    assert np.abs(synthetic.centres).min() > 1.7
    assert np.isfinite(synthetic.weights).all()


@pytest.mark.slow
def test_a_near_duplicate_does_not_shrink_the_distance():
    scores = np.random.default_rng(1).normal(size=(60, 2))
    scores[1] = scores[0] + 1e-6
    _, synthetic = build_original_and_synthetic_kernels(scores)
    assert cdist(synthetic.centres, scores).min() > 0.499 * np.median(
        compute_nearest_neighbour_distances(scores)
    )


def test_a_large_set_has_a_capped_count_and_keeps_the_distance(monkeypatch):
    for name in ("MAX_CENTRE_COUNT", "_MAX_ANCHOR_COUNT", "_BLOCK_ROWS"):
        monkeypatch.setattr(synthetic_centres, name, 100)
    scores = np.random.default_rng(1).normal(size=(450, 4))
    _, synthetic = build_original_and_synthetic_kernels(scores)
    assert len(synthetic.centres) == 100
    assert (
        cdist(synthetic.centres, scores) / compute_nearest_neighbour_distances(scores)
    ).min() > 0.499


def test_a_kernel_on_spectra_is_unchanged():
    X, y = make_mixtures(20)
    operation = LSSVR(10.0, 1.0).fit(X, y).operation_
    assert replace_kernel_centres(operation, X, np.arange(20)) is operation
