"""The validation loop of one target of any type: all samples together, and each level."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import CalibrantError, Dataset, Ints, SampleIndex, format_list
from calibrant.data.formatting import format_noun
from calibrant.data.labels import encode_labels, group_label_variants
from calibrant.data.name_matching import match_keyword
from calibrant.evaluate.evaluator import Validator
from calibrant.evaluate.standards import ALPHA, MIN_TESTABLE_SAMPLES
from calibrant.evaluate.validation import MIN_LEVEL_SAMPLES, BaseValidation, LevelValidation

# In order of preference. Letter case and separators are ignored.
_INSTRUMENT_HEADINGS = [
    f"instrument {suffix}"
    for suffix in (
        "",
        "serial number",
        "serial no",
        "serial",
        "sn",
        "id",
        "number",
        "no",
        "nr",
        "name",
    )
]
_BLANK_LEVEL = "(blank)"


def resolve_breakdown_column(data: Dataset, by: str | None) -> str | None:
    """Return the name of the column whose levels are tested separately, if there is one."""
    if by is None:
        matches = (
            match_keyword(heading, map(str, data.columns)) for heading in _INSTRUMENT_HEADINGS
        )
        # "Instrument" may hold the same product name in every row, beside a serial number.
        varying = (name for name in matches if name and len(set(data.labels(name))) > 1)
        return next(varying, None)
    return None if match_keyword(by, ["none"]) else data.table.resolve_name(by)


def validate_target(
    validator: Validator, groups: NDArray[Any] | None, by_column: str | None
) -> tuple[BaseValidation, NDArray[Any]]:
    """Return the result, and the reason that each row was excluded, or empty text."""
    data, reasons = validator.data, validator.find_exclusions()
    rows = np.flatnonzero(reasons == "")
    declared = None if groups is None else groups[rows]
    index = validator.index_rows(rows, declared) if rows.size else None
    if index is None or index.n_samples < MIN_TESTABLE_SAMPLES:
        causes = format_list(dict.fromkeys(reasons[reasons != ""]), 3)
        sample_count = index.n_samples if index else 0
        detail = t" Left out: {causes}." if causes else t""
        noun = format_noun(sample_count, "sample")
        raise CalibrantError(
            t"{data.source} has {sample_count} usable {noun} for "
            t"'{validator.model.name}'.{detail} Give at least {MIN_TESTABLE_SAMPLES} new samples "
            t"{validator.advice}, under IDs of their own.",
            code="too_few_validation_samples",
        )
    levels = _validate_levels(validator, rows, index, by_column) if by_column else ()
    # The levels share one half of the false-alarm rate, and the joint test has the other.
    alpha = ALPHA / 2 if any(level.checks for level in levels) else ALPHA
    result = validator.evaluate_all(rows, index, alpha)
    ids_by_sample = pd.Series(index.ids).groupby(index.sample).unique()
    merged_ids = tuple(tuple(ids) for ids in ids_by_sample if len(ids) > 1)
    return replace(result, levels=levels, merged_ids=merged_ids), reasons


def _validate_levels(
    validator: Validator, rows: Ints, index: SampleIndex, column: str
) -> tuple[LevelValidation, ...]:
    """Return the result for each level of ``column``, or none if it has only one."""
    cells = validator.data.labels(column)
    labels = tuple(variants[0] for variants in group_label_variants(cells).values())
    codes = encode_labels(cells, labels)
    masks = {(*labels, _BLANK_LEVEL)[code]: codes[rows] == code for code in np.unique(codes)}
    if len(masks) < 2:
        return ()
    indices = {label: index.take(mask) for label, mask in masks.items()}
    tested = [label for label in masks if indices[label].n_samples >= MIN_LEVEL_SAMPLES]
    results = {
        label: validator.evaluate_level(rows[masks[label]], indices[label], ALPHA / 2 / len(tested))
        for label in tested
    }
    return tuple(
        LevelValidation(column, label, indices[label].n_samples, *results.get(label, ({}, [])))
        for label in masks
    )
