"""The two what-ifs on made-up transcripts. Sums are in millionths of a dollar, at Sonnet 4.6's list prices."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import Chat, code, edit, read, text
from paper import on_paper

from sqz_sim.analyses.replay import replay
from sqz_sim.core.settings import CacheSettings, Settings

INPUT, READ, WRITE, OUTPUT = 3, 0.3, 3.75, 15
SMALL = {"summary_tokens": 1000, "carried_tokens": 600, "reread_tokens": 400, "reread_requests": 1}


def run(chat, folder, layers=("compact",), at_tokens=30_000, cache="short", **sections):
    compact = {"at_tokens": at_tokens, **SMALL}
    chosen = {"layers": {"compact": compact, **sections}, "gate": {"enabled": False}}
    return replay(chat.save(folder), cache=[cache], layers=list(layers), prices=["recorded"], settings=chosen)


def grown():
    """Prompts of 20,000 and 30,000 tokens, with an opening of 10,000."""
    return Chat().ask(text(1)).reply(prompt=10_001).turns(1, 9998).turns(1, 9999)


def test_a_compaction_pays_for_its_call_the_break_and_reading_again(tmp_path):
    result = run(grown().turns(2), tmp_path)
    opening = 10_000
    # 10,001, 20,000 and 30,000 as recorded; then the opening, 2,000 put back and 100 new tokens a request.
    before = 30_000 * WRITE + (10_001 + 20_000) * READ
    summarising = 30_000 * READ + 1000 * OUTPUT
    after = opening * READ + 2100 * WRITE + 12_100 * READ + 100 * WRITE
    reading_again = 12_100 * READ + 100 * OUTPUT
    bill = result.scenario("short", ["compact"])
    assert bill.usd * 1e6 == pytest.approx(before + summarising + after + reading_again + 5 * 100 * OUTPUT, rel=1e-4)
    assert bill.requests == 5 + 2
    saving = result.attribution("short").total
    assert saving.gross_tokens == pytest.approx(2 * (20_000 - 2000), abs=2)
    assert saving.extra_requests_usd * 1e6 == pytest.approx(summarising + reading_again, rel=1e-4)
    assert saving.net_usd < 0


@pytest.mark.parametrize(("limit", "compactions"), [(0, 7), (3, 3)])
def test_a_context_that_refills_at_once_may_be_given_up_on(tmp_path, limit, compactions):
    chat = Chat(opening=29_000).turns(1, 1).turns(1, 2999).turns(7, 2999)
    own = {"at_tokens": 30_000, **SMALL, "reread_requests": 0, "stop_after_refills": limit}
    found = run(chat, tmp_path, compact=own).attribution("short")
    assert found.total.extra_requests == compactions
    assert any("compact again at once" in text for text in found.layers[0].assumptions)


def test_after_a_pause_the_summarising_call_finds_no_cache(tmp_path):
    saving = run(grown().pause(600).turns(1), tmp_path).attribution("short").total
    expected = 30_000 * INPUT + 1000 * OUTPUT + 12_100 * READ + 100 * OUTPUT
    assert saving.extra_requests_usd * 1e6 == pytest.approx(expected, rel=1e-4)


def test_nothing_happens_below_the_threshold_or_where_the_summary_is_no_smaller(tmp_path):
    assert run(grown().turns(2), tmp_path, at_tokens=31_000).attribution("short").total.net_tokens == 0
    assert run(Chat().turns(5), tmp_path, at_tokens=10_000).attribution("short").total.net_tokens == 0


def test_it_is_off_unless_named_or_enabled(tmp_path):
    path = grown().save(tmp_path)
    assert "compact" not in replay(path, layers=["all"], prices=["recorded"]).layers
    (tmp_path / "on.toml").write_text("[layers.compact]\nenabled = true\n")
    assert "compact" in replay(path, settings=tmp_path / "on.toml", prices=["recorded"]).layers


def prompts(result, layers=("compact",)):
    """The prompt tokens of the recorded requests, without those that layers add."""
    return result.scenario("short", list(layers)).prompt_tokens - result.attribution("short").total.extra_request_tokens


def test_the_next_compaction_goes_by_the_smaller_prompt_and_replaces_the_summary(tmp_path):
    result = run(grown().turns(3, 9999), tmp_path)
    # 22,000 and 32,000 after the first compaction, and 22,000 again after the second.
    assert prompts(result) == pytest.approx(60_001 + 22_000 + 32_000 + 22_000, abs=3)
    assert result.attribution("short").total.extra_requests == 4


def test_a_recorded_compaction_stays_and_earns_no_credit(tmp_path):
    result = run(grown().turns(1).compact(text(500)).reply().turns(1), tmp_path)
    assert prompts(result) == pytest.approx(60_001 + 12_100 + 10_500 + 10_600, abs=3)
    assert result.attribution("short").total.extra_requests == 2


def test_a_rewind_to_before_the_compaction_brings_the_history_back(tmp_path):
    result = run(grown().turns(1).rewind(1).turns(1), tmp_path)
    assert prompts(result) == pytest.approx(60_001 + 12_100 + 20_100, abs=3)


def test_a_rewind_to_after_the_compaction_keeps_the_summary(tmp_path):
    result = run(grown().turns(2).rewind(3).turns(1), tmp_path)
    assert prompts(result) == pytest.approx(60_001 + 12_100 + 12_200 + 12_200, abs=3)


@pytest.mark.parametrize("layer", ["receipts", "diff-reads"])
@pytest.mark.parametrize("turns_between", [0, 2])
def test_nothing_points_at_compacted_text(tmp_path, layer, turns_between):
    chat = Chat().ask().reply(read("a.py", code(200))).reply().ask(text(20_000))
    if turns_between:
        chat.reply().turns(turns_between).ask()
    result = run(chat.reply(read("a.py", code(200))).reply(), tmp_path, ["compact", layer])
    row = next(row for row in result.attribution("short").layers if row.layer == layer)
    assert row.alone.gross_tokens > 1500
    assert row.left_out.gross_tokens == 0


def test_what_a_receipt_saved_is_not_saved_again(tmp_path):
    chat = Chat().ask().reply(read("a.py", code(200))).reply(read("a.py", code(200))).reply().turns(1, 25_000).turns(3)
    _, row = run(chat, tmp_path, ["compact", "receipts"]).attribution("short").layers
    # The receipt is in five prompts alone, and in the two before the compaction otherwise.
    assert row.left_out.gross_tokens * 5 == row.alone.gross_tokens * 2 > 0


def test_the_agents_own_stub_for_a_compacted_read_is_sent_whole(tmp_path):
    stub = "File unchanged since last read. The content from the earlier Read tool_result is still current."

    def saved(result):
        chat = Chat().ask().reply(read("a.py", code(200))).reply().turns(1, 20_000).turns(1).ask()
        result = run(chat.reply(read("a.py", result)).reply(), tmp_path)
        return result.attribution("short").total.gross_tokens

    # The 400 tokens of reading again that the compaction was charged for are not charged twice.
    assert saved("x" * len(stub)) - saved(stub) == pytest.approx(2000 - 400, rel=0.05)


STEPS = {
    "talk": lambda chat: chat.turns(1, 6000),
    "read": lambda chat: chat.ask().reply(read("a.py", code(300))).reply(),
    "edit": lambda chat: chat.ask().reply(edit("a.py", code(100), "pass")).reply(),
    "pause": lambda chat: chat.pause(900),
    "compact": lambda chat: chat.compact(text(300)).reply(),
}


@settings(max_examples=25)
@given(st.lists(st.sampled_from(sorted(STEPS)), min_size=6, max_size=16))
def test_whatever_other_layers_did_a_compacted_prompt_is_the_opening_the_summary_and_what_is_new(
    tmp_path_factory, steps
):
    def cost(last_turns):
        chat = Chat().turns(1)
        for step in steps:
            STEPS[step](chat)
        layers = ["compact", "receipts", "diff-reads", "stale-spans", "trim"]
        chat.turns(1, 30_000).turns(last_turns)
        result = run(chat, tmp_path_factory.mktemp("log"), layers, **{"stale-spans": {"keep_recent": 0}})
        return prompts(result, result.layers)

    assert cost(1) - cost(0) == pytest.approx(10_000 + 2000 + 100, abs=20)


def pinged(chat, folder, minutes, mode="short"):
    chosen = Settings(cache=CacheSettings(mode=mode, keep_alive_minutes=minutes))
    return replay(chat.save(folder), cache=[mode], layers=["none"], prices=["recorded"], settings=chosen).scenario(mode)


def test_pings_are_priced_as_reads_and_go_on_after_the_last_request(tmp_path):
    bill = pinged(Chat().turns(1, 10_000).pause(600).turns(1), tmp_path, 15)
    # Every 270 s: twice in the pause, and three times in the 15 minutes after the end.
    pings = (2 * 20_000 + 3 * 20_100) * READ + 5 * OUTPUT
    assert bill.usd * 1e6 == pytest.approx(20_100 * WRITE + 20_000 * READ + 200 * OUTPUT + pings)
    assert bill.requests == 2 + 5


@pytest.mark.parametrize(("pause_s", "written"), [(3 * 270 + 300, 20_100), (3 * 270 + 301, 40_100)])
def test_an_entry_lasts_one_window_past_the_last_ping(tmp_path, pause_s, written):
    assert pinged(Chat().turns(1, 10_000).pause(pause_s).turns(1), tmp_path, 15).cache_write_short_tokens == written


def test_a_model_that_was_left_is_not_pinged(tmp_path):
    chat = Chat().turns(1).switch("claude-opus-4-6").turns(1)
    assert pinged(chat, tmp_path, 15).requests == 2 + 3


def test_no_pings_for_subagents_or_where_nothing_is_cached(tmp_path):
    chat = Chat(opening=200).turns(1)
    chat.subagent("child").turns(1).pause(600).turns(1)
    assert pinged(chat, tmp_path, 15).requests == 3
    assert pinged(Chat(session="other").turns(1), tmp_path, 15, "off").requests == 1


def test_a_rewind_to_before_a_summary_finds_only_the_opening_cached():
    def read_tokens(chat):
        result = on_paper(chat, "short", "compact", of={"compact": {"at_tokens": 20_000, **SMALL}})
        return result.scenario("short", ["compact"]).cache_read_tokens

    # This model needs no breakpoint, so without the summary the rewind would read the first 12,000 tokens.
    chat = Chat("gpt-5.5", opening=2048).turns(2, 10_000).turns(2)
    before = read_tokens(chat)
    assert read_tokens(chat.rewind(0).turns(1)) - before == 2048
