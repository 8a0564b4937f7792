"""Detects spectra that are unlike the calibration spectra."""

from calibrant.model.outlier_detection.detector import (
    OutlierDetector,
    OutlierDetectorFit,
    fit_outlier_detector,
)

__all__ = ["OutlierDetector", "OutlierDetectorFit", "fit_outlier_detector"]
