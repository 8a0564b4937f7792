import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_validate

from calibrant.data import CalibrantError
from calibrant.data.synthetic import simulate_mixtures
from calibrant.regress import PLS
from calibrant.split import (
    FOLD_SCHEMES,
    SPLITTERS,
    ContiguousFolds,
    MonteCarloFolds,
    RepeatedFolds,
    SortedFolds,
    VenetianBlinds,
    make_splits,
    repeated_double_cv,
)
from tests.assertions import raises_code
from tests.split.test_replicates import make_replicate_scans


def list_test_rows(cv, y, groups=None):
    return [test.tolist() for _, test in make_splits(cv, np.array(y, dtype=float), groups)]


@pytest.mark.parametrize("scheme", [*FOLD_SCHEMES.values(), *SPLITTERS.values(), RepeatedFolds])
@pytest.mark.parametrize("declared", [True, False])
def test_no_splitter_divides_a_sample(scheme, declared):
    X, y, sample_codes = make_replicate_scans()
    groups = sample_codes.astype(str) if declared else None
    splits = list(scheme().split(X, y, groups))
    assert len(splits) == scheme().get_n_splits(X, y, groups)
    for train, test in splits:
        assert len(train) and len(test)
        assert sorted([*train, *test]) == list(range(60))
        assert not set(sample_codes[train]) & set(sample_codes[test])


@pytest.mark.parametrize(
    "cv", [None, 3, "random", "leave_one_out", KFold(7, shuffle=True, random_state=0)]
)
def test_partitions_hold_each_row_out_once(cv):
    _, y, sample_codes = make_replicate_scans()
    tests = list_test_rows(cv, y, sample_codes)
    assert sorted(row for test in tests for row in test) == list(range(60))
    assert sum(len(set(sample_codes[test])) for test in tests) == 20


def test_schemes_match_worked_examples():
    assert list_test_rows(2, [5, 1, 3, 3, 9]) == [[1, 3, 4], [0, 2]]
    assert list_test_rows(2, [9, 0, 2, 1], list("aabc")) == [[0, 1, 3], [2]]
    assert list_test_rows(VenetianBlinds(2, thickness=2), range(7)) == [[0, 1, 4, 5], [2, 3, 6]]
    assert list_test_rows(ContiguousFolds(3), range(7)) == [[0, 1, 2], [3, 4], [5, 6]]
    assert list_test_rows([7, 3, 7, 3], range(4)) == [[1, 3], [0, 2]]
    assert [len(test) for test in list_test_rows(MonteCarloFolds(3, 0.2), range(10))] == [2, 2, 2]


def test_seeded_sorted_folds_differ_but_still_span_the_range():
    first, second = (list_test_rows(SortedFolds(5, seed), range(30)) for seed in (1, 2))
    assert first != second
    assert all([row // 5 for row in test] == list(range(6)) for test in first)


def test_default_folds_adapt_to_few_samples():
    assert len(list_test_rows(None, range(8))) == 5
    assert len(list_test_rows(None, range(6), list("aabbcc"))) == 3


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ("venetain", "Did you mean 'venetian'"),
        (2.5, "fold count"),
    ],
)
def test_invalid_cv_error_gives_hint(cv, message):
    with pytest.raises(CalibrantError, match=message):
        list_test_rows(cv, range(8))


@pytest.mark.parametrize(
    ("cv", "code", "values"),
    [
        (10, "fold_count_out_of_range", {"fold_count": 10, "sample_count": 8}),
        (1, "fold_count_out_of_range", {"fold_count": 1, "sample_count": 8}),
        (VenetianBlinds(4, thickness=3), "thickness_out_of_range", {"max_thickness": 2}),
        (MonteCarloFolds(test_size=8), "test_size_out_of_range", {"sample_count": 8}),
        ([([0, 1], [1, 2])], "overlapping_split", {}),
        ([([0, 1], [8])], "invalid_cv", {}),
        ([0] * 8, "empty_fold", {}),
    ],
)
def test_folds_that_do_not_fit_the_samples_raise(cv, code, values):
    with raises_code(code, **values):
        list_test_rows(cv, range(8))


def test_single_group_raises():
    with raises_code("single_group"):
        list_test_rows(None, range(4), ["a"] * 4)


def test_scikit_learn_routes_groups_to_the_splitter():
    X, y, sample_codes = make_replicate_scans()
    with sklearn.config_context(enable_metadata_routing=True):
        result = cross_validate(
            LinearRegression(),
            X,
            y,
            cv=ContiguousFolds(2),
            params={"groups": sample_codes % 2},
            return_indices=True,
        )
    assert set(sample_codes[result["indices"]["test"][0]] % 2) == {0}


def test_double_cv_matches_reference_implementation():
    data = simulate_mixtures(24, 30, noise=0.02)
    X, y, outer = data.X, data.reference("analyte"), RepeatedFolds(3, 2)
    result = repeated_double_cv(PLS(), X, y, outer=outer)
    counts = []
    for split_index, (train, test) in enumerate(outer.split(X, y)):
        tuned = PLS().fit(X[train], y[train])
        final = PLS(**result.commonest).fit(X[train], y[train])
        counts.append(tuned.best_params_["n_components"])
        assert result.predictions[split_index // 3, test] == pytest.approx(tuned.predict(X[test]))
        assert result.final_predictions[split_index // 3, test] == pytest.approx(
            final.predict(X[test])
        )
    assert result.commonest["n_components"] == np.bincount(counts).argmax()
    errors = result.predictions - y
    assert result.bias**2 + result.sep**2 * 47 / 48 == pytest.approx(np.mean(errors**2))
