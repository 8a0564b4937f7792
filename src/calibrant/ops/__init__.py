"""Prediction arithmetic on arrays: the closed set of operations that a model file may hold."""

from calibrant.ops.baseline import SubtractBaseline
from calibrant.ops.compose import Chain, Exp, Linear, Take, WeightedSum
from calibrant.ops.filters import Filter
from calibrant.ops.kernel import KernelSum, Project
from calibrant.ops.local import LocalRegression
from calibrant.ops.operation import Operation
from calibrant.ops.power import Power
from calibrant.ops.savitzky_golay import LocalPolynomials
from calibrant.ops.scaling import DivideByNorm, NegativeLog, ScaleColumns
from calibrant.ops.scatter import RemoveTrend, ScatterCorrection, StandardNormalVariate
from calibrant.ops.transfer import AddCorrection
from calibrant.ops.vmd import VariationalModes, vmd

__all__ = [
    "AddCorrection",
    "Chain",
    "DivideByNorm",
    "Exp",
    "Filter",
    "KernelSum",
    "Linear",
    "LocalPolynomials",
    "LocalRegression",
    "NegativeLog",
    "Operation",
    "Power",
    "Project",
    "RemoveTrend",
    "ScaleColumns",
    "ScatterCorrection",
    "StandardNormalVariate",
    "SubtractBaseline",
    "Take",
    "VariationalModes",
    "WeightedSum",
    "vmd",
]
