"""Retake the screenshots in ``docs/images`` from the demo data.

Run ``python -m docs.make_screenshots`` in the repository's root. It needs the ``test`` extra, and
``chromium`` and ``pngquant`` on the PATH.
"""

import re
import shutil
import subprocess
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from tests.workbench.driver import (
    WorkbenchServer,
    choose_files,
    click_button,
    open_checked_page,
    open_screen,
    wait_for_plots,
)

DOCS_DIRECTORY = Path(__file__).parent
# Plots are drawn after their container appears, and nothing signals that all have finished.
RENDER_DELAY_MS = 2500


def write_practice_files(directory: Path) -> None:
    """Run the tutorial's script, which writes ``scans``, ``new`` and the reference tables."""
    tutorial = (DOCS_DIRECTORY / "tutorial.md").read_text("utf-8")
    with chdir(directory):
        exec(re.findall(r"```python\n(.*?)```", tutorial, re.DOTALL)[0], {})


def save_screenshot(page: Page, name: str, selector: str) -> None:
    """Wait for ``selector``, and save the viewport as the 256-color PNG ``images/{name}.png``."""
    page.wait_for_selector(selector)
    page.wait_for_selector('.spinner, [aria-busy="true"]', state="detached")
    page.mouse.move(0, 0)
    page.wait_for_timeout(RENDER_DELAY_MS)
    command = ["pngquant", "--nofs", "--strip", "-"]
    image = subprocess.run(command, input=page.screenshot(), capture_output=True, check=True).stdout
    (DOCS_DIRECTORY / "images" / f"{name}.png").write_bytes(image)


def open_task(page: Page, title: str) -> None:
    open_screen(page, "Maintain")
    page.get_by_role("link", name=title).click()


def capture_calibration(page: Page, directory: Path) -> None:
    save_screenshot(page, "welcome", ".welcome")
    click_button(page, "Try the demo: fat in meat")
    save_screenshot(page, "data", ".preview .main-svg")
    open_screen(page, "Explore")
    wait_for_plots(page)
    save_screenshot(page, "explore", ".explore-grid")
    open_screen(page, "Data")
    click_button(page, "fat")
    page.get_by_label("Unit of fat").fill("%")
    click_button(page, "Standard")
    save_screenshot(page, "calibrate", ".study-preview strong")
    click_button(page, "Calibrate")
    save_screenshot(page, "results", ".report .main-svg")
    with page.context.new_page() as report_page:
        report_page.set_content((directory / "project/runs/001-fat/report.html").read_text("utf-8"))
        save_screenshot(report_page, "report", ".main-svg")
    page.locator(".report .point").first.click(force=True)
    save_screenshot(page, "inspector", ".inspector .main-svg")
    click_button(page, "Close the sample")


def capture_prediction(page: Page, directory: Path) -> None:
    click_button(page, "Use this model")
    page.get_by_label("Upper limit of fat").fill("30")
    page.keyboard.press("Tab")
    choose_files(page, "Drop scans here", directory / "new", "Choose a folder")
    save_screenshot(page, "predict", ".prediction-card")
    click_button(page, "Watch a folder…")
    directory_field = page.get_by_label("Folder", exact=True)
    page.wait_for_function("(field) => field.value", arg=directory_field.element_handle())
    directory_field.fill(str(shutil.copytree(directory / "new", directory / "project/instrument")))
    page.keyboard.press("Tab")
    click_button(page, "Use this folder")
    save_screenshot(page, "watch", "th:has-text('Time')")
    click_button(page, "Stop")


def capture_maintenance(page: Page, directory: Path) -> None:
    open_task(page, "Watch for drift")
    choose_files(page, "Drop routine scans", directory / "new", "Choose a folder")
    click_button(page, "Draw the chart")
    save_screenshot(page, "drift", ".report .main-svg")

    open_task(page, "Choose samples")
    choose_files(page, "Drop the scans to choose from", directory / "new", "Choose a folder")
    click_button(page, "Choose")
    save_screenshot(page, "choose", ".result-table")

    open_task(page, "Transfer")
    save_screenshot(page, "transfer", ".source-inputs")
    open_task(page, "Export an equation")
    save_screenshot(page, "export", ".command")

    open_task(page, "Validate")
    choose_files(page, "Drop new scans", directory / "new", "Choose a folder")
    choose_files(page, "Drop new scans", directory / "lab.csv")
    page.wait_for_selector(".command:has-text('--references')")
    click_button(page, "Validate")
    save_screenshot(page, "validate", ".report .callout")


def calibrate_practice_files(page: Page, references_path: Path, target: str) -> None:
    scan_directory = references_path.with_name("scans")
    choose_files(page, "Drop spectra and reference", scan_directory, "Choose a folder")
    choose_files(page, "Drop more files here", references_path)
    for button_name in (target, "Quick", "Calibrate"):
        click_button(page, button_name)
    page.wait_for_selector(".report .callout")


def capture_classes(page: Page, directory: Path) -> None:
    calibrate_practice_files(page, directory / "grades.csv", "grade")
    save_screenshot(page, "classes", ".report .main-svg")


def capture_update(page: Page, directory: Path) -> None:
    calibrate_practice_files(page, directory / "lab.csv", "fat")
    open_task(page, "Update")
    choose_files(page, "Drop new scans", directory / "new", "Choose a folder")
    choose_files(page, "Drop new scans", directory / "lab.csv")
    page.wait_for_selector(".command:has-text('--references')")
    click_button(page, "Update")
    save_screenshot(page, "update", ".report .main-svg")


def main() -> None:
    steps_by_project = {
        "project": (capture_calibration, capture_prediction, capture_maintenance),
        "grades": (capture_classes,),
        "fat": (capture_update,),
    }
    with TemporaryDirectory() as directory_name, sync_playwright() as playwright:
        directory = Path(directory_name)
        write_practice_files(directory)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for project_name, steps in steps_by_project.items():
            with (
                closing(WorkbenchServer(directory / project_name)) as server,
                open_checked_page(browser, server) as page,
            ):
                for capture in steps:
                    capture(page, directory)


if __name__ == "__main__":
    main()
