"""A workbench project: a directory of data and results, with its settings in one file."""

import getpass
import os
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, ValidationError

from calibrant.data import CalibrantError
from calibrant.io.paths import expand_home
from calibrant.io.write import attach_path_to_os_errors, write_text

SETTINGS_FILE = "workbench.json"
LOG_FILE = "log.txt"
_FORMAT = 1


class ForbiddenPathError(Exception):
    """A path is outside the project and the directories that the user allowed."""


class StrictModel(BaseModel):
    """An immutable model that rejects unknown keys and non-finite numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Source(StrictModel):
    """Input files and their read options. Paths in the project are relative to it."""

    spectra: list[str] = []
    references: str | None = None
    test: list[str] = []
    reading: dict[str, str | bool] = {}


class FitOptions(StrictModel):
    """The options of a fit. ``study`` names a preset or recipe, and ``tables`` override it."""

    targets: list[str] = []
    kind: str | None = None
    genuine: str | None = None
    group: str | None = None
    split: str | None = None
    weight: str | None = None
    where: list[str] = []
    units: dict[str, str] = {}
    study: str = "standard"
    tables: dict[str, Any] = {}


class PredictionOptions(StrictModel):
    """The model in use and the options of its predictions."""

    model: str | None = None
    limits: dict[str, tuple[float | None, float | None]] = {}
    claimed: str | None = None
    average: bool = False
    resample: bool = False


class Settings(StrictModel):
    """The content of ``workbench.json``.

    ``sources`` has the calibration's files under "data", and each other form's under its name.
    ``excluded`` maps sample IDs to the reasons for their exclusion.
    """

    format: int = _FORMAT
    sources: dict[str, Source] = {}
    ranges: list[tuple[float, float]] = []
    excluded: dict[str, str] = {}
    plan: FitOptions = FitOptions()
    routine: PredictionOptions = PredictionOptions()


class Project:
    """The settings, the log and the path checks of one project directory."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = expand_home(directory).resolve()
        if self.directory.is_file():
            raise CalibrantError(
                t"{Path(directory)} is a file. Give the folder to keep the project in.",
                code="project_is_file",
            )
        self.state_directory = self.directory / ".workbench"
        self.state_directory.mkdir(parents=True, exist_ok=True)
        # Windows cannot replace a file that is being read, so readers take the lock too.
        self.lock = FileLock(self.state_directory / "lock")
        self.read_settings()

    def read_settings(self) -> Settings:
        path = self.directory / SETTINGS_FILE
        try:
            with self.lock:
                return Settings.model_validate_json(path.read_text("utf-8-sig"))
        except FileNotFoundError:
            return Settings()
        except ValidationError, UnicodeError:
            raise CalibrantError(
                t"{path} is damaged, or from a later release. Upgrade calibrant, or rename the "
                t"file: the data and the runs are not in it.",
                code="invalid_project_settings",
            ) from None

    def update_settings(self, patch: dict[str, Any]) -> None:
        """Apply and log a JSON merge patch, so that two tabs can change different keys at once."""
        with self.lock:
            old = self.read_settings()
            new = Settings.model_validate(_apply_merge_patch(old.model_dump(), patch))
            write_text(new.model_dump_json(indent=2) + "\n", self.directory / SETTINGS_FILE)
        for sample in sorted(new.excluded.keys() - old.excluded.keys()):
            self.append_log(f"Excluded {sample}: {new.excluded[sample]}")
        for sample in sorted(old.excluded.keys() - new.excluded.keys()):
            self.append_log(f"Included {sample} again")
        if new.ranges != old.ranges:
            ranges = ", ".join(f"{low:g} to {high:g}" for low, high in new.ranges)
            self.append_log(f"Range kept: {ranges or 'all'}")
        for target, bounds in new.routine.limits.items():
            if bounds != old.routine.limits.get(target):
                limits = " to ".join(
                    "no limit" if bound is None else f"{bound:g}" for bound in bounds
                )
                self.append_log(f"Specification of {target}: {limits}")
        if new.routine.model != old.routine.model:
            self.append_log(f"Model in use: {new.routine.model or 'none'}")

    def append_log(self, event: str, command: str = "") -> None:
        """Append ``event`` to the log as a shell comment, followed by ``command`` if given."""
        prefix = f"{datetime.now():%Y-%m-%d %H:%M:%S} {getpass.getuser()}"
        lines = [f"# {prefix}: {' '.join(event.split())}", command]
        path = self.directory / LOG_FILE
        with self.lock, attach_path_to_os_errors(path), path.open("a", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines if line)

    def allow_directory(self, directory: str) -> str:
        """Permanently allow reading in ``directory``, and return its path as settings store it."""
        path = expand_home(directory).resolve()
        if not path.is_dir():
            raise CalibrantError(
                t"There is no folder {path}. Check the path.", code="directory_not_found"
            )
        if path.is_relative_to(self.directory):
            return self.format_path(path)
        allowlist = self.state_directory / "picked"
        with (
            self.lock,
            attach_path_to_os_errors(allowlist),
            allowlist.open("a", encoding="utf-8") as file,
        ):
            file.write(f"{path}\n")
        self.append_log(f"Picked the folder {path}")
        return str(path)

    def resolve_readable_path(self, name: str) -> Path:
        """Return the absolute path of ``name``, which must be in the project or an allowed
        directory.
        """
        allowlist = self.state_directory / "picked"
        allowed_directories = (
            allowlist.read_text("utf-8").splitlines() if allowlist.is_file() else []
        )
        return self._resolve_path_within_roots(
            name, [self.directory, *map(Path, filter(None, allowed_directories))]
        )

    def resolve_project_path(self, name: str) -> Path:
        """Return the absolute path of ``name``, which must be in the project."""
        return self._resolve_path_within_roots(name, [self.directory])

    def format_path(self, path: Path) -> str:
        """Return ``path`` relative to the project if it is inside it, and unchanged otherwise."""
        is_inside = path.is_relative_to(self.directory)
        return path.relative_to(self.directory).as_posix() if is_inside else str(path)

    def create_numbered_directory(self, parent: Path) -> Path:
        """Create the next numbered directory in ``parent``. The lock makes its number unique."""
        with self.lock:
            parent.mkdir(parents=True, exist_ok=True)
            numbers = [int(path.name) for path in parent.iterdir() if path.name.isdecimal()]
            directory = parent / f"{max(numbers, default=0) + 1:03}"
            directory.mkdir()
        return directory

    def _resolve_path_within_roots(self, name: str, roots: list[Path]) -> Path:
        # Check the unresolved path first: on Windows, resolving \\host\share contacts that host.
        path = Path(os.path.normpath(self.directory / name))
        is_allowed = "\0" not in name and any(map(path.is_relative_to, roots))
        if not is_allowed or not any(map(path.resolve().is_relative_to, roots)):
            raise ForbiddenPathError(
                f"{name} is outside the project and the folders that you picked."
            )
        return path


def _apply_merge_patch(old: Any, patch: Any) -> Any:
    """Return ``old`` with ``patch`` applied as in RFC 7386, where None deletes a key."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _apply_merge_patch(merged.get(key), value)
    return merged
