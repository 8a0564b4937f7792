"""A model file discloses no calibration sample."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import calibrant
from calibrant.model import fit_outlier_detector, load
from calibrant.model.fingerprints import compute_fingerprints
from calibrant.model.outlier_detection.centres import compute_cluster_centres
from calibrant.model.serialization.archive import DOCUMENT_NAME
from calibrant.ops import KernelSum, WeightedSum
from tests.model.helpers import fit_calibration, make_mixtures, simulate_second_instrument

FIXTURES = Path(__file__).with_name("fixtures")


def read_model_text_and_arrays(path):
    with zipfile.ZipFile(path) as archive:
        arrays = [
            np.load(archive.open(name)) for name in archive.namelist() if name != DOCUMENT_NAME
        ]
        return archive.read(DOCUMENT_NAME).decode(), arrays


def assert_file_omits_samples(data, path):
    text, arrays = read_model_text_and_arrays(path)
    assert not [name for name in data.ids if name in text]
    for array in arrays:
        if array.dtype.kind == "f":
            assert len(data) not in array.shape
            assert not np.isin(array, data.X).any()
            assert not np.isin(array, data.reference("analyte")).any()


@pytest.mark.slow
def test_fitted_model_omits_ids_file_names_references_and_spectra(tmp_path):
    data = replace(make_mixtures(47), source="lot-0815.csv")
    data.columns.loc[1, "analyte"] = "<0.05"
    data.columns.loc[2, "analyte"] = "spilled"
    search = [{"pretreatments": [["MSC"]], "models": ["PLS"]}]
    study = {"format": 1, "data": {"exclude": [data.ids[0]]}, "search": search}
    calibrant.fit(data, "analyte", study=study, jobs=1).save(tmp_path)
    assert_file_omits_samples(data.take(slice(3, None)), tmp_path / "linear.calibrant")
    text, _ = read_model_text_and_arrays(tmp_path / "linear.calibrant")
    assert not [name for name in ("synthetic-", "0815", "<0.05", "spilled") if name in text]
    left_out = load(tmp_path / "linear.calibrant").provenance["left_out"]
    assert sum(row["count"] for row in left_out) == 2


@pytest.mark.slow
def test_transferred_model_omits_standards(model, tmp_path):
    first = make_mixtures(23, seed=1)
    second = replace(simulate_second_instrument(first), source="lot-0815.csv")
    with pytest.warns(match=first.ids[0]):
        calibrant.transfer(model, second, primary=first.take(slice(1, None)), out=tmp_path / "m")
    for data in (first, second):
        assert_file_omits_samples(data, tmp_path / "m")
    assert "0815" not in read_model_text_and_arrays(tmp_path / "m")[0]


@pytest.mark.parametrize("action", ["save", "transfer"])
def test_resaving_format_1_model_removes_samples(action, tmp_path):
    old, path = load(FIXTURES / "0.1.0-dissent.calibrant"), tmp_path / "new.calibrant"
    assert old.provenance["left_out"][0]["sample"] == "synthetic-3-1"
    new_scans = calibrant.data.synthetic.simulate_mixtures(300, 24, seed=5, nonlinearity=0.3)
    old.save(path) if action == "save" else calibrant.transfer(
        old, new_scans.take(slice(20)), out=path
    )
    assert "synthetic" not in read_model_text_and_arrays(path)[0]
    assert len(load(path).target().guard.subspace.centres) <= 58 // 5
    if action == "save":
        before, after = old.predict(new_scans), load(path).predict(new_scans)
        np.testing.assert_array_equal(before["upper"], after["upper"])
        gap = (before["reason"] + after["reason"]).str.contains("no close match")
        assert (before["status"] == after["status"])[~gap].all()
        assert np.mean(before["status"] == after["status"]) > 0.9


@pytest.mark.parametrize(("n", "n_scans"), [(6, 1), (12, 6), (150, 1)])
def test_no_cluster_centre_is_near_a_sample(n, n_scans):
    X, samples = make_mixtures(n, n_scans=n_scans).X, np.arange(n).repeat(n_scans)
    subspace = fit_outlier_detector(X, samples).detector.subspace
    means = X.reshape(n, n_scans, -1).mean(axis=1)
    scores = (means - subspace.mean) @ subspace.loadings.T / subspace.deviations
    assert len(subspace.centres) <= n // 5
    assert np.linalg.norm(scores[:, None] - subspace.centres, axis=2).min() > 0.1


def test_isolated_sample_does_not_form_a_cluster():
    points = np.vstack([np.random.default_rng(0).normal(size=(40, 2)), [100, 0]])
    assert compute_cluster_centres(points)[:, 0].max() < 25


def test_components_that_span_samples_are_not_stored():
    assert fit_calibration(make_mixtures(6), components=5).target().linear.rotation is None


def test_describe_warns_that_kernel_model_discloses_samples(model):
    target = model.target("analyte")
    kernel = KernelSum("rbf", np.ones((1, 60)), np.ones(60), np.ones(1), 0.0)
    blend = replace(target, operation=WeightedSum((target.operation, kernel), np.full(2, 0.5)))
    assert "linear.calibrant" in replace(model, targets={"analyte": blend}).describe()
    assert "reveal" not in model.describe()


@pytest.mark.parametrize("n", [3, 200])
def test_fingerprints_tolerate_rounding_and_match_no_other_spectra(n):
    X = make_mixtures(n, scatter=0.05).X
    fingerprints = compute_fingerprints("calibration", X)

    def match_spectra(spectra):
        return fingerprints.match_spectra(spectra, np.zeros(len(spectra)), 0)

    assert match_spectra(X).all()
    assert match_spectra(X.round(6)).all()
    assert match_spectra(X.astype(np.float32).astype(float)).all()
    assert not match_spectra(make_mixtures(500, seed=1, scatter=0.05).X).any()
    assert not np.isin(
        compute_fingerprints("calibration", X[1:]).spectra, fingerprints.spectra
    ).any()
