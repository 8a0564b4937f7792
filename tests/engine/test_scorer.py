import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import calibrant
from calibrant.engine import SubsetScorer, fit_latent
from tests.assertions import raises_code
from tests.engine import reference

SCORER_OPTIONS = [
    {"route": "sample"},
    {"route": "variable"},
    {"route": "direct"},
    {"route": "variable", "scale": True},
    {"route": "direct", "scale": True},
    {"method": "pcr"},
    {"method": "pcr", "scale": True},
    {},
]
for_all_options = pytest.mark.parametrize(
    "options", SCORER_OPTIONS, ids=lambda options: "-".join(map(str, options.items()))
)


def get_reference_options(options):
    path = reference.fit_pcr_path if options.get("method") == "pcr" else reference.fit_pls_path
    return {"path": path, "scale": options.get("scale", False)}


def assert_matches_reference(X, y, splits, masks, count, options, rtol=1e-8):
    expected = reference.compute_rmsecv(
        X, y, splits, masks, count, **get_reference_options(options)
    )
    scores = SubsetScorer(X, y, splits, count, **options).score(masks)
    assert_allclose(scores, expected, rtol=rtol, atol=1e-11 * y.std())


def make_data_and_subset_masks(n=23, p=19, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 3
    return X, X[:, 0] - X[:, -1] + rng.normal(size=n), rng.random((12, p)) < rng.random((12, 1))


@pytest.mark.slow
@for_all_options
def test_scores_of_real_spectra_match_reference(options):
    data = calibrant.demo_data().take(slice(0, 172))
    rng = np.random.default_rng(0)
    masks = np.array([rng.permutation(100) < width for width in (0, 1, 5, 16, 50, 90, 100)])
    case = data.X, data.reference("fat"), reference.make_venetian_splits(172, 5), masks
    assert_matches_reference(*case, 10, options)
    # In sample space, the last components of a narrow subset are near machine precision.
    assert_matches_reference(
        *case, 15, options, rtol=1e-7 if options.get("route") == "sample" else 1e-8
    )


@pytest.mark.slow
@for_all_options
@given(
    n=st.integers(6, 30), p=st.integers(1, 20), folds=st.integers(2, 12), seed=st.integers(0, 99)
)
def test_scores_of_any_shape_match_reference(options, n, p, folds, seed):
    X, y, masks = make_data_and_subset_masks(n, p, seed)
    assert_matches_reference(
        X, y, reference.make_venetian_splits(n, min(folds, n)), masks, 7, options, rtol=1e-6
    )


@pytest.mark.slow
@for_all_options
@pytest.mark.parametrize(
    "degeneracy", ["rank 3", "duplicate columns", "duplicate rows", "constants", "exact y"]
)
def test_scores_of_rank_deficient_input_match_reference(options, degeneracy):
    X, y, masks = make_data_and_subset_masks()
    if degeneracy == "rank 3":
        X = X[:, :3] @ X[:3]
    elif degeneracy == "duplicate columns":
        X[:, 4:] = X[:, np.arange(15) % 4]
    elif degeneracy == "duplicate rows":
        X = X[np.arange(23) % 8]
    elif degeneracy == "constants":
        X[:, ::2] = 0.1
        X[0, 2] = 0.7  # constant in one training fold only
    else:
        X = X[:, :4] @ X[:4]
        y = X[:, 0] - X[:, 5]
    masks = np.vstack([masks, np.arange(19) == 0, np.arange(19) == 2, np.ones(19, bool)])
    assert_matches_reference(
        X, y, reference.make_venetian_splits(23, 5), masks, 12, options, rtol=1e-7
    )


@for_all_options
def test_splits_may_overlap_repeat_or_omit_rows(options):
    X, y, masks = make_data_and_subset_masks()
    splits = [(np.r_[0:12, 3, 3], np.r_[15:20]), (np.r_[8:23], np.r_[0:3]), (np.r_[0:9], [16])]
    assert_matches_reference(X, y, splits, masks, 4, options)


@for_all_options
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-9, 1), (1, 1e-9), (1e9, 1e9)])
def test_scores_are_scale_equivariant(options, x_unit, y_unit):
    X, y, masks = make_data_and_subset_masks()
    folds = np.arange(23) % 5
    scaled = SubsetScorer(X * x_unit, y * y_unit, folds, 8, **options).score(masks)
    assert_allclose(
        scaled / y_unit, SubsetScorer(X, y, folds, 8, **options).score(masks), rtol=1e-8
    )


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("folds", [2, 8, 19])
def test_precomputed_cross_products_give_same_scores(folds, scale):
    X, y, masks = make_data_and_subset_masks(n=300)
    splits = reference.make_venetian_splits(300, folds)
    scorer = SubsetScorer(X, y, splits, 6, route="variable", scale=scale)
    first = scorer.score(masks[:1])
    assert not scorer._should_precompute
    precomputed = scorer.score(np.tile(masks, (20, 1)))[:12]
    assert scorer._should_precompute
    assert_allclose(precomputed[:1], first, rtol=1e-12)
    assert_allclose(
        precomputed, reference.compute_rmsecv(X, y, splits, masks, 6, scale=scale), rtol=1e-8
    )


