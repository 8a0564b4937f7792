"""A monitor that writes to standard error: a bar in a terminal, and a few lines otherwise."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from calibrant.data.messages import Message
from calibrant.data.monitor import Monitor, Stage

logger = logging.getLogger(__name__)

STAGE_LABELS = {
    "reading": "Reading files",
    "selecting": "Selecting",
    "fitting": "Fitting",
    "choosing": "Choosing the model",
    "refitting": "Refitting the chosen models",
    "writing": "Writing the results",
}
# Before this fraction, too few tasks have finished to estimate the remaining time.
_MIN_FRACTION_FOR_ESTIMATE = 0.02
_LINES_PER_STAGE = 10
_MIN_FILE_COUNT_FOR_PROGRESS = 50


class _TerminalMonitor(Monitor):
    def __init__(self, title: str | None) -> None:
        self._title = title
        self._last_printed_step: tuple[Stage, int] | None = None
        self.bar: Progress | None = None

    def progress(
        self, stage: Stage, done: float, total: float, seconds_left: float | None = None
    ) -> None:
        if stage == "reading" and total < _MIN_FILE_COUNT_FOR_PROGRESS:
            return
        fraction = done / total
        text = self._title or STAGE_LABELS[stage]
        if fraction > 0:
            text += f": {fraction:.0%} done"
        if seconds_left is not None and fraction > _MIN_FRACTION_FOR_ESTIMATE:
            text += f", about {timedelta(seconds=round(seconds_left))} left"
        if sys.stderr.isatty():
            self.bar = self.bar or _start_progress_bar()
            self.bar.update(self.bar.task_ids[0], completed=fraction, description=text)
        elif total != 1 or not done:
            step = stage, int(fraction * _LINES_PER_STAGE)
            if step != self._last_printed_step:
                print(text, file=sys.stderr, flush=True)
            self._last_printed_step = step

    def note(self, note: Message) -> None:
        logger.debug("Note (%s): %s", note.code, note.format_for_cli())
        print(f"Note: {note.format_for_cli()}", file=sys.stderr)


def _start_progress_bar() -> Progress:
    columns = SpinnerColumn(), BarColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=1.0)
    bar.start()
    return bar


@contextmanager
def open_terminal_monitor(title: str | None = None) -> Iterator[Monitor]:
    """Yield a monitor, and remove its bar on exit. ``title`` replaces the stage labels."""
    monitor = _TerminalMonitor(title)
    try:
        yield monitor
    finally:
        if monitor.bar:
            monitor.bar.stop()
