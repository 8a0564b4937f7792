"""A comparison of several runs' held-out errors on the samples that they share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from calibrant.data import Floats
from calibrant.evaluate.evaluator import Evaluator
from calibrant.evaluate.significance import (
    SIGNIFICANCE_LEVEL,
    compare_cv_losses,
    compare_test_losses,
)
from calibrant.model.predictor import get_censoring
from calibrant.split import merge_groups

_KEY_COLUMNS = ["sample", "reference", "censoring"]


@dataclass(frozen=True, eq=False, repr=False)
class RunComparison:
    """The errors of several runs for one target.

    ``errors`` has the columns on (cv, test), run, n, error, and the p_value and outcome against the
    first run. ``samples`` has on, sample, reference and censoring. ``losses`` has each run's mean
    loss for the same rows. ``evaluator`` is the first run's.
    """

    evaluator: Evaluator
    errors: pd.DataFrame
    samples: pd.DataFrame
    losses: pd.DataFrame

    def __repr__(self) -> str:
        return self.errors.to_string(index=False)


def compare_runs(
    tables: Mapping[str, pd.DataFrame], evaluators: Mapping[str, Evaluator]
) -> RunComparison:
    """Compare the runs' sample ``tables``. A shared sample has the same ID, reference and role."""
    evaluator = next(iter(evaluators.values()))
    errors, samples, losses = [], [], []
    for split, role in (("cv", "cal"), ("test", "test")):
        runs = {
            name: _aggregate_by_sample(table[table["role"] == role], evaluators[name])
            for name, table in tables.items()
        }
        shared = reduce(lambda a, b: a.intersection(b), (run.index for run in runs.values()))
        if shared.empty:
            continue
        runs = {name: run.loc[shared] for name, run in runs.items()}
        first, *others = runs.values()
        # A sample counts once for each scan, as it does in a run's own metrics.
        rows = np.repeat(np.arange(len(shared)), first["scans"])
        by_scan = [run["loss"].to_numpy()[rows] for run in runs.values()]
        censoring = get_censoring(first.reset_index())[rows]
        sample_count = evaluator.count_samples(first.reset_index())
        p_values = [_compute_p_value(split, first.iloc[rows], other.iloc[rows]) for other in others]
        for name, loss, p_value in zip(
            runs, by_scan, [np.nan, *_apply_holm_correction(np.array(p_values))], strict=True
        ):
            direction = "better" if loss.sum() < by_scan[0].sum() else "worse"
            outcome = (
                ""
                if np.isnan(p_value)
                else direction
                if p_value < SIGNIFICANCE_LEVEL
                else "undecided"
            )
            errors.append(
                (
                    split,
                    name,
                    sample_count,
                    evaluator.compute_error(loss, censoring),
                    p_value,
                    outcome,
                )
            )
        samples.append(shared.to_frame(index=False).assign(on=split))
        losses.append(pd.DataFrame({name: run["loss"].to_numpy() for name, run in runs.items()}))
    return RunComparison(
        evaluator,
        pd.DataFrame(errors, columns=["on", "run", "n", "error", "p_value", "outcome"]),
        *(pd.concat(parts or [pd.DataFrame()], ignore_index=True) for parts in (samples, losses)),
    )


def _aggregate_by_sample(table: pd.DataFrame, evaluator: Evaluator) -> pd.DataFrame:
    """Return each sample's mean loss and scan count, indexed by ID, reference and censoring."""
    table = table.assign(
        loss=evaluator.predictor.compute_losses(table),
        censoring=get_censoring(table),
        reference=evaluator.normalize_references(table["reference"]),
    )
    by_sample = table.dropna(subset="loss").groupby(_KEY_COLUMNS, sort=False)
    return by_sample.agg(
        loss=("loss", "mean"),
        scans=("loss", "size"),
        group=("group", "first"),
        fold=("fold", "first"),
    )


def _compute_p_value(split: str, first: pd.DataFrame, other: pd.DataFrame) -> float:
    """Return the p-value of the loss difference. Samples that either run grouped count as one."""
    groups = merge_groups(first["group"].to_numpy(), other["group"].to_numpy())
    if split == "test":
        return compare_test_losses(other["loss"], first["loss"], groups).p_value
    folds = first["fold"].groupby(groups).transform("first")
    return compare_cv_losses(other["loss"], first["loss"], folds, groups).p_value


def _apply_holm_correction(p_values: Floats) -> Floats:
    """Return Holm's adjusted p-values, which control the error rate over all the runs."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)
