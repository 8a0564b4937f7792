"""The ``demo`` command: a calibration of fat in minced meat, from Tecator's NIR spectra."""

from dataclasses import replace
from importlib.resources import as_file, files
from typing import Any

from calibrant.data import Dataset, make_info
from calibrant.io import read
from calibrant.io.write import FilePath
lazy from calibrant.workflow.fit.command import fit
lazy from calibrant.workflow.storage.fit_result import FitResult

_ATTRIBUTION = make_info(
    "demo_attribution",
    "The spectra were recorded on a Tecator Infratec Food and Feed Analyzer and are published by "
    "permission of Tecator AB (Borggaard and Thodberg, 1992).",
)


def demo_data() -> Dataset:
    """Return Tecator's NIR spectra of minced meat.

    Tecator's permission note, which must accompany any copy of the data, is
    ``workflow/tecator/PERMISSION.txt`` in this package.

    Returns
    -------
    Dataset
        215 absorbance spectra from 850 to 1048 nm, with ``fat``, ``water`` and ``protein`` in per
        cent. The column ``set`` marks the last 43 as ``test``.

    Examples
    --------
    >>> import calibrant
    >>> calibrant.demo_data().X.shape
    (215, 100)
    """
    with as_file(files("calibrant.workflow") / "tecator" / "tecator.csv") as path:
        dataset = read(path)
    return replace(dataset, source="tecator.csv", notes=(*dataset.notes, _ATTRIBUTION))


def demo(out: FilePath | None = None, **options: Any) -> FitResult:
    """Calibrate fat in `demo_data` with the default settings, and test on the published split.

    Parameters
    ----------
    out : path, optional
        The directory for the report, models and tables.
    **options
        Further arguments of `fit`.

    Returns
    -------
    FitResult

    Examples
    --------
    >>> import calibrant
    >>> print(calibrant.demo(preset="quick").describe())  # doctest: +SKIP
    """
    return fit(demo_data(), "fat", split="set", out=out, **options)
