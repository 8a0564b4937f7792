"""While saves are slow, forms lose no edit, no focus, no half-typed text and no open list."""

from contextlib import contextmanager

import pytest

import calibrant
from tests.workbench.data_files import CALIBRATION_ROWS, DEMO_DATA, write_table
from tests.workbench.driver import (
    click_button,
    enter_text,
    open_checked_page,
    open_screen,
    wait_for_plots,
    wait_until,
)

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect

SAVE_URL = "**/api/update_settings"
SAVE_DELAY_MS = 2000


class DelayedSaves:
    """Holds saves until ``release``, so that their replies arrive at known points of a test."""

    def __init__(self, page):
        self._page, self._held_routes = page, []
        page.route(SAVE_URL, lambda route: self._held_routes.append(route))

    def release(self, count):
        """Let ``count`` saves through, each after ``SAVE_DELAY_MS``, and wait for the render."""
        for _ in range(count):
            wait_until(self._has_held_route)
            self._page.wait_for_timeout(SAVE_DELAY_MS)
            assert len(self._held_routes) == 1, "Saves must be sent one at a time"
            with self._page.expect_request_finished(lambda request: "settings" in request.url):
                self._held_routes.pop().continue_()
        self._page.evaluate("new Promise((resolve) => requestAnimationFrame(resolve))")
        self._page.wait_for_selector('[aria-busy="true"]', state="detached")

    def _has_held_route(self):
        # Playwright calls route handlers only while one of its own methods is running.
        self._page.wait_for_timeout(1)
        return bool(self._held_routes)


@pytest.fixture(scope="module")
def model():
    study = {"search": [{"models": [{"method": "PLS"}]}]}
    return calibrant.fit(DEMO_DATA.take(CALIBRATION_ROWS), "fat", study=study, jobs=1).model


@pytest.fixture
def page(browser, server):
    """A page of a project whose calibration and validation sources are the same table."""
    write_table(server.project_directory / "meat.csv")
    source = {"spectra": ["meat.csv"]}
    server.call_api("update_settings", patch={"sources": {"data": source, "validate": source}})
    with open_checked_page(browser, server, allowed_errors=["net::ERR_FAILED"]) as checked_page:
        yield checked_page


@pytest.fixture
def active_model(server, model):
    model.save(server.project_directory / "fat.calibrant")
    server.call_api("update_settings", patch={"routine": {"model": "fat.calibrant"}})


def get_settings(server):
    return server.call_api("get_state")["settings"]


@contextmanager
def assert_typing_continues(page, label, prefix, suffix):
    """Type ``prefix`` into a field before the block, and ``suffix`` after it without a click."""
    field = page.get_by_label(label, exact=True)
    field.click()
    page.keyboard.type(prefix)
    yield
    page.keyboard.type(suffix)
    assert field.input_value() == prefix + suffix
    page.keyboard.press("Tab")


@contextmanager
def assert_list_stays_open(page, label):
    """Open a select's list before the block, and check that it is open and focused after it."""
    select = page.get_by_label(label, exact=True)
    select.click()
    expect(page.locator("select:open")).to_have_count(1)
    yield
    assert select.evaluate("(element) => element.matches(':open:focus')")
    page.keyboard.press("Escape")


def test_data_form(page, server):
    saves = DelayedSaves(page)
    page.get_by_text("How the files are read").click()
    page.get_by_label("Decimal mark").select_option("point")
    page.get_by_label("Spectra are in").select_option("rows")
    with assert_typing_continues(page, "Sample ID column", "sam", "ple"):
        saves.release(1)
        # The first reply has no orientation, and must not undo that edit.
        assert page.get_by_label("Spectra are in").input_value() == "rows"
    with assert_list_stays_open(page, "Axis unit"):
        saves.release(2)

    assert page.locator(".source details").evaluate("(element) => element.open")
    expected = {"decimal": "point", "orientation": "rows", "id": "sample"}
    assert get_settings(server)["sources"]["data"]["reading"] == expected


