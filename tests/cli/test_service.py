import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from calibrant.cli.app import app
from tests.model.helpers import (
    fit_calibration,
    make_mixtures,
    simulate_second_instrument,
    with_columns,
    write_dataset,
)

NEW = make_mixtures(30, seed=1)


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = fit_calibration(make_mixtures(200))
    model.save("model.calibrant")
    write_dataset(NEW, "new.csv")
    return model


def run_command(line):
    return CliRunner().invoke(app, line.split())


@pytest.mark.slow
def test_predict_writes_one_table_for_several_files(model):
    result = run_command(
        "predict model.calibrant new.csv " + write_dataset(make_mixtures(5, seed=2), "more.csv")
    )
    assert result.stdout.startswith("sample,target,predicted,lower,upper,status,reason\n")
    table = pd.read_csv(io.StringIO(result.stdout))
    assert len(table) == 35
    np.testing.assert_allclose(table["predicted"][:30], model.predict(NEW)["predicted"], rtol=1e-12)


@pytest.mark.slow
def test_predict_continues_after_damaged_rows_and_escapes_formulas():
    table = pd.read_csv("new.csv", dtype=str)
    table.iloc[0, 0], table.iloc[1, 9], table.iloc[2, 9] = "=1+1", "", "#DIV/0!"
    table.to_csv("new.csv", index=False)
    result = run_command(
        "predict model.calibrant new.csv --average --spec analyte=0:100 --out out.csv"
    )
    assert (result.exit_code, result.stdout) == (0, "")
    out = pd.read_csv("out.csv")
    assert out["predicted"].isna().tolist() == [False, True, True] + [False] * 27
    assert out["spec"][:2].tolist() == ["pass", "undecided"]
    assert not out["sample"][0].startswith("=")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict absent.calibrant new.csv", "absent.calibrant: No such file"),
        ("predict new.csv model.calibrant", "new.csv is damaged or is not a calibrant model"),
        ("predict model.calibrant new.csv --out new.csv", "is an input"),
        ("predict model.calibrant new.csv --spec fat=1:2", "no target 'fat'"),
        ("export model.calibrant --out model.calibrant", "is an input"),
        ("validate model.calibrant new.csv --date day --out v", "no column 'day'"),
        ("transfer model.calibrant --secondary new.csv --method pds --out m", "--primary"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_with_status_2(line, message):
    result = run_command(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


@pytest.mark.slow
def test_error_in_second_input_preserves_existing_output():
    Path("other.csv").write_text("sample,1,2,3\na,1,2,3\nb,2,3,5\n")
    Path("out.csv").write_text("earlier")
    result = run_command("predict model.calibrant new.csv other.csv --out out.csv --overwrite")
    assert result.exit_code == 2
    assert "other.csv" in result.stderr
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.slow
@pytest.mark.parametrize(("bias", "status"), [(0, 0), (1, 1)])
def test_validate_exit_status_reflects_the_outcome(bias, status):
    write_dataset(with_columns(NEW, analyte=NEW.reference("analyte") + bias), "new.csv")
    assert run_command("validate model.calibrant new.csv --out v").exit_code == status
    assert json.loads(Path("v/validation.json").read_text())["passed"] == (status == 0)


@pytest.mark.slow
def test_transferred_model_can_be_exported():
    write_dataset(simulate_second_instrument(NEW), "second.csv")
    transfer_result = run_command(
        "transfer model.calibrant --secondary second.csv --primary new.csv --out moved"
    )
    assert "from 30 standards" in transfer_result.stdout
    assert run_command("export moved --out equation.csv").exit_code == 0
    assert (pd.read_csv("equation.csv")["term"] == "coefficient").sum() == 60


@pytest.mark.slow
@pytest.mark.parametrize("line", ["predict model.calibrant new.csv", "--help"])
def test_predict_and_help_import_no_slow_library_and_need_no_cache(line):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "calibrant", *line.split()],
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | {"NUMBA_CACHE_DIR": "new.csv/cache"},
    )
    imported_packages = {
        row.split("|")[-1].strip().split(".")[0] for row in result.stderr.splitlines()
    }
    assert "typer" in imported_packages
    assert not imported_packages & {"sklearn", "numba", "plotly", "scipy", "jinja2", "statsmodels"}
