import numpy as np
import pytest
from scipy import stats

from calibrant.evaluate import standards
from calibrant.evaluate.control_chart import find_alarms
from calibrant.evaluate.detection_limits import compute_detection_limits
from calibrant.model.linear import summarise_leverage
from calibrant.model.summary import compute_repeatability


def test_worked_iso_values():
    assert standards.build_bias_check(0.0, sep=1, n=20).limit == pytest.approx(0.468, abs=5e-4)
    assert standards.build_sep_check(1.0, 20, 1, 100).limit == pytest.approx(1.30, abs=5e-3)
    slope = standards.build_slope_check(1.2, predicted_sd=2, residual_sd=1, n=20)
    assert stats.t.isf(slope.p_value / 2, 18) == pytest.approx(1.744, abs=5e-4)
    assert slope.outcome == "pass"


def test_p_values_match_scipy():
    rng = np.random.default_rng(0)
    predicted = rng.normal(10, 2, 25)
    y = 1.1 * predicted - 1 + rng.normal(size=25)
    _, bias, sep, slope, _ = standards.build_iso_checks(y, predicted, np.arange(25), 0.9, 50)
    line = stats.linregress(predicted, y)
    assert bias.p_value == pytest.approx(stats.ttest_rel(predicted, y).pvalue)
    assert sep.p_value == pytest.approx(stats.f.sf(np.var(predicted - y, ddof=1) / 0.81, 24, 50))
    assert slope.p_value == pytest.approx(2 * stats.t.sf(abs(line.slope - 1) / line.stderr, 23))


def simulate_failure_rate(n_scans=1, bias=0.0, slope=1.0, noise=1.0, trials=1000):
    rng, failed = np.random.default_rng(0), 0
    samples = np.arange(30).repeat(n_scans)
    for _ in range(trials):
        predicted = rng.normal(0, 5, 30)[samples]
        # A line fitted to 81 calibration samples has sampling error of its own.
        calibration_error = rng.normal(0, 1 / 9) + rng.normal(0, 1 / 45) * predicted
        y = slope * predicted - bias + calibration_error + rng.normal(0, noise, 30)[samples]
        baseline = np.sqrt(rng.chisquare(80) / 80)
        failed += (
            standards.build_iso_checks(y, predicted, samples, baseline, 80)[-1].outcome == "fail"
        )
    return failed / trials


@pytest.mark.slow
@pytest.mark.parametrize("n_scans", [1, 3])
def test_combined_check_has_five_percent_false_alarms(n_scans):
    assert 0.03 < simulate_failure_rate(n_scans) < 0.07


@pytest.mark.parametrize("deviation", [{"bias": 1}, {"slope": 1.25}, {"noise": 2}])
def test_combined_check_detects_bias_slope_and_noise(deviation):
    assert simulate_failure_rate(trials=100, **deviation) > 0.9


@pytest.mark.parametrize(
    ("role", "n", "k", "outcome"),
    [
        ("Calibration", 24, 2, "pass"),
        ("Calibration", 23, 2, "fail"),
        ("Calibration", 36, 5, "fail"),
        ("Calibration", 37, 5, "pass"),
        ("Validation", 24, 5, standards.INADEQUATE),
        ("Validation", 25, 5, "pass"),
    ],
)
def test_sample_counts(role, n, k, outcome):
    assert standards.build_sample_count_check(role, n, k).outcome == outcome


@pytest.mark.parametrize(("misses", "outcome"), [(3, "pass"), (4, "fail")])
def test_agreement_fails_only_by_a_binomial_test(misses, outcome):
    errors = np.where(np.arange(20) < misses, 9.0, 0.0)
    assert standards.build_agreement_check(errors, np.zeros(20), 1, 50, 20).outcome == outcome


@pytest.mark.parametrize(
    ("residuals", "rule"),
    [
        ([0, -3.1], "beyond an action limit"),
        ([2.5, 0, 2.1], "two of three beyond a warning limit"),
        ([-0.1] * 9, "nine in a row on one side"),
        ([2.5, 0, 0, 2.5], ""),
        ([2.5, -2.5], ""),
        ([0.1] * 8, ""),
    ],
)
def test_chart_rules(residuals, rule):
    assert find_alarms(np.array(residuals), 1).tolist() == [""] * (len(residuals) - 1) + [rule]


@pytest.mark.slow
def test_chart_average_run_length_is_about_150():
    runs = np.random.default_rng(0).normal(size=(1000, 1500))
    assert 135 < np.mean([np.argmax(find_alarms(run, 1) != "") + 1 for run in runs]) < 170


def test_repeatability_pools_within_samples_and_ignores_copies():
    samples = np.array([0, 0, 1, 1, 1, 2, 3, 3])
    predicted = np.array([1.0, 3, 10, 11, 12, 50, 7, 7])
    assert compute_repeatability(predicted, samples) == pytest.approx(np.sqrt(4 / 3))
    assert compute_repeatability(predicted, np.arange(8)) is None


def test_one_component_gives_the_univariate_detection_limit():
    levels = np.arange(5.0)
    leverage = (levels - 2) ** 2 / 10

    def compute_blank_leverages(leverage):
        totals = summarise_leverage(leverage, levels, np.arange(5), 1)
        return totals["nearest_blank"], totals["farthest_blank"]

    limits = compute_detection_limits(
        compute_blank_leverages(leverage), noise_sd=0.1, rmsecv=0.2, reference_sd=0
    )
    assert limits.lod_min == limits.lod_max == pytest.approx(0.33 * np.sqrt(1 + 1 / 5 + 4 / 10))
    wider = compute_detection_limits(
        compute_blank_leverages(leverage + 0.3), 0.1, 0.2, reference_sd=0.2
    )
    assert wider.loq_max == pytest.approx(10 * np.sqrt(1.9 * 0.01 + 0.9 * 0.04))
