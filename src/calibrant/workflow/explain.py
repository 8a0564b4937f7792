"""The ``explain`` command: where a spectrum differs from a model's calibration."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from calibrant.data import Monitor
from calibrant.data.name_matching import require_name
from calibrant.io import DataSource
from calibrant.io.write import FilePath, require_safe_output_paths, write_csv, write_text
from calibrant.model import as_calibration
from calibrant.model.calibration import as_scans
from calibrant.model.spectral_residuals import SpectralResiduals
from calibrant.workflow.monitoring import log_job
from calibrant.workflow.storage.result_directory import resolve_output_directory
from calibrant.workflow.types import ModelSource, Names, ReadOption
lazy from calibrant.report.pages.residuals import render_residual_report

logger = logging.getLogger(__name__)

REPORT_FILE, _TABLE_FILE = "explain.html", "departures.csv"


@log_job(logger, "explain")
def explain(
    model: ModelSource,
    data: DataSource,
    samples: Names | None = None,
    *,
    target: str | None = None,
    resample: bool = False,
    out: FilePath | None = None,
    overwrite: bool = False,
    monitor: Monitor | None = None,
    **read_options: ReadOption,
) -> SpectralResiduals:
    """Show where on the axis each spectrum differs from a model's calibration.

    Parameters
    ----------
    model : Calibration or path
        The model.
    data : Dataset, DataFrame, array, path or list of paths
        The spectra.
    samples : str or list of str, optional
        The IDs of the samples to explain, by default all.
    target : str, optional
        The target whose calibration samples are the reference, by default the model's first.
    resample : bool
        Interpolate the spectra onto the model's axis.
    out : path, optional
        The directory for ``explain.html`` and for ``departures.csv``, which has every residual
        spectrum.
    overwrite : bool
        Replace those files if they exist. An input file is never replaced.
    monitor : Monitor, optional
        Receives progress and notes, and may cancel the job.
    **read_options
        Options of `calibrant.read`.

    Returns
    -------
    SpectralResiduals
        ``table`` has a row for each scan, and ``residuals`` the residual spectra on ``axis``.

    Examples
    --------
    >>> import calibrant
    >>> calibrant.explain("model.calibrant", "scans", "A12").table  # doctest: +SKIP
    """
    calibration, scans = as_calibration(model), as_scans(data, monitor=monitor, **read_options)
    if out is not None:
        out = resolve_output_directory(out)
        input_files = (*calibration.source_paths, *scans.origin.files)
        require_safe_output_paths([out / REPORT_FILE, out / _TABLE_FILE], overwrite, input_files)
    if samples is not None:
        available_ids = dict.fromkeys(scans.ids)
        requested_ids = [samples] if isinstance(samples, str) else samples
        ids = [
            require_name(str(name), available_ids, scans.source, "sample") for name in requested_ids
        ]
        scans = scans.take(np.isin(scans.ids, ids))
    predictor = calibration.target(target or next(iter(calibration.targets)))
    X = calibration.align(scans, resample)[0]
    result = SpectralResiduals.from_spectra(predictor, calibration.axis, X, scans.ids)
    if out is not None:
        subtitle = f"{Path(scans.source).name} · model of {predictor.name}"
        page = render_residual_report(result, calibration.quantity, subtitle)
        residuals = pd.DataFrame(result.residuals, columns=result.axis.labels)
        write_csv(result.table.join(residuals), out / _TABLE_FILE, overwrite=overwrite)
        write_text(page, out / REPORT_FILE)
    return result
