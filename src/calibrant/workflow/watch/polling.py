"""Polling of a directory for new or modified files, and detection of incomplete ones."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from calibrant.io.file_discovery import IGNORED_FILE_NAME

# Names that programs give a file while they write it.
_TEMPORARY_NAME_PATTERN = re.compile(
    r".*(\.(tmp|temp|part|partial|filepart|crdownload)|~)", re.IGNORECASE
)
_TEXT_SUFFIXES = (".csv", ".txt", ".tsv", ".dpt", ".prn", ".asc", ".dat")
_TAIL_BYTES = 600


class FileSignature(NamedTuple):
    """A file's size in bytes and modification time in nanoseconds, which a write changes."""

    size: int
    modified_ns: int

    @classmethod
    def from_stat(cls, stat: os.stat_result) -> FileSignature:
        return cls(stat.st_size, stat.st_mtime_ns)


@dataclass
class PendingFile:
    """A new or modified file that has no result yet.

    ``name`` is its path within the watched directory. ``unchanged_since`` is the monotonic time at
    which ``signature`` was first seen.
    """

    name: str
    path: Path
    signature: FileSignature
    unchanged_since: float
    is_suspected_incomplete: bool = False

    @property
    def unchanged_seconds(self) -> float:
        return time.monotonic() - self.unchanged_since

    def is_unchanged(self) -> bool:
        return FileSignature.from_stat(self.path.stat()) == self.signature

    def read_tail(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(max(self.signature.size - _TAIL_BYTES, 0))
            return file.read(_TAIL_BYTES)


def poll_directory(
    directory: Path, processed: Mapping[str, FileSignature], previous: Mapping[str, PendingFile]
) -> dict[str, PendingFile]:
    """Return the non-empty files whose signature is not in ``processed``, oldest first.

    A file of ``previous`` whose signature is unchanged keeps its entry, and so its timer.
    """
    now, pending_files = time.monotonic(), {}
    changed_files = _iter_changed_files(directory, "", processed)
    for signature, name in sorted(changed_files, key=lambda file: (file[0].modified_ns, file[1])):
        is_unchanged = name in previous and previous[name].signature == signature
        pending_files[name] = (
            previous[name] if is_unchanged else PendingFile(name, directory / name, signature, now)
        )
    return pending_files


def has_trailing_newline(tail: bytes) -> bool:
    return tail.rstrip(b"\0").endswith((b"\n", b"\r"))


def is_possibly_truncated(path: Path, tail: bytes, expects_trailing_newline: bool) -> bool:
    """Return whether a readable text file may still lack the last digits of its last value.

    That is so if it has no final line break, and either files of its type have one or its last
    number has a format that no other number in ``tail`` has.
    """
    if path.suffix.lower() not in _TEXT_SUFFIXES or has_trailing_newline(tail):
        return False
    number_formats = re.findall(rb"0[0.eE+-]*", re.sub(rb"\d", b"0", tail))
    return expects_trailing_newline or (
        len(number_formats) > 10 and number_formats[-1] not in number_formats[1:-1]
    )


def _iter_changed_files(
    directory: str | Path, prefix: str, processed: Mapping[str, FileSignature]
) -> Iterator[tuple[FileSignature, str]]:
    """Yield the signature and the name, after ``prefix``, of each unprocessed file in a tree."""
    with os.scandir(directory) as iterator:
        entries = [entry for entry in iterator if not IGNORED_FILE_NAME.fullmatch(entry.name)]
    for entry in entries:
        name = prefix + entry.name
        with suppress(OSError):  # The entry may have been removed since the listing.
            if entry.is_dir(follow_symlinks=False):
                yield from _iter_changed_files(entry.path, f"{name}/", processed)
            elif _TEMPORARY_NAME_PATTERN.fullmatch(name):
                continue
            elif FileSignature.from_stat(entry.stat()) != processed.get(name):
                # On Windows, a directory entry has the size from when the file was last closed.
                signature = FileSignature.from_stat(os.stat(entry.path))
                if signature.size and signature != processed.get(name) and entry.is_file():
                    yield signature, name
