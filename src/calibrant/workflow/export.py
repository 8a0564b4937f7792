"""The ``export`` command: a linear model as a table of numbers, for use in other software."""

import logging
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data import CalibrantError, Floats, Monitor, make_warning
from calibrant.io.write import FilePath, require_safe_output_paths, write_csv
from calibrant.model import as_calibration
from calibrant.model.calibration import require_regression_model
from calibrant.model.linear import flatten_steps, split_linear_operation
from calibrant.ops import Chain, Operation, Take
from calibrant.ops.filters import Filter
from calibrant.ops.kernel import Project
from calibrant.ops.savitzky_golay import LocalPolynomials
from calibrant.ops.scaling import ScaleColumns
from calibrant.ops.scatter import RemoveTrend
from calibrant.ops.transfer import AddCorrection
from calibrant.workflow.monitoring import log_job
from calibrant.workflow.types import ModelSource

logger = logging.getLogger(__name__)

_AFFINE_OPERATIONS = (
    Take,
    Filter,
    LocalPolynomials,
    ScaleColumns,
    RemoveTrend,
    Project,
    AddCorrection,
)
_COLUMNS = ["step", "operation", "term", "row", "column", "position", "value", "note"]
_IMPULSE_BATCH_SIZE = 256


@log_job(logger, "export")
def export(
    model: ModelSource,
    target: str | None = None,
    *,
    out: FilePath | None = None,
    overwrite: bool = False,
    monitor: Monitor | None = None,
) -> pd.DataFrame:
    """Tabulate the steps from a raw spectrum to a linear model's result, with all their numbers.

    Linear pretreatments that come last, such as derivatives, are merged into the coefficients.

    Parameters
    ----------
    model : Calibration or path
        A model that is one linear equation, such as the ``linear.calibrant`` of a result.
    target : str, optional
        The target to export. Required if the model has several.
    out : path, optional
        A CSV file for the table.
    overwrite : bool
        Replace ``out`` if it exists. An input file is never replaced.
    monitor : Monitor, optional
        Receives notes, and may cancel the job.

    Returns
    -------
    DataFrame
        The columns ``step``, ``operation``, ``term``, ``row``, ``column``, ``position``, ``value``
        and ``note``. The first row of each step is its instruction.

    Examples
    --------
    >>> import calibrant
    >>> calibrant.export("out/linear.calibrant", out="equation.csv")  # doctest: +SKIP
    """
    calibration, monitor = as_calibration(model), monitor or Monitor()
    require_safe_output_paths([out], overwrite, calibration.source_paths)
    predictor = require_regression_model(calibration.target(target), "exported")
    parts = split_linear_operation(predictor.operation)
    if parts is None:
        raise CalibrantError(
            t"The model of '{predictor.name}' is not one linear equation, so it has no "
            t"coefficients. Export linear.calibrant, which `calibrant fit` saved beside it.",
            code="nonlinear_model",
        )
    if predictor.is_unusable:
        text = t"The model of '{predictor.name}' was judged unusable."
        monitor.note(make_warning("unusable", text))
    pretreatment, equation, exponential = parts
    adaptation = predictor.adaptation
    steps = flatten_steps(Chain((adaptation.spectra, pretreatment)))
    # The steps up to the last non-affine one are listed, and the rest merged into the equation.
    listed_count = max(
        (
            number
            for number, step in enumerate(steps, 1)
            if not isinstance(step, _AFFINE_OPERATIONS)
        ),
        default=0,
    )

    signal_type = f", as {calibration.quantity}" if calibration.quantity else ""
    instruction = (
        f"{predictor.name}: {predictor.description}. Start from {calibration.axis}{signal_type}"
    )
    blocks = [[{"operation": "input", "term": "instruction", "note": instruction}]]
    X, positions = (
        predictor.guard.make_synthetic_spectra(len(calibration.axis)),
        calibration.axis.values,
    )
    for step in steps[:listed_count]:
        if isinstance(step, LocalPolynomials):
            step = step.as_filter
        blocks.append([{"operation": step.kind} | row for row in _iter_step_rows(step, positions)])
        X = step.apply(X)
        positions = _compute_output_positions(step, positions, X.shape[1])

    intercept, coefficients = _compute_affine_coefficients(
        Chain((*steps[listed_count:], equation)), X
    )
    slope, offset = adaptation.slope, adaptation.offset
    if exponential is None:
        intercept, coefficients = slope * intercept + offset, slope * coefficients
    note = equation.describe()
    if merged_steps := tuple(steps[listed_count:]):
        note += f" (the coefficients already do this: {Chain(merged_steps).describe()})"
    rows: list[dict[str, Any]] = [
        {"term": "instruction", "note": note},
        {"term": "intercept", "value": intercept},
    ]
    rows += _iter_array_rows("coefficient", coefficients, positions)
    blocks.append([{"operation": equation.kind} | row for row in rows])
    if exponential is not None:
        rows = [
            {"term": "instruction", "note": "factor times exp(result), plus offset"},
            {"term": "factor", "value": slope},
            {"term": "offset", "value": offset - slope * exponential.offset},
        ]
        blocks.append([{"operation": exponential.kind} | row for row in rows])

    records = [{"step": number} | row for number, block in enumerate(blocks) for row in block]
    table = pd.DataFrame(records, columns=_COLUMNS).astype({"row": "Int64", "column": "Int64"})
    monitor.raise_if_cancelled()
    if out is not None:
        write_csv(table, out, overwrite=overwrite)
    return table


