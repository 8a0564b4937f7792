"""The ``predict`` command: a saved model's results for new spectra."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data import CalibrantError, Dataset, Monitor, make_warning
from calibrant.io import DataSource, read_chunks, write_csv
from calibrant.io.file_discovery import find_source_files
from calibrant.io.input_file import InputFile, is_path_or_stream
from calibrant.io.write import FilePath, require_safe_output_paths
from calibrant.model import Calibration, as_calibration
from calibrant.model.calibration import as_scans
from calibrant.model.prediction_output import PredictionOptions
from calibrant.model.prediction_table import Spec
from calibrant.workflow.monitoring import log_job, send_notes
from calibrant.workflow.types import Decimals, ModelSource, Names, ReadOption

logger = logging.getLogger(__name__)

# Chunks on another axis are buffered until one matches the model. Past this many values the
# mismatch is systematic, so the error is raised instead of using more memory.
_MAX_PENDING_VALUES = 2_000_000


@log_job(logger, "predict")
def predict(
    model: ModelSource,
    data: DataSource,
    *,
    average: bool = False,
    spec: Spec = None,
    resample: bool = False,
    claimed: str | None = None,
    add: Names | None = (),
    keep: Names | None = (),
    decimals: Decimals | None = None,
    wide: bool = False,
    out: FilePath | None = None,
    overwrite: bool = False,
    monitor: Monitor | None = None,
    **read_options: ReadOption,
) -> pd.DataFrame:
    """Predict new spectra, each with a status and a 95% interval or a probability.

    Unlike with `Calibration.predict`, a file that cannot be read only gets an empty result.
    Files are read in chunks, but the returned table is held in memory as a whole.

    Parameters
    ----------
    model : Calibration or path
        The model.
    data : Dataset, DataFrame, array, path or list of paths
        The spectra.
    average : bool
        Average the scans that have the same sample ID.
    spec : str, list of str or mapping, optional
        Specification limits, such as ``"fat=10:20"`` or ``{"fat": (10, None)}``. They add the
        column ``spec``, with ``pass``, ``fail`` or ``undecided``.
    resample : bool
        Interpolate the spectra onto the model's axis.
    claimed : str, optional
        A column with the class that each sample claims to be, or one class for all samples.
    add : str or list of str
        Further columns: ``model``, ``file``, ``time``, ``unit``, ``distances``, or ``all``.
    keep : str or list of str
        Columns of the input to copy to the results.
    decimals : int, str, list or mapping, optional
        The decimals to round to, for all targets or by target. ``"auto"`` suits the model's error.
    wide : bool
        Put all targets of a scan in one row.
    out : path, optional
        A CSV file for the results.
    overwrite : bool
        Replace ``out`` if it exists. An input file is never replaced.
    monitor : Monitor, optional
        Receives notes, and may cancel the job.
    **read_options
        Options of `calibrant.read`.

    Returns
    -------
    DataFrame
        A row for each scan and target, starting with the columns ``sample``, ``target``,
        ``predicted``, ``lower``, ``upper``, ``status`` and ``reason``.

    Examples
    --------
    >>> import calibrant
    >>> calibrant.predict("model.calibrant", "scans", spec="fat=10:20")  # doctest: +SKIP
    """
    calibration, monitor = as_calibration(model), monitor or Monitor()
    options = PredictionOptions.from_arguments(
        calibration,
        add,
        keep,
        decimals,
        average=average,
        spec=spec,
        resample=resample,
        claimed=claimed,
        wide=wide,
    )
    chunks = read_spectra_in_chunks(
        calibration, data, out, overwrite, resample, monitor, **read_options
    )
    table = pd.concat(options.iter_results(chunks, monitor), ignore_index=True)
    if out is not None:
        write_csv(options.format_numbers(table), out, overwrite=overwrite)
    return table


def read_spectra_in_chunks(
    model: Calibration,
    data: DataSource,
    output_path: FilePath | None,
    overwrite: bool,
    resample: bool,
    monitor: Monitor,
    **read_options: ReadOption,
) -> Iterator[Dataset]:
    """Return the spectra in chunks of bounded size. ``output_path`` is checked before the first."""
    paths: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if all(map(is_path_or_stream, paths)):
        sources = find_source_files(paths, axis_file := read_options.get("axis"))
        input_files = [source.input_file.path for source in sources]
        if axis_file:
            input_files.append(InputFile(axis_file).path)
        chunks = read_chunks(*paths, **read_options)
        if len(sources) > 1:
            is_from_directory = any(source.is_in_directory for source in sources)
            chunks = _replace_mismatched_chunks(model, chunks, resample, is_from_directory)
    else:
        dataset = as_scans(data, **read_options)
        input_files, chunks = list(dataset.origin.files), iter([dataset])
    require_safe_output_paths([output_path], overwrite, [*model.source_paths, *input_files])
    return _iter_monitored_chunks(chunks, monitor)


def _iter_monitored_chunks(chunks: Iterable[Dataset], monitor: Monitor) -> Iterator[Dataset]:
    for chunk in chunks:
        monitor.raise_if_cancelled()
        logger.debug("Read a chunk of %d scans", len(chunk))
        yield send_notes(chunk, monitor)


def _replace_mismatched_chunks(
    model: Calibration, chunks: Iterator[Dataset], resample: bool, is_from_directory: bool
) -> Iterator[Dataset]:
    """Yield the chunks, with a placeholder for each one whose axis does not match the model.

    A placeholder is built from a chunk that matches. If none does, the first error is raised.
    """
    template = None
    pending: list[tuple[Dataset, CalibrantError]] = []
    for chunk in chunks:
        is_match = True
        try:
            model.align(chunk.take(slice(1)), resample)
            template = chunk.take(slice(0))
        except CalibrantError as error:
            is_match = False
            pending.append((chunk, error))
            if sum(mismatched.X.size for mismatched, _ in pending) > _MAX_PENDING_VALUES:
                break
        if template is not None:
            for mismatched, mismatch_error in pending:
                yield _make_placeholder_chunk(
                    mismatched, mismatch_error, template, is_from_directory
                )
            pending.clear()
        if is_match:
            yield chunk
    if pending:
        raise pending[0][1]


def _make_placeholder_chunk(
    chunk: Dataset, error: CalibrantError, template: Dataset, is_from_directory: bool
) -> Dataset:
    """Return NaN spectra for a truncated file, and no rows for a directory's non-spectral table.

    The result has the axis of ``template``. For any other mismatch, ``error`` is raised.
    """
    positions, expected_positions = chunk.axis.values, template.axis.values
    # The last position is ignored, because the file may end in the middle of its digits.
    is_prefix = any(
        np.array_equal(positions[:-1], ordered[: len(positions) - 1])
        for ordered in (expected_positions, expected_positions[::-1])
    )
    is_spectral = chunk.axis.unit or (
        not chunk.axis.bare and template.axis.contains_positions(positions).mean() > 0.5
    )
    if len(positions) < len(expected_positions) and is_prefix:
        retained = chunk
        note = make_warning("truncated_file", t"{chunk.source}: not read: it is cut short.")
    elif is_from_directory and not is_spectral:
        # The NaN rows of unreadable files are chunked with their neighbours, and keep a result.
        retained = chunk.take(np.asarray(np.isnan(chunk.X).all(axis=1)))
        note = make_warning("skipped", t"Skipped {error}")
    else:
        raise error
    X = np.full((len(retained), len(expected_positions)), np.nan)
    notes = (note, *chunk.notes)
    return Dataset(
        X, template.axis, retained.ids, retained.columns, source=chunk.source, notes=notes
    )
