"""The ``convert`` command: spectra in any format, with their references, as one tidy table."""

import logging

from calibrant.data import Dataset, Monitor
from calibrant.io import DataSource, ReferenceSource, as_dataset, tidy_table, write_csv
from calibrant.io.write import FilePath, require_safe_output_paths
from calibrant.workflow.monitoring import log_job
from calibrant.workflow.types import ReadOption

logger = logging.getLogger(__name__)


@log_job(logger, "convert")
def convert(
    data: DataSource,
    out: FilePath,
    *,
    references: ReferenceSource | None = None,
    overwrite: bool = False,
    monitor: Monitor | None = None,
    **read_options: ReadOption,
) -> Dataset:
    """Write spectra as a CSV table that `calibrant.read` reads back unchanged.

    Parameters
    ----------
    data : Dataset, DataFrame, array, path or list of paths
        The spectra.
    out : path
        The CSV file to write.
    references : path or DataFrame, optional
        A table of reference values, joined to the spectra by sample ID or file name.
    overwrite : bool
        Replace ``out`` if it exists. An input file is never replaced.
    monitor : Monitor, optional
        Receives progress, and may cancel the job.
    **read_options
        Options of `calibrant.read`.

    Returns
    -------
    Dataset
        The data that was written.

    Examples
    --------
    >>> import calibrant
    >>> calibrant.convert("scans", "table.csv", references="lab.xlsx")  # doctest: +SKIP
    """
    dataset = as_dataset(data, references, monitor, **read_options)
    require_safe_output_paths([out], overwrite, dataset.origin.files)
    write_csv(tidy_table(dataset), out, overwrite=overwrite)
    return dataset
