"""Faults of a whole reference column: mixed units, and a block of values that slipped by a row.

They are reported and never corrected, since only the user can confirm them. Each warning has the
value ``summary``, a clause that is short enough for a headline.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data import MAD_TO_SD, Floats, Ints
from calibrant.data.messages import Message, SampleIds, make_warning
from calibrant.ops.kernel import compute_squared_distances
from calibrant.quality.reference_model import PENALTIES, ReferenceModel, ReferencePrediction

FACTOR_NAMES = {1: "ten", 2: "a hundred", 3: "a thousand", 4: "10,000", 6: "a million"}

# Each threshold is supported by the named case of benchmarks/data_quality.py.
MIN_BLOCK_VALUES = 4  # clean: olive oil, whose levels come in triplicate
MAX_UNIT_ERROR_RATIO = 0.6  # clean: soil, whose values span two decades
MIN_SHIFT_EVIDENCE = 8.0  # planted: soya; a log-likelihood ratio
MIN_CAPPED_SHIFT_GAIN = 16.0  # clean: soil and tablets, where two large residuals give evidence
MAX_SHIFT_ERROR_RATIO = 0.5  # clean: soil CEC, where a long block fits by chance

_REFIT_COUNT = 2
_MAX_NAMED_SAMPLES = 6
_MAX_BLOCK_BOUNDARIES = 200


def make_mixed_units_warning(
    model: ReferenceModel,
    prediction: ReferencePrediction,
    y: Floats,
    ids: NDArray[Any],
    min_count: int,
) -> Message | None:
    """Return a warning if ``min_count`` or more references seem to be in another unit."""
    sizes = np.abs(y[y != 0])
    exponents = [power for power in FACTOR_NAMES if 10**power < 2 * sizes.max() / sizes.min()]
    if not exponents:
        return None
    best_error, best = MAX_UNIT_ERROR_RATIO * _compute_loo_predictions_and_error(model, y)[1], None
    for power in exponents:
        factor = 10.0**power
        # Either the largest value bounds the smaller unit, or the robust fit has followed it.
        starts = [np.abs(y) > 1.5 * sizes.max() / factor]
        if (prediction.compute_z(y) > 4).any():
            starts.append(prediction.compute_z(y / factor) < prediction.compute_z(y) - 2)
        for large in starts:
            for _ in range(_REFIT_COUNT + 1):
                converted, values = large, np.where(large, y / factor, y)
                predicted, error = _compute_loo_predictions_and_error(model, values)
                # Near zero a value fits in either unit, and is left as it is.
                std = MAD_TO_SD * np.median(np.abs(values - predicted))
                large = np.abs(y - predicted) > 3 * np.maximum(np.abs(y / factor - predicted), std)
                if error > 2 * best_error or (large == converted).all():
                    break
            if error < best_error:
                best_error, best = error, (power, converted)
    if best is None:
        return None
    power, large = best
    small = ~large & (y != 0)
    minority, direction = (large, "large") if large.sum() <= small.sum() else (small, "small")
    if minority.sum() < min_count:
        return None
    summary, factor_name = "The references seem to be in mixed units", FACTOR_NAMES[power]
    samples, sample_count = SampleIds(ids[minority], _MAX_NAMED_SAMPLES), minority.sum()
    return make_warning(
        "references_in_mixed_units",
        t"{summary}: those of about {sample_count} samples ({samples}) are {factor_name} times "
        t"too {direction} for the rest. Convert them to one unit and fit again.",
    )


def _compute_loo_predictions_and_error(model: ReferenceModel, y: Floats) -> tuple[Floats, float]:
    """Return leave-one-out predictions, and their mean error over that of the median of ``y``."""
    predicted, _ = model.predict(y, np.ones(len(y), bool))
    mean_deviation = np.abs(y - np.median(y)).mean()
    return predicted, np.abs(predicted - y).mean() / mean_deviation if mean_deviation else np.inf


def make_shifted_block_warning(
    model: ReferenceModel,
    y: Floats,
    ids: NDArray[Any],
    column: Floats,
    table_rows: Ints,
    units: Ints,
) -> Message | None:
    """Return a warning if the references of a block seem to belong to the adjacent rows.

    ``y``, ``ids`` and ``model`` have one entry for each unit. ``units`` gives the unit of each of
    ``table_rows``, which index ``column``.
    """
    first, last = np.full(len(y), len(column)), np.zeros(len(y), np.intp)
    np.minimum.at(first, units, table_rows)
    np.maximum.at(last, units, table_rows)
    order = np.argsort(first)
    directions, neighbours = zip(*_list_neighbour_values(column, first, last), strict=True)
    changes = np.nan_to_num(np.array(neighbours) - y)[:, order]
    evidence, variant, block = _find_best_shifted_block(model, y[order], changes, order)
    if evidence < MIN_SHIFT_EVIDENCE:
        return None
    rows, corrected = order[block], y.copy()
    corrected[rows] += changes[variant, block]
    prediction = model.fit_robustly(corrected)
    before, after = (prediction.compute_z(values)[rows] for values in (y, corrected))
    capped_gain = (np.minimum(before, 4) ** 2 - np.minimum(after, 4) ** 2).sum() / 2
    if (
        len(np.unique(y[rows])) < MIN_BLOCK_VALUES
        or capped_gain < MIN_CAPPED_SHIFT_GAIN
        or after.mean() > MAX_SHIFT_ERROR_RATIO * before.mean()
    ):
        return None
    first_id, last_id, direction = ids[rows[0]], ids[rows[-1]], directions[variant]
    summary = f"The references seem to be shifted by one row, from about {first_id} to {last_id}"
    return make_warning(
        "references_shifted",
        t"{summary}: each of these spectra fits the reference {direction} its own. "
        t"Correct the table and fit again.",
    )


def _list_neighbour_values(column: Floats, first: Ints, last: Ints) -> Iterator[tuple[str, Floats]]:
    """Yield the value next to each unit's, by rows and by runs of replicates with equal values."""
    padded = np.pad(column, 1, constant_values=np.nan)
    yield "above", padded[last]
    yield "below", padded[first + 2]
    starts = np.diff(column, prepend=np.nan) != 0
    if starts.mean() < 0.7:
        runs, run_values = np.cumsum(starts), np.pad(column[starts], 1, constant_values=np.nan)
        yield "above", run_values[runs[first] - 1]
        yield "below", run_values[runs[first] + 1]


