"""The state of a running ``watch``: which files are pending, and which scans have a result."""

import io
import logging
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import batched, compress, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data import CalibrantError, Dataset, Monitor, make_info, make_warning
from calibrant.data.formatting import format_count
from calibrant.data.messages import Text
from calibrant.io import read_chunks, write_csv
from calibrant.io.errors import BackgroundError
from calibrant.io.file_discovery import SourceFile, derive_sample_id, sanitize_file_name
from calibrant.io.input_file import InputFile
from calibrant.io.options import ReadOptions
from calibrant.model import Calibration
from calibrant.model.prediction_output import PredictionOptions
from calibrant.workflow.monitoring import send_notes
from calibrant.workflow.watch.journal import Journal
from calibrant.workflow.watch.polling import (
    FileSignature,
    PendingFile,
    has_trailing_newline,
    is_possibly_truncated,
    poll_directory,
)
from calibrant.workflow.watch.recovery import RecordedResults

logger = logging.getLogger(__name__)

_MAX_BATCH_SECONDS = 0.3
_RECOVERY_BATCH_FILES = 200
_UNREAD_PREFIX = "not read: "


@dataclass(frozen=True, eq=False)
class _ScanChunk:
    """Scans of one file, on the model's axis.

    ``reason`` is appended to the reasons of their results, or replaces them for an unread file.
    """

    data: Dataset
    reason: str = ""


