"""The user's filters: ranges of the axis, conditions on rows, exclusions and weights."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import (
    Bools,
    CalibrantError,
    Dataset,
    Floats,
    Ints,
    format_list,
    format_suggestion,
)
from calibrant.data.messages import Message, Option, SampleIds, make_warning
from calibrant.data.name_matching import normalize_name, require_name
from calibrant.split import compute_group_means, encode_groups, find_first_rows
from calibrant.study.spec.schema import DataSettings

EXCLUDED = "excluded on request"


@dataclass(frozen=True, eq=False)
class RowFilterResult:
    """The effect of the user's filters on each row of an input.

    ``exclusion_reasons`` has, for each target, an empty string for a row that is not excluded.
    """

    scan_numbers: Ints  # each row's number among those with its ID, from 1
    weights: Floats | None
    exclusion_reasons: dict[str, NDArray[Any]]
    messages: tuple[Message, ...]  # for the verdict

    def take(self, rows: Ints | Bools) -> RowFilterResult:
        return RowFilterResult(
            self.scan_numbers[rows],
            None if self.weights is None else self.weights[rows],
            {target: reasons[rows] for target, reasons in self.exclusion_reasons.items()},
            self.messages,
        )

    def append_test_rows(self, ids: NDArray[Any]) -> RowFilterResult:
        """Add the rows of a separate test set, which have weight 1 and are never excluded."""
        no_reasons = np.full(len(ids), "", object)
        return RowFilterResult(
            np.concatenate([self.scan_numbers, compute_scan_numbers(ids)]),
            None if self.weights is None else np.concatenate([self.weights, np.ones(len(ids))]),
            {
                target: np.concatenate([reasons, no_reasons])
                for target, reasons in self.exclusion_reasons.items()
            },
            self.messages,
        )

    def mark_excluded(self, left_out: pd.DataFrame, target: str) -> None:
        """Enter the rows excluded for ``target`` in the table ``left_out``.

        The cause is stored in the model file, so the user's own text goes in the reason only.
        """
        reasons = self.exclusion_reasons[target]
        left_out.loc[reasons != "", "reason"] = reasons[reasons != ""]
        left_out.loc[reasons != "", "cause"] = EXCLUDED


def crop_to_ranges(data: Dataset, ranges: list[tuple[float, float]]) -> Dataset:
    """Return the channels of ``data`` in ``ranges``, or all if no range overlaps its axis."""
    retained = data.axis.select_ranges(np.reshape(ranges, (-1, 2))).sum(axis=0) > 0
    if retained.all() or not retained.any():
        return data
    return replace(data, X=data.X[:, retained], axis=data.axis.take(retained))


def require_usable_ranges(spectra: list[Dataset], ranges: list[tuple[float, float]]) -> None:
    """Raise unless each range covers a channel of at least one of ``spectra``."""
    for low, high in ranges:
        if index_only := [data for data in spectra if data.axis.bare]:
            data = index_only[0]
            raise CalibrantError(
                t"{data.source} has {data.axis}, but {Option('ranges')} needs positions. "
                t"Put the positions in the column headings.",
                code="range_needs_axis",
                option="ranges",
            )
        if not any(data.axis.select_ranges(np.array([[low, high]])).any() for data in spectra):
            raise CalibrantError(
                t"No channel lies between {low:g} and {high:g}: {spectra[0].source} has "
                t"{spectra[0].axis}. Check the limits of {Option('ranges')} and their unit.",
                code="range_outside_axis",
                option="ranges",
            )


def require_known_exclusions(spectra: list[Dataset], settings: DataSettings) -> None:
    """Raise unless each exclusion names a sample, scan and target that exist."""
    counts: Counter[str] = Counter()
    for data in spectra if settings.exclude else ():
        counts |= Counter(data.ids)
    for exclusion in settings.exclude:
        if exclusion.target:
            require_name(exclusion.target, settings.targets, "The study", "target")
        if exclusion.sample not in counts:
            code, hint = "excluded_sample_not_found", format_suggestion(exclusion.sample, counts)
            detail = t"which is not a calibration sample in {spectra[0].source}. {hint}"
        elif (exclusion.scan or 0) > (scan_count := counts[exclusion.sample]):
            code = "excluded_scan_not_found"
            detail = t"scan {exclusion.scan}, but its last scan is number {scan_count}."
        elif exclusion.scan and exclusion.target and settings.average_replicates:
            code = "excluded_scan_is_averaged"
            detail = t"one scan for one target, but all targets share its average. Name no target."
        else:
            continue
        raise CalibrantError(
            t"The study excludes '{exclusion.sample}', {detail}", code=code, option="exclude"
        )


def filter_rows_by_conditions(
    data: Dataset, test: Dataset | None, where: Mapping[str, list[str]]
) -> tuple[Dataset, Dataset | None, RowFilterResult]:
    """Return the rows of ``data`` and ``test`` that meet ``where``, and the former's filters.

    Scans are numbered before any row is dropped. ``test`` need not have every column of ``where``.
    """
    filters = RowFilterResult(compute_scan_numbers(data.ids), None, {}, ())
    if not where:
        return data, test, filters
    mask, total_count = _match_conditions(data, where), len(data) + len(test or ())
    data = data.take(mask)
    if test is not None:
        test_where = {column: values for column, values in where.items() if column in test.table}
        test = test.take(_match_conditions(test, test_where))
    used_count, conditions = len(data) + len(test or ()), format_conditions(where)
    text = t"Only the {used_count} of {total_count} scans with {conditions} were used."
    return data, test, replace(filters.take(mask), messages=(make_warning("rows_filtered", text),))


def apply_exclusions(
    data: Dataset, filters: RowFilterResult, calibration_mask: Bools, settings: DataSettings
) -> tuple[Dataset, RowFilterResult]:
    """Add the weights and the exclusions of the rows in ``calibration_mask`` to ``filters``.

    If replicates will be averaged, the returned filters have a row for each sample instead.
    """
    weights = _read_weights(data, settings.weight, calibration_mask) if settings.weight else None
    reasons = {
        target: _get_exclusion_reasons(data.ids, filters.scan_numbers, target, settings)
        for target in settings.targets
    }
    messages = filters.messages
    excluded = np.any([by_row != "" for by_row in reasons.values()], axis=0)
    if (excluded_test_mask := excluded & ~calibration_mask).any():
        samples = SampleIds.from_scans(data.ids[excluded_test_mask])
        warning = make_warning(
            "test_samples_not_excluded",
            t"Only calibration samples can be excluded, and test samples always count: {samples}.",
        )
        messages += (warning,)
    for by_row in reasons.values():
        by_row[~calibration_mask] = ""
        if weights is not None:
            by_row[(weights == 0) & (by_row == "")] = "excluded: its weight is zero"
    filters = RowFilterResult(filters.scan_numbers, weights, reasons, messages)
    if settings.average_replicates:
        return _aggregate_filters_by_sample(data, filters)
    return data, filters


def compute_scan_numbers(ids: NDArray[Any]) -> Ints:
    """Return each row's number among the rows with its ID, counted from 1."""
    return pd.Series(ids).groupby(ids, sort=False).cumcount().to_numpy() + 1


