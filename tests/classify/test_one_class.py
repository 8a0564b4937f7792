import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from calibrant.base import Training
from calibrant.classify import DDSIMCA, SIMCA, LibraryMatch, ReferenceMatch
from calibrant.classify.acceptance_limits import compute_class_limits, compute_conformal_limit
from calibrant.classify.class_boundaries import fit_class_boundaries
from calibrant.data import Axis, CalibrantWarning
from calibrant.ops import Chain
from tests.assertions import raises_code
from tests.classify.datasets import (
    EXPECTED,
    LABELS,
    LEAN,
    TEST_LABELS,
    X_TEST,
    X,
    list_accepted_samples,
    make_materials,
)

ROWS = np.arange(len(LEAN))


def assert_matches_expected(model, expected):
    assert (model.h_.degrees, model.q_.degrees) == (expected["Nh"], expected["Nq"])
    assert_allclose(
        [model.h_.mean, model.q_.mean, model.limit_],
        [expected["h0"], expected["q0"], expected["acceptance_limit"]],
        rtol=1e-6,
    )
    assert_allclose(
        -model.score_samples(X_TEST[:5]) * model.limit_, expected["f_first5"], rtol=1e-6
    )
    assert list_accepted_samples(model) == expected["accepted_test"]


@pytest.mark.parametrize("limit", ["moments", "robust"])
@pytest.mark.parametrize("count", [2, 4, 6])
def test_published_limits_match_mdatools(limit, count):
    model = DDSIMCA(count, limit=limit).fit(LEAN)
    expected = EXPECTED["dd_simca"][f"{limit}, {count} components"]
    assert_matches_expected(model, expected)
    assert_allclose(model.distances_.variances, EXPECTED["dd_simca"]["eigenvalues"][:count], 1e-6)
    assert model.outlier_limit_ == pytest.approx(expected["outlier_limit"])
    is_outlier = -model.score_samples(LEAN) * model.limit_ > model.outlier_limit_
    assert (1 + np.flatnonzero(LABELS == "l")[is_outlier]).tolist() == expected["training_outliers"]


def test_held_out_limit_matches_reference_values():
    assert_matches_expected(DDSIMCA(4).fit(LEAN, groups=ROWS), EXPECTED["dd_simca_held_out_limit"])


def test_simca_limits_match_their_definitions():
    expected = EXPECTED["simca_separate_limits"]["jackson_mudholkar"]
    model = SIMCA(4).fit(LEAN)
    assert_allclose(model.limits_, [expected["T2_limit"], expected["Q_limit"]], rtol=1e-6)
    assert list_accepted_samples(model) == expected["accepted_test"]
    q = model.distances_.apply(LEAN)[:, 1]
    degrees, channel_degrees, sample_degrees = 2 * q.mean() ** 2 / q.var(ddof=1), 61 - 4, 62 - 4 - 1
    chi_square = stats.chi2.ppf(0.95, degrees) * q.mean() / degrees
    assert SIMCA(4, limit="chi_square").fit(LEAN).limits_[1] == pytest.approx(chi_square)
    ratios = (
        model.distances_.apply(X_TEST)[:, 1]
        / channel_degrees
        / (q.sum() / (channel_degrees * sample_degrees))
    )
    passes = SIMCA(4, limit="f_test").fit(LEAN).predict(X_TEST) == 1
    assert np.array_equal(
        passes, ratios <= stats.f.ppf(0.95, channel_degrees, channel_degrees * sample_degrees)
    )


@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_decisions_do_not_depend_on_units(factor):
    unscaled, scaled = DDSIMCA().fit(LEAN), DDSIMCA().fit(LEAN * factor)
    assert_allclose(
        scaled.score_samples(X_TEST * factor), unscaled.score_samples(X_TEST), rtol=1e-6
    )


@pytest.mark.slow
def test_held_out_limit_attains_alpha_and_moments_limit_does_not():
    acceptance_rates = {"held_out": [], "moments": []}
    for seed in range(25):
        spectra, _ = make_materials(1, 220, seed=seed)
        for limit, rates in acceptance_rates.items():
            model = DDSIMCA(6, limit=limit).fit(spectra[:20])
            rates.append(np.mean(model.predict(spectra[20:]) == 1))
    assert 0.93 < np.mean(acceptance_rates["held_out"]) < 0.98
    assert np.mean(acceptance_rates["moments"]) < 0.7


