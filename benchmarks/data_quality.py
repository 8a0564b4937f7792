"""Measure false positives and detections of the checks for corrupt scans and wrong references.

    python benchmarks/data_quality.py DATA_DIRECTORY [PART ...] [--preset NAME] [--seed N]

DATA_DIRECTORY contains tasks.csv (file, target, group) and the tables that it lists.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import calibrant
from calibrant.io import as_dataset
from calibrant.study.design.inputs import build_inputs
from calibrant.study.design.prepare import prepare_target_dataset
from calibrant.study.design.row_order import sort_rows
from calibrant.study.spec.files import load_study, update_study

DEFECT_TASKS = (
    "gasoline",
    "beer",
    "biscuit",
    "corn",
    "tecator",
    "bioethanol",
    "soya",
    "olive_oil_nir",
)
# The authors of the tablet set left known outliers in it.
TASKS_WITH_OUTLIERS = ("tablets",)
PRODUCT_PAIRS = (("corn", "biscuit"), ("soil", "biscuit"), ("gasoline", "diesel"), ("corn", "soya"))


def read_tasks(directory, *prefixes):
    """Yield the name, data, target and group of each task whose file has one of the prefixes."""
    for task in pd.read_csv(directory / "tasks.csv", keep_default_na=False).itertuples():
        if task.file.startswith(prefixes or ""):
            data = calibrant.read(directory / task.file)
            is_used = np.isfinite(data.reference(task.target)) & (data.labels("set") != "")
            yield task.file, data.take(is_used), task.target, task.group or None


def compute_cleaning_result(data, target, group=None, split=None):
    """Return the rows that a default study excludes or flags, without fitting its candidates."""
    settings = {"targets": [target], "group": group, "split": split}
    study = update_study(load_study("standard"), data=settings)
    (rows,) = build_inputs({"main": (data, None)}, study.data)
    return prepare_target_dataset(sort_rows(rows, study), target, study).decisions.cleaning


def get_detection_flags(cleaning):
    is_scan = ["scan" in cause for cause in cleaning.set_aside.values()]
    return {
        "sets": 1,
        "reference dropped": not all(is_scan),
        "reference flagged": bool(cleaning.flagged),
        "table error": bool(cleaning.table_error),
        "scan rejected": any(is_scan),
    }


def measure_clean_subset_detections(options):
    """Count detections in 300 random subsets of 40 to 100 rows, and in 40 subsets of 60 soils."""
    rng = np.random.default_rng(options.seed)
    tasks = [
        task
        for task in read_tasks(options.directory)
        if not task[0].startswith(TASKS_WITH_OUTLIERS)
    ]
    soil = next(task for task in tasks if task[0].startswith("soil"))
    draws = {
        "all tasks": [(tasks[index % len(tasks)], rng.integers(40, 101)) for index in range(300)],
        "soil": [(soil, 60)] * 40,
    }
    for title, subsets in draws.items():
        counts = Counter()
        for (name, data, target, group), row_count in subsets:
            rows = np.sort(rng.permutation(len(data))[:row_count])
            cleaning = compute_cleaning_result(data.take(rows), target, group)
            counts.update({key: int(value) for key, value in get_detection_flags(cleaning).items()})
            if cleaning.set_aside or cleaning.table_error:
                print(" ", name, *set(cleaning.set_aside.values()), cleaning.table_error or "")
        print(title, dict(counts), flush=True)


def print_excluded_and_flagged_samples(options):
    """List the excluded and flagged samples among each task's calibration rows."""
    for name, data, target, group in read_tasks(options.directory):
        cleaning = compute_cleaning_result(data, target, group, "set")
        print(
            name,
            [*cleaning.set_aside.values()],
            [*cleaning.flagged.values()],
            cleaning.table_error or "",
        )


def measure_mixed_product_detections(options):
    """Count detections in 60 samples plus 1 to 5 of a product with 10 times the reference value."""
    rng, counts = np.random.default_rng(options.seed), Counter()
    for prefixes in PRODUCT_PAIRS:
        products = [next(read_tasks(options.directory, prefix))[1:3] for prefix in prefixes]
        for second_product_count in [1, 2, 3, 5] * 3:
            spectra, references = [], []
            for (data, target), count in zip(products, (60, second_product_count), strict=True):
                rows = rng.permutation(len(data))[:count]
                spectra.append(data.X[rows][:, np.linspace(0, len(data.axis) - 1, 200).astype(int)])
                references.append(data.reference(target)[rows] / np.mean(data.reference(target)))
            table = pd.DataFrame(np.vstack(spectra), columns=np.arange(1000, 1200))
            table["y"] = np.concatenate([references[0], 10 * references[1]])
            flags = get_detection_flags(compute_cleaning_result(as_dataset(table), "y"))
            counts.update({key: int(value) for key, value in flags.items()})
    print(dict(counts))


