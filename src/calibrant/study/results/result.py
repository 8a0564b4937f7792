"""The result of a study, as tables. Errors are predicted minus reference, in original units."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from calibrant.base import Setting
from calibrant.data import Axis, CalibrantError, Floats, Tables, format_suggestion
from calibrant.data.messages import to_message
from calibrant.evaluate.anova import Anova
from calibrant.evaluate.detection_limits import DetectionLimits
from calibrant.evaluate.screens import ScreenResult
from calibrant.evaluate.srd import Ranking
from calibrant.model import Calibration
from calibrant.model.provenance import anonymise_provenance
from calibrant.study.results.summary import RunSummary, TargetOutcome, TargetSummary
from calibrant.study.results.verdict import Grade, Origin, make_verdict_messages
from calibrant.study.spec.files import dump_study, strip_directories
from calibrant.study.spec.schema import DataCleaningRecord, Study
from calibrant.targets.types import Explanation, Metrics

# Names in the ``candidate`` column of every study, beside those of the search.
FINAL = "Final model"
FINAL_LINEAR = "Final linear model"


@dataclass(frozen=True, eq=False, repr=False)
class CandidateDetail:
    """One candidate as fitted on all calibration rows.

    The histories are the estimators' ``history_``. For PLS and PCR with a test set, the model's
    ``components`` table also has an ``rmsep`` column, which is not used for tuning.
    """

    method: str  # its name without the number of its run
    selected_positions: Floats | None  # None without a selection
    selection_history: Tables
    model_history: Tables
    settings: dict[str, Setting]
    selection_frequency: dict[str, Floats] | None  # position, and share of the outer folds
    is_log_scale: bool = False  # the errors in the histories are those of log y

    def __repr__(self) -> str:
        return f"<Detail of {self.method}>"


@dataclass(frozen=True, eq=False, repr=False)
class TargetResult(TargetOutcome):
    """The summary, models and tables of one target in one measurement mode.

    Like a saved target, it has ``name``, ``cv``, ``test``, ``verdict``, ``usable``, ``headline``,
    ``findings`` and ``concerns``. The columns below are those of a regression target.

    Attributes
    ----------
    summary : TargetSummary
        What ``summary.json`` stores for this target.
    samples : DataFrame
        A row for each row of ``X``: sample, role (cal, test), group, fold, reference, predicted
        (by the final model, cross-fitted for cal rows), fitted (cal), linear, lower and upper
        (test), t2, q, status and reason (of the outlier detector), censoring (-1 or 1 where
        reference is an upper or a lower limit), reported (such as <0.1, if any row is censored),
        screened, scan.
    candidates : DataFrame
        Sorted by rmsecv, failures last: candidate, pretreatment, selection, model, inner_cv, run,
        rmsecv, q2, rmsec, r2_cal, rmsep, r2_test, r_test, rpd (test if any, else CV), own_rmsecv
        (the inner, optimistic error), srd, n_variables, n_components, settings, linear, weight (in
        the final model), baseline, error (empty unless it failed).
    predictions : DataFrame
        A long table: candidate, row, sample, role (cv, test), repeat, fold, reference, predicted.
        The candidates include "Final model" and "Final linear model".

    Examples
    --------
    >>> result = calibrant.fit(calibrant.demo_data(), "fat", preset="quick")  # doctest: +SKIP
    >>> result.target("fat").verdict.usable  # doctest: +SKIP
    True
    """

    summary: TargetSummary

    # The data.
    axis: Axis
    quantity: str | None  # the signal type, such as absorbance
    X: Floats
    y: Floats  # reference values, or class codes
    is_averaged: bool  # replicate scans were averaged before fitting
    cleaning_record: DataCleaningRecord  # the detected groups, and the rows set aside
    left_out_counts: dict[str, int]  # by cause

    # The models: predictors of the target type, such as TargetModel.
    model: Any
    linear_model: Any
    pls_model: Any  # the best PLS, whose metrics are classical_cv and classical_test
    is_linear: bool  # the final model is the linear model
    best_candidate: str  # the candidate with the largest weight in the final model

    # The tables.
    samples: pd.DataFrame
    candidates: pd.DataFrame
    predictions: pd.DataFrame
    pretreated: pd.DataFrame  # some rows of ``X`` after the best candidate's pretreatment
    outlier_candidates: pd.DataFrame  # sample, row, reason
    paper_candidates: pd.DataFrame | None  # candidate, rmsep, paper_rmsep

    # The diagnostics.
    details: dict[str, CandidateDetail]
    explanation: Explanation | None  # regression only
    checks: dict[str, pd.DataFrame]  # of the final model, and of the others where they differ
    detection: DetectionLimits | None  # of the linear model
    rankings: dict[str, Ranking]  # over cv, test and both
    screens: dict[str, ScreenResult]  # by name, on the calibration rows
    classification_details: Any  # what the target type adds for its report

    def __repr__(self) -> str:
        return repr(self.summary)

    def _get_summary(self) -> TargetSummary:
        return self.summary

    @property
    def name(self) -> str:
        """The name of the target."""
        return self.summary.name

    @property
    def target(self) -> str:
        """The same as ``name``."""
        return self.name

    @property
    def kind(self) -> str:
        """The name of the target type."""
        return self.summary.kind

    @property
    def unit(self) -> str:
        """The unit of the reference values, or an empty string."""
        return self.summary.unit

    @property
    def mode(self) -> str:
        """The name of the measurement mode."""
        return self.summary.mode

    @property
    def grade(self) -> Grade:
        """The verdict's grade: ``good``, ``rough`` or ``unusable``."""
        return self.summary.grade

    @property
    def scores(self) -> dict[str, Metrics]:
        """The metrics by evaluation, with the keys of ``summary.json``: cv, test and so on."""
        return self.summary.metrics

    @property
    def comparisons(self) -> pd.DataFrame:
        """The tests against the baselines.

        The columns are against (mean, PLS), on (cv, test), rmse, other_rmse, tested (the metric of
        p_value), p_value, better and outcome (better, worse, undecided).
        """
        return pd.DataFrame(self.summary.comparisons)

    @property
    def left_out(self) -> pd.DataFrame:
        """The sample and the reason of each row that was left out."""
        rows = [(entry.sample, entry.reason) for entry in self.summary.left_out]
        return pd.DataFrame(rows, columns=["sample", "reason"])

    @property
    def update(self) -> pd.DataFrame | None:
        """After an update: samples (new, earlier, test), n, and the three models' errors."""
        return None if self.summary.update is None else pd.DataFrame(self.summary.update)

    def extend(
        self,
        origin: Origin,
        *,
        findings: Iterable[str] = (),
        warnings: Iterable[str] = (),
        metrics: Mapping[str, Metrics] | None = None,
        update: pd.DataFrame | None = None,
    ) -> TargetResult:
        """Return a copy with the messages, metrics and ``update`` table of the stage ``origin``."""
        messages = make_verdict_messages(origin, findings=findings, warnings=warnings)
        changes = {
            "messages": (*self.summary.messages, *messages),
            "metrics": {**self.summary.metrics, **(metrics or {})},
            "update": self.summary.update if update is None else update.to_dict("records"),
        }
        return replace(self, summary=self.summary.model_copy(update=changes))


