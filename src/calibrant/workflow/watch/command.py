"""The ``watch`` command: predict each scan that arrives in a directory, exactly once."""

import logging
import time
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from calibrant.data import CalibrantError, Monitor, Option
from calibrant.io.options import ReadOptions
from calibrant.io.paths import expand_home
from calibrant.io.prediction_file import is_prediction_header
from calibrant.io.write import FilePath, require_safe_output_paths
from calibrant.model import as_calibration
from calibrant.model.prediction_output import PredictionOptions
from calibrant.model.prediction_table import Spec
from calibrant.workflow.monitoring import log_job
from calibrant.workflow.types import Decimals, ModelSource, Names, ReadOption
from calibrant.workflow.watch.journal import Journal, check_header
from calibrant.workflow.watch.watcher import Watcher, build_csv_header

logger = logging.getLogger(__name__)

_POLL_INTERVAL_SECONDS = 0.1
_MAX_HEADER_BYTES = 1 << 20


@log_job(logger, "watch")
def watch(
    model: ModelSource,
    folder: FilePath,
    *,
    out: FilePath,
    spec: Spec = None,
    resample: bool = False,
    claimed: str | None = None,
    add: Names | None = "all",
    keep: Names | None = (),
    decimals: Decimals | None = None,
    wide: bool = False,
    wait: float = 0.5,
    patience: float = 30.0,
    once: bool = False,
    overwrite: bool = False,
    on_results: Callable[[pd.DataFrame], object] | None = None,
    monitor: Monitor | None = None,
    **read_options: ReadOption,
) -> None:
    """Predict each scan that arrives in a directory, and append the results to a CSV file.

    It runs until ``monitor`` cancels it, unless ``once`` is set. After a restart, scans that have
    a result are not predicted again.

    Parameters
    ----------
    model : Calibration or path
        The model.
    folder : path
        The directory to watch, with its subdirectories.
    out : path
        The CSV file to append to.
    spec, resample, claimed, add, keep, decimals, wide
        As in `predict`, except that ``add`` defaults to ``"all"`` and always includes ``file``.
    wait : float
        The seconds for which a file must be unchanged before it is read.
    patience : float
        The further seconds to wait for a file that seems incomplete.
    once : bool
        Return when the files that are present have been processed.
    overwrite : bool
        Discard the results in ``out``, and predict every file again.
    on_results : callable, optional
        Called with each batch of rows after it is committed to disk.
    monitor : Monitor, optional
        Receives notes, and may cancel the job.
    **read_options
        Options of `calibrant.read`.

    Raises
    ------
    Cancelled
        When ``monitor`` cancels the job.

    Examples
    --------
    >>> import calibrant
    >>> calibrant.watch("model.calibrant", "scans", out="results.csv", once=True)  # doctest: +SKIP
    """
    monitor, calibration = monitor or Monitor(), as_calibration(model)
    options = PredictionOptions.from_arguments(
        calibration, add, keep, decimals, spec=spec, resample=resample, claimed=claimed, wide=wide
    )
    options = replace(options, add=(*options.add, "file"))
    ReadOptions.from_kwargs(
        read_options
    )  # Raises for an invalid option before any file is written.
    for name, seconds in ("wait", wait), ("patience", patience):
        if not seconds >= 0:
            raise CalibrantError(
                t"{Option(name)} must be at least 0 seconds, got {seconds:g}.",
                code="negative_duration",
                option=name,
            )
    directory, output_path = expand_home(folder).resolve(), expand_home(out).resolve()
    if not directory.is_dir():
        raise CalibrantError(
            t"{directory}: there is no such folder. Check the path.", code="directory_not_found"
        )
    header = _check_output_and_build_header(output_path, directory, options, overwrite)
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with closing(Journal(output_path)) as journal:
        if overwrite:
            journal.reset()
        watcher = Watcher(
            options, directory, journal, header, wait, patience, once, read_options, monitor
        )
        watcher.resume()
        while True:
            start_time = time.monotonic()
            watcher.poll()
            poll_seconds = time.monotonic() - start_time
            table = watcher.predict_ready_files()
            watcher.flush()
            if table is not None and on_results:
                on_results(table)
            if once and not watcher.has_complete_pending_file():
                journal.flush()
                return
            monitor.raise_if_cancelled()
            if not watcher.has_backlog:
                time.sleep(max(_POLL_INTERVAL_SECONDS, poll_seconds))


def _check_output_and_build_header(
    output_path: Path, directory: Path, options: PredictionOptions, overwrite: bool
) -> bytes:
    """Return the CSV header of the results, or raise if they may not go to ``output_path``."""
    if output_path.is_dir():
        raise CalibrantError(
            t"{output_path} is a folder. Give {Option('out')} a file's name.",
            code="output_is_directory",
            option="out",
        )
    header = build_csv_header(options)
    require_safe_output_paths([output_path], True, options.model.source_paths)
    with suppress(FileNotFoundError, PermissionError), output_path.open("rb") as file:
        first_line = file.readline(_MAX_HEADER_BYTES)
        is_partial_header = (BOM_UTF8 + header).startswith(first_line)
        has_predictions = is_partial_header or is_prediction_header(first_line)
        # Any other file in the watched directory is an input.
        if output_path.is_relative_to(directory) and not has_predictions:
            require_safe_output_paths([output_path], overwrite, [output_path])
        if not overwrite:
            check_header(output_path, first_line, header)
    return header
