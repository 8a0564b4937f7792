import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from calibrant import CalibrantError, read
from calibrant.data import Monitor
from calibrant.data.messages import Option
from calibrant.io import as_dataset, read_chunks
from tests.assertions import get_codes, raises_code
from tests.io import builders

X = np.arange(4000.0, 3980, -2)
Y = np.arange(10) / 8


@pytest.fixture
def scan_directory(save):
    for number in (10, 2, 1):
        path = save(builders.build_omnic(X, Y + number), f"scans/A{number}.spa")
    return path.parent


def test_directory_is_read_in_natural_order_with_progress(scan_directory):
    steps = []
    monitor = Monitor()
    monitor.progress = lambda stage, *step: steps.append(step)
    data = read(scan_directory, monitor=monitor)
    assert list(data.ids) == ["A1", "A2", "A10"]
    assert_array_equal(data.X[:, 0], [1, 2, 10])
    assert steps == [(1, 3), (2, 3), (3, 3)]
    assert list(read(scan_directory / "A1*", scan_directory / "A1.spa").ids) == ["A1", "A10"]


def test_non_sample_files_are_skipped_with_a_note(scan_directory, save):
    save(b"\0\1\2\3", "scans/.DS_Store")
    save("Measured on Monday", "scans/readme.txt")
    save(builders.build_opus(X, Y, ["ScRf"]), "scans/air.0")
    lab = save("sample,fat\nA1,1\nA2,2\nA10,3\n", "scans/lab.csv")
    data = read(scan_directory, references=lab)
    assert len(data) == 3
    assert get_codes(data.notes) == ["file_skipped"] * 2
    assert [note.source for note in data.notes] == [
        str(scan_directory / "air.0"),
        str(scan_directory / "readme.txt"),
    ]
    assert data.notes[0].values["error"].code == "background"


@pytest.mark.parametrize("size", [0, 10, 400])
def test_corrupt_file_raises_in_read_and_gives_nan_in_chunks(scan_directory, save, size):
    save(builders.build_omnic(X, Y)[:size], "scans/A0.spa")
    with pytest.raises(CalibrantError, match=r"A0\.spa"):
        read(scan_directory)
    (chunk,) = read_chunks(scan_directory)
    assert list(chunk.ids) == ["A0", "A1", "A2", "A10"]
    assert_array_equal(chunk.X[:, 0], [np.nan, 1, 2, 10])
    assert (chunk.notes[0].code, chunk.notes[0].source) == (
        "file_not_read",
        str(scan_directory / "A0.spa"),
    )
    assert chunk.notes[0].count("A0.spa") == 1


def test_error_for_several_files_lists_each_and_keeps_the_first_option(save, tmp_path):
    for name in "ab":
        save("sample;1100;1102\nA;1,234;2,345\n", f"{name}.csv")
    with raises_code("ambiguous_decimal", file_count=2) as caught:
        read(tmp_path)
    assert caught.value.option == "decimal"
    _, *lines = caught.value.message.format_for_cli().splitlines()
    for name, line in zip("ab", lines, strict=True):
        assert f"{name}.csv" in line and "--decimal comma" in line


def test_reversed_axis_is_reordered(scan_directory, save):
    save(builders.build_two_column_csv(X[::-1], Y[::-1]), "scans/B.csv")
    assert_array_equal(read(scan_directory).X[-1], Y)


def test_shifted_axis_requires_align(scan_directory, save):
    save(builders.build_omnic(X - 1, Y + 1 / 16), "scans/A0.spa")
    with raises_code("axes_differ", align_option=Option("align", True)) as caught:
        read(scan_directory)
    assert "A0.spa (10 points from 3999" in caught.value.message.values["actual"]
    data = read(scan_directory, align=True)
    assert_array_equal(data.axis.values, X[1:])
    assert_allclose(data.X[:2], [Y[1:], Y[1:] + 1])


def test_truncated_axis_does_not_crop_other_files(scan_directory, save):
    save(builders.build_two_column_csv(X[:6], Y[:6]), "scans/A0.csv")
    with raises_code("axes_differ") as caught:
        read(scan_directory)
    assert "A0.csv (6 points" in caught.value.message.values["actual"]


def test_mixed_quantities_are_rejected(scan_directory, save):
    save(builders.build_omnic(X, Y, quantity=16), "scans/B.spa")
    with raises_code("spectra_differ", attribute="quantity") as caught:
        read(scan_directory)
    assert (
        f"transmittance in {scan_directory / 'B.spa'}" in caught.value.message.values["locations"]
    )


def test_equal_names_in_two_directories_get_distinct_ids(save, tmp_path):
    for lot in "ab":
        save(builders.build_omnic(X, Y), f"{lot}/1.spa")
    data = read(tmp_path)
    assert (list(data.ids), list(data.labels("folder"))) == (["a/1", "b/1"], ["a", "b"])


def test_missing_path_and_empty_directory_are_rejected(tmp_path):
    with raises_code("path_not_found", path=tmp_path / "nowhere"):
        read(tmp_path / "nowhere")
    with raises_code("empty_directory", directory=tmp_path):
        read(tmp_path)


def test_align_does_not_interpolate_across_a_gap(scan_directory, save):
    wide = np.r_[np.arange(4000.5, 3995, -1), np.arange(3986.5, 3980, -1)]
    save(builders.build_two_column_csv(wide, wide), "scans/B.csv")
    data = read(scan_directory, align=True)
    assert_array_equal(data.axis.values, [4000, 3998, 3996, 3986, 3984, 3982])
    assert_allclose(data.X[-1], data.axis.values)


def make_named_stream(content, name):
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    stream.name = name
    return stream


def test_named_streams_are_read_like_files_and_left_open():
    streams = [
        make_named_stream(builders.build_omnic(X, Y), "A1.spa"),
        make_named_stream(builders.build_two_column_csv(X, Y), "A2.csv"),
    ]
    lab = make_named_stream("sample,fat\nA2,2\nA1,1\n", "lab.csv")
    for _ in range(2):
        data = as_dataset(streams, lab)
        assert (list(data.ids), list(data.reference("fat"))) == (["A1", "A2"], [1, 2])
        assert_array_equal(data.X, [Y, Y])
    assert (data.source, data.origin.files) == ("A1.spa, A2.csv", ())
    with raises_code("invalid_input_type", type_name="BytesIO"):
        read(io.BytesIO(b"1,2"))


def test_open_file_is_recorded_in_origin(scan_directory):
    with (scan_directory / "A1.spa").open("rb") as file:
        assert read(file).origin.files == (scan_directory / "A1.spa",)


def test_error_carries_source_option_and_choices():
    with pytest.raises(CalibrantError) as caught:
        read(make_named_stream("sample;1100;1102\nA;1,234;2,345\n", "a.csv"))
    error = caught.value
    assert (error.source, error.option, error.choices) == ("a.csv", "decimal", ("comma", "point"))
