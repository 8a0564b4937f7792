"""The log handlers of ``--verbose`` and ``--log-file``."""

import logging
import platform
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import calibrant
lazy from calibrant.data import CalibrantError, Option
lazy from calibrant.io.paths import expand_home

logger = logging.getLogger(__name__)

_LOG_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"
_LOG_LINE_PATTERN = re.compile(rb"[\d-]+ [\d:,]+ [A-Z]+ calibrant")


@contextmanager
def enable_logging(verbose: bool, log_file: Path | None) -> Iterator[None]:
    """Send the package's records to standard error from INFO, and to ``log_file`` from DEBUG."""
    handlers: list[logging.Handler] = []
    if verbose:
        handlers.append(logging.StreamHandler())
        handlers[-1].setLevel(logging.INFO)
    if log_file:
        handlers.append(_open_log_file(expand_home(log_file)))
    package_logger = logging.getLogger("calibrant")
    previous_level = package_logger.level
    package_logger.setLevel(logging.DEBUG)
    for handler in handlers:
        handler.setFormatter(logging.Formatter(_LOG_FORMAT))
        package_logger.addHandler(handler)
    try:
        logger.info(
            "calibrant %s, Python %s on %s: %s",
            calibrant.__version__,
            platform.python_version(),
            sys.platform,
            shlex.join(sys.argv[1:]),
        )
        yield
    finally:
        package_logger.setLevel(previous_level)
        for handler in handlers:
            package_logger.removeHandler(handler)
            handler.close()


def _open_log_file(path: Path) -> logging.Handler:
    """Open ``path`` for appending, unless it has other content, as a mistyped data file would."""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(100)
        if start and not _LOG_LINE_PATTERN.match(start):
            raise CalibrantError(
                t"{path} exists and is not a calibrant log. Give {Option('log_file')} another "
                t"name.",
                code="not_a_log_file",
                source=str(path),
            )
    return logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
