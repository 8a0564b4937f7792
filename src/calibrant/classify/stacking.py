"""Stacking and calibration of the candidates' cross-validated class probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar

from calibrant.classify.acceptance_limits import compute_class_limits
from calibrant.classify.scoring import compute_balanced_weights
from calibrant.data import Floats, Ints
from calibrant.ops.classification import Sharpen
from calibrant.regress.stacking import solve_stacking_weights

# At this sample count, the ridge penalty on the weights equals a candidate's own squared error.
SHRINKAGE_SAMPLE_COUNT = 30
# A class with at least this probability is always a candidate, however accurate the model is.
_MAX_PROBABILITY_THRESHOLD = 0.2


def compute_brier_scores(probabilities: Floats, codes: Ints) -> Floats:
    """Return the Brier score of each row. The classes lie along axis 1 of ``probabilities``."""
    true_class_probability = probabilities[np.arange(len(codes)), codes]
    return np.maximum((probabilities**2).sum(axis=1) - 2.0 * true_class_probability + 1.0, 0.0)


def fit_stacking_weights(probabilities: Floats, codes: Ints, groups: Ints) -> Floats:
    """Return non-negative weights, summing to 1, that minimise the penalised Brier score.

    ``probabilities`` has shape (n_rows, n_classes, n_candidates).
    """
    group_count = len(np.unique(groups))
    residuals = probabilities.copy()
    residuals[np.arange(len(codes)), codes] -= 1.0
    residuals *= np.sqrt(compute_balanced_weights(codes))[:, None, None]
    residuals = residuals.reshape(-1, residuals.shape[2])
    # Zero errors in n samples do not prove a zero error rate, so add a pseudo-count to each.
    errors = np.sqrt((residuals**2).sum(axis=0) + 0.5 / group_count)
    correlations = (residuals.T @ residuals) / np.outer(errors, errors)
    np.fill_diagonal(correlations, 1.0 + SHRINKAGE_SAMPLE_COUNT / group_count)
    return solve_stacking_weights(correlations, errors)


def fit_probability_calibration(probabilities: Floats, codes: Ints, groups: Ints) -> Sharpen:
    """Fit the exponent of least log loss, because averaged probabilities are underconfident."""
    weights, rows = compute_balanced_weights(codes) * len(np.unique(groups)), np.arange(len(codes))

    def compute_loss(log_power: float) -> float:
        true_class_probability = Sharpen(np.exp(log_power)).apply(probabilities)[rows, codes]
        # Without the prior term, error-free predictions would drive the exponent to infinity.
        return float(
            2.0 * log_power**2 - weights @ np.log(np.maximum(true_class_probability, 1e-300))
        )

    return Sharpen(float(np.exp(minimize_scalar(compute_loss, bounds=(-3.0, 2.0)).x)))


def compute_probability_thresholds(
    probabilities: Floats, codes: Ints, groups: Ints, alpha: float
) -> Floats:
    """Return the minimum probability at which each class is a candidate.

    These are class-wise conformal thresholds at the level ``alpha``. Small classes share one.
    """
    n_classes = probabilities.shape[1]
    thresholds = -compute_class_limits(
        -probabilities[np.arange(len(codes)), codes], codes, groups, alpha, n_classes
    )
    # The lower bound keeps one wrong label from making a class a candidate for every spectrum. The
    # probabilities below it sum to less than alpha.
    return np.clip(
        thresholds,
        min(alpha / (n_classes - 1), _MAX_PROBABILITY_THRESHOLD),
        _MAX_PROBABILITY_THRESHOLD,
    )
