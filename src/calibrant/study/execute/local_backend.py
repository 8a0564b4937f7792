"""The backend that runs tasks on the calling thread and on local worker processes."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from threading import Event, Lock, Thread

import joblib

from calibrant.data import Monitor
from calibrant.io.write import attach_path_to_os_errors
from calibrant.study.execute.task import SharedSpectra, Task
from calibrant.study.execute.task_results import BranchFit
from calibrant.study.execute.workers import (
    acquire_pool,
    get_temporary_prefix,
    resolve_process_count,
)

_POLL_INTERVAL_SECONDS = 0.05
# Queue a second task for each process, so that it never waits for the calling process.
_TASKS_PER_PROCESS = 2


def run_locally(
    tasks: Iterable[Task],
    n_tasks: int,
    spectra: dict[str, SharedSpectra],
    n_workers: int,
    warmup_task: Task,
    monitor: Monitor,
) -> Iterator[BranchFit]:
    """Yield the result of each task as it finishes.

    ``warmup_task`` runs first in this process, so that kernels are compiled only once.
    """
    pending, lock, stopped = iter(tasks), Lock(), Event()
    result_queue: SimpleQueue[BranchFit | Exception] = SimpleQueue()

    def take_task() -> Task | None:
        with lock:
            return None if stopped.is_set() else next(pending, None)

    def dispatch_tasks(ready: Future[None]) -> None:
        try:
            ready.result()  # Take no task before the process has started.
            while task := take_task():
                result_queue.put(
                    pool.submit(_run_with_memory_map, task, paths[task.input]).result()
                )
        except Exception as error:
            result_queue.put(error)

    def get_next_result() -> BranchFit:
        if pool.count < n_workers and result_queue.empty() and (task := take_task()):
            return task.run(spectra[task.input], monitor)
        while True:
            try:
                result = result_queue.get(timeout=_POLL_INTERVAL_SECONDS)
            except Empty:
                monitor.raise_if_cancelled()
                continue
            if isinstance(result, Exception):
                raise result
            return result

    with (
        TemporaryDirectory(prefix=get_temporary_prefix(), ignore_cleanup_errors=True) as directory,
        acquire_pool(resolve_process_count(n_workers)) as pool,
    ):
        ready = pool.warm_up()
        paths = {name: Path(directory) / str(index) for index, name in enumerate(spectra)}
        for name, path in paths.items():
            with attach_path_to_os_errors(path):
                joblib.dump(spectra[name], path)
        warmup_task.run(spectra[warmup_task.input], monitor)
        try:
            for future in ready * _TASKS_PER_PROCESS:
                Thread(target=dispatch_tasks, args=(future,), daemon=True).start()
            for _ in range(n_tasks):
                yield get_next_result()
        finally:
            stopped.set()


def _run_with_memory_map(task: Task, path: Path) -> BranchFit:
    """Run ``task`` in a worker, on the spectra that are memory-mapped from ``path``."""
    return task.run(joblib.load(path, mmap_mode="r"))
