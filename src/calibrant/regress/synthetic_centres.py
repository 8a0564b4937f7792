"""Replaces the centres of a kernel on scores, which are calibration scans, by random points.

The points depend on the scans only through means, covariances and the rejection of those that fall
near a scan. Their weights are fitted to the original function, so predictions barely change.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from calibrant.data import Bools, Floats, Ints
from calibrant.ops import Chain, KernelSum, Operation, Project, WeightedSum
from calibrant.ops.classification import StackOutputs
from calibrant.ops.kernel import compute_squared_distances, evaluate_kernel
from calibrant.regress.kernels import subsample_rows
from calibrant.split import compute_group_means, encode_groups, find_first_rows
from calibrant.split.clusters import split_into_clusters

# The minimum distance of a centre from a scan, over that scan's distance from another sample.
MIN_DISTANCE_RATIO = 0.5
MAX_CENTRE_COUNT = 1200
# A kernel gets a base count of centres, and some more for each original one. The base count is
# lower in a classifier with several kernels, since a blend may hold dozens of them.
_BASE_CENTRE_COUNT, _MULTICLASS_BASE_CENTRE_COUNT, _CENTRES_PER_ORIGINAL = 400, 250, 2
# One normal distribution misses clustered or curved data, so most centres follow a cluster's.
_MIN_CLUSTER_SIZE, _CLUSTER_FRACTION = 10, 0.7
# Standard deviations of added noise, relative to those of all scores.
_CLUSTER_NOISE, _MAX_FIT_POINT_NOISE = 0.1, 1.0
_NOISE_GROWTH = 1.2
_FIT_POINTS_PER_CENTRE = 5
_NEIGHBOUR_COUNT, _MAX_NEIGHBOUR_STEP = 8, 0.7
_MAX_ANCHOR_COUNT = 2000
_BLOCK_ROWS = 2000
_PENALTY, _JITTER = 1e-3, 1e-10


def replace_kernel_centres(
    operation: Operation, X: Floats, samples: Ints, base_count: int = _BASE_CENTRE_COUNT
) -> Operation:
    """Return a model's ``operation`` with synthetic centres in each of its kernels on scores.

    ``X`` holds the model's training rows, and ``samples`` their codes, of two samples or more.
    """
    match operation:
        case Chain((Project() as project, KernelSum() as kernel)):
            count = min(base_count + _CENTRES_PER_ORIGINAL * len(kernel.centres), MAX_CENTRE_COUNT)
            return Chain((project, _build_kernel(kernel, project.apply(X), samples, count)))
        case Chain((model, *output_steps)):
            return Chain((replace_kernel_centres(model, X, samples, base_count), *output_steps))
        case WeightedSum(members) | StackOutputs(members):
            if isinstance(operation, StackOutputs) and len(members) > 1:
                base_count = _MULTICLASS_BASE_CENTRE_COUNT
            replaced = (replace_kernel_centres(part, X, samples, base_count) for part in members)
            return replace(operation, members=tuple(replaced))
    return operation


def _build_kernel(kernel: KernelSum, scores: Floats, samples: Ints, centre_count: int) -> KernelSum:
    # With sorted rows and a fixed seed, the result does not depend on the order of the rows.
    order = np.argsort(scores[:, 0], kind="stable")
    scores, samples = scores[order], encode_groups(samples[order])
    rng = np.random.default_rng(0)
    # Neighbours are sought among these rows only, so that the cost is linear in the row count.
    anchors = np.union1d(
        subsample_rows(scores[:, 0], _MAX_ANCHOR_COUNT), find_first_rows(samples)[:2]
    )
    centres = _draw_centres(scores, samples, anchors, kernel.scales, centre_count, rng)
    point_count = _FIT_POINTS_PER_CENTRE * centre_count
    points = _draw_fit_points(scores[anchors], samples[anchors], kernel.scales, point_count, rng)
    weights = _fit_weights(kernel, centres, points)
    return replace(kernel, centres=centres, weights=weights, random_centres=True)


@dataclass(frozen=True, eq=False)
class _ExclusionZones:
    """A ball around each scan and each sample's mean, in scores multiplied by ``scales``."""

    scales: Floats
    points: Floats
    squared_radii: Floats

    @classmethod
    def from_scores(
        cls, scores: Floats, samples: Ints, anchors: Ints, scales: Floats
    ) -> _ExclusionZones:
        """A radius is ``MIN_DISTANCE_RATIO`` times the distance to another sample's nearest scan.

        Distances below the median are raised to it, so that a near-duplicate of a sample does not
        shrink its zone. Searching only the rows ``anchors`` can only enlarge a radius.
        """
        means = compute_group_means(scores, samples)
        points = np.vstack([scores, means]) * scales
        point_samples, nearest = np.r_[samples, np.arange(len(means))], np.empty(len(points))
        for block in _split_into_blocks(len(points)):
            squares = compute_squared_distances(points[block], points[anchors])
            squares[point_samples[block, None] == samples[anchors]] = np.inf
            nearest[block] = squares.min(axis=1)
        nearest = np.maximum(nearest, np.median(nearest[: len(scores)]))
        return cls(scales, points, MIN_DISTANCE_RATIO**2 * nearest)

    def contains(self, candidates: Floats) -> Bools:
        inside = np.zeros(len(candidates), dtype=bool)
        for block in _split_into_blocks(len(self.points)):
            squares = compute_squared_distances(candidates * self.scales, self.points[block])
            inside |= (squares <= self.squared_radii[block]).any(axis=1)
        return inside


