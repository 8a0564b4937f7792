from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from calibrant.model.interval import compute_ensemble_variance, fit_interval
from tests.model.helpers import fit_calibration, make_mixtures


@pytest.mark.slow
@pytest.mark.parametrize(("n", "n_scans"), [(15, 1), (40, 1), (40, 3), (200, 1)])
def test_intervals_cover_single_scans(n, n_scans):
    covered = []
    for seed in range(10):
        new_scans = make_mixtures(200, seed + 100)
        table = fit_calibration(make_mixtures(n, seed, n_scans=n_scans)).predict(new_scans)
        y = new_scans.reference("analyte")
        covered.append((table["lower"] <= y) & (y <= table["upper"]))
    assert 0.93 < np.mean(covered) < 0.99


def test_interval_widens_with_novelty(model, new_scans):
    noisy = replace(
        new_scans, X=new_scans.X + np.random.default_rng(0).normal(0, 0.02, new_scans.X.shape)
    )
    clean_widths, noisy_widths = (
        model.predict(data).eval("upper - lower") for data in (new_scans, noisy)
    )
    assert (noisy_widths > 2 * clean_widths).all()


def test_few_samples_use_students_t_and_add_note(model):
    y = np.arange(10.0)
    interval = fit_interval(y, (y + np.resize([2, -2], 10))[None], np.zeros(10), 10)
    assert interval.compute_half_width(y, np.zeros(10)) == pytest.approx(2 * stats.t.ppf(0.975, 9))
    assert "Student's t" in fit_calibration(make_mixtures(12, n_scans=3)).target().notes[0]
    assert not model.target("analyte").notes


def test_errors_proportional_to_the_level_are_covered_at_both_ends():
    rng = np.random.default_rng(0)
    y, y_new = rng.uniform(1, 100, (2, 2000))
    novelty = np.ones(2000)
    interval = fit_interval(y, (y * rng.normal(1, 0.05, 2000))[None], novelty, 2000)
    predicted = y_new * rng.normal(1, 0.05, 2000)
    widths = interval.compute_half_width(predicted, novelty)
    covered = np.abs(predicted - y_new) <= widths
    assert min(covered[y_new < 20].mean(), covered[y_new > 80].mean()) > 0.9
    assert widths[y_new < 20].mean() < widths[y_new > 80].mean() / 4


def test_rows_without_cv_prediction_are_ignored():
    y = np.arange(30.0)
    cv_predictions = np.array([y + 1, np.where(y < 10, y - 1, np.nan)])
    assert fit_interval(y, cv_predictions, np.ones(30), 30).rmsecv == 1


def test_interval_widens_with_ensemble_variance():
    rng = np.random.default_rng(0)
    ensemble_variance = rng.exponential(1, (2, 4000)) ** 2
    errors = rng.normal(size=ensemble_variance.shape) * np.sqrt(1 + ensemble_variance)
    y, novelty = rng.uniform(0, 100, 4000), np.zeros(4000)
    calibration = (y, y + errors[:1], novelty, 4000)
    width = fit_interval(*calibration, ensemble_variance[:1]).compute_half_width(
        y, novelty, ensemble_variance[1]
    )
    covered = np.abs(errors[1]) <= width
    covered_without_variance = np.abs(errors[1]) <= fit_interval(*calibration).compute_half_width(
        y, novelty
    )
    high_variance = ensemble_variance[1] > 5
    assert 0.93 < covered.mean() < 0.97
    assert covered[high_variance].mean() > covered_without_variance[high_variance].mean() + 0.1
    assert compute_ensemble_variance(np.array([1.0, 5.0]), np.array([0.75, 0.25])) == 3


def test_interval_covers_new_group_when_one_group_dominates():
    rng, lots = np.random.default_rng(0), np.repeat(np.arange(10), [120] + [4] * 9)
    y, novelty, coverage = rng.normal(size=len(lots)), np.zeros(len(lots)), []
    for _ in range(200):
        errors = rng.normal(0, 1, 10)[lots] + rng.normal(0, 0.3, len(lots))
        intervals = (
            fit_interval(y, (y + errors)[None], novelty, 10, groups=groups)
            for groups in (None, lots)
        )
        widths = [interval.compute_half_width(y, novelty).mean() for interval in intervals]
        coverage.append(2 * stats.norm.cdf(widths, scale=np.hypot(1, 0.3)) - 1)
    pooled, by_lot = np.mean(coverage, axis=0)
    assert pooled < 0.92
    assert 0.95 < by_lot < 0.98