@dataclass(eq=False)
class Watcher:
    """Polls ``directory``, predicts the files that are complete, and commits to ``journal``."""

    prediction_options: PredictionOptions
    directory: Path
    journal: Journal
    header: bytes
    debounce_seconds: float
    incomplete_timeout_seconds: float
    once: bool
    read_options: dict[str, Any]
    monitor: Monitor

    def __post_init__(self) -> None:
        self.has_backlog = False
        self._resume_time = 0.0
        self._ignored_paths = {self.journal.output_path, *_list_log_files()}
        self._pending_files: dict[str, PendingFile] = {}
        self._last_message_by_topic: dict[str, str] = {}
        # For each suffix that has held spectra, whether the latest such file ended in a newline.
        self._trailing_newline_by_suffix: dict[str, bool] = {}
        self._name_pattern = ReadOptions.from_kwargs(self.read_options).name_pattern
        self._directories_by_id: defaultdict[str, set[str]] = defaultdict(set)
        # Files that a previous run could not read. Each is retried once with this run's options.
        self._retry_signatures: dict[str, FileSignature] = {}

    def resume(self) -> None:
        """Restore the state of previous runs, and rebuild the journal if it was deleted."""
        journal, output_path = self.journal, self.journal.output_path
        if journal.needs_migration:
            journal.migrate(list(filter(self._is_recorded_as_unreadable, journal.files)))
        processed_count = len(journal.files)
        self._index_directories_by_sample_id(journal.files)
        self._retry_signatures = {name: journal.files.pop(name) for name in journal.unread_files}
        self.poll()
        self._resume_time = time.monotonic()
        has_rows = output_path.is_file() and output_path.stat().st_size > len(self.header)
        if has_rows and not processed_count:
            self._rebuild_journal()
            processed_count = len(journal.files)
        text = t"Watching {self.directory}."
        if processed_count:
            file_count = format_count(processed_count, "file")
            text += t" Done earlier: {file_count}."
        self.monitor.note(make_info("watching", text))

    def poll(self) -> None:
        """Update the pending files from the directory's listing."""
        try:
            files = poll_directory(self.directory, self.journal.files, self._pending_files)
            self._last_message_by_topic.pop("folder", None)
        except OSError as error:
            files = {}
            self._notify_once("folder", t"{self.directory}: {error.strerror}. Still trying.")
        self._index_directories_by_sample_id(files.keys() - self._pending_files.keys())
        self._pending_files = {
            name: file for name, file in files.items() if file.path not in self._ignored_paths
        }

    def has_complete_pending_file(self) -> bool:
        """Return whether a file is pending that does not seem incomplete."""
        return any(not file.is_suspected_incomplete for file in self._pending_files.values())

    def predict_ready_files(self) -> pd.DataFrame | None:
        """Predict ready files for up to ``_MAX_BATCH_SECONDS``, and commit and return the rows."""
        deadline = time.monotonic() + _MAX_BATCH_SECONDS
        ready_files = list(filter(self._is_ready, self._pending_files.values()))
        # The operator is waiting for the latest scan, so new files go before any backlog.
        ready_files.sort(key=lambda file: file.unchanged_since <= self._resume_time)
        processed: dict[str, FileSignature] = {}
        batch_digests: set[bytes] = set()
        new_chunks: list[_ScanChunk] = []
        unread_files = []
        self.has_backlog = False
        for file in ready_files:
            if processed and time.monotonic() > deadline:
                self.has_backlog = True
                break
            if (chunks := self._try_read_file(file)) is None:
                continue
            processed[file.name] = self._pending_files.pop(file.name).signature
            if not any(np.isfinite(chunk.data.X).any() for chunk in chunks):
                unread_files.append(file.name)
            for chunk, digests in _hash_chunks(file.name, chunks):
                is_new = [
                    digest not in batch_digests and not self.journal.has_scan(digest)
                    for digest in digests
                ]
                batch_digests.update(digests)
                if any(is_new):
                    data = self._add_id_prefix(file.name, chunk.data.take(np.array(is_new)))
                    new_chunks.append(replace(chunk, data=data))
        if not processed:
            return None
        table, rows = None, b""
        if new_chunks:
            table = self._predict_chunks(new_chunks)
            rows = _encode_csv(self.prediction_options.format_numbers(table), header=False)
            logger.info("Appending %d rows to %s", len(table), self.journal.output_path)
        self.journal.record(processed, batch_digests, self.header, rows, unread_files)
        return table

    def flush(self) -> None:
        """Append the committed rows to the output file, or report once why that fails."""
        output_path = self.journal.output_path
        try:
            self.journal.flush()
        except OSError as error:
            self._notify_once(
                "results",
                t"{output_path} cannot be written: {error.strerror}. Is it open in Excel? New "
                t"results are kept, and will be added when it is free.",
            )
        except CalibrantError as error:
            self._notify_once("results", t"{error} New results are kept until then.")
        else:
            if self._last_message_by_topic.pop("results", None):
                self.monitor.note(make_info("up_to_date", t"{output_path} is up to date."))

    def _is_ready(self, file: PendingFile) -> bool:
        extra_seconds = self.incomplete_timeout_seconds if file.is_suspected_incomplete else 0
        return file.unchanged_seconds >= self.debounce_seconds + extra_seconds

    def _try_read_file(self, file: PendingFile) -> list[_ScanChunk] | None:
        """Return the scans of ``file``, or None if it must be read again later."""
        path, suffix = file.path, file.path.suffix.lower()
        newline_by_suffix = self._trailing_newline_by_suffix
        source = SourceFile(
            InputFile(path), derive_sample_id(path, self._name_pattern), is_in_directory=True
        )
        source.has_expected_suffix = not newline_by_suffix or suffix in newline_by_suffix
        chunks, read_error = [], None
        try:
            tail = file.read_tail()
            try:
                chunks = [] if source.is_prediction_file() else self._read_chunks(file.name)
            except CalibrantError as error:
                read_error = error
            if not file.is_unchanged():
                return None
        except OSError as error:
            # On Windows, the program that is writing a file may lock it.
            if file.unchanged_seconds > self.debounce_seconds + self.incomplete_timeout_seconds:
                file.is_suspected_incomplete = True
                self._notify_once(file.name, t"{path}: {error.strerror}. Still trying.")
            return None
        if read_error and self._retry_signatures.get(file.name) == file.signature:
            return []  # The previous run reported this error.
        seems_incomplete = (
            (read_error and not isinstance(read_error, BackgroundError))
            or any(np.isnan(chunk.data.X).any() for chunk in chunks)
            or is_possibly_truncated(path, tail, newline_by_suffix.get(suffix, False))
        )
        # A file server's clock may be wrong, so only a run with ``once``, which cannot wait,
        # trusts the modification time.
        age_seconds = time.time() - file.signature.modified_ns / 1e9 if self.once else 0
        is_recent = age_seconds < self.incomplete_timeout_seconds
        if seems_incomplete and is_recent and not file.is_suspected_incomplete:
            file.is_suspected_incomplete = True
            cause = read_error or t"{path}: it may be unfinished."
            self.monitor.note(make_info("unfinished", t"Waiting for {cause}", source=str(path)))
            return None
        if read_error and source.is_skippable_in_batch(read_error):
            self.monitor.note(make_warning("skipped", t"Skipped {read_error}", source=str(path)))
            return []
        if read_error:
            reason = read_error.message.format_for_cli().removeprefix(f"{path}: ")
            logger.warning("Could not read %s: %s", path, reason)
            model = self.prediction_options.model
            blank = _make_nan_scan_dataset(model, source.default_id, sanitize_file_name(file.name))
            return [_ScanChunk(blank, _UNREAD_PREFIX + reason)]
        if chunks:
            newline_by_suffix[suffix] = has_trailing_newline(tail)
        for chunk in chunks:
            send_notes(chunk.data, self.monitor)
        return chunks

    def _read_chunks(self, file_name: str) -> list[_ScanChunk]:
        """Read a file onto the model's axis, with the columns that the results need."""
        options, path, chunks = self.prediction_options, self.directory / file_name, []
        for data in read_chunks(path, **self.read_options):
            X, is_resampled = options.model.align(data, options.resample)
            for column in options.keep:
                if column not in data.table:
                    text = t"Some files have no column '{column}' to keep."
                    self._notify_once(f"keep {column}", text)
            columns = {
                name: data.labels(name) for name in self._list_input_columns() if name in data.table
            }
            frame = pd.DataFrame(
                columns | {"file": sanitize_file_name(file_name)}, index=range(len(data))
            )
            aligned = Dataset(
                X, options.model.axis, data.ids, frame, source=str(path), notes=data.notes
            )
            reason = f"resampled from {data.axis}" if is_resampled else ""
            chunks.append(_ScanChunk(aligned, reason))
        return chunks

    def _list_input_columns(self) -> list[str]:
        """Return the columns of ``keep``, and then that of ``claimed``."""
        keep, claimed = self.prediction_options.keep, self.prediction_options.claimed
        return [*keep, claimed.rpartition("=")[2]] if claimed else list(keep)

    def _index_directories_by_sample_id(self, file_names: Iterable[str]) -> None:
        for file_name in file_names:
            sample_id = derive_sample_id(Path(file_name), self._name_pattern)
            self._directories_by_id[sample_id].add(file_name.rpartition("/")[0])

    def _add_id_prefix(self, file_name: str, data: Dataset) -> Dataset:
        """Prefix the IDs that come from the file's name, if another directory has that name too."""
        sample_id = derive_sample_id(Path(file_name), self._name_pattern)
        directory = sanitize_file_name(file_name.rpartition("/")[0])
        if not directory or len(self._directories_by_id[sample_id]) == 1:
            return data
        generated_id = re.compile(rf"{re.escape(sample_id)}(_\d+)?")
        ids = [f"{directory}/{id_}" if generated_id.fullmatch(id_) else id_ for id_ in data.ids]
        return replace(data, ids=np.array(ids, dtype=object))

    def _is_recorded_as_unreadable(self, file_name: str) -> bool:
        """Return whether the journal has the digest that this file gets when it is unreadable."""
        sample_id = derive_sample_id(Path(file_name), None)
        blank = _make_nan_scan_dataset(self.prediction_options.model, sample_id, file_name)
        _, (digest,) = next(_hash_chunks(file_name, [_ScanChunk(blank)]))
        return self.journal.has_scan(digest)

    def _rebuild_journal(self) -> None:
        """Record the scans that have a row in the output file, and the files with no others."""
        logger.info("Rebuilding the journal from %s", self.journal.output_path)
        table = pd.read_csv(
            self.journal.output_path, dtype=str, na_filter=False, encoding_errors="replace"
        )
        recorded = RecordedResults(table, self.prediction_options)
        names = [
            name for name in self._pending_files if sanitize_file_name(name) in recorded.file_names
        ]
        processed: dict[str, FileSignature] = {}
        digests: list[bytes] = []
        unread_files = []
        for batch in batched(names, _RECOVERY_BATCH_FILES, strict=False):
            chunks_by_file = {}
            for name in batch:
                try:
                    chunks_by_file[name] = self._read_chunks(name)
                except CalibrantError:
                    unread_files.append(name)
                    processed[name] = self._pending_files[name].signature
            batch_chunks = [chunk for chunks in chunks_by_file.values() for chunk in chunks]
            is_recorded = iter(
                recorded.match_scans(self._predict_chunks(batch_chunks)) if batch_chunks else []
            )
            for name, chunks in chunks_by_file.items():
                file_digests = [key for _, keys in _hash_chunks(name, chunks) for key in keys]
                mask = list(islice(is_recorded, len(file_digests)))
                digests += compress(file_digests, mask)
                if all(mask):
                    processed[name] = self._pending_files[name].signature
        self.journal.record(processed, digests, self.header, b"", unread_files)

    def _predict_chunks(self, chunks: list[_ScanChunk]) -> pd.DataFrame:
        """Predict all ``chunks`` as one batch, and merge each chunk's reason into its rows."""
        options = self.prediction_options
        columns = pd.concat([chunk.data.columns for chunk in chunks])
        columns = columns.assign(**{name: "" for name in options.keep if name not in columns})
        data = Dataset(
            np.vstack([chunk.data.X for chunk in chunks]),
            options.model.axis,
            np.concatenate([chunk.data.ids for chunk in chunks]),
            columns,
            source=str(self.directory),
        )
        try:
            table = next(options.iter_results([data], self.monitor))
        except CalibrantError as error:
            if error.option != "claimed":
                raise
            # Files without a claim must not stop the results of the others.
            text = t"Some files have no column '{options.claimed}' to check."
            self._notify_once("claimed", text)
            data = replace(data, columns=columns.assign(**{self._list_input_columns()[-1]: ""}))
            table = next(options.iter_results([data], self.monitor))
        rows_per_scan = len(table) // len(data)
        chunk_reasons = [
            chunk.reason for chunk in chunks for _ in range(len(chunk.data) * rows_per_scan)
        ]
        wide_columns = [f"{name}_reason" for name in options.model.targets]
        for column in wide_columns if options.wide else ["reason"]:
            table[column] = list(map(_merge_reasons, table[column], chunk_reasons, strict=True))
        return table

    def _notify_once(self, topic: str, text: Text) -> None:
        """Send a warning unless it is the last one on ``topic``, so that polls do not repeat it."""
        message = make_warning("waiting", text)
        if self._last_message_by_topic.get(topic) != message:
            self._last_message_by_topic[topic] = message
            self.monitor.note(message)


