"""Clusters with a minimum size, whose statistics stand in for their members in a model file."""

import numpy as np

from calibrant.data import Floats


def split_into_clusters(points: Floats, min_size: int) -> list[Floats]:
    """Split ``points`` recursively at the cut that removes most variance.

    Each cluster has at least ``min_size`` rows, unless ``points`` itself has fewer.
    """
    n = len(points)
    if n < 2 * min_size or not points.size:
        return [points]
    sizes = np.arange(min_size, n - min_size + 1)
    sums = np.sort(points - points.mean(axis=0), axis=0).cumsum(axis=0)[sizes - 1]
    cut, column = divmod(int((sums**2 / (sizes * (n - sizes))[:, None]).argmax()), points.shape[1])
    ordered = points[np.argsort(points[:, column], kind="stable")]
    parts = np.split(ordered, [sizes[cut]])
    return [cluster for part in parts for cluster in split_into_clusters(part, min_size)]
