"""Time every method, reader and command on synthetic spectra of three sizes.

    python -m benchmarks.breadth [--only TEXT ...] [--size SAMPLES VARIABLES]

Each case runs on one thread at a base size, with 10 times the samples, and with 10 times the
variables. "Growth" is the time divided by that at the base size. "Ratio" is calibrant's time
divided by the peer library's, so below 1 is faster. The chemotools ratios need that package.
"""

import argparse
import os
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import breadth_commands, breadth_methods, breadth_readers, breadth_workbench
from benchmarks.breadth_case import Case, Workload

SECTIONS = {
    "pretreatments": (breadth_methods.generate_pretreatment_cases, (200, 300)),
    "splits": (breadth_methods.generate_split_cases, (200, 300)),
    "selectors": (breadth_methods.generate_selector_cases, (60, 100)),
    "regressors": (breadth_methods.generate_regressor_cases, (60, 100)),
    "classifiers": (breadth_methods.generate_classifier_cases, (60, 100)),
    "readers": (breadth_readers.generate_reader_cases, (100, 200)),
    "api": (breadth_commands.generate_api_cases, (60, 100)),
    "commands": (breadth_commands.generate_command_cases, (60, 100)),
    "workbench": (breadth_workbench.generate_workbench_cases, (60, 100)),
}
_TIME_BUDGET_SECONDS, _MAX_RUNS = 0.15, 25


def measure_min_seconds(call: Callable[[], object], warm_up: bool) -> float:
    """Repeat ``call`` until the time budget or run limit is reached; return the minimum time."""
    if warm_up:
        call()
    times: list[float] = []
    while sum(times) < _TIME_BUDGET_SECONDS and len(times) < _MAX_RUNS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_case(case: Case, workloads: list[Workload]) -> tuple[list[float], list[float]]:
    """Return calibrant's time for each workload, and its ratio to the peer's if installed."""
    workloads = workloads if case.is_scalable else workloads[:1]
    warm_up = case.is_scalable and case.is_repeatable
    calibrant_times = [
        measure_min_seconds(case.prepare(workload), warm_up and workload is workloads[0])
        for workload in workloads
    ]
    try:
        peer_times = [
            measure_min_seconds(case.prepare_peer(workload), True)
            for workload in workloads
            if case.prepare_peer
        ]
    except ModuleNotFoundError:
        peer_times = []
    return calibrant_times, [
        seconds / peer_seconds
        for seconds, peer_seconds in zip(calibrant_times, peer_times, strict=False)
    ]


def format_row(case: Case, times: list[float], ratios: list[float]) -> str:
    cells = [
        case.name,
        " / ".join(f"{1000 * seconds:,.2f}" for seconds in times),
        " / ".join(f"{seconds / times[0]:.1f}" for seconds in times[1:]),
        case.peer_name + (" (not installed)" if case.prepare_peer and not ratios else ""),
        " / ".join(f"{ratio:.2f}" for ratio in ratios),
    ]
    return f"| {' | '.join(cells)} |"


def run_section(
    title: str, cases: list[Case], sample_count: int, variable_count: int
) -> list[tuple[float, str]]:
    """Print the table of ``cases``; return (maximum ratio, label) for each case with a peer."""
    sizes = [
        (sample_count, variable_count),
        (10 * sample_count, variable_count),
        (sample_count, 10 * variable_count),
    ]
    size_labels = " / ".join(f"{samples} x {variables}" for samples, variables in sizes)
    print(f"\n### {title.capitalize()}: {size_labels}, synthetic\n")
    print("| Case | Time (ms) | Growth | Peer | Ratio |\n|---|---|---|---|---|")
    max_ratios = []
    with tempfile.TemporaryDirectory() as root, ExitStack() as cleanup:
        workloads = [Workload(*size, Path(tempfile.mkdtemp(dir=root)), cleanup) for size in sizes]
        for case in cases:
            times, ratios = measure_case(case, workloads)
            print(format_row(case, times, ratios), flush=True)
            if ratios:
                max_ratios.append((max(ratios), f"{case.name} against {case.peer_name}"))
    return max_ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", default=[""], help="text in a section or case name")
    parser.add_argument("--size", nargs=2, type=int, metavar=("SAMPLES", "VARIABLES"))
    options = parser.parse_args()
    # The command cases run in subprocesses, which inherit these thread limits.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
    warnings.simplefilter("ignore")
    max_ratios = []
    with threadpool_limits(1):
        for title, (generate_cases, size) in SECTIONS.items():
            selected_cases = [
                case
                for case in generate_cases()
                if any(text.lower() in f"{title} {case.name}".lower() for text in options.only)
            ]
            if selected_cases:
                max_ratios += run_section(title, selected_cases, *(options.size or size))
    if max_ratios:
        print("\nWorst ratio: {:.2f}, {}".format(*max(max_ratios)))


if __name__ == "__main__":
    main()