def test_unused_extreme_row_does_not_affect_fold():
    X, y, masks = make_data_and_subset_masks()
    X[0] *= 1e6
    assert_matches_reference(X, y, [(np.r_[1:16], np.r_[16:23])], masks, 5, {"route": "variable"})


def test_buffers_grow_for_wider_subset():
    X, y, _ = make_data_and_subset_masks(n=60, p=40)
    splits = reference.make_venetian_splits(60, 5)
    scorer = SubsetScorer(X, y, splits, 5, route="variable")
    for width in (2, 40, 3, 17):
        mask = np.arange(40)[None] < width
        assert_allclose(
            scorer.score(mask), reference.compute_rmsecv(X, y, splits, mask, 5), rtol=1e-8
        )


@pytest.mark.slow
def test_gram_update_keeps_precision_after_large_column():
    X, y, _ = make_data_and_subset_masks(p=150)
    X[:, 7] *= 1e6
    base = np.random.default_rng(0).random(150) < 0.7
    base[7] = False
    masks = (base ^ np.eye(150, dtype=bool))[:70]
    scores = SubsetScorer(X, y, np.arange(23) % 5, 5, route="sample").score(masks)
    expected = reference.compute_rmsecv(X, y, reference.make_venetian_splits(23, 5), masks, 5)
    assert_allclose(np.delete(scores, 7, axis=0), np.delete(expected, 7, axis=0), rtol=1e-9)


@for_all_options
def test_results_do_not_depend_on_thread_count(options):
    X, y, _ = make_data_and_subset_masks(p=60)
    masks = np.random.default_rng(1).random((300, 60)) < 0.9
    serial, parallel = (
        SubsetScorer(X, y, np.arange(23) % 5, n_jobs=jobs, **options) for jobs in (1, 2)
    )
    assert_array_equal(serial.score(masks), parallel.score(masks))
    assert_array_equal(
        serial.compute_coefficients(masks[:50], 3), parallel.compute_coefficients(masks[:50], 3)
    )


@for_all_options
def test_residuals_and_coefficients_match_reference(options):
    X, y, masks = make_data_and_subset_masks()
    splits, reference_options = (
        reference.make_venetian_splits(23, 7),
        get_reference_options(options),
    )
    scorer = SubsetScorer(X, y, splits, 6, **options)
    rows, residuals = scorer.compute_residuals(masks[1])
    assert_array_equal(rows, np.concatenate([validation for _, validation in splits]))
    assert_allclose(
        residuals,
        reference.compute_cv_errors(X[:, masks[1]], y, splits, 6, **reference_options),
        atol=1e-9,
    )

    row_masks, counts = np.random.default_rng(2).random((12, 23)) < 0.7, 1 + np.arange(12) % 6
    fitted = scorer.compute_coefficients(masks, counts, row_masks)
    for b, mask, count, rows in zip(fitted, masks, counts, row_masks, strict=True):
        expected = reference_options["path"](
            X[rows][:, mask], y[rows], count, reference_options["scale"]
        )[-1]
        assert_allclose(b[mask], expected, atol=1e-9)
        assert not b[~mask].any()


@pytest.mark.parametrize("method", ["pls", "pcr"])
def test_latent_model_matrices_are_consistent(method):
    X, y, _ = make_data_and_subset_masks()
    model = fit_latent(X, y, 19, method, scale=True)
    assert_allclose(model.weights @ model.weights.T, np.eye(19), atol=1e-7)
    assert_allclose(model.scores @ model.loadings * model.scale + model.mean, X, atol=1e-9)
    by_scores = y.mean() + np.cumsum(model.scores * model.y_loadings, axis=1)
    assert_allclose(X @ model.coefficients.T + model.intercepts, by_scores, atol=1e-9)


def test_any_array_layout_is_accepted():
    X, y, masks = make_data_and_subset_masks()
    X = X.astype(np.float32)
    folds = np.arange(23) % 5
    expected = SubsetScorer(X.astype(float), y, folds).score(masks)
    read_only = X.astype(float)
    read_only.flags.writeable = False
    for spectra in (X, X.astype(">f8"), np.repeat(X, 2, axis=1)[:, ::2], read_only):
        scorer = SubsetScorer(spectra, y[:, None], folds)
        assert_array_equal(scorer.score(np.asfortranarray(masks)), expected)


def test_scorer_rejects_invalid_input():
    X, y, masks = make_data_and_subset_masks()
    folds = np.arange(23) % 5
    for arguments, code, values in [
        ((np.where(X > 5, np.nan, X), y, folds), "non_finite_values", {"name": "spectra"}),
        ((X, y[1:], folds), "shape_mismatch", {}),
        ((X, y, folds[1:]), "invalid_cv", {"n_rows": 23}),
        ((X, y, 0 * folds), "empty_fold", {}),
        ((X, y, [([0, 1], [23])]), "invalid_cv", {"n_rows": 23}),
        ((X, y, folds, 0), "parameter_out_of_range", {"max_components": 0}),
    ]:
        with raises_code(code, **values):
            SubsetScorer(*arguments)
    for invalid_masks in (masks[:, 1:], np.arange(19)):
        with raises_code("invalid_masks", size=19):
            SubsetScorer(X, y, folds).score(invalid_masks)
