import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from calibrant import read
from calibrant.data.messages import SampleIds
from calibrant.io.references.id_matching import match_reference_keys
from tests.assertions import raises_code
from tests.io import builders


@pytest.fixture
def read_with_references(save):
    def join(ids, references, **options):
        spectra = save("sample,900,902\n" + "".join(f"{name},1,2\n" for name in ids))
        return read(spectra, references=save(references, "lab.csv"), **options)

    return join


@pytest.mark.parametrize(
    "table",
    [
        "sample,fat\nB,8\nA,22.5\n",
        "Sample ID ; FAT ;\nB;8;\nA;22,5;\n",
        "Lab report\nOperator:,nobody\nName,Fat study\n\nsample,fat\nB,8\nA,22.5\nMean,15.25\n",
        "Results, final\n\ncode\tfat\tlot\nB\t8\tx\nA\t22.5\ty\n",
        "no,fat,tube\n1,8,B\n2,22.5,A\n",
        "sample,fat\n b ,8\na,22.5\n".encode("utf-16"),
        builders.build_workbook(
            about=[["by", "us"]], lab=[["Fat"], [], ["id", "fat"], ["B", 8], ["A", 22.5]]
        ),
    ],
    ids=range(7),
)
def test_references_join_by_id_not_by_order(read_with_references, table):
    assert_array_equal(read_with_references("ABA", table).reference("fat"), [22.5, 8, 22.5])


@pytest.mark.parametrize(
    ("ids", "keys", "expected"),
    [
        (
            ["A12.0", "A12.1", "A12_1", "A12-b", "A12 (2)", "A12_rep3", "A12_1.0"],
            ["A12"],
            ["A12"] * 7,
        ),
        (["A12_1", "A12_2"], ["A12_1", "A12_2", "A12"], ["A12_1", "A12_2"]),
        (["A12_1", "A12_2"], ["A12", "A12_2"], [None, "A12_2"]),
        (["A12_1.0", "A12_2.0"], ["A12_1", "A12_2"], ["A12_1", "A12_2"]),
        (["A12", "A121", "B_1"], ["A1", "A"], [None, None, None]),
        (["007", "7", "NA", "1E3"], ["7", "1000", "NA"], [None, "7", "NA", None]),
        (["A12a", "A12b", "A12r2", "A12/2"], ["A12"], [None] * 4),
        (["a", "A"], ["A"], [None, "A"]),
        (["ab"], ["AB", "Ab"], [None]),
    ],
)
def test_replicate_stem_matches_only_a_listed_unambiguous_key(ids, keys, expected):
    assert match_reference_keys(ids, [""] * len(ids), keys) == expected


def test_replicate_files_take_their_sample_id(save):
    for name in "A12.0", "A12.1", "A13.0", "X9.0":
        directory = save(builders.build_opus([4, 3, 2], [1, 2, 3]), f"scans/{name}").parent
    lab = save(builders.build_workbook(lab=[["Tube", "fat"], ["A12", 1.5], ["A13", 2]]), "lab.xlsx")
    data = read(directory, references=lab, id="tube")
    assert list(data.ids) == ["A12", "A12", "A13", "X9.0"]
    assert_array_equal(data.reference("fat"), [1.5, 1.5, 2, np.nan])


def test_references_may_name_the_files(save):
    for name in "a.spa", "b.SPA", "leaf100003.asd":
        directory = save(builders.build_omnic([4, 3, 2], [1, 2, 3]), f"scans/{name}").parent
    lab = pd.DataFrame({"file": ["C:\\data\\b.spa", "a.spa", "leaf1"], "fat": [2, 1, 3]})
    data = read(directory, references=lab)
    assert list(data.ids) == ["a", "b", "leaf1"]
    assert_array_equal(data.reference("fat"), [1, 2, 3])


def test_unmatched_and_conflicting_rows_are_reported(read_with_references):
    table = "id,fat\nok,1\ntwice,2\ntwice,2.0\nclash,3\nclash,4\nlow,pending\nspare,5\n,6\n"
    data = read_with_references(["ok", "twice", "clash", "low", "lost"], table)
    assert_array_equal(data.reference("fat"), [1, 2, np.nan, np.nan, np.nan])
    assert list(data.ids[data.find_unreadable_rows("fat")]) == ["clash", "low"]
    values = {note.code: note.values for note in data.notes}
    assert values["no_reference_row"]["samples"].ids == ("lost",)
    assert values["unused_reference_rows"]["samples"].ids == ("spare",)
    assert values["repeated_reference_ids"]["samples"].ids == ("twice", "clash")
    assert values["conflicting_references"]["entries"] == "clash (3 or 4)"
    assert values["non_numeric_references"]["entries"] == "low (pending)"
    assert values["reference_rows_without_id"]["key"] == "id"


def test_values_that_differ_between_tables_conflict(save):
    spectra = save("sample,fat,900,902\na,1,0,1\nb,2,0,1\nc,,0,1\n")
    data = read(spectra, references=save("sample,Fat\na,1.0\nb,9\nc,3\n", "lab.csv"))
    assert list(data.labels("fat")) == ["1.0", "2 or 9", "3"]


@pytest.mark.parametrize(
    ("table", "code", "expected_values"),
    [
        (
            "sample,fat\n7,1\n8,2\n",
            "no_matching_id",
            {"table_ids": "7, 8", "scan_ids": SampleIds(["007"], 4)},
        ),
        ("sample,fat\n007,22,5\n", "row_width_mismatch", {"location": "line 2", "actual": 3}),
        ("sample;fat\n007;1,234\n", "ambiguous_decimal", {"cell": "1,234"}),
        ("", "empty_file", {}),
    ],
)
def test_invalid_reference_table_is_rejected(read_with_references, table, code, expected_values):
    with raises_code(code, **expected_values) as caught:
        read_with_references(["007"], table)
    assert caught.value.source.endswith("lab.csv")


def test_units_and_limits_are_not_reported_as_text(save):
    spectra = save("sample,1100,1102\nA,0.1,0.2\nB,0.2,0.4\nC,0.3,0.5\nD,0.4,0.9\n")
    references = save("sample,fat\nA,5%\nB,<0.05%\nC,7%\nD,pending\n", "lab.csv")
    (note,) = read(spectra, references=references).notes
    assert (note.code, note.values["name"], note.values["entries"]) == (
        "non_numeric_references",
        "fat",
        "D (pending)",
    )
