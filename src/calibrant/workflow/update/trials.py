"""Refits with several weights for the new samples, each scored on held-out new samples."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from calibrant.data import Bools, CalibrantError, Dataset, Floats
from calibrant.evaluate.evaluator import Evaluator
from calibrant.model import Calibration
from calibrant.model.predictor import get_censoring
from calibrant.split.cross_fitting import apply_out_of_fold_selection
from calibrant.study.design.filters import compute_scan_numbers
from calibrant.study.design.inputs import CAL
from calibrant.study.results.result import StudyResult, TargetResult
from calibrant.study.spec.files import update_study
from calibrant.study.spec.schema import Study
from calibrant.workflow.update.merge import MergedData

WEIGHT_COLUMN = "update weight"
MIN_SAMPLE_COUNT, MIN_FOLD_COUNT = 10, 2
# A weight must lower the new samples' RMSE to this fraction, and by more than a standard error
# where there are enough groups to estimate one.
_MAX_ERROR_RATIO, _MIN_STANDARD_ERROR_GROUPS = 0.95, 5
# Each further trial costs a whole study, so the last one must have reached this RMSE ratio.
_NEXT_TRIAL_ERROR_RATIO = 0.9
_KEY_COLUMNS = ["sample", "scan", "group", "fold", "reference"]


@dataclass(frozen=True, eq=False)
class Trial:
    """A refit in which the new rows have ``weight``.

    ``new_losses`` has a row for each target and new scan. Its columns are target, sample, scan,
    group, fold, reference, censoring, the previous model's ``error``, and the losses of that model
    (``earlier``), of it ``corrected`` for its bias, and of the ``updated`` one.
    """

    weight: float
    data: Dataset
    result: StudyResult
    new_losses: pd.DataFrame

    @property
    def method(self) -> str:
        if self.weight == 1:
            return "plain refit"
        return f"refit with new samples at weight {self.weight:g}"


@dataclass(frozen=True, eq=False)
class Updater:
    """Runs the trials of one update. ``evaluators`` are those of the ``parent`` model."""

    merged: MergedData
    study: Study
    parent: Calibration
    evaluators: dict[str, Evaluator]
    run: Callable[[Dataset, Dataset | None, Study], StudyResult]

    def run_trials(self) -> list[Trial]:
        """Return the unweighted refit, followed by any weighted ones that are worth trying."""
        trials = [unweighted := self._run_trial(1.0)]
        if not self._can_tune_weight(unweighted):
            return trials
        n_new = self.count_new_samples(unweighted)
        balancing_weight = (
            max(target.scores["cv"]["n"] for target in unweighted.result.targets) / n_new - 1
        )
        balancing_weight = min(
            balancing_weight,
            *(evaluator.max_sample_weight for evaluator in self.evaluators.values()),
        )
        if balancing_weight > 2 and self._supports_weights():
            trials.append(self._run_trial(round(balancing_weight**0.5, 1)))
            if _compute_relative_losses(trials).iloc[:, 1].mean() < _NEXT_TRIAL_ERROR_RATIO**2:
                trials.append(self._run_trial(round(balancing_weight, 1)))
        return trials

    def count_new_samples(self, trial: Trial) -> int:
        """Return the largest number of new samples that any target has."""
        by_target = trial.new_losses.groupby("target")
        counts = (self.evaluators[str(name)].count_samples(rows) for name, rows in by_target)
        return max(counts, default=0)

    def compute_new_row_mask(self, target: TargetResult) -> Bools:
        """Return the mask of new rows in the sample table of ``target``."""
        ids, new = self.merged.data.ids, self.merged.is_new
        scans = pd.MultiIndex.from_arrays([ids, compute_scan_numbers(ids)])[new]
        return pd.MultiIndex.from_frame(target.samples[["sample", "scan"]]).isin(scans)

    def predict_with_parent(self, target: TargetResult, rows: Bools) -> pd.DataFrame:
        """Return ``rows`` of the sample table with the parent model's prediction and status."""
        predictions = self.parent.target(target.target).assess(target.X[rows])
        columns = {name: predictions[name].to_numpy() for name in ("predicted", "status")}
        return target.samples[rows].assign(**columns)

    def _can_tune_weight(self, unweighted: Trial) -> bool:
        by_target = unweighted.new_losses.groupby("target")
        return any(can_tune_weight(rows, self.evaluators[str(name)]) for name, rows in by_target)

    def _supports_weights(self) -> bool:
        models = (model for block in self.study.search for model in block.models)
        return any(model.takes_weights for model in models)

    def _run_trial(self, weight: float) -> Trial:
        data, study = self.merged.data, self.study
        if weight != 1:
            base_weights = (
                data.reference(study.data.weight) if study.data.weight else np.ones(len(data))
            )
            weights = np.nan_to_num(base_weights, nan=1.0) * np.where(
                self.merged.is_new, weight, 1.0
            )
            data = replace(data, columns=data.columns.assign(**{WEIGHT_COLUMN: weights}))
            study = update_study(study, data={"weight": WEIGHT_COLUMN})
        result = self.run(data, self.merged.test, study)
        new = pd.concat(map(self._score_new_rows, result.targets), ignore_index=True)
        if new.empty and not self.merged.corrections:
            raise CalibrantError(
                "None of the new samples can calibrate. Check their references.",
                code="no_usable_new_samples",
            )
        return Trial(weight, data, result, new)

    def _score_new_rows(self, target: TargetResult) -> pd.DataFrame:
        rows = self.compute_new_row_mask(target) & (target.samples["role"] == CAL).to_numpy()
        table, evaluator = target.samples[rows], self.evaluators[target.target]
        previous = self.predict_with_parent(target, rows) if rows.any() else table
        errors = evaluator.compute_residuals(previous)
        bias = _compute_leave_group_out_means(errors, table["group"].to_numpy())
        return table[_KEY_COLUMNS].assign(
            censoring=get_censoring(table),
            target=target.target,
            error=errors,
            earlier=evaluator.predictor.compute_losses(previous),
            corrected=evaluator.compute_corrected_losses(previous, bias),
            updated=target.model.compute_losses(table),
        )


