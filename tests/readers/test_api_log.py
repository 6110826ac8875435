import json
import re
from types import SimpleNamespace

import pytest
from conftest import ROOT
from formats import as_document, as_lines
from formats.api_log import anthropic_calls, anthropic_events, litellm_records
from formats.conversation import conversation
from hypothesis import given
from hypothesis import strategies as st
from reading import read_file, read_together

from sqz_sim.readers.recognition import belongs_with_siblings
from sqz_sim.trace import FileStatus, Kind, PrefixChange, ThreadKind

TOOLS = [{"name": name, "description": f"Does {name}.", "input_schema": {}} for name in ("Read", "Task")]


def user(*texts):
    return {"role": "user", "content": [{"type": "text", "text": text} for text in texts]}


def calls(name, tool="Read", **arguments):
    return {"role": "assistant", "content": [{"type": "tool_use", "id": name, "name": tool, "input": arguments}]}


def result(name, text="x" * 900):
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": name, "content": text}]}


def call(messages, reply=None, **request):
    request = {"model": "claude-sonnet-4-6", "system": "Be brief.", "tools": TOOLS, "messages": messages} | request
    return {"request": request, "response": reply}


def chat(name, length, **request):
    """The calls of a conversation in which the model reads a file each time."""
    messages, made = [user("<system-reminder>The same for all.</system-reminder>", name)], []
    for n in range(length):
        made.append(call(messages, calls(f"{name}{n}"), **request))
        messages = [*messages, calls(f"{name}{n}"), result(f"{name}{n}")]
    return made


def read_lines(folder, records):
    (path := folder / "calls.jsonl").write_bytes(as_lines(records))
    return read_file(path)


@pytest.fixture
def read(tmp_path):
    return lambda *records: read_lines(tmp_path, records)


def column(trace, name):
    return trace.requests[name].tolist()


@given(st.permutations([0, 0, 0, 1, 1, 1, 1, 2, 2]), st.booleans())
def test_interleaved_conversations_come_apart(tmp_path_factory, order, replies_logged):
    chats = [iter(chat(name, length)) for name, length in (("a", 3), ("b", 4), ("c", 2))]
    records = [next(chats[which]) | ({} if replies_logged else {"response": None}) for which in order]
    trace = read_lines(tmp_path_factory.mktemp("log"), records)
    assert sorted(column(trace, "thread").count(thread) for thread in range(len(trace.threads))) == [2, 3, 4]
    assert set(column(trace, "history_change")) == {PrefixChange.NONE}


def test_cache_markers_spelling_and_the_billing_line_change_nothing(read):
    marker = {"cache_control": {"type": "ephemeral"}}

    def system(code):
        return [{"type": "text", "text": text} for text in (f"x-anthropic-billing-header: {code}", "Be brief.")]

    marked = {"role": "user", "content": [{"type": "text", "text": "Hi"} | marker]}
    first = call([marked], calls("a"), system=system(1), tools=[TOOLS[0], TOOLS[1] | marker])
    trace = read(first, call([{"role": "user", "content": "Hi"}, calls("a"), result("a")], system=system(2)))
    assert trace.requests[["thread", "history_change", "opening_change"]].tolist() == [(0, 0, 0)] * 2


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"system": "Be brief. It is noon."}, PrefixChange.SYSTEM_TEXT),
        ({"tools": TOOLS[:1]}, PrefixChange.TOOLS),
        ({"tools": TOOLS[::-1]}, PrefixChange.REORDERED),
    ],
)
def test_a_changed_opening_is_a_break_in_the_same_thread(read, changed, cause):
    trace = read(chat("a", 3)[0], *chat("a", 3, **changed)[1:])
    assert trace.requests[["thread", "opening_change"]].tolist() == [
        (0, PrefixChange.NONE),
        (0, cause),
        (0, PrefixChange.NONE),
    ]


def test_a_cleared_result_breaks_the_history_there_and_the_rest_is_carried(read):
    *earlier, last = chat("a", 4)
    last["request"]["messages"][2] = result("a0", "[cleared]")
    trace = read(*earlier, last)
    assert trace.requests[["thread", "history_change", "extends"]].tolist()[3] == (0, PrefixChange.HISTORY_EDITED, 0)
    # The stub, then the second call and result and the third call again, then the new result.
    assert trace.blocks["carried"][trace.blocks["first"] == 3].tolist() == [False, True, True, True, False]


