"""Restarting ``watch`` without its journal or with other options, and equal file names."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant.io import tidy_table, write_csv
from tests.model.helpers import fit_calibration, make_mixtures

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.data.CalibrantWarning")
MODEL, SCANS = fit_calibration(make_mixtures()), make_mixtures(6, seed=1)
EXPECTED = MODEL.predict(SCANS)["predicted"].to_numpy()
OUTPUT_PATH, JOURNAL_PATH = Path("results.csv"), Path(".results.csv.watched")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


def run_watch(model=MODEL, **options):
    calibrant.watch(model, "in", out=OUTPUT_PATH, wait=0, patience=0, once=True, **options)
    return pd.read_csv(OUTPUT_PATH, dtype={"sample": str})


def write_scan(name, index, axis=SCANS.axis.values):
    (path := Path("in", name)).parent.mkdir(exist_ok=True)
    np.savetxt(path, np.column_stack([axis, np.interp(axis, SCANS.axis.values, SCANS.X[index])]))


@pytest.mark.slow
@pytest.mark.parametrize("ids", ["ABCDEF", "AAAAAA", ["=1", "007", "NA", "=1", "a/b", "007"]])
@pytest.mark.parametrize("options", [{}, {"wide": True, "decimals": 2, "add": ()}])
def test_new_rows_are_predicted_after_the_journal_is_deleted(ids, options):
    table = tidy_table(replace(SCANS, ids=list(ids)))
    for row_count in 2, 5, 6:
        write_csv(table[:row_count], "in/day.csv", overwrite=True)
        JOURNAL_PATH.unlink(missing_ok=True)
        for _ in range(2):
            predicted = run_watch(**options)["analyte" if options else "predicted"]
            np.testing.assert_allclose(predicted, EXPECTED[:row_count], atol=0.0051)


def test_rescan_is_predicted_after_the_journal_is_deleted():
    write_scan("latest.txt", 0)
    run_watch(decimals=1)
    JOURNAL_PATH.unlink()
    assert len(run_watch()) == 1
    JOURNAL_PATH.unlink()
    write_scan("latest.txt", 1)
    np.testing.assert_allclose(run_watch()["predicted"], EXPECTED[:2], atol=0.051)


@pytest.mark.slow
def test_another_model_repeats_no_result_after_the_journal_is_deleted():
    write_scan("A.txt", 0)
    run_watch()
    JOURNAL_PATH.unlink()
    assert len(run_watch(fit_calibration(make_mixtures(seed=5)))) == 1


@pytest.mark.parametrize("journal_state", ["current", "deleted", "without unread_files"])
def test_unread_scan_is_retried_with_resample(journal_state):
    axis = SCANS.axis.values
    write_scan("A.txt", 0)
    write_scan("B.txt", 1, np.linspace(axis[0], axis[-1], 3 * len(axis) + 2))
    run_watch()
    assert run_watch()["predicted"].isna().tolist() == [False, True]
    if journal_state == "deleted":
        JOURNAL_PATH.unlink()
    elif journal_state != "current":
        with closing(sqlite3.connect(JOURNAL_PATH)) as database:
            database.executescript("DROP TABLE IF EXISTS unread_files; PRAGMA user_version = 0;")
    for resample in True, True, False:
        table = run_watch(resample=resample)
        assert table["sample"].tolist() == ["A", "B", "B"]
    assert table["predicted"][2] == pytest.approx(EXPECTED[1], rel=0.02)


def test_equal_names_in_two_directories_get_the_ids_of_predict():
    for index, name in enumerate(["lot2/s1.txt", "lot3/s1.txt", "lot3/s2.txt"]):
        write_scan(name, index)
    expected_ids = calibrant.predict(MODEL, "in")["sample"].tolist()
    assert run_watch()["sample"].tolist() == expected_ids == ["lot2/s1", "lot3/s1", "s2"]
    write_scan("lot4/s2.txt", 3)
    assert run_watch()["sample"].tolist() == [*expected_ids, "lot4/s2"]
    JOURNAL_PATH.unlink()
    assert len(run_watch()) == 4


def test_name_pattern_gives_ids_and_columns():
    for index, name in enumerate(["lot2/s_1.txt", "lot3/s_2.txt", "t_1.txt", "blank.txt"]):
        write_scan(name, index)
    table = run_watch(name_pattern="{sample}_{scan}", keep="scan").fillna({"scan": 0})
    actual = dict(zip(table["sample"], table["scan"], strict=True))
    assert actual == {"lot2/s": 1, "lot3/s": 2, "t": 1, "blank": 0}
