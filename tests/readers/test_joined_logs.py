"""Logs that were joined with `cat` give what they give apart."""

import pytest
from formats import all_writers
from formats.conversation import conversation
from reading import bill

JOINABLE = ("claude-code", "codex", "copilot-cli", "gemini-cli", "pi", "qwen-code", "otel")
WRITERS = [writer for writer in all_writers() if writer.file_name.removesuffix(".jsonl") in JOINABLE]


@pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer.file_name)
def test_each_session_keeps_its_requests_and_its_name(writer, read):
    logs = [writer.write(conversation(number, 0.02)) for number in (0, 1)]
    apart, joined = [read(log) for log in logs], read(b"".join(logs))
    assert sorted(bill(joined)) == sorted(row for trace in apart for row in bill(trace))
    assert sorted(joined.requests["key"]) == sorted(key for trace in apart for key in trace.requests["key"])
    assert set(joined.threads["session"]) == {session for trace in apart for session in trace.threads["session"]}


def test_rollouts_whose_thread_ids_were_scrubbed_keep_their_requests_apart(read):
    (codex,) = (writer for writer in WRITERS if writer.file_name == "codex.jsonl")
    talks = [conversation(number, 0.02) for number in (0, 1)]
    first, second = (read(codex.write(talk).replace(talk.session.encode(), b"REDACTED")) for talk in talks)
    assert set(first.requests["key"]).isdisjoint(second.requests["key"])
