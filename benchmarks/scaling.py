"""Measure how a study's time and memory scale with data size and worker count.

    python benchmarks/scaling.py [sizes] [largest] [overhead] [--shrink N]
    python benchmarks/scaling.py default [--beside CHECKOUT]

``default`` times the ``calibrant fit`` command, and that of another checkout if one is given. All
spectra are synthetic.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import psutil

PARTS = ("default", "sizes", "largest", "overhead")
DEFAULT_SIZES = (70, 700), (75, 5_000), (700, 256), (1_000, 700)
PROJECTED_WORKER_COUNT = 64
STUDY_SCRIPT = """
import sys, calibrant
from calibrant.data.synthetic import simulate_mixtures
preset, samples, variables, jobs, out = sys.argv[1:]
data = simulate_mixtures(int(samples), int(variables), nonlinearity=0.1)
calibrant.fit(data, "analyte", preset=preset, jobs=int(jobs) or None, out=out)
"""


@dataclass(frozen=True)
class ResourceUsage:
    seconds: float
    gigabytes: float


def measure_study(
    preset: str, sample_count: int, variable_count: int, jobs: int = 0
) -> ResourceUsage:
    """Measure a study in a new process, from the import to the saved report."""
    with tempfile.TemporaryDirectory() as directory:
        arguments = map(str, (preset, sample_count, variable_count, jobs, Path(directory) / "out"))
        start, peak_bytes = time.perf_counter(), 0
        process = subprocess.Popen([sys.executable, "-c", STUDY_SCRIPT, *arguments])
        while True:
            try:
                status = process.wait(timeout=0.25)
                break
            except subprocess.TimeoutExpired:
                peak_bytes = max(peak_bytes, measure_tree_memory(process.pid))
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{preset} failed on {sample_count} x {variable_count}")
    return ResourceUsage(seconds, peak_bytes / 1e9)


def measure_tree_memory(pid: int) -> int:
    """Return the bytes used by process ``pid`` and its descendants.

    On Linux this is the proportional set size, which counts shared pages once.
    """
    total = 0
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for member in (process, *process.children(recursive=True)):
            usage = member.memory_full_info()
            total += getattr(usage, "pss", usage.rss)
    return total


def print_study_usage(cases: list[tuple[str, int, int]], shrink: int) -> None:
    print("\n| Preset | Size | Seconds | Peak memory, GB |\n|---|--:|--:|--:|")
    for preset, sample_count, variable_count in cases:
        usage = measure_study(preset, sample_count // shrink, variable_count)
        size = f"{sample_count // shrink:,} x {variable_count:,}"
        print(f"| `{preset}` | {size} | {usage.seconds:.0f} | {usage.gigabytes:.1f} |")


def measure_default_fit(shrink: int, other_checkout: Path | None) -> None:
    """Print the time of ``calibrant fit`` at DEFAULT_SIZES, here and in ``other_checkout``."""
    from calibrant.data.synthetic import simulate_mixtures
    from calibrant.io import tidy_table

    def measure_fit_seconds(sample_count: int, variable_count: int, checkout: Path | None) -> float:
        environment = os.environ | ({"PYTHONPATH": str(checkout / "src")} if checkout else {})
        with tempfile.TemporaryDirectory() as directory:
            table = tidy_table(simulate_mixtures(sample_count, variable_count, nonlinearity=0.1))
            table.to_csv(Path(directory) / "spectra.csv", index=False, float_format="%.6g")
            command = [sys.executable, "-m", "calibrant", "fit", "spectra.csv"]
            command += ["--target", "analyte", "--out", "result"]
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True, cwd=directory, env=environment)
            return time.perf_counter() - start

    checkouts = [None, other_checkout.resolve()] if other_checkout else [None]
    for checkout in checkouts:
        measure_fit_seconds(40, 150, checkout)  # Warm-up: fills the compilation cache.
    titles = ["Size", "Seconds"]
    if other_checkout:
        titles += ["Other checkout", "Speed-up"]
    print(f"\n| {' | '.join(titles)} |\n|" + "--:|" * len(titles))
    for sample_count, variable_count in DEFAULT_SIZES:
        sample_count, variable_count = max(sample_count // shrink, 20), variable_count // shrink
        # Short runs vary most, so take the minimum of three.
        rounds = range(3 if sample_count < 100 else 1)
        times = [
            [measure_fit_seconds(sample_count, variable_count, checkout) for checkout in checkouts]
            for _ in rounds
        ]
        seconds, *other_times = map(min, zip(*times, strict=True))
        comparison_cells = "".join(
            f" {other_seconds:.1f} | {other_seconds / seconds:.1f} |"
            for other_seconds in other_times
        )
        print(
            f"| {sample_count:,} x {variable_count:,} | {seconds:.1f} |{comparison_cells}",
            flush=True,
        )


def measure_scheduling_overhead(shrink: int) -> None:
    """Print the scheduling time per task, and the speed-up limit that it implies."""
    import calibrant
    from calibrant.data.synthetic import simulate_mixtures
    from calibrant.study.execute import workers
    from calibrant.study.execute.executor import Executor

    stage_timings = []
    execute = Executor.execute

    def execute_and_record(executor, tasks, stage):
        start, cpu_start = time.perf_counter(), time.process_time()
        results = execute(executor, tasks, stage)
        task_seconds = [result.seconds for result in results.values()]
        stage_timings.append(
            (time.perf_counter() - start, time.process_time() - cpu_start, task_seconds)
        )
        return results

    data = simulate_mixtures(max(400 // shrink, 20), 700 // shrink, nonlinearity=0.1)
    for preset in ("quick", "standard"):  # The first run starts the workers and loads the kernels.
        stage_timings.clear()
        with (
            # The main process only schedules tasks, as it does with many workers.
            patch.object(workers, "_MAX_WORKERS_WITH_CALLER", 0),
            patch.object(Executor, "execute", execute_and_record),
            tempfile.TemporaryDirectory() as directory,
        ):
            start = time.perf_counter()
            calibrant.fit(data, "analyte", preset=preset, jobs=2, out=directory)
            total_seconds = time.perf_counter() - start
    stage_seconds, scheduling_seconds, task_seconds = stage_timings[0]
    serial_seconds, parallel_seconds = total_seconds - stage_seconds, sum(task_seconds)
    projected_seconds = serial_seconds + max(
        parallel_seconds / PROJECTED_WORKER_COUNT, scheduling_seconds, max(task_seconds)
    )
    speed_up = (serial_seconds + parallel_seconds) / projected_seconds
    print(
        f"standard on {len(data)} x {len(data.axis)}: {len(task_seconds)} tasks, "
        f"{parallel_seconds:.1f} s, the longest {max(task_seconds):.1f} s; "
        f"{1e3 * scheduling_seconds / len(task_seconds):.1f} ms of scheduling per task; "
        f"{serial_seconds:.1f} s outside the loop\n"
        f"Estimate, not a measurement: {PROJECTED_WORKER_COUNT} workers give {speed_up:.1f}x"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--shrink", type=int, default=1, help="divide every size by this")
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    print(f"Synthetic mixtures, {psutil.cpu_count()} cores")
    measure_study("quick", 30, 40, jobs=1)  # Warm-up: fills the compilation cache.
    for part in options.parts or PARTS:
        if part == "default":
            measure_default_fit(options.shrink, options.beside)
        elif part == "sizes":
            print_study_usage([("quick", 20_000, 1_000), ("standard", 5_000, 700)], options.shrink)
        elif part == "largest":
            print_study_usage([("quick", 100_000, 700)], options.shrink)
        elif part == "overhead":
            measure_scheduling_overhead(options.shrink)
        else:
            parser.error(f"choose parts from {', '.join(PARTS)}")
