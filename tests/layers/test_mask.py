"""Each result is 1,000 tokens, and its note 10."""

import pytest
from made_up import Chat, code, edit, read, shell, text
from paper import on_paper, saving

OWN = {"keep_steps": 2, "note_bytes": 40}


def results(count):
    """Result number n, from 1, first comes with request n. The last request is number `count`."""
    chat = Chat().ask()
    for _ in range(count):
        chat.reply(shell("make", text(1000)))
    return chat.reply()


@pytest.mark.parametrize(("batch", "masked"), [(1, [1, 2, 3, 4, 5]), (3, [1, 1, 1, 4, 4]), (8, [])])
def test_results_are_masked_in_batches_once_they_are_old(batch, masked):
    # `masked` counts the notes in requests 3 to 7.
    assert saving(results(7), "mask", batch_steps=batch, **OWN).net_tokens == 990 * sum(masked)


def test_it_breaks_the_cache_even_at_a_loss_unless_it_is_gated():
    ungated, gated = (saving(results(3), "mask", "short", batch_steps=1, **OWN | own) for own in ({}, {"gated": True}))
    # Request 3 writes again the first call, its note, the second call and its result.
    assert ungated.rebill_tokens == 50 + 10 + 50 + 1000 and ungated.net_usd < 0
    assert gated.net_tokens == 0


def test_it_is_the_same_as_the_gate_switched_off():
    chat, own = results(7), OWN | {"batch_steps": 2}
    assert saving(chat, "mask", "short", **own) == saving(chat, "mask", "short", {"enabled": False}, gated=True, **own)


@pytest.mark.parametrize(("steps_between", "refetches"), [(1, 0), (2, 1)])
def test_a_masked_read_that_an_edit_quotes_is_fetched_again(steps_between, refetches):
    chat = Chat().ask().reply(read("a.py", code(100))).turns(steps_between)
    chat.reply(edit("a.py", code(1).strip(), "new")).reply()
    result = on_paper(chat, "off", "mask", of={"mask": OWN | {"batch_steps": 1}})
    assert result.scenario("off", ["mask"]).refetches == refetches
