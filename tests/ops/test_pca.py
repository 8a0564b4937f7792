import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from calibrant.ops.pca import fit_pca


@pytest.mark.parametrize("shape", [(60, 25), (25, 60), (30, 30)])
@pytest.mark.parametrize("count", [2, 12, None])
def test_components_and_distances_match_scikit_learn(shape, count):
    rng = np.random.default_rng(0)
    X, new_rows = 1e4 + rng.normal(size=shape), 1e4 + rng.normal(size=(5, shape[1]))
    actual = fit_pca(X, count)
    expected = PCA(count or min(shape[0] - 1, shape[1]), svd_solver="full").fit(X)
    assert_allclose(actual.loadings, expected.components_, atol=1e-8)
    assert_allclose(actual.explained_variance_ratio, expected.explained_variance_ratio_, rtol=1e-8)
    scores = expected.transform(new_rows)
    assert_allclose(actual.compute_scores(new_rows), scores, atol=1e-7)
    t2, q = actual.compute_distances(new_rows)
    assert_allclose(t2, (scores**2 / expected.explained_variance_).sum(axis=1), rtol=1e-6)
    assert_allclose(
        q, ((new_rows - expected.inverse_transform(scores)) ** 2).sum(axis=1), atol=1e-6
    )


def test_small_components_are_orthogonal_and_stop_at_rank():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 3)) * [1, 1e-2, 1e-5] @ rng.normal(size=(3, 50))
    loadings = fit_pca(X, 10).loadings
    assert_allclose(loadings @ loadings.T, np.eye(3), atol=1e-14)


@pytest.mark.parametrize("n_rows", [1, 3, 30])
def test_equal_rows_have_no_components(n_rows):
    pca = fit_pca(np.full((n_rows, 7), 0.1), 2)
    assert pca.explained_variance_ratio.shape == (0,)
    assert_allclose(pca.compute_distances(np.full((1, 7), 1.1)), [[0], [7]])
