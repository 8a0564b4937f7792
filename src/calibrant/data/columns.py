"""The reference and label columns of a table, stored as text until their use is known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data.arrays import Bools, Floats, Ints
from calibrant.data.missing_values import is_missing_number
from calibrant.data.name_matching import find_matching_names, require_name
from calibrant.data.references import ParsedReferences, parse_references


@dataclass(frozen=True, eq=False)
class Columns:
    """A table whose columns are looked up regardless of letter case and extra spaces."""

    frame: pd.DataFrame
    source: str

    def __contains__(self, name: str) -> bool:
        return bool(find_matching_names(name, map(str, self.frame.columns)))

    def take(self, rows: Ints) -> Columns:
        return Columns(self.frame.iloc[rows], self.source)

    def resolve_name(self, name: str) -> str:
        """Return the column name that matches ``name``, or raise ``CalibrantError``."""
        return require_name(name, map(str, self.frame.columns), self.source, "column")

    def labels(self, name: str) -> NDArray[Any]:
        """Return a column as stripped text. Empty cells are empty strings."""
        cells = self.frame[self.resolve_name(name)].tolist()
        return np.array(["" if pd.isna(cell) else str(cell).strip() for cell in cells], object)

    def parse_references(self, name: str) -> ParsedReferences:
        """Parse a column as a quantity, with its unit and its censored values."""
        return parse_references(self.labels(name).tolist())

    def reference(self, name: str) -> Floats:
        """Return a column as numbers, with NaN where a cell is empty or not an exact number."""
        return self.parse_references(name).exact_values

    def list_numeric_columns(self) -> list[str]:
        """Return the columns that have at least as many numbers as other non-empty cells."""
        return [name for name in map(str, self.frame) if self._is_numeric(name)]

    def find_unreadable_rows(self, name: str) -> Bools:
        """Return the mask of non-empty cells that are not an exact number, such as ``<0.05``."""
        return self._get_non_missing_mask(name) & np.isnan(self.reference(name))

    def _get_non_missing_mask(self, name: str) -> Bools:
        return np.array([not is_missing_number(cell) for cell in self.labels(name)], dtype=bool)

    def _is_numeric(self, name: str) -> bool:
        parsed = self.parse_references(name)
        is_number = np.isfinite(parsed.values)
        text_count = (self._get_non_missing_mask(name) & ~is_number).sum()
        return bool(np.isfinite(parsed.exact_values).any() and is_number.sum() >= text_count)
