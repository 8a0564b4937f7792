"""Synthetic files in common laboratory layouts, read through the command line."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from calibrant import read
from calibrant.cli.app import app

LAYOUTS = Path(__file__).parent / "layouts"
CASES = json.loads((LAYOUTS / "expected.json").read_text(encoding="utf-8"))
del CASES["_about"]


@pytest.mark.parametrize("name", CASES)
def test_layout_gives_the_expected_values(name, tmp_path, monkeypatch):
    case = CASES[name]
    monkeypatch.chdir(LAYOUTS / name)
    result = CliRunner().invoke(app, ["convert", *case["args"], "--out", str(tmp_path / "all.csv")])
    assert result.exit_code == 0, result.exception
    data = read(tmp_path / "all.csv")
    assert data.X.shape == (case["n_spectra"], case["n_points"])
    ends = [None, None] if data.axis.bare else data.axis.values[[0, -1]].tolist()
    assert ends == pytest.approx([case["first_x"], case["last_x"]])
    assert data.X[0].mean() == pytest.approx(case["mean_y"], rel=1e-5)
    first = [data.reference(column)[0] for column in data.columns]
    assert set(case["first_references"]) <= set(first)
