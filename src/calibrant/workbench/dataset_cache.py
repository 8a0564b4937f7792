"""Cached reading of the input files that a request names."""

from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from calibrant.data import CalibrantError, Dataset
from calibrant.io import read
from calibrant.io.file_discovery import find_source_files
from calibrant.io.options import ReadOptions
from calibrant.workbench.project import Project, Source

# The browser requests several views of one data set at once. The lock lets it be read once.
_read_lock = Lock()


def resolve_existing_path(project: Project, name: str) -> Path:
    """Return the path of ``name``, which must exist.

    The readers would treat a missing path as a glob pattern, which could match outside the project.
    """
    path = project.resolve_readable_path(name)
    if not path.exists():
        raise CalibrantError(
            t"{path} is no longer there. Put it back, or add the files again.",
            code="file_not_found",
            source=str(path),
        )
    return path


def get_read_options(project: Project, source: Source) -> dict[str, Any]:
    """Return the validated read options of ``source``, with the ``axis`` path resolved."""
    options: dict[str, Any] = {name: value for name, value in source.reading.items() if value}
    ReadOptions.from_kwargs(options)
    if "axis" in options:
        options["axis"] = resolve_existing_path(project, str(options["axis"]))
    return options


def load_dataset(project: Project, source: Source) -> Dataset:
    """Return the spectra and references of ``source``, from the cache unless a file has changed."""
    paths = tuple(resolve_existing_path(project, name) for name in source.spectra)
    references = resolve_existing_path(project, source.references) if source.references else None
    options = tuple(get_read_options(project, source).items())
    files = [
        *(entry.input_file.path for entry in find_source_files(paths)),
        *filter(None, [references]),
    ]
    file_signatures = tuple(
        (file, (status := file.stat()).st_mtime_ns, status.st_size) for file in files
    )
    with _read_lock:
        return _read_cached_dataset(paths, references, options, file_signatures)


@lru_cache(maxsize=3)
def _read_cached_dataset(
    paths: tuple[Path, ...],
    references: Path | None,
    options: tuple[tuple[str, Any], ...],
    file_signatures: object,
) -> Dataset:
    """Read a data set. ``file_signatures`` is only part of the cache key."""
    return read(*paths, references=references, **dict(options))
