import numpy as np
import pytest

from calibrant.evaluate.screens import SCREENS, pca_screen, score_screen, screen_by_leverage
from tests.assertions import raises_code


def make_mixtures(n=40):
    rng = np.random.default_rng(0)
    y = np.linspace(0, 10, n)
    return np.outer(y, np.hanning(30)) + rng.uniform(-0.05, 0.05, (n, 30)), y


def test_pca_limit_uses_beta_distribution():
    screen = pca_screen(make_mixtures(10)[0])
    assert screen.history["limits"]["y0"][0] == pytest.approx(4.66, abs=0.005)
    assert screen.history["points"]["y"].sum() == pytest.approx(2 * 9)


def test_pca_false_alarm_rate_matches_confidence():
    X = np.random.default_rng(1).normal(size=(4000, 6))
    assert pca_screen(X, confidence=0.9).flagged.mean() == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize("name", SCREENS)
def test_outlying_spectrum_flags_its_whole_group(name):
    X, y = make_mixtures()
    X[7] += 3
    groups = np.repeat(np.arange(40), 2)
    screen = SCREENS[name](X[groups], y[groups], groups)
    assert screen.flagged[14:16].all()
    assert screen.flagged.sum() <= 6
    assert screen.reasons[14]


@pytest.mark.parametrize("screen", [score_screen, screen_by_leverage])
@pytest.mark.parametrize("unit", [1, 1e-9])
def test_wrong_reference_is_flagged_in_any_unit(screen, unit):
    X, y = make_mixtures()
    y[20] += 2
    assert np.flatnonzero(screen(X * unit, y * unit).flagged).tolist() == [20]


def test_leverage_and_residuals_equal_least_squares():
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(20, 3)), rng.normal(size=20)
    design = np.column_stack([np.ones(20), X])
    hat = design @ np.linalg.pinv(design)
    errors = hat @ y - y
    points = screen_by_leverage(X, y, n_components=3).history["points"]
    np.testing.assert_allclose(points["x"], np.diag(hat))
    expected = errors / np.sqrt((errors @ errors) / 16 * (1 - np.diag(hat)))
    np.testing.assert_allclose(points["y"], expected)


@pytest.mark.parametrize("name", SCREENS)
def test_exact_mixtures_have_no_outliers(name):
    y = np.linspace(0, 1, 30)
    assert not SCREENS[name](np.outer(y, [1, 2, 3]), y).flagged.any()


@pytest.mark.parametrize("name", SCREENS)
@pytest.mark.parametrize(
    ("X", "code"),
    [
        (np.ones((9, 4)), "identical_spectra"),
        (np.eye(3), "too_few_samples"),
        (np.full((9, 4), np.nan), "invalid_spectra"),
    ],
)
def test_screens_reject_degenerate_spectra(name, X, code):
    with raises_code(code):
        SCREENS[name](X, np.arange(len(X)))
