import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

from calibrant.regress import PLS, LocalPLS
from tests.regress.helpers import compute_rmse, make_nonlinear_data

rng = np.random.default_rng(0)
X, X_NEW = rng.normal(size=(60, 9)), rng.normal(size=(4, 9))
Y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(0, 0.1, 60)


@pytest.mark.slow
def test_weighted_algorithm_matches_reference_implementation():
    global_model = PLSRegression(3, scale=False).fit(X, Y)
    scores, expected = global_model.transform(X), []
    precision = np.linalg.inv(np.cov(scores.T))
    for spectrum, offsets in zip(
        X_NEW, global_model.transform(X_NEW)[:, None] - scores, strict=True
    ):
        distances = np.sqrt((offsets @ precision * offsets).sum(axis=1))
        neighbours = np.argsort(distances)[:25]
        neighbour_distances = distances[neighbours]
        mad = 1.4826 * np.median(np.abs(neighbour_distances - np.median(neighbour_distances)))
        weights = np.exp(-neighbour_distances / (2 * mad)) * (
            neighbour_distances <= np.median(neighbour_distances) + 4 * mad
        )
        weights = np.maximum(weights / weights.max(), 1e-4)
        expected.append(
            PLS(4).fit(X[neighbours], Y[neighbours], sample_weight=weights).predict([spectrum])[0]
        )
    model = LocalPLS(n_neighbours=25, n_components=4, n_scores=3).fit(X, Y)
    assert_allclose(model.predict(X_NEW), expected, rtol=1e-5)


def test_average_algorithm_matches_reference_implementation():
    expected = []
    for spectrum in X_NEW[:, None]:
        neighbours = np.argsort(-np.corrcoef(spectrum, X)[0, 1:])[:25]
        fits = [
            PLSRegression(count, scale=False).fit(X[neighbours], Y[neighbours])
            for count in (2, 3, 4)
        ]
        residuals = [spectrum - fit.inverse_transform(fit.transform(spectrum)) for fit in fits]
        sizes = np.linalg.norm(np.vstack([fit.coef_ for fit in fits]), axis=1)
        weights = 1 / (np.linalg.norm(np.vstack(residuals), axis=1) * sizes)
        expected.append(np.average([fit.predict(spectrum)[0] for fit in fits], weights=weights))
    model = LocalPLS(algorithm="average", n_neighbours=25, n_components=4, min_components=2)
    assert_allclose(model.fit(X, Y).predict(X_NEW), expected)


def test_fits_nonlinear_relation_better_than_global_pls():
    (X, y), (X_new, y_new) = make_nonlinear_data(300), make_nonlinear_data(seed=1)
    local = LocalPLS(n_neighbours=30, n_scores=3).fit(X, y)
    assert compute_rmse(local, X_new, y_new) < 0.5 * compute_rmse(PLS().fit(X, y), X_new, y_new)


@pytest.mark.parametrize("algorithm", ["weighted", "average"])
def test_identical_neighbours_give_their_mean_and_nan_spectrum_gives_nan(algorithm):
    model = LocalPLS(algorithm=algorithm, n_neighbours=5).fit(X[:3].repeat(5, 0), Y[:3].repeat(5))
    predicted = model.operation_.apply(np.vstack([X[:2], np.full(9, np.nan)]))
    assert_allclose(predicted, [*Y[:2], np.nan])
