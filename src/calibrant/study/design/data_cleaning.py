"""The calibration rows that a run sets aside or flags as corrupt scans or gross errors."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data import Bools, Ints, Rows
from calibrant.data.messages import Message, make_warning
from calibrant.study.design.channels import find_uncropped_channels
from calibrant.study.design.inputs import Input
from calibrant.study.spec.schema import SetAsideRecord, Study
from calibrant.targets.base import TargetType


@dataclass(frozen=True, eq=False)
class CleaningResult:
    """The result of ``clean_rows``.

    ``set_aside`` and ``flagged`` map rows of the input, in file order, to their causes. Flagged
    rows stay in the fit. ``table_error`` describes a fault of the whole reference column.
    """

    set_aside: dict[int, str] = field(default_factory=dict)
    flagged: dict[int, str] = field(default_factory=dict)
    table_error: Message | None = None

    def describe_retained_gross_errors(self) -> Message | None:
        """Return a short sentence on suspect references that stay in the fit, if there are any."""
        if self.table_error:
            summary = self.table_error.values["summary"]
            return make_warning(self.table_error.code, t"{summary}.")
        if self.flagged:
            return make_warning("references_flagged", "Wrong references may be the cause.")
        return None


def clean_rows(
    study: Study,
    study_input: Input,
    target_type: TargetType,
    cal: Ints,
    rows: Rows,
    recorded: list[SetAsideRecord] | None,
) -> tuple[CleaningResult, list[SetAsideRecord] | None]:
    """Return the cleaning of ``rows``, which are the input's rows ``cal``, and its record.

    ``recorded`` is what an earlier run on the same rows set aside, and is binding. The new record
    is None if the study keeps all rows.
    """
    setting = study.data.set_aside_blunders
    if setting is False:
        return CleaningResult(), None
    file_order = np.argsort(study_input.file_rows[cal])
    causes = _find_corrupt_scan_causes(study, study_input, target_type, rows)
    dropped = causes != ""
    valid = ~dropped & ~rows.censored
    column = target_type.target.values[np.argsort(study_input.file_rows)]
    errors = target_type.find_reference_errors(
        _select_rows(rows, valid), column, study_input.file_rows[cal[valid]]
    )
    causes[valid], dropped[valid] = errors.causes, errors.droppable & bool(setting)

    # ``SetAsideRecord.row`` counts from 1, in the order of the file.
    ids = rows.index.ids[file_order]
    if recorded and all(
        ids[item.row - 1 : item.row].tolist() == [item.sample] for item in recorded
    ):
        recorded_rows = file_order[[item.row - 1 for item in recorded]]
        dropped = np.isin(np.arange(len(cal)), recorded_rows)
        causes[recorded_rows] = [item.cause for item in recorded]
    set_aside, flagged = (
        {int(cal[row]): causes[row] for row in file_order[mask[file_order]]}
        for mask in (dropped, (causes != "") & ~dropped)
    )
    record = [
        SetAsideRecord(row=number, sample=rows.index.ids[row], cause=causes[row])
        for number, row in enumerate(file_order, 1)
        if dropped[row]
    ]
    return CleaningResult(set_aside, flagged, errors.table_error), record


def _find_corrupt_scan_causes(
    study: Study, study_input: Input, target_type: TargetType, rows: Rows
) -> NDArray[Any]:
    """Return each row's cause as a corrupt scan, in the channels that some candidate reads."""
    pretreatments = (steps for block in study.search for steps in block.pretreatments)
    channels = find_uncropped_channels(pretreatments, study_input.data)
    if not channels.all():
        rows = replace(rows, X=rows.X[:, channels])
    causes, training = np.full(len(rows.y), "", object), target_type.get_training_mask(rows.y)
    axis = study_input.data.axis.take(channels)
    # The other classes of a one-class model must not influence which of its own scans stay.
    for mask in filter(np.any, (training, ~training)):
        causes[mask] = target_type.find_corrupt_scans(_select_rows(rows, mask), axis)
    return causes


def _select_rows(rows: Rows, mask: Bools) -> Rows:
    """Return the rows in ``mask``, without copying the spectra if it selects them all."""
    return rows if mask.all() else rows.take(mask)
