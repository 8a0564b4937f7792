"""The command line: a thin layer over the Python API."""

import signal
import sys
from io import TextIOWrapper
from threading import Timer
from traceback import walk_stack
from types import FrameType

lazy from calibrant.cli.app import app

_INTERRUPTED_EXIT_STATUS = 130
_RETRY_SECONDS = 0.02


def main() -> None:
    """Run the command in ``sys.argv``. This is the entry point of the ``calibrant`` script."""
    # On Windows a pipe defaults to a code page that cannot encode many sample names.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _handle_interrupt)
    try:
        # On Windows, Typer would expand $NAME and wildcards even in a quoted column name.
        app(prog_name="calibrant", windows_expand_args=False)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED_EXIT_STATUS)


def _handle_interrupt(signal_number: int, frame: FrameType | None) -> None:
    """Raise KeyboardInterrupt, or resend the signal shortly if a module is being imported.

    Interrupting a compiled library while it loads prints a traceback or leaves it broken.
    """
    file_names = (caller.f_code.co_filename for caller, _ in walk_stack(frame))
    if "<frozen importlib._bootstrap>" not in file_names:
        raise KeyboardInterrupt
    timer = Timer(_RETRY_SECONDS, signal.raise_signal, [signal_number])
    timer.daemon = True
    timer.start()
