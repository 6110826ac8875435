"""Bills on paper, at Sonnet 4.6's list prices: reads at 0.1 of the input rate, and short writes at 1.25."""

import pytest
from made_up import Chat, code, read, text
from paper import on_paper


def two_requests(chat):
    """Prompts of 5,100 and 5,200 tokens."""
    return chat.ask(text(100)).reply().turns(1)


def test_tokens_are_weighted_by_what_the_cache_charges_for_them():
    result = on_paper(two_requests(Chat(opening=5000)), "off,short,long")
    weighted = [row.weighted_tokens for row in result.scenarios]
    assert weighted == [10_300, 5200 * 1.25 + 510, 5200 * 2 + 510]
    assert result.recorded.weighted_tokens == weighted[1]
    assert {row.prompt_tokens for row in result.scenarios} == {10_300}


def test_tokens_with_no_price_count_in_full():
    assert on_paper(two_requests(Chat(model="made-up", opening=5000))).recorded.weighted_tokens == 10_300


def test_dollars_are_split_by_kind_of_token():
    costs = {
        "input": 0,
        "cache_read": 5100 * 0.3,
        "cache_write_short": 5200 * 3.75,
        "cache_write_long": 0,
        "output": 3000,
    }
    found = on_paper(two_requests(Chat(opening=5000))).recorded.usd_by_kind
    assert found == pytest.approx({kind: cost / 1e6 for kind, cost in costs.items()})


def test_other_price_tables_have_each_layer_alone_under_the_headline_mode():
    chat = Chat().ask().reply(read("a.py", code(500))).reply(read("a.py", code(500))).reply()
    result = on_paper(chat, "short,off", "receipts,step-cap", "claude-haiku-4-5")
    receipts, cap = result.attribution("off", "claude-haiku-4-5").layers
    # The second read, of 5,000 tokens, becomes a receipt of 50 in one prompt, at $1 a million.
    assert (receipts.alone.net_usd, cap.alone.net_usd, receipts.left_out) == (pytest.approx(0.00495), 0, None)
    assert result.attribution("short", "claude-haiku-4-5").layers == []


def test_expiries_have_one_total_which_covers_subagents():
    chat = Chat(opening=5000).ask(text(100)).reply().pause(600).turns(1)
    chat.subagent("a1", opening=2000).ask(text(100)).reply().pause(600).turns(1)
    (breakdown,) = (each for each in on_paper(chat, "short").breakdowns if each.cache == "short")
    rows = [cost for cost in (*breakdown.causes, *breakdown.misses) if cost.name.startswith("expir")]
    assert [(cost.count, cost.tokens, cost.usd) for cost in rows] == [(2, 7200, pytest.approx(7200 * 3.45e-6))] * 2


def test_a_bill_may_pass_64_bits_of_picodollars():
    chat = Chat(model="claude-opus-4-1").ask().reply(output=0)
    for name in "ab":
        subagent = chat.subagent(name).ask()
        for _ in range(700):
            subagent.reply(output=100_000_000)
    assert on_paper(chat).recorded.usd_by_kind["output"] == 1400 * 100 * 75 > 2**63 / 1e12
