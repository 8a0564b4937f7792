"""A parsed target column."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data.arrays import Bools, Floats, Ints
from calibrant.data.censoring import UNCENSORED, compute_bounds
from calibrant.data.columns import Columns
from calibrant.data.errors import CalibrantError
from calibrant.data.references import is_non_detect

NO_REFERENCE = "no reference value"
_NO_LIMIT = "gives no number for its limit (type the limit, as in <0.1, to use the sample)"


@dataclass(frozen=True, eq=False)
class Target:
    """The reference values of one column to predict.

    ``values`` holds numbers, or indices into ``classes``, and NaN where a row has no reference.
    For such a row ``exclusion_reasons`` gives the reason, and ``redacted_reasons`` gives it without
    quoting the cell. In a censored row ``values`` holds the limit, and ``censoring`` the side of it
    on which the true value lies. ``unit`` is the unit typed after the numbers, if any.
    """

    name: str
    kind: str
    values: Floats
    exclusion_reasons: NDArray[Any]
    redacted_reasons: NDArray[Any]
    classes: tuple[str, ...] = ()
    censoring: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    unit: str = ""

    def __post_init__(self) -> None:
        if not self.censoring.size:
            object.__setattr__(self, "censoring", np.full(len(self.values), UNCENSORED))

    @property
    def censored(self) -> Bools:
        return self.censoring != UNCENSORED

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The lowest and the highest value that each row's reference allows."""
        return compute_bounds(self.values, self.censoring)

    @classmethod
    def from_numeric_column(cls, columns: Columns, name: str) -> Target:
        """Parse the column ``name`` as a regression target."""
        parsed, cells = columns.parse_references(name), columns.labels(name)
        if parsed.error:
            raise CalibrantError(
                t"{columns.source}: the column '{name}' {parsed.error}.",
                code="ambiguous_references",
                source=columns.source,
            )
        redacted_reasons = np.where(np.isnan(parsed.values), NO_REFERENCE, "").astype(object)
        exclusion_reasons = redacted_reasons.copy()
        for row in np.flatnonzero(columns.find_unreadable_rows(name) & np.isnan(parsed.values)):
            reason = _NO_LIMIT if is_non_detect(cells[row]) else "is not a number"
            if parsed.unit_mismatch[row]:
                reason = (
                    f"lacks the unit of the others ({parsed.unit})"
                    if parsed.unit
                    else "has a unit, and the others have none"
                )
            redacted_reasons[row] = f"the reference {reason}"
            exclusion_reasons[row] = f"the reference '{cells[row]}' {reason}"
        return cls(
            name,
            "quantity",
            parsed.values,
            exclusion_reasons,
            redacted_reasons,
            (),
            parsed.censoring,
            parsed.unit,
        )
