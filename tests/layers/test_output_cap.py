"""The cap is 10,000 bytes, or 2,500 tokens, and its note is 25 tokens."""

import pytest
from made_up import Call, Chat, code, edit, read, shell, text
from paper import on_paper, saving


def step(*calls):
    return Chat().ask(text(100)).reply(*calls)


@pytest.mark.parametrize(("tokens", "saved"), [(2525, 0), (2526, 1), (6000, 3475)])
def test_a_result_is_cut_once_that_makes_it_smaller(tokens, saved):
    assert saving(step(shell("make", text(tokens))).reply(), "output-cap", returned_share=0).net_tokens == saved


@pytest.mark.parametrize(
    ("own", "saved"),
    [
        ({"by_tool": {"Bash": 4000}}, 4975 + 3475),
        ({"by_tool": {"Bash": 0}}, 3475),
        ({"by_tool": {"Bash": 24_000}, "preview_bytes": 2000}, 5475),
        ({"max_bytes": 0, "by_tool": {"mcp__*": 8000}}, 3975),
        ({"by_tool": {"*": 0, "Bash": 4000}}, 4975),
    ],
)
def test_each_tool_may_have_its_own_cap(own, saved):
    chat = step(shell("make", text(6000)), Call("mcp__db__query", {}, text(6000))).reply()
    assert saving(chat, "output-cap", returned_share=0, **own).net_tokens == saved


def test_a_share_of_the_middle_comes_back():
    found = saving(step(shell("make", text(6500))).reply(), "output-cap", returned_share=0.5)
    assert found.gross_tokens == 2000 - 25


@pytest.mark.parametrize("share", [0.01, 0.3, 1])
def test_the_same_share_of_steps_spend_a_request_on_it(share):
    chat = Chat().ask()
    for _ in range(200):
        chat.reply(shell("make", text(500)))
    found = saving(chat.reply(), "output-cap", max_bytes=100, returned_share=share)
    assert found.extra_requests == pytest.approx(200 * share, abs=15)


@pytest.mark.parametrize(
    ("line", "head_share", "refetches"), [(125, 0.5, 0), (126, 0.5, 1), (475, 0.5, 1), (476, 0.5, 0), (476, 1, 1)]
)
def test_only_a_quote_from_the_middle_is_fetched_again(line, head_share, refetches):
    # Lines are 40 bytes, so 125 stay at each end.
    chat = step(read("a.py", code(600))).reply(edit("a.py", code(1, first=line).strip(), "new")).reply()
    own = {"output-cap": {"returned_share": 0, "head_share": head_share}}
    assert on_paper(chat, "off", "output-cap", of=own).scenario("off", ["output-cap"]).refetches == refetches
