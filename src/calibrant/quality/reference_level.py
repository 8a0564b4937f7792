"""Reference values at a level that a fitted model rules out, as after a change of units."""

import numpy as np
import pandas as pd
lazy from scipy.stats import median_abs_deviation, siegelslopes

from calibrant.data import Bools, Floats, Ints
from calibrant.model import TargetModel
from calibrant.split import compute_group_means

# Units differ by more than this factor. A prediction seldom misses by as much.
_MIN_FACTOR = 4.0
_MIN_RANGE_WIDTHS = 3.0
# The largest half-width of an interval, relative to its prediction, that makes a ratio meaningful.
_MAX_RELATIVE_HALF_WIDTH = 0.5
_MAX_NARROW_RANGE_RATIO = 3.0
# A robust line needs this many samples to tell which of them is off.
_MIN_LINE_SAMPLES = 5
_MIN_RESIDUAL_HALF_WIDTHS = 3.0
_MIN_CORRELATION = 0.9


def find_implausible_references(
    model: TargetModel, predictions: pd.DataFrame, references: Floats
) -> Bools:
    """Return the mask of ``references`` that contradict the rows of ``model.assess``.

    A precise prediction inside the calibrated range is compared with its reference directly. Any
    other scan may extend the range or come from a changed instrument, so its reference must be far
    from both the range and the prediction interval. NaN is never implausible.
    """
    predicted, lower, upper = predictions[["predicted", "lower", "upper"]].to_numpy(float).T
    low, high = model.calibrated_range
    size, predicted_size, half_width = np.abs(references), np.abs(predicted), upper - predicted
    is_precise = (
        (predictions["status"] != "outlier").to_numpy()
        & (low <= predicted)
        & (predicted <= high)
        & (half_width < _MAX_RELATIVE_HALF_WIDTH * predicted_size)
    )
    is_rescaled = (size > _MIN_FACTOR * predicted_size) | (size * _MIN_FACTOR < predicted_size)
    distance_to_range = np.maximum(low - references, references - high)
    is_offset = (distance_to_range > _MIN_RANGE_WIDTHS * (high - low)) & (
        np.abs(references - predicted) > 2 * half_width
    )

    # A range that reaches towards zero sets no lower limit, and alone sets no upper limit either.
    is_narrow = high < _MAX_NARROW_RANGE_RATIO * low
    ceiling = np.maximum(max(abs(low), abs(high)), predicted_size + half_width)
    is_too_large = (size > _MIN_FACTOR * ceiling) & (is_narrow or not model.is_unusable)
    is_too_small = (references * _MIN_FACTOR < np.minimum(low, lower)) & is_narrow
    return (is_precise & (is_rescaled | is_offset)) | is_too_large | is_too_small


def find_implausible_standards(
    model: TargetModel, predictions: pd.DataFrame, references: Floats, samples: Ints
) -> Bools:
    """Like ``find_implausible_references``, for scans from an instrument with any bias and slope.

    ``predictions`` and ``references`` are finite, and ``samples`` codes replicate scans from 0.
    """
    predicted = predictions["predicted"].to_numpy(float)
    # An outlier's own interval can be wide enough to excuse any reference.
    centered = predicted - np.median(predicted) + np.mean(model.calibrated_range)
    half_width = 2 * model.interval.rmsecv

    def check_against(expected: Floats, margin: float, status: str) -> Bools:
        table = {"predicted": expected, "lower": expected - margin, "upper": expected + margin}
        return find_implausible_references(
            model, pd.DataFrame(table | {"status": status}), references
        )

    is_implausible = check_against(centered, half_width, "outlier")
    sample_predictions = compute_group_means(predicted, samples)
    if len(np.unique(sample_predictions)) < _MIN_LINE_SAMPLES:
        return is_implausible
    slope, intercept = siegelslopes(compute_group_means(references, samples), sample_predictions)
    residuals = references - (slope * predicted + intercept)
    half_width = max(half_width, 2 * median_abs_deviation(residuals, scale="normal"))
    is_off_line = np.abs(residuals) > _MIN_RESIDUAL_HALF_WIDTHS * half_width
    is_implausible |= is_off_line & check_against(references - residuals, half_width, "ok")
    if not 1 / _MIN_FACTOR < slope < _MIN_FACTOR:
        # The line absorbs a change of units. The outlier detector would flag an instrument with
        # such a slope.
        is_implausible |= find_implausible_references(model, predictions, references)
    if 0 < slope < 1 / _MIN_FACTOR and np.corrcoef(predicted, references)[0, 1] > _MIN_CORRELATION:
        # A larger gain would also move most predictions out of the calibrated range.
        is_too_small = check_against(predicted, 2 * model.interval.rmsecv, "ok")
        is_implausible |= is_too_small & (is_too_small.mean() > 0.5)
    return is_implausible
