"""Measure the test error of the default study and of a tuned PLS baseline.

    python benchmarks/accuracy.py DATA_DIRECTORY [--only TEXT ...] [--preset NAME] [--thirds ROWS]

DATA_DIRECTORY contains tasks.csv, with the columns file, target, group (may be empty) and
tuned_pls_rmsep. Each file is a tidy table whose ``set`` column is "cal" or "test". The output is
a Markdown table.

--thirds ignores ``set`` and runs an outer 3-fold cross-validation, by sample or group, on at most
ROWS rows. It tunes the baseline in each fold and pools the errors of the folds.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import calibrant
from calibrant.split import make_splits

COLUMNS = {
    "rmsep": ("RMSEP", "{:.4g}"),
    "baseline": ("Tuned PLS", "{:.4g}"),
    "ratio": ("Ratio", "{:.2f}"),
    "linear": ("Linear model's ratio", "{:.2f}"),
    "cv_over_test": ("cv / test", "{:.2f}"),
    "coverage": ("Coverage", "{:.1%}"),
    "half_width": ("Half-width / RMSEP", "{:.2f}"),
    "outliers": ("Outliers", "{:.1%}"),
    "seconds": ("Seconds", "{:.0f}"),
    "without_repeats": ("RMSEP without repeated rows", "{:.4g}"),
}
RATIO_COLUMNS = ["ratio", "linear", "cv_over_test", "half_width"]
FRACTION_COLUMNS = ["coverage", "outliers"]


def measure_test_set(directory, task, **options):
    """Fit ``task`` on its "cal" rows and return the metrics of its "test" rows."""
    start = time.perf_counter()
    result = calibrant.fit(
        directory / task.file, task.target, group=task.group or None, split="set", **options
    )
    seconds = time.perf_counter() - start
    target = result.target()
    rmse = {name: scores["rmse"] for name, scores in target.scores.items()}
    test = target.samples[target.samples["role"] == "test"]
    return {
        "baseline": task.tuned_pls_rmsep,
        "ratio": rmse["test"] / task.tuned_pls_rmsep,
        "linear": rmse.get("linear_test", np.nan) / task.tuned_pls_rmsep,
        "cv_over_test": rmse["cv"] / rmse["test"],
        **compute_test_metrics(test, rmse["test"]),
        "seconds": seconds,
        "without_repeats": rmse.get("test_without_repeats", np.nan),
    }


def make_tuned_pls_study(group_count):
    """Return the baseline study: PLS with the best of 8 pretreatments and up to 20 components."""
    first_derivative, wide_first_derivative, second_derivative = (
        {"method": "SavitzkyGolay", "window": window, "derivative": derivative}
        for window, derivative in ((11, 1), (25, 1), (15, 2))
    )
    pretreatments = [[], ["SNV"], [first_derivative], [wide_first_derivative], [second_derivative]]
    pretreatments += [
        ["SNV", first_derivative],
        ["SNV", second_derivative],
        [first_derivative, "SNV"],
    ]
    # With fewer than 20 groups, an outer training set is too small for 10 inner folds.
    model = {"method": "PLS", "cv": 10} if group_count >= 20 else "PLS"
    search = {"pretreatments": pretreatments, "models": [model]}
    return {"format": 1, "search": [search], "final": {"rule": "best"}}


def measure_outer_three_fold_cv(directory, task, max_rows, **options):
    """Return the pooled metrics of an outer 3-fold cross-validation on up to ``max_rows`` rows."""
    table = pd.read_csv(directory / task.file).dropna(subset=task.target).reset_index(drop=True)
    rng = np.random.default_rng(0)
    groups = pd.factorize(table[task.group])[0] if task.group else np.arange(len(table))
    # Subsample large groups by row. Keep small groups, such as replicates, complete.
    sampling_units = groups if np.bincount(groups).max() < max_rows / 10 else np.arange(len(table))
    selected_rows = np.sort(
        np.argsort(rng.permutation(sampling_units.max() + 1)[sampling_units], kind="stable")[
            :max_rows
        ]
    )
    table, groups = (
        table.iloc[selected_rows].reset_index(drop=True),
        pd.factorize(groups[selected_rows])[0],
    )
    baseline_options = {"study": make_tuned_pls_study(groups.max() + 1), "jobs": 1}
    test_tables = {"model": [], "baseline": []}
    for _, test_rows in make_splits(3, table[task.target].to_numpy(), groups):
        table["set"] = np.where(table.index.isin(test_rows), "test", "cal")
        for name, settings in (("model", options), ("baseline", baseline_options)):
            result = calibrant.fit(
                table, task.target, group=task.group or None, split="set", **settings
            )
            test_tables[name].append(result.target().samples.query("role == 'test'"))
    model_table, baseline_table = (pd.concat(parts) for parts in test_tables.values())
    rmsep, baseline = (
        np.sqrt(samples.eval("(predicted - reference) ** 2").mean())
        for samples in (model_table, baseline_table)
    )
    return {
        "baseline": baseline,
        "ratio": rmsep / baseline,
        **compute_test_metrics(model_table, rmsep),
    }


def compute_test_metrics(test, rmsep):
    """Return the interval coverage, relative half-width and outlier rate of the table ``test``."""
    return {
        "rmsep": rmsep,
        "coverage": test["reference"].between(test["lower"], test["upper"]).mean(),
        "half_width": (test["upper"] - test["lower"]).mean() / 2 / rmsep,
        "outliers": (test["status"] == "outlier").mean(),
    }


def format_row(name, metrics):
    cells = [
        template.format(metrics[key]) if pd.notna(metrics.get(key)) else ""
        for key, (_, template) in COLUMNS.items()
    ]
    return f"| {name} | {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", nargs="+", metavar="TEXT", help="substrings of file names")
    parser.add_argument("--preset")
    parser.add_argument("--thirds", type=int, metavar="ROWS")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    tasks = pd.read_csv(options.directory / "tasks.csv", keep_default_na=False)
    if options.only:
        tasks = tasks[[any(text in name for text in options.only) for name in tasks["file"]]]
    if tasks.empty:
        sys.exit("No task matches.")

    print(f"| Task | {' | '.join(title for title, _ in COLUMNS.values())} |")
    print("|---|" + "---:|" * len(COLUMNS))
    rows = []
    for task in tasks.itertuples():
        settings = {"preset": options.preset, "jobs": options.jobs}
        if options.thirds:
            rows.append(
                measure_outer_three_fold_cv(options.directory, task, options.thirds, **settings)
            )
        else:
            rows.append(measure_test_set(options.directory, task, **settings))
        print(format_row(f"{Path(task.file).stem}, {task.target}", rows[-1]), flush=True)
    table = pd.DataFrame(rows, columns=list(COLUMNS), dtype=float)
    print(format_row("**Geometric mean**", np.exp(np.log(table[RATIO_COLUMNS]).mean())))
    print(format_row("**Median**", table[[*RATIO_COLUMNS, *FRACTION_COLUMNS, "seconds"]].median()))
    print(format_row("**Mean**", table[[*FRACTION_COLUMNS, "seconds"]].mean()))


if __name__ == "__main__":
    main()
