"""The pages in real headless Chromium."""

import os
from importlib.util import find_spec

import pytest
from browser import OFFLINE, find_chromium, require, wait_for_charts
from made_up import Chat
from read_back import DEMO, HOSTILE, save_hostile

from sqz_sim import Selection, compare, diff, render, replay
from sqz_sim.report.numbers import dollars, duration, tokens

LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}
CELLS = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.split('\\n')[0].trim()))"
CUT_OFF = """() => [...document.querySelectorAll('td, th, small, .note')].filter(each => each.checkVisibility())
    .filter(each => each.getBoundingClientRect().right > innerWidth || each.scrollWidth > each.clientWidth + 1)
    .map(each => each.textContent)"""


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    require(find_chromium() and find_spec("playwright"), "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        home = {"HOME": str(tmp_path_factory.mktemp("browser"))}
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=OFFLINE, env=os.environ | home)
        yield browser
        browser.close()


@pytest.fixture
def show(chromium, tmp_path):
    """Opens a value's page. The test fails if the page logs anything, or asks for anything but itself."""
    path, troubles, pages = tmp_path / "report.html", [], []

    def open_report(value, **options):
        path.write_bytes(render(value).encode())
        pages.append(page := chromium.new_page(offline=True, **{"viewport": LAPTOP} | options))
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


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """Thirty sessions in three projects. Each is larger than the last, and has a pause that outlasts the cache."""
    folder = tmp_path_factory.mktemp("team")
    for number in range(30):
        chat = Chat(session=f"session-{number:02}", project=f"/project-{number % 3}", opening=10_000 + 1000 * number)
        chat.turns(2).pause(7200).turns(1).save(folder)
    return replay(folder, show_paths=True)


def rows(page, within):
    return page.locator(f"{within} tbody tr:visible").evaluate_all(CELLS)


def test_each_page_answers_on_its_first_screen_without_javascript(show, demo):
    for value, lines in ((demo, 5), (compare(DEMO), 5), (diff(demo, demo), 6)):
        page = show(value, java_script_enabled=False)
        assert page.locator(".lead:visible svg").count() == 3 * lines
        assert dollars(demo.scenario("auto", demo.layers).usd) in page.locator(".lead:visible").inner_text()
        boxes = [each.bounding_box() for each in page.locator(":is(.lead, .card):visible").all()]
        assert all(box["y"] + box["height"] < LAPTOP["height"] for box in boxes)
        assert page.evaluate(CUT_OFF) == []


def test_every_replayed_figure_follows_both_switches(show, demo):
    page = show(demo)
    for mode, column in (("off", 0), ("long", 2), ("auto", 1)):
        table = demo.tables[column].name
        page.select_option("[name=mode]", mode)
        page.select_option("[name=prices]", index=column)
        bills = [dollars(demo.scenario(mode, layers, table).usd) for layers in ([], demo.layers)]
        headline = page.locator("h1:visible").inner_text()
        assert all(bill in headline for bill in bills) and ("Estimated" in headline) == bool(column)
        assert rows(page, "#level-sessions")[0][-3:] == [dollars(demo.recorded.usd), *bills]
        assert [row[0] for row in rows(page, "#layers")[:5]] == demo.layers
        causes = next(row for row in demo.breakdowns if (row.cache, row.prices) == (mode, table))
        assert {dollars(cost.usd) for cost in causes.causes} <= {row[-1] for row in rows(page, "#dollars")}
        replayed = page.locator("#level-thread .columns > section").last
        assert f"cache {mode}" in replayed.inner_text() and (table in replayed.inner_text()) == bool(column)
        assert (replayed.locator("table").count() == 0) == (mode == "off")


def test_groups_and_weeks_follow_both_switches(show, tmp_path):
    result = replay(Chat().turns(3).pause(8 * 86_400).turns(3).save(tmp_path), by="model")
    page = show(result)
    for mode, column in (("off", 0), ("long", 2)):
        page.select_option("[name=mode]", mode)
        page.select_option("[name=prices]", index=column)
        wait_for_charts(page)
        bills = [result.scenario(mode, layers, result.tables[column].name).usd for layers in ([], result.layers)]
        assert rows(page, "#groups")[0][-2:] == list(map(dollars, bills))
        assert ("estimated for" in page.locator("#groups").inner_text()) == bool(column)
        weeks = page.locator("#dollars .chart:visible").evaluate("chart => chart.data[1].y")
        assert len(weeks) == 2 and sum(weeks) == pytest.approx(bills[1], abs=1e-4)


def test_from_a_project_to_a_thread_its_misses_and_its_timeline(show, team):
    page = show(team)
    page.get_by_role("button", name="/project-1").click()
    assert [row[0] for row in rows(page, "#level-sessions")] == [f"session-{n:02}" for n in range(28, 0, -3)]
    page.get_by_role("button", name="session-04").click()
    wait_for_charts(page)
    thread = next(thread for thread in team.threads if thread.session == "session-04")
    assert rows(page, "#level-threads")[0][2:5] == ["3", tokens(thread.prompt_tokens), dollars(thread.recorded_usd)]
    assert ["Expiry", "3", "2 h"] in [row[:3] for row in rows(page, "#level-thread")]
    prompts = page.locator("#level-thread .chart").first.evaluate("chart => chart.data[0]")
    assert (prompts["x"], sum(prompts["y"])) == ([1, 2, 3], thread.prompt_tokens)

    page.locator("#misses td button").first.click()
    assert team.threads[0].id in page.evaluate("document.activeElement.textContent")


