"""Overwrite protection and monitoring in the jobs that use a saved model."""

from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import app
from calibrant.data import Cancelled, Monitor
from tests.assertions import raises_code
from tests.model.helpers import fit_calibration, make_mixtures, write_dataset

NEW = make_mixtures(12, seed=1)
JOBS = {
    "predict": lambda model, **out: calibrant.predict(model, "scans", **out),
    "export": lambda model, **out: calibrant.export(model, **out),
    "transfer": lambda model, **out: calibrant.transfer(model, calibrant.read("scans"), **out),
    "save": lambda model, out, **options: model.save(out, **options),
}
COMMAND_LINES = {
    "predict": "predict model.calibrant scans",
    "export": "export model.calibrant",
    "transfer": "transfer model.calibrant --secondary scans",
}


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit_calibration(make_mixtures()).save("model.calibrant")
    write_dataset(NEW.take(slice(6)), "scans/M1.csv")
    write_dataset(NEW.take(slice(6, None)), "scans/M2.csv")
    Path("earlier").write_text("earlier")
    return calibrant.load("model.calibrant")


@pytest.mark.parametrize("job", JOBS)
def test_output_needs_overwrite_and_never_replaces_an_input(job, model):
    for name in ["model.calibrant", *["scans/M1.csv"] * (job in ("predict", "transfer"))]:
        before = Path(name).read_bytes()
        for options in ({}, {"overwrite": True}):
            with raises_code("output_is_input"):
                JOBS[job](model, out=name, **options)
        assert Path(name).read_bytes() == before
    with raises_code("output_exists"):
        JOBS[job](model, out="earlier")
    assert Path("earlier").read_text() == "earlier"
    JOBS[job](model, out="earlier", overwrite=True)
    assert Path("earlier").stat().st_size > 100


@pytest.mark.slow
@pytest.mark.parametrize("job", COMMAND_LINES)
def test_commands_apply_the_same_overwrite_protection(job):
    def get_exit_status(options):
        return CliRunner().invoke(app, f"{COMMAND_LINES[job]} --out {options}".split()).exit_code

    assert get_exit_status("earlier") == get_exit_status("model.calibrant --overwrite") == 2
    assert job == "export" or get_exit_status("scans/M1.csv --overwrite") == 2
    assert get_exit_status("earlier --overwrite") == 0


@pytest.mark.slow
def test_validate_rejects_output_path_of_its_model(model):
    model.save("audit/validation.json")
    with raises_code("output_is_input"):
        calibrant.validate("audit/validation.json", NEW, out="audit")


def test_predict_uses_a_non_default_frame_index_as_ids(model):
    frame = NEW.spectra.iloc[:2]
    for index, expected_ids in (([101, 102], ["101", "102"]), (range(2), ["1", "2"])):
        table = model.predict(frame.set_axis(index))
        assert table["sample"].tolist() == expected_ids
        pd.testing.assert_frame_equal(table, calibrant.predict(model, frame.set_axis(index)))
    frame_with_ids = frame.set_axis([101, 102]).assign(sample=["1", "2"])
    assert model.predict(frame_with_ids)["sample"].tolist() == ["1", "2"]


def test_notes_and_cancellation_go_through_the_monitor(model):
    class RecordingMonitor(Monitor):
        is_cancelled = False

        def note(self, note):
            notes.append(note)

        def cancelled(self):
            return self.is_cancelled

    notes, monitor = [], RecordingMonitor()
    assert calibrant.validate(model, NEW, monitor=monitor).notes == notes != []
    monitor.is_cancelled = True
    for job in COMMAND_LINES:
        with pytest.raises(Cancelled):
            JOBS[job](model, out="new", monitor=monitor)
    assert not Path("new").exists()
