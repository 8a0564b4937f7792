import warnings
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from calibrant.base import Regressor, Training, Tuning
from calibrant.data import Monitor
from calibrant.data.synthetic import simulate_mixtures
from calibrant.ops import Linear
from calibrant.preprocess import MSC, SNV, Autoscale
from calibrant.regress import LSSVR, PCR, PLS
from calibrant.select import MovingWindowPLS
from tests.assertions import raises_code

MIXTURES = simulate_mixtures(30, 24)
X, Y = MIXTURES.X, MIXTURES.reference("analyte")
DATA = Training(X, Y, MIXTURES.axis)


class RecordingMonitor(Monitor):
    def __init__(self):
        self.notes = []

    def note(self, note):
        self.notes.append(note)


def test_equal_class_codes_do_not_indicate_replicates():
    rng, classes = np.random.default_rng(0), np.arange(100) // 20
    data = Training(
        5 * rng.normal(size=(5, 24))[classes] + rng.normal(size=(100, 24)), classes, DATA.axis
    )
    assert data.n_groups == data.samples.max() + 1 == 100
    assert replace(data, y=classes.astype(float)).n_groups == 5


def test_missing_target_allows_splits_but_not_supervised_fit():
    data = replace(DATA, y=None)
    assert_array_equal(
        np.sort(np.concatenate([validation for _, validation in data.make_splits(3)])), range(30)
    )
    with raises_code("missing_target"):
        PLS().learn(data)


@pytest.mark.parametrize("method", [LSSVR(), Autoscale(), MovingWindowPLS()])
def test_learn_rejects_unsupported_weights(method):
    weighted = replace(DATA, weights=np.arange(1.0, 31))
    assert SNV().learn(weighted).n_features_in_ == 24
    with raises_code("weights_not_supported", method=type(method).__name__):
        method.learn(weighted)


@pytest.mark.parametrize(
    ("method", "spectra", "code"),
    [
        (PLS(28), X, "components_reduced"),
        (PLS(max_components=2, rule="first_minimum"), X, "rmsecv_still_falling"),
        (MovingWindowPLS(width=99), X, "window_narrowed"),
        (MSC(), X - X.mean(axis=0), "flat_mean_spectrum"),
    ],
)
def test_warnings_are_sent_to_the_monitor(method, spectra, code):
    with warnings.catch_warnings(action="error"):
        method.learn(data := replace(DATA, X=spectra, monitor=RecordingMonitor()))
    assert data.monitor.notes[0].code == code


@pytest.mark.parametrize("method", [PLS, PCR])
def test_latent_model_tuning_has_error_and_prediction_path(method):
    tuning = method(max_components=5).learn(DATA).get_tuning()
    assert tuning.error == tuning.history["components"]["rmsecv"].min()
    assert type(tuning.settings["n_components"]) is int
    expected = [method(count).fit(X, Y).predict(X) for count in range(1, 6)]
    assert_allclose(tuning.path(X), np.transpose(expected))


def test_refit_without_tuning_clears_error():
    model = LSSVR().learn(DATA)
    assert model.get_tuning().error > 0
    assert model.set_params(**model.get_tuning().settings).learn(DATA).get_tuning().error is None


def test_minimal_regressor_has_empty_tuning():
    class Mean(Regressor):
        def _learn(self, data):
            return Linear(np.zeros(24), data.y.mean())

    assert vars(Mean().learn(DATA).get_tuning()) == vars(Tuning({}, {}, None, None))
