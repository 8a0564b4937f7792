"""Reporting a job's outcome to the log, and the reader's notes to its monitor."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from calibrant.data import CalibrantError, Cancelled, Dataset, Monitor, to_message


@contextmanager
def log_job(logger: logging.Logger, job_name: str) -> Iterator[None]:
    """Log the start and the outcome of a job. Use it as a decorator or as a context manager.

    A failure is logged at ERROR level, and its traceback at DEBUG level.
    """
    logger.info("%s started", job_name)
    start_time = time.monotonic()
    try:
        yield
    except Cancelled, KeyboardInterrupt, BrokenPipeError:
        logger.info("%s was cancelled after %.2f s", job_name, time.monotonic() - start_time)
        raise
    except Exception as error:
        error_type = error.code if isinstance(error, CalibrantError) else type(error).__name__
        logger.error("%s failed (%s): %s", job_name, error_type, error)
        logger.debug("Traceback of %s", job_name, exc_info=True)
        raise
    logger.info("%s finished in %.2f s", job_name, time.monotonic() - start_time)


def send_notes(dataset: Dataset, monitor: Monitor) -> Dataset:
    """Send the notes of ``dataset`` to ``monitor``, and return ``dataset``."""
    for note in map(to_message, dataset.notes):
        monitor.note(note.replace_fields(source=note.source or dataset.source))
    return dataset
