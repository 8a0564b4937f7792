"""The copy of its data that a result directory stores, so that it can be updated anywhere."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from hashlib import blake2b
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from calibrant.data import Axis, Bools, CalibrantError, Dataset, Floats, Ints, Monitor, make_warning
from calibrant.data.formatting import format_list
from calibrant.data.labels import normalize_label
from calibrant.data.messages import Text
from calibrant.io import read
from calibrant.io.input_file import InputFile
from calibrant.study.design.filters import match_rows
from calibrant.study.spec.schema import DataSettings

SNAPSHOT_FILE = "data.npz"
_FORMAT_VERSION = 2


@dataclass(frozen=True)
class SnapshotSource:
    """Files that were read together, with the ID and digest of each scan that had a reference.

    The field names are keys of the snapshot file.
    """

    files: list[str]
    references: str | None
    options: dict[str, Any]
    columns: list[str]
    scans: list[tuple[str, str]]

    @classmethod
    def from_input(
        cls, argument: Any, references: Any, data: Dataset, settings: DataSettings
    ) -> tuple[SnapshotSource, ...]:
        """Return the source of ``data``, without the files that ``settings.where`` drops whole.

        The tuple is empty if no such files can be read to give the same scans.
        """
        files = list(argument) if isinstance(argument, list | tuple) else [argument]
        all_paths = files if references is None else [*files, references]
        if not all(isinstance(path, str | os.PathLike) for path in all_paths):
            return ()
        if not (selected_files := select_paths_matching_where(files, data, settings.where)):
            return ()
        paths = [os.path.abspath(os.path.expanduser(path)) for path in selected_files]
        used_columns = [
            *settings.targets,
            settings.group,
            settings.split,
            settings.weight,
            *settings.where,
        ]
        columns = [name for name in used_columns if name and name in data.table]
        is_used = compute_has_reference_mask(data, settings.targets) & compute_where_mask(
            data, settings.where
        )
        reference_path = (
            None if references is None else os.path.abspath(os.path.expanduser(references))
        )
        scans = hash_scans(data.take(is_used), columns)
        source = cls(paths, reference_path, dict(data.origin.options), columns, scans)
        return (source,) if len(paths) == len(files) or source.is_reproducible() else ()

    def is_reproducible(self) -> bool:
        """Return whether the files give ``scans``. IDs and pairing can depend on other files."""
        try:
            table = self.read_table(Monitor())
        except CalibrantError:
            return False
        return table is not None and set(self.scans) <= set(hash_scans(table, self.columns))

    @property
    def paths(self) -> list[str]:
        return [*self.files, *filter(None, [self.references, self.options.get("axis")])]

    def resolve_moved_paths(self, old_directory: str, directory: Path) -> SnapshotSource:
        """Return the source with the paths of any files that moved with the result directory."""

        def resolve_path(path: str) -> str:
            with suppress(ValueError):  # Windows has no relative path between drives.
                if (moved_path := directory / os.path.relpath(path, old_directory)).exists():
                    return os.path.abspath(moved_path)
            return path

        references = self.references and resolve_path(self.references)
        options = {
            key: resolve_path(value) if key == "axis" else value
            for key, value in self.options.items()
        }
        files = list(map(resolve_path, self.files))
        return replace(self, files=files, references=references, options=options)

    def read_table(self, monitor: Monitor) -> Dataset | None:
        """Return the files' current content, or None if one of them is gone."""
        if missing := [path for path in self.paths if not os.path.exists(path)]:
            path = Path(missing[0])
            text = t"{path} is gone, so the result folder's copy of the earlier data is used."
            monitor.note(make_warning("data_gone", text, source=missing[0]))
            return None
        try:
            table = read(*self.files, references=self.references, monitor=monitor, **self.options)
            for name in self.columns:
                table.resolve_column_name(name)
        except CalibrantError as error:
            raise self.make_files_changed_error(error.message) from error
        return table

    def make_files_changed_error(self, change: Text) -> CalibrantError:
        """Return the error for files that were edited, with the sentence ``change`` on how."""
        paths = format_list(dict.fromkeys(self.paths))
        return CalibrantError(
            t"The earlier data in {paths} have changed since they were fitted. {change} To take "
            t"the changes in, fit again. To update from the data as they were, rename the file: "
            t"the result folder has a copy.",
            code="data_changed",
            source=self.files[0],
        )


