import shutil

import pytest

from tests.workbench.driver import TIMEOUT_SECONDS, WorkbenchServer


@pytest.fixture(scope="module")
def browser():
    chromium_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium_path:
        pytest.skip("needs Chromium on the PATH")
    sync_api = pytest.importorskip("playwright.sync_api")
    sync_api.expect.set_options(timeout=TIMEOUT_SECONDS * 1000)
    with sync_api.sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=chromium_path)
        yield chromium
        chromium.close()


@pytest.fixture
def server(tmp_path):
    workbench = WorkbenchServer(tmp_path / "my project")
    yield workbench
    workbench.close()
