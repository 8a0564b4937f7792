"""Least-squares support vector regression."""

from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Literal

import numpy as np

from calibrant.base import CV, Regressor, Training
from calibrant.base.parameters import parameters, within
from calibrant.data import Floats, Ints
from calibrant.ops.kernel import KernelSum, compute_squared_distances, evaluate_kernel
from calibrant.regress.closed_form import ClosedFormCV
from calibrant.regress.kernels import (
    compute_column_scales,
    compute_median_squared_distance,
    resolve_grid,
    restrict_splits,
    solve_kernel_ridge,
    subsample_rows,
)
from calibrant.regress.swarm import minimize_by_swarm

TUNING_ROWS = 800
# The regularisations and relative widths that each search tries. The swarm is rounded to a grid of
# tenths of a decade, so that all evaluations of one width share an eigendecomposition.
SEARCH_GRIDS: dict[str, tuple[Floats, Floats]] = {
    "grid": (np.logspace(-2, 8, 21), np.logspace(-1.5, 4, 12)),
    "swarm": (np.logspace(-2, 8, 101), np.logspace(-3, 4, 71)),
}


@parameters(kw_only=False)
class LSSVR(Regressor):
    """Least-squares support vector regression with an RBF kernel.

    It is kernel ridge regression with the kernel exp(-d² / 2σ²), tuned on exact cross-validation
    residuals. Use it for nonlinear relations inside the calibrated range: far from the calibration
    spectra it predicts a constant. A saved model contains calibration spectra.

    Parameters
    ----------
    regularisation : float or list of float, optional
        The constant γ. A larger value fits the references more closely. A list is searched, and the
        default searches 1e-2 to 1e8.
    width : float or list of float, optional
        σ² divided by the median squared distance between training spectra. A larger value gives a
        smoother, more nearly linear model. A list is searched, and the default searches a wide
        range.
    search : {"grid", "swarm"}, default="grid"
        ``"grid"`` scores every combination. ``"swarm"`` explores a finer grid by particle swarm
        optimisation, which takes longer.
    scale : bool, default=False
        Divide each column by its standard deviation. Use it for columns in different units.
    cv : int, str, splitter or list of splits, optional
        The folds for tuning. The default leaves out each sample in turn, which here is faster than
        five folds.
    random_state : int or None, default=0
        The seed of the particle swarm.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.regress import LSSVR
    >>> data = demo_data()
    >>> X, y = data.X, data.reference("fat")
    >>> model = LSSVR().fit(X[:172], y[:172])
    >>> round(model.score(X[172:], y[172:]), 2)  # R² of the test samples
    0.99
    """

    regularisation: float | list[float] | None = within(None, 0, exclusive=True)
    width: float | list[float] | None = within(None, 0, exclusive=True)
    _: KW_ONLY
    search: Literal["grid", "swarm"] = "grid"
    scale: bool = False
    cv: CV = None
    random_state: int | None = 0

    def _learn(self, data: Training) -> KernelSum:
        regularisations = resolve_grid(self.regularisation, SEARCH_GRIDS[self.search][0])
        widths = resolve_grid(self.width, SEARCH_GRIDS[self.search][1])
        scales = compute_column_scales(data.X, self.scale)
        regularisation, width = float(regularisations[0]), float(widths[0])
        if len(regularisations) * len(widths) > 1:
            rows, folds = make_tuning_folds(data, self.cv)
            rng = np.random.default_rng(self.random_state) if self.search == "swarm" else None
            best = tune_hyperparameters(
                data.X[rows] * scales, data.y[rows], folds, regularisations, widths, rng
            )
            regularisation, width, self.rmsecv_ = best.regularisation, best.width, best.rmsecv
        self.best_params_ = {"regularisation": regularisation, "width": width}
        return fit_lssvr(data.X, data.y, scales, regularisation, width)


@dataclass(frozen=True, eq=False)
class Trial:
    """One pair of hyperparameters and its cross-validated residuals."""

    regularisation: float
    width: float
    residuals: Floats

    @property
    def rmsecv(self) -> float:
        return float(np.sqrt(np.mean(self.residuals**2)))


def make_tuning_folds(data: Training, cv: CV) -> tuple[Ints, ClosedFormCV]:
    """Return at most ``TUNING_ROWS`` rows to tune on, and their folds."""
    rows = subsample_rows(data.y, TUNING_ROWS)
    if cv is None:
        return rows, ClosedFormCV.from_groups(data.groups[rows])
    return rows, ClosedFormCV.from_splits(restrict_splits(data, cv, rows), len(rows))


def tune_hyperparameters(
    X: Floats,
    y: Floats,
    folds: ClosedFormCV,
    regularisations: Floats,
    widths: Floats,
    swarm_rng: np.random.Generator | None,
) -> Trial:
    """Return the best trial of the whole grid or, given ``swarm_rng``, of a swarm search."""
    squares = compute_squared_distances(X, X)
    squares /= compute_median_squared_distance(squares)

    @cache
    def evaluate_width(index: int) -> tuple[Floats, Trial]:
        residuals = folds.compute_residuals(
            evaluate_kernel(squares / widths[index], "rbf"), y, 1.0 / regularisations
        )
        errors = np.mean(residuals**2, axis=1)
        best = errors.argmin()
        return errors, Trial(
            float(regularisations[best]), float(widths[index]), residuals[best].copy()
        )

    if swarm_rng is None:
        return min(
            (evaluate_width(index)[1] for index in range(len(widths))),
            key=lambda trial: trial.rmsecv,
        )
    upper = np.array([len(widths), len(regularisations)]) - 1.0
    position = minimize_by_swarm(
        lambda point: evaluate_width(round(point[0]))[0][round(point[1])], upper, swarm_rng
    )
    return evaluate_width(round(position[0]))[1]


def fit_lssvr(
    X: Floats, y: Floats, scales: Floats, regularisation: float, width: float
) -> KernelSum:
    """Fit LS-SVR with fixed hyperparameters, after multiplying the columns by ``scales``."""
    subsample = X[subsample_rows(y, TUNING_ROWS)] * scales
    scales = scales / np.sqrt(
        width * compute_median_squared_distance(compute_squared_distances(subsample, subsample))
    )
    noise = np.full(len(y), 1.0 / regularisation)
    centres, weights, _, intercept = solve_kernel_ridge(X * scales, y, noise, "rbf")
    return KernelSum("rbf", X[centres], scales, weights, intercept)
