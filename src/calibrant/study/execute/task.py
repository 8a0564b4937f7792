"""The unit of parallel work: one branch of candidates, fitted from scratch in one fold."""

from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.base import Training
from calibrant.data import Axis, CalibrantError, Cancelled, Floats, Ints, Monitor
from calibrant.data.messages import Message, SampleIds
from calibrant.evaluate.band_sensitivity import FiniteDifferenceInputs
from calibrant.model.linear import split_linear_operation
from calibrant.ops import Chain, Operation
from calibrant.study.design.candidates import PreprocessingBranch
from calibrant.study.design.outer_folds import Fold
from calibrant.study.design.seeds import derive_seed
from calibrant.study.execute.blas import limit_blas_threads
from calibrant.study.execute.task_results import BranchFit, Failure, ModelFit
from calibrant.study.spec.steps import Step
lazy from calibrant.regress.synthetic_centres import replace_kernel_centres


@dataclass(frozen=True, eq=False)
class SharedSpectra:
    """The data that all tasks of an input share. Each worker receives it once."""

    X: Floats
    axis: Axis
    ids: NDArray[np.str_]
    weights: Floats | None = None


class _NoteCollector(Monitor):
    """Collects a method's notes for the report, and takes cancellation from the parent monitor."""

    def __init__(self, parent: Monitor) -> None:
        self.notes: list[str] = []
        self._parent = parent

    def note(self, note: Message) -> None:
        self.notes.append(note.format_for_cli())

    def cancelled(self) -> bool:
        return self._parent.cancelled()


@dataclass(frozen=True, eq=False)
class Task:
    """Fits ``branch`` on the training rows of ``fold``, and predicts its validation rows."""

    plan_index: int
    input: str
    fold: Fold
    branch: PreprocessingBranch
    seed: int
    is_detailed: bool = False  # also return what the report shows of each model
    keeps_models: bool = False
    computes_band_slopes: bool = False  # also return each model's sensitivity to each band
    replaces_centres: bool = False  # return kernels on scores with synthetic centres

    @cached_property
    def family(self) -> tuple[object, ...]:
        """A key shared by tasks that differ only in their fold, and so take about as long."""
        return type(self).__name__, self.plan_index, self.branch.identity

    @cached_property
    def key(self) -> str:
        """The key of this task's result in the checkpoint."""
        models = [model.identity for model in self.branch.models]
        options = self.keeps_models, self.replaces_centres
        return repr((*self.family, models, self.fold.name, *options))

    def run(self, spectra: SharedSpectra, monitor: Monitor | None = None) -> BranchFit:
        """Fit the branch on one BLAS thread. An error of a method becomes a ``Failure``."""
        start = perf_counter()
        with limit_blas_threads(), np.errstate(all="ignore"):
            try:
                fit = self._fit_branch(spectra, monitor or Monitor())
            except Exception as error:
                fit = BranchFit((_to_failure(error),) * len(self.branch.models))
        return replace(fit, key=self.key, seconds=perf_counter() - start)

    def _fit_branch(self, spectra: SharedSpectra, monitor: Monitor) -> BranchFit:
        fold, branch, collector = self.fold, self.branch, _NoteCollector(monitor)
        X, (y, decoder) = np.asarray(spectra.X), branch.encoding.encode(fold.y)
        weights = None if spectra.weights is None else spectra.weights[fold.train]
        data = Training(
            X[fold.train], y, spectra.axis, index=fold.index, weights=weights, monitor=collector
        )
        # A fit on all rows often predicts the same rows, and a copy of a large library may not fit
        # in memory.
        same_rows = np.array_equal(fold.validation, fold.train)
        X_validation, positions = data.X if same_rows else X[fold.validation], spectra.axis.values
        perturbations = (
            FiniteDifferenceInputs.from_spectra(data.X) if self.computes_band_slopes else None
        )
        selected, history = None, {}
        preceding: list[Operation] = []
        for step in branch.steps:
            estimator = self._fit_step(step, data)
            preceding.append(estimator.operation_)
            data = replace(data, X=estimator.operation_.apply(data.X), axis=estimator.axis_out_)
            X_validation = data.X if same_rows else estimator.operation_.apply(X_validation)
            perturbations = perturbations and replace(
                perturbations, X=estimator.operation_.apply(perturbations.X)
            )
            _require_finite(data.X, fold.train, spectra, step)
            if step is branch.selection:
                selected, history = data.axis.values, estimator.history_
            else:
                positions = data.axis.values
        members: list[ModelFit | Failure] = []
        notes = tuple(collector.notes)
        for step in branch.models:
            monitor.raise_if_cancelled()
            collector.notes.clear()
            try:
                fit = self._fit_model(
                    step, data, collector, X_validation, perturbations, preceding, decoder
                )
                if not self.is_detailed:
                    _require_finite(fit.predicted, fold.validation, spectra, step)
                members.append(fit)
            except Exception as error:
                members.append(_to_failure(error))
        result = BranchFit(tuple(members), selected_positions=selected)
        if not self.is_detailed:
            return result
        return replace(result, positions=positions, history=history, notes=notes)

    def _fit_model(
        self,
        step: Step,
        data: Training,
        collector: _NoteCollector,
        X_validation: Floats,
        perturbations: FiniteDifferenceInputs | None,
        preceding: list[Operation],
        decoder: Chain,
    ) -> ModelFit:
        model = self._fit_step(step, data)
        learned = model.operation_
        if self.replaces_centres:
            learned = replace_kernel_centres(learned, data.X, data.samples)
        operation = Chain((learned, *decoder.steps))
        predicted = operation.apply(X_validation).reshape(len(X_validation), -1)
        if not self.is_detailed:
            slopes = (
                perturbations.compute_slopes(operation.apply(perturbations.X))
                if perturbations
                else None
            )
            return ModelFit(predicted, band_slopes=slopes)
        tuning = model.get_tuning()
        return ModelFit(
            predicted,
            Chain((*preceding, *operation.steps)) if self.keeps_models else None,
            split_linear_operation(operation) is not None,
            data.X.shape[1],
            tuning.settings,
            tuning.history,
            # An error on a transformed scale is not comparable with the other errors.
            None if self.branch.encoding.label else tuning.error,
            tuning.path(X_validation) if tuning.path else None,
            tuple(collector.notes),
        )

    def _fit_step(self, step: Step, data: Training) -> Any:
        return self._build_estimator(step).learn(_drop_unsupported_weights(step, data))

    def _build_estimator(self, step: Step) -> Any:
        """Build the estimator of ``step``, seeded by the study, fold, run and step."""
        scheme, identity = self.branch.inner_cv, (self.seed, self.fold.name, self.branch.run)
        cv = scheme and scheme.build(random_state=derive_seed(*identity, scheme.identity))
        return step.build(cv=cv, random_state=derive_seed(*identity, step.identity))


