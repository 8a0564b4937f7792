"""Commented headings, merged worksheet cells, and Ocean's JCAMP-DX counts."""

import zipfile

import numpy as np
import pytest
from openpyxl import Workbook

from calibrant import read

AXIS = np.arange(4000.0, 4400.0, 8)
SPECTRA = np.random.default_rng(0).uniform(0.4, 0.7, (4, len(AXIS))).round(6)
POSITIONS = AXIS.tolist()


@pytest.mark.parametrize("marker", ["# ", "## ", "% ", "// ", "#", ""])
@pytest.mark.parametrize(
    "header",
    [
        "Wavenumber Absorbance",
        "Exported today\nWavenumber Absorbance",
        "Wavenumber (cm-1) Absorbance",
        "Raman Shift Intensity",
        "Exported today",
    ],
)
def test_heading_does_not_swap_axis_and_values(tmp_path, header, marker):
    path = tmp_path / "scan.txt"
    np.savetxt(path, np.column_stack([AXIS, SPECTRA[0]]), "%f", header=header, comments=marker)
    data = read(path)
    np.testing.assert_array_equal(data.axis.values, AXIS)
    np.testing.assert_array_equal(data.X, SPECTRA[:1])
    assert data.ids.tolist() == ["scan"]


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("reference_names", [[], ["fat"]])
@pytest.mark.parametrize("title", ["", "Spectra of March 2024\n"])
def test_commented_positions_stay_above_their_columns(tmp_path, delimiter, reference_names, title):
    path, fat = tmp_path / "table.txt", [3.5, 4.5, 2.5, 8.5]
    table = np.column_stack([*[fat] * len(reference_names), SPECTRA])
    header = delimiter.join([*reference_names, *map(str, POSITIONS)])
    np.savetxt(path, table, "%f", delimiter, header=header)
    path.write_text(title + path.read_text())
    data = read(path)
    np.testing.assert_array_equal(data.axis.values, AXIS)
    np.testing.assert_array_equal(data.X, SPECTRA)
    assert [data.reference(name).tolist() for name in data.columns] == [fat] * len(reference_names)


def test_commented_data_point_is_not_read(tmp_path):
    path = tmp_path / "scan.txt"
    np.savetxt(path, np.column_stack([AXIS, SPECTRA[0]]), "%f", header="3992.0 0.5")
    np.testing.assert_array_equal(read(path).axis.values, AXIS)


def write_workbook(path, rows, merged_ranges):
    workbook = Workbook()
    for row in rows:
        workbook.active.append(row)
    for merged_range in merged_ranges:
        workbook.active.merge_cells(merged_range)
    workbook.save(path)
    return path


@pytest.mark.parametrize(
    ("header_rows", "header_ranges"),
    [
        ([["Spectra of March"], ["sample", "lot", *POSITIONS]], ["A1:AZ1"]),
        ([["sample", "lot", "Absorbance"], ["", "", *POSITIONS]], ["A1:A2", "B1:B2", "C1:AZ1"]),
        ([["sample", "lot", "Wavenumber"], ["", "", *POSITIONS]], ["A1:A2", "B1:B2", "C1:AZ1"]),
        ([["Lab", "", "Spectrum"], ["sample", "lot", *POSITIONS]], ["A1:B1", "C1:AZ1"]),
        ([["sample", "lot", *POSITIONS], ["", "", *["cm-1"] * len(AXIS)]], ["A1:A2", "B1:B2"]),
    ],
)
def test_merged_cells_fill_their_rows(tmp_path, header_rows, header_ranges):
    labels = [["A", "L1"], ["", ""], ["B", ""], ["C", "L2"]]
    rows = [[*label, *spectrum] for label, spectrum in zip(labels, SPECTRA.tolist(), strict=True)]
    ranges = [*header_ranges, "A3:A4", "B3:B5", "B6:B9"]
    data = read(write_workbook(tmp_path / "book.xlsx", [*header_rows, *rows], ranges))
    assert data.ids.tolist() == ["A", "A", "B", "C"]
    assert data.labels("lot").tolist() == ["L1", "L1", "L1", "L2"]
    np.testing.assert_allclose(data.X, SPECTRA)


