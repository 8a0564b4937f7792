"""The ``transfer`` command: adapt a saved model to a second instrument."""

import logging
from collections import Counter
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data import Axis, Bools, Dataset, Floats, Monitor
from calibrant.data.errors import CalibrantError, format_list, require_choice
from calibrant.data.formatting import format_count, format_noun, format_number
from calibrant.data.messages import Option, make_warning
from calibrant.io import DataSource, ReferenceSource, as_dataset
from calibrant.io.write import require_safe_output_paths
from calibrant.model import Calibration, Predictor, TargetModel, as_calibration
from calibrant.model.calibration import require_regression_model
from calibrant.model.fingerprints import compute_fingerprints
from calibrant.model.predictor import apply_calibration_transfer
from calibrant.model.provenance import anonymise_provenance, build_provenance, compute_data_hash
from calibrant.ops import Chain, Operation, Take
from calibrant.ops.filters import make_interpolation_filter
from calibrant.quality.reference_level import find_implausible_standards
from calibrant.split import compute_group_means, encode_groups
from calibrant.transfers.adapt import METHODS, NO_CHANGE, Standards, adapt
from calibrant.workflow.monitoring import log_job
from calibrant.workflow.types import ModelSource

logger = logging.getLogger(__name__)

MIN_STANDARD_COUNT = 3
_MAX_UNCOVERED_FRACTION = 0.1
_MAX_PRIMARY_OUTLIER_FRACTION = 0.5


@log_job(logger, "transfer")
def transfer(
    model: ModelSource,
    secondary: DataSource,
    *,
    primary: DataSource | None = None,
    references: ReferenceSource | None = None,
    method: str = "auto",
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    monitor: Monitor | None = None,
) -> Calibration:
    """Adapt a model to a second instrument, from standards that were measured on it.

    Parameters
    ----------
    model : Calibration or path
        A model whose targets are all quantities.
    secondary : Dataset, path or DataFrame
        The standards, as measured on the second instrument. At least three are needed.
    primary : Dataset, path or DataFrame, optional
        The same samples, matched by ID, as measured on the model's own instrument. The model's
        predictions of them then replace the reference values.
    references : path or DataFrame, optional
        Reference values of the standards, if ``secondary`` has none and ``primary`` is not given.
    method : {"auto", "pds", "sst", "slope-bias"}
        The corrections to choose among by cross-validation. "pds" and "sst" need ``primary``.
    out : path, optional
        The model file to write.
    overwrite : bool
        Whether to replace an existing ``out``.
    monitor : Monitor, optional
        Receives notes, and can cancel the job.

    Returns
    -------
    Calibration
        The model for the second instrument. ``provenance["transfers"][-1]`` records the correction
        and its cross-validated error.

    Examples
    --------
    >>> transfer("model.calibrant", "new.csv", primary="old.csv")  # doctest: +SKIP
    """
    _validate_transfer_method(method, primary)
    calibration, monitor = as_calibration(model), monitor or Monitor()
    secondary_data = as_dataset(secondary, references, monitor)
    primary_data = None if primary is None else as_dataset(primary, monitor=monitor)
    inputs = (
        *calibration.source_paths,
        *secondary_data.origin.files,
        *(primary_data.origin.files if primary_data else ()),
    )
    require_safe_output_paths([out], overwrite, inputs)
    try:
        calibration.require_same_signal_type(secondary_data)
        axis, columns, to_model_axis = _map_axes(secondary_data.axis, calibration.axis)
    except CalibrantError as error:
        raise error.add_source(secondary_data.source) from None
    scans = secondary_data.X[:, columns]
    X = to_model_axis.apply(scans)

    models = {
        name: require_regression_model(predictor, "transferred")
        for name, predictor in calibration.targets.items()
    }
    step = build_provenance(secondary_data)
    paired = None
    if primary_data is None:
        expected = calibration.get_references(secondary_data)
        if dropped := [name for name in calibration.targets if name not in expected]:
            names = format_list(dropped)
            text = t"The new model lacks {names}: the standards have no such references."
            monitor.note(make_warning("target_dropped", text, source=secondary_data.source))
    else:
        _validate_primary_instrument(calibration, primary_data, secondary_data.ids)
        paired = _average_by_id(
            primary_data.ids, calibration.align(primary_data)[0], secondary_data.ids
        )
        expected = {
            name: _predict_or_nan(target, paired) for name, target in calibration.targets.items()
        }
        step["primary_data_hash"] = compute_data_hash(primary_data)

    targets, step["targets"], step["left_out"] = {}, {}, []
    for name, values in expected.items():
        monitor.raise_if_cancelled()
        target = models[name]
        missing_reason = (
            "no reference value" if paired is None else "no usable primary spectrum with this ID"
        )
        reasons = np.select(
            [np.isnan(values), np.isnan(_predict_or_nan(target, X))],
            [missing_reason, "unusable spectrum"],
            "",
        )
        step["left_out"] += _report_excluded_standards(
            secondary_data, name, reasons.tolist(), monitor
        )
        usable_mask: Bools = reasons == ""
        standards = Standards(
            X[usable_mask],
            encode_groups(secondary_data.ids[usable_mask]),
            values[usable_mask],
            None if paired is None else paired[usable_mask],
        )
        if paired is None:
            _raise_if_reference_outlier(
                target, standards, secondary_data.take(usable_mask), calibration.get_unit(name)
            )
        transferred, step["targets"][name] = adapt(target, to_model_axis, standards, method)
        fingerprints = compute_fingerprints("transfer", scans[usable_mask])
        fingerprints = fingerprints.with_samples(
            secondary_data.ids[usable_mask],
            _find_standard_reference_values(name, secondary_data, primary_data)[usable_mask],
        )
        targets[name] = replace(transferred, fingerprints=(*transferred.fingerprints, fingerprints))
    step["summary"] = "; ".join(
        _describe_selected_correction(name, choice) for name, choice in step["targets"].items()
    )
    step["summary"] += (
        ". Errors are against the references"
        if primary_data is None
        else ". Errors are against the first instrument's predictions, not against references, "
        "so they come on top of the model's own error"
    )

    history = [*calibration.provenance.get("transfers", []), step]
    quantity = secondary_data.quantity or calibration.quantity
    provenance = anonymise_provenance(calibration.provenance | {"transfers": history})
    result = Calibration(axis, quantity, targets, provenance, inputs)
    if out is not None:
        result.save(out, overwrite)
    return result


