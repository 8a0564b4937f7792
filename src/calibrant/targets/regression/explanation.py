"""The bands that a saved regression model responds to, and its errors by range and by group."""

import numpy as np
import pandas as pd

from calibrant.data.censoring import UNCENSORED
from calibrant.evaluate.band_sensitivity import BandSensitivity, FiniteDifferenceInputs
from calibrant.model.linear import split_linear_operation
from calibrant.targets.types import Explanation, ExplanationInput

_MAX_RANGE_COUNT, _SAMPLES_PER_RANGE = 5, 8


def build_explanation(inputs: ExplanationInput) -> Explanation:
    samples = inputs.samples
    rows = samples.assign(
        error=samples["predicted"] - samples["reference"],
        sample_code=inputs.sample_codes,
        group=inputs.group_names,
    )[samples["censoring"] == UNCENSORED].dropna(subset="error")
    return Explanation(
        _compute_band_sensitivity(inputs),
        _get_coefficients(inputs),
        _compute_errors_by_range(rows),
        _aggregate_errors(rows[rows["group"] != ""], ["group"]),
    )


def _compute_band_sensitivity(inputs: ExplanationInput) -> BandSensitivity | None:
    fit = inputs.fit
    spectra = fit.rows.X if fit.train_mask.all() else fit.rows.X[fit.train_mask]
    perturbed = FiniteDifferenceInputs.from_spectra(spectra)
    with np.errstate(all="ignore"):
        slopes = fit.weights @ [
            perturbed.compute_slopes(member.operation.apply(perturbed.X)) for member in fit.members
        ]
    fold_slopes = np.reshape(inputs.fold_slopes, (-1, len(slopes)))
    return BandSensitivity.from_slopes(fit.axis, spectra, slopes, fold_slopes)


def _get_coefficients(inputs: ExplanationInput) -> pd.DataFrame | None:
    operation, positions = inputs.linear_operation, inputs.linear_positions
    if operation is None or (parts := split_linear_operation(operation)) is None:
        return None
    if positions is None or len(positions) != len(parts[1].coefficients):
        return None  # A custom model may end in an equation on other variables.
    return pd.DataFrame({"position": positions, "coefficient": parts[1].coefficients})


def _compute_errors_by_range(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the errors in ranges that hold about equally many calibration samples."""
    levels = rows[rows["role"] == "cal"].drop_duplicates("sample_code")["reference"]
    range_count = int(np.clip(len(levels) // _SAMPLES_PER_RANGE, 1, _MAX_RANGE_COUNT))
    edges = np.quantile(levels, np.arange(1, range_count) / range_count, method="lower")
    by_range = rows["reference"].groupby(np.searchsorted(edges, rows["reference"]))
    binned = rows.assign(low=by_range.transform("min"), high=by_range.transform("max"))
    return _aggregate_errors(binned, ["low", "high"])


def _aggregate_errors(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    groups = rows.assign(square=rows["error"] ** 2).groupby([*by, "role"], as_index=False)
    table = groups.agg(
        n=("sample_code", "nunique"), rmse=("square", "mean"), bias=("error", "mean")
    )
    return table.assign(rmse=np.sqrt(table["rmse"]))
