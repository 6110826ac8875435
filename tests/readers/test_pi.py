from pathlib import Path

from formats import as_lines
from reading import bill, changes, prompt, read_corpus, results, totals

from sqz_sim.readers import pi
from sqz_sim.trace import ThreadKind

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
    entries = [user("hi"), reply(0, stop="error"), reply(100, "cut", stop="aborted"), user("go on"), reply(200)]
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
