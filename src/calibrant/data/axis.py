"""The positions at which a spectrum was measured."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calibrant.data.arrays import Bools, Floats, Ints
from calibrant.data.errors import CalibrantError
from calibrant.data.formatting import format_list
from calibrant.data.messages import Option

UNITS = ("nm", "um", "cm-1")
_LABEL = re.compile(rf"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*({'|'.join(UNITS)})?\s*")
# Positions match within this fraction of the step: exports round them, and it is far below the
# width of any band.
_MATCH_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False)
class Axis:
    """The positions of a spectrum's columns, in strictly ascending or descending order.

    Parameters
    ----------
    values : array of shape (n_variables,)
        Wavelengths or wavenumbers.
    unit : {"nm", "um", "cm-1"}, optional
    bare : bool
        Whether ``values`` are only column indices, because the spectra came without positions.

    Examples
    --------
    >>> Axis([1000, 1250, 2000], "nm").to("cm-1").labels
    ['10000 cm-1', '8000 cm-1', '5000 cm-1']
    """

    values: Floats
    unit: str | None = None
    bare: bool = False

    def __post_init__(self) -> None:
        values = np.array(self.values, dtype=np.float64)
        values.flags.writeable = False
        object.__setattr__(self, "values", values)
        if self.unit is not None and self.unit not in UNITS:
            raise CalibrantError(
                t"Unknown axis unit '{self.unit}'. Use one of {format_list(UNITS)}.",
                code="unknown_unit",
            )
        if values.ndim != 1 or not values.size or not np.isfinite(values).all():
            raise CalibrantError(
                "An axis needs a list of one or more finite positions.", code="invalid_axis"
            )
        steps = np.diff(values)
        if (steps > 0).all() or (steps < 0).all():
            return
        distinct, counts = np.unique(values, return_counts=True)
        if (counts > 1).any():
            repeated = format_list(f"{value:g}" for value in distinct[counts > 1])
            raise CalibrantError(
                t"The axis repeats {repeated}. Keep one column for each position.",
                code="duplicate_positions",
            )
        raise CalibrantError(
            "The axis positions are out of order. Sort the columns by position.",
            code="unsorted_axis",
        )

    @classmethod
    def from_width(cls, width: int) -> Axis:
        """Return the index-only axis 0, 1, ..., ``width - 1``."""
        return cls(np.arange(width, dtype=np.float64), bare=True)

    @staticmethod
    def parse_label(label: object) -> tuple[float, str | None] | None:
        """Return the position and unit of a label such as ``1100`` or ``1100 nm``, else None."""
        match = _LABEL.fullmatch(str(label))
        return (float(match[1]), match[2]) if match else None

    @classmethod
    def from_labels(cls, labels: Iterable[object]) -> Axis:
        """Parse column labels. If any is not a position, return an index-only axis."""
        labels = list(labels)
        parsed = [position for position in map(cls.parse_label, labels) if position]
        if len(parsed) < len(labels):
            return cls.from_width(len(labels))
        units = {unit for _, unit in parsed if unit}
        if len(units) > 1:
            raise CalibrantError(
                t"The columns mix units ({format_list(sorted(units))}). Use one.",
                code="mixed_axis_units",
            )
        return cls(np.array([value for value, _ in parsed]), units.pop() if units else None)

    @cached_property
    def labels(self) -> list[str]:
        """Column labels that ``from_labels`` parses back to exactly this axis."""
        if self.bare:
            return [f"x{value:.0f}" for value in self.values]
        suffix = f" {self.unit}" if self.unit else ""
        return [repr(value).removesuffix(".0") + suffix for value in self.values.tolist()]

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<Axis: {self}>"

    def __str__(self) -> str:
        if self.bare:
            return f"{len(self)} channels without positions"
        unit = f" {self.unit}" if self.unit else ""
        return f"{len(self)} points from {self.values[0]:g} to {self.values[-1]:g}{unit}"

    @property
    def descending(self) -> bool:
        return bool(self.values[0] > self.values[-1])

    @cached_property
    def segments(self) -> list[slice]:
        """The contiguous column ranges between gaps.

        A gap is a step far longer than the steps on both sides of it. A step that drifts, or a
        change
        of resolution, is therefore not a gap.
        """
        steps = np.abs(np.diff(self.values))
        if len(steps) < 2:
            return [slice(0, len(self))]
        windows = sliding_window_view(np.pad(steps, 5, mode="reflect"), 11)
        adjacent = np.maximum(windows[:, 4], windows[:, 6])
        median_step = np.maximum(
            np.median(windows[:, :5], axis=1), np.median(windows[:, 6:], axis=1)
        )
        gaps = np.flatnonzero((steps > 2.5 * adjacent) | (steps > 5 * median_step)) + 1
        return [slice(start, stop) for start, stop in pairwise([0, *gaps.tolist(), len(self)])]

    def contains_positions(self, positions: Floats) -> Bools:
        """Return the mask of ``positions`` that lie within the axis and outside its gaps."""
        # A position that misses an end only by rounding counts as inside.
        tolerance = 1e-3 * np.abs(np.diff(self.values)).min() if len(self) > 1 else 0.0
        inside = np.zeros(len(positions), dtype=bool)
        for segment in self.segments:
            segment_values = self.values[segment]
            inside |= (positions >= segment_values.min() - tolerance) & (
                positions <= segment_values.max() + tolerance
            )
        return inside

    def select_ranges(self, limits: Floats) -> Bools:
        """Return a column mask for each row of ``limits``, shape (n_ranges, n_variables).

        A row holds the two inclusive limits of a range, in either order.
        """
        low, high = np.sort(limits, axis=1).T
        # Positions stored in single precision miss their nominal values by up to this much.
        tolerance = 1e-7 * np.abs(self.values)
        return (self.values + tolerance >= low[:, None]) & (
            self.values - tolerance <= high[:, None]
        )

    def take(self, columns: Ints | Bools | slice) -> Axis:
        """Return the axis of the selected ``columns``."""
        return Axis(self.values[columns], self.unit, self.bare)

    def to(self, unit: str) -> Axis:
        """Return the axis converted to ``unit``. The order of the columns is unchanged."""
        if unit == self.unit:
            return self
        if self.unit is None:
            raise CalibrantError(
                t"The axis has no unit, so it cannot be converted to {unit}. "
                t"State its unit with {Option('unit')}.",
                code="missing_axis_unit",
                option="unit",
                choices=UNITS,
            )
        if "cm-1" in (self.unit, unit) and (self.values <= 0).any():
            raise CalibrantError(
                t"Positions of zero or less cannot be converted to {unit}.",
                code="non_positive_positions",
            )
        nm = 1e7 / self.values if self.unit == "cm-1" else self.values
        nm = nm * 1e3 if self.unit == "um" else nm
        return Axis(1e7 / nm if unit == "cm-1" else nm / 1e3 if unit == "um" else nm, unit)

    def locate_in(self, other: Axis) -> Ints:
        """Return the column index in ``other`` of each position. ``other`` may be reversed or
        wider.
        """
        if self.bare or other.bare:
            if self.bare and other.bare and len(self) == len(other):
                return np.arange(len(self))
            expected_axis, actual_axis = self, other
            raise CalibrantError(
                t"Expected {expected_axis}, but the spectra have {actual_axis}. "
                t"Give spectra with the same columns as the calibration.",
                code="columns_differ",
            )
        if self.unit and other.unit and self.unit != other.unit:
            raise CalibrantError(
                t"Expected an axis in {self.unit}, but the spectra are in {other.unit}. "
                t"Export them in {self.unit}.",
                code="axis_unit_differs",
            )
        order = np.argsort(other.values)
        ascending = other.values[order]
        nearest = order[np.searchsorted((ascending[1:] + ascending[:-1]) / 2, self.values)]
        steps = np.pad(np.abs(np.diff(self.values)), 1, constant_values=np.inf)
        spacing = np.minimum(steps[1:], steps[:-1]) if len(self) > 1 else 1.0
        missing = np.abs(other.values[nearest] - self.values) > _MATCH_TOLERANCE * spacing
        if missing.any():
            absent = format_list((f"{value:g}" for value in self.values[missing]), 4)
            expected_axis, actual_axis = self, other
            raise CalibrantError(
                t"Expected {expected_axis}, but the spectra have {actual_axis} and lack {absent}. "
                t"Measure with the calibration's settings, or use {Option('resample', True)}.",
                code="axis_differs",
                option="resample",
            )
        return nearest
