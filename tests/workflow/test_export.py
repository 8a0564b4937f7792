from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from calibrant import preprocess as p
from calibrant import transfer
from calibrant.ops import WeightedSum
from calibrant.workflow.export import export
from tests.assertions import raises_code
from tests.model.helpers import fit_calibration, make_mixtures, simulate_second_instrument

DATA, NEW = make_mixtures(scatter=0.05), make_mixtures(10, seed=1, scatter=0.05)


def apply_exported_table(path, X):
    """Predict ``X`` by the instructions in an exported table, without using the package."""
    for _, step in pd.read_csv(path).groupby("step"):
        terms = dict(list(step.groupby("term")))
        value = {name: rows["value"].to_numpy() for name, rows in terms.items()}
        match step["operation"].iloc[0]:
            case "take":
                X = X[:, terms["keep"]["column"].astype(int) - 1]
            case "filter":
                rows, columns = terms["weight"][["row", "column"]].to_numpy(int).T - 1
                matrix = np.zeros((X.shape[1], rows.max() + 1))
                matrix[columns, rows] = value["weight"]
                X = X @ matrix
            case "add_correction":
                projections, corrections = (
                    value.get(name, np.zeros(0)).reshape(-1, X.shape[1])
                    for name in ("probes", "corrections")
                )
                X = X + value["offset"] + X @ projections.T @ corrections
            case "snv":
                X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, ddof=1, keepdims=True)
            case "scatter_correction":
                gain, offset = np.polyfit(value["reference"], X.T, 1)
                X = (X - offset[:, None]) / gain[:, None]
            case "linear":
                X = X @ value["coefficient"] + value["intercept"]
            case "exp":
                X = value["factor"] * np.exp(X) + value["offset"]
    return X


def fit_operations(*estimators):
    frame = DATA.spectra
    for estimator in estimators:
        frame = estimator.fit_transform(frame)
    return [estimator.operation_ for estimator in estimators]


def make_derivative():
    return p.SavitzkyGolay(window=7, derivative=1)


@pytest.mark.parametrize(
    ("steps", "log", "listed_operations"),
    [
        ([], False, []),
        ([p.Crop([(1300, 2200)]), make_derivative(), p.Detrend(), p.Autoscale()], False, []),
        ([p.Crop([(1300, 2200)]), p.SNV(), make_derivative()], False, ["take", "snv"]),
        ([make_derivative(), p.SNV()], False, ["filter", "snv"]),
        ([p.MSC()], True, ["scatter_correction"]),
    ],
)
def test_exported_table_reproduces_predictions(steps, log, listed_operations, tmp_path):
    model = fit_calibration(DATA, steps=fit_operations(*steps), log=log)
    table = export(model, out=tmp_path / "equation.csv")
    assert table["operation"].unique().tolist() == [
        "input",
        *listed_operations,
        "linear",
        *["exp"] * log,
    ]
    assert table["position"].dropna().isin(DATA.axis.values).all()
    actual = apply_exported_table(tmp_path / "equation.csv", NEW.X)
    np.testing.assert_allclose(actual, model.predict(NEW)["predicted"], rtol=0, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["pds", "sst", "slope-bias"])
@pytest.mark.parametrize("log", [False, True])
def test_exported_table_includes_the_transfer(method, log, tmp_path):
    model = fit_calibration(DATA, steps=fit_operations(*[p.SNV()] * log), log=log)
    second = simulate_second_instrument(NEW)
    transferred = transfer(model, second, primary=NEW, method=method)
    export(transferred, out=tmp_path / "equation.csv")
    actual = apply_exported_table(tmp_path / "equation.csv", second.X)
    np.testing.assert_allclose(actual, transferred.predict(second)["predicted"], rtol=0, atol=1e-9)


@pytest.mark.slow
def test_export_rejects_ensemble_and_missing_target():
    model = fit_calibration(DATA, ["analyte", "interferent_1"])
    with raises_code("target_required"):
        export(model)
    target = model.target("analyte")
    ensemble = replace(target, operation=WeightedSum((target.operation,) * 2, np.full(2, 0.5)))
    with raises_code("nonlinear_model", name="analyte"):
        export(replace(model, targets={"analyte": ensemble}))
