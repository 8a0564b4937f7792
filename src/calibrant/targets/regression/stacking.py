"""Stacking weights from the candidates' held-out predictions, shape (n_rows, n_candidates)."""

import numpy as np

from calibrant.data import MAD_TO_SD, Floats, Ints
from calibrant.regress.stacking import solve_stacking_weights

# At this group count, the ridge penalty equals the best candidate's own squared error.
SHRINKAGE_GROUP_COUNT = 30
# With fewer samples, the ranking of candidates by error is partly chance.
RELIABLE_SAMPLE_COUNT = 25
# Three robust standard deviations, in median absolute errors.
OUTLIER_ERROR_RATIO = 3 * MAD_TO_SD


def fit_stacking_weights(
    predictions: Floats, y: Floats, groups: Ints, n_samples: float = np.inf
) -> Floats:
    """Return non-negative weights that sum to 1 and minimise the penalised squared error.

    Unpenalised least squares would overfit these few residuals. The penalty shrinks towards weights
    that fall with the sixth power of each candidate's error, and decreases with the group count. A
    lower power would admit poor candidates where there are few groups, but suits few samples.
    """
    residuals = predictions - y[:, None]
    residuals *= _compute_row_weights(np.abs(residuals))[:, None]
    errors = np.linalg.norm(residuals, axis=0)
    if not errors.all():
        return (errors == 0) / np.count_nonzero(errors == 0)
    residuals /= errors
    power = 4 * min(n_samples / RELIABLE_SAMPLE_COUNT, 1)
    penalty = (
        SHRINKAGE_GROUP_COUNT
        / len(np.unique(groups))
        * np.minimum(errors / errors.min(), 1e3) ** power
    )
    return solve_stacking_weights(residuals.T @ residuals + np.diag(penalty), errors)


def _compute_row_weights(absolute_errors: Floats) -> Floats:
    """Downweight rows on which most good candidates have a large error, as for a wrong reference.

    Such a row would make all candidates' errors similar. A row that only a few candidates
    mispredict keeps its full weight.
    """
    better_half = np.argsort(np.mean(absolute_errors**2, axis=0))[
        : (absolute_errors.shape[1] + 1) // 2
    ]
    typical = np.median(absolute_errors[:, better_half], axis=1)
    limit = OUTLIER_ERROR_RATIO * np.median(typical)
    is_outlier = (typical > limit) & (limit > 0)
    return np.divide(limit, typical, out=np.ones(len(typical)), where=is_outlier)
