"""A linear plus Matérn covariance, and the maximum a posteriori fit of its hyperparameters."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import Floats
from calibrant.ops.kernel import compute_squared_distances
from calibrant.regress.marginal_likelihood import compute_outlier_noise_factors, invert_covariance

# The parameter vector holds the logarithms of the linear, Matérn and noise variances and of a
# common inverse length scale, then a tilt that favours large or small components. One standard
# normal parameter per score follows.
_INITIAL_POINT = np.array([-1.0, -1.0, -0.5, 0.0, 0.0])
_PRIOR_MEAN = np.array([0.0, -1.0, 0.0, 0.0, 0.0])
_PRIOR_PRECISION = np.array([0.1, 0.1, 0.1, 0.5, 1.0])
# Larger sets are partitioned into blocks that are treated as independent, so that the cost is
# linear and not cubic in the sample count.
BLOCK_ROWS = 300
_MAX_ITERATIONS, _MAX_STEP_SIZE = 8, 2.0
_REWEIGHTING_ITERATIONS = (2, 5)
# Stop if the predicted gain in log probability is below this: each step costs a matrix inversion.
_MIN_GAIN, _MIN_GAIN_PER_ROW = 0.05, 1e-3


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    linear_variance: float
    matern_variance: float
    noise_variance: float
    inverse_lengths: Floats


@dataclass(frozen=True, eq=False)
class PosteriorEvaluation:
    """The negative log posterior up to a constant, and the terms of a Newton step."""

    cost: float
    gradient: Floats
    curvature: Floats
    dual: Floats
    precision_diagonal: Floats


class Covariance:
    """A weighted sum of the linear kernel ``gram`` and a Matérn kernel on principal scores.

    ``gram`` and ``noise`` are those of the best linear model. ``scores`` have unit variance, and
    ``score_stds`` are their standard deviations before scaling. The prior expects the inverse
    length scales to be proportional to ``score_stds ** (1 - whitening)``. Each may deviate from
    that by a factor whose logarithm has the standard deviation ``freedom``.
    """

    def __init__(
        self,
        gram: Floats,
        scores: Floats,
        score_stds: Floats,
        y: Floats,
        noise: float,
        whitening: float,
        freedom: float,
    ) -> None:
        n_blocks = -(-len(y) // BLOCK_ROWS)
        self._blocks = [
            (rows, np.ascontiguousarray(gram[rows, rows]))
            for rows in (slice(first, None, n_blocks) for first in range(n_blocks))
        ]
        self._scores, self._y, self._noise = scores, y, noise
        score_count, tilts = len(score_stds), (np.log(score_stds) - np.log(score_stds).mean()) / 2.0
        expected = np.exp(2.0 * (1.0 - whitening) * tilts)
        self._expected_inverse_lengths = expected / (2.0 * np.linalg.norm(expected))
        self._length_design = np.column_stack(
            [np.ones(score_count), tilts, freedom * np.eye(score_count)]
        )
        self._prior_mean = np.r_[_PRIOR_MEAN, np.zeros(score_count)]
        self._prior_precision = np.r_[_PRIOR_PRECISION, np.ones(score_count)]

    def tune(
        self, noise_factors: Floats, relative_noise: Floats | None
    ) -> tuple[Hyperparameters, Floats]:
        """Return the hyperparameters, found by damped Newton steps, and each row's noise factor.

        If ``relative_noise`` is given, outliers are reweighted during the search, and it is the
        lower bound of their noise factors.
        """
        point, damping = np.r_[_INITIAL_POINT, np.zeros(len(self._expected_inverse_lengths))], 0.3
        evaluation = self.evaluate(point, noise_factors)
        for iteration in range(1, _MAX_ITERATIONS + 1):
            step = -np.linalg.solve(
                evaluation.curvature + damping * np.eye(len(point)), evaluation.gradient
            )
            step /= max(1.0, np.abs(step).max() / _MAX_STEP_SIZE)
            if -evaluation.gradient @ step / 2.0 < max(
                _MIN_GAIN, _MIN_GAIN_PER_ROW * len(noise_factors)
            ):
                break
            trial = self.evaluate(point + step, noise_factors)
            if trial.cost >= evaluation.cost:
                damping = 4.0 * damping + 2.0
                continue
            point, evaluation, damping = point + step, trial, damping / 2.0
            if iteration in _REWEIGHTING_ITERATIONS:
                new_factors = self._update_noise_factors(
                    point, evaluation, noise_factors, relative_noise
                )
                if np.abs(np.log(new_factors / noise_factors)).max() > 0.1:
                    noise_factors, evaluation = new_factors, self.evaluate(point, new_factors)
        return self.to_hyperparameters(point), self._update_noise_factors(
            point, evaluation, noise_factors, relative_noise
        )

    def to_hyperparameters(self, point: Floats) -> Hyperparameters:
        """Convert the parameter vector ``point`` to variances and inverse length scales."""
        linear, matern, noise = np.exp(point[:3])
        inverse_lengths = self._expected_inverse_lengths * np.exp(self._length_design @ point[3:])
        return Hyperparameters(linear, matern, noise * self._noise, inverse_lengths)

    def evaluate(self, point: Floats, noise_factors: Floats) -> PosteriorEvaluation:
        """Evaluate the negative log posterior and its derivatives at ``point``."""
        hyperparameters, offset = self.to_hyperparameters(point), point - self._prior_mean
        cost = float(self._prior_precision @ offset**2) / 2.0
        gradient, curvature = self._prior_precision * offset, np.diag(self._prior_precision)
        dual, diagonal = np.empty((2, len(noise_factors)))
        for rows, gram in self._blocks:
            block = self._evaluate_block(
                hyperparameters, gram, rows, hyperparameters.noise_variance * noise_factors[rows]
            )
            cost += block.cost
            gradient += block.gradient
            curvature += block.curvature
            dual[rows], diagonal[rows] = block.dual, block.precision_diagonal
        return PosteriorEvaluation(cost, gradient, curvature, dual, diagonal)

    def _evaluate_block(
        self, hyperparameters: Hyperparameters, gram: Floats, rows: slice, noise: Floats
    ) -> PosteriorEvaluation:
        """Evaluate the negative log likelihood of the block ``rows`` and its derivatives.

        The curvature is the average information matrix, as in mixed models. It needs only the
        product of each derivative of the covariance with the dual weights, so it adds little cost,
        and about six steps then match forty of a gradient method.
        """
        points, y = self._scores[rows] * hyperparameters.inverse_lengths, self._y[rows]
        matern, slope = _compute_matern(points, hyperparameters.matern_variance)
        signal = hyperparameters.linear_variance * gram
        signal += matern
        precision, log_determinant = invert_covariance(signal, noise)
        dual, diagonal, squares = precision @ y, precision.diagonal(), points**2

        column = dual[:, None]
        length_effects = squares * (slope @ column) + slope @ (squares * column)
        length_effects -= 2.0 * points * (slope @ (points * column))
        effects = [hyperparameters.linear_variance * (gram @ dual), matern @ dual, noise * dual]
        derivative_products = np.column_stack(
            [*effects, -5.0 / 3.0 * length_effects @ self._length_design]
        )
        slope *= precision
        length_traces = ((slope @ points) * points).sum(axis=0) - slope.sum(axis=1) @ squares
        traces = np.concatenate(
            [
                [
                    hyperparameters.linear_variance * np.vdot(precision, gram),
                    np.vdot(precision, matern),
                ],
                [diagonal @ noise],
                10.0 / 3.0 * length_traces @ self._length_design,
            ]
        )
        cost, gradient = float(y @ dual + log_determinant), traces - dual @ derivative_products
        curvature = derivative_products.T @ (precision @ derivative_products)
        return PosteriorEvaluation(cost / 2.0, gradient / 2.0, curvature / 2.0, dual, diagonal)

    def _update_noise_factors(
        self,
        point: Floats,
        evaluation: PosteriorEvaluation,
        noise_factors: Floats,
        relative_noise: Floats | None,
    ) -> Floats:
        if relative_noise is None:
            return noise_factors
        return compute_outlier_noise_factors(
            evaluation.dual,
            evaluation.precision_diagonal,
            self.to_hyperparameters(point).noise_variance,
            noise_factors,
            relative_noise,
        )


def _compute_matern(points: Floats, variance: float) -> tuple[Floats, Floats]:
    """Return the Matérn 5/2 kernel, and -6/5 times its derivative in the squared distance."""
    kernel = compute_squared_distances(points * np.sqrt(5.0), points * np.sqrt(5.0))
    slope = np.sqrt(kernel)
    decay = np.exp(np.log(variance) - slope)
    slope += 1.0
    slope *= decay
    kernel *= decay
    kernel *= 1.0 / 3.0
    kernel += slope
    return kernel, slope
