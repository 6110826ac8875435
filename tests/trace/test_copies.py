"""When two records are one request. All the logs are made up."""

import json
import re
import shutil
from dataclasses import replace
from datetime import timedelta

import pytest
from formats import all_writers, as_lines
from formats.conversation import conversation
from made_up import Chat
from storing import ROOT, calls_with_a_tool_definition

from sqz_sim import load
from sqz_sim.trace.ids import is_scrubbed

WRITE = {writer.file_name: writer.write for writer in all_writers()}
TALK = conversation(0, 0.05)
REQUESTS = len(TALK.requests)
AGENTS = ["claude-code.jsonl", "codex.jsonl", "opencode.json", "pi.jsonl", "gemini-cli.jsonl", "squeezy.jsonl"]
RANDOM_ID = "chatcmpl-9xKq2mTzR4vB7nLw8cYd"


@pytest.fixture
def billed(tmp_path):
    """The format of each billed request, when each log is in a folder of its own."""

    def billed(*logs):
        for number, log in enumerate(logs):
            (tmp_path / str(number)).mkdir(exist_ok=True)
            (tmp_path / str(number) / "log").write_bytes(log)
        loaded = load([tmp_path / str(number) for number in range(len(logs))], workers=1)
        return loaded.requests.filter("billed").join(loaded.threads, on="thread")["source"].to_list()

    return billed


def later(talk, **by):
    moments = ("started", "answered", "finished")
    moved = (replace(each, **{at: getattr(each, at) + timedelta(**by) for at in moments}) for each in talk.requests)
    return replace(talk, requests=tuple(moved))


def part(talk, start, end):
    return replace(talk, requests=talk.requests[start:end])


def capture(talk, ids=rb"\1"):
    return re.sub(rb'(?<="id":")(msg_[^"]+)', ids, WRITE["api-anthropic.jsonl"](talk))


def call(reply="Yes.", output=5, time="2026-06-01T09:00:00Z", **response):
    request = {"model": "gpt-5.4", "messages": [{"role": "user", "content": "Is it?"}]}
    response |= {"choices": [{"message": {"role": "assistant", "content": reply}}]}
    response["usage"] = {"prompt_tokens": 100, "completion_tokens": output}
    return {"time": time, "request": request, "response": response}


def test_a_capture_and_the_agents_log_are_joined_by_reply_id_whatever_their_clocks(billed):
    assert billed(capture(later(TALK, hours=8)), WRITE["claude-code.jsonl"](TALK)) == ["claude-code"] * REQUESTS


@pytest.mark.parametrize("name", AGENTS)
def test_without_a_shared_id_they_are_joined_by_counts_and_time(billed, name):
    log = WRITE[name](TALK)
    assert billed(capture(later(TALK, seconds=40), b"REDACTED"), log) == billed(log)
    assert len(billed(capture(later(TALK, days=1), b"REDACTED"), log)) == 2 * REQUESTS


def test_each_log_adds_the_calls_that_the_other_lacks(billed):
    found = billed(capture(part(TALK, 3, None)), WRITE["claude-code.jsonl"](part(TALK, 0, 10)))
    assert sorted(found) == ["api-log"] * (REQUESTS - 10) + ["claude-code"] * 10


def test_equal_counts_at_one_time_are_two_requests_under_different_ids_or_from_two_agents(billed):
    assert len(billed(capture(part(TALK, 0, 1), rb"\1_b"), WRITE["claude-code.jsonl"](TALK))) == 1 + REQUESTS
    assert len(billed(capture(TALK, rb"\1_b"), capture(TALK))) == 2 * REQUESTS
    assert len(billed(WRITE["codex.jsonl"](TALK), WRITE["opencode.json"](TALK))) == 2 * REQUESTS


@pytest.mark.parametrize("other", ["claude-code.jsonl", "litellm-spend.jsonl"])
def test_the_two_sides_of_a_gateway_that_gives_its_own_ids(billed, other):
    assert len(billed(capture(later(TALK, seconds=9), rb"\1_b"), WRITE[other](TALK))) == REQUESTS
    assert len(billed(capture(later(TALK, hours=1), rb"\1_b"), WRITE[other](TALK))) == 2 * REQUESTS


@pytest.mark.parametrize("seconds", [3, 2 * 3600])
def test_captures_with_no_ids_whose_clocks_differ(billed, seconds):
    logs = capture(TALK, b""), capture(later(TALK, seconds=seconds), b"")
    assert len(billed(*logs)) == len(billed(*logs, WRITE["claude-code.jsonl"](TALK))) == REQUESTS


