"""Which parts of a call count as needs, and where their copies are."""

import pytest
from made_up import FOLDER, Call, Chat, code, edit, numbered, read, shell, write

import sqz_sim as sqz

FILE = code(50)


def needs(chat, folder):
    """For each need: the call's tool, and the number of the result and the bytes of each copy."""
    logs = sqz.load(chat.reply().save(folder))
    blocks, found = logs.blocks, {}
    results = blocks.filter(kind="tool_result")["block"].to_list()
    for row in logs.frame("needs").iter_rows(named=True):
        copy = results.index(row["block"]), row["start_byte"], row["end_byte"]
        found.setdefault((row["call"], row["need"]), []).append(copy)
    return [(blocks["tool"][call], copies) for (call, _), copies in found.items()]


def test_an_edit_needs_the_lines_that_it_replaces_whatever_their_numbers(tmp_path):
    chat = Chat().ask().reply(read("a.py", numbered(FILE))).reply(edit("a.py", code(3, first=11), "pass"))
    # Each line is 7 bytes of number, 39 of text and a line break.
    assert needs(chat, tmp_path) == [("Edit", [(0, 10 * 47 + 7, 13 * 47 - 1)])]


def test_every_result_that_holds_the_text_is_a_copy(tmp_path):
    chat = Chat().ask().reply(read("a.py", FILE), shell("git show", code(2, first=11)))
    chat.reply(edit("a.py", code(2, first=11), "pass"))
    assert needs(chat, tmp_path) == [("Edit", [(0, 400, 479), (1, 0, 79)])]


def test_only_the_lines_that_the_agent_did_not_write_are_needed(tmp_path):
    own = code(1, "mine")
    chat = Chat().ask().reply(write("b.py", own)).reply(read("a.py", own + FILE))
    assert needs(chat.reply(edit("a.py", own + code(1), "pass")), tmp_path) == [("Edit", [(1, 40, 79)])]


@pytest.mark.parametrize("name", ["price_of_basket", "BasketTotal", "orders.py", "9f3c2ab", "48213", "7341"])
def test_a_distinctive_name_in_any_call_is_a_need(name, tmp_path):
    chat = Chat().ask().reply(shell("make", f"see {name} here")).reply(Call("mcp__shop__find", {"q": [f"x/{name}"]}))
    assert needs(chat, tmp_path) == [("mcp__shop__find", [(0, 4, 4 + len(name))])]


@pytest.mark.parametrize("name", ["basket", "everything", "README.md", "ValueError", "404", "2026", "120000"])
def test_a_word_that_anyone_could_guess_is_no_need(name, tmp_path):
    assert needs(Chat().ask().reply(shell("make", f"see {name} here")).reply(shell(f"find {name}")), tmp_path) == []


@pytest.mark.parametrize("output", ["  7341\tpass", "173412"])
def test_a_line_number_or_part_of_a_number_is_no_copy(output, tmp_path):
    assert needs(Chat().ask().reply(shell("make", output)).reply(shell("kill 7341")), tmp_path) == []


def test_what_the_user_or_the_agent_wrote_before_is_no_need(tmp_path):
    chat = Chat(project=f"{FOLDER}/the_project").ask("Look at user_wrote_this.")
    chat.reply(shell("make", "user_wrote_this agent_said_this only_seen_here the_project"), say="agent_said_this")
    chat.reply(shell("find user_wrote_this agent_said_this only_seen_here the_project")).reply(
        shell("rm only_seen_here")
    )
    assert needs(chat, tmp_path) == [("Bash", [(0, 32, 46)])]


def test_saying_it_in_the_same_reply_does_not_hide_a_need(tmp_path):
    chat = Chat().ask().reply(shell("make", "only_seen_here")).reply(shell("rm only_seen_here"), say="only_seen_here")
    assert needs(chat, tmp_path) == [("Bash", [(0, 0, 14)])]


def test_a_result_that_came_later_or_was_compacted_away_is_no_copy(tmp_path):
    chat = Chat().ask().reply(shell("make", "gone_by_now")).compact().reply(shell("rm gone_by_now", "gone_by_now"))
    assert needs(chat.reply(), tmp_path) == []


def test_a_name_is_found_at_its_first_and_last_place(tmp_path):
    chat = Chat().ask().reply(shell("make", "some_name " * 3)).reply(shell("find some_name"))
    assert needs(chat, tmp_path) == [("Bash", [(0, 0, 9), (0, 20, 29)])]
