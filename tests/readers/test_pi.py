import json
from pathlib import Path

import pytest
from formats import as_lines
from reading import bill, changes, prompt, read_corpus, recorded, results, totals

from sqz_sim.analyses.replay import replay
from sqz_sim.readers import pi
from sqz_sim.trace import PrefixChange, ThreadKind

START_MS = 1_780_000_000_000


def header(**fields):
    return {"type": "session", "version": 3, "id": "one", "cwd": "/work"} | fields


def user(text, **entry):
    return {"type": "message", "message": {"role": "user", "content": text}} | entry


def reply(tokens, content="ok", stop="stop", usage=None, **entry):
    usage = {"input": tokens, "output": 5 * bool(tokens), "cacheRead": 0} | (usage or {})
    message = {"role": "assistant", "model": "claude-sonnet-4-6", "content": content, "usage": usage}
    return {"type": "message", "message": message | {"stopReason": stop, "timestamp": START_MS + tokens}} | entry


def test_the_corpus_totals_match_a_separate_count(corpus):
    assert totals(read_corpus(corpus / "pi", "pi")) == [496_525, 112_392_264, 5_981_552, 0, 305_350]


def test_long_writes_are_a_part_of_all_writes(read):
    usage = {"cacheRead": 70, "cacheWrite": 900, "cacheWrite1h": 600}
    assert bill(read(as_lines([header(), user("hi"), reply(3, usage=usage)]))) == [(3, 70, 300, 600, 5)]


def test_a_failure_is_a_request_only_if_it_has_usage(read):
    entries = [user("hi"), reply(0, [], stop="error"), reply(100, "cut", stop="aborted"), user("go on"), reply(200)]
    trace = read(as_lines([header(), *entries]))
    assert trace.requests[["input_tokens", "output_is_floor", "unlogged_calls"]].tolist() == [(100, 1, 0), (200, 0, 0)]
    assert prompt(trace, 1) == [("USER", 2), ("USER", 5)]


def test_a_log_with_no_usage_at_all_is_estimated(read):
    assert read(as_lines([header(), user("hi"), reply(0)])).requests["estimated"].tolist() == [True]


def test_a_branch_takes_its_context_from_its_own_parents(read):
    entries = [
        user("a", id="1", parentId=None), reply(100, id="2", parentId="1"),
        user("left", id="3", parentId="2"), reply(200, id="4", parentId="3"),
        {"type": "branch_summary", "id": "5", "parentId": "2", "summary": "went left"},
        user("right", id="6", parentId="5"), reply(210, id="7", parentId="6"),
    ]  # fmt: skip
    trace = read(as_lines([header(), *entries]))
    assert changes(trace) == ["NONE", "NONE", "REWIND"]
    assert prompt(trace, 2) == [("USER", 1), ("ASSISTANT", 2), ("SUMMARY", 9), ("USER", 5)]


def test_a_compaction_keeps_entries_from_its_id_or_its_index(read):
    for first_kept in ({"firstKeptEntryId": "3"}, {"firstKeptEntryIndex": 3}):
        compaction = {"type": "compaction", "summary": "so far"} | first_kept
        entries = [user("a"), reply(100), user("kept", id="3"), reply(200), compaction, user("new"), reply(150)]
        trace = read(as_lines([header(), *entries]))
        assert prompt(trace, 2) == [("SUMMARY", 6), ("USER", 4), ("ASSISTANT", 2), ("USER", 3)]
        assert trace.requests["unlogged_calls"].tolist() == [0, 0, 1]


def test_a_compaction_with_usage_is_billed_as_a_side_call(read):
    compaction = {"type": "compaction", "summary": "so far", "usage": {"input": 90, "output": 40}}
    trace = read(as_lines([header(), user("a"), reply(100), compaction]))
    assert bill(trace) == [(100, 0, 0, 0, 5), (90, 0, 0, 0, 40)]
    assert trace.threads["kind"].tolist() == [ThreadKind.MAIN, ThreadKind.SIDE_CALL]


def test_a_fork_shares_the_keys_of_the_requests_that_it_copied(read):
    original = read(as_lines([header(), user("a"), reply(100, id="x")]))
    fork = read(as_lines([header(id="two", parentSession="one.jsonl"), user("a"), reply(100, id="y"), reply(200)]))
    assert [key in original.requests["key"] for key in fork.requests["key"]] == [True, False]


