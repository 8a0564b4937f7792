"""The intraclass correlation: whether rows that share a label are more similar than by chance."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from calibrant.data import Floats, Ints
from calibrant.split import compute_group_means, encode_groups


class IntraclassCorrelation(NamedTuple):
    """The fraction of the variance between levels, corrected for chance, and its p-value."""

    correlation: float
    p_value: float


def compute_intraclass_correlation(values: Floats, levels: Ints) -> IntraclassCorrelation:
    """Return the intraclass correlation of a one-way ANOVA, pooled over the columns of ``values``.

    Levels with a single row carry no information on it, and are excluded.
    """
    replicated_mask = np.bincount(levels)[levels] > 1
    if not replicated_mask.any():
        return IntraclassCorrelation(0.0, 1.0)
    values, levels = values[replicated_mask], encode_groups(levels[replicated_mask])
    counts = np.bincount(levels)
    row_count, level_count, column_count = len(levels), len(counts), values.shape[1]
    means = compute_group_means(values, levels)[levels]
    between, within = ((means - values.mean(axis=0)) ** 2).sum(), ((values - means) ** 2).sum()
    if not 1 < level_count < row_count or not between:
        return IntraclassCorrelation(0.0, 1.0)
    between, within = between / (level_count - 1), within / (row_count - level_count)
    mean_level_size = (row_count - counts @ counts / row_count) / (level_count - 1)
    f_ratio = between / within if within else np.inf
    p_value = fdtrc(
        column_count * (level_count - 1), column_count * (row_count - level_count), f_ratio
    )
    return IntraclassCorrelation(
        float((between - within) / (between + (mean_level_size - 1) * within)), float(p_value)
    )


def compute_whitened_residuals(scores: Floats, design: Floats) -> Floats:
    """Regress ``scores`` on ``design``, and return the whitened residuals, clipped to ±3."""
    design = np.column_stack([np.ones(len(design)), design])
    left_vectors, singular_values, _ = np.linalg.svd(
        scores - design @ np.linalg.lstsq(design, scores)[0], full_matrices=False
    )
    nonzero_mask = singular_values > 1e-6 * np.linalg.norm(scores - scores.mean(axis=0))
    return np.clip(left_vectors[:, nonzero_mask] * np.sqrt(len(scores)), -3, 3)
