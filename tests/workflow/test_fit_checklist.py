from dataclasses import replace

import numpy as np
import pytest

import calibrant
from calibrant.data.synthetic import simulate_mixtures

pytestmark = pytest.mark.slow

STUDY = {"format": 1, "search": [{"pretreatments": [["SNV"]], "models": ["PLS"]}]}


def fit_triplicates(test_bias=0.0):
    """Only the column ``blend`` joins a sample's three scans: their IDs and spectra differ."""
    data = simulate_mixtures(180, 40)
    data = data.take(data.reference("analyte").argsort())
    blend = np.arange(180) // 3
    y, is_test = data.reference("analyte").reshape(60, 3).mean(axis=1)[blend], blend % 3 == 1
    columns = data.columns.assign(
        blend=blend,
        set=np.where(is_test, "test", "cal"),
        analyte=y + is_test * test_bias * y.std(),
    )
    data = replace(data, columns=columns)
    return calibrant.fit(data, "analyte", group="blend", split="set", study=STUDY, jobs=1)


def test_checklist_counts_test_samples_not_scans():
    result = fit_triplicates()
    assert result.checks.set_index("check").loc["Independent samples", "value"] == "20"
    assert "on 20 test samples" in result.describe()
    assert (result.target().scores["cv"]["n"], result.target().scores["cv"]["n_scans"]) == (40, 120)


def test_failed_standard_check_appears_in_the_verdict():
    assert "combined test" not in fit_triplicates().describe()
    assert "combined test" in fit_triplicates(test_bias=2).describe()


def test_screened_reference_does_not_extend_the_calibrated_range():
    data = simulate_mixtures(60, 40)
    data.columns.loc[0, "analyte"] = "272"
    study = STUDY | {"data": {"screens": ["leverage"]}}
    model = calibrant.fit(data, "analyte", study=study, jobs=1).model
    assert model.target().calibrated_range[1] < 100