def test_a_command_that_the_user_ran_is_sent_unless_excluded(read):
    ran = {"role": "bashExecution", "command": "ls", "output": "a.py"}
    entries = [{"type": "message", "message": message} for message in (ran, ran | {"excludeFromContext": True})]
    assert prompt(read(as_lines([header(), *entries, reply(100)])), 0) == [("USER", 6)]


def test_two_pictures_with_one_caption_are_not_repeats(read):
    call = [{"type": "toolCall", "id": "c", "name": "read", "arguments": {"path": "a.png"}}]
    content = [{"type": "text", "text": "Read image file"}, {"type": "image", "data": "AAAA"}]
    result = {"type": "message", "message": {"role": "toolResult", "toolCallId": "c", "content": content}}
    assert results(read(as_lines([header(), reply(100, call), result, reply(900)])))["digest"].tolist() == [0]


def test_the_usual_folder_follows_the_environment(home, monkeypatch):
    assert pi.usual_folders() == [home / ".pi/agent/sessions"]
    monkeypatch.setenv("PI_CODING_AGENT_DIR", "/agent")
    assert pi.usual_folders() == [Path("/agent/sessions")]
    monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", "~/logs")
    assert pi.usual_folders() == [home / "logs"]


def warming(minute, tokens, **entry):
    usage = {"input": 0, "output": 1, "cacheRead": tokens}
    fields = {"type": "usage", "kind": "cache_warm", "model": "claude-sonnet-4-6", "usage": usage}
    return fields | {"timestamp": START_MS + minute * 60_000} | entry


def at_minute(minute, entry, **message):
    return entry | {"message": entry["message"] | {"timestamp": START_MS + minute * 60_000} | message}


def test_warming_is_billed_and_keeps_the_cache_alive(read, command, tmp_path):
    first = at_minute(0, reply(1, "x" * 400, usage={"cacheWrite": 50_000}))
    second = at_minute(12, reply(1, usage={"cacheRead": 50_000, "cacheWrite": 120}))
    trace = read(as_lines([header(), user("a"), first, warming(4, 50_001), warming(8, 50_001), user("b"), second]))
    assert [counts[1] for counts in bill(trace)] == [0, 50_001, 50_001, 50_000]
    assert trace.requests["extends"].tolist() == [-1, 0, 1, 2]
    assert prompt(trace, 2) == [("USER", 1)]
    assert prompt(trace, 3) == [("USER", 1), ("ASSISTANT", 400), ("USER", 1)]
    printed = command("replay", tmp_path / "log", "--cache", "short", "--layers", "none", "--json", "-").out
    short = next(scenario for scenario in json.loads(printed)["scenarios"] if scenario["cache"] == "short")
    assert short["cache_read_tokens"] == pytest.approx(150_000, abs=5)


@pytest.mark.parametrize(
    ("mode", "own_minutes", "requests", "prompts_read"),
    [
        ("off", 0, 2, 0),
        ("as-recorded", 0, 2 + 20, 21),
        ("short", 0, 2 + 20, 21),
        ("long", 0, 2 + 1, 2),  # One ping within the 80 minutes for which pi warmed.
        ("short", 10, 2 + 2 + 2, 4),  # The cache lapses after the second.
    ],
)
def test_warming_is_sent_only_as_a_mode_needs_it(tmp_path, mode, own_minutes, requests, prompts_read):
    first = at_minute(0, reply(0, usage={"cacheWrite": 50_000}))
    second = at_minute(83, reply(0, usage={"cacheRead": 50_000, "cacheWrite": 100}))
    pings = [warming(4 * number, 50_000) for number in range(1, 21)]
    (tmp_path / "log").write_bytes(as_lines([header(), user("a"), first, *pings, user("b"), second]))
    settings = {"cache": {"mode": mode, "keep_alive_minutes": own_minutes}}
    result = replay(tmp_path / "log", cache=mode, layers="none", prices="recorded", settings=settings)
    assert (result.recorded.requests, result.scenario(mode).requests) == (22, requests)
    assert result.scenario(mode).prompt_tokens == pytest.approx(requests * 50_000, abs=300)
    assert result.scenario(mode).cache_read_tokens == pytest.approx(prompts_read * 50_000, abs=200)
    no_cache_usd = (50_000 + 50_100) * 3 / 1e6
    assert result.scenario(mode).cache_effect.net_usd == pytest.approx(
        no_cache_usd - result.scenario(mode).input_usd, abs=1e-4
    )


