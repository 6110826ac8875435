import pytest
from made_up import Chat, text
from paper import on_paper


def broken_by(label):
    chat = Chat().ask(text(100)).reply().ask(text(99)).reply(cached=0, missed_for=label)
    return on_paper(chat, "short", "stable-prefix,receipts").attribution("short")


def test_changing_system_text_moves_to_the_back_and_is_paid_in_full():
    found = broken_by("system_changed")
    before = (10_100 + 10_200) * 3.75
    after = (9900 + 100) * 3.75 + 9900 * 0.30 + 2 * 200 * 3
    assert found.stable_prefix.alone.net_usd == pytest.approx((before - after) / 1e6)
    assert found.total.net_usd == 0


def test_a_real_change_of_tools_still_breaks_the_cache():
    assert broken_by("tools_changed").stable_prefix.alone.net_usd == 0