@dataclass(frozen=True, eq=False)
class DatasetSnapshot:
    """The data of a result's first measurement mode. ``test`` is a separately given test set.

    ``scan_numbers`` gives each row of ``calibration`` its number among the rows with its ID, as
    counted before any were dropped. ``unreferenced_digests`` holds the ``hash_spectra`` of the
    scans that were dropped for lack of a reference. Format 1 has neither, and dropped nothing.
    """

    calibration: Dataset
    test: Dataset | None
    sources: tuple[SnapshotSource, ...] = ()
    scan_numbers: Ints | None = None
    unreferenced_digests: frozenset[str] = frozenset()
    format: int = _FORMAT_VERSION

    def __repr__(self) -> str:
        return f"<DatasetSnapshot: {len(self.calibration)} spectra of {self.calibration.axis}>"

    def save(self, path: Path, final_directory: Path) -> None:
        """Write the snapshot to ``path``, from which it will be moved to ``final_directory``."""
        datasets = {"calibration": self.calibration, "test": self.test}
        present = {name: data for name, data in datasets.items() if data is not None}
        content = {name: _serialize_dataset(data) for name, data in present.items()} | {
            "format": _FORMAT_VERSION,
            "folder": os.path.abspath(final_directory),
            "sources": list(map(asdict, self.sources)),
            "unreferenced": sorted(self.unreferenced_digests),
        }
        arrays: dict[str, Any] = {name: data.X for name, data in present.items()}
        if self.scan_numbers is not None:
            arrays["scan_numbers"] = self.scan_numbers
        np.savez(path, content=np.frombuffer(json.dumps(content).encode(), np.uint8), **arrays)

    @classmethod
    def load(cls, path: Path) -> DatasetSnapshot:
        """Read a snapshot, and relocate its sources if its directory was moved."""
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                content = json.loads(arrays["content"].tobytes())
                if content["format"] > _FORMAT_VERSION:
                    raise ValueError("a later release wrote it")
                return cls(
                    _deserialize_dataset(arrays["calibration"], content["calibration"]),
                    _deserialize_dataset(arrays["test"], content["test"])
                    if "test" in content
                    else None,
                    tuple(
                        SnapshotSource(**fields).resolve_moved_paths(content["folder"], path.parent)
                        for fields in content["sources"]
                    ),
                    arrays.get("scan_numbers"),
                    frozenset(content.get("unreferenced", ())),
                    content["format"],
                )
        except (BadZipFile, EOFError, ValueError, KeyError, TypeError) as error:
            raise CalibrantError(
                t"{path} cannot be read: {error}. Restore it, or fit again.",
                code="snapshot_unreadable",
                source=str(path),
            ) from error


def compute_where_mask(data: Dataset, where: Mapping[str, list[str]]) -> Bools:
    """Return the mask of rows that meet each condition whose column ``data`` has."""
    mask = np.ones(len(data), bool)
    for column, values in where.items():
        if column in data.table:
            mask &= np.any([match_rows(data, column, [value]) for value in values], axis=0)
    return mask


def list_selected_sources(data: Dataset, where: Mapping[str, list[str]]) -> list[str] | None:
    """Return the distinct ``row_sources`` of the rows that meet ``where``, or None if unknown."""
    if data.row_sources is None:
        return None
    return list(dict.fromkeys(data.row_sources[compute_where_mask(data, where)]))


def select_paths_matching_where(
    paths: list[Any], data: Dataset, where: Mapping[str, list[str]]
) -> list[Any]:
    """Return the ``paths`` that gave ``data`` a row that meets ``where``."""
    if not where or (sources := list_selected_sources(data, where)) is None:
        return paths
    selected = set(sources)
    return [path for path in paths if str(InputFile(path)) in selected]


def compute_has_reference_mask(data: Dataset, targets: Iterable[str]) -> Bools:
    """Return the mask of rows whose cell is filled for at least one target."""
    mask = np.zeros(len(data), bool)
    for target in targets:
        if target in data.table:
            mask |= np.array([normalize_label(cell) != "" for cell in data.labels(target)], bool)
    return mask


def hash_spectra(X: Floats) -> list[str]:
    """Return a digest of each row in single precision, since exports round the last digits."""
    with np.errstate(over="ignore"):
        return [blake2b(row.astype("<f4").tobytes(), digest_size=8).hexdigest() for row in X]


def hash_scans(data: Dataset, columns: Iterable[str]) -> list[tuple[str, str]]:
    """Return each row's ID, and a digest of its spectrum and its cells in ``columns``.

    Numbers are hashed in single precision, because saving a spreadsheet again may reformat them and
    round their last digits.
    """
    cells = []
    for labels in map(data.labels, columns):
        numbers = pd.to_numeric(labels, errors="coerce").astype("f4")
        cells.append(np.where(np.isfinite(numbers), numbers.astype(str), labels))
    with np.errstate(over="ignore"):
        return [
            (
                sample,
                blake2b(
                    X.astype("<f4").tobytes() + "\t".join(row).encode(), digest_size=8
                ).hexdigest(),
            )
            for sample, X, *row in zip(data.ids, data.X, *cells, strict=True)
        ]


def _serialize_dataset(data: Dataset) -> dict[str, Any]:
    """Return everything in ``data`` but the spectra, as JSON data."""
    return {
        "axis": [data.axis.values.tolist(), data.axis.unit, data.axis.bare],
        "ids": data.ids.tolist(),
        "columns": {str(name): data.labels(str(name)).tolist() for name in data.columns},
        "quantity": data.quantity,
        "source": data.source,
        "id_column": data.id_column,
        "metadata": list(data.metadata),
    }


def _deserialize_dataset(X: Any, fields: Mapping[str, Any]) -> Dataset:
    columns = pd.DataFrame(fields["columns"], dtype=object)
    axis, metadata = Axis(*fields["axis"]), tuple(fields["metadata"])
    return Dataset(X, **{**fields, "axis": axis, "columns": columns, "metadata": metadata})
