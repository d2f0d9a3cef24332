"""Fixtures for every test folder. Plain helpers are in support.py."""

import functools

import pytest

pytest.register_assert_rewrite("driverless", "html_page", "support")

import support  # noqa: E402 (its assertions are rewritten only if it is imported after the line above)
from browser import Browser  # noqa: E402
from html_page import MOST_BYTES, ZERNEL  # noqa: E402


@pytest.fixture
def trace(tmp_path):
    """trace(*command, env=..., status=...) runs a command under the shim, on the simulated GPU, in tmp_path."""
    return functools.partial(support.trace, tmp_path)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """show(*arguments) opens the page that a zernel command writes. No page may log or ask for anything."""
    path = tmp_path / "report.html"

    def show(*arguments, command="analyze", **window):
        support.run(ZERNEL, *command.split(), "--format", "html", "-o", path, *arguments, cwd=tmp_path)
        assert path.stat().st_size < MOST_BYTES
        browser.open(path, **window)
        browser.path = path
        return browser

    yield show
    if path.exists():  # A test that was skipped has opened no page.
        assert browser.complaints == []
        assert browser.requests == [path.as_uri()]
