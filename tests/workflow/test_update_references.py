"""An update uses the latest value of each reference, and never modifies one itself."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import calibrant
from tests.assertions import get_codes, raises_code
from tests.study.helpers import make_dataset, make_mixtures, make_study, save_dataset

pytestmark = pytest.mark.slow

X, Y = make_mixtures(70)
IDS = np.array([f"s{row}" for row in range(70)])
OLD, NEW, ALL = slice(45), slice(45, 60), slice(60)


def make_table(rows, ids=IDS, spectra=X, **columns):
    columns = {name: np.asarray(cells)[rows] for name, cells in ({"y": Y} | columns).items()}
    return make_dataset(spectra[rows], ids[rows], **columns)


def run_fit(data, directory, target="y", **options):
    calibrant.fit(data, target, **({"study": make_study(), "jobs": 1, "out": directory} | options))
    return directory


def run_update(result, data, **options):
    return calibrant.update(result, data, jobs=1, **options)


def get_references(result, target=None):
    return result.target(target).samples.set_index("sample")["reference"]


def replace_cells(values, **cells):
    return np.array([cells.get(sample, y) for sample, y in zip(IDS, values, strict=True)], object)


def replace_table_file(data, path):
    path.unlink(missing_ok=True)
    return save_dataset(data, path)


@pytest.fixture(scope="module")
def two_target_result(tmp_path_factory):
    return run_fit(make_table(OLD, z=Y + 20), tmp_path_factory.mktemp("first"), ["y", "z"])


@pytest.mark.parametrize("rows", [slice(45, 47), NEW])
def test_biased_new_samples_change_no_earlier_reference(tmp_path, rows):
    updated = run_update(run_fit(make_table(OLD), tmp_path), make_table(rows, y=Y + 0.8))
    assert_allclose(get_references(updated)[IDS[OLD]], Y[OLD])
    assert_allclose(updated.data.calibration.reference("y")[OLD], Y[OLD])
    assert "above the earlier model's predictions" in updated.describe()


@pytest.mark.parametrize(
    ("rows", "columns", "expected"),
    [
        (NEW, {"y": 10 * Y}, "15 samples"),
        (NEW, {"y": Y / 100}, "samples"),
        (NEW, {"z": 10 * (Y + 20)}, "15 samples"),
        (NEW, {"z": 2 * (Y + 20)}, "samples"),
        (NEW, {"y": replace_cells(Y, s50=10 * Y[50], s51=10 * Y[51])}, "2 samples.*s50.*s51"),
        (ALL, {"y": replace_cells(Y, s3=10 * Y[3])}, "1 sample.*s3 has"),
    ],
)
def test_references_in_other_units_stop_the_update(
    two_target_result, tmp_path, rows, columns, expected
):
    with raises_code("implausible_references", name=next(iter(columns))) as caught:
        run_update(
            two_target_result, make_table(rows, **({"z": Y + 20} | columns)), out=tmp_path / "a"
        )
    assert caught.match(f"{expected}.*units")
    assert not (tmp_path / "a" / "model.calibrant").exists()


def test_samples_far_beyond_the_range_are_added_when_their_spectra_agree(tmp_path):
    band = np.exp(-(((np.linspace(0, 1, 30) - 0.3) / 0.1) ** 2))
    concentrated = make_table(NEW, spectra=X + 30 * band, y=Y + 30)
    updated = run_update(run_fit(make_table(OLD), tmp_path), concentrated)
    assert updated.model.target().calibrated_range[1] == pytest.approx(Y[NEW].max() + 30)


@pytest.mark.parametrize("scenario", ["copy", "edited and given", "edited", "no new rows"])
def test_corrected_references_are_used_and_listed(tmp_path, scenario):
    path = tmp_path / "lab.csv"
    mistyped = replace_cells(Y, s3=Y[3] + 0.25, s9=Y[9] - 0.25, s12="")
    parent_directory = run_fit(save_dataset(make_table(OLD, y=mistyped), path), tmp_path / "first")
    data = make_table(OLD if scenario == "no new rows" else ALL)
    if scenario == "edited and given":
        data = replace_table_file(data, path)
    elif scenario == "edited":
        replace_table_file(make_table(OLD), path)
        data = make_table(NEW)
    updated = run_update(parent_directory, data, out=tmp_path / "second")
    rows = OLD if scenario == "no new rows" else ALL
    assert len(updated.target().samples) == len(IDS[rows])
    assert_allclose(get_references(updated)[IDS[rows]], Y[rows])
    expected = f"s3 ({mistyped[3]} to {Y[3]}), s9 ({mistyped[9]} to {Y[9]}), s12 (empty to {Y[12]})"
    assert f"3 corrected values of y: {expected}" in updated.describe()

    second_update = run_update(tmp_path / "second", make_table(slice(60, 70)))
    assert_allclose(get_references(second_update)[IDS[rows]], Y[rows])
    assert "corrected value" not in second_update.describe()


def test_correction_applies_to_one_target_and_ignores_empty_cells(two_target_result):
    table = make_table(ALL, y=replace_cells(Y, s1=""), z=replace_cells(Y + 20, s2=23.5))
    updated = run_update(two_target_result, table)
    assert (get_references(updated, "y")["s1"], get_references(updated, "z")["s2"]) == (Y[1], 23.5)
    codes_by_target = [get_codes(target.verdict.concerns) for target in updated.targets]
    assert ["update_corrections" in codes for codes in codes_by_target] == [False, True]


def test_a_reference_deleted_from_the_earlier_file_is_not_fitted(tmp_path):
    parent_directory = run_fit(
        save_dataset(make_table(OLD), tmp_path / "lab.csv"), tmp_path / "first"
    )
    replace_table_file(make_table(OLD, y=replace_cells(Y, s4="")), tmp_path / "lab.csv")
    updated = run_update(parent_directory, make_table(NEW))
    assert "s4" not in get_references(updated) and f"s4 ({Y[4]} to empty)" in updated.describe()


def test_a_role_changed_in_the_earlier_file_stops_the_update(tmp_path):
    roles = np.where(np.arange(70) % 4, "cal", "test")
    path = save_dataset(make_table(OLD, set=roles), tmp_path / "lab.csv")
    parent_directory = run_fit(path, tmp_path / "first", split="set")
    replace_table_file(make_table(OLD, set=replace_cells(roles, s1="test")), tmp_path / "lab.csv")
    with raises_code("data_changed") as caught:
        run_update(parent_directory, make_table(NEW))
    assert "s1 differ" in caught.value.message


def test_a_reference_corrected_in_the_test_file_is_used(tmp_path):
    path, rows = tmp_path / "test.csv", slice(60, 70)
    parent_directory = run_fit(
        make_table(OLD), tmp_path / "first", test=save_dataset(make_table(rows), path)
    )
    replace_table_file(make_table(rows, y=replace_cells(Y, s61=2.5)), path)
    assert get_references(run_update(parent_directory, make_table(NEW)))["s61"] == 2.5


def test_correction_applies_to_every_scan_of_the_sample(tmp_path):
    rows = np.repeat(np.arange(45), 2)
    scans = make_dataset(
        X[rows] + np.random.default_rng(0).normal(0, 0.02, (90, 30)), IDS[rows], y=Y[rows]
    )
    corrected = make_dataset(scans.X[:1], ["s0"], y=[3.25])
    updated = run_update(run_fit(scans, tmp_path), corrected)
    assert get_references(updated)["s0"].tolist() == [3.25, 3.25]


def test_label_correction_ignores_letter_case(tmp_path):
    labels = np.where(Y > 3, "high", "low")
    wrong = replace_cells(labels, s0="low", s1="LOW")
    parent_directory = run_fit(make_table(OLD, y=wrong), tmp_path, study=make_study(["PLSDA"]))
    updated = run_update(parent_directory, make_table(ALL, y=labels))
    assert get_references(updated)["s0"] == "high"
    assert "1 corrected value of y: s0 (low to high)" in updated.describe()


def test_a_repeated_spectrum_under_another_id_corrects_nothing(tmp_path):
    table = make_table(NEW, spectra=np.where((IDS == "s45")[:, None], X[0], X))
    updated = run_update(run_fit(make_table(OLD), tmp_path), table)
    assert get_references(updated)[["s0", "s45"]].tolist() == [Y[0], Y[45]]
    assert "s45 repeat the spectra of s0" in updated.describe()


def rewrite_as_format_1(directory, shift, lineage):
    """Give a result the data format and the lineage of an update that shifted its references."""
    with np.load(directory / "data.npz") as arrays:
        spectra, content = arrays["calibration"], json.loads(arrays["content"].tobytes())
    columns = content["calibration"]["columns"]
    columns["y"] = [str(float(cell) + shift) for cell in columns["y"]]
    content.pop("unreferenced", None)
    encoded = np.frombuffer(json.dumps(content | {"format": 1}).encode(), np.uint8)
    np.savez(directory / "data.npz", content=encoded, calibration=spectra)
    summary = json.loads((directory / "summary.json").read_text("utf-8"))
    summary["provenance"]["parent"] = lineage
    (directory / "summary.json").write_text(json.dumps(summary), "utf-8")


@pytest.mark.parametrize("recorded", [{"y": 0.8}, {}], ids=["last update", "an update before"])
def test_a_result_with_shifted_references_opens_but_cannot_be_updated(tmp_path, recorded):
    parent_directory = run_fit(
        save_dataset(make_table(OLD), tmp_path / "lab.csv"), tmp_path / "first"
    )
    rewrite_as_format_1(parent_directory, 0.8, {"shifts": recorded})
    assert_allclose(
        calibrant.open_result(parent_directory).data.calibration.reference("y"), Y[OLD] + 0.8
    )
    with raises_code("shifted_references", offsets="+0.8 to y"):
        run_update(parent_directory, make_table(NEW))


def test_a_result_in_data_format_1_without_shifts_is_updated(tmp_path):
    parent_directory = run_fit(
        save_dataset(make_table(OLD), tmp_path / "lab.csv"), tmp_path / "first"
    )
    rewrite_as_format_1(parent_directory, 0.0, {"shifts": {}})
    assert_allclose(get_references(run_update(parent_directory, make_table(NEW)))[IDS[ALL]], Y[ALL])


def test_numeric_looking_class_labels_keep_their_target_type(tmp_path):
    labels = np.where(Y > 3, "10%", "5%")
    run_fit(make_table(OLD, y=labels), tmp_path, study=make_study(["PLSDA"]), kind="class")
    # A study file that inferred the kind does not state it.
    text = (tmp_path / "study.toml").read_text("utf-8")
    (tmp_path / "study.toml").write_text(text.replace('kind = "class"\n', ""), "utf-8")
    assert run_update(tmp_path, make_table(NEW, y=labels)).target().kind == "class"
