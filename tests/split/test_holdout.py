import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from calibrant.split import (
    SPLITTERS,
    SPXY,
    ClusterSplit,
    Duplex,
    KennardStone,
    StratifiedSplit,
    maximin,
)
from tests.assertions import raises_code


def list_test_rows(splitter, X, y=None):
    return next(splitter.split(X, y, np.arange(len(X))))[1].tolist()


def select_maximin_by_brute_force(distances, sizes):
    available, sets = list(range(len(distances))), [[] for _ in sizes]
    for members in sets:
        members += max(
            ((i, j) for i in available for j in available if i < j),
            key=lambda pair: distances[pair],
        )
        available = [row for row in available if row not in members]
    while any(len(members) < size for members, size in zip(sets, sizes, strict=True)):
        for members, size in zip(sets, sizes, strict=True):
            if len(members) < size:
                members.append(
                    available.pop(distances[np.ix_(available, members)].min(axis=1).argmax())
                )
    return sets


@pytest.fixture(params=[4, 512])
def pool_size(request, monkeypatch):
    monkeypatch.setattr(maximin, "_POOL_SIZE", request.param)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("ties", [False, True])
def test_maximin_splits_match_reference_implementation(pool_size, seed, ties):
    rng = np.random.default_rng(seed)
    X = rng.integers(4, size=(70, 3)) if ties else 100 + rng.normal(size=(70, 12))
    y = rng.normal(size=(70, 1))
    distances, y_distances = cdist(X, X), cdist(y, y)
    assert KennardStone().order(X).tolist() == select_maximin_by_brute_force(distances, [70])[0]
    assert (
        SPXY().order(X, y).tolist()
        == select_maximin_by_brute_force(
            distances / distances.max() + y_distances / y_distances.max(), [70]
        )[0]
    )
    for count in (20, 35, 50):
        assert list_test_rows(Duplex(count), X) == sorted(
            select_maximin_by_brute_force(distances, [70 - count, count])[1]
        )


def test_kennard_stone_matches_worked_example(pool_size):
    X = np.array([[0], [1], [2], [6], [10]])
    assert KennardStone().order(X).tolist() == [0, 4, 3, 2, 1]
    assert SPXY().order(X, np.ones(5)).tolist() == [0, 4, 3, 2, 1]
    assert KennardStone().order(np.full((9, 3), 0.1)).tolist() == list(range(9))


def test_kennard_stone_selects_known_corn_rows(shared):
    table = pd.read_csv(shared / "data" / "corn_m5.csv")
    expected = [1, 2, 3, 5, 14, 20, 23, 24, 26, 27, 29, 33, 39, 41, 45, 50, 52, 58, 66, 69]
    for y in (None, table["moisture"]):
        _, test = next(KennardStone(20).split(table.filter(regex=r"^\d"), y))
        assert (test + 1).tolist() == expected


@pytest.mark.slow
@pytest.mark.parametrize("splitter", SPLITTERS.values())
def test_peak_memory_is_below_full_distance_matrix(splitter):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5000, 4)), rng.normal(size=5000)
    next(splitter().split(X[:20], y[:20]))
    tracemalloc.start()
    _, test = next(splitter(0.3).split(X, y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(test) == 1500
    assert peak < 5000**2 * 8 / 3


@pytest.mark.parametrize("splitter", SPLITTERS.values())
@pytest.mark.parametrize("n", [2, 3, 4, 7])
def test_test_size_is_exact_in_tiny_sets(splitter, n):
    X = np.random.default_rng(n).normal(size=(n, 3))
    assert [len(list_test_rows(splitter(count), X, X[:, 0])) for count in range(1, n)] == [
        *range(1, n)
    ]


@pytest.mark.parametrize("shape", [(24, 50), (90, 6)])
def test_cluster_split_equals_ward_on_all_distances(shape):
    X = np.random.default_rng(0).normal(size=shape)
    scores = np.linalg.svd(X - X.mean(axis=0))[0][:, 0]
    clusters = fcluster(linkage(scores[:, None], "ward"), 6, "maxclust")
    members = [np.flatnonzero(clusters == number) for number in range(1, 7)]
    central = [rows[abs(scores[rows] - scores[rows].mean()).round(12).argmin()] for rows in members]
    assert list_test_rows(ClusterSplit(6), X) == sorted(central)


def test_stratified_split_takes_two_of_five_at_each_level():
    X = np.zeros((100, 1))
    levels = np.tile(np.arange(20), 5)
    assert (np.bincount(levels[list_test_rows(StratifiedSplit(), X, levels)]) == 2).all()
    y = np.random.default_rng(0).permutation(100)
    assert (np.bincount(y[list_test_rows(StratifiedSplit(), X, y)] // 5) == 2).all()
    assert list_test_rows(StratifiedSplit(random_state=1), X, y) != list_test_rows(
        StratifiedSplit(), X, y
    )


def test_missing_values_raise():
    X = np.arange(8.0).reshape(4, 2)
    with raises_code("missing_references"):
        list_test_rows(SPXY(), X, [1, 2, np.nan, 4])
    X[2, 1] = np.nan
    with raises_code("non_finite_spectrum", row_number=3):
        next(KennardStone().split(X))
