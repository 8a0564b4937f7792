"""A result directory holds only the rows and columns that its study used."""

from zipfile import ZipFile, is_zipfile

import numpy as np
import pytest

import calibrant
from calibrant.workbench.views.sample import build_sample_view
from tests.study.helpers import make_dataset, make_mixtures, make_study, save_dataset

pytestmark = pytest.mark.slow

X, Y = make_mixtures(90)
IS_OTHER = np.arange(90) % 3 == 0
IDS = np.array([f"{'secret' if other else 's'}{row}" for row, other in enumerate(IS_OTHER)])
TABLE = make_dataset(
    X,
    IDS,
    y=Y,
    customer=np.where(IS_OTHER, "secretco", "A"),
    secret_price=np.linspace(1, 2, 90),
    remark=[f"secret remark {row}" for row in range(90)],
)
OPTIONS = {"study": make_study(), "where": "customer=A", "jobs": 1}


def find_files_with_private_data(directory):
    """Return the names of the files that hold a secret name or another customer's spectrum."""
    secrets = [b"secret", *(spectrum[:5].tobytes() for spectrum in X[IS_OTHER])]
    leaks = []
    for path in directory.iterdir():
        content = path.read_bytes()
        if is_zipfile(path):
            with ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        if any(secret in content for secret in secrets):
            leaks.append(path.name)
    return leaks


def test_unused_rows_and_columns_are_in_no_output_file(tmp_path):
    old, test, new = (
        save_dataset(TABLE.take(rows), tmp_path / f"{index}.csv")
        for index, rows in enumerate([slice(50), slice(75, 90), slice(75)])
    )
    calibrant.fit(old, "y", test=test, out=tmp_path / "first", **OPTIONS)
    assert find_files_with_private_data(tmp_path / "first") == []
    updated = calibrant.update(tmp_path / "first", new, jobs=1, out=tmp_path / "second")
    assert find_files_with_private_data(tmp_path / "second") == []
    assert sorted(updated.target().samples["sample"]) == sorted(IDS[~IS_OTHER])
    assert calibrant.open_result(tmp_path / "second").study.data.where == {"customer": ["A"]}


def test_channels_outside_the_range_and_samples_without_a_reference_are_not_stored(tmp_path):
    data = make_dataset(X, y=np.where(IS_OTHER, "", Y.astype(str)))
    calibrant.fit(
        data, "y", study=make_study(), ranges="1000:1040", exclude="s1", jobs=1, out=tmp_path
    )
    assert np.array_equal(calibrant.open_result(tmp_path).data.calibration.X, X[~IS_OTHER, :21])
    view = build_sample_view(tmp_path, "s1")
    assert view["charts"] and "excluded on request" in view["reasons"]


def test_column_of_detected_groups_is_stored(tmp_path):
    lots = np.repeat(np.arange(20), 4)
    rng = np.random.default_rng(0)
    spectra = X[:80] + rng.normal(0, 0.1, (20, 30))[lots]
    y = Y[:80] + rng.normal(0, 0.5, 20)[lots]
    data = make_dataset(spectra, y=y, lot=[f"L{lot}" for lot in lots], price=rng.random(80))
    result = calibrant.fit(data, "y", study=make_study(), jobs=1, out=tmp_path)
    assert result.to_summary()["targets"]["y"]["groups_found"] == [
        {"by": "column", "column": "lot"}
    ]
    assert list(calibrant.open_result(tmp_path).data.calibration.columns) == ["y", "lot"]


def test_update_renumbers_exclusions_after_dropped_scans(tmp_path):
    rows = np.tile(np.arange(30), 3)
    spectra = X[rows] + np.random.default_rng(0).normal(0, 0.02, (90, 30))
    ids = [f"s{row}" if index != 9 else "other" for index, row in enumerate(rows)]
    data = make_dataset(spectra, ids, y=Y[rows], customer=np.repeat(["B", "A", "A"], 30))
    exclusions = ["s4,scan=2", "s5,scan=1", "other"]
    first = calibrant.fit(data, "y", exclude=exclusions, out=tmp_path, **OPTIONS).target()
    new = make_dataset(X[60:70], [f"n{row}" for row in range(10)], y=Y[60:70])
    updated = calibrant.update(tmp_path, new, jobs=1).target()
    for sample, expected in (("s4", [64]), ("s5", [35, 65])):
        actual = updated.X[updated.samples["sample"] == sample]
        assert sorted(actual[:, 0]) == sorted(spectra[expected, 0])
    errors = first.samples["predicted"] - first.samples["reference"]
    assert updated.update["earlier"][1] == pytest.approx(np.sqrt(np.mean(errors**2)))
