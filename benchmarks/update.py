"""Compare ``update`` on 20 later samples with a plain refit and with a bias correction.

    python benchmarks/update.py DATA_DIRECTORY [--preset quick] [--draws 10]

DATA_DIRECTORY contains wheat_kernels.csv and milk_protein.csv, whose test rows were measured after
their calibration rows. Each error is the RMSE of the test rows that were not drawn for the update.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import calibrant

GROUP_COLUMNS = {"wheat_kernels": None, "milk_protein": "week"}
UPDATE_SIZE = 20


def add_interfering_band(data, rows):
    """Return ``data`` with a broad Gaussian band added where the mask ``rows`` is true.

    Its height is the mean standard deviation of the channels, after centring each spectrum.
    """
    band = np.exp(-(((np.linspace(0, 1, len(data.axis)) - 0.4) / 0.1) ** 2))
    height = (data.X - data.X.mean(axis=1, keepdims=True)).std(axis=0).mean()
    return replace(data, X=data.X + np.outer(rows, height * band))


def measure_strategy_rmses(result_directory, data, is_later, seed, settings):
    """Return the test RMSE of each strategy for one random draw of update samples."""
    update_rows, test_rows = np.split(
        np.random.default_rng(seed).permutation(np.flatnonzero(is_later)), [UPDATE_SIZE]
    )
    y = data.reference("protein")

    def compute_residuals(result, rows=test_rows):
        return result.model.target().predict(data.X[rows]) - y[rows]

    parent = calibrant.open_result(result_directory)
    updated = calibrant.update(parent, data.take(update_rows), jobs=settings["jobs"])
    method, refit = updated.record["parent"]["method"], updated
    if method != "plain refit":
        refit = calibrant.fit(data.take(np.r_[np.flatnonzero(~is_later), update_rows]), **settings)
    residuals = {
        "earlier": compute_residuals(parent),
        "bias": compute_residuals(parent) - compute_residuals(parent, update_rows).mean(),
        "refit": compute_residuals(refit),
        "update": compute_residuals(updated),
    }
    rmse_by_strategy = {
        strategy: np.sqrt(np.mean(values**2)) for strategy, values in residuals.items()
    }
    print(
        seed,
        *(f"{strategy} {error:.4f}" for strategy, error in rmse_by_strategy.items()),
        method,
        flush=True,
    )
    return rmse_by_strategy


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--planted-draws", type=int, default=2)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    for name, group in GROUP_COLUMNS.items():
        data = calibrant.read(options.directory / f"{name}.csv")
        is_later = data.labels("set") == "test"
        data = replace(data, columns=data.columns.drop(columns="set"))
        settings = {"target": "protein", "group": group}
        settings |= {"preset": options.preset, "jobs": options.jobs}
        cases = {
            "as measured": (data, options.draws),
            "planted band": (add_interfering_band(data, is_later), options.planted_draws),
        }
        with tempfile.TemporaryDirectory() as result_directory:
            calibrant.fit(data.take(~is_later), out=result_directory, **settings)
            for case, (spectra, draw_count) in cases.items():
                rows = [
                    measure_strategy_rmses(result_directory, spectra, is_later, seed, settings)
                    for seed in range(draw_count)
                ]
                table = pd.DataFrame(rows, columns=["earlier", "bias", "refit", "update"])
                mean, baselines = table.mean(), ["bias", "refit"]
                print(
                    f"{name}, {case}: {mean.round(4).to_dict()}; update over the better mean "
                    f"{mean['update'] / mean[baselines].min():.3f}, over each draw's better "
                    f"{(table['update'] / table[baselines].min(axis=1)).mean():.3f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
