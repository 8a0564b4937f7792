"""The parallel loop over a study's tasks."""

from collections.abc import Generator, Iterable
from concurrent.futures import BrokenExecutor
from contextlib import closing
from dataclasses import dataclass
from multiprocessing import current_process
from time import monotonic

from calibrant.data import CalibrantError, Monitor
from calibrant.data.messages import Option
from calibrant.data.monitor import Stage
from calibrant.study.execute.blas import limit_blas_threads
from calibrant.study.execute.checkpoint import Checkpoint
from calibrant.study.execute.cluster_backend import run_on_cluster
from calibrant.study.execute.local_backend import run_locally
from calibrant.study.execute.schedule import Schedule
from calibrant.study.execute.task import SharedSpectra, Task
from calibrant.study.execute.task_results import BranchFit

# Less work than this finishes before new processes have loaded their libraries.
_MIN_PARALLEL_SECONDS = 3.0
_PROGRESS_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class Executor:
    """Runs tasks on the backend that suits them, with checkpoints and progress reports."""

    spectra: dict[str, SharedSpectra]
    checkpoint: Checkpoint
    warmup_task: Task
    worker_count: int
    is_worker_count_explicit: bool
    scheduler: str | None
    monitor: Monitor

    def execute(self, tasks: Iterable[Task], stage: Stage) -> dict[str, BranchFit]:
        """Return the result of every task by its key. Tasks in the checkpoint are not repeated."""
        requested = {task.key: task for task in tasks}
        if pending := [task for key, task in requested.items() if key not in self.checkpoint.fits]:
            channel_counts = {name: len(spectra.axis) for name, spectra in self.spectra.items()}
            schedule, last_report_time = Schedule(pending, channel_counts), 0.0
            try:
                with limit_blas_threads(), closing(self._run_tasks(schedule, len(pending))) as fits:
                    for fit in fits:
                        self.checkpoint.add(fit)
                        schedule.record(requested[fit.key], fit.seconds)
                        if monotonic() - last_report_time > _PROGRESS_INTERVAL_SECONDS:
                            last_report_time, (fraction_done, seconds_left) = (
                                monotonic(),
                                schedule.estimate_progress(),
                            )
                            self.monitor.progress(stage, fraction_done, 1, seconds_left)
                        self.monitor.raise_if_cancelled()
            except BrokenExecutor as error:
                raise CalibrantError(
                    t"A worker process was stopped, usually for lack of memory. Run the same "
                    t"command with a lower {Option('jobs')}; it continues where it stopped.",
                    code="memory",
                    option="jobs",
                ) from error
            finally:
                self.checkpoint.flush()
            self.monitor.progress(stage, 1, 1)
        return {key: self.checkpoint.fits[key] for key in requested}

    def _run_tasks(self, schedule: Schedule, task_count: int) -> Generator[BranchFit]:
        should_parallelize = (
            self.is_worker_count_explicit
            or schedule.estimated_total_seconds > _MIN_PARALLEL_SECONDS
        )
        if self.scheduler:
            yield from run_on_cluster(schedule, self.spectra, self.scheduler)
        # A daemonic process, such as a worker of another pool, cannot start child processes.
        elif (
            min(self.worker_count, task_count) > 1
            and should_parallelize
            and not current_process().daemon
        ):
            yield from run_locally(
                schedule,
                task_count,
                self.spectra,
                self.worker_count,
                self.warmup_task,
                self.monitor,
            )
        else:
            yield from (task.run(self.spectra[task.input], self.monitor) for task in schedule)
