"""Only equal IDs are averaged, and ``name_pattern`` declares which names are one sample."""

import io
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import calibrant
from calibrant import CalibrantError, read
from calibrant.cli.app import app
from calibrant.io import as_dataset, tidy_table, write_csv
from tests.assertions import raises_code
from tests.model.helpers import fit_calibration, make_mixtures

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.data.CalibrantWarning")
MODEL, REPLICATES = fit_calibration(make_mixtures()), make_mixtures(1, seed=2, n_scans=8)
PATTERN = "{sample}_{scan}"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_scans(*names):
    for name, values in zip(names, REPLICATES.X, strict=False):
        (path := Path("scans", f"{name}.txt")).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, np.column_stack([REPLICATES.axis.values, values]))
    return "scans"


def write_table(name, *ids, heading="sample"):
    Path(name).write_text(f"{heading},1100,1102\n" + "".join(f"{i},0.1,0.2\n" for i in ids))
    return name


@pytest.mark.parametrize("template", ["Drum-{}", "24-000{}", "2024-03-0{}", "A12_{}", "A ({})"])
def test_different_ids_are_not_averaged(template):
    ids = [template.format(number) for number in range(1, 9)]
    table = calibrant.predict(MODEL, replace(REPLICATES, ids=ids), average=True, add="all")
    assert table["sample"].tolist() == ids
    np.testing.assert_allclose(table["predicted"], MODEL.predict(REPLICATES)["predicted"])


def test_average_is_undecided_if_one_joined_scan_fails_the_spec():
    pair = make_mixtures(2, seed=3)
    low, high = MODEL.predict(pair).sort_values("predicted").itertuples()
    direction = (pair.X[high.Index] - pair.X[low.Index]) / (high.predicted - low.predicted)
    X = np.tile(pair.X.mean(axis=0), (8, 1))
    width = MODEL.predict(replace(REPLICATES, X=X)).eval("upper - lower")[0]
    X[-1] += 1.2 * width * direction
    drums = replace(REPLICATES, X=X, ids=[f"Drum-{number}" for number in range(1, 9)])
    spec = {"analyte": (None, MODEL.predict(drums)["lower"].iloc[-1] - 0.01 * width)}
    assert MODEL.predict(drums, spec=spec)["spec"].tolist() == ["pass"] * 7 + ["fail"]
    joined = as_dataset(drums, references=pd.DataFrame({"sample": ["Drum"], "lot": ["L1"]}))
    (row,) = MODEL.predict(joined, average=True, spec=spec).itertuples()
    assert row.spec == "undecided"
    assert "one of its scans fails" in row.reason


@pytest.mark.parametrize(
    ("pattern", "name", "expected_id", "expected_columns"),
    [
        ("{material}_{number}", "wild_3", "wild_3", {"material": "wild", "number": "3"}),
        ("{material}_{number}.txt", "a_b_03", "a_b_03", {"material": "a_b", "number": "03"}),
        (PATTERN, "A_12_1", "A_12", {"scan": "1"}),
        ("{}_{Lot no}_{Sample}", "NIR_L4_A_1", "A_1", {"Lot no": "L4"}),
        ("{sample} [rep {n}]", "Käse [REP 2]", "Käse", {"n": "2"}),
    ],
)
def test_pattern_extracts_fields_from_file_names_and_ids(
    pattern, name, expected_id, expected_columns
):
    sources = [write_scans(name)]
    if not pattern.endswith(".txt"):
        Path("table.csv").write_text(f"sample,1100,1102\n{name},0.1,0.2\n", encoding="utf-8")
        sources += ["table.csv", read("table.csv"), pd.read_csv("table.csv")]
    for source in sources:
        data = as_dataset(source, name_pattern=pattern)
        assert data.ids.tolist() == [expected_id]
        assert {name: data.labels(name)[0] for name in expected_columns} == expected_columns
        assert as_dataset(data, name_pattern=pattern).ids.tolist() == [expected_id]


