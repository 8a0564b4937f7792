"""A study's result does not depend on the backend, the worker count or interruptions."""

import os
import signal
import socket
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from threading import Barrier, get_ident

import psutil
import pytest
import tomli_w
from threadpoolctl import threadpool_info

from calibrant import fit
from calibrant.data import Cancelled, Monitor
from calibrant.study.execute.checkpoint import Checkpoint
from calibrant.study.execute.task import Task
from tests.assertions import raises_code
from tests.study.helpers import (
    PLS,
    ProgressCallbackMonitor,
    assert_same_results,
    make_dataset,
    make_mixtures,
    make_study,
    save_dataset,
    warm_up_worker,
)

pytestmark = pytest.mark.slow

X, Y = make_mixtures(60, 150)
DATA = make_dataset(X, y=Y)
STUDY = make_study(
    [PLS, "LSSVR"],
    [[], ["SNV"], ["MSC"]],
    ["all", {"method": "BOSS", "n_submodels": 100, "max_components": 4}],
    validation={"scheme": "random"},
)


@pytest.fixture(scope="module")
def serial_result():
    return fit(DATA, "y", study=STUDY, jobs=1)


@pytest.fixture
def executed_task_keys(monkeypatch):
    """The keys of the tasks that this process has run."""
    keys, run = [], Task.run
    monkeypatch.setattr(Task, "run", lambda task, *rest: keys.append(task.key) or run(task, *rest))
    return keys


def test_two_workers_equal_serial_result(serial_result, executed_task_keys):
    warm_up_worker()
    assert_same_results(fit(DATA, "y", study=STUDY, jobs=2), serial_result)
    assert 1 < len(executed_task_keys) < 6 * (4 + 1)


def test_interrupted_parallel_study_resumes(tmp_path, serial_result):
    with pytest.raises(KeyboardInterrupt):
        fit(
            DATA,
            "y",
            study=STUDY,
            jobs=2,
            out=tmp_path,
            monitor=ProgressCallbackMonitor(raise_interrupt),
        )
    assert_same_results(fit(DATA, "y", study=STUDY, jobs=1, out=tmp_path), serial_result)


def test_seed_changes_result_and_progress_reaches_one(serial_result):
    fractions = []
    other = fit(
        DATA, "y", study=STUDY, jobs=1, seed=1, monitor=ProgressCallbackMonitor(fractions.append)
    )
    assert other.target().scores["cv"] != serial_result.target().scores["cv"]
    assert 0 < fractions[0] < fractions[-1] == 1


class CancellingMonitor(Monitor):
    """Waits until both studies have started, and then cancels if ``should_cancel``."""

    def __init__(self, barrier, should_cancel):
        self.barrier, self.should_cancel, self.has_started = barrier, should_cancel, False

    def progress(self, stage, done, total, seconds_left=None):
        if not self.has_started:
            self.barrier.wait(60)
        self.has_started = True

    def cancelled(self):
        return self.should_cancel and self.has_started


def test_cancelling_does_not_affect_other_study_or_process_state(serial_result):
    warm_up_worker()
    barrier = Barrier(2)
    with ThreadPoolExecutor(2) as threads:
        before = threadpool_info(), list(warnings.filters), warnings._showwarnmsg_impl
        cancelled, finished = (
            threads.submit(
                fit,
                DATA,
                "y",
                study=STUDY,
                jobs=2,
                monitor=CancellingMonitor(barrier, should_cancel),
            )
            for should_cancel in (True, False)
        )
        assert_same_results(finished.result(), serial_result)
        assert isinstance(cancelled.exception(), Cancelled)
        assert (threadpool_info(), warnings.filters, warnings._showwarnmsg_impl) == before


def test_every_stage_is_reported_on_the_callers_thread(tmp_path, monkeypatch):
    stages, threads, monitor, run = [], set(), Monitor(), Task.run
    monitor.progress = lambda stage, *_: stages.append(stage)
    monkeypatch.setattr(Task, "run", lambda *arguments: threads.add(get_ident()) or run(*arguments))
    monkeypatch.setattr("calibrant.study.execute.plan._MAX_MODEL_BYTES", 0)
    table = save_dataset(DATA, tmp_path / "d.csv")
    fit(table, "y", study=make_study(), jobs=2, out=tmp_path / "out", monitor=monitor)
    assert [*dict.fromkeys(stages)] == ["reading", "fitting", "choosing", "refitting", "writing"]
    assert threads == {get_ident()}


