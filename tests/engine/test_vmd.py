import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import calibrant
from calibrant.ops.vmd import VariationalModes, vmd
from tests.assertions import raises_code


def compute_reference_vmd(x, n_modes, sweeps, tol=0.0):
    """Run the published algorithm, with its mirrored signal and complex transform."""
    n, half = len(x), len(x) // 2
    f = np.fft.fft(np.r_[x[:half][::-1], x, x[half:][::-1]])[:n]
    nu = np.arange(n) / (2 * n)
    u, centres = np.zeros((n_modes, n), complex), np.arange(n_modes) / (2 * n_modes)
    for _ in range(sweeps):
        previous = u.copy()
        for k in range(n_modes):
            u[k] = (f - np.delete(u, k, axis=0).sum(axis=0)) / (1 + 2000 * (nu - centres[k]) ** 2)
            centres[k] = np.average(nu, weights=np.abs(u[k]) ** 2)
        if (np.abs(u - previous) ** 2).sum() / (2 * n) <= tol * (x @ x):
            break
    modes = np.fft.irfft(np.c_[u, u[:, -1].conj()])[:, half : half + n]
    return modes[np.argsort(centres)], np.sort(centres)


@pytest.mark.parametrize("size", [100, 101, 102, 103])
@pytest.mark.parametrize("tol", [0, 1e-4])
def test_vmd_matches_reference_at_any_length(size, tol):
    x = np.random.default_rng(size).normal(size=size).cumsum()
    modes, centres = vmd(x[None], 4, tol=tol, max_sweeps=60, return_centres=True)
    expected_modes, expected_centres = compute_reference_vmd(x, 4, 60, tol)
    assert_allclose(modes[0], expected_modes, atol=1e-9)
    assert_allclose(centres[0], expected_centres, atol=1e-11)


def test_vmd_finds_centres_of_three_tones():
    t = np.arange(1, 1001) / 1000
    x = np.cos(4 * np.pi * t) + np.cos(48 * np.pi * t) / 4 + np.cos(576 * np.pi * t) / 16
    centres = vmd(x, 3, tol=0, max_sweeps=17, return_centres=True)[1][0]
    assert_allclose(centres, [0.00199999, 0.02399938, 0.28798645], atol=1e-8)


def test_vmd_sorts_crossing_modes_of_corn(shared):
    x = calibrant.read(shared / "data/corn_m5.csv").X[:1]
    centres = vmd(x, 5, tol=0, max_sweeps=355, return_centres=True)[1][0]
    assert_allclose(centres, [0.000057, 0.003573, 0.009891, 0.015261, 0.024909], atol=1e-6)


def test_vmd_is_scale_equivariant_and_maps_zero_to_zero():
    X = calibrant.demo_data().X[:3]
    assert_allclose(vmd(1000 * X), 1000 * vmd(X), atol=1e-8)
    assert not vmd(np.zeros((1, 20))).any()


def test_peak_memory_is_independent_of_sweep_count():
    X = calibrant.demo_data().X[:5]
    vmd(X)
    peaks = []
    for sweeps in (10, 5000):
        tracemalloc.start()
        vmd(X, tol=0, max_sweeps=sweeps)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_nan_raises_in_function_and_affects_one_row_in_operation():
    X = calibrant.demo_data().X[:3].copy()
    X[1, 4] = np.nan
    with raises_code("non_finite_values"):
        vmd(X)
    modes = VariationalModes(2).apply(X)
    assert np.isnan(modes[1]).all()
    assert_allclose(modes[2], vmd(X[2], 2).ravel())
