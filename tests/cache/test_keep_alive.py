"""A ping goes 30 seconds before the window ends, reads the whole prompt and has one output token."""

import pytest
from made_up import Chat, text
from paper import on_paper, reads


def paused(seconds):
    return Chat(opening=5000).ask(text(100)).reply().pause(seconds).turns(1)


def test_pings_carry_the_cache_over_a_pause_and_go_on_after_the_last_request():
    bill = on_paper(paused(600), "short", cache={"keep_alive_minutes": 10}).scenario("short")
    assert bill.requests == 2 + 2 + 2
    assert bill.usd == pytest.approx((5200 * 3.75 + (3 * 5100 + 2 * 5200) * 0.30 + (200 + 4) * 15) / 1e6)


@pytest.mark.parametrize(("seconds", "read"), [(2 * 270 + 300, 5100), (2 * 270 + 301, 0)])
def test_the_cache_expires_one_window_after_the_last_ping(seconds, read):
    assert reads(paused(seconds), keep_alive_minutes=10) == [0, read]
