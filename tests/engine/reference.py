"""Slow reference implementations of what the engine computes, written from the definitions."""

import numpy as np


def standardise(X, scale):
    """Return the centred and optionally autoscaled ``X``, and its scale factors."""
    std = X.std(axis=0, ddof=1)
    varies = np.ptp(X, axis=0) > 0
    factor = varies / np.where(varies & scale, std, 1.0)
    return (X - X.mean(axis=0)) * factor, factor


def fit_pls_path(X, y, n_components, scale=False):
    """Return one regression vector for each component count, by NIPALS with deflation."""
    E, factor = standardise(X, scale)
    f, norm = y - y.mean(), np.linalg.norm(E)
    rank = np.linalg.matrix_rank(E, tol=1e-9 * norm) if E.size else 0
    W, L, q, path, b = [], [], [], [], np.zeros(X.shape[1])
    for a in range(n_components):
        w = E.T @ f
        if a < rank and np.linalg.norm(w) > 1e-15 * norm * np.linalg.norm(y - y.mean()):
            W.append(w / np.linalg.norm(w))
            t = E @ W[-1]
            L.append(E.T @ t / (t @ t))
            q.append(f @ t / (t @ t))
            E, f = E - np.outer(t, L[-1]), f - q[-1] * t
            b = np.array(W).T @ np.linalg.solve(np.array(L) @ np.array(W).T, q)
        path.append(b * factor)
    return np.array(path)


def fit_pcr_path(X, y, n_components, scale=False):
    E, factor = standardise(X, scale)
    U, s, Vt = np.linalg.svd(E, full_matrices=False)
    rank = int((s > 1e-9 * np.linalg.norm(s)).sum())
    counts = [min(a, rank) for a in range(1, n_components + 1)]
    return np.array([(U[:, :a].T @ (y - y.mean()) / s[:a]) @ Vt[:a] * factor for a in counts])


def compute_cv_errors(X, y, splits, n_components, path=fit_pls_path, scale=False):
    errors = []
    for train, validation in splits:
        B = path(X[train], y[train], n_components, scale)
        errors.append(
            (X[validation] - X[train].mean(axis=0)) @ B.T + y[train].mean() - y[validation, None]
        )
    return np.vstack(errors)


def compute_rmsecv(X, y, splits, masks, n_components, path=fit_pls_path, scale=False):
    errors = [compute_cv_errors(X[:, mask], y, splits, n_components, path, scale) for mask in masks]
    return np.sqrt(np.mean(np.square(errors), axis=1))


def make_venetian_splits(n_rows, n_folds):
    fold = np.arange(n_rows) % n_folds
    return [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(n_folds)]
