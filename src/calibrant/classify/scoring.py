"""Selecting a classifier's hyperparameters and confidence from cross-validated log odds."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from calibrant.data import Floats, Ints

# Distances estimated from few samples overstate the odds, so no confidence is above 1.
CONFIDENCE_GRID = np.logspace(0, -3, 7)
# The log odds between two classes whose 0/1 indicators are predicted exactly.
INDICATOR_LOG_ODDS = 4.0


@dataclass(frozen=True, eq=False)
class BestSetting:
    index: int
    confidence: float
    brier_scores: Floats  # of each setting, at its best confidence


def compute_balanced_weights(codes: Ints) -> Floats:
    """Return row weights that sum to 1 and give each class the same total."""
    counts = np.bincount(codes)
    return 1.0 / (counts[codes] * np.count_nonzero(counts))


def select_best_setting(
    cv_log_odds: Iterable[tuple[Ints, Floats]], codes: Ints, confidence: float | None
) -> BestSetting:
    """Return the setting with the lowest class-balanced Brier score.

    Each item of ``cv_log_odds`` holds validation rows and their log odds, classes x settings x
    rows. A ``confidence`` of None is tuned too. Log loss would be dominated by one confident error,
    and an error count ties too often.
    """
    confidences = CONFIDENCE_GRID if confidence is None else np.array([confidence])
    weights, sums, total_weight = compute_balanced_weights(codes), [], 0.0
    for rows, log_odds in cv_log_odds:
        sums.append(_compute_brier_grid(log_odds, codes[rows], confidences) @ weights[rows])
        total_weight += float(weights[rows].sum())
    brier_grid = np.sum(sums, axis=0) / total_weight
    index = int(brier_grid.min(axis=0).argmin())
    return BestSetting(
        index, float(confidences[brier_grid[:, index].argmin()]), brier_grid.min(axis=0)
    )


def _compute_brier_grid(log_odds: Floats, codes: Ints, confidences: Floats) -> Floats:
    """Return the Brier scores, confidences x settings x rows."""
    shifted = np.ascontiguousarray(log_odds - log_odds.max(axis=0))
    indicators = codes == np.arange(len(shifted))[:, None, None]
    result = np.empty((len(confidences), *shifted.shape[1:]))
    for errors, confidence in zip(result, confidences, strict=True):
        # Squares of smaller odds would underflow, which is slow.
        probabilities = np.exp(np.maximum(confidence * shifted, -100.0))
        probabilities /= probabilities.sum(axis=0)
        probabilities -= indicators
        np.einsum("ksr,ksr->sr", probabilities, probabilities, out=errors)
    return result
