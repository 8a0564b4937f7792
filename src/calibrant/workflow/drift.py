"""The ``drift`` command: whether routine spectra are moving away from a model's calibration."""

import logging
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from calibrant.data import (
    CalibrantError,
    Dataset,
    Monitor,
    Option,
    SampleIds,
    format_list,
    make_warning,
)
from calibrant.evaluate.drift import Drift, build_drift_chart
from calibrant.io import DataSource, write_csv
from calibrant.io.csv_escaping import unescape_formula
from calibrant.io.dates import find_date_columns, parse_date_column
from calibrant.io.file_discovery import SourceFile, find_source_files
from calibrant.io.input_file import is_path_or_stream
from calibrant.io.paths import expand_home
from calibrant.io.prediction_file import has_prediction_header
from calibrant.io.write import FilePath, require_safe_output_paths, write_text
from calibrant.model import Calibration, as_calibration
from calibrant.model.prediction_output import RATIO_COLUMNS, compute_distance_ratios
from calibrant.model.predictor import Predictor
from calibrant.workflow.monitoring import log_job
from calibrant.workflow.predict import read_spectra_in_chunks
from calibrant.workflow.types import ModelSource, ReadOption
lazy from calibrant.report.pages.drift import render_drift_report

logger = logging.getLogger(__name__)

REPORT_FILE, _TABLE_FILE = "drift.html", "drift.csv"
_INPUT_ORDER_LABEL = "As read"
_MAX_BATCH_DURATION = pd.Timedelta(minutes=1)


@log_job(logger, "drift")
def drift(
    model: ModelSource,
    data: DataSource,
    *,
    target: str | None = None,
    date: str | None = None,
    date_order: str | None = None,
    resample: bool = False,
    out: FilePath | None = None,
    overwrite: bool = False,
    monitor: Monitor | None = None,
    **read_options: ReadOption,
) -> Drift:
    """Chart the T² and Q of routine scans over time, and test them for drift.

    Parameters
    ----------
    model : Calibration or path
        The model whose calibration the scans are compared with.
    data : Dataset, DataFrame, array, path or list of paths
        Spectra, or one file that `predict` or `watch` wrote with times and distances.
    target : str, optional
        The target whose limits apply, by default the model's first.
    date : str, optional
        The column with each scan's time. The default is the only column named like a date, or
        else the modification time of each scan's file, or else the order of the scans.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of the fields in an ambiguous date such as 03/04/2024.
    resample : bool
        Interpolate the spectra onto the model's axis.
    out : path, optional
        The directory for ``drift.html`` and ``drift.csv``.
    overwrite : bool
        Replace those files if they exist. An input file is never replaced.
    monitor : Monitor, optional
        Receives notes, and may cancel the job.
    **read_options
        Options of `calibrant.read`.

    Returns
    -------
    Drift
        ``drifting`` is the outcome, ``headline`` states it, and ``points`` has the chart's rows.

    Examples
    --------
    >>> import calibrant
    >>> calibrant.drift("model.calibrant", "results.csv").headline  # doctest: +SKIP
    'No drift in 100 scans'
    """
    calibration, monitor = as_calibration(model), monitor or Monitor()
    predictor = calibration.target(target or next(iter(calibration.targets)))
    paths: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    sources = find_source_files(paths) if all(map(is_path_or_stream, paths)) else []
    input_files = [*calibration.source_paths, *(source.input_file.path for source in sources)]
    if out is not None:
        require_safe_output_paths(
            [Path(out, REPORT_FILE), Path(out, _TABLE_FILE)], overwrite, input_files
        )
    if len(paths) == 1 and _is_prediction_file(paths[0]):
        scans = _read_distance_ratios(expand_home(paths[0]), calibration, predictor)
        time_label = "The time of each result"
        if _are_batch_timestamps(scans["time"]):
            scans["time"], time_label = np.arange(1.0, len(scans) + 1), _INPUT_ORDER_LABEL
    else:
        ratio_tables, column_tables = [], []
        for chunk in read_spectra_in_chunks(
            calibration, data, None, False, resample, monitor, **read_options
        ):
            ratios = compute_distance_ratios(predictor, calibration.align(chunk, resample)[0])
            ratio_tables.append(pd.DataFrame({"sample": chunk.ids} | ratios))
            column_tables.append(chunk.columns)
        scans = pd.concat(ratio_tables, ignore_index=True)
        # Dates are parsed from a Dataset. One dummy channel avoids holding the spectra.
        metadata = Dataset(
            np.zeros((len(scans), 1)),
            calibration.axis.take(slice(1)),
            scans["sample"].to_numpy(),
            pd.concat(column_tables),
        )
        scans["time"], time_label = _resolve_scan_times(metadata, sources, date, date_order)
    is_usable = scans.notna().all(axis=1) & np.isfinite(scans[list(RATIO_COLUMNS.values())]).all(
        axis=1
    )
    if not is_usable.any():
        raise CalibrantError(
            "No scan has both a time and a complete spectrum. Check the input.",
            code="no_chartable_scans",
        )
    if not is_usable.all():
        samples = SampleIds(scans["sample"][~is_usable])
        text = t"Not on the chart, for lack of a time or a spectrum: {samples}."
        monitor.note(make_warning("scans_not_charted", text))
    scans = scans.loc[is_usable, ["sample", "time", *RATIO_COLUMNS.values()]]
    result = build_drift_chart(predictor.name, predictor.guard, scans, time_label)
    if out is not None:
        source_label = format_list(paths, 2) if sources else "the data"
        write_text(render_drift_report(result, calibration, source_label), Path(out, REPORT_FILE))
        write_csv(result.points, Path(out, _TABLE_FILE), overwrite=True)
    return result


