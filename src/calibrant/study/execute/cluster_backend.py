"""The backend that runs tasks on a Dask cluster."""

from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError

from joblib import Parallel, delayed, parallel_config

from calibrant.data import CalibrantError
from calibrant.data.messages import Option
from calibrant.study.execute.task import SharedSpectra, Task
from calibrant.study.execute.task_results import BranchFit

_CONNECT_TIMEOUT_SECONDS = 3
_WORKER_TIMEOUT_SECONDS = 60


def run_on_cluster(
    tasks: Iterable[Task], spectra: dict[str, SharedSpectra], address: str
) -> Iterator[BranchFit]:
    """Yield the result of each task as it finishes. ``spectra`` is sent to every worker once."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise CalibrantError(
            t"{Option('scheduler')} needs Dask. Install it from the project folder: "
            t'pip install ".[cluster]"',
            code="dask_not_installed",
            option="scheduler",
        ) from error
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CalibrantError(
            t"No Dask scheduler answers at {address}. Check the address (tcp://HOST:8786) and "
            t"that `dask scheduler` is running there, or leave out {Option('scheduler')}.",
            code="scheduler_unreachable",
            option="scheduler",
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise CalibrantError(
                t"The scheduler at {address} has no workers. Start some: dask worker {address}",
                code="no_cluster_workers",
            ) from error
        try:
            with parallel_config("dask", n_jobs=-1, client=client, scatter=list(spectra.values())):
                yield from Parallel(return_as="generator_unordered", batch_size=1)(
                    delayed(Task.run)(task, spectra[task.input]) for task in tasks
                )
        except (CancelledError, KilledWorker, ImportError) as error:
            raise CalibrantError(
                t"The cluster at {address} lost a task ({error!r}). Check that its workers run "
                t"this release of calibrant. The same command then continues the study.",
                code="cluster_task_lost",
            ) from error