@dataclass(frozen=True, eq=False)
class StudyResult:
    """The result of each target in each measurement mode, and what they share."""

    study: Study
    targets: list[TargetResult]
    anovas: dict[str, Anova]  # by title, pooled over targets
    record: dict[str, Any]  # created, source, data_hash, versions
    notes: tuple[str, ...]

    @property
    def modes(self) -> list[str]:
        return list(dict.fromkeys(result.mode for result in self.targets))

    @property
    def provenance(self) -> dict[str, Any]:
        """``record``, with every setting and each sample that was left out."""
        left_out = [
            {"sample": sample, "target": result.target, "mode": result.mode, "reason": reason}
            for result in self.targets
            for sample, reason in result.left_out.itertuples(index=False)
        ]
        return self.record | {
            "study": dump_study(strip_directories(self.study)),
            "left_out": left_out,
        }

    @property
    def checks(self) -> pd.DataFrame:
        """The standards' checklists of all models, after the columns target, mode and model."""
        tables = {
            (result.target, result.mode, model): table
            for result in self.targets
            for model, table in result.checks.items()
        }
        joined = pd.concat(tables, names=["target", "mode", "model"])
        return joined.reset_index(level=[0, 1, 2]).reset_index(drop=True)

    def build_summary(self, files: list[str]) -> RunSummary:
        """Return the summary of a run whose result directory may hold ``files``."""
        return RunSummary(
            study=self.study.name,
            modes={
                mode: {result.target: result.summary for result in self._get_mode_results(mode)}
                for mode in self.modes
            },
            notes=tuple(map(to_message, self.notes)),
            provenance=self.record,
            files=files,
        )

    def target(self, name: str | None = None, mode: str | None = None) -> TargetResult:
        """Return the result of one target.

        Parameters
        ----------
        name : str, optional
            The target. The default is the first.
        mode : str, optional
            The measurement mode. The default is the first.

        Returns
        -------
        TargetResult
        """
        by_name = {result.target: result for result in self._get_mode_results(mode)}
        if name is not None and name not in by_name:
            raise CalibrantError(
                t"No target '{name}' was fitted. {format_suggestion(name, by_name)}",
                code="unknown_target",
            )
        return by_name[name] if name else next(iter(by_name.values()))

    def build_calibration(
        self, mode: str | None = None, *, linear: bool = False, pls: bool = False
    ) -> Calibration | None:
        """Return the final, linear or PLS models of ``mode``, or None if no target has one."""
        results = self._get_mode_results(mode)
        attribute = "pls_model" if pls else "linear_model" if linear else "model"
        models = {
            result.target: model
            for result in results
            if (model := getattr(result, attribute)) is not None
        }
        if not models:
            return None
        # A model file is passed on to others, so it stores counts instead of sample IDs.
        left_out = [
            {"target": result.target, "reason": cause, "count": count}
            for result in results
            for cause, count in result.left_out_counts.items()
        ]
        units = {result.target: result.unit for result in results if result.unit}
        provenance = anonymise_provenance(self.provenance | {"left_out": left_out, "units": units})
        return Calibration(results[0].axis, results[0].quantity, models, provenance)

    def _get_mode_results(self, mode: str | None) -> list[TargetResult]:
        if mode is not None and mode not in self.modes:
            raise CalibrantError(
                t"There is no input '{mode}'. {format_suggestion(mode, self.modes)}",
                code="unknown_mode",
            )
        return [result for result in self.targets if result.mode == (mode or self.modes[0])]