def test_unmatched_ids_are_kept_and_listed():
    path = write_table("data_2024.csv", "A_1", "A_2", "Drum-1", "Drum-2", "", "")
    data = read(path, name_pattern=PATTERN)
    assert data.ids.tolist() == ["A", "A", "Drum-1", "Drum-2", "data_2024_5", "data_2024_6"]
    assert data.labels("scan").tolist() == ["1", "2", "", "", "", ""]
    assert "kept whole: Drum-1, Drum-2" in data.notes[-1]


def test_file_name_gives_columns_but_never_replaces_stated_ids():
    path = write_table("wild_3.csv", "Drum-1", "Drum-2")
    assert read(path, name_pattern="{material}_{n}").labels("material").tolist() == ["wild"] * 2
    with raises_code("no_matching_name") as caught:
        read(path, name_pattern=PATTERN)
    assert "Drum-1, Drum-2" in str(caught.value.message.values["examples"])


def test_row_numbers_are_not_replicate_suffixes():
    Path("batch.csv").write_text("1100 nm,1102 nm,1104 nm\n0.1,0.2,0.3\n0.2,0.3,0.5\n")
    with raises_code("no_matching_name"):
        read("batch.csv", name_pattern=PATTERN)
    assert read("batch.csv", name_pattern="{sample}").ids.tolist() == ["batch"] * 2


def test_equal_ids_in_two_directories_are_distinct_samples():
    data = read(write_scans("lot2/s_1", "lot2/s_2", "lot3/s_3", "lot3/t_1"), name_pattern=PATTERN)
    assert data.ids.tolist() == ["lot2/s", "lot2/s", "lot3/s", "t"]


def test_declared_sample_id_keeps_its_suffix_in_a_join():
    Path("lab.csv").write_text("sample,fat\nDrum,1.5\nA,2.5\n")
    path = write_table("table.csv", "Drum-1_1", "Drum-2_1", "A_1")
    data = read(path, references="lab.csv", name_pattern=PATTERN)
    assert data.ids.tolist() == ["Drum-1", "Drum-2", "A"]
    np.testing.assert_array_equal(data.reference("fat"), [np.nan, np.nan, 2.5])


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{sample", "unmatched brace"),
        ("sample_scan", "no named field"),
        ("{sample}{scan}", "no separator"),
        ("{lot}_{LOT}", "repeats a field"),
        ("{sample}_{scan:d}", "':' or '!'"),
        ("{file}_{scan}", "Rename the field {file}"),
    ],
)
def test_invalid_pattern_is_an_error(pattern, message):
    with pytest.raises(CalibrantError, match=message) as error:
        read(write_scans("A_1"), name_pattern=pattern)
    assert error.value.option == "name_pattern"
    assert error.value.code in ("invalid_name_pattern", "name_field_conflict")


def test_command_averages_declared_replicates_and_counts_a_damaged_one():
    MODEL.save("model.calibrant")
    write_scans("A_1", "A_2", "B_1")
    Path("scans/A_3.txt").touch()
    command = ["predict", "model.calibrant", "scans", "--average", "--keep", "scan"]
    result = CliRunner().invoke(app, [*command, "--name-pattern", PATTERN])
    table = pd.read_csv(io.StringIO(result.stdout))
    assert table[["sample", "n_scans", "scan"]].to_numpy().tolist() == [
        ["A", 2, "1; 2; 3"],
        ["B", 1, "1"],
    ]
    assert "1 of 3 scans left out" in table["reason"][0]
    expected = MODEL.predict(REPLICATES)["predicted"][:2].mean()
    assert table["predicted"][0] == pytest.approx(expected)


@pytest.mark.slow
def test_fit_records_the_pattern_and_counts_samples():
    data = make_mixtures(20, n_scans=2)
    ids = [f"{name}_{index % 2}" for index, name in enumerate(data.ids)]
    write_csv(tidy_table(replace(data, ids=ids)), "table.csv")
    study = {"search": [{"models": ["PLS"]}]}
    calibrant.fit("table.csv", "analyte", study=study, jobs=1, out="out", name_pattern=PATTERN)
    recorded = tomllib.loads(Path("out/study.toml").read_text("utf-8"))
    assert recorded["reading"] == {"name_pattern": PATTERN}
    assert set(pd.read_csv("out/predictions.csv", dtype=str)["sample"]) == set(data.ids)
