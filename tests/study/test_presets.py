"""The built-in presets, on a small nonlinear dataset."""

import pytest

import calibrant
from calibrant.data.synthetic import simulate_mixtures


@pytest.fixture(scope="module")
def mixtures():
    return simulate_mixtures(24, 40, nonlinearity=0.3)


@pytest.mark.slow
def test_quick_preset_has_only_linear_candidates(mixtures):
    target = calibrant.fit(mixtures, "analyte", preset="quick", jobs=1).target()
    assert target.candidates["linear"].all()
    assert (target.candidates["error"] == "").all()


@pytest.mark.slow
def test_standard_preset_beats_pls_baseline(mixtures):
    target = calibrant.fit(mixtures, "analyte", jobs=1).target()
    assert {"PLS", "BandRidge", "GaussianProcess"} <= set(target.candidates["model"])
    assert (target.candidates["error"] == "").all()
    assert target.scores["cv"]["rmse"] < target.scores["pls_cv"]["rmse"]
