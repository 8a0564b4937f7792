"""Time ``calibrant.read`` on a wide CSV, against pandas, and on a directory of each format.

python -m benchmarks.reading [--only table|instruments|exports]
"""

import argparse
import shutil
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import calibrant
from tests.io.builders import SINGLE_SPECTRUM_BUILDERS
from tests.io.exports import WRITERS


def measure_min_seconds(function: Callable[[], object], repeats: int) -> float:
    return min(timeit.repeat(function, number=1, repeat=repeats))


def measure_wide_table(directory: Path, row_count: int, point_count: int, repeats: int) -> None:
    path = directory / "wide.csv"
    values = np.random.default_rng(0).random((row_count, point_count + 1))
    header = ",".join(["sample", "fat", *map(str, range(1000, 1000 + point_count))])
    for digits in 6, 17:
        formats = ["S%d"] + [f"%.{digits}g"] * (point_count + 1)
        table = np.column_stack([np.arange(row_count), values])
        np.savetxt(path, table, formats, delimiter=",", header=header, comments="")
        seconds = measure_min_seconds(partial(calibrant.read, path), repeats)
        pandas_seconds = measure_min_seconds(partial(pd.read_csv, path), repeats)
        print(
            f"{row_count:,} x {point_count:,} CSV, {digits} digits: {seconds:.2f} s, "
            f"pandas.read_csv {pandas_seconds:.2f} s, ratio {seconds / pandas_seconds:.2f}"
        )


def measure_instrument_files(
    directory: Path, file_count: int, point_count: int, repeats: int
) -> None:
    positions = 4000.0 + 4 * np.arange(point_count)
    spectrum = np.random.default_rng(0).random(point_count).round(6)
    for extension, build in SINGLE_SPECTRUM_BUILDERS.items():
        scan_directory = directory / extension
        scan_directory.mkdir()
        content = build(positions, spectrum)
        for index in range(file_count):
            (scan_directory / f"S{index}.{extension}").write_bytes(content)
        seconds = measure_min_seconds(partial(calibrant.read, scan_directory), repeats)
        print(f"{file_count:,} .{extension} files of {point_count:,} points: {seconds:.2f} s")


def measure_vendor_exports(
    directory: Path, file_count: int, point_count: int, repeats: int
) -> None:
    positions = 200 + 1.013 * np.arange(point_count)
    spectrum = np.random.default_rng(0).random(point_count)
    for vendor, write in WRITERS.items():
        scan_directory = directory / vendor
        scan_directory.mkdir()
        content = write(positions, spectrum).encode()
        for index in range(file_count):
            (scan_directory / f"S{index}.txt").write_bytes(content)
        seconds = measure_min_seconds(partial(calibrant.read, scan_directory), repeats)
        print(f"{file_count:,} {vendor} exports of {point_count:,} points: {seconds:.2f} s")
        shutil.rmtree(scan_directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--points", type=int, default=1_000)
    parser.add_argument("--files", type=int, default=2_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["table", "instruments", "exports"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for name, measure, count in (
            ("table", measure_wide_table, options.rows),
            ("instruments", measure_instrument_files, options.files),
            ("exports", measure_vendor_exports, options.files),
        ):
            if options.only in (None, name):
                measure(Path(directory), count, options.points, options.repeats)


if __name__ == "__main__":
    main()
