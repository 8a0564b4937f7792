"""Epsilon-insensitive support vector regression."""

from dataclasses import KW_ONLY
from functools import cache, lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
from sklearn import config_context
lazy from sklearn import svm

from calibrant.base import CV, Regressor, Training
from calibrant.base.parameters import parameters, within
from calibrant.data import Floats, Ints, make_warning
from calibrant.ops.kernel import KernelSum, compute_squared_distances
from calibrant.regress import kernels

TUNING_ROWS = 500
# The solver's iteration limits per row. While tuning, an unconverged fit is scored as it is.
TUNING_ITERATIONS = 100
FINAL_ITERATIONS = 20_000
LOW_RANK_LANDMARKS = 600
LOW_RANK_ROUNDS = 25

GridPoint = tuple[float, float, float]  # gamma, C, epsilon
Solution = tuple[Ints, Floats, float]  # support rows, their weights, intercept


@cache
def _get_silent_svr_class() -> type:
    """Return a subclass of scikit-learn's SVR that emits no convergence warning."""

    class SilentSVR(svm.SVR):
        def _warn_from_fit_status(self) -> None:
            """Do nothing: the caller reads ``fit_status_``. A warning filter is not thread-safe."""

    return SilentSVR


@parameters(kw_only=False)
class SVR(Regressor):
    """Epsilon-insensitive support vector regression with an RBF kernel, solved by libsvm.

    Use it like ``LSSVR``, for nonlinear relations inside the calibrated range. It is slower, but
    its loss is less sensitive to large errors in the references. A saved model contains calibration
    spectra.

    ``C``, ``gamma`` and ``epsilon`` each take a number, a list to search, or None. None searches a
    coarse logarithmic grid and refines it around the best point. The reference is autoscaled
    internally, so ``C`` and ``epsilon`` are in its standard deviations.

    Parameters
    ----------
    C : float or list of float, optional
        The penalty on errors beyond ``epsilon``. A larger value fits the references more closely,
        and takes longer.
    gamma : float or list of float, optional
        The coefficient in the kernel exp(-gamma d²). A smaller value gives a smoother model. The
        default grid is scaled by the median squared distance between spectra.
    epsilon : float or list of float, optional
        Errors below this are not penalised. Choose about the error of the reference method.
    scale : bool, default=False
        Divide each column by its standard deviation. Use it for columns in different units.
    tol : float, default=0.001
        The stopping tolerance of libsvm.
    cv : int, str, splitter or list of splits, optional
        The folds for tuning. The default is five sorted folds.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.regress import SVR
    >>> data = demo_data()
    >>> X, y = data.X, data.reference("fat")
    >>> model = SVR(C=100, gamma=0.1, epsilon=0.05).fit(X[:172], y[:172])
    >>> round(model.score(X[172:], y[172:]), 2)  # R² of the test samples
    0.97
    """

    C: float | list[float] | None = within(None, 0, exclusive=True)
    gamma: float | list[float] | None = within(None, 0, exclusive=True)
    epsilon: float | list[float] | None = within(None, 0, exclusive=True)
    _: KW_ONLY
    scale: bool = False
    tol: float = within(1e-3, 1e-12)
    cv: CV = None

    def _learn(self, data: Training) -> KernelSum:
        scales = kernels.compute_column_scales(data.X, self.scale)
        y_mean, y_std = data.y.mean(), data.y.std(ddof=1)
        y = (data.y - y_mean) / y_std
        gamma, C, epsilon = grid_point = self._tune(data, scales, y)
        self.best_params_ = {"C": C, "gamma": gamma, "epsilon": epsilon}
        scales = scales * np.sqrt(2.0 * gamma)
        solve = (
            partial(self._solve_exact, data) if len(y) <= kernels.EXACT_ROWS else _solve_low_rank
        )
        centres, weights, intercept = solve(data.X * scales, y, grid_point)
        return KernelSum(
            "rbf", data.X[centres], scales, weights * y_std, float(y_mean + intercept * y_std)
        )

    def _tune(self, data: Training, scales: Floats, y: Floats) -> GridPoint:
        """Select (gamma, C, epsilon) on a coarse grid, then refine each parameter left as None."""
        rows = kernels.subsample_rows(y, TUNING_ROWS)
        points, y = data.X[rows] * scales, y[rows]
        get_squares = cache(lambda: compute_squared_distances(points, points))
        median_square = (
            kernels.compute_median_squared_distance(get_squares()) if self.gamma is None else 1.0
        )
        coarse = [
            kernels.resolve_grid(self.gamma, np.logspace(-3, 0, 4) / median_square),
            kernels.resolve_grid(self.C, np.logspace(0, 4, 3)),
            kernels.resolve_grid(self.epsilon, np.array([0.1, 0.02])),
        ]
        grid_points = list(product(*(values.tolist() for values in coarse)))
        if len(grid_points) == 1:
            return grid_points[0]
        splits = kernels.restrict_splits(data, self.cv, rows)
        get_gram = lru_cache(1)(lambda gamma: np.exp(-gamma * get_squares()))

        @cache
        def compute_rmsecv(grid_point: GridPoint) -> float:
            data.monitor.raise_if_cancelled()
            gram, residuals = get_gram(grid_point[0]), []
            for train, test in splits:
                model = self._fit_libsvm(
                    gram[np.ix_(train, train)], y[train], grid_point, TUNING_ITERATIONS
                )
                predicted = gram[np.ix_(test, train[model.support_])] @ model.dual_coef_[0]
                residuals.append(predicted + model.intercept_[0] - y[test])
            return float(np.sqrt(np.mean(np.concatenate(residuals) ** 2)))

        best = min(grid_points, key=compute_rmsecv)
        is_tuned = (self.gamma is None, self.C is None, self.epsilon is None)
        for index, step in enumerate((10**0.5, 10.0, 2.2)):
            if is_tuned[index]:
                neighbours = [
                    (*best[:index], best[index] * factor, *best[index + 1 :])
                    for factor in (1.0, 1.0 / step, step)
                ]
                best = min(neighbours, key=compute_rmsecv)
        self.rmsecv_ = compute_rmsecv(best) * float(data.y.std(ddof=1))
        return best

    def _fit_libsvm(self, gram: Floats, y: Floats, grid_point: GridPoint, iterations: int) -> Any:
        _, C, epsilon = grid_point
        model = _get_silent_svr_class()(
            kernel="precomputed", C=C, epsilon=epsilon, tol=self.tol, max_iter=iterations * len(y)
        )
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return model.fit(gram, y)

    def _solve_exact(
        self, data: Training, points: Floats, y: Floats, grid_point: GridPoint
    ) -> Solution:
        gram = np.exp(-0.5 * compute_squared_distances(points, points))
        model = self._fit_libsvm(gram, y, grid_point, FINAL_ITERATIONS)
        if model.fit_status_:
            text = "SVR reached its iteration limit before converging. Try a smaller C."
            data.warn(make_warning("not_converged", text))
        return model.support_, model.dual_coef_[0], model.intercept_[0]


def _solve_low_rank(points: Floats, y: Floats, grid_point: GridPoint) -> Solution:
    """Minimise the SVR loss on Nyström features by iteratively reweighted ridge regression.

    The loss is (|r - ε| + |r + ε|) / 2 - ε, and each iteration majorises both terms by parabolas.
    """
    _, C, epsilon = grid_point
    landmarks = kernels.subsample_rows(y, LOW_RANK_LANDMARKS)
    features, whitening = kernels.compute_nystrom_features(points, landmarks, "rbf")
    above = below = np.ones(len(y))
    for _ in range(LOW_RANK_ROUNDS):
        target = y - epsilon * (above - below) / (above + below)
        coefficients, intercept = kernels.solve_ridge(features, target, 2.0 / (C * (above + below)))
        residuals = y - features @ coefficients - intercept
        above = 1.0 / np.maximum(np.abs(residuals - epsilon), 1e-4)
        below = 1.0 / np.maximum(np.abs(residuals + epsilon), 1e-4)
    return landmarks, whitening @ coefficients, intercept
