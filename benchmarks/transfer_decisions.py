"""Measure how often ``transfer`` corrects an instrument, and the resulting test error.

    python benchmarks/transfer_decisions.py wheat_instruments.csv [--draws 20] [--standards 15]

The quick preset is fitted on instrument A1. The standards are drawn from each instrument's test
samples, with references and without primary scans. The error is that of the remaining test samples.
"""

import argparse

import numpy as np
import pandas as pd

import calibrant


def compute_rmse(model, data):
    return np.sqrt(np.mean((model.target().predict(data.X) - data.reference("protein")) ** 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--standards", type=int, default=15)
    options = parser.parse_args()
    data = calibrant.read(options.table)
    instruments, is_test = data.labels("instrument"), data.labels("set") == "test"
    calibration = data.take((instruments == "A1") & ~is_test)
    model = calibrant.fit(calibration, "protein", group="none", preset="quick", jobs=1).model
    rows, rng = [], np.random.default_rng(0)
    for instrument in sorted(set(instruments)):
        scans = data.take((instruments == instrument) & is_test)
        bias = np.mean(model.target().predict(scans.X) - scans.reference("protein"))
        for _ in range(options.draws):
            standards, test_data = map(
                scans.take, np.split(rng.permutation(len(scans)), [options.standards])
            )
            transferred = calibrant.transfer(model, standards)
            method = transferred.provenance["transfers"][0]["targets"]["protein"]["method"]
            errors = compute_rmse(model, test_data), compute_rmse(transferred, test_data)
            rows.append((instrument, bias, method != "no change", *errors))
    table = pd.DataFrame(rows, columns=["instrument", "bias", "corrected", "before", "after"])
    print(table.groupby("instrument").mean().round(3).to_string())


if __name__ == "__main__":
    main()
