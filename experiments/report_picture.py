"""Draw docs/report.png: the top of the demo's report, in headless Chromium."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import judge_audit as ja

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        ja.run_demo(folder)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        page.set_viewport_size({"width": 1240, "height": 900})
        page.goto(Path(folder, "report.html").as_uri())
        findings = page.locator("#findings").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1240, "height": findings["y"] + findings["height"] + 16}
        page.screenshot(path=Path(__file__).parents[1] / "docs/report.png", clip=clip, full_page=True)
