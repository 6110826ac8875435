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


@pytest.mark.parametrize(
    ("old", "copies"),
    [
        ("x = 1", [(0, 23, 28)]),
        ("x = 1\n\n  y = 2\n", [(0, 23, 51)]),
        ("y = 2\nx = 1", None),
        ("ax = 1", None),
        ("}", None),
    ],
)
def test_a_short_edit_needs_its_whole_text_as_whole_words(old, copies, tmp_path):
    chat = Chat().ask().reply(read("a.py", numbered("max = 10\nx = 1\n\n  y = 2\n}\n")))
    assert needs(chat.reply(edit("a.py", old, "pass")), tmp_path) == ([("Edit", copies)] if copies else [])


def test_a_short_edit_of_what_the_user_wrote_is_no_need(tmp_path):
    chat = Chat().ask("Change x = 1, please.").reply(read("a.py", "x = 1\n"))
    assert needs(chat.reply(edit("a.py", "x = 1", "pass")), tmp_path) == []


def test_an_edit_needs_both_ends_of_a_long_line(tmp_path):
    line = "".join(f"{number:3}, " for number in range(100)).strip()
    chat = Chat().ask().reply(read("a.py", line)).reply(edit("a.py", line, "pass"))
    assert needs(chat, tmp_path) == [("Edit", [(0, 0, len(line))])]


def test_an_edit_needs_a_line_however_often_it_was_read(tmp_path):
    chat = Chat().ask()
    for _ in range(14):
        chat.reply(read("a.py", FILE))
    found = needs(chat.reply(edit("a.py", code(1), "pass")), tmp_path)
    assert found == [("Edit", [(result, 0, 39) for result in range(2, 14)])]


LINE = "if total > limit + 1:"


@pytest.mark.parametrize(
    "command",
    [
        f"apply_patch <<'E'\n*** Begin Patch\n*** Update File: a.py\n@@\n {LINE}\n+    pass\n*** End Patch\nE",
        f"git apply <<'E'\n--- a/a.py\n+++ b/a.py\n@@ -2 +2 @@\n-{LINE}\n+if True:\nE",
        r"sed -i '' 's/^if total > limit \+ 1:$/if True:/' a.py",
        f"perl -pi -e 's|{LINE}|if True:|' a.py",
        f"python - <<'E'\ns = s.replace('{LINE}', 'if True:')\nE",
        f'python - <<E\nold = """{LINE}\n"""\ns = s.replace(old, "if True:")\nE',
    ],
)
def test_a_patch_or_a_script_needs_the_lines_that_it_must_match(command, tmp_path):
    chat = Chat().ask().reply(read("a.py", f"pass\n{LINE}\nif True:\n")).reply(shell(command))
    assert needs(chat, tmp_path) == [("Bash", [(0, 5, 5 + len(LINE))])]


@pytest.mark.parametrize(
    ("shown", "call", "quote"),
    [
        ("src/api/v2/a.c", shell("ls /made-up/src/api/v2/"), "api/v2"),
        ("billing/Makefile", read("/made-up/billing/Makefile", ""), "billing/Makefile"),
        (
            "https://example.com/guide/setup",
            Call("WebFetch", {"url": "https://example.com/guide/setup"}),
            "guide/setup",
        ),
        ("notes shop.prisma", read("/made-up/shop.prisma", ""), "shop.prisma"),
        ("* fix-login-redirect", shell("git switch fix-login-redirect"), "fix-login-redirect"),
        ("latest: 4.17.21", shell("npm i lodash@4.17.21"), "4.17.21"),
        ("/made-up/docs/a", shell("ls /made-up/docs"), ""),
        ("/usr/bin/env --no-edit-here 127.0.0.1", shell("/usr/bin/env a --no-edit-here 127.0.0.1"), ""),
    ],
)
def test_a_path_of_plain_words_is_a_need(shown, call, quote, tmp_path):
    found = needs(Chat().ask().reply(shell("make", shown)).reply(call), tmp_path)
    assert found == [(call.tool, [(0, shown.find(quote), shown.find(quote) + len(quote))])] * bool(quote)


def test_a_number_is_placed_where_it_stands_alone(tmp_path):
    chat = Chat().ask().reply(shell("make", "173412 pid 7341 173412")).reply(shell("kill 7341"))
    assert needs(chat, tmp_path) == [("Bash", [(0, 11, 15)])]
