"""Made-up datasets and results, and a browser."""

import runpy
import shutil
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def made():
    """All of made_up.py, which the pages' benchmark uses too."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("made_up.py"))))


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")

    @contextmanager
    def opened(html):
        file = tmp_path_factory.mktemp("page") / "report.html"
        file.write_text(html, encoding="utf-8")
        tab, requests, errors = browser.new_page(), [], []
        tab.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda message: errors.append(message))
        tab.goto(file.as_uri())
        yield tab
        tab.close()
        assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
        assert errors == []

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        yield opened
        browser.close()
