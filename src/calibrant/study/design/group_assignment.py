"""The groups that a study adopts when the user declares none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.quality.group_detection import GroupDetector, GroupSource
from calibrant.split import merge_groups
from calibrant.study.spec.schema import DataCleaningRecord, GroupSourceRecord, Study


def select_group_sources(
    study: Study, recorded: DataCleaningRecord, detector: GroupDetector
) -> list[GroupSourceRecord] | None:
    """Return the sources of the groups to keep in one fold, or None if the study sets ``group``.

    A recorded decision binds only if the detector still supports each of its sources.
    """
    if study.data.group:
        return None
    detected = [
        GroupSourceRecord(by=source.by, column=source.column) for source in detector.detect_groups()
    ]
    if recorded.groups is not None and all(record in detected for record in recorded.groups):
        return recorded.groups
    return detected


def get_group_labels(
    records: list[GroupSourceRecord], detector: GroupDetector, role: str
) -> NDArray[Any]:
    """Return each row's group label.

    Labels match between calibration and test rows only if they come from one column or ID stems.
    """
    sources = [GroupSource(record.by, record.column) for record in records]
    if len(sources) == 1 and (labels := detector.get_labels(sources[0])) is not None:
        return labels
    codes = merge_groups(*map(detector.get_codes, sources))
    return np.array([f"{role} {code}" for code in codes], object)
