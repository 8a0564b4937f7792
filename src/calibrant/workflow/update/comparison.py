"""The comparison of an updated model with its parent: the table of errors, and its messages."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from calibrant.data import format_list
from calibrant.data.formatting import format_amount, format_count
from calibrant.data.messages import Message, SampleIds, make_info, make_warning
from calibrant.evaluate.evaluator import Evaluator
from calibrant.model.predictor import get_censoring
from calibrant.study.design.inputs import CAL, TEST
from calibrant.study.results.result import TargetResult
from calibrant.workflow.storage.saved_result import SavedResult
from calibrant.workflow.update.merge import MergedData
from calibrant.workflow.update.trials import (
    MIN_FOLD_COUNT,
    MIN_SAMPLE_COUNT,
    Trial,
    Updater,
    can_tune_weight,
)

_KEY_COLUMNS = ["sample", "scan", "role"]
# The new samples count as biased if removing their bias gives this fraction of the error.
_BIAS_ERROR_RATIO = 0.8
_MAX_LISTED_CORRECTIONS = 50
# Earlier and test samples count as worse from this ratio of errors.
_MIN_WORSE_RATIO = 1.25
# The warning names the fewest samples, up to this count, that make up this fraction of the rise.
_MAX_DOMINANT_SAMPLES, _DOMINANT_FRACTION = 3, 0.8


def add_parent_comparison(
    target: TargetResult, best: Trial, updater: Updater, parent: SavedResult
) -> TargetResult:
    """Return ``target`` with its ``update`` table, and the messages that describe it."""
    evaluator, merged = updater.evaluators[target.target], updater.merged
    losses = dict(_compute_held_out_losses(target, best, updater, parent))
    table = pd.DataFrame(
        [
            {
                "samples": name,
                "n": evaluator.count_samples(rows),
                **{
                    model: evaluator.compute_error(rows[model].to_numpy(float), get_censoring(rows))
                    for model in ("earlier", "corrected", "updated")
                },
            }
            for name, rows in losses.items()
            if len(rows)
        ],
        columns=["samples", "n", "earlier", "corrected", "updated"],
    )
    warnings = (
        *_describe_corrections(target, merged, updater.study.data.targets),
        *_warn_about_error_increases(losses, table, evaluator),
        *_list_warnings(target, best, table, evaluator),
        *merged.messages,
    )
    findings = _describe_held_out_errors(table, best, evaluator)
    return target.extend("update", findings=findings, warnings=warnings, update=table)


def _compute_held_out_losses(
    target: TargetResult, best: Trial, updater: Updater, parent: SavedResult
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield both models' losses on the new, earlier and test rows, by the current references."""
    evaluator, samples = updater.evaluators[target.target], target.samples
    new = best.new_losses[best.new_losses["target"] == target.target]
    yield "new", new
    parent_samples = _renumber_parent_sample_table(parent, target, updater.merged).drop_duplicates(
        _KEY_COLUMNS
    )
    previous = samples.drop(columns=["predicted", "status"]).merge(
        parent_samples[[*_KEY_COLUMNS, "predicted", "status"]], "left", _KEY_COLUMNS
    )
    is_test = (samples["role"] == TEST).to_numpy()
    if is_test.any():
        previous = pd.concat([previous[~is_test], updater.predict_with_parent(target, is_test)])
    for name, role in (("earlier", CAL), ("test", TEST)):
        rows = previous[(previous["role"] == role) & previous["status"].notna()]

        yield (
            name,
            rows.assign(
                earlier=evaluator.predictor.compute_losses(rows),
                corrected=evaluator.compute_corrected_losses(rows, new["error"].mean()),
                updated=target.model.compute_losses(samples.loc[rows.index]),
            ),
        )


def _renumber_parent_sample_table(
    parent: SavedResult, target: TargetResult, merged: MergedData
) -> pd.DataFrame:
    """Return the earlier result's sample table with the update's scan numbers, or 0 for none."""
    table = parent.samples(target.target)
    if parent.study.data.average_replicates:
        return table
    keys = zip(table["sample"], table["scan"], strict=True)
    return table.assign(scan=[merged.renumbered_scans.get(key, 0) for key in keys])


