"""Expansion of the user's paths, directories and wildcards into the files to read."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from calibrant.data import CalibrantError
from calibrant.io.errors import BackgroundError, NoSpectraError
from calibrant.io.file_reader import get_default_sample_id
from calibrant.io.input_file import InputFile, Readable
from calibrant.io.limits import MAX_FILES
from calibrant.io.name_pattern import SAMPLE_FIELD, Fields, NamePattern
from calibrant.io.paths import expand_home, expand_wildcards
from calibrant.io.prediction_file import has_prediction_header

IGNORED_FILE_NAME = re.compile(r"\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx", re.IGNORECASE)
_INSTRUMENT_SUFFIX = re.compile(
    r"\.(\d+|spa|spg|spc|sp|asd|j?dx|jcm|mat|dpt|nir|cal|wdf|j[wr]s|sed|sig|(rfl|trm|abs|raw|rwd)8)",
    re.IGNORECASE,
)


@dataclass
class SourceFile:
    """A file to read. ``default_id`` is the sample ID of its spectra if they have none."""

    input_file: InputFile
    default_id: str
    subdirectory: str = ""
    is_in_directory: bool = False
    has_expected_suffix: bool = True
    id_prefix: str = ""  # The start of ``default_id``, if another directory has that ID.
    argument: str = ""  # The file, directory or wildcard pattern that the user gave.

    @property
    def file_name(self) -> str:
        return sanitize_file_name(self.input_file.path.name)

    def parse_name(self, name_pattern: NamePattern) -> Fields:
        return name_pattern.parse_file_name(
            self.default_id.removeprefix(self.id_prefix), self.file_name
        )

    def is_skippable(self, error: CalibrantError) -> bool:
        """Return whether ``error`` only shows that this is a non-sample file in a directory."""
        is_unrelated = isinstance(error, NoSpectraError) and not self.has_expected_suffix
        return self.is_in_directory and (is_unrelated or isinstance(error, BackgroundError))

    def is_skippable_in_batch(self, error: CalibrantError) -> bool:
        """Return whether a prediction batch skips this file, or else gives it a blank result."""
        path = self.input_file.path
        if not self.is_in_directory or _INSTRUMENT_SUFFIX.fullmatch(path.suffix):
            return self.is_skippable(error)
        is_empty = path.is_file() and not path.stat().st_size
        return not self.has_expected_suffix or (isinstance(error, NoSpectraError) and not is_empty)

    def is_prediction_file(self) -> bool:
        """Return whether ``predict`` or ``watch`` wrote this file."""
        if self.input_file.stream or _INSTRUMENT_SUFFIX.fullmatch(self.input_file.path.suffix):
            return False
        with suppress(OSError, CalibrantError), self.input_file.open() as file:
            return has_prediction_header(file)
        return False


def find_source_files(
    paths: Iterable[Readable], *excluded_paths: object, name_pattern: NamePattern | None = None
) -> list[SourceFile]:
    """Return each file once: in argument order, and in natural order within a directory.

    ``excluded_paths``, such as the reference table, are skipped where a directory contains them.
    Prediction files are skipped unless there is no other file.
    """
    excluded = {
        os.path.realpath(expand_home(key))
        for key in excluded_paths
        if isinstance(key, str | os.PathLike)
    }
    sources: dict[object, SourceFile] = {}
    for source in _expand_paths(paths):
        real_path = source.input_file.stream or os.path.realpath(source.input_file.path)
        if not (source.is_in_directory and real_path in excluded):
            sources.setdefault(real_path, source)
    sources = {
        key: candidate for key, candidate in sources.items() if not candidate.is_prediction_file()
    } or sources
    if not sources:
        raise CalibrantError(
            "No files were given. Name a table, instrument files or a folder.",
            code="no_input_files",
        )
    _add_id_prefixes(list(sources.values()), name_pattern)
    return list(sources.values())


def derive_sample_id(path: Path, name_pattern: NamePattern | None) -> str:
    """Return the sample ID that a file's name gives, without any directory."""
    stem = sanitize_file_name(get_default_sample_id(path))
    fields = (
        name_pattern.parse_file_name(stem, sanitize_file_name(path.name)) if name_pattern else {}
    )
    return fields.get(SAMPLE_FIELD, stem)


