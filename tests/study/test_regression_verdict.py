"""The comparisons, p-values and uncertainty in the verdict of a regression target."""

import re

import numpy as np
import pytest

import calibrant
from calibrant import fit
from tests.study.helpers import PLS, make_dataset, make_mixtures, make_study

X, Y = make_mixtures(80)
SPLIT = ["cal"] * 50 + ["test"] * 30
# A constant, dominant band lets SNV remove the scatter.
SCATTERED = (X + 30 * np.sin(np.arange(30))) * np.random.default_rng(1).uniform(0.1, 3, (80, 1))


def fit_with_test_split(spectra=X, y=Y, **settings):
    return fit(
        make_dataset(spectra, y=y, set=SPLIT), "y", split="set", study=make_study(**settings)
    )


@pytest.mark.slow
@pytest.mark.parametrize("models", [["PLS", "PCR"], ["PCR"]])
def test_the_baseline_is_pls_on_the_best_pretreatment(models):
    target = fit_with_test_split(SCATTERED, models=models, pretreatments=[[], ["SNV"]]).target()
    errors = target.candidates.set_index("candidate")["rmsep"]
    assert target.scores["pls_test"]["rmse"] < 0.5 * errors["PLS"]
    assert target.scores["pls_test"]["rmse"] == pytest.approx(errors["SNV + PLS"])


@pytest.mark.slow
def test_the_class_baseline_is_plsda_on_the_best_pretreatment():
    labels = np.where(Y > 3, "high", "low")
    target = fit_with_test_split(
        SCATTERED, labels, models=["ShrinkageLDA"], pretreatments=[["SNV"]]
    ).target()
    errors = target.candidates.set_index("candidate")["brier_test"]
    assert target.scores["plsda_test"]["brier"] != errors["PLSDA"]
    assert target.scores["plsda_test"]["brier"] == pytest.approx(errors["SNV + PLSDA"])


@pytest.mark.slow
def test_identical_models_have_identical_errors():
    shared_count = 0
    for seed in range(4):
        spectra, y = make_mixtures(80, seed=seed)
        result = fit_with_test_split(spectra, y, models=[PLS, "PCR", "PLS"], final={"rule": "best"})
        target = result.target()
        models = [target.model, target.linear_model, target.pls_model]
        errors = {}
        for model, key in zip(models, ("cv", "linear_cv", "classical_cv"), strict=True):
            assert model.interval.rmsecv == pytest.approx(target.scores[key]["rmse"])
            errors.setdefault(model.description, set()).add(target.scores[key]["rmse"])
        assert all(len(values) == 1 for values in errors.values())
        shared_count += len(errors) == 1
    assert shared_count


@pytest.mark.slow
def test_plot_shows_pooled_error_of_repeated_folds():
    result = fit_with_test_split(validation={"repeats": 3, "scheme": "random"})
    text = result.figures()["Predicted against reference"].layout.annotations[0].text
    assert f"RMSE {result.target().scores['cv']['rmse']:#.3g}," in text


@pytest.mark.slow
def test_equal_errors_are_not_significant():
    y = Y.copy()
    y[50 + np.argmax(Y[50:])] = 5000
    text = fit_with_test_split(y=y).describe()
    pairs = re.findall(r"\((\S+) against (\S+), p ([<=]) ([\d.]+)\)", text)
    assert pairs
    assert not [pair for pair in pairs if pair[0] == pair[1] and float(pair[3]) < 0.05]


@pytest.mark.slow
def test_correlation_p_value_is_reported_with_correlation():
    target = fit_with_test_split().target()
    finding = next(text for text in target.verdict.findings if "predicting the mean" in text)
    assert re.search(r"in cross-validation \([\d.]+ against [\d.]+\)", finding)
    assert f"references, {target.scores['cv']['r']:.3f}, is beyond chance (p < 0.001)" in finding


@pytest.mark.slow
def test_the_cv_interval_counts_groups_and_not_scans():
    def get_relative_width(spectra, y, ids=None):
        result = fit(make_dataset(spectra, ids, y=y), "y", study=make_study())
        assert "95% confidence interval" in result.describe()
        cv = result.to_summary()["targets"]["y"]["cv"]
        assert cv["rmse_lower"] < cv["rmse"] < cv["rmse_upper"]
        return np.log(cv["rmse_upper"] / cv["rmse_lower"])

    rows = np.arange(80) // 4
    rescans = X[rows] + np.random.default_rng(0).normal(0, 1e-3, X.shape)
    few, many = get_relative_width(X[:20], Y[:20]), get_relative_width(X, Y)
    assert many < 0.7 * few
    assert get_relative_width(rescans, Y[rows], [f"s{row}" for row in rows]) > 0.8 * few


@pytest.mark.slow
@pytest.mark.parametrize("is_usable", [True, False])
def test_test_metrics_match_saved_model(tmp_path, is_usable):
    spectra, y = X.copy(), Y if is_usable else np.random.default_rng(0).permutation(Y)
    spectra[60] = 1.0
    spectra[61, -3:] += 0.5
    result = fit_with_test_split(spectra, y)
    result.save(tmp_path)
    predicted = calibrant.load(tmp_path / "model.calibrant").predict(make_dataset(spectra[50:]))
    summary = result.to_summary()["targets"]["y"]
    assert summary["verdict"]["usable"] == is_usable
    assert summary["test"]["rmse"] == pytest.approx(
        ((predicted["predicted"] - y[50:]) ** 2).mean() ** 0.5
    )
    assert summary["test"]["rejected"] == (predicted["status"] == "outlier").mean() > 0
    in_cv = (result.target().samples["status"][:50] == "outlier").mean()
    assert summary["cv"]["rejected"] == in_cv
    assert (in_cv < 0.1) if is_usable else (in_cv == 1)


def fit_batches(seed, signal):
    """Return the result for eight batches with one reference each, which the spectra reveal."""
    rng, batches = np.random.default_rng(seed), np.arange(40) // 5
    bands = np.exp(-(((np.linspace(0, 1, 30) - np.array([[0.3], [0.5], [0.8]])) / 0.1) ** 2))
    heights = rng.normal(size=(8, 3))
    y = np.sqrt(signal) * heights[:, 0] + np.sqrt(1 - signal) * rng.normal(size=8)
    spectra = 5 + (heights[batches] + rng.normal(0, 0.1, (40, 3))) @ bands
    data = make_dataset(spectra + rng.normal(0, 0.02, (40, 30)), y=10 + y[batches], batch=batches)
    return fit(data, "y", group="batch", study=make_study(folds=8)).target()


@pytest.mark.slow
def test_a_clear_signal_in_eight_batches_is_usable():
    targets = [fit_batches(seed, signal=0.9) for seed in range(10)]
    clear = [target for target in targets if target.scores["cv"]["r2"] > 0.65]
    assert len(clear) >= 3
    assert all(target.verdict.usable for target in clear)


@pytest.mark.slow
def test_noise_in_eight_batches_is_seldom_usable():
    assert sum(fit_batches(seed, signal=0).verdict.usable for seed in range(15)) <= 2
