from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats
from sklearn import decomposition
from sklearn.utils.estimator_checks import check_estimator
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import app
from calibrant.data import Axis, Dataset
from calibrant.data.synthetic import simulate_mixtures
from tests.assertions import raises_code
from tests.workflow.defects import DEFECT_GENERATORS

DATA = replace(simulate_mixtures(100, 200, scatter=0.02), notes=())


def replace_spectra(X):
    return replace(DATA, X=X)


def assert_equal_up_to_sign(actual, expected):
    assert_allclose(actual * np.sign((actual * expected).sum(axis=0)), expected, atol=1e-7)


@pytest.mark.parametrize("shape", [(30, 200), (100, 40)])
def test_pca_matches_scikit_learn(shape):
    spectra = DATA.spectra.iloc[: shape[0], : shape[1]]
    estimator, reference = calibrant.PCA(5).fit(spectra), decomposition.PCA(5, svd_solver="full")
    scores = reference.fit_transform(spectra)
    assert list(estimator.transform(spectra)) == ["PC1", "PC2", "PC3", "PC4", "PC5"]
    assert_equal_up_to_sign(estimator.transform(spectra).to_numpy(), scores)
    assert_equal_up_to_sign(estimator.components_.T, reference.components_.T)
    assert_allclose(
        estimator.explained_variance_ratio_, reference.explained_variance_ratio_, rtol=1e-6
    )
    restored = reference.inverse_transform(scores)
    assert_allclose(estimator.inverse_transform(estimator.transform(spectra)), restored, atol=1e-8)
    assert_allclose(
        estimator.compute_distances(spectra)["q"], ((spectra - restored) ** 2).sum(axis=1), 1e-5
    )


def test_pca_passes_estimator_checks():
    results = check_estimator(calibrant.PCA(), on_skip=None, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.slow
def test_command_writes_pca_of_raw_spectra(tmp_path):
    DATA.spectra.to_csv(tmp_path / "scans.csv")
    command = ["explore", str(tmp_path / "scans.csv"), "--out"]
    assert CliRunner().invoke(app, [*command, str(tmp_path / "out")]).exit_code == 0
    scores, loadings = (pd.read_csv(tmp_path / f"out/{n}.csv") for n in ("scores", "loadings"))
    pca = decomposition.PCA(4, svd_solver="full")
    assert list(scores)[:3] == ["sample", "PC1", "PC2"]
    assert_equal_up_to_sign(scores.iloc[:, 1:5].to_numpy(), pca.fit_transform(DATA.X))
    assert_equal_up_to_sign(loadings.iloc[:, 1:5].to_numpy(), pca.components_.T)
    assert "--overwrite" in CliRunner().invoke(app, [*command, str(tmp_path / "out")]).stderr
    rejected_run = CliRunner().invoke(app, [*command, str(tmp_path), "--overwrite"])
    assert "is an input" in rejected_run.stderr
    assert not (tmp_path / "scores.csv").exists()


def test_t2_and_its_limit_match_the_formulas():
    distances = calibrant.explore(DATA, components=3).distances
    scores = decomposition.PCA(3, whiten=True, svd_solver="full").fit_transform(DATA.X)
    assert_allclose(distances.t2, (scores**2).sum(axis=1), rtol=1e-6)
    assert distances.t2_limit == pytest.approx(99**2 / 100 * stats.beta.ppf(0.99, 1.5, 48))
    assert (distances.q > distances.q_limit).mean() < 0.06


def test_pretreatments_are_parsed_from_report_notation():
    result = calibrant.explore(DATA, pretreat=["snv", "SavitzkyGolay(window=15, derivative=0)"])
    expected = signal.savgol_filter(stats.zscore(DATA.X, axis=1, ddof=1), 15, 2)
    assert_allclose(result.pretreated.X, expected, atol=1e-9)
    assert calibrant.explore(DATA, pretreat="1st-derivative").pretreated.steps == "1st derivative"
    for typo, code in (
        ("SVN", "unknown_method"),
        ("SavitzkyGolay(15", "invalid_pretreatment_syntax"),
    ):
        with raises_code(code):
            calibrant.explore(DATA, pretreat=typo)


def test_clean_spectra_have_no_defects():
    assert calibrant.explore(DATA).headline.startswith("No odd scans")


@pytest.mark.slow
@pytest.mark.parametrize("defect", DEFECT_GENERATORS)
def test_three_scans_with_the_same_defect_are_detected(defect):
    X, rows, rng = DATA.X.copy(), [7, 40, 41], np.random.default_rng(0)
    X[rows] = [DEFECT_GENERATORS[defect](X[row], rng) for row in rows]
    assert (
        np.flatnonzero(calibrant.explore(replace_spectra(X)).anomalies.defective_mask).tolist()
        == rows
    )


def test_separate_cluster_is_not_a_defect():
    X = DATA.X.copy()
    X[:10] += 0.3 * np.exp(-(((np.arange(200) - 30) / 8) ** 2))
    defects = calibrant.explore(replace_spectra(X)).anomalies
    assert np.flatnonzero(defects.cluster_mask).tolist() == list(range(10))
    assert not defects.defective_mask.any()


def test_duplicates_exclude_replicates_with_one_id():
    X, ids = DATA.X.copy(), DATA.ids.copy()
    X[9], X[21], ids[21] = X[3], X[20] + 1e-6, ids[20]
    result = calibrant.explore(Dataset(X, DATA.axis, ids))
    assert [(entry.rows.tolist(), entry.identical) for entry in result.duplicates] == [
        ([3, 9], True)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_suggested_ranges_exclude_bad_channels(order):
    X = DATA.X.copy()
    X[:, 180:] += np.random.default_rng(0).normal(0, 0.1, (100, 20))
    X[:, 60:75] = X.max() + 1
    X[:, :10] = np.nan
    axis = Axis(np.arange(1000.0, 1400, 2)[::order], "nm")
    result = calibrant.explore(Dataset(X[:, ::order], axis, DATA.ids))
    bad_ranges = result.ranges.bad_ranges
    assert [entry.defect for entry in bad_ranges] == ["missing", "saturated", "noisy"]
    assert_allclose(
        [(p.low, p.high) for p in bad_ranges], [(1e3, 1018), (1120, 1148), (1360, 1398)], 0, 6
    )
    assert result.ranges.cli_options.startswith("--range 1020:111")
    assert not result.anomalies.defective_mask.any()


@pytest.mark.parametrize("shape", [(2, 200), (3, 2), (9, 10), (30, 1), (12, 30)])
def test_tiny_dataset_gets_a_report(shape, tmp_path):
    calibrant.explore(DATA.X[: shape[0], : shape[1]], out=tmp_path)
    assert len(pd.read_csv(tmp_path / "scores.csv")) == shape[0]


def test_single_spectrum_is_rejected():
    with raises_code("too_few_spectra"):
        calibrant.explore(DATA.take(slice(1)))
