"""Vendor text exports, and the FOSS, NIRCal, WiRE, JASCO and Avantes binary formats."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from calibrant import read
from calibrant.io import read_chunks
from tests.assertions import raises_code
from tests.io import builders, exports

X = 900 + 4.0 * np.arange(12)
Y = np.array([2, 3, 5, 8, 7, 6, 4, 5, 9, 6, 3, 1]) / 16
TIMESTAMP = "2025-04-03 09:15:02"
PROXIMATE = (
    "ROW\tDate\tSNR\tID\tBarcode\tfat\t#X1\t#X2\t#X3\t#1\t#2\t#3\t#4\t#5\n"
    f"1\t{TIMESTAMP}\t77\ta\tx\t2.5\t0,0\t3,2\t0.5;10;400,0;30;971\t1\t2\t3\t4\t5\n"
    f"2\t{TIMESTAMP}\t77\tb\ty\t0\t0,0\t3,2\t0.5;10;400,0;30;971\t2\t3\t4\t5\t7\n"
)


@pytest.mark.parametrize(
    ("vendor", "unit", "quantity", "instrument"),
    [
        ("nirscan", "nm", "absorbance", "SN 77"),
        ("innospectra", "nm", "absorbance", "SN 77"),
        ("avantes", "nm", "reflectance", "12U1"),
        ("jaz", "nm", None, "JAZ7"),
        ("wasatch", None, "absorbance", "WP-7"),
        ("bwtek", "cm-1", "intensity", "BTC162"),
        ("horiba", "cm-1", None, "LabRAM"),
        ("renishaw", None, "intensity", None),
        ("sed", "nm", "reflectance", "PSR7"),
        ("sig", "nm", "reflectance", "HI: 7"),
    ],
)
@pytest.mark.parametrize("point_count", [4, 12])
def test_vendor_export_gives_one_scan_with_metadata(
    save, vendor, unit, quantity, instrument, point_count
):
    x, y = X[:point_count], Y[:point_count]
    data = read(
        save(exports.WRITERS[vendor](x, y).replace("\n", "\r\n").encode("cp1252"), "A1.txt")
    )
    assert_array_equal(data.X, [y])
    assert_array_equal(data.axis.values, x)
    assert (list(data.ids), data.axis.unit, data.quantity) == (["A1"], unit, quantity)
    expected = {"file": "A1.txt", "instrument": instrument}
    expected["scan_datetime"] = None if vendor in ("avantes", "renishaw") else TIMESTAMP
    assert data.columns.iloc[0].to_dict() == {name: cell for name, cell in expected.items() if cell}
    assert set(data.metadata) == set(data.columns) - {"file"}


@pytest.mark.parametrize("form", ["rows", "stacked", "unknown result", "energies", "pixels"])
def test_signals_of_unknown_vendor_give_one_spectrum(save, form):
    x, y = 900 + 4.0 * np.arange(24), np.tile(Y, 2)
    signals = pd.DataFrame({"Dark": 900 + y, "Reference": 3e4 - y, "Absorbance": y}, x)
    text = {
        "rows": signals.T.to_csv(),
        "stacked": "".join(f"[{n}]\n{signals[n].to_csv(header=False)}" for n in signals),
        "unknown result": signals.assign(Sample=9e3 * y).to_csv().replace("Absorbance", "Q"),
        "energies": pd.DataFrame({"nm": x, "E": 1239.84 / x, "y": y}).to_csv(index=False),
        "pixels": pd.DataFrame({"x": x, "y": y}).to_csv(header=False),
    }[form]
    data = read(save(text))
    assert_allclose([data.axis.values, *data.X], [x, y])
    assert list(data.ids) == ["data"]


def test_options_select_another_signal_or_axis(save):
    path = save(exports.format_avantes(X, Y))
    assert read(path, quantity="intensity").X[0, 0] == 900 + Y[0] * 29_100
    assert read(path, block="reference [counts]").X[0, 0] == 30_000
    with raises_code("quantity_conflict", actual="reflectance", requested="absorbance"):
        read(path, quantity="absorbance")
    wavelengths = read(save(exports.format_bwtek(X, Y)), unit="nm").axis.values
    assert_allclose(wavelengths, 1e7 / (1e7 / 532 - X), rtol=1e-5)


@pytest.mark.parametrize(
    ("names", "scale", "expected_count"),
    [
        (["Dark", "White", "Milk"], 1, 3),
        (["Dark", "White", "S1"], 1000, 1),
        (["Reference", "Sample 1", "Sample 2"], 1000, 3),
        (["Dark roast", "Raw milk", "Sample A"], 1000, 3),
        (["R", "S", "T"], 1, 3),
    ],
)
def test_samples_may_be_named_like_signals(save, names, scale, expected_count):
    rows = [f"{x},{y * scale},{3 * y * scale},{2 * y * scale}" for x, y in zip(X, Y, strict=True)]
    data = read(save("\n".join([",".join(["nm", *names]), *rows])))
    assert len(data) == expected_count
    assert_allclose(data.X[-1], 2 * Y * scale)


@pytest.mark.parametrize("line", ["LaserWavelength_nm\t785", "#Z (µm)=\t9.4", "Slit (nm)\t2"])
def test_axis_unit_is_not_taken_from_a_setting(save, line):
    assert read(save(f"Gain\t1\n{line}\n100\t4\n101\t5\n102\t3\n")).axis.unit is None


def test_map_coordinates_are_metadata(save):
    rows = ["\t\t" + "\t".join(map(str, X))]
    rows += [
        f"{index // 2}\t{index % 2}\t" + "\t".join(map(str, 1e3 + index * Y)) for index in range(4)
    ]
    data = read(save(exports.HORIBA_HEADER + "\n".join(rows), "map.txt"))
    assert_array_equal(data.X, 1e3 + np.outer(range(4), Y))
    assert (data.ids[0], set(data.metadata)) == ("map_1", set(data.columns))


def test_per_scan_settings_are_neither_ids_nor_targets(save):
    text = (
        "ENLIGHTEN Version,,4.0,4.0\nSerial Number,,WP-7,WP-7\nLaser Wavelength,,785,785\n"
        "Label,,a,b\nIntegration Time,,25,50\nTemperature,,-14.5,-14.6\n"
        "Pixel,Wavelength,Processed,Processed\n"
    )
    data = read(
        save(text + "".join(f"{index},{X[index]},{y},{2 * y}\n" for index, y in enumerate(Y)))
    )
    assert_array_equal(data.X, [Y, 2 * Y])
    assert (list(data.ids), data.numeric_columns) == (["a", "b"], [])


def test_reference_column_overrides_metadata(save):
    scan = save(exports.format_nirscan(X, Y), "A1.csv")
    data = read(scan, references=save("sample,Instrument,fat\nA1,left,2\n", "lab.csv"))
    assert (data.labels("instrument")[0], data.metadata) == ("left", ("scan_datetime",))


def test_proximate_joins_its_two_detectors(save):
    data = read(save(PROXIMATE))
    assert_array_equal(data.axis.values, [400, 434.5, 1001, 1031, 1061])
    assert_array_equal(data.X[1], [2, 3, 4, 5, 7])
    assert_array_equal(data.reference("fat"), [2.5, np.nan])
    assert list(data.ids) == ["a", "b"]
    assert set(data.columns) - set(data.metadata) == {"fat"}


def test_jcamp_leaves_out_dark_and_reference_blocks(save):
    blocks = [
        f"##TITLE=EXPORT: {name} SPECTRUM\n##YUNITS=Transmission (%)\n##FIRSTX=1,5\n"
        f"##XYPOINTS=(XY..XY)\n1,5, {value},25\n2,5, 7\n##END=\n"
        for value, name in enumerate(["DARK", "PROCESSED", "REFERENCE"])
    ]
    path = save("".join(blocks), "A1.jdx")
    data = read(path)
    assert (list(data.ids), data.X.tolist(), data.axis.values[0]) == (["A1"], [[1.25, 7]], 1.5)
    assert read(path, block=3).X[0, 0] == 2.25


def test_jcamp_values_may_have_decimal_commas(save):
    assert_array_equal(
        read(save(builders.build_jcamp_block("100,0 0,5 1,25 3", 3))).X, [[0.5, 1.25, 3]]
    )


@pytest.mark.parametrize(
    ("entry", "name", "value"),
    [
        ("(1,2-propanediol, 3.5, %)", "1,2-propanediol", "3.5"),
        ("(<Fat (dry, ISO)>, 3.5, <g/100 g>)", "Fat (dry, ISO)", "3.5"),
        ("(Protein (N x 6.25),12,%)", "Protein (N x 6.25)", "12"),
        ("(C18:1 [cis], 3,5, % (w/w))", "C18:1 [cis]", "3.5"),
        ("(lead, <0.05, ppm)", "lead", "<0.05"),
        ("(water, , %)", "water", ""),
    ],
)
def test_jcamp_concentrations_keep_their_names(save, entry, name, value):
    text = builders.build_jcamp_block("100 1 2", 2, CONCENTRATIONS=f"(NCU)\n{entry}(ash,1,%)")
    columns = read(save(text)).columns.drop(columns="file")
    assert columns.iloc[0].to_dict() == {name: value, "ash": "1"}


def test_foss_has_names_references_and_no_deleted_samples(save):
    references = [("fat", [1.1, 9, 0]), ("water", [0, 9, 60.5])]
    data = read(save(builders.build_foss(X, [Y, 2 * Y, 3 * Y], references, deleted=[1])))
    assert_array_equal(data.X, [Y, 3 * Y])
    assert_array_equal(data.axis.values, X)
    assert data.columns.to_dict("list") == {
        "fat": ["1.1", ""],
        "water": ["", "60.5"],
        "scan_datetime": [TIMESTAMP] * 2,
        "instrument": ["XDS 77"] * 2,
    }
    assert list(data.ids) == ["S0", "S2"]
    assert data.notes[0].code == "zero_references_missing"


def test_nircal_has_names_and_properties(save):
    data = read(save(builders.build_nircal(X, [Y, 2 * Y, 3 * Y])))
    assert_array_equal(data.X, [Y, 2 * Y, 3 * Y])
    assert_array_equal(data.reference("fat"), [1.5, np.nan, 3])
    assert (data.ids[1], data.axis.labels[1], data.quantity) == ("10/1", "904 cm-1", "reflectance")
    assert [data.labels(name)[0] for name in data.metadata] == [TIMESTAMP, "N500 77"]


def test_wdf_omits_uncollected_spectra(save):
    (data,) = read_chunks(save(builders.build_wdf(X, [Y, 2 * Y], reserved_count=3)))
    assert_array_equal(data.X, [Y, 2 * Y])
    assert data.axis.labels[0] == "900 cm-1"


def test_jasco_flat_and_container_formats_are_read(save):
    data = read(save(builders.build_flat_jasco(X, Y, channel_type=0)))
    assert (data.X[0].tolist(), data.quantity) == (Y.tolist(), "transmittance")
    x, channels = 800 - np.arange(512.0), np.arange(1024.0).reshape(2, -1)
    path = save(builders.build_jasco(x, channels, channel_types=(0x1001, 3)))
    assert_array_equal(read(path).X, channels[:1])
    assert_array_equal(read(path, quantity="absorbance").X, channels[1:])
    assert read(path).axis.labels[-1] == "289 nm"


@pytest.mark.parametrize(
    ("extension", "values"),
    [("RFL8", 100 * Y), ("abs8", -np.log10(Y)), ("Raw8", 64 + 1024 * Y), ("rwd8", 1024 * Y)],
)
def test_avantes_extension_selects_the_quantity(save, extension, values):
    assert_allclose(read(save(builders.build_avantes(X, [Y]), f"a.{extension}")).X, [values])


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (np.array([70, 1, 2], "<f4").tobytes(), "a.trm", "AvaSoft 6 or 7.*ASCII"),
        (builders.build_avantes(X, [Y]), "a.irr8", "Avantes irradiance.*ASCII"),
        (builders.build_flat_jasco(X, Y).replace(b"R2.0.0", b"R1.0.0"), "a.jws", "JASCO.*CSV"),
        (b"NIRCAL Project File Version 9\n", "a.nir", "NIRCal.*JCAMP-DX"),
        (bytes(600), "a.l6s", "LabSpec.*text"),
    ],
    ids=range(5),
)
def test_unsupported_format_error_names_an_export_format(save, content, name, message):
    with raises_code("unread_format") as caught:
        read(save(content, name))
    assert caught.match(message)
