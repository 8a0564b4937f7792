"""Helpers that open a report in headless Chromium."""

import shutil
from contextlib import contextmanager

import pandas as pd
import pytest

from calibrant.report.page.renderer import bundle_module

MARKUP_STRINGS = [
    "<script>window.hacked=1</script>",
    "<b>bold</b>",
    "<img src=x onerror=window.hacked=1>",
    '<a href="x">link</a> &amp; %{x}',
    "</script><!--",
]


@contextmanager
def open_page(path):
    """Yield the fully drawn page. On exit, check that it logged no error and made no request."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium on the PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    errors, requests = [], []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1300, "height": 900}, offline=True)
        page.set_default_timeout(180_000)
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert not errors
        page.wait_for_selector("body[data-drawn=all]")
        yield page
        assert page.evaluate("window.hacked") is None
        browser.close()
    assert not errors
    assert requests == [path.as_uri()]


def find_empty_plots(page):
    """Return the titles of the plots that have no point, line, bar, box or painted canvas."""
    return page.evaluate(
        """[...document.querySelectorAll(".plot")]
            .filter((plot) => !plot.querySelector(".trace .point, .trace .js-line, .trace .box"))
            .filter((plot) => {
                const canvas = plot.querySelector("canvas");
                const context = canvas?.getContext("2d");
                return !context?.getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
            })
            .map((plot) => plot.ariaLabel)"""
    )


def export_plot_table(page, title):
    """Return the table that the workbench downloads as CSV for the plot named ``title``."""
    script = bundle_module("plots/table.js") + "window.getPlotTable = getPlotTable;"
    page.add_script_tag(content=script, type="module")
    page.wait_for_function("() => window.getPlotTable")
    plot = page.get_by_role("img", name=title, exact=True)
    columns, rows = plot.evaluate("(plot) => getPlotTable(plot)")
    return pd.DataFrame(rows, columns=columns)


def get_hover_text(page, plot, trace, point):
    """Return the hover label of one point. ``plot``, ``trace`` and ``point`` are indices."""
    return page.evaluate(
        """([plot, curveNumber, pointNumber]) => {
            const element = document.querySelectorAll(".plot")[plot];
            Plotly.Fx.hover(element, [{ curveNumber, pointNumber }]);
            return new Promise((done) => setTimeout(
                () => done(element.querySelector(".hoverlayer").textContent), 150));
        }""",
        [plot, trace, point],
    )
