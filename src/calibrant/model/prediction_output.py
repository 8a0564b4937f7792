"""Formats predictions for a LIMS: traceability columns, rounding and the wide layout."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data import CalibrantError, Dataset, Floats, Monitor, format_suggestion
from calibrant.data.assignments import parse_target_assignments
from calibrant.data.messages import Option
from calibrant.data.name_matching import match_keyword
from calibrant.model.calibration import Calibration
from calibrant.model.prediction_table import Spec, resolve_spec
from calibrant.model.predictor import Predictor, apply_calibration_transfer
from calibrant.model.regressor import TargetModel

EXTRA_COLUMN_CHOICES = ("model", "file", "time", "unit", "distances")
RATIO_COLUMNS = {"t2": "t2_ratio", "q": "q_ratio"}
_VALUE_COLUMNS = ("predicted", "lower", "upper")
_CLASS_COLUMNS = ("probability", "candidates", "distance", "claimed", "claim")
_BUILTIN_COLUMNS = (
    "sample",
    "target",
    *_VALUE_COLUMNS,
    "status",
    "reason",
    "n_scans",
    "spec",
    *_CLASS_COLUMNS,
)
_CHECKSUM_DIGITS, _RATIO_DECIMALS, _MAX_DECIMALS = 16, 3, 15


@dataclass(frozen=True, eq=False)
class PredictionOptions:
    """A model and the options of ``calibrant.predict``, validated once for any number of scans.

    ``decimals`` has one entry per target, which is None where results are not rounded.
    """

    model: Calibration
    average: bool = False
    spec: Spec = None
    resample: bool = False
    claimed: str | None = None
    add: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    decimals: tuple[int | None, ...] = ()
    wide: bool = False

    @classmethod
    def from_arguments(
        cls, model: Calibration, add: Any = (), keep: Any = (), decimals: Any = None, **options: Any
    ) -> PredictionOptions:
        """Validate and normalise ``add``, ``keep`` and ``decimals`` as a user gives them."""
        requested = [
            name for entry in _to_string_list(add) for name in entry.split(",") if name.strip()
        ]
        for name in requested:
            if not match_keyword(name, [*EXTRA_COLUMN_CHOICES, "all"]):
                raise CalibrantError(
                    t"{Option('add')} cannot be '{name}'. "
                    t"{format_suggestion(name, [*EXTRA_COLUMN_CHOICES, 'all'])} "
                    t"To add a column of the input, use {Option('keep')}.",
                    code="invalid_choice",
                    option="add",
                    choices=EXTRA_COLUMN_CHOICES,
                )
        extras = tuple(
            choice
            for choice in EXTRA_COLUMN_CHOICES
            if match_keyword(choice, requested) or match_keyword("all", requested)
        )
        kept_columns = tuple(dict.fromkeys(_to_string_list(keep)))
        return cls(
            model,
            add=extras,
            keep=kept_columns,
            decimals=_resolve_decimals(model, decimals),
            **options,
        )

    def iter_results(self, chunks: Iterable[Dataset], monitor: Monitor) -> Iterator[pd.DataFrame]:
        """Yield one result table per chunk or, with ``average``, one table for all chunks."""
        extra_tables: list[pd.DataFrame] = []

        def iter_chunks() -> Iterator[Dataset]:
            is_keep_checked = False
            for chunk in chunks:
                if not is_keep_checked and np.isfinite(chunk.X).any():
                    is_keep_checked = True
                    for name in self.keep:
                        chunk.resolve_column_name(name)
                if self.add or self.keep:
                    extra_tables.append(self._build_extra_columns(chunk))
                yield chunk

        for table in self.model.predict_chunks(
            iter_chunks(), self.average, self.spec, self.resample, monitor, self.claimed
        ):
            if extra_tables:
                extra_columns = pd.concat(extra_tables, ignore_index=True)
                extra_tables.clear()
                extra_columns = (
                    _aggregate_extra_columns(extra_columns, table)
                    if self.average
                    else extra_columns
                )
                table = pd.concat([table, extra_columns.drop(columns=["sample", "target"])], axis=1)
            table = self._round_values(table)
            yield self._to_wide_format(table) if self.wide else table

    def format_numbers(self, table: pd.DataFrame) -> pd.DataFrame:
        """Convert the rounded columns of ``table`` to text, so that trailing zeros are written."""
        if all(decimals is None for decimals in self.decimals):
            return table
        table = table.astype(object)
        for name, decimals in zip(self.model.targets, self.decimals, strict=True):
            rows = slice(None) if self.wide else (table["target"] == name).to_numpy()
            columns = [
                _get_wide_column_name(name, value_column) if self.wide else value_column
                for value_column in _VALUE_COLUMNS
            ]
            for column in columns if decimals is not None else ():
                table.loc[rows, column] = [
                    "" if pd.isna(value) else f"{value:.{decimals}f}"
                    for value in table.loc[rows, column]
                ]
        return table

    def _build_extra_columns(self, data: Dataset) -> pd.DataFrame:
        """Return the columns of ``add`` and ``keep``, with one row per scan and target."""
        targets = self.model.targets
        scan_columns: dict[str, Any] = {"sample": data.ids}
        if "model" in self.add:
            scan_columns["model"] = f"sha256:{self.model.checksum[:_CHECKSUM_DIGITS]}"
        if "file" in self.add:
            has_file_column = "file" in data.columns
            scan_columns["file"] = (
                data.labels("file") if has_file_column else _get_source_file_name(data)
            )
        if "time" in self.add:
            scan_columns["time"] = datetime.now().astimezone().isoformat(timespec="seconds")
        rows = np.repeat(np.arange(len(data)), len(targets))
        table = pd.DataFrame(scan_columns).iloc[rows].reset_index(drop=True)
        table["target"] = list(targets) * len(data)
        if "unit" in self.add:
            table["unit"] = [self.model.get_unit(name) for name in targets] * len(data)
        if "distances" in self.add:
            X = self.model.align(data, self.resample)[0]
            ratios = [compute_distance_ratios(target, X) for target in targets.values()]
            for column in RATIO_COLUMNS.values():
                table[column] = np.column_stack(
                    [target_ratios[column] for target_ratios in ratios]
                ).ravel()
        for name in self.keep:
            cells = data.labels(name)[rows] if name in data.table else ""
            table[f"input_{name}" if name in (*_BUILTIN_COLUMNS, *table) else name] = cells
        return table

    def _round_values(self, table: pd.DataFrame) -> pd.DataFrame:
        for name, decimals in zip(self.model.targets, self.decimals, strict=True):
            rows = (table["target"] == name).to_numpy()
            for column in _VALUE_COLUMNS if decimals is not None else ():
                # Adding zero turns -0.0 into 0.0.
                table.loc[rows, column] = (
                    table.loc[rows, column].astype(float).round(decimals) + 0.0
                )
        if any(decimals is not None for decimals in self.decimals):
            table = table.round({"probability": _RATIO_DECIMALS, "distance": _RATIO_DECIMALS})
        return table.round(
            dict.fromkeys(RATIO_COLUMNS.values(), _RATIO_DECIMALS) if self.add else {}
        )

    def _to_wide_format(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return one row per scan. The columns depend only on the model and the options."""
        targets, limits = self.model.targets, resolve_spec(self.spec, self.model.targets)
        target_columns = list(_BUILTIN_COLUMNS[2:])
        target_columns += ["unit"] if "unit" in self.add else []
        target_columns += RATIO_COLUMNS.values() if "distances" in self.add else ()
        parts = [table.iloc[:: len(targets)][["sample"]]]
        for target_index, (name, target) in enumerate(targets.items()):
            inapplicable = (
                _CLASS_COLUMNS if isinstance(target, TargetModel) else ("lower", "upper", "unit")
            )
            columns = [
                column
                for column in table
                if column in target_columns and column not in inapplicable
            ]
            columns = [column for column in columns if column != "spec" or name in limits]
            part = table.iloc[target_index :: len(targets)][columns].infer_objects()
            parts.append(
                part.set_axis([_get_wide_column_name(name, column) for column in columns], axis=1)
            )
        shared = table.iloc[:: len(targets)].drop(
            columns=["sample", "target", *target_columns], errors="ignore"
        )
        used_names = {column for part in parts for column in part}
        parts.append(
            shared.rename(
                columns=lambda column: f"input_{column}" if column in used_names else column
            )
        )
        return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


