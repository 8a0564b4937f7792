"""Paths as users type them. The shells of Windows leave ``~`` and wildcards to the program."""

import glob
import os
from pathlib import Path


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Return ``path`` with a leading ``~`` directory expanded. ``~old.csv`` is a file name."""
    path = Path(path)
    return path.expanduser() if path.parts[:1] == ("~",) else path


def expand_wildcards(pattern: str | os.PathLike[str]) -> list[Path]:
    """Return the existing paths that match ``pattern``, sorted.

    Only ``*`` and ``?`` are wildcards. Brackets are literal, as in ``Lot [3]``.
    """
    path = expand_home(pattern)
    if path.exists():
        return [path]
    return sorted(map(Path, glob.glob(str(path).replace("[", "[[]"))))
