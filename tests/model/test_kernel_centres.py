"""No kernel centre in a saved default model lies near a calibration sample."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import calibrant
from calibrant.data.synthetic import simulate_mixtures
from calibrant.regress import GaussianProcess
from tests.model.helpers import find_kernels
from tests.model.test_privacy import FIXTURES, read_model_text_and_arrays

pytestmark = pytest.mark.slow


def make_mixtures(sample_count=40, seed=0, **settings):
    return simulate_mixtures(sample_count, 40, seed=seed, nonlinearity=0.3, **settings)


def add_classes(data):
    levels = data.reference("analyte")
    grades = np.array(["low", "middle", "high"])[
        np.digitize(levels, np.quantile(levels, [0.3, 0.7]))
    ]
    table = pd.DataFrame(data.X, columns=data.axis.labels)
    return pd.concat([pd.DataFrame({"sample": data.ids, "grade": grades}), table], axis=1)


def make_study(method):
    return {"format": 1, "search": [{"models": [method]}], "validation": {"max_folds": 3}}


def save_and_load(result, directory):
    result.save(directory)
    return calibrant.load(directory / "model.calibrant")


def assert_centres_far_from_samples(model, X, ids):
    """Assert that each centre is at least half as far from a sample as the next sample is."""
    kernels, samples = list(find_kernels(model.target().operation, X)), pd.factorize(ids)[0]
    assert kernels
    for kernel, scores in kernels:
        means = pd.DataFrame(scores).groupby(samples).mean().to_numpy()
        for points, codes in ((scores, samples), (means, np.arange(len(means)))):
            for scales in (1.0, kernel.scales):
                gaps = cdist(points * scales, scores * scales)
                gaps[codes[:, None] == samples] = np.inf
                distances = cdist(kernel.centres * scales, points * scales)
                assert (distances / gaps.min(axis=1)).min() > 0.499
    assert "reveal" not in model.describe()


def assert_no_array_row_is_a_spectrum(path, X):
    """Assert that no stored vector is within 5% of a neighbour distance of a row of ``X``."""
    gaps = np.sort(cdist(X, X), axis=1)[:, 1]
    spectra = [
        array for array in read_model_text_and_arrays(path)[1] if array.shape[-1:] == X.shape[1:]
    ]
    assert spectra
    assert (cdist(np.vstack(spectra), X) / gaps).min() > 0.05


def test_default_quantity_model_has_no_centre_near_a_sample(tmp_path):
    data = make_mixtures(30)
    model = save_and_load(calibrant.fit(data, "analyte", jobs=1), tmp_path)
    assert_centres_far_from_samples(model, data.X, data.ids)
    assert_no_array_row_is_a_spectrum(tmp_path / "model.calibrant", data.X)


@pytest.mark.parametrize(("sample_count", "scan_count"), [(8, 1), (12, 4), (80, 1)])
def test_no_centre_is_near_a_sample_in_small_or_replicated_sets(sample_count, scan_count, tmp_path):
    data = make_mixtures(sample_count, n_scans=scan_count)
    result = calibrant.fit(data, "analyte", study=make_study("GaussianProcess"), jobs=1)
    assert_centres_far_from_samples(save_and_load(result, tmp_path), data.X, data.ids)


@pytest.mark.parametrize("against", ["pairs", "rest"])
def test_class_model_has_no_centre_near_a_sample(against, tmp_path):
    data, method = make_mixtures(), {"method": "GaussianProcessDA", "against": against}
    result = calibrant.fit(add_classes(data), "grade", study=make_study(method), jobs=1)
    assert_centres_far_from_samples(save_and_load(result, tmp_path), data.X, data.ids)
    assert_no_array_row_is_a_spectrum(tmp_path / "model.calibrant", data.X)


@pytest.mark.parametrize("genuine", [None, "middle"])
def test_quick_class_and_one_class_models_hold_no_sample(genuine, tmp_path):
    data = make_mixtures()
    result = calibrant.fit(add_classes(data), "grade", genuine=genuine, preset="quick", jobs=1)
    assert not list(find_kernels(save_and_load(result, tmp_path).target().operation, data.X))
    assert_no_array_row_is_a_spectrum(tmp_path / "model.calibrant", data.X)
    assert "synthetic-" not in read_model_text_and_arrays(tmp_path / "model.calibrant")[0]


def test_updated_model_has_no_centre_near_a_sample(tmp_path):
    first, second = make_mixtures(30), make_mixtures(12, seed=1)
    study = make_study("GaussianProcess")
    calibrant.fit(first, "analyte", study=study, jobs=1).save(tmp_path / "first")
    model = save_and_load(calibrant.update(tmp_path / "first", second, jobs=1), tmp_path / "second")
    assert_centres_far_from_samples(
        model, np.vstack([first.X, second.X]), np.r_[first.ids, second.ids]
    )
    assert (
        "synthetic-" not in read_model_text_and_arrays(tmp_path / "second" / "model.calibrant")[0]
    )


@pytest.mark.parametrize("power", [1.0, 0.5])
def test_saved_model_matches_estimator_and_reported_rmsep(power, tmp_path):
    data, test = make_mixtures(60), make_mixtures(100, seed=1)
    study = make_study({"method": "GaussianProcess", "power": power})
    result = calibrant.fit(data, "analyte", test=test, study=study, jobs=1)
    predicted = save_and_load(result, tmp_path).predict(test)["predicted"].to_numpy()
    expected = GaussianProcess(power=power).fit(data.X, data.reference("analyte")).predict(test.X)
    rmsep = np.sqrt(np.mean((predicted - test.reference("analyte")) ** 2))
    assert result.target().scores["test"]["rmse"] == pytest.approx(rmsep, rel=1e-8)
    assert np.sqrt(np.mean((predicted - expected) ** 2)) < 0.05 * rmsep


def test_inspect_warns_of_support_points_in_a_file_that_has_them():
    model = calibrant.load(FIXTURES / "format-2-default-quantity.calibrant")
    assert "reveal" in model.describe()
