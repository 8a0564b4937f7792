"""Real files of each format, compared with values from independent readers."""

import json

import pytest

from calibrant import CalibrantError, read
from tests.assertions import get_codes

MATRICES = {"NITSingleSeed.MAT": "Calibration_X", "corn.mat": "m5spec", "soy_oil.mat": "Xcal"}
DIRECTORIES = [
    "asd",
    "jcamp",
    "matlab",
    "omnic",
    "opus",
    "perkinelmer",
    "shimadzu",
    "spc",
    "tables",
]


@pytest.mark.parametrize("directory", DIRECTORIES)
def test_public_files_match_independent_readers(shared, directory):
    expected_by_file = json.loads((shared / "formats/expected.json").read_text(encoding="utf-8"))
    for path in (shared / "formats" / directory).iterdir():
        expected = expected_by_file[f"{directory}/{path.name}"]
        if "refuse" in expected:
            with pytest.raises(CalibrantError, match=expected["refuse"].split()[1].strip(",")):
                read(path)
            continue
        data = read(path, matrix=MATRICES.get(path.name))
        actual = {
            "n_spectra": len(data),
            "n_points": len(data.axis),
            "first_x": data.axis.values[0],
            "last_x": data.axis.values[-1],
            "first_y": data.X[0, 0],
            "last_y": data.X[0, -1],
            "mean_y": data.X[0].mean(),
        }
        for key, value in actual.items():
            if expected.get(key) is not None:
                assert value == pytest.approx(expected[key], rel=1e-6, abs=1e-9), (path.name, key)
        assert data.axis.unit in (None, expected["x_unit"])


@pytest.mark.slow
def test_vendor_exports_match_independent_readers(shared):
    expected_by_file = json.loads((shared / "exports/expected.json").read_text(encoding="utf-8"))
    del expected_by_file["_about"]
    for name, expected in expected_by_file.items():
        options = {"matlab": {"matrix": "data_all"}, "cary": {"block": 1}}.get(
            name.split("/")[0], {}
        )
        data = read(shared / "exports" / name, **options)
        is_merged = bool(
            {"overlap_merged", "repeated_positions_averaged"} & set(get_codes(data.notes))
        )
        assert len(data) == (1 if "block" in options else expected["n_spectra"]), name
        assert data.axis.values[[0, -1]] == pytest.approx([expected["first_x"], expected["last_x"]])
        tolerance = 0.03 if is_merged else 1e-6
        assert len(data.axis) == pytest.approx(expected["n_points"], rel=tolerance), name
        if "value_at" in expected:
            values = dict(zip(data.axis.values, data.X[0], strict=True))
            actual = {position: values[float(position)] for position in expected["value_at"]}
            assert actual == pytest.approx(expected["value_at"], abs=1e-4), name
        else:
            assert data.X[0].mean() == pytest.approx(expected["mean_y"], rel=tolerance), name
        assert data.axis.unit in (None, expected["unit"]), name
        # The NIRCal project says that it holds reflectance, and its bands point down.
        quantity = "reflectance" if name.startswith("nircal") else expected["quantity"]
        assert data.quantity in (None, quantity), name
