"""Parsing of the options that select and annotate data, into a study's ``[data]`` settings."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from calibrant.data import CalibrantError, Dataset, Option
from calibrant.data.assignments import parse_target_assignments
from calibrant.study.spec.schema import DataSettings, Exclusion
from calibrant.workflow.types import AxisRanges

type Conditions = str | Mapping[str, object] | Iterable[str | Mapping[str, object]]
"""``"COLUMN=VALUE"``, a mapping from columns to one value or several, or a list of either."""

type Exclusions = str | Mapping[str, object] | Iterable[str | Mapping[str, object]]
"""``"ID"``, ``"ID,scan=2,target=fat"``, a mapping with those keys, or a list of these."""

type TargetUnits = str | Mapping[str, str] | Iterable[str]
"""``"UNIT"``, ``"TARGET=UNIT"``, a list of these, or a mapping by target."""

_NUMBER_PATTERN = r"\s*(-?\d+(?:[.,]\d+)?)\s*"
_RANGE_PATTERN = re.compile(rf"{_NUMBER_PATTERN}[:–-]{_NUMBER_PATTERN}")
_EXCLUSION_FIELD_PATTERN = re.compile(r"\s*,\s*(scan|target|reason)\s*=\s*", re.IGNORECASE)


@dataclass(frozen=True)
class DataOptions:
    """The arguments of ``fit`` with these names, as command-line text or as Python values."""

    ranges: AxisRanges | None = None
    where: Conditions | None = None
    exclude: Exclusions | None = None
    reason: str | None = None
    weight: str | None = None
    target_unit: TargetUnits | None = None

    def to_settings(
        self, defaults: DataSettings, dataset: Dataset, targets: list[str]
    ) -> dict[str, Any]:
        """Return the settings. Exclusions and units extend ``defaults``; the rest override it."""
        exclusions = [parse_exclusion(entry, self.reason) for entry in _as_list(self.exclude)]
        if self.reason and not exclusions:
            raise CalibrantError(
                t"{Option('reason')} describes exclusions, so it needs {Option('exclude')}.",
                code="reason_without_exclude",
                option="reason",
            )
        return {
            "ranges": parse_ranges(self.ranges) or defaults.ranges,
            "where": _parse_where_conditions(self.where, dataset) or defaults.where,
            "exclude": [*defaults.exclude, *exclusions],
            "weight": dataset.resolve_column_name(self.weight) if self.weight else defaults.weight,
            "units": defaults.units | _parse_units(self.target_unit, targets),
        }


def parse_ranges(ranges: AxisRanges | None) -> list[Any]:
    """Return ``ranges`` as a list of ``[low, high]`` lists."""
    entries = _as_list(ranges)
    if entries and not isinstance(entries[0], Iterable):
        return [entries]
    return [_parse_range(entry) if isinstance(entry, str) else list(entry) for entry in entries]


def _as_list(argument: Any) -> list[Any]:
    """Return the entries of an argument that may be None, a single entry or several."""
    if argument is None:
        return []
    if isinstance(argument, str | Mapping | Exclusion) or not isinstance(argument, Iterable):
        return [argument]
    return list(argument)


def _parse_range(text: str) -> list[float]:
    if not (match := _RANGE_PATTERN.fullmatch(text)):
        raise CalibrantError(
            t"{Option('ranges')} needs two limits, as in 1100:1800, got '{text}'.",
            code="invalid_range",
            option="ranges",
        )
    return [float(limit.replace(",", ".")) for limit in match.groups()]


def _parse_where_conditions(where: Conditions | None, dataset: Dataset) -> dict[str, list[str]]:
    """Return the accepted values of each column that ``where`` names."""
    conditions: dict[str, list[str]] = {}
    for entry in _as_list(where):
        if not isinstance(entry, Mapping):
            column, separator, value = str(entry).partition("=")
            if not separator:
                raise CalibrantError(
                    t"{Option('where')} needs a column and a value, as in instrument=A, "
                    t"got '{entry}'.",
                    code="invalid_condition",
                    option="where",
                )
            entry = {column: value.strip()}
        for column, values in entry.items():
            accepted_values = conditions.setdefault(dataset.resolve_column_name(column), [])
            accepted_values.extend(map(str, _as_list(values)))
    return conditions


def parse_exclusion(entry: object, default_reason: str | None) -> dict[str, Any]:
    """Return the fields of an ``Exclusion`` for one entry of ``exclude``."""
    if isinstance(entry, Exclusion):
        fields = entry.model_dump(exclude_none=True)
    elif isinstance(entry, Mapping):
        fields = dict(entry)
    else:
        sample, *tokens = _EXCLUSION_FIELD_PATTERN.split(str(entry).strip())
        fields = {"sample": sample, **dict(zip(tokens[::2], tokens[1::2], strict=True))}
    return {"reason": default_reason} | {key.lower(): value for key, value in fields.items()}


def _parse_units(target_unit: TargetUnits | None, targets: Sequence[str]) -> dict[str, str]:
    """Return the unit of each target. An entry that names no target applies to all."""
    units: dict[str, str] = {}
    for target, unit in parse_target_assignments(target_unit, targets, "target_unit", "The study"):
        units |= dict.fromkeys([target] if target else targets, unit.strip())
    return units