def _add_id_prefixes(sources: list[SourceFile], name_pattern: NamePattern | None) -> None:
    """Prefix the IDs that occur in several directories, which need not hold the same sample."""
    sources_by_id = defaultdict(list)
    for source in sources:
        sources_by_id[derive_sample_id(source.input_file.path, name_pattern)].append(source)
    for group in sources_by_id.values():
        directories = [
            Path(os.path.abspath(source.input_file.path)).parent.parts for source in group
        ]
        # Directories on two drives have no common part, and keep their drives.
        levels = zip(*directories, strict=False)
        common_count = len(list(takewhile(lambda components: len(set(components)) == 1, levels)))
        for source, components in zip(group, directories, strict=True):
            if remainder := components[common_count:]:
                source.id_prefix = sanitize_file_name(Path(*remainder).as_posix().rstrip("/") + "/")
            source.default_id = source.id_prefix + sanitize_file_name(source.default_id)


def sanitize_file_name(name: str) -> str:
    """Return ``name`` in Unicode form NFC, with undecodable bytes replaced."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def _expand_paths(arguments: Iterable[Readable]) -> Iterator[SourceFile]:
    for file in map(InputFile, arguments):
        if file.stream:
            yield SourceFile(file, get_default_sample_id(file.path), argument=str(file))
            continue
        if not (paths := expand_wildcards(file.path)):
            raise CalibrantError(
                t"{file.path}: there is no such file or folder. Check the path.",
                code="path_not_found",
            )
        for path in sorted(paths, key=_get_natural_sort_key):
            sources = (
                _list_directory(path)
                if path.is_dir()
                else [SourceFile(InputFile(path), get_default_sample_id(path))]
            )
            yield from (replace(source, argument=str(file)) for source in sources)


def _list_directory(directory: Path) -> list[SourceFile]:
    """Return the files under ``directory``, recursively, except hidden and system files."""

    def raise_walk_error(error: OSError) -> None:
        raise CalibrantError(
            t"{error.filename}: {error.strerror}. Check the folder's permissions.",
            code="directory_unreadable",
        )

    paths: list[Path] = []
    for parent, subdirectories, names in os.walk(directory, onerror=raise_walk_error):
        subdirectories[:] = [
            name for name in subdirectories if not IGNORED_FILE_NAME.fullmatch(name)
        ]
        paths += [Path(parent, name) for name in names if not IGNORED_FILE_NAME.fullmatch(name)]
        if len(paths) > MAX_FILES:
            raise CalibrantError(
                t"{directory} holds over {MAX_FILES:,} files. Name a smaller folder.",
                code="too_many_files",
            )
    if not paths:
        raise CalibrantError(
            t"{directory}: the folder holds no files. Check the path.", code="empty_directory"
        )
    suffix_counts = Counter(path.suffix.lower() for path in paths)
    instrument_suffixes = {
        suffix for suffix in suffix_counts if _INSTRUMENT_SUFFIX.fullmatch(suffix)
    }
    max_count = max(suffix_counts.values())
    expected_suffixes = instrument_suffixes or {
        suffix for suffix, count in suffix_counts.items() if count == max_count
    }
    return [
        SourceFile(
            InputFile(path),
            get_default_sample_id(path),
            sanitize_file_name("/".join(path.parts[len(directory.parts) : -1])),
            is_in_directory=True,
            has_expected_suffix=path.suffix.lower() in expected_suffixes,
        )
        for path in sorted(paths, key=_get_natural_sort_key)
    ]


def _get_natural_sort_key(path: Path) -> list[str | int]:
    """Return a sort key that puts scan 2 before scan 10."""
    pieces = re.split(r"(\d+)", str(path))
    return [int(piece) if index % 2 else piece.casefold() for index, piece in enumerate(pieces)]
