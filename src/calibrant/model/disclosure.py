"""Detects the operations that store calibration scans."""

from calibrant.ops import Chain, KernelSum, LocalRegression, Operation, WeightedSum
from calibrant.ops.classification import StackOutputs


def contains_calibration_scans(operation: Operation) -> bool:
    """Return whether any step of ``operation`` stores calibration scans or their scores."""
    match operation:
        case Chain(parts) | WeightedSum(parts) | StackOutputs(parts):
            return any(map(contains_calibration_scans, parts))
        case KernelSum():
            return not operation.random_centres
    return isinstance(operation, LocalRegression)
