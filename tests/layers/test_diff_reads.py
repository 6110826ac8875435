"""A diff is a header of 200 bytes, and 40 more for each range besides its lines."""

import pytest
from made_up import Chat, code, numbered, read, shell
from paper import saving


def reread(first, second, offset=1, path="a.py"):
    return Chat().ask().reply(read("a.py", first)).reply(read(path, second, offset)).reply()


def test_only_the_changed_range_is_sent():
    chat = reread(code(100), code(40) + code(10, "new") + code(50, first=51))
    assert saving(chat, "diff-reads").net_tokens == (4000 - 200 - 40 - 400) / 4


def test_lines_that_an_insertion_renumbered_are_not_sent():
    chat = reread(numbered(code(100)), numbered(code(4, "new") + code(100)))
    assert saving(chat, "diff-reads").net_tokens == (100 * 47 - 200 - 40) / 4


def test_a_read_that_overlaps_sends_the_rest():
    assert saving(reread(code(100), code(100, first=61), 61), "diff-reads").net_tokens == (40 * 40 - 200 - 40) / 4


@pytest.mark.parametrize("numbered_first", [False, True])
@pytest.mark.parametrize("command", ["nl -ba a.py | sed -n '1,100p'", "cat -n a.py"])
def test_a_read_in_another_form_is_sent_whole(command, numbered_first):
    calls = [shell("sed -n '1,100p' a.py", code(100)), shell(command, numbered(code(100)))]
    chat = Chat().ask().reply(calls[numbered_first]).reply(calls[not numbered_first]).reply()
    assert saving(chat, "receipts,diff-reads").net_tokens == 0


def test_two_tools_that_both_number_lines_show_the_same_form():
    chat = Chat().ask().reply(read("a.py", numbered(code(100)))).reply(shell("nl -ba a.py", numbered(code(80)))).reply()
    assert saving(chat, "diff-reads").net_tokens == (80 * 47 - 200) / 4


def test_another_file_is_no_re_read():
    assert saving(reread(code(100), code(99), path="b.py"), "diff-reads").net_tokens == 0


def test_a_repeat_is_saved_once_when_receipts_take_it_too():
    assert saving(reread(code(100), code(100)), "receipts,diff-reads").net_tokens == 950
