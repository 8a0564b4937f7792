"""Two workbench servers on one project."""

import psutil
import pytest

from calibrant.cli.job import RUNNER_COMMAND
from calibrant.workbench.jobs.actions import Predict
from calibrant.workbench.jobs.manager import JobManager
from calibrant.workbench.project import Project
from tests.model.helpers import fit_calibration, make_mixtures


@pytest.mark.slow
def test_close_stops_only_watches_of_same_server(tmp_path):
    fit_calibration(make_mixtures()).save(tmp_path / "model.calibrant")
    (tmp_path / "inbox").mkdir()
    first, second = (JobManager(Project(tmp_path), RUNNER_COMMAND) for _ in range(2))
    arguments = {"routine": {"model": "model.calibrant"}, "source": {"spectra": ["inbox"]}}
    job = first.start_job(Predict(action="watch", **arguments))
    process = psutil.Process(int(job.process[0]))
    try:
        second.close()
        assert first.get_job(job.number).state == "running"
    finally:
        first.close()
    psutil.wait_procs([process], timeout=60)
    assert first.get_job(job.number).state == "interrupted"
