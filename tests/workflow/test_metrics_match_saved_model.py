"""Every test-set metric of a run is recomputed from the predictions of the saved model."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, iqr, linregress
from sklearn.metrics import accuracy_score, r2_score

import calibrant
from calibrant.data.synthetic import simulate_mixtures
from tests.classify.helpers import make_material_table

pytestmark = pytest.mark.slow

SEEDS = range(3)
FOLDS = {"folds": 4}
REGRESSION_STUDY = {"validation": FOLDS, "search": [{"models": ["PLS", "GaussianProcess"]}]}
CLASS_STUDY = {"validation": FOLDS, "search": [{"models": ["ShrinkageLDA", "GaussianProcessDA"]}]}
ONE_CLASS_STUDY = {
    "validation": FOLDS,
    "search": [{"pretreatments": [[], ["SNV"]], "models": ["DDSIMCA"]}],
}


def add_replicates_and_outliers(frame, rng, outlier_count=0):
    """Return one to three scans of each row. Some get a ripple, and then one is made flat."""
    frame = frame.loc[frame.index.repeat(rng.integers(1, 4, len(frame)))].reset_index(drop=True)
    channels = [column for column in frame if str(column)[0].isdigit()]
    X = frame[channels].to_numpy() + 0.001 * rng.normal(size=(len(frame), len(channels)))
    outliers = rng.choice(len(frame), outlier_count, replace=False)
    X[outliers] += 0.05 * (-1) ** np.arange(len(channels))
    X[outliers[:1]] = 0.5
    frame[channels] = X
    return frame


def make_mixtures(sample_count, seed):
    data = simulate_mixtures(sample_count, 30, seed=seed, nonlinearity=0.3)
    references = {name: data.reference(name) for name in ("analyte", "interferent_1")}
    frame = pd.DataFrame({"sample": [f"M{seed}x{row}" for row in range(sample_count)]} | references)
    return frame.join(pd.DataFrame(data.X, columns=[str(1000 + 10 * step) for step in range(30)]))


def iter_command_outputs_by_target(directory, calibration, test, targets, **options):
    """Yield each target's summary, predictions, validation metrics and comparison errors."""
    first, second = directory / "first", directory / "second"
    result = calibrant.fit(calibration, targets, test=test, jobs=1, out=first, **options)
    result.save(second)
    summary = json.loads((first / "summary.json").read_text())["targets"]
    predictions = calibrant.load(first / "model.calibrant").predict(test)
    validation = calibrant.validate(first / "model.calibrant", test)
    errors = calibrant.compare(first, second).errors.query("on == 'test'")
    saved_rows = pd.read_csv(first / "predictions.csv").query("role == 'test'")
    for name in targets:
        rows = predictions[predictions["target"] == name].reset_index(drop=True)
        saved = saved_rows[saved_rows["target"] == name]
        assert sorted(zip(saved["sample"], saved["status"], strict=True)) == sorted(
            zip(rows["sample"], rows["status"], strict=True)
        )
        yield (
            summary[name],
            rows.assign(reference=test[name].to_numpy()),
            validation.targets[name].metrics,
            errors[errors["target"] == name]["error"].tolist(),
        )


def assert_metrics_agree(actual, expected, validated, exempt=()):
    assert actual.keys() - set(exempt) == expected.keys()
    assert {key: actual[key] for key in expected} == pytest.approx(expected, rel=1e-6, abs=1e-9)
    shared = {key: validated[key] for key in expected if key != "n_scans"}
    assert shared == pytest.approx({key: expected[key] for key in shared}, rel=1e-6, abs=1e-9)


