"""Measure the test error of the default model with original and with synthetic kernel centres.

    python -m benchmarks.kernel_centres DATA_DIRECTORY [--only TEXT ...] [--jobs N]

DATA_DIRECTORY contains tasks.csv, with the columns file, target and group, as for accuracy.py or
classes.py. Both errors come from one fit: RMSEP for regression, and 1 - balanced accuracy for
classification. The output is a Markdown table.

The last two columns are the minimum and the median distance ratio of the centres (see
``compute_distance_ratios``). Original centres have a ratio of 0.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import calibrant
from calibrant.study import run
from calibrant.study.results.assemble import StudyFits
from tests.model.helpers import find_kernels


def compute_distance_ratios(centres, scores, samples):
    """Return each centre's minimum, over the calibration scans, of a ratio of distances.

    The ratio is the scan's distance to the centre over its distance to the nearest other sample.
    """
    distances = cdist(scores, scores)
    distances[samples[:, None] == samples] = np.inf
    return (cdist(centres, scores) / distances.min(axis=1)).min(axis=1)


def compute_test_error(target_data, y_pred):
    """Return the test set's RMSEP, or 1 - balanced accuracy for classification."""
    y = target_data.test_set.y
    if not target_data.target_type.target.classes:
        return np.sqrt(np.mean((y_pred[:, 0] - y) ** 2))
    return pd.Series(y_pred.argmax(axis=1) != y).groupby(y).mean().mean()


def measure_task(directory, task, jobs):
    """Return both test errors, and the distance ratio of every centre."""
    with patch.object(run, "build_target_result", wraps=run.build_target_result) as spy:
        result = calibrant.fit(
            directory / task.file, task.target, group=task.group or None, split="set", jobs=jobs
        )
    fits: StudyFits = spy.call_args.args[0]
    target_data, ensemble = fits.target_data, fits.final.ensemble
    member_predictions = np.stack(
        [fits.candidates[index].predicted for index in ensemble.members], -1
    )
    weights = ensemble.weights[ensemble.members]
    predictions = target_data.target_type.scoring.combine_predictions(member_predictions, weights)
    original = predictions[target_data.test]
    operation, calibration = result.target().model.operation, target_data.calibration
    synthetic = operation.apply(target_data.test_set.X).reshape(original.shape)
    ratios = [
        compute_distance_ratios(kernel.centres, scores, calibration.index.sample)
        for kernel, scores in find_kernels(operation, calibration.X)
    ]
    errors = compute_test_error(target_data, original), compute_test_error(target_data, synthetic)
    return *errors, np.concatenate([[], *ratios])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="part of a name")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    tasks = pd.read_csv(options.directory / "tasks.csv", keep_default_na=False)
    tasks = tasks[[any(text in name for text in options.only) for name in tasks["file"]]]
    if tasks.empty:
        parser.error(f"no file name in tasks.csv contains any of {options.only}")

    print("| Task | Original | Synthetic | Change | Centres | Minimum ratio | Median ratio |")
    print("|---|" + "---:|" * 6)
    changes = []
    for task in tasks.itertuples():
        original, synthetic, ratios = measure_task(options.directory, task, options.jobs)
        with np.errstate(divide="ignore"):
            changes.append(0.0 if synthetic == original else synthetic / original - 1)
        cells = [Path(task.file).stem, f"{original:.4g}", f"{synthetic:.4g}", f"{changes[-1]:+.2%}"]
        cells += [str(len(ratios))]
        cells += [f"{np.quantile(ratios, level):.2f}" if len(ratios) else "" for level in (0, 0.5)]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"| **Mean** | | | {np.mean(changes):+.2%} | | | |")
    print(f"| **Maximum** | | | {np.max(changes):+.2%} | | | |")


if __name__ == "__main__":
    main()
