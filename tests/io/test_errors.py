"""An ambiguous file is rejected, and the option that the error names reads it correctly."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from calibrant import CalibrantError, read
from calibrant.data.messages import Option
from tests.assertions import raises_code
from tests.io import builders
from tests.io.test_shapes import AXIS, FAT, IDS, LONG, SPECTRA, WIDE, build_table_text, to_csv

UNLABELED = to_csv(SPECTRA, header=False)
WITH_FAT = np.column_stack([SPECTRA, FAT])
SHEET = [list(WIDE), *WIDE.to_numpy().tolist()]
LAB = [["sample", "fat"], *map(list, zip(IDS, FAT, strict=True))]
TREATED = WIDE[AXIS].add_prefix("snv_") * 2
SQUARE = np.arange(9.0).reshape(3, 3) ** 2 % 7
CARY = "a,,b,,c,\nnm,Abs,nm,%T,nm,%T\n" + to_csv(
    np.column_stack([AXIS, SPECTRA[0], AXIS, SPECTRA[1], AXIS + 1, SPECTRA[2]]), header=False
)

# Each case: file contents, the option that the error names, a value, and the expected spectra.
AMBIGUOUS_CASES = {
    "orientation": (
        build_table_text(["", "400", "410", "420"], [10, 20, 30], SQUARE),
        "orientation",
        "rows",
        SQUARE,
    ),
    "bare rows": (UNLABELED, "orientation", "rows", SPECTRA),
    "bare columns": (to_csv(SPECTRA.T, header=False), "orientation", "columns", SPECTRA),
    "one row": (to_csv(SPECTRA[:1], header=False), "orientation", "rows", SPECTRA[:1]),
    "one column": (to_csv(SPECTRA[0], header=False), "orientation", "columns", SPECTRA[:1]),
    "one headed column": (to_csv({"abs": SPECTRA[0]}), "orientation", "columns", SPECTRA[:1]),
    "one column with commas": (
        to_csv(SPECTRA[0], header=False, sep=";", decimal=","),
        "orientation",
        "columns",
        SPECTRA[:1],
    ),
    "bare with references": (to_csv(WITH_FAT, header=False), "channels", "1:12", SPECTRA),
    "bare after references": (
        to_csv(np.column_stack([[40, 30, 20], SPECTRA]), header=False),
        "channels",
        "2:13",
        SPECTRA,
    ),
    "counted with references": (to_csv(WITH_FAT), "channels", "1:12", SPECTRA),
    "matlab with references": (builders.build_matlab(X=WITH_FAT), "channels", "1:12", SPECTRA),
    "worded headings": (
        build_table_text(list("abcdefghijkl"), SPECTRA),
        "channels",
        "1:12",
        SPECTRA,
    ),
    "year": (to_csv(WIDE.assign(**{"2023": 0.5})), "channels", "3:14", SPECTRA),
    "unheaded classes": (
        build_table_text(["", *map(str, AXIS)], [1, 2, 1], SPECTRA),
        "id",
        "none",
        SPECTRA,
    ),
    "unheaded replicates": (
        build_table_text(["", *map(str, AXIS)], [1, 2, 1], SPECTRA),
        "id",
        "column 1",
        SPECTRA,
    ),
    "sheets": (builders.build_workbook(train=SHEET, test=SHEET[:2]), "sheet", "train", SPECTRA),
    "prefixed blocks": (
        to_csv(pd.concat([WIDE[AXIS].add_prefix("msc_"), TREATED], axis=1)),
        "block",
        "snv",
        2 * SPECTRA,
    ),
    "repeated blocks": (
        to_csv(pd.concat([WIDE, 2 * WIDE[AXIS]], axis=1)),
        "block",
        "2",
        2 * SPECTRA,
    ),
    "long values": (
        to_csv(LONG.rename(columns={"absorbance": "p"}).assign(q=np.arange(36) ** 2)),
        "block",
        "p",
        SPECTRA,
    ),
    "unheaded signals": (
        "".join(f"{key}= 1\n" for key in "abcdef")
        + to_csv(np.column_stack([AXIS, *SPECTRA]), header=False),
        "block",
        "3",
        SPECTRA[2:],
    ),
    "spectrometers": (builders.build_avantes(AXIS, SPECTRA[:2]), "block", "U1", 100 * SPECTRA[1:2]),
    "quantities": (CARY, "quantity", "absorbance", SPECTRA[:1]),
    "repeats": ("id,900,902,902\na,1,2,4\n", "align", True, [[1, 3]]),
    "scans": (
        [build_table_text(["nm", "I0", "It"], AXIS, AXIS % 7, y) for y in [*SPECTRA] * 2],
        "block",
        "It",
        [*SPECTRA] * 2,
    ),
}


def get_mentioned_option_names(error):
    """Return the names of the options that the message of ``error`` mentions."""
    return {part.name for part in error.message.iter_parts() if isinstance(part, Option)}


def get_read_error(*paths, **options):
    with pytest.raises(CalibrantError) as caught:
        read(*paths, **options)
    error = caught.value
    assert error.option is None or error.option in get_mentioned_option_names(error)
    assert "--" not in error.message.template
    return error


@pytest.mark.parametrize("case", AMBIGUOUS_CASES)
def test_option_named_by_error_resolves_the_ambiguity(save, case):
    contents, option, value, spectra = AMBIGUOUS_CASES[case]
    contents = contents if isinstance(contents, list) else [contents]
    paths = [save(content, f"{index}.rfl8") for index, content in enumerate(contents)]
    error = get_read_error(*paths)
    assert error.option == option
    assert value is True or value in error.choices
    assert_allclose(read(*paths, **{option: value}).X, spectra, rtol=1e-6)
    for choice in error.choices:
        align = f"{choice} with --align" in error.message.format_for_cli()
        assert np.isfinite(read(*paths, **{option: choice}, align=align).X).all()
    assert get_mentioned_option_names(error) <= {option, "align", "references", "orientation"}


def test_several_sheets_of_references_need_the_option(save):
    spectra = save(to_csv(WIDE.drop(columns="fat")))
    tubes = [["sample", "lot"], *([name, "x"] for name in IDS)]
    lab = save(builders.build_workbook(tubes=tubes, old=LAB[:3], new=LAB), "lab.xlsx")
    error = get_read_error(spectra, references=lab)
    assert (error.option, error.choices) == ("reference_sheet", ("old", "new"))
    assert_allclose(read(spectra, references=lab, reference_sheet="new").reference("fat"), FAT)


def test_by_row_is_suggested_only_if_row_counts_match(save):
    spectra, lab = save(to_csv(WIDE[AXIS])), pd.DataFrame({"fat": FAT})
    assert get_read_error(spectra, references=lab).option == "by_row"
    assert "by_row" not in get_mentioned_option_names(get_read_error(spectra, references=lab[:2]))
    with raises_code("rows_differ", row_count=2, spectrum_count=3):
        read(spectra, references=lab[:2], by_row=True)


def test_by_row_never_overrides_matching_ids(save):
    lab = WIDE[["sample", "fat"]][::-1]
    assert (
        get_read_error(save(to_csv(WIDE)), references=lab, by_row=True).code == "row_order_conflict"
    )


def test_error_suggests_no_ineffective_option(save):
    disjoint_paths = [
        save(builders.build_two_column_csv(AXIS + shift, SPECTRA[0]), f"{shift}.csv")
        for shift in (0, 500)
    ]
    assert not get_mentioned_option_names(get_read_error(*disjoint_paths))
    assert "orientation" not in get_mentioned_option_names(
        get_read_error(save(to_csv(WIDE[["sample", "fat"]])))
    )


@pytest.mark.parametrize(
    ("options", "code", "expected_values"),
    [
        ({"channels": "5"}, "invalid_channel_range", {}),
        ({"channels": "0:5"}, "invalid_channel_range", {}),
        ({"channels": "1:13"}, "channels_out_of_range", {"column_count": 12}),
        (
            {"axis": to_csv(AXIS[1:]), "orientation": "rows"},
            "axis_length_mismatch",
            {"point_count": 12, "position_count": 11},
        ),
        ({"axis": UNLABELED}, "invalid_axis_file", {}),
    ],
)
def test_invalid_options_are_rejected(save, options, code, expected_values):
    if "axis" in options:
        options = {**options, "axis": save(options["axis"], "axis.csv")}
    with raises_code(code, **expected_values) as caught:
        read(save(UNLABELED), **options)
    assert caught.value.option in get_mentioned_option_names(caught.value)