def test_a_filtered_timeline_keeps_its_request_numbers(show, tmp_path):
    path = Chat().turns(2).pause(7200).turns(2).save(tmp_path / "logs")
    page = show(replay(path, select=Selection(since="2026-10-01T10:00Z")))
    assert page.locator("#level-thread .chart").first.evaluate("chart => chart.data[0].x") == [3, 4]


def test_long_tables_sort_fold_and_filter(show, team):
    page = show(team)
    sessions = page.locator("#level-sessions")
    assert len(rows(page, "#level-sessions")) == 10
    sessions.get_by_role("button", name="Show all 30").click()
    for _ in range(2):
        sessions.get_by_role("button", name="Tokens sent").click()
    assert [row[0] for row in rows(page, "#level-sessions")] == [f"session-{number:02}" for number in range(30)]
    sessions.get_by_role("searchbox").fill("SESSION-2")
    assert [row[0] for row in rows(page, "#level-sessions")] == [f"session-2{digit}" for digit in range(10)]

    page.locator("#cache").get_by_role("button", name="No layers").click()
    assert [row[1] for row in rows(page, "#cache")] == [
        dollars(usd) for usd in sorted((team.scenario(mode).usd for mode in team.modes), reverse=True)
    ]


def test_sessions_that_do_not_fit_are_the_cheapest_and_are_named(show, team, monkeypatch):
    monkeypatch.setattr("sqz_sim.report.page.MAX_BYTES", limit := len(render(team).encode()) - 8000)
    assert len(render(team).encode()) <= limit
    page = show(team)
    kept = sum(int(row[2]) for row in rows(page, "#level-projects"))
    note = f"the cheapest {30 - kept} sessions: each cost {dollars(team.threads[kept].recorded_usd)} or less"
    assert 0 < kept < 30 and note in page.inner_text("#sessions")


def test_the_keyboard_never_goes_under_the_header(show, demo):
    page = show(demo)
    is_clear = """() => document.activeElement.closest('header') || document.activeElement === document.body ||
        document.activeElement.getBoundingClientRect().top >= document.querySelector('header').offsetHeight"""
    page.locator("summary").last.focus()
    for _ in range(70):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(is_clear)
    page.get_by_role("link", name="Misses").click()
    assert 48 <= page.locator("#misses").bounding_box()["y"] < 200


def test_on_a_phone_nothing_is_cut_off_and_hostile_names_stay_text(show, demo, tmp_path):
    logs = save_hostile(tmp_path / "logs")
    for value in (compare(logs), diff(demo, demo), replay(logs, by="session", show_paths=True)):
        page = show(value, viewport=PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        assert page.evaluate(CUT_OFF) == []
    assert HOSTILE[0] in page.inner_text("#sessions") and HOSTILE[3] in page.inner_text("#sessions")
    assert page.evaluate("window.hacked") is None
    assert page.locator("img, main a").count() == 0
    assert (
        page.locator("#layers td small:visible").first.inner_text().startswith(demo.attributions[0].layers[0].summary)
    )


def test_one_unpriced_request_draws(show, tmp_path):
    page = show(replay(Chat(model="home-grown-7b").ask().reply(prompt=12_345).save(tmp_path)))
    assert "12,345 tokens" in page.locator("h1:visible").inner_text()
    assert rows(page, "#level-threads")[0][-4:] == ["12,345", *["unpriced"] * 3]
    assert page.locator("#level-thread .chart").first.evaluate("chart => chart.data[0].y") == [12_345]


def test_the_script_writes_figures_as_python_does(show, demo):
    page = show(compare(DEMO))
    for write, values in (
        (dollars, [None, 0, 0.00004, 0.0042, 0.0099, 0.042, 0.0996, -1.5, 1234.567]),
        (tokens, [0, 99_999, 100_000, 999_499, 999_500, 7_312_000, 999_995_000]),
        (duration, [12, 300, 5040, 259_200]),
    ):
        assert page.evaluate(f"values => values.map({write.__name__})", values) == list(map(write, values))


def test_dark_screens_get_light_text_and_paper_gets_dark_text_that_fits(show, demo):
    page = show(demo, color_scheme="dark")

    def brightness():
        fills = page.locator(".chart:visible :is(.xtick, .ytick, .legend) text").evaluate_all(
            "texts => texts.map(text => getComputedStyle(text).fill)"
        )
        colours = [page.evaluate("getComputedStyle(document.body).color"), *fills]
        return [sum(map(int, colour[4:-1].split(","))) / 3 for colour in colours]

    assert min(brightness()) > 128
    page.set_viewport_size({"width": 718, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert max(brightness()) < 128
    assert page.locator("details:not([open])").count() == 0 and page.evaluate(CUT_OFF) == []


def test_the_policy_blocks_a_script_that_was_slipped_in(chromium, demo):
    page = chromium.new_page(offline=True)
    page.set_content(render(demo).replace("<main>", "<main><script>window.hacked = 1</script>"))
    assert page.evaluate("[window.hacked, typeof Plotly]") == [None, "object"]
    page.close()
