from pathlib import Path

import pytest
from chromium import find_chromium, running_chromium


@pytest.fixture(scope="module")
def browser():
    if find_chromium() is None:
        pytest.skip("The browser tests need Chromium on the PATH.")
    with running_chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report, or a written one. Any console message, error, dialog or other request fails the test."""
    trouble, path = [], tmp_path / "report.html"

    def open_report(shown, page=None, **settings):
        if not isinstance(shown, Path):
            shown.to_html(path)
        else:
            shown.replace(path)
        if page is None:
            page = browser.new_page(offline=True, **settings)
            page.on("console", lambda message: trouble.append(message.text))
            page.on("pageerror", lambda error: trouble.append(error.message))
            page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
            page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_report
    for context in browser.contexts:
        context.close()
    assert trouble == []
