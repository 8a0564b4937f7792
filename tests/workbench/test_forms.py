"""Forms stay responsive while previews are slow, and jobs use exactly the values that they show."""

import json

import pytest

import calibrant
from tests.workbench.data_files import CALIBRATION_ROWS, DEMO_DATA, NEW_ROWS, write_table
from tests.workbench.driver import (
    choose_files,
    click_button,
    enter_text,
    open_checked_page,
    open_screen,
    wait_until,
)

expect = pytest.importorskip("playwright.sync_api").expect

PREVIEW_URL = "**/api/preview_study"


@pytest.fixture(scope="module")
def model():
    return calibrant.fit(
        DEMO_DATA.take(CALIBRATION_ROWS),
        ["fat", "protein"],
        target_unit={"fat": "%"},
        study={"search": [{"models": [{"method": "PLS"}]}]},
        jobs=1,
    ).model


@pytest.fixture
def page(browser, server, model):
    """A page of a project whose active model has two targets."""
    references = {name: DEMO_DATA.reference(name)[NEW_ROWS] for name in ("fat", "protein")}
    write_table(server.project_directory / "meat.csv", NEW_ROWS, **references)
    model.save(server.project_directory / "meat.calibrant")
    source = {"spectra": ["meat.csv"]}
    settings = {
        "sources": {"data": source, "validate": source},
        "plan": {"targets": ["fat"]},
        "routine": {"model": "meat.calibrant"},
    }
    server.call_api("update_settings", patch=settings)
    with open_checked_page(browser, server) as checked_page:
        yield checked_page


def get_jobs(server):
    return server.call_api("get_state")["jobs"]


def wait_for_saved_seed(page, server, seed):
    def is_saved():
        # Playwright calls route handlers only while one of its own methods is running.
        page.wait_for_timeout(1)
        return server.call_api("get_state")["settings"]["plan"]["tables"].get("seed") == seed

    wait_until(is_saved)


def test_slow_preview_is_followed_only_by_latest_edit(page, server):
    open_screen(page, "Calibrate")
    page.get_by_text("More settings").click()
    enter_text(page, "Seed", "-1")
    expect(page.locator(".study-preview .error-box")).to_contain_text("seed")
    expect(page.locator(".error-box")).to_have_count(1)

    held_routes = []
    page.route(PREVIEW_URL, lambda route: held_routes.append(route))
    for seed in range(1, 16):
        enter_text(page, "Seed", str(seed))
    open_screen(page, "Log")
    open_screen(page, "Calibrate")
    enter_text(page, "Seed", "16")
    wait_for_saved_seed(page, server, 16)
    assert len(held_routes) == 1
    expect(page.locator(".error-box")).to_have_count(0)

    with page.expect_request(PREVIEW_URL) as next_request:
        held_routes[0].continue_()
    assert json.loads(next_request.value.post_data)["action"]["plan"]["tables"]["seed"] == 16
    page.unroute(PREVIEW_URL)


def test_slow_requests_leave_connections_for_saves(page, server):
    open_screen(page, "Calibrate")
    page.get_by_text("More settings").click()
    page.wait_for_selector('[aria-busy="true"]', state="detached")
    held_routes = []
    page.route("**/api/read_log", lambda route: held_routes.append(route))
    page.evaluate(
        """async () => {
            const { callApi } = await import("/workbench/static/api.js");
            for (let count = 0; count < 10; count++) callApi("read_log");
        }"""
    )
    enter_text(page, "Seed", "1")
    wait_for_saved_seed(page, server, 1)
    assert len(held_routes) == 4

    page.unroute("**/api/read_log")
    expect(page.locator(".command")).to_contain_text("--study studies/001.toml")


def test_invalid_specification_limit_blocks_predictions(page, server):
    label = "Upper limit of fat"
    enter_text(page, label, "39")
    for text in ("%", "abc"):
        enter_text(page, label, text)
        expect(page.get_by_label(label)).to_have_accessible_description(
            "Type a number such as 1250 or 1.25."
        )
    click_button(page, "Watch a folder…")
    expect(page.locator("#toast")).to_contain_text(f"“{label}” cannot be “abc”")
    choose_files(page, "Drop scans here", server.project_directory / "meat.csv")
    expect(page.locator(".dropzone .error-box")).to_contain_text(label)
    assert get_jobs(server) == []

    enter_text(page, label, "3.5%")
    expect(page.locator(".field-error")).to_have_count(0)
    click_button(page, "Try it on this project's spectra")
    expect(page.locator(".command")).to_contain_text("--spec fat=:3.5")


def test_invalid_study_setting_blocks_calibration(page, server):
    open_screen(page, "Calibrate")
    page.get_by_text("More settings").click()
    enter_text(page, "Folds", "ten")
    page.get_by_text("More settings").click()
    click_button(page, "Calibrate")
    expect(page.locator("#toast")).to_contain_text("“Folds” cannot be “ten”")
    expect(page.get_by_label("Folds", exact=True)).to_be_focused()
    assert get_jobs(server) == []


def test_validate_applies_valid_limits_of_each_target(page, server):
    open_screen(page, "Maintain")
    label = "Largest RMSEP allowed for protein"
    for text in ("0.01 %", "0"):
        enter_text(page, label, text)
        click_button(page, "Validate")
        expect(page.locator("#toast")).to_contain_text(f"“{label}” cannot be “{text}”")
    assert get_jobs(server) == []

    enter_text(page, label, "0.01")
    enter_text(page, "Largest RMSEP allowed for fat", "50")
    enter_text(page, "Largest bias allowed for fat", "40 %")
    click_button(page, "Validate")
    expect(page.locator(".report")).to_contain_text("fails on your RMSEP limit")
    expected = "--max-rmsep fat=50.0 --max-rmsep protein=0.01 --max-bias fat=40.0"
    assert expected in get_jobs(server)[0]["command"]
