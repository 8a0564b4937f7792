"""The closed forms of the reference checks, against refits by brute force."""

import numpy as np
import pytest

from calibrant.quality.reference_model import PENALTIES, ReferenceModel
from calibrant.quality.table_errors import _find_best_shifted_block

RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(16, 3))
Y = FEATURES @ [1.0, -2.0, 0.5] + RNG.normal(0, 0.3, 16)


def predict_by_refitting(training, penalty):
    total = ((FEATURES[training] - FEATURES[training].mean(axis=0)) ** 2).sum()
    design, predicted = np.column_stack([np.ones(16), FEATURES]), []
    for row in range(16):
        rows = training & (np.arange(16) != row)
        products = design[rows].T @ design[rows] + np.diag([0, *[penalty * total] * 3])
        predicted.append(design[row] @ np.linalg.solve(products, design[rows].T @ Y[rows]))
    return np.array(predicted)


def compute_log_likelihood(y):
    centred, y, likelihoods = FEATURES - FEATURES.mean(axis=0), y - y.mean(), []
    for penalty in PENALTIES[::3]:
        covariance = np.eye(16) + centred @ centred.T / (penalty * (centred**2).sum())
        residual = y @ np.linalg.solve(covariance, y)
        likelihoods.append(-(15 * np.log(residual) + np.linalg.slogdet(covariance)[1]) / 2)
    return max(likelihoods)


def test_leave_one_out_predictions_equal_refits():
    training = np.arange(16) >= 3
    paths = [predict_by_refitting(training, penalty) for penalty in PENALTIES]
    expected = min(paths, key=lambda predicted: np.abs(predicted - Y)[training].mean())
    assert ReferenceModel([FEATURES]).predict(Y, training)[0] == pytest.approx(expected)


def test_block_search_equals_exhaustive_search():
    y = Y.copy()
    y[5:11] = Y[4:10]
    change, rows = np.roll(y, -1) - y, np.arange(16)
    likelihoods = {
        (start, stop): compute_log_likelihood(y + change * ((rows >= start) & (rows < stop)))
        for start in range(16)
        for stop in range(start + 1, 17)
    }
    evidence, _, block = _find_best_shifted_block(ReferenceModel([FEATURES]), y, change[None], rows)
    assert evidence == pytest.approx(max(likelihoods.values()) - compute_log_likelihood(y), 1e-5)
    assert likelihoods[block.start, block.stop] == max(likelihoods.values())
