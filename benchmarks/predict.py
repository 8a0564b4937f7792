"""Measure the cold-start time and the peak memory of ``calibrant predict``.

python benchmarks/predict.py [--spectra 200000] [--points 700] [--preset standard]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CALIBRANT_COMMAND = [sys.executable, "-m", "calibrant"]
BASELINE_COMMAND = [sys.executable, "-c", "import pandas, scipy.linalg"]
# A child process inherits its parent's peak memory, so the data is simulated in a subprocess.
SIMULATION_SCRIPT = """
import sys
from calibrant.data.synthetic import simulate_mixtures
for name, n, seed in (("calibration", 100, 0), ("new", 1000, 1)):
    data = simulate_mixtures(n, int(sys.argv[1]), nonlinearity=0.01, seed=seed)
    table = data.spectra.reset_index().join(data.columns["analyte"])
    table.to_csv(f"{name}.csv", index=False, float_format="%.6f")
"""


def measure_command(command: list[str], directory: str) -> tuple[float, float]:
    """Run ``command`` in ``directory`` and return (seconds, peak resident memory in MB)."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * bytes_per_unit / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spectra", type=int, default=200_000)
    parser.add_argument("--points", type=int, default=700)
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        measure_command([sys.executable, "-c", SIMULATION_SCRIPT, str(options.points)], directory)
        fit_arguments = [
            "fit",
            "calibration.csv",
            "--target",
            "analyte",
            "--preset",
            options.preset,
        ]
        measure_command([*CALIBRANT_COMMAND, *fit_arguments, "--out", "out"], directory)
        header, *rows = Path(directory, "new.csv").read_text().splitlines(keepends=True)
        Path(directory, "one.csv").write_text(header + rows[0])
        with Path(directory, "many.csv").open("w") as file:
            file.write(header)
            file.writelines(
                f"{index}-{rows[index % len(rows)]}" for index in range(options.spectra)
            )

        predict_command = [*CALIBRANT_COMMAND, "predict", "out/model.calibrant"]
        # Alternating the two commands exposes both to the same load on the machine.
        time_pairs = [
            (
                measure_command([*predict_command, "one.csv"], directory)[0],
                measure_command(BASELINE_COMMAND, directory)[0],
            )
            for _ in range(options.repeats)
        ]
        cold_start_seconds, baseline_seconds = map(statistics.median, zip(*time_pairs, strict=True))
        print(
            f"One spectrum: {cold_start_seconds:.2f} s, "
            f"{cold_start_seconds / baseline_seconds:.2f} times `{BASELINE_COMMAND[-1]}`"
        )
        for extra_arguments in ([], ["--average"]):
            seconds, megabytes = measure_command(
                [
                    *predict_command,
                    "many.csv",
                    "--out",
                    "many.out",
                    "--overwrite",
                    *extra_arguments,
                ],
                directory,
            )
            label = " ".join([f"{options.spectra:,} x {options.points}", *extra_arguments])
            print(f"{label}: {seconds:.1f} s, {megabytes:.0f} MB at most")


if __name__ == "__main__":
    main()
