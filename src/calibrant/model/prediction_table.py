"""Post-processing of predictions: averaging replicates and applying specification limits."""

from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data import CalibrantError, Monitor
from calibrant.data.assignments import parse_target_assignments
from calibrant.data.messages import Option, make_warning
from calibrant.model.label_aggregation import aggregate_labels

type Limits = tuple[float | None, float | None]
type Spec = Mapping[str, Limits] | Iterable[str] | str | None
_VALUE_COLUMNS = ["predicted", "lower", "upper"]
_KEY_COLUMNS = ["sample", "target"]
_DISAGREEMENT, _DISAGREEMENT_HINT = "its scans disagree", "check that they are of one sample"


def average_scans(scans: pd.DataFrame, monitor: Monitor) -> pd.DataFrame:
    """Return one row per sample ID and target. Scans with different IDs are never merged."""
    table = _aggregate_scans(scans)
    _clear_disagreeing_samples(table)
    if len(table) == len(scans) > table["target"].nunique():
        option = Option("name_pattern", "{sample}_{scan}")
        text = (
            t"Nothing was averaged: no two scans have the same ID. If names such as A12_1 and "
            t"A12_2 are scans of one sample, use {option}."
        )
        monitor.note(make_warning("replicates", text))
    return table


def _clear_disagreeing_samples(averages: pd.DataFrame) -> None:
    """Blank, in place, every result of a sample whose scans disagree in one quantity."""
    is_source = averages["reason"].str.startswith(_DISAGREEMENT, na=False)
    sources = _map_first_target(averages, averages[is_source])
    rows = sources.notna() & ~is_source
    averages.loc[
        rows, averages.columns.intersection([*_VALUE_COLUMNS, "probability", "distance"])
    ] = np.nan
    averages.loc[rows, "status"] = "outlier"
    for row, target in sources[rows].items():
        averages.loc[row, "reason"] = f"{_DISAGREEMENT} in {target}: {_DISAGREEMENT_HINT}"
    if "candidates" in averages:
        averages.loc[rows & averages["candidates"].notna(), "candidates"] = ""
    if "claim" in averages:
        averages.loc[rows & averages["claim"].isin(["pass", "fail"]), "claim"] = "undecided"


def _map_first_target(table: pd.DataFrame, matches: pd.DataFrame) -> pd.Series:
    """Return for each row of ``table`` its sample's first target in ``matches``, or NaN."""
    return table["sample"].map(matches.groupby("sample")["target"].first())


def _aggregate_scans(scans: pd.DataFrame) -> pd.DataFrame:
    """Return one row per sample and target: a majority vote for classes, else the mean."""
    if "candidates" not in scans:
        return _average_values(scans)
    sample_codes, is_class_row = (
        scans.groupby(_KEY_COLUMNS, sort=False).ngroup(),
        scans["candidates"].notna(),
    )
    tables = [
        aggregate_labels(scans[is_class_row], sample_codes[is_class_row]).set_axis(
            np.unique(sample_codes[is_class_row])
        )
    ]
    if not is_class_row.all():
        means = _average_values(scans[~is_class_row].astype({"predicted": float}))
        tables.append(means.set_axis(np.unique(sample_codes[~is_class_row])))
    return pd.concat(tables).sort_index(ignore_index=True)


def _average_values(scans: pd.DataFrame) -> pd.DataFrame:
    """Average each sample's usable scans or, if it has none, its outliers.

    The interval stays as wide as for a single scan, because most of the error is specific to the
    sample and does not average out.
    """
    sample_codes = scans.groupby(_KEY_COLUMNS, sort=False).ngroup()
    severity = (scans["status"] == "outlier").astype(int) + scans["predicted"].isna()
    used = severity == severity.groupby(sample_codes).transform("min")
    used_scans = scans[used].groupby(sample_codes[used])
    worst_rows = (scans["status"] != "ok")[used].groupby(sample_codes[used]).idxmax()
    table = scans.loc[worst_rows].reset_index(drop=True)
    table[_VALUE_COLUMNS] = used_scans[_VALUE_COLUMNS].mean().to_numpy()
    table["n_scans"] = used_scans["predicted"].count().to_numpy()

    scan_counts = np.bincount(sample_codes)
    for row, reasons in scans["reason"][~used].groupby(sample_codes[~used]):
        exclusion_text = f"{len(reasons)} of {scan_counts[row]} scans left out: {reasons.iloc[0]}"
        table.loc[row, "reason"] = "; ".join(
            filter(None, [table.loc[row, "reason"], exclusion_text])
        )
        if table.loc[row, "status"] == "ok":
            table.loc[row, "status"] = "warning"

    has_excess_scatter = _has_excess_scatter(
        used_scans["predicted"].std(), table["n_scans"], table["upper"] - table["lower"]
    )
    for row, (low, high) in (
        used_scans["predicted"].agg(["min", "max"])[has_excess_scatter].iterrows()
    ):
        text = f"{_DISAGREEMENT} ({low:.4g} to {high:.4g}): {_DISAGREEMENT_HINT}"
        table.loc[row, [*_VALUE_COLUMNS, "status", "reason"]] = [np.nan] * 3 + ["outlier", text]
    return table