def can_tune_weight(new: pd.DataFrame, evaluator: Evaluator) -> bool:
    """Return whether one target's rows of ``Trial.new_losses`` suffice to evaluate a weight.

    A weight acts on a held-out new sample only through new samples in other folds.
    """
    return (
        new["fold"].nunique() >= MIN_FOLD_COUNT and evaluator.count_samples(new) >= MIN_SAMPLE_COUNT
    )


def select_best_trial(trials: list[Trial]) -> Trial:
    """Return the unweighted ``trials[0]``, unless a weight clearly lowers the new samples' error.

    A weighted trial is returned with cross-fitted losses: each group is scored by the trial that
    the other groups select.
    """
    if len(trials) == 1:
        return trials[0]
    relative, losses = _compute_relative_losses(trials), _collect_losses(trials)
    # The targets of one sample are not independent evidence.
    group_by_sample = trials[0].new_losses.groupby("sample")["group"].first()
    groups = pd.factorize(losses.index.get_level_values("sample").map(group_by_sample))[0]
    group_losses = relative.groupby(groups).sum().to_numpy()
    if not (best_index := _select_best_trial_index(group_losses)):
        return trials[0]
    values = losses.to_numpy()
    cross_fitted = apply_out_of_fold_selection(
        groups,
        lambda group, _: _select_best_trial_index(np.delete(group_losses, group, axis=0)),
        lambda trial_index, rows: values[rows, trial_index],
    )
    nested = pd.Series(cross_fitted, losses.index)
    new = trials[best_index].new_losses.set_index(list(losses.index.names))
    new = new.assign(updated=nested.reindex(new.index).fillna(new["updated"]))
    return replace(trials[best_index], new_losses=new.reset_index())


def _select_best_trial_index(group_losses: Floats) -> int:
    """Return the best column that clearly beats column 0, or else 0. Each row is a group."""
    totals, gains = group_losses.sum(axis=0), group_losses[:, :1] - group_losses
    is_clear = totals < _MAX_ERROR_RATIO**2 * totals[0]
    if len(gains) >= _MIN_STANDARD_ERROR_GROUPS:
        is_clear &= gains.mean(axis=0) > gains.std(axis=0, ddof=1) / np.sqrt(len(gains))
    return int(np.where(is_clear, totals, totals[0]).argmin())


def _collect_losses(trials: list[Trial]) -> pd.DataFrame:
    columns = [
        trial.new_losses.set_index(["target", "sample", "scan"])["updated"] for trial in trials
    ]
    return pd.concat(columns, axis=1, join="inner", ignore_index=True).dropna()


def _compute_relative_losses(trials: list[Trial]) -> pd.DataFrame:
    """Return the losses divided by each target's unweighted mean, so that targets count equally."""
    losses = _collect_losses(trials)
    return losses.div(losses[0].groupby("target").transform("mean").replace(0, 1), axis=0)


def _compute_leave_group_out_means(values: Floats, groups: Floats) -> Floats:
    """Return for each row the mean of the finite ``values`` outside its group, or NaN."""
    by_group = pd.Series(values).groupby(groups)
    counts = np.isfinite(values).sum() - by_group.transform("count")
    return ((np.nansum(values) - by_group.transform("sum")) / counts.where(counts > 0)).to_numpy()
