"""A token reclaimed earns a read, $0.30 a million, for each request so far. One re-billed costs $3.75 - $0.30."""

import pytest
from made_up import Chat, code, read, text, write
from paper import on_paper

RECLAIMED = 1000 - 31


def overwritten(chat, filler):
    """Two requests on, a read of 1,000 tokens goes stale. With its call and `filler`, that is what was cached."""
    return chat.reply(read("ab.py", code(100))).ask(text(filler)).reply(write("ab.py", "new"))


def judged(chat, mode="short", **gate):
    return on_paper(chat, mode, "stale-spans", of={"stale-spans": {"keep_recent": 0}}, gate=gate).attribution(mode)


@pytest.mark.parametrize(("filler", "ran"), [(171, 1), (172, 0)])
def test_a_clearing_runs_once_it_outweighs_the_re_bill(filler, ran):
    # At the third request it earns 3 * 969 * 0.30 = 872.1, which pays for 252.8 tokens: the call, the note and 171.
    found = judged(overwritten(Chat().ask(), filler).reply())
    assert (found.gate.ran, found.gate.waited) == (ran, 1 - ran)
    assert (found.total.gross_tokens, found.total.rebill_tokens) == (ran * RECLAIMED, ran * (50 + 31 + filler))


def test_it_counts_on_no_entry_that_has_expired():
    chat = Chat().ask(text(1000)).reply(read("ab.py", code(100))).pause(600).reply(write("ab.py", "new")).reply()
    assert judged(chat).gate.ran == 0
    assert judged(chat, "long").gate.ran == 1


@pytest.mark.parametrize(("mode", "pause"), [("off", 10), ("short", 600), ("long", 7200)])
def test_a_clearing_is_free_when_the_cache_is_off_or_surely_cold(mode, pause):
    found = judged(overwritten(Chat().ask(), 5000).pause(pause).reply(), mode)
    assert (found.gate.ran, found.gate.waited, found.total.rebill_tokens) == (1, 0, 0)


@pytest.mark.parametrize(("mode", "pause"), [("short", 301), ("short", 599), ("long", 7199)])
def test_a_cache_that_has_only_just_expired_counts_as_warm(mode, pause):
    found = judged(overwritten(Chat().ask(), 5000).pause(pause).reply(), mode)
    assert (found.gate.ran, found.gate.waited, found.total.net_usd) == (0, 1, 0)


@pytest.mark.parametrize(("cached", "ran"), [(0, 1), (12_000, 0)])
def test_no_expiry_is_trusted_after_a_surprise_hit(cached, ran):
    chat = Chat().ask(text(2000)).reply().pause(900).ask().reply(cached=cached).ask()
    assert judged(overwritten(chat, 5000).pause(900).reply()).gate.ran == ran


@pytest.mark.parametrize("gated", [True, False])
def test_a_layer_chooses_whether_it_is_gated(gated):
    own = {"stale-spans": {"keep_recent": 0, "gated": gated}}
    (row,) = (
        on_paper(overwritten(Chat().ask(), 5000).reply(), "short", "stale-spans", of=own).attribution("short").layers
    )
    assert (row.gated, row.alone.rebill_tokens) == (gated, 0 if gated else 5081)


def test_the_gate_is_worth_the_loss_that_it_avoids():
    chat = overwritten(Chat().ask(), 5000).reply()
    loss = (5081 * (3.75 - 0.30) - RECLAIMED * 0.30) / 1e6
    assert judged(chat, enabled=False).total.net_usd == pytest.approx(-loss)
    assert judged(chat).gate.saved_usd == pytest.approx(loss)
