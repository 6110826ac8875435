"""The note is 110 bytes and the path, here 14: 31 tokens. With the cache off, nothing has to wait."""

import pytest
from made_up import Chat, code, edit, grep, numbered, read, write
from paper import on_paper, saving

FILE, OLD, NEW = code(100), code(20, first=11), code(20, "new")


def viewed(first=None, newer=5, **chat):
    chat = Chat(**chat).ask().reply(first or read("ab.py", FILE))
    return chat.reply(*[read("ab.py", code(1, first=100), 100)] * newer)


@pytest.mark.parametrize(("newer", "saved"), [(4, 0), (5, 200 - 31)])
def test_the_replaced_text_is_cleared_from_all_but_the_newest_five_views(newer, saved):
    assert saving(viewed(newer=newer).reply(edit("ab.py", OLD, NEW)).reply(), "stale-spans").net_tokens == saved


def test_line_numbers_do_not_hide_a_match():
    chat = viewed(read("ab.py", numbered(FILE))).reply(edit("ab.py", OLD.rstrip(), NEW)).reply()
    assert saving(chat, "stale-spans").net_tokens == (799 + 19 * 7 - 124) / 4


def test_a_search_is_a_view():
    found = "".join(f"ab.py:{number}:{line}" for number, line in enumerate(OLD.splitlines(True), 11))
    chat = viewed(grep(".", found)).reply(edit("ab.py", OLD.rstrip(), NEW)).reply()
    assert saving(chat, "stale-spans").net_tokens == (799 + 19 * 9 - 124) // 4


def test_a_write_clears_the_whole_view():
    assert saving(viewed().reply(write("ab.py", NEW)).reply(), "stale-spans").net_tokens == 1000 - 31


@pytest.mark.parametrize("call", [edit("ab.py", OLD, NEW, True), write("ab.py", NEW, True), edit("cd.py", OLD, NEW)])
def test_a_failed_edit_or_one_of_another_file_clears_nothing(call):
    assert saving(viewed().reply(call).reply(), "stale-spans").net_tokens == 0


@pytest.mark.parametrize(
    ("calls", "saved"),
    [((), 169), ((edit("ab.py", NEW, OLD),), 0), ((edit("ab.py", NEW, OLD), edit("ab.py", OLD, "other")), 169)],
)
def test_a_revert_cancels_a_clearing_that_still_waits(calls, saved):
    chat = viewed().reply(edit("ab.py", OLD, NEW)).reply(*calls).pause(600).ask().reply()
    assert saving(chat, "stale-spans", "short").net_tokens == saved


def test_a_view_that_a_receipt_points_at_stays():
    chat = viewed().reply(read("ab.py", FILE)).reply(edit("ab.py", OLD, NEW)).reply()
    assert saving(chat, "receipts,stale-spans").net_tokens == 2 * 950


def test_a_view_that_the_agents_own_stub_points_at_stays():
    chat = viewed().reply(read("ab.py", "File unchanged since last read")).reply(edit("ab.py", OLD, NEW)).reply()
    assert saving(chat, "stale-spans").net_tokens == 0


def test_the_list_of_stale_files_is_paid_in_full_on_every_request():
    chat = viewed().reply(edit("ab.py", OLD, NEW)).reply().turns(1)
    assert saving(chat, "stale-spans", "short", tail_bytes=400).net_usd == pytest.approx(-2 * 100 * 3 / 1e6)


def test_it_is_unavailable_where_thinking_is_bound_unless_that_is_overruled():
    chat = viewed(model="claude-opus-5-5").reply(edit("ab.py", OLD, NEW)).reply()
    found = on_paper(chat, "off", "stale-spans").attribution("off")
    assert (found.layers[0].basis, found.layers[0].alone, found.total.net_tokens) == ("unavailable", None, 0)
    assert saving(chat, "stale-spans", gate={"rewrite_bound_thinking": True}).net_tokens == 169
