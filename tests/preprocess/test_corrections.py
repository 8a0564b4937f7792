import numpy as np
import pytest
from numpy.testing import assert_allclose
from pybaselines import whittaker
from sklearn.pipeline import make_pipeline

from calibrant import preprocess
from calibrant.data import CalibrantError, SampleIds
from calibrant.preprocess import (
    EMSC,
    MSC,
    SNV,
    Absorbance,
    Autoscale,
    Baseline,
    Detrend,
    Normalise,
    SavitzkyGolay,
)
from calibrant.regress import PLS
from tests.assertions import raises_code, warns_code
from tests.preprocess.helpers import (
    AXES,
    EVEN,
    GAPPED,
    UNEVEN,
    apply_pretreatment,
    make_frame,
    make_peaks,
)


def test_snv_divides_by_n_minus_one():
    assert_allclose(SNV().fit_transform([[1, 2, 3], [10, 20, 30]]), [[-1, 0, 1]] * 2)


def test_msc_uses_training_mean_for_new_spectra():
    reference = np.array([1, 2, 4, 3])
    assert_allclose(
        MSC().fit([reference, 2 * reference + 1, 3 * reference + 2]).transform([[3, 8, 18, 13]]),
        [[3, 5, 9, 7]],
    )


def test_msc_reference_is_mean_of_its_input():
    X = make_peaks(EVEN)
    pipeline = make_pipeline(SavitzkyGolay(derivative=1), MSC()).fit(X)
    assert_allclose(pipeline[1].operation_.reference, pipeline[0].transform(X).mean(axis=0))


def test_msc_warns_for_centred_spectra():
    with warns_code("flat_mean_spectrum"):
        result = make_pipeline(Autoscale(), MSC()).fit_transform(make_peaks(EVEN))
    assert_allclose(result.mean(axis=1), 0, atol=1e-14)


@pytest.mark.parametrize("x", AXES.values(), ids=AXES)
def test_emsc_and_detrend_equal_least_squares(x):
    X, powers = make_peaks(x), np.vander((x - 1100) / 500, 3)
    fit = np.linalg.lstsq(np.c_[X.mean(axis=0), powers], X.T)[0]
    assert_allclose(
        apply_pretreatment(EMSC(), x, *X), ((X.T - powers @ fit[1:]) / fit[0]).T, atol=1e-10
    )
    trends = powers @ np.linalg.lstsq(powers, X.T)[0]
    assert_allclose(apply_pretreatment(Detrend(), x, *X), X - trends.T, atol=1e-10)


@pytest.mark.parametrize("scale", [1, 1e-9])
@pytest.mark.parametrize("method", [SNV(), MSC(), EMSC(), Normalise("range")], ids=repr)
@pytest.mark.parametrize(
    "previous_step", ["passthrough", SavitzkyGolay(derivative=1), Detrend(), Baseline()]
)
def test_only_constant_spectrum_becomes_nan_with_warning(previous_step, method, scale):
    X = make_frame(EVEN, *make_peaks(EVEN), np.full(100, 0.1)).set_axis(list("abcde")) * scale
    with warns_code("flat_spectra", spectra=SampleIds(["e"])):
        result = make_pipeline(previous_step, method).fit_transform(X)
    assert result.isna().sum(axis=1).tolist() == [0, 0, 0, 0, 100]


@pytest.mark.parametrize("name", preprocess.__all__)
@pytest.mark.parametrize("invalid", [np.nan, np.inf])
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:EPO removes", "ignore:Splice found")
def test_non_finite_row_does_not_affect_other_rows(name, invalid):
    X = make_peaks(EVEN) + 1
    operation = getattr(preprocess, name)().fit(X).operation_
    expected = operation.apply(X)
    X[1, 50] = invalid
    result = operation.apply(X)
    assert not np.isfinite(result[1]).all()
    assert_allclose(result[[0, 2, 3]], expected[[0, 2, 3]], atol=1e-12)


@pytest.mark.parametrize("name", preprocess.__all__)
@pytest.mark.parametrize("x", [EVEN, GAPPED], ids=["even", "gapped"])
def test_result_is_independent_of_axis_direction(name, x):
    X, method = make_peaks(x) + 1, getattr(preprocess, name)()
    assert_allclose(
        apply_pretreatment(method, x[::-1], *X[:, ::-1])[:, ::-1],
        apply_pretreatment(method, x, *X),
        atol=1e-7,
    )


