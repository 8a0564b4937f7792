"""Runs batches on Python threads, which are fork-safe, unlike numba's thread pools."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

from joblib import effective_n_jobs


def run_batches(
    function: Callable[[slice], object], n_items: int, n_jobs: int | None, multiple: int = 1
) -> None:
    """Call ``function`` on slices that cover the items and start at multiples of ``multiple``."""
    n_threads = 1 if n_jobs in (None, 1) or n_items <= multiple else effective_n_jobs(n_jobs)
    if n_threads == 1:
        function(slice(0, n_items))
        return
    # Large batches first reduce scheduling overhead; small batches last balance the threads.
    batches, start = [], 0
    while start < n_items:
        round_size = max((n_items - start) // 2, n_items // 8, 1)
        size = -(-round_size // (n_threads * multiple)) * multiple
        batches.append(slice(start, min(start + size, n_items)))
        start += size
    list(_get_thread_pool(n_threads, os.getpid()).map(function, batches))


@lru_cache(maxsize=4)
def _get_thread_pool(n_threads: int, process_id: int) -> ThreadPoolExecutor:
    """Return a cached pool. ``process_id`` is in the cache key, so a forked child gets its own."""
    return ThreadPoolExecutor(n_threads)
