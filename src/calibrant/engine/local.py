"""Locally weighted PLS: one small model for each spectrum, fitted on its nearest neighbours."""

import numpy as np

from calibrant.data import Floats, Ints
from calibrant.engine.jit import compile_kernel
from calibrant.engine.linalg import compute_dot, subtract_scaled

# A component with less than this fraction of the neighbours' variance is rounding error.
_MIN_VARIANCE_RATIO = 1e-20


@compile_kernel
def predict_local_pls(
    library: Floats, y: Floats, X: Floats, neighbours: Ints, weights: Floats, out: Floats
) -> None:
    """Predict each row of ``X`` from its ``neighbours`` in ``library``.

    ``out`` has shape (n_rows, n_components, 3) and receives the prediction, the norm of the
    spectral residual and the norm of the coefficients. Each row of ``weights`` sums to 1. Past the
    rank, the values of the last component repeat.
    """
    k, p, n_components = neighbours.shape[1], library.shape[1], out.shape[1]
    local_X, rotations, loadings = (
        np.empty((k, p)),
        np.empty((n_components, p)),
        np.empty((n_components, p)),
    )
    for row in range(len(X)):
        mean, y_mean = np.zeros(p), 0.0
        for i in range(k):
            source, weight = library[neighbours[row, i]], weights[row, i]
            y_mean += weight * y[neighbours[row, i]]
            for j in range(p):
                local_X[i, j] = source[j]
                mean[j] += weight * source[j]
        covariances, variance = np.zeros(p), 0.0
        for i in range(k):
            weighted_y = weights[row, i] * (y[neighbours[row, i]] - y_mean)
            for j in range(p):
                local_X[i, j] -= mean[j]
                covariances[j] += weighted_y * local_X[i, j]
            variance += weights[row, i] * compute_dot(local_X[i], local_X[i], p)
        residual, coefficients, predicted = X[row] - mean, np.zeros(p), y_mean
        centred, rank_reached = residual.copy(), False
        min_covariance = _MIN_VARIANCE_RATIO * compute_dot(covariances, covariances, p)
        for a in range(n_components):
            rotation, loading = rotations[a], loadings[a]
            squared_covariance = compute_dot(covariances, covariances, p)
            rank_reached = rank_reached or not squared_covariance > min_covariance
            if not rank_reached:
                for j in range(p):
                    rotation[j], loading[j] = covariances[j], 0.0
                for b in range(a):
                    subtract_scaled(rotation, compute_dot(loadings[b], rotation, p), rotations[b])
                score_variance = 0.0
                for i in range(k):
                    score = compute_dot(local_X[i], rotation, p)
                    score_variance += weights[row, i] * score * score
                    subtract_scaled(loading, -weights[row, i] * score, local_X[i])
                rank_reached = (
                    not score_variance > _MIN_VARIANCE_RATIO * variance * squared_covariance
                )
                if not rank_reached:
                    slope, score = (
                        squared_covariance / score_variance,
                        compute_dot(centred, rotation, p),
                    )
                    subtract_scaled(covariances, slope, loading)
                    for j in range(p):
                        loading[j] /= score_variance
                    subtract_scaled(residual, score, loading)
                    subtract_scaled(coefficients, -slope, rotation)
                    predicted += slope * score
            out[row, a, 0] = predicted
            out[row, a, 1] = np.sqrt(compute_dot(residual, residual, p))
            out[row, a, 2] = np.sqrt(compute_dot(coefficients, coefficients, p))
