"""An estimate of how many workers fit in memory, made before any of them starts."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from joblib import cpu_count

from calibrant.data import CalibrantError
from calibrant.data.messages import Option
from calibrant.study.design.outer_folds import get_fold_and_repeat_counts
from calibrant.study.execute.plan import Plan

_GB = 1e9
_INTERPRETER_BYTES = 0.25 * _GB
# The rows of a fold, their pretreated form, and a model's working arrays.
_COPIES_PER_TASK = 5
_BYTES_PER_FIT = 1000
_CGROUP_MEMBERSHIP_PATH, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for cgroup versions 2 and 1: the files of the limit and the usage, and the counter
# of reclaimable cache.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def resolve_worker_count(jobs: int | None, plans: list[Plan], is_local: bool) -> int:
    """Return ``jobs`` or, if it is None, as many cores as memory allows.

    Raises ``CalibrantError`` if the study, or ``jobs`` workers, would not fit in memory.
    """
    available = min([psutil.virtual_memory().available, *_iter_cgroup_free_bytes()])
    spectra_bytes = max(plan.target_data.calibration.X.nbytes for plan in plans)
    result_bytes = sum(map(_estimate_result_bytes, plans))
    shared_bytes = result_bytes + 3 * spectra_bytes
    task_bytes = _COPIES_PER_TASK * spectra_bytes if is_local else 0
    worker_bytes = _INTERPRETER_BYTES + task_bytes if is_local else 0
    for needed, free in (
        (shared_bytes + worker_bytes, available),
        (shared_bytes + task_bytes, _get_rlimit_free_bytes()),
    ):
        if needed > free:
            hint = (
                "fewer candidates, repeats, permutations or targets"
                if result_bytes > worker_bytes
                else "fewer spectra or fewer points in each"
            )
            needed_gb, free_gb = needed / _GB, max(free, 0) / _GB
            raise CalibrantError(
                t"This study needs about {needed_gb:.2g} GB of memory, and {free_gb:.2g} GB is "
                t"available. Use {hint}, or give it more memory.",
                code="memory",
            )
    max_workers = int((available - shared_bytes) // worker_bytes) if is_local else cpu_count()
    if is_local and jobs is not None and jobs > max_workers:
        needed_gb, free_gb = (shared_bytes + jobs * worker_bytes) / _GB, available / _GB
        raise CalibrantError(
            t"{jobs} workers need about {needed_gb:.1f} GB of memory, and {free_gb:.1f} GB is "
            t"free. Use {Option('jobs', max_workers)}.",
            code="memory",
            option="jobs",
        )
    return jobs or min(cpu_count(), max_workers)


def _iter_cgroup_free_bytes() -> Iterator[int]:
    """Yield the free bytes of each enclosing cgroup, which containers and batch queues limit."""
    for line in (
        _CGROUP_MEMBERSHIP_PATH.read_text().splitlines() if _CGROUP_MEMBERSHIP_PATH.exists() else ()
    ):
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit, used, cache = _CGROUP_FILES[controller]
        group = Path(name.lstrip("/"))
        for directory in (_CGROUP_ROOT / controller / part for part in (group, *group.parents)):
            with suppress(OSError, ValueError):  # The file is absent, or the limit is "max".
                free_bytes = int((directory / limit).read_text()) - int(
                    (directory / used).read_text()
                )
                counters = dict(
                    map(str.split, (directory / "memory.stat").read_text().splitlines())
                )
                yield free_bytes + int(counters.get(cache, 0))


def _get_rlimit_free_bytes() -> float:
    """Return the free bytes under ``ulimit -v`` and ``ulimit -d``, which apply to each process."""
    if not psutil.LINUX:
        return math.inf
    process = psutil.Process()
    used = process.memory_info()
    limits = {psutil.RLIMIT_AS: used.vms, psutil.RLIMIT_DATA: used.data}
    free_bytes = [
        soft - size for name, size in limits.items() if (soft := process.rlimit(name)[0]) >= 0
    ]
    return min(free_bytes, default=math.inf)


def _estimate_result_bytes(plan: Plan) -> float:
    """Estimate the bytes of the folds and task results of ``plan``."""
    validation, target_data = plan.study.validation, plan.target_data
    n_folds, n_repeats = get_fold_and_repeat_counts(target_data, validation)
    passes = n_folds if validation.nested else 1
    fit_count = n_folds * (passes + 1) / 2
    candidate_bytes = (
        target_data.n_cal * target_data.target_type.n_outputs * 8 * passes
        + fit_count * _BYTES_PER_FIT
    )
    index_bytes = fit_count * target_data.n_cal * 5 * 8
    return (
        (len(plan.space.candidates) * candidate_bytes + index_bytes)
        * n_repeats
        * (1 + validation.permutations)
    )