def _has_excess_scatter(
    sd: pd.Series, scan_counts: pd.Series, interval_width: pd.Series
) -> pd.Series:
    """Return whether ``sd`` exceeds (p < 0.001) the error that ``interval_width`` implies."""
    # The Wilson-Hilferty approximation of the chi-squared quantile avoids importing SciPy.
    variance = 2 / (9 * (scan_counts - 1).clip(lower=1))
    return sd > interval_width / 4 * (1 - variance + 3.09 * variance**0.5) ** 1.5


def resolve_spec(spec: Spec, targets: Collection[str]) -> dict[str, tuple[float, float]]:
    """Return (low, high) by target, from a mapping or from text such as ``fat=10:20``.

    An omitted limit, as in ``fat=:20``, becomes infinite.
    """
    limits: dict[str, tuple[float, float]] = {}
    for name, value in parse_target_assignments(spec or None, targets, "spec"):
        if name is None:
            raise _make_syntax_error(value)
        low, high = (
            _parse_limits(name, value) if isinstance(value, str) else _to_limits(name, value)
        )
        if name in limits:
            raise CalibrantError(
                t"'{name}' has two specifications. Give one: {name}=LOW:HIGH.",
                code="duplicate_spec",
            )
        if low is None and high is None:
            raise CalibrantError(
                t"The specification of '{name}' needs at least one limit.",
                code="invalid_spec_limits",
                option="spec",
            )
        low, high = limits[name] = -np.inf if low is None else low, np.inf if high is None else high
        if not low < high:
            raise CalibrantError(
                t"The lower limit of '{name}' must be below the upper one, but the specification "
                t"has the lower limit {low} and the upper limit {high}.",
                code="invalid_spec_limits",
                option="spec",
            )
    return limits


def _to_limits(name: str, value: object) -> Limits:
    """Return ``value`` if it is a pair of numbers or None, else raise."""
    pair: list[Any] = list(value) if isinstance(value, Iterable) else []
    if len(pair) != 2 or not all(isinstance(limit, Real | Decimal | None) for limit in pair):
        raise CalibrantError(
            t"The specification of '{name}' must be a pair (low, high) of numbers, got {value!r}. "
            t"Use None for no limit, as in (None, 30).",
            code="invalid_spec_syntax",
            option="spec",
        )
    return pair[0], pair[1]


def _parse_limits(name: str, text: str) -> Limits:
    """Parse the ``LOW:HIGH`` of the target ``name``. An omitted limit is None."""
    try:
        low, high = (float(limit) if limit.strip() else None for limit in text.split(":"))
    except ValueError:
        raise _make_syntax_error(f"{name}={text}") from None
    return low, high


def _make_syntax_error(text: str) -> CalibrantError:
    return CalibrantError(
        t"Cannot read the specification '{text}'. Write TARGET=LOW:HIGH with a decimal point, "
        t"such as fat=10.5:20, or fat=:20 for an upper limit alone.",
        code="invalid_spec_syntax",
    )


def apply_spec(table: pd.DataFrame, limits: dict[str, tuple[float, float]]) -> pd.DataFrame:
    """Add the column ``spec``: pass, fail or undecided.

    A row passes if its whole interval is inside ``limits``, and fails if the whole interval is
    outside. An outlier is always undecided.
    """
    low, high = (
        table["target"].map({name: pair[position] for name, pair in limits.items()}).astype(float)
        for position in (0, 1)
    )
    cases = {
        "": low.isna(),
        "undecided": table["status"] == "outlier",
        "pass": (table["lower"] >= low) & (table["upper"] <= high),
        "fail": (table["upper"] < low) | (table["lower"] > high),
    }
    return table.assign(spec=np.select(list(cases.values()), list(cases), "undecided"))


def apply_spec_to_averages(
    averages: pd.DataFrame, scans: pd.DataFrame, limits: dict[str, tuple[float, float]]
) -> pd.DataFrame:
    """Apply any ``limits`` to ``averages``, and pass no sample whose ``scans`` conflict.

    They conflict if one fails a specification that their mean passes, or if they get different
    labels. Either holds for all targets of the sample.
    """
    table = apply_spec(averages, limits) if limits else averages
    if limits:
        failed_scans = scans.loc[apply_spec(scans, limits)["spec"] == "fail", _KEY_COLUMNS]
        conflicts = table[table["spec"] == "pass"].merge(failed_scans, on=_KEY_COLUMNS)
        _mark_conflicts_undecided(table, conflicts, "one of its scans fails the specification of")
    if "candidates" in scans:
        labelled = scans[scans["candidates"].notna() & (scans["status"] != "outlier")]
        conflicts = labelled[labelled.groupby(_KEY_COLUMNS)["predicted"].transform("nunique") > 1]
        _mark_conflicts_undecided(table, conflicts, f"{_DISAGREEMENT} in")
    return table


def _mark_conflicts_undecided(
    table: pd.DataFrame, conflicts: pd.DataFrame, message_prefix: str
) -> None:
    """Turn, in place, each pass of the samples in ``conflicts`` into an undecided warning."""
    targets = _map_first_target(table, conflicts)
    for column in table.columns.intersection(["spec", "claim"]):
        for row in table.index[targets.notna() & (table[column] == "pass")]:
            message = f"{message_prefix} {targets[row]}: {_DISAGREEMENT_HINT}"
            reason = "; ".join(filter(None, [table.loc[row, "reason"], message]))
            table.loc[row, [column, "status", "reason"]] = ["undecided", "warning", reason]
