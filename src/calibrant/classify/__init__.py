"""Classifiers, which assign a class, and one-class models, which accept or reject."""

from calibrant.classify.indicators import BandRidgeDA, GaussianProcessDA
from calibrant.classify.latent import PCALDA, PLSDA
from calibrant.classify.library import LibraryMatch, ReferenceMatch
from calibrant.classify.shrinkage import ShrinkageLDA
from calibrant.classify.simca import DDSIMCA, SIMCA
from calibrant.classify.svm import SVMDA

__all__ = [
    "DDSIMCA",
    "PCALDA",
    "PLSDA",
    "SIMCA",
    "SVMDA",
    "BandRidgeDA",
    "GaussianProcessDA",
    "LibraryMatch",
    "ReferenceMatch",
    "ShrinkageLDA",
]
