import numpy as np
import pandas as pd
import pytest

from calibrant import demo_data
from calibrant.data import Axis, Dataset, SampleIds
from calibrant.data.synthetic import simulate_mixtures
from calibrant.split import average_replicates, find_repeats, find_replicates, merge_groups
from tests.assertions import raises_code


def make_replicate_scans(n_samples=20, n_scans=3, noise=0.01, channel_count=200, seed=0):
    rng = np.random.default_rng(seed)
    sample_codes = np.repeat(np.arange(n_samples), n_scans)
    X = rng.normal(size=(n_samples, channel_count))[sample_codes] + noise * rng.normal(
        size=(len(sample_codes), channel_count)
    )
    return X, rng.normal(size=n_samples)[sample_codes], sample_codes


@pytest.mark.slow
@pytest.mark.parametrize(("n_samples", "n_scans"), [(20, 3), (3, 2), (8, 10), (15, 20), (700, 3)])
@pytest.mark.parametrize("factor", [1, 1e-9])
def test_undeclared_scans_are_grouped(n_samples, n_scans, factor):
    X, y, sample_codes = make_replicate_scans(n_samples, n_scans)
    rows = np.random.default_rng(1).permutation(len(y))
    assert np.array_equal(
        find_replicates(factor * X[rows], y[rows]), pd.factorize(sample_codes[rows])[0]
    )


def test_scans_are_found_without_references():
    X, y, sample_codes = make_replicate_scans()
    assert np.array_equal(find_replicates(X), sample_codes)
    y[:9] = np.nan
    assert np.array_equal(find_replicates(X, np.c_[y, y]), sample_codes)


def test_noisy_scans_are_found_when_most_samples_have_them():
    X, y, sample_codes = make_replicate_scans(noise=0.8)
    assert np.array_equal(find_replicates(X, y), sample_codes)


def test_repacked_scans_are_found_despite_scatter():
    data = simulate_mixtures(40, n_scans=3, scatter=0.2)
    codes = find_replicates(data.X, data.reference("analyte"))
    assert np.array_equal(codes, np.repeat(np.arange(40), 3))


def test_close_pair_with_different_references_is_grouped_only_if_identical():
    X, y, _ = make_replicate_scans(60, 1)
    X[1], X[3] = X[0], X[2] + 0.01
    assert find_replicates(X, y).tolist() == [0, *range(59)]
    assert find_repeats(X[:3], X[3:5], y[:3], [np.nan, 1]).tolist() == [2, -1]


def test_scans_with_individual_references_are_grouped():
    X, y, sample_codes = make_replicate_scans()
    assert np.array_equal(find_replicates(X, y + np.linspace(0, 0.01, 60)), sample_codes)


def test_single_outlier_does_not_group_remaining_rows():
    assert find_replicates(np.array([[0.0], [1], [2], [3], [500]])).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("n_levels", "samples_per_level"), [(2, 15), (5, 20), (8, 10), (5, 400)])
@pytest.mark.parametrize("noise", [0.001, 0.3])
def test_levels_of_designed_experiment_are_not_grouped(n_levels, samples_per_level, noise):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(n_levels), samples_per_level)
    X = np.outer(y, rng.random(50)) + noise * rng.normal(size=(len(y), 50))
    assert find_replicates(X, y).max() + 1 == len(y)


def test_rounded_references_alone_make_no_groups():
    data = simulate_mixtures(300)
    assert find_replicates(data.X, data.reference("analyte").round()).max() + 1 >= 298


def test_declared_groups_merge_with_found_ones():
    X = np.array([[0.0, 1], [2, 5], [-0.0, 1], [7, 3], [9, 9]])
    assert find_replicates(X, np.arange(5), list("abccd")).tolist() == [0, 1, 0, 0, 2]
    assert merge_groups(list("aabcd"), [1, 2, 2, np.nan, np.nan]).tolist() == [0, 0, 0, 1, 2]


def test_tecator_duplicates_are_found_and_traced_across_the_split():
    data = demo_data()
    X, y = data.X, data.reference("fat")
    same = (X[:, None] == X).all(axis=2)
    codes = find_replicates(X, y)
    assert (codes[:, None] == codes)[same].all()
    assert np.bincount(codes).max() <= 3
    repeats = find_repeats(X[:172], X[172:], y[:172], y[172:])
    copied = same[172:, :172].any(axis=1)
    assert copied.any()
    assert np.array_equal(repeats[copied], same[172:, :172].argmax(axis=1)[copied])
    assert (y[repeats] == y[172:])[repeats >= 0].all()


@pytest.mark.parametrize(
    ("name", "target", "min_count", "max_count"),
    [
        ("corn_m5", "moisture", 80, 80),
        ("gasoline", "octane", 60, 60),
        ("olive_oil_nir", "adulteration", 55, 165),
        ("olive_oil_uvvis", "adulteration", 55, 165),
        ("soya_cake", "MAT", 20, 40),
    ],
)
def test_group_counts_of_real_sets(shared, name, target, min_count, max_count):
    table = pd.read_csv(shared / "data" / f"{name}.csv")
    codes = find_replicates(table.filter(regex=r"^\d"), table[target])
    assert min_count <= codes.max() + 1 <= max_count


def make_duplicate_scans(**columns):
    X = np.array([[1.0, 2], [5, 5], [3, 6], [7, 7]])
    return Dataset(X, Axis([1, 2]), ["b", "007", "b", "007"], pd.DataFrame(columns))


def test_averaging_merges_spectra_and_cells():
    data = make_duplicate_scans(
        fat=["1", "", "2", "4.0"], ash=["<0.05", "NA", "1", "3"], lot=["01"] * 4
    )
    mean = average_replicates(data, keep=["lot"])
    assert mean.ids.tolist() == ["b", "007"]
    assert mean.X.tolist() == [[2, 4], [6, 6]]
    assert mean.columns.to_dict("list") == {
        "fat": ["1.5", "4.0"],
        "ash": ["1; <0.05", "3"],
        "lot": ["01", "01"],
    }


def test_averaging_rejects_sample_in_two_lots():
    with raises_code("replicates_disagree", name="lot", ids=SampleIds(["b"]), distinct="1, 3"):
        average_replicates(make_duplicate_scans(lot=["1", "2", "3", "2"]), keep=["lot"])
