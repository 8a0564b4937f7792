"""A study without enough memory raises an error, and its model never depends on memory."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from calibrant import fit
from calibrant.data.messages import Option
from calibrant.regress import LSSVR
from calibrant.study.execute import memory
from tests.assertions import raises_code
from tests.study.helpers import PLS, assert_same_results, make_dataset, make_mixtures, make_study

X, Y = make_mixtures()
DATA = make_dataset(X, y=Y)


@pytest.mark.slow
def test_study_exceeding_memory_raises(monkeypatch):
    with raises_code("memory", hint="fewer candidates, repeats, permutations or targets"):
        fit(DATA, "y", study=make_study(validation={"permutations": 10**12}))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=0.6e9))
    with raises_code("memory", jobs=8, jobs_option=Option("jobs", 2)):
        fit(DATA, "y", study=make_study(), jobs=8)


@pytest.mark.slow
def test_memory_error_stops_run_and_is_not_checkpointed(tmp_path, monkeypatch):
    def raise_memory_error(*_):
        raise MemoryError

    settings = make_study([PLS, "LSSVR"])
    with monkeypatch.context() as patch, raises_code("memory"):
        patch.setattr(LSSVR, "_learn", raise_memory_error)
        fit(DATA, "y", study=settings, jobs=1, out=tmp_path)
    repeated = fit(DATA, "y", study=settings, jobs=1, out=tmp_path)
    assert_same_results(repeated, fit(DATA, "y", study=settings, jobs=1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("membership", "directory", "files", "cache"),
    [
        ("0::/job/step", "job", ["memory.max", "memory.current"], "inactive_file"),
        (
            "4:memory:/docker/abc",
            "memory",
            ["memory.limit_in_bytes", "memory.usage_in_bytes"],
            "total_inactive_file",
        ),
    ],
)
def test_cgroup_limit_caps_workers(tmp_path, monkeypatch, membership, directory, files, cache):
    (tmp_path / "cgroup").write_text(f"7:cpu,cpuacct:/other\n{membership}\n")
    (tmp_path / directory / "step").mkdir(parents=True)
    (tmp_path / directory / "step" / files[0]).write_text("max\n")
    (tmp_path / directory / files[0]).write_text("1000000000\n")
    (tmp_path / directory / files[1]).write_text("900000000\n")
    (tmp_path / directory / "memory.stat").write_text(f"anon 5\n{cache} 500000000\n")
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP_PATH", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    with raises_code("memory", free_gb=0.6, jobs_option=Option("jobs", 2)):
        fit(DATA, "y", study=make_study(), jobs=8)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="sets a limit of Linux")
def test_address_space_limit_is_checked():
    script = """
import resource, psutil, calibrant
from calibrant.data.synthetic import simulate_mixtures
data, study = simulate_mixtures(2000, 4000), {"search": [{"models": "PLS"}]}
calibrant.fit(simulate_mixtures(20, 20), "analyte", study=study)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 400 * 2**20,) * 2)
calibrant.fit(data, "analyte", study=study)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "This study needs about" in process.stderr
