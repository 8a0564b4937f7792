import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from calibrant.preprocess import Splice
from tests.assertions import warns_code

AXIS = np.arange(900.0, 1900, 5)
RNG = np.random.default_rng(0)
SMOOTH = 0.5 + np.outer(RNG.uniform(0.1, 0.3, 12), np.sin(AXIS / 150))
STEPS = np.outer(RNG.normal(0, 0.05, 12), AXIS <= 1000) + np.outer(
    RNG.normal(0, 0.05, 12), AXIS > 1800
)


@pytest.mark.parametrize("joins", [None, [1800, 1000, 2500]])
@pytest.mark.parametrize("direction", [1, -1])
def test_outer_ranges_are_shifted_to_middle_range(joins, direction):
    noisy = SMOOTH + STEPS + np.random.default_rng(1).normal(0, 1e-4, SMOOTH.shape)
    frame = pd.DataFrame(noisy, columns=AXIS).iloc[:, ::direction]
    splice = Splice(joins).fit(frame)
    assert_array_equal(splice.joins_, [1000, 1800])
    assert_allclose(splice.transform(frame), SMOOTH[:, ::direction], atol=2e-3)


def test_step_height_is_difference_of_fitted_lines():
    X = np.random.default_rng(2).random((3, len(AXIS)))
    corrected = np.asarray(Splice([1000], window=4).fit_transform(pd.DataFrame(X, columns=AXIS)))
    for original, result in zip(X, corrected, strict=True):
        low, high = (
            np.polyfit(AXIS[start : start + 4] - 1002.5, original[start : start + 4], 1)[1]
            for start in (17, 21)
        )
        assert_allclose(result, original - (high - low) * (AXIS > 1000), atol=1e-12)


def test_spike_and_gap_are_not_detected_as_joins():
    frame = pd.DataFrame(SMOOTH + 0.2 * (AXIS == 1200), columns=AXIS).drop(columns=AXIS[100:130])
    with warns_code("no_detector_join"):
        assert_array_equal(Splice().fit_transform(frame), frame)
