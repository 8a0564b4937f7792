"""Loose limits, flagged reference errors and pooled products must not distort a verdict."""

import numpy as np
import pytest

from calibrant import fit
from calibrant.evaluate.metrics import compute_censored_metrics
from tests.study.helpers import make_dataset, make_study

STUDY = make_study([{"method": "PLS", "max_components": 5}])


def make_spectra(y, noise, seed=0):
    """Return spectra that show ``y`` with an error of standard deviation ``noise``."""
    rng = np.random.default_rng(seed)
    bands = np.exp(-(((np.linspace(0, 1, 40) - np.array([[0.2], [0.5], [0.8]])) / 0.1) ** 2))
    amounts = np.column_stack([y + rng.normal(0, noise, len(y)), rng.normal(size=(len(y), 2))])
    return amounts @ bands + rng.normal(0, 0.01, (len(y), 40))


def fit_target(X, *, split=None, **columns):
    return fit(make_dataset(X, **columns), "y", study=STUDY, split=split, jobs=1).target()


Y = np.random.default_rng(1).uniform(10, 30, 80).round(2)


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "limit_count"), [("<100", 10), ("<5000", 3), (">0.5", 10)])
def test_uninformative_limit_does_not_change_metrics(limit, limit_count):
    X = make_spectra(Y, 4)
    actual = fit_target(X, y=[limit] * limit_count + list(map(str, Y[limit_count:])))
    expected = fit_target(X[limit_count:], y=Y[limit_count:])
    assert actual.verdict.grade == expected.verdict.grade == "rough"
    for key in ("rmse", "r2", "r", "rpd", "rer"):
        assert actual.scores["cv"][key] == pytest.approx(expected.scores["cv"][key], rel=0.06)
    dummy_rmse = expected.scores["mean_cv"]["rmse"]
    assert actual.scores["mean_cv"]["rmse"] == pytest.approx(dummy_rmse, rel=0.02)
    summary = actual.model.summary
    assert (summary.low, summary.high) == (Y[limit_count:].min(), Y[limit_count:].max())


def test_only_a_limit_that_excludes_the_median_enters_the_variance():
    metrics = compute_censored_metrics(
        [4, 5, 6, 100, 1], [5, 4, 7, 5, 0.5], None, [0, 0, 0, -1, -1]
    )
    assert metrics["r2"] == pytest.approx(1 - 1 / np.var([4, 5, 6, 1]))
    assert np.isnan(compute_censored_metrics([1, 100], [2, 5], None, [-1, -1])["r2"])


@pytest.mark.slow
@pytest.mark.parametrize("bias", [0, 1.5])
def test_test_set_warnings_ignore_flagged_reference_error(bias):
    is_test = np.arange(80) >= 55
    y = np.where(np.arange(80) == 70, -999, Y + bias * is_test)
    roles = np.where(is_test, "test", "cal")
    verdict = fit_target(make_spectra(Y, 0.5), y=y, role=roles, split="role").verdict
    assert "-999" in verdict.findings[0]
    for phrase in ("Expect the larger error", "combined test"):
        assert any(phrase in warning for warning in verdict.concerns) == bool(bias)


@pytest.mark.slow
@pytest.mark.parametrize(("noise", "is_warning"), [(2, True), (0.05, False)])
def test_pooled_products_report_the_error_within_each(noise, is_warning):
    y = np.repeat([5, 45], 40) + np.random.default_rng(2).normal(0, 0.5, 80)
    result = fit_target(make_spectra(y, noise), y=y, product=np.repeat(["corn", "dough"], 40))
    messages = result.verdict.concerns if is_warning else result.verdict.findings
    (message,) = (text for text in messages if "Within a level" in text)
    assert f"against {y[:40].std():.3g} in corn" in message
    assert ("own mean" in message) == is_warning
