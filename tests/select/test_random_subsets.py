import numpy as np
import pytest

from calibrant.base import Training
from calibrant.data import Axis
from calibrant.select import sampling
from calibrant.split import index_groups
from tests.select.helpers import make_correlated_data, to_column_sets


def test_weighted_subsets_match_numpy_choice():
    weights = np.random.default_rng(0).random(50) ** 8 * (np.arange(50) % 7 > 0)
    masks = sampling.draw_weighted_subsets(np.random.default_rng(1), weights, 200, 30)
    expected = np.random.default_rng(1).choice(50, (200, 30), p=weights / weights.sum())
    assert to_column_sets(masks) == [set(row) for row in expected]


def test_balanced_subsets_have_exact_counts_and_uniform_rows():
    column_counts = np.tile([0, 1, 3, 5, 8, 10], 2000)
    masks = sampling.draw_balanced_subsets(np.random.default_rng(0), 10, column_counts)
    np.testing.assert_array_equal(masks.sum(axis=0), column_counts)
    for count in (3, 8):
        columns = masks[:, column_counts == count].astype(float)
        pair_frequencies = (columns @ columns.T / 2000)[np.triu_indices(10, 1)]
        assert columns.mean(axis=1) == pytest.approx(count / 10, abs=0.04)
        assert pair_frequencies == pytest.approx(count * (count - 1) / 90, abs=0.04)


def test_added_variables_are_new_allowed_and_uniform():
    masks = np.tile(np.arange(8) < 2, (3000, 1))
    allowed, n_added = np.arange(8) != 7, np.tile([-3, 2, 9], 1000)
    extended = sampling.add_random_variables(
        masks, allowed, n_added, np.random.default_rng(0).random((3000, 8))
    )
    np.testing.assert_array_equal(extended.sum(axis=1), np.tile([2, 4, 7], 1000))
    assert extended[1::3].mean(axis=0) == pytest.approx([1, 1, *[0.4] * 5, 0], abs=0.05)


def test_row_masks_do_not_split_groups():
    groups = np.repeat(np.arange(10), [1, 2, 3, 1, 2, 3, 1, 2, 3, 2])
    data = Training(*make_correlated_data(), Axis.from_width(12), index=index_groups(groups))
    for rows in sampling.draw_row_masks(np.random.default_rng(0), data, 20, 0.75):
        assert len(set(groups[rows])) == 7
        assert not set(groups[rows]) & set(groups[~rows])
