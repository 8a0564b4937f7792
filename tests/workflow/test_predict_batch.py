"""Batch prediction of a directory with truncated files, unrelated files and replicates."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import app
from tests.assertions import raises_code, warns_code
from tests.model.helpers import fit_calibration, make_mixtures, write_dataset

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.data.CalibrantWarning")
NEW = make_mixtures(3, seed=1)


@pytest.fixture(scope="module")
def model():
    return fit_calibration(make_mixtures())


@pytest.fixture(autouse=True)
def scan_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()
    for name, values in zip("ABC", NEW.X, strict=True):
        write_scan(name, values)


def write_scan(name, values):
    lines = [
        f"{position:.4f},{value:.6f}\n"
        for position, value in zip(NEW.axis.values, values, strict=True)
    ]
    Path(f"scans/{name}.csv").write_text("Wavelength (nm),Absorbance\n" + "".join(lines))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["A", "B"])
@pytest.mark.parametrize("use_wildcard", [False, True])
def test_truncated_file_affects_only_its_own_result(model, name, use_wildcard):
    path, expected = Path(f"scans/{name}.csv"), calibrant.predict(model, "scans")
    content = path.read_bytes()
    for size in [0, *range(5, 110, 4), *range(600, 620)]:
        path.write_bytes(content[:size])
        table = calibrant.predict(model, "scans/*.csv" if use_wildcard else "scans")
        valid_rows = table[table["status"] != "outlier"]
        expected_rows = expected[expected["sample"] != name]
        np.testing.assert_allclose(valid_rows["predicted"], expected_rows["predicted"])
        assert 0 < size < 100 or table["sample"].tolist() == ["A", "B", "C"]


def test_command_continues_after_a_truncated_file(model):
    model.save("model")
    lines = Path("scans/A.csv").read_text().splitlines(keepends=True)
    Path("scans/A.csv").write_text("".join(lines[:30]))
    result = CliRunner().invoke(app, ["predict", "model", "scans"])
    assert (result.exit_code, result.stdout.count("\n")) == (0, 4)
    assert "A.csv: not read: it is cut short" in result.stderr


@pytest.mark.slow
def test_table_truncated_at_any_byte_does_not_affect_other_files(model):
    content = Path(write_dataset(make_mixtures(2, seed=2), "scans/0.csv")).read_bytes()
    for size in range(0, len(content), 97):
        Path("scans/0.csv").write_bytes(content[:size])
        assert calibrant.predict(model, "scans")["predicted"][-3:].notna().all()


def test_unrelated_files_are_skipped_with_a_warning(model):
    unrelated_files = {
        "0 log.csv": "".join(f"{minute},{20 + minute / 7:.2f}\n" for minute in range(1, 40)),
        "references.csv": "sample,fat,water\nA,1.5,60\nB,2.5,61\n",
        "notes.csv": "Lamp changed on Monday\n",
        "readme.txt": "Scans of week 3.\n",
        "report.xlsx": "PK\x03\x04 not whole",
    }
    for name, text in unrelated_files.items():
        Path("scans", name).write_text(text)
    model.save("scans/model.calibrant")
    with pytest.warns() as notes:
        table = calibrant.predict("scans/model.calibrant", "scans")
    assert table["sample"].tolist() == ["A", "B", "C"]
    assert all(name in " ".join(str(note.message) for note in notes) for name in unrelated_files)


def test_spectra_on_another_axis_raise(model):
    write_dataset(replace(NEW, axis=calibrant.Axis(NEW.axis.values + 9, "nm")), "scans/other.csv")
    with raises_code("axis_differs") as caught:
        calibrant.predict(model, "scans")
    assert (Path(caught.value.source).name, caught.value.option) == ("other.csv", "resample")


@pytest.mark.parametrize("data", ["scans", "scans/*.csv"])
def test_output_in_the_input_directory_is_not_read_again(model, data):
    model.save("model")
    outputs = []
    for name in ("results", "results", "again"):
        line = f"predict model {data} --out scans/{name}.csv --overwrite"
        assert CliRunner().invoke(app, line.split()).exit_code == 0
        outputs.append(Path(f"scans/{name}.csv").read_bytes())
    assert len(set(outputs)) == 1


def test_inconsistent_scans_are_not_averaged(model):
    row = model.predict(replace(NEW, ids=["A"] * 3), average=True, spec="analyte=0:100").iloc[0]
    assert (row["status"], row["spec"]) == ("outlier", "undecided")
    assert np.isnan(row["predicted"])
    assert "its scans disagree" in row["reason"]


@pytest.mark.parametrize("n_scans", [2, 10])
def test_true_replicates_are_rarely_flagged_as_inconsistent(model, n_scans):
    table = model.predict(make_mixtures(300, seed=3, n_scans=n_scans), average=True)
    assert len(table) == 300
    assert table["reason"].str.contains("disagree").mean() < 0.01


def test_numbered_files_are_averaged_by_name_pattern(model):
    replicates = make_mixtures(1, seed=2, n_scans=2)
    for name, values in zip(
        ["A12_1", "A12_2", "S_1", "S_2"], [*replicates.X, *NEW.X], strict=False
    ):
        write_scan(name, values)
    with warns_code("file_name_unmatched") as records:
        table = calibrant.predict(model, "scans", average=True, name_pattern="{sample}_{scan}")
    assert all(name in str(records[0].message) for name in ("A.csv", "B.csv", "C.csv"))
    table = table.set_index("sample")
    assert table["n_scans"].to_dict() == {"A": 1, "A12": 2, "B": 1, "C": 1, "S": 2}
    expected = model.target().predict(replicates.X).mean()
    assert table.loc["A12", "predicted"] == pytest.approx(expected, abs=1e-3)
    assert table.loc["S", "status"] == "outlier"


def test_similar_samples_with_numbered_ids_are_not_averaged(model):
    series = replace(make_mixtures(1, n_scans=30), ids=[f"lot_{n}" for n in range(1, 31)])
    with warns_code("replicates"):
        assert len(model.predict(series, average=True)) == 30