def replace_references(data, target, values):
    return replace(data, columns=data.columns.assign(**{target: values}))


def generate_defects(data, target, group):
    """Yield (defect name, text expected in the first message, data with the defect)."""
    y, calibration = data.reference(target), np.flatnonzero(data.labels("set") == "cal")
    ranked = calibration[np.argsort(y[calibration], kind="stable")]
    low, middle, row, high = ranked[np.array([1, 5, 6, 9]) * len(ranked) // 10]
    reference_defects = {
        "ten times": ("ten times", {row: 10 * y[row]}),
        "two, a hundred times": ("hundred times", {row: 100 * y[row], middle: 100 * y[middle]}),
        "swap": ("swapped", {low: y[high], high: y[low]}),
        "-999": ("code", {row: -999}),
    }
    for name, (expected_text, changes) in reference_defects.items():
        values = y.copy()
        values[list(changes)] = list(changes.values())
        yield name, expected_text, replace_references(data, target, values)

    samples = data.labels(group) if group else data.ids
    replicates = np.flatnonzero((samples == samples[row]) & (y == y[row]))
    step = 0.2 * np.ptp(data.X[row]) * (np.arange(len(data.axis)) > len(data.axis) / 2)
    scan_defects = {
        "8 times": ([row], 8 * data.X[row]),
        "step": ([row], data.X[row] + step),
        "all replicates": (replicates, 8 * data.X[replicates]),
        "three scans": ([low, row, high], data.X[[low, row, high]] + step),
        "flat": ([row], data.X[row].mean()),
    }
    for name, (rows, values) in scan_defects.items():
        if name != "all replicates" or len(replicates) > 1:
            X = data.X.copy()
            X[rows] = values
            yield name, "scan", replace(data, X=X)


def measure_injected_defects(options):
    """Print the largest defective / clean ratio of RMSECV, RMSEP and interval width.

    "?" marks a defect that the first message does not report.
    """

    def fit_and_score(data, target, group):
        settings = {"group": group, "split": "set", "preset": options.preset, "jobs": 1}
        result = calibrant.fit(data, target, **settings).target()
        test = result.samples.query("role == 'test'")
        errors = [result.scores[rows]["rmse"] for rows in ("cv", "test")]
        return np.array([*errors, (test["upper"] - test["lower"]).median()]), result.verdict

    for name, data, target, group in read_tasks(options.directory, *options.only):
        (clean_metrics, _), cells = fit_and_score(data, target, group), []
        for defect_name, expected_text, defective_data in generate_defects(data, target, group):
            metrics, verdict = fit_and_score(defective_data, target, group)
            suffix = "" if expected_text in str(verdict.findings[0]) else "?"
            cells.append(f"{defect_name} {(metrics / clean_metrics).max():.2f}{suffix}")
        print(f"{name}: {', '.join(cells)}", flush=True)


def has_table_error(cleaning, code):
    return cleaning.table_error is not None and cleaning.table_error.code == code


def measure_table_errors(options):
    """Count detections in 5 draws of mixed units (10% of rows) and of 15 rows shifted by one."""
    rng = np.random.default_rng(options.seed)
    for name, data, target, group in read_tasks(options.directory, *options.only):
        y, counts = data.reference(target), Counter()
        for _ in range(5):
            scaled = np.where(rng.permutation(len(y)) < len(y) / 10, 10 * y, y)
            cleaning = compute_cleaning_result(
                replace_references(data, target, scaled), target, group
            )
            counts["mixed units"] += has_table_error(cleaning, "references_in_mixed_units")
            for order, table in (("file", data), ("random", data.take(rng.permutation(len(y))))):
                shifted, start = table.reference(target), rng.integers(len(y) - 15)
                shifted[start : start + 15] = np.roll(shifted[start : start + 15], 1)
                cleaning = compute_cleaning_result(
                    replace_references(table, target, shifted), target, group
                )
                counts[f"shift in {order} order"] += has_table_error(cleaning, "references_shifted")
        print(name, dict(counts), flush=True)


PARTS = {
    "clean": measure_clean_subset_detections,
    "whole": print_excluded_and_flagged_samples,
    "products": measure_mixed_product_detections,
    "planted": measure_injected_defects,
    "table_errors": measure_table_errors,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--only", nargs="+", default=DEFECT_TASKS, help="tasks to inject defects into"
    )
    options = parser.parse_args()
    for part_name in options.parts or PARTS:
        print(f"\n{PARTS[part_name].__doc__}")
        PARTS[part_name](options)
