"""Every form shows the range, the assumption that moves it most, and the refetches."""

import pytest
from conftest import ROOT
from read_back import DEMO, FORMS, shown

import sqz_sim as sqz
from sqz_sim.report.numbers import dollars
from sqz_sim.report.parts.ranges import span


def words(value, form):
    return " ".join(shown(sqz.render(value, form), form)[0].split())


@pytest.fixture(scope="module")
def demo():
    return sqz.replay(DEMO, cache="auto", prices="recorded")


@pytest.mark.parametrize(
    ("changes", "text"),
    [((-3, -1), "saves $1.00 to $3.00"), ((-3, 2), "saves $3.00 to adds $2.00"), ((1, 2), "adds $1.00 to $2.00")],
)
def test_a_range_needs_no_key_to_its_signs(changes, text):
    assert span(changes) == text


@pytest.mark.parametrize("form", FORMS[:3])
def test_a_replay_shows_its_range_and_break_even(form):
    capped = sqz.replay(DEMO, cache="auto", layers="step-cap", prices="recorded")
    found, text = capped.attribution("auto"), words(capped, form)
    low, high = found.total.net_usd_range
    assert f"saves {dollars(high)} to adds {dollars(-low)}" in text
    assert found.main_assumption.setting in text and f"breaks even at {found.main_assumption.break_even:.2g}" in text
    assert f"later quoted: {found.total.refetches}." in text


@pytest.mark.parametrize("form", FORMS[:3])
def test_a_comparison_names_what_it_depends_on(form):
    sides = ({"layers": {"step-cap": {"cap_bytes": cap}}} for cap in (500_000, 20_000))
    text = words(sqz.compare(DEMO, *sides, layers="step-cap"), form)
    assert "It depends most on layers.step-cap.returned_share" in text and "breaks even at 0." in text


def test_a_saving_that_holds_says_that_it_never_breaks_even():
    assert "never breaks even from 0 to 1" in words(sqz.replay(DEMO, layers="receipts,diff-reads"), "terminal")


def test_an_old_store_says_that_its_refetches_are_unknown():
    result = sqz.replay(ROOT / "fixtures" / "store-v1", layers="trim", cache="auto", prices="recorded")
    assert "refetches are unknown" in words(result, "markdown")


def test_frames_have_both_ends(demo):
    found, bill = demo.attribution("auto"), demo.scenario("auto", demo.layers)
    assert sqz.frames.scenarios(demo).filter(layers="all")["usd_low", "usd_high"].row(0) == bill.usd_range
    row = sqz.frames.savings(demo)["net_usd_low", "net_usd_high", "main_assumption", "break_even"].row(0)
    assert row == (*found.total.net_usd_range, found.main_assumption.setting, found.main_assumption.break_even)
