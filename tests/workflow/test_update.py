import hashlib
import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import app
from tests.assertions import raises_code, warns_code
from tests.study.helpers import PLS, make_dataset, make_mixtures, make_study, save_dataset

pytestmark = pytest.mark.slow

X, Y = make_mixtures(160)
IDS = np.array([f"s{row}" for row in range(160)])
OLD, NEW, HOLDOUT = slice(80), slice(80, 100), slice(100, None)
STUDY = make_study([PLS | {"max_components": 6}])


def make_subset(rows, X=X, y=Y, ids=IDS, **columns):
    return make_dataset(X[rows], ids[rows], y=y[rows], **columns)


def compute_holdout_rmse(result, X, y):
    return np.sqrt(np.mean((result.model.target().predict(X[HOLDOUT]) - y[HOLDOUT]) ** 2))


@pytest.fixture
def parent_result_directory(tmp_path):
    (tmp_path / "lab").mkdir()
    path = save_dataset(make_subset(OLD), tmp_path / "lab" / "old.csv")
    calibrant.fit(path, "y", study=STUDY, target_unit="%", jobs=1, out=tmp_path / "lab" / "first")
    return tmp_path / "lab" / "first"


def run_update(parent_result_directory, data, **options):
    return calibrant.update(parent_result_directory, data, jobs=1, **options)


