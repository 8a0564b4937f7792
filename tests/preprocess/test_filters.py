import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import savgol_filter

from calibrant.data import Axis
from calibrant.ops.codec import encode
from calibrant.ops.filters import make_interpolation_filter
from calibrant.preprocess import Crop, Resample, SavitzkyGolay
from tests.assertions import raises_code
from tests.preprocess.helpers import (
    AXES,
    EVEN,
    GAPPED,
    UNEVEN,
    apply_pretreatment,
    make_frame,
    make_peaks,
)


@pytest.mark.parametrize("settings", [(5, 2, 0), (11, 2, 1), (15, 3, 2), (99, 4, 3), (1, 0, 0)])
def test_savitzky_golay_equals_scipy_on_an_even_axis(settings):
    X = make_peaks(EVEN, 300)
    expected = savgol_filter(X, *settings, delta=2)
    assert_allclose(apply_pretreatment(SavitzkyGolay(*settings), EVEN, *X), expected, atol=1e-9)


@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_savitzky_golay_equals_local_polynomial_fits(derivative):
    x = UNEVEN[::-1]
    values, expected = make_peaks(x)[0], []
    for point in range(100):
        window = slice(first := min(max(point - 4, 0), 91), first + 9)
        fit = np.polynomial.Polynomial.fit(x[window], values[window], 3)
        expected.append(fit.deriv(derivative)(x[point]))
    assert_allclose(
        apply_pretreatment(SavitzkyGolay(9, 3, derivative), x, values)[0], expected, atol=1e-11
    )


@pytest.mark.parametrize("direction", [1, -1])
def test_derivatives_are_per_axis_unit(direction):
    x = np.arange(1000, 1013, 2)[::direction]
    assert_allclose(
        apply_pretreatment(SavitzkyGolay(5, 2, 1), x, (x - 1000) ** 2)[0],
        2 * (x - 1000),
        atol=1e-12,
    )
    assert_allclose(apply_pretreatment(SavitzkyGolay(5, 2, 2), x, (x - 1000) ** 2), 2)
    x = np.array([0, 1, 2, 4, 8, 9, 10])[::direction]
    assert_allclose(apply_pretreatment(SavitzkyGolay(5, 2, 1), x, 3 * x), 3)


def test_no_window_crosses_an_excluded_band():
    cropped = Crop(exclude=(10, 19)).fit_transform(make_frame(range(30), np.repeat([1, 9, 5], 10)))
    assert_allclose(SavitzkyGolay(5, 2, 1).fit_transform(cropped), 0, atol=1e-14)
    with raises_code("segment_too_short", min_length=11, start=0, stop=9, length=10):
        SavitzkyGolay(11).fit(cropped)


def test_rounded_uniform_axis_is_treated_as_uniform():
    x = (3.857 * np.arange(40)).round(2)
    assert np.ptp(apply_pretreatment(SavitzkyGolay(5, 2, 1), x, np.arange(40))) < 1e-13


def test_fractional_window_scales_and_shrinks_to_segment():
    X = make_peaks(EVEN)
    assert_allclose(apply_pretreatment(SavitzkyGolay(0.15), EVEN, *X), savgol_filter(X, 15, 2))
    assert_allclose(apply_pretreatment(SavitzkyGolay(0.001), EVEN, *X), savgol_filter(X, 5, 2))
    x = np.r_[0:4, 50:90, 200:206]
    assert_allclose(apply_pretreatment(SavitzkyGolay(0.3, 2, 1), x, x**2)[0], 2 * x, atol=1e-9)


def test_resampling_a_descending_axis():
    result = Resample([1001, 1003]).fit_transform(
        make_frame([1004, 1002, 1000], [5, 3, 1], unit=" nm")
    )
    assert result.to_dict("list") == {"1001 nm": [2], "1003 nm": [4]}


@pytest.mark.parametrize("x", AXES.values(), ids=AXES)
@pytest.mark.parametrize("method", [Resample(step=3.3), Resample(n_points=333)])
def test_resampling_equals_interpolation(x, method):
    values, order = make_peaks(x)[0], np.argsort(x)
    result = apply_pretreatment(method, x, values)[0]
    assert_allclose(result, np.interp(method.axis_out_.values, x[order], values[order]), atol=1e-9)
    assert len(method.axis_out_.segments) == len(method.axis_.segments)


