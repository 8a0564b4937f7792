"""Measure how often ``update`` rejects correct references, and references in other units.

    python benchmarks/reference_levels.py DATA_DIRECTORY

For each task in tasks.csv, the quick preset is fitted on 60 scans of one part of the data. Each
update is a draw of 10 scans from the other part: the test set, or the other half of the range.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import calibrant
from calibrant.quality.reference_level import find_implausible_references

CALIBRATION_SIZE, UPDATE_SIZE, DRAW_COUNT = 60, 10, 200
# Name: (factor, number of the update's scans that are multiplied by it).
UNIT_ERRORS = {
    "all x 10": (10, 10),
    "all / 10": (0.1, 10),
    "all / 100": (0.01, 10),
    "2 x 10": (10, 2),
}


def measure_update_rejection_rates(directory, task):
    """Return the fraction of rejected updates for each case of ``task``."""
    data = calibrant.read(directory / task.file)
    data = data.take(np.isfinite(data.reference(task.target)))
    y, rng = data.reference(task.target), np.random.default_rng(0)
    calibration_masks = {
        "test set": data.labels("set") == "cal",
        "upper half": y <= np.median(y),
        "lower half": y >= np.median(y),
    }
    rates = {}
    for case, is_calibration in calibration_masks.items():
        rows = np.sort(rng.permutation(np.flatnonzero(is_calibration))[:CALIBRATION_SIZE])
        options = {"group": task.group or "none", "preset": "quick", "jobs": 1}
        model = calibrant.fit(data.take(rows), task.target, **options).model.target()
        predictions, references = model.assess(data.X[~is_calibration]), y[~is_calibration]
        draws = np.array(
            [rng.permutation(len(references))[:UPDATE_SIZE] for _ in range(DRAW_COUNT)]
        )
        cases = {case: (1, UPDATE_SIZE)} | (UNIT_ERRORS if case == "test set" else {})
        for name, (factor, scan_count) in cases.items():
            is_implausible = find_implausible_references(model, predictions, factor * references)
            rates[name] = is_implausible[draws[:, :scan_count]].any(axis=1).mean()
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    tasks = pd.read_csv(directory / "tasks.csv").fillna("")
    table = pd.DataFrame(
        {task.file: measure_update_rejection_rates(directory, task) for task in tasks.itertuples()}
    ).T
    table.loc["mean"] = table.mean()
    print((100 * table).round(1).to_string())


if __name__ == "__main__":
    main()
