"""Small data sets, fast parameters and a reference scorer for the selectors' tests."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from calibrant import select
from tests.engine import reference

FAST_PARAMETERS = {
    "BOSS": {"n_submodels": 200},
    "MCUVE": {"n_resamples": 100},
    "RandomFrog": {"n_steps": 300},
    "VCPA": {"n_iterations": 8, "n_submodels": 200, "n_survivors": 7},
    "VISSA": {"n_submodels": 200},
    "GeneticAlgorithm": {"n_generations": 25},
    "MovingWindowPLS": {"width": 5},
}


def make_fast_selector(name, **settings):
    return getattr(select, name)(**FAST_PARAMETERS.get(name, {}) | settings)


def make_band_data(n=60, p=60, band=slice(20, 25), seed=0):
    """Return noise spectra in which only the columns ``band`` follow the reference."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n)
    X = 0.3 * rng.normal(size=(n, p))
    X[:, band] += y[:, None]
    return X, y


def make_correlated_data(n=20, p=12, seed=1):
    """Return correlated variables of unequal scale, three of which determine the reference."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 2)) @ rng.normal(size=(2, p))
    y = X[:, [1, 4, 5]] @ [1.0, -1.5, 0.7] + 0.3 * rng.normal(size=n)
    return X * rng.uniform(0.5, 2, p) + 3, y


def make_frame(X, positions):
    return pd.DataFrame(X, columns=[f"{position:g}" for position in positions])


def get_spectral_columns(table):
    return table[[label for label in table if label[0].isdigit()]]


def make_reference_scorer(X, y, count=3, path=reference.fit_pls_path, scale=False):
    """Return functions that score and fit sets of column indices, on three venetian blinds."""
    splits = reference.make_venetian_splits(len(y), 3)

    def compute_curve(columns):
        return reference.compute_rmsecv(X, y, splits, [sorted(columns)], count, path, scale)[0]

    def fit_coefficients(columns, components=count, rows=slice(None)):
        columns, coefficients = sorted(columns), np.zeros(X.shape[1])
        coefficients[columns] = path(X[rows][:, columns], y[rows], components, scale)[-1]
        return coefficients

    return SimpleNamespace(
        settings={"cv": splits, "max_components": count, "scale": scale},
        splits=splits,
        compute_curve=compute_curve,
        compute_error=lambda columns: compute_curve(columns).min(),
        select_components=lambda columns: compute_curve(columns).argmin() + 1,
        fit_coefficients=fit_coefficients,
    )


def get_selected_columns(selector):
    return selector.get_support(indices=True).tolist()


def to_column_sets(masks):
    return [set(np.flatnonzero(mask).tolist()) for mask in masks]
