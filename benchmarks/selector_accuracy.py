"""Measure the test error and the time of every selector at its defaults, on three real data sets.

    python benchmarks/selector_accuracy.py DATA_DIRECTORY [--selectors NAME ...] [--seeds N]

Each selector, and the PLS model tuned on its selection, is fitted on the "cal" rows. The error is
that model's RMSEP on the "test" rows. The RMSECV that selected the subset is printed too, to show
its selection bias. Each fit runs on one thread, after a warm-up.
"""

import argparse
import warnings
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from calibrant import select
from calibrant.data import Axis, CalibrantWarning
from calibrant.regress import PLS

TASKS = {"beer.csv": "extract", "corn_m5.csv": "protein", "wheat_kernels.csv": "protein"}
FULL_SPECTRUM = "All variables"
MAX_COMPONENTS = 10


class Measurement(NamedTuple):
    n_variables: float
    selection_rmsecv: float
    rmsep: float
    n_scored: float
    seconds: float


def load_rows(path: Path, target: str, role: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return (X, y) of the rows whose ``set`` column equals ``role``."""
    table = pd.read_csv(path).dropna(subset=target)
    table = table[table["set"] == role]
    return table[[label for label in table if Axis.parse_label(label)]], table[target]


def build_selector(name: str, seed: int) -> Any:
    selector = getattr(select, name)()
    return selector.set_params(random_state=seed) if is_stochastic_selector(name) else selector


def is_stochastic_selector(name: str) -> bool:
    return name != FULL_SPECTRUM and "random_state" in getattr(select, name)().get_params()


def measure_selector(path: Path, target: str, name: str, seed: int) -> Measurement:
    (X, y), (X_test, y_test) = load_rows(path, target, "cal"), load_rows(path, target, "test")
    selection_rmsecv, n_scored, seconds = np.nan, np.nan, np.nan
    with threadpool_limits(1), warnings.catch_warnings(category=CalibrantWarning, action="ignore"):
        if name != FULL_SPECTRUM:
            build_selector(name, seed).fit(X.iloc[:20, :16], y[:20])
            start = perf_counter()
            selector = build_selector(name, seed).fit(X, y)
            seconds = perf_counter() - start
            X, X_test = selector.transform(X), selector.transform(X_test)
            selection_rmsecv, n_scored = selector.rmsecv_, selector.n_scored_
        predicted = PLS(max_components=MAX_COMPONENTS).fit(X, y).predict(X_test)
    rmsep = float(np.sqrt(np.mean((predicted - y_test) ** 2)))
    return Measurement(X.shape[1], selection_rmsecv, rmsep, n_scored, seconds)


def format_table(medians: pd.DataFrame) -> str:
    baseline = medians.loc[FULL_SPECTRUM, "rmsep"]
    lines = [
        "| Selector | Variables | Own RMSECV (optimistic) | Test RMSEP | RMSEP / all variables "
        "| Subsets scored | Seconds |",
        "|---|" + "--:|" * 6,
    ]
    for name, row in medians.iterrows():
        cells = [
            (row.n_variables, ".0f"),
            (row.selection_rmsecv, "#.3g"),
            (row.rmsep, "#.3g"),
            (row.rmsep / baseline, ".2f"),
            (row.n_scored, ",.0f"),
            (row.seconds, ".3f"),
        ]
        texts = [
            "" if np.isnan(value) else format(value, format_spec) for value, format_spec in cells
        ]
        lines.append(f"| {' | '.join([str(name), *texts])} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path, help=f"contains {', '.join(TASKS)}")
    parser.add_argument("--selectors", nargs="+", choices=select.__all__, default=select.__all__)
    parser.add_argument("--seeds", type=int, default=1, help="runs of each random selector")
    parser.add_argument("--jobs", type=int, default=2, help="number of parallel fits")
    options = parser.parse_args()
    cases = [
        (file_name, name, seed)
        for file_name in TASKS
        for name in [FULL_SPECTRUM, *options.selectors]
        for seed in range(options.seeds if is_stochastic_selector(name) else 1)
    ]
    measurements = Parallel(options.jobs, batch_size=1)(
        delayed(measure_selector)(options.directory / file_name, TASKS[file_name], name, seed)
        for file_name, name, seed in cases
    )
    results = pd.DataFrame(measurements, index=pd.MultiIndex.from_tuples(cases))
    medians = results.groupby(level=[0, 1], sort=False).median()
    for file_name, target in TASKS.items():
        sample_count, variable_count = load_rows(options.directory / file_name, target, "cal")[
            0
        ].shape
        test_count = len(load_rows(options.directory / file_name, target, "test")[1])
        print(
            f"### {Path(file_name).stem}, {target}: {sample_count} x {variable_count:,}, "
            f"{test_count} test samples\n"
        )
        print(format_table(medians.loc[file_name]), end="\n\n")
    print(f"Random selectors show the median of {options.seeds} seed(s).")


if __name__ == "__main__":
    main()