def match_rows(data: Dataset, column: str, values: list[str]) -> Bools:
    """Mark the rows whose ``column`` holds one of ``values``, ignoring case, spacing and ".0"."""
    cells = data.labels(column)
    matches = np.isin(
        [normalize_name(cell) for cell in cells], [normalize_name(value) for value in values]
    )
    # Lots 007 and 7 differ, so compare as numbers only if no text matches.
    if not matches.any():
        matches = np.isin(data.reference(column), pd.to_numeric(values, errors="coerce"))
    return matches


def format_conditions(where: Mapping[str, list[str]]) -> str:
    return " and ".join(f"{column} = {' or '.join(values)}" for column, values in where.items())


def _match_conditions(data: Dataset, where: Mapping[str, list[str]]) -> Bools:
    """Mark the rows that hold one of the listed values in every column of ``where``."""
    mask = np.ones(len(data), bool)
    for column, values in where.items():
        for value in values:
            if not match_rows(data, column, [value]).any():
                present = dict.fromkeys(filter(None, data.labels(column)))
                raise CalibrantError(
                    t"{data.source} has no row with '{value}' in the column '{column}'. "
                    t"{format_suggestion(value, present)}",
                    code="where_value_not_found",
                    option="where",
                    choices=present,
                )
        mask &= np.any([match_rows(data, column, [value]) for value in values], axis=0)
    if not mask.any():
        conditions = format_conditions(where)
        raise CalibrantError(
            t"{data.source} has no row with {conditions}. Give {Option('where')} fewer conditions.",
            code="where_matches_no_row",
            option="where",
        )
    return mask


