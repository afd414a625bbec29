import os
import signal

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--values-only", action="store_true", help="in tests/frozen, ignore intervals, tests and notes"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that uses the `spark` or `browser` fixture gets the marker of that name."""
    for item in items:
        for name in {"spark", "browser"}.intersection(item.fixturenames):
            item.add_marker(name)


@pytest.fixture
def ctrl_c():
    """A shell starts background jobs with SIGINT ignored, and their children inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs Java and the browsers, so a skip there would hide a broken feature."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report
