"""Openings that threads share, and what stands in for a recorded split."""

import msgspec
import pytest
from made_up import START, Call, Chat, shell, text
from paper import on_paper, reads

from sqz_sim.engine import driver
from sqz_sim.readers.agents import UsualCache, agent_named

USUAL = UsualCache(
    at_start_share=0.1,
    after_expiry_share=0.05,
    front_share=0.5,
    own_tokens=3000,
    sibling_share=0.25,
    late_share=0.875,
    load_miss_share=0.25,
    twin_share=0.75,
    turn_miss_share=0.125,
    dropped_thinking_share=0.75,
)


@pytest.fixture(autouse=True)
def round_constants(monkeypatch):
    monkeypatch.setattr(agent_named("claude-code"), "usual_cache", USUAL)


class Sessions(list):
    def save(self, folder):
        return [chat.save(folder) for chat in self]


def session(name, after_s=0, cached=None, **chat):
    made = Chat(**{"opening": 40_000, "window": None, "session": name, "now": START} | chat)
    return made.pause(after_s).ask(text(100)).reply(cached=cached)


def read(mode, *sessions):
    return on_paper(Sessions(sessions), mode).scenario(mode).cache_read_tokens


@pytest.mark.parametrize(
    ("mode", "after_s", "second", "tokens"),
    [
        ("short", 300, {}, 30_000),
        ("short", 301, {}, 4000),
        ("long", 301, {}, 30_000),
        ("long", 3601, {}, 4000),
        ("short", 1, {}, 4000),
        ("short", 60, {"project": "/elsewhere"}, 20_000),
        ("short", 60, {"opening": 30_000}, 15_000),
        ("short", 60, {"opening": 50_000}, 20_000),
        ("short", 60, {"model": "claude-sonnet-4-5"}, 4000),
        ("short", 60, {"version": "2.0.31"}, 4000),
    ],
)
def test_a_session_reads_what_a_sibling_left_within_the_window(mode, after_s, second, tokens):
    assert read(mode, session("a"), session("b", after_s, **second)) == 4000 + tokens


def test_a_thread_is_not_its_own_sibling_and_a_later_one_does_not_help():
    paused = session("a").pause(400).ask().reply()
    assert read("short", paused, session("b", 5000)) == 4000 + 2000 + 4000
    assert read("short", paused, session("b", 350)) == 4000 + 4000 + 30_000


def test_a_recorded_opening_that_a_sibling_explains_is_lost_with_a_shorter_window():
    sessions = session("a", window="long"), session("b", 600, cached=38_000, window="long")
    assert [read(mode, *sessions) for mode in ("as-recorded", "long", "short")] == [38_000, 38_000, 4000]


def test_a_longer_window_gains_the_opening_unless_the_recording_shows_that_it_is_not_shared():
    first = session("a", window="short")
    assert [read(mode, first, session("b", 600, window="short")) for mode in ("short", "long")] == [0, 30_000]
    assert read("long", first, session("b", 60, window="short")) == 0


def test_siblings_in_other_partitions_count(monkeypatch):
    monkeypatch.setattr(driver, "PARTITION_REQUESTS", 1)
    monkeypatch.setattr("sqz_sim.analyses.load.files.BATCH_BYTES", 1)
    assert read("short", *(session(f"s{number}", 60 * number) for number in range(4))) == 4000 + 3 * 30_000


def test_each_user_turn_bears_its_share_of_the_usual_misses_only_where_no_split_was_recorded():
    assert reads(Chat(opening=39_901, window=None).turns(2)) == [3990, 35_000]
    assert reads(Chat(opening=39_901).turns(2)) == [0, 40_000]


def test_most_of_the_prompt_is_read_where_dropped_thinking_should_have_left_only_the_opening():
    chat = Chat("claude-sonnet-4-5", opening=10_000, window=None).ask()
    for _ in range(15):
        chat.reply(shell("ls", text(4000)), thinking=10)
    result = on_paper(chat.reply().ask().reply(prompt=60_000), "short")
    assert result.timelines[0].series["short"].read[-1] == 45_000


def unsplit(**chat):
    """One request of 50,000 tokens, on an opening of 40,000."""
    return Chat(opening=40_000, window=None, **chat).ask(text(10_000))


def test_turns_stop_missing_with_the_release_that_steadied_the_opening():
    second = [reads(unsplit(version=version).reply().turns(1))[1] for version in ("2.1.41", "2.1.42")]
    assert second == [43_750, 50_000]


def test_a_step_bears_the_share_of_steps_and_not_that_of_turns(monkeypatch):
    monkeypatch.setattr(agent_named("claude-code"), "usual_cache", msgspec.structs.replace(USUAL, step_miss_share=0.5))
    assert reads(unsplit().reply(shell("ls")).reply().turns(1))[1] == 25_000


@pytest.mark.parametrize(("version", "tokens"), [("2.1.111", 50_000), ("2.1.112", 37_500), ("2.1.163", 50_000)])
def test_a_load_of_tools_misses_in_the_releases_known_for_it(version, tokens):
    assert reads(unsplit(version=version).reply(Call("ToolSearch", {"query": "a"}, "")).reply())[1] == tokens


@pytest.mark.parametrize(("pause_s", "tokens"), [(300, 50_000), (315, 43_750), (316, 2000)])
def test_an_entry_mostly_outlives_its_window_by_a_few_seconds(pause_s, tokens):
    assert reads(unsplit().reply(shell("ls")).pause(pause_s).reply())[1] == tokens


def test_only_the_front_of_the_opening_outlasts_a_compaction():
    assert reads(unsplit().reply().compact().reply())[1] == 20_000


@pytest.mark.parametrize(("version", "tokens"), [("2.1.100", 20_000), ("2.1.267", 50_000)])
def test_only_the_front_outlasts_a_resume_until_sessions_kept_their_system_prompt(version, tokens):
    chat = unsplit(version=version).reply().resume().ask(text(99)).reply().turns(1)
    assert reads(chat)[1:] == [tokens, 50_100]


@pytest.mark.parametrize("has_hook", [True, False])
def test_a_recorded_miss_after_a_resume_is_put_down_to_it(has_hook):
    chat = Chat().turns(1).resume()
    if not has_hook:
        said = {"model": "<synthetic>", "content": [{"type": "text", "text": "No response requested."}]}
        chat.lines[-1] |= {"type": "assistant", "message": said, "attachment": None}
    misses = on_paper(chat.ask().reply(cached=0), "short").breakdowns[0].misses
    assert {miss.name for miss in misses} == {"cold start", "resume"}


def test_a_sibling_that_lists_its_tools_reads_all_but_its_own_text():
    second = session("b", 60, project="/elsewhere")
    second.lines.insert(0, {"type": "system", "subtype": "init", "session_id": "b", "tools": ["Bash"]})
    assert read("short", session("a"), second) == 4000 + 37_000
