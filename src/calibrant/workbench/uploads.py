"""Storage of uploaded files, and their classification as spectra, references or a model."""

import ntpath
import re
import shutil
from collections import Counter
from collections.abc import AsyncIterable
from contextlib import suppress
from importlib.resources import as_file, files
from pathlib import Path, PurePosixPath, PureWindowsPath
from statistics import median

from calibrant.data import CalibrantError, format_list
from calibrant.io import read, read_table
from calibrant.io.errors import NoSpectraError
from calibrant.io.file_discovery import find_source_files
from calibrant.io.write import attach_path_to_os_errors
from calibrant.workbench.project import ForbiddenPathError, Project, Source, StrictModel

MAX_UPLOAD_BYTES = 1_000_000_000
_DATA_DIRECTORY = "data"
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
_MAX_LISTED_FILES = 4
# A wider table probably holds spectra without an axis.
_MAX_REFERENCE_COLUMNS = 40


class ClassifiedFiles(StrictModel):
    """The spectra and reference table, or the model, that a directory contains."""

    source: Source
    model: str | None = None


def create_upload_directory(project: Project) -> str:
    """Create a directory for one upload, so that no file needs renaming: names are sample IDs."""
    return project.format_path(
        project.create_numbered_directory(project.resolve_project_path(_DATA_DIRECTORY))
    )


async def save_upload(project: Project, name: str, size: int, body: AsyncIterable[bytes]) -> None:
    """Write ``body`` to the new file ``name``. An incomplete file is deleted."""
    path = _resolve_upload_path(project, name)
    if size > MAX_UPLOAD_BYTES:
        raise CalibrantError(
            t"{path} is over the limit of {MAX_UPLOAD_BYTES // 10**6:,} MB for one file. "
            t"Use its folder where it is instead.",
            code="too_large",
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = path.open("xb")
    except FileExistsError:
        raise CalibrantError(
            t"{path} already exists, and was not replaced.", code="exists"
        ) from None
    try:
        with attach_path_to_os_errors(path), file:
            async for chunk in body:
                file.write(chunk)
    except BaseException:
        path.unlink()
        raise


def copy_demo_to_uploads(project: Project) -> str:
    """Copy the demo data to a new upload directory, and return the path of the table."""
    upload_directory = create_upload_directory(project)
    with as_file(files("calibrant.workflow") / "tecator") as demo_directory:
        shutil.copyfile(
            demo_directory / "tecator.csv",
            project.resolve_project_path(upload_directory) / "tecator.csv",
        )
        shutil.copyfile(
            demo_directory / "PERMISSION.txt",
            project.resolve_project_path(upload_directory) / "PERMISSION.txt",
        )
    project.append_log(f"Added the demo data in {upload_directory}")
    return f"{upload_directory}/tecator.csv"


def exclude_uploaded_file(project: Project, name: str) -> None:
    """Move an unreadable uploaded file to the project's ``set-aside`` directory."""
    path = _resolve_upload_path(project, name)
    target = (
        project.create_numbered_directory(project.resolve_project_path("set-aside")) / path.name
    )
    path.rename(target)
    project.append_log(f"Moved {project.format_path(path)} to {project.format_path(target)}")


def classify_uploaded_files(project: Project, name: str) -> ClassifiedFiles:
    """Classify the files in the directory ``name`` as spectra, a reference table or a model."""
    directory = project.resolve_readable_path(name)
    paths = [source.input_file.path for source in find_source_files([directory])]
    project.append_log(f"Added {name}: {format_list((path.name for path in paths), 3)}")
    if len(paths) == 1 and paths[0].suffix == ".calibrant":
        return ClassifiedFiles(source=Source(), model=project.format_path(paths[0]))
    reference_table = next(
        filter(_is_reference_table, _find_reference_table_candidates(paths)), None
    )
    spectrum_paths = [path for path in paths if path != reference_table]
    if len(spectrum_paths) <= _MAX_LISTED_FILES:
        spectra = spectrum_paths
    else:
        top_entries = {directory / path.relative_to(directory).parts[0] for path in spectrum_paths}
        spectra = list(top_entries) if len(top_entries) == 1 else [directory]
    references = project.format_path(reference_table) if reference_table else None
    return ClassifiedFiles(
        source=Source(spectra=list(map(project.format_path, spectra)), references=references)
    )


def _resolve_upload_path(project: Project, name: str) -> Path:
    """Return the path of ``name``, which must be a valid file name in an upload directory."""
    path = project.resolve_project_path(name)
    parts = PurePosixPath(project.format_path(path)).parts
    if len(parts) < 3 or parts[0] != _DATA_DIRECTORY or not parts[1].isdecimal():
        raise ForbiddenPathError(f"{name} is not among the project's dropped files.")
    if any(
        re.search(r"[\\\x00-\x1f]", part) or _is_reserved_on_windows(path, part) for part in parts
    ):
        raise CalibrantError(
            t"'{path.name}' is not a valid file name here. Rename it.", code="invalid_file_name"
        )
    return path


def _is_reserved_on_windows(path: Path, part: str) -> bool:
    """Return whether ``part`` names an alternate data stream or a device such as NUL on Windows."""
    return isinstance(path, PureWindowsPath) and (":" in part or ntpath.isreserved(part))


def _find_reference_table_candidates(paths: list[Path]) -> list[Path]:
    """Return the few tables with the rarest suffix and the most unusual size.

    Trying to read every file would be slow.
    """
    suffix_counts = Counter((path.parent, path.suffix.lower()) for path in paths)
    sizes = {path: path.stat().st_size for path in paths}
    median_size = median(sizes.values())
    tables = [path for path in paths if path.suffix.lower() in _TABLE_SUFFIXES]
    tables.sort(
        key=lambda path: (
            suffix_counts[path.parent, path.suffix.lower()],
            -abs(sizes[path] - median_size),
        )
    )
    return tables[:_MAX_LISTED_FILES]


def _is_reference_table(path: Path) -> bool:
    with suppress(CalibrantError):
        try:
            if (
                path.stat().st_size < 5_000_000
            ):  # A larger table holds spectra, and is slow to read.
                read(path)
        except NoSpectraError:
            return 0 < read_table(path).shape[1] <= _MAX_REFERENCE_COLUMNS
    return False