def _compute_affine_coefficients(affine: Operation, X: Floats) -> tuple[float, Floats]:
    """Return the intercept and coefficients of an affine operation, from its impulse responses."""
    column_count = X.shape[1]
    intercept = float(affine.apply(np.zeros((1, column_count)))[0])
    # A large amplitude keeps the intercept's rounding error out of the coefficients.
    amplitude = 2.0 ** (20 + np.frexp(np.abs(X).max())[1])
    responses = [
        affine.apply(
            amplitude * np.eye(min(_IMPULSE_BATCH_SIZE, column_count - start), column_count, start)
        )
        for start in range(0, column_count, _IMPULSE_BATCH_SIZE)
    ]
    return intercept, (np.concatenate(responses) - intercept) / amplitude


def _compute_output_positions(step: Operation, positions: Floats, width: int) -> Floats:
    """Return the axis position of each output column of ``step``, or NaN if it has none."""
    if isinstance(step, Take):
        return positions[step.columns]
    if isinstance(step, Filter) and step.weights.shape[1] == 2:
        return step.apply(positions[None])[0].round(6)  # interpolation
    return positions if width == len(positions) else np.full(width, np.nan)


def _iter_step_rows(step: Any, positions: Floats) -> Iterator[dict[str, Any]]:
    """Yield the instruction and the numbers of ``step``. ``column`` is a 1-based input column."""
    if isinstance(step, Take):
        yield {"term": "instruction", "note": "keep only these columns, in this order"}
        for column in step.columns:
            yield {"term": "keep", "column": column + 1, "position": positions[column]}
    elif isinstance(step, Filter):
        formula = "the new value number 'row' is the sum of weight times the old value at 'column'"
        yield {"term": "instruction", "note": f"{step.describe()}: {formula}"}
        for (row, offset), weight in np.ndenumerate(step.weights):
            column = step.starts[row] + offset
            location = {"row": row + 1, "column": column + 1, "position": positions[column]}
            yield {"term": "weight", "value": weight} | location
    else:
        yield {"term": "instruction", "note": step.describe()}
        for field in fields(step):
            value = getattr(step, field.name)
            if isinstance(value, np.ndarray):
                yield from _iter_array_rows(field.name, value, positions)
            elif not isinstance(value, str):
                yield {"term": field.name, "value": value}


def _iter_array_rows(term: str, values: Floats, positions: Floats) -> Iterator[dict[str, Any]]:
    """Yield a row for each element of a vector or matrix with one column per position."""
    if values.shape[-1] != len(positions):
        values = values.T
    for (*row, column), value in np.ndenumerate(values):
        location = {"row": row[0] + 1 if row else None, "column": column + 1}
        yield {"term": term, "position": positions[column], "value": value} | location
