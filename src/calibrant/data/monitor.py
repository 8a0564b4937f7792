"""Progress reporting and cancellation for long jobs."""

import warnings
from typing import Literal

from calibrant.data.errors import CalibrantWarning, Cancelled
from calibrant.data.messages import Message

type Stage = Literal["reading", "selecting", "fitting", "choosing", "refitting", "writing"]


class Monitor:
    """Receives a job's progress and messages, and can cancel the job.

    This base class shows no progress, issues each message as a ``CalibrantWarning`` and never
    cancels. Subclass it and pass an instance as ``monitor=``. A job calls its monitor from the
    thread that started the job.

    Examples
    --------
    >>> class PrintProgress(Monitor):
    ...     def progress(self, stage, done, total, seconds_left=None):
    ...         print(stage, f"{done / total:.0%}")
    >>> PrintProgress().progress("fitting", 1, 4)
    fitting 25%
    """

    def progress(
        self, stage: Stage, done: float, total: float, seconds_left: float | None = None
    ) -> None:
        """Report that ``done`` of the ``total`` work units of ``stage`` are complete."""

    def note(self, note: Message) -> None:
        """Report a message that the user should see."""
        warnings.warn(CalibrantWarning(note), stacklevel=3)

    def cancelled(self) -> bool:
        """Return True to make the job stop by raising ``Cancelled``."""
        return False

    def raise_if_cancelled(self) -> None:
        if self.cancelled():
            raise Cancelled
