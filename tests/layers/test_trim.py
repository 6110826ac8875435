"""A result of 1,000 tokens becomes a note of 26."""

import pytest
from made_up import Chat, shell, text
from paper import on_paper, saving


def results(count):
    chat = Chat().ask(text(100))
    for _ in range(count):
        chat.reply(shell("make", text(1000)))
    return chat


@pytest.mark.parametrize(("window", "saved"), [(43_625, 2 * 974), (43_630, 0)])
def test_it_starts_at_two_fifths_of_the_window_and_leaves_the_newest_five(window, saved):
    # The last prompt is 10,100 + 7 * 1,050 = 17,450 tokens, which is 40% of 43,625.
    assert saving(results(7).reply(), "trim", window_tokens=window).net_tokens == saved


@pytest.mark.parametrize(("pause", "saved"), [(300, 0), (600, 2 * 974)])
def test_it_runs_when_the_cache_is_cold(pause, saved):
    assert saving(results(7).pause(pause).reply(), "trim", "short").net_tokens == saved


def test_a_rewind_makes_older_results_the_newest_again():
    chat = results(8).reply().rewind(5).pause(600).ask().reply()
    assert saving(chat, "trim", "short").net_tokens == (6 - 5) * 974


def test_it_is_not_among_all():
    five = ["deferred-tools", "receipts", "diff-reads", "step-cap", "stale-spans"]
    assert on_paper(results(1), layers="all").layers == five