def _is_prediction_file(path: object) -> bool:
    if not isinstance(path, str | PathLike) or not expand_home(path).is_file():
        return False
    with expand_home(path).open("rb") as file:
        return has_prediction_header(file)


def _read_distance_ratios(path: Path, model: Calibration, predictor: Predictor) -> pd.DataFrame:
    """Return the sample, local time and distance ratios of this predictor's rows in ``path``."""
    logger.info("Reading %s", path)
    table = pd.read_csv(path, dtype=str, keep_default_na=False, encoding_errors="replace")
    table = table.rename(
        columns={f"{predictor.name}_{name}": name for name in RATIO_COLUMNS.values()}
    )
    if not {"time", *RATIO_COLUMNS.values()} <= set(table):
        raise CalibrantError(
            t"{path} lacks the times or distances. Predict with {Option('add', 'all')}.",
            code="missing_distance_columns",
        )
    if "target" in table:
        table = table[table["target"].map(unescape_formula) == predictor.name]
    if "model" in table:
        checksums = (cell.removeprefix("sha256:") for cell in table["model"])
        table = table.loc[[model.checksum.startswith(checksum) for checksum in checksums]]
    if table.empty:
        raise CalibrantError(
            t"{path} has no results of this model. Give the one that made them.",
            code="no_predictions_of_model",
        )
    times = pd.to_datetime(table["time"], utc=True, errors="coerce", format="ISO8601")
    local_times = times.dt.tz_convert(datetime.now().astimezone().tzinfo).dt.tz_localize(None)
    ratios = {name: pd.to_numeric(table[name], errors="coerce") for name in RATIO_COLUMNS.values()}
    return pd.DataFrame(
        {"sample": table["sample"].map(unescape_formula), "time": local_times} | ratios
    )


def _resolve_scan_times(
    dataset: Dataset, sources: list[SourceFile], date_column: str | None, date_order: str | None
) -> tuple[ArrayLike, str]:
    """Return each scan's time, and a label that says where the times came from."""
    columns = [date_column] if date_column else find_date_columns(dataset)
    if len(columns) > 1:
        column_names = format_list(columns)
        raise CalibrantError(
            t"Use {Option('date')} to say which column has the time: {column_names}.",
            code="ambiguous_date_column",
            option="date",
            choices=columns,
        )
    if columns:
        return parse_date_column(dataset, columns[0], date_order), f"The column '{columns[0]}'"
    if len(sources) > 1 and "file" in dataset.columns:
        modification_times = {
            (source.subdirectory, source.file_name): datetime.fromtimestamp(
                source.input_file.path.stat().st_mtime
            )
            for source in sources
            if source.input_file.is_on_disk
        }
        has_directories = "folder" in dataset.columns
        directories = dataset.labels("folder") if has_directories else [""] * len(dataset)
        keys = zip(directories, dataset.labels("file"), strict=True)
        times = pd.to_datetime([*map(modification_times.get, keys)])
        if not _are_batch_timestamps(times):
            return times, "The time at which each file was saved"
    return np.arange(1.0, len(dataset) + 1), _INPUT_ORDER_LABEL


def _are_batch_timestamps(times: pd.Series | pd.DatetimeIndex) -> bool:
    """Return whether ``times`` date one copy or prediction run, and so not the measurements."""
    return not times.max() - times.min() > _MAX_BATCH_DURATION  # True if all are missing