@dataclass(frozen=True, eq=False)
class TestTunedTask(Task):
    """A task that tunes on the test set, as some papers do.

    The training rows of its fold are the calibration rows followed by the test rows.
    """

    def _fit_step(self, step: Step, data: Training) -> Any:
        rows = np.arange(len(data.X))
        cal, test = np.split(rows, [len(rows) - len(self.fold.validation)])
        estimator, data = self._build_estimator(step), _drop_unsupported_weights(step, data)
        if step.has_parameter("cv"):
            estimator.set_params(cv=[(cal, test)]).learn(data)
            if step is self.branch.selection:
                return estimator
            estimator = self._build_estimator(step).set_params(**estimator.best_params_)
        return estimator.learn(data.take(cal))


def _drop_unsupported_weights(step: Step, data: Training) -> Training:
    """Return ``data`` without weights if ``step`` does not support them, as a selector does not."""
    return data if step.takes_weights or data.weights is None else replace(data, weights=None)


def _require_finite(values: Floats, rows: Ints, spectra: SharedSpectra, step: Step) -> None:
    if (non_finite := ~np.isfinite(values).all(axis=1)).any():
        samples = SampleIds(dict.fromkeys(spectra.ids[rows[non_finite]]), 4)
        raise CalibrantError(
            t"{step.method} gave no number for {samples}.", code="non_finite_output"
        )


def _to_failure(error: Exception) -> Failure:
    # These errors are not caused by the candidate, so the final model must not depend on them.
    if isinstance(error, MemoryError | Cancelled):
        raise error
    if isinstance(error, CalibrantError):
        return Failure(error.message.format_for_cli())
    return Failure(f"{type(error).__name__}: {error}")