def test_a_sliding_window_stays_in_its_thread(read):
    *earlier, last = chat("a", 4)
    del last["request"]["messages"][:3]
    trace = read(*earlier, last)
    assert trace.requests[["thread", "history_change", "shared_tokens"]].tolist()[3] == (
        0,
        PrefixChange.HISTORY_EDITED,
        0,
    )
    assert not trace.blocks["carried"].any()


def test_a_summary_is_a_compaction_and_the_call_that_wrote_it_stands_aside(read):
    first, second, third = chat("a", 3)
    summarise = call([*third["request"]["messages"], user("Summarise.")], system="You summarise.")
    trace = read(first, second, summarise, call([user("This session is being continued from another.")]))
    assert trace.threads["kind"].tolist() == [ThreadKind.MAIN, ThreadKind.SIDE_CALL]
    main = trace.requests[trace.requests["thread"] == 0]
    assert main[["history_change", "opening_change"]].tolist() == [(0, 0), (0, 0), (PrefixChange.COMPACTION, 0)]
    assert len(set(column(trace, "key"))) == 4


def test_side_calls_and_subagents_are_marked(read):
    delegates = calls("t", "Task", prompt="Find the bug.")
    title = call([user("Fix it.")], system="Write a title.", tools=[])
    later = call([user("Fix it."), delegates, result("t")])
    trace = read(call([user("Fix it.")], delegates), title, call([user("Find the bug.")]), later)
    assert trace.threads["kind"].tolist() == [ThreadKind.MAIN, ThreadKind.SIDE_CALL, ThreadKind.SUBAGENT]
    assert column(trace, "thread") == [0, 0, 1, 2]


def test_reused_call_ids_do_not_mix_up_files(read):
    messages = [user("Hi"), calls("0", path="a.py"), result("0"), calls("0", path="b.py"), result("0")]
    blocks = read(call(messages[:3]), call(messages)).blocks
    assert len(set(blocks["file"][blocks["kind"] == Kind.TOOL_RESULT])) == 2


def test_deferred_definitions_are_outside_the_prefix(read):
    trace = read(call([user("Hi")], tools=[TOOLS[0], TOOLS[1] | {"defer_loading": True}]))
    assert [trace.name(tool) for tool in trace.tools["tool"]] == ["Read"]
    assert trace.threads["defers_tools"][0]


@pytest.mark.parametrize(
    "usage",
    [
        {
            "input_tokens": 100, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 300,
            "cache_creation": {"ephemeral_1h_input_tokens": 200},
        },
        {
            "input_tokens": 1000,
            "input_tokens_details": {
                "cached_tokens": 600, "cache_write_tokens": 300, "cache_write_tokens_details": {"ttl_12h_tokens": 200},
            },
        },
        {
            "prompt_tokens": 1000, "cache_creation_input_tokens": 300,
            "prompt_tokens_details": {
                "cached_tokens": 600, "cache_creation_token_details": {"ephemeral_1h_input_tokens": 200},
            },
        },
    ],
    ids=["anthropic", "openai", "litellm"],
)  # fmt: skip
def test_usage_becomes_disjoint_counts(read, usage):
    names = ["input_tokens", "cache_read_tokens", "cache_write_short_tokens", "cache_write_long_tokens"]
    assert read(call([user("Hi")], {"usage": usage})).requests[names].tolist() == [(100, 600, 100, 200)]


def test_usage_from_a_stand_in_server_is_replaced_by_an_estimate(read):
    trace = read(call([user("word " * 2000)], {"usage": {"input_tokens": 1, "output_tokens": 1}}))
    assert column(trace, "estimated") == [True]
    assert column(trace, "prompt_tokens")[0] > 2000


def test_a_stream_that_was_cut_off_gives_a_floor(read):
    _, body, response = next(anthropic_calls(conversation()))
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in anthropic_events(response))
    trace = read({"request": body, "response": stream[:-20]})
    assert trace.requests[["output_tokens", "output_is_floor"]].tolist() == [(1, True)]


def test_unbilled_traffic_is_left_out_and_a_malformed_call_is_counted(read):
    body = call([user("Hi")])["request"]
    trace = read(
        {"request": {"url": "/v1/messages/count_tokens", "body": body}, "response": {"status_code": 200}},
        {"request": {"url": "/v1/models", "body": None}, "response": {"status_code": 200}},
        {"request": {"url": "/v1/messages", "body": body}, "response": {"status_code": 529}},
        {"request": body, "response": {"type": "error", "error": {"type": "overloaded_error"}}},
        call([user("Hi"), 7]),
        call([user("Hi")]),
    )
    assert len(trace.requests) == 1
    assert trace.files[["skipped_lines", "first_skipped_line"]].tolist() == [(1, 5)]


