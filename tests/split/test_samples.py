import numpy as np
from numpy.testing import assert_array_equal

from calibrant.split import index_groups, index_samples

X = np.random.default_rng(0).normal(size=(6, 10))


def test_equal_ids_form_sample_and_normalised_labels_form_group():
    index = index_samples(X, list("aabcde"), ["L1", None, " l1", "", "", np.nan])
    assert_array_equal(index.sample, [0, 0, 1, 2, 3, 4])
    assert_array_equal(index.group, [0, 0, 0, 1, 2, 3])


def test_duplicate_spectra_form_one_sample_regardless_of_id():
    index = index_samples(X[[0, 1, 2, 0]], list("abcd"))
    assert_array_equal([index.sample, index.group], [[0, 1, 2, 0]] * 2)


def test_equal_references_within_group_form_sample_unless_missing():
    references = np.array([1, 1, 2, 1, np.nan, np.nan])
    index = index_samples(X, group_labels=list("pppqqq"), references=references)
    assert_array_equal(index.sample, [0, 0, 1, 2, 3, 4])
    assert (index.n_samples, index.n_groups) == (5, 2)


def test_with_several_targets_all_references_must_agree():
    references = np.array([[1, 5], [1, 5], [1, 6], [2, np.nan], [2, np.nan], [np.nan] * 2])
    index = index_samples(X, group_labels=["p"] * 6, references=references)
    assert_array_equal(index.sample, [0, 0, 1, 2, 2, 3])


def test_no_group_divides_a_sample():
    index = index_groups([0, 1, 1, 2], ids=list("aabc"))
    assert_array_equal([index.sample, index.group], [[0, 0, 1, 2], [0, 0, 0, 1]])


def test_take_recodes_index_and_concatenation_offsets_codes():
    index = index_groups(list("ppqq"), np.array([1.0, 1, 2, 3]), list("abcd"))
    joined = index.take(np.array([3, 2, 3])).concatenate(index.take(slice(2)))
    assert joined.ids.tolist() == list("dcdab")
    assert_array_equal([joined.sample, joined.group], [[0, 1, 0, 2, 2], [0, 0, 0, 1, 1]])
