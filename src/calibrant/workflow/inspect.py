"""The ``inspect`` command: a summary of what was read from spectra or from a model file."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import NamedTuple

import numpy as np

from calibrant.data import (
    Axis,
    Dataset,
    Message,
    Monitor,
    Option,
    SampleIds,
    format_list,
    make_warning,
    to_message,
)
from calibrant.data.compact_repr import CompactRepr
from calibrant.data.messages import Text, join_messages, make_info
from calibrant.io import DataSource, ReferenceSource, as_dataset
from calibrant.io.paths import expand_home
from calibrant.model import Calibration, is_model_file, load
from calibrant.quality.spectrum_checks import find_invalid_scans
from calibrant.split import find_replicates
from calibrant.workflow.monitoring import log_job
from calibrant.workflow.types import ReadOption

logger = logging.getLogger(__name__)


class ValueRange(NamedTuple):
    """The range of a numeric column, and the number of samples that have a value in it."""

    low: float
    high: float
    n_samples: int


@dataclass(frozen=True, eq=False)
class Inspection(CompactRepr):
    """A summary of a data set.

    Attributes
    ----------
    source : str
        The files that were read.
    scan_counts : Counter
        The number of scans with each sample ID.
    axis : Axis
        The positions of the channels.
    quantity : str or None
        The signal type, such as absorbance, if it is stated.
    targets : dict of str to ValueRange
        The numeric columns.
    labels : dict of str to list of str
        The distinct values of each other column.
    warnings : list of Message
        The reader's notes, and problems with the references or spectra.
    """

    source: str
    scan_counts: Counter[str]
    axis: Axis
    quantity: str | None
    targets: dict[str, ValueRange]
    labels: dict[str, list[str]]
    warnings: list[Message]

    def describe(self) -> Message:
        """Return the summary as text. ``calibrant inspect`` prints its command-line form."""
        axis, segment_count = self.axis, len(self.axis.segments)
        targets = [
            f"{name}: {limits.low:g} to {limits.high:g}, for {limits.n_samples} of the samples"
            for name, limits in self.targets.items()
        ]
        sections: dict[str, Sequence[Text]] = {
            "Source": [self.source],
            "Spectra": [str(self.scan_counts.total())],
            "Samples": [f"{len(self.scan_counts)} ({format_list(self.scan_counts, 4)})"],
            "Replicates": [_describe_replicates(self.scan_counts)],
            "Axis": [
                f"{axis}, in {segment_count} separate ranges" if segment_count > 1 else str(axis)
            ],
            "Unit": [axis.unit or t"not stated ({Option('unit')})"],
            "Quantity": [self.quantity or t"not stated ({Option('quantity')})"],
            "Targets": targets or [t"none ({Option('references')})"],
            "Labels": [
                f"{name}: {format_list(values, 4) or 'empty'}"
                for name, values in self.labels.items()
            ],
            "Problems": self.warnings or ["none"],
        }
        rows = (
            t"{'' if index else title:<12}{line}"
            for title, lines in sections.items()
            for index, line in enumerate(lines)
        )
        return make_info("data_description", join_messages(rows, "\n"))


@log_job(logger, "inspect")
def inspect(
    data: DataSource,
    *,
    references: ReferenceSource | None = None,
    monitor: Monitor | None = None,
    **read_options: ReadOption,
) -> Inspection | Calibration:
    """Summarize what is read from spectra, or open a model file.

    Parameters
    ----------
    data : Dataset, DataFrame, array, path or list of paths
        Spectra, or one ``.calibrant`` file.
    references : path or DataFrame, optional
        A table of reference values, joined to the spectra by sample ID or file name.
    monitor : Monitor, optional
        Receives progress, and may cancel the job.
    **read_options
        Options of `calibrant.read`.

    Returns
    -------
    Inspection or Calibration
        A summary of the spectra, or the model. Both have a ``describe`` method.

    Examples
    --------
    >>> import calibrant
    >>> calibrant.inspect(calibrant.demo_data()).targets["fat"].n_samples
    215
    """
    single_input = data[0] if isinstance(data, list | tuple) and len(data) == 1 else data
    path = expand_home(single_input) if isinstance(single_input, str | PathLike) else None
    if path and path.is_file() and is_model_file(path):
        return load(path)
    dataset = as_dataset(data, references, monitor, **read_options)
    targets = dataset.numeric_columns
    labels = [name for name in dataset.columns if name not in targets]
    return Inspection(
        dataset.source,
        Counter(dataset.ids),
        dataset.axis,
        dataset.quantity,
        {name: _compute_value_range(dataset, name) for name in targets},
        {name: list(dict.fromkeys(filter(None, dataset.labels(name)))) for name in labels},
        [
            *map(to_message, dataset.notes),
            *_iter_reference_warnings(dataset, targets),
            *_iter_spectrum_warnings(dataset, targets),
        ],
    )


def _describe_replicates(scan_counts: Counter[str]) -> str:
    counts = [count for count in scan_counts.values() if count > 1]
    if not counts:
        return "none by ID"
    count_range = f"{min(counts)} to {max(counts)}" if min(counts) < max(counts) else counts[0]
    return f"{count_range} scans each of {len(counts)} of the samples"


def _compute_value_range(dataset: Dataset, name: str) -> ValueRange:
    values = dataset.reference(name)
    has_value = np.isfinite(values)
    return ValueRange(
        float(values[has_value].min()),
        float(values[has_value].max()),
        len(set(dataset.ids[has_value])),
    )


def _iter_reference_warnings(dataset: Dataset, targets: list[str]) -> Iterator[Message]:
    """Yield warnings about cells that are not numbers, and about replicates that disagree."""
    ids = dataset.ids
    for name in targets:
        is_unparsed = np.isnan(dataset.table.parse_references(name).values)
        is_unreadable = dataset.find_unreadable_rows(name) & is_unparsed
        cells = zip(ids[is_unreadable], dataset.labels(name)[is_unreadable], strict=True)
        # The reference join has already reported the cells of its own table.
        if entries := [
            entry
            for entry in dict.fromkeys(f"{sample} ({cell})" for sample, cell in cells)
            if not any(entry in note for note in dataset.notes)
        ]:
            examples = format_list(entries)
            yield make_warning("non_numeric_reference", t"{name} is not a number for: {examples}.")
        values = dataset.reference(name)
        has_value = np.isfinite(values)
        distinct_pairs = dict.fromkeys(zip(ids[has_value], values[has_value], strict=True))
        value_counts = Counter(sample for sample, _ in distinct_pairs)
        if inconsistent_ids := [sample for sample, count in value_counts.items() if count > 1]:
            samples = SampleIds(inconsistent_ids)
            text = t"Scans of one sample differ in {name}: {samples}."
            yield make_warning("inconsistent_replicate_references", text)


def _iter_spectrum_warnings(dataset: Dataset, targets: list[str]) -> Iterator[Message]:
    """Yield warnings about flat spectra, and about replicates with different IDs."""
    defect_codes = find_invalid_scans(dataset.X).codes
    if (is_flat := defect_codes == "flat").any():
        samples = SampleIds(dataset.ids[is_flat])
        yield make_warning("flat_spectra", t"Flat spectra: {samples}.")
    is_complete = defect_codes != "missing_values"
    if is_complete.sum() < 2:
        return
    references = [dataset.reference(name)[is_complete] for name in targets]
    y = np.column_stack(references) if targets else None
    sample_codes = find_replicates(dataset.X[is_complete], y)
    ids_by_sample: dict[int, dict[str, None]] = {}
    for code, sample_id in zip(sample_codes, dataset.ids[is_complete], strict=True):
        ids_by_sample.setdefault(code, {})[sample_id] = None
    replicate_sets = [" = ".join(list(ids)[:6]) for ids in ids_by_sample.values() if len(ids) > 1]
    if replicate_sets:
        examples = format_list(replicate_sets, 4)
        text = t"Spectra under different IDs look like scans of one sample: {examples}."
        yield make_warning("undeclared_replicates", text)
