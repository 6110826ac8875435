"""The figures that the docs promise, on real transcripts."""

import pytest
from measure.claude_code_backtest import errors_of, longest, one_window_transcripts
from measure.usual_cache import FITTED, Sample

from sqz_sim.analyses.replay import replay
from sqz_sim.readers.agents import agent_named


def test_claude_code_tokens_match_an_independent_count(corpus):
    recorded = replay(corpus / "claude-code", cache=["off"], layers=["none"], prices=["recorded"]).recorded
    written = recorded.cache_write_short_tokens + recorded.cache_write_long_tokens
    found = (recorded.input_tokens, recorded.cache_read_tokens, written, recorded.output_tokens)
    assert found == pytest.approx((894_400, 732_437_658, 32_385_212, 2_425_479), rel=0.0005)


def test_the_longest_transcripts_replay_close_to_their_bill(corpus):
    tested = longest(one_window_transcripts(corpus))
    blind, observed = errors_of(tested, "blind"), errors_of(tested, "observed")
    assert len(tested) == 24
    assert abs(blind.total) < 0.03 and blind.median < 0.04
    assert observed.median < 0.005 and observed.p90 < 0.03


@pytest.mark.parametrize("agent", FITTED)
def test_the_shipped_constants_are_those_that_the_corpus_gives(corpus, agent):
    assert Sample(corpus, agent).fit() == agent_named(agent).usual_cache


def test_auto_is_near_the_optimum_and_beats_both_fixed_windows(corpus):
    modes = ["optimal", "auto", "short", "long"]
    result = replay(corpus / "claude-code", cache=modes, layers=["none"], prices=["recorded"], detail=False)
    optimal, auto, *fixed = (result.scenario(mode).input_usd for mode in modes)
    assert optimal < auto < min(1.08 * optimal, *fixed)


def test_every_file_replays_with_every_layer(corpus):
    result = replay(corpus, layers=["all", "trim", "stable-prefix"])
    assert sum(result.inputs.files.values()) == 297
    assert (result.inputs.ignored_files, result.inputs.unreadable_files) == (0, 0)
    for bill in result.scenarios:
        assert (
            min(bill.input_tokens, bill.cache_read_tokens, bill.cache_write_short_tokens, bill.cache_write_long_tokens)
            >= 0
        )