def _draw_centres(
    scores: Floats,
    samples: Ints,
    anchors: Ints,
    scales: Floats,
    centre_count: int,
    rng: np.random.Generator,
) -> Floats:
    """Draw from a mixture of normal distributions, and reject the points that lie near a scan."""
    # A point can match a scan in all scores, or only in those that the kernel weights most.
    unweighted, weighted = (
        _ExclusionZones.from_scores(scores, samples, anchors, metric)
        for metric in (np.ones(len(scales)), scales)
    )
    clusters = split_into_clusters(compute_group_means(scores, samples) * scales, _MIN_CLUSTER_SIZE)
    sizes = np.array([len(cluster) for cluster in clusters])
    cluster_fraction = _CLUSTER_FRACTION if len(clusters) > 1 else 0.0
    probabilities = np.r_[cluster_fraction * sizes / sizes.sum(), 1.0 - cluster_fraction]
    centres, noise_scale = np.empty((0, len(scales))), 1.0
    while len(centres) < centre_count:
        noise = noise_scale * _draw_correlated_noise(scores, centre_count, rng)
        candidates = scores.mean(axis=0) + noise
        components = rng.choice(len(probabilities), centre_count, p=probabilities)
        for component, cluster in enumerate(clusters):
            rows = np.flatnonzero(components == component)
            local = cluster.mean(axis=0) + _draw_correlated_noise(cluster, len(rows), rng)
            candidates[rows] = local / scales + _CLUSTER_NOISE * noise[rows]
        rejected = unweighted.contains(candidates) | weighted.contains(candidates)
        centres = np.vstack([centres, candidates[~rejected]])
        # With one or two scores the zones can cover the whole range of the data.
        noise_scale *= _NOISE_GROWTH
    return centres[:centre_count]


def _draw_fit_points(
    scores: Floats, samples: Ints, scales: Floats, point_count: int, rng: np.random.Generator
) -> Floats:
    """Return ``scores`` and ``point_count`` noisy points between neighbouring samples."""
    squares = compute_squared_distances(scores * scales, scores * scales)
    squares[samples[:, None] == samples] = np.inf
    neighbour_count = _NEIGHBOUR_COUNT * len(scores) // len(np.unique(samples))
    neighbours = np.argsort(squares, axis=1, kind="stable")[:, :neighbour_count]
    starts = np.arange(point_count) % len(scores)
    ends = neighbours[starts, rng.integers(neighbours.shape[1], size=point_count)]
    steps = rng.uniform(0, _MAX_NEIGHBOUR_STEP, (point_count, 1))
    noise_scales = rng.uniform(0, _MAX_FIT_POINT_NOISE, (point_count, 1))
    points = scores[starts] + steps * (scores[ends] - scores[starts])
    return np.vstack(
        [scores, points + noise_scales * _draw_correlated_noise(scores, point_count, rng)]
    )


def _draw_correlated_noise(points: Floats, row_count: int, rng: np.random.Generator) -> Floats:
    """Draw from the normal distribution with mean zero and the covariance of ``points``."""
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(points, rowvar=False)))
    # The symmetric square root does not depend on the signs of the eigenvectors. The threshold
    # removes eigenvalues that are rounding errors, which the root would amplify.
    root = (vectors * np.sqrt(np.maximum(values - 1e-12 * values[-1], 0.0))) @ vectors.T
    return rng.standard_normal((row_count, len(root))) @ root


def _fit_weights(kernel: KernelSum, centres: Floats, points: Floats) -> Floats:
    """Return the weights of ``centres`` that reproduce ``kernel`` at ``points`` by least squares.

    The penalty is on the difference of the two functions in the kernel's own norm, which keeps
    them close away from ``points`` too. The basis is orthonormalised in that norm, because the
    normal equations of the kernel functions themselves are numerically singular.
    """

    def compute_similarities(rows: Floats) -> Floats:
        squares = compute_squared_distances(rows * kernel.scales, centres * kernel.scales)
        return evaluate_kernel(squares, kernel.kernel)

    original, identity = replace(kernel, intercept=0.0), np.eye(len(centres))
    factor = linalg.cholesky(compute_similarities(centres) + _JITTER * identity, lower=True)
    normal = _PENALTY * identity
    right = _PENALTY * linalg.solve_triangular(factor, original.apply(centres), lower=True)
    for block in _split_into_blocks(len(points)):
        basis = linalg.solve_triangular(factor, compute_similarities(points[block]).T, lower=True)
        normal += basis @ basis.T
        right += basis @ original.apply(points[block])
    coefficients = linalg.cho_solve(linalg.cho_factor(normal), right)
    return linalg.solve_triangular(factor, coefficients, lower=True, trans="T")


def _split_into_blocks(row_count: int) -> list[slice]:
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, row_count, _BLOCK_ROWS)]
