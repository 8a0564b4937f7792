"""Redaction of the rows that ``where`` drops, so that a shared result does not identify them."""

from collections.abc import Mapping
from dataclasses import replace

from calibrant.data import Dataset, Option, format_list, make_warning
from calibrant.data.formatting import format_count
from calibrant.study.spec.schema import Study
from calibrant.workflow.storage.dataset_snapshot import (
    compute_where_mask,
    list_selected_sources,
    select_paths_matching_where,
)

type DatasetsByMode = dict[str, tuple[Dataset, Dataset | None]]


def redact_dataset(data: Dataset, where: Mapping[str, list[str]]) -> Dataset:
    """Return ``data`` with its notes replaced by their count, and only the selected sources.

    Notes can name other rows even if ``where`` drops none: those of a shared reference table.
    """
    if not where:
        return data
    note_count = format_count(len(data.notes), "note")
    message = make_warning(
        "notes_redacted",
        t"Reading the files gave {note_count}. With {Option('where')} they are not saved, because "
        t"they can name other samples. calibrant inspect shows them.",
    )
    sources = list_selected_sources(data, where)
    return replace(
        data,
        notes=(message,) if data.notes else (),
        source=data.source if sources is None else format_list(sources, 2) or "the data",
    )


def redact_datasets_and_study(modes: DatasetsByMode, study: Study) -> tuple[DatasetsByMode, Study]:
    """Return redacted datasets, and ``study`` without the files and exclusions of dropped rows."""
    if not (where := study.data.where):
        return modes, study
    datasets = [data for pair in modes.values() for data in pair if data]
    if not all(compute_where_mask(data, where).any() for data in datasets):
        return modes, study  # The study raises an error that names the file and its values.
    dropped_ids = {sample for data in datasets for sample in data.ids} - {
        sample for data in datasets for sample in data.ids[compute_where_mask(data, where)]
    }
    exclusions = [entry for entry in study.data.exclude if entry.sample not in dropped_ids]
    inputs = {}
    for name, entry in study.inputs.items():
        paths = {
            key: select_paths_matching_where(getattr(entry, key), data, where)
            or getattr(entry, key)
            for key, data in zip(("files", "test"), modes[name], strict=True)
            if data and getattr(entry, key)
        }
        inputs[name] = entry.model_copy(update=paths)
    settings = study.data.model_copy(update={"exclude": exclusions})
    redacted = {
        name: (redact_dataset(data, where), test and redact_dataset(test, where))
        for name, (data, test) in modes.items()
    }
    return redacted, study.model_copy(update={"data": settings, "inputs": inputs})
