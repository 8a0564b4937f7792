"""The canonical row order, which makes a study independent of the order of its files' rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data import Ints
from calibrant.split.ordering import argsort_spectra
from calibrant.study.design.inputs import Input
from calibrant.study.spec.schema import Study

_POSITIONAL_SCHEMES = ("venetian", "contiguous")


def sort_rows(study_input: Input, study: Study) -> Input:
    """Return ``input`` in canonical order, or unchanged if ``study`` defines folds by position.

    Rows are sorted by role and spectrum. The other columns order only identical spectra, and the
    IDs come last, since they may be row numbers.
    """
    if _has_positional_folds(study):
        return study_input
    data, filters = study_input.data, study_input.filters
    columns = [
        *(data.labels(target) for target in study.data.targets),
        study_input.group_labels,
        *study_input.label_columns.values(),
        *([] if filters.weights is None else [filters.weights]),
        data.ids,
    ]
    order = argsort_spectra(data.X, *(pd.factorize(cells, sort=True)[0] for cells in columns))
    order = order[np.argsort(study_input.roles[order], kind="stable")]
    return _take_rows(study_input, order)


def _has_positional_folds(study: Study) -> bool:
    """Return whether any outer or inner fold scheme depends on the position of a row."""
    schemes: list[str] = [study.validation.scheme]
    steps = []
    for block in study.search:
        schemes += [step.method for step in block.inner_cv]
        steps += [step for chain in block.pretreatments for step in chain]
        steps += [*filter(None, block.selections), *block.models]
    return any(scheme in _POSITIONAL_SCHEMES for scheme in schemes) or any(
        _is_positional(step.settings.get("cv")) for step in steps
    )


def _is_positional(cv: Any) -> bool:
    """Return whether the setting ``cv`` may refer to row positions.

    A splitter object or a list of splits may; a fold count cannot.
    """
    if isinstance(cv, str):
        return cv in _POSITIONAL_SCHEMES
    return not (cv is None or isinstance(cv, int | np.integer))


def _take_rows(study_input: Input, order: Ints) -> Input:
    scans = study_input.unaveraged_scans
    return replace(
        study_input,
        data=study_input.data.take(order),
        roles=study_input.roles[order],
        group_labels=study_input.group_labels[order],
        file_rows=study_input.file_rows[order],
        unaveraged_scans=None if scans is None else scans.take(argsort_spectra(scans.X)),
        label_columns={name: cells[order] for name, cells in study_input.label_columns.items()},
        filters=study_input.filters.take(order),
    )
