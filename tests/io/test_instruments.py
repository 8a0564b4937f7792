import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io.matlab import MatlabObject

from calibrant import read
from calibrant.data.messages import Option
from tests.assertions import raises_code
from tests.io import builders

X = np.array([4000.0, 3998, 3996, 3994])
Y = np.array([0.5, 0.25, -0.125, 1.5])


@pytest.mark.parametrize(
    ("extension", "unit", "quantity"),
    [
        ("0", "cm-1", "absorbance"),
        ("spa", "cm-1", "absorbance"),
        ("spc", "nm", "absorbance"),
        ("uv.spc", "nm", "absorbance"),
        ("sp", "cm-1", "absorbance"),
        ("asd", "nm", "reflectance"),
        ("jdx", "cm-1", "absorbance"),
        ("mat", None, None),
        ("csv", None, None),
    ],
)
def test_format_is_detected_by_content(save, extension, unit, quantity):
    data = read(save(builders.SINGLE_SPECTRUM_BUILDERS[extension](X, Y), "A12.xyz"))
    assert_array_equal(data.X, [Y])
    assert_array_equal(data.axis.values, X)
    assert (data.axis.unit, data.quantity, list(data.ids)) == (unit, quantity, ["A12"])


def test_options_cannot_contradict_the_file(save):
    path = save(builders.build_omnic(X, Y))
    with raises_code("unit_conflict", file_unit="cm-1", unit_option=Option("unit", "nm")):
        read(path, unit="nm")
    with raises_code("quantity_conflict", actual="absorbance", requested="reflectance"):
        read(path, quantity="Reflectance")


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (builders.build_opus(X, Y, ["IgSm"]), "interferogram"),
        (builders.build_opus(X, Y, ["ScRf"]), "background"),
        (builders.build_omnic(X, Y, unit=2, quantity=22), "interferogram"),
        (builders.build_omnic(X, Y, quantity=15), "background"),
        (builders.build_spc(X, Y, types=(0, 1)), "interferogram"),
        (builders.build_perkinelmer(X, Y, file_type="Interferogram"), "interferogram"),
        (builders.build_perkinelmer(X, Y, file_type="Background"), "background"),
        (builders.build_jcamp(X, Y, **{"DATA TYPE": "INFRARED INTERFEROGRAM"}), "interferogram"),
        (b"MATLAB 7.3 MAT-file" + bytes(200), "unread_format"),
        (b"", "empty_file"),
        (bytes(range(256)) * 4, "unknown_format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_non_spectrum_file_is_rejected_with_its_type(save, content, code):
    path = save(content, "scan.1")
    with raises_code(code, source=path):
        read(path)


def test_opus_ignores_surplus_values_and_unknown_blocks(save):
    data = read(save(builders.build_opus(X, Y, stored=[*Y, 9], extra=[(0x7C0F, b"\xff" * 16)])))
    assert_array_equal(data.X, [Y])
    assert_array_equal(np.diff(data.axis.values), -2)


def test_opus_blocks_are_picked_by_name_or_quantity(save):
    path = save(builders.build_opus(X, Y, ["TR", "ScSm", "AB"]))
    assert_array_equal(read(path).X, [Y + 2])
    assert "AB, TR, ScSm" in read(path).notes[0]
    assert_array_equal(read(path, quantity="transmittance").X, [Y])
    assert_array_equal(read(path, block="scsm").X, [Y + 1])


def test_opus_without_a_result_lists_its_blocks(save):
    with raises_code("no_result_block", quantity="absorbance") as caught:
        read(save(builders.build_opus(X, Y, ["ScSm", "ScRf"])), quantity="absorbance")
    assert caught.value.choices == ("ScSm", "ScRf")


def test_opus_with_too_few_values_is_rejected(save):
    with raises_code("corrupt_file"):
        read(save(builders.build_opus(X, Y, stored=Y[:3])))


def test_omnic_group_titles_become_ids(save):
    path = save(builders.build_omnic(X, [Y, 2 * Y], titles=["thé", "café"]))
    assert list(read(path).ids) == ["thé", "café"]
    assert_array_equal(read(path, block="café").X, [2 * Y])


@pytest.mark.parametrize("order", "<>")
def test_spc_integers_are_fractions_of_their_range(save, order):
    content = builders.build_spc(X[:2], [2**30, -(2**29)], exponent=1, order=order)
    assert_array_equal(read(save(content)).X, [[0.5, -0.25]])
    content = builders.build_spc(X[:2], [2**14, -(2**13)], exponent=1, order=order, is_16_bit=True)
    assert_array_equal(read(save(content)).X, [[0.5, -0.25]])


def test_old_spc_stores_the_high_word_first(save):
    content = builders.build_old_spc(X[:2], [[2**30 + 2**15, -(2**29)], [0, 2**28]], 1)
    assert_array_equal(read(save(content)).X, [[0.5 + 2**-16, -0.25], [0, 0.125]])


def test_spc_explicit_axis_is_read(save):
    data = read(save(builders.build_spc([1, 2, 4, 8], [Y, -Y], explicit_axis=True), "run.spc"))
    assert_array_equal(data.axis.values, [1, 2, 4, 8])
    assert_array_equal(data.X, [Y, -Y])
    assert list(data.ids) == ["run_1", "run_2"]


@pytest.mark.parametrize("directory", [False, True])
def test_each_spc_subfile_keeps_its_own_axis(save, directory):
    path = save(builders.build_spc_with_subfile_axes([X, [10, 20, 30]], [Y, Y[:3]], directory))
    with raises_code("axes_differ", block_option=Option("block")):
        read(path)
    assert_array_equal(read(path, block=1).axis.values, X)
    assert_array_equal(read(path, block=2).axis.values, [10, 20, 30])


def test_repeated_positions_keep_their_points(save):
    data = read(save(builders.build_spc([1, 2, 2, 3], Y, explicit_axis=True)))
    assert_array_equal(data.X, [Y])
    assert data.axis.values == pytest.approx([1, 2, 2, 3], abs=2e-3)


def test_asd_version_1_and_missing_white_reference(save):
    assert_array_equal(read(save(builders.build_asd(X, Y, b"ASD"))).X, [Y])
    data = read(save(builders.build_asd(X, Y, white=0)))
    assert data.quantity == "intensity"
    assert data.notes[0].code == "no_white_reference"


def test_shimadzu_quantity_is_read(save):
    assert read(save(builders.build_shimadzu(X, Y, b"Transmittance"))).quantity == "transmittance"


SPECTRA = np.random.default_rng(0).random((3, 30))
AXIS = np.arange(1100.0, 1160, 2)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_matlab_axis_ids_and_references_are_detected(save, is_transposed):
    names = np.array(["a", "b", "c"], dtype=object)
    X = SPECTRA.T if is_transposed else SPECTRA
    data = read(save(builders.build_matlab(True, X=X, nm=AXIS, fat=[1.0, 2, 3], names=names)))
    assert_array_equal(data.X, SPECTRA)
    assert_array_equal(data.axis.values, AXIS)
    assert_array_equal(data.reference("fat"), [1, 2, 3])
    assert (list(data.ids), data.axis.unit) == (["a", "b", "c"], "nm")


def test_several_matlab_matrices_are_listed(save):
    path = save(builders.build_matlab(cal=SPECTRA, more={"test": SPECTRA[:2]}))
    with raises_code(
        "several_matrices", sizes="cal (3 x 30), more.test (2 x 30)", matrix_option=Option("matrix")
    ):
        read(path)
    assert read(path, matrix="more.test").axis.bare


def build_matlab_dataset_object():
    labels, scales = np.full((2, 2), "", object), np.full((2, 2), "", object)
    labels[0, 0] = np.array(["s1", "s2", "s3"])
    scales[0, 0], scales[1, 0], scales[1, 1] = np.empty(0), AXIS, "Wavelength (nm)"
    record = np.empty((1, 1), [("data", "O"), ("label", "O"), ("axisscale", "O")])
    record[0, 0] = SPECTRA, labels, scales
    return MatlabObject(record, "dataset")


def test_matlab_dataset_object_gives_ids_and_axis(save):
    data = read(save(builders.build_matlab(nir=build_matlab_dataset_object())))
    assert_array_equal(data.X, SPECTRA)
    assert_array_equal(data.axis.values, AXIS)
    assert (list(data.ids), data.axis.unit) == (["s1", "s2", "s3"], "nm")


@pytest.mark.parametrize(
    ("content", "offset"),
    [
        (builders.build_spc(X, [Y, Y]), 4),
        (builders.build_spc(X, [Y, Y]), 24),
        (builders.build_opus(X, Y), 20),
        (builders.build_omnic(X, Y), 356),
        (builders.build_perkinelmer(X, Y), 82),
        (builders.build_shimadzu(X, Y), 44),
        (builders.build_matlab(X=SPECTRA), 160),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_oversized_declared_length_is_rejected(save, content, offset):
    corrupted = bytearray(content)
    struct.pack_into("<I", corrupted, offset, 2**31 - 1)
    with raises_code("corrupt_file"):
        read(save(corrupted))
