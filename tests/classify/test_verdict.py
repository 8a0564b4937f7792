"""The verdict of a class or one-class model describes what the saved model does."""

import re

import numpy as np
import pandas as pd
import pytest

import calibrant
from tests.assertions import get_codes
from tests.classify.helpers import fit_small_study, make_material_table

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def perturbed_test_set():
    """Twelve of 36 test scans have a ripple that leaves their most probable class unchanged."""
    frame = make_material_table(3, 12, seed=1)
    frame.iloc[::3, 2:] += 0.03 * (-1) ** np.arange(40)
    return frame


@pytest.fixture(scope="module")
def result_with_perturbed_test_set(perturbed_test_set):
    return fit_small_study(make_material_table(3, 20), test=perturbed_test_set)


def test_verdict_counts_rejected_test_scans(result_with_perturbed_test_set, perturbed_test_set):
    predictions = result_with_perturbed_test_set.model.predict(perturbed_test_set)
    rejected = (predictions["status"] == "outlier").mean()
    assert rejected >= 1 / 3
    assert predictions["predicted"].tolist() == perturbed_test_set["material"].tolist()
    verdict = result_with_perturbed_test_set.target().verdict
    assert f"{1 - rejected:.0%} of the samples in the test set" in verdict.headline
    _, test_outcomes = (item for item in verdict.findings if item.code == "class_outcomes")
    assert test_outcomes.values["rejected"] == f"{rejected:.0%}"
    assert verdict.grade == "rough"


def test_report_omits_probability_of_outliers(result_with_perturbed_test_set, tmp_path):
    result_with_perturbed_test_set.save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    rows = [row for row in re.findall(r"<tr.*?</tr>", page, re.DOTALL) if ">outlier<" in row]
    assert len(rows) >= 12
    assert not any("%" in row for row in rows)


def test_verdict_reports_test_set_errors():
    test = make_material_table(2, 10, seed=1)
    test.loc[:3, "material"] = "starch"
    result = fit_small_study(make_material_table(2, 20), test=test)
    predictions = result.model.predict(test)
    wrong = (
        (predictions["status"] == "ok") & (predictions["predicted"] != test["material"])
    ).mean()
    assert wrong > 0
    findings = result.target().verdict.findings
    _, test_outcomes = (item for item in findings if item.code == "class_outcomes")
    assert test_outcomes.values["wrong"] == f"{wrong:.0%}"
    assert "unknown_materials" in get_codes(findings)
    assert "unseen" not in result.describe()


def test_verdict_claims_no_significance_for_one_extra_hit(shared):
    path = shared / "layouts" / "class-verdict-overstates" / "woods.csv"
    assert "significant" not in calibrant.fit(path, "wood", preset="quick", jobs=1).describe()


def test_unknown_acceptance_matches_refit_without_class():
    frame = make_material_table(2, 40)
    relatives = frame.index < 20
    frame.loc[relatives, "material"] = "relative"
    frame.loc[relatives, "1200"] += 0.012
    result = fit_small_study(frame)
    assert "left out of the calibration" in result.describe()
    measured = result.target().classification_details.unknown_acceptance
    for code, label in enumerate(result.target().model.classes):
        omitted = frame["material"] == label
        statuses = fit_small_study(frame[~omitted]).model.predict(frame[omitted])["status"]
        assert measured[code] == pytest.approx((statuses != "outlier").mean(), abs=0.1)
    assert max(measured.values()) > 0.2 > min(measured.values())


def test_one_class_headline_reports_test_set_separately(perturbed_test_set):
    test = perturbed_test_set.iloc[:12]
    result = fit_small_study(make_material_table(2, 60), test=test, genuine="lactose")
    accepted = (result.model.predict(test)["status"] == "ok").mean()
    verdict = result.target().verdict
    assert f"accepts {accepted:.0%} of genuine samples in the test set" in verdict.headline
    assert verdict.grade == "rough"


def test_empty_cells_are_not_plotted_as_level_zero():
    moisture = np.r_[np.full(12, np.nan), np.linspace(4, 9, 24)]
    assert (
        "Detection against level"
        not in fit_small_study(make_material_table(moisture=moisture)).figures()
    )
    added = pd.Series(np.r_[np.zeros(12), np.repeat([5, 10], 12)]).mask(lambda s: s.index < 4)
    chart = (
        fit_small_study(make_material_table(added=added))
        .figures()["Detection against level"]
        .data[0]
    )
    assert chart.text[0] == "8 independent samples"
