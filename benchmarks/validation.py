"""Measure how often ``validate`` fails a correct model and a biased one.

    python benchmarks/validation.py DATA_DIRECTORY levels|instruments|censored [--only TEXT]

DATA_DIRECTORY contains tasks.csv, with the columns file, target and group. Each draw fits a small
study on a random subset of a task's samples and validates it on at most 60 others, so the model is
correct by construction. The output is a Markdown table of failure rates.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_header, print_row

import calibrant
from calibrant.split import index_samples

STUDY = {"validation": {"folds": 5}, "search": [{"models": ["PLS", "PLSDA"]}]}
MAX_CALIBRATION_GROUPS, MAX_VALIDATION_GROUPS, MAX_CHANNELS = 120, 60, 200


def draw_validations(task, data, draw_count, rng):
    """Yield (usable model, validation data, randomly numbered group of each validation row)."""
    data = data.take(data.labels(task.target) != "")
    channels = slice(None, None, -(-len(data.axis) // MAX_CHANNELS))
    data = replace(data, X=data.X[:, channels].copy(), axis=data.axis.take(channels))
    groups = index_samples(data.X, data.ids, data.labels(task.group) if task.group else None).group
    group_count = groups.max() + 1
    validation_count = min(MAX_VALIDATION_GROUPS, group_count // 2)
    for _ in range(draw_count):
        ranks = rng.permutation(group_count)[groups]
        is_new = ranks < validation_count
        calibration = data.take(~is_new & (ranks < validation_count + MAX_CALIBRATION_GROUPS))
        result = calibrant.fit(
            calibration, task.target, group=task.group or None, study=STUDY, jobs=1
        )
        if result.target().verdict.usable:
            yield result.model, data.take(is_new), ranks[is_new]


def has_failed_validation(model, data, task, by="none", **columns):
    data = replace(data, columns=data.columns.assign(**columns))
    return not calibrant.validate(model, data, group=task.group or None, by=by).passed


def measure_levels(model, data, task, groups):
    """Validate by random levels, which differ only by chance or by an injected bias."""
    failures = {"Together": has_failed_validation(model, data, task)}
    for level_count in (2, 6):
        failures[f"{level_count} levels"] = has_failed_validation(
            model, data, task, "site", site=groups % level_count
        )
    if model.target().kind == "quantity":
        biased = data.reference(task.target) + model.target().interval.rmsecv * (-1) ** groups
        failures["2 levels, biased by ±1 RMSECV"] = has_failed_validation(
            model, data, task, "site", site=groups % 2, **{task.target: biased}
        )
    return failures


def measure_instruments(model, data, task, groups):
    """Validate by the data set's instruments, all of which occur in the calibration data."""
    return {
        "Together": has_failed_validation(model, data, task),
        "By instrument": has_failed_validation(model, data, task, None),
    }


def measure_censored(model, data, task, groups):
    """Validate with the lowest quartile of references censored at a correct or too low limit."""
    values = data.reference(task.target)
    limit = np.quantile(values, 0.25)
    low_limit = np.quantile(values, 0.125) - 2 * model.target().interval.rmsecv
    failures = {"Exact": has_failed_validation(model, data, task)}
    for title, reported_limit in (("Censored", limit), ("Limit 2 RMSECV below them", low_limit)):
        cells = np.where(values <= limit, f"<{reported_limit:.6g}", data.labels(task.target))
        failures[title] = has_failed_validation(model, data, task, **{task.target: cells})
    return failures


if __name__ == "__main__":
    parts = {
        "levels": measure_levels,
        "instruments": measure_instruments,
        "censored": measure_censored,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="in a file's name")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument(
        "--exclude", nargs="+", default=[], metavar="GROUP", help="groups with defective scans"
    )
    options = parser.parse_args()
    rng, records = np.random.default_rng(0), []
    for task in pd.read_csv(options.directory / "tasks.csv", keep_default_na=False).itertuples():
        if any(text in task.file for text in options.only):
            data = calibrant.read(options.directory / task.file)
            if task.group:
                data = data.take(~np.isin(data.labels(task.group), options.exclude))
            records += [
                {"Set": task.file} | parts[options.part](model, validation_data, task, groups)
                for model, validation_data, groups in draw_validations(
                    task, data, options.draws, rng
                )
            ]
    table = pd.DataFrame(records).set_index("Set")
    print_header("Set", "Draws", *table.columns)
    for name, subtable in [*table.groupby("Set"), ("**All**", table)]:
        print_row(name, len(subtable), *(f"{fraction:.3f}" for fraction in subtable.mean()))