def _validate_transfer_method(method: str, primary: Any) -> None:
    require_choice("method", method, METHODS, subject="The transfer method")
    if primary is None and method in ("pds", "sst"):
        raise CalibrantError(
            t"'{method}' needs the standards on both instruments: give {Option('primary')}.",
            code="primary_required",
            option="primary",
        )


def _validate_primary_instrument(
    calibration: Calibration, primary: Dataset, standard_ids: Any
) -> None:
    """Raise unless ``primary`` comes from the instrument that the model predicts for.

    The model's predictions of these scans are the target values of the transfer.
    """
    history = calibration.provenance.get("transfers", [])
    option = Option("primary")
    hint = (
        t"The model was transferred already, so {option} must come from the instrument that it "
        t"was moved to. Otherwise start from the original model."
        if history
        else t"Give scans from the model's own instrument as {option}, and check that {option} "
        t"and {Option('secondary')} are not swapped."
    )
    X = calibration.align(primary)[0]
    X = X[np.isin(primary.ids, standard_ids) & np.isfinite(X).all(axis=1)]
    for name, target in calibration.targets.items() if len(X) else ():
        with np.errstate(all="ignore"):
            status, _ = target.guard.classify_distances(
                target.guard.compute_distances(apply_calibration_transfer(target, X))
            )
        outlier_count = np.count_nonzero(status == "outlier")
        if outlier_count > _MAX_PRIMARY_OUTLIER_FRACTION * len(X):
            raise CalibrantError(
                t"{primary.source}: {outlier_count} of the {len(X)} primary scans are outliers to "
                t"the model of '{name}', so they cannot guide a transfer. {hint}",
                code="primary_outliers",
                option="primary",
            )
    # Two instruments can differ by a bias that the outlier detector does not see.
    primary_hash = compute_data_hash(primary)
    for step in history:
        is_corrected = any(choice["method"] != NO_CHANGE for choice in step["targets"].values())
        if is_corrected and step.get("primary_data_hash") == primary_hash:
            raise CalibrantError(
                t"{primary.source} holds the primary scans of an earlier transfer. {hint}",
                code="primary_reused",
                option="primary",
            )


