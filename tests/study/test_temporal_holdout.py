"""Intervals widen if the calibration's dates show drift, and not otherwise."""

import numpy as np
import pandas as pd
import pytest

from calibrant import fit
from tests.study.helpers import assert_same_results, make_dataset, make_mixtures, make_study

pytestmark = pytest.mark.slow

N_CAL = 120
DAYS = pd.date_range("2024-01-01", periods=160)


def make_drifting_data(seed, drift):
    """Return mixtures from an instrument whose sensitivity falls linearly with time."""
    X, y = make_mixtures(len(DAYS), seed=seed)
    return X * (1 - drift * np.arange(len(DAYS))[:, None] / N_CAL), y


def fit_with_last_rows_as_test(X, y, **columns):
    roles = np.where(np.arange(len(y)) < N_CAL, "cal", "test")
    return fit(
        make_dataset(X, y=y, set=roles, **columns),
        "y",
        split="set",
        group="none",
        study=make_study(),
    )


def get_test_rows(result):
    return result.target().samples.query("role == 'test'")


def compute_coverage(result):
    rows = get_test_rows(result)
    return rows["reference"].between(rows["lower"], rows["upper"]).mean()


def test_drift_widens_intervals():
    X, y = make_drifting_data(0, drift=0.2)
    undated, dated = (
        fit_with_last_rows_as_test(X, y),
        fit_with_last_rows_as_test(X, y, date=DAYS.strftime("%Y-%m-%d")),
    )
    assert compute_coverage(undated) < 0.8
    assert compute_coverage(dated) >= 0.9
    assert (
        get_test_rows(dated)["predicted"].tolist() == get_test_rows(undated)["predicted"].tolist()
    )
    scores = dated.target().scores
    assert scores["later_samples"]["n"] in range(25, 31)
    assert scores["later_samples"]["rmse"] > 1.25 * scores["cv"]["rmse"]
    finding = dated.target().verdict.findings[-1]
    assert (finding.code, finding.values["column"]) == ("drift_widens_intervals", "date")


@pytest.mark.parametrize(
    "column",
    [
        {"Measured": DAYS.strftime("%d.%m.%Y 08:30")},
        {"Scan date": DAYS.strftime("%m/%d/%Y")},
        {"DATE": 45292 + np.arange(160)},
    ],
    ids=lambda column: next(iter(column)),
)
def test_date_format_does_not_affect_result(column):
    X, y = make_drifting_data(0, drift=0.2)
    assert_same_results(
        fit_with_last_rows_as_test(X, y, **column),
        fit_with_last_rows_as_test(X, y, date=DAYS.strftime("%Y-%m-%d")),
    )


def test_dates_without_drift_seldom_change_an_interval():
    changed_count = 0
    for seed in range(8):
        X, y = make_mixtures(len(DAYS), seed=seed)
        dated = fit_with_last_rows_as_test(X, y, date=DAYS.strftime("%Y-%m-%d"))
        assert "later_samples" in dated.target().scores
        changed_count += not get_test_rows(dated).equals(
            get_test_rows(fit_with_last_rows_as_test(X, y))
        )
    assert changed_count <= 1


def test_series_ordered_by_reference_has_no_holdout():
    X, y = make_mixtures(len(DAYS))
    order = np.argsort(y)
    result = fit_with_last_rows_as_test(X[order], y[order] ** 2, date=DAYS.strftime("%Y-%m-%d"))
    assert "later_samples" not in result.target().scores


@pytest.mark.parametrize("cell", ["", "soon", "2024-01-01"])
def test_date_column_without_order_is_ignored(cell):
    X, y = make_drifting_data(0, drift=0.2)
    assert_same_results(
        fit_with_last_rows_as_test(X, y, date=[cell] * len(y)), fit_with_last_rows_as_test(X, y)
    )


def test_ambiguous_dates_are_reported():
    X, y = make_drifting_data(0, drift=0.2)
    dates = [f"{row // 20 + 1}/{row % 3 + 1}/2024" for row in range(len(y))]
    findings = fit_with_last_rows_as_test(X, y, date=dates).target().verdict.findings
    assert (findings[-1].code, findings[-1].values["column"]) == ("drift_dates_ambiguous", "date")
