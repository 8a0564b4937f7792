"""Types of the arguments that several commands accept."""

from collections.abc import Iterable, Mapping, Sequence

from calibrant.io.input_file import Readable
from calibrant.io.write import FilePath
from calibrant.model import Calibration

type ModelSource = Calibration | FilePath
"""A model, or the path of a ``.calibrant`` file."""

type ReadOption = str | int | bool | Readable | None
"""The value of an option of ``calibrant.read``."""

type AxisRanges = str | Sequence[float] | Sequence[str | Sequence[float]]
"""``"LOW:HIGH"``, a pair of limits, or a list of either."""

type Names = str | Iterable[str]
"""One name or several."""

type Decimals = int | str | Iterable[str] | Mapping[str, int | str]
"""A number of decimals or ``"auto"``: for all targets, as ``"TARGET=N"``, or by target."""
