"""Exactly-once appends to a prediction file, even if the process is killed at any point.

Rows are first committed to a SQLite journal beside the file, with the digests of their scans. The
byte offset of each append is committed before it, so a restart can complete a partial one.
"""

import os
import sqlite3
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from calibrant.data import CalibrantError, Option
from calibrant.io.write import attach_path_to_os_errors
from calibrant.workflow.watch.polling import FileSignature

# A commit needs one flush to disk with a write-ahead log, and three with a rollback journal.
_PRAGMAS = "PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL;"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (name BLOB PRIMARY KEY, size INTEGER, modified INTEGER);
CREATE TABLE IF NOT EXISTS unread_files (name BLOB PRIMARY KEY);
CREATE TABLE IF NOT EXISTS scans (digest BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS unwritten (header BLOB, rows BLOB, place INTEGER);
"""


def get_journal_path(output_path: Path) -> Path:
    return output_path.with_name(f".{output_path.name}.watched")


class Journal:
    """The record of the processed files and scans, and of the rows not yet in ``output_path``.

    ``files`` has the signature of each file when it was processed. ``unread_files`` names those
    that gave no spectra, which other options might read. A journal with ``needs_migration`` was
    written without that list.
    """

    def __init__(self, output_path: Path) -> None:
        self.output_path = output_path
        path = get_journal_path(output_path)
        try:
            self._db = sqlite3.connect(path, timeout=0)
        except sqlite3.Error as error:
            raise _make_database_error(path, error) from None
        try:
            # The lock lasts until ``close``. The system releases it if the process is killed.
            self._db.executescript(f"{_PRAGMAS} BEGIN EXCLUSIVE; {_SCHEMA} END;")
            file_rows = self._db.execute("SELECT * FROM files").fetchall()
            unread_rows = self._db.execute("SELECT name FROM unread_files").fetchall()
            self.needs_migration = self._db.execute("PRAGMA user_version").fetchone() == (0,)
        except sqlite3.Error as error:
            self._db.close()
            raise _make_database_error(path, error) from None
        self.files = {
            os.fsdecode(name): FileSignature(*signature) for name, *signature in file_rows
        }
        self.unread_files = {os.fsdecode(name) for (name,) in unread_rows}

    def close(self) -> None:
        self._db.close()

    def reset(self) -> None:
        """Delete all records and the output file."""
        with self._open_transaction():
            for table in ("files", "unread_files", "scans", "unwritten"):
                self._db.execute(f"DELETE FROM {table}")
            self.output_path.unlink(missing_ok=True)
        self.files, self.unread_files = {}, set()

    def migrate(self, unread_files: Collection[str]) -> None:
        """Add the list of ``unread_files`` to a journal that lacks it."""
        self.record({name: self.files[name] for name in unread_files}, [], b"", b"", unread_files)
        with self._open_transaction():
            self._db.execute("PRAGMA user_version = 1")
        self.needs_migration = False

    def has_scan(self, digest: bytes) -> bool:
        return bool(self._db.execute("SELECT 1 FROM scans WHERE digest = ?", [digest]).fetchone())

    def record(
        self,
        files: dict[str, FileSignature],
        scan_digests: Iterable[bytes],
        header: bytes,
        rows: bytes,
        unread_files: Collection[str] = (),
    ) -> None:
        """Commit processed files, scan digests and CSV rows in one transaction.

        ``unread_files`` is a subset of ``files``.
        """
        file_rows = [(os.fsencode(name), *signature) for name, signature in files.items()]
        unread_rows = [[os.fsencode(name)] for name in unread_files]
        with self._open_transaction():
            self._db.executemany("REPLACE INTO files VALUES (?, ?, ?)", file_rows)
            self._db.executemany(
                "DELETE FROM unread_files WHERE name = ?", [row[:1] for row in file_rows]
            )
            self._db.executemany("INSERT INTO unread_files VALUES (?)", unread_rows)
            self._db.executemany(
                "REPLACE INTO scans VALUES (?)", [[digest] for digest in scan_digests]
            )
            if rows:
                self._db.execute("INSERT INTO unwritten VALUES (?, ?, NULL)", [header, rows])
        self.files |= files
        self.unread_files = self.unread_files.difference(files).union(unread_files)

    def flush(self) -> None:
        """Append the committed rows to the output file. After a failure, the next call retries."""
        query = "SELECT rowid, * FROM unwritten ORDER BY rowid LIMIT 1"
        while batch := self._db.execute(query).fetchone():
            row_id, header, rows, byte_offset = batch
            with attach_path_to_os_errors(self.output_path), self.output_path.open("a+b") as file:
                unwritten = (
                    None if byte_offset is None else _find_unwritten_bytes(file, byte_offset, rows)
                )
                if unwritten is None:
                    byte_offset, unwritten = self._prepare_append(file, header), rows
                    with self._open_transaction():
                        self._db.execute(
                            "UPDATE unwritten SET place = ? WHERE rowid = ?", [byte_offset, row_id]
                        )
                file.write(unwritten)
                file.flush()
                os.fsync(file.fileno())
            with self._open_transaction():
                self._db.execute("DELETE FROM unwritten WHERE rowid = ?", [row_id])

    @contextmanager
    def _open_transaction(self) -> Iterator[None]:
        try:
            with self._db:
                yield
        except sqlite3.Error as error:
            raise _make_database_error(get_journal_path(self.output_path), error) from None

    def _prepare_append(self, file: IO[bytes], header: bytes) -> int:
        """Complete the header and the last line of ``file``, and return the next row's offset."""
        file.seek(0)
        first_line = file.readline()
        check_header(self.output_path, first_line, header)
        if (BOM_UTF8 + header).startswith(first_line):
            file.write((BOM_UTF8 + header)[len(first_line) :])
        file.seek(-1, os.SEEK_END)
        if file.read(1) != b"\n":
            file.write(b"\n")
        return file.seek(0, os.SEEK_END)


def check_header(output_path: Path, first_line: bytes, header: bytes) -> None:
    """Raise unless ``first_line`` of the output file is ``header`` or an incomplete write of it."""
    is_partial_header = (BOM_UTF8 + header).startswith(first_line)
    if not is_partial_header and first_line.removeprefix(BOM_UTF8).rstrip() != header.rstrip():
        raise CalibrantError(
            t"{output_path} has other columns than these results, or was saved in another form. "
            t"Move it away, or give {Option('out')} another name.",
            code="other_columns",
            source=str(output_path),
            option="out",
        )


def _find_unwritten_bytes(file: IO[bytes], byte_offset: int, rows: bytes) -> bytes | None:
    """Return the part of ``rows`` that an interrupted append left out, or None to restart it."""
    if file.seek(0, os.SEEK_END) >= byte_offset:
        file.seek(byte_offset)
        if rows.startswith(written := file.read(len(rows))):
            return rows[len(written) :]
    # The file was edited or replaced since the interrupted append.
    file.seek(0)
    return b"" if rows in file.read().replace(b"\r\n", b"\n") else None


def _make_database_error(path: Path, error: sqlite3.Error) -> CalibrantError:
    if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
        return CalibrantError(
            t"Another watch is writing these results. Stop it, or give {Option('out')} another "
            t"name.",
            code="folder_in_use",
            option="out",
        )
    return CalibrantError(
        t"{path}, which records the files that have results, cannot be used ({error}). Check the "
        t"disk and the folder's permissions. If it is damaged, delete it.",
        code="journal_unusable",
        option="out",
    )
