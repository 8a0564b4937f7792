"""The records that a study and a target type exchange."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import pandas as pd
from numpy.typing import NDArray

from calibrant.data import Axis, Bools, Floats, Ints, Rows
from calibrant.data.messages import Message
from calibrant.evaluate.band_sensitivity import BandSensitivity
from calibrant.model import Predictor
from calibrant.ops import Chain

type Metrics = dict[str, Any]
type ModelRole = Literal["final", "naive", "baseline", "linear", "classical", "paper"]


class Scope(NamedTuple):
    """The model and the rows of a set of metrics. ``rows`` is cv, test or a variant of those."""

    model: ModelRole
    rows: str


type Scores = dict[Scope, Metrics]
CV, TEST = Scope("final", "cv"), Scope("final", "test")


@dataclass(frozen=True)
class TargetOptions:
    """The study's settings for reading and encoding a target."""

    transform: str = "none"
    log_offset: float = 0.0
    unit: str = ""
    genuine: str | None = None
    alpha: float = 0.05


@dataclass(frozen=True, eq=False)
class EnsembleMember:
    """A candidate in a final model. ``cv_predictions`` has shape (repeats, rows, outputs)."""

    name: str
    operation: Chain
    cv_predictions: Floats
    technique: str | None
    n_components: int
    scale: bool


@dataclass(frozen=True, eq=False)
class FinalFit:
    """A weighted selection of candidates, and the calibration rows that it was made on.

    ``cv_predictions`` (repeats, rows, outputs) are cross-fitted, and ``fitted`` come from the final
    weights. ``scans`` are the spectra as measured, and ``scan_rows`` gives the row that each was
    averaged into. ``channel_mask`` marks the channels that are not cropped. ``interval_scale`` is
    the factor by which the error of later samples exceeds the cross-validated one.
    ``training_values`` is ``rows.y`` with the values that were imputed for censored rows.
    """

    members: list[EnsembleMember]
    weights: Floats
    rows: Rows
    train_mask: Bools
    folds: Ints
    cv_predictions: Floats
    fitted: Floats
    scans: Floats
    scan_rows: Ints
    axis: Axis
    channel_mask: Bools | None
    interval_scale: float
    training_values: Floats

    @property
    def description(self) -> str:
        if len(self.members) == 1:
            return self.members[0].name
        fractions = zip(self.members, self.weights / self.weights.sum(), strict=True)
        parts = "; ".join(f"{fraction:.0%} {member.name}" for member, fraction in fractions)
        return f"a blend of {len(self.members)} models: {parts}"


class PredictorFit(Protocol):
    """A predictor to save, with whatever its target type retains about the training rows."""

    @property
    def model(self) -> Predictor: ...


@dataclass(frozen=True, eq=False)
class CandidateScores:
    """Each candidate's metrics, which are empty if it failed, and its held-out predictions."""

    cv: list[Metrics]
    calibration: list[Metrics]
    test: list[Metrics]
    inner_cv_errors: list[float | None]
    cv_predictions: Floats
    rows: Rows


class DummyComparison(NamedTuple):
    """A test against the dummy predictor: the key of the tested metric, and its p-value."""

    metric: str
    p_value: float


@dataclass(frozen=True)
class ModelComparison:
    """The whole procedure against the dummy predictor or the baseline, ``on`` cv or test rows.

    ``p_value`` tests the difference of the two errors, unless ``metric`` names another metric of
    the final model.
    """

    against: ModelRole
    on: str
    p_value: float
    outcome: Literal["better", "worse", "undecided"]
    metric: str = ""


@dataclass(frozen=True, eq=False)
class AssessmentInput:
    """The input of an assessment. ``warnings`` are the study's, which apply to any target type.

    ``details`` is the result of ``Finalizer.compute_details``. ``level_labels`` has each label
    column's cell for every row of ``samples``.
    """

    scores: Scores
    comparisons: list[ModelComparison]
    samples: pd.DataFrame
    n_groups: int
    linear_name: str | None
    is_linear: bool
    checks: pd.DataFrame
    warnings: tuple[Message, ...]
    details: Any = None
    baseline_name: str = ""
    level_labels: dict[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Verdict:
    """A target type's assessment of the final model."""

    grade: Literal["good", "rough", "unusable"]
    headline: Message
    findings: tuple[Message, ...] = ()
    concerns: tuple[Message, ...] = ()

    @property
    def usable(self) -> bool:
        return self.grade != "unusable"


@dataclass(frozen=True, eq=False)
class ExplanationInput:
    """The input of ``Finalizer.explain_model``.

    ``sample_codes`` and ``group_names`` have an entry for each row of the sample table ``samples``.
    ``fold_slopes`` has the ensemble's band slopes in each sensitivity fold. ``linear_operation``
    is the best linear model, if any, and ``linear_positions`` are those of its variables.
    """

    fit: FinalFit
    samples: pd.DataFrame
    sample_codes: Ints
    group_names: pd.Series
    fold_slopes: list[Floats]
    linear_operation: Chain | None
    linear_positions: Floats | None


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The bands that a regression model responds to, and the distribution of its errors.

    ``coefficients`` (position, coefficient) are the linear model's, after its pretreatment.
    ``by_range`` has the columns low and high, and ``by_group`` has group. Both continue with role
    (cal, test), n, rmse and bias, from held-out predictions of the uncensored rows.
    """

    influence: BandSensitivity | None
    coefficients: pd.DataFrame | None
    by_range: pd.DataFrame
    by_group: pd.DataFrame

    def __repr__(self) -> str:
        return f"The most influential bands:\n{self.influence}"
