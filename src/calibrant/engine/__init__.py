"""Compiled kernels and the subset scorer. Importing this package imports numba."""

from calibrant.engine.latent import LatentModel, fit_latent
from calibrant.engine.scorer import SubsetScorer

__all__ = ["LatentModel", "SubsetScorer", "fit_latent"]
