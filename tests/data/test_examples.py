from importlib.resources import files

import numpy as np
import pytest

from calibrant import demo_data
from calibrant.data.synthetic import simulate_mixtures


def test_the_demo_data_reproduces_the_published_linear_model():
    data = demo_data()
    assert (str(data.axis), data.quantity) == ("100 points from 850 to 1048 nm", "absorbance")
    assert data.labels("set").tolist() == ["cal"] * 172 + ["test"] * 43
    assert [data.reference(name)[0] for name in ("fat", "water", "protein")] == [22.5, 60.5, 16.7]
    X, y = data.X - data.X[:172].mean(axis=0), data.reference("fat")
    scores = np.c_[np.ones(215), X @ np.linalg.svd(X[:172])[2][:10].T]
    errors = scores[172:] @ np.linalg.lstsq(scores[:172], y[:172])[0] - y[172:]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(2.78, abs=0.005)


def test_demo_data_includes_its_permission_note():
    note = (files("calibrant.workflow") / "tecator" / "PERMISSION.txt").read_text()
    assert "as long as this permission note is attached" in note
    assert "Tecator Infratec" in demo_data().notes[-1]


def get_concentrations(data):
    return np.column_stack([data.reference(name) for name in data.columns])


def test_clean_mixtures_obey_beer_lambert_with_the_same_constituents_for_every_seed():
    first, second = (simulate_mixtures(20, 50, noise=0, scatter=0, seed=seed) for seed in (0, 1))
    pure = np.linalg.lstsq(get_concentrations(first), first.X)[0]
    assert get_concentrations(second) @ pure == pytest.approx(second.X)
    assert get_concentrations(second).sum(axis=1) == pytest.approx(100)
    assert not set(first.ids) & set(second.ids)


def test_stray_light_lowers_absorbance():
    clean, nonlinear = (
        simulate_mixtures(noise=0, scatter=0, nonlinearity=stray) for stray in (0, 0.1)
    )
    assert (nonlinear.X < clean.X).all()


def test_simulations_are_seeded_labelled_and_replicated():
    data = simulate_mixtures(4, 10, n_scans=3)
    assert np.array_equal(data.X, simulate_mixtures(4, 10, n_scans=3).X)
    assert data.X.shape == (12, 10)
    assert len(set(data.ids)) == len(set(data.labels("analyte"))) == 4
    assert "synthetic" in data.source
