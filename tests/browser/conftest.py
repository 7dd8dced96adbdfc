import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import missing

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

expect.set_options(timeout=45_000)


# Playwright runs an event loop while it is open, which other modules' tests must not find.
@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    path = found or missing("chromium is not on PATH: install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens an address. Afterwards the page must have logged no error and asked nothing of anywhere else."""
    faults, contexts = [], []

    def open_page(url, tolerating=None, **settings):
        home = url.partition("#")[0]

        def logged(message):
            if not (tolerating and tolerating in message.text):
                faults.append(f"console: {message.text}")

        contexts.append(browser.new_context(**{"viewport": {"width": 1280, "height": 900}} | settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(45_000)
        page.on("console", logged)
        page.on("pageerror", lambda error: faults.append(f"error: {error}"))
        page.on("request", lambda request: request.url.startswith(home) or faults.append(f"request: {request.url}"))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
