"""Directories that earlier releases saved, from synthetic spectra. Never regenerate them.

``49f453a-result`` holds ``calibration.csv`` and the ``result`` directory of a quick fit.
``55fa546-project`` is a workbench project with a regression, a class, a one-class and an updated
run, a comparison, an exploration, a prediction, a validation, a failed fit and a stopped watch.
The copy of plotly.js was removed from each HTML page; nothing else was changed.
"""

from pathlib import Path
from zipfile import ZipFile


def extract_archive(name, directory):
    with ZipFile(Path(__file__).with_name(f"{name}.zip")) as archive:
        archive.extractall(directory)
    return directory
