from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import app
from calibrant.data import Dataset
from calibrant.data.synthetic import simulate_mixtures
from calibrant.split.active_learning import (
    SELECTION_STRATEGIES,
    LabelledSpectra,
    order_by_variance_reduction,
)
from tests.assertions import raises_code
from tests.workflow.defects import DEFECT_GENERATORS

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.data.CalibrantWarning")
DATA = simulate_mixtures(200, 100, scatter=0.02)
POOL = DATA.take(slice(120))


def test_variance_method_matches_greedy_gaussian_process_selection():
    X = np.random.default_rng(0).normal(size=(46, 20))
    pool, counts = X[:40], np.arange(1.0, 7)
    scores = PCA(15, whiten=True).fit(pool).transform(X) / np.sqrt(15)
    kernel = 1 + scores @ scores.T + 0.3 * np.exp(-cdist(scores, scores, "sqeuclidean") / 2)

    def compute_remaining_variance(rows):
        observed = [*range(40, 46), *rows]
        noise = np.diag(0.05 / np.array([*counts, *np.ones(len(rows))]))
        cross_kernel = kernel[np.ix_(observed, range(40))]
        return -np.trace(
            cross_kernel.T
            @ np.linalg.solve(kernel[np.ix_(observed, observed)] + noise, cross_kernel)
        )

    expected = []
    for _ in range(25):
        candidates = set(range(40)) - set(expected)
        expected.append(
            min(candidates, key=lambda row: compute_remaining_variance([*expected, row]))
        )
    assert (
        list(islice(order_by_variance_reduction(pool, LabelledSpectra(X[40:], counts), 0), 25))
        == expected
    )


@pytest.mark.parametrize("method", SELECTION_STRATEGIES)
def test_defective_scans_are_skipped_and_listed(method):
    X, rng = POOL.X.copy(), np.random.default_rng(0)
    X[:10] = [
        add_defect(x, rng) for add_defect, x in zip(DEFECT_GENERATORS.values(), X, strict=False)
    ]
    selection = calibrant.choose(replace(POOL, X=X), 110, method=method)
    assert sorted(selection.samples) == sorted(POOL.ids[10:])
    assert selection.skipped["sample"].tolist() == POOL.ids[:10].tolist()


def test_replicated_or_duplicated_sample_is_selected_once():
    X = np.vstack([POOL.X[:20], POOL.X[:20] + 1e-4, POOL.X[:3]])
    scans = Dataset(X, POOL.axis, [*POOL.ids[:20], *POOL.ids[:20], "a", "b", "c"])
    assert sorted(calibrant.choose(scans, 20).samples) == sorted(POOL.ids[:20])
    with raises_code("too_few_samples", available_count=20):
        calibrant.choose(scans, 21)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["variance", "kennard-stone"])
def test_model_shifts_selection_to_samples_outside_its_calibration(method):
    study = {"search": [{"models": ["PLS"]}]}
    model = calibrant.fit(DATA.take(slice(100)), "analyte", study=study, jobs=1).model
    pool = DATA.take(slice(90, None))
    X = pool.X.copy()
    bands = np.exp(-(((np.arange(100) - np.array([[20], [50], [80]])) / 6) ** 2))
    X[-20:] += np.random.default_rng(0).uniform(0.05, 0.2, (20, 3)) @ bands
    selection = calibrant.choose(replace(pool, X=X), 5, model=model, method=method)
    assert np.isin(selection.samples, pool.ids[-20:]).sum() >= 4
    assert selection.skipped["sample"].tolist() == pool.ids[:10].tolist()


@pytest.mark.slow
def test_command_prints_or_writes_the_selection(tmp_path):
    POOL.spectra.to_csv(scans := tmp_path / "scans.csv")
    command = ["choose", str(scans), "--count", "7", "--range", "1200:2400"]
    printed = CliRunner().invoke(app, command).stdout.splitlines()
    longer_selection = calibrant.choose(scans, 12, ranges=[1200, 2400]).samples
    assert printed == [
        "sample,order",
        *(f"{name},{count}" for count, name in enumerate(longer_selection[:7], 1)),
    ]
    assert CliRunner().invoke(app, [*command, "--out", str(scans), "--overwrite"]).exit_code == 2
    CliRunner().invoke(app, [*command, "--out", str(out := tmp_path / "lab.csv")])
    assert out.read_text("utf-8-sig").splitlines() == printed


@pytest.mark.parametrize("count", [1, 2, 3])
def test_count_may_equal_the_size_of_a_tiny_pool(count):
    assert len(calibrant.choose(POOL.take(slice(count)), count).samples) == count