def compute_distance_ratios(predictor: Predictor, X: Floats) -> dict[str, Floats]:
    """Return T² and Q of each spectrum as multiples of their warning limits."""
    with np.errstate(all="ignore"):
        distances = predictor.guard.compute_distances(apply_calibration_transfer(predictor, X))
    return {
        ratio: distances[key] / predictor.guard.warning[key] for key, ratio in RATIO_COLUMNS.items()
    }


def _to_string_list(value: Any) -> list[str]:
    if value is None:
        return []
    return [str(value)] if isinstance(value, str | int) else list(map(str, value))


def _resolve_decimals(model: Calibration, decimals: Any) -> tuple[int | None, ...]:
    """Return the decimals of each target from ``N``, ``auto``, ``TARGET=N``, a list or a dict."""
    requested: dict[str | None, str] = {}
    for name, entry in parse_target_assignments(decimals, model.targets, "decimals"):
        value = str(entry).strip().lower()
        if value != "auto" and not (value.isdecimal() and int(value) <= _MAX_DECIMALS):
            raise CalibrantError(
                t"{Option('decimals')} cannot be '{entry}'. Give auto, an integer from 0 to "
                t"{_MAX_DECIMALS}, or either after a target's name, as in fat=2.",
                code="invalid_decimals",
                option="decimals",
            )
        requested[name] = value

    def resolve_target(name: str, target: Predictor) -> int | None:
        value = requested.get(name, requested.get(None))
        if value is None or not isinstance(target, TargetModel):
            return None
        # Keep two significant digits of the RMSECV, so that rounding error is negligible.
        auto_decimals = 1 - math.floor(math.log10(max(target.interval.rmsecv, 1e-14)))
        return max(auto_decimals, 0) if value == "auto" else int(value)

    return tuple(resolve_target(name, target) for name, target in model.targets.items())


def _get_source_file_name(data: Dataset) -> str:
    """Return the name of a single source file, for which readers add no ``file`` column."""
    return "" if data.source == "the data" else PurePath(data.source).name


def _aggregate_extra_columns(extra_columns: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """Combine the scans of each result: the maximum distances and time, and distinct texts."""
    aggregations: dict[str, Any] = dict.fromkeys(
        extra_columns.drop(columns=["sample", "target"]), _join_unique
    )
    aggregations |= {
        name: "max" for name in (*RATIO_COLUMNS.values(), "time") if name in aggregations
    }
    merged = extra_columns.groupby(["sample", "target"]).agg(aggregations)
    return results[["sample", "target"]].join(merged, on=["sample", "target"])


def _join_unique(cells: pd.Series) -> str:
    return "; ".join(dict.fromkeys(filter(None, cells)))


def _get_wide_column_name(target: str, column: str) -> str:
    return target if column == "predicted" else f"{target}_{column}"
