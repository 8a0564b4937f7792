"""The defect code and the severity that the detector gives to each planted defect."""

import numpy as np
import pytest

from calibrant import demo_data
from calibrant.quality.spectrum_checks import DefectSeverity, find_invalid_scans, find_scan_defects

DATA = demo_data().take(slice(60))
X, CHANNELS = DATA.X, np.arange(100)
DEFECTS = {
    "missing_values": (np.where(CHANNELS == 3, np.nan, X[7]), DefectSeverity.INVALID),
    "flat": (1.0, DefectSeverity.INVALID),
    "nearly_flat": (X[7] / 100, DefectSeverity.DISTORTED),
    "too_strong": (10 * X[7], DefectSeverity.DISTORTED),
    "too_weak": (X[7] / 10, DefectSeverity.DISTORTED),
    "clipped": (np.minimum(X[7], np.median(X[7])), DefectSeverity.DISTORTED),
    "step": (X[7] + 0.1 * (CHANNELS > 70), DefectSeverity.DISTORTED),
    "spike": (X[7] + 0.1 * (CHANNELS == 70), DefectSeverity.LOCAL),
    "noisy": (X[7] + np.random.default_rng(1).normal(0, 0.01, 100), DefectSeverity.LOCAL),
    "outlier": (X[7] + np.exp(-(((CHANNELS - 75) / 8) ** 2)) / 4, DefectSeverity.UNDIAGNOSED),
}


@pytest.mark.parametrize("code", DEFECTS)
def test_planted_defect_gets_its_code_and_severity(code):
    spectra = X.copy()
    spectra[7], severity = DEFECTS[code]
    defects = find_scan_defects(spectra, DATA.axis, np.arange(60))
    assert np.flatnonzero(defects.defective_mask).tolist() == [7]
    assert (defects.codes[7], defects.severity[7]) == (code, severity)


def test_invalid_scans_are_found_without_other_scans():
    spectra = np.array([[1.0, 2.0], [1.0, 1.0], [np.inf, np.inf]])
    assert find_invalid_scans(spectra).codes.tolist() == ["", "flat", "missing_values"]
