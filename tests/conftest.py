"""Fixtures for all tests: the public data, the command, and a headless browser."""

import os
import shutil
from dataclasses import dataclass

import pytest
from hypothesis import settings

from judge_audit.cli import main
from testbed.machine import DATA, need

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    need(DATA.is_dir(), "the data folder (JUDGE_AUDIT_DATA)")
    return DATA


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    """Keep each test's judge calls out of the default store."""
    monkeypatch.setenv("JUDGE_AUDIT_STORE", str(tmp_path / "default-store.db"))


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run `judge-audit` in this process."""
    monkeypatch.setenv("COLUMNS", "400")

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def open_report():
    """Open a file in headless Chromium. An error, a dialog or a request for anything else fails the test."""
    from playwright.sync_api import sync_playwright

    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    need(chromium, "Chromium")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def visit(path):
            page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
            page.on("pageerror", faults.append)
            page.on("dialog", faults.append)
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.on("request", lambda r: r.url.startswith((path.as_uri(), "data:")) or faults.append(r.url))
            page.goto(path.as_uri())
            return page

        yield visit
        browser.close()
    assert not faults