def test_the_same_work_at_another_pace_or_on_a_warmer_cache_is_another_run(billed):
    slower = tuple(later(TALK, minutes=60 + n).requests[n] for n in range(REQUESTS))
    assert len(billed(capture(TALK, b""), capture(replace(TALK, requests=slower), b""))) == 2 * REQUESTS
    warm = [call(output=n, time="2026-06-01T09:01:00Z") for n in (5, 6)]
    for each in warm:
        each["response"]["usage"]["cached_tokens"] = 64
    assert len(billed(as_lines([call(output=5), call(output=6)]), as_lines(warm))) == 4


def test_recorded_usage_replaces_a_part_of_a_total_in_the_same_session(billed):
    assert billed(WRITE["copilot-cli.jsonl"](TALK), WRITE["otel.jsonl"](TALK)) == ["otel"] * REQUESTS


def test_two_captures_whose_clocks_differ(billed):
    assert len(billed(capture(TALK), capture(later(TALK, hours=-5)))) == REQUESTS
    assert len(billed(as_lines([call(id=RANDOM_ID), call(id=RANDOM_ID, time="2026-06-01T09:00:03Z")]))) == 1


@pytest.mark.parametrize("ids", [b"msg_gateway", b"REDACTED", b"msg_01[REDACTED]", b"msg_01Xy7Kq2mTzR4vB7nLw8cYd"])
def test_runs_on_two_days_stay_apart_when_every_reply_has_one_id(billed, ids):
    assert len(billed(capture(TALK, ids), capture(later(TALK, days=1), ids))) == 2 * REQUESTS


@pytest.mark.parametrize("time", [None, "2026-06-01T09:00:00Z"])
def test_samples_of_one_prompt_without_ids_are_all_billed(billed, time):
    samples = as_lines([call(time=time), call(time=time), call("No.", time=time)])
    assert len(billed(samples)) == len(billed(samples, samples)) == 3
    assert len(billed(*(as_lines([call(reply, time=time)] * 2) for reply in ("Yes.", "No.")))) == 4


@pytest.mark.parametrize("ids", [rb"\1", b"msg_gateway"])
def test_headless_output_beside_its_session_log_behind_a_gateway(billed, ids):
    log = re.sub(rb'(?<="id":")(msg_[^"]+)', ids, WRITE["claude-code.jsonl"](TALK))
    lines = [json.loads(line) for line in log.splitlines()]
    printed = [{"type": line["type"], "message": line["message"], "session_id": line["sessionId"]} for line in lines]
    assert len(billed(as_lines(printed))) == len(billed(as_lines(printed), log)) == REQUESTS


def test_a_side_question_that_repeats_its_parent_is_billed_to_the_parent(tmp_path):
    chat = Chat().turns(2)
    aside = [line | {"isSidechain": True, "agentId": "aside", "requestId": "other"} for line in chat.lines]
    (tmp_path / "a-side.jsonl").write_bytes(as_lines(aside))
    chat.save(tmp_path)
    logs = load(tmp_path)
    assert logs.requests.filter("billed").join(logs.threads, on="thread")["kind"].to_list() == ["main"] * 2


def test_a_scrubbers_words_are_not_ids():
    assert all(map(is_scrubbed, ["REDACTED", "msg_[Redacted:key]", "<secret>", "msg_****", "xxxxxxxx", "0" * 32]))
    assert not any(map(is_scrubbed, [RANDOM_ID, TALK.session, "msg_1", "0", None]))


@pytest.mark.parametrize("writer", [w for w in all_writers() if w.layout != "binary"], ids=lambda w: w.file_name)
def test_no_request_is_lost_with_its_id(billed, writer):
    log = writer.write(TALK)
    scrubbed = re.sub(
        rb'("(?:id|uuid|parentUuid|requestId|responseId|response_id|request_id)": ?")[^"]*', rb"\1REDACTED", log
    )
    assert billed(scrubbed) == billed(scrubbed, scrubbed) == billed(log)


@pytest.mark.parametrize("logged", [1, 10, REQUESTS])
@pytest.mark.parametrize("metrics", [b'"completion_tokens": ', b'"completion_tokens": 1'], ids=["same", "changed"])
def test_a_trajectory_adds_only_what_the_agents_own_log_lacks(billed, logged, metrics):
    trajectory = WRITE["atif.json"](TALK).replace(b'"completion_tokens": ', metrics)
    found = billed(trajectory, WRITE["claude-code.jsonl"](part(TALK, 0, logged)))
    assert sorted(found) == ["atif"] * (REQUESTS - logged) + ["claude-code"] * logged


def test_a_version_1_store_beside_its_logs_is_billed_once_though_their_keys_have_changed(tmp_path):
    store = shutil.copytree(ROOT / "fixtures" / "store-v1", tmp_path / "store")
    stored = load(store)
    (tmp_path / "calls.jsonl").write_bytes(calls_with_a_tool_definition(1))
    assert set(load(tmp_path / "calls.jsonl").requests["key"]).isdisjoint(stored.requests["key"])
    assert load(tmp_path).requests["billed"].sum() == stored.requests["billed"].sum() == 2 * REQUESTS
