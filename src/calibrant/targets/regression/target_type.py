"""The regression target type: parsing, censoring and the logarithmic encoding."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.data import CalibrantError, Columns, Floats, Ints, Rows, SampleIndex, Target
from calibrant.data.censoring import UNCENSORED, substitute_limits
from calibrant.data.formatting import format_noun
from calibrant.data.messages import SampleIds
from calibrant.ops import Chain, Exp
from calibrant.quality.gross_errors import GrossErrors, find_gross_errors
from calibrant.targets.base import Encoding, TargetType
from calibrant.targets.regression.evaluator import RegressionEvaluator
from calibrant.targets.regression.finalizer import RegressionFinalizer
from calibrant.targets.regression.imputation import impute_censored
from calibrant.targets.regression.scoring import RegressionScoring, compute_shifted_log
from calibrant.targets.types import TargetOptions

_MIN_MEASURED = 3


@dataclass(frozen=True)
class LogEncoding(Encoding):
    """Fits ``log(y + offset)``."""

    label = "log y"
    offset: float

    def encode(self, y: Floats) -> tuple[Floats, Chain]:
        return compute_shifted_log(y, self.offset), Chain((Exp(self.offset),))


class Regression(TargetType):
    """A numeric target, whose references may be censored."""

    name = "quantity"
    baseline_method = "PLS"
    scoring_class = RegressionScoring
    finalizer_class = RegressionFinalizer
    evaluator_class = RegressionEvaluator

    @classmethod
    def read(cls, columns: Columns, name: str, options: TargetOptions) -> Self:
        target = Target.from_numeric_column(columns, name)
        return cls(target, replace(options, unit=options.unit or target.unit))

    def require_learnable(self, y: Floats, ids: NDArray[Any], source: str) -> None:
        values = self.get_strata(y)
        if np.ptp(values) <= 1e-13 * np.abs(values).max():
            raise CalibrantError(
                t"{source}: every calibration value of '{self.target.name}' is {values[0]:g}. "
                t"A calibration needs samples that differ.",
                code="constant_references",
            )
        if self.get_encoding(y) is None:
            samples, min_offset = SampleIds(ids[y + self.options.log_offset <= 0]), 0 - y.min()
            raise CalibrantError(
                t"{source}: '{self.target.name}' has no logarithm for {samples}. Set log_offset "
                t"above {min_offset:g} under [data] in a study file, or exclude them.",
                code="log_undefined",
            )

    def bind_calibration_rows(self, rows: Ints, index: SampleIndex, source: str) -> Self:
        censored = self.target.censored[rows]
        if censored.any() and (group_count := index.take(~censored).n_groups) < _MIN_MEASURED:
            noun = format_noun(group_count, "sample")
            raise CalibrantError(
                t"{source}: '{self.target.name}' has a measured value, and not a limit, for only "
                t"{group_count} independent calibration {noun}. "
                t"An error needs at least {_MIN_MEASURED}. To predict the side of the limit, "
                t"fit two classes instead.",
                code="too_few_measured_references",
            )
        return self

    def get_replicate_references(self, y: Floats) -> Floats:
        # Unrelated samples share a limit, so it counts as a missing reference.
        return np.where(np.isin(y, self.target.values[self.target.censored]), np.nan, y)

    def find_reference_errors(self, rows: Rows, column: Floats, table_rows: Ints) -> GrossErrors:
        return find_gross_errors(rows, column, table_rows)

    def get_strata(self, y: Floats) -> Floats:
        # ``y`` may be a subset or a permutation, so limits are identified by their value.
        target, censored = self.target, self.target.censored
        censoring = dict(zip(target.values[censored], target.censoring[censored], strict=True))
        return substitute_limits(y, np.array([censoring.get(value, UNCENSORED) for value in y]))

    def impute_references(self, rows: Rows) -> Floats:
        imputed = impute_censored(rows)
        if self.options.transform != "log":
            return imputed
        # A value near zero would be a gross outlier on the logarithmic scale.
        offset = self.options.log_offset
        smallest = np.minimum(rows.y, rows.y[~rows.censored].min(initial=np.inf))
        return np.maximum(imputed, (smallest + offset) / 2 - offset)

    def get_encoding(self, y: Floats, transform: str = "none") -> Encoding | None:
        if "log" not in (self.options.transform, transform):
            return Encoding()
        offset = self.options.log_offset
        return LogEncoding(offset) if y.min() + offset > 0 else None
