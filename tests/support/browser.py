"""Headless browsers. Run this file to take the screenshot in the docs again."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
ALL_DRAWN = """[...document.querySelectorAll('.chart')]
    .every(chart => !chart.checkVisibility() || chart.querySelector('.main-svg'))"""
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def find_program(*names):
    return next(filter(None, map(shutil.which, names)), None)


def find_chromium():
    return find_program("chromium", "chromium-browser", "google-chrome")


def require(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what} on PATH, and the `browser` extra")


def wait_for_charts(page):
    # Not `wait_for_function`, which needs the `eval` that the page's policy forbids.
    for _ in range(600):
        if page.evaluate(f"() => {ALL_DRAWN}"):
            return
        page.wait_for_timeout(50)
    raise AssertionError("a chart was never drawn")


def take_screenshot():
    from playwright.sync_api import sync_playwright

    from sqz_sim import render, replay

    html = render(replay(ROOT / "fixtures" / "transcript.jsonl"))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find_chromium(), args=OFFLINE).new_page()
        page.set_viewport_size({"width": 1280, "height": 2000})
        page.set_content(html)
        layers = page.locator("#layers .table:visible").first.bounding_box()
        clip = {"x": 0, "y": 0, "width": 1280, "height": layers["y"] + layers["height"] + 8}
        page.screenshot(path=ROOT / "docs" / "report.png", clip=clip)


if __name__ == "__main__":
    take_screenshot()
