"""The ``explore`` command: a PCA and quality checks of spectra, before any fit."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from calibrant.data import CalibrantError, Dataset, Monitor, Option
from calibrant.evaluate.exploration import Exploration, PretreatedSpectra, build_exploration
from calibrant.io import DataSource, ReferenceSource, as_dataset, write_csv
from calibrant.io.paths import expand_home
from calibrant.io.write import FilePath, require_safe_output_paths, write_text
from calibrant.quality.channel_checks import find_mostly_finite_channels
from calibrant.workflow.monitoring import log_job, send_notes
from calibrant.workflow.storage.result_directory import resolve_output_directory
from calibrant.workflow.types import AxisRanges, ReadOption
lazy from calibrant.base import Training, Transformer
lazy from calibrant.report.pages.exploration import render_exploration_report
lazy from calibrant.study.design.filters import crop_to_ranges, require_usable_ranges
lazy from calibrant.study.spec.step_parser import parse_pretreatment
lazy from calibrant.workflow.options import parse_ranges

logger = logging.getLogger(__name__)

type Pretreatment = str | Mapping[str, Any] | Transformer | type[Transformer]
"""A step as text, such as ``"SavitzkyGolay(derivative=1)"``, or in any form that a study takes."""

REPORT_FILE = "explore.html"
_TABLE_NAMES = ("scores", "loadings", "scans")


@log_job(logger, "explore")
def explore(
    data: DataSource,
    *,
    references: ReferenceSource | None = None,
    ranges: AxisRanges | None = None,
    pretreat: Pretreatment | Sequence[Pretreatment] = (),
    components: int | None = None,
    out: FilePath | None = None,
    overwrite: bool = False,
    monitor: Monitor | None = None,
    **read_options: ReadOption,
) -> Exploration:
    """Compute a PCA of spectra, and find duplicates, defective scans and bad channel ranges.

    Parameters
    ----------
    data : Dataset, DataFrame, array, path or list of paths
        The spectra.
    references : path or DataFrame, optional
        A table of reference values, joined to the spectra by sample ID or file name.
    ranges : str, pair of float, or list of these, optional
        The parts of the axis to keep, such as ``"1100:1800"``.
    pretreat : step or list of steps
        Pretreatments to apply before the PCA: text such as ``"SavitzkyGolay(derivative=1)"``, or
        any form that a study takes.
    components : int, optional
        The number of principal components. By default it is chosen from the data.
    out : path, optional
        The directory for ``explore.html``, ``scores.csv``, ``loadings.csv`` and ``scans.csv``.
    overwrite : bool
        Replace those files if they exist. An input file is never replaced.
    monitor : Monitor, optional
        Receives progress and notes, and may cancel the job.
    **read_options
        Options of `calibrant.read`.

    Returns
    -------
    Exploration
        ``headline`` summarizes the checks. ``scores``, ``loadings`` and ``scans`` are the tables.

    Examples
    --------
    >>> import calibrant
    >>> from calibrant.data import Dataset
    >>> meat = calibrant.demo_data()
    >>> result = calibrant.explore(Dataset(meat.X, meat.axis, meat.ids), components=2)
    >>> list(result.scores)[:3]
    ['sample', 'PC1', 'PC2']
    """
    monitor = monitor or Monitor()
    if components is not None and components < 1:
        raise CalibrantError(
            t"{Option('components')} must be at least 1, got {components}.",
            code="components_out_of_range",
            option="components",
        )
    dataset = send_notes(as_dataset(data, references, monitor, **read_options), monitor)
    monitor.raise_if_cancelled()
    dataset = apply_range_option(dataset, ranges)
    if np.isinf(dataset.X).any():
        dataset = replace(dataset, X=np.where(np.isinf(dataset.X), np.nan, dataset.X))
    if out is not None:
        _check_output_directory(out, overwrite, dataset)
    result = build_exploration(dataset, apply_pretreatments(dataset, pretreat), components)
    monitor.raise_if_cancelled()
    if out is not None:
        save_exploration(result, out, overwrite)
    return result


def apply_range_option(data: Dataset, ranges: AxisRanges | None) -> Dataset:
    """Return ``data`` with the channels that ``fit`` would keep for ``ranges``."""
    if not ranges:
        return data
    limits = parse_ranges(ranges)
    require_usable_ranges([data], limits)
    return crop_to_ranges(data, limits)


def apply_pretreatments(
    data: Dataset, pretreat: Pretreatment | Sequence[Pretreatment] = ()
) -> PretreatedSpectra:
    """Return the pretreated spectra, without the channels that most scans lack.

    A scan with missing values becomes a row of NaN.
    """
    present_mask = find_mostly_finite_channels(data.X)
    if not present_mask.any():
        raise CalibrantError(
            t"{data.source}: the spectra hold no numbers. Check the file.", code="empty_spectra"
        )
    X, axis = (
        (data.X, data.axis)
        if present_mask.all()
        else (data.X[:, present_mask], data.axis.take(present_mask))
    )
    entries = list(pretreat) if isinstance(pretreat, list | tuple) else [pretreat]
    if not entries:
        return PretreatedSpectra(X, axis)
    steps = [parse_pretreatment(entry) for entry in entries]
    rows = np.arange(len(X))
    for step in steps:
        is_complete = np.isfinite(X).all(axis=1)
        X, rows = X[is_complete], rows[is_complete]
        if not len(X):
            raise CalibrantError(
                t"No complete spectrum is left for {step}.",
                code="no_complete_spectra",
                option="pretreat",
            )
        transformer = step.build().learn(Training(np.ascontiguousarray(X), None, axis))
        X, axis = transformer.operation_.apply(X), transformer.axis_out_
    X_all_rows = np.full((len(data), len(axis)), np.nan)
    X_all_rows[rows] = X
    return PretreatedSpectra(X_all_rows, axis, ", then ".join(map(str, steps)))


def save_exploration(result: Exploration, out: FilePath, overwrite: bool = False) -> None:
    """Write the page and tables of ``result`` to the directory ``out``."""
    _check_output_directory(out, overwrite, result.data)
    directory = expand_home(out)
    page = render_exploration_report(result)
    for name in _TABLE_NAMES:
        write_csv(getattr(result, name), directory / f"{name}.csv", overwrite=True)
    write_text(page, directory / REPORT_FILE)


def _check_output_directory(out: FilePath, overwrite: bool, data: Dataset) -> None:
    directory = resolve_output_directory(out)
    files = [directory / REPORT_FILE, *(directory / f"{name}.csv" for name in _TABLE_NAMES)]
    require_safe_output_paths(files, overwrite, data.origin.files)
