"""Helpers that run the workbench in a subprocess and drive it over HTTP or with Playwright."""

import json
import subprocess
import sys
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from time import monotonic, sleep
from urllib.parse import urlsplit

import psutil

from calibrant.workbench.server.auth import TOKEN_HEADER

TIMEOUT_SECONDS = 300


class WorkbenchServer:
    """A ``calibrant open`` process for ``project_directory``, and a client of its API."""

    def __init__(self, project_directory):
        self.project_directory = project_directory
        self.start()

    def start(self):
        arguments = ["open", str(self.project_directory), "--no-browser"]
        command = [sys.executable, "-m", "calibrant", *arguments]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        assert self.url.startswith("http://127.0.0.1:"), f"Expected a URL, got {self.url!r}"
        url_parts = urlsplit(self.url)
        self.host, self.token = url_parts.netloc, url_parts.fragment.removeprefix("key=")

    def kill(self):
        """Kill the server without notifying its jobs, as closing its console window does."""
        parent = psutil.Process(self.process.pid)
        # On Windows, a virtual environment's python.exe runs the interpreter as a child process.
        for process in [*parent.children(), parent]:
            with suppress(psutil.Error):
                if "open" in process.cmdline():
                    process.kill()
        self.process.communicate()

    def close(self):
        """Cancel the running jobs and kill the server."""
        for job in self.call_api("get_state")["jobs"]:
            if job["state"] == "running":
                self.call_api("cancel_job", number=job["number"])
        self.kill()

    def send_request(self, method, path, body=None, headers=None):
        """Return the response's status, headers and body. A header set to None is not sent."""
        headers = {TOKEN_HEADER: self.token} | (headers or {})
        headers = {name: value for name, value in headers.items() if value is not None}
        connection = HTTPConnection(self.host, timeout=TIMEOUT_SECONDS)
        connection.request(method, path, body, headers)
        with connection.getresponse() as response:
            result = response.status, response.headers, response.read()
        connection.close()
        return result

    def call_api(self, endpoint, /, **arguments):
        status, _, body = self.send_request("POST", f"/api/{endpoint}", json.dumps(arguments))
        assert status == 200, body
        return json.loads(body)

    def get_job(self, number):
        return next(job for job in self.call_api("get_state")["jobs"] if job["number"] == number)

    def run_job(self, **action):
        """Start a job, wait for it to end, and return it."""
        number = self.call_api("start_job", action=action)
        assert isinstance(number, int), number
        wait_until(lambda: self.get_job(number)["state"] != "running")
        return self.get_job(number)


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def wait_until(condition):
    """Poll ``condition``, and return its first truthy result."""
    deadline = monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert monotonic() < deadline, f"Condition still false after {TIMEOUT_SECONDS} s"
        sleep(0.05)
    return value


@contextmanager
def open_checked_page(browser, server, allowed_errors=()):
    """Yield a 1366 x 768 page of the workbench, and check its behaviour on exit.

    The checks fail on a request to another origin, on an injected script that ran, and on a console
    error that contains none of the strings in ``allowed_errors``.
    """
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    context.set_default_timeout(TIMEOUT_SECONDS * 1000)
    errors, requested_urls = [], []
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))
    context.on("weberror", lambda error: errors.append(str(error.error.stack)))
    context.on("request", lambda request: requested_urls.append(request.url))
    page = context.new_page()
    try:
        page.goto(server.url)
        yield page
        assert page.evaluate("window.hacked") is None
    finally:
        context.close()
        assert [text for text in errors if not any(part in text for part in allowed_errors)] == []
    local_prefixes = (f"http://{server.host}/", f"blob:http://{server.host}/", "data:")
    assert [url for url in requested_urls if not url.startswith(local_prefixes)] == []


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def enter_text(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Tab")


def open_screen(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def choose_files(page, dropzone_title, paths, button_name="Choose files"):
    dropzone = page.get_by_role("group", name=dropzone_title)
    with page.expect_file_chooser() as chooser:
        dropzone.get_by_role("button", name=button_name).click()
    chooser.value.set_files(paths)


def drop_file(page, dropzone_title, path):
    """Dispatch a drop event that carries the file at ``path``."""
    transfer = page.evaluate_handle(
        """([name, bytes]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }""",
        [path.name, list(path.read_bytes())],
    )
    dropzone = page.get_by_role("group", name=dropzone_title)
    dropzone.dispatch_event("drop", {"dataTransfer": transfer})


def wait_for_plots(page):
    """Wait until every plot of the Explore screen is drawn for the current settings."""
    page.wait_for_selector('.explore-body[aria-busy="false"] .explore-grid')
    page.wait_for_selector(".explore-grid .plot:not([data-drawn])", state="detached")


def drag_on_plot(page, title, *points):
    """Drag through ``points``: (x, y) fractions of the plot area, from its top left corner."""
    area = page.get_by_role("img", name=title, exact=True).locator(".nsewdrag").bounding_box()
    pixels = [(area["x"] + x * area["width"], area["y"] + y * area["height"]) for x, y in points]
    page.mouse.move(*pixels[0])
    page.mouse.down()
    for pixel in pixels[1:]:
        page.mouse.move(*pixel, steps=3)
    page.mouse.up()
