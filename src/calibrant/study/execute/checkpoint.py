"""Finished tasks on disk, so that an interrupted study can continue."""

from pathlib import Path
from typing import Any
from uuid import uuid4

from calibrant.data import CalibrantError
from calibrant.model.serialization.archive import read_archive, write_archive
from calibrant.study.execute.task_results import BranchFit, Failure, ModelFit

# The stored keys are the field names of the task results. Files of another format are not migrated:
# their tasks run again.
_FORMAT = 3
# Short tasks share a file, since saving each alone would take as long as repeating it.
_SECONDS_PER_FILE = 0.25


class Checkpoint:
    """Task results by task key. Without a ``directory`` they are kept in memory only."""

    def __init__(self, directory: Path | None) -> None:
        self.fits: dict[str, BranchFit] = {}
        self._directory = directory
        self._unsaved: list[BranchFit] = []
        for path in directory.glob("*.tasks") if directory else ():
            try:
                format, saved = read_archive(path, _FORMAT)
            except CalibrantError:
                continue
            if format == _FORMAT:
                self.fits.update((fit.key, fit) for fit in map(_deserialize_fit, saved))

    def add(self, fit: BranchFit) -> None:
        self.fits[fit.key] = fit
        self._unsaved.append(fit)
        if sum(unsaved.seconds for unsaved in self._unsaved) >= _SECONDS_PER_FILE:
            self.flush()

    def flush(self) -> None:
        unsaved, self._unsaved = self._unsaved, []
        if self._directory and unsaved:
            records = [vars(fit) | {"members": list(map(vars, fit.members))} for fit in unsaved]
            write_archive(self._directory / f"{uuid4().hex}.tasks", records, _FORMAT)


def _deserialize_fit(record: Any) -> BranchFit:
    members = tuple(
        (Failure if "error" in member else ModelFit)(**member) for member in record["members"]
    )
    return BranchFit(**record | {"members": members})
