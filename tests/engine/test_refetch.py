"""What fetching a result again costs. A read of `code(n)` is 10 n tokens, a note 26, a stub 68 and a call 50."""

from dataclasses import dataclass

import pytest
from conftest import ROOT
from made_up import Chat, code, edit, read, shell, text
from paper import on_paper, saving

import sqz_sim as sqz

AT_ONCE = {"keep_recent": 1, "window_tokens": 1}
NEEDS_THE_READ = edit("a.py", code(1, first=90), "pass")


def after_a_read(*calls):
    """The read arrives with request 1 and is cleared at 2, whose reply makes the calls."""
    return Chat().ask().reply(read("a.py", code(100))).reply(shell("make")).reply(*calls)


def test_a_result_that_nothing_needs_stays_away():
    found = saving(after_a_read(shell("test")).reply(), "trim", **AT_ONCE)
    assert (found.refetches, found.extra_requests, found.gross_tokens) == (0, 0, 2 * (1000 - 26))


def test_a_need_costs_one_request_and_the_result_back_in_the_prompt():
    found = saving(after_a_read(NEEDS_THE_READ).reply(), "trim", **AT_ONCE)
    assert (found.refetches, found.extra_requests, found.gross_tokens) == (1, 1, -2 * 26)
    assert found.extra_request_tokens == 10_000 + 3 + 50 + 26 + 50 + 1 + 1000


def test_a_call_that_no_later_prompt_carries_has_its_needs_too(tmp_path):
    for chat in (after_a_read(shell("test"), NEEDS_THE_READ), after_a_read(NEEDS_THE_READ).compact().reply()):
        found = saving(chat, "trim", **AT_ONCE)
        assert (found.refetches, found.extra_requests, found.gross_tokens) == (1, 1, -26)
    path = after_a_read(shell("test"), NEEDS_THE_READ).save(tmp_path)
    change = sqz.explain(path, "trim", settings={"cache": {"mode": "off"}, "layers": {"trim": AT_ONCE}})
    assert change["needed_by_line", "needed_by_tool"].row(0) == (7, "Edit")


def test_one_request_fetches_all_that_a_step_needs():
    chat = Chat().ask().reply(read("a.py", code(100)), read("b.py", code(100, "b"))).reply(shell("make"))
    found = saving(chat.reply(NEEDS_THE_READ, edit("b.py", code(1, "b"), "pass")).reply(), "trim", **AT_ONCE)
    assert (found.refetches, found.extra_requests) == (2, 1)


def test_any_copy_that_is_left_meets_a_need():
    chat = Chat().ask().reply(read("a.py", code(100))).reply(shell("git show", code(1, first=90)))
    assert saving(chat.reply(NEEDS_THE_READ).reply(), "trim", **AT_ONCE).refetches == 0


def test_what_came_back_is_cleared_in_its_turn_and_fetched_when_needed_again():
    chat = after_a_read(NEEDS_THE_READ).reply(edit("a.py", code(1, first=50), "pass"))
    assert saving(chat.reply(), "trim", **AT_ONCE).refetches == 1
    chat.ask().reply(shell("test", text(100))).reply(shell("test")).reply(edit("a.py", code(1, first=10), "pass"))
    assert saving(chat.reply(), "trim", **AT_ONCE).refetches == 2


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_needed_result_comes_back_whole_and_once_whatever_share_was_assumed(share):
    chat = Chat().ask().reply(read("a.py", code(1400))).reply(NEEDS_THE_READ).reply()
    found = saving(chat, "step-cap", returned_share=share)
    assert (found.refetches, found.extra_requests, found.gross_tokens) == (1, 1, -2 * 68)


@pytest.mark.parametrize(
    ("carried", "reread", "refetches", "extra_tokens"), [(0, 0, 1, 1000), (0, 400, 1, 600), (1000, 0, 0, 0)]
)
def test_a_compaction_is_not_charged_twice_for_what_it_carries_or_reads_again(carried, reread, refetches, extra_tokens):
    def compacted(call):
        chat = Chat().ask().reply(read("a.py", code(100))).reply().turns(1, 20_000).ask().reply(call).reply()
        sizes = {"at_tokens": 30_000, "carried_tokens": carried, "reread_tokens": reread, "reread_requests": 1}
        return saving(chat, "compact", **sizes)

    needed, unneeded = compacted(NEEDS_THE_READ), compacted(edit("a.py", code(1, "z"), "pass"))
    assert (needed.refetches, needed.extra_requests) == (refetches, unneeded.extra_requests)
    assert unneeded.gross_tokens - needed.gross_tokens == 2 * extra_tokens


@dataclass
class KeepHead(sqz.Layer):
    name = "keep-head"
    lines: int = 0

    def propose(self, trace, models):
        assert len(trace.needs) == 0
        for block, first in sqz.frames.table(trace, "blocks").filter(body_bytes=4000)["block", "first"].iter_rows():
            yield sqz.Proposal(first, sqz.Context.shrink, (block, 40 * self.lines, False, [(40 * self.lines, 4000)]))


@pytest.mark.parametrize(("lines", "refetches"), [(89, 1), (90, 0)])
def test_a_users_layer_sees_no_needs_and_pays_for_the_bytes_that_it_removed(lines, refetches):
    result = on_paper(after_a_read(NEEDS_THE_READ).reply(), layers=[KeepHead(lines)])
    assert result.scenario("off", ["keep-head"]).refetches == refetches


def test_a_narrow_search_and_a_store_give_the_figures_of_a_whole_search(tmp_path):
    chat = Chat().ask().reply(read("a.py", code(1400)), shell("git show", code(1, first=90))).reply(NEEDS_THE_READ)
    path = chat.reply(edit("a.py", code(1, first=900), "pass")).reply().save(tmp_path / "logs")
    sqz.ingest(path, store=tmp_path / "store")
    narrow, whole, stored = (sqz.replay(logs).scenarios for logs in (path, sqz.load(path), tmp_path / "store"))
    assert narrow == whole == stored
    assert {row.refetches for row in narrow if "step-cap" in row.layers} == {1}


def test_a_store_without_needs_says_so_and_does_not_claim_that_nothing_was_needed():
    result = sqz.replay(ROOT / "fixtures" / "store-v1", cache="off", layers="receipts,trim", prices="recorded")
    assert [result.scenario("off", [name]).refetches for name in ("receipts", "trim")] == [0, None]
    assert "does not say what the agent needed" in " ".join(result.attribution("off").layers[1].assumptions)
