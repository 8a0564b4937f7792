"""Long, stacked, paired and unlabelled tables, and references that resemble channels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from calibrant import read
from calibrant.io import as_dataset, read_chunks
from tests.io import builders

AXIS = 1100 + 2 * np.arange(12)
SPECTRA = (0.5 + np.outer([1, 3, 2], np.sin(np.arange(12) / 2)) / 10).round(3)
IDS, FAT = ["a", "b", "c"], [22.5, 8.25, 14.5]
WIDE = pd.concat(
    [pd.DataFrame({"sample": IDS, "fat": FAT}), pd.DataFrame(SPECTRA, columns=AXIS)], axis=1
)
MELTED = WIDE.melt(["sample", "fat"], var_name="wavelength", value_name="absorbance")
LONG = MELTED.sort_values("sample", kind="stable")


def to_csv(frame, **options):
    return pd.DataFrame(frame).to_csv(lineterminator="\n", **{"index": False, **options})


def build_stacked_text(header, footer=""):
    blocks = (to_csv({"x": AXIS, "y": y}, header=False) for y in SPECTRA)
    return "".join(
        header.format(n) + block_text + footer for n, block_text in zip(IDS, blocks, strict=True)
    )


def build_table_text(headings, *columns):
    return to_csv(pd.DataFrame(np.column_stack(columns)), header=headings)


WITH_REFERENCES = {
    "long": to_csv(LONG),
    "long, by position": to_csv(MELTED),
    "long, shuffled": to_csv(LONG.sample(frac=1, random_state=3).sort_values("sample")),
    "long, with an index": to_csv(LONG.reset_index(drop=True), index=True),
    "long, axis first": to_csv(LONG[["wavelength", "absorbance", "fat", "sample"]]),
    "long, european": to_csv(LONG, sep=";", decimal=","),
    "long, melted": to_csv(
        WIDE.rename(columns=lambda n: f"X{n}" if n in AXIS else n).melt(["sample", "fat"])
    ),
    "long, named once": to_csv(
        LONG.mask(LONG.apply(lambda c: c.duplicated() & (c.name in ("sample", "fat"))))
    ),
    "long, unknown headings": to_csv(LONG.set_axis(["tube", "fat", "nm", "reading"], axis=1)),
    "long, with signals": to_csv(LONG.assign(dark=range(36), reference=np.arange(36) ** 2)),
    "long, concatenated": "".join(to_csv(rows) for _, rows in LONG.groupby("sample")),
    "long, with units and a total": to_csv(LONG).replace("\n", "\n,%,nm,AU\n", 1) + "Total,1,9,9\n",
    "r row names, padded": to_csv(WIDE.set_index("sample"), index=True, index_label=False).replace(
        "\n", ",\n"
    ),
    "r row names": to_csv(WIDE.set_index("sample"), index=True, index_label=False),
    "r row names, empty last column": to_csv(
        WIDE.set_index("sample").assign(remark=""), index=True, index_label=False
    ),
    "reference last, rows end in a separator": ",\n".join(
        to_csv(WIDE[["sample", *AXIS, "fat"]].rename(columns={"sample": "tube"})).split("\n")
    ).replace(",\n", "\n", 1),
    "blocks": to_csv(
        pd.concat(
            [
                WIDE.iloc[:, 2:].add_prefix("raw_") * 9,
                WIDE.rename(columns=lambda n: f"abs_{n}" if n in AXIS else n),
            ],
            axis=1,
        )
    ),
}
NAMED = {
    "stacked under titles": build_stacked_text(
        "[Header]\nTitle = {}\nPoints = 12\n\n[Data]\n", "[End]\n"
    ),
    "stacked under remarks": build_stacked_text("# {}\n"),
    "stacked under names": build_stacked_text("{}\nnm,Abs\n"),
    "stacked under headings": build_stacked_text("Wavelength,{}\n"),
    "pairs": build_table_text(
        ["nm 1", "a", "nm 2", "b", "nm 3", "c"], *(c for y in SPECTRA for c in (AXIS, y))
    ),
}
SHAPES = {
    **WITH_REFERENCES,
    **NAMED,
    "long, with no known word": to_csv(
        LONG.drop(columns="fat").assign(sample=LONG["fat"]), header=["time", "w", "v"]
    ),
    "stacked bare": build_stacked_text("\n"),
    "series": to_csv(LONG[["fat", "wavelength", "absorbance"]], header=False, sep="\t"),
    "map": "#X\t\t#Y\t\t#Wave\t\t#Intensity\n"
    + to_csv(
        LONG.assign(sample=1.5)[["sample", "fat", "wavelength", "absorbance"]],
        header=False,
        sep="\t",
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_all_table_shapes_give_the_same_spectra(save, shape):
    data = read(save(SHAPES[shape]))
    assert_array_equal(data.X, SPECTRA)
    assert_array_equal(data.axis.values, AXIS)
    has_ids = shape in {**WITH_REFERENCES, **NAMED}
    assert list(data.ids) == (IDS if has_ids else ["data_1", "data_2", "data_3"])
    targets = {
        name: list(data.reference(name))
        for name in data.columns
        if name not in data.metadata and any(data.labels(name))
    }
    assert targets == ({"fat": FAT} if shape in WITH_REFERENCES else {})


@pytest.mark.parametrize("frame", [LONG, MELTED])
@pytest.mark.parametrize("has_scan_column", [False, True])
def test_long_table_keeps_replicates_separate(save, frame, has_scan_column):
    frame = frame.assign(sample=frame["sample"].replace("b", "a"), scan=frame["sample"].map(ord))
    data = read(save(to_csv(frame.drop(columns=["fat"] if has_scan_column else ["fat", "scan"]))))
    assert_array_equal(data.X, SPECTRA)
    assert list(data.ids) == ["a", "a", "c"]


@pytest.mark.parametrize("shape", ["long", "stacked under remarks", "stacked bare"])
def test_truncated_spectrum_is_padded_with_nan(save, shape):
    data = read(save("\n".join(SHAPES[shape].splitlines()[:-3])))
    assert_array_equal(data.X[:2], SPECTRA[:2])
    assert_array_equal(data.X[2], [*SPECTRA[2, :-3], np.nan, np.nan, np.nan])


@pytest.mark.parametrize("has_headings", [False, True])
def test_each_pair_of_columns_has_its_own_axis(save, has_headings):
    frame = pd.DataFrame(
        {"Wavelength a": AXIS, "a": AXIS * 1.5 % 7, "Wavelength b": AXIS + 1, "b": SPECTRA[0]}
    )
    data = read(save(to_csv(frame, header=has_headings)), align=True)
    assert data.X.shape == (2, 11)
    assert_allclose(data.X[1], np.interp(data.axis.values, AXIS + 1, SPECTRA[0]))


@pytest.mark.parametrize("start", [400, 1100, 2010, 4000])
@pytest.mark.parametrize("order", ["2023 fat X", "fat 2023 X", "X 2023 fat", "fat X 2022 2023"])
@pytest.mark.parametrize("form", ["rows", "columns", "frame"])
def test_year_heading_is_a_reference_column(save, start, order, form):
    axis = start + 2 * np.arange(12)
    pieces = [
        pd.DataFrame(SPECTRA, columns=axis) if name == "X" else pd.DataFrame({name: FAT})
        for name in order.split()
    ]
    frame = pd.concat([pd.DataFrame({"sample": IDS}), *pieces], axis=1)
    text = to_csv(frame) if form == "rows" else to_csv(frame.T, index=True, header=False)
    data = as_dataset(frame) if form == "frame" else read(save(text))
    assert_array_equal(data.X, SPECTRA)
    assert_array_equal(data.reference("2023"), FAT)


def test_value_columns_may_precede_their_axes(save):
    text = build_table_text(
        ["a", "Wavelength a", "b", "Wavelength b"], SPECTRA[0], AXIS, SPECTRA[1], AXIS + 2
    )
    assert_array_equal(read(save(text), align=True).X, [SPECTRA[0, 1:], SPECTRA[1, :-1]])


@pytest.mark.parametrize("options", [{"orientation": "rows"}, {"channels": "1:12"}])
def test_first_spectrum_with_non_numeric_cell_is_not_a_heading(save, options):
    data = read(save(to_csv(SPECTRA, header=False).replace("0.548", "n/a", 1)), **options)
    assert_array_equal(np.isnan(data.X).sum(axis=1), [1, 0, 0])


def test_short_channel_range_stays_in_the_spectrum(save):
    axis = [1000, 1002, *AXIS[:8], 2000, 2002]
    assert_array_equal(
        read(save(build_table_text(list(map(str, axis)), SPECTRA), "a.csv")).axis.values, axis
    )


@pytest.mark.parametrize("label_type", ["text", "cells", "upright"])
def test_matlab_labels_identify_reference_columns(save, label_type):
    labels = ["fat", "water", *map(str, AXIS)]
    labels = np.array([*labels[:2], *AXIS.tolist()], object) if label_type == "cells" else labels
    matrix = np.column_stack([FAT, FAT, SPECTRA])
    data = read(
        save(
            builders.build_matlab(
                data=matrix.T if label_type == "upright" else matrix, labels=labels
            )
        )
    )
    assert_array_equal(data.X, SPECTRA)
    assert_array_equal(data.axis.values, AXIS)
    assert_array_equal(data.reference("water"), FAT)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("form", ["rows", "columns"])
@pytest.mark.parametrize("second", [1034, 1035])
def test_detector_overlap_is_cut_once(save, direction, form, second):
    axis = np.r_[1000:1042:2, second : second + 60 : 3][::direction]
    values = np.r_[np.zeros(21), np.ones(20)][::direction]
    frame = pd.DataFrame([["sample", *axis], ["a", *values]])
    data = read(save(to_csv(frame if form == "rows" else frame.T.iloc[1:], header=False)))
    assert np.count_nonzero(np.diff(data.X[0])) == 1
    assert data.axis.values[[0, -1]].tolist() == [axis[0], axis[-1]]
    assert data.notes[0].code == "overlap_merged"


def test_repeated_position_is_averaged(save):
    data = read(save("9,1\n8,2\n8,4\n7,5\n6,6\n5,7\n"))
    assert (data.X.tolist(), data.axis.values[0]) == ([[1, 3, 5, 6, 7]], 9)


def test_misplaced_positions_are_sorted_and_a_typo_is_corrected(save):
    order = [0, 1, 2, 3, 4, 6, 5, *range(7, 12)]
    assert_array_equal(read(save(to_csv(WIDE[["sample", *AXIS[order]]]))).X, SPECTRA)
    data = read(save(to_csv(WIDE).replace("1112", "1012")))
    assert_array_equal(data.X, SPECTRA)
    assert data.notes[0].code == "position_corrected"
    assert (data.notes[0].values["original"], data.notes[0].values["corrected"]) == (1012, 1112)


@pytest.mark.parametrize(
    ("axis", "unit"),
    [
        (to_csv([AXIS], header=False), None),
        (to_csv(AXIS), None),
        (to_csv({"Wavelength (nm)": AXIS}, index=True), "nm"),
        (
            to_csv(AXIS + 0.0, header=False, decimal=",", sep=";").replace("1100,0", "nm\n1100,0"),
            "nm",
        ),
        (builders.build_workbook(axis=[["cm-1", *AXIS.tolist()]]), "cm-1"),
    ],
    ids=range(5),
)
@pytest.mark.parametrize(
    "spectra",
    [
        to_csv(SPECTRA, header=False),
        to_csv(SPECTRA),
        to_csv(SPECTRA.T, header=False),
        builders.build_matlab(X=SPECTRA),
    ],
    ids=range(4),
)
def test_axis_option_reads_a_separate_file(save, spectra, axis, unit):
    path, axis = save(spectra), save(axis, "axis.csv")
    for data in (
        read(path, axis=axis),
        *read_chunks(path, axis=axis),
        as_dataset(SPECTRA, axis=axis),
    ):
        assert_array_equal(data.X, SPECTRA)
        assert (data.axis.values.tolist(), data.axis.unit) == (AXIS.tolist(), unit)


def test_channels_leave_the_other_columns_as_references(save):
    matrix = np.column_stack([FAT, SPECTRA, FAT])
    rows, columns = (
        save(to_csv(array, header=False), f"{array.shape}.csv") for array in (matrix, matrix.T)
    )
    for data in (
        read(rows, channels="2:13"),
        read(columns, channels=(2, 13), orientation="columns"),
        read(save(builders.build_matlab(X=matrix)), channels="2:13"),
        as_dataset(matrix, channels="2:13"),
        *read_chunks(rows, channels="2:13"),
    ):
        assert_array_equal(data.X, SPECTRA)
        assert [list(data.reference(name)) for name in ("column 1", "column 14")] == [FAT, FAT]


@pytest.mark.parametrize(
    ("lab", "fat"),
    [
        ("fat\n22.5\n8.25\n14.5\n", FAT),
        ("22.5\n8.25\n14.5\n", FAT),
        ("22.5,8.25,14.5\n", FAT),
        ("fat content\n22,5\n8,25\n14,5\n", FAT),
        ('"x"\n"1",22.5\n"2",8.25\n"3",14.5\n', FAT),
        ("fat\n22.5\n\n14.5\n", [22.5, np.nan, 14.5]),
        (np.array(FAT), FAT),
    ],
    ids=range(7),
)
def test_references_may_be_joined_by_row(save, lab, fat):
    lab = save(lab, "y.csv") if isinstance(lab, str) else lab
    data = read(save(to_csv(WIDE[AXIS])), references=lab, by_row=True)
    assert_array_equal(data.reference(data.columns.columns[-1]), fat)


def test_by_row_keeps_replicates_together(save):
    spectra = save(to_csv(WIDE.assign(sample=["a", "a", "c"]).drop(columns="fat")))
    data = read(spectra, references=pd.DataFrame({"fat": [1, 2]}), by_row=True)
    assert (list(data.ids), list(data.reference("fat"))) == (["a", "a", "c"], [1, 1, 2])
    lab = pd.DataFrame({"sample": ["p", "p", "q"], "fat": FAT})
    assert list(as_dataset(SPECTRA, lab, by_row=True).ids) == ["p", "p", "q"]


def test_x_and_y_may_be_two_sheets(save):
    sheets = {"y": [["fat"], *([v] for v in FAT)], "X": [AXIS.tolist(), *SPECTRA.tolist()]}
    path = save(builders.build_workbook(**sheets))
    for options in {"references": path}, {"reference_sheet": "y"}:
        data = read(path, by_row=True, **options)
        assert_array_equal(data.X, SPECTRA)
        assert_array_equal(data.reference("fat"), FAT)


def test_origin_options_reproduce_the_dataset(save, tmp_path):
    spectra = save(to_csv(np.column_stack([SPECTRA, FAT]), header=False), "scans/x.csv")
    axis, lab = save(to_csv(AXIS), "scans/axis.csv"), save("y\n1\n2\n3\n", "y.csv")
    data = read(tmp_path / "scans", references=lab, by_row=True, axis=axis, channels=(1, 12))
    assert data.origin.files == (spectra, lab, axis)
    assert data.origin.options == {"by_row": True, "axis": str(axis), "channels": "1:12"}
    assert_array_equal(read(spectra, references=lab, **data.origin.options).X, SPECTRA)
