from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from calibrant import load, transfer
from calibrant.io import read
from calibrant.model import fit_outlier_detector
from calibrant.ops import Take
from tests.model.helpers import fit_calibration, make_mixtures


def get_statuses(detector, X):
    return detector.assess_distances(detector.compute_distances(X))[0]


@pytest.mark.slow
@pytest.mark.parametrize(("n", "n_scans"), [(30, 1), (30, 3), (200, 1)])
def test_false_alarm_rates_match_nominal_rates(n, n_scans):
    statuses = []
    for seed in range(12):
        X = make_mixtures(n, seed, n_scans=n_scans, scatter=0.05).X
        detector = fit_outlier_detector(X, np.arange(len(X)) // n_scans).detector
        statuses.append(get_statuses(detector, make_mixtures(300, seed + 100, scatter=0.05).X))
    assert 0.02 < np.mean(np.array(statuses) == "warning") < 0.08
    assert np.mean(np.array(statuses) == "outlier") < 0.025


@pytest.mark.slow
@pytest.mark.parametrize("contaminated", [False, True])
def test_defects_are_outliers_even_with_contaminated_calibration(contaminated):
    rng = np.random.default_rng(0)
    X = make_mixtures(80, scatter=0.05).X
    if contaminated:
        X[:2, 30] += 2
        X[2:5] += rng.normal(0, 0.3, (3, 60))
        X[5] = 0
    fitted = fit_outlier_detector(X, np.arange(80))
    detector = fitted.detector
    defective = make_mixtures(4, seed=1, scatter=0.05).X
    defective[0] += rng.normal(0, 0.03, 60)
    defective[1] = defective[1].mean()
    defective[2, 30] += 0.2
    defective[3] += 0.1 * np.exp(-0.5 * ((np.arange(60) - 20) / 2) ** 2)
    assert (get_statuses(detector, defective) == "outlier").all()
    assert (
        detector.assess_distances(fitted.cv_distances)[0][:6] == "outlier"
    ).all() == contaminated


def test_spike_is_detected_despite_noisy_channels():
    X = make_mixtures(81).X
    X[:, 40:] += np.random.default_rng(0).normal(0, 0.5, (81, 20))
    X[80, 10] += 0.3
    detector = fit_outlier_detector(X[:80], np.arange(80)).detector
    status, reason = detector.assess_distances(detector.compute_distances(X[80:]))
    assert status == "outlier"
    assert "spike" in reason[0]


def test_spectrum_between_clusters_fails_neighbour_test():
    rng = np.random.default_rng(0)
    bands = rng.normal(size=(2, 12))
    amounts = np.column_stack([np.repeat([-1, 1], 100) + rng.normal(0, 0.01, 200), rng.random(200)])
    detector = fit_outlier_detector(amounts @ bands, np.arange(200)).detector
    status, reason = detector.assess_distances(
        detector.compute_distances(np.array([[0, 0.5]]) @ bands)
    )
    assert status != "ok"
    assert "no close match" in reason[0]
    assert (
        detector.classify_distances(detector.compute_distances(np.array([[0, 0.5]]) @ bands))[1]
        == "neighbour"
    )


def test_distances_match_svd_and_are_larger_out_of_fold():
    X, X_new = make_mixtures(40).X, make_mixtures(5, seed=1).X
    fitted = fit_outlier_detector(X, np.arange(40))
    detector = fitted.detector
    component_count = len(detector.subspace.loadings)
    _, sizes, loadings = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    scores = (X_new - X.mean(axis=0)) @ loadings[:component_count].T
    variances = sizes[:component_count] ** 2 / 39
    distances = detector.compute_distances(X_new)
    assert_allclose(distances["t2"], (scores**2 / variances).sum(axis=1))
    assert_allclose(
        distances["q"],
        ((X_new - X.mean(axis=0) - scores @ loadings[:component_count]) ** 2).sum(axis=1),
    )
    assert fitted.cv_distances["q"].mean() > 1.3 * detector.compute_distances(X)["q"].mean()


@pytest.mark.parametrize("width", [1, 2, 3, 30])
@pytest.mark.parametrize("n", [3, 40])
def test_limits_are_finite_for_tiny_noise_free_sets_at_any_scale(n, width):
    X = np.linspace(1, 2, n)[:, None] * np.sqrt(np.arange(1, width + 1))
    for scale in (1e-9, 1e9):
        detector = fit_outlier_detector(X * scale, np.arange(n)).detector
        assert np.isfinite([*detector.outlier.values()]).all()
        assert get_statuses(detector, X[1:2] * scale) == "ok"


@pytest.mark.slow
def test_centre_count_is_bounded_for_large_set():
    detector = fit_outlier_detector(make_mixtures(3000).X, np.arange(3000)).detector
    assert 100 < len(detector.subspace.centres) <= 200
    assert np.mean(get_statuses(detector, make_mixtures(2500, seed=1).X) == "ok") > 0.92


@pytest.mark.slow
def test_spectra_from_another_instrument_are_outliers(shared):
    m5, mp5 = (read(shared / "data" / f"corn_{name}.csv") for name in ("m5", "mp5"))
    cal = m5.labels("set") == "cal"
    detector = fit_outlier_detector(m5.X[cal], np.arange(cal.sum())).detector
    assert np.mean(get_statuses(detector, mp5.X) == "outlier") >= 0.9
    assert np.mean(get_statuses(detector, m5.X[~cal]) == "outlier") <= 0.05


@pytest.mark.slow
def test_noise_in_cropped_channels_has_no_effect(tmp_path):
    channel_mask = (np.arange(60) < 20) | (np.arange(60) >= 35)
    model = fit_calibration(
        make_mixtures(), steps=[Take(np.flatnonzero(channel_mask))], channel_mask=channel_mask
    )
    model.save(tmp_path / "model")
    X_new = make_mixtures(30, seed=1)
    noisy = replace(
        X_new, X=X_new.X + ~channel_mask * np.random.default_rng(0).normal(0, 1, X_new.X.shape)
    )
    for candidate in (
        load(tmp_path / "model"),
        transfer(model, make_mixtures(20, 2), method="slope-bias"),
    ):
        assert candidate.predict(noisy).equals(candidate.predict(X_new))
    noisy.X[0, 40] += 0.3
    assert model.predict(noisy)["status"][0] == "outlier"
