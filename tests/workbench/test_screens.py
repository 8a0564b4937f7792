"""End-to-end tests of every screen in a browser."""

import re

import numpy as np
import pandas as pd
import psutil
import pytest

import calibrant
from tests.report.browser import MARKUP_STRINGS
from tests.workbench.data_files import (
    CALIBRATION_ROWS,
    DEMO_DATA,
    NEW_ROWS,
    write_scan,
    write_scan_directory,
    write_table,
)
from tests.workbench.driver import (
    choose_files,
    click_button,
    drag_on_plot,
    drop_file,
    open_checked_page,
    open_screen,
    wait_for_plots,
    wait_until,
)

expect = pytest.importorskip("playwright.sync_api").expect
WELCOME_DROPZONE = "Drop spectra and reference values here"


def download_file(page, name):
    """Click the button ``name``, and return the path of the file that it downloads."""
    with page.expect_download() as download:
        click_button(page, name)
    return download.value.path()


def download_model(page):
    click_button(page, "Download…")
    path = download_file(page, "model.calibrant")
    click_button(page, "Close")
    return path


def get_verdict(page):
    return page.locator(".report .callout").first


def start_quick_calibration(page, target):
    click_button(page, target)
    click_button(page, "Quick")
    click_button(page, "Calibrate")


def test_calibrate_predict_and_maintain_from_scan_directory(browser, server, tmp_path):
    scans = write_scan_directory(tmp_path / "scans", CALIBRATION_ROWS)
    new_scans = write_scan_directory(tmp_path / "new", NEW_ROWS)
    with open_checked_page(browser, server) as page:
        # A validated model takes four actions. The third, "Quick", only shortens the test.
        choose_files(page, WELCOME_DROPZONE, scans, "Choose a folder")
        start_quick_calibration(page, "Fat")
        expect(get_verdict(page)).to_contain_text("The model predicts Fat")
        model = calibrant.load(download_model(page))

        # A prediction takes two more.
        click_button(page, "Use this model")
        choose_files(page, "Drop scans here", new_scans / f"M{NEW_ROWS[0]}.jdx")
        expected = model.predict(new_scans / f"M{NEW_ROWS[0]}.jdx")["predicted"][0]
        assert float(page.locator(".prediction-card .value span").inner_text()) == pytest.approx(
            expected, abs=0.06
        )

        page.get_by_label("Upper limit of Fat").fill("100")
        inbox = tmp_path / "inbox"
        inbox.mkdir()
        click_button(page, "Watch a folder…")
        expect(page.get_by_label("Folder", exact=True)).not_to_have_value("")
        page.get_by_label("Folder", exact=True).fill(str(inbox))
        page.keyboard.press("Tab")
        click_button(page, "Use this folder")
        expect(page.get_by_text("Waiting for the first scan")).to_be_visible()
        write_scan(inbox / "night.jdx", CALIBRATION_ROWS[1])
        expect(page.locator(".prediction-card")).to_contain_text(re.compile("night.*Pass"))
        click_button(page, "Stop")
        expect(page.get_by_text("Not watching")).to_be_visible()
        click_button(page, "Drift chart")
        page.wait_for_selector(".report .main-svg")

        page.get_by_role("link", name="Validate").click()
        choose_files(page, "Drop new scans", new_scans, "Choose a folder")
        page.get_by_label("Judge separately by").select_option("none")
        click_button(page, "Validate")
        expect(page.get_by_text("Validation passed for Fat.").first).to_be_visible()
        expect(page.get_by_text("--by none").first).to_be_attached()
        page.get_by_role("button", name="Fat", exact=True).click()
        expect(page.get_by_role("img", name="Residuals in time order")).to_be_visible()

        page.get_by_role("link", name="Choose samples").click()
        choose_files(page, "Drop the scans to choose from", sorted(new_scans.glob("*.jdx")))
        page.get_by_label("How many").fill("4")
        click_button(page, "Choose")
        assert len(pd.read_csv(download_file(page, "Download CSV"))) == 4

        page.get_by_role("link", name="Transfer").click()
        secondary_table = write_table(tmp_path / "other.csv", NEW_ROWS, offset=0.05)
        choose_files(page, "Drop scans from the new instrument", secondary_table)
        click_button(page, "Transfer")
        assert calibrant.load(download_file(page, "Download it")).provenance["transfers"]

        page.get_by_role("link", name="Update").click()
        choose_files(page, "Drop new scans", new_scans, "Choose a folder")
        click_button(page, "Update")
        expect(page.get_by_role("heading", name="Run 2: Fat")).to_be_visible()

        open_screen(page, "Log")
        expect(page.locator(".log")).to_contain_text("calibrant fit data/001/scans --references")


