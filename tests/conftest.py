import os

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--values-only", action="store_true", help="in tests/frozen, ignore intervals, tests and notes"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs Java and Chromium, so a skip there would hide a broken feature."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report
