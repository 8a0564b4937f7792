"""Interval and window selectors, compared with reference implementations."""

from itertools import combinations

import numpy as np
import pytest

from calibrant import select
from calibrant.data import Axis
from calibrant.select.windows import make_equal_intervals, make_fixed_width_intervals
from tests.assertions import warns_code
from tests.engine import reference
from tests.select.helpers import (
    get_selected_columns,
    make_correlated_data,
    make_frame,
    make_reference_scorer,
)

X, y = make_correlated_data(21, 14)
INTERVALS = [{0, 1, 2}, {3, 4, 5}, {6, 7}, {8, 9}, {10, 11}, {12, 13}]
GAPPED = np.r_[1000:1014:2, 1500:1514:2]


def test_intervals_partition_the_axis():
    axis = Axis.from_width(10)
    assert make_equal_intervals(axis, 3).tolist() == [[0, 4], [4, 7], [7, 10]]
    assert make_fixed_width_intervals(axis, 4).tolist() == [[0, 4], [4, 8], [8, 10]]
    assert len(make_equal_intervals(axis, 20)) == 10


def search_reference_intervals(compute_error, mode):
    if mode == "single":
        return min(INTERVALS, key=compute_error)
    if mode == "synergy":
        return min((a | b for a, b in combinations(INTERVALS, 2)), key=compute_error)
    if mode == "forward":
        current = min(INTERVALS, key=compute_error)
        while candidates := [
            current | interval for interval in INTERVALS if not interval <= current
        ]:
            if compute_error(min(candidates, key=compute_error)) >= compute_error(current):
                break
            current = min(candidates, key=compute_error)
        return current
    current = set(range(14))
    while candidates := [current - interval for interval in INTERVALS if interval < current]:
        if compute_error(min(candidates, key=compute_error)) > compute_error(current):
            break
        current = min(candidates, key=compute_error)
    return current


@pytest.mark.parametrize("mode", ["single", "forward", "backward", "synergy"])
@pytest.mark.parametrize(
    ("method", "path", "scale"),
    [
        (select.IntervalPLS, reference.fit_pls_path, False),
        (select.IntervalPCR, reference.fit_pcr_path, True),
    ],
)
def test_interval_search_matches_reference(method, path, scale, mode):
    scorer = make_reference_scorer(X, y, 4, path, scale)
    selector = method(n_intervals=6, mode=mode, **scorer.settings).fit(X, y)
    expected = search_reference_intervals(scorer.compute_error, mode)
    assert set(get_selected_columns(selector)) == expected
    assert selector.rmsecv_ == pytest.approx(scorer.compute_error(expected))
    assert selector.full_rmsecv_ == pytest.approx(scorer.compute_error(range(14)))
    table = selector.history_["intervals"]
    assert table["rmsecv"] == pytest.approx(
        [scorer.compute_error(interval) for interval in INTERVALS]
    )
    assert table["selected"].tolist() == [interval <= expected for interval in INTERVALS]


@pytest.mark.parametrize("mode", ["forward", "backward", "synergy"])
@pytest.mark.parametrize("count", [1, 4, 9])
def test_n_selected_overrides_stopping_rule(mode, count):
    selector = select.IntervalPLS(width=2, mode=mode, n_selected=count).fit(X, y)
    assert selector.support_.sum() == 2 * min(count, 7)


def test_moving_window_matches_reference():
    scorer = make_reference_scorer(X, y)
    selector = select.MovingWindowPLS(width=5, **scorer.settings).fit(X, y)
    windows = [range(start, start + 5) for start in range(10)]
    assert selector.history_["intervals"]["rmsecv"] == pytest.approx(
        [*map(scorer.compute_error, windows)]
    )
    assert get_selected_columns(selector) == list(min(windows, key=scorer.compute_error))


def test_scmwipls_matches_reference():
    scorer = make_reference_scorer(X, y, 2)
    count = scorer.select_components(range(14))
    windows = [set(range(start, start + count + 1)) for start in range(14 - count)]

    def compute_error(columns):
        return scorer.compute_curve(columns)[count - 1]

    path = [set()]
    while candidates := [path[-1] | window for window in windows if not window & path[-1]]:
        path.append(min(candidates, key=compute_error))
    selector = select.SCMWIPLS(**scorer.settings).fit(X, y)
    assert selector.history_["iterations"]["rmsecv"] == pytest.approx(
        [*map(compute_error, path[1:])]
    )
    assert set(get_selected_columns(selector)) == min(path[1:], key=compute_error)


@pytest.mark.parametrize("positions", [GAPPED, GAPPED[::-1]])
@pytest.mark.parametrize(
    "selector",
    [
        select.IntervalPLS(n_intervals=1),
        select.IntervalPLS(n_intervals=3),
        select.IntervalPCR(width=4),
        select.MovingWindowPLS(width=5),
        select.SCMWIPLS(n_components=2),
    ],
)
def test_no_window_crosses_a_gap(selector, positions):
    table = selector.fit(make_frame(X, positions), y).history_["intervals"]
    assert np.abs(table["stop"] - table["start"]).max() <= 12


def test_genetic_windows_restart_after_a_gap():
    selector = select.GeneticAlgorithm(width=4, n_generations=0).fit(make_frame(X, GAPPED), y)
    assert np.flatnonzero(np.diff(selector.frequencies_)).tolist() == [3, 6, 10]


def test_window_is_narrowed_to_longest_segment():
    with warns_code("window_narrowed", width=15, max_width=7):
        selector = select.MovingWindowPLS().fit(make_frame(X, GAPPED), y)
    assert get_selected_columns(selector) == list(range(7))