def test_explore_form(page, server):
    open_screen(page, "Explore")
    wait_for_plots(page)
    saves = DelayedSaves(page)
    for start, end in (("860", "880"), ("900", "920"), ("940", "960")):
        click_button(page, "Type one")
        enter_text(page, "From", start)
        enter_text(page, "To", end)
        click_button(page, "Keep")
    with assert_typing_continues(page, "Find a sample", "M", "1"):
        saves.release(3)
    click_button(page, "Stop keeping 860 to 880 nm")
    click_button(page, "Stop keeping 940 to 960 nm")
    with assert_list_stays_open(page, "Component up"):
        saves.release(2)
        wait_for_plots(page)

    assert page.get_by_label("Find a sample").input_value() == "M1"
    assert get_settings(server)["ranges"] == [[900, 920]]


def test_calibrate_form(page, server):
    open_screen(page, "Calibrate")
    saves = DelayedSaves(page)
    page.get_by_text("Choose the methods yourself").click()
    page.get_by_label("Add a model").select_option("PLS")
    page.get_by_text("About PLS").click()
    enter_text(page, "Number of components", "4")
    with assert_typing_continues(page, "Unit of fat", "g/", "kg"):
        saves.release(1)
        assert page.get_by_label("Number of components").input_value() == "4"
    page.get_by_label("Add a model").select_option("PCR")
    with assert_list_stays_open(page, "Add a step"):
        saves.release(3)

    assert page.locator("details[open] > summary").all_inner_texts() == [
        "Choose the methods yourself",
        "About PLS",
    ]
    plan = get_settings(server)["plan"]
    assert plan["units"] == {"fat": "g/kg"}
    expected = [{"method": "PLS", "n_components": 4}, {"method": "PCR"}]
    assert plan["tables"]["search"][0]["models"] == expected


@pytest.mark.usefixtures("active_model")
def test_predict_form(page, server):
    open_screen(page, "Predict")
    saves = DelayedSaves(page)
    page.get_by_text("Options", exact=True).click()
    enter_text(page, "Lower limit of fat", "5")
    page.get_by_label("Average the scans of each sample").check()
    with assert_typing_continues(page, "Upper limit of fat", "2", "0.5"):
        saves.release(1)
        assert page.get_by_label("Average the scans of each sample").is_checked()
    with assert_list_stays_open(page, "Model in use"):
        saves.release(1)
        assert page.get_by_label("Upper limit of fat").input_value() == "20.5"
        saves.release(1)

    assert page.locator("aside details").evaluate("(element) => element.open")
    options = get_settings(server)["routine"]
    assert (options["limits"], options["average"]) == ({"fat": [5, 20.5]}, True)


@pytest.mark.usefixtures("active_model")
def test_maintain_form(page, server):
    open_screen(page, "Maintain")
    saves = DelayedSaves(page)
    page.get_by_text("How the files are read").click()
    page.get_by_label("Decimal mark").select_option("point")
    page.get_by_label("Spectra are in").select_option("rows")
    with assert_typing_continues(page, "Largest RMSEP allowed", "2", ".5"):
        saves.release(1)
    with assert_list_stays_open(page, "Judge separately by"):
        saves.release(1)

    expect(page.locator(".command")).to_contain_text("--max-rmsep 2.5")
    expected = {"decimal": "point", "orientation": "rows"}
    assert get_settings(server)["sources"]["validate"]["reading"] == expected


def test_failed_save_reverts_only_its_own_edit(page, server):
    held_routes = []
    page.route(SAVE_URL, lambda route: held_routes.append(route), times=1)
    page.get_by_text("How the files are read").click()
    with page.expect_request(SAVE_URL):
        page.get_by_label("Decimal mark").select_option("point")
    page.get_by_label("Spectra are in").select_option("rows")
    with page.expect_response(SAVE_URL):
        held_routes.pop().abort()

    expect(page.locator("#toast")).to_contain_text("Not saved.")
    assert page.get_by_label("Decimal mark").input_value() == ""
    assert page.get_by_label("Spectra are in").input_value() == "rows"
    assert get_settings(server)["sources"]["data"]["reading"] == {"orientation": "rows"}