def test_merged_cells_fill_their_columns(tmp_path):
    rows = [["Wavenumber", "A", "", "B", ""], *np.column_stack([AXIS, SPECTRA.T]).tolist()]
    data = read(write_workbook(tmp_path / "book.xlsx", rows, ["B1:C1", "D1:E1"]))
    assert data.ids.tolist() == ["A", "A", "B", "B"]


def test_merged_references_below_an_empty_margin(tmp_path, save):
    spectra = save("sample,1100,1102\nA,0.1,0.2\nB,0.2,0.3\nC,0.3,0.5\n")
    rows = [[], [None, "sample", "fat", "water"], [], [None, "A", 3.5, 60]]
    rows += [[None, "B", None, 61], [None, "C", None, 62]]
    ranges = ["B2:B3", "C2:C3", "D2:D3", "C4:C5"]
    data = read(spectra, references=write_workbook(tmp_path / "lab.xlsx", rows, ranges))
    np.testing.assert_array_equal(data.reference("fat"), [3.5, 3.5, np.nan])


def test_merged_cells_of_opendocument(tmp_path, save):
    def format_cell(text, attributes=""):
        start = f'<table:table-cell office:value-type="string" {attributes}>'
        return f"{start}<text:p>{text}</text:p></table:table-cell>"

    rows = [
        format_cell("sample") + format_cell("lot"),
        format_cell("A") + format_cell("L1", 'table:number-rows-spanned="2"'),
        format_cell("B") + "<table:covered-table-cell/>",
        format_cell("C") + "<table:table-cell/>",
    ]
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "lab.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            '<table:table table:name="lab"><table:table-row table:number-rows-repeated="2">'
            "<table:table-cell/></table:table-row>"
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    spectra = save("sample,1100,1102\nA,0.1,0.2\nB,0.2,0.3\nC,0.3,0.5\n")
    assert read(spectra, references=tmp_path / "lab.ods").labels("lot").tolist() == ["L1", "L1", ""]


@pytest.mark.parametrize(
    ("y_units", "options", "quantity", "expected"),
    [
        ("Transmission (%)", {}, "transmittance", [np.nan, 10, 100]),
        ("Reflection (%)", {}, "reflectance", [np.nan, 10, 100]),
        ("Absorbance (OD)", {}, "absorbance", [np.nan, 1, 0]),
        ("Intensity (counts)", {}, "intensity", [150, 200, 2100]),
        ("Transmission (%)", {"quantity": "intensity"}, "intensity", [150, 200, 2100]),
        ("Transmission (%)", {"block": 2}, "intensity", [100, 100, 100]),
    ],
)
def test_ocean_counts_become_the_stated_quantity(save, y_units, options, quantity, expected):
    counts = {"PROCESSED": [150, 200, 2100], "DARK": [100] * 3, "REFERENCE": [100, 1100, 2100]}
    blocks = "".join(
        f"##TITLE= SPECTRA: {name} SPECTRUM\n##JCAMP-DX= 5\n##ORIGIN= OCEANOPTICS EXPORT\n"
        f"##XUNITS= NANOMETERS\n##YUNITS= {y_units}\n##XYPOINTS= (XY..XY)\n"
        + "".join(f"{400 + index}.0, {value}.0\n" for index, value in enumerate(values))
        + "##END=\n"
        for name, values in counts.items()
    )
    text = f"##TITLE= SPECTRUM\n##DATA TYPE= LINK\n##BLOCKS= 3\n{blocks}##END=\n"
    data = read(save(text, "scan.jdx"), **options)
    assert data.quantity == quantity
    np.testing.assert_allclose(data.X[0], expected, atol=1e-12)
