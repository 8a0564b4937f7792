"""The steps that ``fit`` and ``update`` share: running a study and writing its result."""

import logging
from collections.abc import Mapping

import numpy as np

from calibrant.data import CalibrantError, Dataset, Monitor, Option
from calibrant.study.results.result import StudyResult
from calibrant.study.run import run_study
from calibrant.study.spec.schema import Study
from calibrant.workflow.storage.fit_result import FitResult
from calibrant.workflow.storage.result_directory import ResultDirectory

logger = logging.getLogger(__name__)


def validate_jobs(jobs: int | None) -> int | None:
    """Return the worker count, or None for all cores, which -1 requests as in scikit-learn."""
    if jobs is None or jobs == -1:
        return None
    if not isinstance(jobs, int | np.integer):
        raise CalibrantError(
            t"{Option('jobs')} must be a whole number, got {jobs!r}.",
            code="invalid_parameter_type",
            option="jobs",
        )
    if jobs < 1:
        raise CalibrantError(
            t"{Option('jobs')} must be at least 1, got {jobs}. Omit it to use all cores.",
            code="jobs_out_of_range",
            option="jobs",
        )
    return jobs


def execute_study(
    datasets: Mapping[str, tuple[Dataset, Dataset | None]],
    study: Study,
    monitor: Monitor,
    jobs: int | None,
    scheduler: str | None,
    directory: ResultDirectory | None,
) -> StudyResult:
    """Run ``study`` with its checkpoints in ``directory``. Lack of memory is a CalibrantError."""
    logger.info("Running study '%s' for %s", study.name, ", ".join(study.data.targets))
    checkpoints = directory.scratch_directory if directory else None
    try:
        return run_study(
            datasets,
            study,
            monitor,
            jobs=jobs,
            scheduler=scheduler,
            checkpoint_directory=checkpoints,
        )
    except MemoryError as error:
        raise CalibrantError(
            t"The study ran out of memory. Close other programs, give it more memory or lower "
            t"{Option('jobs')}. With the same {Option('out')} it then continues where it stopped.",
            code="memory",
            option="jobs",
        ) from error


def write_result(result: FitResult, directory: ResultDirectory, monitor: Monitor) -> None:
    """Report the writing stage, and publish ``result`` unless the job was cancelled."""
    monitor.progress("writing", 0, 1)
    monitor.raise_if_cancelled()
    result.publish(directory)
