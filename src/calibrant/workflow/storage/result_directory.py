"""Locking and atomic replacement of a result directory, which stays usable after any crash."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from calibrant.data import CalibrantError, Option
from calibrant.io.paths import expand_home
from calibrant.io.write import FilePath, attach_path_to_os_errors, require_safe_output_paths
lazy from calibrant.study.results.summary import SUMMARY_FILE, read_summary

logger = logging.getLogger(__name__)

_LOCK_FILE = ".in-use"


class ResultDirectory:
    """A locked directory whose result is replaced as a whole.

    Files are written to a staging directory, committed by one rename, and then moved to ``path``. A
    crash before that rename leaves the previous result intact. After it, the next run completes the
    move.
    """

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self.overwrite = path, overwrite
        self.scratch_directory = path / ".unfinished"
        self._ready_directory = self.scratch_directory / "ready"

    def check_writable(self, names: list[str], inputs: Iterable[Path]) -> None:
        """Complete any interrupted move, and raise if the files ``names`` may not be written."""
        if self._ready_directory.is_dir():
            self._commit_staged_files()
        outputs = [self.path / name for name in names]
        if directories := [path for path in outputs if path.is_dir()]:
            raise CalibrantError(
                t"{directories[0]} is a folder. Rename it, or give {Option('out')} another.",
                code="output_is_directory",
                option="out",
            )
        require_safe_output_paths(outputs, self.overwrite, inputs)

    @contextmanager
    def stage_files(self) -> Iterator[Path]:
        """Yield a staging directory, whose files are committed if the block succeeds."""
        # Not mkdtemp: on Windows, files keep its owner-only permissions when they are moved.
        staging = self.scratch_directory / uuid4().hex[:8]
        staging.mkdir(parents=True)
        with attach_path_to_os_errors(self.path):
            yield staging
        for name in self._list_previous_model_files() if self.overwrite else ():
            if not (staging / name).exists():
                # An empty file is a tombstone for a previous model that the new result lacks.
                (staging / name).touch()
        staging.rename(self._ready_directory)
        self._commit_staged_files()
        logger.info("Wrote the result to %s", self.path)

    def _list_previous_model_files(self) -> list[str]:
        """Return the names of the model files that the previous result wrote."""
        with suppress(CalibrantError):
            written = read_summary(self.path).files
            return [path.name for path in self.path.glob("*.calibrant") if path.name in written]
        return []

    def _commit_staged_files(self) -> None:
        """Move the ready files to ``path``, the summary last, and apply the tombstones."""
        for path in sorted(
            self._ready_directory.iterdir(), key=lambda path: path.name == SUMMARY_FILE
        ):
            if path.stat().st_size:
                path.replace(self.path / path.name)
            else:
                (self.path / path.name).unlink(missing_ok=True)
        shutil.rmtree(self.scratch_directory)


def resolve_output_directory(out: FilePath) -> Path:
    """Return ``out`` as a path, and raise if it exists but is not a directory."""
    path = expand_home(out)
    if path.exists() and not path.is_dir():
        raise CalibrantError(
            t"{path} is a file. Give {Option('out')} the name of a folder.",
            code="output_is_file",
            option="out",
        )
    return path


@contextmanager
def lock_result_directory(out: FilePath, overwrite: bool) -> Iterator[ResultDirectory]:
    """Create and lock the directory ``out``. A killed process leaves no lock behind."""
    path = resolve_output_directory(out)
    created_directories = [
        directory for directory in (path, *path.absolute().parents) if not directory.exists()
    ]
    lock = FileLock(path / _LOCK_FILE, timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise CalibrantError(
            t"Another run is writing to {path}. Wait for it, or give {Option('out')} another "
            t"folder.",
            code="folder_in_use",
            option="out",
        ) from None
    except OSError as error:
        raise CalibrantError(
            t"Cannot write in {path}: {error.strerror}. Give {Option('out')} another folder.",
            code="output_not_writable",
            option="out",
        ) from error
    try:
        yield ResultDirectory(path, overwrite)
    finally:
        with suppress(OSError):  # Fails on Windows, where releasing the lock removes the file.
            (path / _LOCK_FILE).unlink()
        lock.release()
        with suppress(OSError):  # They are empty, and so removable, only if nothing was written.
            for directory in created_directories:
                directory.rmdir()
