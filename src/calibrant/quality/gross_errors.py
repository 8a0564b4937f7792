"""Reference values that are grossly wrong for a recognisable cause.

A large residual alone is no gross error: the richest samples of a clean set have one too.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import MAD_TO_SD, Bools, Floats, Ints, Rows
from calibrant.data.messages import Message
from calibrant.data.samples import compute_replicate_codes
from calibrant.quality.reference_model import ReferenceModel, ReferencePrediction, estimate_std
from calibrant.quality.surrogate_ridge import SurrogateRidge
from calibrant.quality.table_errors import (
    FACTOR_NAMES,
    make_mixed_units_warning,
    make_shifted_block_warning,
)
from calibrant.split import compute_group_means, find_first_rows, index_groups

# Each threshold is supported by the named case of benchmarks/data_quality.py. A z is a distance
# from the prediction, in standard deviations.
MAX_CORRECTED_Z = 3.0  # planted: the corrected value must fit as a clean one does
MIN_GROSS_Z = 6.0  # clean: blanks of broth and metal ions
MIN_Z_WITHIN_RANGE = 8.0  # clean: soil, diesel FREEZE
MIN_NAMED_SWAP_Z, MIN_SWAP_Z = 3.0, 3.3  # planted: corn; clean: corn m5, tablet hardness
MIN_SWAP_ERROR_RATIO = 0.35  # clean: soil, diesel; a swap that does less harm is only named
MIN_Z_OVER_OTHERS = 1.5  # clean: the heavy tails of soil and broth
MIN_RANGE_EXCESS = 2.0  # clean: the richest soil of a subset; in ranges of the other values
MAX_VARIANCE_RATIO = 20.0  # products: the few samples of a rich product
MAX_STD_OVER_REFERENCE_STD = 0.33  # products; of an unusual spectrum's prediction
MAX_RELATIVE_STD = 0.25  # clean: soil, where any large residual fits some power of ten
MIN_EXTREME_EXCESS = 6.0  # planted: "two, a hundred times"; then the prediction may be imprecise
MAX_DROPPED_COUNT, MAX_DROPPED_FRACTION = 2, 0.05  # planted: "mixed units"

MIN_SAMPLE_COUNT = 10
_MAX_SWAP_CANDIDATES = 500
_MISSING_VALUE_CODE = re.compile(r"-1|-9|-?99+(\.9+)?")


@dataclass(frozen=True, eq=False)
class GrossErrors:
    """The gross errors of one reference column, by row.

    ``causes`` is empty for a row without an error. ``droppable`` marks the errors whose evidence
    clean data give in under 1% of sets. ``table_error`` describes a fault that affects many rows.
    """

    causes: NDArray[Any]
    droppable: Bools
    table_error: Message | None = None


def find_gross_errors(rows: Rows, column: Floats, table_rows: Ints) -> GrossErrors:
    """Examine the references of ``rows``, none of which is censored.

    ``column`` holds every reference of the table in file order, and ``table_rows`` the index in it
    of each of ``rows``. They serve to recognise a block of references that has slipped by a row.
    """
    codes = _mark_definite_missing_codes(rows.y)
    if not codes.any():
        return _find_errors_by_ridge_model(rows, column, table_rows)
    column = np.where(np.isin(column, rows.y[codes]), np.nan, column)
    others = _find_errors_by_ridge_model(rows.take(~codes), column, table_rows[~codes])
    causes, droppable = (
        np.array(list(map(_describe_missing_value_code, rows.y)), object),
        codes.copy(),
    )
    causes[~codes], droppable[~codes] = others.causes, others.droppable
    return GrossErrors(causes, droppable, others.table_error)


def _find_errors_by_ridge_model(rows: Rows, column: Floats, table_rows: Ints) -> GrossErrors:
    """Find the references that contradict a ridge model of the spectra."""
    is_testable = rows.index.n_samples >= MIN_SAMPLE_COUNT and np.ptp(rows.y) > 0
    score_sets = SurrogateRidge.from_spectra(rows.X).score_sets if is_testable else []
    if not score_sets:
        return GrossErrors(np.full(len(rows.y), "", object), np.zeros(len(rows.y), bool))
    units = compute_replicate_codes(rows.index.sample, rows.y)
    y, ids = (values[find_first_rows(units)] for values in (rows.y, rows.index.ids))
    model = ReferenceModel.from_scores(
        [compute_group_means(scores, units) for scores in score_sets]
    )
    prediction = model.fit_robustly(y)
    causes, droppable = _find_causes(y, ids, prediction, np.bincount(units))

    # More errors than this are not isolated typing errors, so the user must check the table.
    max_count = max(MAX_DROPPED_COUNT, int(MAX_DROPPED_FRACTION * len(y)))
    min_mixed_count = 1 + (max_count if droppable.any() else MAX_DROPPED_COUNT)
    table_error = make_mixed_units_warning(model, prediction, y, ids, min_mixed_count)
    table_error = table_error or make_shifted_block_warning(
        model, y, ids, column, table_rows, units
    )
    if table_error:
        causes[:] = ""
    if table_error or droppable.sum() > max_count:
        droppable[:] = False
    return GrossErrors(causes[units], droppable[units], table_error)


def find_test_set_errors(samples: pd.DataFrame) -> pd.Series:
    """Return the likely cause for each test row of a sample table, or an empty string."""
    is_test = samples["role"] == "test"
    calibration, test = samples[~is_test], samples[is_test].dropna(subset="predicted")
    if test.empty or len(calibration) < MIN_SAMPLE_COUNT:
        return pd.Series("", test.index)
    calibration_y, calibration_predicted = calibration[["reference", "predicted"]].to_numpy().T
    y, predicted = test[["reference", "predicted"]].to_numpy().T
    std = estimate_std(
        calibration_y,
        calibration_predicted,
        np.abs(calibration_predicted - calibration_y),
        predicted,
    )
    if len(test) >= MIN_SAMPLE_COUNT / 2:  # New samples may all err more than the calibration's.
        std = np.maximum(std, MAD_TO_SD * np.median(np.abs(predicted - y)))
    units = compute_replicate_codes(index_groups(test["group"], y, test["sample"]).sample, y)
    first = find_first_rows(units)
    prediction = ReferencePrediction(
        compute_group_means(predicted, units), compute_group_means(std, units), np.ones(len(first))
    )
    ids = test["sample"].to_numpy()[first]
    causes, _ = _find_causes(y[first], ids, prediction, np.bincount(units), calibration_y)
    # An outlying spectrum may be the cause instead, unless the value is no measurement.
    causes = np.where(test["status"] == "outlier", "", causes[units])
    codes = _mark_definite_missing_codes(np.concatenate([y, calibration_y]))[: len(y)]
    causes[codes] = list(map(_describe_missing_value_code, y[codes]))
    return pd.Series(causes, test.index)


def _match_missing_value_codes(y: Floats) -> Bools:
    """Return the mask of values that look like missing-value codes, such as -999."""
    return np.array([bool(_MISSING_VALUE_CODE.fullmatch(f"{value:.10g}")) for value in y])


def _describe_missing_value_code(value: float) -> str:
    return f"{value:.10g} is a code for no result?"


def _mark_definite_missing_codes(y: Floats) -> Bools:
    """Mark codes such as -999 that are no measurement, however many there are."""
    codes = _match_missing_value_codes(y) & ((y <= -99) | (y >= 9999))
    if codes.all():
        return ~codes
    low, high = y[~codes].min(), y[~codes].max()
    return codes & (np.maximum(low - y, y - high) > MIN_RANGE_EXCESS * (high - low))


def _find_causes(
    y: Floats,
    ids: NDArray[Any],
    prediction: ReferencePrediction,
    scan_counts: Ints,
    valid_values: Floats | None = None,
) -> tuple[NDArray[Any], Bools]:
    """Return each value's cause or an empty string, and whether the value may be dropped."""
    z, is_code = prediction.compute_z(y), _match_missing_value_codes(y)
    valid_values = y[z < MIN_GROSS_Z] if valid_values is None else valid_values
    low, high = float(valid_values.min()), float(valid_values.max())
    excess = np.maximum(low - y, y - high)
    far_out_of_range = (z > MIN_GROSS_Z) & (excess > MIN_RANGE_EXCESS * (high - low))
    interpolated = prediction.variance_ratio < MAX_VARIANCE_RATIO

    powers = _find_powers_of_ten(y, prediction, far_out_of_range, (low, high))
    codes = (is_code | (y == 0)) & (z > np.where(excess > 0, MIN_GROSS_Z, MIN_Z_WITHIN_RANGE))
    # Within the range, an exchange that corrects two values is likelier than two other errors.
    pairs = _find_swapped_reference_pairs(
        y, prediction, scan_counts, ~far_out_of_range & ~(codes & (excess > 0))
    )
    swapped = np.isin(np.arange(len(y)), pairs)
    powers[codes | swapped] = 0

    # Where unexplained errors are as large, some explanation would fit by chance. Each explanation
    # that is rejected for this reason adds to the unexplained errors.
    evidence = np.where(codes | (powers != 0), np.where(far_out_of_range, np.inf, z), 0)
    evidence[pairs] = np.sqrt(np.mean(z[pairs] ** 2, axis=1, keepdims=True))
    distinct, previous = evidence > 0, np.zeros(len(y), bool)
    while not np.array_equal(distinct, previous):
        unexplained, previous = np.sort(np.where(distinct, 0, z))[::-1], distinct
        distinct = distinct & (evidence > MIN_Z_OVER_OTHERS * unexplained[len(y) // 100])
    powers, codes = np.where(distinct, powers, 0), codes & distinct

    causes = np.full(len(y), "", object)
    for row in np.flatnonzero(powers):
        direction = "large" if powers[row] > 0 else "small"
        causes[row] = f"{FACTOR_NAMES[abs(powers[row])]} times too {direction}"
    for row in np.flatnonzero(codes):
        causes[row] = _describe_missing_value_code(y[row])
    # An unusual spectrum may be a richer product's, unless it predicts the corrected value closely.
    confirmed = (prediction.compute_z(y / 10.0**powers) < MAX_CORRECTED_Z) & (
        prediction.std < MAX_STD_OVER_REFERENCE_STD * valid_values.std()
    )
    droppable = (causes != "") & (interpolated | confirmed | (is_code & far_out_of_range))
    squared_errors = (prediction.predicted - y) ** 2
    unexplained_error = squared_errors[~distinct].sum()
    for pair in pairs:
        is_distinct = distinct[pair].all()
        if is_distinct or z[pair].min() > MIN_GROSS_Z:
            causes[pair] = [f"swapped with {other}?" for other in ids[pair[::-1]]]
            is_harmful = squared_errors[pair].sum() > MIN_SWAP_ERROR_RATIO * unexplained_error
            droppable[pair] = is_distinct and is_harmful and z[pair].min() > MIN_SWAP_Z
    return causes, droppable


def _find_powers_of_ten(
    y: Floats,
    prediction: ReferencePrediction,
    far_out_of_range: Bools,
    valid_range: tuple[float, float],
) -> Ints:
    """Return the power of ten by which each value is too large, or zero."""
    exponents = np.array([sign * power for power in FACTOR_NAMES for sign in (1, -1)])
    candidates = y / 10.0 ** exponents[:, None]
    best = prediction.compute_z(candidates).argmin(axis=0)
    corrected = candidates[best, np.arange(len(y))]
    z, corrected_z = prediction.compute_z(y), prediction.compute_z(corrected)
    low, high = valid_range
    in_range = np.abs(corrected - (low + high) / 2) <= high - low
    precise = prediction.std < MAX_RELATIVE_STD * np.abs(corrected)
    extreme = np.abs(y - (low + high) / 2) > MIN_EXTREME_EXCESS * (high - low)
    fits = np.where(
        far_out_of_range,
        in_range & (corrected_z < z / 4) & (precise | extreme),
        precise & (corrected_z < MAX_CORRECTED_Z) & (z > MIN_Z_WITHIN_RANGE),
    )
    return np.where(fits, exponents[best], 0)


def _find_swapped_reference_pairs(
    y: Floats, prediction: ReferencePrediction, scan_counts: Ints, eligible: Bools
) -> Ints:
    """Return disjoint pairs of rows that an exchange of their values corrects, best first."""
    z = np.where(eligible, prediction.compute_z(y), 0)
    count = min((z > MIN_NAMED_SWAP_Z).sum(), _MAX_SWAP_CANDIDATES)
    rows = np.argsort(-z, kind="stable")[:count]
    # Entry (i, j) is the z of row i with the value of row j.
    exchanged = np.abs(prediction.predicted[rows, None] - y[rows]) / prediction.std[rows, None]
    corrects = exchanged < np.clip(z[rows, None] / 4, MAX_CORRECTED_Z, None)
    # Scans are exchanged with scans, and whole samples with samples.
    corrects &= scan_counts[rows, None] < 2.5 * scan_counts[rows]
    costs = np.where(corrects & corrects.T, exchanged + exchanged.T, np.inf)
    pairs = []
    while np.isfinite(costs).any():
        pair = np.array(np.unravel_index(costs.argmin(), costs.shape))
        pairs.append(rows[pair])
        costs[pair, :] = costs[:, pair] = np.inf
    return np.array(pairs, np.intp).reshape(-1, 2)
