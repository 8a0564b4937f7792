"""Fitted calibration models: prediction, outlier detection and the model file."""

from calibrant.model.build import RegressionFit, build_target_model
from calibrant.model.calibration import Calibration, as_calibration, load
from calibrant.model.outlier_detection import OutlierDetectorFit, fit_outlier_detector
from calibrant.model.predictor import ModelVerdict, Predictor
from calibrant.model.regressor import TargetModel
from calibrant.model.serialization.archive import is_model_file
from calibrant.model.serialization.format import register_predictor

__all__ = [
    "Calibration",
    "ModelVerdict",
    "OutlierDetectorFit",
    "Predictor",
    "RegressionFit",
    "TargetModel",
    "as_calibration",
    "build_target_model",
    "fit_outlier_detector",
    "is_model_file",
    "load",
    "register_predictor",
]
