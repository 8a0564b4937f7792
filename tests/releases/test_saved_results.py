"""Result directories and the watch journal of earlier releases open whole."""

import json

import numpy as np
import pandas as pd
import pytest

import calibrant
from tests.releases.archives import extract_archive

RESULTS = [
    ("49f453a-result", "result"),
    ("55fa546-project", "runs/001-analyte"),
    ("55fa546-project", "runs/002-grade"),
    ("55fa546-project", "runs/003-grade"),
    ("55fa546-project", "runs/004-update"),
]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(extract_archive("55fa546-project", tmp_path))
    return tmp_path


@pytest.mark.parametrize(("archive", "path"), RESULTS)
def test_result_has_its_stored_metrics_verdict_and_tables(archive, path, tmp_path):
    directory = extract_archive(archive, tmp_path) / path
    ((name, stored),) = json.loads((directory / "summary.json").read_bytes())["targets"].items()
    result = calibrant.open_result(directory)
    target = result.target(name)
    assert dict(target.cv) == stored["cv"]
    assert target.verdict.headline == stored["verdict"]["headline"]
    assert list(target.verdict.findings) == stored["verdict"]["findings"]
    assert list(target.verdict.concerns) == stored["verdict"]["concerns"]
    assert len(result.samples(name)) == len(pd.read_csv(directory / "predictions.csv"))
    assert list(result.model.targets) == [name]
    assert result.study.name == "quick"


def test_model_reproduces_the_stored_predictions(project):
    expected = pd.read_csv("predictions/001.csv")
    actual = calibrant.predict("runs/001-analyte/model.calibrant", "new.csv")
    np.testing.assert_allclose(actual["predicted"], expected["predicted"], rtol=1e-9)
    assert actual["status"].tolist() == expected["status"].tolist()


@pytest.mark.slow
def test_result_can_be_updated_from_its_stored_data(project):
    (project / "calibration.csv").unlink()
    updated = calibrant.update("runs/001-analyte", "new.csv", jobs=1)
    expected_ids = pd.read_csv("runs/004-update/predictions.csv")["sample"]
    assert set(updated.target("analyte").predictions["sample"]) == set(expected_ids)


def test_watch_resumes_from_its_journal(project):
    pd.read_csv("new.csv")[2:3].to_csv("inbox/second.csv", index=False)
    model_path, results_path = "runs/001-analyte/model.calibrant", "predictions/002.csv"
    calibrant.watch(model_path, "inbox", out=results_path, once=True, wait=0)
    assert pd.read_csv(results_path)["sample"].tolist() == ["S40", "S41", "S42"]


@pytest.mark.slow
def test_results_of_both_releases_can_be_compared(project):
    first = extract_archive("49f453a-result", project / "first") / "result"
    calibrant.compare(first, "runs/001-analyte", out="compared")
    assert len(pd.read_csv("compared/compare.csv")) == 2
