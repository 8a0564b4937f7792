"""An unusable class model names the criterion that it failed, and metrics name what they count."""

import numpy as np
import pandas as pd
import pytest

import calibrant


@pytest.mark.slow
def test_one_class_report_reconciles_scans_and_names_the_criterion(shared, tmp_path):
    path = shared / "class-data" / "oregano_nir.csv"
    options = {"genuine": "oregano", "group": "product", "split": "set", "preset": "quick"}
    result = calibrant.fit(path, "herb", jobs=1, out=tmp_path, **options)
    verdict = result.target("herb").verdict
    assert verdict.grade == "unusable"
    assert verdict.findings[0].code == "not_significant"

    table = pd.read_csv(path).query("set == 'cal'")
    sample_count = len(table.iloc[:, -100:].drop_duplicates())
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"These {len(table)} scans are of {sample_count} samples" in report
    assert set(pd.read_csv(tmp_path / "predictions.csv")["status"]) == {"warning", "outlier"}


@pytest.mark.slow
def test_classes_without_signal_name_the_required_accuracy():
    X = np.random.default_rng(0).normal(size=(120, 20))
    table = pd.DataFrame(X, columns=range(1000, 1040, 2)).assign(grade=["a", "b", "c"] * 40)
    verdict = calibrant.fit(table, "grade", preset="quick", jobs=1).target("grade").verdict
    assert verdict.grade == "unusable"
    failure = verdict.findings[0]
    assert (failure.code, failure.values["minimum"]) == ("accuracy_below_minimum", "50%")
