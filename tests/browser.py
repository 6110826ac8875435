"""Headless Chromium. Run this file to take the screenshot in the docs again."""

import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ALL_DRAWN = """() => [...document.querySelectorAll('.chart')]
    .every(chart => !chart.checkVisibility() || chart.querySelector('.main-svg'))"""


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def wait_for_charts(page):
    # Not `wait_for_function`, which needs the `eval` that the page's policy forbids.
    for _ in range(600):
        if page.evaluate(ALL_DRAWN):
            return
        page.wait_for_timeout(50)
    raise AssertionError("a chart was never drawn")


def take_screenshot():
    from playwright.sync_api import sync_playwright

    from sqz_sim.analyses.replay import replay
    from sqz_sim.report import render

    html = render(replay(ROOT / "fixtures" / "transcript.jsonl"))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find_chromium()).new_page()
        page.set_viewport_size({"width": 1200, "height": 2000})
        page.set_content(html)
        wait_for_charts(page)
        chart = page.locator(".chart:visible").first.bounding_box()
        clip = {"x": 0, "y": 0, "width": 1200, "height": chart["y"] + chart["height"] + 8}
        page.screenshot(path=ROOT / "docs" / "report.png", clip=clip)


if __name__ == "__main__":
    take_screenshot()
