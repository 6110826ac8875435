"""The HTML report in real headless Chromium."""

import os
from importlib.util import find_spec

import pytest
from browser import find_chromium, wait_for_charts
from made_up import Chat
from read_back import DEMO, HOSTILE, save_hostile

from sqz_sim.analyses.replay import replay
from sqz_sim.report import render
from sqz_sim.report.numbers import dollars


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not (find_chromium() and find_spec("playwright")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on PATH and the `browser` extra")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        home = {"HOME": str(tmp_path_factory.mktemp("browser"))}
        browser = playwright.chromium.launch(executable_path=find_chromium(), env=os.environ | home)
        yield browser
        browser.close()


@pytest.fixture
def show(chromium, tmp_path):
    """Opens a result's report. The test fails if the page logs anything, or asks for anything but itself."""
    path, troubles, pages = tmp_path / "report.html", [], []

    def open_report(result, **options):
        path.write_bytes(render(result).encode())
        pages.append(page := chromium.new_page(offline=True, **options))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            wait_for_charts(page)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert troubles == []


@pytest.fixture(scope="module")
def demo():
    return replay(DEMO)


def plotted(page, number, field="x"):
    chart = page.locator(".chart:visible").nth(number)
    assert chart.locator(".point path").count()
    return chart.evaluate(f"chart => chart.data[0].{field}")


def test_charts_draw_and_the_switches_change_the_figures(show, demo):
    page = show(demo)
    assert page.locator(".chart:visible").count() == 5  # dollars, tokens, the waterfall and two threads
    for mode, prices in (("auto", "recorded"), ("off", "recorded"), ("long", "gpt-6.2-sol"), ("auto", "recorded")):
        page.select_option("[name=mode]", mode)
        page.select_option("[name=prices]", prices)
        wait_for_charts(page)
        headline = page.locator("h1:visible").inner_text()
        assert dollars(demo.scenario(mode, demo.layers, prices).usd) in headline
        assert ("estimated" in headline) == (prices != "recorded")
        assert plotted(page, 0) == [demo.scenario(each, None, prices).usd for each in demo.modes]
        assert plotted(page, 2)[-1] == demo.attribution(mode, prices).total.net_usd
        assert plotted(page, 3, "y") == demo.timelines[0].series[mode].read

    page.get_by_text("as the log recorded it").first.click()
    wait_for_charts(page)
    assert plotted(page, 4, "y") == demo.timelines[0].series["recorded"].read


def test_the_first_screen_and_the_tables_need_no_javascript(show, demo):
    page = show(demo, java_script_enabled=False, viewport={"width": 1280, "height": 720})
    assert dollars(demo.recorded.usd) in page.locator("h1:visible").inner_text()
    boxes = [card.bounding_box() for card in page.locator(".card:visible").all()]
    assert len(boxes) == 4 and all(box["y"] + box["height"] < 720 for box in boxes)
    assert page.locator("table:visible").count() >= 10
    assert page.locator(".chart:visible").count() == 0
    assert page.locator("[name=mode]").is_disabled()


def test_hostile_names_stay_text_and_fit_a_phone(show, tmp_path):
    result = replay(save_hostile(tmp_path / "logs"), by="session", show_paths=True)
    page = show(result, viewport={"width": 360, "height": 740})
    assert HOSTILE[0] in page.inner_text("main") and HOSTILE[3] in page.inner_text("main")
    assert page.evaluate("window.hacked") is None
    assert page.locator("img, a").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_one_unpriced_request_draws(show, tmp_path):
    page = show(replay(Chat(model="home-grown-7b").ask().reply(prompt=12_345).save(tmp_path)))
    assert "12,345 prompt tokens" in page.locator("h1:visible").inner_text()
    assert page.locator(".chart:visible").count() == 3
    assert plotted(page, 2, "y") == [0]


def test_dark_screens_get_light_text_and_paper_gets_dark(show, demo):
    page = show(demo, color_scheme="dark")

    def brightness():
        fills = page.locator(".chart:visible :is(.xtick, .ytick, .y2tick, .legend, .textpoint) text").evaluate_all(
            "texts => texts.map(text => getComputedStyle(text).fill)"
        )
        colours = [page.evaluate("getComputedStyle(document.body).color"), *fills]
        return [sum(map(int, colour[4:-1].split(","))) / 3 for colour in colours]

    assert min(brightness()) > 128
    page.emulate_media(media="print")
    assert max(brightness()) < 128


def test_the_policy_blocks_a_script_that_was_slipped_in(chromium, demo):
    page = chromium.new_page(offline=True)
    page.set_content(render(demo).replace("<main>", "<main><script>window.hacked = 1</script>"))
    assert page.evaluate("[window.hacked, typeof Plotly]") == [None, "object"]
    page.close()
