"""Wavelength selectors. Each proposes subsets, and the engine's scorer cross-validates them."""

from calibrant.select.boss import BOSS
from calibrant.select.cars import CARS
from calibrant.select.correlation import CorrelationRanking
from calibrant.select.genetic import GeneticAlgorithm
from calibrant.select.importance import SMC, VIP, SelectivityRatio
from calibrant.select.intervals import IntervalPCR, IntervalPLS
from calibrant.select.iriv import IRIV
from calibrant.select.martens import Martens
from calibrant.select.moving_window import SCMWIPLS, MovingWindowPLS
from calibrant.select.random_frog import RandomFrog
from calibrant.select.spa import SPA
from calibrant.select.uve import MCUVE, UVE
from calibrant.select.vcpa import VCPA
from calibrant.select.vissa import VISSA

__all__ = [
    "BOSS",
    "CARS",
    "IRIV",
    "MCUVE",
    "SCMWIPLS",
    "SMC",
    "SPA",
    "UVE",
    "VCPA",
    "VIP",
    "VISSA",
    "CorrelationRanking",
    "GeneticAlgorithm",
    "IntervalPCR",
    "IntervalPLS",
    "Martens",
    "MovingWindowPLS",
    "RandomFrog",
    "SelectivityRatio",
]
