"""Regressors. Each tunes the parameters left as None, by inner cross-validation or likelihood."""

from calibrant.regress.band_ridge import BandRidge
from calibrant.regress.gaussian_process import GaussianProcess
from calibrant.regress.latent import PCR, PLS
from calibrant.regress.local import LocalPLS
from calibrant.regress.lssvr import LSSVR
from calibrant.regress.mlr import MLR
from calibrant.regress.svr import SVR
from calibrant.regress.vmd_ensemble import VMDEnsemble

__all__ = [
    "LSSVR",
    "MLR",
    "PCR",
    "PLS",
    "SVR",
    "BandRidge",
    "GaussianProcess",
    "LocalPLS",
    "VMDEnsemble",
]