def test_a_warm_up_is_not_a_request_but_its_input_is_kept(read):
    base = {"model": "gpt-5.4", "instructions": "Be brief."}
    warm_up = {"request": base | {"input": "x" * 300, "generate": False}, "response": {"id": "w"}}
    trace = read(warm_up, {"request": base | {"input": "Hi", "previous_response_id": "w"}})
    assert len(trace.requests) == 1
    assert trace.blocks["bytes"][trace.blocks["kind"] == Kind.USER].tolist() == [300, 2]


def test_headers_and_metadata_are_not_kept(read):
    body = call([user("Hi")], metadata={"user_id": "session_secret"}, prompt_cache_key="secret")["request"]
    trace = read({"request": {"headers": {"x-api-key": "secret"}, "body": body}})
    assert len(trace.requests) == 1
    assert "secret" not in " ".join(trace.names.values())


def test_one_call_files_replay_as_one_thread(tmp_path):
    records = list(litellm_records(conversation(scale=0.1)))
    for number, record in enumerate(records):
        (tmp_path / f"{99 - number}.json").write_bytes(as_document(record))
    (tmp_path / "prompt.json").write_bytes(as_document({"messages": records[0]["messages"]}))
    (tmp_path / "torn.json").write_bytes(as_document(records[0])[:-20])
    paths = sorted(tmp_path.iterdir())
    assert all(map(belongs_with_siblings, paths))
    trace = read_together(paths, named=False)
    assert trace.files["status"].tolist() == [FileStatus.READ] * 18 + [FileStatus.UNREADABLE]
    assert trace.requests.tolist() == read_lines(tmp_path, records).requests.tolist()


def test_the_documented_logger_writes_a_log_that_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/formats/api-logs.md").read_text("utf-8"), re.DOTALL)[1]
    exec(example, names := {})
    made = conversation(scale=0.1)
    for _, body, response in anthropic_calls(made):
        names["logged"](lambda reply=response, **_: SimpleNamespace(model_dump=lambda: reply), **body)
    trace = read_file(tmp_path / "calls.jsonl")
    assert len(trace.threads) == 1
    assert column(trace, "prompt_tokens") == [request.prompt_tokens for request in made.requests]


def test_a_real_capture_has_one_main_thread_and_the_usage_in_its_streams(corpus):
    path = corpus / "api-log/badlogic-lemmy/test-traffic.jsonl"
    trace = read_file(path)
    once = {request["key"]: request["prompt_tokens"] for request in trace.requests}
    responses = [json.loads(line)["response"] for line in path.read_bytes().splitlines()]
    texts = [response.get("body_raw") or json.dumps(response["body"]) for response in responses]
    counts = [dict(re.findall(r'"(\w*input_tokens)": ?(\d+)', text)) for text in texts]
    assert sum(once.values()) == sum(int(count) for found in counts for count in found.values())
    assert trace.threads["kind"].tolist().count(ThreadKind.MAIN) == 1


def test_real_litellm_files_are_two_conversations(corpus):
    trace = read_together(sorted((corpus / "api-log/OpenHands-software-agent-sdk").iterdir()))
    assert column(trace, "thread") == [0] * 6 + [1] * 4
    assert not trace.requests["estimated"].any()


def test_real_captures_from_a_stand_in_server_give_definitions_and_estimates(corpus):
    traces = [read_file(path) for path in (corpus / "api-log/WEIFENG2333-phistory").iterdir()]
    assert len(traces) == 18
    assert all(len(t.tools) and t.requests["estimated"].all() and not t.files["skipped_lines"].any() for t in traces)


def test_each_pass_of_a_reply_is_a_request_on_its_own_model(read):
    first, second = chat("a", 2)
    passes = [
        {"type": "message", "input_tokens": 1000},
        {"type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 2000},
        {"type": "message", "input_tokens": 1200},
    ]
    first["response"] = first["response"] | {"usage": {"input_tokens": 2200, "iterations": passes}}
    second["response"] = second["response"] | {"usage": {"input_tokens": 1600}}
    trace = read(first, second)
    assert column(trace, "prompt_tokens") == [1000, 1200, 1600, 2000]
    assert column(trace, "history_change") == [PrefixChange.NONE] * 4
    assert trace.name(column(trace, "model")[-1]) == "claude-opus-4-6"
