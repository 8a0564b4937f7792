"""A limit of one BLAS thread. It may apply to the whole process, so concurrent runs share it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = Lock()
# One entry for each active caller. All are the first limiter, which holds the original counts.
_limits: list[Any] = []


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, and restore the counts when the last caller exits."""
    with _lock:
        _limits.append(_limits[0] if _limits else _get_blas_controller().limit(limits=1))
    try:
        # Some libraries keep a limit for each thread.
        with _get_blas_controller().limit(limits=1):
            yield
    finally:
        with _lock:
            first = _limits.pop()
            if not _limits:
                # Exiting the limiter as a context manager also lets other threads set limits again.
                with first:
                    pass


@cache
def _get_blas_controller() -> ThreadpoolController:
    """Return the controller of the BLAS libraries. It is cached, as finding them takes
    milliseconds.
    """
    return ThreadpoolController().select(user_api="blas")
