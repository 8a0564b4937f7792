"""Spectra with their axis, sample IDs, reference values and labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data.arrays import Bools, Floats, Ints
from calibrant.data.axis import Axis
from calibrant.data.columns import Columns
from calibrant.data.errors import CalibrantError, format_list, format_suggestion

QUANTITIES = ("absorbance", "transmittance", "reflectance", "kubelka-munk", "intensity")


@dataclass(frozen=True)
class Origin:
    """The files that a dataset was read from, reference tables included, and the reading options.

    No output may overwrite ``files``, and a study records ``options``.
    """

    files: tuple[Path, ...] = ()
    options: Mapping[str, str | int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Spectra with one row per scan. Rows with the same ID are replicate scans of one sample.

    Parameters
    ----------
    X : array of shape (n_scans, n_variables)
        The spectra. Fitting rejects NaN; predicting flags only the rows that contain it.
    axis : Axis
        The positions of the columns of ``X``.
    ids : array of shape (n_scans,)
        Sample IDs, stored as text.
    columns : DataFrame, optional
        Reference values and labels. Readers leave the cells as text, with a decimal point in
        numbers, so that a lot ``007`` and a result ``<0.05`` survive until their use is known.
    quantity : str, optional
        The signal type, such as "absorbance" or "reflectance".
    source : str
        The name of the data in messages.
    notes : tuple of str
        What the reader skipped or assumed.
    id_column : str
        The header of the ID column.
    origin : Origin
        The files and options that the data were read with.
    metadata : tuple of str
        The columns that describe the measurement, which are not offered as targets.
    row_sources : array of shape (n_scans,), optional
        For each row, the path argument of ``read`` that it came from.

    Examples
    --------
    >>> data = Dataset([[0.1, 0.2], [0.3, 0.4]], Axis([1100, 1102], "nm"), ["A", "B"])
    >>> list(data.spectra.columns)
    ['1100 nm', '1102 nm']
    """

    X: Floats
    axis: Axis
    ids: NDArray[Any]
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)
    quantity: str | None = None
    source: str = "the data"
    notes: tuple[str, ...] = ()
    id_column: str = "sample"
    origin: Origin = Origin()
    metadata: tuple[str, ...] = ()
    row_sources: NDArray[Any] | None = None

    def __post_init__(self) -> None:
        X = np.ascontiguousarray(self.X, dtype=np.float64)
        ids = np.array([str(name) for name in self.ids], dtype=object)
        columns = self.columns if self.columns.shape[1] else pd.DataFrame(index=range(len(ids)))
        if X.shape != (len(ids), len(self.axis)) or len(columns) != len(ids):
            raise CalibrantError(
                t"{self.source}: spectra of shape {X.shape} do not fit {len(ids)} IDs, "
                t"{len(columns)} rows of references and an axis of {len(self.axis)} points.",
                code="shape_mismatch",
            )
        if self.quantity is not None and self.quantity not in QUANTITIES:
            raise CalibrantError(
                t"Unknown quantity '{self.quantity}'. "
                t"{format_suggestion(self.quantity, QUANTITIES)}",
                code="unknown_quantity",
            )
        if self.row_sources is not None and len(self.row_sources) != len(ids):
            # ``replace`` merged or added rows.
            object.__setattr__(self, "row_sources", None)
        object.__setattr__(self, "X", X)
        object.__setattr__(self, "ids", ids)
        object.__setattr__(self, "columns", columns.reset_index(drop=True))

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return (
            f"<Dataset: {len(self)} spectra of {self.axis}; columns: {format_list(self.columns)}>"
        )

    @property
    def spectra(self) -> pd.DataFrame:
        """``X`` as a DataFrame with the axis in its column labels, as estimators take it."""
        index = pd.Index(self.ids, name="sample")
        return pd.DataFrame(self.X, index=index, columns=self.axis.labels)

    def take(self, rows: Ints | Bools | slice) -> Dataset:
        """Return a dataset of the selected ``rows``: indices, a mask or a slice."""
        sources = None if self.row_sources is None else self.row_sources[rows]
        return replace(
            self,
            X=self.X[rows],
            ids=self.ids[rows],
            columns=self.columns.iloc[rows],
            row_sources=sources,
        )

    @property
    def table(self) -> Columns:
        """``columns``, with the sample IDs as one more column."""
        columns = Columns(self.columns, self.source)
        if self.id_column in columns:
            return columns
        return Columns(self.columns.assign(**{self.id_column: self.ids}), self.source)

    @property
    def numeric_columns(self) -> list[str]:
        numeric = Columns(self.columns, self.source).list_numeric_columns()
        return [name for name in numeric if name not in self.metadata]

    def resolve_column_name(self, name: str) -> str:
        """Return the column name that matches ``name``, ignoring letter case and extra spaces."""
        return self.table.resolve_name(name)

    def labels(self, name: str) -> NDArray[Any]:
        """Return the column ``name`` as stripped text. Empty cells are empty strings."""
        return self.table.labels(name)

    def reference(self, name: str) -> Floats:
        """Return the column ``name`` as numbers, with NaN where a cell holds no exact number."""
        return self.table.reference(name)

    def find_unreadable_rows(self, name: str) -> Bools:
        """Return the mask of non-empty cells in column ``name`` that are not an exact number."""
        return self.table.find_unreadable_rows(name)