def compute_regression_metrics(rows):
    rejected = (rows["status"] == "outlier").mean()
    rows = rows.dropna(subset="predicted")
    cells, predicted = rows["reference"].astype(str), rows["predicted"].to_numpy(float)
    censored, y = cells.str.startswith("<").to_numpy(), cells.str.lstrip("<").to_numpy(float)
    nearest = np.where(censored, np.clip(predicted, 0, y), y)
    squares = (predicted - nearest) ** 2
    scored = ~censored | (squares.mean() > squares[~censored].mean())
    rmse, n = np.sqrt(squares[scored].mean()), rows["sample"].nunique()
    errors, scored_count = (predicted - nearest)[scored], rows["sample"][scored].nunique()
    line = linregress(predicted[scored], nearest[scored])
    metrics = {
        "n": n,
        "n_scans": len(rows),
        "rmse": rmse,
        "r2": r2_score(y, y + rmse),
        "bias": errors.mean(),
        "sep": errors.std() * np.sqrt(scored_count / (scored_count - 1)),
        "slope": line.slope,
        "intercept": line.intercept,
        "r": line.rvalue,
        "rpd": y.std() * np.sqrt(n / (n - 1)) / rmse,
        "rpiq": iqr(y) / rmse,
        "rer": np.ptp(y) / rmse,
        "rejected": rejected,
    }
    if censored.any():
        excess = pd.Series(predicted - y, rows["sample"])[censored].groupby("sample").mean()
        metrics |= {"n_censored": len(excess), "n_wrong_side": (excess > 0).sum()}
    return metrics


@pytest.mark.parametrize("seed", SEEDS)
def test_regression_metrics_match_saved_model(seed, tmp_path):
    """One target is censored. For the last seed, the other is shuffled, and so unusable."""
    rng = np.random.default_rng(seed)
    calibration, test = make_mixtures(50, 2 * seed), make_mixtures(25, 2 * seed + 1)
    limit = round(calibration["analyte"].quantile(0.25), 2)
    for frame in calibration, test:
        frame["analyte"] = [f"<{limit}" if y < limit else f"{y:.4f}" for y in frame["analyte"]]
    if seed == SEEDS[-1]:
        calibration["interferent_1"] = rng.permutation(calibration["interferent_1"])
    calibration = add_replicates_and_outliers(calibration, rng)
    test = add_replicates_and_outliers(test, rng, outlier_count=4)
    targets = ["analyte", "interferent_1"]
    runs = list(
        iter_command_outputs_by_target(tmp_path, calibration, test, targets, study=REGRESSION_STUDY)
    )
    for summary, rows, validated, compared in runs:
        expected = compute_regression_metrics(rows)
        assert expected["rejected"] > 0
        assert_metrics_agree(summary["test"], expected, validated)
        assert compared == pytest.approx([expected["rmse"]] * 2, rel=1e-4)
    assert any("GaussianProcess" in name for summary, *_ in runs for name in summary["model"])
    assert runs[1][0]["verdict"]["usable"] == (seed != SEEDS[-1])


def average_over_samples(rows, values, mask=slice(None)):
    return values[mask].groupby(rows["sample"][mask]).mean().mean()


def compute_classification_metrics(rows, classes):
    is_known_class, status = rows["reference"].isin(classes), rows["status"]
    rejected, matches = status == "outlier", rows["predicted"] == rows["reference"]
    is_correct = (is_known_class & matches & ~rejected) | (~is_known_class & rejected)
    most_probable = rows["predicted"].fillna("").mask(~is_known_class & rejected, rows["reference"])
    weights = 1 / rows.groupby("sample")["sample"].transform("size")
    recalls = [
        average_over_samples(rows, is_correct, rows["reference"] == label)
        for label in rows["reference"].unique()
    ]
    covered = rows.apply(lambda row: row["reference"] in row["candidates"].split("; "), axis=1)
    return {
        "n": rows["sample"].nunique(),
        "n_scans": len(rows),
        "correct": np.mean(recalls),
        "lowest_sensitivity": min(recalls),
        "balanced_accuracy": np.mean(
            [
                accuracy_score(
                    part["reference"], most_probable[part.index], sample_weight=weights[part.index]
                )
                for _, part in rows.groupby("reference")
            ]
        ),
        "accuracy": accuracy_score(rows["reference"], most_probable, sample_weight=weights),
        "coverage": average_over_samples(rows, covered & ~rejected, is_known_class),
        "ok": average_over_samples(rows, status == "ok", is_known_class),
        "several": average_over_samples(rows, status == "warning", is_known_class),
        "none": average_over_samples(rows, rejected, is_known_class),
        "wrong_but_ok": average_over_samples(rows, (status == "ok") & ~is_correct),
        "error_rate": 1 - is_correct.mean(),
        "rejected": rejected.mean(),
    }


