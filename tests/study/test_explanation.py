"""Band sensitivity, coefficients and error tables of a regression result."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import app
from calibrant.evaluate.band_sensitivity import FiniteDifferenceInputs
from calibrant.report.pages.calibration import render_calibration_report
from tests.study.helpers import PLS, make_dataset, make_mixtures, make_study, save_dataset

X, Y = make_mixtures(60)
DATA = make_dataset(X, y=Y, lot=[f"lot {row // 10}" for row in range(60)])


def fit_data(data=DATA, **options):
    return calibrant.fit(data, "y", **{"study": make_study(), "jobs": 1} | options)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_band_sensitivity_finds_planted_bands_and_signs(seed):
    rng = np.random.default_rng(seed)
    centres = np.arange(20, 200, 32)
    heights = rng.normal(size=(80, 6))
    spectra = heights @ np.exp(-(((np.arange(200) - centres[:, None]) / 4) ** 2))
    spectra += rng.normal(0, 0.02, spectra.shape) + rng.normal(0, 0.3, (80, 1))
    positive_band, negative_band = rng.choice(6, 2, replace=False)
    y = heights[:, positive_band] - 0.7 * heights[:, negative_band] + rng.normal(0, 0.03, 80)
    slope = {"method": "SavitzkyGolay", "window": 7, "derivative": 1}
    settings = make_study(["PLS", "BandRidge", "GaussianProcess"], [[], [slope]], folds=3)
    target = fit_data(make_dataset(spectra, y=y), study=settings).target()
    assert (target.candidates["weight"] > 0).sum() > 1
    bands = target.explanation.influence.bands.head(2)
    assert_allclose(bands["position"], 1000 + 2 * centres[[positive_band, negative_band]], atol=6)
    assert np.sign(bands["influence"]).tolist() == [1, -1]
    assert bands["agreeing"].tolist() == [3, 3]


@pytest.mark.slow
def test_corn_moisture_bands_match_known_wavelengths(shared):
    result = calibrant.fit(shared / "data" / "corn_m5.csv", "moisture", preset="quick", jobs=1)
    bands = result.target().explanation.influence.bands.head(2).sort_values("position")
    assert_allclose(bands["position"], [1908, 2108], atol=12)


@pytest.mark.slow
def test_linear_model_sensitivity_equals_coefficients():
    X = np.random.default_rng(0).normal(size=(60, 30)) * np.linspace(1, 2, 30)
    target = fit_data(replace(DATA, X=X), study=make_study(final={"rule": "best"})).target()
    coefficients, perturbations = (
        target.explanation.coefficients["coefficient"],
        FiniteDifferenceInputs.from_spectra(X),
    )
    assert_allclose(
        perturbations.compute_slopes(target.model.predict(perturbations.X)), coefficients, atol=1e-8
    )
    assert_allclose(np.diff(target.linear_model.predict(X)), np.diff(X @ coefficients))
    # Spectra this rough hardly widen the bands.
    expected = coefficients * X.std(axis=0)
    assert_allclose(target.explanation.influence.values, expected / expected.abs().max(), atol=0.01)


@pytest.mark.slow
def test_errors_by_range_and_by_group():
    target = fit_data(group="lot").target()
    errors = (target.samples["predicted"] - Y).to_numpy()
    by_group, by_range = target.explanation.by_group, target.explanation.by_range
    assert_allclose(by_group["bias"], errors.reshape(6, 10).mean(axis=1))
    assert by_range["n"].tolist() == [12] * 5
    assert_allclose(by_range["rmse"], np.sqrt((errors[Y.argsort()] ** 2).reshape(5, 12).mean(1)))


@pytest.mark.slow
def test_unused_selector_is_plotted_only_on_request():
    one_point = {"method": "SPA", "max_variables": 1}
    settings = make_study(selections=["all", one_point], final={"rule": "best"})
    assert "Selected wavelengths" not in render_calibration_report(fit_data(study=settings))
    with_steps = settings | {"report": {"sections": ["steps"]}}
    assert "Selected wavelengths" in render_calibration_report(fit_data(study=with_steps))


@pytest.mark.slow
def test_best_pls_is_saved_when_another_linear_model_wins(tmp_path):
    result = fit_data(
        study=make_study([PLS | {"max_components": 1}, "BandRidge"], [[], ["SNV"]]), out=tmp_path
    )
    table, saved = result.target().candidates, calibrant.load(tmp_path / "pls.calibrant").target()
    assert result.target().summary.linear_model == "BandRidge"
    assert saved.description == table[table["model"].str.startswith("PLS(")]["candidate"].iloc[0]
    assert saved.linear.technique == "PLS" and saved.compute_leverage(X) is not None


@pytest.mark.slow
def test_explain_locates_unexpected_band(tmp_path):
    model = fit_data(out=tmp_path).model
    spectra = X[:3] + np.outer([0, 0.5, np.nan], np.arange(30) == 17)
    scans = replace(DATA.take(slice(3)), X=spectra)
    explanation = calibrant.explain(model, scans)
    assert explanation.table["status"].tolist() == ["ok", "outlier", "outlier"]
    assert explanation.table["position"][1] == 1034
    q = model.target().guard.compute_distances(spectra[:2])["q"]
    assert_allclose((explanation.residuals[:2] ** 2).sum(axis=1), q)
    files = (
        str(tmp_path / "model.calibrant"),
        save_dataset(scans.take(slice(2)), tmp_path / "new.csv"),
    )
    arguments = ["explain", *files, "--sample", "s1", "--out", str(tmp_path)]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert "1 of 1 spectrum is unlike" in (tmp_path / "explain.html").read_text("utf-8")
    assert CliRunner().invoke(app, arguments).exit_code == 2