@pytest.mark.parametrize(
    ("norm", "divisor"), [("vector", 5), ("sum", 7), ("area", 5.5), ("max", 4)]
)
def test_normalise_divides_by_each_norm(norm, divisor):
    assert_allclose(
        apply_pretreatment(Normalise(norm), [3, 1, 0], [-4, 0, 3]) * divisor, [[-4, 0, 3]]
    )


def test_range_norm_and_area_across_a_gap():
    assert_allclose(Normalise("range").fit_transform([[2, 4, 10]]), [[0, 0.25, 1]])
    assert_allclose(apply_pretreatment(Normalise("area"), np.r_[0:6, 50:56], np.ones(12)), 0.1)


def test_autoscaling_zeroes_a_constant_channel():
    base = np.tile([[1, 0], [0, 1], [1, 1], [2, 1], [1, 3]], (3, 1))
    X = np.c_[base, np.full(15, 0.1)]
    std = base.std(axis=0, ddof=1)
    assert_allclose(Autoscale().fit_transform(X * 1e-9)[:, :2] * std, base - [1, 1.2], atol=1e-12)
    assert_allclose(Autoscale(pareto=True).fit_transform(base).var(axis=0, ddof=1), std)
    model = make_pipeline(Autoscale(), PLS(2)).fit(X, base @ [2, 3] + 5)
    assert model[1].operation_.coefficients[2] == 0
    assert_allclose(model.predict([[3, 2, 0.1], [3, 2, 7]]), 17)


@pytest.mark.parametrize("full_scale", [1, 100])
def test_absorbance_of_fractions_and_per_cent(full_scale):
    X = full_scale * np.array([[1, 0.1, 0.01]])
    assert_allclose(Absorbance().fit_transform(X), [[0, 1, 2]], atol=1e-15)
    assert_allclose(Absorbance(percent=True).fit_transform([[1, 0.1]]), [[2, 3]])


@pytest.mark.parametrize("value", [0, -0.01])
def test_absorbance_rejects_non_positive_values(value):
    invalid = make_frame([5, 6], [1, 1], [1, value], unit=" nm")
    with raises_code("non_positive_values", row=2, position="6 nm"):
        Absorbance().fit(invalid)
    with raises_code("non_positive_values", spectra=SampleIds(["b"])):
        Absorbance().fit(invalid[:1]).transform(invalid.set_axis(["a", "b"]))


@pytest.mark.parametrize("algorithm", ["asls", "arpls"])
def test_baseline_equals_pybaselines_on_an_even_axis(algorithm):
    X = make_peaks(EVEN)
    expected = [row - getattr(whittaker, algorithm)(row, lam=1e4)[0] for row in X]
    assert_allclose(apply_pretreatment(Baseline(algorithm, 1e4), EVEN, *X), expected, atol=1e-8)


@pytest.mark.parametrize("algorithm", ["asls", "arpls"])
def test_baseline_follows_an_uneven_axis_and_stops_at_gaps(algorithm):
    assert_allclose(apply_pretreatment(Baseline(algorithm), UNEVEN, UNEVEN / 100), 0, atol=1e-6)
    assert_allclose(
        apply_pretreatment(Baseline(algorithm), GAPPED, np.repeat([1, 5], 40)), 0, atol=1e-6
    )


@pytest.mark.parametrize("algorithm", ["asls", "arpls"])
@pytest.mark.parametrize("smoothness", [1e-2, 1e2, 1e6, 9e11])
def test_baseline_is_finite_for_spikes_in_short_segments(algorithm, smoothness):
    x = np.r_[0:290, 400:403, 500:507, 600]
    X = 1e-4 * np.random.default_rng(0).normal(size=(24, len(x)))
    X[:8, 291] += 50
    X[8:16] += np.exp(x / 80)
    X[16:] -= (x / 100) ** 2
    assert np.isfinite(apply_pretreatment(Baseline(algorithm, smoothness), x, *X)).all()


def test_unknown_choice_suggests_closest_match():
    with pytest.raises(CalibrantError, match="Did you mean 'arpls'"):
        Baseline("arPLS").fit(make_peaks(EVEN))
