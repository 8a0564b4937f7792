"""Rows with one sample ID and different references are not replicates."""

import numpy as np
import pandas as pd
import pytest

import calibrant

pytestmark = pytest.mark.slow

LEVELS = [0.0, 0.5, 1.0, 2.0, 5.0, 10.0]
BASE_COUNT = 10
POSITIONS = np.arange(400.0, 700.0, 10.0)
NOISE_SD = 0.002


def make_spiking_series(scan_count=1):
    rng = np.random.default_rng(0)
    bases = np.arange(BASE_COUNT).repeat(len(LEVELS) * scan_count)
    spikes = np.tile(np.repeat(LEVELS, scan_count), BASE_COUNT)
    bands = np.exp(-(((POSITIONS - np.array([[450], [520], [600], [650]])) / 30) ** 2))
    X = rng.uniform(0.2, 0.4, (BASE_COUNT, 3))[bases] @ bands[[0, 1, 3]]
    X += 0.01 * np.outer(spikes, bands[2]) + rng.normal(0, NOISE_SD, X.shape)
    table = pd.DataFrame(X, columns=[f"{position:g}" for position in POSITIONS])
    table.insert(0, "spike", spikes)
    table.insert(0, "sample", [f"Base {base}" for base in bases])
    return table


def fit_models(table, target, models, pretreatment=()):
    study = {"format": 1, "search": [{"pretreatments": [list(pretreatment)], "models": models}]}
    return calibrant.fit(table, target, study=study, jobs=1)


@pytest.mark.parametrize("scan_count", [1, 2])
@pytest.mark.parametrize("method", ["BandRidge", "GaussianProcess"])
def test_band_models_learn_from_a_spiking_series(method, scan_count):
    models = [{"method": method, "replicate_weight": 9}]
    result = fit_models(make_spiking_series(scan_count), "spike", models)
    assert method in result.target().model.description
    # The noise alone causes an error of about 0.1; the references have an SD of 3.5.
    assert result.target().scores["cv"]["rmse"] < 0.2


def test_epo_removes_only_differences_between_replicates():
    result = fit_models(make_spiking_series(2), "spike", ["PLS"], ["EPO"])
    assert "EPO" in result.target().model.description
    assert result.target().scores["cv"]["rmse"] < 0.2


def test_repeatability_excludes_differences_between_spike_levels():
    single, double = (
        fit_models(make_spiking_series(scan_count), "spike", ["PLS"]).target().model.summary
        for scan_count in (1, 2)
    )
    assert single.repeatability is None
    assert 0.05 < double.repeatability < 0.2


@pytest.mark.parametrize("method", ["BandRidgeDA", "GaussianProcessDA"])
def test_band_classifiers_learn_from_one_id_with_several_classes(method):
    table = make_spiking_series()
    table["spike"] = np.where(table["spike"] > 3, "high", "low")
    result = fit_models(table, "spike", [method])
    assert method in result.target().model.description
    assert result.target().scores["cv"]["balanced_accuracy"] > 0.9
