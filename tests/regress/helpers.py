"""Small synthetic data sets, and a reference implementation of LS-SVR."""

import numpy as np
from scipy.spatial.distance import cdist, pdist


def make_nonlinear_data(n_rows=40, n_columns=24, seed=0, noise=0.01):
    """Return spectra of three overlapping peaks, and a reference quadratic in one height."""
    rng = np.random.default_rng(seed)
    axis = np.linspace(0, 1, n_columns)
    peaks = np.exp(-(((axis - np.array([[0.2], [0.5], [0.8]])) / 0.15) ** 2))
    heights = rng.uniform(-1, 1, (n_rows, 3))
    X = 2 + heights @ peaks + rng.normal(0, 1e-3, (n_rows, n_columns))
    y = 10 + heights[:, 0] + heights[:, 0] ** 2 - heights[:, 1] + rng.normal(0, noise, n_rows)
    return X, y


def compute_rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def compute_rbf_kernel(rows, training, width):
    variance = width * np.median(pdist(training, "sqeuclidean"))
    return np.exp(-cdist(rows, training, "sqeuclidean") / (2 * variance))


def predict_with_bordered_system(gram, y, regularisation, new_gram):
    n = len(y)
    system = np.ones((n + 1, n + 1))
    system[0, 0] = 0
    system[1:, 1:] = gram + np.eye(n) / regularisation
    solution = np.linalg.solve(system, np.r_[0, y])
    return solution[0] + new_gram @ solution[1:]
