"""Directory listings for the folder picker. They contain no file names."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from calibrant.data import CalibrantError

_MAX_ENTRIES = 1000


def list_subdirectories(name: str) -> dict[str, Any]:
    """Return the absolute path of a directory, and its visible subdirectories, parent or drives."""
    directory = Path(name or "~").expanduser().absolute()
    if not directory.is_dir():
        raise CalibrantError(
            t"There is no folder {directory}. Check the path.", code="directory_not_found"
        )
    subdirectories = []
    for path in directory.iterdir():
        with suppress(OSError):
            if not path.name.startswith((".", "$")) and path.is_dir():
                subdirectories.append(path)
    subdirectories.sort(key=lambda path: path.name.casefold())
    entries = [(path.name, str(path)) for path in subdirectories[:_MAX_ENTRIES]]
    if directory.parent != directory:
        entries.insert(0, ("..", str(directory.parent)))
    elif directory.drive:
        drives = [disk.mountpoint for disk in psutil.disk_partitions(all=True)]
        entries[:0] = [(drive, drive) for drive in drives if drive != str(directory)]
    return {"path": str(directory), "entries": entries}
