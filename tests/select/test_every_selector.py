"""Properties that every selector must have."""

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

from calibrant import select
from calibrant.base import Training
from calibrant.data import Axis, Cancelled, Monitor
from tests.assertions import raises_code, warns_code
from tests.select.helpers import (
    get_selected_columns,
    make_band_data,
    make_correlated_data,
    make_fast_selector,
    make_frame,
)

for_each_selector = pytest.mark.parametrize("name", select.__all__)
pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::calibrant.data.CalibrantWarning"
)

REQUIRED_COLUMNS = {
    "iterations": {"iteration", "n_variables", "rmsecv", "selected"},
    "weights": {"position", "weight"},
    "evolution": {"iteration", "position", "weight"},
    "intervals": {"start", "stop", "rmsecv", "selected"},
    "coefficients": {"position", "coefficient", "lower", "upper", "selected"},
}


def assert_valid_result(selector):
    assert selector.support_.any()
    assert np.isfinite(selector.rmsecv_)
    assert 1 <= selector.n_components_ <= selector.support_.sum()
    assert selector.history_
    for name, table in selector.history_.items():
        assert set(table) >= REQUIRED_COLUMNS[name]
        assert len({len(column) for column in table.values()}) == 1
        assert all(np.isfinite(table[column]).all() for column in REQUIRED_COLUMNS[name])


@pytest.mark.slow
@for_each_selector
def test_selects_informative_band(name):
    X, y = make_band_data()
    selector = make_fast_selector(name).fit(X, y)
    assert_valid_result(selector)
    inside, outside = selector.support_[20:25].mean(), np.delete(selector.support_, range(20, 25))
    assert inside >= 0.6
    assert outside.mean() < 0.5
    if "iterations" in selector.history_:
        table = selector.history_["iterations"]
        assert table["n_variables"][table["selected"]].tolist() == [selector.support_.sum()]
        assert table["rmsecv"][table["selected"]] == pytest.approx([selector.rmsecv_])


@pytest.mark.slow
@for_each_selector
def test_selection_is_independent_of_threads_and_units(name):
    X, y = make_correlated_data(30, 70)
    expected = get_selected_columns(make_fast_selector(name).fit(X, y))
    assert get_selected_columns(make_fast_selector(name, n_jobs=2).fit(X, y)) == expected
    assert (
        get_selected_columns(make_fast_selector(name).fit(X * 2.0**-30, y * 2.0**-30)) == expected
    )


@pytest.mark.parametrize("name", sorted(set(select.__all__) - {"UVE"}))  # UVE adds noise per scan
def test_selection_is_unchanged_by_duplicated_scans(name):
    """Resampling draws groups, and the degrees of freedom count groups."""
    X, y = make_correlated_data(18, 14)
    expected = get_selected_columns(make_fast_selector(name, max_components=3).fit(X, y))
    X, y, groups = X.repeat(4, axis=0), y.repeat(4), np.arange(18).repeat(4)
    assert (
        get_selected_columns(make_fast_selector(name, max_components=3).fit(X, y, groups))
        == expected
    )
    undeclared = make_fast_selector(name, max_components=3).fit(X, y)
    assert (
        undeclared.rmsecv_ == make_fast_selector(name, max_components=3).fit(X, y, groups).rmsecv_
    )


@for_each_selector
def test_works_with_one_split(name):
    X, y = make_band_data(40, 30)
    selector = make_fast_selector(name, cv=[(np.arange(25), np.arange(25, 38))]).fit(X, y)
    assert_valid_result(selector)
    assert selector.support_[20:25].any()


def iter_degenerate_cases():
    X, y = make_correlated_data(12, 8)
    yield X[:, :1], y
    yield X[:, :2], y
    yield X[:3], y[:3]
    yield np.tile(X[:, :2], 6), y
    yield np.outer([1.0, 2, 3, 4, 5], [1, 2, 3]), np.array([2.0, 4, 7, 8, 10])
    yield np.column_stack([np.full((12, 9), 0.1), X[:, 1]]), y
    yield X, X[:, 3] * 2
    yield np.eye(12), y
    yield X, np.eye(12)[0]


@pytest.mark.slow
@for_each_selector
@pytest.mark.parametrize("scale", [False, True])
def test_degenerate_input_gives_valid_result(name, scale):
    for X, y in iter_degenerate_cases():
        selector = make_fast_selector(name, scale=scale).fit(X, y)
        assert_valid_result(selector)
        assert np.ptp(selector.transform(X), axis=0).any()


