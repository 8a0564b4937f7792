"""Time the ``calibrant explore`` command, and the interactions of its page in Chromium.

python benchmarks/explore.py [--scans 5000] [--channels 700]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from calibrant.data.synthetic import simulate_mixtures

# Records the longest main-thread task in seconds, during which the page cannot handle input.
LONG_TASK_OBSERVER = """window.longestTask = 0;
new PerformanceObserver((list) => list.getEntries().forEach(
    (task) => (window.longestTask = Math.max(window.longestTask, task.duration / 1000))
)).observe({ entryTypes: ["longtask"] })"""


def print_duration(name, action, page=None):
    """Print the duration of ``action`` and, with ``page``, its longest main-thread task."""
    start = time.perf_counter()
    action()
    line = f"{name}: {time.perf_counter() - start:.2f} s"
    if page:
        longest_task = page.evaluate(
            "() => { const seconds = longestTask; longestTask = 0; return seconds }"
        )
        line += f", longest task {longest_task:.2f} s"
    print(line, flush=True)


def measure_page(path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.add_init_script(LONG_TASK_OBSERVER)

        def load_page():
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-coloured=analyte]")

        def select_colour_column():
            page.get_by_label("Colour by").select_option(label="lot")
            page.wait_for_selector("body[data-coloured=lot]")

        def set_axis_range():
            page.evaluate("Plotly.relayout('plot-0', {'xaxis.range': [1400, 1800]}).then(() => 0)")

        for name, action in (
            ("Open", load_page),
            ("Colour", select_colour_column),
            ("Zoom", set_axis_range),
        ):
            print_duration(name, action, page)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=5000)
    parser.add_argument("--channels", type=int, default=700)
    options = parser.parse_args()
    data = simulate_mixtures(options.scans, options.channels, scatter=0.02)
    table = data.spectra.round(6).copy()
    table.insert(0, "analyte", data.reference("analyte"))
    table.insert(1, "lot", np.resize(list("ABCD"), options.scans))
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        table.to_csv(directory / "spectra.csv")
        command = [sys.executable, "-m", "calibrant", "explore", "spectra.csv", "--out", "out"]
        print_duration("Command", lambda: subprocess.run(command, cwd=directory, check=True))
        measure_page(directory / "out" / "explore.html")


if __name__ == "__main__":
    main()