def test_explore_syncs_two_tabs_and_escapes_markup_in_names(browser, server, tmp_path):
    sample_ids = [*MARKUP_STRINGS, *(f"M{row}" for row in CALIBRATION_ROWS[len(MARKUP_STRINGS) :])]
    fat = DEMO_DATA.reference("fat")[CALIBRATION_ROWS]
    table = write_table(tmp_path / "meat.csv", sample_ids=sample_ids, **{MARKUP_STRINGS[2]: fat})
    with open_checked_page(browser, server) as page:
        choose_files(page, WELCOME_DROPZONE, table)
        page.get_by_role("link", name="Look closer").click()
        wait_for_plots(page)
        second_page = page.context.new_page()
        second_page.goto(page.url)
        wait_for_plots(second_page)
        page.bring_to_front()

        # The scores match an independent PCA, and a lasso selects the right half of them.
        scores = pd.read_csv(download_file(page, "Download Scores as CSV")).iloc[:, 1]
        X = DEMO_DATA.X[CALIBRATION_ROWS] - DEMO_DATA.X[CALIBRATION_ROWS].mean(axis=0)
        assert np.allclose(scores.abs(), np.abs(X @ np.linalg.svd(X)[2][0]))
        read_selection_layers = (
            "[...document.querySelectorAll('.plot canvas:last-of-type')].map((c) => c.toDataURL())"
        )
        before = page.evaluate(read_selection_layers)
        drag_on_plot(page, "Scores", (0.5, 0.01), (0.5, 0.99), (0.999, 0.99), (0.999, 0.01))
        right_count = (scores > (scores.min() + scores.max()) / 2).sum()
        expect(page.locator(".samples footer")).to_contain_text(f"{right_count} samples selected")
        after = page.evaluate(read_selection_layers)
        assert [old != new for old, new in zip(before, after, strict=True)] == [True] * 4
        assert b"<image" in download_file(page, "Download Spectra as SVG").read_bytes()

        click_button(page, "Clear")
        page.get_by_role("group", name="Samples").press("ArrowDown")
        click_button(page, "Exclude…")
        page.get_by_label("Reason").fill("dropped on the floor")
        page.keyboard.press("Enter")
        expect(page.get_by_role("cell", name=MARKUP_STRINGS[0])).to_be_hidden()
        click_button(second_page, "1 excluded")
        expect(second_page.get_by_role("dialog")).to_contain_text(
            f"{MARKUP_STRINGS[0]}dropped on the floor"
        )
        click_button(second_page, f"Take back {MARKUP_STRINGS[0]}")
        expect(page.get_by_role("cell", name=MARKUP_STRINGS[0])).to_be_visible()
        second_page.close()

        wait_for_plots(page)
        drag_on_plot(page, "Spectra", (0.255, 0.5), (0.745, 0.5))
        expect(page.locator(".ranges")).to_contain_text(re.compile(r"90[02] to 99[68] nm"))
        page.get_by_label("Preview").select_option("SNV")
        page.reload()
        wait_for_plots(page)
        expect(page.get_by_label("Preview")).to_have_value("SNV")
        pretreated = pd.read_csv(download_file(page, "Download Spectra as CSV")).iloc[:, 1:]
        assert pretreated.shape[1] < 52
        assert np.allclose(pretreated.mean(axis=1), 0, atol=1e-5)


def test_run_survives_reload_and_restart_and_refits_without_sample(browser, server, tmp_path):
    fat = DEMO_DATA.reference("fat")[CALIBRATION_ROWS].copy()
    fat[7] += 12
    # Requests fail while the server is down, and until the tab has the new token.
    with open_checked_page(browser, server, allowed_errors=["net::ERR_", "403"]) as page:
        choose_files(page, WELCOME_DROPZONE, write_table(tmp_path / "meat.csv", fat=fat))
        click_button(page, "fat")
        page.get_by_text("Choose the methods yourself").click()
        page.get_by_label("Add a model").select_option("PLS")
        expect(page.locator(".command")).to_contain_text("--study studies/001.toml")
        click_button(page, "Calibrate")
        # Suspend the fit, so that it is still running on a fast machine.
        fit_process = psutil.Process(
            int(wait_until(lambda: server.call_api("get_state")["jobs"])[0]["process"][0])
        )
        fit_process.suspend()
        try:
            page.wait_for_url(re.compile("results/1"))
            page.reload()
            expect(page.get_by_role("button", name="Cancel")).to_be_visible()
            server.kill()
            expect(page.get_by_text("calibrant is not running").first).to_be_visible()
            server.start()
            page.context.new_page().goto(server.url)
            page.bring_to_front()
            expect(page.locator("#offline")).to_be_hidden()
            expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        finally:
            fit_process.resume()
        expect(get_verdict(page)).to_contain_text("The model predicts fat")

        residuals = page.get_by_role("img", name="Residuals", exact=True)
        residuals.scroll_into_view_if_needed()
        residuals.locator(".point").nth(7).click(force=True)
        sample = page.get_by_role("complementary", name=f"Sample M{CALIBRATION_ROWS[7]}")
        expect(sample.get_by_role("img", name="Where they depart")).to_be_visible()
        click_button(page, "Exclude and refit…")
        click_button(page, "Wrong reference value")
        click_button(page, "Exclude and refit")
        page.wait_for_url(re.compile("results/2"))
        first_rmsecv = server.get_job(1)["summary"]["targets"][0]["cv"]["rmse"]
        expect(page.locator(".report")).to_contain_text(
            re.compile(rf"001-fat.*{first_rmsecv:#.3g}|{first_rmsecv:#.3g}.*001-fat")
        )
        click_button(page, "Compare the last two")
        expect(page.locator(".report")).to_contain_text("002-fat")


