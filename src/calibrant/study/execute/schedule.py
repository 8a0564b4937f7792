"""The order in which tasks run, and an estimate of the remaining time."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from time import monotonic

from calibrant.study.execute.task import Task

# For an initial estimate from the methods' costs, which measured times replace.
_SECONDS_PER_UNIT, _SECONDS_PER_UNIT_AND_VALUE = 0.002, 1e-7
# The number of synthetic centres stops growing at about this many rows.
_SECONDS_TO_REPLACE_CENTRES, _FULL_KERNEL_ROWS = 2.0, 400


def estimate_seconds(task: Task, n_variables: int) -> float:
    """Estimate the run time of ``task`` from its methods' costs and the size of its data."""
    units = sum(step.cost for step in (*task.branch.steps, *task.branch.models))
    values = len(task.fold.train) * n_variables
    seconds = units * (_SECONDS_PER_UNIT + _SECONDS_PER_UNIT_AND_VALUE * values)
    if task.replaces_centres:
        seconds += _SECONDS_TO_REPLACE_CENTRES * min(len(task.fold.train) / _FULL_KERNEL_ROWS, 1)
    return seconds


class Schedule:
    """Yields one task of each family to time it, and then the longest tasks first.

    Ending with the short tasks keeps every worker busy until the end.
    """

    def __init__(self, tasks: list[Task], channel_counts: dict[str, int]) -> None:
        self._pending: dict[object, deque[Task]] = defaultdict(deque)
        for task in tasks:
            self._pending[task.family].append(task)
        self._estimated_seconds = {
            family: estimate_seconds(queue[0], channel_counts[queue[0].input])
            for family, queue in self._pending.items()
        }
        self._task_counts = {family: len(queue) for family, queue in self._pending.items()}
        self._done_counts: Counter[object] = Counter()
        self._spent_seconds: dict[object, float] = {}
        self._start = monotonic()

    @property
    def estimated_total_seconds(self) -> float:
        return sum(
            self._estimated_seconds[family] * count for family, count in self._task_counts.items()
        )

    def __iter__(self) -> Iterator[Task]:
        for family in sorted(
            self._estimated_seconds, key=self._estimated_seconds.__getitem__, reverse=True
        ):
            if self._pending[family]:
                yield self._pending[family].popleft()
        while families := [family for family, queue in self._pending.items() if queue]:
            yield self._pending[max(families, key=self._get_priority)].popleft()

    def _get_priority(self, family: object) -> tuple[bool, float]:
        """Return a sort key. A family without a measured time comes first, as it may be the
        longest.
        """
        done = self._done_counts[family]
        return (
            (False, self._spent_seconds[family] / done)
            if done
            else (True, self._estimated_seconds[family])
        )

    def record(self, task: Task, seconds: float) -> None:
        self._spent_seconds[task.family] = self._spent_seconds.get(task.family, 0.0) + seconds
        self._done_counts[task.family] += 1

    def estimate_progress(self) -> tuple[float, float]:
        """Return the fraction of work done and the remaining seconds. Call ``record`` first."""
        spent = sum(self._spent_seconds.values())
        time_ratio = spent / sum(
            self._estimated_seconds[family] * done for family, done in self._done_counts.items()
        )
        remaining = 0.0
        for family, total in self._task_counts.items():
            done = self._done_counts[family]
            task_seconds = (
                self._spent_seconds[family] / done
                if done
                else time_ratio * self._estimated_seconds[family]
            )
            remaining += task_seconds * (total - done)
        return spent / (spent + remaining), (monotonic() - self._start) * remaining / spent
