"""Local worker processes. This module has few imports, so that they can start early."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from shutil import rmtree
from tempfile import gettempdir
from threading import Lock, Thread
from time import sleep
from typing import Any
lazy from multiprocessing import resource_tracker

import joblib
import psutil
from joblib.externals.loky import ProcessPoolExecutor

# Up to this many workers, the calling process is one of them, since it has already loaded the
# libraries. With more, it is busy dispatching tasks.
_MAX_WORKERS_WITH_CALLER = 8
_IDLE_TIMEOUT_SECONDS = 30
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# Starting a pool takes seconds, so a finished run leaves its pool to the next run.
_idle_pools: list[WorkerPool] = []
_lock = Lock()


class WorkerPool:
    """Processes that belong to one run at a time, so that killing them affects no other run."""

    def __init__(self, count: int) -> None:
        self.count, self.owner_pid = count, os.getpid()
        self._executor = ProcessPoolExecutor(
            count,
            timeout=_IDLE_TIMEOUT_SECONDS,
            env=dict.fromkeys(_THREAD_VARIABLES, "1"),
            initializer=_start_owner_watchdog,
            initargs=(self.owner_pid,),
        )

    def warm_up(self) -> list[Future[None]]:
        """Return a future for each process, which completes once it has loaded its libraries."""
        with _block_child_interrupts():
            return [self._executor.submit(load_libraries) for _ in range(self.count)]

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._executor.submit(function, *arguments)

    def kill(self) -> None:
        self._executor.shutdown(kill_workers=True)


def resolve_process_count(worker_count: int) -> int:
    """Return the number of processes to start for ``worker_count`` workers."""
    return worker_count - 1 if worker_count <= _MAX_WORKERS_WITH_CALLER else worker_count


@contextmanager
def acquire_pool(count: int) -> Iterator[WorkerPool]:
    """Yield an idle or a new pool of ``count`` processes. It is killed if the block raises."""
    pool = _take_idle_pool(count) or WorkerPool(count)
    try:
        yield pool
    except BaseException:
        pool.kill()
        raise
    with _lock:
        _idle_pools.append(pool)


@contextmanager
def preload_workers(jobs: int | None) -> Iterator[None]:
    """Start a small pool, whose processes load their libraries while this process loads its own.

    Use this only in a command, which owns its process.
    """
    try:
        if 1 < (count := jobs or joblib.cpu_count()) <= _MAX_WORKERS_WITH_CALLER:
            with acquire_pool(resolve_process_count(count)) as pool:
                pool.warm_up()
        load_libraries()
        yield
    finally:
        _take_idle_pool(0)


def get_temporary_prefix(owner_pid: int | None = None) -> str:
    """Return the prefix of the temporary directories of ``owner_pid``, or of this process."""
    return f"calibrant-{owner_pid or os.getpid()}-"


def _take_idle_pool(count: int) -> WorkerPool | None:
    """Return an idle pool of ``count`` processes, if there is one, and kill the other idle pools.

    Pools that this process inherited through a fork are dropped, not killed.
    """
    with _lock:
        pools = [pool for pool in _idle_pools if pool.owner_pid == os.getpid()]
        _idle_pools.clear()
    selected = next((pool for pool in pools if pool.count == count), None)
    for pool in pools:
        if pool is not selected:
            pool.kill()
    return selected


@contextmanager
def _block_child_interrupts() -> Iterator[None]:
    """Make processes started in this block ignore Ctrl-C, which their owner handles."""
    if sys.platform == "win32":
        from ctypes import windll

        windll.kernel32.SetConsoleCtrlHandler(None, True)
        try:
            yield
        finally:
            windll.kernel32.SetConsoleCtrlHandler(None, False)
        return
    # Start the resource tracker first: starting it unblocks SIGINT.
    resource_tracker.ensure_running()
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _start_owner_watchdog(owner_pid: int) -> None:
    """Start a thread that deletes the shared spectra and exits the worker when its owner dies."""

    def watch() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(owner_pid)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                sleep(0.5)
        for directory in Path(gettempdir()).glob(f"{get_temporary_prefix(owner_pid)}*"):
            rmtree(directory, ignore_errors=True)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def load_libraries() -> None:
    """Import the libraries that tasks need, and freeze them for the garbage collector.

    Call this only in a process that calibrant owns, since it changes garbage collection.
    """
    if gc.get_freeze_count():
        return
    # Modules live until the process exits, so scanning them for garbage is wasted time.
    gc.disable()
    try:
        for package in ("study.execute.local_backend", "preprocess", "regress", "engine"):
            import_module(f"calibrant.{package}")
        gc.freeze()
    finally:
        gc.enable()