@pytest.mark.skipif(sys.platform == "win32", reason="signals a process group")
@pytest.mark.parametrize("min_rss", [20e6, 40e6, 60e6])
def test_sigint_during_worker_start_prints_no_traceback(tmp_path, min_rss):
    command = [
        sys.executable,
        "-m",
        "calibrant",
        "fit",
        save_dataset(DATA, tmp_path / "d.csv"),
        "--jobs=2",
    ]
    command += ["--target", "y", "--out", tmp_path / "out"]
    # A test run in the background ignores SIGINT, and the child would inherit that.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=restore_sigint
    ) as process:
        while not any(
            is_worker_loading(child, min_rss) for child in psutil.Process(process.pid).children()
        ):
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode in (130, -signal.SIGINT)


def is_worker_loading(process, size):
    with suppress(psutil.Error):
        return "popen_loky" in " ".join(process.cmdline()) and process.memory_info().rss > size
    return False


def raise_interrupt(*_):
    raise KeyboardInterrupt


def test_checkpoint_of_other_data_or_damaged_file_is_not_reused(tmp_path, executed_task_keys):
    with pytest.raises(KeyboardInterrupt):
        fit(
            DATA,
            "y",
            study=make_study(),
            out=tmp_path,
            monitor=ProgressCallbackMonitor(raise_interrupt),
        )
    (saved,) = tmp_path.rglob("*.tasks")
    assert len(Checkpoint(saved.parent).fits) == 1
    executed_task_keys.clear()
    with pytest.raises(KeyboardInterrupt):
        fit(
            make_dataset(X, y=Y + 1),
            "y",
            study=make_study(),
            out=tmp_path,
            monitor=ProgressCallbackMonitor(raise_interrupt),
        )
    assert executed_task_keys == list(Checkpoint(saved.parent).fits)
    saved.write_bytes(saved.read_bytes()[:100])
    assert_same_results(
        fit(DATA, "y", study=make_study(), out=tmp_path), fit(DATA, "y", study=make_study())
    )


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        for _ in range(600):
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
            time.sleep(0.05)
        return False
    return True


def test_killed_study_resumes_without_repeating_tasks(tmp_path, serial_result, executed_task_keys):
    table, settings, out = (
        save_dataset(DATA, tmp_path / "d.csv"),
        tmp_path / "s.toml",
        tmp_path / "out",
    )
    settings.write_text(tomli_w.dumps(STUDY))
    options = ["--target", "y", "--study", settings, "--jobs", "2", "--out", out]
    with subprocess.Popen([sys.executable, "-m", "calibrant", "fit", table, *options]) as process:
        while process.poll() is None and not list(out.rglob("*.tasks")):
            time.sleep(0.02)
        children = psutil.Process(process.pid).children()
        process.kill()
    finished = set(Checkpoint(next(out.rglob("*.tasks")).parent).fits)
    resumed = fit(table, "y", study=settings, jobs=1, out=out)
    assert finished
    assert all(map(has_ended, children))
    assert not finished & set(executed_task_keys)
    assert len(finished) + len(executed_task_keys) == 6 * (4 + 1)
    assert_same_results(resumed, serial_result)


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two worker processes on loopback."""
    distributed = pytest.importorskip("distributed")
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            distributed.LocalCluster(0, host="127.0.0.1", dashboard_address=None, processes=True)
        )
        address = scheduler.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--nthreads", "1", "--local-directory", str(tmp_path)]
        processes = [stack.enter_context(subprocess.Popen(command)) for _ in range(2)]
        for worker in processes:
            stack.callback(worker.kill)
        scheduler.wait_for_workers(2, timeout=120)
        yield address, processes


def test_cluster_equals_serial_result_after_worker_dies(cluster, serial_result):
    address, (first, second) = cluster
    killed_at = []

    def kill_a_worker(fraction):
        killed_at.append(fraction)
        first.kill()

    assert_same_results(
        fit(
            DATA,
            "y",
            study=STUDY,
            scheduler=address,
            monitor=ProgressCallbackMonitor(kill_a_worker),
        ),
        serial_result,
    )
    assert killed_at[0] < 1
    assert (first.wait() != 0, second.poll()) == (True, None)


def test_unreachable_scheduler_raises(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("calibrant.study.execute.cluster_backend._CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with raises_code("scheduler_unreachable", address=address):
            fit(DATA, "y", study=make_study(), scheduler=address)
