"""The base class of fitted prediction steps."""

from abc import ABC, abstractmethod
from typing import ClassVar

from calibrant.data import Floats
from calibrant.data.compact_repr import CompactRepr


class Operation(CompactRepr, ABC):
    """A fitted step: a frozen dataclass of arrays, JSON scalars, operations or tuples of them.

    ``kind`` and the field names are keys of the model file, so they never change once released.
    """

    kind: ClassVar[str]

    @abstractmethod
    def apply(self, X: Floats) -> Floats:
        """Return the transformed spectra or, for a predictor, one value for each row.

        Rows are independent, and ``X`` is not modified. A row that contains NaN or cannot be
        processed gives NaN, so that one invalid spectrum does not affect the others.
        """

    @abstractmethod
    def describe(self) -> str:
        """Return the arithmetic in one line, precise enough to repeat in a spreadsheet."""