def _get_exclusion_reasons(
    ids: NDArray[Any], scan_numbers: Ints, target: str, settings: DataSettings
) -> NDArray[Any]:
    """Return the reason why each row is excluded for ``target``, or an empty string."""
    reasons, rows_by_id = np.full(len(ids), "", object), pd.Series(ids).groupby(ids).indices
    for exclusion in settings.exclude:
        if exclusion.target is None or normalize_name(exclusion.target) == normalize_name(target):
            rows = np.asarray(rows_by_id.get(exclusion.sample, ()), dtype=np.intp)
            reason = f"excluded: {exclusion.reason}" if exclusion.reason else EXCLUDED
            if exclusion.scan:
                rows = rows[scan_numbers[rows] == exclusion.scan]
                reason = f"scan {exclusion.scan} {reason}"
            reasons[rows] = reason
    return reasons


def _read_weights(data: Dataset, column: str, mask: Bools) -> Floats:
    """Return the weights in ``column``. Empty cells and rows outside ``mask`` get 1."""
    weights = data.reference(column)
    if (invalid := mask & (data.find_unreadable_rows(column) | (weights < 0))).any():
        samples = SampleIds.from_scans(data.ids[invalid])
        raise CalibrantError(
            t"{data.source}: the weight in '{column}' is negative or not a number for {samples}. "
            t"Give numbers of zero or more, or leave cells empty for 1.",
            code="invalid_weights",
            option="weight",
        )
    return np.where(mask & np.isfinite(weights), weights, 1.0)


def _aggregate_filters_by_sample(
    data: Dataset, filters: RowFilterResult
) -> tuple[Dataset, RowFilterResult]:
    """Drop the excluded scans before replicates are averaged, and return filters by sample.

    A sample whose scans are all excluded keeps them, so that it is listed as excluded.
    """
    samples = encode_groups(data.ids)
    excluded = np.all([reasons != "" for reasons in filters.exclusion_reasons.values()], axis=0)
    retained = ~excluded | (np.bincount(samples, ~excluded) == 0)[samples]
    dropped = [
        f"{name} scan {scan}"
        for name, scan in zip(data.ids[~retained], filters.scan_numbers[~retained], strict=True)
    ]
    text = t"Excluded before averaging: {format_list(dropped)}."
    messages = [make_warning("scans_excluded_before_averaging", text)] if dropped else []
    samples = encode_groups(data.ids[retained])
    first_indices = np.flatnonzero(retained)[find_first_rows(samples)]
    return data.take(retained), RowFilterResult(
        np.ones(len(first_indices), np.intp),
        None
        if filters.weights is None
        else compute_group_means(filters.weights[retained], samples),
        {target: reasons[first_indices] for target, reasons in filters.exclusion_reasons.items()},
        (*filters.messages, *messages),
    )
