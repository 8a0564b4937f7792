"""Folds and calibration/test splits that keep the scans of a sample together."""

from calibrant.split.averaging import average_replicates
from calibrant.split.check_cv import make_splits
from calibrant.split.double_cv import DoubleCV, repeated_double_cv
from calibrant.split.folds import (
    FOLD_SCHEMES,
    ContiguousFolds,
    LeaveOneOut,
    MonteCarloFolds,
    RandomFolds,
    RepeatedFolds,
    SortedFolds,
    VenetianBlinds,
)
from calibrant.split.groups import compute_group_means, encode_groups, find_first_rows, merge_groups
from calibrant.split.holdout import (
    SPLITTERS,
    SPXY,
    ClusterSplit,
    Duplex,
    KennardStone,
    StratifiedSplit,
)
from calibrant.split.replicates import find_repeats, find_replicates
from calibrant.split.samples import index_groups, index_samples
from calibrant.split.splitter import Split, Splitter

__all__ = [
    "FOLD_SCHEMES",
    "SPLITTERS",
    "SPXY",
    "ClusterSplit",
    "ContiguousFolds",
    "DoubleCV",
    "Duplex",
    "KennardStone",
    "LeaveOneOut",
    "MonteCarloFolds",
    "RandomFolds",
    "RepeatedFolds",
    "SortedFolds",
    "Split",
    "Splitter",
    "StratifiedSplit",
    "VenetianBlinds",
    "average_replicates",
    "compute_group_means",
    "encode_groups",
    "find_first_rows",
    "find_repeats",
    "find_replicates",
    "index_groups",
    "index_samples",
    "make_splits",
    "merge_groups",
    "repeated_double_cv",
]
