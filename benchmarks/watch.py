"""Measure the latency of ``calibrant watch``, and check its results, under random kills.

    python benchmarks/watch.py [--files 2000] [--rate 25] [--channels 700]

10% of the files are written in two chunks, 1 s apart. A file's latency is the time from its last
byte to its result row. It is counted only if one process ran for the 2 s after the file arrived.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd

import calibrant
from calibrant.data.synthetic import simulate_mixtures

MAX_LATENCY_SECONDS = 2.0


def write_scan_files(data, directory, rate, arrival_times):
    """Write ``rate`` files per second, and record each one's last write in ``arrival_times``."""
    rng, events = random.Random(0), []
    for row, spectrum in enumerate(data.X):
        points = zip(data.axis.values, spectrum, strict=True)
        text = "Wavelength (nm),Absorbance\n" + "".join(f"{x:.4f},{y:.6f}\n" for x, y in points)
        split_index = rng.randrange(len(text)) if rng.random() < 0.1 else len(text)
        events += [(row / rate, row, text[:split_index])]
        if split_index < len(text):
            events += [(row / rate + 1, row, text[split_index:])]
    start = time.monotonic()
    for due_seconds, row, chunk in sorted(events):
        time.sleep(max(start + due_seconds - time.monotonic(), 0))
        with (directory / f"s{row}.csv").open("a", newline="") as file:
            file.write(chunk)
        arrival_times[f"s{row}"] = time.monotonic()


def poll_results(results_path, result_times, stop_event):
    """Record in ``result_times`` when each sample's row first appears in ``results_path``."""
    byte_offset = 0
    while not stop_event.wait(0.02):
        if results_path.exists():
            with results_path.open("rb") as file:
                file.seek(byte_offset)
                complete_lines = file.read().rpartition(b"\n")[0]
            byte_offset += len(complete_lines) + bool(complete_lines)
            for line in complete_lines.decode().splitlines():
                result_times.setdefault(line.split(",")[0], time.monotonic())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--rate", type=float, default=25, help="files a second")
    parser.add_argument("--channels", type=int, default=700)
    options = parser.parse_args()
    data = simulate_mixtures(100 + options.files, options.channels)
    model = calibrant.fit(data.take(slice(100)), "analyte", preset="quick", jobs=1).model
    new_data, rng = data.take(slice(100, None)), random.Random(1)
    arrival_times, result_times, uptime_intervals, stop_event = {}, {}, [], threading.Event()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "in").mkdir()
        model.save(directory / "m.calibrant")
        writer = threading.Thread(
            target=write_scan_files, args=(new_data, directory / "in", options.rate, arrival_times)
        )
        reader = threading.Thread(
            target=poll_results, args=(directory / "r.csv", result_times, stop_event)
        )
        writer.start()
        reader.start()
        command = [
            sys.executable,
            "-m",
            "calibrant",
            "watch",
            "m.calibrant",
            "in",
            "--out",
            "r.csv",
        ]
        while writer.is_alive():
            with subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE) as process:
                process.stderr.readline()
                started = time.monotonic()
                time.sleep(rng.uniform(0.3, 6))
                process.kill()
                uptime_intervals.append((started, time.monotonic()))
        subprocess.run([*command, "--once"], cwd=directory, check=True)
        stop_event.set()
        reader.join()
        table = pd.read_csv(directory / "r.csv", index_col="sample")
        expected = calibrant.predict(model, directory / "in").set_index("sample")["predicted"]
    latencies = [
        result_times.get(name, np.inf) - arrival_time
        for name, arrival_time in arrival_times.items()
        if any(
            start <= arrival_time <= end - MAX_LATENCY_SECONDS for start, end in uptime_intervals
        )
    ]
    is_wrong = ~np.isclose(table["predicted"], expected[table.index], rtol=1e-9)
    print(
        f"{len(uptime_intervals)} kills, {len(table)} results for {options.files} files: "
        f"{table.index.duplicated().sum()} repeated, {len(set(arrival_times) - set(table.index))} "
        f"missing, {is_wrong.sum()} wrong.\nLatency of {len(latencies)} files: median "
        f"{np.median(latencies):.2f} s, longest {max(latencies):.2f} s, "
        f"{sum(latency > MAX_LATENCY_SECONDS for latency in latencies)} "
        f"over {MAX_LATENCY_SECONDS:g} s."
    )


if __name__ == "__main__":
    main()