def _raise_if_reference_outlier(
    target: TargetModel, standards: Standards, data: Dataset, unit: str
) -> None:
    """Raise if no bias or slope of the instrument explains a reference of ``standards``."""
    predictions = target.assess(standards.secondary)
    is_implausible = find_implausible_standards(
        target, predictions, standards.expected, standards.samples
    )
    cells, predicted = data.labels(target.name), predictions["predicted"]
    examples = {
        data.ids[
            row
        ]: f"{data.ids[row]} has {cells[row]} (predicted {format_number(predicted[row])})"
        for row in np.flatnonzero(is_implausible)
    }
    if examples:
        low, high = target.calibrated_range
        calibrated = f"{low:g} to {high:g} {unit}".strip()
        raise CalibrantError(
            t"{data.source}: the reference for '{target.name}' is implausible in "
            t"{format_count(len(examples), 'standard')}, given the model and its range of "
            t"{calibrated}: {format_list(examples.values())}. The likely cause is other units, "
            t"such as g/kg for %, or a misplaced decimal point. Correct the values, or leave out "
            t"those standards.",
            code="implausible_references",
        )


def _map_axes(secondary_axis: Axis, model_axis: Axis) -> tuple[Axis, Any, Operation]:
    """Return the new model's axis, the standards' columns on it, and its map to ``model_axis``."""
    try:
        return model_axis, model_axis.locate_in(secondary_axis), Chain(())
    except CalibrantError:
        if model_axis.bare or secondary_axis.bare:
            raise
    source = (
        secondary_axis.to(model_axis.unit)
        if model_axis.unit and secondary_axis.unit
        else secondary_axis
    )
    # Instruments seldom cover the same range. The edge value is repeated, and the transfer's
    # cross-validated error includes the effect.
    reachable = np.clip(model_axis.values, source.values.min(), source.values.max())
    if np.mean(reachable != model_axis.values) > _MAX_UNCOVERED_FRACTION:
        raise CalibrantError(
            t"The model needs {model_axis}, and these spectra ({secondary_axis}) lack more than "
            t"a tenth of that. "
            t"Fit the model on the range that both instruments share, then transfer it.",
            code="axis_not_covered",
        )
    positions, columns = np.unique(reachable, return_inverse=True)
    resample = make_interpolation_filter(source, Axis(positions, model_axis.unit))
    return secondary_axis, slice(None), Chain((resample, Take(columns)))


def _average_by_id(ids: Any, X: Floats, requested_ids: Any) -> Floats:
    """Return the mean of the complete rows of ``X`` for each of ``requested_ids``, or NaN."""
    complete = np.isfinite(X).all(axis=1)
    codes, names = pd.factorize(ids[complete])
    means = np.vstack([compute_group_means(X[complete], codes), np.full(X.shape[1], np.nan)])
    return means[pd.Index(names).get_indexer(requested_ids)]


def _find_standard_reference_values(
    name: str, secondary: Dataset, primary: Dataset | None
) -> Floats:
    """Return the standards' reference values from either instrument's data, or NaN."""
    if name in secondary.table:
        return secondary.reference(name)
    if primary and name in primary.table:
        return _average_by_id(primary.ids, primary.reference(name)[:, None], secondary.ids)[:, 0]
    return np.full(len(secondary), np.nan)


def _predict_or_nan(target: Predictor, X: Floats) -> Floats:
    return target.assess(X)["predicted"].to_numpy()


def _report_excluded_standards(
    data: Dataset, target: str, reasons: list[str], monitor: Monitor
) -> list[dict[str, Any]]:
    """Name the excluded standards in a note, and return their counts for the model file."""
    rows = dict.fromkeys(row for row in zip(data.ids, reasons, strict=True) if row[1])
    excluded = format_list((f"{sample} ({reason})" for sample, reason in rows), 4)
    usable_count = len(
        {sample for sample, reason in zip(data.ids, reasons, strict=True) if not reason}
    )
    if usable_count < MIN_STANDARD_COUNT:
        detail = t"Left out: {excluded}. " if rows else t""
        noun = format_noun(usable_count, "standard")
        raise CalibrantError(
            t"{data.source} has {usable_count} usable {noun} for '{target}'. "
            t"{detail}Give at least {MIN_STANDARD_COUNT}, and better 10 to 30.",
            code="too_few_standards",
        )
    if rows:
        text = t"Standards left out for '{target}': {excluded}."
        monitor.note(make_warning("left_out", text, source=data.source))
    counts = Counter(reason for _, reason in rows)
    return [{"target": target, "reason": key, "count": total} for key, total in counts.items()]


def _describe_selected_correction(name: str, choice: dict[str, Any]) -> str:
    if choice["method"] == NO_CHANGE:
        return (
            f"{name} with {NO_CHANGE} to its results, since no correction clearly lowers the "
            f"error of {choice['error_before']:.3g} on {choice['n_standards']} standards"
        )
    return (
        f"{name} by {choice['method']} from {choice['n_standards']} standards, whose error went "
        f"from {choice['error_before']:.3g} to {choice['error_after']:.3g} (cross-validated)"
    )
