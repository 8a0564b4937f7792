"""Cluster centres, which a model stores in place of the scores of its calibration spectra."""

import numpy as np

from calibrant.data import Floats
from calibrant.split.clusters import split_into_clusters

MIN_CLUSTER_SIZE = 5


def compute_cluster_centres(points: Floats) -> Floats:
    """Return the means of clusters of at least ``MIN_CLUSTER_SIZE`` points."""
    clusters = split_into_clusters(points, MIN_CLUSTER_SIZE)
    return np.array([cluster.mean(axis=0) for cluster in clusters])


def compute_squared_nearest_distances(scores: Floats, neighbours: Floats) -> Floats:
    """Return the squared distance from each row of ``scores`` to the nearest of ``neighbours``."""
    partial_squares = (neighbours**2).sum(axis=1) - 2 * scores @ neighbours.T
    return np.maximum((scores**2).sum(axis=1) + partial_squares.min(axis=1), 0)