@for_each_selector
def test_constant_input_is_rejected(name):
    X, y = make_correlated_data()
    with raises_code("constant_target"):
        make_fast_selector(name).fit(X, np.ones_like(y))
    with raises_code("identical_spectra"):
        make_fast_selector(name).fit(np.ones_like(X), y)


def test_data_frame_keeps_axis_and_inverse_transforms():
    X, y = make_band_data()
    frame = make_frame(X, 1000 + 2 * np.arange(60))
    selector = select.VIP().fit(frame, y)
    selected = selector.transform(frame)
    assert list(selected.columns) == ["1040", "1042", "1044", "1046", "1048"]
    assert selector.axis_out_.values.tolist() == [1040, 1042, 1044, 1046, 1048]
    np.testing.assert_array_equal(selector.inverse_transform(selected), X * selector.support_)


def test_empty_selection_keeps_all_variables_and_warns():
    with warns_code("no_variable_selected", name="VIP"):
        selector = select.VIP(threshold=100).fit(*make_band_data())
    assert selector.support_.all()
    assert not selector.found_


def test_component_count_is_capped_by_selection_size():
    selector = select.MCUVE(n_components=5, n_variables=2).fit(*make_band_data(band=slice(3, 5)))
    assert get_selected_columns(selector) == [3, 4]
    assert selector.n_components_ <= 2
    assert (
        select.CorrelationRanking(n_components=5)
        .fit(*make_band_data(p=2, band=slice(1)))
        .n_components_
        == 2
    )


@pytest.mark.parametrize(
    ("selector", "code", "values"),
    [
        (select.BOSS(n_submodels=0), "parameter_out_of_range", {"name": "n_submodels"}),
        (select.BOSS(weighting="signd"), "invalid_choice", {"name": "BOSS's weighting"}),
        (
            select.CARS(sample_share=80),
            "parameter_out_of_range",
            {"expected": "a number from 0 to 1"},
        ),
        (select.IntervalPLS(width=2.5), "parameter_out_of_range", {"name": "width"}),
        (select.VIP(max_components=None), "parameter_out_of_range", {"value": "None"}),
        (
            select.SPA(min_variables=9, max_variables=3),
            "conflicting_parameters",
            {"min_variables": 9},
        ),
        (
            select.IntervalPLS(n_intervals=60, mode="synergy", n_selected=9),
            "too_many_combinations",
            {"size": 9, "count": 60},
        ),
    ],
)
def test_invalid_parameters_are_rejected(selector, code, values):
    with raises_code(code, **values):
        selector.fit(*make_band_data())


class CancellingMonitor(Monitor):
    """Requests cancellation from the ``cancel_after``-th check on."""

    def __init__(self, cancel_after):
        self.cancel_after, self.check_count, self.stages = cancel_after, 0, set()

    def progress(self, stage, done, total, seconds_left=None):
        assert 0 <= done <= total
        self.stages.add(stage)

    def cancelled(self):
        self.check_count += 1
        return self.check_count >= self.cancel_after


@pytest.mark.slow
@for_each_selector
def test_search_reports_progress_and_cancels_at_first_and_last_check(name):
    X, y = make_band_data()
    make_fast_selector(name).learn(
        Training(X, y, Axis.from_width(60), monitor=(full_run := CancellingMonitor(np.inf)))
    )
    assert full_run.stages == {"selecting"}
    for cancel_after in (1, full_run.check_count):
        with pytest.raises(Cancelled):
            make_fast_selector(name).learn(
                Training(X, y, Axis.from_width(60), monitor=CancellingMonitor(cancel_after))
            )


def test_progress_bar_is_opt_in_and_on_stderr(capsys):
    X, y = make_correlated_data()
    quiet = make_fast_selector("BOSS").fit(X, y)
    assert capsys.readouterr() == ("", "")
    assert get_selected_columns(
        make_fast_selector("BOSS", progress=True).fit(X, y)
    ) == get_selected_columns(quiet)
    out, err = capsys.readouterr()
    assert not out
    assert "BOSS" in err
    assert "100%" in err


def test_inner_score_is_optimistic_on_noise_and_nested_score_is_not():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 1000)), rng.normal(size=40)
    selector = make_fast_selector("MCUVE", n_components=2, max_components=2, n_variables=20)
    predicted = cross_val_predict(make_pipeline(selector, PLSRegression(2)), X, y)
    assert 1 - selector.fit(X, y).rmsecv_ ** 2 / y.var() > 0.4
    assert 1 - np.mean((predicted - y) ** 2) / y.var() < 0.3
