"""The opening is 5,000 tokens and each turn adds 100. Nothing was cached in the recording, so nothing is observed."""

import numpy as np
import pytest
from made_up import Chat, text
from paper import on_paper, reads
from reading import read_file

from sqz_sim.analyses.replay import replay
from sqz_sim.cache.chain import Chain, Prompts, Windows
from sqz_sim.cache.policies import Policy
from sqz_sim.core.rules import rules_for


class Chosen(Policy):
    name = "chosen"

    def __init__(self, letters):
        self.long = np.array([letter == "L" for letter in letters])

    def windows(self, work):
        return Windows(np.ones(len(self.long), bool), self.long, {})


def started(model="claude-sonnet-4-6", opening=5000):
    return Chat(model, opening, window=None).ask(text(100)).reply()


@pytest.mark.parametrize(("mode", "write"), [("off", None), ("short", 3.75), ("long", 6)])
def test_each_modes_bill(mode, write):
    input_usd = 5200 * write + 5100 * 0.30 if write else (5100 + 5200) * 3
    assert on_paper(started().turns(1), mode).scenario(mode).usd == pytest.approx((input_usd + 200 * 15) / 1e6)


@pytest.mark.parametrize(("mode", "window_s"), [("short", 300), ("long", 3600)])
def test_a_read_restarts_the_window(mode, window_s):
    chat = started().pause(window_s).turns(1).pause(window_s).turns(1).pause(window_s + 1).turns(1)
    assert reads(chat, mode) == [0, 5100, 5200, 0]


def test_a_prompt_under_the_minimum_is_neither_written_nor_read():
    bill = on_paper(started("claude-opus-4-6", 3895).turns(3), "short").scenario("short")
    assert (bill.input_tokens, bill.cache_write_short_tokens, bill.cache_read_tokens) == (3995 + 4095, 4295, 4195)


def test_without_breakpoints_reads_are_rounded_down_and_writes_are_plain_input():
    bill = on_paper(started("gpt-5.5").turns(1), "short").scenario("short")
    assert (bill.cache_read_tokens, bill.input_tokens) == (39 * 128, 5100 + 5200 - 39 * 128)


def test_a_size_tier_covers_the_whole_request():
    bill = on_paper(started("claude-sonnet-4-5", 199_900).turns(1)).scenario("off")
    assert bill.input_usd == pytest.approx((200_000 * 3 + 200_100 * 6) / 1e6)


@pytest.mark.parametrize(("messages", "read"), [(18, 5100), (19, 5000)])
def test_a_rewind_finds_an_entry_only_inside_the_lookback(messages, read):
    chat = started().turns(2).rewind(0)
    for _ in range(messages):
        chat.ask()
    assert reads(chat.reply())[-1] == read


def test_gpt_5_6_finds_an_entry_however_many_positions_back():
    chat = started("gpt-5.6-sol").turns(2).rewind(0)
    for _ in range(200):
        chat.ask()
    assert reads(chat.reply())[-1] == 5100


def test_gpt_5_6_reaches_the_entries_of_80_requests(tmp_path):
    trace = read_file(started("gpt-5.6-sol").turns(90).save(tmp_path))
    chain = Chain.of(trace, Prompts.of(trace, np.zeros(91, int)), [rules_for("gpt-5.6-sol")])
    # Each turn takes two positions, so the 81st request back is the first out of reach.
    assert (chain.lookback[80] > 160, chain.lookback[90]) == (True, 162)


def test_a_compaction_keeps_the_opening():
    assert reads(started().compact(text(200)).reply()) == [0, 5000]


def test_each_model_has_its_own_cache():
    chat = started().switch("claude-opus-4-6").turns(1).switch("claude-sonnet-4-6").turns(1)
    assert reads(chat) == [0, 0, 5100]


def test_a_subagent_does_not_refresh_the_main_thread():
    chat = started().turns(3).pause(200)
    chat.subagent("helper", opening=2000, window=None).turns(1)
    assert reads(chat.pause(400).turns(1))[-1] == 0


@pytest.mark.parametrize(("reading", "read"), [("rewrite", 0), ("extend", 5100)])
def test_going_from_short_to_long(reading, read):
    assert reads(started().turns(1), Chosen("SL"), short_to_long=reading) == [0, read]


def test_the_last_long_entry_outlives_the_short_ones_after_it():
    assert reads(started().turns(2).pause(600).turns(1), Chosen("LSSS")) == [0, 5100, 5200, 5100]


def test_an_observed_miss_caps_the_hit_in_every_mode():
    chat = Chat(opening=5000).turns(1).ask(text(100)).reply(cached=2000)
    assert reads(chat, "short") == reads(chat, "long") == [0, 2000]


def test_a_difference_within_two_percent_is_no_event():
    assert reads(Chat(opening=5000).turns(1).ask(text(100)).reply(cached=5000)) == [0, 5099]


def test_an_opening_that_other_work_kept_warm_is_read():
    chat = Chat(opening=5000).ask().reply(cached=3000).pause(4000).ask().reply(cached=0)
    assert reads(chat, "long") == [3000, 0]


def test_a_recorded_expiry_that_took_the_long_entry_too_is_not_charged_to_the_long_window():
    chat = Chat(window="long").turns(1)
    chat.window = "short"
    chat.turns(1).pause(600).turns(1)
    assert reads(chat, "as-recorded") == [0, 10_099, 0]
    assert reads(chat, "long") == [0, 10_099, 10_199]


def test_a_long_opening_under_a_short_history_belongs_to_the_recorded_windows_alone():
    chat = Chat().turns(1).pause(600).ask(text(99)).reply(cached=10_000)
    chat.lines[1]["message"]["usage"]["cache_creation"] = {"ephemeral_1h_input_tokens": 10_000}
    result = on_paper(chat, "as-recorded,short")
    replayed = result.scenario("as-recorded")
    assert (replayed.cache_write_long_tokens, replayed.cache_write_short_tokens) == (10_000, 99 + 199)
    assert replayed.usd == result.recorded.usd
    assert result.scenario("short").cache_read_tokens == 0


def test_a_long_opening_grows_with_the_tokenizer_of_another_price_table(tmp_path):
    chat = Chat(opening=33_000).ask("").reply()
    chat.lines[1]["message"]["usage"] |= {
        "cache_creation_input_tokens": 33_000,
        "cache_creation": {"ephemeral_1h_input_tokens": 25_500},
    }
    result = replay(chat.save(tmp_path), cache="as-recorded", layers="none", prices="claude-sonnet-5-6")
    # 25,500 tokens at 3.3 bytes each are 33,000 at 2.55.
    assert result.scenario("as-recorded", prices="claude-sonnet-5-6").cache_write_long_tokens == 33_000
