"""Measure the PLS error on 30 samples from ``choose``, relative to 30 random samples.

    python benchmarks/choose.py DATA_DIRECTORY [--pools 10] [--seed 100]

DATA_DIRECTORY contains tasks.csv, as for accuracy.py. Each candidate pool has 100 to 200 rows plus
5 defective scans. PLS is tuned on the 30 samples, once on raw spectra and once on their normalised
first derivative, and tested on the rows of the groups outside the pool.
"""

import argparse
import runpy
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import calibrant
from calibrant.preprocess import SNV, SavitzkyGolay
from calibrant.regress import PLS

DEFECT_GENERATORS = runpy.run_path(str(Path(__file__).parents[1] / "tests/workflow/defects.py"))[
    "DEFECT_GENERATORS"
]
SELECTION_SIZE, DEFECT_COUNT, RANDOM_DRAW_COUNT = 30, 5, 5
METHODS = ("variance", "kennard-stone")


def run_trial(data, y, groups, matrices, rng):
    """Yield (method, log of the RMSE ratio, number of defective scans selected) for one pool."""
    order = np.argsort(rng.random(groups.max() + 1)[groups], kind="stable")
    pool = order[: np.clip(len(y) // 2, 100, 200)]
    test = np.flatnonzero(~np.isin(groups, groups[pool]))

    def compute_log_rmse(rows):
        predictions = (
            PLS().fit(X[rows], y[rows], np.arange(SELECTION_SIZE)).predict(X[test])
            for X in matrices
        )
        return np.mean([np.log(np.mean((y_pred - y[test]) ** 2)) / 2 for y_pred in predictions])

    random_log_rmse = np.mean(
        [compute_log_rmse(rng.permutation(pool)[:SELECTION_SIZE]) for _ in range(RANDOM_DRAW_COUNT)]
    )
    defect_names = rng.choice(list(DEFECT_GENERATORS), DEFECT_COUNT)
    defective_spectra = [
        DEFECT_GENERATORS[name](data.X[rng.choice(test)], rng) for name in defect_names
    ]
    scans = calibrant.Dataset(
        np.vstack([data.X[pool], defective_spectra]),
        data.axis,
        [*pool, *-1 - np.arange(DEFECT_COUNT)],
    )
    for method in METHODS:
        rows = np.array(calibrant.choose(scans, SELECTION_SIZE, method=method).samples, dtype=int)
        yield (
            method,
            compute_log_rmse(np.where(rows < 0, pool[0], rows)) - random_log_rmse,
            (rows < 0).sum(),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--pools", type=int, default=10)
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    records = []
    for task in pd.read_csv(options.directory / "tasks.csv", keep_default_na=False).itertuples():
        data = calibrant.read(options.directory / task.file)
        data = replace(data.take(np.isfinite(data.reference(task.target))), notes=())
        if len(data) < 150:
            continue
        groups = pd.factorize(data.labels(task.group) if task.group else data.ids)[0]
        derivative = SavitzkyGolay(0.016, derivative=1).fit_transform(data.spectra)
        matrices = data.X, SNV().fit_transform(derivative).to_numpy()
        for pool_index in range(options.pools):
            rng = np.random.default_rng([options.seed, pool_index])
            results = run_trial(data, data.reference(task.target), groups, matrices, rng)
            records += [(task.file, *result) for result in results]
    table = pd.DataFrame(records, columns=["file", "method", "ratio", "defect_count"])
    ratios = table.pivot_table("ratio", "file", "method", margins=True)
    print(np.exp(ratios).drop(columns="All").round(3).to_string())
    total_defect_count = DEFECT_COUNT * len(table) // len(METHODS)
    print(
        f"Defective scans selected, of {total_defect_count}:",
        table.groupby("method")["defect_count"].sum().to_dict(),
    )


if __name__ == "__main__":
    main()
