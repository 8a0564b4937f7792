"""Pretreatments: scikit-learn transformers that use the spectral axis."""

from calibrant.preprocess.absorbance import Absorbance
from calibrant.preprocess.autoscale import Autoscale
from calibrant.preprocess.baseline import Baseline
from calibrant.preprocess.crop import Crop
from calibrant.preprocess.detrend import Detrend
from calibrant.preprocess.epo import EPO
from calibrant.preprocess.msc import EMSC, MSC
from calibrant.preprocess.normalise import Normalise
from calibrant.preprocess.resample import Resample
from calibrant.preprocess.savitzky_golay import SavitzkyGolay
from calibrant.preprocess.snv import SNV
from calibrant.preprocess.splice import Splice

__all__ = [
    "EMSC",
    "EPO",
    "MSC",
    "SNV",
    "Absorbance",
    "Autoscale",
    "Baseline",
    "Crop",
    "Detrend",
    "Normalise",
    "Resample",
    "SavitzkyGolay",
    "Splice",
]