def _find_best_shifted_block(
    model: ReferenceModel, y: Floats, changes: Floats, order: Ints
) -> tuple[float, int, slice]:
    """Return the gain in log marginal likelihood of the best block, its variant and its rows.

    Row ``v`` of ``changes`` is what variant ``v`` adds to ``y``. A ridge regression's likelihood is
    a quadratic form in ``y``, so cumulative sums give it for every block at once.
    """
    n = len(y)
    edges = np.unique(np.linspace(0, n, _MAX_BLOCK_BOUNDARIES).round().astype(np.intp))
    y, unchanged, best = y - y.mean(), -np.inf, (-np.inf, 0, slice(0))

    def accumulate(values: Floats) -> Floats:
        sums = np.add.reduceat(values, edges[:-1]).cumsum(axis=0)
        return np.concatenate([np.zeros_like(sums[:1]), sums])

    for features in model.feature_sets:
        basis, sizes, _ = np.linalg.svd((features - features.mean(axis=0))[order], False)
        basis = np.column_stack([np.full(n, n**-0.5), basis])
        ratios = sizes**2 / (PENALTIES[::3, None] * (sizes**2).sum())
        # The intercept is not penalised.
        shrinkages = np.sqrt(np.column_stack([np.ones(len(ratios)), ratios / (1 + ratios)]))
        log_determinants, projection = np.log1p(ratios).sum(axis=1), y @ basis
        for variant, change in enumerate(changes):
            squares = accumulate(change * (2 * y + change))
            sums = accumulate(basis * change[:, None])
            total = y @ y + squares - squares[:, None]
            for shrinkage, log_determinant in zip(shrinkages, log_determinants, strict=True):
                explained = compute_squared_distances(
                    sums * shrinkage, (sums + projection) * shrinkage
                )
                residual = np.maximum(total - explained, 1e-12 * (y @ y))
                likelihood = -((n - 1) * np.log(residual) + log_determinant) / 2
                unchanged = max(unchanged, likelihood[0, 0])
                likelihood[np.tril_indices(len(edges))] = -np.inf
                start, stop = np.unravel_index(likelihood.argmax(), likelihood.shape)
                if likelihood[start, stop] > best[0]:
                    best = likelihood[start, stop], variant, slice(*edges[[start, stop]].tolist())
    return best[0] - unchanged, *best[1:]
