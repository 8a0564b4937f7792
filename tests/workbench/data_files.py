"""Writers of typical laboratory files, filled with the demo data."""

import numpy as np
import openpyxl
import pandas as pd

import calibrant

DEMO_DATA = calibrant.demo_data()
# The demo data has duplicate spectra. These are the indices of the first of each.
UNIQUE_ROWS = np.sort(np.unique(DEMO_DATA.X, axis=0, return_index=True)[1])
CALIBRATION_ROWS, NEW_ROWS = UNIQUE_ROWS[:60], UNIQUE_ROWS[60:85]


def write_scan(path, row):
    """Write the spectrum in ``row`` as a JCAMP-DX file."""
    header = ["TITLE=" + path.stem, "JCAMP-DX=4.24", "XUNITS=NANOMETERS", "YUNITS=ABSORBANCE"]
    pairs = zip(DEMO_DATA.axis.values, DEMO_DATA.X[row], strict=True)
    points = [f"{wavelength:g}, {absorbance}" for wavelength, absorbance in pairs]
    lines = [*(f"##{line}" for line in header), "##NPOINTS=100", "##XYPOINTS=(XY..XY)", *points]
    path.write_text("\n".join([*lines, "##END="]))


def write_scan_directory(directory, rows):
    """Write a JCAMP-DX file for each of ``rows``, and a workbook of their reference values."""
    directory.mkdir(parents=True)
    workbook = openpyxl.Workbook()
    workbook.active.append(["Sample ID", "Fat"])
    for row in rows:
        write_scan(directory / f"M{row}.jdx", row)
        workbook.active.append([f"M{row}", DEMO_DATA.reference("fat")[row]])
    workbook.save(directory / "results.xlsx")
    return directory


def write_table(path, rows=CALIBRATION_ROWS, sample_ids=None, offset=0.0, **columns):
    """Write a CSV of sample IDs, ``columns`` (by default ``fat``) and spectra plus ``offset``."""
    table = pd.DataFrame({"sample": sample_ids or [f"M{row}" for row in rows]})
    table = table.assign(**(columns or {"fat": DEMO_DATA.reference("fat")[rows]}))
    spectra = pd.DataFrame(DEMO_DATA.X[rows] + offset, columns=DEMO_DATA.axis.labels)
    table.join(spectra).to_csv(path, index=False)
    return path
