"""Measure the test error before and after transferring a model to a second instrument.

    python benchmarks/transfer.py FIRST.csv SECOND.csv TARGET [--preset standard] [--standards 30]

Both tables contain the same samples in the same order. The ``set`` column of FIRST.csv splits both.
"""

import argparse

import numpy as np

import calibrant
from calibrant.split import KennardStone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("first", "second", "target"):
        parser.add_argument(name)
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--standards", type=int, default=30)
    options = parser.parse_args()

    primary_data, secondary_data = calibrant.read(options.first), calibrant.read(options.second)
    calibration_rows, test_rows = (
        np.flatnonzero(primary_data.labels("set") == role) for role in ("cal", "test")
    )
    y = primary_data.reference(options.target)
    model = calibrant.fit(
        primary_data.take(calibration_rows), options.target, preset=options.preset
    ).model
    splitter = KennardStone(test_size=len(calibration_rows) - options.standards)
    kennard_stone_rows = calibration_rows[
        next(iter(splitter.split(primary_data.X[calibration_rows], y[calibration_rows])))[0]
    ]
    first_rows = calibration_rows[: options.standards]

    def transfer_model(rows: np.ndarray, paired: bool = True) -> calibrant.Calibration:
        primary = primary_data.take(rows) if paired else None
        return calibrant.transfer(model, secondary_data.take(rows), primary=primary)

    print("| Case | RMSEP | Ratio | Coverage | Outliers |\n|---|---|---|---|---|")
    primary_rmsep = None
    for case, calibration, data in (
        ("First instrument", model, primary_data),
        ("Second, not transferred", model, secondary_data),
        ("Kennard-Stone standards", transfer_model(kennard_stone_rows), secondary_data),
        ("The first rows as standards", transfer_model(first_rows), secondary_data),
        (
            "Kennard-Stone, references only",
            transfer_model(kennard_stone_rows, paired=False),
            secondary_data,
        ),
    ):
        table = calibration.predict(data.take(test_rows))
        rmsep = np.sqrt(np.mean((table["predicted"] - y[test_rows]) ** 2))
        primary_rmsep = primary_rmsep or rmsep
        coverage = np.mean((table["lower"] <= y[test_rows]) & (y[test_rows] <= table["upper"]))
        outlier_rate = np.mean(table["status"] == "outlier")
        print(
            f"| {case} | {rmsep:.3g} | {rmsep / primary_rmsep:.2f} | "
            f"{coverage:.0%} | {outlier_rate:.0%} |"
        )


if __name__ == "__main__":
    main()
