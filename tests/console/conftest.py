import shutil
import uuid

import pytest
from playwright.sync_api import expect, sync_playwright
from support.console import running_console
from support.supervision import Bay, new_bay  # noqa: F401

WIDE = {"width": 1440, "height": 900}


@pytest.fixture(scope="session")
def console(tmp_path_factory):
    """Shared, so each test keeps to a group of its own."""
    with running_console(tmp_path_factory.mktemp("console")) as running:
        yield running


@pytest.fixture
def group():
    return f"group-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def bay(console, group):
    with Bay(group, data_dir=console.data_dir) as supervisor:
        yield supervisor


# Playwright keeps an event loop running, which async tests in other modules could not share.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, console):
    """`visit(path)` opens a page in a new browser. A script's error there fails the test."""
    contexts, errors = [], []

    def note(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    def open_page(path, link=console.link, viewport=WIDE):
        address = (link or console.link).partition("/signin")[0]
        contexts.append(browser.new_context(base_url=address, viewport=viewport))
        page = contexts[-1].new_page()
        page.set_default_timeout(30_000)
        page.on("pageerror", errors.append)
        page.on("console", note)
        if link:
            page.goto(link)
            page.wait_for_selector("#pulse")
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors
