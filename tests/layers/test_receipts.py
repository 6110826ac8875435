"""A 1,000-token result becomes a receipt of 200 bytes, which saves 950 tokens in each request that carries it."""

import pytest
from made_up import Chat, code, fetch, grep, read, shell, text
from paper import saving

FILE = code(100)


@pytest.mark.parametrize("call", [read("a.py", FILE), grep("src", FILE), fetch(FILE), shell("cat a.py", FILE)])
def test_a_repeat_becomes_a_receipt(call):
    chat = Chat().ask().reply(call).reply(call).reply().turns(2)
    assert saving(chat, "receipts").net_tokens == 3 * 950


@pytest.mark.parametrize("call", [shell("make", FILE), read("a.py", FILE, failed=True), fetch(text(50))])
def test_commands_failures_and_results_no_larger_than_a_receipt_stay(call):
    assert saving(Chat().ask().reply(call).reply(call).reply(), "receipts").net_tokens == 0


def test_a_receipt_is_written_once_and_then_read():
    chat = Chat().ask().reply(fetch(FILE)).reply(fetch(FILE)).reply().turns(2)
    assert saving(chat, "receipts", "short").net_usd == pytest.approx(950 * (3.75 + 2 * 0.30) / 1e6)


@pytest.mark.parametrize("lose", [Chat.compact, lambda chat: chat.rewind(0).ask()])
def test_no_receipt_points_at_what_has_left_the_context(lose):
    chat = lose(Chat().turns(1).ask().reply(fetch(FILE)).reply())
    assert saving(chat.reply(fetch(FILE)).reply(), "receipts").net_tokens == 0


def test_no_receipt_points_into_another_thread():
    chat = Chat().ask().reply(fetch(FILE)).reply()
    chat.subagent("helper").ask().reply(fetch(FILE)).reply()
    assert saving(chat, "receipts").net_tokens == 0


def test_a_held_back_result_is_no_target():
    chat = Chat().ask().reply(fetch(FILE)).reply(fetch(FILE)).reply()
    # Each copy is cut to a stub of 68 tokens. Two requests carry the first, and one the second.
    assert saving(chat, "receipts,step-cap", cap_bytes=3000, returned_share=0).net_tokens == 3 * (1000 - 68)