def _describe_held_out_errors(
    table: pd.DataFrame, best: Trial, evaluator: Evaluator
) -> Iterator[Message]:
    n_new = table.loc[table["samples"] == "new", "n"].sum()
    if n_new:
        text = t"Updated with {format_count(n_new, 'new sample')}, by a {best.method}."
        yield make_info("update_method", text)
    else:
        yield make_info("update_without_samples", "No new sample has a value for this target.")
    nouns = {
        "new": "held-out new sample",
        "earlier": "held-out earlier sample",
        "test": "test sample",
    }
    for row in table.to_dict("records"):
        samples = format_count(row["n"], nouns[row["samples"]])
        updated, previous = (evaluator.format_error(row[key]) for key in ("updated", "earlier"))
        text = t"On {samples} the error is now {updated}, against {previous} before"
        if row["samples"] == "new" and np.isfinite(row["corrected"]):
            corrected = evaluator.format_error(row["corrected"])
            text += t" and {corrected} with a bias correction alone"
        yield make_info("update_errors", t"{text}.")


def _describe_corrections(
    target: TargetResult, merged: MergedData, targets: list[str]
) -> Iterator[Message]:
    """Yield a sentence for this target's column, and for the group and weight columns."""
    other_columns = {
        merged.data.resolve_column_name(name) for name in targets if name != target.target
    }
    by_column: dict[str, list[str]] = {}
    for sample, column, old, new in merged.corrections:
        if column not in other_columns:
            change = f"{sample} ({old or 'empty'} to {new or 'empty'})"
            by_column.setdefault(column, []).append(change)
    for column, changes in by_column.items():
        yield make_warning(
            "update_corrections",
            t"The update uses {format_count(len(changes), 'corrected value')} of {column}: "
            t"{format_list(changes, _MAX_LISTED_CORRECTIONS)}.",
        )


def _warn_about_error_increases(
    losses: dict[str, pd.DataFrame], table: pd.DataFrame, evaluator: Evaluator
) -> Iterator[Message]:
    """Yield a warning for the earlier samples, and for the test set, if the error clearly rose."""
    is_worse = (table["samples"] != "new") & (
        table["updated"] > _MIN_WORSE_RATIO * table["earlier"]
    )
    for errors in table[is_worse].to_dict("records"):
        subset = errors["samples"]
        rows = losses[subset].dropna(subset=["earlier", "updated"])
        if not evaluator.is_increase_confirmed(rows["updated"], rows["earlier"], rows["group"]):
            continue
        increases = (rows["updated"] - rows["earlier"]).groupby(rows["sample"]).sum()
        largest = increases[increases > 0].nlargest(_MAX_DOMINANT_SAMPLES)
        dominant = largest[largest.cumsum() - largest < _DOMINANT_FRACTION * increases.sum()]
        samples, cause = SampleIds(dominant.index), t""
        if dominant.sum() > increases.sum() / 2:
            cause = t" Most of the rise is in {samples}."
        updated, previous = (evaluator.format_error(errors[key]) for key in ("updated", "earlier"))
        yield make_warning(
            "update_error_increased",
            t"The update predicts the {subset} samples worse: {updated}, against {previous} "
            t"before.{cause} Validate both models on other samples before you replace the "
            t"earlier one.",
        )


def _list_warnings(
    target: TargetResult, best: Trial, table: pd.DataFrame, evaluator: Evaluator
) -> Iterator[Message]:
    new = best.new_losses[best.new_losses["target"] == target.target]
    errors = table[table["samples"] == "new"]
    if (errors["corrected"] < _BIAS_ERROR_RATIO * errors[["earlier", "updated"]].min(axis=1)).any():
        bias = new["error"].mean()
        direction = t"below" if bias > 0 else t"above"
        yield make_warning(
            "update_bias",
            t"The new references are {format_amount(abs(bias), target.unit)} "
            t"{direction} the earlier model's predictions on average, and "
            t"refitting does not remove that bias. Find its cause before using this model: the "
            t"instrument, the reference method or its units.",
        )
    could_weigh_more = best.weight == 1 < evaluator.max_sample_weight
    if could_weigh_more and len(new) and not can_tune_weight(new, evaluator):
        sample_count = evaluator.count_samples(new)
        folds = format_count(new["fold"].nunique(), "fold")
        yield make_warning(
            "update_weight_untested",
            t"It takes {MIN_SAMPLE_COUNT} new samples, in at least {MIN_FOLD_COUNT} folds, to show "
            t"whether more weight would help. This update has {sample_count}, in {folds}.",
        )
