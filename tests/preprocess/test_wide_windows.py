import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import savgol_filter

from calibrant.preprocess import SavitzkyGolay


@pytest.mark.parametrize(("points", "window"), [(65, 65), (203, 65), (700, 81), (1501, 351)])
@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_wide_windows_on_an_even_axis_match_scipy(points, window, derivative):
    X = np.random.default_rng(0).normal(size=(3, points))
    expected = savgol_filter(X, window, 2, derivative)
    assert_allclose(SavitzkyGolay(window, 2, derivative).fit_transform(X), expected, atol=1e-10)
