"""Fast, rigorously validated calibrations from spectra and reference values."""

import logging

from calibrant.version import __version__ as __version__

# The imports are lazy, so that predicting does not load the fitting libraries.
lazy from calibrant.base.registry import register
lazy from calibrant.cli.open import open as open
lazy from calibrant.data import Axis, CalibrantError, Dataset
lazy from calibrant.io import read
lazy from calibrant.model import Calibration, load
lazy from calibrant.preprocess.pca import PCA
lazy from calibrant.workflow.choose import choose
lazy from calibrant.workflow.compare import compare
lazy from calibrant.workflow.convert import convert
lazy from calibrant.workflow.demo import demo, demo_data
lazy from calibrant.workflow.drift import drift
lazy from calibrant.workflow.explain import explain
lazy from calibrant.workflow.explore import explore
lazy from calibrant.workflow.export import export
lazy from calibrant.workflow.fit.command import fit
lazy from calibrant.workflow.inspect import inspect
lazy from calibrant.workflow.methods import methods
lazy from calibrant.workflow.predict import predict
lazy from calibrant.workflow.rank import rank
lazy from calibrant.workflow.storage.saved_result import open_result
lazy from calibrant.workflow.transfer import transfer
lazy from calibrant.workflow.update.command import update
lazy from calibrant.workflow.validate.command import validate
lazy from calibrant.workflow.watch.command import watch

logging.getLogger(__name__).addHandler(logging.NullHandler())

# ``open`` is omitted, because ``import *`` would shadow the built-in.
__all__ = [
    "PCA",
    "Axis",
    "CalibrantError",
    "Calibration",
    "Dataset",
    "choose",
    "compare",
    "convert",
    "demo",
    "demo_data",
    "drift",
    "explain",
    "explore",
    "export",
    "fit",
    "inspect",
    "load",
    "methods",
    "open_result",
    "predict",
    "rank",
    "read",
    "register",
    "transfer",
    "update",
    "validate",
    "watch",
]
