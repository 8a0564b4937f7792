"""The results that a task returns."""

from dataclasses import dataclass, field

from calibrant.base import Setting
from calibrant.data import Floats, Tables
from calibrant.ops import Chain


@dataclass(frozen=True)
class Failure:
    """A model that raised an exception, with the text that tables show for it."""

    error: str


@dataclass(frozen=True, eq=False)
class ModelFit:
    """One model's result in one fold. ``predicted`` has shape (validation rows, outputs).

    Only a fit on all calibration rows sets the fields from ``operation`` to ``notes``.
    """

    predicted: Floats
    operation: Chain | None = None
    is_linear: bool = False
    n_variables: int = 0
    settings: dict[str, Setting] = field(default_factory=dict)
    history: Tables = field(default_factory=dict)
    inner_cv_error: float | None = None
    component_path: Floats | None = None  # (rows, component counts), on the tuning scale
    notes: tuple[str, ...] = ()
    band_slopes: Floats | None = None  # sensitivity to each band, in some folds only


@dataclass(frozen=True, eq=False)
class BranchFit:
    """One task's result, with an entry in ``members`` for each model of its branch.

    Only a fit on all calibration rows sets the fields after ``selected_positions``.
    """

    members: tuple[ModelFit | Failure, ...]
    key: str = ""
    seconds: float = 0.0
    selected_positions: Floats | None = None  # None without a selection
    positions: Floats | None = None  # the axis after the pretreatment
    history: Tables = field(default_factory=dict)
    notes: tuple[str, ...] = ()