def compute_brier_score(model, test):
    """Return the squared error of the probabilities, with each label given the same weight."""
    X = test.filter(regex=r"^\d").to_numpy()
    probabilities, indicators = (
        model.predict_probabilities(X),
        pd.get_dummies(test[model.name], dtype=float),
    )
    errors = (probabilities.sub(indicators, fill_value=0) ** 2).sum(axis=1)
    return errors.groupby(test[model.name]).mean().mean()


def make_materials(seed, rng):
    """Return calibration and test rows. The test rows hold a new material and a wrong label."""
    calibration, test = (
        make_material_table(3, 15, seed=2 * seed),
        make_material_table(4, 6, seed=2 * seed + 1),
    )
    test.loc[0, "material"] = "starch"
    for frame in calibration, test:
        frame["family"] = np.where(frame["material"] == "talc", "mineral", "organic")
    if seed == SEEDS[-1]:
        calibration["material"] = rng.permutation(calibration["material"])
    return (
        add_replicates_and_outliers(calibration, rng),
        add_replicates_and_outliers(test, rng, outlier_count=5),
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_classification_metrics_match_saved_model(seed, tmp_path):
    calibration, test = make_materials(seed, np.random.default_rng(seed))
    targets = ["material", "family"]
    runs = list(
        iter_command_outputs_by_target(tmp_path, calibration, test, targets, study=CLASS_STUDY)
    )
    model = calibrant.load(tmp_path / "first" / "model.calibrant")
    for name, (summary, rows, validated, compared) in zip(targets, runs, strict=True):
        expected = compute_classification_metrics(rows, calibration[name].unique())
        assert expected["rejected"] > 0
        assert_metrics_agree(summary["test"], expected, validated, exempt=["brier"])
        brier = compute_brier_score(model.target(name), test)
        assert summary["test"]["brier"] == pytest.approx(brier, rel=1e-6)
        assert compared == pytest.approx([100 * expected["error_rate"]] * 2)
    assert runs[0][0]["verdict"]["usable"] == (seed != SEEDS[-1])


def compute_one_class_metrics(rows, genuine):
    is_target_class, rejected = rows["reference"] == genuine, rows["status"] == "outlier"
    is_correct = is_target_class != rejected
    metrics = {
        "n": rows["sample"].nunique(),
        "n_scans": len(rows),
        "lowest_specificity": min(
            average_over_samples(rows, is_correct, rows["reference"] == label)
            for label in rows["reference"][~is_target_class].unique()
        ),
        "error_rate": 1 - is_correct.mean(),
        "rejected": rejected.mean(),
    }
    for name, mask in (("sensitivity", is_target_class), ("specificity", ~is_target_class)):
        rate, n = average_over_samples(rows, is_correct, mask), rows["sample"][mask].nunique()
        hits, misses = rate * n, (1 - rate) * n
        metrics[name] = rate
        metrics[f"{name}_lower"] = beta.ppf(0.025, hits, misses + 1) if hits else 0.0
        metrics[f"{name}_upper"] = beta.ppf(0.975, hits + 1, misses) if misses else 1.0
    return metrics | {"balanced_accuracy": (metrics["sensitivity"] + metrics["specificity"]) / 2}


@pytest.mark.parametrize("seed", SEEDS)
def test_one_class_metrics_match_saved_model(seed, tmp_path):
    calibration, test = make_materials(seed, np.random.default_rng(seed))
    options = {"study": ONE_CLASS_STUDY, "genuine": "starch"}
    ((summary, rows, validated, compared),) = iter_command_outputs_by_target(
        tmp_path, calibration, test, ["material"], **options
    )
    expected = compute_one_class_metrics(rows, "starch")
    assert_metrics_agree(summary["test"], expected, validated)
    assert compared == pytest.approx([100 * expected["error_rate"]] * 2)
    assert summary["verdict"]["usable"] == (seed != SEEDS[-1])