def build_csv_header(options: PredictionOptions) -> bytes:
    """Return the CSV header line of the results that ``options`` gives."""
    blank = _make_nan_scan_dataset(options.model, "", "")
    return _encode_csv(next(options.iter_results([blank], Monitor())).iloc[:0], header=True)


def _list_log_files() -> list[Path]:
    """Return the files that receive this package's log. Reading one would log, and so change it."""
    handlers = [*logging.getLogger("calibrant").handlers, *logging.getLogger().handlers]
    return [
        Path(handler.baseFilename).resolve()
        for handler in handlers
        if isinstance(handler, logging.FileHandler)
    ]


def _merge_reasons(model_reason: str, chunk_reason: str) -> str:
    if chunk_reason.startswith(_UNREAD_PREFIX):
        return chunk_reason
    return "; ".join(filter(None, [model_reason, chunk_reason]))


def _hash_chunks(
    file_name: str, chunks: list[_ScanChunk]
) -> Iterator[tuple[_ScanChunk, list[bytes]]]:
    """Yield each chunk with a digest of each of its scans.

    A digest stays the same if the file grows, is saved again or moves to a subdirectory.
    """
    occurrence_counts: Counter[bytes] = Counter()
    for chunk in chunks:
        digests = []
        for sample, spectrum in zip(chunk.data.ids, chunk.data.X, strict=True):
            # Unreadable files all have the same NaN spectrum, so only their paths differ.
            name = file_name if np.isnan(spectrum).all() else file_name.rpartition("/")[2]
            content = ascii([name, sample]).encode() + spectrum.tobytes()
            digest = blake2b(content, digest_size=16).digest()
            occurrence_counts[digest] += 1
            digests.append(digest + occurrence_counts[digest].to_bytes(4))
        yield chunk, digests


def _make_nan_scan_dataset(model: Calibration, sample_id: str, file_name: str) -> Dataset:
    """Return one scan of NaN on the model's axis."""
    X = np.full((1, len(model.axis)), np.nan)
    return Dataset(X, model.axis, np.array([sample_id]), pd.DataFrame({"file": [file_name]}))


def _encode_csv(table: pd.DataFrame, header: bool) -> bytes:
    write_csv(table, buffer := io.StringIO(), header)
    return buffer.getvalue().encode()
