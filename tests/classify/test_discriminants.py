import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA

from calibrant.classify import PCALDA, PLSDA, SVMDA, GaussianProcessDA, ShrinkageLDA
from calibrant.classify.batched_cv import (
    FoldBatch,
    GramOperator,
    compute_pca_scores,
    compute_pls_components,
)
from calibrant.classify.scoring import compute_balanced_weights
from calibrant.ops.kernel import compute_squared_distances
from calibrant.regress.kernels import compute_median_squared_distance
from calibrant.split import make_splits
from tests.classify.datasets import (
    EXPECTED,
    LABELS,
    X_TEST,
    X,
    format_prediction_sets,
    make_materials,
)


@pytest.mark.parametrize(
    ("name", "model"),
    [("pls_lda", PLSDA(6)), ("pca_lda", PCALDA(6)), ("shrinkage_lda", ShrinkageLDA(0.01))],
)
def test_probabilities_match_other_programs(name, model):
    model.fit(X, LABELS)
    assert_allclose(model.predict_proba(X_TEST[:5]), EXPECTED[name]["posterior_first5"], rtol=1e-6)
    assert "".join(model.predict(X_TEST)) == EXPECTED[name]["labels"]


def test_plsda_largest_and_threshold_rules_match_reference_values():
    model = PLSDA(6, rule="largest").fit(X, LABELS)
    expected = EXPECTED["pls_da_nipals"]
    assert_allclose(model.predict_indicators(X_TEST[:5]), expected["y_first5"], rtol=1e-6)
    assert "".join(model.predict(X_TEST)) == expected["labels"]
    counts = PLSDA(6, rule="threshold").fit(X, LABELS).predict_sets(X_TEST).sum(axis=1)
    # SIMPLS differs by up to 0.008, which moves a sample that lies at the threshold.
    near = (np.abs(model.predict_indicators(X_TEST) - 0.5) < 0.008).any(axis=1)
    numbers, simpls = np.arange(173, 216), EXPECTED["pls_da_simpls"]
    expected_counts = (
        1 - np.isin(numbers, simpls["no_class"]) + np.isin(numbers, simpls["several_classes"])
    )
    assert np.array_equal(counts[~near], expected_counts[~near])
    assert near.sum() < 6


def test_plsda_hard_and_soft_rules_match_reference_values():
    expected = EXPECTED["pls_da_hard_and_soft"]
    hard, soft = (PLSDA(6, rule=rule).fit(X, LABELS) for rule in ("hard", "soft"))
    assert_allclose(hard.distances_.apply(X_TEST[:5]), expected["hard_d2_first5"], rtol=1e-4)
    assert_allclose(soft.distances_.apply(X_TEST[:5]), expected["soft_d2_first5"], rtol=1e-4)
    assert "".join(hard.predict(X_TEST)) == expected["hard_labels"]
    assert format_prediction_sets(soft.predict_sets(X_TEST)) == expected["soft_sets"]


def test_support_vectors_match_libsvm():
    width = 1 / (2 * compute_median_squared_distance(compute_squared_distances(X, X)))
    model = SVMDA(100, width, balanced=False).fit(X, LABELS)
    expected = EXPECTED["svm_da"]
    assert_allclose(model.decisions_.apply(X_TEST[:5]), expected["decision_first5"], atol=1e-3)
    assert "".join(model.predict(X_TEST)) == expected["labels"]


@pytest.mark.parametrize("shape", [(28, 90), (150, 12)])
def test_batched_scores_equal_per_fold_scores(shape):
    rng = np.random.default_rng(0)
    spectra, codes = 5 + rng.normal(size=shape), np.arange(shape[0]) % 3
    splits = make_splits(4, codes)
    products, (folds,) = GramOperator(spectra, 20), FoldBatch.iter_batches(splits, len(codes))
    pls = compute_pls_components(products, folds, codes, 5).scores
    pca = compute_pca_scores(products, folds, 5)[0]
    for fold, (train, _) in enumerate(splits):
        reference_models = (
            PLSRegression(5, scale=False, tol=1e-24, max_iter=10**5),
            PCA(5, svd_solver="full"),
        )
        for actual, reference_model in zip((pls, pca), reference_models, strict=True):
            scores = reference_model.fit(spectra[train], np.eye(3)[codes[train]]).transform(spectra)
            scores /= np.linalg.norm(scores[train], axis=0)
            assert_allclose(np.abs(actual[fold].T), np.abs(scores), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("method", [PLSDA, PCALDA])
def test_brier_curve_equals_refitting_at_each_count(method):
    codes = np.unique(LABELS, return_inverse=True)[1]
    splits = make_splits(20, codes)
    model = method(max_components=4, confidence=1.0, cv=splits).fit(X, codes)
    for count, error in enumerate(model.history_["class_components"]["brier"], 1):
        cv_probabilities = np.empty((len(X), 3))
        for train, test in splits:
            cv_probabilities[test] = (
                method(count).fit(X[train], codes[train]).predict_proba(X[test])
            )
        assert error == pytest.approx(
            compute_balanced_weights(codes) @ ((cv_probabilities - np.eye(3)[codes]) ** 2).sum(1)
        )


def test_lanczos_finds_repeated_eigenvalues():
    products = GramOperator(np.eye(12), 10)
    _, squares = compute_pca_scores(products, FoldBatch.from_all_rows(12), 6)
    assert_allclose(squares, 1)


def test_pairwise_regressors_separate_intermediate_class():
    rng = np.random.default_rng(0)
    codes = np.arange(120) % 3
    spectra = codes[:, None] * np.hanning(20) + 0.1 * rng.normal(size=(120, 20))
    model = GaussianProcessDA().fit(spectra[:60], codes[:60])
    assert np.array_equal(model.predict(spectra[60:]), codes[60:])


def test_random_labels_give_low_confidence():
    rng = np.random.default_rng(0)
    model = PLSDA().fit(rng.normal(size=(40, 300)), np.arange(40) % 2)
    assert np.median(model.predict_proba(rng.normal(size=(50, 300))).max(axis=1)) < 0.8


@pytest.mark.slow
def test_shrinkage_lda_classifies_200_classes_of_five_samples():
    (spectra, codes), (X_new, true_codes) = make_materials(200, 5), make_materials(200, 1, seed=1)
    assert np.array_equal(ShrinkageLDA().fit(spectra, codes).predict(X_new), true_codes)