@pytest.mark.parametrize(("dollars", "model"), [(0.0006, "claude-sonnet-4-6"), (0.0002, "pi-unnamed-model")])
def test_a_tools_usage_is_billed_on_the_sessions_model_unless_its_cost_shows_another(read, tmp_path, dollars, model):
    usage = {"input": 90, "output": 40, "cost": {"output": dollars}}
    result = {"type": "message", "message": {"role": "toolResult", "toolCallId": "c", "content": "", "usage": usage}}
    trace = read(as_lines([header(), reply(100, usage={"cost": {"output": 0.000075}}), result]))
    assert recorded(tmp_path / "log").output_tokens == 5 + 40
    assert trace.name(trace.totals["model"][0]) == model


def test_usage_of_another_kind_is_a_side_call_on_its_own_model(read):
    trace = read(as_lines([header(), reply(100), warming(1, 70, kind="review", model="glm-5.1", provider="zai")]))
    assert trace.threads["kind"].tolist() == [ThreadKind.MAIN, ThreadKind.SIDE_CALL]
    assert [trace.name(trace.requests[name][1]) for name in ("model", "variant")] == ["glm-5.1", "host=zai"]


def test_the_model_that_answered_and_its_provider_are_passed_on(read):
    trace = read(as_lines([header(), at_minute(0, reply(100), responseModel="glm-5.1", provider="openrouter")]))
    assert [trace.name(trace.requests[name][0]) for name in ("model", "variant")] == ["glm-5.1", "host=openrouter"]


@pytest.mark.parametrize(
    ("replacement", "left"), [(None, []), ({"content": "gone"}, [("REMINDER", 4)]), ("gone", [("REMINDER", 4)])]
)
def test_an_edit_takes_its_target_out_of_the_context_for_good(read, replacement, left):
    edit = {"type": "context_edit", "targetId": "big", "replacement": replacement}
    compaction = {"type": "compaction", "summary": "so far", "firstKeptEntryId": "big"}
    entries = [user("a"), user("x" * 4000, id="big"), reply(2000), edit, reply(1010), compaction, reply(1011)]
    trace = read(as_lines([header(), *entries]))
    assert changes(trace) == ["NONE", "HISTORY_EDITED", "COMPACTION"]
    assert prompt(trace, 1) == [("USER", 1), ("ASSISTANT", 2), *left]
    assert prompt(trace, 2) == [("SUMMARY", 6), *left, ("ASSISTANT", 2), ("ASSISTANT", 2)]


def system(**fields):
    return {"type": "message", "message": {"role": "system", "content": ""} | fields}


TOOLS = [{"name": name, "description": "Does it.", "parameters": {}} for name in ("read", "deploy")]


def test_the_logged_system_prompt_and_tools_are_the_opening(read):
    declared = system(content="abc", sections={"cwd": "/work", "none": None}, toolsAdded=TOOLS)
    trace = read(as_lines([header(), declared, user("a"), reply(100)]))
    assert [trace.name(tool) for tool in trace.tools["tool"]] == ["read", "deploy"]
    assert prompt(trace, 0)[1:] == [("SYSTEM", len("abc\n\n/work")), ("USER", 1)]


@pytest.mark.parametrize(("cached", "change"), [(0, PrefixChange.SYSTEM_TEXT), (1000, PrefixChange.NONE)])
def test_a_later_system_message_changes_the_opening_only_if_the_cache_broke(read, cached, change):
    patch, later = system(sections={"skills": "new"}), reply(1020 - cached, usage={"cacheRead": cached})
    trace = read(as_lines([header(), system(sections={"skills": "old"}), user("a"), reply(1000), patch, later]))
    assert trace.requests["opening_change"].tolist() == [PrefixChange.NONE, change]
    assert (("REMINDER", 3) in prompt(trace, 1)) == bool(cached)


def test_a_session_that_declares_its_prompt_late_keeps_its_history(read):
    trace = read(as_lines([header(), user("a"), reply(3000), system(content="x" * 9000), reply(3010)]))
    assert (changes(trace), prompt(trace, 1)) == (["NONE", "NONE"], [("USER", 1), ("ASSISTANT", 2)])


def test_a_reply_that_was_cut_off_before_its_usage_makes_the_bill_a_floor(read):
    trace = read(as_lines([header(), reply(0, "cut", stop="aborted"), reply(100)]))
    assert trace.requests["unlogged_calls"].tolist() == [1]


def test_output_that_only_the_total_holds_is_billed(read):
    assert bill(read(as_lines([header(), reply(100, usage={"totalTokens": 130})]))) == [(100, 0, 0, 0, 30)]