def test_unit_conversion_preserves_values():
    result = Resample(unit="cm-1").fit_transform(
        make_frame([1000, 1250, 2000], [1, 2, 3], unit=" nm")
    )
    assert result.to_dict("list") == {"10000 cm-1": [1], "8000 cm-1": [2], "5000 cm-1": [3]}


@pytest.mark.parametrize("position", [1000, 2001, UNEVEN[50]])
def test_interpolation_never_extrapolates_or_bridges_a_gap(position):
    with raises_code("axis_not_covered", positions=f"{position:g}"):
        make_interpolation_filter(Axis(GAPPED), Axis([position]))


@pytest.mark.parametrize("x", [EVEN, EVEN[::-1]])
@pytest.mark.parametrize("limits", [(1002, 1008), [[1008, 1002]], [[1001, 1005], [1009, 1006]]])
def test_crop_limits_in_either_order(x, limits):
    assert sorted(apply_pretreatment(Crop(limits, exclude=[[1004, 1004]]), x, x)[0]) == [
        1002,
        1006,
        1008,
    ]


@pytest.mark.parametrize(
    ("method", "code", "values"),
    [
        (Crop([[1000, 1100], [4000, 5000]]), "empty_range", {"start": 4000, "stop": 5000}),
        (Crop(exclude=(0, 5000)), "all_variables_excluded", {}),
        (Crop([1000, 1100, 1150]), "invalid_range_limits", {"name": "ranges"}),
        (SavitzkyGolay(10), "invalid_window", {"value": "10"}),
        (SavitzkyGolay(3, 3), "invalid_window", {"order": 3}),
        (SavitzkyGolay(5, 1, 2), "derivative_exceeds_order", {"order": 1}),
        (SavitzkyGolay(order=1.5), "parameter_out_of_range", {"name": "order"}),
        (Resample(step=0), "parameter_out_of_range", {"name": "step"}),
        (Resample(step=2, n_points=9), "conflicting_parameters", {}),
        (Resample(unit="nm"), "missing_axis_unit", {}),
    ],
)
def test_invalid_parameters_are_rejected(method, code, values):
    with raises_code(code, **values):
        apply_pretreatment(method, EVEN, EVEN)


WIDE = 1e7 / np.linspace(9000, 4000, 2400)
WIDE_AXES = {
    "even": np.arange(2400.0)[::-1],
    "rounded": (3.857 * np.arange(2400)).round(2),
    "uneven": WIDE,
    "gapped": np.r_[WIDE[:3], WIDE[50:300], WIDE[400:]],
}


@pytest.mark.slow
@pytest.mark.parametrize("x", WIDE_AXES.values(), ids=WIDE_AXES)
@pytest.mark.parametrize(("order", "derivative"), [(2, 0), (2, 2), (6, 1)])
def test_tiled_wide_window_matches_explicit_filter(x, order, derivative):
    X = np.vstack([make_peaks(x), np.full(len(x), 0.3), np.r_[np.inf, x[1:]]])
    operation = SavitzkyGolay(0.25, order, derivative).fit(make_frame(x, *X[:4])).operation_
    result = operation.apply(X)
    assert "as_filter" not in vars(operation)
    expected = operation.as_filter.apply(X)
    assert_allclose(result, expected, rtol=0, atol=1e-10 * np.abs(expected[:4]).max())
    assert np.array_equal(result[4:], expected[4:], equal_nan=True)


def measure_stored_and_peak_bytes(method, x):
    spectra = make_frame(x, *make_peaks(x))
    tracemalloc.start()
    method.fit_transform(spectra)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return sum(array.nbytes for array in encode(method.operation_)[1].values()), peak


@pytest.mark.slow
@pytest.mark.parametrize("x", [np.arange(8000.0), 1e7 / np.linspace(9000, 4000, 8000)])
def test_wide_window_memory_is_linear_in_channel_count(x):
    stored, peak = measure_stored_and_peak_bytes(SavitzkyGolay(0.07, 2, 2), x)
    assert stored < 2 * x.nbytes
    assert peak < 100 * x.nbytes


def test_large_jump_does_not_enlarge_all_filter_tiles():
    x = np.arange(8000.0)
    _, peak = measure_stored_and_peak_bytes(Resample(np.r_[x[:2001], x[6000:]]), x)
    assert peak < 100 * x.nbytes
