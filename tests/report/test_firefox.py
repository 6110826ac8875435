"""The page in real headless Firefox. Playwright drives only its own build, so Selenium drives this one."""

import os
from importlib.util import find_spec

from browser import ALL_DRAWN, find_program, require
from read_back import DEMO

from sqz_sim import render, replay
from sqz_sim.report.numbers import dollars


def test_the_page_draws_switches_sorts_and_opens_a_thread(tmp_path):
    firefox, driver = find_program("firefox-esr", "firefox"), find_program("geckodriver")
    require(firefox and driver and find_spec("selenium"), "Firefox and geckodriver")
    from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService
    from selenium.webdriver.support.ui import Select, WebDriverWait

    result, path, options = replay(DEMO), tmp_path / "report.html", FirefoxOptions()
    path.write_bytes(render(result).encode())
    options.binary_location = firefox
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    with Firefox(options, FirefoxService(driver, env=os.environ | {"HOME": str(tmp_path)})) as browser:

        def shown(selector):
            return [each for each in browser.find_elements("css selector", selector) if each.is_displayed()]

        browser.set_window_size(1280, 800)
        browser.get(path.as_uri())
        Select(browser.find_element("name", "mode")).select_by_visible_text("long")
        assert dollars(result.scenario("long", result.layers).usd) in shown("h1")[0].text
        assert shown(".view:not([hidden]) .lead rect")[0].rect["width"] > 50

        shown("#level-threads th button")[2].click()
        shown("#level-threads td button")[-1].click()
        fewest = min(result.threads, key=lambda thread: thread.requests)
        assert fewest.id in browser.switch_to.active_element.text
        WebDriverWait(browser, 30).until(lambda _: browser.execute_script(f"return {ALL_DRAWN}"))
        assert len(shown("#level-thread .barlayer .point path")) >= 2 * fewest.requests
