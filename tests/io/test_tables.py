import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from calibrant import CalibrantError, read
from calibrant.data.messages import Option
from calibrant.io import as_dataset, read_chunks, read_table
from calibrant.io.tables import delimited, numbers
from tests.assertions import raises_code
from tests.io.builders import build_workbook

CLEAN = "sample,fat,1100,1102,1104\nµ1,22.5,0.25,0.5,1.125\n007,8,-0.75,0.125,2\n"
VALUES = [[0.25, 0.5, 1.125], [-0.75, 0.125, 2]]
ROWS = [["sample", "fat", 1100, 1102, 1104], ["µ1", 22.5, *VALUES[0]], ["007", 8, *VALUES[1]]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def map_lines(transform):
    return "\n".join(transform(line) for line in CLEAN.splitlines())


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": "\n".join('"' + r.replace(";", '","') + '"' for r in EUROPEAN.split()),
    "declared separator": "sep=;\n" + EUROPEAN,
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "latin-1": CLEAN.encode("latin-1"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "trailing separators": map_lines(lambda line: line + ",,"),
    "trailing separators below": CLEAN.replace("5\n", "5,\n"),
    "empty first column": map_lines(lambda line: "," + line),
    "padded": CLEAN.replace(",", " , "),
    "titles": "Fat study, 2024\nRange,1100,1104\n,,,,\n\n" + CLEAN,
    "remarks": "# exported\n" + CLEAN.replace("\n007", "\n# night shift\n\n007") + "End of file",
    "totals": CLEAN + "Total,30.5,-0.5,0.625,3.125\n",
    "repeated headings": CLEAN.replace("\n007", "\nsample,fat,1100,1102,1104\n007"),
    "letter case": CLEAN.replace("sample,fat", " Sample ID , FAT"),
    "units": CLEAN.replace("1100,1102,1104", "1100.0 nm,1102nm,1104 (nm)"),
    "row of units": CLEAN.replace("\nµ", "\n,%,Abs,Abs,Abs\nµ"),
    "orange": CLEAN.replace("\nµ", "\nstring" + ",continuous" * 4 + "\nmeta,class,,,\nµ"),
    "two heading rows": CLEAN.replace("sample,fat", "sample,fat,,,\n,"),
    "r prefix": CLEAN.replace(",110", ",X110"),
    "unit prefix": CLEAN.replace(",110", ",nm_110"),
    "grouped headings": CLEAN.replace("1100,1102,1104", '"1,100","1,102","1,104"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "references last": "1100,1102,1104,fat,id\n.25,.5,1.125,22.5,µ1\n-.75,.125,2,8,007",
    "r row names": "fat\t1100\t1102\t1104\n" + CLEAN.partition("\n")[2].replace(",", "\t"),
    "columns": "\n".join(",".join(map(str, column)) for column in zip(*ROWS, strict=True)),
    "workbook": build_workbook(notes=[["read me"]], spectra=[["A title"], [], *ROWS]),
    "workbook in columns": build_workbook(spectra=list(zip(*ROWS, strict=True))),
}


@pytest.mark.parametrize("form", FORMS)
def test_all_table_dialects_give_the_same_data(save, form):
    data = read(save(FORMS[form]))
    assert_array_equal(data.X, VALUES)
    assert_array_equal(data.axis.values, [1100, 1102, 1104])
    assert_array_equal(data.reference("fat"), [22.5, 8])
    assert list(data.ids) == ["µ1", "007"]
    assert data.columns.shape == (2, 1)


@pytest.mark.parametrize(
    ("text", "unit", "quantity"),
    [
        ("400,0.5\n402,0.25\n404,1\n", None, None),
        ("400,0;0,5\n402,0;0,25\n404,0;1\n", None, None),
        ("400,0 0,5\n402,0 0,25\n404,0 1\n", None, None),
        ("  400  .5\n  402  .25\n  404  1\n# end\n", None, None),
        ("Made today,\nnm,%T\n400,0.5\n402,0.25\n404,1\n", "nm", "transmittance"),
        ('"a - RawData"\n"Wavelength nm.","Abs."\n400,.5\n402,.25\n404,1', "nm", "absorbance"),
        ("Abs,nm\n.5,400\n.25,402\n1,404", "nm", "absorbance"),
        ("nm,A\n-,-\n400,.5\n402,.25\n404,1", "nm", "absorbance"),
        ("Pixel,Raman shift,Counts\n0,400,.5\n1,402,.25\n2,404,1", "cm-1", "intensity"),
        (
            "XUNITS\t1/CM\nYUNITS\tABSORBANCE\nNPOINTS\t3\nXYDATA\n400\t.5\n402\t.25\n404\t1\n\n"
            "[Comments]\nOperator\tnobody\n",
            "cm-1",
            "absorbance",
        ),
    ],
)
def test_two_column_file_is_one_spectrum(save, text, unit, quantity):
    data = read(save(text, "A12.txt"))
    assert_array_equal(data.X, [[0.5, 0.25, 1]])
    assert_array_equal(data.axis.values, [400, 402, 404])
    assert (list(data.ids), data.axis.unit, data.quantity) == (["A12"], unit, quantity)


def test_pairs_of_columns_share_their_axis(save):
    text = "a,,b,\nWavelength (nm),Abs,Wavelength (nm),Abs\n400,1,400,4\n402,2,402,5\n404,3,404,6"
    data = read(save(text))
    assert_array_equal(data.X, [[1, 2, 3], [4, 5, 6]])
    assert (list(data.ids), data.quantity) == (["a", "b"], "absorbance")


@pytest.mark.parametrize(
    ("corner", "headings", "row_labels", "is_row_oriented"),
    [
        ("sample", [1100, 1102, 1104], [1, 2, 3], True),
        ("sample", [1100, 1102, 1104], [101, 102, 103], True),
        ("", [1100, 1102, 1104], [0, 1, 2], True),
        ("wavelength", [101, 102, 103], [1100, 1102, 1104], False),
        ("", [1, 2, 3], [1100, 1102, 1104], False),
    ],
)
def test_sample_numbers_are_distinguished_from_the_axis(
    save, corner, headings, row_labels, is_row_oriented
):
    frame = pd.DataFrame(
        [[0, 0, 1.5], [0, 1, 0.5], [1, 0, 0.5]], pd.Index(row_labels, name=corner), headings
    )
    data = read(save(frame.to_csv()))
    assert_array_equal(data.X, frame if is_row_oriented else frame.T)
    assert_array_equal(data.axis.values, [1100, 1102, 1104])


def test_axis_heading_after_row_index_sets_the_orientation(save):
    data = read(save(",wavelength,101,102\n0,400,1,4\n1,402,2,5\n2,404,3,6\n"))
    assert_array_equal(data.X, [[1, 2, 3], [4, 5, 6]])
    assert list(data.ids) == ["101", "102"]


def test_references_may_follow_spectra_in_columns(save):
    data = read(save("sample,a,b\n400,1,4\n402,2,5\n404,3,6\nfat,1,2\nC16,7,8\n"))
    assert_array_equal(data.X, [[1, 2, 3], [4, 5, 6]])
    assert_array_equal(data.reference("C16"), [7, 8])


def test_ambiguous_orientation_requires_the_option(save):
    path = save(",400,410,420\n10,1,2,3\n20,4,5,6\n30,7,8,9\n")
    with raises_code("ambiguous_orientation", orientation_option=Option("orientation", "rows")):
        read(path)
    assert_array_equal(read(path, orientation="rows").X[0], [1, 2, 3])
    assert_array_equal(read(path, orientation="columns").X[0], [1, 4, 7])


def test_ambiguous_decimal_mark_requires_the_option(save):
    path = save("sample;1100;1102\na;1,234;2,345\n")
    with raises_code("ambiguous_decimal", cell="1,234", as_decimal="1.234", as_integer="1234"):
        read(path)
    assert_array_equal(read(path, decimal="comma").X, [[1.234, 2.345]])
    assert_array_equal(read(path, decimal="point").X, [[1234, 2345]])


def test_grouping_mark_is_inferred_from_other_cells(save):
    assert_array_equal(read(save("id;900;902\na;1.234;2.345,5\n")).X, [[1234, 2345.5]])


def test_headings_may_use_another_decimal_mark(save):
    for decimal in None, "comma":
        data = read(save("id;998.250;1000.250\na;0,5;1,25\n"), decimal=decimal)
        assert_array_equal(data.axis.values, [998.25, 1000.25])
    with raises_code("ambiguous_decimal", cell="1.100"):
        read(save("id;fat;1.100;1.102\na;2.5;0,5;1,25\n"))


def test_malformed_position_heading_is_reported(save):
    assert "'about 1100'" in read(save(CLEAN.replace("1100", "about 1100"))).notes[0]


def test_empty_first_value_keeps_its_position(save):
    assert_array_equal(read(save("nm,A\n400,\n402,1\n404,2")).X, [[np.nan, 1, 2]])


def test_first_spectrum_is_not_parsed_as_the_axis(save):
    path = save("a,0.21,0.25,0.32,0.33\nb,0.22,0.27,0.33,0.35\n")
    with raises_code("no_axis"):
        read(path)
    data = read(path, orientation="rows")
    assert (list(data.ids), data.axis.bare, data.X[0, 0]) == (["a", "b"], True, 0.21)


def test_headings_sort_as_numbers(save):
    data = read(save("id,1000,1002,998\na,2,3,1\n"))
    assert_array_equal(data.axis.values, [998, 1000, 1002])
    assert_array_equal(data.X, [[1, 2, 3]])


def test_ids_and_labels_stay_text(save):
    rows = ["007,<0.05", "7,007", "NA,NA", "1E3,", '"a, ""b""\nc",1', "#5,2"]
    data = read(save("sample,fat,900,902\n" + "".join(f"{row},1,2\n" for row in rows)))
    assert list(data.ids) == ["007", "7", "NA", "1E3", 'a, "b"\nc', "#5"]
    assert list(data.labels("fat")) == ["<0.05", "007", "NA", "", "1", "2"]


def test_class_in_first_column_is_not_the_id(save):
    data = read(save("kind,C16,C18,900,902\noil,1,2,3,4\noil,5,6,7,8\n", "run.csv"))
    assert (list(data.ids), list(data.columns)) == (["run_1", "run_2"], ["kind", "C16", "C18"])
    assert list(read(data.source, id="KIND").ids) == ["oil", "oil"]


def test_encoding_option_is_applied(save):
    path = save(CLEAN.replace("µ1", "样品").encode("gbk"))
    assert read(path, encoding="gbk").ids[0] == "样品"


@pytest.mark.parametrize(
    ("text", "options", "code", "detail"),
    [
        (CLEAN[:-9], {}, "row_width_mismatch", "line 3 has 3 cells where 5 are expected"),
        (CLEAN.replace(".", ","), {}, "row_width_mismatch", "line 2 has 9 cells.*decimal commas"),
        (CLEAN.replace("1104", "1102"), {}, "repeated_positions", "1102"),
        (CLEAN.replace("1102,1104", "1102 nm,1104 cm-1"), {}, "mixed_axis_units", "cm-1, nm"),
        (CLEAN.replace("007", '"007'), {}, "unclosed_quote", "line 3"),
        (CLEAN.partition("\n")[0], {}, "header_only", "data.csv"),
        (CLEAN, {"id": "sampel"}, "unknown_name", "Did you mean 'sample'"),
        ("sample,fat,water\n1,22.5,60\n2,8,70\n3,9,71\n", {}, "no_spectra", "`references`"),
        ("code,fat,water\nA,22.5,60\nB,8,70\nC,9,71\n", {}, "no_spectra", "`references`"),
        ("400,1\n402,2\noops,3\n406,4\n408,4\n", {}, "axis_interrupted", "line 3"),
        ("400,1\n402,2\n404,3\n40", {}, "row_width_mismatch", "line 4 has 1 cells"),
        (
            "id,quantity,900,902\na,absorbance,1,2\nb,reflectance,1,2",
            {},
            "several_quantities",
            "absorbance.*reflectance",
        ),
    ],
    ids=range(12),
)
def test_malformed_table_is_rejected(save, text, options, code, detail):
    with raises_code(code) as caught:
        read(save(text), **options)
    assert caught.match(detail)
    assert "data.csv" in str(caught.value)


@pytest.mark.parametrize("bulk_threshold", [10, 10**6])
@pytest.mark.parametrize("cell", ["", "n/a", "inf", "1_0", "#DIV/0!", "1.2.3"])
def test_non_numeric_cell_gives_a_single_nan(save, monkeypatch, bulk_threshold, cell):
    monkeypatch.setattr(numbers, "_BULK_CHARACTERS", bulk_threshold)
    data = read(save(CLEAN.replace(",2\n", f",{cell}\n")))
    assert_array_equal(data.X, [VALUES[0], [-0.75, 0.125, np.nan]])
    assert data.notes[0].code == "non_numeric_cells"
    assert "line 3, column 5" in data.notes[0]


@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,"])
def test_batched_reading_equals_unbatched(save, monkeypatch, separator, decimal):
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 3000)
    monkeypatch.setattr(numbers, "_BULK_CHARACTERS", 500)
    monkeypatch.setattr("calibrant.io.reader._CHUNK_VALUES", 300)
    X = np.random.default_rng(0).normal(size=(200, 12))
    ids = [f"s\n{n}" if n % 3 else f"s{n}" for n in range(200)]
    frame = pd.DataFrame(X, pd.Index(ids, name="sample"), range(900, 924, 2))
    path = save(frame.to_csv(sep=separator, decimal=decimal))
    chunks = list(read_chunks(path))
    assert len(chunks) > 3
    assert [name for chunk in chunks for name in chunk.ids] == ids
    assert_allclose(np.vstack([chunk.X for chunk in chunks]), X, rtol=0, atol=1e-15)
    assert_allclose(read(path).X, X, rtol=0, atol=1e-15)


def test_read_chunks_gives_nan_for_a_malformed_row(save):
    (chunk,) = read_chunks(save(CLEAN + "short,1,2\nlong,1,2,3,4,5\nempty,,,,\n"))
    assert list(chunk.ids) == ["µ1", "007", "short", "long", "empty"]
    assert_array_equal(chunk.X, VALUES + [[np.nan] * 3] * 3)


@pytest.mark.slow
def test_reading_plain_csv_imports_no_optional_library(save):
    code = (
        "import sys, pandas; before = set(sys.modules); from calibrant import read; "
        "read(sys.argv[1]); new = {name.partition('.')[0] for name in set(sys.modules) - before}; "
        "print(*sorted(new - sys.stdlib_module_names - {'numpy', 'pandas', 'pyarrow'}))"
    )
    command = [sys.executable, "-c", code, save(CLEAN.replace("µ", "u"))]
    assert subprocess.check_output(command, text=True).split() == ["calibrant"]


def test_frames_and_arrays_become_datasets(save):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0])
    for data in as_dataset(frame), as_dataset(frame.set_index("sample")):
        assert_array_equal(data.X, VALUES)
        assert_array_equal(data.reference("fat"), [22.5, 8])
        assert list(data.ids) == ["µ1", "007"]
    assert as_dataset(np.array(VALUES[0])).axis.bare
    assert as_dataset(as_dataset(np.array(VALUES)).spectra).axis.bare
    assert as_dataset(data) is data
    with raises_code("no_spectra"):
        as_dataset(frame[["sample", "fat"]])


def test_read_table_returns_text_with_decimal_points(save):
    table = read_table(save("Errors\n\nmethod;PLS;SVR;\n007;1,5;<0,05;\nb;2\n"))
    assert table.to_dict("list") == {
        "method": ["007", "b"],
        "PLS": ["1.5", "2"],
        "SVR": ["<0,05", ""],
    }


def test_mistyped_option_value_gets_a_suggestion(save):
    with pytest.raises(CalibrantError, match="Did you mean 'columns'"):
        read(save(CLEAN), orientation="column")