def test_few_groups_warn_and_single_group_raises():
    with pytest.warns(CalibrantWarning) as caught:
        DDSIMCA().fit(LEAN, groups=ROWS // 4)
    message = caught[0].message.message
    assert (message.code, message.values["sample_count"]) == ("few_samples_for_limit", 16)
    with raises_code("single_group"):
        DDSIMCA().fit(LEAN, groups=0 * ROWS)


@pytest.mark.slow
def test_match_measures_equal_reference_values():
    expected = EXPECTED["library_matching"]
    for measure, key in [
        ("correlation", "pearson_first5"),
        ("distance", "euclidean_first5"),
        ("conformity", "conformity_index_first5"),
    ]:
        for model in ReferenceMatch(measure).fit(LEAN), LibraryMatch(measure).fit(X, LABELS):
            assert_allclose(model.match(X_TEST[:5])[:, 0], expected[key], rtol=1e-6)
    non_members = X_TEST[TEST_LABELS != "l"]
    passed = ReferenceMatch("correlation", 0.95).fit(LEAN).predict(non_members) == 1
    assert passed.sum() == expected["strangers_with_r_above_0_95"]
    passed = LibraryMatch("conformity", 3).fit(X, LABELS).predict_sets(non_members)[:, 0]
    assert passed.sum() == expected["strangers_with_index_below_3"]


@pytest.mark.slow
def test_library_match_accepts_members_and_rejects_unknowns_with_200_classes():
    (spectra, codes), (X_new, true_codes) = make_materials(220, 5), make_materials(220, 3, seed=1)
    model = LibraryMatch("distance").fit(spectra[codes < 200], codes[codes < 200])
    hits, is_trained_class = model.predict_sets(X_new), true_codes < 200
    assert 0.92 < hits[is_trained_class, true_codes[is_trained_class]].mean() < 0.98
    assert hits[~is_trained_class].any(axis=1).mean() < 0.1


@pytest.mark.slow
def test_class_boundaries_accept_members_and_reject_unseen_classes():
    (X_new, true_codes), acceptance_rates = make_materials(12, 20, seed=99), []
    for seed in range(12):
        data = Training(*make_materials(12, 6, seed=seed), Axis.from_width(60))
        data = Training(data.X[:60], data.y[:60], data.axis)
        regions = fit_class_boundaries(data, [Chain(())], 0.05)
        distances = regions.distances.apply(X_new)
        is_inside, is_trained_class = (
            distances[:, :-1] + distances[:, -1:] <= regions.limits,
            true_codes < 10,
        )
        acceptance_rates.append(is_inside[is_trained_class, true_codes[is_trained_class]].mean())
        assert not is_inside[~is_trained_class].any()
    assert 0.93 < np.mean(acceptance_rates) < 0.985


def test_prediction_sets_match_mapie():
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.pipeline import make_pipeline

    codes = np.unique(LABELS, return_inverse=True)[1]
    lda = LinearDiscriminantAnalysis(priors=np.ones(3) / 3)
    model = make_pipeline(PCA(6), lda).fit(X[:129], codes[:129])
    scores = 1 - model.predict_proba(X[129:])[np.arange(43), codes[129:]]
    expected = EXPECTED["conformal"]
    assert compute_conformal_limit(scores, np.arange(43), 0.1) == pytest.approx(
        expected["threshold"], abs=0.01
    )
    sets = 1 - model.predict_proba(X_TEST[:5]) <= compute_class_limits(
        scores, codes[129:], ROWS[:43], 0.1, 3
    )
    assert np.array_equal(sets, np.array(expected["classwise_p_first5"]) > 0.1)


def test_conformal_limit_weights_groups_equally():
    scores, groups = np.r_[np.arange(59.0), np.full(40, 99.0)], np.r_[0:59, np.full(40, 59)]
    assert compute_conformal_limit(scores, groups, 0.1) == 54
