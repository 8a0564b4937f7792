"""Time the workbench in Chromium: rendering, selection, responses during a fit, cancellation.

python -m benchmarks.workbench [--spectra 5000] [--points 700]
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import sync_playwright

from tests.workbench.driver import (
    WorkbenchServer,
    choose_files,
    click_button,
    drag_on_plot,
    has_exited,
    open_checked_page,
    open_screen,
    wait_for_plots,
    wait_until,
)

# Measures milliseconds from pointerup to the frame after the one that renders the selection.
SELECTION_LATENCY_SCRIPT = """() => {
  window.latency = new Promise((done) => addEventListener("pointerup", ({ timeStamp }) => {
    const after = () => setTimeout(() => done(performance.now() - timeStamp));
    const grid = document.querySelector(".explore-grid");
    new MutationObserver(() => requestAnimationFrame(after))
      .observe(grid, { attributeFilter: ["data-selected-count"] });
  }, { once: true, capture: true }));
}"""
LONGEST_FRAME_SCRIPT = """(seconds) => new Promise((done) => {
  let [longest, last] = [0, performance.now()];
  const end = last + 1000 * seconds;
  requestAnimationFrame(function frame(now) {
    [longest, last] = [Math.max(longest, now - last), now];
    now < end ? requestAnimationFrame(frame) : done(longest);
  });
})"""


def write_spectra(path, n_spectra, n_points):
    rng = np.random.default_rng(0)
    axis = np.linspace(1100, 2500, n_points)
    bands = np.exp(-(((axis - rng.uniform(1100, 2500, (12, 1))) / 60) ** 2))
    concentrations = rng.uniform(0, 1, (n_spectra, 12))
    X = concentrations @ bands + rng.normal(0, 0.002, (n_spectra, n_points))
    table = pd.DataFrame(X, columns=[f"{position:.2f} nm" for position in axis])
    table.insert(0, "fat", 30 * concentrations[:, 0] + rng.normal(0, 0.3, n_spectra))
    table.to_csv(path, index_label="sample", float_format="%.5f")


def measure_seconds(action):
    start = perf_counter()
    action()
    return perf_counter() - start


def measure_selection_latency(page):
    latencies = []
    for right_edge in (0.3, 0.45, 0.5, 0.55, 0.7):
        page.evaluate(SELECTION_LATENCY_SCRIPT)
        drag_on_plot(
            page, "Scores", (0.02, 0.2), (right_edge, 0.2), (right_edge, 0.98), (0.02, 0.98)
        )
        latencies.append(page.evaluate("latency") / 1000)
    return f"median {median(latencies):.2f} s, longest {max(latencies):.2f} s"


def measure_workbench(page, server, table_path):
    choose_files(page, "Drop spectra", table_path)
    page.wait_for_selector(".preview canvas")
    render_seconds = measure_seconds(lambda: (open_screen(page, "Explore"), wait_for_plots(page)))
    print(f"Explore drawn, with its PCA, once the data is read: {render_seconds:.2f} s (target 2)")
    print(f"A selection reaches every plot: {measure_selection_latency(page)} (target 0.3)")

    open_screen(page, "Calibrate")
    click_button(page, "Calibrate")
    wait_until(lambda: any(job["progress"] for job in server.call_api("get_state")["jobs"]))
    response_times = [measure_seconds(lambda: server.call_api("get_state")) for _ in range(50)]
    frame_seconds = page.evaluate(LONGEST_FRAME_SCRIPT, 3) / 1000
    print(
        f"During a fit: longest response {max(response_times):.3f} s, "
        f"longest frame {frame_seconds:.3f} s"
    )
    open_screen(page, "Explore")
    wait_for_plots(page)
    print(f"A selection during a fit: {measure_selection_latency(page)}")

    open_screen(page, "Results")
    page.get_by_role("button", name="Cancel").wait_for()
    root = psutil.Process(int(server.get_job(1)["process"][0]))
    processes = [root, *root.children(recursive=True)]
    cancel_seconds = measure_seconds(
        lambda: (click_button(page, "Cancel"), page.wait_for_selector(".job .callout"))
    )
    running_count = len(processes) - sum(map(has_exited, processes))
    print(
        f"Cancelled in {cancel_seconds:.2f} s (target 1); "
        f"{running_count} of {len(processes)} processes left"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spectra", type=int, default=5000)
    parser.add_argument("--points", type=int, default=700)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        write_spectra(table_path := Path(directory, "spectra.csv"), options.spectra, options.points)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        server = WorkbenchServer(Path(directory, "project"))
        try:
            with open_checked_page(browser, server) as page:
                measure_workbench(page, server, table_path)
        finally:
            server.close()


if __name__ == "__main__":
    main()