def test_class_target_is_calibrated_and_checked_against_claim(browser, server, tmp_path):
    rows = np.concatenate([CALIBRATION_ROWS, NEW_ROWS])
    rows = rows[np.abs(DEMO_DATA.reference("fat")[rows] - 17) > 5]
    grade = np.where(DEMO_DATA.reference("fat")[rows] > 17, "rich", "lean")
    table = write_table(tmp_path / "meat.csv", rows, grade=grade)
    with open_checked_page(browser, server) as page:
        choose_files(page, WELCOME_DROPZONE, table)
        click_button(page, "grade")
        page.get_by_label("Question").select_option("Is it genuine lean?")
        expect(page.locator(".command")).to_contain_text("--genuine lean")
        page.get_by_label("Question").select_option("Which class is it?")
        click_button(page, "Quick")
        click_button(page, "Calibrate")
        plot = page.get_by_role("img", name="Acceptance plot")
        plot.scroll_into_view_if_needed()
        plot.locator(".point").first.click(force=True)
        expect(page.get_by_role("heading", name=re.compile(r"Sample M\d+$"))).to_be_visible()
        click_button(page, "Use this model")
        page.get_by_label("Pass only if it is").select_option(
            "rich" if grade[0] == "lean" else "lean"
        )
        choose_files(page, "Drop scans here", table)
        expect(page.locator(".prediction-card .value")).to_have_text(grade[0])
        expect(page.locator(".prediction-card")).to_contain_text("Fail")


def test_read_errors_are_resolved_with_buttons(browser, server, tmp_path):
    scans = write_scan_directory(tmp_path / "scans", CALIBRATION_ROWS[:8])
    truncated_path = scans / f"M{CALIBRATION_ROWS[2]}.jdx"
    truncated_path.write_bytes(truncated_path.read_bytes()[:600])
    with pd.ExcelWriter(tmp_path / "two.xlsx") as workbook:
        for sheet, rows in (("May", NEW_ROWS[:6]), ("June", NEW_ROWS[6:16])):
            pd.read_csv(write_table(tmp_path / "t.csv", rows)).to_excel(
                workbook, sheet_name=sheet, index=False
            )
    with open_checked_page(browser, server) as page:
        choose_files(page, WELCOME_DROPZONE, scans, "Choose a folder")
        click_button(page, f"Leave out {truncated_path.name}")
        expect(page.locator(".tiles")).to_contain_text("Spectra7")
        assert (server.project_directory / "set-aside/001" / truncated_path.name).is_file()

        page.get_by_label("What results.xlsx holds").select_option("Test spectra")
        expect(page.get_by_text("No reference values yet")).to_be_visible()
        page.get_by_label("What results.xlsx holds").select_option("Reference values")
        expect(page.get_by_role("button", name="Fat")).to_be_visible()

        click_button(page, "Remove scans")
        drop_file(page, WELCOME_DROPZONE, tmp_path / "two.xlsx")
        # The message names the option by its control's label, and the file without its directory.
        error = page.get_by_role("alert").filter(has_text="One thing to decide")
        expect(error).to_contain_text(re.compile("two.xlsx.*“Sheet with spectra"))
        expect(error).not_to_contain_text(re.compile("--sheet|sheet=|data/0"))
        click_button(page, "June")
        expect(page.locator(".tiles")).to_contain_text("Spectra10")


def test_sample_named_in_verdict_links_to_inspector(browser, server):
    fat = DEMO_DATA.reference("fat")[CALIBRATION_ROWS].copy()
    fat[7] *= 100
    write_table(server.project_directory / "meat.csv", fat=fat)
    plan = {
        "targets": ["fat"],
        "study": "quick",
        "tables": {"search": [{"models": [{"method": "PLS"}]}]},
    }
    server.run_job(action="fit", source={"spectra": ["meat.csv"]}, plan=plan)
    sample_id = f"M{CALIBRATION_ROWS[7]}"
    with open_checked_page(browser, server) as page:
        open_screen(page, "Results")
        messages = page.locator(".report :is(.callout, .bullets)")
        messages.get_by_role("link", name=sample_id, exact=True).first.click()
        inspector = page.get_by_role("complementary", name=f"Sample {sample_id}")
        expect(inspector.get_by_role("img", name="Where they depart")).to_be_visible()
        assert "--" not in "".join(messages.all_inner_texts())


def test_manual_link_opens_new_tab(browser, server):
    with open_checked_page(browser, server) as page:
        link = page.get_by_role("navigation").get_by_role("link", name="Manual")
        assert link.evaluate("(link) => [link.pathname, link.target]") == ["/manual/", "_blank"]