def test_command_keeps_settings_and_records_the_parent(parent_result_directory, tmp_path):
    path, out = save_dataset(make_subset(NEW), tmp_path / "new.csv"), tmp_path / "second"
    run = CliRunner().invoke(
        app, ["update", str(parent_result_directory), path, "--jobs", "1", "--out", str(out)]
    )
    assert run.exit_code == 0 and "Updated with 20 new samples" in run.output
    before, after = calibrant.open_result(parent_result_directory), calibrant.open_result(out)
    assert after.study.model_dump()["search"] == before.study.model_dump()["search"]
    assert (after.target().cv["n"], after.model.get_unit()) == (100, "%")
    checksum = hashlib.sha256(before.model_file.read_bytes()).hexdigest()
    assert checksum in after.model.describe() and checksum in after.report_file.read_text("utf-8")

    new, earlier = after.target().update
    errors = before.model.target().predict(X[NEW]) - Y[NEW]
    corrected = [
        residual - np.delete(errors, index).mean() for index, residual in enumerate(errors)
    ]
    assert new["earlier"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert new["corrected"] == pytest.approx(np.sqrt(np.mean(np.square(corrected))))
    assert (earlier["n"], earlier["earlier"]) == (80, pytest.approx(before.target().cv["rmse"]))
    assert run_update(out, make_subset(HOLDOUT)).target().scores["cv"]["n"] == 160


def test_update_learns_a_band_that_only_new_samples_have(parent_result_directory):
    spectra = X + np.exp(-(((np.linspace(0, 1, 30) - 0.25) / 0.04) ** 2))
    updated = run_update(parent_result_directory, make_subset(NEW, spectra))
    assert compute_holdout_rmse(calibrant.open_result(parent_result_directory), spectra, Y) > 0.25
    assert compute_holdout_rmse(updated, spectra, Y) < 0.07
    assert updated.target().update["updated"][1] < 0.07
    assert "does not remove that bias" not in updated.describe()


def test_source_files_are_relocated_and_verified_after_a_move(
    parent_result_directory, tmp_path, monkeypatch
):
    moved = shutil.move(parent_result_directory.parent, tmp_path / "elsewhere")
    monkeypatch.chdir(moved)
    expected = run_update("first", make_subset(NEW)).target().scores["cv"]
    (moved / "old.csv").unlink()
    save_dataset(make_subset(OLD, X + (IDS == "s7")[:, None]), moved / "old.csv")
    with raises_code("data_changed") as caught:
        run_update("first", make_subset(NEW))
    assert "s7 differ" in caught.value.message
    (moved / "old.csv").unlink()
    with warns_code("data_gone"):
        assert run_update("first", make_subset(NEW)).target().scores["cv"] == expected


def test_extended_source_table_adds_only_its_new_rows(parent_result_directory):
    expected = run_update(parent_result_directory, make_subset(NEW)).model.target().predict(X)
    (parent_result_directory.parent / "old.csv").unlink()
    grown = run_update(
        parent_result_directory,
        save_dataset(make_subset(slice(100)), parent_result_directory.parent / "old.csv"),
    )
    assert_allclose(grown.model.target().predict(X), expected)
    assert "80 scans" in grown.describe()
    with raises_code("no_new_samples", targets="y"):
        run_update(parent_result_directory, make_subset(OLD))


def test_different_samples_with_existing_ids_are_renamed(parent_result_directory):
    target = run_update(parent_result_directory, make_dataset(X[NEW], IDS[:20], Y=Y[NEW])).target()
    assert target.scores["cv"]["n"] == 100 and "s0 (2)" in set(target.samples["sample"])


def test_comparison_counts_samples_not_replicates(tmp_path):
    def make_duplicate_scans(rows):
        repeated_rows = np.repeat(np.arange(160)[rows], 2)
        noise = np.random.default_rng(rows.stop).normal(0, 0.02, (len(repeated_rows), 30))
        ids = [f"{IDS[row]}_{index % 2}" for index, row in enumerate(repeated_rows)]
        return make_dataset(
            X[repeated_rows] + noise, ids, y=Y[repeated_rows], lot=IDS[repeated_rows]
        )

    settings = {"study": STUDY, "group": "lot", "exclude": "s0_1", "jobs": 1}
    parent = calibrant.fit(make_duplicate_scans(OLD), "y", out=tmp_path / "a", **settings).target()
    assert parent.scores["cv_with_excluded"]["n"] == 80
    updated = run_update(tmp_path / "a", make_duplicate_scans(NEW), out=tmp_path / "b").target()
    assert updated.update["n"].tolist() == [20, 80]
    assert calibrant.compare(tmp_path / "a", tmp_path / "b").errors["n"].tolist() == [80, 80]


def test_data_options_and_test_set_are_inherited(tmp_path):
    data = make_subset(slice(100), set=["cal"] * 70 + ["test"] * 30, line="A")
    options = {"split": "set", "ranges": "1000:1040", "where": "line=A", "exclude": "s3"}
    calibrant.fit(data, "y", study=STUDY, jobs=1, out=tmp_path, **options)
    new = make_subset(slice(90, 110))
    narrow = replace(new, X=new.X[:, :21], axis=new.axis.take(slice(21)))
    target = run_update(tmp_path, narrow).target()
    assert target.update[["samples", "n"]].to_numpy().tolist() == [
        ["new", 20],
        ["earlier", 69],
        ["test", 20],
    ]
    warnings = {warning.code: warning for warning in target.verdict.concerns}
    assert warnings["update_test_samples_moved"].values["samples"].ids == tuple(IDS[90:100])


def test_test_set_from_a_splitter_is_preserved(tmp_path):
    settings = STUDY | {"data": {"splitter": {"method": "kennard_stone", "test_size": 0.25}}}
    before = (
        calibrant.fit(make_subset(OLD), "y", study=settings, jobs=1, out=tmp_path).target().samples
    )
    after = run_update(tmp_path, make_subset(NEW)).target().samples
    assert len(after) == 100
    test_ids = [set(table.query("role == 'test'")["sample"]) for table in (before, after)]
    assert test_ids[0] == test_ids[1] and len(test_ids[0]) == 20


def test_update_rejects_parent_as_output_and_unreadable_parents(parent_result_directory):
    with raises_code("output_is_input"):
        run_update(
            parent_result_directory, make_subset(NEW), out=parent_result_directory, overwrite=True
        )
    with raises_code("no_result"):
        run_update(parent_result_directory.parent, make_subset(NEW))
    (parent_result_directory / "data.npz").write_bytes(b"PK\3\4")
    with raises_code("snapshot_unreadable", path=parent_result_directory / "data.npz"):
        run_update(parent_result_directory, make_subset(NEW))


@pytest.mark.parametrize("genuine", [None, "low"])
def test_class_target_supports_exclusion_update_and_comparison(tmp_path, genuine):
    labels = np.where(Y > 3, "high", "low")
    settings = {
        "study": make_study(["DDSIMCA" if genuine else "PLSDA"]),
        "genuine": genuine,
        "jobs": 1,
    }
    settings["ranges"] = "1000:1040"
    calibrant.fit(make_subset(OLD, y=labels), "y", out=tmp_path / "all", **settings)
    options = {"exclude": "s1", "out": tmp_path / "edited"}
    edited = calibrant.fit(make_subset(OLD, y=labels), "y", **settings, **options)
    assert "the run 'all' had" in edited.describe() and "1 excluded scan" in edited.describe()
    updated = run_update(tmp_path / "edited", make_subset(NEW, y=labels), out=tmp_path / "updated")
    predictions = edited.model.predict(make_subset(NEW))
    wrong = (predictions["predicted"] == "low") != (labels[NEW] == "low")
    if not genuine:
        wrong |= predictions["status"] == "outlier"
    assert updated.target().update["earlier"][0] == pytest.approx(100 * wrong.mean())
    compared = calibrant.compare(tmp_path / "edited", tmp_path / "updated", out=tmp_path)
    assert compared.errors["error"].tolist() == pytest.approx(
        updated.target().update.loc[1, ["earlier", "updated"]].tolist()
    )
    with raises_code("weights_not_supported"):
        calibrant.fit(make_subset(OLD, y=labels, w=np.ones(80)), "y", weight="w", **settings)
