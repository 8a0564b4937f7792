"""The monitor through which a command reports its progress and notes."""

from contextlib import AbstractContextManager, nullcontext

import typer

lazy from calibrant.data import Monitor
lazy from calibrant.data.terminal_monitor import open_terminal_monitor


def open_monitor(context: typer.Context) -> AbstractContextManager[Monitor]:
    """Return the monitor that the caller passed as the context's ``obj``, or the terminal's."""
    return open_terminal_monitor() if context.obj is None else nullcontext(context.obj)
